"""`bathypod design`."""

import json
import re
import shlex
from collections import Counter
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bathypod.base.errors import ComputationError, InputError
from bathypod.base.files import note_input, scratch_folder, write_table, write_text
from bathypod.base.outputs import claim_robot_file, results_folder, save_figure
from bathypod.cli.options import AsJson, Force, Overrides, PlotFormat, quantity_option
from bathypod.cli.output import print_facts, print_json, progress_bar, stderr
from bathypod.cli.overridden import dotted_keys, overridden_keys
from bathypod.cli.workers import Jobs
from bathypod.settings.bundled import find_file

if TYPE_CHECKING:
    from bathypod.robot.description import Robot

_JOINTS_A_PAGE = 6
_REPLACED = re.compile(r"motors|gait\.\w+\.(envelope|refused|calibration)")
"""The keys of a file that hold only for its motors."""


def design(
    robot: Annotated[str, typer.Argument(help="A robot file with motors, a URDF, or a bundled name.")],
    output: Annotated[
        Path | None, typer.Option("-o", "--output", help="The robot file to write, with muscles.")
    ] = None,
    speed: Annotated[float, quantity_option(unit="m/s", help="That it is to walk at.")] = 0.12,
    muscle: Annotated[
        list[str] | None,
        typer.Option(metavar="TYPE", help="Use only this type, or those in a file that `fit` wrote."),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="For the parts list and drawings. By default, FILE's name with -parts."
        ),
    ] = None,
    plot_format: PlotFormat = "png",
    jobs: Jobs = None,
    overrides: Overrides = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Give a legged robot muscles in place of its motors, with a parts list and drawings.

    For a robot that has muscles already, give only --out, for the same list and drawings.
    """
    from bathypod.robot.description import load_robot

    if not 0 < speed <= 5:
        raise InputError(f"--speed should be above 0 and at most 5 m/s, not {speed:g}")
    if output is None and (out is None or muscle):
        raise InputError("give -o FILE for a robot with motors, or only --out DIR for one with muscles")
    if output:
        note_input(find_file(robot))
        claim_robot_file(output, force)
    folder = out or Path(f"{Path(output or '').with_suffix('')}-parts")
    with results_folder(folder, force, "design") as draft, progress_bar("designing", 1) as show:
        notes: tuple[str, ...] = ()
        if output:
            sets = [*(overrides or ()), *_muscle_choice(muscle or [])]
            speed, notes = _write_design(find_file(robot), output, speed, sets, jobs, show)
        model = load_robot(output) if output else load_robot(robot, overrides or ())
        if not model.muscles.names:
            raise InputError(f"{robot} has no muscles; give -o FILE to design some")
        answer = _review(model, speed, draft, plot_format) | {"notes": notes}
        write_text(draft / "summary.json", json.dumps(answer, indent=2) + "\n")
        show(1)
    if as_json:
        print_json(answer)
    else:
        print_facts(_facts(answer))
    stderr.print(f"saved the parts list and the drawings in {folder}")
    if output:
        stderr.print(f"saved {output}; try: bathypod walk {shlex.quote(str(output))} --speed {speed:.3g}")


def _muscle_choice(choices: list[str]) -> list[str]:
    """As overrides."""
    from bathypod.settings.yaml_text import read_yaml

    names, sets = [], []
    for choice in choices:
        if Path(choice).suffix.lower() not in (".yaml", ".yml"):
            names.append(choice)
            continue
        types = read_yaml(Path(choice)).get("muscle_types")
        if not (types and isinstance(types, dict)):
            raise InputError(f"--muscle {choice}: it has no muscle_types; `bathypod fit` prints some")
        names += types
        sets += [f"muscle_types.{name}={json.dumps(kind)}" for name, kind in types.items()]
    return sets + [f"design.muscles={json.dumps(names)}"] * bool(names)


def _write_design(
    source: Path, output: Path, speed: float, sets: list[str], jobs: int | None, show: Callable[[float], None]
) -> tuple[float, tuple[str, ...]]:
    """Returns the speed that it is for, and the notes."""
    from bathypod.design.designer import design_muscles
    from bathypod.importing.importer import import_robot
    from bathypod.importing.robot_file import comment, robot_file
    from bathypod.robot.description import build_robot
    from bathypod.settings.model import URDF_SUFFIXES, load_settings, read_document
    from bathypod.settings.rewrite import rewrite
    from bathypod.studies.workers import LocalWorkers

    def say(stage: str, share: float) -> None:
        if stage:
            stderr.print(stage)
        show(0.1 + 0.8 * share)

    notes: list[str] = []
    kept = overridden_keys(sets)
    own = {key for key in (*dotted_keys(read_document(source)), *kept) if not _REPLACED.match(key)}
    with scratch_folder(output.resolve().parent) as scratch:
        if source.suffix.lower() in URDF_SUFFIXES:
            stderr.print("importing it, with motors")
            imported = import_robot(source, sets, lambda: None, stderr.print)
            if imported.failure:
                raise ComputationError(f"the robot does not walk even on motors: {imported.failure}")
            source, sets, notes = scratch / f"{source.stem}.yaml", [], list(imported.notes)
            write_text(source, robot_file(imported, source, []))
        robot = build_robot(load_settings(source, sets))
        found = design_muscles(robot, speed, LocalWorkers(jobs), say, kept)
        found_notes = (
            *found.notes,
            *_changed(robot, found.robot, [key for key in found.changes if key in own]),
        )
        heading = f"Written by `bathypod design`, for {found.speed:.3g} m/s. It was tried only in simulation."
        header = "".join(map(comment, [heading, *notes, *found_notes]))
        rewrite(source, output, found.changes, sets, header=header)
    return found.speed, found_notes


def _changed(before: "Robot", after: "Robot", keys: list[str]) -> list[str]:
    """Returns a note on those of the user's values that the design has replaced."""
    from bathypod.studies.variants import value_at

    values = [(key, value_at(before.settings, key), value_at(after.settings, key)) for key in keys]
    changed = [
        f"{key} from {old:g} to {new:g}" if isinstance(old, float) and isinstance(new, float) else key
        for key, old, new in values
        if old != new
    ]
    return [f"It changed {', '.join(changed)}."] if changed else []


def _review(robot: "Robot", speed: float, folder: Path, plot_format: str) -> dict[str, Any]:
    """Save the lists and the drawings, and return their figures."""
    from bathypod.design.drawings import joints_figure, layout_figure
    from bathypod.design.needs import find_needs
    from bathypod.design.parts import muscle_parts, valve_parts
    from bathypod.design.review import review_joints
    from bathypod.experiments.walk import walk
    from bathypod.robot.valves import least_supply

    walked = walk(robot, speed) if robot.legs and not robot.settings.fixed_base else None
    joints = review_joints(robot, find_needs(robot, speed) if walked and walked.speed else None)
    muscles, valves = muscle_parts(robot), valve_parts(robot)
    save_figure(layout_figure(robot, muscles), folder / f"layout.{plot_format}", 130)
    for page, first in enumerate(range(0, len(joints), _JOINTS_A_PAGE), start=1):
        figure = joints_figure(joints[first : first + _JOINTS_A_PAGE])
        save_figure(figure, folder / f"joints-{page}.{plot_format}", 110)

    def mm(*lengths: float) -> list[float]:
        return [round(1e3 * length, 1) for length in lengths]

    write_table(
        folder / "muscles.csv",
        ["muscle", "type", "diameter (mm)", "cut length (mm)", "rating (bar)", "valve"],
        ([m.name, m.type, *mm(m.diameter, m.cut_length), m.rating / 1e5, m.channel] for m in muscles),
    )
    write_table(
        folder / "anchors.csv",
        ["muscle", "link", "x (mm)", "y (mm)", "z (mm)", "bracket (mm)"],
        ([m.name, each.link, *mm(*each.at, each.bracket)] for m in muscles for each in m.anchors),
    )
    write_table(
        folder / "valves.csv",
        ["valve", "range (bar)", "nominal flow (L/min)", "hose (mm)", "hose bore (mm)"],
        (
            [v.channel, v.rating / 1e5, round(60_000 * v.nominal_flow, 1), *mm(v.hose_length, v.hose_bore)]
            for v in valves
        ),
    )
    write_table(
        folder / "joints.csv",
        ["joint", "lower stop (rad)", "upper stop (rad)", "reserve of torque"],
        ([j.name, j.angles[0], j.angles[-1], j.reserve and round(j.reserve, 2)] for j in joints),
    )
    flows = "speed", "air_per_metre", "mean_flow", "peak_flow", "range", "endurance"
    anchors = "link", "at", "bracket"
    return {key: getattr(walked, key, None) for key in flows} | {
        "problems": [*robot.obstructions(robot.stand), *(walked.problems if walked else ())],
        "supply": least_supply(robot),
        "wet_weight": robot.wet_weight,
        "muscles": [
            asdict(m) | {"anchors": [{key: getattr(each, key) for key in anchors} for each in m.anchors]}
            for m in muscles
        ],
        "valves": list(map(asdict, valves)),
        "reserves": {joint.name: joint.reserve for joint in joints},
    }


def _facts(answer: dict[str, Any]) -> list[tuple[str, str]]:
    facts = [(key[:-1], text) for key in ("problems", "notes") for text in answer[key]]
    for kind, count in Counter(muscle["type"] for muscle in answer["muscles"]).items():
        own = [muscle for muscle in answer["muscles"] if muscle["type"] == kind]
        lengths = [1e3 * muscle["cut_length"] for muscle in own]
        sizes = (
            f"{1e3 * own[0]['diameter']:.3g} mm across, cut to {min(lengths):.0f} to {max(lengths):.0f} mm"
        )
        facts.append(("muscles", f"{count} of {kind}, {sizes}"))
    brackets = [1e3 * anchor["bracket"] for muscle in answer["muscles"] for anchor in muscle["anchors"]]
    facts.append(("anchors", f"{len(brackets)}, on brackets of up to {max(brackets):.0f} mm"))
    valves = Counter(
        f"{60_000 * valve['nominal_flow']:.0f} L/min, on {valve['hose_length']:g} m "
        f"of {1e3 * valve['hose_bore']:g} mm hose"
        for valve in answer["valves"]
    )
    facts += [("valves", f"{count} of {kind}") for kind, count in valves.items()]
    facts.append(("supply", f"at least {answer['supply'] / 1e5:.1f} bar over the air, at this depth"))
    if answer["speed"] is not None:
        facts.append(("walks", f"{answer['speed']:.3f} m/s, weighing {answer['wet_weight']:.3g} N in water"))
    if answer["air_per_metre"] is not None:
        mean, peak = (60_000 * answer[key] for key in ("mean_flow", "peak_flow"))
        flow = f"{mean:.3g} normal litres/min, and {peak:.3g} at the peak"
        facts.append(("air", f"{answer['air_per_metre']:.3g} normal litres/m; {flow}"))
    if reserves := {name: reserve for name, reserve in answer["reserves"].items() if reserve is not None}:
        weakest = min(reserves, key=lambda name: reserves[name])
        facts.append(
            ("least reserve", f"{weakest} has {reserves[weakest]:.2g} times the torque that it needs")
        )
    return facts
