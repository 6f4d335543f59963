"""Least squares for the unknowns of a bellows actuator's `BenchModel`, of which only those that the data determines.

The tracker's frame is found anew for each value of the unknowns: its origin always, and its axes if the data calls
for that.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from bathypod.base.records import Array, Mask
from bathypod.base.vectors import ZERO
from bathypod.bellows.solver import Guess, solve
from bathypod.fitting.bellows_bench import EXTRAS, UNKNOWNS, BenchModel, tip_motion
from bathypod.fitting.estimates import deviations
from bathypod.fitting.table import Table

DETERMINED = 0.1
"""The relative standard deviation under which the data is said to determine a stiffness."""

_PRIOR = 1.0
"""The standard deviation of an unknown about its first guess. It only keeps the fit finite."""
_SIGNIFICANT = 20.0
"""The fall in chi-squared for which one more unknown is fitted."""
_CLEAR_TURN, _SLIGHT_TURN = 0.45, 0.17
"""These are radians. Unequal bellows can make the tracker seem turned by less than the first."""
_EACH = np.eye(UNKNOWNS)
_EACH_STIFFNESS = _EACH[:, :6]
_ALL_AXIAL, _ALL_BENDING = _EACH[:3].sum(axis=0) / np.sqrt(3), _EACH[3:6].sum(axis=0) / np.sqrt(3)
"""The unit vectors along which three stiffnesses share one factor, and so keep the file's ratios."""
_Predictor = Callable[[Array], tuple[Array, Array]]


@dataclass(frozen=True, eq=False)
class Solution:
    """The model that fits best, with what was fitted and how surely."""

    model: BenchModel
    unknowns: Array
    basis: Array
    """(unknowns, k): the combinations of them that were fitted. The rest keep the file's values."""
    turn_axes: int
    """About how many axes the tracker's frame was fitted: none, the actuator's own, or all three."""
    deviations: Array
    """(7,): the relative standard deviation of each stiffness, and of the three bending ones' sum."""
    extra_deviations: Array
    """Those of the extras, in SI units."""


def rough_fit(model: BenchModel, bench: Table) -> tuple[BenchModel, Array]:
    """Return the model with a first frame, and the unknowns of a fit that gives a row less weight as it errs more."""
    rest = solve(model.actuator.weightless, ZERO)
    linear = bench["pressures"] @ rest.by_pressure[:3].T + bench["forces"] @ rest.compliance[:3, :3].T
    motion = max(tip_motion(bench["positions"]), 1e-4 * model.actuator.length)
    # One factor on all six, so that a file that is far too soft still solves.
    guess = np.full(6, np.log(np.clip(tip_motion(linear) / motion, 1e-3, 1e3)))
    model = replace(model, origin=np.zeros(3), rotation=_first_rotation(linear, bench["positions"], motion))
    measured, predicted = model.in_base(bench), _predictor(model, bench)

    def errors(unknowns: Array) -> Array:
        misses = (predicted(_EACH_STIFFNESS @ unknowns[:6])[0] - measured) / motion + unknowns[6:]
        return np.append(np.nan_to_num(misses, nan=10.0), 0.01 * (unknowns[:6] - guess))

    def slopes(unknowns: Array) -> Array:
        by_stiffness = predicted(_EACH_STIFFNESS @ unknowns[:6])[1][..., :6].reshape(-1, 6) / motion
        return np.block([[by_stiffness, np.tile(np.eye(3), (len(bench), 1))], [0.01 * np.eye(6, 9)]])

    offsets = np.nan_to_num(measured - predicted(_EACH_STIFFNESS @ guess)[0])
    unknowns = np.append(guess, np.median(offsets, axis=0) / motion)
    for scale in (0.5, 0.1):
        found = least_squares(errors, unknowns, slopes, loss="cauchy", f_scale=scale, ftol=1e-3, max_nfev=20)
        unknowns = found.x
    return model, _EACH_STIFFNESS @ unknowns[:6]


def full_fit(model: BenchModel, bench: Table, start: Array) -> tuple[Solution, BenchModel]:
    """Return the fit of what the data determines, and for comparison the model with all six stiffnesses fitted.

    A stiffness that keeps the file's value may be wrong, and pull the others off. That counts in their deviations.
    """
    centre = np.r_[np.full(6, np.median(start[:3])), np.zeros(len(EXTRAS))]
    misfit, free, best = _choose_extras(model, bench, start, centre)
    noise, extras = misfit.noise(best), _EACH[:, 6:][:, free[6:]]
    slopes = misfit.evaluate(best)[1] * free / noise
    bending = model.changed(best).actuator.bending_stiffness
    measures = np.vstack([_EACH[:6], np.r_[ZERO, bending / bending.sum(), np.zeros(len(EXTRAS))]])
    scatter = deviations(slopes, _PRIOR, measures)

    def fitted(basis: Array) -> Solution:
        unknowns = misfit.minimise(best, basis := np.c_[basis, extras], centre)
        found = misfit.placed(unknowns)
        bias = np.r_[(unknowns - best)[:6], np.log(found.actuator.bending_stiffness.sum() / bending.sum())]
        others = np.hypot(deviations(slopes, _PRIOR, _EACH), unknowns - best)[6:] * model.scales
        return Solution(found, unknowns, basis, misfit.turn_axes, np.hypot(scatter, bias), others)

    known = scatter < DETERMINED
    while not ((fit := fitted(_basis(known))).deviations[known] < DETERMINED).all():
        known &= fit.deviations < DETERMINED
    # The file's values stand only where the data does not deny them.
    axial = _EACH[:, :3] if known[:3].all() else _ALL_AXIAL
    for wider in (np.c_[axial, _ALL_BENDING], np.c_[_EACH[:, :3], _ALL_BENDING], _EACH_STIFFNESS):
        if (misfit.squares(fit.unknowns) - misfit.squares(best)) / noise**2 > _SIGNIFICANT:
            fit = fitted(wider)
    return fit, misfit.placed(best)


def refit(model: BenchModel, bench: Table, fit: Solution) -> BenchModel:
    """Fit the same unknowns to other rows."""
    misfit = _Misfit(model, bench, fit.turn_axes)
    return misfit.placed(misfit.minimise(fit.unknowns, fit.basis, fit.unknowns))


def turn_between(one: BenchModel, other: BenchModel) -> float:
    """Return the angle between two models' frames."""
    return float(Rotation.from_matrix(one.rotation.T @ other.rotation).magnitude())


def _choose_extras(
    model: BenchModel, bench: Table, start: Array, centre: Array
) -> tuple["_Misfit", Mask, Array]:
    """Free the extras one by one, the most promising first. Return which unknowns are free, and their best values."""
    is_square = np.isclose(np.abs(model.rotation[:, 2]).max(), 1.0)
    misfit = _Misfit(model, bench, 0 if np.array_equal(model.rotation, np.eye(3)) else 1 if is_square else 3)
    free = np.arange(UNKNOWNS) < 6
    best, untried = misfit.minimise(start, _EACH[:, free], centre), ~free
    may_turn = misfit.turn_axes < 3
    while True:
        noise, turned = misfit.noise(best), _Misfit(model, bench, 3, misfit)
        choices = [(misfit, free | (np.arange(UNKNOWNS) == extra)) for extra in np.flatnonzero(untried)]
        choices += [(turned, free)] if may_turn else []
        left = [each.chi_squared_after_step(best, chosen, noise) for each, chosen in choices]
        if misfit.chi_squared_after_step(best, free, noise) - min(left, default=np.inf) < _SIGNIFICANT:
            return misfit, free, best
        other, chosen = choices[int(np.argmin(left))]
        trial, untried = other.minimise(best, _EACH[:, chosen], centre), untried & ~chosen
        before, after, model_then = misfit.squares(best), other.squares(trial), other.placed(trial)
        is_taken = (before - after) / noise**2 > _SIGNIFICANT / 2 and model_then.actuator.is_possible
        if other is turned and turn_between(misfit.placed(best), model_then) >= _SLIGHT_TURN:
            # A large turn can also mimic what the model lacks, so it must explain nearly all.
            is_taken &= after < before / 10
        if is_taken:
            misfit, free, best = other, chosen, trial
        may_turn = misfit.turn_axes < 3 and (is_taken or (may_turn and other is not turned))


def _predictor(model: BenchModel, bench: Table) -> _Predictor:
    """Make a function that predicts the rows from the unknowns, each time starting from the shapes of the last."""
    guesses: dict[int, Guess] = {}
    predict = lru_cache(4)(lambda *unknowns: model.changed(np.array(unknowns)).predict(bench, guesses))
    return lambda unknowns: predict(*unknowns)


def _basis(known: Mask) -> Array:
    """Choose the known stiffnesses. Where only the bending ones' sum is known, they share one factor."""
    if known[6] and not known[3:6].all():
        return np.column_stack([np.eye(UNKNOWNS, 3)[:, known[:3]], _ALL_BENDING])
    return _EACH_STIFFNESS[:, known[:6]]


def _first_rotation(predicted: Array, measured: Array, motion: float) -> Array:
    """Guess how the tracker is turned. Most are set up along the base's axes, or at least square to the bench."""
    usual = np.linalg.norm(measured - np.median(measured, axis=0), axis=1) < 2 * motion
    rotation = _best_rotation(predicted[usual], measured[usual])
    if Rotation.from_matrix(rotation).magnitude() < _CLEAR_TURN:
        return np.eye(3)
    if (upright := np.sign(rotation[:, 2]) * (np.abs(rotation[:, 2]) > np.cos(_CLEAR_TURN))).any():
        return Rotation.align_vectors(upright, rotation[:, 2])[0].as_matrix() @ rotation
    return rotation


def _best_rotation(predicted: Array, measured: Array) -> Array:
    """Find Kabsch's best rotation, with no turn about a line along which all the points lie."""
    spread = (measured - measured.sum(axis=0) / max(len(measured), 1)).T @ predicted
    left, _, right = np.linalg.svd(spread + (1e-6 * np.abs(spread).max() + 1e-300) * np.eye(3))
    return left * (1, 1, np.linalg.det(left @ right)) @ right


class _Misfit:
    """The errors of a model on some rows, by its unknowns. It shares the predictions of one that it is `like`."""

    def __init__(
        self, model: BenchModel, bench: Table, turn_axes: int, like: "_Misfit | None" = None
    ) -> None:
        self._model, self._bench, self.turn_axes = model, bench, turn_axes
        self._predicted: _Predictor = like._predicted if like else _predictor(model, bench)

    def placed(self, unknowns: Array) -> BenchModel:
        """Return the model of these unknowns, in the frame that suits it best."""
        predicted = self._predicted(unknowns)[0]
        stands = np.isfinite(predicted[:, 0])
        predicted, measured = predicted[stands], self._bench["positions"][stands]
        rotation = _best_rotation(predicted, measured) if self.turn_axes == 3 else self._model.rotation
        if self.turn_axes == 1:
            rotation = rotation @ _best_rotation(predicted * (1, 1, 0), measured @ rotation * (1, 1, 0))
        origin = (measured - predicted @ rotation.T).sum(axis=0) / max(stands.sum(), 1)
        return replace(self._model.changed(unknowns), origin=origin, rotation=rotation)

    def evaluate(self, unknowns: Array) -> tuple[Array, Array]:
        """Return the errors, flattened, and their derivatives, less what a change of frame would take up.

        A row at which it buckles misses by its whole length.
        """
        predicted, derivatives = self._predicted(unknowns)
        measured = self.placed(unknowns).in_base(self._bench)
        errors = np.nan_to_num(predicted - measured, nan=self._model.actuator.length)
        turning = np.cross(np.nan_to_num(predicted)[:, None], np.eye(3)).reshape(-1, 3)
        frame = np.c_[np.tile(np.eye(3), (len(errors), 1)), turning[:, 3 - self.turn_axes :]]
        slopes = derivatives.reshape(-1, UNKNOWNS) * np.r_[np.ones(6), self._model.scales]
        return errors.ravel(), slopes - frame @ np.linalg.lstsq(frame, slopes)[0]

    def squares(self, unknowns: Array) -> float:
        """Return the sum of the squared errors."""
        return float(np.sum(self.evaluate(unknowns)[0] ** 2))

    def noise(self, unknowns: Array) -> float:
        """Return the scatter along the noisiest axis."""
        errors = self.evaluate(unknowns)[0].reshape(-1, 3)
        variance = (errors**2).sum(axis=0).max() / (len(errors) - 3)
        return max(np.sqrt(variance), 1e-4 * self._model.actuator.length)

    def chi_squared_after_step(self, unknowns: Array, free: Mask, noise: float) -> float:
        """Return the chi-squared that one Gauss-Newton step in the free unknowns would leave."""
        errors, slopes = self.evaluate(unknowns)
        system = np.vstack([slopes[:, free] / noise, np.eye(free.sum()) / _PRIOR])
        return float(np.linalg.lstsq(system, np.r_[errors / noise, np.zeros(free.sum())])[1][0])

    def minimise(self, start: Array, basis: Array, centre: Array) -> Array:
        """Find the best unknowns in the span of the orthonormal columns of `basis`, with a prior about `centre`."""
        if not basis.size:
            return np.zeros(UNKNOWNS)
        noise = self.noise(start)

        def errors(weights: Array) -> Array:
            return np.append(self.evaluate(basis @ weights)[0] / noise, (weights - centre @ basis) / _PRIOR)

        def slopes(weights: Array) -> Array:
            return np.r_[self.evaluate(basis @ weights)[1] @ basis / noise, np.eye(len(weights)) / _PRIOR]

        return basis @ least_squares(errors, start @ basis, slopes, ftol=1e-5, xtol=1e-5, max_nfev=30).x
