"""A bellows actuator on the bench: what was measured, and the model that predicts it.

The data is a table of `pressures`, `positions` and `forces`, each (rows, 3). Positions are the tip's, in the tracker's
frame, and forces act on the tip along the base's axes.

The model has 11 unknowns. The first six are the logarithms of each axial and each bending stiffness over the file's.
The `EXTRAS` follow, as changes from the file's values, each in a unit that is about as large as it can be.
"""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.spatial.transform import Rotation

from bathypod.base.errors import ComputationError, InputError
from bathypod.base.records import Array
from bathypod.bellows.actuator import Actuator
from bathypod.bellows.solver import CONTROL_TOLERANCE, Guess, solve
from bathypod.fitting.table import Column, Data, Table, are_few, joined, read_tables
from bathypod.settings.bellows import BellowsSettings

EXTRAS = {
    "axial_stiffening": ("/bar", 1e5),
    "bending_stiffening": ("/bar", 1e5),
    "wet_weight": ("N", 1.0),
    "tip_length": ("mm", 1e3),
    "pressure_zero": ("kPa", 1e-3),
}
"""What is fitted only if the data calls for it, with the unit that it is written in and how many make the SI one."""
UNKNOWNS = 6 + len(EXTRAS)

_COLUMNS = {
    "pressures": [
        Column(f"p{name}", "Pa", (name, f"pressure {name}", f"bellows {name}", f"p{n}", f"pressure {n}"))
        for n, name in enumerate("abc", start=1)
    ],
    "positions": [Column(axis, "m", (f"tip {axis}", f"{axis} tip", f"position {axis}")) for axis in "xyz"],
    "forces": [
        Column(f"f{axis}", "N", (f"force {axis}", f"tip force {axis}"), required=False) for axis in "xyz"
    ],
}


def read_bench(data: Data, actuator: Actuator, headings: str | None) -> Table:
    """Read all the data, and leave out the few rows whose pressures this actuator cannot have had."""
    columns, tables = [column for group in _COLUMNS.values() for column in group], []
    for table in read_tables(data, columns, headings):
        values = {column.name: np.zeros(len(table)) for column in columns} | table.columns
        groups = {name: np.column_stack([values[c.name] for c in group]) for name, group in _COLUMNS.items()}
        tables.append(replace(table, columns=groups))
    bench = joined(tables)
    low, high = actuator.min_pressure, actuator.max_pressure
    outside = np.abs(bench["pressures"] - (low + high) / 2) > 0.75 * (high - low)
    problem = f"far outside the bellows' {low / 1e3:g} to {high / 1e3:g} kPa"
    if not are_few(wrong := np.count_nonzero(outside, axis=1) > 0):
        first = bench["pressures"][outside][0]
        raise InputError(f"{bench.place(wrong)}: {first / 1e3:g} kPa is {problem}; check the column's unit")
    return bench.without(wrong, problem)


def tip_motion(positions: Array) -> float:
    """Return how far the tip is from its middle position, in all but the farthest fifth of the rows."""
    return float(np.quantile(np.linalg.norm(positions - np.median(positions, axis=0), axis=1), 0.8))


@dataclass(frozen=True, eq=False)
class BenchModel:
    """An actuator, with how the bench's instruments read."""

    actuator: Actuator
    pressure_zero: float
    origin: Array
    rotation: Array
    """With `origin`, it places the base frame in the tracker's."""

    @classmethod
    def from_settings(cls, settings: BellowsSettings) -> Self:
        """Make the model that a file describes."""
        bench, rotation = settings.bench, Rotation.from_euler("xyz", settings.bench.rpy).as_matrix()
        return cls(Actuator.from_settings(settings), bench.pressure_zero, np.array(bench.origin), rotation)

    @property
    def extras(self) -> Array:
        """The values of the `EXTRAS`, in SI units."""
        return np.array([*(getattr(self.actuator, name) for name in list(EXTRAS)[:-1]), self.pressure_zero])

    @property
    def scales(self) -> Array:
        """The units of the extras as unknowns. That of the weight would bend a bellows by about its length."""
        length, rating = self.actuator.length, self.actuator.max_pressure
        weight = 24 * self.actuator.bending_stiffness.mean() / length**2
        return np.array([1 / rating, 1 / rating, weight, length, rating])

    def changed(self, unknowns: Array) -> Self:
        """Return the model that these unknowns stand for."""
        given, (axial, bending) = self.actuator, np.exp(np.clip(unknowns[:6], -20, 20)).reshape(2, 3)
        *extras, zero = self.extras + unknowns[6:] * self.scales
        actuator = replace(
            given,
            axial_stiffness=given.axial_stiffness * axial,
            bending_stiffness=given.bending_stiffness * bending,
            **dict(zip(EXTRAS, extras, strict=False)),
        )
        return replace(self, actuator=actuator, pressure_zero=zero)

    def in_base(self, bench: Table) -> Array:
        """Return the measured positions in the base frame."""
        return (bench["positions"] - self.origin) @ self.rotation

    def misses(self, bench: Table) -> Array:
        """Return the measured positions less the model's, in the base frame, with NaN where it buckles."""
        return self.in_base(bench) - self.predict(bench)[0]

    def predict(self, bench: Table, guesses: dict[int, Guess] | None = None) -> tuple[Array, Array]:
        """Return each row's tip position, NaN if it buckles, and its derivatives (rows, 3, unknowns) in SI units.

        A reading of exactly zero stands for a vented bellows. For the derivatives alone, the bellows' own weight is
        taken as a beam's equivalent load at its end. Each row is solved from rest, unless it is among the `guesses`,
        which are kept up to date.
        """
        actuator, down, is_read = self.actuator, np.array(self.actuator.down), bench["pressures"] != 0
        pressures = bench["pressures"] - is_read * self.pressure_zero
        positions, guesses = np.full((len(bench), 3), np.nan), {} if guesses is None else guesses
        (axes, forces), sensitivity = np.zeros((2, len(bench), 3)), np.zeros((len(bench), 3, 15))
        for row, load in enumerate(zip(pressures.tolist(), bench["forces"].tolist(), strict=True)):
            with suppress(ComputationError):
                shape = solve(actuator, *load, guess=guesses.get(row), tolerance=CONTROL_TOLERANCE)
                guesses[row] = shape.state.strains, shape.state.wrenches
                positions[row], axes[row], forces[row] = shape.position, shape.direction, shape.tip_force
                sensitivity[row] = shape.sensitivity[:3]
        by_force, by_moment, by_pressure, by_axial, by_bending = np.split(sensitivity, 5, axis=2)
        levers = (actuator.length / 4 + 1.5 * actuator.tip_length) * axes
        by_extras = (
            _times(by_axial, pressures / (1 + actuator.axial_stiffening * pressures)),
            _times(by_bending, pressures / (1 + actuator.bending_stiffening * pressures)),
            by_force @ (1.5 * down) - _times(by_moment, np.cross(levers, down)),
            axes + _times(by_moment, np.cross(axes, forces)),
            -_times(by_pressure, is_read * 1.0),
        )
        return positions, np.dstack([by_axial, by_bending, *by_extras])


def _times(matrices: Array, vectors: Array) -> Array:
    return np.einsum("nij,nj->ni", matrices, vectors)
