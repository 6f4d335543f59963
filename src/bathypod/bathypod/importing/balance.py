"""Where a standing robot's weight and buoyancy act."""

import math
from dataclasses import dataclass

import numpy as np

from bathypod.base.records import Array, Indices, Records
from bathypod.robot.description import Robot
from bathypod.robot.hulls import buoyancy_centres
from bathypod.robot.kinematics import Frame, body_frames, point_on


@dataclass(frozen=True)
class Balance:
    """In the standing pose, wholly under water, and in the root link's frame."""

    mass: float
    volume: float
    wet_weight: float
    centre_of_mass: Array
    centre_of_buoyancy: Array
    moment: Array
    """Of weight less buoyancy: the wet weight times the x and y of its line, from the middle of the feet."""
    feet: Array
    """The soles."""

    @property
    def trim(self) -> tuple[float, float]:
        """The roll and pitch at which its centre of buoyancy would be plumb above its centre of mass."""
        x, y, z = self.centre_of_buoyancy - self.centre_of_mass
        return math.atan2(y, z), math.atan2(-x, math.hypot(y, z))

    @property
    def load_offset(self) -> Array | None:
        """The x and y of the wet weight's line from the middle of the feet, unless it floats."""
        return self.moment / self.wet_weight if self.wet_weight > 0 else None


def balance(robot: Robot) -> Balance:
    bodies, hulls, settings = robot.skeleton.bodies, robot.hulls, robot.settings
    frames = body_frames(bodies, robot.stand)
    weight = _mean(frames, np.arange(len(bodies)), bodies["centre"], bodies["mass"])
    buoyancy = _mean(frames, hulls["body"], buoyancy_centres(hulls), hulls["displacement"])
    feet = np.array(
        [np.subtract(point_on(frames[leg.body], leg.centre), (0, 0, leg.radius)) for leg in robot.legs]
    )
    middle = feet.mean(axis=0)
    moment = robot.mass * (weight - middle) - settings.water.density * robot.volume * (buoyancy - middle)
    return Balance(
        robot.mass, robot.volume, robot.wet_weight, weight, buoyancy, settings.gravity * moment[:2], feet
    )


def _mean(frames: Records[Frame], bodies: Indices, points: Array, weights: Array) -> Array:
    placed = [point_on(frames[body], point) for body, point in zip(bodies, points, strict=True)]
    return weights @ np.array(placed) / (weights.sum() or 1.0)
