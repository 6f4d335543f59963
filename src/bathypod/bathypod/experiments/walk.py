"""Walks a simulated robot at one command or to a goal, and sums up how it went."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from bathypod.base.errors import InputError
from bathypod.base.problems import Problem
from bathypod.base.results import Progress
from bathypod.devices.signals import Controller, Velocity
from bathypod.experiments.endurance import Pace, find_endurance
from bathypod.experiments.verdict import walk_problems
from bathypod.experiments.walk_run import USUAL_DURATION, Course, WalkRun, usual_duration
from bathypod.loop.scenario import ScenarioResult
from bathypod.loop.simulated import Observer, check_duration, starting_simulator
from bathypod.robot.description import Robot, as_robot
from bathypod.settings.bundled import DEFAULT_SPEED
from bathypod.settings.overrides import Overrides
from bathypod.sim.series import Reader, Series
from bathypod.sim.truth import greatest_tension


@dataclass(frozen=True)
class WalkResult:
    """In SI units. Means are over the second half of the run, or over the whole way to a goal.

    A robot that fell or was stopped has none.
    """

    duration: float
    """Up to the fall or the safe stop, if there was one."""
    dt: float
    fell: bool
    speed: float | None
    """Along the heading."""
    sideways_speed: float | None
    """To the left of that."""
    yaw_rate: float | None
    energy_per_metre: float | None
    """The work that the actuators put in, with nothing back from braking."""
    air_per_metre: float | None
    """In normal litres."""
    min_margin: float | None
    """The least true margin of any chain, from when the robot has stood up."""
    min_margins: dict[str, float]
    """The same for each chain."""
    start_depth: float
    """Of the seabed where it starts, under the still surface."""
    distance: float
    """Along its path. What it walks backward counts against that."""
    advance: float
    """How far it ends ahead of its start, along the line on which it set out."""
    lateral_drift: float
    """How far it ends to the left of that line."""
    heading_change: float
    tilt: float
    """The most that it leaned from the normal of the seabed under its feet."""
    odometry_error: float
    """How far it ends from where it believes that it is, seen from above."""
    arrived_at: float | None
    """When it believed that it had reached its last goal."""
    goal_error: float | None
    """How far it truly ends from that."""
    realtime_factor: float
    scenario: ScenarioResult | None
    sway: float | None
    """Of a robot that is told to stand: the furthest that its body moves along any axis."""
    air_per_minute: float | None
    """In normal litres."""
    mean_flow: float | None
    """The same in normal m^3/s."""
    peak_flow: float | None
    """The most in any tenth of a second, from when it has stood up."""
    range: float | None
    """With a tank: how far it could walk like this, from full to the reserve. `problems` says if it is withheld."""
    endurance: float | None
    """For how long."""
    sliding_reserve: float | None
    """Of a robot that stands in waves or a current, on a slope or on a tether: the least unused share of its grip."""
    tipping_reserve: float | None
    """The least share of the way from the middle of its feet to their outline that its centre of pressure had left."""
    wave_range: float | None
    """From the lowest trough to the highest crest that passed over it."""
    max_tension: float | None
    """The greatest anywhere along its tether."""
    left_map: bool
    state: str
    """Of the safety gate, at the end."""
    fault: str | None
    """Why the gate stopped it, if it did."""
    stopped_at: float | None
    problems: list[Problem]
    """What went wrong, in sentences. A good run has none."""
    series: Series | None = field(default=None, repr=False, compare=False)
    """Its history, if that was asked for."""


def walk(
    robot: Robot | str | Path,
    speed: float | None = None,
    turn: float = 0.0,
    duration: float | None = None,
    *,
    overrides: Overrides = None,
    sideways: float = 0.0,
    goto: Sequence[Sequence[float]] = (),
    controller: Controller | None = None,
    series: bool = False,
    endurance: bool = True,
    readers: Sequence[Reader] = (),
    observers: Sequence[Observer] = (),
    progress: Progress | None = None,
) -> WalkResult:
    """Walk a robot in simulation, as `bathypod walk` does. It ends early after a fall or a safe stop.

    `speed` and `sideways` are in m/s, `turn` in rad/s, and `duration` in s. Left is positive. By default it walks
    for 30 s, or longer in waves, and unless it is told to go sideways, at 0.2 m/s or its top speed if less.
    Or `goto` has points (x, y) to walk through, at `speed` if that is given, and by default until it is there.
    A `controller` takes the place of our gait. With `series` the result holds the run's history, and each of the
    `readers` is given it piece by piece. `progress` is told the share that is done, now and then.
    To find a tank's `endurance` and range, it may walk again, as light as the empty tank would leave it.
    """
    robot = as_robot(robot, overrides)
    course = Course(walk_command(robot, speed, turn, sideways, goto), goto, speed, duration)
    check_walk(robot, usual_duration(robot) if duration is None else duration)
    run = WalkRun(robot, course, controller, observers, readers, series)
    run.go(progress)
    result = _result(run)
    return _with_endurance(result, run, controller) if endurance and robot.settings.valves.tank else result


def _result(run: WalkRun) -> WalkResult:
    loop, gate, end, means, flow = run.loop, run.loop.gate, run.end, run.means, run.flow
    settings, margins, found = run.robot.settings, run.actuators.least_margins, walk_problems(run)
    has_fallen = run.lying_pose is not None or loop.odometer.fell_at is not None
    travel = means if not run.course.command or run.course.command.forward else None
    sliding, tipping = run.reserves or (None, None)
    return WalkResult(
        duration=end.time,
        dt=loop.simulator.dt,
        fell=has_fallen or gate.report().fell,
        speed=means.speed if means else None,
        sideways_speed=means.sideways_speed if means else None,
        yaw_rate=means.yaw_rate if means else None,
        energy_per_metre=travel.per_metre(travel.power) if travel else None,
        air_per_metre=travel.per_metre(travel.air_rate) if travel and flow is not None else None,
        min_margin=min(margins.values(), default=None),
        min_margins=margins,
        start_depth=settings.start_depth,
        distance=end.distance,
        advance=run.place.item(0),
        lateral_drift=run.place.item(1),
        heading_change=end.heading,
        tilt=end.tilt,
        odometry_error=run.odometry_error,
        arrived_at=run.arrival.time if run.arrival else None,
        goal_error=run.goal_error,
        realtime_factor=run.realtime_factor,
        scenario=run.player.result if run.player else None,
        sway=run.sway,
        air_per_minute=None if flow is None else 60_000 * flow,
        mean_flow=flow,
        peak_flow=None if flow is None else run.actuators.peak_flow,
        range=None,
        endurance=None,
        sliding_reserve=sliding,
        tipping_reserve=tipping,
        wave_range=float(np.ptp(run.sea.surface)) if settings.water.waves.height else None,
        max_tension=greatest_tension(loop.simulator.truth),
        left_map=bool(loop.off_map),
        state=str(gate.state),
        fault=gate.fault,
        stopped_at=gate.stopped_at,
        problems=found,
        series=run.series,
    )


def _with_endurance(result: WalkResult, run: WalkRun, controller: Controller | None) -> WalkResult:
    def repeat_with(light: Robot) -> Pace | None:
        again = WalkRun(run.robot, run.course, controller, plant=starting_simulator(light))
        again.go()
        return _pace(again, _result(again))

    if not ((full := _pace(run, result)) and full.flow):
        return result
    goes_straight = bool(run.course.command and not run.course.command.turn)
    lasts = find_endurance(run.robot, full, goes_straight, repeat_with)
    found = [*result.problems, *filter(None, [lasts.problem])]
    return replace(result, endurance=lasts.time, range=lasts.distance, problems=found)


def _pace(run: WalkRun, result: WalkResult) -> Pace | None:
    if run.flow is None:
        return None
    speed = 0.0 if result.air_per_metre is None else result.speed or 0.0
    standing_up = 1e-3 * run.start.air - run.flow * run.start.time
    return Pace(run.flow, speed, standing_up, 1e-3 * run.end.air, result.problems)


def walk_command(
    robot: Robot, speed: float | None, turn: float, sideways: float, goto: Sequence[Sequence[float]]
) -> Velocity | None:
    """What `walk` tells the robot, unless it has goals."""
    if not math.isfinite((speed or 0.0) + turn + sideways):
        raise InputError(f"the speeds and the turn must be finite, not {speed}, {sideways} and {turn}")
    if not len(goto):
        gait = robot.settings.gait
        usual = min(gait.pattern(gait.name).envelope.forward or math.inf, DEFAULT_SPEED)
        return Velocity(usual * (not sideways) if speed is None else speed, turn, sideways)
    if turn or sideways or (speed is not None and speed <= 0):
        raise InputError(
            "on the way to a goal it steers itself: give no turn or sideways speed, and any speed above zero"
        )
    if any(np.shape(point) != (2,) for point in goto):
        raise InputError("goto takes a list of points, each with an x and a y, such as [(4, 0), (4, 4)]")
    return None


def check_walk(robot: Robot, duration: float = USUAL_DURATION) -> None:
    """Refuse a walk that cannot start."""
    check_duration(duration)
    if robot.settings.fixed_base:
        raise robot.settings.error(
            "fixed_base", "a robot that is bolted down, as a chain or a lone bellows is, cannot walk"
        )
    if not robot.legs:
        raise robot.settings.error("feet", "is missing; `bathypod import` writes a file that names them")
