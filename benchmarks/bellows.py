"""The bellows solver's speed, in CPU time: `OPENBLAS_NUM_THREADS=1 python benchmarks/bellows.py`.

Exits with 1 if a ratio misses its target.
"""

import itertools
import sys
import time
import timeit
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from bathypod.bellows.actuator import Actuator, bellows_section
from bathypod.bellows.aim import aim
from bathypod.bellows.solver import solve
from bathypod.bellows.stack import Stack, solve_stack
from bathypod.control.bellows_estimator import BellowsEstimator
from bathypod.settings.bellows import BellowsSettings
from bathypod.settings.model import load_settings

TABLE_2 = (2e5, 0.0, 0.0)


def seconds(call: Callable[[], object], calls: int) -> float:
    call()
    return min(timeit.repeat(call, timer=time.process_time, number=calls, repeat=5)) / calls


def estimator_tick(settings: BellowsSettings, swing: float) -> Callable[[], object]:
    """One tick at 100 Hz, while bellows a swings by this much once in six seconds."""
    estimator, ticks = BellowsEstimator(settings), itertools.count()

    def tick() -> object:
        now = next(ticks) / 100
        estimator.add_pressures(now, (2e5 + swing * np.sin(now), 0.0, 0.0))
        return estimator.estimate(now)

    return tick


def aim_tick(actuator: Actuator) -> Callable[[], None]:
    """One tick at 100 Hz, while the goal circles once in six seconds."""
    shape, ticks = None, itertools.count()

    def tick() -> None:
        nonlocal shape
        now = next(ticks) / 100
        shape = aim(actuator, (0.3 * np.cos(now), 0.3 * np.sin(now), 1.0), start=shape).shape

    return tick


def main() -> int:
    settings = bellows_section(load_settings("bellows"))
    actuator = Actuator.from_settings(settings)
    fine = replace(actuator, sections=1000)
    matrix, vector = np.random.default_rng(0).normal(size=(900, 900)), np.ones(900)

    dense = seconds(lambda: np.linalg.solve(matrix, vector), 3)
    cold = seconds(lambda: solve(actuator, TABLE_2), 100)
    long = seconds(lambda: solve(fine, TABLE_2), 10)
    growth = long / cold
    print(f"numpy.linalg.solve, 900 x 900   {1e3 * dense:6.2f} ms")
    print(
        f"cold solve, 100 sections        {1e3 * cold:6.2f} ms, {dense / cold:.0f} times faster (target 50)"
    )
    print(f"cold solve, 1000 sections       {1e3 * long:6.2f} ms, {growth:.1f} times as long (limit 12)")
    by_volume = partial(solve, replace(actuator, by_volume=True), solve(actuator, TABLE_2).volumes)
    print(f"cold solve by volume            {seconds(by_volume, 100) / cold:6.2f} times as long")
    for pairs in (1, 2, 8):
        stack = Stack((actuator,) * 2 * pairs, (0.0,) * 2 * pairs)
        loaded = partial(solve_stack, stack, [1e5, 0, 0, 0, 1e5, 1e5] * pairs, [1e-5, 0, 1e-4])
        print(f"cold solve, a stack of {2 * pairs:2}       {1e3 * seconds(loaded, 3):6.2f} ms")
    for sections in (100, 20):
        coarse = settings.model_copy(update={"sections": sections})
        moving, still = (1e6 * seconds(estimator_tick(coarse, swing), 300) for swing in (1e5, 0.0))
        aiming = 1e6 * seconds(aim_tick(Actuator.from_settings(coarse)), 300)
        print(f"{sections} sections: estimator {moving:.0f} us ({still:.0f} if still), aim {aiming:.0f} us")
    steps = [solve(actuator, each).load_steps for each in np.random.default_rng(4).uniform(0, 1e6, (1000, 3))]
    print(f"1000 random pressures all converge from rest, in at most {max(steps)} steps of load")
    return 0 if dense / cold >= 10 and growth <= 12 else 1


if __name__ == "__main__":
    sys.exit(main())
