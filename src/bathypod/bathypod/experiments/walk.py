"""Walks a simulated robot at one command or to a goal, and sums up how it went."""

import math
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from bathypod.base.errors import InputError
from bathypod.control.gait.generator import GaitGenerator
from bathypod.control.gait.steering import fit
from bathypod.control.navigator import THERE
from bathypod.devices.signals import CONTROL_PERIOD, Controller, Velocity
from bathypod.experiments.endurance import Pace, find_endurance
from bathypod.fluid.air import DENSITY
from bathypod.loop import problems
from bathypod.loop.control_loop import ControlLoop, Observer, check_duration, starting_simulator
from bathypod.loop.measures import Mileage
from bathypod.loop.scenario import ScenarioResult, start_loop
from bathypod.robot.description import Robot
from bathypod.robot.valves import fillable
from bathypod.sea.waves import RAMP_PERIODS
from bathypod.settings.bundled import DEFAULT_SPEED
from bathypod.sim.series import MAX_KEPT, Reader, Series
from bathypod.sim.simulator import MAX_DURATION, Simulator
from bathypod.sim.truth import greatest_tension

USUAL_DURATION = 30.0
_USUAL_WAVES = {"regular": 8, "jonswap": 50}
_STAY = 5.0
"""Seconds for which it holds a goal, or stands after giving one up, in a run that has no duration."""
_AFTERMATH = 2.0
"""Seconds that it runs on after a safe stop or a fall, to see what the robot and the gate then do."""
_LASTING = 0.25
"""The share of the way to a goal for which a shortfall must last, to be a problem."""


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
    problems: list[str]
    """What went wrong, in sentences. A good run has none."""
    series: Series | None = field(default=None, repr=False, compare=False)
    """Its history, if that was asked for."""


def walk(
    robot: Robot,
    speed: float | None = None,
    turn: float = 0.0,
    duration: float | None = None,
    *,
    sideways: float = 0.0,
    goto: Sequence[Sequence[float]] = (),
    controller: Controller | None = None,
    series: bool = False,
    endurance: bool = True,
    readers: Sequence[Reader] = (),
    observers: Sequence[Observer] = (),
    on_progress: Callable[[float], None] | None = None,
) -> WalkResult:
    """Walk a robot in simulation, as `bathypod walk` does. It ends early after a fall or a safe stop.

    `speed` and `sideways` are in m/s, `turn` in rad/s, and `duration` in s. Left is positive. By default it walks
    for 30 s, or longer in waves, and unless it is told to go sideways, at 0.2 m/s or its top speed if less.
    Or `goto` has points (x, y) to walk through, at `speed` if that is given, and by default until it is there.
    A `controller` takes the place of our gait. With `series` the result holds the run's history, and each of the
    `readers` is given it piece by piece. `on_progress` is told the share that is done, now and then.
    To find a tank's `endurance` and range, it may walk again, as light as the empty tank would leave it.
    """
    command = walk_command(robot, speed, turn, sideways, goto)
    check_walk(robot, usual_duration(robot) if duration is None else duration)
    run = partial(_run, robot, command, goto, speed, duration, controller)
    result, pace = run(None, series, readers, observers, on_progress)
    if not (endurance and robot.settings.valves.tank and pace and pace.flow):
        return result
    goes_straight = bool(command and not command.turn)
    lasts = find_endurance(robot, pace, goes_straight, lambda light: run(starting_simulator(light))[1])
    found = [*result.problems, *filter(None, [lasts.problem])]
    return replace(result, endurance=lasts.time, range=lasts.distance, problems=found)


def _run(
    robot: Robot,
    command: Velocity | None,
    goto: Sequence[Sequence[float]],
    speed: float | None,
    duration: float | None,
    controller: Controller | None,
    plant: Simulator | None,
    series: bool = False,
    readers: Sequence[Reader] = (),
    observers: Sequence[Observer] = (),
    on_progress: Callable[[float], None] | None = None,
) -> tuple[WalkResult, Pace | None]:
    """The second is given for a steady run with muscles."""
    stays, corners = duration is None and not command, []
    end_time = usual_duration(robot) if duration is None else duration

    def note_extent(piece: Series) -> None:
        if len(places := piece.columns("x", "y", "z")[piece["time"] >= end_time / 2]):
            corners.extend([places.min(axis=0), places.max(axis=0)])

    readers = [*readers, note_extent] if command == Velocity() else readers
    loop, player = start_loop(robot, controller, observers, readers, end_time if series else 0.0, plant=plant)
    simulator, halfway, timed_from = loop.simulator, loop.odometer.read(), time.perf_counter()
    arrival: Mileage | None = None
    on_the_way: list[dict[str, str]] = []
    if command:
        loop.pilot.command(command, lasting=True)
    else:
        enough = USUAL_DURATION + 3 * loop.pilot.go_to(np.array(goto, float), speed=speed)
        end_time = min(enough, MAX_KEPT if series else MAX_DURATION) if stays else end_time
    every = 1 if on_progress or not command else 100  # Python must come up for Ctrl-C.
    while simulator.time < end_time - CONTROL_PERIOD / 2 and not loop.in_trouble:
        is_first_half = bool(command) and simulator.time < end_time / 2 - CONTROL_PERIOD / 2
        loop.run_until(
            min(simulator.time + every, end_time / 2 if is_first_half else end_time), or_trouble=True
        )
        if on_progress:
            on_progress(simulator.time / end_time)
        if is_first_half and not loop.in_trouble:  # By now all code is compiled.
            halfway, timed_from = loop.odometer.read(), time.perf_counter()
        if not (command or arrival) and loop.gate.is_active:
            on_the_way.append(loop.pilot.report().shortfalls)
        if loop.pilot.navigator.phase == THERE and not arrival:
            arrival = loop.odometer.read()
        if stays and (arrival or loop.pilot.gave_up):
            stays, end_time = False, simulator.time + _STAY
    end, place = loop.odometer.read(), simulator.root.position[:2]
    odometry_error = math.dist(place, loop.pilot.place[:2])
    goal_error = None if command else math.dist(place, goto[-1])
    steady, last = not loop.in_trouble and loop.gate.active_at is not None, arrival or end
    span, covered = last.time - halfway.time, last.distance - halfway.distance
    realtime_factor = (end.time - halfway.time) / (time.perf_counter() - timed_from)
    never_rose = (
        loop.in_trouble and not loop.off_map and loop.gate.active_at is not None and not loop.odometer.rose
    )
    fall = [f"It never rose: {loop.strain.why_down(robot.stand)}."] if never_rose else []
    shortfalls = loop.pilot.report().shortfalls if command else _lasting(on_the_way, bool(arrival))
    if loop.in_trouble and not loop.off_map and end.time < end_time - CONTROL_PERIOD / 2:
        loop.run_until(min(end.time + _AFTERMATH, end_time))
    if loop.odometer.fell_at and not fall:
        cause = "" if robot.settings.sim.faults else _conditions(loop)
        fall = [f"It fell after {loop.odometer.fell_at:.2f} s{cause and ': '}{cause}."]
    history = loop.recorder.finish()

    gate, has_air = loop.gate, bool(robot.muscles.names)
    went_somewhere = steady and (not command or command.forward != 0) and abs(covered) > 1e-3 * span
    flow = 1e-3 * (last.air - halfway.air) / span if steady and has_air else None
    sway = float(np.ptp(corners, axis=0).max()) if steady and command == Velocity() else None
    stood = sway is not None and np.isfinite(loop.sea_log.reserves).all()
    sliding, tipping = loop.sea_log.reserves.tolist() if stood else (None, None)
    found = [*fall, *loop.gate_problems(flow or 1e-3 * end.air / end.time)]
    found += loop.pilot.problems() + _wave_problems(loop, end.time if steady else math.inf)
    if sliding is not None and tipping is not None:
        found += problems.lost_footing(sliding, tipping, math.hypot(*place), _conditions(loop, walks=False))
    if steady and command:
        found += _gait_problems(loop, command, halfway, end, sway, shortfalls)
    else:
        found += _sentences(shortfalls)
    if steady and goal_error is not None:
        tolerance, has_log = loop.pilot.navigator.tolerance, robot.settings.sensors.velocity
        found += problems.missed_goal(goal_error, bool(arrival), odometry_error, tolerance, has_log)
        found += problems.rocking(end.tilt, _conditions(loop))
    found += loop.actuator_problems()
    pace = None
    if flow is not None:  # What the first half took beyond its share went into standing up.
        spent = 1e-3 * halfway.air - flow * halfway.time
        pace = Pace(flow, covered / span if went_somewhere else 0.0, spent, 1e-3 * end.air, found)
    result = WalkResult(
        duration=end.time,
        dt=simulator.dt,
        fell=bool(fall) or gate.report().fell,
        speed=covered / span if steady else None,
        sideways_speed=(last.sideways - halfway.sideways) / span if steady else None,
        yaw_rate=(last.heading - halfway.heading) / span if steady else None,
        energy_per_metre=(last.work - halfway.work) / abs(covered) if went_somewhere else None,
        air_per_metre=(last.air - halfway.air) / abs(covered) if went_somewhere and has_air else None,
        min_margin=min(loop.strain.least_margins.values(), default=None),
        min_margins=loop.strain.least_margins,
        start_depth=robot.settings.start_depth,
        distance=end.distance,
        advance=place.item(0),
        lateral_drift=place.item(1),
        heading_change=end.heading,
        tilt=end.tilt,
        odometry_error=odometry_error,
        arrived_at=arrival.time if arrival else None,
        goal_error=goal_error,
        realtime_factor=realtime_factor,
        scenario=player.result if player else None,
        sway=sway,
        air_per_minute=None if flow is None else 60_000 * flow,
        mean_flow=flow,
        peak_flow=loop.strain.peak_flow if steady and has_air else None,
        range=None,
        endurance=None,
        sliding_reserve=sliding,
        tipping_reserve=tipping,
        wave_range=float(np.ptp(loop.sea_log.surface)) if robot.settings.water.waves.height else None,
        max_tension=greatest_tension(simulator.truth),
        left_map=bool(loop.off_map),
        state=str(gate.state),
        fault=gate.fault,
        stopped_at=gate.stopped_at,
        problems=found,
        series=history,
    )
    return result, pace


def usual_duration(robot: Robot) -> float:
    waves = robot.settings.water.waves
    return max(
        USUAL_DURATION, _USUAL_WAVES[waves.spectrum or "regular"] * (waves.period or 0.0) * bool(waves.height)
    )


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


def _gait_problems(
    loop: ControlLoop,
    command: Velocity,
    halfway: Mileage,
    end: Mileage,
    sway: float | None,
    shortfalls: dict[str, str],
) -> list[str]:
    """Of a run that went on to its end."""
    robot, gait, height = loop.robot, loop.robot.settings.gait, loop.odometer.height
    cause, span = _conditions(loop), end.time - halfway.time
    own = loop.pilot.gait if isinstance(loop.pilot.gait, GaitGenerator) else None
    unsuited = cause or (
        f"the {gait.name} may not suit this robot or seabed; see `bathypod calibrate-gait`" if own else ""
    )
    found = problems.rocking(end.tilt, unsuited)
    if not command.sideways:
        found = problems.drift(end.sideways, end.distance, height, end.heading, unsuited) + found
    if sway is not None:  # In waves it sways with them, and its reserves say whether it holds.
        why = cause or "it has not settled yet, or its legs are too soft"
        return found if robot.settings.water.waves.height else problems.restless(sway, height, why) + found
    twist = command.forward, command.sideways, command.turn
    forward, sideways, turn = fit(own.envelope, np.array(twist, float))[0] if own else twist
    start = (loop.gate.active_at or 0.0) + math.hypot(forward, sideways) / gait.acceleration
    if halfway.time < start:
        return [
            f"It needs {start:.2g} s to get going, so the means of so short a run are not its steady ones.",
            *found,
        ]
    slowed = shortfalls.pop("stride", "")
    cause = "; ".join(filter(None, [slowed, cause])) or unsuited
    made = [(getattr(end, key) - getattr(halfway, key)) / span for key in ("distance", "sideways", "heading")]
    missed = problems.missed_speed(made[0], forward, cause) if gait.drive is None else []
    missed += problems.missed_speed(made[1], sideways, cause, " sideways") if sideways else []
    missed += problems.missed_turn(made[2], turn, end.heading, cause)
    return _sentences(shortfalls) + missed + found


def _lasting(reports: list[dict[str, str]], arrived: bool) -> dict[str, str]:
    """Of the shortfalls at each second on the way to a goal, those that lasted, or that it ended with short of it."""
    seconds = Counter(key for report in reports for key in report)
    last = reports[-1] if reports and not arrived else {}
    latest = {key: text for report in reports for key, text in report.items()}
    return {
        key: text for key, text in latest.items() if key in last or seconds[key] > _LASTING * len(reports)
    }


def _sentences(shortfalls: dict[str, str]) -> list[str]:
    return [f"{text[0].upper()}{text[1:]}." for text in shortfalls.values()]


def _wave_problems(loop: ControlLoop, duration: float) -> list[str]:
    settings, waves, found = loop.robot.settings, loop.robot.settings.water.waves, []
    if not (waves.height and waves.period):
        return []
    if duration < (needed := (RAMP_PERIODS + 1) * waves.period):
        found.append(
            f"The waves take {needed:.3g} s to grow and pass once, so a shorter run does not meet them in full."
        )
    if (change := np.ptp(loop.sea_log.heights) - loop.odometer.height) > settings.start_depth / 4:
        found.append(
            f"Its depth changed by over {change:.2g} m, but the waves stayed those of the start's depth: "
            "start a run in the other place."
        )
    return found


def _conditions(loop: ControlLoop, walks: bool = True) -> str:
    """What in the file is likely to trouble it. Standing takes too little air for the supply's flow to matter."""
    robot, settings, seabed = loop.robot, loop.robot.settings, loop.robot.settings.seabed
    if robot.wet_weight <= 0:
        return f"it floats, with a wet weight of {robot.wet_weight:.3g} N, and needs ballast"
    current, rating = math.hypot(*settings.water.current), robot.muscles.max_pressures.max(initial=0.0)
    supply = fillable(robot)
    released = settings.gravity * DENSITY * 1e-3 * loop.odometer.read().air if settings.valves.tank else 0.0
    likely = {
        f"the current of {current:.2g} m/s": current > 0.05,
        f"the waves of {settings.water.waves.height:.2g} m": settings.water.waves.height,
        "the tether's pull": settings.tether,
        "the shape of the seabed": settings.site,
        f"the slope of {math.degrees(seabed.slope):.3g} degrees": abs(seabed.slope) > 0.05,
        f"the bumps of {100 * seabed.roughness:.2g} cm": seabed.roughness > 0.005,
        f"the friction of only {seabed.friction:g}": seabed.friction < 0.4,
        f"the sensors' delay of {1e3 * settings.sensors.delay:.0f} ms": settings.sensors.delay > 0.015,
        f"a compressor of {60_000 * (settings.valves.supply_flow or 0):.0f} L/min": walks
        and settings.valves.supply_flow,
        "the tether's bore": walks and settings.tether and settings.tether.bore,
        f"the air that it has used, which was {released:.3g} N of its {robot.wet_weight:.3g} N in water": released
        > robot.wet_weight / 4,
        "the muscles' weakness": settings.sim.muscle_strength < 0.95,
        f"a supply that fills a muscle only to {supply / 1e5:.2g} bar at this depth": supply < rating,
    }
    causes = [cause for cause, applies in likely.items() if applies]
    return f"the likely cause is {problems.listed(causes)}" if causes else ""


def check_walk(robot: Robot, duration: float) -> None:
    """Refuse a walk that cannot start."""
    check_duration(duration)
    if robot.settings.fixed_base:
        raise robot.settings.error(
            "fixed_base", "a robot that is bolted down, as a chain or a lone bellows is, cannot walk"
        )
    if not robot.legs:
        raise robot.settings.error("feet", "is missing; `bathypod import` writes a file that names them")
