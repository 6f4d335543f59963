"""`bathypod tune`."""

from typing import Annotated, Any

import typer

import bathypod
from bathypod.base.outputs import claim_robot_file
from bathypod.cli.options import AsJson, Force, Overrides, quantity_option
from bathypod.cli.output import progress_bar, show
from bathypod.cli.workers import Jobs, RobotOutput, Scheduler
from bathypod.settings.bundled import find_file


def tune(
    robot: Annotated[str, typer.Argument(help="A bundled name or a robot file.")],
    output: RobotOutput,
    aim: Annotated[
        str, typer.Option("--for", metavar="GOAL", help="speed, or the least energy or air per metre.")
    ] = "speed",
    speed: Annotated[
        float | None, quantity_option(unit="m/s", help="The speed at which to save. By default, 0.2 m/s.")
    ] = None,
    gait: Annotated[str | None, typer.Option(metavar="NAME", help="The gait to tune.")] = None,
    vary: Annotated[
        list[str] | None, typer.Option(metavar="KEY=LOW:HIGH", help="Search this setting over this range.")
    ] = None,
    runs: Annotated[int, typer.Option(min=1, max=100_000, help="How many gaits to try.")] = 200,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, help="Picks the search's random steps.")] = 0,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    overrides: Overrides = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Search for a faster or more efficient gait, check it, and write the robot's file with it."""
    claim_robot_file(output, force, updates=find_file(robot))
    search: dict[str, Any] = {
        "goal": aim,
        "speed": speed,
        "gait": gait,
        "vary": vary or (),
        "runs": runs,
        "seed": seed,
    }
    with progress_bar("searching, then checking") as progress:
        result = bathypod.tune(robot, overrides, **search, jobs=jobs, scheduler=scheduler, progress=progress)
    result.save(output)
    show(result, as_json, ("saved as", str(output)))
