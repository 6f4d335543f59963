"""Least squares for the six stiffnesses that move a bellows actuator's tip.

The unknowns are the logarithms of each axial and each bending stiffness over the file's. A tracker's origin
is never quite the centre of the base, so a constant shift of all positions is fitted along with them.
"""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from scipy.optimize import least_squares

from bathypod.bellows.actuator import Actuator
from bathypod.bellows.solver import CONTROL_TOLERANCE, solve
from bathypod.errors import ComputationError
from bathypod.fitting.bellows_bench import BellowsBench
from bathypod.vectors import ZERO, Array

DETERMINED = 0.1
"""The relative standard deviation under which the data is said to determine a stiffness."""
_PRIOR = 1.0
"""The standard deviation of an unknown before any data. It only keeps the first fit finite."""
_EVIDENT = 4.0


@dataclass(frozen=True, eq=False)
class StiffnessFit:
    actuator: Actuator
    logarithms: Array
    covariance: Array
    """(6, 6): of the logarithms."""
    shift: Array
    """What the measured positions have over the model's."""


def predict(actuator: Actuator, bench: BellowsBench) -> tuple[Array, Array]:
    """Each row's tip position (rows, 3), and its derivative by the unknowns (rows, 3, 6)."""
    positions, derivatives = np.empty((len(bench), 3)), np.empty((len(bench), 3, 6))
    for row, (pressures, force) in enumerate(zip(bench.pressures, bench.forces, strict=True)):
        try:
            shape = solve(actuator, pressures, force, tolerance=CONTROL_TOLERANCE)
        except ComputationError as error:
            raise ComputationError(f"line {bench.lines[row]}: {error}") from None
        positions[row], derivatives[row] = shape.position, shape.by_stiffness[:3]
    return positions, derivatives


def fit_stiffnesses(actuator: Actuator, bench: BellowsBench, start: Array | None = None) -> StiffnessFit:
    """Combinations of stiffnesses that the data leaves open keep the values that `actuator` has."""
    start = _first_guess(actuator, bench) if start is None else start
    misfit = _Misfit(actuator, bench)
    logarithms = misfit.minimise(start, np.eye(6), noise=1e-3 * actuator.length)
    logarithms = misfit.minimise(logarithms, np.eye(6), misfit.noise(logarithms))

    noise = misfit.noise(logarithms)
    slopes = misfit.evaluate(logarithms)[1] / noise
    information, combinations = np.linalg.eigh(slopes.T @ slopes + np.eye(6) / _PRIOR**2)
    deviations = information**-0.5
    weights = logarithms @ combinations
    known = deviations * np.abs(combinations).max(axis=0) < DETERMINED
    known |= np.abs(weights) > _EVIDENT * deviations
    logarithms = misfit.minimise(logarithms, combinations[:, known], noise)
    covariance = combinations * (deviations**2 + np.where(known, 0.0, weights**2)) @ combinations.T
    return StiffnessFit(_scaled(actuator, logarithms), logarithms, covariance, misfit.evaluate(logarithms)[2])


def _scaled(actuator: Actuator, logarithms: Array) -> Actuator:
    axial, bending = np.exp(logarithms).reshape(2, 3)
    return replace(
        actuator,
        axial_stiffness=actuator.axial_stiffness * axial,
        bending_stiffness=actuator.bending_stiffness * bending,
    )


def _first_guess(actuator: Actuator, bench: BellowsBench) -> Array:
    """One factor on all six from the linear model, so that a file that is far too soft still solves."""
    rest = solve(replace(actuator, tip_wet_weight=0.0), ZERO)
    linear = bench.pressures @ rest.by_pressure[:3].T + bench.forces @ rest.compliance[:3, :3].T
    expected, measured = (float(np.linalg.norm(motion.std(axis=0))) for motion in (linear, bench.positions))
    return np.full(6, np.log(np.clip(expected / max(measured, 1e-300), 1e-3, 1e3)))


class _Misfit:
    def __init__(self, actuator: Actuator, bench: BellowsBench) -> None:
        self._actuator, self._bench = actuator, bench
        self._cached = lru_cache(maxsize=4)(self._evaluate)

    def evaluate(self, logarithms: Array) -> tuple[Array, Array, Array]:
        """The errors and their derivatives, flattened and with the best shift taken out, and that shift."""
        return self._cached(tuple(logarithms))

    def noise(self, logarithms: Array) -> float:
        """The scatter along the noisiest axis."""
        errors = self.evaluate(logarithms)[0].reshape(-1, 3)
        return max(np.sqrt((errors**2).sum(axis=0).max() / (len(errors) - 3)), 1e-5 * self._actuator.length)

    def minimise(self, start: Array, basis: Array, noise: float) -> Array:
        """The best logarithms in the span of the orthonormal columns of `basis`."""
        if not basis.size:
            return np.zeros(6)

        def errors(weights: Array) -> Array:
            try:
                return np.concatenate([self.evaluate(basis @ weights)[0] / noise, weights / _PRIOR])
            except ComputationError:
                return np.full(3 * len(self._bench) + len(weights), np.inf)  # SciPy then shortens its step.

        def slopes(weights: Array) -> Array:
            return np.vstack(
                [self.evaluate(basis @ weights)[1] @ basis / noise, np.eye(len(weights)) / _PRIOR]
            )

        self.evaluate(basis @ (start @ basis))  # A start that has no solution is an error, with its line.
        return basis @ least_squares(errors, start @ basis, slopes, ftol=1e-5, xtol=1e-5, max_nfev=30).x

    def _evaluate(self, logarithms: tuple[float, ...]) -> tuple[Array, Array, Array]:
        positions, derivatives = predict(_scaled(self._actuator, np.array(logarithms)), self._bench)
        shift = (self._bench.positions - positions).mean(axis=0)
        errors = positions + shift - self._bench.positions
        return errors.ravel(), (derivatives - derivatives.mean(axis=0)).reshape(-1, 6), shift
