"""Tunes drafts of a design by walking them, and keeps those that pass every trial."""

from collections.abc import Container, Sequence
from functools import partial
from typing import Any

import numpy as np

from bathypod.base.errors import BathypodError
from bathypod.control.gait.generator import GaitGenerator
from bathypod.control.muscles.controller import MuscleController
from bathypod.control.safety.gate import State, shutdown_limit
from bathypod.design.placement import WEAKEST
from bathypod.experiments.walk import walk
from bathypod.importing.scaling import written
from bathypod.loop.envelope import file_changes
from bathypod.loop.simulated import SimulatedLoop
from bathypod.robot.description import Robot, build_robot
from bathypod.settings.model import Settings
from bathypod.studies.workers import Workers, run_in_order

Changes = dict[str, Any]
"""To a robot file, by dotted key."""

_TUNINGS = (
    *((0.3, 0.85, 0.4), (0.3, 1.0, 0.4), (0.3, 1.0, 1.0), (0.3, 1.25, 0.4), (0.3, 1.5, 0.1)),
    *((0.6, 1.0, 0.4), (0.6, 1.25, 0.4), (0.6, 1.6, 0.2)),
)  # fmt: skip
"""The stiffness, as a share of the best margin; a factor on the tempo; and `righting`, which shakes a light trunk."""
_SPEED_ERROR, _LEFT_OF_FLOOR = 0.08, 0.3
_BRISK = 1.25
"""A tuning that can go this many times the speed comes before a thriftier one that cannot."""
_KEPT = 2


def built(settings: Settings, changes: Changes) -> Robot:
    return build_robot(settings.overridden(changes=changes))


def sound_tunings(
    settings: Settings, drafts: Sequence[Changes], speed: float, workers: Workers, kept: Container[str]
) -> tuple[list[Changes], str]:
    """The few that take the least air, in order; and why one failed."""
    name, jobs = settings.gait.name, []
    tempo, free = f"gait.{name}.tempo", file_changes({name: {"envelope": {"forward": 1e3}}})
    for draft in drafts:
        tunings: list[tuple[float, Changes]] = []
        for stiffness, quicker, righting in _TUNINGS:
            stride = {tempo: round(min(quicker * draft[tempo], 5), 2), "gait.righting": righting}
            tuning = stiffness, {key: value for key, value in stride.items() if key not in kept}
            if tuning not in tunings:
                tunings.append(tuning)
        jobs += [
            partial(_tuned, settings, draft | free | stride, stiffness, speed)
            for stiffness, stride in tunings
        ]
    tried = run_in_order(workers, jobs)
    sound: list[Changes] = []
    failure = next((fault for _, _, fault in tried if fault), "")
    for changes, _, _ in sorted((each for each in tried if not each[2]), key=lambda each: each[1]):
        trials = [partial(_off_strength, settings, changes, speed, each) for each in (WEAKEST, 2 - WEAKEST)]
        trials += [partial(_turn, settings, changes, speed), partial(_lie_and_rise, settings, changes)]
        if faults := list(filter(None, run_in_order(workers, trials))):
            failure = faults[0]
        elif len(sound := [*sound, changes]) == _KEPT:
            break
    return sound, failure


def _tuned(
    settings: Settings, draft: Changes, stiffness: float, speed: float
) -> tuple[Changes, tuple[bool, float], str]:
    """With the floors that the guard would choose and this share of the best margin; its rank; and any fault."""
    changes = dict(draft)
    try:
        for group in MuscleController(built(settings, draft)).groups:
            if group.name not in settings.controller.chains:
                changes[f"controller.chains.{group.name}"] = {
                    "floor": written(group.floor, "N*m/rad"),
                    "stiffness": written(stiffness * group.best, "N*m/rad"),
                }
        robot = built(settings, changes)
        result = walk(robot, speed, endurance=False)
        is_slow = abs((result.speed or 0.0) / speed - 1) > _SPEED_ERROR
        if result.problems or is_slow:
            fault = next(iter(result.problems), f"It made {result.speed or 0:.3f} m/s of {speed:.3g}.")
            return draft, (True, np.inf), f"On the best muscles: {fault}"
        brisk = walk(robot, _BRISK * speed, endurance=False)
    except BathypodError as error:
        return draft, (True, np.inf), f"On the best muscles, {error}"
    lags = bool(brisk.problems) or (brisk.speed or 0.0) < (1 - _SPEED_ERROR) * _BRISK * speed
    return changes, (lags, result.air_per_metre or np.inf), ""


def _off_strength(settings: Settings, changes: Changes, speed: float, strength: float) -> str:
    """A floor is there to be used up by such an error."""
    robot = built(settings, changes | {"sim.muscle_strength": strength})
    result, chains = walk(robot, speed, endurance=False), robot.settings.controller.chains
    is_stable = all(
        margin > _LEFT_OF_FLOOR * (chains[name].floor or 0.0) for name, margin in result.min_margins.items()
    )
    problems = [problem for problem in result.problems if not (is_stable and "under its floor" in problem)]
    return f"With muscles of {strength:.0%} of their strength: {problems[0]}" if problems else ""


def _turn(settings: Settings, changes: Changes, speed: float) -> str:
    robot = built(settings, changes)
    return next(
        iter(walk(robot, speed / 2, 0.3 * GaitGenerator(robot).envelope[3], endurance=False).problems), ""
    )


def _lie_and_rise(settings: Settings, changes: Changes) -> str:
    robot = built(settings, changes)
    loop, pause = SimulatedLoop(robot), 2 * (settings.safety.rise_time + settings.controller.ramp_time)
    for order, state, time in (
        (loop.gate.arm, State.ACTIVE, pause),
        (loop.gate.disarm, State.DISARMED, shutdown_limit(robot)),
        (loop.gate.arm, State.ACTIVE, pause),
    ):
        order()
        loop.run_until(loop.simulator.time + time)
        if loop.gate.state is not state:
            return f"It does not lie down and rise again: it is left {loop.gate.report()}."
    return ""
