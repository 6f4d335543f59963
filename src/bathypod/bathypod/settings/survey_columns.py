"""Works out how a table of soundings is laid out, from its first lines."""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from bathypod.base.errors import InputError
from bathypod.settings.survey import meaning_of, metres_in, words_of

_SEPARATORS = ";", "\t", "|", ",", " "
_NUMBER = re.compile(r"[-+\u2212]?[.,]?\d([\d.,'\u2019\xa0\u202f]| (?=\d{3}))*(?<!,)([eE][-+]?\d+)?")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")
_BRACKETS = re.compile(r"\(.*?\)|\[.*?\]")
_PROJECTED = r"\b(east|eastings?)\b|^(utm )?e\b", r"\b(north|northings?)\b|^(utm )?n\b"
_ANGLES = r"\b(lon|long|lng|longitude)\b", r"\b(lat|latitude)\b"
_PLAIN = r"\bx\b", r"\by\b"
_NOT_THE_SEABED = re.compile(
    r"\b(tid(e|al)|waves?|surface|sensor|transducer|antenna|gps|gnss|vehicle|draft|draught|heave|offset|secchi"
    r"|uncert\w*|err(or)?|std|sd|stdev|sigma|accuracy|quality|flag|units?|vel\w*|speed|acc\w*|count)\b"
)
_ASK = "say which are x, y and the seabed, as in `columns: [2, 3, 5]`"


@dataclass(frozen=True)
class Layout:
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


def split(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    """Yields each line's cells. With spaces between cells, a date and its time of day are one cell."""
    for line in lines:
        if separator == " ":
            line = (
                re.sub(r"(?<=[-/.]\d\d) (?=\d\d?:)|(?<=/\d{4}) (?=\d\d?:)", "T", line)
                if ":" in line
                else line
            )
            line = " ".join(line.split())
        yield (
            next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            if '"' in line
            else (line.rstrip("\n").split(separator))
        )


def find_layout(lines: list[str], chosen: tuple[str, ...] | None, values: str | None, flat: bool) -> Layout:
    """The `chosen` columns are names, or numbers from 1. A `flat` survey is known not to be in degrees."""
    tables = {each: [list(map(str.strip, row)) for row in split(lines, each)] for each in _SEPARATORS}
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
    if heading is None and len(names) != width:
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
    return _trimmed([cell.strip() for cell in next(split([line], separator))])


def _is_heading(names: list[str], chosen: tuple[str, ...] | None) -> bool:
    is_words = len(names) >= 3 and not any(map(_NUMBER.fullmatch, names))
    return is_words and bool(_places(names, True) or (chosen and set(chosen) <= set(names)))


def _matching(pattern: str, names: list[str]) -> list[int]:
    words = [words_of(name) for name in names]
    return [
        at for at, each in enumerate(words) if re.search(pattern, each) and not _NOT_THE_SEABED.search(each)
    ]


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
    numeric = [
        at for at in range(len(names)) if any(_NUMBER.fullmatch("".join(row[at : at + 1])) for row in sample)
    ]
    names = [name if at in numeric else "" for at, name in enumerate(names)]
    kinds = {
        kind: [at for at in _matching(".", names) if meaning_of(_BRACKETS.sub("", names[at])) == kind]
        for kind in ("depth", "elevation")
    }
    z = kinds.get(values or "") or ([] if values else kinds["depth"] or kinds["elevation"])
    z = z or _matching(r"\b(z|heights?)\b", names) or kinds["depth"] or kinds["elevation"]
    found = [*(_places(names, flat) or ([], [])), z]
    if len(numeric) == 3:  # What has no name that we know stands in the usual order.
        rest = (at for at in numeric if [at] not in found)
        found = [each or [next(rest)] for each in found]
    for each, what in zip(found, ("x", "y", "the seabed"), strict=True):
        if len(each) > 1:
            raise InputError(f"{' and '.join(repr(names[at]) for at in each)} could each be {what}; {_ASK}")
        if not each:
            raise InputError(f"it has {len(numeric)} columns of numbers, and no heading names {what}; {_ASK}")
    if _NOT_THE_SEABED.search(words_of(name := names[found[2][0]])) and not values:
        raise InputError(f"'{name}' does not seem to be the seabed; {_ASK}")
    return [each[0] for each in found]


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
    """A comma or a point parts thousands only in a table that shows the other to be its decimal mark."""
    shown = set()
    for cell in cells:
        if (marks := re.findall("[.,]", cell)) and not _GROUPED.fullmatch(cell):
            shown.add(marks[-1] if marks.count(marks[-1]) == 1 else ".,"[marks[-1] == "."])
    thousands = ".,"[shown == {"."}] if len(shown) == 1 else ""
    return str.maketrans({",": ".", "\u2212": "-"} | dict.fromkeys(f" '\u2019\xa0\u202f{thousands}"))
