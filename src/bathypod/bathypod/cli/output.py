"""How commands print, show progress and save. Answers go to stdout, everything else to stderr."""

import csv
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn
from rich.table import Table

from bathypod.errors import InputError
from bathypod.files import check_writable, scratch_folder, whole_file

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from bathypod.sim.series import Reader, Series

# No markup, so that a name from a user's file is printed as it was written.
stdout = Console(markup=False, emoji=False, highlight=False)
stderr = Console(markup=False, emoji=False, highlight=False, stderr=True, soft_wrap=True)


def print_json(answer: Mapping[str, Any]) -> None:
    """Print strict JSON. NumPy values become plain ones."""
    print(json.dumps(answer, allow_nan=False, default=lambda value: value.tolist()))


def print_facts(facts: Iterable[tuple[str, str]]) -> None:
    """Print labels beside their values."""
    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold")
    table.add_column(overflow="fold")
    for label, value in facts:
        table.add_row(label, value)
    stdout.print(table)


@contextmanager
def progress_bar(label: str, total: float) -> Iterator[Callable[[float], None]]:
    """Yields a function that takes how much of `total` is done."""
    columns = TextColumn(label, markup=False), BarColumn(), TaskProgressColumn(), TimeRemainingColumn()
    with Progress(*columns, console=stderr, redirect_stdout=False) as progress:
        task = progress.add_task(label, total=total)
        yield lambda done: progress.update(task, completed=done)


def claim_file(path: Path, force: bool) -> Path:
    """Check, before the work starts, that `path` can be saved, and that doing so will lose nothing."""
    if path.is_dir():
        raise InputError(f"{path} is a folder; give a file's name")
    if path.is_file() and not force:
        raise InputError(f"{path} exists; choose another name, or pass --force to replace it")
    check_writable(path)
    return path


def claim_robot_file(path: Path, force: bool) -> Path:
    if path.suffix.lower() not in (".yaml", ".yml"):
        raise InputError(f"{path}: end a robot file's name in .yaml")
    return claim_file(path, force)


def claim_figure(path: Path, force: bool) -> Path:
    """The same for a plot, whose format follows from its name."""
    if path.suffix.lower() not in (".png", ".svg", ".pdf", ".jpg", ".jpeg"):
        raise InputError(f"{path}: end a plot's name in .png, .svg, .pdf or .jpg")
    return claim_file(path, force)


def save_figure(figure: "Figure", path: Path, dpi: int) -> None:
    with whole_file(path) as draft:
        figure.savefig(draft, dpi=dpi)


@contextmanager
def csv_readers(path: Path | None, force: bool) -> Iterator[list["Reader"]]:
    """The reader that saves a run's history in `path`, if there is one. What is not known is left empty."""
    if path is None:
        yield []
        return
    with whole_file(claim_file(path, force)) as draft, draft.open("w", newline="", encoding="utf-8") as file:
        table, is_first = csv.writer(file), [True]

        def write(piece: "Series") -> None:
            table.writerows([piece] if is_first and is_first.pop() else [])
            table.writerows([f"{x:.9g}" if x == x else "" for x in row] for row in piece.rows.tolist())

        yield [write]


def answer_of(result: Any) -> dict[str, Any]:
    """A run's result without its history."""
    return {key: value for key, value in asdict(replace(result, series=None)).items() if key != "series"}


def claim_folder(path: Path, force: bool) -> Path:
    """The same for a folder of results, which may exist if it is empty."""
    if path.exists() and not path.is_dir():
        raise InputError(f"{path} is a file; give a folder's name")
    if path.exists() and any(path.iterdir()) and not force:
        raise InputError(
            f"{path} is not empty; choose another folder, or pass --force to replace its results"
        )
    check_writable(path / "results")
    return path


@contextmanager
def results_folder(path: Path, force: bool, stale: Iterable[str] = ()) -> Iterator[Path]:
    """Claims `path`, and yields an empty folder whose files all move into it when the block ends.

    `path` never holds a mix of two runs. `stale` has glob patterns for the files that an earlier run may have
    left and this one might not write; they go, and the user's other files stay. If the block fails or is
    interrupted, a folder that held files stays as it was, and an empty one gets what was written so far.
    """
    was_empty = not any(claim_folder(path, force).iterdir())
    with scratch_folder(path) as draft:
        try:
            yield draft
        except BaseException:
            if was_empty:
                _exchange(draft, path, ())
            raise
        _exchange(draft, path, stale)


def _exchange(draft: Path, folder: Path, stale: Iterable[str]) -> None:
    """Move the old results out and the new ones in, or else put everything back."""
    new = [file.name for file in draft.iterdir()]
    old = {*new, *(file.name for pattern in stale for file in folder.glob(pattern))}
    with scratch_folder(folder) as aside:
        moves = [(folder / name, aside / name) for name in old if (folder / name).is_file()]
        moves += [(draft / name, folder / name) for name in new]
        try:
            for source, target in moves:
                source.replace(target)
        except BaseException:
            for source, target in reversed(moves):
                if target.exists() and not source.exists():
                    target.replace(source)
            raise
