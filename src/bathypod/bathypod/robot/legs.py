"""A robot's legs, found from the links that its file names as feet."""

from dataclasses import dataclass

import numpy as np

from bathypod.robot.skeleton import Skeleton
from bathypod.vectors import Array
from bathypod.water.shapes import SPHERE


@dataclass(frozen=True)
class Leg:
    foot: str
    joints: tuple[int, ...]
    """From the root outwards."""
    centre: Array
    """The middle of the foot, in the frame of the last joint's body."""
    radius: float

    @property
    def body(self) -> int:
        return self.joints[-1] + 1


def leg_to(skeleton: Skeleton, foot: str) -> Leg:
    """The foot is a ball: the link's sphere if that is its only shape, or else a point at its origin."""
    frame = skeleton.links[foot]
    shapes = [shape for shape in skeleton.shapes if shape.link == foot]
    is_ball = len(shapes) == 1 and shapes[0].kind == SPHERE
    centre, radius = (shapes[0].position, float(shapes[0].half[0])) if is_ball else (np.zeros(3), 0.0)
    return Leg(foot, tuple(skeleton.joints_to(frame.body)), frame.in_body(centre), radius)
