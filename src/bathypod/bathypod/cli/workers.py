"""The options of the commands that run trials."""

from pathlib import Path
from typing import Annotated

import typer

Jobs = Annotated[
    int | None,
    typer.Option("--jobs", "-j", min=1, max=1024, help="How many processes to use. By default, one a core."),
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on the workers of this Dask scheduler.")
]
RobotOutput = Annotated[Path, typer.Option("-o", "--output", help="The robot file to write.")]
