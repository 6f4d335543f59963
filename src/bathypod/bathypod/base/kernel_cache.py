"""Keeps compiled code on disk, under a digest of all that decides it.

Numba's own cache watches only a function's file. It would run old physics after a change to an imported function or
constant, and compile again after a change to a comment. Here a change recompiles only the kernels that it affects.
"""

import hashlib
import inspect
import logging
import pickle
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache
from numbers import Number
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from filelock import FileLock
from numba.core.dispatcher import Dispatcher
from numba.core.extending import _Intrinsic
from platformdirs import user_cache_path

Code = TypeVar("Code")

_PATIENCE = 300.0
"""Seconds. A process that takes longer over one kernel has probably been suspended."""


def name_of(function: Callable[..., Any], *details: object) -> str:
    """Return a name for a function's code, which changes with that code and with any of the `details`."""
    text = repr((_digest(function), _describe(details)))
    return f"{function.__module__}.{function.__name__}.{hashlib.sha256(text.encode()).hexdigest()[:24]}"


def cached(name: str, build: Callable[[], Code]) -> Code:
    """Return what is stored under this name, or else build it and store it. Other processes wait for that."""
    file = Path(numba.config.CACHE_DIR or user_cache_path("bathypod")) / "kernels" / name
    with ExitStack() as held:
        with suppress(OSError):  # With nowhere to write, it is compiled at each start.
            held.enter_context(FileLock(file.parent / "locks" / name, timeout=_PATIENCE))
        with suppress(Exception):  # Unpickling a damaged file can raise almost anything.
            checksum, content = pickle.loads(file.read_bytes())
            if hashlib.sha256(content).digest() == checksum:
                return cast("Code", pickle.loads(content))
        _announce_compiling()
        code = build()
        with suppress(OSError, pickle.PicklingError, AttributeError):  # The last two are a local class's.
            content = pickle.dumps(code)
            file.write_bytes(pickle.dumps((hashlib.sha256(content).digest(), content)))
        return code


@cache
def _announce_compiling() -> None:
    logging.getLogger("bathypod").warning("Compiling. This is needed only once, and can take a minute.")


@cache
def _digest(function: Callable[..., Any]) -> str:
    """Digest a function and all that it uses, however indirectly, but not their comments or line numbers."""
    texts, waiting = {}, [function]
    while waiting:
        if (each := waiting.pop()) not in texts:
            texts[each], callees = _read_function(each)
            waiting += callees
    return hashlib.sha256(repr(list(texts.values())).encode()).hexdigest()


@cache
def _read_function(function: Callable[..., Any]) -> tuple[str, list[Callable[..., Any]]]:
    """Return a function's bytecode and the values that it uses, as text, and the functions among those values."""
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
    """Put a value that a kernel uses, or a Numba type, in a form that is the same in every process."""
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
    is_plain = isinstance(value, Number | np.generic | np.dtype | str)
    return value if is_plain else getattr(value, "__name__", None)
