"""Says what went wrong in a walk, and what in the robot's file is likely to have caused it."""

import math

import numpy as np

from bathypod.base.problems import Problem
from bathypod.base.records import Array
from bathypod.control.gait.generator import GaitGenerator
from bathypod.control.gait.steering import fit
from bathypod.devices.signals import Velocity
from bathypod.experiments.walk_run import WalkRun
from bathypod.fluid.air import DENSITY
from bathypod.loop import problems
from bathypod.loop.logs import named
from bathypod.loop.mileage import Means
from bathypod.robot.description import Robot
from bathypod.robot.routing import crossed_joints
from bathypod.robot.skeleton import ON_A_STOP
from bathypod.sea.waves import RAMP_PERIODS


def walk_problems(run: WalkRun) -> list[Problem]:
    """Return the problems with the gravest first."""
    loop, command, end = run.loop, run.course.command, run.end
    found = _fall(run) + run.gate_problems(run.flow or 1e-3 * end.air / end.time) + run.stuck
    found += run.sinking.problems() if run.sinking else []
    found += loop.pilot.problems() + _wave_problems(run) + _high_step(run.robot)
    if run.reserves:
        found += problems.lost_footing(*run.reserves, math.hypot(*run.place), _conditions(run))
    found += _gait_problems(run, command, run.means) if run.means and command else _sentences(run.shortfalls)
    if run.means and run.goal_error is not None:
        tolerance, has_log = loop.pilot.navigator.tolerance, run.robot.settings.sensors.velocity
        found += problems.missed_goal(
            run.goal_error, bool(run.arrival), run.odometry_error, tolerance, has_log
        )
        found += problems.rocking(end.tilt, _conditions(run))
    return found + (run.posture.problems() if run.means else []) + run.actuator_problems()


def supply_shortfall(robot: Robot) -> str:
    """Say if the water's pressure leaves the supply unable to fill a muscle to its rating."""
    left, rating = robot.valves.fillable, robot.muscles.max_pressures.max(initial=0.0)
    source = "the pump" if robot.valves.has_water else "at this depth valves.supply"
    text = f"{source} can fill a muscle to {left / 1e5:.2g} bar"
    return f"{text}, short of the rated {rating / 1e5:.2g}" if left < rating else ""


def _fall(run: WalkRun) -> list[Problem]:
    if run.lying_pose is not None:
        why = _why_down(run.robot, run.lying_pose, run.lying_pressures)
        return [Problem("never_rose", f"It never rose: {why}.")]
    if fell_at := run.loop.odometer.fell_at:
        cause = "" if run.robot.settings.sim.faults else _conditions(run)
        return [Problem("fell", f"It fell after {fell_at:.2f} s{cause and ': '}{cause}.")]
    return []


def _high_step(robot: Robot) -> list[Problem]:
    """A robot may get over such a step once, and fall the next time."""
    step, gait = robot.settings.seabed.step, robot.settings.gait
    most = gait.pattern(gait.name).envelope.step
    if not step or most is None or abs(step.height) <= most or robot.settings.controller.plugin:
        return []
    text = f"The step of {100 * abs(step.height):.4g} cm is over the {100 * most:.3g} cm of the {gait.name}'s envelope."
    return [Problem("high_step", text)]


def _why_down(robot: Robot, angles: Array, pressures: Array) -> str:
    """Say what keeps its joints from the standing pose."""
    limits, muscles, errors = robot.skeleton.joints, robot.muscles, np.abs(angles - robot.stand)
    off = errors > max(0.1, errors.max() / 2)
    if not off.any():
        return "its joints are at their targets, so the `stand` pose does not hold it up"
    where = f"up to {errors.max():.2f} rad from their targets"
    if (stopped := off & (np.minimum(angles - limits["lower"], limits["upper"] - angles) < ON_A_STOP)).any():
        off, where = stopped, "on their stops"
    full = pressures[: len(muscles.max_pressures)] > 0.97 * muscles.max_pressures
    spent = [
        full[each["channel"]] and off[crossed_joints(each, muscles.routes)].any() for each in muscles.records
    ]
    cause = (
        "the motors are too weak or too soft" if robot.settings.motors else "the muscles are too weak there"
    )
    if any(spent):
        cause = f"{named(muscles.names, spent)} are at their rating, and too weak in that pose"
    return f"{named(robot.joint_names, off)} are {where}, and {cause}"


def _gait_problems(run: WalkRun, command: Velocity, means: Means) -> list[Problem]:
    """Judge a run at one command that went on to its end."""
    settings, gait, height = run.robot.settings, run.robot.settings.gait, run.loop.odometer.height
    own = run.loop.pilot.gait if isinstance(run.loop.pilot.gait, GaitGenerator) else None
    unsuited = f"the {gait.name} may not suit this robot or seabed; see `bathypod calibrate-gait`"
    conditions = _conditions(run)
    cause = conditions or (unsuited if own else "")
    found = problems.unsteady_gait(run.end, command, height, cause)
    if run.sway is not None:  # In waves it sways with them, and its reserves say whether it holds.
        why = conditions or "it has not settled yet, or its legs are too soft"
        return found if settings.water.waves.height else problems.restless(run.sway, height, why) + found
    twist = command.forward, command.sideways, command.turn
    forward, sideways, turn = fit(own.envelope, np.array(twist, float))[0] if own else twist
    start = (run.loop.gate.active_at or 0.0) + math.hypot(forward, sideways) / gait.acceleration
    if run.start.time < start:
        text = f"It needs {start:.2g} s to get going, so the means of so short a run are not its steady ones."
        return [Problem("too_short", text), *found]
    shortfalls = dict(run.shortfalls)
    cause = "; ".join(filter(None, [shortfalls.pop("full_stride", ""), conditions])) or cause
    if gait.drive is not None or gait.direct:  # A fixed drive takes no notice of the speed.
        forward = means.speed
    missed = problems.missed_command(means, Velocity(forward, turn, sideways), run.end.heading, cause)
    return _sentences(shortfalls) + missed + found


def _sentences(shortfalls: dict[str, Problem]) -> list[Problem]:
    return [Problem(text.code, f"{text[0].upper()}{text[1:]}.") for text in shortfalls.values()]


def _wave_problems(run: WalkRun) -> list[Problem]:
    settings, waves, found = run.robot.settings, run.robot.settings.water.waves, []
    if not (waves.height and waves.period):
        return []
    if run.means and run.end.time < (needed := (RAMP_PERIODS + 1) * waves.period):
        text = f"The waves take {needed:.3g} s to grow and pass once, so a shorter run does not meet them in full."
        found.append(Problem("waves_not_grown", text))
    if (change := np.ptp(run.sea.heights) - run.loop.odometer.height) > settings.start_depth / 4:
        text = (
            f"Its depth changed by over {change:.2g} m, but the waves stayed those of the start's depth: "
            "start a run in the other place."
        )
        found.append(Problem("depth_changed", text))
    return found


def _conditions(run: WalkRun) -> str:
    """Name what in the file is likely to trouble it. Standing takes too little air for the flow to matter."""
    robot, settings, seabed = run.robot, run.robot.settings, run.robot.settings.seabed
    if robot.wet_weight <= 0:
        return f"it floats, with a wet weight of {robot.wet_weight:.3g} N, and needs ballast"
    current, rating = math.hypot(*settings.water.current), robot.muscles.max_pressures.max(initial=0.0)
    supply, compressor, weight = robot.valves.fillable, settings.valves.supply_flow or 0.0, robot.wet_weight
    lost = settings.gravity * DENSITY * 1e-3 * run.loop.odometer.read().air if settings.valves.tank else 0.0
    walks = run.course.command != Velocity()
    likely = {
        f"the current of {current:.2g} m/s": current > 0.05,
        f"the waves of {settings.water.waves.height:.2g} m": settings.water.waves.height,
        "the tether's pull": settings.tether,
        "the shape of the seabed": settings.relief,
        f"the slope of {math.degrees(seabed.slope):.3g} degrees": abs(seabed.slope) > 0.05,
        f"the bumps of {100 * seabed.roughness:.2g} cm": seabed.roughness > 0.005,
        f"the friction of only {seabed.friction:g}": seabed.friction < 0.4 and not seabed.soil,
        f"the {seabed.soil}": seabed.soil,
        f"the sensors' delay of {1e3 * settings.sensors.delay:.0f} ms": settings.sensors.delay > 0.015,
        f"a compressor of {60_000 * compressor:.0f} L/min": walks and compressor,
        "the tether's bore": walks and settings.tether and settings.tether.bore,
        f"the air that it has used, which was {lost:.3g} N of its {weight:.3g} N in water": lost > weight / 4,
        "the hoses' bore, which may be thin for water": walks
        and robot.valves.has_water
        and "bore" in settings.valves.hose.model_fields_set,
        "the muscles' weakness": settings.sim.muscle_strength < 0.95,
        f"a supply that fills a muscle only to {supply / 1e5:.2g} bar at this depth": supply < rating,
    }
    causes = [cause for cause, applies in likely.items() if applies]
    return f"the likely cause is {problems.listed(causes)}" if causes else ""
