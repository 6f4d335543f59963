"""The `commission` command, and the operator at its terminal."""

import os
import select
import sys
import termios
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import bathypod
from bathypod.base.errors import InputError, suggest
from bathypod.base.files import note_input
from bathypod.base.outputs import claim_file, claim_robot_file
from bathypod.cli.options import AsJson, Force, Overrides
from bathypod.cli.output import show, stderr
from bathypod.settings.bundled import find_file

if TYPE_CHECKING:
    from bathypod.commissioning.tasks import Task


class Terminal:
    """This `Operator` prints each task, and reads the answer without waiting for it."""

    def begin(self, task: "Task") -> None:
        termios.tcflush(sys.stdin, termios.TCIFLUSH)  # What was typed ahead answers nothing.
        self._answers = task.answers
        stderr.print(
            f"\n>>> {task.sentence}{' Then press Enter.' if '' in task.answers else ''}", style="bold"
        )

    def answer(self) -> str | None:
        if not select.select([sys.stdin], [], [], 0)[0]:
            return None
        if not (line := os.read(sys.stdin.fileno(), 1000)):
            raise KeyboardInterrupt
        if (typed := line.decode(errors="replace").strip()) in self._answers:
            return typed
        stderr.print(
            "Press only Enter."
            if "" in self._answers
            else f"That is no answer; {suggest(typed, self._answers)}"
        )
        return None


def commission(
    robot: Annotated[
        str, typer.Argument(help="A bundled name, or the file of a robot, a chain or a bellows.")
    ],
    rehearse: Annotated[
        bool, typer.Option("--rehearse", help="Run on the simulator, with its sim.faults.")
    ] = False,
    dry: Annotated[
        bool, typer.Option("--dry", help="The rig is out of the water that its file gives.")
    ] = False,
    output: Annotated[
        Path | None, typer.Option("-o", "--output", help="The robot file to write. A report goes beside it.")
    ] = None,
    overrides: Overrides = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Take a rig through its first air: find its faults, measure its valves, and save a file that uses both."""
    note_input(find_file(robot))
    if not (rehearse or sys.stdin.isatty()):
        raise InputError("a real rig needs an operator at a terminal; give --rehearse for the simulator")
    if not rehearse and output is None:
        output = Path(f"{Path(robot).stem}-commissioned.yaml")
    if output:
        claim_robot_file(output, force)
        report = claim_file(output.with_name(f"{output.stem}-report.md"), force)
    result = bathypod.commission(
        robot, overrides, rehearse=rehearse, dry=dry, operator=None if rehearse else Terminal()
    )
    if output:
        result.save(output)
        result.save_report(report)
    show(
        result,
        as_json,
        ("saved", f"{output} and {report}" if output else "nothing; give -o FILE for the new file"),
    )
