"""What a walk's means hide: whether its strides repeat, and how near its joints come to their limits."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize_scalar

from bathypod.control.gait.generator import GaitGenerator
from bathypod.control.gait.leg_tables import leg_tables
from bathypod.loop.control_loop import Tick
from bathypod.robot.description import Robot
from bathypod.signals import CONTROL_PERIOD, Sensors
from bathypod.sim.simulator import Simulator
from bathypod.vectors import Array

STEADY = 0.02
"""The greatest irregularity of a gait that counts as periodic."""

_MAX_TICKS = 3000
_PERIOD_RANGE = 0.75, 1.3
"""Feedback moves the period from that of the free oscillators, but not as far as a half or a double."""
_SHORTEST_STRIDE = 0.05
"""As a share of the hips' height. Shorter strides are judged as if they were this long."""


@dataclass(frozen=True)
class GaitQuality:
    """Over the second half of a walk, or its last 30 s if that is less."""

    irregularity: float | None = None
    """The standard deviation of the stride's length, over its mean. It takes three strides to tell."""
    torque_use: float | None = None
    """The greatest torque on a joint, as a share of its limit in the URDF."""
    rate_use: float | None = None
    """The same for the joints' speeds."""


class QualityMeter:
    """An observer of a walk."""

    def __init__(self, robot: Robot, duration: float) -> None:
        self._robot = robot
        self._start = max(duration / 2, duration - _MAX_TICKS * CONTROL_PERIOD)
        self._sensors: list[Sensors] = []
        self._positions: list[Array] = []

    def __call__(self, tick: Tick, simulator: Simulator) -> None:
        if tick.sensors.time >= self._start:
            self._sensors.append(tick.sensors)
            self._positions.append(simulator.scene.root["position"][0].copy())

    def read(self) -> GaitQuality:
        joints, positions = self._robot.skeleton.joints, np.array(self._positions)
        torques = np.abs(np.array([sensors.efforts for sensors in self._sensors]))
        rates = np.abs(np.array([sensors.velocities for sensors in self._sensors]))
        period = GaitGenerator(self._robot).period / CONTROL_PERIOD
        return GaitQuality(
            irregularity(positions, period, _SHORTEST_STRIDE * leg_tables(self._robot).height),
            float((torques / joints["effort"]).max()),
            float((rates / joints["velocity"]).max()),
        )


def irregularity(positions: Array, period: float, shortest: float) -> float | None:
    """A periodic gait covers the same ground in each period, whenever that begins.

    So this is the spread of |p(t + T) - p(t)| over t, at the T near `period` samples that makes it least.
    """
    if len(positions) < 3 * period:
        return None
    places, samples = positions[:, 0] + 1j * positions[:, 1], np.arange(len(positions))
    starts = samples[: -int(_PERIOD_RANGE[1] * period) - 1]

    def spread(lag: float) -> float:
        strides = np.abs(np.interp(starts + lag, samples, places) - places[starts])
        return float(strides.std() / max(strides.mean(), shortest))

    lags = period * np.linspace(*_PERIOD_RANGE, 23)
    best = int(np.clip(np.argmin([spread(lag) for lag in lags]), 1, len(lags) - 2))
    return float(minimize_scalar(spread, bounds=lags[[best - 1, best + 1]], method="bounded").fun)
