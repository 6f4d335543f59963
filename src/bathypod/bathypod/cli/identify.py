"""`bathypod identify`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import bathypod
from bathypod.base.outputs import claim_figure, claim_robot_file, save_figure
from bathypod.cli.options import AsJson, Force, Overrides
from bathypod.cli.output import progress_bar, show, stderr
from bathypod.cli.workers import Jobs, RobotOutput
from bathypod.settings.bundled import find_file


def _files(metavar: str, help: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=f"{help} Repeat it for more.")


def identify(
    robot: Annotated[str, typer.Argument(help="A robot file, a bundled name, or a URDF.")],
    output: RobotOutput,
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
    claim_robot_file(output, force, updates=find_file(robot))
    plot = claim_figure(plot or Path(f"{output.with_suffix('')}-residuals.png"), force)
    data: dict[str, Any] = {"drops": drop or (), "tows": tow or (), "axes": axis or "x", "bags": walk or ()}
    with progress_bar("fitting") as progress:
        result = bathypod.identify(robot, overrides, **data, columns=columns, jobs=jobs, progress=progress)
    save_figure(result.figure(), plot, 110)
    result.save(output)
    show(result, as_json)
    stderr.print(f"saved {output} and {plot}")
