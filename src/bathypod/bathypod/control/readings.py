"""The recent past of named measurements, which may arrive in any order and from several senders."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from bathypod.errors import InputError
from bathypod.vectors import Array, Indices

_CAPACITY = 256


class Readings:
    """A stamp is the sender's time of measuring. An arrival is the time on the receiver's steady clock."""

    def __init__(
        self,
        names: Sequence[str],
        timeout: float,
        rate: float | None,
        aliases: Mapping[str, int] | None = None,
    ) -> None:
        self.names, self._timeout = names, timeout
        self._rate = rate
        self.max_lateness = timeout
        """A stamp that is further than this behind the newest means that time has gone back."""
        self._periods: dict[str, int] = {}
        self._places = {**(aliases or {}), **{name: place for place, name in enumerate(names)}}
        self._stamps = np.full((len(names), _CAPACITY), -np.inf)
        self._values = np.zeros((len(names), _CAPACITY))
        self._counts = np.zeros(len(names), np.int64)
        self.latest = np.full(len(names), -np.inf)
        """The newest stamp of each name."""
        self.arrivals = np.full(len(names), -np.inf)
        """When that stamp first came, since a sender that repeats one has nothing new."""
        self.heard = np.zeros(len(names), bool)
        """Whether it has ever been sent, if only as NaN."""

    def take(
        self, stamp: float, names: Sequence[str], values: Sequence[float] | Array, arrival: float
    ) -> bool:
        """Other names are ignored, and a value that is not finite is no measurement.

        With a rate, it takes only each sender's first message in each period. Says whether it took this.
        """
        if len(names) != len(values):
            raise InputError(f"a message has {len(names)} names but {len(values)} values")
        if names and names[0] in self._places and not self.is_due(names[0], stamp):
            return False
        places, numbers = (
            np.array([self._places.get(name, -1) for name in names], int),
            np.asarray(values, float),
        )
        self.heard[places[places >= 0]] = True
        usable = (places >= 0) & np.isfinite(numbers)
        places, numbers = places[usable], numbers[usable]
        restarted = places[stamp < self.latest[places] - self.max_lateness]
        self._stamps[restarted] = self.latest[restarted] = -np.inf
        newer = stamp > self.latest[places]
        places, slots = places[newer], self._counts[places[newer]] % _CAPACITY
        self._stamps[places, slots], self._values[places, slots] = stamp, numbers[newer]
        self.latest[places], self.arrivals[places] = stamp, arrival
        self._counts[places] += 1
        return True

    def is_due(self, sender: str, stamp: float) -> bool:
        """Whether this is the sender's first stamp in its period."""
        if not self._rate:
            return True
        last, self._periods[sender] = self._periods.get(sender), math.floor(stamp * self._rate + 1e-6)
        return last != self._periods[sender]

    def silent(self, places: Indices, now: float) -> list[str]:
        return [self.names[place] for place in places[now - self.arrivals[places] > self._timeout]]

    def nearest(self, places: Indices, stamp: float) -> tuple[Array, float]:
        """Each one's value nearest to a stamp, and the furthest that any of those is from it."""
        gaps = np.abs(self._stamps[places] - stamp)
        return self._values[places, gaps.argmin(axis=1)], float(gaps.min(axis=1).max(initial=0.0))
