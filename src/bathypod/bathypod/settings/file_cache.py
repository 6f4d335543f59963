"""Keeps what was worked out from a user's files for as long as those files stay the same.

A sweep or a search builds nearly the same robot thousands of times, and a notebook edits its URDF between loads.
"""

import os
from collections.abc import Callable, Hashable
from contextlib import suppress
from contextvars import ContextVar
from functools import lru_cache, wraps
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Answer = TypeVar("Answer")

_COMPARED_BYTES = 64 * 1024
"""How much of a file is compared. A short one can be saved twice within one tick of the file system's clock."""

_sources: ContextVar[dict[Path | str, object]] = ContextVar("sources")


def depend_on(*sources: Path | str) -> None:
    """Ties the answers that are being worked out to these files, or to environment variables of these names."""
    _sources.get({}).update({source: _state(source) for source in sources})


def cached_while_unchanged(
    most: int, key: Callable[..., Hashable]
) -> Callable[[Callable[Arguments, Answer]], Callable[Arguments, Answer]]:
    """Caches a function's `most` latest answers by the `key` of its arguments, and by all that it `depend_on`s."""

    def decorate(function: Callable[Arguments, Answer]) -> Callable[Arguments, Answer]:
        entries: Callable[[Hashable], list[Any]] = lru_cache(most)(lambda _: [])

        @wraps(function)
        def cached(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Answer:
            entry = entries(key(*arguments, **keywords))
            if not entry or any(_state(source) != state for source, state in entry[1].items()):
                outer = _sources.set({})
                try:
                    entry[:] = function(*arguments, **keywords), _sources.get()
                finally:
                    _sources.reset(outer)
            _sources.get({}).update(entry[1])
            return entry[0]

        return cached

    return decorate


def _state(source: Path | str) -> object:
    """Returns what changes when a source does. A file is opened, which also protects it as a command's input."""
    if isinstance(source, str):
        return os.environ.get(source)
    with suppress(OSError):
        if source.is_file():
            with source.open("rb") as file:
                status = os.fstat(file.fileno())  # A copy can keep a file's mtime, but not its ctime.
                return status.st_size, status.st_mtime_ns, status.st_ctime_ns, file.read(_COMPARED_BYTES)
    return None
