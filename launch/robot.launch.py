"""The controllers of a real robot or bench rig, on the wall clock and disarmed.

Every topic and service is under `hardware/`, so that no simulation or bag can reach the robot.
"""

from launch import Action, LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction

from bathypod_bringup.recording import record_argument, recorder
from bathypod_bringup.system import System, common_arguments
from bathypod_bringup.view import rviz_argument, view


def start(context: LaunchContext) -> list[Action]:
    given = context.launch_configurations
    overrides = [f"hardware.motor_output={given['motor_output']}"] if given["motor_output"] else []
    if joints := given["joint_order"].strip("[]").replace(",", " ").split():
        overrides.append(f"hardware.joint_order=[{', '.join(joints)}]")
    system = System(context, overrides, real=True)
    return [
        *recorder(system, lockstep=False),
        *system.drivers(),
        *system.controllers(lockstep=False, arm_at_start=False),
        system.state_publisher(),
        *view(system, live=True, seabed=False),
    ]


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription(
        [
            *common_arguments(default_robot=None),
            record_argument(),
            rviz_argument(),
            DeclareLaunchArgument(
                "motor_output", default_value="", description="For ros2_control: trajectory or array."
            ),
            DeclareLaunchArgument(
                "joint_order", default_value="", description="The joints of that controller, as hip,knee."
            ),
            OpaqueFunction(function=start),
        ]
    )
