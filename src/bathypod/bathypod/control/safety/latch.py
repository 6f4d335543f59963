"""Keeps the emergency stop on the disk, so that it outlives the gate and the launch."""

from pathlib import Path

from bathypod.base.errors import InputError
from bathypod.base.files import check_writable, write_text

_REHEARSAL = ".rehearsal.estop"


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
