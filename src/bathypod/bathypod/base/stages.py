"""Runs a loop that is written once, as a list of stages, at the speed of its kernels."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from bathypod.base.compiled import Bound, bind, call, kernel
from bathypod.base.records import Indices


class Stage(NamedTuple):
    """A piece of a loop: a bound kernel that returns whether `python` must follow it, or only one of the two."""

    kernel: Bound | None = None
    python: Callable[[], object] | None = None


def run_once(stages: Sequence[Stage]) -> None:
    """Run each stage in turn, from Python."""
    for compiled, python in stages:
        if (compiled is None or compiled()) and python:
            python()


def repeater(stages: Sequence[Stage], is_over: Bound | None = None) -> Callable[[], None]:
    """Return what runs the stages, once or until `is_over`. Other threads may run until it needs Python."""
    stages, running = [*stages, Stage(is_over)], np.zeros(1, np.int64)
    run_from = bind(_run_from, [stage.kernel for stage in stages], running, then=(0,), nogil=True)

    def run() -> None:
        at = -1
        while True:
            try:
                at = run_from(at + 1)
            except Exception as error:  # Compiled code leaves no traceback.
                if culprit := stages[running[0]].kernel:
                    name = culprit.kernel.__name__
                    error.add_note(f"It was raised in {name}. NUMBA_DISABLE_JIT=1 shows the line.")
                raise
            if at == len(stages) - 1:
                return
            if python := stages[at].python:
                python()

    return run


@kernel
def _run_from(kernels: list[Bound | None], running: Indices, at: int) -> int:
    """Go round the kernels from this one, and return the first that says True."""
    while True:
        running[0] = at
        if call(kernels[at]):
            return at
        at = at + 1 if at + 1 < len(kernels) else 0
