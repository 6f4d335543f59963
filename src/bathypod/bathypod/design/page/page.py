"""Lays a design out as one HTML file to print, with no script and nothing to fetch."""

import base64
import math
from collections.abc import Iterator, Sequence
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2
import yaml

from bathypod import __version__
from bathypod.base.files import write_table, write_text
from bathypod.design.holes import Hole
from bathypod.design.load_lists import load_tables
from bathypod.design.loads import EXPLANATION
from bathypod.design.mounts import mount_notes
from bathypod.design.page.bill import (
    bill_of_materials,
    mm,
    relief_pressure,
    supply_pressures,
    surroundings,
    valve_size,
)
from bathypod.design.page.diagrams import channel_lines, elevations, supply_line
from bathypod.design.page.wiring import channel_map
from bathypod.robot.description import Robot

if TYPE_CHECKING:
    from bathypod.design.result import DesignResult


def save_page(
    result: "DesignResult", holes: Sequence[Hole], pictures: dict[str, bytes], folder: Path
) -> None:
    """Save `build.html` and `bill.csv`. The `pictures` are the PNG of each limb, by its name."""
    robot, wiring = result.robot, channel_map(result.robot)
    bill = bill_of_materials(robot, result.muscles, result.valves, holes)
    rows = ([line.group, line.item, line.quantity, line.unit, line.specification] for line in bill)
    write_table(folder / "bill.csv", ("group", "item", "quantity", "unit", "specification"), rows)
    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    page = environment.from_string((files(__package__) / "page.html").read_text("utf-8")).render(
        version=__version__,
        result=result,
        settings=robot.settings,
        bill=bill,
        places=[*_places(robot)],
        elevations=[*elevations(robot)] if result.trim else [],
        supply_over=supply_pressures(robot)[2],
        around=surroundings(robot),
        supply_line=supply_line(robot),
        channel_lines=[*channel_lines(robot, result.valves)],
        channels=[*_channels(result)],
        wiring=yaml.safe_dump(
            {"hardware": {"regulators": wiring}},
            sort_keys=False,
            default_flow_style=None,
            width=200,
            allow_unicode=True,
        ),
        muscles=[*_muscles(result, holes)],
        joints=[*_joints(result)],
        doubts=[*mount_notes(robot, holes)],
        explanation=EXPLANATION,
        pictures={name: base64.b64encode(png).decode() for name, png in pictures.items()},
    )
    write_text(folder / "build.html", page)


def _places(robot: Robot) -> Iterator[list[Any]]:
    """Yield a row for each part that is not spread along the muscles, and for the ballast."""
    for name, part in robot.settings.parts.items():
        if (part.group or name) not in ("hoses", "brackets"):
            size = " x ".join(f"{1e3 * side:.0f}" for side in part.box or part.cylinder or ())
            yield [
                name,
                part.link,
                f"Ø{size}" if part.cylinder else size,
                f"{part.mass:.3f}",
                *map(mm, part.at),
            ]
    for name, link in robot.settings.links.items():
        if link.ballast:
            yield ["ballast", name, "", f"{link.ballast.mass:.3f}", *map(mm, link.ballast.at)]


def _channels(result: "DesignResult") -> Iterator[list[Any]]:
    for number, valve in enumerate(result.valves, start=1):
        fed = ", ".join(muscle.name for muscle in result.muscles if muscle.channel == valve.channel)
        name = valve.channel if fed in ("", valve.channel) else f"{valve.channel} ({fed})"
        vent = (
            f", vent {6e4 * valve.vent_kv:.3g}"
            if valve.vent_kv and not math.isclose(valve.vent_kv, valve.nominal_flow)
            else ""
        )
        sizes = valve_size(result.robot, valve) + vent, mm(valve.hose_length), mm(valve.hose_bore)
        yield [f"{number}. {name}", valve.kind, *sizes, f"{relief_pressure(valve) / 1e5:.3g}"]


def _muscles(result: "DesignResult", holes: Sequence[Hole]) -> Iterator[list[Any]]:
    """Yield a row for each muscle, with the holes of its path and the greatest loads on any of them."""
    tags = {(seat.muscle, seat.number): hole.tag for hole in holes for seat in hole.seats}
    _, loads = load_tables(result.muscles, [])["loads"]
    for muscle in result.muscles:
        path = ", ".join(
            tags[muscle.name, number] for number, each in enumerate(muscle.anchors) if not each.is_tied
        )
        own = [(row[3], *row[-2:]) for row in loads if row[0] == muscle.name]
        greatest = [None if None in column else max(column) for column in zip(*own, strict=True)]
        lengths = mm(muscle.cut_length), mm(muscle.tendon_length) if muscle.tendon_length else None
        yield [muscle.name, muscle.type, path, *lengths, *greatest]


def _joints(result: "DesignResult") -> Iterator[list[Any]]:
    skeleton = result.robot.skeleton
    for name, *loads in load_tables([], result.bearings)["bearings"][1]:
        joint = skeleton.joint_names.index(name)
        factor, unit = (1e3, " mm") if skeleton.bodies["prismatic"][joint + 1] else (180 / math.pi, "°")
        ends = [factor * skeleton.joints[key][joint] for key in ("lower", "upper")]
        stops = (
            "\N{NO-BREAK SPACE}to\N{NO-BREAK SPACE}".join(f"{end:z.1f}{unit}" for end in ends)
            if math.isfinite(ends[0])
            else "none"
        )
        yield [name, stops if ends[0] < ends[1] else f"locked at {ends[0]:z.1f}{unit}", *loads]
