"""Whether mounted muscles clear a robot's true surfaces, the ground and each other.

Everything is a capsule: a muscle with its fittings, a strand of tendon, a bracket, an idler, and each chord of a
sheave's rim. Distances from a body are read from a grid, each corner of which is measured when it is first needed.
"""

import math
from functools import lru_cache
from typing import Annotated, NamedTuple, TypedDict

import numpy as np
from numpy.typing import NDArray

from bathypod.base.compiled import inlined, kernel
from bathypod.base.records import Array3, Indices, Mask, Records, zeros
from bathypod.base.vectors import Vector, add, add_scaled, clamp, dot, norm, scale, store, subtract, vector
from bathypod.design.surfaces import Surfaces, box_distance, in_frame, nearest, on_line, true_surfaces
from bathypod.robot.kinematics import Frame
from bathypod.robot.skeleton import Skeleton

LOOSE, AXLE, THREADED = -1, -2, -3
"""In place of the body on which a piece stands: none; or a joint's axle, which passes through the links; or it is a
strand from an eyelet on an axle, and so touches that."""
_CELL = 1.25
"""A grid's spacing, over the gap. A plate of no thickness then still seems nearer than the gap."""
_BORDER, _MOST_CELLS = 16, 3e7
"""The cells round a body's box. Beyond them, the distance is taken from that box."""


class Piece(TypedDict):
    """A capsule in the root link's frame."""

    start: Array3
    end: Array3
    radius: float
    middle: Array3  # With reach: the ball around it.
    reach: float
    stands_on: int
    carrier: int  # The innermost body that moves it.


class Grid(TypedDict):
    middle: Array3  # With half: the box around its body.
    half: Array3
    cell: float
    counts: Annotated[Indices, 3]
    first: int


class Links(NamedTuple):
    """A robot's bodies, as obstacles."""

    surfaces: Surfaces
    grids: Records[Grid]
    distances: NDArray[np.float32]
    """At the corners of all the grids, or 0 where one is not known yet."""
    in_line: Mask
    """For two bodies, whether one carries the other."""
    gap: float
    """The water that is to be left between any two things."""

    def __reduce__(self) -> tuple[object, ...]:
        """A worker is not sent the distances, and keeps its own from one job to the next."""
        return _with_distances, (self.surfaces, self.grids, self.in_line, self.gap)


def _with_distances(surfaces: Surfaces, grids: Records[Grid], in_line: Mask, gap: float) -> Links:
    shapes = b"".join(each.tobytes() for each in (surfaces.shapes, surfaces.triangles, grids))
    return Links(surfaces, grids, _distances(shapes, grids["counts"].prod(axis=1).sum()), in_line, gap)


@lru_cache(1)
def _distances(_shapes: bytes, count: int) -> NDArray[np.float32]:
    return np.zeros(count, np.float32)


def body_boxes(skeleton: Skeleton) -> NDArray[np.float64]:
    """Return the least and the greatest corner of a box around each body, in its own frame."""
    corners: list[list[NDArray[np.float64]]] = [[] for _ in skeleton.bodies]
    for shape in skeleton.shapes:
        corners[skeleton.links[shape.link].body].extend(skeleton.in_body(shape).bounds)
    return np.array([[pick(own or np.zeros((1, 3)), axis=0) for pick in (np.min, np.max)] for own in corners])


def as_obstacles(skeleton: Skeleton, gap: float) -> Links:
    boxes, grids = body_boxes(skeleton), zeros(Grid, len(skeleton.bodies))
    grids["middle"], grids["half"] = boxes.mean(axis=1), np.ptp(boxes, axis=1) / 2
    grids["cell"] = np.maximum(_CELL * gap, np.cbrt(8 * grids["half"].prod(axis=1) / _MOST_CELLS))
    grids["counts"] = 2 * (grids["half"] / grids["cell"][:, None] + _BORDER) + 3
    ends = grids["counts"].prod(axis=1).cumsum()
    grids["first"][1:] = ends[:-1]
    carries = np.zeros((len(grids), len(grids)), bool)
    for body in range(len(grids)):
        carries[[0, *(joint + 1 for joint in skeleton.joints_to(body))], body] = True
    return _with_distances(true_surfaces(skeleton), grids, carries | carries.T, gap)


@kernel
def put_piece(piece: Piece, start: Vector, end: Vector, radius: float, stands_on: int, carrier: int) -> None:
    store(piece["start"], start)
    store(piece["end"], end)
    store(piece["middle"], scale(0.5, add(start, end)))
    piece["radius"], piece["reach"] = radius, radius + norm(subtract(end, start)) / 2
    piece["stands_on"], piece["carrier"] = stands_on, carrier


@kernel
def into_links(links: Links, frames: Records[Frame], pieces: Records[Piece], is_apart: bool) -> float:
    """Return the sum of the depths by which pieces come within the gap of the bodies.

    If the posture `is_apart`, limbs are anywhere in their ranges and may cross, so each is tried only against itself
    and what carries it.
    """
    total = 0.0
    for piece in pieces:
        for body in range(0 if piece["stands_on"] == AXLE else len(frames)):
            if body == piece["stands_on"] or (is_apart and not links.in_line[piece["carrier"], body]):
                continue
            frame, grid = frames[body], links.grids[body]
            middle = subtract(in_frame(frame, piece["middle"]), grid["middle"])
            if box_distance(grid["half"], middle) < piece["reach"] + links.gap:
                start, end = in_frame(frame, piece["start"]), in_frame(frame, piece["end"])
                total += _depth(links, body, start, end, piece["radius"] + links.gap)
    return total


@kernel
def into_pieces(links: Links, pieces: Records[Piece], others: Records[Piece], is_apart: bool) -> float:
    """Return the same for other pieces."""
    total = 0.0
    for other in others:
        for piece in pieces:
            if is_apart and not links.in_line[piece["carrier"], other["carrier"]]:
                continue
            offset, reach = (
                subtract(piece["middle"], other["middle"]),
                piece["reach"] + other["reach"] + links.gap,
            )
            is_one_axle = max(piece["stands_on"], other["stands_on"]) == AXLE
            if dot(offset, offset) < reach * reach and not is_one_axle:
                total += max(piece["radius"] + other["radius"] + links.gap - _between(piece, other), 0.0)
    return total


@inlined
def _between(piece: Piece, other: Piece) -> float:
    """Return the distance between two pieces' lines (Ericson, Real-Time Collision Detection, 5.1.9)."""
    own, theirs = subtract(piece["end"], piece["start"]), subtract(other["end"], other["start"])
    offset, both, squared = subtract(piece["start"], other["start"]), dot(own, theirs), dot(theirs, theirs)
    skew = max(dot(own, own) * squared - both * both, 1e-300)
    share = clamp((both * dot(theirs, offset) - dot(own, offset) * squared) / skew, 0.0, 1.0)
    far = on_line(other["start"], other["end"], add_scaled(piece["start"], share, own))
    return norm(subtract(far, on_line(piece["start"], piece["end"], far)))


@inlined
def _depth(links: Links, body: int, start: Vector, end: Vector, needed: float) -> float:
    """Return how much nearer than is `needed` a line comes to a body.

    Each step is as long as is sure to be clear, or so short that an edge between two misses by an eighth of the gap.
    """
    span, along, worst = subtract(end, start), 0.0, 0.0
    length, least_step = norm(span) + 1e-300, math.sqrt(needed * links.gap)
    while True:
        lack = needed - grid_distance(links, body, add_scaled(start, min(along / length, 1.0), span))
        worst = max(worst, lack)
        if not along < length:
            return worst
        along += max(worst - lack, least_step)


@inlined
def grid_distance(links: Links, body: int, point: Vector) -> float:
    """Return the distance of a point in a body's frame from that body, between the corners of its grid."""
    grid = links.grids[body]
    cell, counts, offset = grid["cell"], grid["counts"], subtract(point, grid["middle"])
    from_box = box_distance(grid["half"], offset)
    if not from_box < _BORDER * cell:
        return from_box
    centre, total = scale(0.5, (counts[0] - 1.0, counts[1] - 1.0, counts[2] - 1.0)), 0.0
    x, y, z = add_scaled(centre, 1 / cell, offset)
    for corner in range(8):
        i, j, k = int(x) + corner // 4, int(y) + corner // 2 % 2, int(z) + corner % 2
        index = grid["first"] + (i * counts[1] + j) * counts[2] + k
        if not links.distances[index]:
            # It owes nothing to the point, not even a rounding, so each worker measures the same.
            place = add_scaled(grid["middle"], cell, (i - centre[0], j - centre[1], k - centre[2]))
            links.distances[index] = nearest(links.surfaces, body, vector(place))[0] or 1e-12
        total += (1 - abs(i - x)) * (1 - abs(j - y)) * (1 - abs(k - z)) * links.distances[index]
    return total
