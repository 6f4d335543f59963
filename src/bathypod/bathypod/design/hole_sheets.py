"""The drawing of a link's holes: three views in third-angle projection, ordinate dimensions and a hole table."""

import textwrap
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial import ConvexHull

from bathypod import __version__
from bathypod.base.records import Array
from bathypod.design.holes import Hole, JointAxis, joint_axes
from bathypod.design.solids import plate_solid
from bathypod.robot.description import Robot
from bathypod.views.cad.labels import ADVANCE, place_labels, printable, spread
from bathypod.views.cad.outlines import Surface
from bathypod.views.cad.sheet import A3, RING, TEXT, Sheet, Text
from bathypod.views.cad.step import ring_about

_COLUMNS = {
    "hole": 5,
    **dict.fromkeys(("x", "y", "z"), 7),
    "drill along": 20,
    "thread": 9,
    "drill": 5,
    "depth": 9,
    "flat": 4,
    "stand-off": 9,
    "load N": 6,
    "load along": 17,
    "holds": 58,
    "remarks": 24,
}
"""The hole table's headings, and the width of each column in letters."""

_LEFT, _BOTTOM, (_RIGHT, _TOP) = 10.0, 10.0, A3 - 10
_LINE, _BLOCK, _TITLE = 3.8, 38.0, 140.0
"""The pitch of lines of text, and the title block's height and width."""
_MOST_LINES, _MOST_NAMES, _MOST_JOINTS = 16, 4, 12
"""The most lines in a sheet's table, muscles named in a row of it, and joints in its views."""
_AROUND, _ORDINATES = 10.0, 23.0
"""The room round each view for its labels, and beyond that for the dimensions."""
SCALES = [step * 10.0**power for power in range(2, -5, -1) for step in (5, 4, 2.5, 2, 1)]
_FRONTS = np.array(
    [
        [[1, 0, 0], [0, 0, 1], [0, -1, 0]],
        [[0, 1, 0], [0, 0, 1], [1, 0, 0]],
        [[0, 0, -1], [1, 0, 0], [0, -1, 0]],
    ],
    float,
)
"""The right, the up and the way to the eye of the front view, for a link that is longest along x, y or z."""
_NOTES = (
    "The datum (double ring) is the origin of this link's frame in the URDF. The table gives the centre of each hole's "
    "mouth, and directions as (x y z). Dimensions in brackets are the joints' and the outline's, to touch off from.",
    "The outline is the URDF's collision shape: check it against the part. A sealed cavity is drawn as solid, so "
    "see that no hole pierces a pressure hull. General tolerances are ISO 2768-m.",
    "Depth is of full thread; drill a diameter deeper, and all before tapping. Mill any flat first, as wide as its "
    "plate (thin lines). Give an axle a boss of twice its diameter; bearings.csv has its joint's own loads.",
    "Loads are limit loads: the worst pose, the highest pressure, and muscles 10 % strong. Mounts are sized "
    "for 1.5 times as much. The strength of the link and of its threads is not checked. Settle each remark first.",
)


class _View(NamedTuple):
    """The columns of `axes` point right, up and at the eye. The datum is at `origin` on the sheet."""

    axes: Array
    origin: Array
    scale: float
    corners: Array
    """The least and the greatest corner of all that it shows, on the sheet."""

    def place(self, points: Array) -> Array:
        return self.origin + self.scale * points @ self.axes[:, :2]


def hole_table(holes: Sequence[Hole]) -> tuple[list[str], list[list[object]]]:
    """Return the headings and the rows of the sheets' tables, with each number in a cell of its own."""
    headings = ["link", "hole", *(f"{axis} (mm)" for axis in "xyz"), *(f"drill {axis}" for axis in "xyz")]
    headings += ["thread", "drill (mm)", "depth (mm)", "through", "flat (mm)", "stand-off (mm)", "load (N)"]
    headings += [*(f"load {axis}" for axis in "xyz"), "holds", "remarks"]
    rows: list[list[object]] = []
    for hole in holes:
        tag, x, y, z, way, thread, drill, depth, flat, height, load, pull, *words = _row(hole)
        place = map(float, (x, y, z, *way.split()))
        sizes = [
            float(cell) if cell else None for cell in (drill[1:], depth.partition(" ")[0].replace("thru", ""))
        ]
        loads = [float(cell) if cell else None for cell in (flat, height, load, *(pull.split() or [""] * 3))]
        rows.append([hole.link, tag, *place, thread, *sizes, bool(hole.through), *loads, *words])
    return headings, rows


def _row(hole: Hole) -> list[str]:
    """Return a hole's cells in the table, in mm and N. A plate's load is given at its first hole."""
    stud, plate = hole.stud, hole.plate
    depth = f"{1e3 * hole.depth:.1f}{' thru' if hole.through else ''}"
    making = [f"{stud.thread}x{1e3 * stud.pitch:g}", f"Ø{1e3 * stud.drill:g}", depth]
    if hole.is_welded:
        making = ["weld", "", ""]
    elif hole.axle:
        making = ["bore", f"Ø{1e3 * stud.diameter:g}", "thru"]
    elif hole.has_nut:
        making[:2] = f"{stud.thread}, nut", f"Ø{1.1e3 * stud.diameter:.1f}"
    height = (
        max(hole.heights, default=0.0)
        if plate is None
        else max((s.anchor.bracket for s in hole.seats), default=0.0)
    )
    loads = (
        [f"{1e3 * height:z.1f}", f"{np.ceil(hole.load):.0f}", _numbers(hole.direction, 2)]
        if hole.seats
        else [""] * 3
    )
    return [
        hole.tag,
        *_numbers(1e3 * hole.mouth, 1).split(),
        _numbers(-hole.outward, 3),
        *making,
        f"{1e3 * plate['flat']:.1f}" if plate is not None and plate["flat"] else "",
        *loads,
        _held(hole),
        "; ".join(hole.remarks[: 2 * _MOST_NAMES]),
    ]


def _held(hole: Hole) -> str:
    """Say what goes in a hole, and what that holds."""
    held = []
    for seat, height in zip(hole.seats, hole.heights, strict=True):
        diameter = seat.anchor.pulley_diameter
        pulley = f" Ø{1e3 * diameter:.4g} about ({_numbers(seat.axis, 2)})" if diameter else ""
        place = f" at {1e3 * height:z.1f}" if max(hole.heights) - height > 5e-5 else ""
        if hole.plate is not None:
            place = f" at ({_numbers(1e3 * seat.at, 1)})"
        held.append(f"{'keyed ' if seat.is_keyed else ''}{seat.kind}{pulley} of {seat.muscle}{place}")
    more = [f"and {len(held) - _MOST_NAMES} more"] if len(held) > _MOST_NAMES else []
    if hole.pattern:
        mount = f"plate {hole.pattern}, {hole.kind} x {1e3 * hole.screw_length:g}"
    else:
        detail = (
            f" for a Ø{1e3 * hole.pin.diameter:g} pin" if hole.is_welded else hole.axle and f" of {hole.axle}"
        )
        mount = f"{hole.kind} x {1e3 * hole.rod_length:g}{detail}"
    return f"{mount}: {'; '.join(held[:_MOST_NAMES] + more) or 'the second'}"


def hole_sheets(robot: Robot, holes: Sequence[Hole], surface: Surface) -> list[Sheet]:
    """Draw the holes of one link, on as many sheets as their table needs."""
    pages: list[list[Hole]] = [[]]
    for hole in holes:
        if (
            pages[-1]
            and hole.seats
            and sum(_height(_row(each)) for each in [*pages[-1], hole])
            > _MOST_LINES - (hole.plate is not None)
        ):
            pages.append([])
        pages[-1].append(hole)
    link, sheets = holes[0].link, []
    joints = [each._replace(point=1e3 * each.point) for each in joint_axes(robot.skeleton, link)][
        :_MOST_JOINTS
    ]
    for number, own in enumerate(pages, start=1):
        rows = [list(_COLUMNS), *map(_row, own)]
        table_top = _BOTTOM + _BLOCK + sum(_LINE * _height(row) + 0.6 for row in rows)
        marks = [np.zeros(3), *(joint.point for joint in joints), *map(_rims, own), *_plate_edges(own)]
        views = _arrange(np.vstack([surface.triangles.reshape(-1, 3), *marks]), table_top)
        sheet = Sheet(views[0].scale)
        for view, dimensioned in zip(views, ((0,), (), (0, 1)), strict=True):
            for axis in dimensioned:
                _dimension(sheet, view, axis, own, joints, surface)
            _draw_view(sheet, view, surface, own, joints)
        _draw_table(sheet, rows, table_top)
        named = printable(f"Joints' axes: {', '.join(f'{joint.tag} {joint.name}' for joint in joints)}.")
        draw_frame(sheet, robot, {"holes in link": link}, f"{number} of {len(pages)}", [*_NOTES, named], "")
        sheets.append(sheet)
    return sheets


def _numbers(values: Sequence[float] | Array, digits: int) -> str:
    return " ".join(f"{value:z.{digits}f}" for value in values)


def _wrapped(row: Sequence[str]) -> list[list[str]]:
    return [textwrap.wrap(printable(cell), width) for cell, width in zip(row, _COLUMNS.values(), strict=True)]


def _height(row: Sequence[str]) -> int:
    return max(map(len, _wrapped(row)))


def _rims(hole: Hole) -> Array:
    """Return points round a hole's mouth, and then round the end of its thread."""
    ring = hole.stud.diameter / 2 * ring_about(hole.outward)
    return 1e3 * np.vstack([end + ring for end in hole.along(np.array([0, hole.depth]))])


def _plate_edges(holes: Sequence[Hole]) -> list[Array]:
    """Return the edge of the underside of each plate, as a closed line in mm."""
    plates = [plate_solid("", hole.plate).facets for hole in holes if hole.plate is not None and hole.seats]
    return [
        np.vstack(
            [
                *(f[0, 1] for f in strips),
                arm[0, 1:],
                arm[0, 0],
                *(f[0, 0] for f in strips[::-1]),
                strips[0][0, 1],
            ]
        )
        for *strips, arm in plates
    ]


def _arrange(points: Array, floor: float) -> list[_View]:
    """Return the front, the top and the end view, at the largest usual scale at which they fit above the table."""
    front = _FRONTS[np.ptp(points, axis=0).argmax()].T
    right, up, eye = front.T
    long, high, wide = np.ptp(points @ front, axis=0)
    margins = np.array([4 * _AROUND + _ORDINATES + 48, 4 * _AROUND + _ORDINATES + 2])
    room, sizes = np.array([_RIGHT - _LEFT, _TOP - floor]) - margins, np.array([long + wide, high + wide])
    scale = next((each for each in SCALES if (each * sizes <= room).all()), SCALES[-1])
    spare = (room - scale * sizes) / 3
    first = np.array([_LEFT + 25, floor + _ORDINATES]) + _AROUND + spare
    steps = scale * np.array([long, high]) + 2 * _AROUND + spare + (20, 0)
    views = []
    for axes, step in (((right, up, eye), 0), ((right, -eye, up), (0, 1)), ((-eye, up, right), (1, 0))):
        seen, low = scale * points @ np.transpose(axes[:2]), first + steps * step
        corners = np.array([low, low + np.ptp(seen, axis=0)])
        views.append(_View(np.transpose(axes), low - seen.min(axis=0), scale, corners))
    return views


def _axis_name(way: Array) -> str:
    return f"{'+' if way.sum() > 0 else '-'}{'XYZ'[np.abs(way).argmax()]}"


def _dimension(
    sheet: Sheet, view: _View, axis: int, holes: Sequence[Hole], joints: Sequence[JointAxis], surface: Surface
) -> None:
    """Give each mouth's distance from the datum along one axis of the view, and the joints' and the outline's."""
    way, vertices = view.axes[:, axis], surface.triangles.reshape(-1, 3)
    toward = (-view.axes[:, 1], view.axes[:, 0])[axis]
    features = {}
    for sign in (1, -1) if len(vertices) else ():
        extreme = vertices[(vertices @ (sign * way + 1e-6 * toward)).argmax()]
        features[round(extreme @ way, 1)] = extreme, "({})"
    features |= {
        round(float(j.point @ way), 1): (j.point, "({})") for j in joints if abs(j.way @ way) < 0.999
    }
    # Of features in line, the one that is furthest from the figures has a leader through them all.
    for point in sorted([np.zeros(3), *(1e3 * hole.mouth for hole in holes)], key=lambda p: -p @ toward):
        features[round(float(point @ way), 1)] = point, "{}"
    points, forms = zip(*(features[value] for value in sorted(features)), strict=True)
    places = view.place(np.array(points))
    ends = np.empty_like(places)
    ends[:, axis] = spread(places[:, axis], 1.6 * TEXT)
    ends[:, 1 - axis] = view.corners[axis, 1 - axis] + (2 * axis - 1) * (_AROUND + 6)
    out = toward @ view.axes[:, :2]
    for point, form, place, end in zip(points, forms, places, ends, strict=True):
        sheet.line([place, place + ((end - place) @ out - 4) * out, end - 2 * out, end], "DIMENSIONS")
        text = form.format(f"{point @ np.abs(way):z.1f}")
        sheet.texts.append(
            Text(text, end + out, "left" if axis else "right", TEXT, 0 if axis else 90, "DIMENSIONS")
        )


def _draw_view(
    sheet: Sheet, view: _View, surface: Surface, holes: Sequence[Hole], joints: Sequence[JointAxis]
) -> None:
    outline = view.origin + view.scale * surface.outline(view.axes)
    sheet.lines["OUTLINE"].extend(outline)
    sheet.lines["PLATES"].extend(map(view.place, _plate_edges(holes)))
    tags = defaultdict(list)
    for hole in holes:
        _draw_hole(sheet, view, hole, surface)
        tags[tuple(view.place(1e3 * hole.mouth).round(1))].append(hole.tag)
    for joint in joints:
        along = joint.way @ view.axes[:, :2]
        for way in [along / np.hypot(*along)] if np.hypot(*along) > 0.01 else np.eye(2):
            sheet.line(view.place(joint.point) + np.outer((-7, 7), way), "CENTRES")
        tags[tuple(view.place(joint.point).round(1))].append(joint.tag)
    sheet.circles += [("NOTES", view.origin, radius) for radius in (0.5, 1.3)]
    texts = [",".join(own) if len(own) < 4 else f"{own[0]} +{len(own) - 1}" for own in tags.values()]
    drawn = [
        *sheet.lines["HIDDEN"],
        *sheet.lines["HOLES"],
        *sheet.lines["PLATES"],
        *sheet.lines["CENTRES"],
        *sheet.lines["DIMENSIONS"],
    ]
    drawn += [at + radius * RING for _, at, radius in sheet.circles]
    lines = np.concatenate([outline, *(np.stack([each[:-1], each[1:]], axis=1) for each in drawn)])
    room = view.corners + np.array([[-1], [1]]) * (_AROUND + 4, _AROUND)
    for text, leader in zip(texts, place_labels(np.array(list(tags)), texts, TEXT, lines, room), strict=True):
        sheet.line(leader[:2])
        sheet.write(text, leader[2], "center")
    _draw_axes(sheet, view, room[0] - (15, -6))


def _draw_axes(sheet: Sheet, view: _View, corner: Array) -> None:
    """Show which of the link's axes point right and up, and from which the view is seen."""
    for way, axis in zip(np.eye(2), view.axes.T, strict=False):
        tip = corner + 8 * way
        sheet.line([corner, tip])
        sheet.line([tip - 2 * way + 0.6 * way[::-1], tip, tip - 2 * way - 0.6 * way[::-1]])
        sheet.write(_axis_name(axis), tip + 2.6 * way, "center")
    sheet.write(f"from {_axis_name(view.axes[:, 2])}", corner - (1, 3.5))


def _draw_hole(sheet: Sheet, view: _View, hole: Hole, surface: Surface) -> None:
    """Draw its thread dashed, and its mouth in full where that can be seen."""
    radius, rims = 500 * view.scale * hole.stud.diameter, view.place(_rims(hole))
    facing = hole.outward @ view.axes[:, 2]
    end = int(bool(hole.through) and facing < 0)
    mouth = 1e3 * hole.along(np.array([end * hole.depth]))
    milled = 1e3 * hole.plate["flat"] * hole.outward if hole.plate is not None and not end else 0.0
    is_seen = (end or facing > 0.01) and surface.shows(mouth + milled, view.axes)[0]
    if abs(facing) > 0.9999:
        sheet.circles.append(("HOLES" if is_seen else "HIDDEN", view.place(mouth[0]), radius))
        for way in np.eye(2):
            sheet.line(view.place(mouth) + np.outer((-1, 1), (radius + 1) * way), "CENTRES")
        return
    corners = ConvexHull(rims, qhull_options="QJ").vertices
    sheet.line(rims[[*corners, corners[0]]], "HIDDEN")
    sheet.line(np.split(rims, 2)[end], "HOLES" if is_seen else "HIDDEN")
    over = 2e-3 / view.scale
    sheet.line(view.place(1e3 * hole.along(np.array([-over, hole.depth + over]))), "CENTRES")


def _draw_table(sheet: Sheet, rows: Sequence[Sequence[str]], top: float) -> None:
    letters = ADVANCE * TEXT * np.array(list(_COLUMNS.values()))
    pad = (_RIGHT - _LEFT - letters.sum()) / (2 * len(letters))
    edges = _LEFT + np.r_[0, (letters + 2 * pad).cumsum()]
    for x in edges[1:-1]:
        sheet.line([(x, _BOTTOM + _BLOCK), (x, top)])
    for row in rows:
        sheet.line([(_LEFT, top), (_RIGHT, top)])
        for column, lines in enumerate(_wrapped(row)):
            is_number = 0 < column < len(_COLUMNS) - 2
            x = edges[column + 1] - pad if is_number else edges[column] + pad
            for number, line in enumerate(lines):
                sheet.write(line, (x, top - 0.3 - _LINE * (number + 0.5)), "right" if is_number else "left")
        top -= _LINE * _height(row) + 0.6


def draw_frame(
    sheet: Sheet, robot: Robot, title: dict[str, str], page: str, notes: Sequence[str], material: str
) -> None:
    """Draw a sheet's border, its notes and its title block."""
    top, right = _BOTTOM + _BLOCK, _RIGHT - _TITLE
    sheet.box(_LEFT, _BOTTOM, _RIGHT, _TOP)
    sheet.box(_LEFT, _BOTTOM, right, top)
    _draw_title(sheet, robot, title, page, material)
    width = int((right - _LEFT - 6) / (ADVANCE * TEXT))
    wrap = textwrap.TextWrapper(width, subsequent_indent="   ", max_lines=2).wrap
    lines = [line for number, note in enumerate(notes, 1) for line in wrap(f"{number}. {note}")]
    for number, line in enumerate(lines):
        sheet.write(line, (_LEFT + 3, top - 3.2 - 3.5 * number))


def _draw_title(sheet: Sheet, robot: Robot, title: dict[str, str], page: str, material: str) -> None:
    top, left = _BOTTOM + _BLOCK, _RIGHT - _TITLE
    scale = f"{sheet.scale:g}:1" if sheet.scale >= 1 else f"1:{1 / sheet.scale:g}"
    rows = (
        title,
        {"robot": robot.skeleton.name, "from": robot.settings.source.name},
        {"scale on A3": scale, "units": "mm", "projection": "third angle", "sheet": page},
        {"drawn by": f"Bathypod {__version__}", "material": material, "checked by": ""},
    )
    for number, row in enumerate(rows):
        across, high, y = _TITLE / len(row), _BLOCK / len(rows), top - number * _BLOCK / len(rows)
        for column, (label, value) in enumerate(row.items()):
            x, text = left + column * across, printable(value)
            sheet.box(x, y - high, x + across, y)
            sheet.write(label, (x + 1.5, y - 2), height=1.6)
            height = min(2.5 if number else 3.5, (across - 3) / (ADVANCE * max(len(text), 1)))
            sheet.write(text, (x + 1.5, y - 6.2), height=height)
