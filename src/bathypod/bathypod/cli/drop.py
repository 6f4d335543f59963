"""The command `bathypod drop`."""

from typing import Annotated

import typer

import bathypod
from bathypod.cli.options import AsJson, Csv, Force, Overrides, quantity_option
from bathypod.cli.output import progress_bar, show

_LEVEL = "0", "0", "0"


def drop(
    robot: Annotated[str, typer.Argument(help="A bundled name, a robot file, or a URDF or xacro file.")],
    height: Annotated[
        float | None,
        quantity_option(
            unit="m", help="Of the root link. By default the lowest point is 0.5 m above the seabed."
        ),
    ] = None,
    rpy: Annotated[tuple[str, str, str], typer.Option(metavar="R P Y", help="Roll, pitch and yaw.")] = _LEVEL,
    duration: Annotated[float, quantity_option(unit="s", help="How long to watch.")] = 10.0,
    csv: Csv = None,
    overrides: Overrides = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Release a body or a robot from rest, joints held, and see how it sinks, floats or stands."""
    with progress_bar("dropping") as progress:
        result = bathypod.drop(
            robot, height, rpy, duration, overrides=overrides, csv=csv, force=force, progress=progress
        )
    show(result, as_json)
