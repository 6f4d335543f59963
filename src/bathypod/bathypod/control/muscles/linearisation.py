"""Writes the allocation's program about one set of pressures: its cuts and its cost."""

import numpy as np

from bathypod.compiled import kernel
from bathypod.control.muscles.group import Group
from bathypod.control.muscles.program import Program
from bathypod.muscle.laws import enclosed_volume, tension, tension_slopes
from bathypod.vectors import Array, clamp, fill

# Far enough apart to act as an order of rank. The margin, being a constraint, comes before them all.
_MANUAL_WEIGHT, _TORQUE_WEIGHT, _STIFFNESS_WEIGHT = 1e8, 1e5, 30.0
_CHANGE_WEIGHT, _PRESSURE_WEIGHT = 1.0, 0.05
_MOST_STIFFNESS_MISS = 0.3
"""As a share of its scale. A miss counts for no more, or a request far out of reach would outrank its betters."""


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
