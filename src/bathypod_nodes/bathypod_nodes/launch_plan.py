"""Tells a launch file what a robot, chain or bellows file needs: `launch_plan FILE [KEY=VALUE]...`.

`ros2 launch` runs in the system's Python, which cannot import the core, so it asks this program.
"""

import json
import sys

from bathypod.errors import BathypodError
from bathypod.loop.control_loop import ControlLoop, controller_names, is_controlled, starting_simulator
from bathypod.loop.scenario import ScenarioPlayer
from bathypod.robot.description import load_robot
from bathypod.settings.bundled import DEFAULT_ROBOT
from bathypod.signals import Commands
from bathypod.views.extent import camera_target


def main() -> None:
    file, *overrides = sys.argv[1:] or [""]
    try:
        robot = load_robot(file or DEFAULT_ROBOT, overrides)
        # One tick finds what else is wrong with the file, and compiles what the nodes would each compile.
        simulator = starting_simulator(robot)
        simulator.advance(
            ControlLoop(robot, simulator).decide().commands if is_controlled(robot) else Commands()
        )
        if robot.settings.scenario:
            ScenarioPlayer(robot, robot.settings.scenario)
    except BathypodError as error:
        print(error, file=sys.stderr)
        sys.exit(error.exit_code)
    source = str(robot.settings.source.resolve())
    print(
        json.dumps(
            {
                "robot": source,
                "urdf": robot.skeleton.urdf,
                "nodes": controller_names(robot),
                "camera": camera_target(robot),
            }
        )
    )
