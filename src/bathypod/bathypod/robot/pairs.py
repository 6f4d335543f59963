"""The pairs of a robot's shapes that can meet each other, and whether they do in a pose."""

from typing import NamedTuple, TypedDict

import numpy as np

from bathypod.base.compiled import kernel
from bathypod.base.records import Array, Array3, Records, zeros
from bathypod.base.vectors import ZERO, norm, store, vector
from bathypod.robot.convex import Convex, convex_records, gap_along, nearest_points, place_convex
from bathypod.robot.description import Robot
from bathypod.robot.kinematics import Frame, body_frames
from bathypod.robot.skeleton import Skeleton
from bathypod.settings.file_cache import cached_while_unchanged

TOUCHING = 2e-4
"""Two shapes touch if they are within this many metres."""


class Pair(TypedDict):
    one: int  # With other: the indices of the skeleton's shapes.
    other: int
    gap: float  # It is -inf if their cores overlap.
    normal: Array3  # From the other to the one.
    point: Array3
    due: float  # They cannot meet until their bodies' travel adds to this.
    struck_at: float  # When they first touched, or inf.


class Pairs(NamedTuple):
    shapes: Records[Convex]
    free: Records[Pair]
    nested: Records[Pair]
    """Those that overlap both as the URDF draws them and as the robot stands. They pass through each other."""
    drawn: Array
    """The gap of each free pair in the URDF's own pose."""


@cached_while_unchanged(
    32, lambda robot: (robot.skeleton.urdf, robot.stand.tobytes(), *(s.mesh for s in robot.skeleton.shapes))
)
def shape_pairs(robot: Robot) -> Pairs:
    """Return the pairs that can meet, which a caller copies before it changes them. A joint's two sides never meet."""
    skeleton, parents = robot.skeleton, robot.skeleton.bodies["parent"]
    shapes = convex_records(
        (skeleton.links[shape.link].body, skeleton.in_body(shape)) for shape in skeleton.shapes
    )
    bodies, (one, other) = shapes["body"], np.triu_indices(len(shapes), 1)
    low, high = np.sort([bodies[one], bodies[other]], axis=0)
    is_free = (low != high) & (parents[high] != low)
    pairs = zeros(Pair, is_free.sum())
    pairs["one"], pairs["other"], pairs["normal"] = one[is_free], other[is_free], (1, 0, 0)
    pairs["struck_at"] = np.inf
    if not len(pairs):
        return Pairs(shapes, pairs, pairs, np.zeros(0))
    drawn = _gaps(skeleton, shapes, pairs, np.clip(0.0, skeleton.joints["lower"], skeleton.joints["upper"]))
    is_nested = np.maximum(drawn, _gaps(skeleton, shapes, pairs, robot.stand)) < 2 * TOUCHING
    frames = body_frames(skeleton.bodies, robot.stand)
    can_meet = np.array(
        [not _stay_in_planes(skeleton, frames, shapes[pair["one"]], shapes[pair["other"]]) for pair in pairs]
    )
    return Pairs(shapes, pairs[can_meet & ~is_nested], pairs[is_nested], drawn[can_meet & ~is_nested])


def _stay_in_planes(skeleton: Skeleton, frames: Records[Frame], one: Convex, other: Convex) -> bool:
    """Say whether the joints between two placed shapes all turn about one direction, along which they lie apart."""
    between = set(skeleton.joints_to(one["body"])) ^ set(skeleton.joints_to(other["body"]))
    axes = frames["spin"][1:][sorted(between)]
    if np.abs(axes @ axes[0]).min() < 1 - 1e-9:
        return False
    return max(gap_along(one, other, vector(way * axes[0])) for way in (1, -1)) > 0


def clash(robot: Robot, angles: Array, room: float = TOUCHING) -> str | None:
    """Name the two links that are nearest at these angles, if they have less than this `room` between them.

    Links that are always close are asked for no more than half of the room that they have in the URDF's own pose.
    """
    (shapes, pairs, _, drawn), skeleton = shape_pairs(robot), robot.skeleton
    lack = np.where(drawn > 0, np.clip(drawn / 2, TOUCHING, room), room) - _gaps(
        skeleton, shapes, pairs, angles
    )
    return link_names(skeleton, pairs[int(np.argmax(lack))]) if (lack > 0).any() else None


def link_names(skeleton: Skeleton, pair: Pair) -> str:
    return f"'{skeleton.shapes[pair['one']].link}' and '{skeleton.shapes[pair['other']].link}'"


def _gaps(skeleton: Skeleton, shapes: Records[Convex], pairs: Records[Pair], angles: Array) -> Array:
    _measure_all(shapes, measured := pairs.copy(), body_frames(skeleton.bodies, angles))
    return measured["gap"]


@kernel
def _measure_all(shapes: Records[Convex], pairs: Records[Pair], frames: Records[Frame]) -> None:
    for shape in shapes:
        place_convex(shape, frames[shape["body"]], ZERO)
    for pair in pairs:
        measure(shapes[pair["one"]], shapes[pair["other"]], pair)


@kernel
def measure(one: Convex, other: Convex, pair: Pair) -> None:
    """Find the gap between two placed shapes, its direction and its place."""
    normal, point = nearest_points(one, other, vector(pair["normal"]))
    pair["gap"] = -np.inf
    if norm(normal):
        pair["gap"] = gap_along(one, other, normal)
        store(pair["normal"], normal)
        store(pair["point"], point)
