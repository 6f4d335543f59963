"""The entry point. It exits with 0 for an answer, 2 for bad input and 1 for a computation that failed."""

import atexit
import gc
import sys
from typing import Annotated

import typer

from bathypod import __version__
from bathypod.base.errors import BathypodError, InputError
from bathypod.base.files import protected_inputs
from bathypod.cli.bellows import bellows
from bathypod.cli.calibrate import calibrate
from bathypod.cli.commission import commission
from bathypod.cli.firmware import firmware
from bathypod.cli.fit import fit
from bathypod.cli.output import shown_notes, stderr
from bathypod.cli.report import report
from bathypod.cli.searches import calibrate_gait, design, identify, import_robot, sweep, tune
from bathypod.cli.simulations import bench, drop, walk
from bathypod.cli.stability import stability
from bathypod.cli.view import view

app = typer.Typer(
    no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
)
app.command()(walk)
app.command()(view)
app.command()(bench)
app.command()(firmware)
app.command()(commission)
app.command()(report)
app.command()(drop)
app.command("import")(import_robot)
app.command()(calibrate_gait)
app.command()(design)
app.command()(identify)
app.command()(sweep)
app.command()(tune)
app.command()(stability)
app.command()(fit)
app.command()(bellows)
app.command()(calibrate)


atexit.register(gc.freeze)  # Python's last collections would take a tenth of a short command's time.


def _print_version(asked: bool) -> None:
    if asked:
        print(__version__)
        raise typer.Exit


@app.callback()
def _bathypod(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Design, simulate and run muscle-driven robots that walk under water."""


def main(arguments: list[str] | None = None) -> None:
    """Run the command, and turn an error that is meant for the user into its message and its exit code."""
    try:
        with protected_inputs(), shown_notes():
            app(arguments, prog_name="bathypod")
    except BathypodError as error:
        stderr.print(f"error: {error}")
        sys.exit(error.exit_code)
    except OSError as error:
        stderr.print(f"error: {error}")
        sys.exit(InputError.exit_code)
