"""The rig as commissioning works it: its ticks, its operator, and what has been found out about it so far."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bathypod.base.problems import Problem
from bathypod.base.records import Array, Indices, Mask
from bathypod.base.results import log
from bathypod.base.stages import run_once
from bathypod.commissioning.limits import Limits
from bathypod.commissioning.tasks import NOTHING, Operator, Task
from bathypod.control.safety.first_air_gate import FirstAirGate
from bathypod.control.safety.gate import State
from bathypod.devices.bus import BELLOWS, MUSCLES
from bathypod.devices.signals import CONTROL_PERIOD
from bathypod.loop.control_loop import Plant
from bathypod.robot.description import Robot
from bathypod.robot.wiring import Wiring

_SMOOTHING = 0.3
"""Each reading's share in a channel's smoothed pressure."""
_ARMING_TIME = 2.0
"""The gate is given this many seconds to find the ticks regular."""
_ENGAGING_TICKS = 4
_BLEEDING_TIME = 60.0
"""Venting waits this many seconds for a channel to be bled by hand."""


Rows = list[Array]
"""Each is one tick's readings, and then its commands, as the plant has them."""


class AbortError(Exception):
    """Ends the run early, once a problem says why."""


@dataclass(frozen=True)
class Finding:
    problem: Problem
    parts: tuple[str, ...]
    """The channels or the joints that it concerns."""
    is_mended: bool


class Log(NamedTuple):
    """A row for each tick, in the order of the robot's channels and joints."""

    times: Array
    commands: Array
    pressures: Array
    angles: Array


class Rig:
    """Its pressures and commands go by the channels' true names, as far as its `wiring` knows those.

    Its `commands` are requests to its `gate`. It then serves as a driver, which applies the wiring.
    """

    def __init__(self, robot: Robot, loops: np.ndarray, plant: Plant, operator: Operator) -> None:
        """The `robot` is as it hangs on its stand, and its solenoids have these `loops`."""
        self.robot, self.plant, self.operator, self.limits = robot, plant, operator, Limits(robot)
        self.names, self.specs, self.wiring = robot.valve_names, robot.valves.specs.copy(), Wiring.of(robot)
        self.specs["loop"] = loops
        self.findings: list[Finding] = []
        count, joints = len(self.names), len(robot.joint_names)
        self.commands, self.pressures, self.noise = np.zeros((3, count))
        """The `pressures` are smoothed, and the `noise` is one reading's."""
        self.patience = 2 + 5 * float(robot.valves.slowest_vent.max(initial=0.0))
        """A channel is given so many seconds to come to its command."""
        self.angle_noise, self.starved = 0.0, 0
        """The second counts the channels that have fallen short of their commands since their test of leaks."""
        self.usable, self.isolated = np.ones(count, bool), np.zeros(count, bool)
        self.is_switched = self.specs["loop"]["period"] > 0
        self.held, self.measured = np.zeros((2, joints), bool)
        """The joints that the operator holds, and those whose encoders are sound."""
        self.gate = FirstAirGate(robot, self.limits.ceilings, self.limits.harmful)
        self.watched = np.zeros(count, bool)
        """The channels whose readings go to the gate, unless they are isolated. It takes the others to be vented."""
        self._sensors, self._stages = plant.bus.sensors, (plant.sensing(), plant.advancing())
        self._last = np.zeros(len(self._sensors.values))
        self._places = np.r_[
            self._sensors.places("muscle_pressures"), self._sensors.places("bellows_pressures")
        ]
        self._encoders = self._sensors.places("positions")
        self._records: list[Rows] = []
        self._is_venting, self._sent_at, self._engaging = False, -math.inf, 0
        self._ticked_at = plant.clock.item()
        self._time, self._excused = 0.0, 0.0
        """The gate's time, which leaves out each `pause`, and for how much longer the last one excuses the plant."""

    def report(self, code: str, sentence: str, *parts: str, is_mended: bool = False) -> None:
        """Note a fault of these channels or joints."""
        self.findings.append(Finding(Problem(code, sentence), parts, is_mended))
        log.info("found: %s", sentence)

    def abort(self, code: str, sentence: str, *parts: str) -> AbortError:
        """Note a fault that the run cannot go on with, and return what to raise."""
        self.report(code, sentence, *parts)
        return AbortError()

    def tick(self) -> None:
        """Read the sensors, send what the gate makes of the commands, and wait for the next tick."""
        run_once(self._stages[0])
        values, gate, now = self._sensors.values, self.gate, self.plant.clock.item()
        np.copyto(self._last, values, where=np.isfinite(values))
        self.pressures += _SMOOTHING * (self.wiring.pressures(self._last[self._places]) - self.pressures)
        readings = self._last if self._excused > 0 else values
        self._time += CONTROL_PERIOD if self._excused > 0 else now - self._ticked_at
        self._excused, self._ticked_at = self._excused - CONTROL_PERIOD, now
        pressures = np.where(np.isnan(readings[self._places[self.wiring.sensors]]), np.nan, self.pressures)
        angles = self.wiring.angles(readings[self._encoders])
        was_active, commands = (
            gate.is_active,
            gate.screen(
                self._time,
                np.where(self.watched & ~self.isolated, pressures, 0.0),
                np.where(self.measured & self.watched.any(), angles, self.robot.stand),
                self.commands,
            ),
        )
        if commands is not None and not gate.is_active:
            self.commands[:] = commands
        self._send(commands)
        for record in self._records:
            record.append(np.concatenate((values, self.commands[np.argsort(self.wiring.valves)])))
        run_once(self._stages[1])
        if was_active and gate.fault:
            raise self._stopped_by(gate.fault)
        if getattr(self.plant, "interrupted", False) and not self._is_venting:
            raise KeyboardInterrupt

    def _send(self, commands: Array | None) -> None:
        """Hardware that has been without commands takes up only those that are near its readings."""
        sent = self.plant.bus.commands
        sent.given[MUSCLES] = commands is not None and len(sent.muscle_pressures)
        sent.given[BELLOWS] = commands is not None and len(sent.bellows_pressures)
        if commands is None:
            return
        # The loop of a pair of solenoids holds what its sensor reads, zero and all.
        shifts = self.wiring.zeros * (self.is_switched & (commands > 0))
        sent.pressures[self.wiring.valves] = np.maximum(commands + shifts, 0.0)
        if self.plant.is_real:
            now, timeout = self.plant.clock.item(), self.robot.settings.safety.timeout
            is_stalled, self._sent_at = now - self._sent_at > 0.9 * timeout, now
            is_refused = getattr(self.plant, "problem", None) and np.isfinite(self._sensors.pressures).all()
            self._engaging = _ENGAGING_TICKS if is_stalled or is_refused else self._engaging - 1
            if self._engaging > 0:
                sent.pressures[:] = self._last[self._places].clip(0.0, self.specs["rating"])

    def _stopped_by(self, fault: Problem) -> AbortError:
        if fault.code == "over_pressure":
            self.operator.begin(Task("shut", "Shut the supply NOW."))
        cause = "; ".join(filter(None, [fault, getattr(self.plant, "problem", None)]))
        return self.abort(fault.code, f"The safety gate stopped the run: {cause}.", *self.gate.suspects)

    @contextmanager
    def pause(self) -> Iterator[None]:
        """Compute between two ticks, while the hardware holds its commands. Any other stall stops the gate."""
        yield
        self._excused = self.robot.settings.safety.timeout

    def wait(self, seconds: float, until: Callable[[], object] = lambda: False) -> bool:
        """Keep the commands for so long, or `until` something holds. Say whether it did."""
        for _ in range(max(round(seconds / CONTROL_PERIOD), 1)):
            self.tick()
            if until():
                return True
        return False

    def ramp(self, goal: Array, seconds: float) -> None:
        """Take the commands along a smooth path to a `goal`."""
        start = self.commands.copy()
        for angle in np.linspace(0, math.pi, math.ceil(seconds / CONTROL_PERIOD) + 1)[1:]:
            self.commands[:] = goal + (start - goal) * (1 + math.cos(angle)) / 2
            self.tick()

    def ask(self, task: Task, meanwhile: Callable[[], object] | None = None) -> str:
        """Give the operator a task, and return the answer. Until then it ticks, or does as told `meanwhile`."""
        self.operator.begin(task)
        while (answer := self.operator.answer()) not in task.answers:
            (meanwhile or self.tick)()
        return answer or ""

    def hold(self, joints: Mask) -> None:
        """Have these joints held, and the others let go."""
        parts = [
            f"{verb} {', '.join(np.array(self.robot.joint_names)[which])}{how}."
            for verb, which, how in (
                ("Tie or clamp", joints & ~self.held, " in place"),
                ("Gently free", self.held & ~joints, ", and stand clear"),
            )
            if which.any()
        ]
        self.held = joints.copy()
        if parts:
            self.ask(Task("hold", " ".join(parts), joints=self.held))

    def watch(self, channel: int, pulse: Callable[[], object], *others: str) -> str:
        """Repeat a `pulse` of one valve, until the operator says which channel swells, or one of the `others`."""
        name = self.names[channel]
        sentence = f"The valve of {name} is being pulsed. Type the name of what swells, or `{'` or `'.join(others)}`."
        task = Task("watch", sentence, (*self.names, *others), index=int(self.wiring.valves[channel]))
        return self.ask(task, pulse)

    def tell_by_eye(self, order: Indices, channel: int, pulse: Callable[[], object]) -> None:
        """Ask what swells as this channel's valve is pulsed, and put it in that place in an `order` to `rewire`."""
        seen, place = self.watch(channel, pulse, NOTHING), int(np.argmax(order == channel))
        if seen == NOTHING:
            name = self.names[place]
            self.report("unexplained", f"Nothing swells as the valve of {name} is pulsed.", name)
        else:
            pair = [place, self.names.index(seen)]
            order[pair] = order[pair[::-1]]

    def isolate(self, channel: int) -> None:
        """Leave a channel out of all that follows, and have it emptied by hand."""
        self.usable[channel], self.isolated[channel], self.commands[channel] = False, True, 0.0
        self.ask(self._isolation(channel))

    def _isolation(self, channel: int) -> Task:
        sentence = f"Cut off the supply to {self.names[channel]} alone, and open its bleed valve."
        return Task("isolate", sentence, index=int(self.wiring.sensors[channel]))

    def rewire(self, valves: Indices, sensors: Indices) -> None:
        """Give each channel the valve and the sensor that were taken to be those of these channels."""
        self.wiring = self.wiring.then(replace(Wiring.of(self.robot), valves=valves, sensors=sensors))
        self.commands[:] = self.commands[valves]
        for values in (self.pressures, self.noise, self.usable, self.isolated):
            values[:] = values[sensors]

    @contextmanager
    def recording(self) -> Iterator[Rows]:
        """Yield a list that gets a row at each tick."""
        self._records.append(rows := Rows())
        try:
            yield rows
        finally:
            self._records.pop()

    def sample(self, seconds: float) -> Rows:
        """Return the rows of this long a wait."""
        with self.recording() as rows:
            self.wait(seconds)
        return rows

    def readings(self, rows: Rows, sensor: str) -> Array:
        """Pick one sensor's readings from recorded rows, just as the plant gave them."""
        return np.array(rows)[:, self._places if sensor == "pressures" else self._sensors.places(sensor)]

    def log(self, rows: Rows) -> Log:
        """Read recorded rows by what is known now. A joint with no sound encoder is held where it stands."""
        table = np.array(rows)
        for index in np.flatnonzero(np.isnan(table).any(axis=0) & np.isfinite(table).any(axis=0)):
            heard = np.isfinite(table[:, index])
            table[:, index] = np.interp(table[:, 0], table[heard, 0], table[heard, index])
        pressures = np.nan_to_num(self.wiring.pressures(table[:, self._places]))
        angles = self.wiring.angles(table[:, self._encoders])
        angles = np.where(self.measured & np.isfinite(angles), angles, self.robot.stand)
        return Log(table[:, 0], table[:, len(self._last) + self.wiring.valves], pressures, angles)

    def unvented(self) -> Mask:
        """Wait for the channels whose command is zero to empty, and return those that do not."""
        most = np.maximum(self.robot.settings.monitor.vented_pressure, 3 * self.noise)

        def left() -> Mask:
            return (self.pressures > most) & (self.commands == 0) & ~self.isolated

        self.wait(self.patience, lambda: not left().any())
        return left()

    def arm(self) -> None:
        """Arm the gate, which first vents a rig that is found under pressure."""
        self.watched[:] = self.pressures > self.limits.ceilings / 4
        if self.watched.any():
            self.wait(0.2)
            self._disarm()
            self.gate.clear()  # The zeros will show what has not vented.
        self.watched[:] = False
        if not self.wait(_ARMING_TIME, lambda: not self.gate.arm()):
            raise self._stopped_by(self.gate.problem or Problem("unexplained", "it does not arm"))
        self.commands[:] = 0.0

    def vent(self) -> None:
        """Have the gate vent the rig, and the operator bleed what it cannot. Ctrl-C does not stop this."""
        self._is_venting, self.watched[:] = True, True
        while self.gate.state in (State.ACTIVE, State.HOLDING, State.VENTING):
            with suppress(KeyboardInterrupt):
                self._disarm()
                stuck = np.flatnonzero(self.gate.unvented).tolist()
                if self.gate.state is State.HOLDING and not (stuck and all(map(self._bleed, stuck))):
                    break  # The muscles that steady it keep their pressure.
        if self.gate.left_behind():
            self.report("not_vented", "The rig may still be under pressure: bleed it by hand.")

    def _disarm(self) -> None:
        self.gate.disarm()
        while self.gate.state is State.VENTING:
            self.tick()

    def _bleed(self, channel: int) -> bool:
        name, self.usable[channel], self.isolated[channel] = self.names[channel], False, True
        self.report("stuck_vent", f"{name} does not vent, or its sensor has stuck.", name)
        self.operator.begin(self._isolation(channel))
        return self.wait(_BLEEDING_TIME, lambda: self.operator.answer() is not None)
