"""Reads a URDF file. Only one that is xacro is evaluated."""

import json
import os
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from xml.etree import ElementTree

from bathypod.base.errors import ComputationError, InputError
from bathypod.robot.urdf import xacro_process
from bathypod.settings.file_cache import cached_while_unchanged, depend_on
from bathypod.settings.yaml_text import read_bytes

MAX_URDF_BYTES = 4 * 1024 * 1024

_OTHER_FORMATS = {
    "sdf": "SDF is not read. Convert it to URDF, for example with the ROS 2 package sdf_to_urdf: "
    "ros2 run sdf_to_urdf sdf_to_urdf model.sdf model.urdf",
    "mujoco": "MuJoCo's MJCF is not read; use the URDF that it was made from",
}


@cached_while_unchanged(16, lambda path, xacro_args: (path.absolute(), repr(xacro_args)))
def read_urdf(path: Path, xacro_args: Mapping[str, str] | None) -> str:
    """Returns the URDF in a file. Xacro, by its name or its tags, is expanded, unless `xacro_args` is None."""
    depend_on(path.absolute())
    content = read_bytes(path, MAX_URDF_BYTES)
    try:
        if not content.strip():
            raise InputError("the file is empty")
        robot = ElementTree.fromstring(content.lstrip())
        namespaces = {element.tag.rpartition("}")[0] for element in robot.iter()}
        if ".xacro" in map(str.lower, path.suffixes) or any("xacro" in name for name in namespaces):
            if xacro_args is None:
                raise InputError(
                    "it holds xacro, which is never evaluated in a bag or with `xacro_args: null`"
                )
            robot = ElementTree.fromstring(_expand(path, xacro_args))
        elif xacro_args:
            raise InputError("it is no xacro file, so it takes no xacro_args")
        default_namespace = robot.tag[: robot.tag.find("}") + 1]
        for element in robot.iter():
            element.tag = element.tag.removeprefix(default_namespace)
        if robot.tag in _OTHER_FORMATS:
            raise InputError(_OTHER_FORMATS[robot.tag])
        return ElementTree.tostring(robot, "unicode")
    except ElementTree.ParseError as error:
        problem = f"this is not valid XML: {error}"
        if "unbound prefix" in problem and b"<xacro:" in content:
            problem += '; add xmlns:xacro="http://www.ros.org/wiki/xacro" to <robot>'
        elif "invalid token" in problem and not content.isascii():
            problem += "; if there is an accent or a symbol there, save the file as UTF-8"
        raise InputError(f"{path}: {problem}") from None
    except RecursionError:
        raise InputError(f"{path}: the nesting is too deep") from None
    except (ValueError, LookupError) as error:  # The second is an unknown encoding.
        raise InputError(f"{path}: {error}") from None


def _expand(path: Path, arguments: Mapping[str, str]) -> str:
    child = subprocess.run(
        [sys.executable, "-P", xacro_process.__file__],
        input=json.dumps([str(path.absolute()), dict(arguments)]),
        capture_output=True,
        text=True,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
    )
    if child.returncode < 0:
        raise InputError(f"its expansion was stopped; the limit is {xacro_process.MAX_SECONDS} s")
    if child.returncode:
        raise ComputationError(f"{path}: xacro could not be run: {child.stderr.strip()[-200:]}")
    answer = json.loads(child.stdout)
    if "error" in answer:
        raise InputError(answer["error"])
    if len(answer["urdf"]) > MAX_URDF_BYTES:
        raise InputError(f"it expands to more than the limit of {MAX_URDF_BYTES // 1024} KiB")
    depend_on(*(Path(file).absolute() for file in answer["includes"]), *answer["variables"])
    return answer["urdf"]
