"""The safety gate as a process of its own, with its operator's stops and a watch on its neighbours."""

from collections.abc import Callable, Sequence

from bathypod.base.errors import InputError
from bathypod.base.problems import Problem
from bathypod.control.safety.bag_screen import BagScreen
from bathypod.control.safety.gate import GateReport, SafetyGate, State
from bathypod.control.safety.liveness import GATE_SILENCE, Pulse
from bathypod.control.safety.stops import Deadman, StoredLatch
from bathypod.devices.signals import Commands, Sensors
from bathypod.robot.description import Robot

_RIVAL = Problem("second_gate", "another safety_gate runs in this namespace")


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
