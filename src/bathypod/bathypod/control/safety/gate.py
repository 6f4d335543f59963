"""Arming, the emergency stop, safe stops and the ordered shutdown.

    disarmed -> pressurising -> rising -> active -> lowering -> venting -> disarmed

A fault on the way up or while active leads to `holding`, where the last commands stand: a vented leg
collapses. On the way down, only the emergency stop or a channel that will not vent does.

`disarmed` means vented. A new gate is `waiting` until it has heard the pressures, and `holding` if there are any.
So is one that has vented with no readings.
"""

import math
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from bathypod.base.problems import Problem
from bathypod.base.records import Array
from bathypod.base.stages import Stage, run_once
from bathypod.control.safety.checks import Checks, assumed_valves
from bathypod.control.safety.outputs import Outputs
from bathypod.devices.bus import POSITIONS, Bus, build_bus
from bathypod.devices.signals import Commands, Sensors
from bathypod.robot.description import Robot

ESTOP = Problem("emergency_stop", "emergency stop")

_THERE = 0.01
"""A robot that is within this many radians of a pose need not move to it."""


class State(StrEnum):
    WAITING = "waiting"
    DISARMED = "disarmed"
    PRESSURISING = "pressurising"
    RISING = "rising"
    ACTIVE = "active"
    HOLDING = "holding"
    LOWERING = "lowering"
    VENTING = "venting"


DRIVING = (State.PRESSURISING, State.RISING, State.ACTIVE)
STOPPED = (State.HOLDING, State.LOWERING, State.VENTING)


def venting_limit(robot: Robot) -> float:
    """The seconds after which the gate gives up on a channel that does not vent.

    Venting has two stages, and each waits about five lags for the slowest valve.
    """
    usual = 4 * robot.settings.controller.ramp_time + 10 * float(robot.valves.slowest_vent.max(initial=0.0))
    return usual + robot.settings.safety.vent_timeout


def shutdown_limit(robot: Robot) -> float:
    """The most seconds that lying down and venting can take."""
    joints = robot.skeleton.joints
    travel = np.minimum(joints["upper"] - joints["lower"], 2 * np.pi) / joints["velocity"]
    return robot.settings.safety.rise_time + float(travel.max(initial=0.0)) + venting_limit(robot)


class GateReport(NamedTuple):
    state: State
    fault: Problem | None
    problem: Problem | None
    warnings: tuple[str, ...]
    """What the user must know, though it is no reason to stop."""

    @property
    def fell(self) -> bool:
        """Whether a fall stopped the robot, or keeps it from arming."""
        cause = self.fault or self.problem
        return cause is not None and cause.code == "fell"

    @property
    def news(self) -> object:
        """What calls for a report when it changes."""
        return self.state, self.fault, self.warnings

    def __str__(self) -> str:
        cause = "; ".join(filter(None, [self.fault or self.problem, *self.warnings]))
        return f"{self.state}: {cause}" if cause else str(self.state)


class SafetyGate:
    """Passes the controllers' requests on while all is sound. `arm` and `disarm` return why they refuse, or None."""

    _has_controller = True

    def __init__(
        self, robot: Robot, arms_itself: bool = False, bus: Bus | None = None, real: bool = False
    ) -> None:
        """Given a loop's `bus`, its `stages` work on that with no call to `update`.

        A simulated robot has the valves that its file implies, but the file of a `real` one must describe them.
        """
        self._unfit, self._vented_blind = assumed_valves(robot) if real else None, False
        self._robot, self._arms_itself, self._bus = robot, arms_itself, bus or build_bus(robot)
        self._checks = Checks(robot, self._bus)
        outputs = self._outputs = Outputs(robot, self._bus, self._checks.latest, self._has_controller)
        self.stages = [
            self._checks.stage,
            outputs.joints.stage,
            *outputs.valves.stages,
            Stage(outputs.forward, self._intervene),
        ]
        self.fault: Problem | None = None
        """Why it stopped. It stands until `clear`."""
        self.problem: Problem | None = Problem("stale_sensor", "no sensor has been heard")
        """What is wrong with its inputs now."""
        self.active_at: float | None = None
        self.stopped_at: float | None = None
        """By the sensors' time: when it was first active, and when it first had a fault."""
        self._outside: Problem | None = None
        self._enter(State.DISARMED if outputs.valves.heard else State.WAITING)

    @property
    def _time(self) -> float:
        """NaN before the first tick."""
        return self._checks.state["time"].item()

    @property
    def is_active(self) -> bool:
        return self.state is State.ACTIVE

    def report(self) -> GateReport:
        warnings: tuple[str, ...] = ()
        if self.state is State.HOLDING and not self._outputs.in_charge:
            warnings = ("it was found pressurised; arm it, or disarm it to vent",)
        elif self.state is State.WAITING and self._vented_blind:
            warnings = ("it has commanded zero, but no reading shows that the robot has vented",)
        elif self.state in DRIVING and self._checks.misses_falls:
            warnings = ("imu/data has not been heard, so it cannot notice a fall or hold a heading",)
        return GateReport(self.state, self.fault, self.problem, warnings)

    def left_behind(self) -> str | None:
        """Why it would not be safe to walk up to the robot, if the gate ended now."""
        if self.state is State.DISARMED or (self.state is State.WAITING and not self._vented_blind):
            return None
        held = "water under pressure" if self._robot.valves.has_water else "air"
        left = (
            f"the robot may still hold {held}" if self._robot.valve_names else "the robot has not lain down"
        )
        return f"{left}. The gate is {self.report()}"

    def arm(self) -> Problem | None:
        """Take over the robot as it is measured, and bring it to its targets."""
        if self.fault:
            return Problem("latched", f"{self.fault}; call reset first")
        if self.state in DRIVING:
            return None
        if self.state in (State.LOWERING, State.VENTING):
            return Problem("shutting_down", f"it is {self.state}; wait until it is disarmed")
        if self.problem:
            return self.problem
        self._outputs.forget_failures()
        self._outputs.take_over()
        self._arms_itself = False
        self._enter(State.PRESSURISING)
        return None

    def disarm(self) -> Problem | None:
        """Lie down and vent. This needs no other node, and does without the sensors that are lost."""
        if self.fault and self.fault.code == ESTOP.code and self.state is not State.DISARMED:
            return Problem("latched", "the emergency stop holds it still; call reset first")
        self._arms_itself = False
        if self.state is State.WAITING:
            return Problem(
                "no_pressures", "it has not heard the pressures, and so does not know where to vent from"
            )
        if self.state in (State.ACTIVE, State.HOLDING):
            self._outputs.take_over()
        if self.state not in (State.DISARMED, State.LOWERING, State.VENTING):
            self._enter(State.LOWERING)
        return None

    def estop(self) -> None:
        """Freeze the commands until `clear`."""
        self._stop(ESTOP)

    def clear(self) -> None:
        """Release the latch. The robot still holds until it is armed or disarmed."""
        self.fault = None

    def update(self, sensors: Sensors, requests: Commands, problem: Problem | None = None) -> Commands:
        """One tick, which must come even when no sensor does.

        A request is None if none has come since the last tick. A `problem` is one that the caller has found.
        """
        bus, self._outside = self._bus, self._unfit or problem
        bus.sensors.load(sensors)
        bus.requests.load(requests)
        bus.status["alarm"] = self._outside is not None
        run_once(self.stages)
        return bus.commands.read()

    def _intervene(self) -> None:
        """Run any tick but one that is active and sound, which a kernel passes on."""
        checks, outputs, status = self._checks, self._outputs, self._bus.status[0]
        self.problem, status["alarm"] = checks.problem(self._outside), False
        air, joints = outputs.valves.failure(), outputs.joints.failure()
        if self.state in DRIVING and (cause := self.problem or air or joints):
            self._stop(cause)
            if (
                checks.out_of_air or cause.code == "low_battery"
            ):  # Holding uses them too, so it lies down while it can.
                self.disarm()
        self.fault = self.fault or air or joints
        if not outputs.in_charge:
            self._look_on()
        if outputs.in_charge and self.state is State.HOLDING:
            outputs.hold()
        elif outputs.in_charge:
            self._move(float(status["dt"]))
        if self.fault and self.stopped_at is None:
            self.stopped_at = self._time

    def _look_on(self) -> None:
        """While it sends no commands, its state is that of the robot."""
        valves = self._outputs.valves
        if valves.pressurised:
            self._enter(State.HOLDING)
        elif not np.isnan(valves.measured).any():
            self._enter(State.DISARMED)
        if self._arms_itself:
            self.arm()

    def _move(self, dt: float) -> None:
        robot, outputs, asked = self._robot, self._outputs, self._checks.latest
        self._elapsed += 0.0 if self.state is State.RISING and outputs.held_back else dt
        if self.state is State.PRESSURISING:
            outputs.pose(outputs.posture, dt, ramping=True)
            if outputs.pressurised:
                self._enter(State.RISING)
        elif self.state is State.RISING:
            # Only the muscle controller knows whether muscles can hold the posture that is asked for.
            follows = asked.given[POSITIONS] and not robot.muscles.names
            if self._glide(asked.positions if follows else robot.stand, dt):
                self._enter(State.ACTIVE)
        elif self.state is State.LOWERING:
            # A joint's speed limit may keep its target behind the glide.
            if self._glide(robot.lie, dt) and (_near(outputs.posture, robot.lie) or outputs.joints.failed):
                self._enter(State.VENTING)
        elif outputs.vented:  # Judged a tick late, so that the regulators have been sent their zeros.
            self._let_go()
        else:
            outputs.pose(outputs.posture, dt, venting=True)
            if self._elapsed > venting_limit(robot):
                self._stop(outputs.valves.fullest())

    def _let_go(self) -> None:
        self._outputs.let_go()
        self._vented_blind = not self._outputs.valves.heard
        self._enter(State.WAITING if self._vented_blind else State.DISARMED)

    def _glide(self, goal: Array, dt: float) -> bool:
        """Move the targets smoothly towards `goal`, and say whether the time for that is over."""
        progress = 1.0 if _near(goal, self._start) else self._elapsed / self._robot.settings.safety.rise_time
        share = (1 - math.cos(math.pi * min(progress, 1.0))) / 2
        self._outputs.pose(self._start + share * (goal - self._start), dt)
        return progress >= 1

    def _stop(self, fault: Problem) -> None:
        self.fault = fault
        if self._outputs.in_charge:
            self._enter(State.HOLDING)

    def _enter(self, state: State) -> None:
        self.state, self._start, self._elapsed = state, self._outputs.posture.copy(), 0.0
        status = self._bus.status[0]
        status["active"], status["venting"] = state is State.ACTIVE, state is State.VENTING
        status["driving"], status["stopped"] = state in DRIVING, state in STOPPED
        status["lying"] = state in (State.LOWERING, State.VENTING, State.DISARMED)
        if state is State.ACTIVE and self.active_at is None:
            self.active_at, status["has_been_active"] = self._time, True


def _near(angles: Array, others: Array) -> bool:
    return np.count_nonzero(np.abs(angles - others) < _THERE) == len(angles)
