"""Bench measurements of a bellows actuator: pressures, tip positions and, if any, forces on the tip."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from bathypod.bellows.actuator import Actuator
from bathypod.errors import InputError
from bathypod.fitting.table import Column, read_table
from bathypod.vectors import Array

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
    """Each array is (rows, 3), along the base frame's axes."""

    pressures: Array
    positions: Array
    forces: Array
    lines: Any
    """(rows,): where each row is in its file."""

    def __len__(self) -> int:
        return len(self.lines)

    def rows(self, chosen: Any) -> Self:
        return type(self)(
            self.pressures[chosen], self.positions[chosen], self.forces[chosen], self.lines[chosen]
        )


def read_bellows_bench(
    path: Path, actuator: Actuator, headings: str | None = None
) -> tuple[BellowsBench, int]:
    """The measurements, and how many rows were left out for an empty cell."""
    table = read_table(path, [*_PRESSURES, *_POSITIONS, *_FORCES], headings)
    pressures, positions, forces = (
        np.column_stack([table.columns.get(column.name, np.zeros(len(table.lines))) for column in group])
        for group in (_PRESSURES, _POSITIONS, _FORCES)
    )
    margin = 0.25 * (actuator.max_pressure - actuator.min_pressure)
    outside = (pressures < actuator.min_pressure - margin) | (pressures > actuator.max_pressure + margin)
    if outside.any():
        line = table.lines[outside.any(axis=1).argmax()]
        raise InputError(
            f"{path}: line {line}: {pressures[outside][0] / 1e3:g} kPa is far outside the bellows' "
            f"{actuator.min_pressure / 1e3:g} to {actuator.max_pressure / 1e3:g} kPa; check the column's unit"
        )
    return BellowsBench(pressures, positions, forces, np.array(table.lines)), table.incomplete
