"""The one store of stamped samples: for the controllers, the gate, the monitor, the estimator and the markers.

A stamp is the sender's time of measuring. `now` is the receiver's steady clock, so that a sender whose own clock
has stopped still goes stale.
"""

import math
from collections import defaultdict, deque
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from bathypod.base.compiled import kernel
from bathypod.base.errors import InputError
from bathypod.base.records import Array
from bathypod.devices.signals import CONTROL_PERIOD

_LARGEST = 1e9
"""No measurement is this large in SI units, so such a value counts as not finite."""
_IN_STEP, _SMOOTHING = 0.1, 0.01
"""The score over which a sender runs in step with the ticks, and each message's share in that score."""


class Sample(NamedTuple):
    """This `value` was measured at this `stamp`."""

    stamp: float
    value: Any


class _Sender:
    """A slow sensor loses nothing, however unevenly it comes. Only one that runs in step with the ticks can."""

    def __init__(self) -> None:
        self.lost, self.in_step, self._last_fit, self.time = 0.0, 0.0, 0.0, -math.inf

    def count(self, gap: float) -> None:
        """Two gaps running of one tick each count as 1, and gaps that are as long only by chance average under 0."""
        ticks = gap / CONTROL_PERIOD
        fit = math.cos(math.tau * ticks) if round(ticks) == 1 else 0.0
        self.in_step += _SMOOTHING * (min(fit, self._last_fit) - self.in_step)
        self.lost, self._last_fit = lost_share(self.lost, gap), fit


class _History:
    __slots__ = ("arrived", "repeated", "samples", "sender", "spoiled", "stamp", "value")

    def __init__(self, kept: int) -> None:
        self.samples: deque[tuple[float, Any]] = deque(maxlen=kept)
        self.stamp = self.arrived = self.repeated = -math.inf
        self.value: Any = math.nan
        self.sender: _Sender | None = None
        self.spoiled = False


class Samples:
    """This keeps the recent values of one topic, by name. Several senders may each give some of them, in any order."""

    def __init__(
        self,
        topic: str,
        timeout: float,
        kept: int = 0,
        lateness: float = 0.0,
        aliases: Mapping[str, str] = {},
    ) -> None:
        """It searches as many samples of each name as are `kept`, and always has the newest.

        A stamp that is at most `lateness` behind the newest is dropped. An earlier one means that time went back.
        """
        self.topic, self.timeout, self.lateness, self._aliases = topic, timeout, lateness, aliases
        self._kept, self._histories = kept, defaultdict[str, _History](partial(_History, kept))
        self._senders: dict[frozenset[str], _Sender] = defaultdict(_Sender)
        self.heard: set[str] = set()
        """The names that have ever been sent, if only as NaN."""

    def take(
        self, stamp: float | None, names: Sequence[str], values: Sequence[Any] | Array, now: float
    ) -> None:
        """Keeps a message's values. A message with no stamp is always news, and one that repeats a stamp never.

        A sender is known by its set of names. Its NaN spoils only what it had measured itself.
        """
        if not len(values):
            return
        if not names:
            raise InputError(f"{self.topic} has no names, so its values cannot be matched and are ignored")
        if len(names) != len(values):
            raise InputError(f"{self.topic} has more or fewer values than names, so they are ignored")
        names = [self._aliases.get(name, name) for name in names] if self._aliases else names
        self.heard |= (key := frozenset(names))
        sender = self._senders[key]
        is_stamped, stamp = (False, now) if stamp is None else (True, stamp)
        gap, sender.time = stamp - sender.time, stamp
        if 0 < gap <= self.timeout:
            sender.count(gap)
        for history, value in zip(map(self._histories.__getitem__, names), values, strict=True):
            if isinstance(value, float) and not -_LARGEST < value < _LARGEST:
                if history.sender is sender:
                    history.value, history.spoiled = math.nan, True
                continue
            if stamp <= history.stamp:
                if is_stamped and stamp >= history.stamp - self.lateness:
                    history.repeated = now
                    continue
                history.samples.clear()
            history.stamp, history.value, history.arrived, history.sender = stamp, value, now, sender
            if self._kept:
                history.samples.append((stamp, value))

    def newest(self, names: Iterable[str], now: float, timeout: float | None = None) -> list[Any]:
        """Returns each newest value, or NaN for what is stale or has been spoiled since the last call."""
        oldest, values = now - (timeout or self.timeout), []
        for history in map(self._histories.__getitem__, names):
            values.append(history.value if history.arrived >= oldest and not history.spoiled else math.nan)
            history.spoiled = False
        return values

    def stamps(self, names: Iterable[str]) -> list[float]:
        """Returns the newest stamp of each, or -inf."""
        return [self._histories[name].stamp for name in names]

    def around(self, name: str, stamp: float) -> tuple[Sample | None, Sample | None]:
        """Returns the last sample up to this stamp, and the first after it."""
        after = None
        for sample in reversed(self._histories[name].samples):
            if sample[0] <= stamp:
                return Sample(*sample), after and Sample(*after)
            after = sample
        return None, after and Sample(*after)

    def nearest(self, names: Iterable[str], stamp: float) -> tuple[Array, float]:
        """Returns each one's value nearest to a stamp, and the furthest that any of those is from it."""
        found = [
            min(filter(None, self.around(name, stamp)), key=lambda each: abs(each.stamp - stamp))
            for name in names
        ]
        skew = max((abs(each.stamp - stamp) for each in found), default=0.0)
        return np.array([each.value for each in found]), skew

    def silent(self, names: Iterable[str], now: float) -> list[str]:
        """Returns those that have gone too long without a value."""
        return [name for name in names if now - self._histories[name].arrived > self.timeout]

    def staleness(self, names: Iterable[str], now: float) -> str | None:
        """Says what is wrong, if any of these has gone too long without a value."""
        if not (stale := self.silent(names, now)):
            return None
        first, listed = self._histories[stale[0]], ", ".join(stale[:3]) + (", ..." if len(stale) > 3 else "")
        if now - first.repeated <= self.timeout:
            return f"{self.topic} is stale: it repeats one stamp for {listed}"
        if first.sender is None:
            return f"{self.topic} has never had a finite value for {listed}"
        return f"{self.topic} is stale: no finite value for {listed}"

    def losses(self, names: Iterable[str], most: float) -> str | None:
        """Says what is wrong, if the sender of any of these loses more than this share of its messages."""
        for key, sender in self._senders.items():
            if (
                sender.lost > most
                and sender.in_step > _IN_STEP
                and any(self._histories[name].sender is sender for name in key.intersection(names))
            ):
                return f"over {most:.0%} of the ticks are lost on {self.topic}: its driver or network cannot keep up"
        return None


@kernel
def lost_share(share: float, gap: float) -> float:
    """Returns the running mean, over a second, of the ticks that a stream loses. A late one is made up for."""
    return max(share + gap - CONTROL_PERIOD - share * gap, 0.0)
