"""The pressures of the other muscles that hold a chain against a given one, or the proof that none do.

The set of stable pressures is not convex. But let each channel take any blend of sampled pressures: then the
torques and the Hessian are linear in the blend, and v^T H v >= margin is a linear cut for any direction v.
That linear programme can only flatter a layout, so if its best margin falls short, no pressures will do.
Otherwise the samples close in on its answer until the blend is one pressure, and the true margin is checked.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import scipy  # Its parts load on first use.

from bathypod.base.errors import ComputationError
from bathypod.base.records import Array, Indices
from bathypod.stability.samples import PressureSamples
from bathypod.stability.statics import Statics
from bathypod.stability.sweeps import Range, acting_channels, stable_ranges

_WIDE_SAMPLES = 33
_NARROW_SAMPLES = 5
_NARROWINGS = 14
_CUT_ROUNDS = 25
_CUTS_A_ROUND = 4
_MAX_CUTS = 80


@dataclass(frozen=True)
class Holding:
    """Whether the other muscles can hold a chain while one keeps its pressure, and with what pressures."""

    name: str
    answer: Literal["held", "impossible", "not found"]
    common_ranges: list[Range]
    """The pressures that hold it when all the others get the same one; none if that unbalances it."""
    pressures: dict[str, float] | None = None
    """By channel, those with the largest margin found that also balance the posture."""
    margin: float | None = None
    bound: float | None = None
    """No pressures that balance the posture give a larger margin. None if none balance it."""


def holding_pressures(statics: Statics, pressures: Array, name: str, floor: float = 0.0) -> Holding:
    """Keep `name` at its pressure, and seek others that balance the posture with a margin over `floor`."""
    others = np.setdiff1d(statics.chain.channels, acting_channels(statics, name))
    ranges = stable_ranges(statics, pressures, others, floor) if len(others) else []
    search, tries = _Search(statics, pressures, others), []
    for low, high in list(ranges):
        levels = [np.where(search.free, common, pressures) for common in np.linspace(low, high, 9)]
        if all(statics.at(level).balanced for level in levels):
            tries += levels
        else:
            ranges.remove((low, high))

    bound = search.solve(1.0, _WIDE_SAMPLES, floor)
    if not tries and (bound is None or bound <= floor + statics.at(search.pressures).resolution):
        return Holding(name, "impossible", [], bound=bound)
    tries.append(search.pressures)
    if bound is not None and _best(statics, tries)[0] < bound - 0.01 * abs(bound):
        for narrowing in range(_NARROWINGS):
            if search.solve(0.25 * 0.5**narrowing, _NARROW_SAMPLES, floor) is None:
                break
            tries.append(search.pressures)
    margin, best = _best(statics, tries)
    if margin > floor:
        return Holding(name, "held", ranges, statics.named(best), margin, max(bound or margin, margin))
    return Holding(name, "not found", [], bound=bound)


def _best(statics: Statics, tries: list[Array]) -> tuple[float, Array]:
    found = [statics.at(pressures) for pressures in tries]
    margins = [each.margin if each.balanced else -np.inf for each in found]
    return max(margins), tries[int(np.argmax(margins))]


class _Search:
    """A cutting-plane search, which keeps its pressures so far and the directions that have been worth a cut."""

    def __init__(self, statics: Statics, pressures: Array, free: Indices) -> None:
        self.statics, self.pressures, self.free = statics, pressures, np.isin(range(len(pressures)), free)
        self.cuts = np.linalg.eigh(statics.at(pressures).hessian).eigenvectors[:, :_CUTS_A_ROUND]
        # The solver's tolerances are absolute, and muscles range from grams to tonnes.
        self.unit = np.abs(statics.at(statics.robot.muscles.max_pressures).hessian).max() or 1.0

    def solve(self, reach: float, count: int, floor: float) -> float | None:
        """Move each free pressure by up to `reach` times its rating, and return a bound on the margin there."""
        statics, ratings = self.statics, self.statics.robot.muscles.max_pressures
        spreads = reach * ratings * self.free
        highs = np.minimum(self.pressures + spreads, ratings)
        samples = PressureSamples(statics, self.pressures - spreads, highs, count)
        # The unknowns are each sample's weight in its channel's blend, and then the margin.
        (channels, width), size = samples.pressures.shape, samples.pressures.size
        cost, limits = np.r_[np.zeros(size), -1.0], [(0, 1)] * size + [(None, None)]

        def rows(terms: Array, by_margin: float) -> Array:
            by_weight = np.concatenate(samples.by_channel(terms), axis=1) / self.unit
            return np.c_[by_weight, np.full(len(by_weight), by_margin)]

        torques = rows(statics.moment_arms[..., None] * samples.pulls[:, :1], 0.0)
        blends = scipy.sparse.block_diag([np.ones((1, width))] * channels + [np.zeros((0, 1))])
        totals = np.r_[-statics.passive_gradient / self.unit, np.ones(channels)]
        balance = scipy.sparse.vstack([torques, blends]), totals
        for _ in range(_CUT_ROUNDS):
            passive = (self.cuts * (statics.passive_hessian @ self.cuts)).sum(axis=0) / self.unit
            cuts = rows(-samples.along(self.cuts), 1.0), passive
            result = scipy.optimize.linprog(cost, *cuts, *balance, bounds=limits)
            if result.status == 2:
                return None
            if not result.success:
                raise ComputationError(f"the search for holding pressures failed: {result.message}")
            weights, bound = result.x[:-1].reshape(channels, width), float(result.x[-1] * self.unit)
            pulls = np.vecdot(samples.pulls, weights[samples.rows, None])
            values, vectors = np.linalg.eigh(statics.hessian_under(pulls))
            if bound <= floor or bound - values[0] <= 1e-3 * (bound - floor):
                break
            self.cuts = np.hstack([self.cuts, vectors[:, values < bound][:, :_CUTS_A_ROUND]])[:, -_MAX_CUTS:]
        self.pressures, levels = self.pressures.copy(), samples.pressures
        self.pressures[statics.chain.channels] = np.vecdot(levels, weights).clip(levels[:, 0], levels[:, -1])
        return bound
