"""Takes objects back to an earlier state in place, so that the kernels that are bound to their arrays stay valid."""

from collections import deque
from typing import Any

import numpy as np

_CONTAINERS = list, deque, dict, set


class Checkpoint:
    """It holds the arrays, attributes and containers that can be reached from `thing`, as they are now."""

    def __init__(self, thing: object, *unchanging: type) -> None:
        """It does not look into objects of the `unchanging` types."""
        self._arrays: list[tuple[np.ndarray, np.ndarray]] = []
        self._holders: list[tuple[Any, Any]] = []
        seen, waiting = {}, list[Any]([thing])
        while waiting:
            if id(each := waiting.pop()) not in seen and not isinstance(each, (type, str, *unchanging)):
                seen[id(each)] = each
                waiting += self._note(each)

    def restore(self) -> None:
        """Put all of that back."""
        for array, saved in self._arrays:
            array[:] = saved
        for holder, saved in self._holders:
            if isinstance(holder, _CONTAINERS):
                holder.clear()
                (holder.update if isinstance(holder, dict | set) else holder.extend)(saved)
            else:
                vars(holder).update(saved)

    def _note(self, thing: Any) -> list[object]:
        """Save what can change in one object, and return the objects that it refers to."""
        if isinstance(thing, np.ndarray | np.void):
            if isinstance(thing.base, np.ndarray):
                return [thing.base]
            if thing.flags.writeable:  # Bytes copy far more quickly than records do.
                memory = thing.ravel("K").view(np.uint8)
                self._arrays.append((memory, memory.copy()))
            return []
        if isinstance(thing, tuple) or callable(thing):
            return list(thing if isinstance(thing, tuple) else getattr(thing, "arguments", ()))
        contents = thing if isinstance(thing, _CONTAINERS) else getattr(thing, "__dict__", None)
        if contents is not None:
            self._holders.append((thing, contents.copy()))
        return list(contents.values() if isinstance(contents, dict) else contents or ())
