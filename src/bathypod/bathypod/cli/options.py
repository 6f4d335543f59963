"""Options that several commands share, and the reading of quantities in options."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from bathypod.base.errors import InputError
from bathypod.base.quantities import LEAST_BARE_PRESSURE, parse_quantity

Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Override a setting, such as water.depth=30."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object in SI units, and nothing else.")]
Force = Annotated[bool, typer.Option("--force", help="Replace results that already exist.")]
ControllerName = Annotated[
    str | None, typer.Option("--controller", metavar="MODULE:CLASS", help="Run a controller of your own.")
]
Csv = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Save the time series, with a row for each 10 ms.")
]
PlotFormat = Annotated[Literal["png", "pdf", "svg"], typer.Option(help="Of the plots that it saves.")]


def with_options(overrides: list[str] | None, options: Mapping[str, object]) -> list[str]:
    """Return the overrides of `--set`, and then one for each option that was given and stands for a setting."""
    return [
        *(overrides or ()),
        *(f"{key}={json.dumps(value)}" for key, value in options.items() if value is not None),
    ]


def quantity_option(*names: str, unit: str, help: str, **options: Any) -> Any:
    """Declare an option that takes a bare number in `unit`, or a quantity."""

    def parse(value: object) -> float:
        try:
            return parse_quantity(value, unit, LEAST_BARE_PRESSURE)
        except InputError as error:
            raise typer.BadParameter(str(error)) from None

    return typer.Option(*names, parser=parse, metavar=unit.upper() or "NUMBER", help=help, **options)
