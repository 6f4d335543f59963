"""Writes files so that nothing is lost: whole or not at all, and never over what the same command has read."""

import csv
import json
import os
import re
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from bathypod.base.errors import InputError


@dataclass
class _Uses:
    """The files that one command uses. One that exists goes by its `_identity`."""

    read: set[object] = field(default_factory=set)
    updated: set[object] = field(default_factory=set)
    outputs: set[Path] = field(default_factory=set)


_commands: list[_Uses] = []


@contextmanager
def protected_inputs() -> Iterator[None]:
    """In this block, a file that Python has opened for reading cannot be written, by any of its names.

    That covers files which no option names, such as a mesh, an included xacro or a controller's weights.
    """
    _watch_reads()
    _commands.append(_Uses())
    try:
        yield
    finally:
        _commands.pop()


def note_input(path: str | Path) -> None:
    """Protect a file that a compiled library reads, which Python does not see."""
    for uses in _commands:
        uses.read.add(_identity(path))


def allow_update(path: Path) -> None:
    """Let the command write a file that it reads, since it is documented to update that in place."""
    for uses in _commands:
        uses.updated.add(_identity(path))


def note_output(path: Path) -> None:
    """Refuse an output that is an input, or another output too."""
    refuse_input(path)
    for uses in _commands:
        if path.resolve() in uses.outputs and not _is_stream(path):
            raise InputError(f"{path} is named for two of the outputs; give each a name of its own")
        uses.outputs.add(path.resolve())


def refuse_input(path: Path) -> None:
    """Raise if to replace or remove `path` would cost the command one of its inputs."""
    if path.is_file() and any(_identity(path) in uses.read - uses.updated for uses in _commands):
        raise InputError(f"{path} is an input of this command, so it is not replaced; choose another name")


@cache
def _watch_reads() -> None:
    def hear(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and arguments[2] & os.O_ACCMODE == os.O_RDONLY:
            note_input(arguments[0])

    sys.addaudithook(hear)


def _identity(path: str | Path) -> object:
    """Identify a file through any link. Its time tells it from a deleted one whose number it has taken."""
    with suppress(OSError, ValueError):
        status = os.stat(path)  # noqa: PTH116, since `open` also takes bytes and descriptors.
        return status.st_dev, status.st_ino, status.st_mtime_ns
    return None


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """Yield a path of the same name to write to. That file becomes `path` if the block ends well.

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
            refuse_input(path)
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
    """Escape a value, so that no spreadsheet takes it for a formula, even one that splits it at each semicolon."""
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
    """Yield a temporary folder in `parent`. It is on the same file system, so a move out of it is one step."""
    with TemporaryDirectory(prefix=".unfinished-", dir=parent) as folder:
        yield Path(folder)


def _is_stream(path: Path) -> bool:
    """Say whether it is a pipe or a device such as /dev/stdout, which holds nothing and must not be replaced."""
    return path.exists() and not (path.is_file() or path.is_dir())


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from None
