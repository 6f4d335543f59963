"""All the pressures that a robot asks of its gate: the muscles', through the guard, and the bellows'."""

import math

import numpy as np

from bathypod.base.records import Array
from bathypod.bellows.actuator import Actuator, bellows_section
from bathypod.bellows.aim import Aim, aim
from bathypod.bellows.solver import Three
from bathypod.control.muscles.controller import MuscleController
from bathypod.devices.bus import BELLOWS, MUSCLES, Bus, build_bus
from bathypod.devices.signals import CONTROL_PERIOD, Commands, Sensors
from bathypod.robot.description import Robot
from bathypod.settings.model import Settings


class PressureControl:
    def __init__(self, robot: Robot, bus: Bus | None = None, follows_controller: bool = False) -> None:
        """A bolted rig starts with the pressures of its file, unless it follows a user's controller."""
        self._bus, self._follows_controller = bus or build_bus(robot), follows_controller
        self.muscles = MuscleController(robot, self._bus, follows_controller) if robot.muscles.names else None
        self.probe = ProbeController(robot.settings) if robot.settings.bellows else None
        self.reset()

    def reset(self) -> None:
        if self.probe:
            self.probe.reset()
        if self.muscles:
            self.muscles.reset()
        if self.muscles and self._follows_controller:
            self.muscles.set_manual([])

    def update(self, sensors: Sensors, asked: Commands, active: bool) -> Commands:
        """The requests for what the controller has `asked`. Without finite targets, there are none for muscles."""
        self._bus.sensors.load(sensors)
        self._bus.requests.positions[:] = math.nan if asked.positions is None else asked.positions
        self.tick(active, asked)
        return self._bus.requests.read()

    def tick(self, active: bool, asked: Commands) -> None:
        """The same, on the bus."""
        requests = self._bus.requests
        is_wild = asked.muscle_pressures is not None and np.isinf(asked.muscle_pressures).any()
        if self.muscles and math.isfinite(sum(requests.positions.tolist())):
            self.muscles.set_direct(None if is_wild else asked.muscle_pressures)
            self.muscles.tick(active)
            if is_wild:  # For the gate to stop on.
                requests.muscle_pressures[:] = math.nan
        else:
            requests.given[MUSCLES] = False
        if self.probe:
            requests.bellows_pressures[:], requests.given[BELLOWS] = self.probe.update(active), True
            if asked.bellows_pressures is not None:
                np.copyto(
                    requests.bellows_pressures,
                    asked.bellows_pressures,
                    where=~np.isnan(asked.bellows_pressures),
                )


class ProbeController:
    """Points a bellows, which is vented until then. Gravity is taken as the mount has it on a level robot."""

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
