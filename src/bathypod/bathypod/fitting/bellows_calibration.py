"""A bellows actuator's calibration: its stiffnesses, how well they predict, and what stays unknown."""

import math
import warnings
from dataclasses import dataclass, replace
from itertools import permutations
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from bathypod.base.errors import InputError
from bathypod.base.records import Array, Mask
from bathypod.bellows.actuator import Actuator
from bathypod.fitting.bellows_bench import BellowsBench
from bathypod.fitting.bellows_fit import (
    DETERMINED,
    EXTRAS,
    BellowsFit,
    BenchModel,
    fit_bellows,
    refit,
    rough_fit,
)
from bathypod.fitting.left_out import WILD, LeftOut, are_few, left_out, place_name
from bathypod.settings.bellows import BellowsSettings

STIFFNESS_NAMES = tuple(f"{kind}_stiffness.{name}" for kind in ("axial", "bending") for name in "abc")
MIN_POSES = 8
MAX_ROWS = 1000
"""A longer file is thinned to this many rows."""
_ROUGH_ROWS, _ROUGH_SECTIONS = 200, 100
_POSE_CELLS = 20
"""Rows count as one pose if each of their loads falls in the same twentieth of its range."""
_WILD_MEDIANS = 6.0
# Shares of the tip's motion.
_LEAST_WILD = 0.05
_FAIR_ERROR = 0.08
_MAX_UNEXPLAINED = 0.2
_DOUBTFUL_TURN = 0.1


EXTRA_UNITS = dict(
    zip(EXTRAS, (("/bar", 1e5), ("/bar", 1e5), ("N", 1.0), ("mm", 1e3), ("kPa", 1e-3)), strict=True)
)
"""As they are written, with how many of those make the SI unit."""


@dataclass(frozen=True, eq=False)
class BellowsCalibration:
    """A miss is a measured position less the calibrated model's, in the base frame."""

    fit: BellowsFit
    given: BenchModel
    bench: BellowsBench
    """The rows that were fitted."""
    left_out: list[LeftOut]
    misses: Array
    """(rows, 3)."""
    held_out_misses: Array
    """The same for a fifth of the poses, from a second fit that did not see them."""

    @property
    def shift(self) -> Array:
        """Of the base, from where it was said to be in the tracker's frame."""
        return self.fit.model.origin - self.given.origin

    @property
    def turn(self) -> float:
        return float(Rotation.from_matrix(self.given.rotation.T @ self.fit.model.rotation).magnitude())

    @property
    def rms_error(self) -> float:
        return rms(self.misses)

    @property
    def held_out_rms_error(self) -> float:
        return rms(self.held_out_misses)

    @property
    def undetermined(self) -> list[str]:
        """Those that keep the file's values."""
        basis = self.fit.basis
        kept = [name for name, row in zip((*STIFFNESS_NAMES, *EXTRAS), basis, strict=True) if not row.any()]
        shared = [(np.count_nonzero(rows, axis=0) > 1).any() for rows in (basis[:3], basis[3:6])]
        return kept + [
            name
            for name, is_shared in zip(("axial_ratios", "bending_ratios"), shared, strict=True)
            if is_shared
        ]

    @property
    def problems(self) -> list[str]:
        problems, size = [], float(np.linalg.norm(self.shift))
        if (
            size > max(3 * self.rms_error, 1e-3 * self.fit.model.actuator.length)
            or self.turn > _DOUBTFUL_TURN
        ):
            problems.append(
                f"The base is {1e3 * size:.3g} mm and {math.degrees(self.turn):.0f} degrees from where it was said "
                "to be in the tracker's frame. That frame is saved as bellows.bench, and the errors count from it. If "
                "the positions were in the base's frame, check the length, the marker's place and the pressures' order."
            )
        if self.held_out_rms_error > _FAIR_ERROR * self.bench.motion:
            problems.append(
                f"The fit is poor: it misses by {self.held_out_rms_error / self.bench.motion:.0%} of the tip's motion. "
                "The model has no hysteresis or creep; check too that each pose had settled."
            )
        return problems


def bench_model(settings: BellowsSettings) -> BenchModel:
    bench, rotation = settings.bench, Rotation.from_euler("xyz", settings.bench.rpy).as_matrix()
    return BenchModel(Actuator.from_settings(settings), bench.pressure_zero, np.array(bench.origin), rotation)


def calibrate(given: BenchModel, bench: BellowsBench) -> BellowsCalibration:
    """Raises InputError if the data is too little, or if no stiffnesses explain it."""
    random, actuator = np.random.default_rng(0), given.actuator
    order = random.permutation(len(bench))
    unused = left_out(bench.places[order >= MAX_ROWS], f"a long file is thinned at random to {MAX_ROWS} rows")
    bench = bench.rows(order < MAX_ROWS)
    _pose_numbers(bench)
    coarse = replace(given, actuator=replace(actuator, sections=min(actuator.sections, _ROUGH_SECTIONS)))
    model, start = rough_fit(coarse, bench.rows(order[order < MAX_ROWS] < _ROUGH_ROWS))
    model = replace(model, actuator=actuator)
    wild = _wild_rows(model.changed(start), bench)
    fit, freely_fitted = fit_bellows(model, bench.rows(~wild), start)
    if (
        wild.any() and (wild != (wild := _wild_rows(fit.model, bench))).any()
    ):  # The first fit had none of the extras.
        fit, freely_fitted = fit_bellows(model, bench.rows(~wild), start)
    if are_few(wild):
        unused, bench = unused + left_out(bench.places[wild], WILD), bench.rows(~wild)
    misses = fit.model.misses(bench)
    if not (_explains(misses, bench) and are_few(wild) and fit.basis[:6].any()):
        raise _refusal(freely_fitted.misses(bench), bench, wild)

    # Whole poses are held out, since a repeat of a row that was fitted would test nothing.
    poses = _pose_numbers(bench)
    held = random.permutation(poses.max() + 1)[poses] < round((poses.max() + 1) / 5)
    blind = refit(model, bench.rows(~held), fit).misses(bench.rows(held))
    return BellowsCalibration(fit, given, bench, unused, misses, np.nan_to_num(blind, nan=actuator.length))


def _wild_rows(model: BenchModel, bench: BellowsBench) -> Mask:
    misses = model.misses(bench)
    if (buckled := np.isnan(misses[:, 0])).all():
        return ~buckled
    distances = np.linalg.norm(misses - np.nanmedian(misses, axis=0), axis=1)
    return ~(distances <= max(_WILD_MEDIANS * np.nanmedian(distances), _LEAST_WILD * bench.motion))


def _explains(misses: Array, bench: BellowsBench) -> bool:
    return scatter(misses) < _MAX_UNEXPLAINED * bench.motion


def score_problems(model: BenchModel, bench: BellowsBench, misses: Array) -> list[str]:
    """Returns the likely causes of large misses by a model that was not fitted to this data."""
    problems = []
    if 2 * scatter(misses) < rms(misses):
        problems.append(
            "Most of the error is one shift of all positions. If the tracker has moved, give --origin."
        )
    if not _explains(misses, bench):
        few = bench.rows(slice(None, None, 1 + len(bench) // _ROUGH_ROWS))
        errors = {
            ", ".join(names[index] for index in order): scatter(
                np.nan_to_num(
                    model.misses(replace(few, **{key: getattr(few, key)[:, order]})),
                    nan=model.actuator.length,
                )
            )
            for key, names in (("pressures", ("pa", "pb", "pc")), ("positions", "xyz"))
            for order in map(list, permutations(range(3)))
        }
        best = min(errors, key=lambda order: errors[order])
        cause = (
            f"Columns seem to be swapped: read in the order {best}, they miss by {errors[best] / bench.motion:.0%}."
            if 2 * errors[best] < scatter(misses)
            else "Check the units and the tracker's axes, or calibrate it."
        )
        problems.append(f"It misses by {scatter(misses) / bench.motion:.0%} of the tip's motion. {cause}")
    return problems


def _refusal(misses: Array, bench: BellowsBench, wild: Mask) -> InputError:
    """`misses` are those with all six stiffnesses fitted."""
    if (buckled := np.isnan(misses[:, 0])).any():
        return InputError(
            f"{place_name(bench.places[buckled][0])}: the model buckles under this load; check the units of the "
            "forces, and the file's bending_stiffness and tip_wet_weight"
        )
    if _explains(misses, bench) and are_few(wild):
        return InputError(
            "the data does not determine enough of the stiffnesses to predict it; vary each pressure on its own "
            "over a wider range, and add rows with a sideways force on the tip (fx, fy)"
        )
    misses = misses - misses.mean(axis=0)
    worst = place_name(bench.places[np.linalg.norm(misses, axis=1).argmax()])
    return InputError(
        f"no stiffnesses explain this data: the tip moves {1e3 * bench.motion:.3g} mm, and the best fit misses "
        f"by {1e3 * rms(misses):.3g} mm RMS, most at {worst}. Check the units, and that the pressures are "
        "those of a, b and c, anticlockwise as seen from the tip"
    )


def _pose_numbers(bench: BellowsBench) -> np.ndarray:
    """Raises InputError if they are too few."""
    cells = [
        np.round(
            _POSE_CELLS * load / (np.quantile(np.abs(load).max(axis=1), 0.9) or np.abs(load).max() or 1.0)
        )
        for load in (bench.pressures, bench.forces)
    ]
    poses = np.unique(np.hstack(cells) + 0.0, axis=0, return_inverse=True)[1].ravel()
    if (count := poses.max() + 1) < MIN_POSES:
        raise InputError(f"the rows hold only {count} different loads; measure at least {MIN_POSES}")
    return poses


def rms(misses: Array) -> float:
    return float(np.sqrt(np.mean(np.sum(misses**2, axis=1))))


def scatter(misses: Array) -> float:
    """Returns the RMS of the misses about their mean."""
    return rms(misses - misses.mean(axis=0))


def calibrated_keys(settings: BellowsSettings, calibration: BellowsCalibration) -> dict[str, Any]:
    """What was fitted and the model's errors, by their dotted keys in the file."""
    fit, model, keys = calibration.fit, calibration.fit.model, dict[str, Any]()

    def each(values: Array, factor: float, unit: str) -> list[str]:
        return [f"{value * factor * settings.springs_in_series:.6g} {unit}" for value in values]

    def error(part: slice, assumed: float) -> float:
        """Where the data is silent, the file's value stands, and so does the trust that was put in it."""
        is_fitted = fit.basis[part].any(axis=1) & ((sizes := fit.deviations[part]) < 2 * DETERMINED)
        return float(f"{np.where(is_fitted, sizes, assumed).max():.2g}")

    if fit.basis[:3].any():
        keys["axial_stiffness"] = each(model.actuator.axial_stiffness, 1e-3, "N/mm")
        keys["estimator.axial_error"] = error(slice(3), settings.estimator.axial_error)
    if fit.basis[3:6].any():
        keys["bending_stiffness"] = each(model.actuator.bending_stiffness, 1e3, "N*mm/rad")
        keys["estimator.bending_error"] = error(slice(3, 6), settings.estimator.bending_error)
        if settings.twist_stiffness is None:  # Or else it would follow the new bending stiffness.
            keys["twist_stiffness"] = each(model.actuator.twist_stiffness, 1e3, "N*mm/rad")
    for name, value, row in zip(EXTRAS, model.extras, fit.basis[6:], strict=True):
        if row.any():
            unit, factor = EXTRA_UNITS[name]
            keys["bench." * (name == "pressure_zero") + name] = f"{value * factor:.6g} {unit}"
    with warnings.catch_warnings(
        action="ignore"
    ):  # At a pitch of a right angle, any split of roll and yaw will do.
        rpy = Rotation.from_matrix(model.rotation).as_euler("xyz")
    keys["bench.origin"] = [f"{1e3 * part:z.4f} mm" for part in model.origin]
    keys["bench.rpy"] = [f"{math.degrees(angle):z.4f} deg" for angle in rpy]
    keys["estimator.position_error"] = (
        f"{1e3 * min(calibration.held_out_rms_error / math.sqrt(3), 1.0):.2g} mm"
    )
    return {f"bellows.{key}": value for key, value in keys.items()}
