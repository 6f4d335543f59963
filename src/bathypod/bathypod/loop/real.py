"""A real rig as the loop's plant, with no ROS: its valves and sensors are on serial boards or on Modbus."""

import gc
import math
import signal
import threading
import time
from contextlib import ExitStack
from typing import Self

import numpy as np

from bathypod.base.errors import ComputationError
from bathypod.base.stages import Stage, run_once
from bathypod.control.hardware.channel_map import KEY
from bathypod.control.hardware.modbus import ModbusLink
from bathypod.control.hardware.regulator_bank import RegulatorBank
from bathypod.control.hardware.serial_boards import SerialBoards
from bathypod.control.safety.gate import State
from bathypod.control.samples import lost_share
from bathypod.devices.bus import build_bus
from bathypod.devices.signals import CONTROL_PERIOD
from bathypod.loop.control_loop import ControlLoop
from bathypod.robot.description import Robot

_FIRST_READINGS = 5.0
"""Readings must come within this many seconds. A board that resets on opening is in its bootloader for up to two."""
_VENTING_TRIES = 2
"""A line that comes back while the gate vents is sent nothing, until the gate starts again from the readings."""
_GIVE_THE_DEPTH = (
    f"only ROS can read that sensor; give a depth here and to the firmware, as --set {KEY}.depth=0.5m"
)


class RealPlant(ExitStack):
    """Ticks on the wall clock. A `with` block around its ticks opens the line and closes it.

    There Ctrl-C, SIGTERM and SIGHUP only set `interrupted`, so that its owner can still vent the rig in order.
    """

    is_real = True

    def __init__(self, robot: Robot) -> None:
        super().__init__()
        settings, self._bank = robot.settings, RegulatorBank(robot)
        wired = self._bank.map.settings
        for key, is_unmet, problem in (
            (KEY, not (wired.serial or wired.modbus), "has no serial or modbus, so only ROS can reach it"),
            (f"{KEY}.depth", self._bank.follows_sensor, _GIVE_THE_DEPTH),
            ("motors", settings.motors, "only ROS can drive them"),
            ("safety.deadman", settings.safety.deadman, "only ROS can hear one"),
        ):
            if is_unmet:
                raise settings.error(key, problem)
        self._link = (SerialBoards if wired.serial else ModbusLink)(robot, self._bank)
        self.bus, self.clock, self.interrupted = build_bus(robot), np.zeros(1), False
        self._safety, self._readings = settings.safety, self.bus.sensors.read()
        self._read_at, self._lost = -math.inf, lost_share(0.0, CONTROL_PERIOD)
        self._started_at = self._due = math.nan

    def __enter__(self) -> Self:
        with ExitStack() as undoing:
            undoing.callback(self._link.close)
            deadline = time.monotonic() + _FIRST_READINGS
            while not (readings := self._link.exchange(time.monotonic(), CONTROL_PERIOD)):
                if time.monotonic() > deadline:
                    raise ComputationError(f"the hardware gives no readings: {self.problem}")
                time.sleep(CONTROL_PERIOD)
            self._readings, self._read_at = readings, time.monotonic()
            if threading.current_thread() is threading.main_thread():
                for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                    undoing.callback(signal.signal, number, signal.signal(number, self._interrupt))
            gc.freeze()  # A full collection would outlast the gate's timeout.
            undoing.callback(gc.unfreeze)
            self.push(undoing.pop_all())
        return self

    @property
    def problem(self) -> str | None:
        """Says why there are no readings, or why the commands are not sent."""
        lossy = f"{self._lost:.0%} of the readings are lost" if self._lost > self._safety.max_lost else None
        return self._link.problem or self._bank.disagreement() or lossy

    def sensing(self) -> list[Stage]:
        return [Stage(python=self._sense)]

    def advancing(self) -> list[Stage]:
        return [Stage(python=self._advance)]

    def _interrupt(self, *_: object) -> None:
        self.interrupted = True

    def _sense(self) -> None:
        """The last readings bridge a short gap, as under ROS. Too many gaps count as a long one, to stop the gate."""
        if math.isnan(self._started_at):
            self._started_at = self._due = time.monotonic()
        sensors = self.bus.sensors
        sensors.load(self._readings)
        is_lossy = self._lost > self._safety.max_lost and not self.bus.status["stopped"].item()
        if is_lossy or time.monotonic() - self._read_at > self._safety.timeout:
            sensors.values.fill(math.nan)
        sensors.body["time"] = self.clock

    def _advance(self) -> None:
        """A tick that is late is made up for, unless it is late by a whole period."""
        now = time.monotonic()
        self._due = max(self._due + CONTROL_PERIOD, now)
        self._bank.take_commands(self.bus.commands.read())
        readings = self._link.exchange(now, self._due - now)
        if readings and self._bank.can_follow(self.bus.status["driving"].item()):
            if (gap := now - self._read_at) <= self._safety.timeout:
                self._lost = lost_share(self._lost, gap)
            self._readings, self._read_at = readings, now
        time.sleep(max(self._due - time.monotonic(), 0.0))
        self.clock[0] = time.monotonic() - self._started_at


def shut_down(loop: ControlLoop) -> str | None:
    """Lies a loop's robot down and vents it. Returns why it is not safe to walk up to, if it is not.

    The pilot is left out of these ticks, since a user's controller may be what has failed.
    """
    gate, piloting = loop.gate, set(map(id, loop.pilot.stages))
    stages = [stage for stage in loop.stages() if id(stage) not in piloting]
    for _ in range(_VENTING_TRIES):
        gate.disarm()
        while gate.state in (State.LOWERING, State.VENTING):
            run_once(stages)
    return gate.left_behind()
