"""The controllers of a real robot or bench rig, on the wall clock and disarmed.

Every topic and service is under `hardware/`, so that no simulation or bag can reach the robot.
"""

from launch import Action, LaunchContext, LaunchDescription
from launch.actions import OpaqueFunction

from bathypod_bringup.recording import record_argument, recorder
from bathypod_bringup.system import System, common_arguments
from bathypod_bringup.view import rviz_argument, view


def start(context: LaunchContext) -> list[Action]:
    system = System(context, real=True)
    return [
        *recorder(system, lockstep=False),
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
            OpaqueFunction(function=start),
        ]
    )
