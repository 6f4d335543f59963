"""Marks functions as kernels, and fixes their arguments so that they are cheap to call.

With NUMBA_DISABLE_JIT=1 a kernel is the plain function, and a debugger can step through it. With NUMBA_BOUNDSCHECK=1
an index that is out of range raises an error.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import cache, lru_cache, partial
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from bathypod.base.linking import Kernel, LinkedProgram
from bathypod.base.packing import pack

Function = TypeVar("Function", bound=Callable[..., Any])

_PROGRAMS: dict[object, LinkedProgram] = {}


def kernel(function: Function) -> Function:
    """Compile a function that allocates no arrays.

    Such a kernel needs no reference counting, which otherwise costs more than a robot's arithmetic.
    """
    return _compile(function, _nrt=False)


def inlined(function: Function) -> Function:
    """Compile a kernel into each of its callers, because it costs less than calling it would."""
    return _compile(function, _nrt=False, forceinline=True)


def allocating_kernel(function: Function) -> Function:
    """Compile a function that creates or returns arrays."""
    return _compile(function, _nrt=True)


def uncached_kernel(function: Function) -> Function:
    """Compile in each process a function that calls a user's, which may depend on more than the cache can see."""
    return _compile(function, _nrt=True, is_cached=False)


def _compile(function: Function, **options: bool) -> Function:
    return function if numba.config.DISABLE_JIT else cast("Function", Kernel(function, **options))


class Bound(partial[Any]):
    """A kernel with its first arguments fixed. It keeps them alive, and knows its own machine code."""

    kernel: Any
    arguments: tuple[object, ...]
    then: tuple[float, ...]
    nogil: bool
    program: LinkedProgram
    memory: tuple[object, ...]

    def __deepcopy__(self, _: object) -> "Bound":
        raise TypeError("a copy would work on the original's arrays; its owner needs `copying.working_copy`")


def bind(function: Any, *arguments: object, then: tuple[float, ...] = (), nogil: bool = False) -> Bound:
    """Fix a kernel's first arguments. It then takes numbers like those in `then`, and with `nogil` lets threads run.

    Numba converts every array at every call, which for a few dozen outlasts the call. Here that is done once.
    An argument may be a list of other bound kernels, each of which the kernel can `call`.
    """
    return next(bind_each([function], *arguments, then=then, nogil=nogil))


def bind_each(
    functions: Iterable[Any], *arguments: object, then: tuple[float, ...] = (), nogil: bool = False
) -> Iterator[Bound]:
    """Bind several kernels to the same arguments, which are laid out only once."""
    if not numba.config.DISABLE_JIT:
        fixed = tuple(_addresses(each) if isinstance(each, list) else each for each in arguments)
        parts = [_laid_out(each) for each in fixed]
        memory = np.frombuffer(b"".join(words for words, _ in parts), np.int64)
        layout = *(kind for _, kind in parts), _fingerprint(then)
    for function in functions:
        if numba.config.DISABLE_JIT:
            bound = Bound(np.errstate(all="ignore")(function), *arguments)
        else:
            if not isinstance(function, Kernel):  # A plain `numba.njit` function.
                function = _adopted(function)
            if (program := _PROGRAMS.get((function, layout, nogil))) is None:
                kinds = (tuple(map(numba.typeof, each)) for each in (fixed, then))
                program = _PROGRAMS[function, layout, nogil] = function.program(*kinds, nogil)
            bound = Bound(program.entry_point, memory.ctypes.data)
            bound.program, bound.memory = program, (memory, fixed)
        bound.kernel, bound.arguments, bound.then, bound.nogil = function, arguments, then, nogil
        yield bound


def _laid_out(value: object) -> tuple[bytes, object]:
    """Return an argument's words and its fingerprint. A scene or a bus is bound to many kernels in a row."""
    entry = _recent(id(value)) if isinstance(value, tuple) else []
    if not entry:
        entry[:] = pack(value), _fingerprint(value), value  # While it is held, no other object has its id.
    return entry[0], entry[1]


@lru_cache(16)
def _recent(_identity: int) -> list[Any]:
    return []


@cache
def _adopted(function: Any) -> Any:
    return uncached_kernel(function.py_func)


def _addresses(kernels: list[Bound | None]) -> np.ndarray:
    """Return a row for each kernel, of its code's address and that of its arguments."""
    for each in filter(None, kernels):
        if each.then or not isinstance(each.program.signature.return_type, types.Boolean | types.NoneType):
            raise TypeError(
                f"{each.kernel.__name__} must take no more arguments, and return a bool or nothing"
            )
    rows = [(each.program.code, *each.args) if each else (0, 0) for each in kernels]
    return np.array(rows, np.int64).reshape(-1, 2)


def _fingerprint(value: object) -> object:
    """Return what decides a value's Numba type, which is slow to work out and to compare."""
    if isinstance(value, np.ndarray):
        flags = value.flags
        return value.dtype, value.ndim, flags.c_contiguous, flags.f_contiguous, flags.aligned, flags.writeable
    if isinstance(value, np.void):
        return value.dtype
    return (type(value), *map(_fingerprint, value)) if isinstance(value, tuple) else type(value)


@intrinsic  # type: ignore[untyped-decorator]
def _call_address(_: object, code: object, address: object) -> tuple[object, object]:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        shape = signature.return_type, signature.args[1:]
        function = builder.inttoptr(arguments[0], context.call_conv.get_function_type(*shape).as_pointer())
        status, answer = context.call_conv.call_function(builder, function, *shape, arguments[1:])
        with cgutils.if_unlikely(builder, status.is_error):
            context.call_conv.return_status_propagate(builder, status)
        return answer

    return numba.intp(numba.intp, numba.intp), emit  # A zeroed word has room for a bool, and for None.


@intrinsic  # type: ignore[untyped-decorator]
def _fused(_: object, a: object, b: object, c: object) -> tuple[object, object]:
    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        double = arguments[0].type
        kind = ir.FunctionType(double, [double] * 3)
        return builder.call(builder.module.declare_intrinsic("llvm.fmuladd", [double], kind), arguments)

    return numba.float64(numba.float64, numba.float64, numba.float64), emit


fused: Callable[[float, float, float], float] = (
    (lambda a, b, c: a * b + c) if numba.config.DISABLE_JIT else _fused
)
"""Inside a kernel, this gives a b + c in one instruction.

Numba's fastmath would find these itself, but would also reorder sums and assume that nothing is NaN.
"""


def _call_plainly(bound: Bound | None) -> bool:
    return bound is None or bool(bound())


@inlined
def _call_compiled(row: Any) -> bool:
    return not row[0] or _call_address(row[0], row[1]) != 0


call: Callable[[Bound | None], bool] = _call_plainly if numba.config.DISABLE_JIT else _call_compiled
"""Inside a kernel, this calls one of a list of bound kernels and returns its answer. None in its place says True."""
