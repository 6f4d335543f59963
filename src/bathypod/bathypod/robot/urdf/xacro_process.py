"""Expands one xacro file, in a process of its own: its macros and Python can ask for any time and memory.

It reads the file's path and arguments as JSON, and writes the URDF with the files and the
environment variables that went into it, or an error.
"""

import io
import json
import os
import resource
import sys
from collections import UserDict
from collections.abc import Mapping
from contextlib import redirect_stdout, suppress
from itertools import count
from pathlib import Path
from typing import Any

import xacro
from xacro import substitution_args

from bathypod.base.errors import InputError, suggest
from bathypod.robot.urdf.packages import find_package

MAX_ELEMENTS = 20_000
MAX_MEMORY = 512 * 2**20
MAX_SECONDS = 10
"""The limit on the processor's time."""


class _Watched(UserDict[str, str]):
    """A mapping that keeps the names that it is asked for."""

    def __init__(self, given: Mapping[str, str]) -> None:
        super().__init__(given)
        self.asked: set[str] = set()

    def __contains__(self, name: object) -> bool:
        self.asked.add(str(name))
        return name in self.data

    def __getitem__(self, name: str) -> str:
        self.asked.add(name)
        return super().__getitem__(name)


class _Arguments(_Watched):
    def __missing__(self, name: str) -> str:
        raise InputError(f"it needs the argument '{name}'; give it with the override xacro_args.{name}=VALUE")


def _expand(path: Path, given: dict[str, str]) -> str:
    arguments, elements, evaluate = _Arguments(given), count(), xacro.eval_all

    def counted(*context: Any) -> None:
        if next(elements) > MAX_ELEMENTS:
            raise InputError(f"it expands to more than the limit of {MAX_ELEMENTS} elements")
        evaluate(*context)

    # xacro has no hooks for these, and its own search needs ROS and a package that is built and sourced.
    xacro.eval_all = counted
    substitution_args._eval_find = lambda package: str(find_package(package, path.parent))
    xacro.init_stacks(str(path))
    document = xacro.parse(io.BytesIO(path.read_bytes().lstrip()))  # As bytes, so that its encoding counts.
    xacro.process_doc(document, mappings=arguments)
    for name in given.keys() - arguments.asked:
        raise InputError(f"it takes no argument '{name}'; {suggest(name, sorted(arguments.asked))}")
    return document.documentElement.toxml()


def _reason(error: BaseException) -> str:
    """Returns the cause of an error, which xacro wraps in errors of its own."""
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, InputError):
            return str(cause)
        if isinstance(cause, OSError):
            return f"{cause.filename}: {cause.strerror}"
        if isinstance(cause, MemoryError):
            return f"its expansion needs more than the limit of {MAX_MEMORY // 2**20} MiB of memory"
        if isinstance(cause, RecursionError):
            return "a macro or an include uses itself without end, or they nest too deeply"
        cause = cause.__context__
    return " ".join(str(error).split())


def main() -> None:
    """Answers one request, within the limits."""
    for limit, most in (
        (resource.RLIMIT_AS, MAX_MEMORY),
        (resource.RLIMIT_CPU, MAX_SECONDS),
        (resource.RLIMIT_CORE, 0),
    ):
        with suppress(ValueError):  # A lower cap is already in force.
            resource.setrlimit(limit, (most, most))
    path, arguments = json.load(sys.stdin)
    os.environ = variables = _Watched(os.environ)  # type: ignore[assignment]
    try:
        with redirect_stdout(sys.stderr):
            urdf = _expand(Path(path), arguments)
        answer = json.dumps({"urdf": urdf, "includes": xacro.all_includes, "variables": [*variables.asked]})
    except Exception as error:  # An expression can raise anything.
        answer = json.dumps({"error": _reason(error)})
    print(answer)


if __name__ == "__main__":
    main()
