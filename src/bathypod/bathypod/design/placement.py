"""Places and sizes one antagonistic pair, for the least air that meets a joint's needs.

A candidate is seven numbers for each muscle: its two anchors and its size. It is cut as short as its joints' range
allows. At each moment of a stride the pair gives the torque that is needed, at the least pressures that also give
the stiffness, and air is used wherever a muscle's content rises. Whatever it falls short of is a steep penalty.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypedDict

import numpy as np
from scipy.optimize import differential_evolution

from bathypod.base.compiled import kernel
from bathypod.base.quantities import ATMOSPHERE
from bathypod.base.records import Array, Array3, Indices, Records, zeros
from bathypod.base.vectors import Vector, add_scaled, clamp, fill, norm, store, subtract, vector
from bathypod.design.clearance import Shape, bracket_length, clearance, line_distance
from bathypod.muscle.laws import (
    Muscle,
    contraction,
    enclosed_volume,
    free_contraction,
    tension,
    tension_slopes,
)
from bathypod.robot.kinematics import Frame, point_on
from bathypod.robot.routing import Routes, add_length_hessian, add_moment_arms

TORQUE, STIFFNESS, STROKE, ARM, LENGTH, BRACKET, ROOM = range(7)
"""What a pair can fall short of."""
SHORTFALLS = (
    ("torque", "N m"),
    ("stiffness against buckling", "N m/rad"),
    ("stroke", "m"),
    ("moment arm", "m"),
    ("cut length within its bounds", "m"),
    ("bracket", "m"),
    ("room between the muscles, the links, the joints and the ground", "m"),
)

WEAKEST = 0.9
"""The stiffness must hold with muscles of this share of their strength."""
_WORKING = 0.85
"""The share of their rating at which they must give it, since a jolt raises the pressure."""
_STRETCH, _STROKE = 0.7, 0.92
"""The shares of its allowed stretch and of its free contraction that a muscle may use."""
_SLENDERNESS, _GIRTH = 6.0, 0.9
"""Over its diameter: its least length, and its outer radius when it is full."""
_EVEN = 0.45
"""The least moment arm in its range, over the most. A muscle that nears its dead centre can lock its joint."""
_PARALLEL = 0.3
"""By this share, a muscle's moment arms on two joints may differ."""
_PENALTY, _FIRM = 60.0, 0.002
_GENERATIONS, _POPULATION = 450, 7


class Pose(TypedDict):
    works: bool  # If not, it is only a pose that the joints can be put in.
    torque: float
    stiffness: float  # That it must be able to give.
    usual_stiffness: float
    ground: float  # Its height, or -inf.


class Limits(TypedDict):
    first: int  # The columns of the joints that it crosses, which may be one.
    last: int
    sense: float  # Of the first joint's axis, along the last's; 0 for one joint.
    stride: int  # The first poses are a stride's.
    reserve: float
    authority: float  # The torque that it must have each way in every pose.
    bracket: float
    least_arm: float
    most_arm: float
    shortest: float
    longest: float
    side: float  # Of the trunk's middle, on which it must stay, or 0.
    middle: float
    pretension: float
    ambient: float
    scales: Array3  # Of torques, of stiffnesses and of lengths.


class Neighbour(TypedDict):
    """A muscle that is placed already."""

    start: Array3
    end: Array3
    radius: float


class Size(TypedDict):
    diameter: float
    hose: float  # Its volume.


class Problem(NamedTuple):
    limits: Records[Limits]
    poses: Records[Pose]
    frames: Sequence[Records[Frame]]
    """By pose and body."""
    tight: Indices
    """The poses in which room is checked."""
    shapes: Records[Shape]
    placed: Sequence[Records[Shape]]
    """By tight pose and shape."""
    neighbours: Sequence[Records[Neighbour]]
    """The same."""
    catalogue: Records[Muscle]
    sizes: Records[Size]
    routes: Routes
    """A segment for each muscle. The first pulls towards larger angles."""
    columns: Indices


class Work(NamedTuple):
    muscles: Records[Muscle]
    geometry: Array
    """By muscle and pose: the length, the moment arm, and the curvature."""
    arms: Array
    bends: Array
    content: Array
    short: Array


@dataclass(frozen=True)
class Pair:
    anchors: Array
    """(2, 2, 3): by muscle and end, in their bodies' frames."""
    kinds: Indices
    radii: Array
    air: float
    """Normal cubic metres for each stride."""
    short: Array
    """By how much it misses each of the `SHORTFALLS`."""
    cost: float


@kernel
def rest_length(longest: float, max_stretch: float) -> float:
    return longest / (1 + _STRETCH * max_stretch)


def place_pair(problem: Problem, boxes: Array, seed: int) -> Pair:
    """`boxes` has the least and the most place of each end, as (2, 2, 3)."""
    work = Work(
        zeros(Muscle, 2),
        np.zeros((2, len(problem.poses), 3)),
        np.zeros(2),
        np.zeros((2, 2)),
        np.zeros(2),
        np.zeros(len(SHORTFALLS)),
    )
    bounds = [*boxes.transpose(0, 2, 1).reshape(6, 2), (0.0, len(problem.catalogue) - 1e-9)] * 2

    def costs(candidates: Array) -> Array:
        found = np.empty(candidates.shape[1])
        _costs(problem, work, np.ascontiguousarray(candidates.T), found)
        return found

    options = {
        "strategy": "randtobest1bin",
        "mutation": (0.4, 0.9),
        "recombination": 0.9,
        "tol": 0,
        "atol": 2e-3,
    }
    found = differential_evolution(
        costs,
        bounds,
        maxiter=_GENERATIONS,
        popsize=_POPULATION,
        seed=seed,
        polish=False,
        vectorized=True,
        updating="deferred",
        **options,
    )
    _, air = _judge(problem, work, found.x)
    best, limits = found.x.reshape(2, 7), problem.limits[0]
    # The limits have a little in hand, since a penalty is always slightly paid.
    short = np.where(work.short > 2 * _FIRM * limits["scales"][[0, 1, 2, 2, 2, 2, 2]], work.short, 0.0)
    kinds = best[:, 6].astype(int)
    return Pair(
        best[:, :6].reshape(2, 2, 3), kinds, _GIRTH * problem.sizes["diameter"][kinds], air, short, found.fun
    )


@kernel
def _costs(problem: Problem, work: Work, candidates: Array, costs: Array) -> None:
    for index in range(len(costs)):
        costs[index] = _judge(problem, work, candidates[index])[0]


@kernel
def _judge(problem: Problem, work: Work, candidate: Array) -> tuple[float, float]:
    """Its cost and its air."""
    limits, short = problem.limits[0], work.short
    fill(short, 0.0)
    brackets = _mount(problem, work, candidate, 0) + _mount(problem, work, candidate, 1)
    radii = (
        _GIRTH * problem.sizes[int(candidate[6])]["diameter"],
        _GIRTH * problem.sizes[int(candidate[13])]["diameter"],
    )
    _find_room(problem, radii, short)
    air = held = 0.0
    for step in range(len(problem.poses) + 1):
        pose = step - 1 if step else limits["stride"] - 1  # A stride starts where it ends.
        pressures = _balance(problem, work, pose)
        for side in range(2 if step <= limits["stride"] else 0):
            volume = enclosed_volume(work.muscles[side], work.geometry[side, pose, 0], pressures[side])
            content = (
                (pressures[side] + limits["ambient"])
                * (volume + problem.sizes[int(candidate[7 * side + 6])]["hose"])
                / ATMOSPHERE
            )
            air += max(content - work.content[side], 0.0) if step else 0.0
            work.content[side], held = content, held + content / limits["stride"]
    missed = short[TORQUE] / limits["scales"][0] + short[STIFFNESS] / limits["scales"][1]
    for kind in range(STROKE, len(short)):
        missed += short[kind] / limits["scales"][2]
    # What it holds stands for the air that its controller will waste, and for its bulk.
    return math.log(air + 0.1 * held) + 0.03 * brackets / limits["bracket"] + _PENALTY * missed, air


@kernel
def _mount(problem: Problem, work: Work, candidate: Array, side: int) -> float:
    """Cut and measure one muscle. Returns its brackets' lengths."""
    limits, segment, short, own = (
        problem.limits[0],
        problem.routes.segments[side],
        work.short,
        candidate[7 * side :],
    )
    work.muscles[side] = problem.catalogue[int(own[6])]
    muscle, geometry, diameter = (
        work.muscles[side],
        work.geometry[side],
        problem.sizes[int(own[6])]["diameter"],
    )
    muscle["first_segment"], muscle["end_segment"] = side, side + 1
    store(segment["start"], own)
    store(segment["end"], own[3:])
    first, last, sense, longest, shortest = limits["first"], limits["last"], limits["sense"], 0.0, math.inf
    least_arm, most_arm = math.inf, 0.0
    for pose in range(len(problem.poses)):
        fill(work.arms, 0.0)
        fill(work.bends, 0.0)
        length = add_moment_arms(muscle, problem.routes, problem.frames[pose], problem.columns, work.arms)
        arm, longest = work.arms[last] * (1 if side else -1), max(longest, length)
        least_arm, most_arm = min(least_arm, arm), max(most_arm, arm)
        lacking = max(max(limits["least_arm"], diameter / 2) - arm, arm - limits["most_arm"])
        geometry[pose, 0], geometry[pose, 1], geometry[pose, 2] = length, work.arms[last], 0.0
        if problem.poses[pose]["works"]:
            add_length_hessian(muscle, problem.routes, problem.frames[pose], problem.columns, work.bends)
            geometry[pose, 2], shortest = work.bends[last, last], min(shortest, length)
        if sense and problem.poses[pose]["works"]:
            # It must not soften the first joint while the last link keeps its way.
            geometry[pose, 2] += min(
                work.bends[first, first] - 2 * sense * work.bends[first, last] + work.bends[last, last], 0.0
            )
            lacking = max(lacking, abs(work.arms[first] - sense * work.arms[last]) - _PARALLEL * abs(arm))
        short[ARM] = max(short[ARM], lacking)
    short[ARM] = max(short[ARM], _EVEN * most_arm - least_arm)
    rest = muscle["rest_length"] = rest_length(longest, muscle["max_stretch"])
    most = _STROKE * free_contraction(muscle, muscle["max_pressure"])
    short[STROKE] = max(short[STROKE], (contraction(muscle, shortest) - most) * rest)
    short[LENGTH] = max(
        short[LENGTH], max(limits["shortest"], _SLENDERNESS * diameter) - rest, rest - limits["longest"]
    )
    brackets = 0.0
    for body, anchor in ((segment["start_body"], vector(own)), (segment["end_body"], vector(own[3:]))):
        bracket = bracket_length(problem.shapes, body, anchor)
        short[BRACKET], brackets = (
            max(short[BRACKET], bracket - limits["bracket"]),
            brackets + max(bracket, 0.0),
        )
    return brackets


@kernel
def _find_room(problem: Problem, radii: tuple[float, float], short: Array) -> None:
    limits, worst = problem.limits[0], 0.0
    for index, pose in enumerate(problem.tight):
        frames = problem.frames[pose]
        for side in range(2):
            segment, radius = problem.routes.segments[side], radii[side]
            start, end = (
                point_on(frames[segment["start_body"]], segment["start"]),
                point_on(frames[segment["end_body"]], segment["end"]),
            )
            worst = max(worst, problem.poses[pose]["ground"] + radius - min(start[2], end[2]))
            if limits["side"]:
                worst = max(
                    worst,
                    radius
                    - min(
                        limits["side"] * (start[1] - limits["middle"]),
                        limits["side"] * (end[1] - limits["middle"]),
                    ),
                )
            for crossing in problem.routes.crossings[segment["first_crossing"] : segment["end_crossing"]]:
                worst = max(
                    worst, 1.5 * radius - line_distance(start, end, frames[crossing["joint"] + 1]["position"])
                )
            for shape in problem.placed[index]:
                if line_distance(start, end, shape["position"]) < norm(shape["half"]) + radius:
                    worst = max(worst, radius - clearance(shape, start, end))
            for other in problem.neighbours[index]:
                worst = max(
                    worst,
                    radius + other["radius"] - _gap(start, end, vector(other["start"]), vector(other["end"])),
                )
            if side:
                twin = problem.routes.segments[0]
                ends = (
                    point_on(frames[twin["start_body"]], twin["start"]),
                    point_on(frames[twin["end_body"]], twin["end"]),
                )
                worst = max(worst, 0.7 * (radius + radii[0]) - _gap(start, end, *ends))
    short[ROOM] = worst


@kernel
def _gap(start: Vector, end: Vector, other_start: Vector, other_end: Vector) -> float:
    """Between two straight lines, to within a few per cent of a muscle's girth."""
    least, span = math.inf, subtract(end, start)
    for step in range(13):
        least = min(least, line_distance(other_start, other_end, add_scaled(start, step / 12, span)))
    return least


@kernel
def _line(muscle: Muscle, geometry: Array, pretension: float) -> tuple[float, float, float, float, float]:
    """Its least pressure; and its torque and its stiffness at the rating, each with what a pascal less takes away."""
    rating, length, arm, bend = muscle["max_pressure"], geometry[0], geometry[1], geometry[2]
    (force, stiffness), (force_rate, stiffness_rate) = (
        tension(muscle, length, rating),
        tension_slopes(muscle, length, rating),
    )
    least = min(max(rating - force / (force_rate + 1e-300), 0.0) + pretension * rating, rating)
    return (
        least,
        abs(arm) * force,
        abs(arm) * force_rate + 1e-300,
        stiffness * arm**2 + force * bend,
        stiffness_rate * arm**2 + force_rate * bend,
    )


@kernel
def _balance(problem: Problem, work: Work, index: int) -> tuple[float, float]:
    """The pair's pressures in a pose. It notes what they lack of the torque and the stiffness."""
    pose, limits, short = problem.poses[index], problem.limits[0], work.short
    if not pose["works"]:
        return 0.0, 0.0
    ratings = work.muscles[0]["max_pressure"], work.muscles[1]["max_pressure"]
    least0, torque0, torque_rate0, stiff0, stiff_rate0 = _line(
        work.muscles[0], work.geometry[0, index], limits["pretension"]
    )
    least1, torque1, torque_rate1, stiff1, stiff_rate1 = _line(
        work.muscles[1], work.geometry[1, index], limits["pretension"]
    )
    idle0, idle1 = (
        torque0 - torque_rate0 * (ratings[0] - least0),
        torque1 - torque_rate1 * (ratings[1] - least1),
    )
    wanted = limits["reserve"] * pose["torque"]
    short[TORQUE] = max(
        short[TORQUE],
        max(wanted, limits["authority"]) - (torque0 - idle1),
        max(-wanted, limits["authority"]) - (torque1 - idle0),
    )

    # Both are linear in the torque that the second muscle holds against the first.
    low, high = max(idle1, idle0 - pose["torque"]), min(torque1, torque0 - pose["torque"])
    slope = stiff_rate0 / torque_rate0 + stiff_rate1 / torque_rate1
    at_low = (
        stiff0
        + stiff1
        - stiff_rate0 * (torque0 - pose["torque"] - low) / torque_rate0
        - stiff_rate1 * (torque1 - low) / torque_rate1
    )
    short[STIFFNESS] = max(
        short[STIFFNESS],
        pose["stiffness"] - _WORKING * WEAKEST * (at_low + max(slope, 0.0) * max(high - low, 0.0)),
    )
    against = (
        clamp(low + (pose["usual_stiffness"] - at_low) / slope, low, max(high, low)) if slope > 0 else low
    )
    return (
        clamp(ratings[0] - (torque0 - pose["torque"] - against) / torque_rate0, 0.0, ratings[0]),
        clamp(ratings[1] - (torque1 - against) / torque_rate1, 0.0, ratings[1]),
    )
