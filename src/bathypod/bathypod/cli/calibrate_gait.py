"""`bathypod calibrate-gait`."""

from itertools import count
from pathlib import Path
from typing import Annotated

import typer

from bathypod.base.errors import ComputationError, InputError, suggest
from bathypod.base.outputs import claim_file
from bathypod.cli.options import AsJson, Force, Overrides
from bathypod.cli.output import print_facts, print_json, progress_bar
from bathypod.cli.overridden import overridden_keys


def calibrate_gait(
    robot: Annotated[str, typer.Argument(help="A bundled name or a robot file.")],
    output: Annotated[Path, typer.Option("-o", "--output", help="The robot file to write.")],
    gait: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Only this gait.")] = None,
    overrides: Overrides = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Measure the commands that a robot can follow in each gait, in simulation, and write its file with them."""
    from bathypod.experiments.walk import USUAL_DURATION, check_walk
    from bathypod.loop.envelope import USUAL_WALKS, file_changes, measure_gait, summary_of, with_given_limits
    from bathypod.robot.description import load_robot
    from bathypod.settings.gait import GAITS
    from bathypod.settings.rewrite import rewrite

    model = load_robot(robot, overrides or ())
    check_walk(model, USUAL_DURATION)
    gaits = GAITS.get(len(model.legs), GAITS[4])
    for unknown in set(gait or ()) - set(gaits):
        raise InputError(f"--gait {unknown}: {suggest(unknown, gaits)}")
    names = [name for name in gaits if not gait or name in gait]
    claim_file(output, force, updates=model.settings.source)
    measured, walks = {}, count(1)
    with progress_bar("calibrating", 1) as show:
        for name in names:
            found = measure_gait(
                model, name, lambda: show(1 - 0.2 ** (next(walks) / USUAL_WALKS / len(names)))
            )
            measured[name] = with_given_limits(found, model.settings, name, overridden_keys(overrides or ()))
            if name == model.settings.gait.name and (reason := measured[name]["refused"]):
                raise ComputationError(f"the robot cannot {name} well, so nothing was written. {reason}")
        show(1)
    rewrite(model.settings.source, output, file_changes(measured), overrides or ())
    if as_json:
        print_json({str(name): section for name, section in measured.items()})
    else:
        print_facts((name, summary_of(section)) for name, section in measured.items())
