"""Keeps what a run's plots and animation need, in bounded memory."""

import numpy as np

from bathypod.sim.series import Series, joined

_RECENT_TICKS = 800
_MAX_SAMPLES = 4000


class Trace:
    """This `Reader` keeps the last seconds whole, and thins the rest as the run grows."""

    recent: Series
    whole: Series
    """Each margin is the least from its sample to the next."""

    def __init__(self) -> None:
        self._ticks, self._stride = np.zeros(0, int), 1
        self._count = 0

    def __call__(self, piece: Series) -> None:
        self.recent = joined([self.recent, piece] if self._count else [piece]).at(slice(-_RECENT_TICKS, None))
        whole = joined([self.whole, piece] if self._count else [piece])
        ticks = np.r_[self._ticks, self._count + np.arange(len(piece.rows))]
        self._count += len(piece.rows)
        while self._count > self._stride * _MAX_SAMPLES:
            self._stride *= 2
        kept = np.flatnonzero(ticks % self._stride == 0)
        self.whole, self._ticks = whole.at(kept), ticks[kept]
        self.whole.group("margin")[:] = np.fmin.reduceat(whole.group("margin"), kept)
