"""The pressures for a torque and a stiffness that keep a group of chains from buckling.

The safe pressures are not a convex set, so each quadratic program's answer is checked against the true margin,
and cut off if it fails. What gives way first is set by a `Ranking`.

x is each channel's pressure over its rating, and then two slacks: what is missed of the reserve of margin, and of
the floor. A cut asks v' H v of one direction v to reach the aim, less the slacks. The least eigenvalue reaches it
once the cuts include its own eigenvector.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import daqp
import numpy as np

from bathypod.base.compiled import bind, inlined, kernel
from bathypod.base.memo import remembered
from bathypod.base.records import Array
from bathypod.base.vectors import clamp, copy, fill
from bathypod.control.muscles.tracking import SharedArrays
from bathypod.muscle.laws import Muscle, enclosed_volume, tension, tension_slopes
from bathypod.stability.jacobi import diagonalise
from bathypod.stability.model import ChainModel, derivatives, margin_at, pull, pull_slopes

MAX_ROUNDS = 12
_SLACKS = 2
_FIRST, _SECOND, _THIRD = 1e10, 3e6, 3e5
"""These weights are far enough apart to act as an order of rank. Stiffness and then air come after them all."""
_STIFFNESS_WEIGHT, _CHANGE_WEIGHT, _PRESSURE_WEIGHT = 30.0, 1.0, 0.05


class Ranking(NamedTuple):
    """The weight of missing each goal."""

    torque: float
    manual: float
    reserve: float
    floor: float
    """If this is infinite the floor is a constraint, which is relaxed only where it would cost first-ranked torque."""


POSTURE = Ranking(torque=_FIRST, manual=_THIRD, reserve=_SECOND, floor=math.inf)
"""For a chain whose targets wait for it. A chain at its floor is so soft that the least torque would fold it, so
torque outranks manual pressures. Those that are meant to bend the chain move its targets instead."""
RECOVERY = POSTURE._replace(floor=_SECOND)
"""For a chain that must be brought back, however stable it is where it lies."""
LEG = Ranking(torque=_FIRST, manual=_THIRD, reserve=_THIRD / 10, floor=_SECOND)
"""A leg's targets do not wait. Margin that was bought with torque would be margin at a pose where the leg will not
be, and would hold the leg away from its target. A leg is knocked at every step, so its reserve is taken only where
that is cheap: filling a muscle for a sliver of margin would leave the valves behind."""
MANUAL = Ranking(torque=_THIRD, manual=_FIRST, reserve=LEG.reserve, floor=math.inf)
"""For manual pressures on a chain whose targets cannot be moved."""


class Program(NamedTuple):
    """One quadratic program: minimise x' cost x / 2 + linear' x, within bounds and cuts."""

    shortest: Array
    """The length at which each muscle is to be taut."""
    wanted: Array
    """A row of torques from the muscles and steady loads together, and a row of stiffnesses."""
    scales: Array
    """The size of each of the `wanted`."""
    weights: Array
    """The fields of a `Ranking`."""
    manual: Array
    """A pressure for each channel, or NaN."""
    previous: Array
    smoothed: Array
    point: Array
    """The pressures about which it is linear."""
    values: Array
    """The torques and the stiffnesses there."""
    rates: Array
    """Their derivatives by x."""
    step_weight: Array
    """One number: the cost of a first step. It grows while first steps overshoot, and fades when they do not."""
    nearest: Array
    """Of the points so far that are over the floor, the nearest to the torques. Its miss and the floor follow it."""
    answer: Array
    """The x that solved it."""
    directions: Array
    cost: Array
    linear: Array
    cuts: Array
    lower: Array
    """The bounds on x, then on the cuts."""
    upper: Array


def build_program(model: ChainModel, shortest: Array) -> Program:
    size, channels = len(model.passive_gradient), len(model.ratings)
    cuts, unknowns = size + MAX_ROUNDS, channels + _SLACKS
    return Program(
        shortest,
        wanted=np.zeros((2, size)),
        scales=np.ones((2, size)),
        weights=np.array(RECOVERY),
        manual=np.full(channels, np.nan),
        previous=np.zeros(channels),
        smoothed=np.zeros(channels),
        point=np.zeros(channels),
        values=np.zeros((2, size)),
        rates=np.zeros((2, size, channels)),
        step_weight=np.zeros(1),
        nearest=np.zeros(channels + 2),
        answer=np.zeros(unknowns),
        directions=np.zeros((cuts, size)),
        cost=np.zeros((unknowns, unknowns)),
        linear=np.zeros(unknowns),
        cuts=np.zeros((cuts, unknowns)),
        lower=np.zeros(unknowns + cuts),
        upper=np.r_[np.ones(unknowns), np.full(cuts, 1e30)],
    )


@kernel
def margin_scale(program: Program) -> float:
    """The margin that a slack of 1 gives away."""
    scale = 0.0
    for stiffness in program.scales[1]:
        scale = max(scale, stiffness)
    return scale


NO_FLOOR = -1e20

_ANY_SLACK = 100.0
_SETTLED = 1e-3
_CLIMB_DAMPING = 0.05
_RANDOM_STARTS = 12


@dataclass(slots=True)
class Solution:
    """A shortfall is the largest among the group's channels or joints."""

    margin: float
    manual_shortfall: float
    torque_shortfall: float
    stiffness_shortfall: float


class Allocator:
    """It works at the posture that its `model` was last measured at, from the shared torques to the goals."""

    def __init__(self, model: ChainModel, shortest: Array, shared: SharedArrays, pretension: float) -> None:
        self.model, self.program = model, build_program(model, shortest)
        program, channels = self.program, len(model.ratings)
        self._is_linear = bool(model.muscles["linear_in_pressure"].all()) and len(model.muscles) == channels
        self._begin = bind(begin, model, program, shared, float(pretension), then=(0.0, 0.0))
        self._ranking = RECOVERY
        self._accept = bind(accept, model, program, then=(0,))
        self._take_nearest = bind(take_nearest, model, program)
        self._lacking_torque = bind(lacking_torque, model, program)
        self._evaluate = bind(evaluate, model, program, then=(0,))
        self._linearise = bind(linearise, model, program, then=(0, 0.0))
        self._finish = bind(finish, model, program, shared.goals, then=(0.0,))
        self._write_damping = bind(write_damping, model, program, shared.damping)
        self._add_damping = bind(add_damping, model, program, shared.goals)
        self._programs = {
            count: (
                program.cost,
                program.linear,
                program.cuts[:count],
                program.upper[: channels + _SLACKS + count],
                program.lower[: channels + _SLACKS + count],
            )
            for count in range(len(program.cuts))
        }

        program.point[:] = model.ratings
        self._evaluate(0)
        self._linearise(0, 0.0)
        program.scales[:] = np.abs(program.rates).sum(axis=2).clip(1e-12)
        self._margin_scale = margin_scale(program)
        starts = np.vstack(
            [np.ones(channels), np.random.default_rng(0).random((_RANDOM_STARTS, channels)) ** 0.5]
        )
        geometry = model.lengths, model.moment_arms, model.curvatures, model.passive_hessian, model.ratings
        self.safest = remembered(
            lambda: self._strongest(starts * model.ratings), model.muscles.tolist(), geometry
        )
        """The pressures with the most margin at the posture at which it was built."""
        program.previous[:] = self.safest / 2

    def try_manual(self) -> tuple[float, Array]:
        """The margin that the manual pressures would leave, and the torques that they would force on the joints."""
        margin = self._solve(MANUAL, NO_FLOOR, 0.0, exact=False)
        return margin, self.program.values[0] - self.program.wanted[0]

    def allocate(
        self,
        ranking: Ranking,
        floor: float,
        reserve: float = 0.0,
        has_manual: bool = False,
        blend: float = 1.0,
    ) -> Solution:
        """The margin is under `floor` only if the `ranking` lets it, or no pressures were found that reach it.

        The goals move by the share `blend` of the way to the answer.
        """
        exact = self._is_linear and not has_manual
        margin = self._solve(ranking, floor, reserve, exact)
        if ranking.floor == math.inf:
            is_safe = margin >= floor or self._recover(floor)
            if not is_safe or (ranking.torque == _FIRST and self._lacking_torque()):
                self._solve(ranking._replace(floor=_SECOND), floor, reserve, exact)
        return Solution(*self._finish(blend))

    def damp(self) -> None:
        """Add the shared damping to the goals that `allocate` has just found."""
        self._write_damping()
        self.program.answer[:], _, status, _ = daqp.solve(*self._programs[0])
        if status > 0:
            self._add_damping()

    def _solve(self, ranking: Ranking, floor: float, reserve: float, exact: bool) -> float:
        if ranking is not self._ranking:
            self.program.weights[:] = self._ranking = ranking
        return self._descend(self._begin(floor, reserve), floor + reserve, exact)

    def _descend(self, cuts: int, aim: float, exact: bool) -> float:
        """From a program that is written already. With an `exact` one, only new cuts call for another round.

        At the edge of what the muscles can do, the answers may never settle. The last would then differ from tick to
        tick and shake the chain, so it takes the one over the floor that is nearest to the torques.
        """
        for round_ in range(1, MAX_ROUNDS):
            self.program.answer[:], _, status, _ = daqp.solve(*self._programs[cuts])
            if status < 0:
                return -np.inf
            margin, slack, moved = self._accept(round_)
            if margin + slack >= aim and (exact or moved < _SETTLED):
                return margin
            cuts = self._linearise(round_, aim)
        return self._take_nearest()

    def _recover(self, floor: float) -> bool:
        """Start again from safe pressures. If that fails too, go from those towards its answer while it is safe."""
        model, program = self.model, self.program
        safe = self.safest
        if margin_at(model, safe) < floor:
            safe = self._strongest([safe, program.point.copy(), model.ratings])
        if margin_at(model, safe) < floor:
            return False
        program.point[:], program.upper[len(safe)] = safe, 0.0
        np.minimum(program.lower[: len(safe)], safe / model.ratings, out=program.lower[: len(safe)])
        self._evaluate(0)
        if self._descend(self._linearise(0, floor), floor, exact=False) < floor:
            unsafe = program.point.copy()
            for _ in range(12):
                middle = (safe + unsafe) / 2
                safe, unsafe = (middle, unsafe) if margin_at(model, middle) >= floor else (safe, middle)
            program.point[:] = safe
            self._evaluate(0)
        return True

    def _strongest(self, starts: list[Array] | Array) -> Array:
        return max(map(self._climb, starts), key=lambda pressures: margin_at(self.model, pressures))

    def _climb(self, start: Array) -> Array:
        """Raise the least of the cuts, in steps that shorten whenever the true margin fails to follow."""
        model, program, channels = self.model, self.program, len(start)
        program.point[:] = best = start
        most, reach = self._evaluate(0), 1.0
        cost = np.diag(np.r_[np.full(channels, _CLIMB_DAMPING), 1e-3])
        for round_ in range(MAX_ROUNDS):
            count, x = self._linearise(round_, 0.0), best / model.ratings
            cuts = np.c_[program.cuts[:count, :channels] / self._margin_scale, -np.ones(count)]
            lower = np.r_[
                (x - reach).clip(0), -1e30, program.lower[channels + _SLACKS :][:count] / self._margin_scale
            ]
            upper = np.r_[(x + reach).clip(max=1), np.full(1 + count, 1e30)]
            answer, _, status, _ = daqp.solve(cost, -np.r_[_CLIMB_DAMPING * x, 1.0], cuts, upper, lower)
            if status < 0 or np.abs(answer[:-1] - x).max() < _SETTLED:
                break
            program.point[:] = answer[:-1].clip(0.0, 1.0) * model.ratings
            margin = self._evaluate(round_ + 1)
            if margin > most:
                best, most = program.point.copy(), margin
            else:
                reach /= 2
        return best


_TORQUE, _MANUAL, _RESERVE, _FLOOR = range(len(Ranking._fields))
_HALVINGS = 6
_LONG_STEP = 0.05
_SAME_TORQUE = 1e-3
"""Misses under this share of the scale count as equal, so that the later answer is kept."""
_DAMPING_WEIGHT = 1e4


@kernel
def begin(
    model: ChainModel, program: Program, shared: SharedArrays, pretension: float, floor: float, reserve: float
) -> int:
    """Write the first program, which aims at the `floor` plus the `reserve`. Returns the number of cuts."""
    for joint, place in enumerate(model.joints):
        program.wanted[0, joint] = shared.torques[place]
    _bound_pressures(model, program, shared, pretension, program.weights[_MANUAL] > program.weights[_TORQUE])
    program.upper[len(model.ratings)] = reserve / margin_scale(program)
    program.upper[len(model.ratings) + 1] = _ANY_SLACK if program.weights[_FLOOR] < np.inf else 0.0
    program.nearest[-2], program.nearest[-1] = np.inf, floor
    _note_nearest(model, program, evaluate(model, program, 0))
    return linearise(model, program, 0, floor + reserve)


@kernel
def accept(model: ChainModel, program: Program, round_: int) -> tuple[float, float, float]:
    """Move `point` to the `answer`. Returns the true margin there, the slack, and how far x moved."""
    moved = 0.0
    for channel in range(len(model.ratings)):
        x = clamp(program.answer[channel], 0.0, program.upper[channel])
        moved = max(moved, abs(x - program.point[channel] / model.ratings[channel]))
        program.point[channel] = x * model.ratings[channel]
    slack = (program.answer[-2] + program.answer[-1]) * margin_scale(program)
    margin = evaluate(model, program, round_)
    _note_nearest(model, program, margin)
    if round_ == 1 and program.weights[_TORQUE] > program.weights[_MANUAL]:
        overshot = moved > _LONG_STEP and margin + slack < program.nearest[-1] / 2
        program.step_weight[0] = (
            min(4 * program.step_weight[0] + 1, _THIRD) if overshot else 0.99 * program.step_weight[0]
        )
    return margin, slack, moved


@kernel
def _note_nearest(model: ChainModel, program: Program, margin: float) -> None:
    miss = _SAME_TORQUE
    for joint in range(len(model.passive_gradient)):
        miss = max(miss, abs(program.wanted[0, joint] - program.values[0, joint]) / program.scales[0, joint])
    if margin >= program.nearest[-1] and miss <= program.nearest[-2]:
        copy(program.point, program.nearest)
        program.nearest[-2] = miss


@kernel
def take_nearest(model: ChainModel, program: Program) -> float:
    """Move `point` to the `nearest`, if there is one and torque outranks the manual pressures. Returns its margin."""
    if program.nearest[-2] < np.inf and program.weights[_TORQUE] > program.weights[_MANUAL]:
        copy(program.nearest[:-2], program.point)
    return evaluate(model, program, 0)


@kernel
def finish(
    model: ChainModel, program: Program, goals: Array, blend: float
) -> tuple[float, float, float, float]:
    """Move the robot's `goals` towards `point`.

    Returns its margin, and what it lacks of the manual pressures, the torque and the stiffness, if that matters.
    """
    margin = evaluate(model, program, 0)
    for channel in range(len(model.channels)):
        program.previous[channel] = program.point[channel]
        program.smoothed[channel] += blend * (program.point[channel] - program.smoothed[channel])
        goals[model.channels[channel]] = program.smoothed[channel]
    manual = stiffness = 0.0
    for channel in range(len(model.ratings)):
        miss = abs(program.manual[channel] - program.point[channel])
        if miss > 0.005 * model.ratings[channel]:
            manual = max(manual, miss)
    for joint in range(len(model.passive_gradient)):
        miss = program.wanted[1, joint] - program.values[1, joint]
        if miss > 0.1 * program.wanted[1, joint]:
            stiffness = max(stiffness, miss)
    return margin, manual, lacking_torque(model, program), stiffness


@kernel
def lacking_torque(model: ChainModel, program: Program) -> float:
    """The most that any joint lacks at the `point` that was last evaluated, if that matters."""
    lacking = 0.0
    for joint in range(len(model.passive_gradient)):
        miss = abs(program.wanted[0, joint] - program.values[0, joint])
        if miss > 0.005 * program.scales[0, joint]:
            lacking = max(lacking, miss)
    return lacking


@kernel
def write_damping(model: ChainModel, program: Program, torques: Array) -> None:
    """Write a program for the least change of the goals that adds the group's share of the robot's `torques`.

    It also restores the torque that smoothing took. Damping changes at every tick, and in the allocation itself it
    could move the pressures by any amount where those are near their bounds, and so set the chain ringing.
    """
    channels, gradient = len(model.ratings), model.scratch[1, 0]
    derivatives(model, program.smoothed, gradient, model.scratch[0])
    fill(program.cost, 0.0)
    for row in range(channels + _SLACKS):
        program.cost[row, row], program.linear[row] = 1.0, 0.0
    for joint, place in enumerate(model.joints):
        rates, weight = program.rates[0, joint], _DAMPING_WEIGHT / program.scales[0, joint] ** 2
        torque = torques[place] + program.values[0, joint] + gradient[joint]
        for row in range(channels):
            program.linear[row] -= weight * rates[row] * torque
            for column in range(channels):
                program.cost[row, column] += weight * rates[row] * rates[column]
    for channel in range(channels):
        x = program.smoothed[channel] / model.ratings[channel]
        program.lower[channel] = min(program.lower[channel] - x, 0.0)
        program.upper[channel] = max(program.upper[channel] - x, 0.0)


@kernel
def add_damping(model: ChainModel, program: Program, goals: Array) -> None:
    for channel, rating in enumerate(model.ratings):
        goals[model.channels[channel]] = clamp(
            program.smoothed[channel] + program.answer[channel] * rating, 0.0, rating
        )


@kernel
def evaluate(model: ChainModel, program: Program, round_: int) -> float:
    """The true margin at `point`. Also sets `values`, and keeps the directions to cut along in this round."""
    hessian, vectors, size = model.scratch[0], model.scratch[1], len(model.passive_gradient)
    derivatives(model, program.point, program.values[0], hessian)
    for joint in range(size):
        program.values[0, joint], program.values[1, joint] = -program.values[0, joint], hessian[joint, joint]
    least = diagonalise(hessian, vectors)
    copy(vectors, program.directions)
    copy(vectors[least], program.directions[size + min(round_, MAX_ROUNDS - 1)])
    return hessian[least, least]


@kernel
def _bound_pressures(
    model: ChainModel, program: Program, shared: SharedArrays, pretension: float, manual_first: bool
) -> None:
    """Keep each channel taut, since a slack muscle gives no stiffness and no hint of what it could do.

    A manual channel may go slack, and so may all if one is pinned. Starts `point` from the previous pressures.
    """
    fill(program.lower[: len(model.ratings)], 1.0)
    for index in range(len(model.muscles)):
        channel = model.muscles[index]["channel"]
        rating = model.ratings[channel]
        least = _taut_pressure(model.muscles[index], program.shortest[index], rating) / rating + pretension
        program.lower[channel] = min(program.lower[channel], least)
    for place in model.channels:
        if np.isfinite(shared.pinned[place]):
            fill(program.lower[: len(model.ratings)], 0.0)
    for channel, place in enumerate(model.channels):
        rating, start = model.ratings[channel], program.previous[channel]
        least, most = program.lower[channel] * rating, shared.ceilings[place]
        program.manual[channel] = shared.manual[place]
        if np.isfinite(shared.manual[place]):
            least, start = 0.0, shared.manual[place] if manual_first else start
        if np.isfinite(shared.pinned[place]):
            least = most = shared.pinned[place]
        program.lower[channel], program.upper[channel] = min(least, most) / rating, most / rating
        program.point[channel] = clamp(start, min(least, most), most)


@inlined
def _taut_pressure(muscle: Muscle, length: float, rating: float) -> float:
    """The pressure at which its force begins, or its rating if it never does."""
    slack, taut = 0.0, rating
    for _ in range(0 if muscle["linear_in_pressure"] else _HALVINGS):
        middle = (slack + taut) / 2
        slack, taut = (slack, middle) if tension(muscle, length, middle)[0] > 0 else (middle, taut)
    force, slope = tension(muscle, length, taut)[0], tension_slopes(muscle, length, taut)[0]
    return max(taut - force / slope, slack) if slope > 0 else taut


_MOST_STIFFNESS_MISS = 0.3
"""As a share of its scale. A miss counts for no more, or a stiffness far out of reach would outweigh the torque."""


@kernel
def linearise(model: ChainModel, program: Program, round_: int, aim: float) -> int:
    """Write the program about the `point` that was last evaluated. Returns the number of cuts."""
    size, channels = len(model.passive_gradient), len(model.ratings)
    count = size + round_
    aim += 0.02 * abs(aim)  # The cuts ask for a little more, so that they reach the aim in a few rounds.
    cuts, lower, rates = program.cuts[:count], program.lower[channels + _SLACKS :], program.rates
    fill(cuts, 0.0)
    fill(rates, 0.0)
    fill(program.cost, 0.0)
    for cut in range(count):
        lower[cut] = aim - _form(model.passive_hessian, program.directions[cut], 0, size)
        cuts[cut, channels] = cuts[cut, channels + 1] = margin_scale(program)
    for index in range(len(model.muscles)):
        muscle, span = model.muscles[index], model.spans[index]
        arms, bends = model.moment_arms[index], model.curvatures[span["offset"] :]
        channel = muscle["channel"]
        pressure, rating = program.point[channel], model.ratings[channel]
        force, stiffness = pull(model, index, pressure)
        force_rate, stiffness_rate = pull_slopes(model, index, pressure)
        for joint in range(span["first"], span["end"]):
            rates[0, joint, channel] -= rating * force_rate * arms[joint]
            rates[1, joint, channel] += rating * (
                force_rate * bends[joint, joint] + stiffness_rate * arms[joint] ** 2
            )
        for cut in range(count):
            bend, stretch = (
                _form(bends, program.directions[cut], span["first"], span["end"]),
                _dot(arms, program.directions[cut]) ** 2,
            )
            rate = force_rate * bend + stiffness_rate * stretch
            cuts[cut, channel] += rating * rate
            lower[cut] -= force * bend + stiffness * stretch - rate * pressure
        program.cost[channel, channel] += rating * enclosed_volume(muscle, model.lengths[index], pressure)
    _weigh_pressures(model, program)
    _weigh_steps(model, program, round_)
    for slack, weight in ((channels, program.weights[_RESERVE]), (channels + 1, program.weights[_FLOOR])):
        program.cost[slack, slack] = min(weight, _SECOND)
        program.linear[slack] = (
            _SECOND if weight >= _SECOND else 0.0
        )  # A lighter goal may be missed by a little.
    for joint in range(size):
        _weigh_goal(model, program, 0, joint, program.weights[_TORQUE])
        _weigh_goal(model, program, 1, joint, _STIFFNESS_WEIGHT)
    return count


@inlined
def _weigh_pressures(model: ChainModel, program: Program) -> None:
    """Air goes into raising a pressure, and into moving under one. `cost` comes holding each channel's air."""
    most = 0.0
    for channel in range(len(model.ratings)):
        most = max(most, program.cost[channel, channel])
    for channel in range(len(model.ratings)):
        air, rating = program.cost[channel, channel] / most, model.ratings[channel]
        program.cost[channel, channel] = air * (_CHANGE_WEIGHT + _PRESSURE_WEIGHT)
        program.linear[channel] = -air * _CHANGE_WEIGHT * program.previous[channel] / rating
        if np.isfinite(program.manual[channel]):
            program.cost[channel, channel] += program.weights[_MANUAL]
            program.linear[channel] -= program.weights[_MANUAL] * program.manual[channel] / rating


@inlined
def _weigh_steps(model: ChainModel, program: Program, round_: int) -> None:
    """The margin is curved and the cuts are not, so the answers would go back and forth along them.

    Steps cost more the harder a manual pressure pushes against the cuts, and more in each further round.
    """
    weight = 2.0**round_ if round_ > 1 else 0.0
    for channel in range(len(model.ratings)):
        miss = abs(program.manual[channel] - program.point[channel]) / model.ratings[channel]
        if miss > 1e-3:
            weight = max(weight, 4 * miss)
    weight = _THIRD * weight + program.step_weight[0]
    for channel in range(len(model.ratings)):
        program.cost[channel, channel] += weight
        program.linear[channel] -= weight * program.point[channel] / model.ratings[channel]


@inlined
def _weigh_goal(model: ChainModel, program: Program, kind: int, joint: int, weight: float) -> None:
    rates, weight = program.rates[kind, joint], weight / program.scales[kind, joint] ** 2
    miss = program.values[kind, joint] - program.wanted[kind, joint]
    most = program.scales[kind, joint] * (_MOST_STIFFNESS_MISS if kind else 1.0)
    miss = clamp(miss, -most, most)
    for channel in range(len(rates)):
        miss -= rates[channel] * program.point[channel] / model.ratings[channel]
    for row in range(len(rates)):
        program.linear[row] += weight * rates[row] * miss
        for column in range(len(rates)):
            program.cost[row, column] += weight * rates[row] * rates[column]


@inlined
def _dot(a: Array, b: Array) -> float:
    total = 0.0
    for index in range(len(a)):
        total += a[index] * b[index]
    return total


@inlined
def _form(matrix: Array, direction: Array, first: int, end: int) -> float:
    """v' A v, for a matrix that has only these rows."""
    total = 0.0
    for row in range(first, end):
        total += direction[row] * _dot(matrix[row], direction)
    return total
