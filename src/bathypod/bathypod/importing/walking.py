"""Gives a posed robot its motors, ground and gait, and measures its envelope."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from bathypod.base.errors import ComputationError
from bathypod.control.gait.generator import GaitGenerator
from bathypod.devices.signals import CONTROL_PERIOD
from bathypod.experiments.walk import walk
from bathypod.importing.draft import Draft
from bathypod.importing.limbs import Limb
from bathypod.importing.scaling import Stride, scaled_sections, scales, written
from bathypod.loop.envelope import measure_gait
from bathypod.robot.description import Robot
from bathypod.settings.bundled import DEFAULT_SPEED
from bathypod.settings.gait import GaitName
from bathypod.sim.series import Series

STRIDES = 20
_MAX_TILT = 0.25
_MAX_VEER = 0.25
"""With the tilt, in radians: more is no steady walk."""
_MAX_TRIALS = 18
_LEAST_GAIN = 0.06
_OVERLOADED, _TOO_HASTY = 0.8, 1.5
_MAX_SURGE = 0.1
"""By which the speeds in the last two quarters of a steady walk differ."""
_MOVES = (
    ("swing", 1.3, 1.0),
    ("tempo", 1.35, 4.0),
    ("lift", 1.4, 0.4),
    ("lift", 0.65, 0.4),
    ("duty", 1.15, 1.4),
    ("tempo", 0.75, 4.0),
    ("swing", 0.75, 1.0),
)
"""What may change, by what factor, and up to what."""


@dataclass(frozen=True)
class TrialWalk:
    merit: float
    """The speed of a steady walk. Otherwise it is negative, and the nearer to zero the steadier."""
    saturated: float = 0.0
    """The share of the time for which some motor was at its effort limit."""
    haste: float = 0.0
    """The fastest that a joint's target moves, over that joint's speed limit."""

    @property
    def speed(self) -> float:
        return max(self.merit, 0.0)


def try_walk(robot: Robot) -> TrialWalk:
    """At full drive."""
    driven = robot.with_gait(drive=1.0)
    duration = STRIDES * GaitGenerator(driven).period
    try:
        result = walk(driven, 1.0, 0.0, duration, series=True)
    except ComputationError:
        return TrialWalk(-math.inf)
    series = cast("Series", result.series)
    saturated = float((np.abs(series.group("torque")) >= robot.skeleton.joints["effort"]).any(axis=1).mean())
    rates = np.abs(np.diff(series.group("target"), axis=0)) / CONTROL_PERIOD
    haste = float(np.max(np.quantile(rates, 0.95, axis=0) / robot.skeleton.joints["velocity"]))
    if result.speed is None:
        return TrialWalk(-100 * duration / result.duration, saturated, haste)
    third, last = (part.mean() for part in np.array_split(series["vx"], 4)[2:])
    surge = abs(last - third) / max(abs(last), 1e-9)
    unsteadiness = max(
        result.tilt / _MAX_TILT, abs(result.heading_change) / _MAX_VEER, min(surge / _MAX_SURGE, 5)
    )
    return TrialWalk(result.speed if unsteadiness < 1 else -unsteadiness, saturated, haste)


def search_stride(trial: Callable[[Stride], TrialWalk], enough: float) -> list[tuple[Stride, TrialWalk]]:
    """Change one thing at a time from the stride that similarity gives, until the speed is `enough`.

    Returns all that were tried, the best first.
    """
    best = Stride()
    tried = {best: trial(best)}
    if (haste := tried[best].haste) > _TOO_HASTY:
        best = Stride(haste**-0.4, best.swing * haste**-0.6, best.lift * haste**-0.3)
        tried[best] = trial(best)
    improved = True
    while improved and (len(tried) <= 2 or tried[best].speed or tried[best].saturated < _OVERLOADED):
        improved = False
        for key, factor, most in _MOVES:
            stride = replace(best, **{key: min(factor * getattr(best, key), most)})
            merit = tried[best].merit
            if merit >= enough or len(tried) >= _MAX_TRIALS or stride in tried:
                continue
            tried[stride] = trial(stride)
            if tried[stride].merit > merit * (1 + math.copysign(_LEAST_GAIN, merit)):
                best, improved = stride, True
    return sorted(tried.items(), key=lambda pair: -pair[1].merit)


_BRISK, _CRAWL = 0.4, 0.06
"""Speeds, in the units of similarity, at which the search stops, and under which it is no walk."""
_AGILE = 0.15
"""A robot that backs or turns at less than this share of what its feet could give may do better another way."""


@dataclass(frozen=True)
class Attempt:
    draft: Draft
    robot: Robot
    speed: float | None = None
    """That it held for the default command, if it walks."""
    failure: str | None = None
    pace: float = 0.0
    """Its top speed in the units of similarity, if it walks, and less if it is not agile."""
    creeps: bool = False

    @property
    def is_sound(self) -> bool:
        return bool(self.pace and not self.creeps and GaitGenerator(self.robot).envelope[3])


def make_walk(draft: Draft, limbs: list[Limb], on_walk: Callable[[], None]) -> Attempt:
    posed = draft.build()
    units = scales(posed, limbs)

    def with_stride(stride: Stride) -> Draft:
        return draft.adding(**scaled_sections(posed, units, stride))

    def trial(stride: Stride) -> TrialWalk:
        on_walk()
        return try_walk(with_stride(stride).retuned(posed))

    natural = units.height / units.time
    ranked = search_stride(trial, enough=max(_BRISK * natural, 1.25 * DEFAULT_SPEED))
    name, found, refusals = posed.settings.gait.name, [], []
    for stride, result in ranked[:3]:
        if result.speed < _CRAWL * natural:
            break
        measured, creeps = with_gait_measured(with_stride(stride), posed, name, on_walk)
        robot = measured.retuned(posed)
        if refused := robot.settings.gait.pattern(name).refused:
            refusals.append(refused[0].lower() + refused[1:-1])
            continue
        gait = GaitGenerator(robot)
        agility = (gait.envelope / np.maximum(gait.feet_envelope, 1e-9))[[1, 3]].min()
        held = walk(robot, min(DEFAULT_SPEED, gait.envelope[0])).speed
        pace = gait.envelope[0] / natural * (0.1 if creeps else min(0.1 + agility / _AGILE, 1.0))
        found.append(Attempt(measured, robot, held, pace=pace, creeps=creeps))
        if agility >= _AGILE and not creeps:
            break
    stride, best = ranked[0]
    failed = Attempt(
        with_stride(stride),
        with_stride(stride).retuned(posed),
        failure=next(iter(refusals), _diagnosis(best)),
    )
    return max(found, key=lambda attempt: attempt.pace, default=failed)


def with_gait_measured(
    draft: Draft, posed: Robot, name: GaitName, on_walk: Callable[[], None]
) -> tuple[Draft, bool]:
    """And whether it creeps."""
    found = measure_gait(draft.retuned(posed), name, on_walk)
    limits = {way: written(limit) for way, limit in found["envelope"].items()}
    section = {"envelope": limits} if limits else {"refused": found["refused"]}
    return draft.adding(gait={name: section}), "creeps" in found


def _diagnosis(trial: TrialWalk) -> str:
    if trial.saturated > 0.3:
        return f"a motor is at the URDF's effort limit for {trial.saturated:.0%} of the time"
    if trial.speed == 0:
        return "it falls, rocks or veers; look at its trim, and at how far apart its feet stand"
    return f"it makes {trial.speed:.2g} m/s at best"
