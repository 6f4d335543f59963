"""Reads a table of soundings: finds its layout from its first lines, takes its rows, and puts them on a grid."""

import csv
import math
import re
from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import TextIO

import numpy as np

from bathypod.base.errors import InputError
from bathypod.base.records import Array, Mask
from bathypod.settings.survey.grid import (
    MAX_CELLS,
    Survey,
    SurveyFile,
    check_size,
    is_gap,
    meaning_of,
    metres_in,
    words_of,
)

_SEPARATORS = ";", "\t", "|", ",", " "
_NUMBER = re.compile(r"[-+\u2212]?[.,]?\d([\d.,'\u2019\xa0\u202f]| (?=\d{3}))*(?<!,)([eE][-+]?\d+)?")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")
_BEFORE_TIME = re.compile(r"(?<=[-/.]\d\d) (?=\d\d?:)|(?<=/\d{4}) (?=\d\d?:)")
_BRACKETS = re.compile(r"\(.*?\)|\[.*?\]")
_PROJECTED = r"\b(east|eastings?)\b|^(utm )?e\b", r"\b(north|northings?)\b|^(utm )?n\b"
_ANGLES = r"\b(lon|long|lng|longitude)\b", r"\b(lat|latitude)\b"
_PLAIN = r"\bx\b", r"\by\b"
_NOT_THE_SEABED = re.compile(
    r"\b(tid(e|al)|waves?|surface|sensor|transducer|antenna|gps|gnss|vehicle|draft|draught|heave|offset|secchi"
    r"|uncert\w*|err(or)?|std|sd|stdev|sigma|accuracy|quality|flag|units?|vel\w*|speed|acc\w*|count"
    r"|water level|temp(erature)?|salinity|pressure|heading|time(stamp)?)\b"
)
_OF_THE_DATUM = re.compile(r"\b(below|from|under) (\w+ ){0,2}(surface|level|tide)\b|\btid(e|al) corrected\b")
"""These words say from where a depth counts, and not that it is the depth of something else."""
_ASK = "say which are x, y and the seabed, as in `columns: [2, 3, 5]`"

MAX_SCATTERED = 250_000

_SAMPLE_LINES = 400
_OUTLYING = 3.0
"""How far beyond a survey a row must lie to be left out, in that survey's widths."""
_BLANK = re.compile(r"(?i)\s*(|-+|\*|\?|#?n/?a|null|nan|none|no ?data)\s*")
_TOO_MANY = (
    f"its soundings lie on no grid of up to 4096 x 4096 cells, and the limit for those is {MAX_SCATTERED}; "
    "grid them, or cut out the part that the robot will walk"
)


@dataclass(frozen=True)
class Layout:
    """How a table's lines are parted into cells, and which of those hold a sounding."""

    separator: str
    first: int
    """The index of the first line of numbers."""
    names: list[str]
    """Each column's heading, which may be empty."""
    columns: tuple[int, int, int]
    """Where x, y and the value are."""
    digits: dict[int, str | None]
    """The table for `str.translate` that turns a cell into a plain number."""

    @property
    def in_degrees(self) -> bool:
        return bool(re.search(_ANGLES[0], words_of(self.names[self.columns[0]])))


def _split(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    """Yields each line's cells. With spaces between cells, a date and its time of day are one cell."""
    for line in lines:
        if separator == " ":
            line = " ".join((_BEFORE_TIME.sub("T", line) if ":" in line else line).split())
        if '"' in line:
            yield next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        else:
            yield line.rstrip("\n").split(separator)


def _find_layout(lines: list[str], chosen: tuple[str, ...] | None, values: str | None, flat: bool) -> Layout:
    """Returns the layout of a table's first lines.

    The `chosen` columns are names, or numbers from 1. A `flat` survey is known not to be in degrees.
    """
    tables = {each: [list(map(str.strip, row)) for row in _split(lines, each)] for each in _SEPARATORS}
    full = {each: [at for at, row in enumerate(tables[each]) if _is_data(row)] for each in _SEPARATORS}
    separator = max(_SEPARATORS, key=lambda each: len(full[each]) * (0.5 if each == " " else 1))
    if not full[separator]:
        raise InputError(
            "it has no ESRI header, and no rows of three plain numbers for x, y and the seabed; "
            "a workbook must be saved as CSV, and angles written as decimal degrees"
        )
    rows, first = tables[separator], full[separator][0]
    headings = [at for at in range(full[separator][-1]) if _is_heading(_names(lines[at], separator), chosen)]
    heading = None
    if headings:  # A title may look like data or like a heading, and a heading may come again further down.
        first = next(at for at in full[separator] if at > headings[0])
        heading = max(at for at in headings if at < first)
    sample = [rows[at] for at in full[separator] if at >= first]
    width = max(len(_trimmed(row)) for row in sample)
    above = [line for line in lines[heading or 0 : first] if re.search(r"\w", line)]
    names = _names(above[0 if heading is not None else -1], separator) if above else []
    if heading is None and not width <= len(names) <= max(map(len, sample)):
        names = [""] * width
    elif heading is not None and len(above) > 1 and any(map(metres_in, units := _names(above[1], separator))):
        units = [""] * (len(names) - len(units)) + units if separator == " " else units + [""] * len(names)
        names = [f"{name} ({unit})" if unit else name for name, unit in zip(names, units, strict=False)]
    x, y, z = [_named(each, names) for each in chosen] if chosen else _recognised(names, sample, values, flat)
    cells = [row[at] for row in sample for at in (x, y, z) if at < len(row)]
    return Layout(separator, first, names, (x, y, z), _digits(cells))


def _is_data(row: list[str]) -> bool:
    return not row[0].startswith(("#", "%", "/")) and sum(bool(_NUMBER.fullmatch(cell)) for cell in row) >= 3


def _trimmed(row: list[str]) -> list[str]:
    return row[: max((at + 1 for at, cell in enumerate(row) if cell.strip()), default=0)]


def _names(line: str, separator: str) -> list[str]:
    line = re.sub(r"^[#%/! ]+", "", line)
    if separator == " " or separator not in line:
        separator = next((each for each in _SEPARATORS if each in _BRACKETS.sub("", line)), " ")
    if separator == " ":
        return re.findall(r'(?:"[^"]*"|[^\s(\[]+)(?:\s*(?:\(.*?\)|\[.*?\]))*|\(.*?\)|\[.*?\]', line)
    return _trimmed([cell.strip() for cell in next(_split([line], separator))])


def _is_heading(names: list[str], chosen: tuple[str, ...] | None) -> bool:
    is_words = len(names) >= 3 and not any(map(_NUMBER.fullmatch, names))
    return is_words and bool(_places(names, True) or (chosen and set(chosen) <= set(names)))


def _matching(pattern: str, names: list[str]) -> list[int]:
    return [at for at, name in enumerate(names) if re.search(pattern, words_of(name)) and not _is_other(name)]


def _is_other(name: str) -> bool:
    """Says whether a heading names something that is logged beside a sounding, such as the tide."""
    return bool(_NOT_THE_SEABED.search(_OF_THE_DATUM.sub("", words_of(name))))


def _places(names: list[str], flat: bool) -> tuple[list[int], list[int]] | None:
    """Returns the columns that may be x, and those that may be y. `Latitude (N)` is no northing."""
    names = [re.sub("(?i)gps|gnss", "", name) for name in names]
    angles = [at for pattern in _ANGLES for at in _matching(pattern, names)]
    lengths = ["" if at in angles else name for at, name in enumerate(names)]
    kinds = [(_PROJECTED, lengths), *[(_ANGLES, names), (_PLAIN, names)][:: -1 if flat else 1]]
    for (east, north), among in kinds:
        if (x := _matching(east, among)) and (y := _matching(north, among)) and x != y:
            return x, y
    return None


def _recognised(names: list[str], sample: list[list[str]], values: str | None, flat: bool) -> list[int]:
    """Returns the columns of x, y and the seabed, by their headings."""
    columns = [["".join(row[at : at + 1]) for row in sample] for at in range(len(names))]
    numeric = [at for at, cells in enumerate(columns) if any(map(_NUMBER.fullmatch, cells))]
    empty = [at for at, cells in enumerate(columns) if all(map(_BLANK.fullmatch, cells))]
    z = _seabed([name if at in numeric + empty else "" for at, name in enumerate(names)], numeric, values)
    names = [name if at in numeric + z else "" for at, name in enumerate(names)]
    found = [*(_places(names, flat) or ([], [])), z]
    if len(numeric) == 3:  # What has no name that we know stands in the usual order.
        rest = (at for at in numeric if [at] not in found)
        found = [each or [next(rest)] for each in found]
    for each, what in zip(found, ("x", "y", "the seabed"), strict=True):
        if len(each) > 1:
            raise InputError(f"{' and '.join(repr(names[at]) for at in each)} could each be {what}; {_ASK}")
        if not each:
            raise InputError(f"it has {len(numeric)} columns of numbers, and no heading names {what}; {_ASK}")
    if _is_other(name := names[found[2][0]]) or not (z or found[2] == numeric[-1:]):
        raise InputError(f"no heading names the seabed, and '{name}' does not seem to be it; {_ASK}")
    return [each[0] for each in found]


def _seabed(names: list[str], numeric: list[int], values: str | None) -> list[int]:
    """Returns the columns that may be the seabed.

    One that is headed as the `values` are is taken even if its first rows are empty, so that no other stands in for it.
    """
    depth, elevation = (
        [at for at in _matching(".", names) if meaning_of(_BRACKETS.sub("", names[at])) == kind]
        for kind in ("depth", "elevation")
    )
    height = _matching(r"\b(z|heights?)\b", names)
    likeliest = {"depth": [depth], "elevation": [elevation], "height": [height], None: [depth, elevation]}
    for groups in (likeliest.get(values, []), [height, depth, elevation]):
        filled = [[at for at in group if at in numeric] for group in groups]
        if found := next(filter(None, filled + groups), None):
            return found
    return []


def _named(chosen: str, names: list[str]) -> int:
    if chosen.isdecimal() and 1 <= int(chosen) <= len(names):
        return int(chosen) - 1
    for at, name in enumerate(names):
        if chosen.casefold() in (name.casefold(), _BRACKETS.sub("", name).strip().casefold()):
            return at
    raise InputError(
        f"it has no column '{chosen}'; it has {len(names)}: {', '.join(filter(None, names)):.200}"
    )


def _digits(cells: list[str]) -> dict[int, str | None]:
    """Returns a layout's `digits`. A comma or a point parts thousands only where the other is shown to be decimal."""
    shown = set()
    for cell in cells:
        if (marks := re.findall("[.,]", cell)) and not _GROUPED.fullmatch(cell):
            shown.add(marks[-1] if marks.count(marks[-1]) == 1 else ".,"[marks[-1] == "."])
    thousands = ".,"[shown == {"."}] if len(shown) == 1 else ""
    return str.maketrans({",": ".", "\u2212": "-"} | dict.fromkeys(f" '\u2019\xa0\u202f{thousands}"))


def read_soundings(
    file: TextIO, chosen: tuple[str, ...] | None, values: str | None, flat: bool
) -> SurveyFile:
    """Reads a table as a survey. The other arguments are those of `_find_layout`."""
    head = list(islice(file, _SAMPLE_LINES))
    layout = _find_layout([line[:10_000] for line in head], chosen, values, flat)
    rows = _numbers(chain(head[layout.first :], file), layout)
    x, y, z = (layout.names[at] for at in layout.columns)
    kept = np.isfinite(rows).all(axis=1)
    if layout.in_degrees and not flat:
        kept &= rows[:, :2].any(axis=1)  # A receiver with no fix gives 0 N, 0 E.
    rows = rows if kept.all() else rows[kept]
    rows[is_gap(rows[:, 2]), 2] = np.nan
    if np.isnan(rows[:, 2]).all():
        raise InputError(f"none of its rows has a value under '{z}'" if z else "none of its rows has a value")
    for axis, (name, backwards) in enumerate(((x, "w|west"), (y, "s|south"))):
        counts_backwards = layout.in_degrees and re.search(rf"(?i)(?<![a-z])({backwards})\b", name)
        if counts_backwards and rows[:, axis].min() > 0:
            rows[:, axis] *= -1
    if layout.in_degrees and np.ptp(rows[:, 0]) > 180 and np.abs(rows[:, 0]).max() <= 180 and not flat:
        rows[:, 0] %= 360
    if len(units := {metres_in(x), metres_in(y)} - {None}) > 1:
        raise InputError(f"'{x}' and '{y}' are in different units")
    rows = rows[~outliers] if (outliers := _outliers(rows[:, :2])).any() else rows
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
    for line, row in enumerate(_split(lines, layout.separator), start=layout.first + 1):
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
    beyond = row[max(width - 1, max(layout.columns) + 1) :] if len(row) > width else []
    is_short = layout.separator == " " and len(row) < width and max(layout.columns) > 2
    if is_short or any(re.fullmatch(r"\s*[-+.,\d]*\d\s*", cell) for cell in beyond):
        raise InputError(f"line {line} has {len(row)} values, but the table has {width} columns")
    try:
        return [] if any(map(_BLANK.fullmatch, cells)) else list(map(float, cells))
    except ValueError as error:
        raise InputError(f"line {line} should hold plain numbers: {error!s:.100}") from None


def _outliers(places: Array) -> Mask:
    """Finds the few rows that lie far from all the others, such as a wild fix or a row of totals."""
    few = len(places) // 100 + 1 if len(places) > 20 else 0
    low, high = np.transpose([np.sort(along)[[few, -1 - few]] for along in places.T])
    reach = _OUTLYING * (high - low).max()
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
