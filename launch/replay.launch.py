"""Plays a bag, and can compute the monitor's and the estimator's topics afresh. It sends no actuator commands."""

from launch import Action, LaunchContext, LaunchDescription

from bathypod_bringup.replay import Replay
from bathypod_bringup.system import RVIZ, describe_launch
from bathypod_bringup.view import view

ARGUMENTS = {
    "bag": (None, "A bag's folder or file."),
    "recompute": ("false", "Run the monitor and the estimator on the recorded sensors."),
    "robot": ("", "Another model: a bundled name or a file. It implies recompute."),
    "set": ("", "Settings to override, as 'water.density=1000'. It implies recompute."),
    "namespace": ("", "Which robot to play, if the bag holds several."),
    "start": ("0", "Seconds to skip."),
    "rate": ("1.0", "How much faster than it was recorded."),
    "loop": ("false", "Start again at the end."),
    "paused": ("false", "Wait for a call to the service player/resume."),
    **RVIZ,
}


def start(context: LaunchContext) -> list[Action]:
    replay = Replay(context)
    return [*replay.actions(), *view(replay.system, sim_time=True, seabed=replay.simulated)]


def generate_launch_description() -> LaunchDescription:
    return describe_launch(ARGUMENTS, start)
