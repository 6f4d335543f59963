"""The torques with which the legs must hold up the robot's weight in water."""

import numpy as np

from bathypod.compiled import kernel
from bathypod.robot.description import Robot
from bathypod.robot.kinematics import point_on, point_rate
from bathypod.vectors import Array, Records, Vector, clamp, dot

FOOT = np.dtype([("body", np.int64), ("centre", float, 3), ("standing_height", float), ("share", float)])

_UNLOADING_LIFT = 0.06
"""A foot carries nothing once its target is higher than the lowest one's by this share of the robot's height."""


def foot_records(robot: Robot, standing_frames: Records) -> Records:
    legs = () if robot.settings.fixed_base else robot.legs
    return np.array(
        [(leg.body, leg.centre, point_on(standing_frames[leg.body], leg.centre)[2], 0) for leg in legs], FOOT
    )


@kernel
def add_support(
    feet: Records, bodies: Records, frames: Records, up: Vector, weight: float, torques: Array
) -> None:
    """Share `weight` among the feet that the targets leave on the ground, and add the torques that push it."""
    lowest, total = np.inf, 0.0
    for foot in feet:
        foot["share"] = (point_on(frames[foot["body"]], foot["centre"])[2] - foot["standing_height"]) / abs(
            foot["standing_height"]
        )
        lowest = min(lowest, foot["share"])
    for foot in feet:
        foot["share"] = clamp(1 - (foot["share"] - lowest) / _UNLOADING_LIFT, 0.0, 1.0)
        total += foot["share"]
    for foot in feet:
        body = foot["body"]
        point = point_on(frames[body], foot["centre"])
        while body > 0:
            torques[body - 1] -= weight * foot["share"] / total * dot(up, point_rate(frames[body], point))
            body = bodies[body]["parent"]
