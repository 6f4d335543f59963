"""Checks that a list of outputs drives each actuator exactly once."""

from collections.abc import Sequence

import numpy as np

from bathypod.base.errors import InputError, suggest
from bathypod.base.records import Indices


def places_in(order: Sequence[str | None], names: Sequence[str]) -> Indices:
    """Where each of `names` stands in `order`, in which None is a spare output."""
    for name in filter(None, order):
        if name not in names:
            raise InputError(f"the robot has no '{name}'; {suggest(name, names)}")
        if order.count(name) > 1:
            raise InputError(f"'{name}' is listed twice")
    if missing := [name for name in names if name not in order]:
        raise InputError(f"it lacks {', '.join(missing)}")
    return np.array([order.index(name) for name in names], int)
