"""`bathypod sweep`."""

from pathlib import Path
from typing import Annotated

import typer

import bathypod
from bathypod.cli.options import AsJson, ControllerName, Force, Overrides, PlotFormat
from bathypod.cli.output import progress_bar, show
from bathypod.cli.workers import Jobs, Scheduler


def sweep(
    name: Annotated[str, typer.Argument(metavar="STUDY", help="A study file or a bundled name.")],
    out: Annotated[
        Path | None,
        typer.Option(
            "--out", "-o", metavar="DIR", help="The folder for the results. By default, runs/STUDY."
        ),
    ] = None,
    robot: Annotated[
        str | None, typer.Option(metavar="FILE", help="In place of the study's own robot.")
    ] = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    controller: ControllerName = None,
    plot_format: PlotFormat = "png",
    overrides: Overrides = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Run an experiment over a grid of settings. Run it again to resume."""
    folder = out or Path("runs") / "-".join(Path(each).stem for each in (name, robot) if each)
    with progress_bar("sweeping") as progress:
        result = bathypod.sweep(
            name,
            overrides,
            robot=robot,
            controller=controller,
            out=folder,
            force=force,
            plot_format=plot_format,
            jobs=jobs,
            scheduler=scheduler,
            progress=progress,
        )
    show(result, as_json, ("saved in", str(folder)))
