"""What a robot's joints must do, from simulated walks."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import uniform_filter1d

from bathypod.base.errors import ComputationError
from bathypod.base.records import Array
from bathypod.control.gait.generator import GaitGenerator
from bathypod.devices.signals import CONTROL_PERIOD
from bathypod.experiments.walk import WalkResult, walk
from bathypod.loop.envelope import command_at
from bathypod.robot.description import Robot

_STRIDES, _SAMPLES = 10, 16
"""Of each half of a walk, and the samples of its last stride."""
_SMOOTHING = 0.1
"""In strides. A stiff motor's jolt at a footfall is no torque that a muscle need give."""
_AGILITY = 0.5
"""Of its envelope, at which it steps sideways and turns."""


@dataclass(frozen=True)
class Needs:
    """Each row is a moment of walking. The first `stride` of them are one stride ahead, in order."""

    angles: Array
    torques: Array
    stride: int
    ahead: WalkResult


def find_needs(robot: Robot, speed: float) -> Needs:
    """From walks ahead and back at this speed, sideways, and turning each way."""
    gait, settings = GaitGenerator(robot), robot.settings
    share, ticks = min(speed / gait.envelope[0], 1.0), round(gait.period / CONTROL_PERIOD)
    start = (settings.controller.ramp_time + settings.safety.rise_time) * bool(not settings.motors)
    moves: list[tuple[float, float, float]] = [
        (share, 0, 0),
        (-min(share, _AGILITY), 0, 0),
        *((0, 0, way * _AGILITY) for way in (1, -1)),
    ]
    moves += [(0, way * min(share, _AGILITY), 0) for way in (1, -1) if gait.envelope[2]]
    rows, results = [], []
    for move in moves:
        command = command_at(gait.envelope, *move)
        duration = 2 * (start + _STRIDES * gait.period)
        result = walk(
            robot,
            command.forward,
            command.turn,
            duration,
            sideways=command.sideways,
            series=True,
            endurance=False,
        )
        if result.speed is None or not result.series:
            raise ComputationError(
                f"the robot does not walk, so its needs are not known. {result.problems[0]}"
            )
        torques = uniform_filter1d(result.series.group("torque"), max(round(_SMOOTHING * ticks), 1), axis=0)
        picks = np.linspace(-ticks, 0, _SAMPLES, endpoint=False).round().astype(int) - ticks // 2
        rows.append((result.series.group("angle")[picks], torques[picks]))
        results.append(result)
    angles, torques = map(np.concatenate, zip(*rows, strict=True))
    return Needs(angles, torques, _SAMPLES, results[0])
