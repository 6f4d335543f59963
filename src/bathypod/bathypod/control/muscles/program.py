"""The quadratic program for a group's pressures, term by term.

x is each channel's pressure over its rating. The unknowns are the step d from the x of the present `point`, and then
two slacks: what is missed of the extra margin, and of the floor. Half the sum of these terms is least at the answer:

    goals     w ((value + rates . d - wanted) / scale)^2      for each joint's torque, and its stiffness
    manual    w (x + d - manual)^2                            for each channel that has a manual pressure
    air       v ((x + d - previous)^2 + 0.05 (x + d)^2)       with v its share of the largest channel's air
    steps     w d^2
    slacks    w s^2, and 2 w s as well if it is never to be traded for a lighter goal

A cut asks v' H v of one direction v, linear in d, to reach the aim less the slacks. The least eigenvalue of the
Hessian H reaches that once the cuts include its own eigenvector.
"""

import math
from typing import NamedTuple, TypedDict

import numpy as np

from bathypod.base.compiled import kernel
from bathypod.base.records import Array, Records, zeros
from bathypod.base.vectors import clamp, copy, fill
from bathypod.control.muscles.quadratic import QuadraticProgram, quadratic_program
from bathypod.muscle.laws import braid_share, enclosed_volume
from bathypod.stability.jacobi import diagonalise
from bathypod.stability.model import ChainModel, add_muscle, derivatives, pull_slopes

MAX_ROUNDS = 12
FIRST, SECOND, THIRD = 1e10, 3e6, 3e5
"""These weights are far enough apart to act as an order of rank. Stiffness and then air come after them all."""
_STIFFNESS_WEIGHT, _PRESSURE_WEIGHT = 30.0, 0.05
_MOST_STIFFNESS_MISS = 0.3
"""A miss counts for no more than this share of its scale, or a stiffness far out of reach would outweigh the torque."""


class Ranking(NamedTuple):
    """What gives way first. Torque and the manual pressures share the first rank and the third."""

    torque_first: bool
    keeps_floor: bool
    """Whether the floor is a constraint, which is relaxed only where it would cost first-ranked torque."""
    extra_margin_weight: float


class Goal(TypedDict):
    """A joint's torque, from the muscles and the steady loads together, or its stiffness."""

    wanted: float
    value: float  # At the point.
    scale: float  # How far all the channels together can change it.


class Pressure(TypedDict):
    """What is known of one of the group's channels, in Pa."""

    least: float
    most: float
    manual: float  # Or NaN.
    previous: float  # The last tick's answer.
    smoothed: float
    kept: float  # Of the best point so far.
    safest: float  # Of the point with the most margin in the standing pose.


class ProgramState(TypedDict):
    margin: float  # The true one, at the point.
    manual_shortfall: float  # Of the last allocation, like the next two.
    torque_shortfall: float
    stiffness_shortfall: float
    margin_scale: float  # What a slack of 1 gives away.
    pretension: float  # As a share of the rating.
    step_weight: float  # The cost of a first step, which grows only while those overshoot.
    is_linear: bool  # Whether torque and stiffness are linear in the pressures, so that one program gives them exactly.
    softening: float  # The most of a stretch that a tendon takes. A step d then errs by about this times d^2.


class Program(NamedTuple):
    state: Records[ProgramState]
    pressures: Records[Pressure]
    torques: Records[Goal]
    stiffnesses: Records[Goal]
    shortest: Array
    """The length at which each muscle is to be taut."""
    point: Array
    """The pressures about which it is linear."""
    hessian: Array
    rates: Array
    """(2, joints, channels): the derivatives of the torques and of the stiffnesses by x."""
    directions: Array
    """The point's eigenvectors, and then the least one of each round so far."""
    starts: Array
    """Three rows of pressures, for the search for safe ones."""
    quadratic: QuadraticProgram


def build_program(model: ChainModel, pretension: float) -> Program:
    joints, channels, state = len(model.joints), len(model.channels), zeros(ProgramState)
    state["pretension"], state["margin_scale"] = pretension, 1.0
    state["is_linear"] = model.muscles["linear_in_pressure"].all() and len(model.muscles) == channels
    shares = (braid_share(muscle, muscle["rest_length"], muscle["max_pressure"]) for muscle in model.muscles)
    state["softening"] = 1 - min(shares, default=1.0)
    return Program(
        state,
        zeros(Pressure, channels),
        torques=zeros(Goal, joints),
        stiffnesses=zeros(Goal, joints),
        shortest=np.zeros(len(model.muscles)),
        point=model.ratings.copy(),
        hessian=np.zeros((joints, joints)),
        rates=np.zeros((2, joints, channels)),
        directions=np.zeros((joints + MAX_ROUNDS, joints)),
        starts=np.zeros((3, channels)),
        quadratic=quadratic_program(channels + 2, joints + MAX_ROUNDS),
    )


@kernel
def evaluate(model: ChainModel, program: Program, round_: int) -> float:
    """Return the true margin at the point. It also sets the goals' values, and this round's directions."""
    diagonal, vectors, gradient = model.scratch[0], model.scratch[1], model.scratch[2, 0]
    size = len(model.joints)
    derivatives(model, program.point, gradient, program.hessian)
    for joint in range(size):
        program.torques[joint]["value"] = -gradient[joint]
        program.stiffnesses[joint]["value"] = program.hessian[joint, joint]
    copy(program.hessian, diagonal)
    least = diagonalise(diagonal, vectors)
    copy(vectors, program.directions)
    copy(vectors[least], program.directions[size + min(round_, MAX_ROUNDS - 1)])
    program.state[0]["margin"] = diagonal[least, least]
    return diagonal[least, least]


@kernel
def linearise(model: ChainModel, program: Program, round_: int, aim: float) -> int:
    """Write the rates and the cuts about the point that was last evaluated, and no cost. Return the cuts' number."""
    size, channels, scale = len(model.joints), len(model.channels), program.state[0]["margin_scale"]
    cuts, rows = program.quadratic.matrix[channels + 2 :], program.quadratic.rows[channels + 2 :]
    count, change = size + round_, model.scratch[0]
    aim += 0.02 * abs(aim)  # The cuts ask for a little more, so that they reach the aim in a few rounds.
    fill(program.quadratic.matrix[: channels + 2 + count], 0.0)
    fill(program.rates, 0.0)
    for cut in range(count):
        rows[cut]["lower"] = (aim - _form(program.hessian, program.directions[cut], 0, size)) / scale
        cuts[cut, channels] = cuts[cut, channels + 1] = 1.0
    for index, span in enumerate(model.spans):
        channel = model.muscles[index]["channel"]
        force, stiffness = pull_slopes(model, index, program.point[channel])
        force, stiffness = force * model.ratings[channel], stiffness * model.ratings[channel]
        fill(change, 0.0)
        add_muscle(model, index, force, stiffness, change)
        for joint in range(span["first"], span["end"]):
            program.rates[0, joint, channel] -= force * model.moment_arms[index, joint]
            program.rates[1, joint, channel] += change[joint, joint]
        for cut in range(count):
            cuts[cut, channel] += _form(change, program.directions[cut], span["first"], span["end"]) / scale
    return count


@kernel
def write_costs(model: ChainModel, program: Program, ranking: Ranking, round_: int) -> None:
    """Add every term to a program that `linearise` has written, and bound the step."""
    quadratic, channels = program.quadratic, len(model.channels)
    _add_air(model, program)
    step_weight = 2.0**round_ if round_ > 1 else 0.0
    for channel, pressure in enumerate(program.pressures):
        row, rating, now = quadratic.rows[channel], model.ratings[channel], program.point[channel]
        row["lower"], row["upper"] = (pressure["least"] - now) / rating, (pressure["most"] - now) / rating
        miss = (now - pressure["manual"]) / rating
        if math.isfinite(miss):
            weight = THIRD if ranking.torque_first else FIRST
            quadratic.matrix[channel, channel] += weight
            row["linear"] += weight * miss
            step_weight = max(step_weight, 4 * abs(miss) if abs(miss) > 1e-3 else 0.0)
    # The margin is curved and the cuts are not, so the answers would go back and forth along them. Steps therefore
    # cost more the harder a manual pressure pushes against the cuts, and more in each further round.
    for channel in range(channels):
        quadratic.matrix[channel, channel] += THIRD * step_weight + program.state[0]["step_weight"]
    for slack, weight in ((channels, ranking.extra_margin_weight), (channels + 1, SECOND)):
        quadratic.matrix[slack, slack] = weight
        quadratic.rows[slack]["linear"] = weight if weight == SECOND else 0.0
    for joint in range(len(model.joints)):
        torque_weight = FIRST if ranking.torque_first else THIRD
        for kind, goal, weight, most in (
            (0, program.torques[joint], torque_weight, 1.0),
            (1, program.stiffnesses[joint], _STIFFNESS_WEIGHT, _MOST_STIFFNESS_MISS),
        ):
            miss = clamp(goal["value"] - goal["wanted"], -most * goal["scale"], most * goal["scale"])
            add_square(quadratic, program.rates[kind, joint], miss, weight / goal["scale"] ** 2)


@kernel
def _add_air(model: ChainModel, program: Program) -> None:
    """Air goes into raising a pressure, and into moving under one."""
    cost, most = program.quadratic.matrix, 0.0
    for index, muscle in enumerate(model.muscles):
        channel = muscle["channel"]
        volume = enclosed_volume(muscle, model.lengths[index], program.point[channel])
        cost[channel, channel] += model.ratings[channel] * volume
        most = max(most, cost[channel, channel])
    for channel, pressure in enumerate(program.pressures):
        air = cost[channel, channel] / most
        cost[channel, channel] = air * (1 + _PRESSURE_WEIGHT)
        slope = (1 + _PRESSURE_WEIGHT) * program.point[channel] - pressure["previous"]
        program.quadratic.rows[channel]["linear"] = air * slope / model.ratings[channel]


@kernel
def add_square(quadratic: QuadraticProgram, rates: Array, miss: float, weight: float) -> None:
    """Add the term weight (miss + rates . d)^2 / 2."""
    for row, rate in enumerate(rates):
        if rate != 0:
            quadratic.rows[row]["linear"] += weight * rate * miss
            for column in range(len(rates)):
                quadratic.matrix[row, column] += weight * rate * rates[column]


@kernel
def _form(matrix: Array, direction: Array, first: int, end: int) -> float:
    """Return v' A v, for a matrix that is zero outside these rows and columns."""
    total = 0.0
    for row in range(first, end):
        for column in range(first, end):
            total += direction[row] * matrix[row, column] * direction[column]
    return total
