"""Reads URDF and xacro files, and checks what the URDF parser would pass over.

Given a malformed number, that parser prints a line and goes on without the link's mass or shapes.
"""

import io
import math
from pathlib import Path
from xml.etree.ElementTree import Element
from xml.parsers.expat import ExpatError

import numpy as np
import xacro
from xacro import substitution_args

from bathypod.errors import InputError, suggest
from bathypod.robot.packages import find_package
from bathypod.settings.chain import MAX_JOINTS
from bathypod.settings.yaml_text import read_bytes
from bathypod.vectors import Array

MAX_URDF_BYTES = 4 * 1024 * 1024

_JOINT_TYPES = ("revolute", "continuous", "prismatic", "fixed")


def read_urdf(path: Path) -> str:
    """The URDF in a file, with any xacro expanded."""
    content = read_bytes(path, MAX_URDF_BYTES)
    # xacro has no hook for this, and its own search needs ROS and a package that is built and sourced.
    own_search = substitution_args._eval_find
    substitution_args._eval_find = lambda package: str(find_package(package, path.parent))
    try:
        xacro.init_stacks(str(path))
        xacro.all_includes.clear()
        document = xacro.parse(io.BytesIO(content))  # As bytes, so that the file's encoding counts.
        xacro.process_doc(document)
        return document.documentElement.toxml()
    except (xacro.XacroException, ExpatError, UnicodeError) as error:
        raise InputError(f"{path}: {' '.join(str(error).split())}") from None
    finally:
        substitution_args._eval_find = own_search


def fix_world_joint(robot: Element) -> bool:
    """The root is free anyway, so a floating joint from a bare root link only places the robot.

    Says whether there was one.
    """
    children = {child.get("link") for child in robot.findall("joint/child")}
    bare = {link.get("name") for link in robot.findall("link") if link.find("collision") is None} - children
    joints = [j for j in robot.findall("joint") if any(p.get("link") in bare for p in j.findall("parent"))]
    if floats := len(joints) == 1 and joints[0].get("type") == "floating":
        joints[0].set("type", "fixed")
    return floats


def numbers(element: Element | None, attribute: str, count: int = 1, default: str | None = None) -> Array:
    """The finite numbers in an attribute."""
    text = default if element is None else element.get(attribute, default)
    if text is None:
        raise InputError(f"'{attribute}' is missing")
    try:
        values = [float(word) for word in text.split()]
    except ValueError:
        values = []
    if len(values) != count or not all(map(math.isfinite, values)):
        wanted = "a number" if count == 1 else f"{count} numbers separated by spaces"
        raise InputError(f'{attribute}="{text}" should be {wanted}, in SI units and with a decimal point')
    return np.array(values)


def check_urdf(robot: Element) -> None:
    """Raise an error that names the first link or joint that cannot be right."""
    if robot.tag != "robot" or not robot.get("name"):
        raise InputError('this is not a URDF, which starts with <robot name="...">')
    if sum(joint.get("type") != "fixed" for joint in robot.findall("joint")) > MAX_JOINTS:
        raise InputError(f"the limit is {MAX_JOINTS} moving joints")
    for tag, check in (("link", _check_link), ("joint", _check_joint)):
        seen = set()
        for element in robot.findall(tag):
            name = element.get("name")
            try:
                if not name or name in seen:
                    raise InputError("it needs a name of its own")
                for origin in element.iter("origin"):
                    numbers(origin, "xyz", 3, "0 0 0")
                    numbers(origin, "rpy", 3, "0 0 0")
                check(element)
            except InputError as error:
                raise InputError(f"{tag} '{name}': {error}") from None
            seen.add(name)
    _check_tree(robot)


def _check_link(link: Element) -> None:
    inertial = link.find("inertial")
    if inertial is None:
        return
    if numbers(inertial.find("mass"), "value")[0] < 0:
        raise InputError("its mass is negative")
    tensor = inertial.find("inertia")
    inertia = [[numbers(tensor, "i" + "".join(sorted(row + column)))[0] for column in "xyz"] for row in "xyz"]
    if np.ptp(inertia) == 0 and 0 <= inertia[0][0] <= 1e-5:  # The customary filler in a dummy link.
        return
    least, middle, most = np.linalg.eigvalsh(inertia)
    # The slack lets through a flat plate whose moments were rounded.
    if least < -1e-6 * most or most > 1.02 * (least + middle):
        raise InputError(
            f"no body has the principal inertias {least:.3g}, {middle:.3g} and {most:.3g}: "
            "each must be positive, and at most the sum of the other two"
        )


def _check_joint(joint: Element) -> None:
    kind = joint.get("type")
    if kind not in _JOINT_TYPES:
        raise InputError(f"the type '{kind}' is not supported; use {', '.join(_JOINT_TYPES)}")
    if kind == "fixed":
        return
    if joint.find("mimic") is not None:
        raise InputError("<mimic> is not supported; make the joint fixed or independent")
    if not numbers(joint.find("axis"), "xyz", 3, "1 0 0").any():
        raise InputError("its axis is zero")
    limit, dynamics = joint.find("limit"), joint.find("dynamics")
    if limit is None and kind != "continuous":
        raise InputError("it needs a <limit>, or the type 'continuous'")
    if numbers(limit, "lower", default="0") > numbers(limit, "upper", default="0"):
        raise InputError("its lower limit is above its upper one")
    sizes = [numbers(dynamics, key, default="0") for key in ("damping", "friction")]
    sizes += [numbers(limit, key) for key in ("effort", "velocity") if limit is not None]
    if np.min(sizes) < 0:
        raise InputError("its effort, velocity, damping and friction cannot be negative")


def _check_tree(robot: Element) -> None:
    links = [str(link.get("name")) for link in robot.findall("link")]
    children: dict[str, list[str]] = {name: [] for name in links}
    roots = set(links)
    for joint in robot.findall("joint"):
        parent, child = (next((e.get("link", "") for e in joint.findall(t)), "") for t in ("parent", "child"))
        for name in (parent, child):
            if name not in children:
                raise InputError(f"joint '{joint.get('name')}': no link '{name}'; {suggest(name, links)}")
        if child not in roots:
            raise InputError(f"link '{child}' has two parents, but the links must form a tree")
        roots.remove(child)
        children[parent].append(child)
    reached = sorted(roots)[:1]
    for name in reached:
        reached += children[name]
    if not links or len(reached) < len(links):
        apart = ", ".join(sorted(set(links) - set(reached))[:5]) or "there are none"
        raise InputError(f"the links must form one tree; not joined to the rest: {apart}")
