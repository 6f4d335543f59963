"""`bathypod walk`."""

from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bathypod.cli.options import AsJson, Force, Overrides, quantity_option
from bathypod.cli.output import claim_folder, print_facts, print_json, progress_bar, stderr
from bathypod.settings.bundled import DEFAULT_ROBOT, DEFAULT_SPEED

if TYPE_CHECKING:
    from bathypod.loop.trace import Trace
    from bathypod.loop.walk import WalkResult
    from bathypod.robot.description import Robot
    from bathypod.signals import Velocity


def walk(
    robot: Annotated[str, typer.Argument(help="A bundled name or a robot file.")] = DEFAULT_ROBOT,
    duration: Annotated[float, quantity_option(unit="s", help="Simulated time.")] = 30.0,
    speed: Annotated[
        float | None,
        quantity_option(unit="m/s", help="Negative for backward. 0.2 by default, or 0 in a scenario."),
    ] = None,
    turn: Annotated[float, quantity_option(unit="rad/s", help="Positive to the left.")] = 0.0,
    gait: Annotated[str | None, typer.Option(metavar="NAME", help="trot, walk, pace or bound.")] = None,
    dt: Annotated[float | None, quantity_option(unit="s", help="The longest physics step.")] = None,
    scenario: Annotated[
        str | None, typer.Option(metavar="NAME", help="Play one of the file's scenarios.")
    ] = None,
    guard: Annotated[
        bool | None, typer.Option(help="Without the guard, a chain may buckle.", show_default=False)
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Save a bag and plots in this folder.")
    ] = None,
    overrides: Overrides = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Walk a robot over the seabed in simulation."""
    from bathypod.loop.trace import Trace
    from bathypod.loop.walk import Observer, check_walk
    from bathypod.loop.walk import walk as simulate
    from bathypod.robot.description import load_robot
    from bathypod.signals import Velocity

    options = {"gait.name": gait, "sim.dt": dt, "scenario": scenario, "controller.guard": guard}
    settings = [
        *(overrides or ()),
        *(f"{key}={value}" for key, value in options.items() if value is not None),
    ]
    model, trace = load_robot(robot, settings), Trace()
    usual_speed = 0.0 if model.settings.scenario else DEFAULT_SPEED
    command = Velocity(usual_speed if speed is None else speed, turn)
    check_walk(model, duration)
    _warn_of_limits(model, command, duration)
    _warn_of_supply(model)
    observers: list[Observer] = []
    with ExitStack() as stack:
        if out is not None:
            from bathypod.recording.walk_bag import walk_bag

            observers += [trace, stack.enter_context(walk_bag(model, command, claim_folder(out, force)))]
        show = stack.enter_context(progress_bar("walking", duration))
        result = simulate(model, command, duration, observers, show)
    if as_json:
        print_json(asdict(result))
    else:
        print_facts(_summary(model, command, result))
    if out is not None:
        _save(model, trace, result, out)


def _warn_of_limits(robot: "Robot", command: "Velocity", duration: float) -> None:
    from bathypod.control.gait.generator import GaitGenerator

    gait = robot.settings.gait
    slowest, fastest = GaitGenerator(robot).speed_range
    if robot.wet_weight <= 0:
        stderr.print(
            f"note: the robot floats, with a wet weight of {robot.wet_weight:.3g} N; it needs ballast"
        )
    if gait.drive is None and not slowest <= command.forward <= fastest:
        stderr.print(
            f"note: the {gait.name} covers {slowest:.3g} to {fastest:.3g} m/s, so the speed is cut to that"
        )
    if abs(command.turn) > gait.max_turn:
        stderr.print(f"note: the turn is cut to gait.max_turn, {gait.max_turn:g} rad/s")
    rising = robot.settings.controller.ramp_time + robot.settings.safety.rise_time
    start = (rising if robot.muscles.names else 0.0) + min(abs(command.forward), fastest) / gait.acceleration
    if (command.forward or command.turn) and duration / 2 < start:
        stderr.print(
            f"note: it needs {start:.2g} s to get going, so the means of so short a run are not its steady ones"
        )


def _warn_of_supply(robot: "Robot") -> None:
    settings, rating = robot.settings, robot.muscles.max_pressures.max(initial=0.0)
    if not (settings.valves.supply and rating):
        return
    left = max(settings.valves.supply - settings.seabed_pressure, 0.0)
    if left < rating:
        stderr.print(
            f"note: at this depth valves.supply can fill a muscle to {left / 1e5:.2g} bar, "
            f"short of the rated {rating / 1e5:.2g}"
        )


def _summary(robot: "Robot", command: "Velocity", result: "WalkResult") -> list[tuple[str, str]]:
    facts = [
        ("robot", f"{robot.skeleton.name}, {robot.wet_weight:.3g} N in water, {robot.settings.gait.name}")
    ]
    if result.fell:
        facts.append(("fell", f"after {result.duration:.2f} s"))
    else:
        facts.append(("speed", f"{result.speed:z.3f} m/s, for a command of {command.forward:g}"))
        facts.append(("yaw rate", f"{result.yaw_rate:z.3f} rad/s, for a command of {command.turn:g}"))
    facts.append(("distance", f"{result.distance:z.2f} m in {result.duration:g} s"))
    facts.append(
        ("ends", f"{result.lateral_drift:z.2f} m to the left, turned by {result.heading_change:z.3f} rad")
    )
    if result.energy_per_metre is not None:
        facts.append(("work", f"{result.energy_per_metre:.0f} J/m"))
    if result.air_per_metre is not None:
        facts.append(("air", f"{result.air_per_metre:.1f} normal litres/m"))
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


def _save(robot: "Robot", trace: "Trace", result: "WalkResult", folder: Path) -> None:
    import json

    from bathypod.views.walk_animation import FRAME_COUNT, save_animation
    from bathypod.views.walk_plots import save_plots

    (folder / "summary.json").write_text(json.dumps(asdict(result), indent=2) + "\n")
    with progress_bar("drawing", FRAME_COUNT) as show:
        save_plots(robot, trace, folder)
        save_animation(robot, trace.recent, folder / "walk.gif", show)
        show(FRAME_COUNT)
    stderr.print(f"saved in {folder}")
