"""The commands that leave the gate, within every limit, and its own way of moving and venting."""

import numpy as np

from bathypod.compiled import kernel
from bathypod.control.muscles.controller import MuscleController
from bathypod.robot.description import Robot
from bathypod.signals import CONTROL_PERIOD, Commands, Sensors
from bathypod.vectors import Array, Records, clamp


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
        self._move_to(robot.stand.copy())  # Compile before arming.

    @property
    def pressurised(self) -> bool:
        return self._muscles is None or self._muscles.eased_in

    @property
    def vented(self) -> bool:
        bellows = self.commands.bellows_pressures
        return (self._muscles is None or self._muscles.vented) and (bellows is None or not bellows.any())

    def start_from(self, sensors: Sensors, posture: Array) -> None:
        """Take over the robot as it is, so that the first command moves nothing."""
        self.posture = posture
        if self._bellows and self.commands.bellows_pressures is None:
            self.commands = Commands(bellows_pressures=self._rated(sensors.bellows_pressures))
        if self._muscles:
            self._muscles.restart()

    def forward(self, requests: Commands) -> None:
        """Pass on the controllers' requests."""
        if requests.positions is not None:
            self._move_to(requests.positions)
        muscles = requests.muscle_pressures
        self.commands = Commands(
            self.posture if self._motors else None,
            None
            if muscles is None
            else np.minimum(np.maximum(muscles, 0.0), self._robot.muscles.max_pressures),
            self._rated(requests.bellows_pressures),
        )

    def pose(self, sensors: Sensors, targets: Array, dt: float, venting: bool = False) -> None:
        """Go to these targets by itself, or vent there. The bellows go to rest."""
        self._move_to(targets)
        muscles, bellows = None, self.commands.bellows_pressures
        if self._muscles:
            muscles = (
                self._muscles.vent(sensors, self.posture)
                if venting
                else self._muscles.update(sensors, self.posture, moving_itself=True).pressures
            )
        if self._bellows and bellows is not None:
            step = self._bellows.max_pressure * dt / self._robot.settings.controller.ramp_time
            bellows = bellows * (1 - step / max(np.abs(bellows).max(), step, 1e-9))
        self.commands = Commands(self.posture if self._motors else None, muscles, bellows)

    def _move_to(self, targets: Array) -> None:
        self.posture = self.posture.copy()
        follow_targets(self._joints, targets, CONTROL_PERIOD, self.posture)

    def _rated(self, pressures: Array | None) -> Array | None:
        if self._bellows is None or pressures is None:
            return None
        return np.minimum(np.maximum(pressures, self._bellows.min_pressure), self._bellows.max_pressure)


@kernel
def follow_targets(joints: Records, targets: Array, dt: float, positions: Array) -> None:
    """Move `positions` towards `targets`, within the joints' ranges and speeds."""
    for index in range(len(joints)):
        joint, step = joints[index], dt * joints[index]["velocity"]
        target = clamp(targets[index], joint["lower"], joint["upper"])
        positions[index] = clamp(target, positions[index] - step, positions[index] + step)
