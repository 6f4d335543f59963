"""Writes every sample as CSV, with a row for each time and a column for each signal."""

import csv
from collections.abc import Mapping
from pathlib import Path
from typing import IO

import numpy as np

from bathypod.base.files import whole_file
from bathypod.base.records import Array
from bathypod.recording.report.headings import Heading


class SampleTable:
    """Rows go to `spool` first, since the columns are known only at the end."""

    def __init__(self, spool: IO[str]) -> None:
        self._spool, self._headings = spool, dict[Heading, None]()

    def add(self, times: Array, columns: Mapping[Heading, Array]) -> None:
        self._headings |= dict.fromkeys(columns)
        blank = np.full(len(times), np.nan)
        rows = np.column_stack([times, *(columns.get(heading, blank) for heading in self._headings)])
        for row in rows[~np.isnan(rows[:, 1:]).all(axis=1)].tolist():
            self._spool.write(",".join(map(repr, row)).replace("nan", "") + "\n")

    def save(self, path: Path) -> None:
        """A heading starts with a word of ours, so that no name from a bag can be a spreadsheet's formula."""
        self._spool.seek(0)
        headings = [_inert(f"{heading} ({heading.unit})") for heading in self._headings]
        with whole_file(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, quoting=csv.QUOTE_ALL, lineterminator="\n").writerow(["time (s)", *headings])
            for line in self._spool:
                file.write(line.rstrip("\n") + "," * (len(headings) - line.count(",")) + "\n")


def _inert(heading: str) -> str:
    """A spreadsheet that expects semicolons would start a new cell after one, or after a line break."""
    return "".join(letter if letter.isprintable() and letter != ";" else " " for letter in heading)
