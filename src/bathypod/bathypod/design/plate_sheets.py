"""The drawings of a robot's bent plates: each blank with its dimensions and its bend, and its outline for a cutter."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from bathypod.base.records import Array
from bathypod.design.hole_sheets import SCALES, draw_frame
from bathypod.design.holes import Hole, patterns
from bathypod.design.plates import (
    INNER_RADIUS,
    RIM,
    Fold,
    bend_end,
    bend_start,
    bores,
    hole_centres,
    on_plate,
    outline,
)
from bathypod.robot.description import Robot
from bathypod.views.cad.labels import spread
from bathypod.views.cad.sheet import TEXT, Sheet, Text

_CELL, _CORNER, _COLUMNS, _ROWS = np.array([200.0, 119.5]), np.array([10.0, 48.0]), 2, 2
"""The room of one plate on a sheet, the lower left corner of them all, and their number each way."""
_MARGINS = np.array([58.0, 40.0])
"""What a plate's dimensions and caption take of its room."""
_NOTES = (
    "Each blank is drawn flat, and seen from the side of its screws' heads. On its left is the bent plate. "
    "Its file plate-P*.dxf has just the outline and the holes, at full size.",
    "Cut from 2205 duplex stainless steel (1.4462), and break the edges. Drill the holes after bending. The bend lies "
    "between the dashed lines, and its middle keeps its length; try one first. General tolerances are ISO 2768-m.",
    "For a mirrored plate, turn the blank over, left for right, before you bend it.",
    "Each is sized for 1.5 times its limit load, in the directions in which that acts as the joints move.",
)


def _is_mirrored(fold: Fold, drawn: Fold) -> bool:
    return bool(fold["aside"] * drawn["aside"] < -1e-9)


def _bend_words(fold: Fold) -> str:
    """Say how a plate is bent. Up is towards the heads of its screws."""
    angle, radius = round(math.degrees(fold["bend"]), 1), 1e3 * INNER_RADIUS * fold["thickness"]
    return f"bent {'up' if angle > 0 else 'down'} {abs(angle):g}° on R{radius:g} inside" if angle else "flat"


def cutting_sheet(fold: Fold) -> Sheet:
    """Draw only what is cut of a blank."""
    _draw_blank(sheet := Sheet(1.0), fold, np.zeros(2))
    return sheet


def plate_sheets(robot: Robot, holes: Sequence[Hole]) -> Iterator[Sheet]:
    """Draw each blank once, with the holes at which its plates go."""
    every, count = list(patterns(holes).values()), _COLUMNS * _ROWS
    for first in range(0, len(every), count):
        shown = [(own, own[0].plate) for own in every[first : first + count] if own[0].plate is not None]
        sizes = [1e3 * np.ptp(outline(fold), axis=0) + (np.ptp(_side(fold)[:, 0]), 0) for _, fold in shown]
        sheet = Sheet(
            next(each for each in SCALES if each <= 2 and (each * np.array(sizes) <= _CELL - _MARGINS).all())
        )
        for place, (own, fold) in enumerate(shown):
            corner = _CORNER + _CELL * (place % _COLUMNS, _ROWS - 1 - place // _COLUMNS)
            sheet.box(*corner, *(corner + _CELL))
            _caption(sheet, own, fold, np.add(corner, (3, _CELL[1] - 4)))
            _draw_plate(sheet, fold, np.add(corner, (24, 22)))
        tags, page = (
            f"{shown[0][0][0].pattern} to {shown[-1][0][0].pattern}",
            f"{first // count + 1} of {-(-len(every) // count)}",
        )
        draw_frame(sheet, robot, {"plates": tags}, page, _NOTES, "2205")
        yield sheet


def _draw_blank(sheet: Sheet, fold: Fold, origin: Array) -> None:
    edge, size = outline(fold), 1e3 * sheet.scale
    sheet.line(origin + size * np.vstack([edge, edge[:1]]), "OUTLINE")
    sheet.circles += [
        ("HOLES", origin + size * at, size * bore / 2)
        for at, bore in zip(hole_centres(fold), bores(fold), strict=True)
    ]


def _caption(sheet: Sheet, own: Sequence[Hole], fold: Fold, corner: Array) -> None:
    screw, _, pin = 1e3 * bores(fold)
    tip = f"Ø{pin:.1f} in the tip, which is R{1e3 * RIM * fold['pin']:g}"
    hands = {"as drawn": list[str](), "mirrored": list[str]()}
    for hole in own:
        hands["mirrored" if hole.plate is not None and _is_mirrored(hole.plate, fold) else "as drawn"].append(
            hole.tag
        )
    wanted = [
        f"{len(tags)} {hand}, at {', '.join(tags[:6])}{' …' * (len(tags) > 6)}"
        for hand, tags in hands.items()
        if tags
    ]
    sheet.write(
        f"{own[0].pattern}: {1e3 * fold['thickness']:g} mm thick, {_bend_words(fold)}", corner, height=3.0
    )
    sheet.write("Make " + ", and ".join(wanted), corner - (0, 5))
    sheet.write(f"2 holes Ø{screw:.1f} for {own[0].stud.thread}, and {tip}", corner - (0, 9))


def _side(fold: Fold) -> Array:
    """Return the edge of a bent plate in mm, as its height over its seat and its place along the foot."""
    ends, half = outline(fold)[:, 1], fold["thickness"] / 2
    ys = [ends.min(), *np.linspace(bend_start(fold), bend_end(fold), 9), ends.max()]
    points = [on_plate(fold, 0.0, y, z) for z, way in ((half, 1), (-half, -1)) for y in ys[::way]]
    return (
        1e3
        * (np.array([*points, points[0]]) - on_plate(fold, 0.0, 0.0, -half))
        @ np.c_[fold["normal"], fold["across"]]
    )


def _draw_plate(sheet: Sheet, fold: Fold, corner: Array) -> None:
    """Draw a blank with its ordinates from the middle of its screws, and the bent plate with its tip's place."""
    edge, centres, side = 1e3 * outline(fold), 1e3 * hole_centres(fold), _side(fold)
    scale, half = sheet.scale, 500 * fold["width"]
    left = corner[0] + scale * np.ptp(side[:, 0]) + 30
    _draw_blank(sheet, fold, origin := np.array([left, corner[1]]) - scale * edge.min(axis=0))
    bends = (
        [(-half, 1e3 * y) for y in (bend_start(fold), bend_end(fold))] if _bend_words(fold) != "flat" else []
    )
    for end in bends:
        sheet.line(origin + scale * np.array([end, (half, end[1])]), "HIDDEN")
    _ordinates(sheet, origin, np.array([*edge[:2], *centres]), 0, corner[1])
    _ordinates(sheet, origin, np.array([edge[0], edge[-1], *bends, *centres]), 1, left)
    origin = np.array([corner[0] - scale * side[:, 0].min(), origin[1]])
    sheet.line(origin + scale * side, "OUTLINE")
    tip = (
        1e3
        * (fold["tip"] - on_plate(fold, 0.0, 0.0, -fold["thickness"] / 2))
        @ np.c_[fold["normal"], fold["across"]]
    )
    sheet.circles.append(("CENTRES", origin + scale * tip, 0.6))
    for axis, limit in enumerate(corner[::-1]):
        _ordinates(sheet, origin, np.array([(0, 0), tip]), axis, limit)


def _ordinates(sheet: Sheet, origin: Array, points: Array, axis: int, limit: float) -> None:
    """Give these points' distances from the origin along an axis, below or to the left of the `limit`."""
    out = -np.eye(2)[1 - axis]
    features = {
        round(point[axis], 1): origin + sheet.scale * point
        for point in sorted(points, key=lambda p: -p @ out)
    }
    values = sorted(features)
    for value, along in zip(
        values, spread(np.array([features[v][axis] for v in values]), 1.6 * TEXT), strict=True
    ):
        start, end = features[value], along * np.eye(2)[axis] - (limit - 8) * out
        sheet.line([start, start + ((end - start) @ out - 4) * out, end - 2 * out, end], "DIMENSIONS")
        sheet.texts.append(Text(f"{value:z.1f}", end + out, "right", TEXT, 0 if axis else 90, "DIMENSIONS"))
