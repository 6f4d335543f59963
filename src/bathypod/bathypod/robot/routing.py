"""A muscle's length and its derivatives by the joints, for straight segments between points on bodies.

Seen from the body where a segment starts, the joints on the way to its end form a serial chain, with those
that lead towards the root reversed. If joint i has the spin w_i and gives the end the velocity v_i, and the
segment has the length l and the direction u, then for i no later on that way than j

    dl/dq_i = u . v_i        d2l/dq_i dq_j = (v_i . v_j - (u . v_i)(u . v_j)) / l + u . (w_i x v_j)

`columns[joint]` is a joint's place in the output, or -1 for a joint that is held.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple, TypedDict

import numpy as np

from bathypod.base.compiled import inlined
from bathypod.base.records import Array, Array3, Indices, Records, from_rows
from bathypod.base.vectors import Vector, cross, dot, norm, scale, subtract
from bathypod.muscle.laws import Muscle
from bathypod.robot.kinematics import Frame, point_on, point_rate
from bathypod.robot.skeleton import Skeleton


class Segment(TypedDict):
    start_body: int
    start: Array3
    end_body: int
    end: Array3
    first_crossing: int  # With end_crossing: its slice of the crossings.
    end_crossing: int


class Crossing(TypedDict):
    joint: int
    sign: float


class Routes(NamedTuple):
    segments: Records[Segment]
    crossings: Records[Crossing]
    """The joints that each segment crosses, in order from its start."""


def build_routes(skeleton: Skeleton, paths: Sequence[Sequence[tuple[int, Array]]]) -> Routes:
    """Returns the segments of each path in turn. A path's points are a body, and a position in its frame."""
    segments = []
    crossings: list[tuple[int, float]] = []
    for path in paths:
        for start, end in pairwise(path):
            inwards, outwards = skeleton.joints_to(start[0]), skeleton.joints_to(end[0])
            shared, first = len(set(inwards) & set(outwards)), len(crossings)
            crossings += [(joint, -1.0) for joint in reversed(inwards[shared:])]
            crossings += [(joint, 1.0) for joint in outwards[shared:]]
            segments.append((*start, *end, first, len(crossings)))
    return Routes(from_rows(Segment, segments), from_rows(Crossing, crossings))


def crossed_joints(muscle: Muscle, routes: Routes) -> Indices:
    """Returns the joints that can change a muscle's length."""
    segments = routes.segments[muscle["first_segment"] : muscle["end_segment"]]
    return np.unique(routes.crossings["joint"][segments["first_crossing"][0] : segments["end_crossing"][-1]])


def path_points(muscle: Muscle, routes: Routes, frames: Records[Frame]) -> Array:
    """Returns where a muscle's ends and eyelets are, with shape (points, 3)."""
    segments = routes.segments[muscle["first_segment"] : muscle["end_segment"]]
    start = point_on(frames[segments[0]["start_body"]], segments[0]["start"])
    return np.array([start, *(point_on(frames[each["end_body"]], each["end"]) for each in segments)])


@inlined
def muscle_length(muscle: Muscle, routes: Routes, frames: Records[Frame]) -> float:
    length = 0.0
    for index in range(muscle["first_segment"], muscle["end_segment"]):
        length += _place(routes.segments[index], frames)[2]
    return length


@inlined
def add_moment_arms(
    muscle: Muscle, routes: Routes, frames: Records[Frame], columns: Indices, out: Array
) -> float:
    """Adds the gradient of a muscle's length to `out`, and returns that length."""
    total = 0.0
    for index in range(muscle["first_segment"], muscle["end_segment"]):
        segment = routes.segments[index]
        end, direction, length = _place(segment, frames)
        total += length
        for i in range(segment["first_crossing"], segment["end_crossing"]):
            crossing = routes.crossings[i]
            if columns[crossing["joint"]] >= 0:
                out[columns[crossing["joint"]]] += dot(direction, _rate(crossing, frames, end))
    return total


@inlined
def add_length_hessian(
    muscle: Muscle, routes: Routes, frames: Records[Frame], columns: Indices, out: Array
) -> None:
    """Adds the Hessian of a muscle's length to `out`."""
    for index in range(muscle["first_segment"], muscle["end_segment"]):
        segment = routes.segments[index]
        end, direction, length = _place(segment, frames)
        for i in range(segment["first_crossing"], segment["end_crossing"]):
            crossing = routes.crossings[i]
            row = columns[crossing["joint"]]
            if row < 0:
                continue
            rate = _rate(crossing, frames, end)
            sideways = scale(1 / length, subtract(rate, scale(dot(direction, rate), direction)))
            turning = scale(crossing["sign"], cross(frames[crossing["joint"] + 1]["spin"], direction))
            lever = subtract(sideways, turning)
            out[row, row] += dot(lever, rate)
            for j in range(i + 1, segment["end_crossing"]):
                column = columns[routes.crossings[j]["joint"]]
                if column >= 0:
                    term = dot(lever, _rate(routes.crossings[j], frames, end))
                    out[row, column] += term
                    out[column, row] += term


@inlined
def _place(segment: Segment, frames: Records[Frame]) -> tuple[Vector, Vector, float]:
    """Returns a segment's end, its direction and its length."""
    end = point_on(frames[segment["end_body"]], segment["end"])
    span = subtract(end, point_on(frames[segment["start_body"]], segment["start"]))
    length = max(norm(span), 1e-12)
    return end, scale(1 / length, span), length


@inlined
def _rate(crossing: Crossing, frames: Records[Frame], end: Vector) -> Vector:
    return scale(crossing["sign"], point_rate(frames[crossing["joint"] + 1], end))
