"""Remembers the answers of slow, pure computations. A sweep builds the same controllers for every run."""

import hashlib
import pickle
from collections.abc import Callable
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

Answer = TypeVar("Answer")

_MOST = 512
_ANSWERS: dict[object, Any] = {}


def remembered(compute: Callable[[], Answer], *inputs: object) -> Answer:
    """Call `compute` once for these `inputs`, which alone may decide its answer. That is shared, so leave it be."""
    key = compute.__code__, hashlib.blake2b(pickle.dumps(inputs, protocol=5)).digest()
    if key not in _ANSWERS:
        if len(_ANSWERS) == _MOST:
            _ANSWERS.clear()
        # On matrices this small, BLAS's threads only wait for each other, and on a busy machine for very long.
        with threadpool_limits(1, "blas"):
            _ANSWERS[key] = compute()
    return _ANSWERS[key]
