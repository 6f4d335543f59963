"""The force and the stiffness of a chain's muscles across a range of their pressures."""

from collections.abc import Callable

import numpy as np

from bathypod.base.records import Array, Indices
from bathypod.muscle.laws import tension, tensions
from bathypod.stability.statics import MuscleGeometry, Statics

_BISECTIONS = 24


class PressureSamples:
    """A chain's m muscles at k pressures of each of its c channels, between `lows` and `highs` of all the robot's."""

    def __init__(self, statics: Statics, lows: Array, highs: Array, count: int) -> None:
        self._statics, channels, muscles = statics, statics.chain.channels, statics.muscles
        self.rows = np.searchsorted(channels, [muscle.record["channel"] for muscle in muscles])
        """(m,): each muscle's row of the `pressures`."""
        lows = np.maximum(lows, 0.0)
        levels = [pressure_samples(statics, each, lows[each], highs[each], count) for each in channels]
        for muscle, row in zip(muscles, self.rows, strict=True):
            levels[row] = np.union1d(levels[row], _take_up(muscle, lows[channels[row]], highs[channels[row]]))
        width = max(map(len, levels), default=1)
        self.pressures = np.reshape([np.pad(p, (0, width - len(p)), "edge") for p in levels], (-1, width))
        """(c, k): they rise along a row. One that needs fewer than k repeats its last."""
        self.pulls = np.empty((len(muscles), 2, width))
        """(m, 2, k): each muscle's force and stiffness."""
        for muscle, row, pulls in zip(muscles, self.rows, self.pulls, strict=True):
            pulls[:] = tensions(muscle.record, np.full(width, muscle.length), self.pressures[row])

    def along(self, directions: Array) -> Array:
        """Return (m, d, k): what each muscle adds to v^T H v at each sample, for each of d columns v."""
        weights = [muscle.along(directions).T for muscle in self._statics.muscles]
        return np.reshape(weights, (-1, directions.shape[1], 2)) @ self.pulls

    def by_channel(self, values: Array) -> Array:
        """Sum an array whose first axis is the muscles', to give one whose first axis is the channels'."""
        sums = np.zeros((len(self.pressures), *values.shape[1:]))
        np.add.at(sums, self.rows, values)
        return sums


def pressure_samples(statics: Statics, channels: Indices | int, low: float, high: float, count: int) -> Array:
    """Return evenly spaced pressures, and those between them at which one of the channels' laws has a corner."""
    records = statics.robot.muscles.records
    corners = records["corners"][np.isin(records["channel"], channels)].ravel()
    return np.union1d(np.linspace(low, high, count), corners[(low < corners) & (corners < high)])


def _take_up(muscle: MuscleGeometry, low: float, high: float) -> list[float]:
    """Return the pressures just either side of where it goes taut, at which its stiffness jumps."""

    def is_taut(pressure: float) -> bool:
        return tension(muscle.record, muscle.length, pressure)[0] > 0

    return [] if is_taut(low) or not is_taut(high) else list(narrow(is_taut, high, low))


def narrow(holds: Callable[[float], bool], inside: float, outside: float) -> tuple[float, float]:
    """Bisect between a pressure at which something holds and one at which it does not."""
    for _ in range(_BISECTIONS):
        middle = (inside + outside) / 2
        inside, outside = (middle, outside) if holds(middle) else (inside, middle)
    return float(inside), float(outside)
