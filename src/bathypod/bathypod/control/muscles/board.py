"""The arrays through which the controller and its groups of chains work on one tick."""

from typing import NamedTuple

import numpy as np

from bathypod.robot.description import Robot
from bathypod.robot.kinematics import body_frames
from bathypod.stability.statics import UP
from bathypod.vectors import Array, Records


class Board(NamedTuple):
    """Each has a value for every joint, body or channel of the robot."""

    postures: Array
    """Row 0 is where the joints are, and row 1 where they should be. Likewise for `frames`."""
    frames: Records
    up: Array
    """Against gravity, in the root's frame."""
    torques: Array
    manual: Array
    """NaN for a channel that follows the torques."""
    measured: Array
    start: Array
    """The pressures from which it eases in."""
    goals: Array
    commands: Array


def standing_board(robot: Robot) -> Board:
    frames, channels = body_frames(robot.skeleton.bodies, robot.stand), len(robot.muscles.channel_names)
    return Board(
        np.array([robot.stand] * 2),
        np.array([frames] * 2),
        np.array(UP),
        np.zeros(len(robot.stand)),
        np.full(channels, np.nan),
        *np.zeros((4, channels)),
    )
