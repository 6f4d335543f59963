"""The safety gate as a process of its own, with its operator's stops and a watch on its neighbours."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path

from bathypod.base.errors import InputError
from bathypod.base.files import check_writable, write_text
from bathypod.base.problems import Problem
from bathypod.control.safety.bag_screen import BagScreen
from bathypod.control.safety.gate import GateReport, SafetyGate, State
from bathypod.control.safety.liveness import GATE_SILENCE, Pulse
from bathypod.devices.signals import Commands, Sensors
from bathypod.robot.description import Robot

_RIVAL = Problem("second_gate", "another safety_gate runs in this namespace")
_REHEARSAL = ".rehearsal.estop"


class Deadman:
    """Lets the robot run only while it is held. It ages by the ticks' own time, whatever a simulation's pace."""

    def __init__(self, period: float) -> None:
        self._period, self._held_at = period, -math.inf
        self._news: list[bool] = []

    def hear(self, held: bool) -> None:
        self._news.append(held)

    def problem(self, now: float) -> Problem | None:
        """Call this once in each tick. A release counts however short it was."""
        if self._news:
            self._held_at = now if all(self._news) else -math.inf
            self._news.clear()
        is_held = 0 <= now - self._held_at <= self._period
        return None if is_held else Problem("deadman", "the deadman is not held")


class StoredLatch:
    """An empty file, which is there while the emergency stop is latched.

    It belongs to a ROS domain and a namespace, which are a robot's address whatever its settings file is called.
    """

    def __init__(self, folder: Path, domain: int, namespace: str, rehearsal: bool) -> None:
        self._address, self._rehearsal = f"{domain}{namespace}/".replace("/", "-"), rehearsal
        self._file = folder / f"{self._address}robot{_REHEARSAL if rehearsal else '.estop'}"
        try:
            check_writable(self._file)
        except InputError as error:
            raise InputError(f"the emergency stop could not be remembered: {error}; set ROS_HOME") from None

    @property
    def is_set(self) -> bool:
        return bool(self._files())

    def store(self, latched: bool) -> None:
        """Raises InputError or OSError if the disk fails."""
        if latched and not self._file.exists():
            write_text(self._file, "")
        for file in [] if latched else self._files():
            file.unlink(missing_ok=True)

    def _files(self) -> list[Path]:
        """Any name will do after the address, since a stored latch may have that of a settings file."""
        found = self._file.parent.glob(f"{self._address}*.estop")
        return [file for file in found if file.name.endswith(_REHEARSAL) == self._rehearsal]


class Supervisor:
    """Runs a `gate` whose sensors, controllers and operator are in other processes.

    A real robot has a `latch` and `bags`. `observers` name the processes that send no requests, and so must beat their
    `pulses` to show that they run. A disk that fails is told to `complain`.
    """

    def __init__(
        self,
        robot: Robot,
        complain: Callable[[str], object],
        arms_itself: bool = False,
        latch: StoredLatch | None = None,
        bags: BagScreen | None = None,
        observers: Sequence[str] = (),
    ) -> None:
        self._robot, self._arms_itself, self._complain = robot, arms_itself, complain
        self._latch, self._bags, safety = latch, bags, robot.settings.safety
        self.deadman = Deadman(safety.deadman) if safety.deadman else None
        self.pulses = {name: Pulse(safety.timeout) for name in observers}
        self.rival = Pulse(GATE_SILENCE)
        """It beats with each state that another gate reports."""
        self.recorder: Pulse | None = None
        self._is_pressed = self._leaving = False
        self.restart()

    def restart(self) -> None:
        """Begin with a new gate, which a stored emergency stop holds from the start."""
        self.gate = SafetyGate(self._robot, self._arms_itself, real=self._latch is not None)
        if self._latch and self._latch.is_set:
            self.gate.estop()

    def arm(self) -> Problem | None:
        return Problem("shutting_down", "it is shutting down") if self._leaving else self.gate.arm()

    def disarm(self) -> Problem | None:
        return self.gate.disarm()

    def estop(self) -> None:
        self.gate.estop()
        self._store(True)

    def hear_button(self, pressed: bool) -> None:
        """Pressing the button is an emergency stop, which releasing it does not end."""
        self._is_pressed = pressed
        if pressed:
            self.estop()

    def reset(self, button_is_connected: bool) -> Problem | None:
        """Release the latch, unless a button is still pressed. One that has gone counts as released."""
        self._is_pressed &= button_is_connected
        if self._is_pressed:
            return Problem("button_pressed", "the topic estop still says true; release it first")
        self._store(False)
        self.gate.clear()
        return None

    def leave(self) -> bool:
        """Lie the robot down for good, unless the emergency stop holds it. Returns whether that is over."""
        if not self._leaving:
            self._leaving = True
            self.gate.disarm()
        return self.gate.state not in (State.LOWERING, State.VENTING)

    def update(self, sensors: Sensors, requests: Commands, link: Problem | None = None) -> Commands:
        """Run one tick. `link` is what is wrong with the connection to the motors, the sensors or the controllers."""
        now = sensors.time
        # A cause comes before what would follow from it.
        problems = [
            self._bags.problem(now) if self._bags else None,
            None if self.rival.is_silent(now) else _RIVAL,
            link,
            *(
                Problem("silent_node", f"{name} is silent")
                for name, pulse in self.pulses.items()
                if pulse.is_silent(now)
            ),
            self.deadman.problem(now) if self.deadman else None,
        ]
        return self.gate.update(sensors, requests, next(filter(None, problems), None))

    def report(self, now: float) -> GateReport:
        """`now` is the steady clock, by which the recorder beats even in lockstep."""
        report = self.gate.report()
        if self._leaving:  # The other processes have gone, as they should.
            report = report._replace(problem=None)
        if self.recorder and self.recorder.is_silent(now):
            warning = "the recorder is silent, so nothing is being recorded"
            report = report._replace(warnings=(*report.warnings, warning))
        return report

    def _store(self, latched: bool) -> None:
        """A disk that fails must not keep the gate from holding the robot."""
        try:
            if self._latch:
                self._latch.store(latched)
        except (OSError, InputError) as error:
            self._complain(f"a restart of the gate would not know of this: {error}")
