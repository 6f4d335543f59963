"""Points a bellows where it is told to."""

import math

import numpy as np

from bathypod.bellows.actuator import Actuator, bellows_section
from bathypod.bellows.aim import Aim, aim
from bathypod.bellows.solver import Three
from bathypod.settings.model import Settings
from bathypod.signals import CONTROL_PERIOD
from bathypod.vectors import Array


class ProbeController:
    """It stays vented until it is aimed. Gravity is taken as the mount has it when the robot is level."""

    def __init__(self, settings: Settings) -> None:
        self._actuator = Actuator.from_settings(bellows_section(settings))
        self._step = self._actuator.max_pressure * CONTROL_PERIOD / settings.controller.ramp_time
        self.aim((0.1, 0.0, 1.0))  # Compile before it is needed.
        self.reset()

    def reset(self) -> None:
        self._goal, self._pressures = np.zeros(3), np.zeros(3)

    def aim(self, direction: Three) -> Aim:
        """A direction in the base frame. One out of reach gets the nearest, and one that fails changes nothing."""
        found = aim(self._actuator, direction)
        self._goal = found.shape.pressures.copy()
        return found

    def update(self, active: bool = True) -> Array:
        """This tick's pressures, on a straight ramp to the goal. The ramp waits until the safety gate is `active`."""
        if not active:
            self._pressures = np.zeros(3)
        elif self._pressures is not self._goal:
            furthest = math.dist(self._pressures, self._goal)
            change = (self._goal - self._pressures) * self._step / max(furthest, self._step)
            self._pressures = self._goal if furthest <= self._step else self._pressures + change
        return self._pressures
