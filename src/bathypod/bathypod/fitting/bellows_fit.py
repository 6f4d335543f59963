"""Least squares for what moves a bellows actuator's tip.

The first six unknowns are the logarithms of each axial and each bending stiffness over the file's. The `EXTRAS` follow,
as changes from the file's values, each in a unit that is about as large as it can be. An extra is fitted only if the
data calls for it. The tracker's frame is found anew for each value of the unknowns: its origin always, and its axes
if the data calls for that.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from bathypod.base.errors import ComputationError
from bathypod.base.records import Array, Mask
from bathypod.base.vectors import ZERO
from bathypod.bellows.actuator import Actuator
from bathypod.bellows.solver import CONTROL_TOLERANCE, solve
from bathypod.fitting.bellows_bench import BellowsBench

EXTRAS = "axial_stiffening", "bending_stiffening", "wet_weight", "tip_length", "pressure_zero"
DETERMINED = 0.1
"""The relative standard deviation under which the data is said to determine a stiffness."""

_UNKNOWNS = 6 + len(EXTRAS)
_PRIOR = 1.0
"""The standard deviation of an unknown about its first guess. It only keeps the fit finite."""
_CALLED_FOR = 20.0
"""The fall in chi-squared for which one more unknown is fitted."""
_TURNED, _SLIGHT = 0.45, 0.17
"""Radians. Unequal bellows can make the tracker seem turned by less than the first."""
_ALL_AXIAL, _ALL_BENDING = np.eye(2, _UNKNOWNS // 3 + 1).repeat(3, axis=1)[:, :_UNKNOWNS]


@dataclass(frozen=True, eq=False)
class BenchModel:
    """An actuator, with how the bench's instruments read."""

    actuator: Actuator
    pressure_zero: float
    origin: Array
    rotation: Array
    """Of the base frame, in the tracker's."""

    def misses(self, bench: BellowsBench) -> Array:
        """(rows, 3): the measured positions less the model's, in the base frame. NaN where it buckles."""
        return self.in_base(bench) - predict(self, bench)[0]

    def in_base(self, bench: BellowsBench) -> Array:
        return (bench.positions - self.origin) @ self.rotation

    def changed(self, unknowns: Array) -> "BenchModel":
        given, (axial, bending) = self.actuator, np.exp(np.clip(unknowns[:6], -20, 20)).reshape(2, 3)
        *extras, zero = self.extras + unknowns[6:] * self.scales
        actuator = replace(
            given,
            axial_stiffness=given.axial_stiffness * axial,
            bending_stiffness=given.bending_stiffness * bending,
            **dict(zip(EXTRAS, extras, strict=False)),
        )
        return replace(self, actuator=actuator, pressure_zero=zero)

    @property
    def extras(self) -> Array:
        return np.array([*(getattr(self.actuator, name) for name in EXTRAS[:-1]), self.pressure_zero])

    @property
    def scales(self) -> Array:
        """Of the extras. That of the weight would bend a bellows by about its length."""
        given = self.actuator
        weight = 24 * given.bending_stiffness.mean() / given.length**2
        return np.array(
            [1 / given.max_pressure, 1 / given.max_pressure, weight, given.length, given.max_pressure]
        )


@dataclass(frozen=True, eq=False)
class BellowsFit:
    model: BenchModel
    unknowns: Array
    basis: Array
    """(unknowns, k): the combinations of them that were fitted. The rest keep the file's values."""
    turns: int
    """About how many axes the tracker's frame was fitted: none, the actuator's own, or all three."""
    deviations: Array
    """(7,): the relative standard deviation of each stiffness, and of the three bending ones' sum."""
    extra_deviations: Array
    """In SI units."""


def predict(model: BenchModel, bench: BellowsBench) -> tuple[Array, Array]:
    """Each row's tip position (rows, 3), NaN if it has none, and its derivative by the unknowns, in SI units.

    A reading of exactly zero stands for a vented bellows. For the derivative alone, the bellows' own weight is taken
    as a beam's equivalent load at its end.
    """
    actuator, down = model.actuator, np.array(model.actuator.down)
    positions, derivatives = np.full((len(bench), 3), np.nan), np.zeros((len(bench), 3, _UNKNOWNS))
    is_read, stiffening = (
        bench.pressures != 0,
        np.array([[actuator.axial_stiffening], [actuator.bending_stiffening]]),
    )
    pressures = bench.pressures - is_read * model.pressure_zero
    for row, (given, force) in enumerate(zip(pressures, bench.forces, strict=True)):
        with suppress(ComputationError):
            shape = solve(actuator, given, force, tolerance=CONTROL_TOLERANCE)
            by_force, by_moment = shape.compliance[:3, :3], shape.compliance[:3, 3:]
            lever = (actuator.length / 4 + 1.5 * actuator.tip_length) * shape.direction
            positions[row], derivatives[row] = shape.position, np.column_stack([
                shape.by_stiffness[:3],
                (shape.by_stiffness[:3].reshape(3, 2, 3) * given / (1 + stiffening * given)).sum(axis=2),
                by_force @ (1.5 * down) - by_moment @ np.cross(lever, down),
                shape.direction + by_moment @ np.cross(shape.direction, shape.tip_force),
                -shape.by_pressure[:3] @ is_read[row],
            ])  # fmt: skip
    return positions, derivatives


def rough_fit(model: BenchModel, bench: BellowsBench) -> tuple[BenchModel, Array]:
    """The model with a first frame; and the unknowns, from a fit that gives a row less weight as its error grows."""
    rest = solve(model.actuator.weightless, ZERO)
    linear = bench.pressures @ rest.by_pressure[:3].T + bench.forces @ rest.compliance[:3, :3].T
    motion = max(bench.motion, 1e-4 * model.actuator.length)
    # One factor on all six, so that a file that is far too soft still solves.
    guess = np.full(6, np.log(np.clip(replace(bench, positions=linear).motion / motion, 1e-3, 1e3)))
    usual = np.linalg.norm(bench.positions - np.median(bench.positions, axis=0), axis=1) < 2 * motion
    rotation = _best_rotation(linear[usual], bench.positions[usual])
    upright = np.where(np.abs(rotation[:, 2]) > np.cos(_TURNED), np.sign(rotation[:, 2]), 0.0)
    if Rotation.from_matrix(rotation).magnitude() < _TURNED:
        rotation = np.eye(3)
    elif upright.any():  # Most trackers are set up square to the bench.
        rotation = Rotation.align_vectors(upright, rotation[:, 2])[0].as_matrix() @ rotation
    model = replace(model, origin=np.zeros(3), rotation=rotation)
    measured = model.in_base(bench)

    def padded(logarithms: Array) -> Array:
        return np.r_[logarithms[:6], np.zeros(len(EXTRAS))]

    predicted = lru_cache(maxsize=2)(lambda logarithms: predict(model.changed(padded(logarithms)), bench))

    def errors(unknowns: Array) -> Array:
        misses = (predicted(tuple(unknowns[:6]))[0] - measured) / motion + unknowns[6:]
        return np.append(np.nan_to_num(misses, nan=10.0), 0.01 * (unknowns[:6] - guess))

    def slopes(unknowns: Array) -> Array:
        by_stiffness = predicted(tuple(unknowns[:6]))[1][..., :6].reshape(-1, 6) / motion
        return np.block([[by_stiffness, np.tile(np.eye(3), (len(bench), 1))], [0.01 * np.eye(6, 9)]])

    offsets = np.nan_to_num(measured - predicted(tuple(guess))[0])
    unknowns = np.append(guess, np.median(offsets, axis=0) / motion)
    for scale in (0.5, 0.1):
        unknowns = least_squares(
            errors, unknowns, slopes, loss="cauchy", f_scale=scale, ftol=1e-3, max_nfev=20
        ).x
    return model, padded(unknowns)


def fit_bellows(model: BenchModel, bench: BellowsBench, start: Array) -> tuple[BellowsFit, BenchModel]:
    """The fit of what the data determines, and for comparison the model with all six stiffnesses fitted.

    A stiffness that keeps the file's value may be wrong, and pull the others off. That counts in their deviations.
    """
    centre = np.r_[np.full(6, np.median(start[:3])), np.zeros(len(EXTRAS))]
    misfit, free, best = _choose_extras(model, bench, start, centre)
    noise, extras = misfit.noise(best), np.eye(_UNKNOWNS)[:, 6:][:, free[6:]]
    slopes = misfit.evaluate(best)[1] * free / noise
    covariance = np.linalg.inv(slopes.T @ slopes + np.eye(_UNKNOWNS) / _PRIOR**2)
    bending = model.changed(best).actuator.bending_stiffness
    measures = np.vstack([np.eye(6, _UNKNOWNS), np.r_[ZERO, bending / bending.sum(), np.zeros(len(EXTRAS))]])
    scatter = np.sqrt(np.einsum("ij,jk,ik->i", measures, covariance, measures))

    def fitted(basis: Array) -> BellowsFit:
        unknowns = misfit.minimise(best, basis := np.c_[basis, extras], centre)
        found = misfit.placed(unknowns)
        bias = np.append(
            (unknowns - best)[:6], np.log(found.actuator.bending_stiffness.sum() / bending.sum())
        )
        others = np.hypot(np.sqrt(covariance.diagonal()), unknowns - best)[6:] * model.scales
        return BellowsFit(found, unknowns, basis, misfit.turns, np.hypot(scatter, bias), others)

    known = scatter < DETERMINED
    while not ((fit := fitted(_basis(known))).deviations[known] < DETERMINED).all():
        known &= fit.deviations < DETERMINED
    # The file's values stand only where the data does not deny them.
    each_axial = np.eye(_UNKNOWNS, 3)
    for wider in (
        np.c_[each_axial if known[:3].all() else _ALL_AXIAL / np.sqrt(3), _ALL_BENDING / np.sqrt(3)],
        np.c_[each_axial, _ALL_BENDING / np.sqrt(3)],
        np.eye(_UNKNOWNS, 6),
    ):
        if (misfit.squares(fit.unknowns) - misfit.squares(best)) / noise**2 > _CALLED_FOR:
            fit = fitted(wider)
    return fit, misfit.placed(best)


def refit(model: BenchModel, bench: BellowsBench, fit: BellowsFit) -> BenchModel:
    """With the same unknowns fitted, to other rows."""
    misfit = _Misfit(model, bench, fit.turns)
    return misfit.placed(misfit.minimise(fit.unknowns, fit.basis, fit.unknowns))


def _choose_extras(
    model: BenchModel, bench: BellowsBench, start: Array, centre: Array
) -> tuple["_Misfit", Mask, Array]:
    """Adds them one by one, the most promising first. Returns which unknowns are free, and their best values."""
    is_square = np.isclose(np.abs(model.rotation[:, 2]).max(), 1.0)
    misfit = _Misfit(model, bench, 0 if np.array_equal(model.rotation, np.eye(3)) else 1 if is_square else 3)
    free = np.arange(_UNKNOWNS) < 6
    best, untried = misfit.minimise(start, np.eye(_UNKNOWNS)[:, free], centre), ~free
    may_turn = misfit.turns < 3
    while True:
        noise, turned = misfit.noise(best), _Misfit(model, bench, 3, misfit)
        choices = [(misfit, free | (np.arange(_UNKNOWNS) == extra)) for extra in np.flatnonzero(untried)]
        choices += [(turned, free)] * may_turn
        left = [each.promise(best, chosen, noise) for each, chosen in choices]
        if misfit.promise(best, free, noise) - min(left, default=np.inf) < _CALLED_FOR:
            return misfit, free, best
        other, chosen = choices[int(np.argmin(left))]
        trial, untried = other.minimise(best, np.eye(_UNKNOWNS)[:, chosen], centre), untried & ~chosen
        before, after, model_then = misfit.squares(best), other.squares(trial), other.placed(trial)
        is_taken = (before - after) / noise**2 > _CALLED_FOR / 2 and model_then.actuator.is_possible
        if (
            other is turned
        ):  # A large turn can also mimic what the model lacks, so it must explain nearly all.
            is_taken &= bool(
                Rotation.from_matrix(misfit.placed(best).rotation.T @ model_then.rotation).magnitude()
                < _SLIGHT
                or after < before / 10
            )
        if is_taken:
            misfit, free, best = other, chosen, trial
        may_turn = misfit.turns < 3 and (is_taken or (may_turn and other is not turned))


def _basis(known: Mask) -> Array:
    """Where only the bending stiffnesses' sum is known, they share one factor and keep the file's ratios."""
    if known[6] and not known[3:6].all():
        return np.column_stack([np.eye(_UNKNOWNS, 3)[:, known[:3]], _ALL_BENDING / np.sqrt(3)])
    return np.eye(_UNKNOWNS, 6)[:, known[:6]]


def _best_rotation(predicted: Array, measured: Array) -> Array:
    """Kabsch's, with no turn about a line along which all the points lie."""
    spread = (measured - measured.sum(axis=0) / max(len(measured), 1)).T @ predicted
    left, _, right = np.linalg.svd(spread + (1e-6 * np.abs(spread).max() + 1e-300) * np.eye(3))
    return left * (1, 1, np.linalg.det(left @ right)) @ right


class _Misfit:
    def __init__(
        self, model: BenchModel, bench: BellowsBench, turns: int, like: "_Misfit | None" = None
    ) -> None:
        self._model, self._bench, self.turns = model, bench, turns
        predicted = lru_cache(maxsize=4)(lambda unknowns: predict(model.changed(np.array(unknowns)), bench))
        self._predicted: Callable[[tuple[float, ...]], tuple[Array, Array]] = (
            like._predicted if like else predicted
        )

    def placed(self, unknowns: Array) -> BenchModel:
        """With the frame that suits these best."""
        predicted = self._predicted(tuple(unknowns))[0]
        stands = np.isfinite(predicted[:, 0])
        predicted, measured = predicted[stands], self._bench.positions[stands]
        rotation = _best_rotation(predicted, measured) if self.turns == 3 else self._model.rotation
        if self.turns == 1:
            rotation = rotation @ _best_rotation(predicted * (1, 1, 0), measured @ rotation * (1, 1, 0))
        origin = (measured - predicted @ rotation.T).sum(axis=0) / max(stands.sum(), 1)
        return replace(self._model.changed(unknowns), origin=origin, rotation=rotation)

    def evaluate(self, unknowns: Array) -> tuple[Array, Array]:
        """The errors, flattened; and their derivatives, less what a change of frame would take up.

        A row at which it buckles misses by its whole length.
        """
        predicted, derivatives = self._predicted(tuple(unknowns))
        errors = np.nan_to_num(
            predicted - self.placed(unknowns).in_base(self._bench), nan=self._model.actuator.length
        )
        turning = np.cross(np.nan_to_num(predicted)[:, None], np.eye(3)).reshape(-1, 3)
        frame = np.c_[np.tile(np.eye(3), (len(errors), 1)), turning[:, 3 - self.turns :]]
        slopes = derivatives.reshape(-1, _UNKNOWNS) * np.r_[np.ones(6), self._model.scales]
        return errors.ravel(), slopes - frame @ np.linalg.lstsq(frame, slopes)[0]

    def squares(self, unknowns: Array) -> float:
        return float(np.sum(self.evaluate(unknowns)[0] ** 2))

    def noise(self, unknowns: Array) -> float:
        """The scatter along the noisiest axis."""
        errors = self.evaluate(unknowns)[0].reshape(-1, 3)
        return max(
            np.sqrt((errors**2).sum(axis=0).max() / (len(errors) - 3)), 1e-4 * self._model.actuator.length
        )

    def promise(self, unknowns: Array, free: Mask, noise: float) -> float:
        """The chi-squared that one step of Gauss and Newton on these would leave."""
        errors, slopes = self.evaluate(unknowns)
        system = np.vstack([slopes[:, free] / noise, np.eye(free.sum()) / _PRIOR])
        return float(np.linalg.lstsq(system, np.r_[errors / noise, np.zeros(free.sum())])[1][0])

    def minimise(self, start: Array, basis: Array, centre: Array) -> Array:
        """The best unknowns in the span of the orthonormal columns of `basis`, with a prior about `centre`."""
        if not basis.size:
            return np.zeros(_UNKNOWNS)
        noise = self.noise(start)

        def errors(weights: Array) -> Array:
            return np.append(self.evaluate(basis @ weights)[0] / noise, (weights - centre @ basis) / _PRIOR)

        def slopes(weights: Array) -> Array:
            return np.vstack(
                [self.evaluate(basis @ weights)[1] @ basis / noise, np.eye(len(weights)) / _PRIOR]
            )

        return basis @ least_squares(errors, start @ basis, slopes, ftol=1e-5, xtol=1e-5, max_nfev=30).x
