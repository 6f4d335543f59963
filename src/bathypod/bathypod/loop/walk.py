"""Walks a simulated robot at one command, and sums up how it went."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from bathypod.control.gait.generator import GaitGenerator
from bathypod.control.safety.gate import State
from bathypod.errors import ComputationError, InputError
from bathypod.loop.control_loop import ControlLoop, Tick, starting_simulator
from bathypod.loop.cruise import Cruise, can_cruise
from bathypod.loop.margins import TrueMargins
from bathypod.loop.odometer import Odometer
from bathypod.loop.scenario import ScenarioPlayer, ScenarioResult
from bathypod.robot.description import Robot
from bathypod.signals import CONTROL_PERIOD, Velocity
from bathypod.sim.simulator import MAX_DURATION, Simulator

Observer = Callable[[Tick, Simulator], None]
"""Called at every tick, while the simulator is still at that tick."""


@dataclass(frozen=True)
class WalkResult:
    """Means are over the second half of the run. A robot that fell has none."""

    duration: float
    """Up to the fall, if it fell."""
    dt: float
    fell: bool
    speed: float | None
    """Along the heading."""
    yaw_rate: float | None
    energy_per_metre: float | None
    """The work that the actuators put in, with nothing back from braking."""
    air_per_metre: float | None
    """In normal litres."""
    min_margin: float | None
    """The least true margin of any chain, from when the robot has stood up."""
    min_margins: dict[str, float]
    """The same for each chain."""
    distance: float
    lateral_drift: float
    """How far it ends to the left of the line on which it set out."""
    heading_change: float
    realtime_factor: float
    scenario: ScenarioResult | None


def walk(
    robot: Robot,
    command: Velocity,
    duration: float = 30.0,
    observers: Sequence[Observer] = (),
    on_progress: Callable[[float], None] = lambda _: None,
) -> WalkResult:
    """The run ends early if the robot falls. `on_progress` is given the simulated time, about once a second of it."""
    check_walk(robot, duration)
    run, ticks = _Run(robot, command, observers), round(duration / CONTROL_PERIOD)
    simulator, odometer, halfway = run.simulator, run.odometer, run.odometer.read(0.0)
    upright, done, timed_from = True, 0, (0.0, time.perf_counter())
    for stop in sorted({*range(100, ticks, 100), ticks // 2, ticks}):
        upright, done = run.advance(stop - done), stop
        on_progress(simulator.time)
        if not upright:
            break
        if stop == ticks // 2:  # By now all code is compiled.
            halfway, timed_from = odometer.read(simulator.time), (simulator.time, time.perf_counter())

    least = run.margins.by_chain() if run.margins else {}
    end = odometer.read(simulator.time)
    span, covered = end.time - halfway.time, end.distance - halfway.distance
    went_somewhere = upright and command.forward != 0 and abs(covered) > 1e-3 * span
    return WalkResult(
        duration=end.time,
        dt=simulator.dt,
        fell=not upright,
        speed=covered / span if upright else None,
        yaw_rate=(end.heading - halfway.heading) / span if upright else None,
        energy_per_metre=(end.work - halfway.work) / abs(covered) if went_somewhere else None,
        air_per_metre=(end.air - halfway.air) / abs(covered) if went_somewhere and run.margins else None,
        min_margin=min(least.values(), default=None),
        min_margins=least,
        distance=end.distance,
        lateral_drift=float(simulator.root.position[1]),
        heading_change=end.heading,
        realtime_factor=(end.time - timed_from[0]) / (time.perf_counter() - timed_from[1]),
        scenario=run.player.result if run.player else None,
    )


class _Run:
    def __init__(self, robot: Robot, command: Velocity, observers: Sequence[Observer]) -> None:
        self._command, self.simulator = command, starting_simulator(robot)
        self._loop = ControlLoop(robot, self.simulator)
        self.odometer = Odometer(self.simulator.scene, standing_height=Simulator(robot).root.position[2])
        self.margins = TrueMargins(self.simulator) if self._loop.muscles else None
        self.player = ScenarioPlayer(robot, robot.settings.scenario) if robot.settings.scenario else None
        self._observers = [*observers, self.player.watch] if self.player else observers
        self._may_cruise = can_cruise(robot) and not self._observers
        self._cruise: Cruise | None = None

    def advance(self, ticks: int) -> bool:
        """Says whether the robot is still on its feet."""
        for done in range(ticks):
            if self._cruise:
                return self._cruise.run(ticks - done)
            if not self._tick():
                return False
        return True

    def _tick(self) -> bool:
        loop, simulator = self._loop, self.simulator
        loop.gait.command(self._command)
        if self.player and loop.muscles:
            loop.muscles.set_manual(self.player.play(simulator).items())
        tick = loop.decide()
        for observe in self._observers:
            observe(tick, simulator)
        if tick.state is State.HOLDING:
            raise ComputationError(
                f"the safety gate stopped the robot at t = {simulator.time:.2f} s: {loop.gate.fault}"
            )
        simulator.advance(tick.commands)
        if tick.state is not State.ACTIVE:
            return True
        if self.margins:
            self.margins.update()
        if self._may_cruise and isinstance(loop.gait, GaitGenerator):
            self._cruise = Cruise(simulator, loop.gait, self.odometer, tick)
        return self.odometer.update()


def check_walk(robot: Robot, duration: float) -> None:
    """Refuse a walk that cannot start."""
    if not 2 * CONTROL_PERIOD <= duration <= MAX_DURATION:
        raise InputError(
            f"the duration must be from {2 * CONTROL_PERIOD:g} to {MAX_DURATION:g} s, not {duration:g}"
        )
    if robot.settings.fixed_base:
        raise robot.settings.error(
            "fixed_base", "a robot that is bolted down, as a chain or a lone bellows is, cannot walk"
        )
    if not robot.legs:
        raise robot.settings.error("feet", "is missing; `bathypod import` writes a file that names four")
