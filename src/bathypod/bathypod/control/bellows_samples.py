"""The recent samples of a bellows actuator's sensors, with their gaps filled."""

import math
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from bathypod.bellows.solver import Three
from bathypod.settings.bellows import CHANNELS, BellowsSettings

_FULL_SWING = 1.0
"""Seconds in which a pressure that is not being read might cross its whole range."""
_MAX_KEPT = 2000


class Reading(NamedTuple):
    stamp: float
    pressures: tuple[float, ...]
    deviations: tuple[float, ...]


class Sighting(NamedTuple):
    stamp: float
    position: tuple[float, ...]


class BellowsSamples:
    def __init__(self, settings: BellowsSettings) -> None:
        self._noise, self._timeout = settings.estimator.pressure_noise, settings.estimator.timeout
        self._span = settings.max_pressure - settings.min_pressure
        self._believable = settings.min_pressure - self._span, settings.max_pressure + self._span
        self._readings: deque[Reading] = deque(maxlen=_MAX_KEPT)
        self._sightings: deque[Sighting] = deque(maxlen=_MAX_KEPT)
        self._values: dict[str, float] = {}
        self._read_at = dict.fromkeys(CHANNELS, -math.inf)
        self.stamp = -math.inf
        """That of the newest pressures."""

    @property
    def newest(self) -> Reading | None:
        """Nothing until each bellows has been read once."""
        return self._readings[-1] if self._readings else None

    def silent_channels(self, now: float) -> list[str]:
        return [name for name, stamp in self._read_at.items() if now - stamp > self._timeout]

    def add_pressures(self, stamp: float, names: Sequence[str], pressures: Three) -> None:
        """Stamps must not decrease. A bellows with no believable value keeps its last, less certainly."""
        low, high = self._believable
        for name, pressure in zip(names, pressures, strict=True):
            if self._read_at.get(name, math.inf) < stamp and low <= pressure <= high:
                self._values[name], self._read_at[name] = float(pressure), stamp
        self.stamp = stamp
        if len(self._values) < len(CHANNELS):
            return
        if self._readings and self._readings[-1].stamp == stamp:
            self._readings.pop()
        drifts = [self._span * min((stamp - read) / _FULL_SWING, 1.0) for read in self._read_at.values()]
        deviations = tuple([math.hypot(self._noise, drift) for drift in drifts])
        self._readings.append(Reading(stamp, tuple([self._values[name] for name in CHANNELS]), deviations))

    def add_sighting(self, stamp: float, position: Three) -> None:
        if math.isfinite(stamp + sum(position)):
            while self._sightings and self._sightings[-1].stamp >= stamp:
                self._sightings.pop()
            self._sightings.append(Sighting(stamp, tuple(map(float, position))))

    def newest_sighting(self) -> tuple[Sighting, Reading] | None:
        """The last measured tip that is fresh and that the pressures have caught up with, and its pressures.

        Cameras lag. Set beside newer pressures, a moving tip would seem to be held back by a force.
        """
        for sighting in reversed(self._sightings):
            if self.stamp - sighting.stamp > self._timeout:
                break
            if sighting.stamp <= self.stamp:
                reading = self._reading_at(sighting.stamp)
                return (sighting, reading) if reading else None
        return None

    def _reading_at(self, stamp: float) -> Reading | None:
        after = None
        for before in reversed(self._readings):
            if before.stamp == stamp:
                return before
            if before.stamp < stamp:
                if after is None or after.stamp - before.stamp > self._timeout:
                    return None
                share = (stamp - before.stamp) / (after.stamp - before.stamp)
                pairs = zip(before.pressures, after.pressures, strict=True)
                pressures = tuple(early + share * (late - early) for early, late in pairs)
                return Reading(stamp, pressures, tuple(map(max, before.deviations, after.deviations)))
            after = before
        return None
