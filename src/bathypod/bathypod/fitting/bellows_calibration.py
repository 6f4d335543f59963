"""A bellows actuator's calibration: its stiffnesses, how well they predict, and what stays unknown."""

from dataclasses import dataclass

import numpy as np

from bathypod.bellows.actuator import Actuator
from bathypod.errors import InputError
from bathypod.fitting.bellows_bench import BellowsBench
from bathypod.fitting.bellows_stiffness import DETERMINED, StiffnessFit, fit_stiffnesses, predict
from bathypod.vectors import Array

STIFFNESS_NAMES = tuple(f"{kind}_stiffness.{name}" for kind in ("axial", "bending") for name in "abc")
MIN_POSES = 8
MAX_ROWS = 1000
"""A longer file is thinned to this many rows."""
_POSE_CELLS = 20
"""Rows count as one pose if each of their loads falls in the same twentieth of its range."""
_MAX_UNEXPLAINED = 0.2


@dataclass(frozen=True, eq=False)
class Calibration:
    fit: StiffnessFit
    """To all the rows."""
    rows: int
    errors: Array
    """(rows,): the distance from each measured tip to the fit's."""
    worst_line: int
    held_out_errors: Array
    """The same for a fifth of the poses, from a second fit that did not see them."""

    @property
    def rms_error(self) -> float:
        return _rms(self.errors)

    @property
    def held_out_rms_error(self) -> float:
        return _rms(self.held_out_errors)

    @property
    def deviations(self) -> Array:
        """The relative standard deviation of each stiffness, in the order of `STIFFNESS_NAMES`."""
        return np.sqrt(np.diag(self.fit.covariance))

    @property
    def total_bending_deviation(self) -> float:
        """That of the three bending stiffnesses' sum, which sets the scale of an estimated force."""
        shares = self.fit.actuator.bending_stiffness / self.fit.actuator.bending_stiffness.sum()
        return float(np.sqrt(shares @ self.fit.covariance[3:, 3:] @ shares))

    @property
    def undetermined(self) -> list[str]:
        return [
            name for name, size in zip(STIFFNESS_NAMES, self.deviations, strict=True) if size >= DETERMINED
        ]


def calibrate(actuator: Actuator, bench: BellowsBench) -> Calibration:
    """Raises InputError if the data is too little, or if no stiffnesses explain it."""
    random = np.random.default_rng(0)
    if len(bench) > MAX_ROWS:
        bench = bench.rows(np.sort(random.choice(len(bench), MAX_ROWS, replace=False)))
    poses = _pose_numbers(bench)
    if (count := poses.max() + 1) < MIN_POSES:
        raise InputError(f"the rows hold only {count} different loads; measure at least {MIN_POSES}")

    fit = fit_stiffnesses(actuator, bench)
    errors = _errors(fit, bench)
    motion = float(np.linalg.norm(bench.positions.std(axis=0)))
    if not _rms(errors) < _MAX_UNEXPLAINED * motion:
        raise InputError(
            f"no stiffnesses explain this data: the tip moves {1e3 * motion:.3g} mm RMS, and the best fit "
            f"misses by {1e3 * _rms(errors):.3g} mm, most at line {bench.lines[errors.argmax()]}. Check the "
            "units, the order of the pressures, and that z is along the actuator with bellows a towards +y"
        )

    # Whole poses are held out, since a repeat of a row that was fitted would test nothing.
    held = random.permutation(count)[poses] < round(count / 5)
    blind = fit_stiffnesses(actuator, bench.rows(~held), start=fit.logarithms)
    return Calibration(
        fit, len(bench), errors, int(bench.lines[errors.argmax()]), _errors(blind, bench.rows(held))
    )


def _pose_numbers(bench: BellowsBench) -> np.ndarray:
    cells = [
        np.round(_POSE_CELLS * load / (np.abs(load).max() or 1.0)) + 0.0
        for load in (bench.pressures, bench.forces)
    ]
    return np.unique(np.hstack(cells), axis=0, return_inverse=True)[1].ravel()


def _errors(fit: StiffnessFit, bench: BellowsBench) -> Array:
    return np.linalg.norm(predict(fit.actuator, bench)[0] + fit.shift - bench.positions, axis=1)


def _rms(errors: Array) -> float:
    return float(np.sqrt(np.mean(errors**2)))
