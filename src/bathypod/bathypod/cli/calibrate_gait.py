"""`bathypod calibrate-gait`."""

from typing import Annotated

import typer

import bathypod
from bathypod.base.outputs import claim_robot_file
from bathypod.base.results import answer_of
from bathypod.cli.options import AsJson, Force, Overrides
from bathypod.cli.output import print_json, progress_bar, show
from bathypod.cli.workers import Jobs, RobotOutput
from bathypod.settings.bundled import find_file


def calibrate_gait(
    robot: Annotated[str, typer.Argument(help="A bundled name or a robot file.")],
    output: RobotOutput,
    gait: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Only this gait.")] = None,
    jobs: Jobs = None,
    overrides: Overrides = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Measure the commands that a robot can follow in each gait, in simulation, and write its file with them."""
    claim_robot_file(output, force, updates=find_file(robot))
    with progress_bar("calibrating") as progress:
        result = bathypod.measure_envelope(robot, overrides, gaits=gait or (), jobs=jobs, progress=progress)
    result.save(output)
    if as_json:
        print_json(answer_of(result)["gaits"])
    else:
        show(result, as_json)
