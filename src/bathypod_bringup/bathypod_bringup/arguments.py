"""Declares a launch's arguments from a table."""

from collections.abc import Callable, Mapping

from launch import Action, LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction

RVIZ = {"rviz": ("false", "Open RViz with the shipped layout.")}
COMMON = {
    "robot": ("", "A bundled name, or a robot, chain or bellows file."),
    "set": ("", "Settings to override, as 'water.depth=30 gait.name=walk'."),
    "params_file": ("", "A ROS parameter file, with settings."),
    "controller": ("", "One of your own, as module:Class."),
    "namespace": ("", "For a second robot. It also prefixes every frame."),
    "enable_stamped_cmd_vel": ("false", "Take cmd_vel as TwistStamped."),
    "record": ("", "A new folder in which to record a bag."),
    **RVIZ,
}


def describe_launch(
    arguments: Mapping[str, tuple[str | None, str]], start: Callable[[LaunchContext], list[Action]]
) -> LaunchDescription:
    """Each argument has its default, or None if it is required, and its description."""
    declarations = [
        DeclareLaunchArgument(name, default_value=default, description=text)
        for name, (default, text) in arguments.items()
    ]
    return LaunchDescription([*declarations, OpaqueFunction(function=start)])
