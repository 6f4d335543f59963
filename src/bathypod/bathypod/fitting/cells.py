"""A bench file's cells and numbers, in the forms that spreadsheets and loggers write them."""

import csv
import io
import re
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import Any
from unicodedata import normalize
from zipfile import BadZipFile, ZipFile

from ftfy import guess_bytes

from bathypod.base.errors import InputError
from bathypod.settings.yaml_text import read_bytes

MAX_FILE_BYTES = 16 * 1024 * 1024
MAX_UNPACKED_BYTES = 64 * 1024 * 1024

Rows = dict[int, list[str]]
"""The cells of each line that is neither blank nor a comment, by its number."""

_NUMBER = {
    decimal: re.compile(
        rf"[-+]?(?:(?:[1-9]\d{{0,2}}(?:[{group} '\u2019]\d{{3}})+|\d+)(?:[{decimal}]\d*)?|[{decimal}]\d+)"
        r"(?:[eE][-+]?\d+)?"
    )
    for decimal, group in (".,", ",.")
}
_AS_PYTHON = {decimal: str.maketrans(decimal, ".", f"{group} '\u2019") for decimal, group in (".,", ",.")}
_TERMINAL_STAMP = re.compile(r"^(?:[\d:.]{8,15} -?>|\[[\d:. -]{8,26}\]) ?", re.MULTILINE)
_ACCOUNTANTS_MINUS = re.compile(r"^\(([\d.,]+)\)$|^([\d.,]+)-$")
_CLOCK = re.compile(
    r"(?:\w{1,9}[-/. ]\w{1,9}[-/., ]+\d{1,4}[T ,]+)?(?:(\d{1,2}):)?(\d{1,2}):(\d\d)(?:[.,:](\d+))?"
    r" ?(?:([AP])M)? ?(?:Z|UTC|[-+]\d\d:?\d\d)?",
    re.IGNORECASE,
)
"""A time of day or a stopwatch's, with any date and zone."""
_MAX_LINES_IN_A_ROW = 4


def read_sheets(path: Path) -> tuple[dict[str, Rows], str | None]:
    """Read the rows of a text file or of each sheet of a workbook, by name, and the decimal mark to expect."""
    content = read_bytes(path, MAX_FILE_BYTES)
    try:
        if path.suffix.lower() in (".xlsx", ".xlsm"):
            return {f"{path}, sheet '{name}'": rows for name, rows in _workbook(content).items()}, "."
        rows, separator = _text_rows(guess_bytes(content)[0])
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return {str(path): _without_labview_headers(rows)}, None if separator == ";" else "."


def is_number(cell: str) -> bool:
    """Say whether a cell is a number, with either decimal mark."""
    return any(pattern.fullmatch(cell) for pattern in _NUMBER.values())


def decimal_mark(cells: Iterable[str]) -> str | None:
    """Return the mark of the first cell that can be read in only one way, as 0,5 can and 1,500 cannot."""
    for cell in cells:
        marks = [mark for mark, pattern in _NUMBER.items() if pattern.fullmatch(cell)]
        if len(marks) == 1:
            return marks[0]
    return None


def to_number(cell: str, decimal: str) -> float:
    """Read a number that has this decimal mark, and may have separators between its thousands."""
    if not _NUMBER[decimal].fullmatch(cell):
        mark = f" with '{decimal}' as its decimal mark, like the others" if is_number(cell) else ""
        raise InputError(f"'{cell:.40}' is not a number{mark}")
    number = float(cell.translate(_AS_PYTHON[decimal]))
    if abs(number) > 1e30:  # Instruments mark an overload with 9.9e37.
        raise InputError(f"'{cell:.40}' is no measurement")
    return number


def _text_rows(text: str) -> tuple[Rows, str]:
    if text.count("\0") > len(text) / 4 or text.startswith("PK\3\4"):
        raise InputError("this is neither text nor an .xlsx workbook; save it as CSV or .xlsx")
    text = _TERMINAL_STAMP.sub("", re.sub("\r\n?", "\n", text).replace("\ufeff", ""))
    lines = [line for line in text.splitlines()[-200:] if line.strip() and not line.startswith("#")]
    lines = [line for line in lines if re.match(r"\W*\d", line)] or lines
    # A comma comes last, since it may be a decimal mark.
    separator = next((s for s in "\t;|," if 2 * sum(s in line for line in lines) > len(lines)), " ")
    if separator == " ":
        text = re.sub(r" +(?=[(\[])", "", text)
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    rows, line = {}, 1
    try:
        for row in reader:
            if reader.line_num - line >= _MAX_LINES_IN_A_ROW:
                raise csv.Error("a quotation mark is not closed")
            rows[line], line = row, reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"line {line}: {error}") from None
    return _tidied(rows.items()), separator


def _workbook(content: bytes) -> dict[str, Rows]:
    from openpyxl import load_workbook

    def text(cell: Any) -> str:
        if isinstance(cell.value, int | float) and re.search(r"[0#]\s*%", cell.number_format):
            return f"{100 * cell.value}%"  # As it is shown.
        return "" if cell.value is None else str(cell.value)

    try:
        if sum(part.file_size for part in ZipFile(io.BytesIO(content)).infolist()) > MAX_UNPACKED_BYTES:
            raise InputError(
                f"unpacked, it is over the limit of {MAX_UNPACKED_BYTES >> 20} MiB; save it as CSV"
            )
        sheets = {}
        with closing(load_workbook(io.BytesIO(content), read_only=True, data_only=True)) as book:
            for sheet in book.worksheets:
                sheet.reset_dimensions()  # Some programs understate them.
                sheets[sheet.title] = _tidied(enumerate((map(text, row) for row in sheet.rows), start=1))
        return sheets
    except (BadZipFile, KeyError, SyntaxError, OSError):
        raise InputError("this is no whole .xlsx workbook; save it again, or as CSV") from None


def _tidied(rows: Iterable[tuple[int, Iterable[str]]]) -> Rows:
    """Drop blank lines and comments. A comment of several cells stays, since NumPy writes its header so."""
    tidy = ((line, list(map(_tidy, row))) for line, row in rows)
    return {line: row for line, row in tidy if any(row[1:]) or (any(row) and not row[0].startswith("#"))}


def _tidy(cell: str) -> str:
    cell = " ".join(normalize("NFKC", cell).replace("\N{MINUS SIGN}", "-").split())
    if ":" in cell and (clock := _CLOCK.fullmatch(cell)):
        return _since_midnight(*clock.groups(""))
    return _ACCOUNTANTS_MINUS.sub(r"-\1\2", cell) if cell.endswith((")", "-")) else cell


def _since_midnight(hours: str, minutes: str, seconds: str, fraction: str, half: str) -> str:
    """Return a cell in whole microseconds, which has no decimal mark to differ from the file's."""
    hour = int(hours or 0) % 12 + 12 * (half.upper() == "P") if half else int(hours or 0)
    return f"{3600 * hour + 60 * int(minutes) + int(seconds)}{fraction:0<6.6} us"


def _without_labview_headers(rows: Rows) -> Rows:
    """Drop the header of each segment of an .lvm file, and join its units to the columns' names."""
    if next(iter(rows.values()), [""])[0] != "LabVIEW Measurement":
        return rows
    kept, units, in_header = {}, dict[int, str](), True
    for line, row in rows.items():
        if row[0] == "Y_Unit_Label":
            units = dict(enumerate(row[1:], start=1))
        elif row[0] in ("Channels", "***End_of_Header***"):
            in_header = row[0] == "Channels"
        elif row[0] == "X_Value":
            kept[line] = [
                f"{name} ({units[at]})" if units.get(at) and not name.endswith((")", "]")) else name
                for at, name in enumerate(row)
            ]
        elif not in_header:
            kept[line] = row
    return kept
