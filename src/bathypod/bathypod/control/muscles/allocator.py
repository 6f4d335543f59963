"""The pressures for a torque and a stiffness that keep a group of chains from buckling.

Margin comes first, then manual pressures, then torque, then stiffness, then air. The safe pressures are not
a convex set, so each quadratic program's answer is checked against the true margin, and cut off if it fails.
"""

from dataclasses import dataclass

import daqp
import numpy as np

from bathypod.compiled import bind
from bathypod.control.muscles.board import Board
from bathypod.control.muscles.group import Group, margin_at
from bathypod.control.muscles.linearisation import linearise
from bathypod.control.muscles.program import MAX_ROUNDS, build_program
from bathypod.control.muscles.rounds import accept, begin, evaluate, finish
from bathypod.vectors import Array

NO_FLOOR = -1e20

_OVERSHOOT = 0.02
"""The cuts ask for this much over the floor, so that they reach it in a few rounds."""
_SETTLED = 1e-3
_CLIMB_DAMPING = 0.05
_RANDOM_STARTS = 12


@dataclass(slots=True)
class Outcome:
    """A shortfall is the largest among the group's channels or joints."""

    margin: float
    manual_shortfall: float
    torque_shortfall: float
    stiffness_shortfall: float


class Allocator:
    """It works at the postures that `group` was last measured at, from a board's torques to its goals."""

    def __init__(self, group: Group, board: Board, pretension: float) -> None:
        self.group, self.program = group, build_program(group)
        program, channels = self.program, len(group.ratings)
        self._is_linear = not group.muscles["table_rows"].any() and len(group.muscles) == channels
        self._begin = bind(begin, group, program, board.torques, board.manual, float(pretension), then=(0.0,))
        self._accept = bind(accept, group, program, then=(0,))
        self._evaluate = bind(evaluate, group, program, then=(0,))
        self._linearise = bind(linearise, group, program, then=(0, 0.0))
        self._finish = bind(finish, group, program, board.goals)
        self._programs = {
            count: (
                program.cost,
                program.linear,
                program.cuts[:count],
                program.upper[: channels + count],
                program.lower[: channels + count],
            )
            for count in range(len(group.joints), len(program.cuts))
        }

        program.point[:] = group.ratings
        self._evaluate(0)
        self._linearise(0, 0.0)
        program.scales[:] = np.abs(program.rates).sum(axis=2).clip(1e-12)
        self._margin_scale = float(program.scales[1].max())
        starts = np.random.default_rng(0).random((_RANDOM_STARTS, channels)) ** 0.5
        self.safest = self._strongest(np.vstack([np.ones(channels), starts]) * group.ratings)
        """The pressures with the most margin at the posture at which it was built."""
        program.previous[:] = self.safest / 2

    def allocate(self, floor: float, has_manual: bool) -> Outcome:
        """The margin is under `floor` only if no pressures were found that reach it."""
        margin = self._descend(
            self._begin(floor + _OVERSHOOT * abs(floor)), floor, self._is_linear and not has_manual
        )
        if margin < floor:
            margin = self._recover(floor)
        return Outcome(margin, *self._finish())

    def _descend(self, cuts: int, floor: float, exact: bool) -> float:
        """From a program that is written already. With an `exact` one, only new cuts call for another round."""
        for round_ in range(1, MAX_ROUNDS):
            self.program.answer[:], _, status, _ = daqp.solve(*self._programs[cuts])
            if status < 0:
                return -np.inf
            margin, moved = self._accept(round_)
            if margin >= floor and (exact or moved < _SETTLED):
                break
            cuts = self._linearise(round_, floor + _OVERSHOOT * abs(floor))
        return margin

    def _recover(self, floor: float) -> float:
        """Start again from safe pressures. If that fails too, go from those towards its answer while it is safe."""
        group, program = self.group, self.program
        safe = self.safest
        if margin_at(group, safe) < floor:
            safe = self._strongest([safe, program.point.copy(), group.ratings])
        program.point[:] = safe
        if margin_at(group, safe) >= floor:
            np.minimum(program.lower[: len(safe)], safe / group.ratings, out=program.lower[: len(safe)])
            self._evaluate(0)
            if self._descend(self._linearise(0, floor + _OVERSHOOT * abs(floor)), floor, exact=False) < floor:
                unsafe = program.point.copy()
                for _ in range(12):
                    middle = (safe + unsafe) / 2
                    safe, unsafe = (middle, unsafe) if margin_at(group, middle) >= floor else (safe, middle)
                program.point[:] = safe
        return self._evaluate(0)

    def _strongest(self, starts: list[Array] | Array) -> Array:
        return max(map(self._climb, starts), key=lambda pressures: margin_at(self.group, pressures))

    def _climb(self, start: Array) -> Array:
        """Raise the least of the cuts, in steps that shorten whenever the true margin fails to follow."""
        group, program, channels = self.group, self.program, len(start)
        program.point[:] = best = start
        most, reach = self._evaluate(0), 1.0
        cost = np.diag(np.r_[np.full(channels, _CLIMB_DAMPING), 1e-3])
        for round_ in range(MAX_ROUNDS):
            count, x = self._linearise(round_, 0.0), best / group.ratings
            cuts = np.c_[program.cuts[:count] / self._margin_scale, -np.ones(count)]
            lower = np.r_[
                (x - reach).clip(0), -1e30, program.lower[channels : channels + count] / self._margin_scale
            ]
            upper = np.r_[(x + reach).clip(max=1), np.full(1 + count, 1e30)]
            answer, _, status, _ = daqp.solve(cost, -np.r_[_CLIMB_DAMPING * x, 1.0], cuts, upper, lower)
            if status < 0 or np.abs(answer[:-1] - x).max() < _SETTLED:
                break
            program.point[:] = answer[:-1].clip(0.0, 1.0) * group.ratings
            margin = self._evaluate(round_ + 1)
            if margin > most:
                best, most = program.point.copy(), margin
            else:
                reach /= 2
        return best
