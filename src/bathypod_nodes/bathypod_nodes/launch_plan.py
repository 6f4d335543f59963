"""Tells a launch file what a robot, chain or bellows file needs: `launch_plan FILE PARAMETERS [KEY=VALUE]...`.

`ros2 launch` runs in the system's Python, which cannot import the core, so it asks this program.
"""

import json
import shlex
import sys
from contextlib import redirect_stdout

from bathypod.base.errors import BathypodError
from bathypod.control.hardware.channel_map import ChannelMap
from bathypod.control.hardware.ros2_control import control_description, needed_packages
from bathypod.control.safety.gate import shutdown_limit
from bathypod.loop.control_loop import controller_names, is_controlled
from bathypod.loop.scenario import ScenarioPlayer
from bathypod.loop.simulated import SimulatedLoop, starting_simulator
from bathypod.robot.description import Robot, load_robot
from bathypod.settings.bundled import DEFAULT_ROBOT
from bathypod.settings.parameters import changed_parameters
from bathypod.views.extent import camera_target
from bathypod_nodes.parameters import only_settings


def driver_names(robot: Robot) -> list[str]:
    """Also checks the file's wiring."""
    hardware, names = robot.settings.hardware, []
    if hardware.ros2_control:
        control_description(robot, hardware.ros2_control)
        names.append("ros2_control")
    if hardware.regulators:
        names.append("modbus_regulators" if ChannelMap(robot).settings.modbus else "array_regulators")
    return names


def main() -> None:
    """PARAMETERS may be a node's dump, which has the `robot` and the `set` that the node was started with."""
    file, parameters, overrides = sys.argv[1], json.loads(sys.argv[2]), sys.argv[3:]
    file, dumped = file or parameters.get("robot", DEFAULT_ROBOT), shlex.split(parameters.get("set", ""))
    overrides = [*dumped, *changed_parameters(file, dumped, only_settings(parameters)), *overrides]
    try:
        robot = load_robot(file, overrides)
        # Building the loop finds what else is wrong with the file, and compiles what the nodes would each compile.
        with redirect_stdout(sys.stderr):
            (SimulatedLoop(robot).simulator if is_controlled(robot) else starting_simulator(robot)).step()
        if robot.settings.scenario:
            ScenarioPlayer(robot, robot.settings.scenario)
        packages, drivers = needed_packages(robot), driver_names(robot)
    except BathypodError as error:
        print(error, file=sys.stderr)
        sys.exit(error.exit_code)
    plan = {
        "robot": str(robot.settings.source.resolve()),
        "overrides": overrides,
        "urdf": robot.skeleton.urdf,
        "nodes": controller_names(robot),
        "camera": camera_target(robot),
        "drivers": drivers,
        "packages": packages,
        "shutdown_limit": shutdown_limit(robot),
    }
    print(json.dumps(plan))
