"""The command `bathypod report`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import bathypod
from bathypod.base.outputs import claim_file
from bathypod.base.results import log
from bathypod.cli.options import AsJson, Force, quantity_option
from bathypod.cli.output import progress_bar, show

_PAGE = Path("report.html")


def _topic(help: str) -> Any:
    return typer.Option(metavar="TOPIC", help=help)


def report(
    bag: Annotated[Path, typer.Argument(help="A bag's folder, or an .mcap or .db3 file.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="PAGE", help="The page to write.")
    ] = _PAGE,
    csv: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write every sample of BAG.")] = None,
    compare: Annotated[Path | None, typer.Option(metavar="OTHER", help="A bag to overlay.")] = None,
    shift: Annotated[
        float | None,
        quantity_option(unit="s", help="Added to OTHER's times. By default, both stand up at once."),
    ] = None,
    start: Annotated[float, quantity_option(unit="s", help="Leave out what comes before.")] = 0.0,
    end: Annotated[float | None, quantity_option(unit="s", help="Leave out what comes after.")] = None,
    joints: Annotated[str | None, _topic("The JointState topic of the measurements.")] = None,
    targets: Annotated[str | None, _topic("The JointState topic of their targets.")] = None,
    namespace: Annotated[str | None, typer.Option(metavar="NAME", help="Which robot, of several.")] = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Sum up a recorded run in one HTML page. It needs no ROS."""
    from bathypod.recording.report.result import outside_bags

    claim_file(outside_bags(output), force)
    with progress_bar("reading") as progress:
        result = bathypod.report(
            bag,
            compare,
            shift=shift,
            start=start,
            end=end,
            joints=joints,
            targets=targets,
            namespace=namespace,
            csv=csv,
            force=force,
            progress=progress,
        )
    result.save(output)
    show(result, as_json)
    log.info("saved %s", f"{output} and {csv}" if csv else output)
