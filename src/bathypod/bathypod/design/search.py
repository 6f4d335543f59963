"""Searches for the muscles of a walker, tunes them on its mission, and measures its margins."""

import math
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import count

from bathypod.base.errors import ComputationError
from bathypod.base.results import log
from bathypod.control.gait.generator import GaitGenerator
from bathypod.design.appendage_plans import AppendageDesign, design_appendages
from bathypod.design.brief import Brief, write_brief
from bathypod.design.catalogue import usable_types
from bathypod.design.drafts import leg_draft, written_pose
from bathypod.design.layout import point_entry
from bathypod.design.margins import (
    FINAL_SEED,
    MissionResult,
    Trials,
    assess,
    least_change,
    missed_mission,
    shortfall,
)
from bathypod.design.mission import (
    CASES,
    UNITS,
    amount,
    endless,
    mission_changes,
    payload_changes,
)
from bathypod.design.needs import Needs, mission_needs
from bathypod.design.remedies import MisfitError, remedied
from bathypod.design.tuning import Tuning, topples
from bathypod.importing.limbs import Limb, find_legs
from bathypod.importing.lying import lying_pose
from bathypod.robot.description import Robot, build_robot
from bathypod.settings.design import Mission
from bathypod.settings.gait import GAITS
from bathypod.settings.muscles import MuscleType
from bathypod.trials.envelope import (
    USUAL_WALKS,
    GaitLimits,
    check_own_gait,
    gait_changes,
    measure_gait,
)
from bathypod.trials.runner import Runner
from bathypod.trials.variants import (
    Changes,
    variant,
)

_OVERSIZE, _STRONGER, _DRAFTS = 1.0, 1.5, 3
"""The first draft's muscles have this `oversize`, the next one's so many times more, and there are so many drafts."""
_LIGHTNESS = 1.0, 0.5, 0.25, 0.125
"""The shares of its wet weight that a robot is trimmed to in turn, for as long as no muscles fit."""
_LOW_STEP = 0.06
"""The usual stride clears a ledge of this share of the hips' height, so the joints need no range for a high step."""
_FINALS = 3
"""The most tunings of one draft that get their final trials."""
_Draft = tuple[Changes, list[str]]
_UNTRIED = GaitLimits(refused="It has not been tried on these muscles; `bathypod calibrate-gait` does that.")


@dataclass(frozen=True)
class Design:
    """The changes to a robot with motors, and the speed that they are for."""

    changes: Changes
    speed: float
    notes: list[str]
    mission: MissionResult | None = None
    choice: str | None = None
    """Why it has its fluid and its kind of valve."""


@dataclass(frozen=True)
class _Finalist:
    """A tuning with its envelope measured, and its trials on seeds that the search has not used."""

    brief: Brief
    changes: Changes
    trials: Trials
    notes: list[str]
    why_valves: str


def find_design(robot: Robot, speed: float, kept: Container[str], runner: Runner) -> Design:
    """Return a design that does the robot's mission. Values whose keys are `kept` stay.

    It raises ComputationError if none is found, and says what was short.
    """
    defaults = [key for key in UNITS if getattr(robot.settings.design.mission, key) is None]
    (found, trials, done), eased, reasons = remedied(partial(_search, speed, kept, defaults, runner), robot)
    log.info("measuring its margins")
    runner.expect(3 * USUAL_WALKS, end=0.97)
    result, envelope = assess(trials, done), f"gait.{robot.settings.gait.name}.envelope"
    changes = eased | found.changes | mission_changes(done)
    if f"{envelope}.step" not in kept:
        step = result.margins["step"].most
        # It is rounded up, so that a walk over just that step is within it.
        changes[envelope] = changes[envelope] | {"step": round(step + 1e-6, 6) if step else 0.0}
    return replace(found, changes=changes, notes=reasons + found.notes, mission=result)


def _search(
    speed: float, kept: Container[str], defaults: Sequence[str], runner: Runner, robot: Robot
) -> tuple[Design, Trials, Mission]:
    """Return a design with no margins yet, its final trials, and the mission that it does in them."""
    limbs, types = _check(robot)
    settings, top = robot.settings, GaitGenerator(robot).envelope.item(0)
    speed, notes = min(speed, top), [f"Its gait goes no faster than {top:.3g} m/s."] if top < speed else []
    log.info("walking it on its motors")
    runner.expect(2 * USUAL_WALKS, end=0.3)
    base = _chains(robot, limbs)
    base |= {} if settings.lie else {"lie": written_pose(robot, lying_pose(robot, limbs))}
    briefs = _briefs(partial(write_brief, robot, base, speed, kept, types, runner))
    brief, world, why_fluid = next(briefs)
    outer = design_appendages(
        brief.in_its_world(), [joint for limb in limbs for joint in limb.joints], speed, runner
    )

    runner.expect(7 * USUAL_WALKS, end=0.75)
    lay_out, draft = partial(_draft, limbs, outer, runner), None
    while not draft:
        try:
            draft = lay_out(brief := replace(brief, base=brief.base | outer.changes), _OVERSIZE)
        except MisfitError as error:
            if error.kinds or not (lighter := next(briefs, None)):
                raise
            brief, world, why_fluid = lighter
    best = _best(brief, draft, lay_out, runner)
    done = _doable(best.trials, brief.mission, defaults)
    notes += best.notes + outer.notes
    weight = best.brief.wet_weight
    if abs(weight / robot.wet_weight - 1) > 0.01 and not settings.design.budget.wet_weight:
        why = "To hold its course" if weight > robot.wet_weight else "For muscles to fit"
        notes.append(f"{why} it must weigh {weight:.3g} N in water, not {robot.wet_weight:.3g}.")
    if done != brief.mission:
        notes.append(
            f"It is {shortfall(brief.mission, done)}. That was only a default, so its mission was eased."
        )
    found = Design(world | best.changes, best.trials.speed, notes, choice=f"{why_fluid} {best.why_valves}")
    return found, best.trials, done


def _briefs(write: Callable[[float], tuple[Brief, Changes, str]]) -> Iterator[tuple[Brief, Changes, str]]:
    """Yield what `write` gives for ever lighter robots, as far as foam is allowed and they hold their course."""
    weight = math.inf
    for lightness in _LIGHTNESS:
        brief = (written := write(lightness))[0]
        if brief.wet_weight < 0.9 * weight:
            yield written
        weight, settings = brief.wet_weight, brief.settings
        is_needed = weight > 1.01 * lightness * build_robot(settings).wet_weight
        if is_needed or settings.design.budget.wet_weight or not settings.water.density:
            return


def _best(
    brief: Brief, draft: _Draft, lay_out: Callable[[Brief, float], _Draft], runner: Runner
) -> _Finalist:
    """Return the first tuning that passes its final trials at the speed, or else the one that comes nearest."""
    tunings, finalists, oversize = list[tuple[Tuning, list[str]]](), [], _OVERSIZE
    seeds = count(FINAL_SEED, len(CASES))
    while len(tunings) < _DRAFTS:
        try:
            changes, notes = lay_out(brief, oversize) if tunings else draft
        except MisfitError:
            break
        log.info("tuning them on the mission")
        tunings.append((tuning := Tuning(brief, changes, runner), notes))
        for _ in range(_FINALS):
            if not (tuning.search() and (finalist := _finish(tuning, notes, next(seeds), runner))):
                break
            finalists.append(finalist)
            failed, trials = _failed(finalist), finalist.trials
            tuning.add_probes([(case, trials.seed + case) for case in failed])
            if trials.lacks_endurance(brief.mission) and tuning.resize(trials.greatest_flow(brief.mission)):
                continue
            if not failed and trials.speed == brief.speed:
                return finalist
            if not failed:
                break
        # Muscles that were placed for a lighter robot are placed again, and any others are made stronger.
        oversize *= 1.0 if tuning.brief.wet_weight > brief.wet_weight else _STRONGER
        brief = tuning.brief
    if finalists:
        return min(reversed(finalists), key=lambda each: (len(_failed(each)), -each.trials.speed))
    tuning, notes = min(tunings, key=lambda each: each[0].cost)
    if not tuning.failure and (finalist := _finish(tuning, notes, next(seeds), runner)):
        return finalist
    raise ComputationError(f"no muscles were found. {tuning.failure}")


def _draft(
    limbs: Sequence[Limb], outer: AppendageDesign, runner: Runner, brief: Brief, oversize: float
) -> _Draft:
    """Return a layout for the mission's needs, with its notes. It raises MisfitError if there is none."""
    log.info("placing the muscles")
    robot = brief.stand_in()
    wide, narrow = mission_needs(robot, brief.mission, brief.speed, runner)
    robot = variant(robot.settings, payload_changes(robot, brief.mission))

    def draft(needs: Needs, concedes: bool) -> _Draft:
        given = needs, brief.types, oversize, outer.plans(robot), runner
        layout, notes = leg_draft(robot, limbs, *given, keeps_lie="lie" in brief.kept, concedes=concedes)
        return brief.base | layout, notes

    if amount(brief.mission, "step") > _LOW_STEP * GaitGenerator(robot).height:
        with suppress(MisfitError):
            return draft(wide, concedes=False)
    return draft(narrow, concedes=True)


def _finish(tuning: Tuning, notes: list[str], seed: int, runner: Runner) -> _Finalist | None:
    """Measure a tuning's envelope. If it has none, the tuning's `failure` says why."""
    log.info("measuring its envelope, and trying it on new seeds")
    brief = tuning.brief
    settings, name = brief.settings, brief.settings.gait.name
    limits = measure_gait(robot := endless(variant(settings, tuning.changes)), name, runner)
    if not limits.envelope.get("turn"):
        why = limits.refused or "It does not turn."
        tuning.failure = topples(robot) or f"On the best muscles it cannot {name} well. {why}"
        return None
    limits = replace(limits, envelope=limits.envelope | {"step": amount(brief.mission, "step")})
    gaits = dict.fromkeys(GAITS[len(robot.legs)], _UNTRIED) | {
        name: limits.keeping(settings, name, brief.kept)
    }
    changes, speed = tuning.changes | gait_changes(gaits), min(gaits[name].envelope["forward"], brief.speed)
    notes = notes + ([f"On these muscles {limits.note}."] if limits.note else [])
    notes += [f"On these muscles it goes no faster than {speed:.3g} m/s."] if speed < brief.speed else []
    return _Finalist(
        brief, changes, Trials(variant(settings, changes), speed, runner, seed), notes, tuning.reason()
    )


def _failed(finalist: _Finalist) -> list[int]:
    results = finalist.trials.results(finalist.brief.mission)
    return [case for case, result in enumerate(results) if result.problems]


def _doable(trials: Trials, mission: Mission, defaults: Sequence[str]) -> Mission:
    """Return the mission, eased in those parts that are only `defaults` if it must be. No other part gives way."""
    if done := least_change(trials, mission, defaults):
        return done
    raise ComputationError(
        f"the best design that was found cannot do the mission. {missed_mission(trials, mission)}"
    )


def _check(robot: Robot) -> tuple[list[Limb], dict[str, MuscleType]]:
    """Refuse a robot that cannot be given muscles. Return its legs, and every type that it may use."""
    settings = robot.settings
    check_own_gait(robot)
    if robot.muscles.names or not settings.motors:
        raise settings.error(
            "motors", "design starts from a robot with motors and no muscles; `bathypod import` writes one"
        )
    limbs = find_legs(robot)
    for joint in (joint for limb in limbs for joint in limb.joints):
        if robot.skeleton.bodies["prismatic"][joint + 1]:
            name = robot.joint_names[joint]
            raise settings.error("feet", f"'{name}' slides, and muscles are placed only on joints that turn")
    return limbs, usable_types(settings)


def _chains(robot: Robot, limbs: Sequence[Limb]) -> Changes:
    """Make a chain of each leg, loaded with the most of the weight that it bears in its gait."""
    chains, share = {}, 0.5 if len(limbs) < 8 else 0.35
    for limb in limbs:
        load = point_entry(robot, limb.leg.foot, limb.leg.centre) | {"weight_share": share}
        chains[limb.leg.foot] = {"joints": [robot.joint_names[each] for each in limb.joints], "loads": [load]}
    return {"chains": chains}
