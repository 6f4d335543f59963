"""`bathypod bench`."""

from typing import TYPE_CHECKING, Annotated

import typer

from bathypod.base.results import answer_of
from bathypod.cli.options import (
    AsJson,
    ControllerName,
    Csv,
    Force,
    Overrides,
    PlotFormat,
    parse_list,
    quantity_option,
    with_options,
)
from bathypod.cli.output import progress_bar
from bathypod.cli.walk import Guard, Out, print_result, saving

if TYPE_CHECKING:
    from bathypod.experiments.bench import BenchResult


def bench(
    file: Annotated[str, typer.Argument(help="A bundled name, or the file of a chain or another fixed rig.")],
    pressure: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=P", help="Ask for a manual pressure in a channel, muscle, pair or group."),
    ] = None,
    posture: Annotated[
        str | None, typer.Option(metavar="A,B,...", help="The target: an angle for each joint.")
    ] = None,
    duration: Annotated[float, quantity_option(unit="s", help="Simulated time.")] = 20.0,
    guard: Guard = None,
    controller: ControllerName = None,
    csv: Csv = None,
    out: Out = None,
    plot_format: PlotFormat = "png",
    overrides: Overrides = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Run a bolted-down rig under its controllers, in simulation."""
    from bathypod.base.arguments import parse_pressures
    from bathypod.devices.signals import Velocity
    from bathypod.experiments.bench import bench as simulate
    from bathypod.experiments.bench import check_bench
    from bathypod.robot.description import load_robot

    robot = load_robot(
        file, with_options(overrides, {"controller.guard": guard, "controller.plugin": controller})
    )
    pressures = parse_pressures(pressure)
    angles = None if posture is None else parse_list(posture, "rad", "--posture")
    check_bench(robot, angles, duration)
    with saving(robot, Velocity(), out, csv, force) as (folder, trace, taps):
        with taps as watchers, progress_bar("running", 1) as show:
            result = simulate(robot, pressures, angles, duration, progress=show, **watchers)
        print_result(answer_of(result), as_json, _summary(result), folder)
        if folder is not None:
            from bathypod.views.walk_plots import save_plots

            save_plots(robot, trace, folder, plot_format)


def _summary(result: "BenchResult") -> list[tuple[str, str]]:
    facts = [*(("problem", problem) for problem in result.problems), ("gate", result.state)]
    if result.joints:
        for label, angles in (("target", result.target), ("ends at", result.final_angles)):
            facts.append((label, f"{', '.join(f'{angle:z.3f}' for angle in angles)} rad"))
    if result.joints and result.largest_deflection is not None:
        facts.append(("furthest", f"{result.largest_deflection:.4f} rad from its target"))
    if result.final_pressures:
        pressures = ", ".join(f"{name} {value / 1e3:.0f}" for name, value in result.final_pressures.items())
        facts.append(("pressures", f"{pressures} kPa"))
    for name, margin in result.min_margins.items():
        floor = f", for a floor of {result.floors[name]:.3g}" if name in result.floors else ""
        facts.append(("least true margin", f"{name}: {margin:.3g} N m/rad{floor}"))
    if result.state == "active" and result.final_pressures:
        facts.append(("gave up", ", ".join(result.gave_up) or "nothing"))
    return facts
