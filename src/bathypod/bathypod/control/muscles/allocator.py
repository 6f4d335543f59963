"""The pressures for a torque and a stiffness that keep a group of chains from buckling.

Margin comes first, then manual pressures, then torque, then stiffness, then air. The safe pressures are not
a convex set, so each quadratic program's answer is checked against the true margin, and cut off if it fails.
"""

import daqp
import numpy as np

from bathypod.control.muscles.group import Group, margin_at
from bathypod.control.muscles.program import MAX_ROUNDS, bound_pressures, build_program, evaluate, linearise
from bathypod.vectors import Array

_OVERSHOOT = 0.02
"""The cuts ask for this much over the floor, so that they reach it in a few rounds."""
_SETTLED = 1e-3
_CLIMB_DAMPING = 0.05
_RANDOM_STARTS = 12


class Allocator:
    """It works at the postures that `group` was last measured at."""

    def __init__(self, group: Group, pretension: float) -> None:
        self.group, self.program, self._pretension = group, build_program(group), pretension
        muscles, channels = group.muscles, len(group.ratings)
        self._is_linear = not muscles["table_rows"].any() and len(muscles) == channels
        program = self.program
        program.point[:] = group.ratings
        evaluate(group, program, 0)
        linearise(group, program, 0, 0.0)
        program.scales[:] = np.abs(program.rates).sum(axis=2).clip(1e-12)
        self._margin_scale = float(program.scales[1].max())
        starts = np.random.default_rng(0).random((_RANDOM_STARTS, channels)) ** 0.5
        self.safest = self._strongest(np.vstack([np.ones(channels), starts]) * group.ratings)
        """The pressures with the most margin at the posture at which it was built."""
        program.previous[:] = self.safest / 2

    def allocate(self, floor: float, has_manual: bool = False) -> float:
        """From `program.wanted` and `program.manual` to `program.point`. Returns the margin there.

        That is under `floor` only if no pressures were found that reach it. A floor of minus infinity is none.
        """
        group, program = self.group, self.program
        bound_pressures(group, program, self._pretension)
        margin = self._descend(floor, self._is_linear and not has_manual)
        if margin < floor:
            margin = self._recover(floor)
        program.previous[:] = program.point
        return margin

    def _descend(self, floor: float, exact: bool) -> float:
        group, program, channels = self.group, self.program, len(self.group.ratings)
        aim = max(floor + _OVERSHOOT * abs(floor), -1e20) if floor > -np.inf else -1e20
        margin = evaluate(group, program, 0)
        for round_ in range(MAX_ROUNDS):
            rows = channels + linearise(group, program, round_, aim)
            x, _, status, _ = daqp.solve(
                program.cost,
                program.linear,
                program.cuts[: rows - channels],
                program.upper[:rows],
                program.lower[:rows],
            )
            if status < 0:
                break
            pressures = x.clip(0.0, 1.0) * group.ratings
            settled = exact or np.abs(pressures - program.point).max() < _SETTLED * group.ratings[0]
            program.point[:] = pressures
            margin = evaluate(group, program, round_ + 1)
            if settled and margin >= floor:
                break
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
            if self._descend(floor, exact=False) < floor:
                unsafe = program.point.copy()
                for _ in range(12):
                    middle = (safe + unsafe) / 2
                    safe, unsafe = (middle, unsafe) if margin_at(group, middle) >= floor else (safe, middle)
                program.point[:] = safe
        return evaluate(group, program, 0)

    def _strongest(self, starts: list[Array] | Array) -> Array:
        return max(map(self._climb, starts), key=lambda pressures: margin_at(self.group, pressures))

    def _climb(self, start: Array) -> Array:
        """Raise the least of the cuts, in steps that shorten whenever the true margin fails to follow."""
        group, program, channels = self.group, self.program, len(start)
        program.point[:] = best = start
        most, reach = evaluate(group, program, 0), 1.0
        cost = np.diag(np.r_[np.full(channels, _CLIMB_DAMPING), 1e-3])
        for round_ in range(MAX_ROUNDS):
            count, x = linearise(group, program, round_, 0.0), best / group.ratings
            cuts = np.c_[program.cuts[:count] / self._margin_scale, -np.ones(count)]
            lower = np.r_[
                (x - reach).clip(0), -1e30, program.lower[channels : channels + count] / self._margin_scale
            ]
            upper = np.r_[(x + reach).clip(max=1), np.full(1 + count, 1e30)]
            answer, _, status, _ = daqp.solve(cost, -np.r_[_CLIMB_DAMPING * x, 1.0], cuts, upper, lower)
            if status < 0 or np.abs(answer[:-1] - x).max() < _SETTLED:
                break
            program.point[:] = answer[:-1].clip(0.0, 1.0) * group.ratings
            margin = evaluate(group, program, round_ + 1)
            if margin > most:
                best, most = program.point.copy(), margin
            else:
                reach /= 2
        return best
