"""From a robot that walks on motors to one that walks on muscles."""

from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from bathypod.base.errors import ComputationError, suggest
from bathypod.control.gait.generator import GaitGenerator
from bathypod.design import catalogue
from bathypod.design.layout import LegPlan, Placed, described, lay_out, mirror_twins
from bathypod.design.needs import Needs, find_needs
from bathypod.design.placement import SHORTFALLS
from bathypod.design.trials import Changes, built, sound_tunings
from bathypod.experiments.walk import USUAL_DURATION, check_walk
from bathypod.importing.limbs import Limb, find_legs
from bathypod.importing.lying import lying_pose
from bathypod.loop.envelope import CREEPS, check_own_gait, file_changes, measure_gait, with_given_limits
from bathypod.robot.description import Robot
from bathypod.robot.names import find_joint
from bathypod.settings.gait import GAITS
from bathypod.settings.model import Settings
from bathypod.settings.muscles import MuscleType
from bathypod.settings.overrides import ABSENT
from bathypod.studies.workers import Workers, run_in_order

_HEADROOM = 1.4
"""Its joints' ranges and torques are for this many times the speed."""
_ATTEMPTS = (1.0, 1.0), (1.0, 1.6), (1.0, 2.5), (0.6, 1.0), (0.6, 2.0), (0.3, 1.0), (0.3, 2.0)
"""How much of the way to its lying pose it goes, since muscles have a short stroke; and their `plenty`."""
_LIFT, _LEAST_TEMPO = 0.1, 0.7
_SAVING = 0.95
"""Pairs across two joints are taken if they use under this share of the air."""
_SUPPLY_HEAD = 2e5
_UNTRIED = "It has not been tried on these muscles; `bathypod calibrate-gait` does that."


@dataclass(frozen=True)
class Design:
    changes: Changes
    """To the file of the robot with motors, by dotted key."""
    robot: Robot
    speed: float
    """That it was designed for."""
    notes: tuple[str, ...]


def design_muscles(
    robot: Robot,
    speed: float,
    workers: Workers,
    say: Callable[[str, float], None] = lambda *_: None,
    kept: Container[str] = (),
) -> Design:
    """Raises ComputationError if nothing fits.

    `say` is told each stage, and the share that is done. Values whose dotted keys are `kept` stay as they are.
    """
    limbs, types = _check(robot)
    settings, name = robot.settings, robot.settings.gait.name
    top = GaitGenerator(robot).envelope.item(0)
    speed, notes = min(speed, top), [f"Its gait goes no faster than {top:.3g} m/s."] * (top < speed)
    say("walking it on its motors", 0.0)
    base = _chains(robot, limbs) | _idle_joints(robot, limbs)
    if not settings.lie:
        base["lie"] = _pose(robot, lying_pose(robot, limbs))
    robot, needs = _thrifty_stride(settings, base, speed, top, kept)

    failures: list[str] = []
    found: list[tuple[float, Changes, list[str]]] = []
    hopeless = None
    for fold, plenty in _ATTEMPTS:
        if fold == hopeless or (fold < 1 and (found or "lie" in kept)):
            continue
        folded = replace(robot, lie=robot.stand + fold * (robot.lie - robot.stand))
        say(f"placing the muscles, attempt {len(failures) + 1}", 0.1)
        plans = [_plan(folded, limb, twin, needs, types, plenty) for limb, twin in mirror_twins(robot, limbs)]
        layouts, failure = _layouts(plans, workers, lambda done: say("", 0.1 + 0.5 * done))
        hopeless = None if layouts else fold  # More to spare would fit still less.
        say("trying them in simulation" * bool(layouts), 0.6)
        shared = base | _stride_of(robot) | ({"lie": _pose(robot, folded.lie)} if fold < 1 else {})
        drafts = [shared | _muscles(plans, layout, types) for layout in layouts]
        sound, failure = sound_tunings(settings, drafts, speed, workers, kept) if drafts else ([], failure)
        say("measuring its envelope" * bool(sound), 0.8)
        envelopes = run_in_order(workers, (partial(_envelope, settings, changes) for changes in sound))
        partly = [
            f"It lies down only {fold:.0%} of the way, onto its joints' stops. For all the way: {text}"
            for text in failures[: fold < 1]
        ]
        for changes, measured in zip(sound, envelopes, strict=True):
            if measured["refused"] or not measured["envelope"]["turn"]:
                failure = (
                    f"On the best muscles it cannot {name} well. {measured['refused'] or 'It does not turn.'}"
                )
                continue
            untried = {gait: {"refused": _UNTRIED} for gait in GAITS[len(limbs)]}
            limited = with_given_limits(measured, settings, name, kept)
            found.append(
                (
                    min(measured["envelope"]["forward"], speed),
                    changes | file_changes(untried | {name: limited}),
                    [*partly, f"On these muscles {CREEPS}."] if "creeps" in measured else partly,
                )
            )
        if any(made == speed for made, _, _ in found):
            break
        failures.append(failure)
    if not found:
        raise ComputationError(f"no muscles were found. {failures[0]}")
    made, changes, partly = max(found, key=lambda each: each[0])
    notes += partly + [f"On these muscles it goes no faster than {made:.3g} m/s."] * (made < speed)
    locked = [joint for joint in robot.joint_names if f"stops.{joint}" in base]
    notes += [f"These joints are in no leg, and are locked: {', '.join(locked)}."] * bool(locked)
    return Design(changes, built(settings, changes), made, tuple(notes))


def _envelope(settings: Settings, changes: Changes) -> dict[str, Any]:
    return measure_gait(built(settings, changes), settings.gait.name)


def _check(robot: Robot) -> tuple[list[Limb], dict[str, MuscleType]]:
    settings = robot.settings
    check_walk(robot, USUAL_DURATION)
    check_own_gait(settings)
    if robot.muscles.names or not settings.motors:
        raise settings.error(
            "motors", "design starts from a robot with motors and no muscles; `bathypod import` writes one"
        )
    limbs = find_legs(robot)
    for joint in (joint for limb in limbs for joint in limb.joints):
        if robot.skeleton.bodies["prismatic"][joint + 1]:
            raise settings.error(
                "feet",
                f"'{robot.joint_names[joint]}' slides, and muscles are placed only on joints that turn",
            )
    types = {
        name: MuscleType.model_validate(kind) for name, kind in catalogue.muscle_types().items()
    } | settings.muscle_types
    for name in settings.design.joints:
        find_joint(settings, robot.skeleton, f"design.joints.{name}", name)
    for kind in {
        kind for rules in (settings.design, *settings.design.joints.values()) for kind in rules.muscles
    } - set(types):
        raise settings.error("design", f"there is no muscle type '{kind}'; {suggest(kind, types)}")
    return limbs, types


def _chains(robot: Robot, limbs: Sequence[Limb]) -> Changes:
    """A leg is judged with the most of the weight that it bears in its gait."""
    share = 0.5 if len(limbs) < 8 else 0.35
    return {
        "chains": {
            limb.leg.foot: {
                "joints": [robot.joint_names[joint] for joint in limb.joints],
                "loads": [_foot_load(robot, limb, share)],
            }
            for limb in limbs
        }
    }


def _foot_load(robot: Robot, limb: Limb, share: float) -> dict[str, Any]:
    link = robot.skeleton.links[limb.leg.foot]
    at = (limb.leg.centre - link.position) @ link.rotation
    return {"link": limb.leg.foot, "at": [round(float(part), 4) + 0.0 for part in at], "weight_share": share}


def _idle_joints(robot: Robot, limbs: Sequence[Limb]) -> Changes:
    idle = set(range(len(robot.stand))) - {joint for limb in limbs for joint in limb.joints}
    return {f"stops.{robot.joint_names[joint]}": [float(robot.stand[joint])] * 2 for joint in sorted(idle)}


def _pose(robot: Robot, angles: np.ndarray) -> dict[str, float]:
    """Rounded towards the standing pose, and so past no stop."""
    rounded = robot.stand + np.trunc(1e3 * (angles - robot.stand)) / 1e3
    return {name: round(float(angle), 7) for name, angle in zip(robot.joint_names, rounded, strict=True)}


def _stride_of(robot: Robot) -> Changes:
    gait = robot.settings.gait
    return {f"gait.{gait.name}.{key}": getattr(gait.pattern(gait.name), key) for key in ("tempo", "lift")}


def _thrifty_stride(
    settings: Settings, base: Changes, speed: float, top: float, kept: Container[str]
) -> tuple[Robot, Needs]:
    """Each step takes air, so it takes longer, slower and lower ones if it walks well so."""
    name, pattern = settings.gait.name, settings.gait.pattern(settings.gait.name)
    slower = max(min(_HEADROOM * speed / top, 1.0), _LEAST_TEMPO)
    stride = {
        f"gait.{name}.tempo": round(slower * pattern.tempo, 2),
        f"gait.{name}.lift": min(pattern.lift, _LIFT),
    }
    stride = {key: value for key, value in stride.items() if key not in kept}
    robot = built(settings, base | stride)
    measured = measure_gait(robot, name)
    if (
        measured["refused"]
        or measured["envelope"]["forward"] < min(1.15 * speed, 0.9 * top)
        or not measured["envelope"]["turn"]
    ):
        robot = built(settings, base)
    else:
        robot = built(settings, base | stride | file_changes({name: measured}))
    return robot, find_needs(robot, _HEADROOM * speed)


def _plan(
    robot: Robot, limb: Limb, twin: Limb | None, needs: Needs, types: Mapping[str, MuscleType], plenty: float
) -> LegPlan:
    rules = {}
    for joint, other in zip(limb.joints, (twin or limb).joints, strict=True):
        own = robot.settings.design.of(robot.joint_names[joint], robot.joint_names[other])
        sizes = sorted(own.muscles or catalogue.muscle_types(), key=lambda name: types[name].diameter)
        rules[joint] = own.model_copy(update={"muscles": tuple(sizes)})
    return LegPlan(robot, limb, twin, needs, types, rules, plenty)


def _layouts(
    plans: Sequence[LegPlan], workers: Workers, on_progress: Callable[[float], None]
) -> tuple[list[list[list[Placed]]], str]:
    """Those of the whole robot that are worth a trial; or else what is wrong with the best."""
    thriftiest: list[list[Placed]] = []
    plain: list[list[Placed]] = []
    for number, plan in enumerate(plans):
        others = [
            each
            for leg in (*thriftiest, *plain)
            for each in leg
            if plan.robot.skeleton.bodies["parent"][each.joints[0] + 1] == 0
        ]
        found = run_in_order(workers, (partial(lay_out, plan, spans, others, 3) for spans in plan.spans()))
        on_progress((number + 1) / len(plans))
        if not (fitting := [leg for leg in found if not any(each.pair.short.any() for each in leg)]):
            return [], _shortfall(plan.robot, min(found, key=lambda leg: sum(each.pair.cost for each in leg)))
        air = [sum(each.pair.air for each in leg) / (1.0 if leg is found[0] else _SAVING) for leg in fitting]
        thriftiest.append(fitting[int(np.argmin(air))])
        plain.append(fitting[0])
    is_same = all(one is other for one, other in zip(thriftiest, plain, strict=True))
    return [thriftiest] if is_same else [thriftiest, plain], ""


def _shortfall(robot: Robot, leg: Sequence[Placed]) -> str:
    worst = max(leg, key=lambda each: (each.pair.short.any(), each.pair.cost))
    lacks = [
        f"{1e3 * amount:.3g} mm of {what}" if unit == "m" else f"{amount:.3g} {unit} of {what}"
        for (what, unit), amount in zip(SHORTFALLS, worst.pair.short, strict=True)
        if amount
    ]
    joint, types = robot.joint_names[worst.joints[-1]], " and ".join(dict.fromkeys(worst.types))
    return (
        f"The best pair for '{joint}', of {types}, is short of {' and of '.join(lacks)}. Allow other muscles, or a "
        f"longer design.bracket than {1e3 * worst.bracket:.0f} mm, or make the robot lighter in water."
    )


def _muscles(
    plans: Sequence[LegPlan], layout: Sequence[Sequence[Placed]], types: Mapping[str, MuscleType]
) -> Changes:
    """With their stops, valves and supply. Whatever the file gives under `valves` stays."""
    settings, muscles, changes = plans[0].robot.settings, [], Changes({"motors": ABSENT})
    for plan, leg in zip(plans, layout, strict=True):
        own, stops = described(plan, leg)
        muscles += own
        changes |= {f"stops.{joint}": ends for joint, ends in stops.items()}
    used = sorted({muscle["type"] for muscle in muscles}, key=lambda name: types[name].diameter)
    changes |= {
        f"muscle_types.{name}": catalogue.muscle_types()[name]
        for name in used
        if name not in settings.muscle_types
    }
    changes["muscles"] = [muscle | {"group": muscle["type"]} for muscle in muscles]
    given, rating = settings.valves.model_fields_set, max(types[name].max_pressure for name in used)
    if "supply" not in given:
        changes["valves.supply"] = (
            f"{np.ceil((rating + settings.seabed_pressure + _SUPPLY_HEAD) / 1e5):g} bar"
        )
    for name in used:
        longest = (
            max(float(muscle["rest_length"].split()[0]) for muscle in muscles if muscle["type"] == name) / 1e3
        )
        valve: dict[str, Any] = {}
        if not given & {"nominal_flow", "conductance", "fill_rate"}:
            valve["nominal_flow"] = (
                f"{catalogue.nominal_flow(2 * np.pi / 4 * types[name].diameter ** 2 * longest)} L/min"
            )
        if "bore" not in settings.valves.hose.model_fields_set:
            valve["hose"] = {"bore": f"{1e3 * catalogue.hose_bore(types[name].diameter):g} mm"}
        changes |= (
            {f"valves.channels.{name}": valve} if valve and name not in settings.valves.channels else {}
        )
    return changes
