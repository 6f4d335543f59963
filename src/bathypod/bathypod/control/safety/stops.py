"""The operator's stops: a deadman, and an emergency stop that outlives the gate and the launch."""

import math
from pathlib import Path

from bathypod.base.errors import InputError
from bathypod.base.files import check_writable, write_text
from bathypod.base.problems import Problem

_REHEARSAL = ".rehearsal.estop"


class Deadman:
    """Lets the robot run only while it is held. It ages by the ticks' own time, whatever a simulation's pace."""

    def __init__(self, period: float) -> None:
        self._period, self._held_at = period, -math.inf
        self._news: list[bool] = []

    def hear(self, held: bool) -> None:
        self._news.append(held)

    def problem(self, now: float) -> Problem | None:
        """Call this once in each tick. A release counts however short it was."""
        if self._news:
            self._held_at = now if all(self._news) else -math.inf
            self._news.clear()
        is_held = 0 <= now - self._held_at <= self._period
        return None if is_held else Problem("deadman", "the deadman is not held")


class StoredLatch:
    """An empty file, which is there while the emergency stop is latched.

    It belongs to a ROS domain and a namespace, which are a robot's address whatever its settings file is called.
    """

    def __init__(self, folder: Path, domain: int, namespace: str, rehearsal: bool) -> None:
        self._address, self._rehearsal = f"{domain}{namespace}/".replace("/", "-"), rehearsal
        self._file = folder / f"{self._address}robot{_REHEARSAL if rehearsal else '.estop'}"
        try:
            check_writable(self._file)
        except InputError as error:
            raise InputError(f"the emergency stop could not be remembered: {error}; set ROS_HOME") from None

    @property
    def is_set(self) -> bool:
        return bool(self._files())

    def store(self, latched: bool) -> None:
        """Raises InputError or OSError if the disk fails."""
        if latched and not self._file.exists():
            write_text(self._file, "")
        for file in [] if latched else self._files():
            file.unlink(missing_ok=True)

    def _files(self) -> list[Path]:
        """Any name will do after the address, since a stored latch may have that of a settings file."""
        found = self._file.parent.glob(f"{self._address}*.estop")
        return [file for file in found if file.name.endswith(_REHEARSAL) == self._rehearsal]
