"""Fits a force law to a muscle's bench measurements, by least squares."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import yaml
from scipy.optimize import least_squares

from bathypod.errors import InputError
from bathypod.fitting.muscle_bench import MuscleBench
from bathypod.fitting.muscle_family import Family
from bathypod.muscle.laws import goes_slack, least_force, tensions
from bathypod.muscle.record import muscle_record
from bathypod.settings.muscles import NEUTRAL_BRAID_ANGLE, Law, MuscleType
from bathypod.settings.validation import validate
from bathypod.vectors import Array, Mask

SLACK_SHARE = 0.02
"""Of the peak force. A load cell's noise and drift hide anything less."""

_MIN_SAMPLES = 8
_UNITS = {"diameter": ("mm", 1e-3), "braid_angle": ("deg", math.pi / 180), "max_pressure": ("kPa", 1e3)}


@dataclass(frozen=True)
class MuscleFit:
    """The errors are those of the type as it is written, rounding included, on the taut samples."""

    entry: dict[str, Any]
    """The type, as a file gives it."""
    muscle_type: MuscleType
    predicted: Array
    taut: Mask
    rms_error: float
    peak_force: float
    hysteresis: float | None
    """How much harder it pulls while venting than while filling, at like pressure and length."""

    def as_yaml(self, name: str) -> str:
        style = None if self.muscle_type.max_contraction else False
        document = {"muscle_types": {name: self.entry}}
        return yaml.safe_dump(document, sort_keys=False, allow_unicode=True, default_flow_style=style)


def fit_muscle(
    bench: MuscleBench,
    law: Law = "schulte",
    slack_force: float | None = None,
    braid_angle: float | None = None,
    max_pressure: float | None = None,
) -> MuscleFit:
    """A slack sample says only that the force is at most `slack_force`, whatever the load cell read."""
    peak = float(bench.forces.max())
    slack_force = SLACK_SHARE * peak if slack_force is None else slack_force
    taut = bench.forces > slack_force
    _check_enough(bench, taut)
    if braid_angle is not None and not 0.01 < braid_angle < NEUTRAL_BRAID_ANGLE:
        raise InputError("--braid-angle must lie between 0.6 and 54.7 deg; give its unit, as in '20 deg'")
    if max_pressure is not None and not 0 < max_pressure <= 1e8:
        raise InputError("--max-pressure must be above zero, and at most 100 MPa")
    family = Family(bench, taut, law, braid_angle, max_pressure or bench.pressures.max())
    target = np.where(taut, bench.forces, max(slack_force, 0.0))

    def residuals(unknowns: Array) -> Array:
        muscle = muscle_record(family.member(unknowns), bench.rest_length)
        errors = tensions(muscle, bench.lengths, bench.pressures)[0] - target
        never_slack = 10 * math.sqrt(len(target)) * least_force(muscle, family.max_pressure)
        return np.append(np.where(taut | (errors > 0), errors, 0.0), never_slack) / peak

    best = min(
        (least_squares(residuals, start, bounds=family.bounds, max_nfev=60) for start in family.starts),
        key=lambda result: result.cost,
    )
    fitted = family.member(best.x)
    while True:
        entry = _written(fitted)
        muscle_type = validate(MuscleType, entry, "the fitted type")
        muscle = muscle_record(muscle_type, bench.rest_length)
        if not muscle_type.elastic_quadratic or goes_slack(muscle):
            break
        fitted = fitted.model_copy(update={"elastic_quadratic": 0.998 * fitted.elastic_quadratic})
    predicted = tensions(muscle, bench.lengths, bench.pressures)[0]
    errors = bench.forces - predicted
    rms_error = math.sqrt(np.mean(errors[taut] ** 2))
    return MuscleFit(entry, muscle_type, predicted, taut, rms_error, peak, _hysteresis(bench, taut, errors))


def _check_enough(bench: MuscleBench, taut: Mask) -> None:
    if bench.forces.max() <= max(-bench.forces.min(), 0):
        raise InputError("the forces are mostly negative or zero, but a pull must be positive")
    if taut.sum() < _MIN_SAMPLES:
        raise InputError(f"only {taut.sum()} samples are taut, and a fit needs {_MIN_SAMPLES}")
    if bench.pressures[taut].max() < 1e3:
        raise InputError("the pressure stays under 1 kPa while the muscle pulls; check its unit")
    if np.ptp(bench.contractions[taut]) < 0.005:
        raise InputError(
            "the muscle pulls at only one length, which says nothing of its stiffness; add another"
        )
    if np.ptp(bench.pressures[taut]) < 0.1 * bench.pressures[taut].max():
        raise InputError("the muscle pulls at only one pressure, which says nothing of others; add another")


def _hysteresis(bench: MuscleBench, taut: Mask, errors: Array) -> float | None:
    """The mean gap between the two branches, over the cells of pressure and length that both visit."""
    cells = np.round(12 * bench.pressures / bench.pressures.max()) + 100 * np.round(100 * bench.contractions)
    filling, venting = taut & (bench.trends > 0), taut & (bench.trends < 0)
    gaps = [
        errors[venting & (cells == cell)].mean() - errors[filling & (cells == cell)].mean()
        for cell in np.intersect1d(cells[filling], cells[venting])
    ]
    return float(np.mean(gaps)) if gaps else None


def _written(kind: MuscleType) -> dict[str, Any]:
    entry: dict[str, Any] = {"law": kind.law}
    entry |= {key: f"{getattr(kind, key) / size:.5g} {unit}" for key, (unit, size) in _UNITS.items()}
    if kind.law == "spring":
        return entry | {
            "max_contraction": [[f"{p / 1e3:g} kPa", round(float(e), 4)] for p, e in kind.max_contraction]
        }
    for key in ("force_offset", "elastic_linear", "elastic_quadratic"):
        entry[key] = f"{round(getattr(kind, key), 4) + 0.0:.5g} N"
    return entry
