"""Copies an object that runs kernels, so that the copy goes on to the same bits.

`copy.deepcopy` would part an array from its views, and leave closures and bound kernels working on the original.
Pickle lets each of those be rebuilt, so the copy is made by pickling within the process.
"""

import ctypes
import io
import pickle
from functools import partial
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any, TypeVar

import numpy as np
from numba.core.dispatcher import Dispatcher
from numpy.lib.array_utils import byte_bounds
from pydantic import BaseModel

from bathypod.base.compiled import Bound, bind

Thing = TypeVar("Thing")


def working_copy(thing: Thing, *unchanging: type) -> Thing:
    """Returns an independent copy. It shares only code, settings, and objects of the `unchanging` types."""
    file = io.BytesIO()
    (writer := _Writer(file, unchanging)).dump(thing)
    return _Reader(io.BytesIO(file.getvalue()), writer.ready).load()


class _Writer(pickle.Pickler):
    def __init__(self, file: io.BytesIO, unchanging: tuple[type, ...]) -> None:
        super().__init__(file)
        self._shared = (type, CodeType, ModuleType, Dispatcher, BaseModel, *unchanging)
        self.ready: dict[int, tuple[Any, Any]] = {}
        """By its id, each object that is not pickled and what stands for it in the copy."""
        self._memory: dict[int, np.ndarray] = {}

    def persistent_id(self, thing: Any) -> int | None:
        if id(thing) not in self.ready:
            if isinstance(thing, self._shared) or (isinstance(thing, FunctionType) and not thing.__closure__):
                self.ready[id(thing)] = thing, thing
            elif type(thing) in (np.ndarray, np.void) and not thing.dtype.hasobject:
                self.ready[id(thing)] = thing, self._view(thing)
            else:
                return None
        return id(thing)

    def reducer_override(self, thing: Any) -> Any:
        if isinstance(thing, Bound):
            return partial(bind, thing.kernel, then=thing.then, nogil=thing.nogil), thing.arguments
        if isinstance(thing, FunctionType):
            self.ready[id(thing.__globals__)] = thing.__globals__, thing.__globals__
            parts = thing.__code__, thing.__globals__, None, thing.__defaults__, thing.__closure__
            return FunctionType, parts
        if isinstance(thing, CellType):
            return CellType, (), (None, {"cell_contents": thing.cell_contents})
        return NotImplemented

    def _view(self, array: Any) -> Any:
        """Returns the same view of a copy of the memory that an array or a record lies in."""
        if isinstance(array, np.void):
            return self._view(np.frombuffer(array, array.dtype))[0]
        owner = behind = array
        while (behind := getattr(behind, "base", None)) is not None:
            owner = behind if isinstance(behind, np.ndarray) else owner
        if not (owner.flags.writeable and array.size):
            return array
        start, end = byte_bounds(owner)
        if start not in self._memory:
            self._memory[start] = np.frombuffer(ctypes.string_at(start, end - start), np.uint8).copy()
        offset = array.ctypes.data - start
        view = np.ndarray(array.shape, array.dtype, self._memory[start], offset, array.strides)
        view.flags.writeable = array.flags.writeable
        return view


class _Reader(pickle.Unpickler):
    def __init__(self, file: io.BytesIO, ready: dict[int, tuple[Any, Any]]) -> None:
        super().__init__(file)
        self._ready = ready

    def persistent_load(self, key: int) -> Any:
        return self._ready[key][1]
