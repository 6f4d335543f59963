"""A CSV's cells and numbers, in the forms that spreadsheets and loggers write them."""

import csv
import io
import re
from collections.abc import Iterable
from pathlib import Path

from bathypod.errors import InputError
from bathypod.settings.yaml_text import read_bytes

MAX_CSV_BYTES = 16 * 1024 * 1024

_NUMBER = {
    decimal: re.compile(
        rf"[-+]?(?:(?:[1-9]\d{{0,2}}(?:[{group} '\u2019]\d{{3}})+|\d+)(?:[{decimal}]\d*)?|[{decimal}]\d+)"
        r"(?:[eE][-+]?\d+)?"
    )
    for decimal, group in (".,", ",.")
}


def read_rows(path: Path) -> tuple[dict[int, list[str]], str]:
    """The cells of each line that is neither blank nor a comment, by line number, and their separator."""
    text = read_bytes(path, MAX_CSV_BYTES).decode("utf-8-sig", errors="replace")
    if "\0" in text:
        raise InputError(f"{path}: this is not UTF-8 text; save it as 'CSV UTF-8'")
    text = text.replace("\N{MINUS SIGN}", "-")
    lines = [line for line in text.splitlines()[-200:] if line.strip() and not line.startswith("#")]
    # A comma comes last, since it may be a decimal mark.
    separator = next((s for s in "\t;|," if 2 * sum(s in line for line in lines) > len(lines)), " ")
    if separator == " ":
        text = re.sub(r" +(?=[(\[])", "", text)
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
    try:
        rows = {reader.line_num: [" ".join(cell.split()) for cell in row] for row in reader}  # noqa: B035
    except csv.Error as error:
        raise InputError(f"{path}: line {reader.line_num}: {error}") from None
    return {line: row for line, row in rows.items() if any(row) and not _is_comment(row)}, separator


def is_number(cell: str) -> bool:
    return any(pattern.fullmatch(cell) for pattern in _NUMBER.values())


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark of the first cell that can be read in only one way, as 0,5 can and 1,500 cannot."""
    for cell in cells:
        marks = [mark for mark, pattern in _NUMBER.items() if pattern.fullmatch(cell)]
        if len(marks) == 1:
            return marks[0]
    return None


def to_number(cell: str, decimal: str | None) -> float:
    """A cell's value, given the decimal mark if the file shows it."""
    if not _NUMBER[decimal or "."].fullmatch(cell):
        mark = f" with '{decimal}' as its decimal mark, like the others" if is_number(cell) else ""
        raise InputError(f"'{cell:.40}' is not a number{mark}")
    if decimal is None and re.search("[.,]", cell):
        raise InputError(f"'{cell}' may have a decimal mark or a thousands separator; show one more decimal")
    return float(re.sub(rf"[^-+\deE{decimal or '.'}]", "", cell).replace(",", "."))


def _is_comment(row: list[str]) -> bool:
    """A commented line of several cells may be the header, as NumPy writes it."""
    return row[0].startswith("#") and not any(row[1:])
