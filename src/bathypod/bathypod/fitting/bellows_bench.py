"""Bench measurements of a bellows actuator: pressures, tip positions and, if any, forces on the tip."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from bathypod.base.errors import InputError
from bathypod.base.records import Array
from bathypod.bellows.actuator import Actuator
from bathypod.fitting.left_out import LeftOut, Places, are_few, left_out, place_name
from bathypod.fitting.table import Column, read_tables

_PRESSURES = [
    Column(
        f"p{name}", "Pa", (name, f"pressure {name}", f"bellows {name}", f"p{number}", f"pressure {number}")
    )
    for number, name in enumerate("abc", start=1)
]
_POSITIONS = [Column(axis, "m", (f"tip {axis}", f"{axis} tip", f"position {axis}")) for axis in "xyz"]
_FORCES = [Column(f"f{axis}", "N", (f"force {axis}", f"tip force {axis}"), required=False) for axis in "xyz"]


@dataclass(frozen=True, eq=False)
class BellowsBench:
    """Each array is (rows, 3). Positions are in the tracker's frame, and forces along the base's axes."""

    pressures: Array
    positions: Array
    forces: Array
    places: Places

    def __len__(self) -> int:
        return len(self.places)

    @property
    def motion(self) -> float:
        """How far the tip is from its middle position, in all but the farthest fifth of the rows."""
        distances = np.linalg.norm(self.positions - np.median(self.positions, axis=0), axis=1)
        return float(np.quantile(distances, 0.8))

    def rows(self, chosen: Any) -> Self:
        arrays = ("pressures", "positions", "forces", "places")
        return replace(self, **{name: getattr(self, name)[chosen] for name in arrays})


def read_bellows_bench(
    path: Path, actuator: Actuator, headings: str | None = None
) -> tuple[BellowsBench, list[LeftOut]]:
    tables = read_tables(path, [*_PRESSURES, *_POSITIONS, *_FORCES], headings)
    pressures, positions, forces = (
        np.hstack(
            [[t.columns.get(column.name, np.zeros(len(t.places))) for column in group] for t in tables]
        ).T
        for group in (_PRESSURES, _POSITIONS, _FORCES)
    )
    places = np.concatenate([table.places for table in tables])
    margin = 0.25 * (actuator.max_pressure - actuator.min_pressure)
    outside = (pressures < actuator.min_pressure - margin) | (pressures > actuator.max_pressure + margin)
    wrong = np.count_nonzero(outside, axis=1) > 0
    problem = (
        f"far outside the bellows' {actuator.min_pressure / 1e3:g} to {actuator.max_pressure / 1e3:g} kPa"
    )
    if not are_few(wrong):
        raise InputError(
            f"{place_name(places[wrong][0])}: {pressures[outside][0] / 1e3:g} kPa is {problem}; check the column's unit"
        )
    unused = [rows for table in tables for rows in table.left_out] + left_out(places[wrong], problem)
    return BellowsBench(pressures, positions, forces, places).rows(~wrong), unused
