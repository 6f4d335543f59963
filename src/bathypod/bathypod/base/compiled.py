"""Compiles our kernels with Numba, caches them safely, and calls them cheaply.

Numba's disk cache watches only a kernel's own file, and would run old physics after a change to a
function or constant that the kernel imports. So each kernel is stored under a digest of its own bytecode and of
every kernel and constant that it uses, however indirectly. A change recompiles only the kernels that it affects.

This and `stages` use inner parts of Numba, so its version is bounded, and test_compiled.py would notice a change.
"""

import hashlib
import inspect
import logging
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from numbers import Number
from pathlib import Path
from typing import Any, TypeVar

import numba
import numpy as np
from filelock import FileLock
from llvmlite import ir
from numba.core import caching
from numba.core.dispatcher import Dispatcher
from numba.core.extending import _Intrinsic
from numba.extending import NativeValue, intrinsic, models, register_model, unbox
from platformdirs import user_cache_path

Function = TypeVar("Function", bound=Callable[..., Any])

_IMPORT = re.compile(r"^from (bathypod[\w.]*) import (\([^)]*\)|.*)|^import (bathypod[\w.]*)", re.MULTILINE)
_ENTRY_POINTS: dict[object, tuple[Any, Any, int, int]] = {}
_SOURCE_ROOT = Path(__file__).parents[2]


def kernel(function: Function) -> Function:
    """Compile a function that allocates no arrays.

    Such a kernel needs no reference counting, which otherwise costs more than a robot's arithmetic.
    """
    return _compile(function, _nrt=False)


def inlined(function: Function) -> Function:
    """A kernel that costs less than calling it would, as when a large tuple of arrays must be copied for that."""
    return _compile(function, _nrt=False, forceinline=True)


def allocating_kernel(function: Function) -> Function:
    """Compile a function that creates or returns arrays."""
    return _compile(function, _nrt=True)


@intrinsic  # type: ignore[untyped-decorator]
def fused(_: object, a: object, b: object, c: object) -> tuple[object, object]:
    """a b + c in one instruction, for use inside kernels.

    Numba's fastmath would find these itself, but differently in fresh and in cached code, so that one input
    would no longer give one output.
    """

    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        double = arguments[0].type
        kind = ir.FunctionType(double, [double] * 3)
        return builder.call(builder.module.declare_intrinsic("llvm.fmuladd", [double], kind), arguments)

    return numba.float64(numba.float64, numba.float64, numba.float64), emit


class Bound(partial[Any]):
    """A kernel with its first arguments fixed. It keeps them alive, and knows its own machine code."""

    kernel: Any
    arguments: tuple[object, ...]
    then: tuple[float, ...]
    memory: np.ndarray
    code: int

    def __deepcopy__(self, _: object) -> "Bound":
        raise TypeError("a copy would work on the original's arrays; its owner needs `copying.working_copy`")


def bind(function: Any, *arguments: object, then: tuple[float, ...] = ()) -> Bound:
    """Fix a kernel's first arguments. It then takes up to three numbers, like those in `then`.

    Numba converts every array at every call, which for a few dozen outlasts the call. Here that is done once.
    """
    key = function, _fingerprint(arguments), _fingerprint(then)
    if key not in _ENTRY_POINTS:
        _ENTRY_POINTS[key] = _entry_points(function, numba.typeof(arguments), numba.typeof(then))
    pack, call, size, code = _ENTRY_POINTS[key]
    memory = np.empty(size, np.uint8)
    pack(memory.ctypes.data, arguments)
    bound = Bound(call, memory.ctypes.data)
    bound.kernel, bound.arguments, bound.then, bound.memory, bound.code = (
        function,
        arguments,
        then,
        memory,
        code,
    )
    return bound


class _Address(numba.types.CPointer):  # type: ignore[misc]
    """A pointer that Python passes as a number."""


@register_model(_Address)
class _AddressModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: _Address) -> None:
        super().__init__(manager, kind, manager.lookup(kind.dtype).get_value_type().as_pointer())


@unbox(_Address)  # type: ignore[untyped-decorator]
def _unbox_address(kind: _Address, number: Any, c: Any) -> Any:
    return NativeValue(c.builder.bitcast(c.pyapi.long_as_voidptr(number), c.context.get_value_type(kind)))


def _entry_points(function: Any, fixed: Any, rest: Any) -> tuple[Any, Any, int, int]:
    """What stores arguments of the `fixed` types, what calls with them, their size, and that caller's code."""

    def pack(address: Any, arguments: Any) -> None:
        address[0] = arguments

    call = (
        lambda address: function(*address[0]),
        lambda address, a: function(*(address[0] + (a,))),
        lambda address, a, b: function(*(address[0] + (a, b))),
        lambda address, a, b, c: function(*(address[0] + (a, b, c))),
    )[len(rest)]
    results: list[Any] = []
    for entry, more, allocates in ((pack, [fixed], False), (call, rest, function.targetoptions["_nrt"])):
        entry.__module__, entry.__qualname__ = function.__module__, f"{function.__name__}_{len(results)}"
        dispatcher = numba.njit(error_model="numpy", no_cfunc_wrapper=True, _nrt=allocates)(entry)
        dispatcher._cache = function._cache  # Their signatures keep them apart.
        dispatcher.compile((_Address(fixed), *more))
        results += dispatcher.overloads.values()
    packer, caller = results
    size = caller.target_context.get_abi_sizeof(caller.target_context.get_value_type(fixed))
    code = caller.library.get_pointer_to_function(caller.fndesc.llvm_func_name)
    return packer.entry_point, caller.entry_point, size, code


def _fingerprint(value: object) -> object:
    """What decides its Numba type, which is slow to work out and to compare."""
    if isinstance(value, np.ndarray):
        flags = value.flags
        return value.dtype, value.ndim, flags.c_contiguous, flags.f_contiguous, flags.aligned, flags.writeable
    return (type(value), *map(_fingerprint, value)) if isinstance(value, tuple) else type(value)


def source_hash(module: str, root: Path = _SOURCE_ROOT) -> str:
    """A hash of a module's source and of all Bathypod source that it imports."""
    sources: dict[str, str] = {}
    waiting = [module]
    while waiting:
        name = waiting.pop()
        if name not in sources:
            sources[name], imports = _read_module(name, root)
            waiting += imports
    return hashlib.sha256(repr(sorted(sources.items())).encode()).hexdigest()[:16]


@cache
def _read_module(name: str, root: Path) -> tuple[str, list[str]]:
    """A module's text and the names that it imports; nothing for a name that is no module."""
    stem = root.joinpath(*name.split("."))
    files = [path for path in (stem.with_suffix(".py"), stem / "__init__.py") if path.is_file()]
    text = files[0].read_text(encoding="utf-8") if files else ""
    imports = []
    for package, members, whole in _IMPORT.findall(text):
        imports += [package or whole, *(f"{package}.{member}" for member in re.findall(r"\w+", members))]
    return text, imports


@cache
def _digest(function: Callable[..., Any]) -> str:
    """A digest of all that decides a function's machine code, which leaves out its comments and its line numbers."""
    parts, waiting = {}, [function]
    while waiting:
        if (each := waiting.pop()) not in parts:
            parts[each], callees = _read_function(each)
            waiting += callees
    return hashlib.sha256(repr(list(parts.values())).encode()).hexdigest()


@cache
def _read_function(function: Callable[..., Any]) -> tuple[str, list[Callable[..., Any]]]:
    """A function's bytecode and the values that it uses, as text; and the kernels among those values."""
    codes, text = [function.__code__], []
    for code in codes:
        codes += filter(inspect.iscode, code.co_consts)
        constants = [each is function.__doc__ or inspect.iscode(each) or each for each in code.co_consts]
        text.append((code.co_code, code.co_names, code.co_varnames, constants))
    names = [name for code in codes for name in code.co_names]
    used = [*map(function.__globals__.get, names), *(function.__defaults__ or ())]
    used += [cell.cell_contents for cell in function.__closure__ or ()]
    modules = [each for each in used if inspect.ismodule(each) and each.__name__.startswith("bathypod")]
    used += [getattr(module, name, None) for module in modules for name in names]
    callees = [inspect.unwrap(each) for each in used if isinstance(each, Dispatcher | _Intrinsic)]
    return repr((text, _describe(used))), callees


def _describe(value: Any) -> object:
    """A value that a kernel uses, or the Numba type of an argument, in a form that is the same in every process."""
    if isinstance(value, numba.types.Type):
        members = value.types if isinstance(value, numba.types.BaseTuple) else [getattr(value, "dtype", None)]
        return value.name, _describe([getattr(value, "instance_class", None), *members])
    if isinstance(value, tuple | list):
        return _describe(type(value)), [_describe(each) for each in value]
    if isinstance(value, np.ndarray):
        return value.dtype, value.tolist()
    if inspect.isclass(value):
        return value.__module__, value.__name__, getattr(value, "_fields", None)
    if isinstance(value, Dispatcher):
        return value.__module__, value.py_func.__name__, sorted(value.targetoptions.items())
    return (
        value if isinstance(value, Number | np.generic | np.dtype | str) else getattr(value, "__name__", None)
    )


def _cache_folder(module: str) -> str:
    return str(Path(numba.config.CACHE_DIR or user_cache_path("bathypod")) / module)


@cache
def _announce_compiling() -> None:
    logging.getLogger("bathypod").warning(
        "Compiling. This is needed only once, and can take a minute or two."
    )


class _Locator(caching.UserWideCacheLocator):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any], file: str) -> None:
        super().__init__(function, file)
        self._cache_path = _cache_folder(function.__module__)

    def get_source_stamp(self) -> None:
        """The digest says it all, so a checkout and its installed copy share one cache."""

    def get_disambiguator(self) -> str:
        """Numba would put the line number into the file's name."""
        return "kernel"


class _CacheImpl(caching.CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes = (_Locator,)


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    _impl_class = _CacheImpl

    def __init__(self, function: Callable[..., Any], options: dict[str, bool]) -> None:
        super().__init__(function)
        self._options = options

    def _index_key(self, signature: object, codegen: Any) -> str:
        code = [_digest(each) for each in (self._py_func, _compile, _entry_points)]
        parts = code, self._options, _describe(signature), codegen.magic_tuple()
        return hashlib.sha256(repr(parts).encode()).hexdigest()

    def load_overload(self, signature: object, context: object) -> object:
        with suppress(Exception):  # Unpickling a damaged file can raise almost anything.
            if (result := super().load_overload(signature, context)) is not None:
                return result
        _announce_compiling()
        return None

    def save_overload(self, signature: object, result: object) -> None:
        """Numba numbers its files without a lock, so two processes could swap two signatures' code."""
        with suppress(OSError), FileLock(f"{self.cache_path}/lock"):  # On a full disk it stays unsaved.
            try:
                super().save_overload(signature, result)
            except Exception:  # The index is damaged, so start another.
                self.flush()
                super().save_overload(signature, result)


def _compile(function: Function, **options: bool) -> Function:
    dispatcher = numba.njit(error_model="numpy", no_cfunc_wrapper=True, **options)(function)
    with suppress(RuntimeError):  # Nowhere to write: it compiles at each start.
        dispatcher._cache = _Cache(function, options)
    return dispatcher
