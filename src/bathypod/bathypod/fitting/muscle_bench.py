"""Bench measurements of one muscle: its force at known pressures and lengths."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from bathypod.base.errors import InputError
from bathypod.base.records import Array
from bathypod.fitting.left_out import LeftOut, Places, are_few, left_out, place_name
from bathypod.fitting.table import Column, read_tables

_REVERSAL = 0.25
"""The share of its range by which the pressure must turn back to count, unlike a valve's overshoot."""


@dataclass(frozen=True)
class MuscleBench:
    rest_length: float
    forces: Array
    pressures: Array
    lengths: Array
    places: Places

    @property
    def contractions(self) -> Array:
        return 1 - self.lengths / self.rest_length

    @property
    def trends(self) -> Array:
        """1 while filling, -1 while venting, and 0 in a file that holds its pressure."""
        starts = np.flatnonzero(self.places["source"][1:] != self.places["source"][:-1]) + 1
        return np.concatenate([pressure_trends(part) for part in np.split(self.pressures, starts)])

    def rows(self, chosen: Any) -> Self:
        return type(self)(
            self.rest_length,
            self.forces[chosen],
            self.pressures[chosen],
            self.lengths[chosen],
            self.places[chosen],
        )


def read_bench(
    paths: Sequence[Path], rest_length: float, lengths: Sequence[float] = (), headings: str | None = None
) -> tuple[MuscleBench, list[LeftOut]]:
    """`lengths` has the fixed length of each file or sheet, in order, if they have no column for it."""
    if not rest_length > 0:
        raise InputError("--rest-length must be above zero")
    columns = (
        Column("force", "N", ("load", "tension", "F", "muscle force", "weight", "load cell")),
        Column("pressure", "Pa", ("P", "gauge pressure", "air pressure", "muscle pressure")),
        Column("length", "m", ("L", "muscle length"), required=False),
        Column("contraction", "", ("contraction ratio", "shortening"), required=False, metre=1 / rest_length),
    )
    tables = [table for path in paths for table in read_tables(path, columns, headings)]
    if lengths and len(lengths) != len(tables):
        raise InputError(
            f"--length: give one for each of the {len(tables)} files or sheets, not {len(lengths)}"
        )
    parts, unused = [], []
    for index, table in enumerate(tables):
        force, pressure = table.columns["force"], table.columns["pressure"]
        length = table.columns.get("length")
        if length is None and "contraction" in table.columns:
            length = rest_length * (1 - table.columns["contraction"])
        if (length is None) != bool(lengths):
            fix = "has its own lengths, so leave out" if lengths else "has no column 'length (mm)', so give"
            raise InputError(f"{table.source}: it {fix} --length")
        length = np.full_like(force, lengths[index]) if length is None else length
        possible = np.ones(len(force), bool)
        unused += table.left_out
        for wrong, problem in (
            (
                np.abs(length / rest_length - 0.9) > 0.5,
                f"the length is far from the {rest_length:g} m at rest",
            ),
            (np.abs(pressure) > 1e8, "the pressure is over 100 MPa"),
        ):
            if not are_few(wrong):
                raise InputError(f"{place_name(table.places[wrong][0])}: {problem}; check the units")
            unused += left_out(table.places[wrong & possible], problem)
            possible &= ~wrong
        parts.append([values[possible] for values in (force, pressure, length, table.places)])
    return MuscleBench(rest_length, *map(np.concatenate, zip(*parts, strict=True))), unused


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
