"""`bathypod walk`."""

import json
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bathypod.base.files import write_text
from bathypod.base.outputs import results_folder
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
from bathypod.cli.output import csv_readers, print_facts, print_json, progress_bar, stderr
from bathypod.settings.bundled import DEFAULT_ROBOT

if TYPE_CHECKING:
    from bathypod.devices.signals import Velocity
    from bathypod.experiments.walk import WalkResult
    from bathypod.loop.trace import Trace
    from bathypod.robot.description import Robot

Guard = Annotated[
    bool | None, typer.Option(help="Without the guard, a chain may buckle.", show_default=False)
]
Out = Annotated[Path | None, typer.Option(metavar="DIR", help="Save a bag and plots in this folder.")]


def walk(
    robot: Annotated[str, typer.Argument(help="A bundled name or a robot file.")] = DEFAULT_ROBOT,
    duration: Annotated[
        float | None,
        quantity_option(
            unit="s", help="Simulated time. 30 s by default, longer in waves, or until it is at its goal."
        ),
    ] = None,
    speed: Annotated[
        float | None,
        quantity_option(
            unit="m/s",
            help="Negative for backward. By default 0.2, or its top speed if less; 0 in a scenario or with --sideways.",
        ),
    ] = None,
    turn: Annotated[float, quantity_option(unit="rad/s", help="Positive to the left.")] = 0.0,
    sideways: Annotated[float, quantity_option(unit="m/s", help="Positive to the left.")] = 0.0,
    goto: Annotated[
        list[str] | None, typer.Option(metavar="X,Y", help="Walk to this point. Repeat it for a path.")
    ] = None,
    gait: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="trot, walk, pace or bound; on six legs, tripod or wave."),
    ] = None,
    dt: Annotated[float | None, quantity_option(unit="s", help="The longest physics step.")] = None,
    scenario: Annotated[
        str | None, typer.Option(metavar="NAME", help="Play one of the file's scenarios.")
    ] = None,
    guard: Guard = None,
    controller: ControllerName = None,
    csv: Csv = None,
    out: Out = None,
    plot_format: PlotFormat = "png",
    overrides: Overrides = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Walk a robot over the seabed in simulation."""
    from bathypod.experiments.walk import USUAL_DURATION, check_walk, walk_command
    from bathypod.experiments.walk import walk as simulate
    from bathypod.robot.description import load_robot

    options = {"gait.name": gait, "sim.dt": dt, "scenario": scenario, "controller.guard": guard}
    model = load_robot(robot, with_options(overrides, options | {"controller.plugin": controller}))
    points = [parse_list(point, "m", "--goto", 2) for point in goto or ()]
    speed = 0.0 if speed is None and model.settings.scenario and not points else speed
    command = walk_command(model, speed, turn, sideways, points)
    check_walk(model, USUAL_DURATION if duration is None else duration)
    _warn_of_supply(model)
    with saving(model, command or points, out, csv, force) as (folder, trace, taps):
        with taps as watchers, progress_bar("walking", 1) as show:
            result = simulate(
                model, speed, turn, duration, sideways=sideways, goto=points, progress=show, **watchers
            )
        print_result(answer_of(result), as_json, _summary(model, command, result), folder)
        if folder is not None:
            _draw(model, trace, folder, plot_format)


@contextmanager
def saving(
    robot: "Robot", command: "Velocity | list[list[float]]", out: Path | None, csv: Path | None, force: bool
) -> Iterator[tuple[Path | None, "Trace", AbstractContextManager[dict[str, Any]]]]:
    """The folder for `--out`, the trace for its plots, and what gives a run the `readers` and `observers` for both."""
    from bathypod.loop.trace import Trace

    @contextmanager
    def taps() -> Iterator[dict[str, Any]]:
        with csv_readers(csv, force) as readers:
            if folder is None:
                yield {"readers": readers}
                return
            from bathypod.recording.walk_bag import walk_bag

            with walk_bag(robot, command, folder) as observer:
                yield {"readers": [*readers, trace], "observers": [observer]}

    with nullcontext() if out is None else results_folder(out, force, "walk") as folder:
        trace = Trace()
        yield folder, trace, taps()
    if out is not None:
        stderr.print(f"saved in {out}")


def print_result(
    answer: dict[str, Any], as_json: bool, facts: list[tuple[str, str]], folder: Path | None
) -> None:
    if as_json:
        print_json(answer)
    else:
        print_facts(facts)
    if folder is not None:
        write_text(folder / "summary.json", json.dumps(answer, indent=2) + "\n")


def _warn_of_supply(robot: "Robot") -> None:
    from bathypod.robot.valves import fillable

    left, rating = fillable(robot), robot.muscles.max_pressures.max(initial=0.0)
    if left < rating:
        stderr.print(
            f"note: at this depth valves.supply can fill a muscle to {left / 1e5:.2g} bar, "
            f"short of the rated {rating / 1e5:.2g}"
        )


def _summary(robot: "Robot", command: "Velocity | None", result: "WalkResult") -> list[tuple[str, str]]:
    gait = robot.settings.controller.plugin or robot.settings.gait.name
    facts = [("problem", problem) for problem in result.problems]
    facts.append(("robot", f"{robot.skeleton.name}, {robot.wet_weight:.3g} N in water, {gait}"))
    facts.append(("start", f"{result.start_depth:.1f} m deep"))
    if result.sway is not None:
        facts.append(("sway", f"{100 * result.sway:.2f} cm, standing"))
    elif command is None:
        when = "not reached" if result.arrived_at is None else f"reached after {result.arrived_at:.0f} s"
        facts.append(("goal", f"{when}; it ends {result.goal_error:.2f} m from it"))
    elif result.speed is not None:
        facts.append(("speed", f"{result.speed:z.3f} m/s, for a command of {command.forward:g}"))
        if command.sideways:
            facts.append(
                ("sideways", f"{result.sideways_speed:z.3f} m/s, for a command of {command.sideways:g}")
            )
        facts.append(("yaw rate", f"{result.yaw_rate:z.3f} rad/s, for a command of {command.turn:g}"))
    facts.append(("distance", f"{result.distance:z.2f} m along its path in {result.duration:g} s"))
    place = f"{result.advance:z.2f} m ahead and {result.lateral_drift:z.2f} m to the left"
    facts.append(("ends", f"{place}, turned by {result.heading_change:z.3f} rad"))
    facts.append(("odometry", f"off by {result.odometry_error:.2f} m at the end"))
    if result.sliding_reserve is not None:
        reserves = (
            f"{result.sliding_reserve:.0%} against sliding, {result.tipping_reserve:.0%} against tipping"
        )
        facts.append(("least reserves", reserves))
    if result.wave_range is not None:
        passed = f"{result.wave_range:.2f} m from the lowest trough to the highest crest"
        facts.append(("waves", f"{robot.settings.water.waves.spectrum}; {passed}"))
    if result.max_tension is not None:
        facts.append(("tether", f"{result.max_tension:.3g} N at the most"))
    if result.energy_per_metre is not None:
        facts.append(("work", f"{result.energy_per_metre:.0f} J/m"))
    if result.air_per_minute is not None:
        per_metre = "" if result.air_per_metre is None else f"{result.air_per_metre:.1f} normal litres/m, "
        facts.append(("air", f"{per_metre}{result.air_per_minute:.3g} normal litres/min"))
        facts.append(("peak flow", f"{60_000 * (result.peak_flow or 0):.0f} normal litres/min"))
    if result.endurance is not None:
        far = "" if result.range is None else f", or {result.range:.0f} m"
        facts.append(("the tank lasts", f"{result.endurance / 60:.1f} min{far}"))
    if result.min_margins:
        margins = ", ".join(f"{name} {margin:.3g}" for name, margin in result.min_margins.items())
        facts.append(("least margins", f"{margins} N m/rad"))
    if played := result.scenario:
        moved = (
            f"moved up to {played.largest_deflection:.3f} rad, and ends {played.final_deflection:.3f} rad off"
        )
        warned = played.deflection_at_warning
        facts.append((played.chain, moved))
        facts.append(
            ("monitor", "never warned" if warned is None else f"warned when it had moved {warned:.3f} rad")
        )
        facts.append(("gave up", ", ".join(played.gave_up) or "nothing"))
    return [*facts, ("ran at", f"{result.realtime_factor:.0f} x real time")]


def _draw(robot: "Robot", trace: "Trace", folder: Path, plot_format: str) -> None:
    from bathypod.views.walk_animation import FRAME_COUNT, save_animation
    from bathypod.views.walk_plots import save_plots

    with progress_bar("drawing", FRAME_COUNT) as show:
        save_plots(robot, trace, folder, plot_format)
        save_animation(robot, trace.recent, folder / "walk.gif", show)
        show(FRAME_COUNT)
