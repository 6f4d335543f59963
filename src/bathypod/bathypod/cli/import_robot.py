"""`bathypod import`."""

import shlex
from itertools import count
from pathlib import Path
from typing import Annotated

import typer

from bathypod.base.errors import ComputationError
from bathypod.base.files import note_input, write_text
from bathypod.base.outputs import claim_robot_file
from bathypod.cli.options import AsJson, Force, Overrides
from bathypod.cli.output import print_facts, print_json, progress_bar, stderr
from bathypod.settings.bundled import find_file

_USUAL_WALKS = 90


def import_robot(
    urdf: Annotated[
        str, typer.Argument(help="A URDF or xacro file, or `servo` or `hexapod` for an example.")
    ],
    output: Annotated[Path, typer.Option("-o", "--output", help="The robot file to write.")],
    overrides: Overrides = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Write a robot file that walks, from the URDF of a robot with four, six or eight legs.

    For a freshwater tank, add --set water.density=1000. For a flooded link,
    add --set 'links.NAME={dry_mass: 1.2 kg, wet_weight: 3.5 N}'.
    """
    from bathypod.importing.importer import import_robot as run
    from bathypod.importing.report import facts, findings
    from bathypod.importing.robot_file import robot_file

    note_input(source := find_file(urdf, ("examples",)))
    claim_robot_file(output, force)
    walks = count(1)
    with progress_bar("importing", 1) as show:
        imported = run(
            source,
            overrides or (),
            lambda: show(1 - 0.2 ** (next(walks) / _USUAL_WALKS)),
            stderr.print,
        )
        show(1)
    summary = facts(imported)
    write_text(output, robot_file(imported, output, summary))
    if as_json:
        print_json(findings(imported))
        for label, value in summary:
            if label in ("ballast", "meshes"):
                stderr.print(f"note: {label}: {value}")
    else:
        print_facts(summary)
    if imported.failure:
        raise ComputationError(
            f"the robot does not walk: {imported.failure}. {output} holds the first attempt"
        )
    stderr.print(f"saved {output}; try: bathypod walk {shlex.quote(str(output))}")
