"""A walk and a bench test share this: a loop that plays the file's scenario, its logs, and their verdicts."""

import math
from collections.abc import Sequence

from bathypod.base.problems import Problem
from bathypod.devices.signals import Controller
from bathypod.loop import problems
from bathypod.loop.control_loop import Tick
from bathypod.loop.logs import ActuatorLog, SupplyLog
from bathypod.loop.scenario import ScenarioPlayer
from bathypod.loop.simulated import Observer, SimulatedLoop
from bathypod.robot.description import Robot
from bathypod.sim.fluid import wave_problems
from bathypod.sim.series import Reader
from bathypod.sim.simulator import Simulator

_NOTICE_TIME = 2.0
"""The gate has this many seconds to notice a simulated fault."""


class Run:
    def __init__(
        self,
        robot: Robot,
        controller: Controller | None,
        observers: Sequence[Observer],
        readers: Sequence[Reader],
        keep: float,
        plant: Simulator | None = None,
        manual: Sequence[tuple[str, float]] = (),
    ) -> None:
        """Take what a `SimulatedLoop` takes. A scenario's pressures come on top of the `manual` ones."""
        self.robot, self.manual = robot, manual
        self.player = ScenarioPlayer(robot, robot.settings.scenario) if robot.settings.scenario else None
        self.actuators, self._supply = ActuatorLog(robot), SupplyLog(robot)
        readers = [*readers, self.actuators.read, *([self._supply.read] if robot.valve_names else [])]
        observers = [*observers, self._play] if self.player else observers
        self.loop = SimulatedLoop(robot, controller, observers, readers, keep, plant)

    def gate_problems(self, flow: float = 0.0) -> list[Problem]:
        """Say what the gate did, after any want of air that may have caused it. `flow` is the run's mean."""
        trouble_at = min(self.loop.gate.stopped_at or math.inf, self.loop.odometer.fell_at or math.inf)
        return self._supply.problems(flow, trouble_at) + self._gate_findings()

    def actuator_problems(self) -> list[Problem]:
        found = problems.low_margins(self.actuators.least_margins, self.loop.floors)
        return found + self.actuators.problems() + wave_problems(self.robot)

    def _gate_findings(self) -> list[Problem]:
        loop, gate = self.loop, self.loop.gate
        if loop.off_map and not gate.fault:
            return [Problem("left_map", loop.off_map)]
        if gate.fault and gate.stopped_at is not None:
            return [problems.safe_stop(gate.stopped_at, gate.fault)]
        if gate.active_at is None and gate.problem:
            return [Problem("not_armed", f"The safety gate did not arm: {gate.problem}.")]
        if gate.active_at is None:
            return [Problem("not_active", f"It was still {gate.state} at the end: run it for longer.")]
        return [
            Problem(
                "unnoticed_fault",
                f"The safety gate did not notice the {fault.kind} from {fault.start:g} s: its readings hardly changed.",
            )
            for fault in self.robot.settings.sim.faults
            if fault.start + _NOTICE_TIME <= loop.simulator.time and not loop.pilot.problems()
        ]

    def _play(self, tick: Tick, simulator: Simulator) -> None:
        assert self.player
        self.player.watch(tick, simulator)
        if (asked := self.player.play(simulator)) is not None and self.loop.pressures.muscles:
            self.loop.pressures.muscles.set_manual([*self.manual, *asked.items()])
