"""The one reader of bench files: named columns in SI units, and the name of each row that gave none."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice, zip_longest
from os import PathLike
from pathlib import Path
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bathypod.base.errors import InputError
from bathypod.base.quantities import unit_factor
from bathypod.base.records import Array, Indices, Mask
from bathypod.fitting.cells import Rows, decimal_mark, is_number, read_sheets, to_number

OneTable: TypeAlias = str | PathLike[str] | Mapping[str, ArrayLike]
Data: TypeAlias = OneTable | Sequence[OneTable]
"""A file's path, or columns by name as in a dict or a DataFrame, or a list of either."""
Places: TypeAlias = NDArray[np.void]
"""Records of each row's `source`, a file or a sheet, and its `line` there."""
WILD = "far from what the other rows say"

_HEADING = re.compile(r"(.*?)\s*(?:[(\[]\s*(.*?)\s*[)\]]|(?:[:/,]| in )\s*(.+))")
_READING = re.compile(
    r"(?:[^\W\d][^:=]*[:=] ?)?([-+]?[.,]?\d[\d.,'\u2019 ]*?(?:[eE][-+]?\d+)?) ?([^\W\d]\S*|%)?"
)
"""A number, which may have a label before it and a unit after, as in `force: 1.5 N`."""
_ABSOLUTE = re.compile(r"(?<=pa|ar|si)[ _,]*\(?a(?:bs(?:olute)?)?\)?$", re.IGNORECASE)
_NO_VALUE = {"", "-", "na", "n/a", "#n/a", "nan", "null", "none"}
_TEXT, _EMPTY = "text, not numbers", "a cell is empty"
_LONGEST_HEADING = 80
_MAX_TITLE_LINES = 5000
_ROWS_TO_TELL = 100
_MAX_RANGES = 12
_DAY = 86_400.0


@dataclass(frozen=True)
class Column:
    """A quantity to look for. Names match whatever their case, spaces and punctuation."""

    name: str
    unit: str
    """The SI unit that it is returned in."""
    aliases: tuple[str, ...] = ()
    required: bool = True
    metre: float | None = None
    """What a metre comes to, for a ratio that may also be given as a length."""
    has_any_zero: bool = False
    """Whether only its changes count, so that an absolute pressure serves as well as a gauge pressure."""

    def unit_in(self, heading: str) -> str | None:
        """Return the unit of `Force (N)`, `force [N]`, `force:N` or `force_N`, or None for another's heading."""
        names = {_plain(name) for name in (self.name, *self.aliases)}
        if match := _HEADING.fullmatch(heading[:_LONGEST_HEADING]):
            return match[2] or match[3] or "" if _plain(match[1]) in names else None
        stem, _, suffix = heading.replace("_", " ").replace("%", " %").rpartition(" ")
        if _plain(stem) in names and self._takes(suffix):
            return suffix
        return "" if _plain(heading) in names else None

    def factor(self, written: str) -> float:
        """Return what one of the written unit comes to in SI."""
        if written == "MN":
            raise InputError("is MN millinewtons? Write mN, or else give the force in N")
        try:
            return unit_factor(_ABSOLUTE.sub("", written) if self.has_any_zero else written, self.unit)
        except InputError:
            if self.metre is None:
                raise
            return self.metre * unit_factor(written, "m")

    def _takes(self, written: str) -> bool:
        try:
            return written == "MN" or self.factor(written) > 0
        except InputError:
            return False


@dataclass(frozen=True)
class LeftOut:
    """Rows of one file or sheet that a fit did not use, and why. Those of a table in memory count from 1."""

    source: str
    lines: list[int]
    reason: str

    def __str__(self) -> str:
        runs = np.split(self.lines, np.flatnonzero(np.diff(self.lines) > 1) + 1)
        ranges = [f"{run[0]}-{run[-1]}" if len(run) > 1 else f"{run[0]}" for run in runs[:_MAX_RANGES]]
        more = f", ... ({len(self.lines)} in all; --json lists them)" if len(runs) > _MAX_RANGES else ""
        return f"{self.source}, line{'s' * (len(self.lines) > 1)} {', '.join(ranges)}{more}: {self.reason}"


def left_out(places: Places, reason: str) -> list[LeftOut]:
    """Name these rows as left out, file by file."""
    return [
        LeftOut(source, places["line"][places["source"] == source].tolist(), reason)
        for source in dict.fromkeys(places["source"])
    ]


def are_few(chosen: Mask) -> bool:
    """Say whether these rows can be slips among sound ones. More than that share a cause, which must be found."""
    return chosen.sum() <= 0.15 * len(chosen)


@dataclass(frozen=True, eq=False)
class Table:
    """Rows of measurements, with where each came from, and the names of those that are not among them."""

    source: str
    columns: dict[str, Array]
    """The values by `Column.name`, in SI units. An optional column that the file lacks is absent."""
    places: Places
    left_out: list[LeftOut]

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, name: str) -> Array:
        return self.columns[name]

    def rows(self, chosen: Mask | Indices | slice) -> Self:
        """Return only the chosen rows."""
        columns = {name: values[chosen] for name, values in self.columns.items()}
        return replace(self, columns=columns, places=self.places[chosen])

    def without(self, dropped: Mask, reason: str) -> Self:
        """Return the other rows, and name these as left out for this reason."""
        return replace(self.rows(~dropped), left_out=self.left_out + left_out(self.places[dropped], reason))

    def error(self, problem: str, row: Mask | None = None) -> InputError:
        """Return an error that names the file, and the first of any rows that are at fault."""
        return InputError(f"{self.source if row is None else self.place(row)}: {problem}")

    def place(self, row: Mask | int | np.intp) -> str:
        """Name the file and the line of a row, or of the first in a mask."""
        place = np.ravel(self.places[row])[0]
        return f"{place['source']}, line {place['line']}"


def joined(tables: Sequence[Table]) -> Table:
    """Put tables that have the same columns one under another."""
    columns = {name: np.concatenate([table[name] for table in tables]) for name in tables[0].columns}
    places = np.concatenate([table.places for table in tables])
    return Table(tables[0].source, columns, places, [rows for table in tables for rows in table.left_out])


def rising_times(table: Table) -> Array:
    """Return the column `time`, which must rise from row to row but for a few repeats."""
    steps = np.diff(times := table["time"], prepend=-np.inf)
    if (steps < 0).any():
        raise table.error("the time goes back; keep one run in a file", steps < 0)
    if not are_few(steps[1:] == 0):
        problem = "many rows have the time of the row before; save the times with more decimals"
        raise table.error(problem, steps == 0)
    return times


@dataclass
class _Block:
    """The rows under one header."""

    header: list[str]
    rows: Rows = field(default_factory=dict)


class _NoDataError(InputError):
    """A sheet holds something else, such as notes."""


def read_tables(data: Data, columns: Sequence[Column], headings: str | None = None) -> list[Table]:
    """Read `columns` from each text file, each sheet of a workbook that has them, and each table in memory.

    `headings` is the value of a `--columns` option, such as `force:N,pressure:kPa,-`. It names a table's columns in
    order, in place of any header.
    """
    tables, parts = [], data if isinstance(data, list | tuple) else [data]
    for number, part in enumerate(parts, start=1):
        if isinstance(part, str | PathLike):
            tables += _read_sheets(*read_sheets(Path(part)), columns, headings)
        else:
            tables += _read_sheets({f"table {number}": _rows_of(part, columns)}, ".", columns, headings)
    if not tables:
        raise InputError("there is no data; give a file, or columns by name")
    return tables


def _rows_of(table: Any, columns: Sequence[Column]) -> Rows:
    """Write columns in memory as a file's cells, so that they meet the same checks. A bare name means SI units."""
    try:
        cells = {str(name): np.asarray(values).tolist() for name, values in table.items()}
        rows = [list(map(str, row)) for row in zip(*cells.values(), strict=True)]
    except (AttributeError, TypeError, ValueError):
        raise InputError("the data must be a file's path, or columns of one length by their names") from None
    bare = {name: column.unit for name in cells for column in columns if column.unit_in(name) == ""}
    return dict(enumerate([[f"{name} [{bare[name]}]" if bare.get(name) else name for name in cells], *rows]))


def _read_sheets(
    sheets: dict[str, Rows], usual_mark: str | None, columns: Sequence[Column], headings: str | None
) -> list[Table]:
    tables, others = [], {}
    for source, rows in sheets.items():
        try:
            tables.append(_read(source, rows, columns, headings, usual_mark))
        except _NoDataError as error:
            others[source] = error
        except InputError as error:
            raise InputError(f"{source}: {error}") from None
    if not tables:
        raise InputError("\n".join(f"{source}: {error}" for source, error in others.items()))
    for source in filter(sheets.get, others):
        tables[0].left_out.append(LeftOut(source, list(sheets[source]), "the sheet lacks the columns"))
    return tables


def _read(
    source: str, rows: Rows, columns: Sequence[Column], headings: str | None, usual_mark: str | None
) -> Table:
    if headings is None:
        above, *blocks = _split_at_headers(rows, columns)
        strays = [line for line, row in above.rows.items() if all(map(is_number, filter(None, row)))]
    else:
        blocks, strays = [_below_title(rows, columns, headings)], []
    samples, faults = dict[int, dict[str, float]](), dict[int, InputError]()
    unused = defaultdict[str, list[int]](list, {"above the header": strays})
    for block in blocks:
        for line, result in _samples(block, columns, usual_mark):
            if isinstance(result, dict):
                samples[line] = result
            elif isinstance(result, str):
                unused[result].append(line)
            else:
                faults[line] = result
    if not are_few(np.array([line in faults for line in (*samples, *faults)])):
        raise InputError("line {}, {}".format(*next(iter(faults.items()))))
    if not samples:
        cause = "; is a column empty?" if _EMPTY in unused else ""
        raise _NoDataError(f"there are no rows with a number for each of {_needed(columns)}{cause}")
    names = next(iter(samples.values())).keys()
    for line, sample in samples.items():
        if odd := sample.keys() ^ names:
            raise InputError(f"line {line}: only some headers have {min(odd)}; give them the same columns")
    unused["the numbers cannot be read"] = list(faults)
    values = {name: np.array([sample[name] for sample in samples.values()]) for name in names}
    for name in (column.name for column in columns if column.unit == "s"):  # A clock may pass midnight.
        values[name][1:] += _DAY * np.cumsum(np.abs(np.diff(values[name]) + _DAY) < 60)
    return Table(
        source,
        values,
        np.array([(source, line) for line in samples], [("source", object), ("line", int)]),
        [LeftOut(source, lines, reason) for reason, lines in unused.items() if lines],
    )


def _split_at_headers(rows: Rows, columns: Sequence[Column]) -> list[_Block]:
    """Return the title, and then a block for each header, since a logger that starts again repeats its own."""
    blocks, nearest, most = [_Block([])], list[str](), 0
    for line, row in rows.items():
        block, is_text = blocks[-1], not any(map(is_number, row))
        if len(blocks) == 1 and len(block.rows) >= _MAX_TITLE_LINES:
            break
        words = [cell for cell in row if not is_number(cell)] if is_text or len(blocks) == 1 else []
        found = [column for column in columns if any(column.unit_in(cell) is not None for cell in words)]
        if len(found) > most:
            nearest, most = row, len(found)
        if all(column in found for column in columns if column.required):
            blocks.append(_Block(row))
        elif not (block.rows or any(map(_READING.fullmatch, row))) and _lacks_units(block.header, columns):
            block.header = [_with_unit(*pair) for pair in zip_longest(block.header, row, fillvalue="")]
        else:
            block.rows[line] = row
    if len(blocks) > 1:
        return blocks
    example = ",".join(f"{column.name}:{column.unit}" for column in columns if column.required)
    cause = f"no header names {_needed(columns)}" + (f", only {', '.join(nearest):.200}" if nearest else "")
    raise _NoDataError(f"{cause}; add one, or give the columns in order: --columns {example}")


def _lacks_units(header: list[str], columns: Sequence[Column]) -> bool:
    """Say whether a header lacks its units, which are then on the line below it."""
    return any(column.unit and column.unit_in(cell) == "" for column in columns for cell in header)


def _with_unit(heading: str, cell: str) -> str:
    """Join a heading and the unit in the cell below it, unless it has that already or the cell is a dash."""
    unit = re.sub(r"^\((.*)\)$", r"\1", cell.strip("[]")).strip("-")
    return f"{heading} [{unit}]" if unit and f"({unit})" not in heading else heading


def _below_title(rows: Rows, columns: Sequence[Column], headings: str) -> _Block:
    header = [heading.strip() for heading in headings.split(",")]
    places = [place for place, _ in _locate(header, columns, rows).values()]
    whole = [line for line, row in rows.items() if all(map(_READING.fullmatch, _cells(row, places)))]
    if not whole:
        raise _NoDataError(f"no row has numbers in the columns that '--columns {headings}' names")
    width = int(np.quantile([len(rows[line]) for line in whole], 0.1, method="lower"))
    below = {line: row for line, row in rows.items() if line >= whole[0] or is_number(row[0])}
    return _Block(header + [""] * (width - len(header)), below)


def _locate(header: list[str], columns: Sequence[Column], rows: Rows) -> dict[Column, tuple[int, float]]:
    """Find each column's place in a row, and the factor that makes it SI: NaN if its cells have their own units."""
    places = {}
    for column in columns:
        units = {at: unit for at, cell in enumerate(header) if (unit := column.unit_in(cell)) is not None}
        if len(units) > 1:
            both = " and ".join(f"'{header[place]}'" for place in units)
            raise InputError(f"{both} could each be {column.name}; rename one, or choose with --columns")
        if not units and column.required:
            raise InputError(f"--columns lacks {column.name}:{column.unit}")
        for place, unit in units.items():
            if column.unit and _has_units(rows, place):
                places[column] = place, math.nan
                continue
            if column.unit and not unit:
                raise InputError(f"'{header[place]}' needs its unit, as in '{header[place]} ({column.unit})'")
            try:
                places[column] = place, column.factor(unit.strip("-"))
            except InputError as error:
                raise InputError(f"column '{header[place]}': {error}") from None
    return places


def _has_units(rows: Rows, place: int) -> bool:
    readings = (_READING.fullmatch(_cells(row, [place])[0]) for row in rows.values())
    units = [reading[2] for reading in islice(filter(None, readings), _ROWS_TO_TELL)]
    return 2 * sum(map(bool, units)) > len(units)


def _samples(
    block: _Block, columns: Sequence[Column], usual_mark: str | None
) -> Iterator[tuple[int, dict[str, float] | str | InputError]]:
    """Yield for each line its values, or why it is no measurement, or what is wrong with it."""
    if not any(sum(map(bool, map(_READING.fullmatch, row))) > 1 for row in block.rows.values()):
        yield from ((line, _TEXT) for line in block.rows)  # A title may look like a header.
        return
    located = _locate(block.header, columns, block.rows)
    usual_mark = decimal_mark(_numbers(chain.from_iterable(block.rows.values()))) or usual_mark
    places = [place for place, _ in located.values()]
    marks = [
        _column_mark(cells, usual_mark)
        for cells in zip(*(_cells(row, places) for row in block.rows.values()), strict=True)
    ]
    for line, row in block.rows.items():
        cells = _cells(row, places)
        if not any(map(_READING.fullmatch, cells)):
            yield line, _TEXT
        elif any(cell.lower() in _NO_VALUE for cell in cells):
            yield line, _EMPTY
        elif any(map(is_number, row[len(block.header) :])):  # Its values may be in the wrong columns.
            hint = "with decimal commas, separate the cells by semicolons"
            yield line, InputError(f"has {len(row)} cells where {len(block.header)} are expected; {hint}")
        else:
            yield line, _values(row, located, marks)


def _cells(row: list[str], places: list[int]) -> list[str]:
    return [row[place] if place < len(row) else "" for place in places]


def _numbers(cells: Iterable[str]) -> Iterator[str]:
    return (match[1] for match in map(_READING.fullmatch, cells) if match)


def _column_mark(cells: Sequence[str], usual_mark: str | None) -> str:
    if mark := decimal_mark(_numbers(cells)) or usual_mark:
        return mark
    for number in _numbers(cells):
        if re.search("[.,]", number):
            raise InputError(
                f"'{number}' may have a decimal mark or a thousands separator; show one more decimal"
            )
    return "."


def _values(
    row: list[str], located: dict[Column, tuple[int, float]], marks: list[str]
) -> dict[str, float] | InputError:
    values = {}
    for (column, (place, factor)), mark in zip(located.items(), marks, strict=True):
        number, unit = match.groups() if (match := _READING.fullmatch(row[place])) else (row[place], None)
        try:
            values[column.name] = to_number(number, mark) * (column.factor(unit) if unit else factor)
            if math.isnan(values[column.name]):
                raise InputError(f"'{number}' lacks the unit that the other cells have")
        except InputError as error:
            return InputError(f"column {place + 1}: {error}")
    return values


def _needed(columns: Sequence[Column]) -> str:
    return ", ".join(column.name for column in columns if column.required)


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()
