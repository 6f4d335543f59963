"""A robot's legs, found from the links that its file names as feet."""

from dataclasses import dataclass

import numpy as np

from bathypod.base.records import Array
from bathypod.robot.skeleton import Skeleton
from bathypod.water.shapes import CYLINDER, SPHERE, Solid


@dataclass(frozen=True)
class Leg:
    """The joints from the root to one foot, and the ball that stands for that foot."""

    foot: str
    joints: tuple[int, ...]
    """The joints' indices, from the root outwards."""
    centre: Array
    """The middle of the foot, in the frame of the last joint's body."""
    radius: float

    @property
    def body(self) -> int:
        return self.joints[-1] + 1


def leg_to(skeleton: Skeleton, foot: str) -> Leg:
    """Returns the leg whose foot is a ball in the far end of this link's shapes, or with none, at its origin."""
    frame = skeleton.links[foot]
    balls = [_end_ball(skeleton.in_body(shape)) for shape in skeleton.shapes if shape.link == foot]
    centre, radius = max(balls, key=lambda b: np.linalg.norm(b[0]) + b[1], default=(frame.position, 0.0))
    return Leg(foot, tuple(skeleton.joints_to(frame.body)), centre, radius)


def _end_ball(shape: Solid) -> tuple[Array, float]:
    """Returns the centre and radius of a ball in the end of a shape that is furthest from its body's joint."""
    outwards = shape.position @ shape.rotation
    axis = int(np.argmax(np.abs(outwards) * shape.half))
    is_wheel = shape.kind == CYLINDER and axis != 2 and shape.half[2] < 2 * shape.half[0]
    if shape.kind == SPHERE or is_wheel:
        return shape.position, float(shape.half[0])
    radius = float(shape.half.min())
    if shape.mesh is None:
        reach = np.copysign(shape.half[axis] - radius, outwards[axis])
        return shape.position + reach * shape.rotation[:, axis], radius
    corners = shape.position + shape.mesh.corners @ shape.rotation.T
    distances = np.linalg.norm(corners, axis=1)
    end = corners[distances > distances.max() - radius]
    middle = (end.min(axis=0) + end.max(axis=0)) / 2
    direction = middle / (np.linalg.norm(middle) or 1.0)
    return ((corners @ direction).max() - radius) * direction, radius


def in_rows(places: Array) -> list[int] | None:
    """Returns the order of these feet or hips, left and right from front to back, or None unless half are on each side.

    On a round body, a leg that points straight ahead counts as a left one.
    """
    x, y = (places[:, :2] - places[:, :2].mean(axis=0)).T
    bearings = np.arctan2(y, x) + (0.02 if len(places) > 4 else 0.0)
    bearings[bearings > np.pi] -= 2 * np.pi
    left, right = (np.flatnonzero(side * bearings > 1e-4) for side in (1, -1))
    if not len(left) == len(right) == len(places) / 2:
        return None
    rows = np.array([side[np.argsort(np.abs(bearings[side]))] for side in (left, right)]).T
    return rows.ravel().tolist() if x[rows[0]].min() > 0 > x[rows[-1]].max() else None
