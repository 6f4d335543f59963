"""Arming, the emergency stop, safe stops and the ordered shutdown.

    disarmed -> pressurising -> rising -> active -> lowering -> venting -> disarmed

A fault in any state but the first leads to `holding`, where the last commands stand: a vented leg collapses.
"""

from enum import StrEnum

import numpy as np

from bathypod.control.safety.checks import Checks, measured_joints
from bathypod.control.safety.outputs import Outputs
from bathypod.robot.description import Robot
from bathypod.signals import CONTROL_PERIOD, Commands, Sensors

ESTOP = "emergency stop"

_THERE = 0.01
"""A robot that is within this many radians of a pose need not move to it."""
_NO_REQUESTS = Commands()


class State(StrEnum):
    DISARMED = "disarmed"
    PRESSURISING = "pressurising"
    RISING = "rising"
    ACTIVE = "active"
    HOLDING = "holding"
    LOWERING = "lowering"
    VENTING = "venting"


class SafetyGate:
    """`arm`, `disarm` and `clear` return why they refuse, or None."""

    def __init__(self, robot: Robot, arms_itself: bool = False) -> None:
        self._robot, self._arms_itself = robot, arms_itself
        self._outputs = Outputs(robot)
        self.state = State.DISARMED
        self.fault: str | None = None
        """Why it stopped. It stands until `clear`."""
        self.problem: str | None = "no sensor has been heard"
        """What is wrong with its inputs now."""
        self._checks = Checks(robot)
        self._sensors: Sensors | None = None
        self._start, self._progress = robot.stand, 0.0

    def arm(self) -> str | None:
        """Take over the robot as it is measured, and bring it to its targets."""
        if self.fault:
            return f"{self.fault}; call reset first"
        if self.state not in (State.DISARMED, State.HOLDING):
            return (
                None
                if self.state in (State.PRESSURISING, State.RISING, State.ACTIVE)
                else f"it is {self.state}"
            )
        if self.problem or self._sensors is None:
            return self.problem
        posture, measured = self._outputs.posture.copy(), measured_joints(self._robot)
        if self.state is State.DISARMED:
            posture[:], posture[measured] = self._robot.lie, self._sensors.positions[measured]
        self._outputs.start_from(self._sensors, posture)
        self._arms_itself = False
        self._enter(State.PRESSURISING)
        return None

    def disarm(self) -> str | None:
        """Lie down and vent. This needs no other node, and does without the sensors that are lost."""
        if self.fault == ESTOP and self.state is not State.DISARMED:
            return "the emergency stop holds it still; call reset first"
        self._arms_itself = False
        if self.state in (State.ACTIVE, State.HOLDING) and self._sensors:
            self._outputs.start_from(self._sensors, self._outputs.posture)
        if self.state not in (State.DISARMED, State.LOWERING, State.VENTING):
            self._enter(State.LOWERING)
        return None

    def estop(self) -> None:
        self.fault = ESTOP
        self._hold()

    def clear(self) -> str | None:
        """Release the latch. The robot still holds until it is armed or disarmed."""
        self.fault = None
        return None

    def update(self, sensors: Sensors, requests: Commands) -> Commands:
        """One tick. A request is None if none has come since the last."""
        dt = (
            0.0
            if self._sensors is None
            else min(max(sensors.time - self._sensors.time, 0.0), 5 * CONTROL_PERIOD)
        )
        self._sensors = sensors
        stale_request = self._checks.request_fault(requests, sensors.time)
        self.problem = self._checks.sensor_fault(sensors) or stale_request
        return self._advance(sensors, dt)

    def update_blind(self, problem: str, dt: float) -> Commands:
        """Call every period in place of `update` while no tick comes, with the reason."""
        self.problem = problem
        if self._sensors is None:
            return _NO_REQUESTS
        self._sensors = Sensors(self._sensors.time + dt, np.full(len(self._robot.stand), np.nan))
        return self._advance(self._sensors, dt)

    def _advance(self, sensors: Sensors, dt: float) -> Commands:
        if self.state is State.ACTIVE and not self.problem:
            self._outputs.forward(self._checks.latest)
            return self._outputs.commands
        if self._arms_itself:
            self.arm()
        if self.problem and self.state in (State.PRESSURISING, State.RISING, State.ACTIVE):
            self.fault = self.problem
            self._hold()
        if self.state is State.DISARMED:
            return _NO_REQUESTS
        if self.state is not State.HOLDING:
            self._move(sensors, dt)
        return self._outputs.commands

    def _move(self, sensors: Sensors, dt: float) -> None:
        outputs, asked = self._outputs, self._checks.latest.positions
        if self.state is State.VENTING:
            outputs.pose(sensors, outputs.posture, dt, venting=True)
            if outputs.vented:
                self._enter(State.DISARMED)
        elif self.state is State.PRESSURISING:
            outputs.pose(sensors, outputs.posture, dt)
            if outputs.pressurised:
                self._enter(State.RISING)
        else:
            rising = self.state is State.RISING
            goal = (self._robot.stand if asked is None else asked) if rising else self._robot.lie
            self._progress += dt / self._robot.settings.safety.rise_time
            if np.abs(goal - self._start).max(initial=0.0) < _THERE:
                self._progress = 1.0
            share = (1 - np.cos(np.pi * min(self._progress, 1.0))) / 2
            outputs.pose(sensors, self._start + share * (goal - self._start), dt)
            if self._progress >= 1:
                self._enter(State.ACTIVE if rising else State.VENTING)

    def _hold(self) -> None:
        if self.state is not State.DISARMED:
            self._enter(State.HOLDING)

    def _enter(self, state: State) -> None:
        self.state, self._start, self._progress = state, self._outputs.posture, 0.0
