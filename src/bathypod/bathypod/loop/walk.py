"""Walks a simulated robot at one command, and sums up how it went."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from bathypod.errors import InputError
from bathypod.loop.control_loop import ControlLoop, Tick
from bathypod.loop.odometer import Odometer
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
    distance: float
    lateral_drift: float
    """How far it ends to the left of the line on which it set out."""
    heading_change: float
    realtime_factor: float


def walk(
    robot: Robot, command: Velocity, duration: float = 30.0, observers: Sequence[Observer] = ()
) -> WalkResult:
    """The run ends early if the robot falls."""
    check_walk(robot, duration)
    simulator = Simulator(robot)
    loop = ControlLoop(robot, simulator)
    odometer = Odometer(simulator.scene, standing_height=simulator.root.position[2])
    ticks = round(duration / CONTROL_PERIOD)
    halfway, started, upright = odometer.read(0.0), time.perf_counter(), True
    for count in range(1, ticks + 1):
        loop.gait.command(command)
        tick = loop.decide()
        for observe in observers:
            observe(tick, simulator)
        simulator.advance(tick.commands)
        upright = odometer.update()
        if count == 1:  # The first tick loads the compiled code.
            started = time.perf_counter()
        if count == ticks // 2:
            halfway = odometer.read(simulator.time)
        if not upright:
            break

    end = odometer.read(simulator.time)
    span, covered = end.time - halfway.time, end.distance - halfway.distance
    went_somewhere = upright and abs(covered) > 1e-3 * span
    return WalkResult(
        duration=end.time,
        dt=simulator.dt,
        fell=not upright,
        speed=covered / span if upright else None,
        yaw_rate=(end.heading - halfway.heading) / span if upright else None,
        energy_per_metre=(end.work - halfway.work) / abs(covered) if went_somewhere else None,
        distance=end.distance,
        lateral_drift=float(simulator.root.position[1]),
        heading_change=end.heading,
        realtime_factor=end.time / (time.perf_counter() - started),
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
