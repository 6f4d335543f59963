"""One quadratic program of the allocation: minimise x' cost x / 2 + linear' x, within bounds and cuts.

x is each channel's pressure over its rating. A cut asks v' H v of one direction v to reach the floor. The
least eigenvalue reaches it once the cuts include its own eigenvector.
"""

from typing import NamedTuple

import numpy as np

from bathypod.compiled import kernel
from bathypod.control.muscles.group import Group, hessian_at
from bathypod.muscle.laws import enclosed_volume, tension, tension_slopes
from bathypod.stability.jacobi import diagonalise
from bathypod.vectors import Array, Record, clamp, copy, fill

MAX_ROUNDS = 12

# Far enough apart to act as an order of rank. The margin, being a constraint, comes before them all.
_MANUAL_WEIGHT, _TORQUE_WEIGHT, _STIFFNESS_WEIGHT = 1e8, 1e5, 30.0
_CHANGE_WEIGHT, _PRESSURE_WEIGHT = 1.0, 0.05
_MOST_STIFFNESS_MISS = 0.3
"""As a share of its scale. A miss counts for no more, or a request far out of reach would outrank its betters."""


class Program(NamedTuple):
    wanted: Array
    """A row of torques from the muscles and steady loads together, and a row of stiffnesses."""
    scales: Array
    """The size of each of those."""
    manual: Array
    """A pressure for each channel, or NaN."""
    previous: Array
    point: Array
    """The pressures about which it is linear."""
    values: Array
    """The torques and the stiffnesses there."""
    rates: Array
    """Their derivatives by x."""
    answer: Array
    """The x that solved it."""
    directions: Array
    cost: Array
    linear: Array
    cuts: Array
    lower: Array
    """The bounds on x, then on the cuts."""
    upper: Array


def build_program(group: Group) -> Program:
    size, channels = len(group.passive_gradient), len(group.ratings)
    cuts = size + MAX_ROUNDS
    return Program(
        wanted=np.zeros((2, size)),
        scales=np.ones((2, size)),
        manual=np.full(channels, np.nan),
        previous=np.zeros(channels),
        point=np.zeros(channels),
        values=np.zeros((2, size)),
        rates=np.zeros((2, size, channels)),
        answer=np.zeros(channels),
        directions=np.zeros((cuts, size)),
        cost=np.zeros((channels, channels)),
        linear=np.zeros(channels),
        cuts=np.zeros((cuts, channels)),
        lower=np.zeros(channels + cuts),
        upper=np.r_[np.ones(channels), np.full(cuts, 1e30)],
    )


@kernel
def begin(
    group: Group, program: Program, torques: Array, manual: Array, pretension: float, floor: float
) -> int:
    """Write the first program for the robot's `torques` and `manual` pressures. Returns the number of cuts."""
    for joint in range(len(group.joints)):
        program.wanted[0, joint] = torques[group.joints[joint]]
    for channel in range(len(group.channels)):
        program.manual[channel] = manual[group.channels[channel]]
    _bound_pressures(group, program, pretension)
    evaluate(group, program, 0)
    return linearise(group, program, 0, floor)


@kernel
def accept(group: Group, program: Program, round_: int) -> tuple[float, float]:
    """Move `point` to the `answer`. Returns the true margin there, and how far x moved."""
    moved = 0.0
    for channel in range(len(group.ratings)):
        x = clamp(program.answer[channel], 0.0, 1.0)
        moved = max(moved, abs(x - program.point[channel] / group.ratings[channel]))
        program.point[channel] = x * group.ratings[channel]
    return evaluate(group, program, round_), moved


@kernel
def _bound_pressures(group: Group, program: Program, pretension: float) -> None:
    """Keep each channel taut, since a slack muscle gives no stiffness and no hint of what it could do.

    A manual channel may go slack. Starts `point` from the previous pressures.
    """
    channels = len(group.ratings)
    fill(program.lower[:channels], 1.0)
    for index in range(len(group.muscles)):
        channel = group.muscles[index]["channel"]
        length, rating = min(group.lengths[0, index], group.lengths[1, index]), group.ratings[channel]
        least = _taut_pressure(group.muscles[index], length, rating) / rating + pretension
        program.lower[channel] = min(program.lower[channel], least)
    for channel in range(channels):
        start = program.previous[channel]
        if np.isfinite(program.manual[channel]):
            program.lower[channel], start = 0.0, program.manual[channel]
        program.point[channel] = clamp(
            start, program.lower[channel] * group.ratings[channel], group.ratings[channel]
        )


@kernel
def _taut_pressure(muscle: Record, length: float, rating: float) -> float:
    """Newton's steps down from the rating, to where the force ends."""
    pressure = rating
    for _ in range(4 if muscle["table_rows"] else 1):
        force, slope = tension(muscle, length, pressure)[0], tension_slopes(muscle, length, pressure)[0]
        if slope > 0:
            pressure = max(pressure - force / slope, 0.0)
    return pressure


@kernel
def evaluate(group: Group, program: Program, round_: int) -> float:
    """The true margin at `point`. Also sets `values`, and keeps the directions to cut along in this round."""
    hessian, vectors, size = group.scratch[0], group.scratch[1], len(group.passive_gradient)
    hessian_at(group, program.point, hessian)
    for joint in range(size):
        program.values[0, joint], program.values[1, joint] = (
            -group.passive_gradient[joint],
            hessian[joint, joint],
        )
    for index in range(len(group.muscles)):
        muscle = group.muscles[index]
        force = tension(muscle, group.lengths[1, index], program.point[muscle["channel"]])[0]
        for joint in range(size):
            program.values[0, joint] -= force * group.slopes[1, index, joint]
    least = diagonalise(hessian, vectors)
    copy(vectors, program.directions)
    copy(vectors[least], program.directions[size + min(round_, MAX_ROUNDS - 1)])
    return hessian[least, least]


@kernel
def linearise(group: Group, program: Program, round_: int, floor: float) -> int:
    """Write the program about the `point` that was last evaluated. Returns the number of cuts."""
    size, channels = len(group.passive_gradient), len(group.ratings)
    count = size + round_
    cuts, lower, rates = program.cuts[:count], program.lower[channels:], program.rates
    fill(cuts, 0.0)
    fill(rates, 0.0)
    fill(program.cost, 0.0)
    for cut in range(count):
        lower[cut] = floor - _form(group.passive_hessian, program.directions[cut])
    for index in range(len(group.muscles)):
        muscle, slope, curvature = group.muscles[index], group.slopes[0, index], group.curvatures[index]
        channel = muscle["channel"]
        pressure, rating = program.point[channel], group.ratings[channel]
        force, stiffness = tension(muscle, group.lengths[0, index], pressure)
        force_rate, stiffness_rate = tension_slopes(muscle, group.lengths[0, index], pressure)
        pull_rate = tension_slopes(muscle, group.lengths[1, index], pressure)[0]
        for joint in range(size):
            rates[0, joint, channel] -= rating * pull_rate * group.slopes[1, index, joint]
            rates[1, joint, channel] += rating * (
                force_rate * curvature[joint, joint] + stiffness_rate * slope[joint] ** 2
            )
        for cut in range(count):
            bend, stretch = (
                _form(curvature, program.directions[cut]),
                _dot(slope, program.directions[cut]) ** 2,
            )
            rate = force_rate * bend + stiffness_rate * stretch
            cuts[cut, channel] += rating * rate
            lower[cut] -= force * bend + stiffness * stretch - rate * pressure
        program.cost[channel, channel] += rating * enclosed_volume(muscle, group.lengths[1, index], pressure)
    _weigh_pressures(group, program)
    for joint in range(size):
        _weigh_goal(group, program, 0, joint, _TORQUE_WEIGHT)
        _weigh_goal(group, program, 1, joint, _STIFFNESS_WEIGHT)
    return count


@kernel
def _weigh_pressures(group: Group, program: Program) -> None:
    """Air goes into raising a pressure, and into moving under one. `cost` comes holding each channel's air."""
    most = 0.0
    for channel in range(len(group.ratings)):
        most = max(most, program.cost[channel, channel])
    for channel in range(len(group.ratings)):
        air, rating = program.cost[channel, channel] / most, group.ratings[channel]
        program.cost[channel, channel] = air * (_CHANGE_WEIGHT + _PRESSURE_WEIGHT)
        program.linear[channel] = -air * _CHANGE_WEIGHT * program.previous[channel] / rating
        if np.isfinite(program.manual[channel]):
            program.cost[channel, channel] += _MANUAL_WEIGHT
            program.linear[channel] -= _MANUAL_WEIGHT * program.manual[channel] / rating


@kernel
def _weigh_goal(group: Group, program: Program, kind: int, joint: int, weight: float) -> None:
    rates, weight = program.rates[kind, joint], weight / program.scales[kind, joint] ** 2
    miss = program.values[kind, joint] - program.wanted[kind, joint]
    most = program.scales[kind, joint] * (_MOST_STIFFNESS_MISS if kind else 1.0)
    miss = clamp(miss, -most, most)
    for channel in range(len(rates)):
        miss -= rates[channel] * program.point[channel] / group.ratings[channel]
    for row in range(len(rates)):
        program.linear[row] += weight * rates[row] * miss
        for column in range(len(rates)):
            program.cost[row, column] += weight * rates[row] * rates[column]


@kernel
def _dot(a: Array, b: Array) -> float:
    total = 0.0
    for index in range(len(a)):
        total += a[index] * b[index]
    return total


@kernel
def _form(matrix: Array, direction: Array) -> float:
    total = 0.0
    for row in range(len(direction)):
        total += direction[row] * _dot(matrix[row], direction)
    return total


@kernel
def finish(group: Group, program: Program, goals: Array) -> tuple[float, float, float]:
    """Put the evaluated `point` among the robot's `goals`.

    Returns what it lacks of the manual pressures, the torque and the stiffness, where that is enough to matter.
    """
    for channel in range(len(group.channels)):
        goals[group.channels[channel]] = program.previous[channel] = program.point[channel]
    manual = torque = stiffness = 0.0
    for channel in range(len(group.ratings)):
        miss = abs(program.manual[channel] - program.point[channel])
        if miss > 0.005 * group.ratings[channel]:
            manual = max(manual, miss)
    for joint in range(len(group.passive_gradient)):
        miss = abs(program.wanted[0, joint] - program.values[0, joint])
        if miss > 0.005 * program.scales[0, joint]:
            torque = max(torque, miss)
        miss = program.wanted[1, joint] - program.values[1, joint]
        if miss > 0.1 * program.wanted[1, joint]:
            stiffness = max(stiffness, miss)
    return manual, torque, stiffness
