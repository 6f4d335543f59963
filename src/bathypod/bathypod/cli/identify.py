"""`bathypod identify`."""

import math
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bathypod.base.errors import InputError
from bathypod.base.outputs import claim_figure, claim_robot_file, save_figure
from bathypod.cli.options import AsJson, Force, Overrides
from bathypod.cli.output import print_facts, print_json, progress_bar, stderr
from bathypod.cli.workers import Jobs

if TYPE_CHECKING:
    from bathypod.fitting.left_out import LeftOut
    from bathypod.identifying.findings import Findings
    from bathypod.robot.description import Robot


def _files(metavar: str, help: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=f"{help} Repeat it for more.")


def identify(
    robot: Annotated[str, typer.Argument(help="A robot file, a bundled name, or a URDF.")],
    output: Annotated[Path, typer.Option("-o", "--output", help="The robot file to write.")],
    drop: Annotated[
        list[Path] | None, _files("CSV", "Time, and depth or pressure, as it sinks or rises.")
    ] = None,
    tow: Annotated[list[Path] | None, _files("CSV", "Towing force against speed.")] = None,
    axis: Annotated[
        list[str] | None,
        typer.Option(metavar="x|y|z", help="Along which it was towed: one, or one for each --tow."),
    ] = None,
    walk: Annotated[
        list[Path] | None, _files("BAG", "A recorded walk, or a run of a rig.", "--walk", "--bench")
    ] = None,
    columns: Annotated[
        str | None, typer.Option(help="The columns in order, in place of a header: time:s,depth:m")
    ] = None,
    plot: Annotated[
        Path | None,
        typer.Option(help="The image for the residuals. By default, FILE's name with -residuals.png."),
    ] = None,
    jobs: Jobs = None,
    overrides: Overrides = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Fit a robot's drag, added mass, seabed, friction, muscles and valves to your own measurements."""
    from bathypod.identifying.findings import Findings
    from bathypod.identifying.plots import residuals_figure
    from bathypod.identifying.replay import read_pieces
    from bathypod.identifying.runs import fit_runs
    from bathypod.robot.description import build_robot, load_robot
    from bathypod.settings.rewrite import rewrite
    from bathypod.studies.workers import LocalWorkers

    if not (drop or tow or walk):
        raise InputError("give some measurements: --drop CSV, --tow CSV or --walk BAG")
    model = load_robot(robot, overrides or ())
    claim_robot_file(output, force, updates=model.settings.source)
    plot = claim_figure(plot or Path(f"{output.with_suffix('')}-residuals.png"), force)
    found, unused = (
        _from_tank(model, drop or [], tow or [], axis or ["x"], columns) if drop or tow else (Findings(), [])
    )
    if walk:
        with progress_bar("fitting", 1) as show:
            fitted = build_robot(model.settings.overridden(changes=found.changes))
            pieces = [piece for bag in dict.fromkeys(walk) for piece in read_pieces(bag, fitted)]
            more = fit_runs(fitted, pieces, not found.changes, LocalWorkers(jobs), show)
            show(1)
        found.changes |= more.changes
        for key in ("estimates", "undetermined", "checks", "problems"):
            getattr(found, key).extend(getattr(more, key))
    links = model.settings.overridden(changes=found.changes).links
    save_figure(residuals_figure(found.checks), plot, 110)
    rewrite(model.settings.source, output, found.changes, overrides or (), note="identified")
    if as_json:
        print_json(
            _answer(found, unused)
            | {"links": {name: link.model_dump(exclude_none=True) for name, link in links.items()}}
        )
    else:
        print_facts(_facts(found, unused))
    stderr.print(f"saved {output} and {plot}")


def _from_tank(
    robot: "Robot", drops: list[Path], tows: list[Path], axes: list[str], columns: str | None
) -> tuple["Findings", list["LeftOut"]]:
    from bathypod.identifying.tank import fit_tank
    from bathypod.identifying.tank_logs import read_drops, read_tows

    water = robot.settings.water
    if not (robot.skeleton.shapes and water.density and water.drag_scale and water.added_mass_scale):
        raise robot.settings.error("water", "drops and tows need water, and a link with a <collision> shape")
    if drops and abs(robot.wet_weight) < 1e-4 * robot.mass:
        raise robot.settings.error(
            "links", "by this file the body neither sinks nor rises; give its wet_weight"
        )
    if set(axes) - set("xyz") or len(axes) not in (1, len(tows)):
        raise InputError("--axis should be x, y or z, once or once for each --tow")
    dropped = [read_drops(path, robot, columns) for path in drops]
    towed = [
        read_tows(path, "xyz".index(axes[index % len(axes)]), columns) for index, path in enumerate(tows)
    ]
    found = fit_tank(
        robot, [each for logs, _ in dropped for each in logs], [each for logs, _ in towed for each in logs]
    )
    return found, [rows for _, unused in (*dropped, *towed) for rows in unused]


def _answer(found: "Findings", unused: list["LeftOut"]) -> dict[str, Any]:
    errors = [
        {"name": check.name, "unit": check.unit}
        | {
            key: value if math.isfinite(value := getattr(check, key)) else None
            for key in ("given_error", "held_out_error")
        }
        for check in found.checks
    ]
    return {
        "problems": found.problems,
        "estimates": {
            each.name: {key: value for key, value in asdict(each).items() if key != "name"}
            for each in found.estimates
        },
        "undetermined": found.undetermined,
        "offsets": found.offsets,
        "errors": errors,
        "changes": found.changes,
        "left_out": list(map(asdict, unused)),
    }


def _facts(found: "Findings", unused: list["LeftOut"]) -> list[tuple[str, str]]:
    facts = [
        *(("problem", problem) for problem in found.problems),
        *(("left out", str(rows)) for rows in unused),
        *(
            ("offset", f"{force:.3g} N was taken off the forces in {source}")
            for source, force in found.offsets.items()
        ),
    ]
    for each in found.estimates:
        value = f"{each.value:.4g} {each.unit}".strip()
        facts.append(
            (
                each.name,
                f"{value}, from {each.interval[0]:.4g} to {each.interval[1]:.4g} at 95 %; it was {each.given:.4g}",
            )
        )
    facts += [("not determined", f"{', '.join(found.undetermined)}; these keep their values")] * bool(
        found.undetermined
    )
    return facts + [
        (
            f"error in {check.name}",
            f"{check.held_out_error:.3g} {check.unit} RMS, held out; it was {check.given_error:.3g}",
        )
        for check in found.checks
    ]
