"""Plays a file's scenario in the simulator, and watches what the nudged chain does."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bathypod.base.errors import InputError, suggest
from bathypod.base.results import Fact
from bathypod.control.monitor import Level, StabilityMonitor
from bathypod.loop.control_loop import Tick
from bathypod.robot.description import Robot
from bathypod.robot.names import find_joint
from bathypod.sim.simulator import Simulator


@dataclass(frozen=True)
class ScenarioResult:
    """What the nudged chain did. A deflection is that of its joint furthest from its target, from the start on."""

    chain: str
    largest_deflection: float
    final_deflection: float
    deflection_at_warning: float | None
    """The deflection when the monitor first raised WARN or ERROR for the chain, if it did."""
    gave_up: list[str]
    """What the controller was giving up at the end."""

    def facts(self) -> Iterator[Fact]:
        """Give its lines of a walk's summary."""
        largest, final, warned = self.largest_deflection, self.final_deflection, self.deflection_at_warning
        yield self.chain, f"moved up to {largest:.3f} rad, and ends {final:.3f} rad off"
        yield "monitor", "never warned" if warned is None else f"warned when it had moved {warned:.3f} rad"
        yield "gave up", ", ".join(self.gave_up) or "nothing"


class ScenarioPlayer:
    def __init__(self, robot: Robot, name: str) -> None:
        settings, key = robot.settings, f"scenarios.{name}"
        if name not in settings.scenarios:
            raise settings.error(
                "scenario", f"there is no scenario '{name}'; {suggest(name, settings.scenarios)}"
            )
        self._scenario = settings.scenarios[name]
        self._joint = find_joint(settings, robot.skeleton, f"{key}.nudge.joint", self._scenario.nudge.joint)
        chains = [chain for chain in robot.chains.values() if self._joint in chain.joints]
        if not chains:
            raise settings.error(f"{key}.nudge.joint", "is in no chain of muscles")
        try:
            robot.muscles.pressures_with(self._scenario.pressures.items())
        except InputError as error:
            raise settings.error(f"{key}.pressures", str(error)) from None
        self._chain, self._monitor = chains[0], StabilityMonitor(robot)
        self._asked: dict[str, float] = {}
        self._largest = self._final = 0.0
        self._at_warning: float | None = None
        self._gave_up: list[str] = []

    def play(self, simulator: Simulator) -> dict[str, float] | None:
        """Call at each tick. Applies the nudge, and returns the manual pressures to ask for when those change."""
        nudge, time = self._scenario.nudge, simulator.time + 1e-9
        pushing = nudge.start <= time < nudge.start + nudge.duration
        simulator.apply_torque(self._joint, nudge.torque if pushing else 0.0)
        last, self._asked = self._asked, self._scenario.pressures if time >= self._scenario.start else {}
        return None if self._asked == last else self._asked

    def watch(self, tick: Tick, simulator: Simulator) -> None:
        if (
            simulator.time < self._scenario.start
            or tick.requests.positions is None
            or tick.allocation is None
        ):
            return
        self._final = float(
            np.abs(simulator.truth.angles - tick.requests.positions)[self._chain.joints].max()
        )
        self._largest = max(self._largest, self._final)
        statuses = self._monitor.update(tick.sensors, tick.requests.positions) or ()
        levels = [status.level for status in statuses if status.chain is self._chain]
        if self._at_warning is None and any(level in (Level.WARN, Level.ERROR) for level in levels):
            self._at_warning = self._final
        self._gave_up = next(
            found.gave_up for found in tick.allocation.chains if self._chain.name in found.name.split("+")
        )

    @property
    def result(self) -> ScenarioResult:
        return ScenarioResult(self._chain.name, self._largest, self._final, self._at_warning, self._gave_up)
