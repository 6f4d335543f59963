"""Gives muscles to a chain or to a robot that is bolted down, and proves them on the bench."""

from functools import partial

from bathypod.base.errors import InputError
from bathypod.base.results import log
from bathypod.design.appendage_plans import design_appendages
from bathypod.design.appendage_trials import try_appendages
from bathypod.design.budget import placed_name, trimmed
from bathypod.design.catalogue import usable_types
from bathypod.design.layout import lay_out
from bathypod.design.remedies import MisfitError, remedied
from bathypod.design.supply import valve_changes
from bathypod.robot.description import Robot, build_skeleton
from bathypod.settings.gait import GAITS
from bathypod.settings.model import Settings
from bathypod.settings.overrides import ABSENT
from bathypod.trials.runner import Runner
from bathypod.trials.variants import Changes, variant

_ATTEMPTS, _STIFFER = 4, 1.5
"""The most layouts, each from another seed. The one after a failed trial is so many times stiffer."""
_OF_OLD_MUSCLES = "pairs", "muscles", "valves.channels", "scenario", "scenarios"
"""The keys that go when a rig's muscles are replaced, since they name them."""


def is_bolted(settings: Settings) -> bool:
    """Say whether a URDF's robot is bolted down: the user says so, or by ROS's custom its root link is `world`.

    Some walkers have such a link too.
    """
    if "fixed_base" in settings.model_fields_set:
        return settings.fixed_base
    skeleton = build_skeleton(settings)
    ends = len(skeleton.bodies) - len(set(skeleton.bodies["parent"][1:].tolist()))
    return skeleton.root_link == "world" and ends < min(GAITS)


def design_rig(given: Robot, runner: Runner) -> tuple[Changes, list[str]]:
    """Return the changes and the notes of the smallest design that holds its load over its whole range."""
    (changes, notes), eased, reasons = remedied(partial(_search, runner), given)
    return eased | changes, reasons + notes


def without_old_parts(robot: Robot) -> Settings:
    """Return a rig's settings less the parts that an earlier design put on its links, which go with its muscles."""
    parts = robot.settings.parts.items() if robot.muscles.names else ()
    old = [f"parts.{name}" for name, part in parts if name == placed_name(part.group, part.link)]
    return robot.settings.overridden(changes=dict.fromkeys(old, ABSENT))


def _search(runner: Runner, given: Robot) -> tuple[Changes, list[str]]:
    settings = without_old_parts(given)
    cleared = Changes.fromkeys(("motors", *(_OF_OLD_MUSCLES if given.muscles.names else ())), ABSENT)
    robot = variant(settings, cleared)
    settled = design_appendages(robot, runner=runner)
    if not settled.demands:
        raise robot.settings.error(
            "design", "there is no joint that turns and is not locked, to give muscles to"
        )
    types, failures = usable_types(robot.settings), list[str]()
    for seed in range(_ATTEMPTS):
        layout = lay_out(settled.plans(robot, _STIFFER ** len(failures)), types, seed, runner)
        if not layout.changes:
            continue
        changes = cleared | {"chains": ABSENT} | settled.changes | layout.changes
        changes = trimmed(settings, changes | valve_changes(robot.settings, changes, types))
        log.info("trying them on the bench")
        try:
            tried = try_appendages(variant(given.settings, changes), 0.0, runner)
        except InputError as refusal:  # The guard refuses muscles that it cannot make safe.
            failures.append(str(refusal))
            continue
        if not (problems := [problem for each in tried for problem in each.problems]):
            # Its links now say what is taken out, which a later design must not take out again.
            done = ["design.budget.taken_out"] if given.settings.design.budget.taken_out else []
            return changes | Changes.fromkeys(done, ABSENT), settled.notes
        failures.append(problems[0])
    raise MisfitError(failures[-1]) if failures else layout.error
