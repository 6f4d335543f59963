"""CMA-ES over the knobs. It needs only the order of costs, so falls and cliffs do not mislead it."""

from collections.abc import Callable, Sequence

import numpy as np
from cmaes import CMA

from bathypod.studies.tuning.knobs import Knob, changes_at

GENERATION = 10
"""Runs that can go on at once. It is fixed, so that the result does not depend on the number of workers."""

_FIRST_SPREAD = 0.2


def search(
    knobs: Sequence[Knob], costs: Callable[[list[dict[str, float]]], list[float]], runs: int, seed: int
) -> None:
    """Asks `costs` about `runs` sets of changes, a generation at a time."""
    start = np.array([knob.start_place for knob in knobs])
    bounds = np.tile([0.0, 1.0], (len(knobs), 1))
    strategy = CMA(start, _FIRST_SPREAD, bounds, seed=seed, population_size=GENERATION)
    for left in range(runs, 0, -GENERATION):
        places = [strategy.ask() for _ in range(min(left, GENERATION))]
        found = costs([changes_at(knobs, place) for place in places])
        if left > GENERATION:
            strategy.tell(list(zip(places, found, strict=True)))
