"""Keeps a signal of any length in a fixed number of bins that keep its extremes."""

import math
from dataclasses import dataclass

import numpy as np

from bathypod.base.records import Array

BINS = 800


@dataclass(frozen=True)
class Outline:
    """It has one entry for each bin that holds a sample."""

    time: Array
    low: Array
    high: Array
    mean: Array
    count: Array


class ThinnedSignal:
    """When time outruns the bins, pairs of them merge. A spike of one sample stays in `low` or `high`."""

    def __init__(self, start: float = 0.0) -> None:
        self._start, self._width = start, 1e-3
        self._lows, self._highs = np.full(BINS, np.inf), np.full(BINS, -np.inf)
        self._sums = np.zeros((3, BINS))
        """Each bin has the sums of its times, of its values and of ones."""
        self.first = self.last = math.nan

    def add(self, times: Array, values: Array) -> None:
        """Take at least one sample. The values must be finite."""
        self.first, self.last = values.item(0) if math.isnan(self.first) else self.first, values.item(-1)
        while times[-1] - self._start >= BINS * self._width:
            self._width *= 2
            self._lows = np.r_[self._lows.reshape(-1, 2).min(axis=1), np.full(BINS // 2, np.inf)]
            self._highs = np.r_[self._highs.reshape(-1, 2).max(axis=1), np.full(BINS // 2, -np.inf)]
            self._sums = np.c_[self._sums.reshape(3, -1, 2).sum(axis=2), np.zeros((3, BINS // 2))]
        bins = np.clip((times - self._start) / self._width, 0, BINS - 1).astype(int)
        np.minimum.at(self._lows, bins, values)
        np.maximum.at(self._highs, bins, values)
        self._sums += [np.bincount(bins, weights, BINS) for weights in (times, values, None)]

    def outline(self) -> Outline:
        used = self._sums[2] > 0
        times, values, counts = self._sums[:, used]
        return Outline(times / counts, self._lows[used], self._highs[used], values / counts, counts)

    def mean(self, since: float = -math.inf) -> float:
        """Return the mean of the samples from that time on, to the nearest bin. It is NaN if there are none."""
        outline = self.outline()
        late = outline.time >= since
        return float(np.average(outline.mean[late], weights=outline.count[late])) if late.any() else math.nan
