"""Figures that need every sample, gathered as the samples pass."""

import math
from collections import Counter
from dataclasses import dataclass, field

_CONTACT_SHARE = 0.02
_SHORTEST_SWING, _LONGEST_STRIDE = 0.08, 20.0


@dataclass(slots=True)
class TrackingError:
    squares: float = 0.0
    count: int = 0
    largest: float = 0.0

    def add(self, error: float) -> None:
        self.squares += error * error
        self.count += 1
        self.largest = max(self.largest, abs(error))

    @property
    def rms(self) -> float:
        return math.sqrt(self.squares / self.count)


@dataclass(slots=True)
class Strides:
    """A foot is down while it bears over 2 % of the greatest force so far. A short bounce is no step."""

    periods: Counter[float] = field(default_factory=Counter)
    _greatest: float = 0.0
    _last_down: dict[str, float] = field(default_factory=dict)
    _landed: dict[str, float] = field(default_factory=dict)
    _lifted: set[str] = field(default_factory=set)

    def is_down(self, time: float, foot: str, force: float) -> bool:
        self._greatest = max(self._greatest, force)
        if force <= _CONTACT_SHARE * self._greatest:
            self._lifted.add(foot)
            return False
        if foot in self._lifted and time - self._last_down.get(foot, math.inf) >= _SHORTEST_SWING:
            if 0 < (period := time - self._landed.get(foot, -math.inf)) < _LONGEST_STRIDE:
                self.periods[round(period, 2)] += 1
            self._landed[foot] = time
        self._lifted.discard(foot)
        self._last_down[foot] = time
        return True

    @property
    def median_period(self) -> float:
        passed = 0
        for period, count in sorted(self.periods.items()):
            if (passed := passed + count) >= self.periods.total() / 2:
                return period
        return math.nan
