"""The controllers of a real robot or bench rig, on the wall clock and disarmed.

Every topic and service is under `hardware/`, so that no simulation or bag can reach the robot.
"""

from launch import Action, LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, GroupAction, OpaqueFunction
from launch_ros.actions import SetRemap

from bathypod_bringup.recording import record_argument, recorder
from bathypod_bringup.system import System, common_arguments
from bathypod_bringup.view import rviz_argument, view

COMMANDS = ("_joint_commands", "muscles/_pressure_commands", "bellows/_pressure_commands")
"""A rehearsal sends them elsewhere, in case a real driver has been left running."""


def start(context: LaunchContext) -> list[Action]:
    settings = {"motor_output": "hardware.motor_output", "ros2_control": "hardware.ros2_control.plugin"}
    system = System(context, settings, real=True)
    rehearse = system.flag("rehearse")
    actions = [
        *(SetRemap(topic, f"rehearsal/{topic}") for topic in COMMANDS if rehearse),
        *recorder(system, lockstep=False),
        *([system.node("simulator", vital=True)] if rehearse else system.drivers()),
        *system.controllers(lockstep=False, rehearse=rehearse),
        system.state_publisher(),
        *view(system, live=True, seabed=False),
    ]
    return [GroupAction(actions)]


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription(
        [
            *common_arguments(),
            record_argument(),
            rviz_argument(),
            DeclareLaunchArgument(
                "motor_output", default_value="", description="For ros2_control: trajectory or array."
            ),
            DeclareLaunchArgument(
                "ros2_control",
                default_value="",
                description="Start ros2_control, with mock, a plugin such as my_package/MySystem, or urdf.",
            ),
            DeclareLaunchArgument(
                "rehearse", default_value="false", description="Start the simulator in place of the drivers."
            ),
            DeclareLaunchArgument(
                "localiser",
                default_value="false",
                description="Leave odom and its transform to a node of yours.",
            ),
            OpaqueFunction(function=start),
        ]
    )
