"""`bathypod calibrate`."""

from pathlib import Path
from typing import Annotated

import typer

import bathypod
from bathypod.base.errors import InputError
from bathypod.base.files import note_input
from bathypod.base.outputs import claim_figure, claim_file, save_figure
from bathypod.cli.options import AsJson, Force, Overrides
from bathypod.cli.output import progress_bar, show
from bathypod.settings.bundled import find_file


def calibrate(
    file: Annotated[
        str, typer.Argument(metavar="BELLOWS", help="A bellows or robot file, with rough stiffnesses.")
    ],
    data: Annotated[
        Path, typer.Argument(metavar="DATA", help="Columns pa, pb, pc, x, y, z and optionally fx, fy, fz.")
    ],
    columns: Annotated[
        str | None,
        typer.Option(help="The columns in order, for want of a header: pa:kPa,pb:kPa,pc:kPa,x:mm,..."),
    ] = None,
    origin: Annotated[
        str | None,
        typer.Option(metavar="X,Y,Z", help="The centre of the base, as the tracker gives positions."),
    ] = None,
    out: Annotated[Path | None, typer.Option("--out", "-o", help="Save the calibrated file.")] = None,
    score: Annotated[
        bool, typer.Option("--score", help="Fit nothing, and say how well the file predicts DATA.")
    ] = False,
    plot: Annotated[
        Path | None, typer.Option(help="Draw the data and the residuals into this image.")
    ] = None,
    overrides: Overrides = None,
    as_json: AsJson = False,
    force: Force = False,
) -> None:
    """Fit a bellows actuator to measured pressures and tip positions."""
    if score and out:
        raise InputError("--score fits nothing, so there is nothing for --out to save")
    note_input(data)
    if plot:
        claim_figure(plot, force)
    if out:
        claim_file(out, force, updates=find_file(file))
    if score:
        result = bathypod.score_bellows(file, data, columns=columns, origin=origin, overrides=overrides)
    else:
        with progress_bar("fitting") as progress:
            result = fit = bathypod.fit_bellows(
                file, data, columns=columns, origin=origin, overrides=overrides, progress=progress
            )
    if plot:
        save_figure(result.figure(), plot, 120)
    if out:
        fit.save(out)
    show(result, as_json)
    if not (score or as_json):
        print(f"\nSaved to {out}" if out else f"\n{fit.yaml}")
