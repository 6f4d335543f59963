"""`bathypod tune`."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bathypod.base.errors import InputError, suggest
from bathypod.base.outputs import claim_file
from bathypod.cli.options import AsJson, Force, Overrides, quantity_option
from bathypod.cli.output import print_facts, print_json, progress_bar, stderr
from bathypod.cli.overridden import overridden_keys
from bathypod.cli.workers import Jobs, Scheduler, chosen_workers
from bathypod.settings.bundled import DEFAULT_SPEED

if TYPE_CHECKING:
    from bathypod.settings.gait import GaitName
    from bathypod.studies.runs import Outcome
    from bathypod.studies.tuning.goal import Goal
    from bathypod.studies.tuning.tuner import Tuned


def tune(
    robot: Annotated[str, typer.Argument(help="A bundled name or a robot file.")],
    output: Annotated[Path, typer.Option("-o", "--output", help="The robot file to write.")],
    aim: Annotated[
        str, typer.Option("--for", metavar="GOAL", help="speed, or the least energy or air per metre.")
    ] = "speed",
    speed: Annotated[
        float | None, quantity_option(unit="m/s", help="The speed at which to save. By default, 0.2 m/s.")
    ] = None,
    gait: Annotated[str | None, typer.Option(metavar="NAME", help="The gait to tune.")] = None,
    vary: Annotated[
        list[str] | None, typer.Option(metavar="KEY=LOW:HIGH", help="Search this setting over this range.")
    ] = None,
    runs: Annotated[int, typer.Option(min=1, max=100_000, help="How many gaits to try.")] = 200,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, help="Picks the search's random steps.")] = 0,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    overrides: Overrides = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Search for a faster or thriftier gait, check it, and write the robot's file with it."""
    from bathypod.loop.envelope import check_own_gait, file_changes, with_given_limits
    from bathypod.settings.model import load_settings
    from bathypod.settings.rewrite import rewrite
    from bathypod.studies.tuning.knobs import choose_knobs
    from bathypod.studies.tuning.tuner import Tuner
    from bathypod.studies.variants import Variants

    goal = _goal(aim, speed)
    overrides = [*(overrides or ()), *([f"gait.name={gait}"] if gait else [])]
    variants = Variants(load_settings(robot, overrides))
    check_own_gait(variants.base)
    varied = {key.strip() for each in vary or () for key in each.partition("=")[0].split(",")}
    kept = overridden_keys(overrides) - varied
    knobs = [knob for knob in choose_knobs(variants, goal, vary or ()) if kept.isdisjoint(knob.keys)]
    if not knobs:
        raise InputError("--set gives every value that would be searched; name others with --vary")
    with chosen_workers(jobs, scheduler) as workers:
        tuner = Tuner(variants, goal, workers)
        claim_file(output, force, updates=variants.path)
        with progress_bar("searching, then checking", 1.25 * runs) as show:
            tuned = tuner.tune(knobs, runs, seed, show)
            show(1.25 * runs)
    limited = {
        name: with_given_limits(each, variants.base, name, kept) for name, each in tuned.envelopes.items()
    }
    tuned = replace(tuned, envelopes=limited)
    changes = tuned.changes | file_changes(tuned.envelopes)
    if variants.base.gait.drive is not None:
        changes["gait.drive"] = None
        stderr.print("note: gait.drive was taken out, since with it the robot would not follow a command")
    rewrite(variants.path, output, changes, overrides, note=f"tuned for {goal.name}")
    if as_json:
        print_json(_answer(goal, tuned, variants.base.gait.name))
    else:
        print_facts([*_summary(goal, tuned), ("saved as", str(output))])


def _goal(name: str, speed: float | None) -> "Goal":
    from bathypod.studies.tuning.goal import MEASURES, Goal

    if name not in MEASURES:
        raise InputError(f"--for {name}: {suggest(name, MEASURES)}")
    if name == "speed":
        if speed is not None:
            raise InputError("--speed is the speed at which to save; add --for energy or --for air")
        return Goal("speed")
    if speed is not None and speed <= 0:
        raise InputError("--speed must be above zero")
    return Goal(name, speed or DEFAULT_SPEED)


def _answer(goal: "Goal", tuned: "Tuned", gait: "GaitName") -> dict[str, Any]:
    envelope = tuned.envelopes[gait]["envelope"]
    return {
        "goal": goal.name,
        "changes": tuned.changes,
        "speed_range": (-envelope["backward"], envelope["forward"]),
        "gaits": tuned.envelopes,
        "before": {"status": tuned.before.status, **tuned.before.measures},
        "after": {"status": tuned.after.status, **tuned.after.measures},
        "trials": [asdict(verdict) for verdict in tuned.verdicts],
        "rejected": tuned.rejected,
    }


def _summary(goal: "Goal", tuned: "Tuned") -> list[tuple[str, str]]:
    from bathypod.loop.envelope import summary_of

    unit = {"speed": "", "energy": "J/m", "air": "normal L/m"}[goal.name]

    def figures(speed: float | None, value: float | None) -> str:
        return f"{speed:.3f} m/s" + (f", {value:.4g} {unit}" if unit else "")

    def of_run(run: "Outcome") -> str:
        return figures(run.measures["speed"], goal.value(run)) if run.status == "ok" else run.error or "fell"

    after = tuned.after.measures
    gain = goal.value(tuned.after) / goal.value(tuned.before) - 1 if goal.value(tuned.before) > 0 else None
    facts = [
        ("before", of_run(tuned.before)),
        ("after", of_run(tuned.after) + ("" if gain is None else f" ({gain:+.0%})")),
        (
            "joints",
            f"up to {after['torque_use']:.0%} of their torque and {after['rate_use']:.0%} of their speed",
        ),
    ]
    if "min_margin" in after:
        facts.append(("least margin", f"{after['min_margin']:.3g} N m/rad"))
    facts += [(name, summary_of(section)) for name, section in tuned.envelopes.items()]
    facts += [(key, f"{value:g}") for key, value in tuned.changes.items()]
    facts += [("passed", f"{v.trial}: {figures(v.speed, v.value)}") for v in tuned.verdicts]
    return facts + [("turned down", f"a better one: {reason}") for reason in dict.fromkeys(tuned.rejected)]
