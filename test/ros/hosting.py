"""Runs nodes inside the test's own process, which saves each of them seconds of imports.

The launch file, the nodes and DDS are the real ones, but the nodes' clock moves only while they all sleep. So they run
as on a computer that is infinitely fast, whatever this one's load. A test of signals or deaths needs `Ros.launch`.
"""

import io
import json
import sys
import time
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
from rclpy.time import Time

from bathypod.messages.reading import seconds
from bathypod_bringup import system
from bathypod_nodes import plans, program, robot_node
from bathypod_nodes.executor import Process, SelectiveExecutor
from bathypod_nodes.robot_node import RobotNode


class Host(SelectiveExecutor):
    """Is the hosted nodes' executor, and stands in for their module `time`. It skips the time that they would wait."""

    time_ns = staticmethod(time.time_ns)  # The recorder compares this with the times that DDS gives.

    def __init__(self, patch):
        super().__init__()
        self.nodes, self._patch, self._now = [], patch, time.monotonic()
        self._epoch, ros_stamp = time.time() - self._now, RobotNode.stamp

        def stamp(node):
            return ros_stamp(node) if node.lockstep else Time(seconds=self.time()).to_msg()

        patch.setattr(RobotNode, "stamp", stamp)
        patch.setattr(RobotNode, "ros_time", lambda node: seconds(stamp(node)))

    def monotonic(self):
        return self._now

    def time(self):
        return self._epoch + self._now

    def add(self, executable, namespace, parameters, arguments=(), remap="/clock:=clock", **_):
        """Builds the nodes of one of our processes, and returns them."""
        kinds = [resolve_name(f"bathypod_nodes.{program.NODES[name]}") for name in arguments or [executable]]
        for name, module in list(sys.modules.items()):
            if name.startswith("bathypod_nodes.") and hasattr(module, "time"):
                self._patch.setattr(module, "time", self)
        parameters = {
            "use_sim_time": parameters.get("lockstep", False)
        } | parameters  # As sim.launch.py has it.
        options = {
            "namespace": namespace,
            "parameter_overrides": [Parameter(key, value=value) for key, value in parameters.items()],
            "cli_args": ["--ros-args", "-r", remap],
        }
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(robot_node, "_SHARED", {})
            patch.setattr(Node, "__init__", partialmethod(Node.__init__, **options))
            nodes = [kind() for kind in kinds]
        self.keep([*self.nodes, *nodes])
        return nodes

    def keep(self, nodes):
        self.nodes, self._process = nodes, Process(nodes, self)

    def run_until_idle(self, longest):
        """Skips to the nodes' next work, by `longest` seconds at most, and runs all that follows from it."""
        self._longest, self._sleeps = longest, 0
        while self._sleeps < 2:
            self._process.spin_once()

    def wait(self, entities, timeout):
        """Within a process DDS delivers at once, so nothing can come while every node sleeps."""
        if not (taken := super().wait(entities, 0.0)):
            self._now += 0.0 if self._sleeps else min(timeout, self._longest) + 1e-6
            self._sleeps += 1
        return taken


def _ask(planner, *arguments):
    with redirect_stdout(io.StringIO()) as answer:
        getattr(plans, planner)(*arguments)
    return json.loads(answer.getvalue())


def planned(file, arguments):
    """The options of each process that the launch would start, with its parameters as plain values."""
    path = get_package_share_path("bathypod_bringup") / "launch" / file
    context, processes = LaunchContext(), []
    context.launch_configurations.update({key: str(value) for key, value in arguments.items()})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(system, "ask", _ask)
        patch.setattr(system, "Node", lambda **options: processes.append(options))
        for entity in get_launch_description_from_python_launch_file(str(path)).entities:
            entity.execute(context)
    for options in processes:
        options["files"] = options["parameters"][1:]
        options["parameters"] = {
            key: value.evaluate(context) if isinstance(value, ParameterValue) else value
            for key, value in options["parameters"][0].items()
        }
    return processes


def command_for(file, package, executable, namespace, parameters, **_):
    """What starts one of ROS's own nodes, whose parameters are written to `file`."""
    file.write_text(yaml.safe_dump({"/**": {"ros__parameters": parameters}}))
    path = f"{get_package_prefix(package)}/lib/{package}/{executable}"
    return path, "--ros-args", "-r", f"__ns:=/{namespace}", "--params-file", file
