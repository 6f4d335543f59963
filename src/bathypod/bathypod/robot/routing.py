"""A muscle's length and its derivatives by the joints, for straight segments between points on bodies.

Seen from the body where a segment starts, the joints on the way to its end form a serial chain, with those
that lead towards the root reversed. If joint i has the spin w_i and gives the end the velocity v_i, and the
segment has the length l and the direction u, then for i no later on that way than j

    dl/dq_i = u . v_i        d2l/dq_i dq_j = (v_i . v_j - (u . v_i)(u . v_j)) / l + u . (w_i x v_j)

`columns[joint]` is a joint's place in the output, or -1 for a joint that is held.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from bathypod.compiled import kernel
from bathypod.robot.kinematics import point_on, point_rate
from bathypod.robot.skeleton import Skeleton
from bathypod.vectors import Array, Indices, Record, Records, Vector, cross, dot, norm, scale, subtract

SEGMENT = np.dtype(
    [
        ("start_body", np.int64),
        ("start", float, 3),
        ("end_body", np.int64),
        ("end", float, 3),
        ("first_crossing", np.int64),  # With end_crossing: its slice of the crossings.
        ("end_crossing", np.int64),
    ]
)
CROSSING = np.dtype([("joint", np.int64), ("sign", float)])


class Routes(NamedTuple):
    segments: Records
    crossings: Records
    """The joints that each segment crosses, in order from its start."""


def build_routes(skeleton: Skeleton, paths: Sequence[Sequence[tuple[int, Array]]]) -> Routes:
    """The segments of each path in turn. A path's points are a body, and a position in its frame."""
    segments = []
    crossings: list[tuple[int, float]] = []
    for path in paths:
        for start, end in pairwise(path):
            inwards, outwards = skeleton.joints_to(start[0]), skeleton.joints_to(end[0])
            shared, first = len(set(inwards) & set(outwards)), len(crossings)
            crossings += [(joint, -1.0) for joint in reversed(inwards[shared:])]
            crossings += [(joint, 1.0) for joint in outwards[shared:]]
            segments.append((*start, *end, first, len(crossings)))
    return Routes(np.array(segments, SEGMENT), np.array(crossings, CROSSING))


def crossed_joints(muscle: Record, routes: Routes) -> Indices:
    """The joints that can change a muscle's length."""
    segments = routes.segments[muscle["first_segment"] : muscle["end_segment"]]
    return np.unique(routes.crossings["joint"][segments["first_crossing"][0] : segments["end_crossing"][-1]])


def path_points(muscle: Record, routes: Routes, frames: Records) -> Array:
    """Where a muscle's ends and eyelets are, with shape (points, 3)."""
    segments = routes.segments[muscle["first_segment"] : muscle["end_segment"]]
    start = point_on(frames[segments[0]["start_body"]], segments[0]["start"])
    return np.array([start, *(point_on(frames[each["end_body"]], each["end"]) for each in segments)])


@kernel
def muscle_length(muscle: Record, routes: Routes, frames: Records) -> float:
    length = 0.0
    for index in range(muscle["first_segment"], muscle["end_segment"]):
        length += _place(routes.segments[index], frames)[2]
    return length


@kernel
def add_length_gradient(
    muscle: Record, routes: Routes, frames: Records, columns: Indices, weight: float, out: Array
) -> None:
    """Add `weight` times the gradient of a muscle's length to `out`."""
    for index in range(muscle["first_segment"], muscle["end_segment"]):
        segment = routes.segments[index]
        end, direction, _ = _place(segment, frames)
        for i in range(segment["first_crossing"], segment["end_crossing"]):
            crossing = routes.crossings[i]
            if columns[crossing["joint"]] >= 0:
                out[columns[crossing["joint"]]] += weight * dot(direction, _rate(crossing, frames, end))


@kernel
def add_length_hessian(
    muscle: Record, routes: Routes, frames: Records, columns: Indices, weight: float, out: Array
) -> None:
    """Add `weight` times the Hessian of a muscle's length to `out`."""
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
            lever = scale(weight, subtract(sideways, turning))
            out[row, row] += dot(lever, rate)
            for j in range(i + 1, segment["end_crossing"]):
                column = columns[routes.crossings[j]["joint"]]
                if column >= 0:
                    term = dot(lever, _rate(routes.crossings[j], frames, end))
                    out[row, column] += term
                    out[column, row] += term


@kernel
def _place(segment: Record, frames: Records) -> tuple[Vector, Vector, float]:
    """A segment's end, its direction and its length."""
    end = point_on(frames[segment["end_body"]], segment["end"])
    span = subtract(end, point_on(frames[segment["start_body"]], segment["start"]))
    length = max(norm(span), 1e-12)
    return end, scale(1 / length, span), length


@kernel
def _rate(crossing: Record, frames: Records, end: Vector) -> Vector:
    return scale(crossing["sign"], point_rate(frames[crossing["joint"] + 1], end))
