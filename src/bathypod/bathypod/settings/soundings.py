"""Reads a table of soundings a row at a time, and puts them on a grid."""

import math
import re
from array import array
from collections.abc import Iterable
from itertools import chain, islice
from typing import TextIO

import numpy as np

from bathypod.base.errors import InputError
from bathypod.base.records import Array, Mask
from bathypod.settings.survey import MAX_CELLS, Survey, SurveyFile, check_size, is_gap, meaning_of, metres_in
from bathypod.settings.survey_columns import Layout, find_layout, split

MAX_SCATTERED = 250_000

_SAMPLE_LINES = 400
_STRAY = 3.0
"""How far beyond a survey a row must lie to be left out, in that survey's widths."""
_BLANK = re.compile(r"(?i)\s*(|-+|\*|\?|#?n/?a|null|none|no ?data)\s*")
_TOO_MANY = (
    f"its soundings lie on no grid of up to 4096 x 4096 cells, and the limit for those is {MAX_SCATTERED}; "
    "grid them, or cut out the part that the robot will walk"
)


def read_soundings(
    file: TextIO, chosen: tuple[str, ...] | None, values: str | None, flat: bool
) -> SurveyFile:
    """The other arguments are those of `find_layout`."""
    head = list(islice(file, _SAMPLE_LINES))
    layout = find_layout([line[:10_000] for line in head], chosen, values, flat)
    rows = _numbers(chain(head[layout.first :], file), layout)
    x, y, z = (layout.names[at] for at in layout.columns)
    kept = np.isfinite(rows).all(axis=1)
    if layout.in_degrees and not flat:
        kept &= rows[:, :2].any(axis=1)  # A receiver with no fix gives 0 N, 0 E.
    rows = rows if kept.all() else rows[kept]
    rows[is_gap(rows[:, 2]), 2] = np.nan
    if np.isnan(rows[:, 2]).all():
        raise InputError("none of its rows has a value")
    for axis, (name, backwards) in enumerate(((x, "w|west"), (y, "s|south"))):
        if (
            layout.in_degrees
            and re.search(rf"(?i)(?<![a-z])({backwards})\b", name)
            and rows[:, axis].min() > 0
        ):
            rows[:, axis] *= -1
    if layout.in_degrees and np.ptp(rows[:, 0]) > 180 and np.abs(rows[:, 0]).max() <= 180 and not flat:
        rows[:, 0] %= 360
    if len(units := {metres_in(x), metres_in(y)} - {None}) > 1:
        raise InputError(f"'{x}' and '{y}' are in different units")
    rows = rows[~strays] if (strays := _strays(rows[:, :2])).any() else rows
    return SurveyFile(
        _gridded(rows[:, :2], rows[:, 2]),
        meaning=meaning_of(z),
        unit=z if metres_in(z) else None,
        place_unit=units.pop() if units and not layout.in_degrees else None,
        in_degrees=layout.in_degrees,
        title="".join(head[: layout.first]),
    )


def _numbers(lines: Iterable[str], layout: Layout) -> Array:
    numbers, (x, y, z), width, digits = array("d"), layout.columns, len(layout.names), layout.digits
    for line, row in enumerate(split(lines, layout.separator), start=layout.first + 1):
        try:
            if len(row) != width:
                raise ValueError
            sounding = [float(row[x].translate(digits)), float(row[y].translate(digits))]
            sounding.append(float(row[z].translate(digits)))
        except ValueError:
            sounding = _odd_row(row, line, layout)
        numbers.fromlist(sounding)
        if line == 2 * MAX_SCATTERED:  # The rest need not be read to see that these lie on no grid.
            places = np.array(numbers).reshape(-1, 3).T[:2]
            if math.prod(len(np.unique(along)) for along in places) > MAX_CELLS:
                raise InputError(_TOO_MANY)
    return np.frombuffer(numbers).reshape(-1, 3)


def _odd_row(row: list[str], line: int, layout: Layout) -> list[float]:
    """Returns nothing for a comment, a footer or a row with a blank, and refuses one whose cells may have slipped."""
    width = len(layout.names)
    cells = [(row[at] if at < len(row) else "").translate(layout.digits) for at in layout.columns]
    if row[0].startswith(("#", "%", "/")) or not any(re.match(r"[-+.]?\d", cell) for cell in cells[:2]):
        return []
    beyond = row[width - (max(layout.columns) < width - 1) :] if len(row) > width else []
    is_short = layout.separator == " " and len(row) < width and max(layout.columns) > 2
    if is_short or any(re.fullmatch(r"\s*[-+.,\d]*\d\s*", cell) for cell in beyond):
        raise InputError(f"line {line} has {len(row)} values, but the table has {width} columns")
    try:
        return [] if any(map(_BLANK.fullmatch, cells)) else list(map(float, cells))
    except ValueError as error:
        raise InputError(f"line {line} should hold plain numbers: {error!s:.100}") from None


def _strays(places: Array) -> Mask:
    """Finds the few rows that lie far from all the others, such as a wild fix or a row of totals."""
    few = len(places) // 100 + (len(places) > 20)
    low, high = np.transpose([np.sort(along)[[few, -1 - few]] for along in places.T])
    reach = _STRAY * (high - low).max()
    return ((places < low - reach) | (places > high + reach)).any(axis=1)


def _gridded(places: Array, values: Array) -> Survey:
    lines = [np.unique(along) for along in places.T]
    check_size(*(min(len(line), 2) for line in lines))
    corner, extent = places.min(axis=0), np.ptp(places, axis=0)
    cell = extent / [np.round(np.diff(line) / np.median(np.diff(line))).sum() for line in lines]
    steps = [(line - line[0]) / size for line, size in zip(lines, cell, strict=True)]
    counts = (extent / cell + 1).round()
    if max(np.abs(each - each.round()).max() for each in steps) < 0.05 and counts.prod() < 20 * len(places):
        check_size(*counts)
        grid = np.full(counts.astype(int)[::-1], np.nan, np.float32)
        columns, rows = (np.rint((places[:, at] - corner[at]) / cell[at]).astype(np.int32) for at in (0, 1))
        grid[rows, columns] = values
    else:
        grid, cell = _triangulated(places - corner, values, extent)
    return Survey(grid, (corner.item(0), corner.item(1)), (cell.item(0), cell.item(1)))


def _triangulated(places: Array, values: Array, extent: Array) -> tuple[Array, Array]:
    """Joins soundings that lie on no grid by triangles, but not across a gap. Returns a grid, and its cell's size."""
    from scipy.interpolate import LinearNDInterpolator
    from scipy.spatial import QhullError

    if len(places) > MAX_SCATTERED:
        raise InputError(_TOO_MANY)
    kept = np.isfinite(values)
    try:
        surface = LinearNDInterpolator(places[kept], values[kept])
    except QhullError:
        raise InputError("its soundings lie on one line, and so give no surface") from None
    corners = surface.tri.points[surface.tri.simplices]
    longest = np.linalg.norm(corners - np.roll(corners, 1, axis=1), axis=2).max(axis=1)
    counts = np.clip(4 * extent / np.median(longest), 2, 1000).astype(int)
    points = np.dstack(np.meshgrid(*map(np.linspace, (0, 0), extent, counts)))
    gaps = longest[surface.tri.find_simplex(points)] > 5 * np.median(longest)
    return np.where(gaps, np.nan, surface(points)).astype(np.float32), extent / (counts - 1)
