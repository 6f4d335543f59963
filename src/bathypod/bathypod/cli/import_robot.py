"""`bathypod import`."""

import shlex
from typing import Annotated

import typer

import bathypod
from bathypod.base.errors import ComputationError
from bathypod.base.files import note_input
from bathypod.base.outputs import claim_robot_file
from bathypod.cli.options import AsJson, Force, Overrides
from bathypod.cli.output import progress_bar, show, stderr
from bathypod.cli.workers import Jobs, RobotOutput
from bathypod.settings.bundled import find_file


def import_robot(
    urdf: Annotated[
        str, typer.Argument(help="A URDF or xacro file, or `servo` or `hexapod` for an example.")
    ],
    output: RobotOutput,
    jobs: Jobs = None,
    overrides: Overrides = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Write a robot file that walks, from the URDF of a robot with four, six or eight legs.

    For a freshwater tank, add --set water.density=1000. For a flooded link,
    add --set 'links.NAME={dry_mass: 1.2 kg, wet_weight: 3.5 N}'.
    """
    note_input(find_file(urdf, ("examples",)))
    claim_robot_file(output, force)
    with progress_bar("importing") as progress:
        result = bathypod.import_robot(urdf, overrides, jobs=jobs, progress=progress)
    result.save(output)
    show(result, as_json)
    if result.failure:
        raise ComputationError(f"the robot does not walk: {result.failure}. {output} holds the first attempt")
    stderr.print(f"saved {output}; try: bathypod walk {shlex.quote(str(output))}")
