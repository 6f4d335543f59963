"""Where each row of bench data came from, so that one which a fit does not use can be named."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from bathypod.base.records import Mask

PLACE = np.dtype([("source", object), ("line", int)])
Places = NDArray[np.void]
"""Records of `PLACE`, with each row's file or sheet and its line there."""

WILD = "far from what the other rows say"
_MAX_RANGES = 12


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
