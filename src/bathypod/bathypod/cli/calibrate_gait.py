"""`bathypod calibrate-gait`."""

from itertools import count
from pathlib import Path
from typing import Annotated

import typer

from bathypod.cli.options import AsJson, Force, Overrides
from bathypod.cli.output import claim_file, print_facts, print_json, progress_bar, stderr
from bathypod.errors import ComputationError, InputError, suggest


def calibrate_gait(
    robot: Annotated[str, typer.Argument(help="A bundled name or a robot file.")],
    output: Annotated[Path, typer.Option("-o", "--output", help="The robot file to write.")],
    gait: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Only this gait.")] = None,
    overrides: Overrides = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Measure a robot's speed at each drive in simulation, and write its file with that calibration."""
    from bathypod.loop.gait_calibration import DRIVES
    from bathypod.loop.gait_calibration import calibrate_gait as measure
    from bathypod.robot.description import load_robot
    from bathypod.settings.gait import GAIT_NAMES
    from bathypod.settings.rewrite import rewrite

    for unknown in set(gait or ()) - set(GAIT_NAMES):
        raise InputError(f"--gait {unknown}: {suggest(unknown, GAIT_NAMES)}")
    names = [name for name in GAIT_NAMES if not gait or name in gait]
    model = load_robot(robot, overrides or ())
    claim_file(output, force)
    tables, total, runs = {}, 2 * len(DRIVES) * len(names), count(1)
    with progress_bar("calibrating", total) as show:
        for name in names:
            try:
                tables[name] = measure(model, name, lambda: show(next(runs)))
            except ComputationError as error:
                if gait or name == model.settings.gait.name:
                    raise
                stderr.print(f"note: {error}")
        show(total)
    changes = {
        f"gait.{name}.calibration.{key}": speeds for name, table in tables.items() for key, speeds in table
    }
    rewrite(model.settings.source, output, changes, overrides or ())
    if as_json:
        print_json({str(name): dict(table) for name, table in tables.items()})
    else:
        print_facts(
            (name, f"{table.robot[0]:.3f} to {table.robot[-1]:.3f} m/s") for name, table in tables.items()
        )
