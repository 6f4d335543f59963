"""Keeps a robot's links out of each other. Where two meet, the contact is rigid and has no friction.

A pair is looked at only once the joints have turned far enough to close the gap that it last had.
"""

import math
from typing import NamedTuple, TypedDict

import numpy as np

from bathypod.base.compiled import inlined, kernel
from bathypod.base.problems import Problem
from bathypod.base.records import Array, Records, zeros
from bathypod.base.vectors import ZERO, dot, fill, vector
from bathypod.robot.convex import Convex, gap_along, place_convex
from bathypod.robot.description import Robot
from bathypod.robot.dynamics import Dof
from bathypod.robot.kinematics import Body, Frame, point_rate
from bathypod.robot.pairs import TOUCHING, Pair, link_names, measure, shape_pairs
from bathypod.sim.accuracy import size
from bathypod.sim.impulses import RECOVERY, JointLimit

_FASTEST_RECOVERY = 1.0
"""Links that overlap are parted by turning the joints at no more than this many rad/s."""


class Travel(TypedDict):
    """A bound on how far a body has moved in all, relative to the root."""

    lever: float  # The most that anything moves for a unit of its joint's motion.
    angle: float  # When it was last looked at.
    turned: float  # By its own joint.
    total: float
    soon: float  # The total in two steps' time.


class Strikes(NamedTuple):
    shapes: Records[Convex]
    pairs: Records[Pair]
    travels: Records[Travel]


def build_strikes(robot: Robot) -> Strikes:
    (shapes, pairs, *_), bodies, joints = shape_pairs(robot), robot.skeleton.bodies, robot.skeleton.joints
    travels, reaches = zeros(Travel, len(bodies)), np.zeros(len(bodies))
    np.maximum.at(reaches, shapes["body"], np.linalg.norm(shapes["position"], axis=1) + shapes["reach"])
    slides = np.r_[0.0, np.minimum(np.maximum(-joints["lower"], joints["upper"]), 1e3)] * bodies["prismatic"]
    offsets = np.linalg.norm(bodies["position"], axis=1) + slides
    for body, parent in reversed(list(enumerate(bodies["parent"]))[1:]):
        reaches[parent] = max(reaches[parent], offsets[body] + reaches[body])
    travels["lever"] = np.where(bodies["prismatic"], 1.0, reaches)
    return Strikes(shapes[: len(shapes) if len(pairs) else 0].copy(), pairs.copy(), travels)


def strike_problems(robot: Robot, strikes: Strikes) -> list[Problem]:
    """Name the first two links that have touched."""
    struck = strikes.pairs[np.argsort(times := strikes.pairs["struck_at"])[: np.isfinite(times).sum()]]
    if not len(struck):
        return []
    first, *others = dict.fromkeys(link_names(robot.skeleton, pair) for pair in struck)
    more = f", and later so did {others[0]}" if others else ""
    return [
        Problem(
            "links_struck", f"The links {first} struck each other at {struck[0]['struck_at']:.2f} s{more}."
        )
    ]


@kernel
def find_strikes(
    strikes: Strikes,
    bodies: Records[Body],
    frames: Records[Frame],
    angles: Array,
    dofs: Records[Dof],
    time: float,
    dt: float,
    rows: Array,
    limits: Records[JointLimit],
) -> int:
    """Give a row and a limit to each pair that may meet in this step, and return how many."""
    travels, count = strikes.travels, 0
    _advance_travels(travels, bodies, angles, dofs[len(dofs) - len(angles) :], dt)
    for index in range(len(strikes.pairs)):
        pair = strikes.pairs[index]
        one, other = strikes.shapes[pair["one"]], strikes.shapes[pair["other"]]
        soon = travels[one["body"]]["soon"] + travels[other["body"]]["soon"]
        if soon < pair["due"]:
            continue
        total = travels[one["body"]]["total"] + travels[other["body"]]["total"]
        place_convex(one, frames[one["body"]], ZERO)
        place_convex(other, frames[other["body"]], ZERO)
        gap, near = gap_along(one, other, vector(pair["normal"])), soon - total + 2 * TOUCHING
        if gap < max(near, pair["gap"] / 2):
            measure(one, other, pair)
            gap = pair["gap"]
        pair["due"] = total + gap - 2 * TOUCHING
        if gap < TOUCHING:
            pair["struck_at"] = min(pair["struck_at"], time)
        if -math.inf < gap < near and count < len(rows):
            _constrain(
                pair,
                one["body"],
                other["body"],
                dofs,
                len(dofs) - len(bodies),
                dt,
                rows[count],
                limits[count],
            )
            count += 1
    return count


@inlined
def _advance_travels(
    travels: Records[Travel], bodies: Records[Body], angles: Array, dofs: Records[Dof], dt: float
) -> None:
    for body in range(1, len(bodies)):
        own, parent, angle = travels[body], travels[bodies[body]["parent"]], angles[body - 1]
        own["turned"], own["angle"] = own["turned"] + own["lever"] * abs(angle - own["angle"]), angle
        own["total"] = parent["total"] + own["turned"]
        own["soon"] = parent["soon"] + own["turned"] + 2 * dt * own["lever"] * abs(dofs[body - 1]["rate"])


@inlined
def _constrain(
    pair: Pair,
    one: int,
    other: int,
    dofs: Records[Dof],
    offset: int,
    dt: float,
    row: Array,
    limit: JointLimit,
) -> None:
    """Find the row that gives how fast the gap between two bodies opens. A body's joint is `offset` after it."""
    fill(row, 0.0)
    for body, sign in ((one, 1.0), (other, -1.0)):
        dof = body + offset
        while dof > offset:
            row[dof] += sign * dot(pair["normal"], point_rate(dofs[dof], pair["point"]))
            dof = dofs[dof]["parent"]
    parting = min(-RECOVERY * pair["gap"] / dt, _FASTEST_RECOVERY * size(row))
    limit["aim"] = parting if pair["gap"] < 0 else -pair["gap"] / dt
    limit["least"], limit["most"], limit["impulse"] = 0.0, math.inf, 0.0
