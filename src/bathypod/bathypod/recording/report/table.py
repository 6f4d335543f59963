"""Every sample as CSV: a row for each time, and a column for each signal."""

import csv
from collections.abc import Callable
from pathlib import Path
from typing import IO

from bathypod.base.files import whole_file
from bathypod.recording.report.signals import Quantity

_OPEN_ROWS = 2000
"""Rows wait for messages that were recorded late, until there are this many."""


class SampleTable:
    """Rows go to `spool` first, since the columns are known only at the end."""

    def __init__(self, spool: IO[str]) -> None:
        self._spool = spool
        self._columns: dict[tuple[Quantity, str], int] = {}
        self._rows: dict[float, dict[int, float]] = {}

    def add(self, time: float, quantity: Quantity, name: str, value: float) -> None:
        if time not in self._rows:
            if len(self._rows) >= _OPEN_ROWS:
                self._spill(_OPEN_ROWS // 2)
            self._rows[time] = {}
        self._rows[time][self._columns.setdefault((quantity, name), len(self._columns))] = value

    def save(self, path: Path, unit: Callable[[Quantity, str], str]) -> None:
        """A heading starts with a word of ours, so that no name from a bag can be a spreadsheet's formula."""
        self._spill(len(self._rows))
        self._spool.seek(0)
        headings = [f"{quantity.label} {name} ({unit(quantity, name)})" for quantity, name in self._columns]
        with whole_file(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, quoting=csv.QUOTE_ALL, lineterminator="\n").writerow(
                ["time (s)", *map(_inert, headings)]
            )
            for line in self._spool:
                file.write(line.rstrip("\n") + "," * (len(headings) - line.count(",")) + "\n")

    def _spill(self, count: int) -> None:
        for time in sorted(self._rows)[:count]:
            cells = [""] * len(self._columns)
            for column, value in self._rows.pop(time).items():
                cells[column] = repr(value)
            self._spool.write(",".join([repr(time), *cells]) + "\n")


def _inert(heading: str) -> str:
    """A spreadsheet that expects semicolons would start a new cell after one, or after a line break."""
    return "".join(letter if letter.isprintable() and letter != ";" else " " for letter in heading)
