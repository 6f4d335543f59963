"""Writes files whole or not at all, so that a full disk or Ctrl-C never costs the file that was there."""

import csv
import json
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from bathypod.errors import InputError


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """Yields a path of the same name to write to. That file becomes `path` if the block ends well.

    A link is written through, and a file that is replaced keeps its permissions.
    """
    with _naming(path):
        if _is_stream(path):
            yield path
            return
        target = path.resolve()
        with scratch_folder(target.parent) as folder:
            draft = folder / path.name
            yield draft
            with draft.open("r+b") as file:
                os.fsync(file.fileno())  # Some file systems report a full disk only now.
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)


def write_text(path: Path, text: str) -> None:
    """Save UTF-8 text through `whole_file`."""
    with whole_file(path) as draft:
        draft.write_text(text, encoding="utf-8")


def write_table(path: Path, headings: Iterable[str], rows: Iterable[Iterable[Any]]) -> None:
    """Save a CSV file through `whole_file`."""
    with whole_file(path) as draft, draft.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(headings)
        writer.writerows(map(cell, row) for row in rows)


def cell(value: Any) -> Any:
    """A spreadsheet must not take a name for a formula, even one that starts a new cell at each semicolon."""
    if isinstance(value, str):
        return re.sub(r"(^|[;\t\r\n])(?=[-=+@])", r"\1'", value)
    if isinstance(value, list | dict):
        return cell(json.dumps(value)) if value else None
    return value


def check_writable(path: Path) -> None:
    """Make the folder of `path`, and refuse now what could not be saved there after long work."""
    with _naming(path):
        if path.exists() and not os.access(path, os.W_OK):
            raise PermissionError("it is read-only")
        if not _is_stream(path):
            folder = path.resolve().parent
            folder.mkdir(parents=True, exist_ok=True)
            with scratch_folder(folder) as trial:
                (trial / path.name).write_bytes(b"\n")


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """A passing folder in `parent`. It is on the same file system, so a move out of it is one step."""
    with TemporaryDirectory(prefix=".unfinished-", dir=parent) as folder:
        yield Path(folder)


def _is_stream(path: Path) -> bool:
    """Such as /dev/stdout or a pipe, which holds nothing to lose and must not be replaced."""
    return path.exists() and not (path.is_file() or path.is_dir())


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from None
