"""Runs the nodes of a launch file inside the test's own process, which saves each of them seconds of imports.

The launch file, the nodes and DDS are the real ones. A test of signals, deaths or timing needs `Ros.launch`.
"""

import io
import json
from contextlib import redirect_stdout
from functools import partialmethod
from pkgutil import resolve_name

import pytest
import yaml
from ament_index_python.packages import get_package_prefix, get_package_share_path
from launch import LaunchContext
from launch.launch_description_sources import get_launch_description_from_python_launch_file
from launch_ros.parameter_descriptions import ParameterValue
from rclpy.node import Node
from rclpy.parameter import Parameter

from bathypod_bringup import system
from bathypod_nodes import plans, program, robot_node


def _ask(planner, *arguments):
    with redirect_stdout(io.StringIO()) as answer:
        getattr(plans, planner)(*arguments)
    return json.loads(answer.getvalue())


def planned(file, arguments):
    """The options of each process that the launch would start, with its parameters as plain values."""
    path, context, processes = (
        get_package_share_path("bathypod_bringup") / "launch" / file,
        LaunchContext(),
        [],
    )
    context.launch_configurations.update({key: str(value) for key, value in arguments.items()})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(system, "ask", _ask)
        patch.setattr(system, "Node", lambda **options: processes.append(options))
        for entity in get_launch_description_from_python_launch_file(str(path)).entities:
            entity.execute(context)
    for options in processes:
        options["parameters"] = {
            key: value.evaluate(context) if isinstance(value, ParameterValue) else value
            for key, value in options["parameters"][0].items()
        }
    return processes


def build_nodes(executable, namespace, parameters, arguments=(), **_):
    """The nodes of one of our processes."""
    parameters = {"use_sim_time": parameters.get("lockstep", False)} | parameters  # As sim.launch.py sets it.
    options = {
        "namespace": namespace,
        "parameter_overrides": [Parameter(key, value=value) for key, value in parameters.items()],
        "cli_args": ["--ros-args", "-r", "/clock:=clock"],
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(robot_node, "_SHARED_FEEDS", {})
        patch.setattr(Node, "__init__", partialmethod(Node.__init__, **options))
        return [resolve_name(f"bathypod_nodes.{program.NODES[name]}")() for name in arguments or [executable]]


def command_for(file, package, executable, namespace, parameters, **_):
    """What starts one of ROS's own nodes, whose parameters are written to `file`."""
    file.write_text(yaml.safe_dump({"/**": {"ros__parameters": parameters}}))
    path = f"{get_package_prefix(package)}/lib/{package}/{executable}"
    return path, "--ros-args", "-r", f"__ns:=/{namespace}", "--params-file", file
