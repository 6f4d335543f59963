"""What a walk's means hide: whether its strides repeat, and how near its joints come to their limits."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize_scalar

from bathypod.base.records import Array
from bathypod.control.gait.leg_tables import leg_tables
from bathypod.control.gait.matsuoka import stride_period
from bathypod.devices.signals import CONTROL_PERIOD
from bathypod.robot.description import Robot
from bathypod.sim.series import Series, joined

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
    """A `Reader` of a walk."""

    def __init__(self, robot: Robot, duration: float) -> None:
        self._robot, self._start = robot, max(duration / 2, duration - _MAX_TICKS * CONTROL_PERIOD)
        self._pieces: list[Series] = []

    def __call__(self, piece: Series) -> None:
        self._pieces.append(piece.at(slice(np.searchsorted(piece["time"], self._start), None)))
        self._pieces = [each for each in self._pieces if len(each.rows)]

    def read(self) -> GaitQuality:
        robot, series, gait = self._robot, joined(self._pieces), self._robot.settings.gait
        period = stride_period(gait, gait.name) / CONTROL_PERIOD
        spread = None
        if not robot.settings.controller.plugin:  # Another controller's period is not known.
            spread = irregularity(
                series.columns("x", "y"), period, _SHORTEST_STRIDE * leg_tables(robot).height
            )
        return GaitQuality(
            spread,
            float((np.abs(series.group("torque")).max(axis=0) / robot.skeleton.joints["effort"]).max()),
            float((np.abs(series.group("rate")).max(axis=0) / robot.skeleton.joints["velocity"]).max()),
        )


def irregularity(positions: Array, period: float, shortest: float) -> float | None:
    """A periodic gait covers the same ground in each period, whenever that begins.

    So this is the spread of |p(t + T) - p(t)| over t, at the T near `period` samples that makes it least.
    """
    if len(positions) < 3 * period:
        return None
    places, count = (
        positions[:, 0] + 1j * positions[:, 1],
        len(positions) - int(_PERIOD_RANGE[1] * period) - 2,
    )

    def spread(lag: float) -> float:
        before, after = (places[start : start + count] for start in (int(lag), int(lag) + 1))
        strides = np.abs(before + lag % 1 * (after - before) - places[:count])
        mean = strides.sum() / count
        return math.sqrt((strides - mean) @ (strides - mean) / count) / max(mean, shortest)

    lags = period * np.linspace(*_PERIOD_RANGE, 23)
    best = int(np.clip(np.argmin([spread(lag) for lag in lags]), 1, len(lags) - 2))
    return float(minimize_scalar(spread, bounds=lags[[best - 1, best + 1]], method="bounded").fun)
