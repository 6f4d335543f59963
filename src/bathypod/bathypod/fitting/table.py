"""The one reader of bench CSVs: named columns, in SI units."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest
from pathlib import Path

import numpy as np

from bathypod.errors import InputError
from bathypod.fitting.cells import decimal_mark, is_number, read_rows, to_number
from bathypod.quantities import unit_factor
from bathypod.vectors import Array

_HEADING = re.compile(r"(.*?)\s*(?:[(\[]\s*(.*?)\s*[)\]]|[:/]\s*(.+))")
_NO_VALUE = {"", "-", "na", "n/a", "#n/a", "nan", "null", "none"}
_BENCH_UNITS = ("Pa", "kPa", "MPa", "bar", "mbar", "psi", "m", "cm", "mm", "N", "kN", "lbf", "kgf")
_MAX_TITLE_LINES = 100


@dataclass(frozen=True)
class Column:
    """A quantity to look for. Names match whatever their case, spaces and punctuation."""

    name: str
    unit: str
    """The SI unit that it is returned in."""
    aliases: tuple[str, ...] = ()
    required: bool = True

    def unit_in(self, heading: str) -> str | None:
        """The unit of `Force (N)`, `force [N]`, `force:N` or `force_N`; None for another column's heading."""
        names = {_plain(name) for name in (self.name, *self.aliases)}
        if match := _HEADING.fullmatch(heading):
            return match[2] or match[3] or "" if _plain(match[1]) in names else None
        if _plain(heading) in names:
            return ""
        stem, _, suffix = heading.replace("_", " ").rpartition(" ")
        return suffix if _plain(stem) in names and _converts(suffix, self.unit) else None


@dataclass(frozen=True)
class Table:
    columns: Mapping[str, Array]
    """By `Column.name`. An optional column that the file lacks is absent."""
    lines: tuple[int, ...]
    """The line of the file that each sample came from."""
    incomplete: int
    """How many rows were left out for an empty cell."""


def read_table(path: Path, columns: Sequence[Column], headings: str | None = None) -> Table:
    """Read `columns` from a CSV.

    `headings` is the value of a `--columns` option, such as `force:N,pressure:kPa,-`. It names the file's
    columns in order, in place of any header.
    """
    rows, separator = read_rows(path)
    try:
        header, rows = _split_header(rows, columns, headings)
        places = _locate(header, columns)
        _check_widths(rows, len(header) if headings is None else None)
        complete = {
            line: row
            for line, row in rows.items()
            if all(place < len(row) and row[place].lower() not in _NO_VALUE for place, _ in places.values())
        }
        if not complete:
            raise InputError(f"there are no rows with a number for each of {', '.join(places)}")
        usual = decimal_mark(chain.from_iterable(complete.values())) or ("." if separator != ";" else None)
        values = {name: factor * _numbers(complete, place, usual) for name, (place, factor) in places.items()}
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return Table(values, tuple(complete), len(rows) - len(complete))


def _split_header(
    rows: dict[int, list[str]], columns: Sequence[Column], headings: str | None
) -> tuple[list[str], dict[int, list[str]]]:
    """The headings, and the rows below them and below any title."""
    lines = list(rows)
    top = [rows[line] for line in lines[:_MAX_TITLE_LINES]]
    if headings is not None:
        header = [heading.strip() for heading in headings.split(",")]
        places = [place for place, _ in _locate(header, columns).values()]
        has_data = [all(place < len(row) and is_number(row[place]) for place in places) for row in top]
        if not any(has_data):
            raise InputError(f"no row has numbers in the columns that '--columns {headings}' names")
        return header, {line: rows[line] for line in lines[has_data.index(True) :]}

    found = [sum(any(column.unit_in(cell) is not None for cell in row) for column in columns) for row in top]
    if not any(found):
        example = ",".join(f"{column.name}:{column.unit}" for column in columns if column.required)
        raise InputError(f"no header names the columns; add one, or give them in order: --columns {example}")
    start = max(range(len(top)), key=lambda index: (found[index], index))
    header = top[start]
    if start + 1 < len(top) and not any(map(is_number, top[start + 1])):  # Units on a line of their own.
        start += 1
        units = [unit.strip("()[]") for unit in top[start]]
        header = [
            f"{name} ({unit})" if unit else name for name, unit in zip_longest(header, units, fillvalue="")
        ]
    return header, {line: rows[line] for line in lines[start + 1 :] if rows[line] != header}


def _locate(header: list[str], columns: Sequence[Column]) -> dict[str, tuple[int, float]]:
    """Each column's place in a row, and the factor that makes it SI."""
    places = {}
    for column in columns:
        units = {at: unit for at, cell in enumerate(header) if (unit := column.unit_in(cell)) is not None}
        if len(units) > 1:
            both = " and ".join(f"'{header[place]}'" for place in units)
            raise InputError(f"{both} could each be {column.name}; rename one, or choose with --columns")
        if not units and column.required:
            raise InputError(
                f"no column is '{column.name} ({column.unit})'; there are: {', '.join(header):.200}"
            )
        for place, unit in units.items():
            if column.unit and not unit:
                raise InputError(f"'{header[place]}' needs its unit, as in '{header[place]} ({column.unit})'")
            try:
                places[column.name] = place, _factor(unit, column.unit)
            except InputError as error:
                raise InputError(f"column '{header[place]}': {error}") from None
    return places


def _check_widths(rows: dict[int, list[str]], width: int | None) -> None:
    """Unquoted decimal commas between commas would shift every value into the wrong column."""
    width = width or min((len(row) for row in list(rows.values())[:-1]), default=None)
    for line, row in rows.items():
        if width and any(map(is_number, row[width:])):
            raise InputError(
                f"line {line} has {len(row)} cells where {width} are expected; "
                "with decimal commas, separate the cells by semicolons"
            )


def _numbers(rows: dict[int, list[str]], place: int, usual_mark: str | None) -> Array:
    mark = decimal_mark(row[place] for row in rows.values()) or usual_mark
    values = []
    for line, row in rows.items():
        try:
            values.append(to_number(row[place], mark))
            if abs(values[-1]) > 1e100:
                raise InputError(f"'{row[place]:.40}' is no measurement")
        except InputError as error:
            raise InputError(f"line {line}, column {place + 1}: {error}") from None
    return np.array(values)


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()


def _factor(written: str, unit: str) -> float:
    """A header in capitals means millimetres by MM, and no bench reads millipascals."""
    return unit_factor(next((u for u in _BENCH_UNITS if u.lower() == written.lower()), written), unit)


def _converts(written: str, unit: str) -> bool:
    try:
        return _factor(written, unit) > 0
    except InputError:
        return False
