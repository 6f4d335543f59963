"""What each command and function costs, on a small input and on one ten times the usual size.

    python benchmarks/commands.py [NAME ...]

It times the cases whose names contain any NAME, or else all of them. Times are CPU seconds, those of worker processes
included. A command's include starting Python. Each case is first run once untimed, so that its kernels are compiled.
"""

import os
import shlex
import subprocess
import sys
from collections.abc import Callable
from contextlib import chdir
from functools import partial
from tempfile import TemporaryDirectory
from typing import NamedTuple

import bathypod

Work = Callable[[], object]


class Case(NamedTuple):
    """One row of the table."""

    name: str
    unit: str
    """What the two sizes count."""
    small: int
    large: int
    prepare: Callable[[int], Work]
    """Makes an input of the given size, in an empty working folder, and returns the work to time."""


def command(line: str) -> Callable[[int], Work]:
    """Prepare to run `bathypod LINE` in a process of its own, with the size in place of `{size}`."""

    def prepare(size: int) -> Work:
        words = [sys.executable, "-m", "bathypod", *shlex.split(line.replace("{size}", str(size)))]
        return partial(subprocess.run, words, check=True, capture_output=True)

    return prepare


def walk(seconds: int) -> Work:
    return partial(bathypod.walk, bathypod.load_robot("motor"), duration=seconds)


CASES = [
    Case("walk()", "s", 10, 300, walk),
    Case("bathypod walk", "s", 10, 300, command("walk motor --duration {size}")),
]


def cpu_seconds(case: Case, size: int) -> float:
    with TemporaryDirectory() as folder, chdir(folder):
        work = case.prepare(size)
        start = sum(os.times()[:4])
        work()
        return sum(os.times()[:4]) - start


def main(names: list[str]) -> None:
    print("| | small input | CPU s | large input | CPU s |\n|---|---|---|---|---|")
    for case in CASES:
        if not names or any(name in case.name for name in names):
            cpu_seconds(case, case.small)
            cells = [
                f"{size} {case.unit} | {cpu_seconds(case, size):.2f}" for size in (case.small, case.large)
            ]
            print(f"| `{case.name}` | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
