"""Walks a simulated robot at one command, and sums up how it went."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from bathypod.control.safety.gate import State
from bathypod.errors import ComputationError, InputError
from bathypod.loop.control_loop import ControlLoop, Tick, starting_simulator
from bathypod.loop.margins import TrueMargins
from bathypod.loop.odometer import Odometer
from bathypod.loop.scenario import ScenarioPlayer, ScenarioResult
from bathypod.robot.description import Robot
from bathypod.signals import CONTROL_PERIOD, Velocity
from bathypod.sim.simulator import Simulator

MAX_DURATION = 86_400.0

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
    robot: Robot, command: Velocity, duration: float = 30.0, observers: Sequence[Observer] = ()
) -> WalkResult:
    """The run ends early if the robot falls."""
    check_walk(robot, duration)
    standing_height = Simulator(robot).root.position[2]
    simulator = starting_simulator(robot)
    loop, odometer = ControlLoop(robot, simulator), Odometer(simulator.scene, standing_height)
    margins = TrueMargins(simulator) if loop.muscles else None
    player = ScenarioPlayer(robot, robot.settings.scenario) if robot.settings.scenario else None
    ticks = round(duration / CONTROL_PERIOD)
    halfway, started, upright = odometer.read(0.0), time.perf_counter(), True
    for count in range(1, ticks + 1):
        loop.gait.command(command)
        if player and loop.muscles:
            loop.muscles.set_manual(player.play(simulator).items())
        tick = loop.decide()
        for observe in (*observers, player.watch) if player else observers:
            observe(tick, simulator)
        if tick.state is State.HOLDING:
            raise ComputationError(
                f"the safety gate stopped the robot at t = {simulator.time:.2f} s: {loop.gate.fault}"
            )
        simulator.advance(tick.commands)
        if tick.state is State.ACTIVE:
            upright = odometer.update()
            if margins:
                margins.update()
        if count == 1:  # The first tick loads the compiled code.
            started = time.perf_counter()
        if count == ticks // 2:
            halfway = odometer.read(simulator.time)
        if not upright:
            break

    least = (
        dict(zip(margins.names, margins.least.tolist(), strict=True))
        if margins and tick.state is State.ACTIVE
        else {}
    )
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
        air_per_metre=(end.air - halfway.air) / abs(covered) if went_somewhere and margins else None,
        min_margin=min(least.values(), default=None),
        min_margins=least,
        distance=end.distance,
        lateral_drift=float(simulator.root.position[1]),
        heading_change=end.heading,
        realtime_factor=end.time / (time.perf_counter() - started),
        scenario=player.result if player else None,
    )


def check_walk(robot: Robot, duration: float) -> None:
    """Refuse a walk that cannot start."""
    if not 2 * CONTROL_PERIOD <= duration <= MAX_DURATION:
        raise InputError(
            f"the duration must be from {2 * CONTROL_PERIOD:g} to {MAX_DURATION:g} s, not {duration:g}"
        )
    if robot.settings.fixed_base:
        raise robot.settings.error("fixed_base", "a robot that is bolted down cannot walk")
    if not robot.legs:
        raise robot.settings.error("feet", "is missing; to walk, a robot file must name four feet")
