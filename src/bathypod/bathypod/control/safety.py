"""The safety gate: the only source of actuator commands."""

import math

import numpy as np

from bathypod.compiled import kernel
from bathypod.robot.description import Robot
from bathypod.signals import CONTROL_PERIOD, Commands, Sensors
from bathypod.vectors import Array, Records, clamp


class SafetyGate:
    """Keeps targets within the joints' position and speed limits, and holds still when they stop coming."""

    def __init__(self, robot: Robot) -> None:
        self._joints = robot.skeleton.joints
        self._timeout = robot.settings.safety.timeout
        self.reset()

    def reset(self) -> None:
        self.fault: str | None = None
        """Why it is holding, if it is."""
        self._positions: Array | None = None
        self._heard = math.nan

    def update(self, sensors: Sensors, targets: Array | None) -> Commands:
        """This tick's commands. `targets` is None if none have come since the last tick."""
        if self._positions is None:
            if not np.isfinite(sensors.positions).all():
                return Commands()
            self._positions, self._heard = sensors.positions.copy(), sensors.time
        if targets is not None:
            self._heard = sensors.time
            finite = _follow(self._joints, targets, CONTROL_PERIOD, self._positions)
            self.fault = None if finite else "a joint target is not finite"
        elif sensors.time - self._heard > self._timeout:
            self.fault = "joint_targets is stale"
        return Commands(self._positions.copy())


@kernel
def _follow(joints: Records, targets: Array, dt: float, positions: Array) -> bool:
    """Move `positions` towards `targets`, unless one of those is not finite."""
    for target in targets:
        if not np.isfinite(target):
            return False
    for index in range(len(joints)):
        joint, step = joints[index], dt * joints[index]["velocity"]
        target = clamp(targets[index], joint["lower"], joint["upper"])
        positions[index] = clamp(target, positions[index] - step, positions[index] + step)
    return True
