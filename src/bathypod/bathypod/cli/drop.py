"""`bathypod drop`."""

from collections.abc import Iterable
from typing import Annotated

import typer

from bathypod.base.results import answer_of
from bathypod.cli.options import AsJson, Csv, Force, Overrides, parse_list, quantity_option
from bathypod.cli.output import csv_readers, print_facts, print_json


def drop(
    robot: Annotated[str, typer.Argument(help="A bundled name, a robot file, or a URDF or xacro file.")],
    height: Annotated[
        float | None,
        quantity_option(
            unit="m", help="Of the root link. By default the lowest point is 0.5 m above the seabed."
        ),
    ] = None,
    rpy: Annotated[tuple[str, str, str], typer.Option(metavar="R P Y", help="Roll, pitch and yaw.")] = (
        "0",
        "0",
        "0",
    ),
    duration: Annotated[float, quantity_option(unit="s", help="How long to watch.")] = 10.0,
    csv: Csv = None,
    overrides: Overrides = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Release a body or a robot from rest, joints held, and see how it sinks, floats or stands."""
    from bathypod.robot.description import load_robot
    from bathypod.sim.drop import drop as simulate

    roll, pitch, yaw = parse_list(",".join(rpy), "rad", "--rpy", 3)
    model = load_robot(robot, overrides or ())
    with csv_readers(csv, force) as readers:
        result = simulate(model, height, (roll, pitch, yaw), duration, readers=readers)
    if as_json:
        print_json(answer_of(result))
        return
    print_facts(
        [
            *(("problem", problem) for problem in result.problems),
            ("mass", f"{result.mass:.4g} kg"),
            ("volume", f"{result.volume * 1000:.4g} L"),
            (
                "wet weight",
                f"{result.wet_weight:.4g} N" + (", so it floats" if result.wet_weight < 0 else ""),
            ),
            ("initial acceleration", _triple(result.initial_acceleration, "m/s^2")),
            (
                "final position" if result.problems else f"position at {duration:g} s",
                _triple(result.position, "m"),
            ),
            ("velocity", _triple(result.velocity, "m/s")),
            ("roll, pitch, yaw", _triple(result.rpy, "rad")),
            *([] if result.max_tension is None else [("greatest tension", f"{result.max_tension:.3g} N")]),
        ]
    )


def _triple(values: Iterable[float], unit: str) -> str:
    return ", ".join(f"{value:z.4f}" for value in values) + f" {unit}"
