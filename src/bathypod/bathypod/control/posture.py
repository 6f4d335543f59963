"""Moves the targets of the joints that do not walk."""

import math
from collections.abc import Mapping
from typing import Self, TypedDict

import numpy as np

from bathypod.base.compiled import bind, kernel
from bathypod.base.copying import working_copy
from bathypod.base.errors import InputError
from bathypod.base.records import Array, Records, zeros
from bathypod.base.stages import Stage, run_once
from bathypod.base.vectors import approach
from bathypod.devices.bus import POSITIONS, Bus, build_bus
from bathypod.devices.signals import CONTROL_PERIOD, Commands, Sensors, Velocity
from bathypod.robot.description import Robot
from bathypod.settings.gait import GaitSettings


class Timer(TypedDict):
    time: float  # Of the last tick, or NaN.
    dt: float  # Since the one before. After a dropout it is cut short, so that targets go on from where they are.
    rate: float


class PostureFollower:
    """A `Controller` that moves each joint's target to the angle that was asked of it, and goes nowhere."""

    def __init__(self, robot: Robot, bus: Bus | None = None) -> None:
        """Given a loop's `bus`, its `stages` work on that with no call to `update`."""
        self._robot, self._bus, self._timer = robot, bus or build_bus(robot), zeros(Timer)
        self._goal, self._posture = robot.stand.copy(), robot.stand.copy()
        self._active, self._twist = self._bus.status["active"], self._bus.status["command"][0]
        self._timer["time"], self._timer["rate"] = math.nan, robot.settings.gait.posture_rate
        self.stages = [Stage(bind(_follow, self._timer, self._goal, self._posture, self._bus))]

    def __deepcopy__(self, _: object) -> Self:
        return working_copy(self, Robot)

    def reset(self) -> None:
        """Starts again, standing."""
        self._goal[:] = self._posture[:] = self._robot.stand
        self._timer["time"] = math.nan

    def update(self, sensors: Sensors, command: Velocity) -> Commands:
        """Returns this tick's joint targets."""
        bus = self._bus
        bus.sensors.load(sensors)
        self._active[0], self._twist[:] = True, (command.forward, command.sideways, command.turn)
        run_once(self.stages)
        return bus.requests.read()

    def set_posture(self, angles: Mapping[str, float]) -> None:
        """Asks for these angles, in rad by joint. Unknown names and NaN are ignored."""
        limits = self._robot.skeleton.joints
        asked = np.array([angles.get(name, math.nan) for name in self._robot.joint_names], float)
        np.copyto(self._goal, asked.clip(limits["lower"], limits["upper"]), where=np.isfinite(asked))

    def change_gait(self, name: str) -> None:
        """Refuses, since only a `GaitGenerator` has gaits."""
        raise InputError("there is no gait to change: the robot has no feet, or a controller of your own")

    def retune(self, settings: GaitSettings) -> None:
        """Takes other settings while it runs."""
        self._timer["rate"] = settings.posture_rate


@kernel
def _follow(timers: Records[Timer], goal: Array, posture: Array, bus: Bus) -> bool:
    """The targets wait while the safety gate is not active."""
    timer, time = timers[0], bus.sensors.body[0]["time"]
    timer["dt"] = min(time - timer["time"], 5 * CONTROL_PERIOD) if time > timer["time"] else 0.0
    timer["time"], bus.requests.given[POSITIONS] = time, True
    step = timer["rate"] * timer["dt"] * bus.status[0]["active"]
    for joint in range(len(goal)):
        bus.requests.positions[joint] = posture[joint] = approach(posture[joint], goal[joint], step)
    return False
