"""Claims the files and folders that results are saved in, so that saving them costs the user nothing."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from bathypod.base.errors import InputError
from bathypod.base.files import (
    allow_update,
    check_writable,
    note_output,
    refuse_input,
    scratch_folder,
    whole_file,
)
from bathypod.base.results import note

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_LEDGER = ".{}-results"
_YAML = (".yaml", ".yml")


def claim_file(path: Path, force: bool, updates: Path | None = None) -> Path:
    """Check, before the work starts, that `path` can be saved, and that doing so will lose nothing.

    It may be none of the command's inputs, except for a YAML file that the command `updates` in place.
    """
    if path.is_dir():
        raise InputError(f"{path} is a folder; give a file's name")
    if updates and updates.suffix.lower() in _YAML:
        allow_update(updates)
    note_output(path)
    if path.is_file() and not force:
        raise InputError(f"{path} exists; choose another name, or pass --force to replace it")
    check_writable(path)
    return path


def claim_robot_file(path: Path, force: bool, updates: Path | None = None) -> Path:
    """Claim a robot file, which must be named as YAML."""
    if path.suffix.lower() not in _YAML:
        raise InputError(f"{path}: end a robot file's name in .yaml")
    return claim_file(path, force, updates)


def claim_figure(path: Path, force: bool) -> Path:
    """Claim a plot, whose format follows from its name."""
    if path.suffix.lower() not in (".png", ".svg", ".pdf", ".jpg", ".jpeg"):
        raise InputError(f"{path}: end a plot's name in .png, .svg, .pdf or .jpg")
    return claim_file(path, force)


def save_figure(figure: "Figure", path: Path, dpi: int) -> None:
    """Save a plot, whole or not at all."""
    with whole_file(path) as draft:
        figure.savefig(draft, dpi=dpi)


class Ledger:
    """A hidden file that lists what one command has written in a folder, with each file's size and time."""

    def __init__(self, folder: Path, command: str) -> None:
        self.path = folder / _LEDGER.format(command)

    def record(self, files: Iterable[Path]) -> None:
        """List these files as the command's own."""
        lines = [f"{_stamp(file)}\n" for file in files if file.exists()]
        with self.path.open("a", encoding="utf-8") as ledger:
            ledger.writelines(lines)

    def results(self) -> list[Path]:
        """Return the files that are still as the command left them, and this one. An edited result is the user's."""
        if not self.path.is_file():
            return []
        lines = self.path.read_text("utf-8", "replace").splitlines()
        files = [file for file in self.path.parent.iterdir() if _stamp(file) in lines]
        for file in files:
            refuse_input(file)
        return [self.path, *files]


def set_aside(path: Path) -> None:
    """Make room for a result, by renaming a file of the user's that has its name."""
    _move(_room_for([path]))


def claim_folder(path: Path, force: bool) -> Path:
    """Check, before the work starts, that results can be saved in `path`. It may exist if it is empty."""
    if path.exists() and not path.is_dir():
        raise InputError(f"{path} is a file; give a folder's name")
    if path.exists() and _holds_files(path) and not force:
        raise InputError(
            f"{path} is not empty; choose another folder, or pass --force to replace its results"
        )
    check_writable(path / "results")
    return path


@contextmanager
def results_folder(path: Path, force: bool, command: str) -> Iterator[Path]:
    """Claim `path`, and yield an empty folder whose files all move into it when the block ends.

    They take the place of all that this `command` wrote there before, and the user's files are kept. If the block
    fails or is interrupted, a folder that held files stays as it was, and an empty one gets what was written so far.
    """
    was_empty = not _holds_files(claim_folder(path, force))
    with scratch_folder(path) as draft:
        try:
            yield draft
        except BaseException:
            if was_empty and any(draft.iterdir()):
                _exchange(draft, path, command)
            raise
        _exchange(draft, path, command)


def _exchange(draft: Path, folder: Path, command: str) -> None:
    Ledger(draft, command).record(draft.iterdir())
    old, new = Ledger(folder, command).results(), [folder / file.name for file in draft.iterdir()]
    with scratch_folder(folder) as aside:
        _move(
            _room_for([path for path in new if path not in old])
            + [(file, aside / file.name) for file in old]
            + [(draft / path.name, path) for path in new]
        )


def _room_for(results: list[Path]) -> list[tuple[Path, Path]]:
    """Pair each file that is in the way with a free name for it."""
    moves = []
    for path in filter(_is_taken, results):
        refuse_input(path)
        names = (path.with_stem(f"{path.stem}.kept-{number}") for number in count(1))
        moves.append((path, next(name for name in names if not _is_taken(name))))
        note(f"{path} is not known as this command's own, so it is kept as {moves[-1][1].name}")
    return moves


def _move(moves: list[tuple[Path, Path]]) -> None:
    """Make all the moves, or else put everything back."""
    try:
        for source, target in moves:
            source.replace(target)
    except BaseException:
        for source, target in reversed(moves):
            if _is_taken(target) and not _is_taken(source):
                target.replace(source)
        raise


def _stamp(file: Path) -> str:
    status = file.lstat()
    return f"{status.st_size} {status.st_mtime_ns} {file.name}"


def _is_taken(path: Path) -> bool:
    return path.is_symlink() or path.exists()


def _holds_files(folder: Path) -> bool:
    return any(not file.match(_LEDGER.format("*")) for file in folder.iterdir())
