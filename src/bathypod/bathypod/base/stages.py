"""Runs a loop that is written once, as a list of stages, at the speed of its kernels."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numba
import numpy as np
from numba.extending import intrinsic

from bathypod.base.compiled import Bound, bind, kernel
from bathypod.base.records import Indices


class Stage(NamedTuple):
    """A piece of a loop: a bound kernel that returns whether `python` must follow it, or only one of the two."""

    kernel: Bound | None = None
    python: Callable[[], object] | None = None


def run_once(stages: Sequence[Stage]) -> None:
    for compiled, python in stages:
        if (compiled is None or compiled()) and python:
            python()


def repeater(stages: Sequence[Stage], is_over: Bound) -> Callable[[], None]:
    """What repeats the stages until `is_over`. It passes from kernel to kernel without coming back to Python."""
    return _Repeater(stages, is_over)


class _Repeater:
    def __init__(self, stages: Sequence[Stage], is_over: Bound) -> None:
        self._stages, self._is_over = stages, is_over
        kernels = [*(stage.kernel for stage in stages), is_over]
        self._run_from = bind(
            _run_from, np.array([(k.code, *k.args) if k else (0, 0) for k in kernels]), then=(0,)
        )

    def __call__(self) -> None:
        at, stages, run_from = -1, self._stages, self._run_from
        while (at := run_from(at + 1)) < len(stages):
            if python := stages[at].python:
                python()

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy must find its own kernels' addresses."""
        return _Repeater, (self._stages, self._is_over)


@kernel
def _run_from(kernels: Indices, at: int) -> int:
    """Each row is a kernel's code and the address of its arguments. Returns the first that says True."""
    while kernels[at, 0] and not _call(kernels[at, 0], kernels[at, 1]):
        at = at + 1 if at + 1 < len(kernels) else 0
    return at


@intrinsic  # type: ignore[untyped-decorator]
def _call(_: object, code: object, address: object) -> tuple[object, object]:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        shape = signature.return_type, signature.args[1:]
        function = builder.inttoptr(arguments[0], context.call_conv.get_function_type(*shape).as_pointer())
        return context.call_conv.call_function(builder, function, *shape, arguments[1:])[1]

    return numba.boolean(numba.intp, numba.intp), emit
