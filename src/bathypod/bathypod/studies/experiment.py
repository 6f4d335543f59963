"""The experiments that a study repeats: a walk with the quality of its gait, and settling on the seabed."""

import math
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.optimize import minimize_scalar

from bathypod.base.errors import InputError
from bathypod.base.problems import Problem
from bathypod.base.records import Array
from bathypod.base.stages import run_once
from bathypod.control.gait.leg_tables import leg_tables
from bathypod.control.gait.matsuoka import stride_period
from bathypod.devices.signals import CONTROL_PERIOD, Velocity
from bathypod.experiments.walk import WalkResult
from bathypod.loop.measures import Odometer
from bathypod.robot.description import Robot
from bathypod.settings.study import ExperimentName
from bathypod.sim.series import Series
from bathypod.sim.simulator import Simulator
from bathypod.trials.trial import Outcome, Trial, attempt

STEADY = 0.02
"""The greatest irregularity of a gait that counts as periodic."""

_QUALITIES = "irregularity", "torque_use", "rate_use"
_LEFT_OUT = "fell", "fault", "left_map", "problems", "realtime_factor", "arrived_at", "goal_error"
"""An outcome tells the first four itself. The pace depends on the machine, and a study has no goals."""
MEASURES: dict[ExperimentName, tuple[str, ...]] = {
    "walk": (
        *(each.name for each in fields(WalkResult) if each.repr and each.name not in _LEFT_OUT),
        *_QUALITIES,
    ),
    "settle": ("sinkage", "settling_time", "overshoot"),
}

_LONGEST_ANALYSED = 30.0
"""Seconds. A gait's quality is that of the second half of its walk, or of this much at the end."""
_PERIOD_RANGE = 0.75, 1.3
"""Feedback moves the period from that of the free oscillators, but not as far as a half or a double."""
_SHORTEST_STRIDE = 0.05
"""Strides under this share of the hips' height are judged as if they were that long."""
_SETTLING_BAND = 0.02
_AT_REST = 0.002
"""The most that a settled robot may move in the last quarter of the run, as a share of its sinkage."""
_MAX_SAMPLES = 6000


@dataclass(frozen=True)
class Experiment:
    """A job that does one run of a study. Settings that do not go together give a failed run, and raise nothing."""

    robot: Robot
    duration: float
    command: Velocity = Velocity()  # noqa: RUF009, since it is frozen.
    name: ExperimentName = "walk"
    endurance: bool = True

    def __call__(self) -> Outcome:
        start = max(self.duration / 2, self.duration - _LONGEST_ANALYSED)
        walk = Trial(self.robot, self.command, self.duration, gait_quality, start, self.endurance)
        outcome = attempt(walk if self.name == "walk" else partial(settle, self.robot, self.duration))
        measured, names = outcome.measures, MEASURES[self.name] if outcome.status != "failed" else ()
        kept = (name for name in names if outcome.status == "ok" or name not in _QUALITIES)
        return replace(outcome, measures={name: measured[name] for name in kept if name in measured})


def gait_quality(robot: Robot, series: Series) -> dict[str, Any]:
    """Measure what a walk's means hide: whether its strides repeat, and the shares of the joints' limits in use."""
    gait, limits = robot.settings.gait, robot.skeleton.joints
    found: dict[str, Any] = {
        "torque_use": float((np.abs(series.group("torque")).max(axis=0) / limits["effort"]).max()),
        "rate_use": float((np.abs(series.group("rate")).max(axis=0) / limits["velocity"]).max()),
    }
    if not robot.settings.controller.plugin:  # Another controller's period is not known.
        period, shortest = stride_period(gait, gait.name), _SHORTEST_STRIDE * leg_tables(robot).height
        found["irregularity"] = irregularity(series.columns("x", "y"), period / CONTROL_PERIOD, shortest)
    return found


def irregularity(positions: Array, period: float, shortest: float) -> float | None:
    """Return the standard deviation of the stride's length over its mean. It takes three strides to tell.

    A periodic gait covers the same ground in each period, whenever that begins. So this is the spread of
    |p(t + T) - p(t)| over t, at the T near `period` samples that makes it least.
    """
    if len(positions) < 3 * period:
        return None
    places = positions[:, 0] + 1j * positions[:, 1]
    count = len(positions) - int(_PERIOD_RANGE[1] * period) - 2

    def spread(lag: float) -> float:
        before, after = (places[start : start + count] for start in (int(lag), int(lag) + 1))
        strides = np.abs(before + lag % 1 * (after - before) - places[:count])
        mean = strides.sum() / count
        return math.sqrt((strides - mean) @ (strides - mean) / count) / max(mean, shortest)

    lags = period * np.linspace(*_PERIOD_RANGE, 23)
    best = int(np.clip(np.argmin([spread(lag) for lag in lags]), 1, len(lags) - 2))
    return float(minimize_scalar(spread, bounds=lags[[best - 1, best + 1]], method="bounded").fun)


def settle(robot: Robot, duration: float) -> Outcome:
    """Let a robot go with its feet just touching and its joints held, as for Yang et al.'s Figs. 3 and 4.

    The `sinkage` is how far its root link goes down, and it stays within 2 % of that from the `settling_time` on.
    The `overshoot` is how much further it goes on the way, as a share of the sinkage.
    """
    if robot.settings.fixed_base:
        raise robot.settings.error("fixed_base", "a robot that is bolted down cannot settle")
    simulator = Simulator(robot, rigid=True)
    start = simulator.root.position[2]
    odometer = Odometer(simulator, held=True)
    steps = max(round(duration / simulator.dt), 4)
    between = -(-steps // _MAX_SAMPLES)
    depths = np.zeros(steps // between + 1)
    for sample in range(1, len(depths)):
        simulator.step(between)
        run_once(odometer.stages)
        if odometer.fell_at:
            return Outcome("fell", problems=[Problem("fell", "It fell.")])
        depths[sample] = start - simulator.root.position[2]
    if depths[-1] <= 0:
        raise InputError(f"the robot does not sink; its wet weight is {robot.wet_weight:.3g} N")
    errors = np.abs(depths / depths[-1] - 1)
    if errors[-len(errors) // 4 :].max() > _AT_REST:
        raise InputError(f"the robot is still moving after {duration:g} s; give a longer duration")
    last = np.flatnonzero(errors > _SETTLING_BAND)[-1]
    crossing = last + (errors[last] - _SETTLING_BAND) / (errors[last] - errors[last + 1])
    found = depths[-1], crossing * between * simulator.dt, depths.max() / depths[-1] - 1
    return Outcome("ok", dict(zip(MEASURES["settle"], map(float, found), strict=True)))
