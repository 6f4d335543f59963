"""What a robot's joints must do, from simulated walks."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.ndimage import uniform_filter1d

from bathypod.base.errors import ComputationError
from bathypod.base.records import Array
from bathypod.control.gait.generator import GaitGenerator
from bathypod.control.gait.matsuoka import stride_period
from bathypod.devices.signals import CONTROL_PERIOD
from bathypod.robot.description import Robot
from bathypod.sim.series import Series
from bathypod.trials.envelope import Shares, command_at, rising_time
from bathypod.trials.runner import Runner
from bathypod.trials.trial import Trial

_STRIDES, _SAMPLES = 10, 16
"""The strides in each half of a walk, and the samples of its last stride."""
_SMOOTHING = 0.1
"""Torques are smoothed over this share of a stride. A stiff motor's jolt at a footfall is no need of a muscle's."""
_AGILITY = 0.5
"""The share of its envelope at which it backs, steps sideways and turns."""


@dataclass(frozen=True)
class Needs:
    """Each row is a moment of walking. The first `stride` of them are one stride ahead, in order."""

    angles: Array
    torques: Array
    stride: ClassVar[int] = _SAMPLES


def find_needs(robot: Robot, speed: float, runner: Runner) -> Needs:
    """Walk the robot ahead and back at this speed, sideways, and turning each way."""
    gait = GaitGenerator(robot)
    share, duration = min(speed / gait.envelope[0], 1.0), 2 * (rising_time(robot) + _STRIDES * gait.period)
    moves: list[Shares] = [(share, 0, 0), (-min(share, _AGILITY), 0, 0), (0, 0, _AGILITY), (0, 0, -_AGILITY)]
    moves += [(0, way * min(share, _AGILITY), 0) for way in (1, -1) if gait.envelope[2]]
    walks = runner.run(
        Trial(robot, command_at(gait.envelope, *move), duration, _last_stride) for move in moves
    )
    for failed in (each for each in walks if "speed" not in each.measures):
        raise ComputationError(f"the robot does not walk, so its needs are not known. {failed.fault()}")
    return Needs(*(np.concatenate([each.measures[key] for each in walks]) for key in ("angles", "torques")))


def _last_stride(robot: Robot, series: Series) -> dict[str, Array]:
    ticks = round(stride_period(robot.settings.gait, robot.settings.gait.name) / CONTROL_PERIOD)
    torques = uniform_filter1d(series.group("torque"), max(round(_SMOOTHING * ticks), 1), axis=0)
    picks = np.linspace(-ticks, 0, _SAMPLES, endpoint=False).round().astype(int) - ticks // 2
    picks = np.maximum(picks, -len(torques))  # A walk may end early.
    return {"angles": series.group("angle")[picks], "torques": torques[picks]}
