"""The simulator, and the controllers that its robot needs."""

from launch import Action, LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction

from bathypod_bringup.system import System, common_arguments


def start(context: LaunchContext) -> list[Action]:
    system = System(context)
    lockstep = system.flag("lockstep")
    pace = float(system.text("real_time_factor"))
    return [
        system.node("simulator", vital=True, lockstep=lockstep, real_time_factor=pace),
        *system.controllers(lockstep),
        system.state_publisher(),
    ]


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription(
        [
            *common_arguments(),
            DeclareLaunchArgument(
                "lockstep",
                default_value="true",
                description="Wait for each tick's command. With false it runs on the wall clock.",
            ),
            DeclareLaunchArgument(
                "real_time_factor", default_value="1.0", description="The fastest that it runs in lockstep."
            ),
            OpaqueFunction(function=start),
        ]
    )
