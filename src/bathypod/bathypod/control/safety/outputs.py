"""The commands that leave the gate, within every limit, and its own way of moving and venting."""

from dataclasses import replace

import numpy as np

from bathypod.compiled import kernel
from bathypod.control.muscles.controller import MuscleController
from bathypod.robot.description import Robot
from bathypod.signals import CONTROL_PERIOD, Commands, Sensors
from bathypod.vectors import Array, Records, clamp

_SAG = 0.2
"""A joint that is further than this many radians from its target is not being held there."""


class Outputs:
    """It has a muscle controller of its own, so that it can lie the robot down when the real one has died."""

    def __init__(self, robot: Robot) -> None:
        self._robot, self._joints, self._motors = robot, robot.skeleton.joints, bool(robot.settings.motors)
        if robot.muscles.names and robot.legs and not (robot.settings.lie or robot.settings.fixed_base):
            raise robot.settings.error(
                "lie", "is missing; give the pose in which the robot can be vented without falling"
            )
        self._muscles = MuscleController(robot) if robot.muscles.names else None
        self._bellows = robot.settings.bellows
        self.commands = Commands()
        self.posture = robot.stand
        """The last targets."""
        self._taken_over: Array | None = None
        self._move_to(robot.stand.copy())  # Compile before arming.

    @property
    def pressurised(self) -> bool:
        return (self._muscles is None or self._muscles.eased_in) and self._bellows_at_rest

    @property
    def vented(self) -> bool:
        return (self._muscles is None or self._muscles.vented) and self._bellows_at_rest

    @property
    def _bellows_at_rest(self) -> bool:
        return self.commands.bellows_pressures is None or not self.commands.bellows_pressures.any()

    def start_from(self, sensors: Sensors) -> None:
        """Take over a disarmed robot as it is measured, so that the first command moves nothing."""
        self.posture = np.where(np.isnan(sensors.positions), self._robot.lie, sensors.positions)
        self._take_over(sensors.muscle_pressures, sensors.bellows_pressures)

    def resume_from(self, sensors: Sensors) -> None:
        """Take over again. The last command stands in for a measurement that is lost or out of bounds."""
        self.posture = np.fmin(np.fmax(self.posture, sensors.positions - _SAG), sensors.positions + _SAG)
        last, over = self.commands, self._robot.settings.safety.overpressure
        bellows_rating = self._bellows.max_pressure if self._bellows else 0.0
        self._take_over(
            _sound(sensors.muscle_pressures, over * self._robot.muscles.max_pressures, last.muscle_pressures),
            _sound(sensors.bellows_pressures, over * bellows_rating, last.bellows_pressures),
        )

    def _take_over(self, muscles: Array | None, bellows: Array | None) -> None:
        self._set(muscles, bellows)
        self._taken_over = self.commands.muscle_pressures
        if self._muscles:
            self._muscles.restart()

    def forward(self, requests: Commands) -> None:
        """Pass on the controllers' requests."""
        if requests.positions is not None:
            self._move_to(requests.positions)
        self._set(requests.muscle_pressures, requests.bellows_pressures)

    def pose(self, sensors: Sensors, targets: Array, dt: float, venting: bool = False) -> None:
        """Go to these targets by itself, or vent there. The bellows go to rest."""
        self._move_to(targets)
        muscles, bellows = None, self.commands.bellows_pressures
        if self._taken_over is not None:  # The controller eases in from what it first reads.
            sensors, self._taken_over = replace(sensors, muscle_pressures=self._taken_over), None
        if self._muscles:
            muscles = (
                self._muscles.vent(sensors, self.posture)
                if venting
                else self._muscles.update(sensors, self.posture, moving_itself=True).pressures
            )
            if not np.isfinite(muscles).all():
                muscles = self.commands.muscle_pressures
        if self._bellows and bellows is not None:
            step = self._bellows.max_pressure * dt / self._robot.settings.controller.ramp_time
            bellows = bellows * (1 - step / max(np.abs(bellows).max(), step, 1e-9))
        self._set(muscles, bellows)

    def _move_to(self, targets: Array) -> None:
        self.posture = self.posture.copy()
        follow_targets(self._joints, targets, CONTROL_PERIOD, self.posture)

    def _set(self, muscles: Array | None, bellows: Array | None) -> None:
        if muscles is not None:
            muscles = np.minimum(np.maximum(muscles, 0.0), self._robot.muscles.max_pressures)
        if bellows is not None and self._bellows:
            bellows = np.minimum(np.maximum(bellows, self._bellows.min_pressure), self._bellows.max_pressure)
        self.commands = Commands(self.posture if self._motors else None, muscles, bellows)


def _sound(measured: Array | None, limit: Array | float, commanded: Array | None) -> Array | None:
    if commanded is None or measured is None:
        return commanded
    return np.where(np.abs(measured) <= limit, measured, commanded)


@kernel
def follow_targets(joints: Records, targets: Array, dt: float, positions: Array) -> None:
    """Move `positions` towards `targets`, within the joints' ranges and speeds."""
    for index in range(len(joints)):
        joint, step = joints[index], dt * joints[index]["velocity"]
        target = clamp(targets[index], joint["lower"], joint["upper"])
        positions[index] = clamp(target, positions[index] - step, positions[index] + step)
