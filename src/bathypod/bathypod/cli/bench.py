"""The command `bathypod bench`."""

from typing import Annotated

import typer

import bathypod
from bathypod.cli.options import (
    AsJson,
    ControllerName,
    Csv,
    Force,
    Overrides,
    PlotFormat,
    quantity_option,
    with_options,
)
from bathypod.cli.output import progress_bar, show
from bathypod.cli.walk import Guard, Out


def bench(
    file: Annotated[str, typer.Argument(help="A bundled name, or the file of a chain or another fixed rig.")],
    pressure: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=P", help="Ask for a manual pressure in a channel, muscle, pair or group."),
    ] = None,
    posture: Annotated[
        str | None, typer.Option(metavar="A,B,...", help="The target: an angle for each joint.")
    ] = None,
    duration: Annotated[float, quantity_option(unit="s", help="Simulated time.")] = 20.0,
    guard: Guard = None,
    controller: ControllerName = None,
    csv: Csv = None,
    out: Out = None,
    plot_format: PlotFormat = "png",
    overrides: Overrides = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Run a bolted-down rig under its controllers, in simulation."""
    options = {"controller.guard": guard, "controller.plugin": controller}
    with progress_bar("running") as progress:
        result = bathypod.bench(
            file,
            pressure,
            posture,
            duration,
            overrides=with_options(overrides, options),
            out=out,
            csv=csv,
            plot_format=plot_format,
            force=force,
            progress=progress,
        )
    show(result, as_json)
