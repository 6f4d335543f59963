"""Puts a bag's messages on one clock, though their stamps may be missing, skewed or may jump."""

from collections.abc import Iterable

from bathypod.messages.reading import nanoseconds
from bathypod.messages.writing import Message

_SECOND = 10**9
_SAME_CLOCK = 2 * _SECOND
"""A stamp that is further than this from where it is expected comes from another clock."""
_LONGEST_LEAP = 60 * _SECOND
"""A quick simulation may gain this much on the recorder between two messages. More is a jump."""
_LEAST_SKEW = _SECOND // 10


def stamp_of(message: Message) -> int:
    """Return its stamp in nanoseconds, or zero if it has none."""
    header = getattr(message, "header", None)
    return nanoseconds(header.stamp) if header else 0


def skew_within(messages: Iterable[tuple[int, int]]) -> float:
    """Return the seconds by which one topic's stamps leap away and back, as when two boards send it; else zero.

    Each message is when it was recorded, and its stamp.
    """
    previous, last_leap, went_back = None, 0, False
    for recorded, stamp in messages:
        if not stamp:
            continue
        if previous and abs(leap := stamp - previous[1] - (recorded - previous[0])) > _LEAST_SKEW:
            goes_back = stamp < previous[1]
            if goes_back != went_back and abs(leap + last_leap) < abs(leap) / 4:
                return abs(leap) / _SECOND
            last_leap, went_back = leap, goes_back
        previous = recorded, stamp
    return 0.0


def skew_between(ours: tuple[int, int], theirs: tuple[int, int]) -> float:
    """Return the seconds by which another topic's clock is steadily ahead; else zero.

    Each topic gives the lead of its stamps over the recorder's time, at its first message and at its last.
    """
    first, last = theirs[0] - ours[0], theirs[1] - ours[1]
    return first / _SECOND if abs(first - last) < _LEAST_SKEW < abs(first) < _SAME_CLOCK else 0.0


class Timeline:
    """The clock is that of one leading topic's stamps, since a simulation's time is not the recorder's.

    A message with no stamp, or with one from another clock, is placed by when it was recorded.
    """

    def __init__(self, bag_start: int, first: tuple[int, int], last_stamp: int) -> None:
        """`first` is when the leading topic's first message was recorded, and its stamp."""
        self._recorded, stamp = first
        self._stamped = stamp != last_stamp
        self._stamp = stamp if self._stamped else self._recorded
        from_zero = self._stamped and 0 <= stamp < _SECOND
        self._origin = 0 if from_zero else self._stamp - (self._recorded - bag_start)

    def lead(self, recorded: int, stamp: int) -> float:
        """Follow a message of the leading topic. Returns the seconds by which its clock jumped; time runs on."""
        if not self._stamped or (not stamp and self._stamp > _SECOND):
            return 0.0
        step, elapsed = stamp - self._stamp, max(recorded - self._recorded, 0)
        jump = step - elapsed if step < -_SECOND // 2 or step > elapsed + _LONGEST_LEAP else 0
        self._origin += jump
        self._recorded, self._stamp = recorded, stamp
        return jump / _SECOND

    def place(self, recorded: int, stamp: int) -> float:
        expected = self._stamp + recorded - self._recorded
        trusted = self._stamped and abs(stamp - expected) < _SAME_CLOCK and (stamp or not self._stamp)
        return ((stamp if trusted else expected) - self._origin) / _SECOND
