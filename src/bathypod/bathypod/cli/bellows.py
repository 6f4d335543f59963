"""`bathypod bellows`."""

from pathlib import Path
from typing import Annotated

import typer

import bathypod
from bathypod.base.errors import InputError
from bathypod.base.outputs import claim_figure, save_figure
from bathypod.cli.options import AsJson, Force, Overrides, quantity_option
from bathypod.cli.output import show


def bellows(
    file: Annotated[str, typer.Argument(metavar="FILE", help="A bellows or robot file, or a bundled name.")],
    pressures: Annotated[
        str | None, typer.Option(metavar="PA,PB,PC", help="Relative to the water, such as 0.2MPa,0,0.")
    ] = None,
    volumes: Annotated[
        str | None, typer.Option(metavar="VA,VB,VC", help="Liquid added since rest, such as 3uL,0,0.")
    ] = None,
    aim: Annotated[
        str | None, typer.Option(metavar="X,Y,Z", help="Find the pressures that point the tip this way.")
    ] = None,
    by_volume: Annotated[
        bool, typer.Option("--by-volume", help="With --aim: the drive is by volume, so find the volumes.")
    ] = False,
    extension: Annotated[
        float | None,
        quantity_option(unit="m", help="With --aim: how much farther from the base the tip should be."),
    ] = None,
    tip_force: Annotated[str, typer.Option(metavar="X,Y,Z", help="In the base frame.")] = "0,0,0",
    tip_moment: Annotated[str, typer.Option(metavar="X,Y,Z", help="In the base frame.")] = "0,0,0",
    plot: Annotated[Path | None, typer.Option(help="Draw the shape into this image.")] = None,
    workspace: Annotated[Path | None, typer.Option(help="Draw the reachable set into this image.")] = None,
    interactive: Annotated[
        bool, typer.Option("--interactive", help="Open sliders for the pressures and the geometry.")
    ] = False,
    overrides: Overrides = None,
    as_json: AsJson = False,
    force: Force = False,
) -> None:
    """Find where a three-bellows actuator's tip is, or the pressures that aim it."""
    for path in filter(None, (plot, workspace)):
        claim_figure(path, force)
    if pressures is volumes is aim is None and plot:
        raise InputError("give --pressures PA,PB,PC or --aim X,Y,Z to say which shape to plot")
    result = bathypod.solve_bellows(
        file,
        "0,0,0" if interactive and pressures is volumes is aim is None else pressures,
        volumes=volumes,
        aim=aim,
        by_volume=by_volume,
        extension=extension,
        tip_force=tip_force,
        tip_moment=tip_moment,
        workspace=workspace is not None,
        overrides=overrides,
    )
    if plot and result.shape:
        save_figure(result.figure(), plot, 150)
    if workspace:
        save_figure(result.workspace_figure(), workspace, 150)
    undrawn = [("plot", "not drawn, for want of a stable shape")] if plot and not result.shape else []
    show(result, as_json, *undrawn)
    if interactive:
        result.show_sliders()
