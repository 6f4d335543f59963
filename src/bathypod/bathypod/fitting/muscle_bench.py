"""Bench measurements of one muscle: its force at known pressures and lengths."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bathypod.errors import InputError
from bathypod.fitting.table import Column, read_table
from bathypod.vectors import Array

COLUMNS = (
    Column("force", "N", ("load", "tension", "F", "muscle force")),
    Column("pressure", "Pa", ("P", "gauge pressure", "air pressure", "muscle pressure")),
    Column("length", "m", ("L", "muscle length"), required=False),
    Column("contraction", "", ("contraction ratio",), required=False),
)

_REVERSAL = 0.25
"""The share of its range by which the pressure must turn back to count, unlike a valve's overshoot."""


@dataclass(frozen=True)
class MuscleBench:
    rest_length: float
    forces: Array
    pressures: Array
    lengths: Array
    trends: Array
    """1 while filling, -1 while venting, and 0 in a file that holds its pressure."""
    incomplete: int
    """Rows left out for an empty cell."""

    @property
    def contractions(self) -> Array:
        return 1 - self.lengths / self.rest_length


def read_bench(
    paths: Sequence[Path], rest_length: float, lengths: Sequence[float] = (), headings: str | None = None
) -> MuscleBench:
    """`lengths` has the fixed length of each file, in order, if the files have no column for it."""
    if not rest_length > 0:
        raise InputError("--rest-length must be above zero")
    if lengths and len(lengths) != len(paths):
        raise InputError(f"--length: give one for each of the {len(paths)} files, not {len(lengths)}")
    parts, incomplete = [], 0
    for index, path in enumerate(paths):
        table = read_table(path, COLUMNS, headings)
        force, pressure = table.columns["force"], table.columns["pressure"]
        length = table.columns.get("length")
        if length is None and "contraction" in table.columns:
            length = rest_length * (1 - table.columns["contraction"])
        if (length is None) != bool(lengths):
            fix = "has its own lengths, so leave out" if lengths else "has no column 'length (mm)', so give"
            raise InputError(f"{path}: the file {fix} --length")
        length = np.full_like(force, lengths[index]) if length is None else length
        for wrong, problem in (
            (
                np.abs(length / rest_length - 0.9) > 0.5,
                f"the length is far from the {rest_length:g} m at rest",
            ),
            (np.abs(pressure) > 1e8, "the pressure is over 100 MPa"),
        ):
            if wrong.any():
                raise InputError(f"{path}: line {table.lines[wrong.argmax()]}: {problem}; check the units")
        parts.append([force, pressure, length, pressure_trends(pressure)])
        incomplete += table.incomplete
    forces, pressures, all_lengths, trends = np.hstack(parts)
    return MuscleBench(rest_length, forces, pressures, all_lengths, trends, incomplete)


def pressure_trends(pressures: Array) -> Array:
    """Whether each sample lies on the way up to a peak, or down to a trough."""
    trends, reversal = np.zeros(len(pressures)), _REVERSAL * np.ptp(pressures)
    if np.ptp(pressures) <= 0.1 * np.abs(pressures).max():
        return trends
    values, start, extreme = pressures.tolist(), 0, 0
    trend = np.sign(pressures[(np.abs(pressures - pressures[0]) > reversal).argmax()] - pressures[0])
    for index, value in enumerate(values):
        if trend * (value - values[extreme]) > 0:
            extreme = index
        elif trend * (values[extreme] - value) > reversal:
            trends[start : extreme + 1] = trend
            start, extreme, trend = extreme + 1, index, -trend
    trends[start:] = trend
    return trends
