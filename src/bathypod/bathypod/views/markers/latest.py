"""Keeps the newest values on each topic, and tells whether they are still news."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from bathypod.base.records import Array
from bathypod.control.samples import Samples

STALE_AFTER = 1.0
"""A value is drawn for this many seconds."""


class Latest:
    """Holds values by topic and name, since a topic may have several senders that each give a part.

    They age with the senders' own stamps, so a paused bag or a slow simulation keeps its picture.
    """

    def __init__(self) -> None:
        self.now = 0.0
        """It only grows. On a live robot, set it from a steady clock, since dead sensors send no stamps."""
        self._topics: dict[str, Samples] = defaultdict(lambda: Samples("markers", STALE_AFTER))
        self._senders: dict[object, tuple[float, float]] = {}

    def clear(self) -> None:
        self._topics.clear()
        self._senders.clear()

    def follow(self, sender: object, stamp: float) -> bool:
        """Keep time by a sender's stamp. If that has jumped back, forget everything and return True."""
        last, then = self._senders.get(sender, (stamp, self.now))
        jumped = stamp < last
        if jumped:
            self.clear()
        self._senders[sender] = stamp, self.now if jumped else then + stamp - last
        return jumped

    @property
    def stamped_time(self) -> float:
        """What `now` is by the senders' stamps."""
        return max([self.now, *(time for _, time in self._senders.values())])

    def put(self, topic: str, values: Mapping[str, Any]) -> None:
        self._topics[topic].take(None, list(values), list(values.values()), self.now)

    def get(self, topic: str, name: str = "", max_age: float = STALE_AFTER) -> Any:
        """One value, or None if it is missing or too old."""
        (value,) = self._topics[topic].newest([name], self.now, max_age)
        return None if value is math.nan else value

    def numbers(self, topic: str, names: Iterable[str], max_age: float = STALE_AFTER) -> Array:
        """These values, with NaN for each that is missing or too old."""
        return np.array(self._topics[topic].newest(names, self.now, max_age), float)


def named_numbers(names: Sequence[str], values: Sequence[float]) -> dict[str, float]:
    """The finite values by name. If the two differ in length, none can be trusted."""
    pairs = zip(names, values, strict=True) if len(names) == len(values) else ()
    return {name: value for name, value in pairs if math.isfinite(value)}
