"""`bathypod design`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

import bathypod
from bathypod.base.errors import InputError
from bathypod.base.files import note_input
from bathypod.base.outputs import claim_folder, claim_robot_file
from bathypod.cli.options import AsJson, Force, Overrides, PlotFormat, quantity_option
from bathypod.cli.output import progress_bar, show, stderr
from bathypod.cli.workers import Jobs
from bathypod.settings.bundled import find_file


def design(
    robot: Annotated[str, typer.Argument(help="A robot file with motors, a URDF, or a bundled name.")],
    output: Annotated[
        Path | None, typer.Option("-o", "--output", help="The robot file to write, with muscles.")
    ] = None,
    speed: Annotated[float, quantity_option(unit="m/s", help="The speed that it is to walk at.")] = 0.12,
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
    if output is None and (out is None or muscle):
        raise InputError("give -o FILE for a robot with motors, or only --out DIR for one with muscles")
    if output:
        note_input(find_file(robot))
        claim_robot_file(output, force)
    folder = claim_folder(out or Path(f"{Path(output or '').with_suffix('')}-parts"), force)
    with progress_bar("designing") as progress:
        result = bathypod.design_muscles(
            robot,
            overrides,
            speed=speed,
            muscles=muscle or (),
            search=bool(output),
            jobs=jobs,
            progress=progress,
        )
    if output:
        result.save(output)
    result.save_parts(folder, plot_format=plot_format, force=True)
    show(result, as_json)
    stderr.print(f"saved the parts list and the drawings in {folder}")
    if output:
        stderr.print(
            f"saved {output}; try: bathypod walk {shlex.quote(str(output))} --speed {result.command:.3g}"
        )
