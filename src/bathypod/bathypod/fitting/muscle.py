"""Fits a force law to a muscle's bench measurements, by least squares, once wild rows are set aside."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import yaml
from scipy.optimize import approx_fprime, least_squares
from scipy.stats import rankdata

from bathypod.base.errors import InputError
from bathypod.base.records import Array, Mask
from bathypod.fitting.left_out import WILD, LeftOut, are_few, left_out, place_name
from bathypod.fitting.muscle_bench import MuscleBench
from bathypod.muscle.laws import goes_slack, least_force, muscle_record, tensions
from bathypod.settings.muscles import NEUTRAL_BRAID_ANGLE, Law, MuscleType
from bathypod.settings.section import validate

_BRAID_ANGLES = (math.radians(15), math.radians(45))
_USUAL_BRAID_ANGLE = math.radians(20)
_TABLE_ROWS = 4
_ROBUST_SCALE = 0.05
"""The share of the peak force past which an error counts for less and less."""


class Family:
    """The types that the data can tell apart, by unknowns of about unit size.

    The first unknown is the blocked force per pascal. It sets the diameter, given the braid's angle.
    """

    def __init__(
        self, bench: MuscleBench, slack: float, law: Law, angle: float | None, rating: float
    ) -> None:
        self.bench, self.slack, self.taut = bench, slack, bench.forces > slack
        self.law, self.max_pressure, self.force = law, rating, bench.forces.max()
        pressures, contractions = bench.pressures[self.taut], bench.contractions[self.taut]
        self.area = self.force / np.quantile(pressures[pressures > 0], 0.8)
        self.angle = angle or (_USUAL_BRAID_ANGLE if law == "spring" else None)
        if law == "spring":
            # Only a contracted muscle says where the force ends.
            telling = pressures[np.abs(contractions) > 0.2 * np.abs(contractions).max()]
            self.knots = np.unique(
                [float(f"{p:.2g}") for p in np.quantile(telling, np.linspace(0, 1, _TABLE_ROWS))]
            )
            self.knots = self.knots[self.knots >= 100]
            limits = [(0.01, 0.9)] * len(self.knots)
            self.starts = [np.r_[1.0, np.full(len(self.knots), most)] for most in (0.15, 0.35)]
        else:
            self.curved = len(np.unique(np.round(contractions / (np.ptp(contractions) or 1.0) * 8))) > 2
            limits = [_BRAID_ANGLES, (-10.0, 0.0), (0.0, 1e3), (0.0, 1e4)]
            self.starts = [np.array([1.0, 0.4, -0.01, tube, 0.1]) for tube in (0.1, 5.0)]
        self.bounds = np.array([(1e-3, 1e3), *limits]).T

    def best(self, robust: bool = False) -> Array:
        """A robust fit may be scaled by a wild force, so it also starts from weaker muscles."""
        options = {"loss": "cauchy", "f_scale": _ROBUST_SCALE, "ftol": 1e-4} if robust else {}
        weaker = [self.starts[0] * [share, 1, share, share, share] for share in (0.3, 0.01) if robust]
        results = (
            least_squares(self.residuals, start, bounds=self.bounds, max_nfev=60, **options)
            for start in (*self.starts, *weaker)
        )
        return min(results, key=lambda result: result.cost).x

    def errors(self, unknowns: Array, bench: MuscleBench) -> Array:
        """A slack sample says only that the force is at most `slack`, whatever the load cell read."""
        muscle, taut = muscle_record(self.member(unknowns), bench.rest_length), bench.forces > self.slack
        target = np.where(taut, bench.forces, max(self.slack, 0.0))
        errors = tensions(muscle, bench.lengths, bench.pressures)[0] - target
        return np.where(taut | (errors > 0), errors, 0.0)

    def residuals(self, unknowns: Array) -> Array:
        """The errors as shares of the peak, and a penalty on a law that never goes slack."""
        muscle = muscle_record(self.member(unknowns), self.bench.rest_length)
        never_slack = 10 * math.sqrt(len(self.taut)) * least_force(muscle, self.max_pressure)
        return np.append(self.errors(unknowns, self.bench), never_slack) / self.force

    def on_bounds(self, unknowns: Array) -> list[str]:
        """Those that the search's limits set, in place of the data. An elastic term of zero is a true answer."""
        stopped = np.isclose(unknowns, self.bounds, rtol=5e-3).any(axis=0)
        if self.law == "spring":
            return [
                f"max_contraction at {knot / 1e3:g} kPa is on the limit of the search, {most:.2g}"
                for knot, most in zip(self.knots[stopped[1:]], unknowns[1:][stopped[1:]], strict=True)
            ]
        if stopped[1] and self.angle is None:
            return [f"The braid's angle is on the limit of the search, {math.degrees(unknowns[1]):.0f} deg"]
        return []

    def member(self, unknowns: Array) -> MuscleType:
        angle = self.angle or unknowns[1]
        diameter = (
            2
            * math.sin(angle)
            * math.sqrt(unknowns[0] * self.area / math.pi / (3 * math.cos(angle) ** 2 - 1))
        )
        own: dict[str, Any]
        if self.law == "spring":
            own = {"max_contraction": tuple(zip(self.knots, unknowns[1:], strict=True))}
        else:
            offset, linear, quadratic = self.force * unknowns[2:]
            own = {
                "force_offset": offset,
                "elastic_linear": linear,
                "elastic_quadratic": self.curved * quadratic,
            }
        return MuscleType.model_construct(
            law=self.law, diameter=diameter, braid_angle=angle, max_pressure=self.max_pressure, **own
        )


# Shares of the peak force.
SLACK_SHARE = 0.02
"""A load cell's noise and drift hide anything less."""
MAX_ERROR = 0.1
"""A fit that misses by more, or is less sure than this of a force within the data's range, is refused."""
_LEAST_WILD = 0.04
_LEAST_NOISE = 0.002

_WILD_DEVIATIONS = 5.0
_MAX_DIAMETER_DEVIATION = 0.25
_MIN_SAMPLES = 8
_SCREENED_SAMPLES = 2000
_UNITS = {"diameter": ("mm", 1e-3), "braid_angle": ("deg", math.pi / 180), "max_pressure": ("kPa", 1e3)}


@dataclass(frozen=True)
class MuscleFit:
    """The errors are those of the type as it is written, rounding included, on the taut samples."""

    entry: dict[str, Any]
    """The type, as a file gives it."""
    muscle_type: MuscleType
    bench: MuscleBench
    """The rows that were fitted."""
    wild: list[LeftOut]
    taut: Mask
    rms_error: float
    peak_force: float
    hysteresis: float | None
    """How much harder it pulls while venting than while filling, at like pressure and length."""
    problems: list[str]
    """What of the type cannot be trusted, although its forces fit."""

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
    """Raises InputError if the law does not explain the data, or the data does not determine its forces."""
    if braid_angle is not None and not 0.01 < braid_angle < NEUTRAL_BRAID_ANGLE:
        raise InputError("--braid-angle must lie between 0.6 and 54.7 deg; give its unit, as in '20 deg'")
    if max_pressure is not None and not 0 < max_pressure <= 1e8:
        raise InputError("--max-pressure must be above zero, and at most 100 MPa")
    _check_signs(bench)
    wild = _wild_rows(bench, slack_force)
    wild_places, bench = bench.places[wild], bench.rows(~wild)
    peak, slack_force = float(bench.forces.max()), _slack_force(bench, slack_force)
    taut = bench.forces > slack_force
    if not are_few(np.arange(taut.sum() + len(wild_places)) < len(wild_places)):
        raise InputError(
            f"{len(wild_places)} rows disagree with the other {len(taut)}, which is too many to leave out. "
            f"Check that all are of one muscle, in the same units: {'; '.join(map(str, left_out(wild_places, WILD)))}"
        )
    _check_enough(bench, taut)

    family = Family(bench, slack_force, law, braid_angle, max_pressure or bench.pressures[taut].max())
    unknowns = family.best()
    entry, muscle_type = _rounded(family.member(unknowns), bench.rest_length)
    muscle = muscle_record(muscle_type, bench.rest_length)
    errors = bench.forces - tensions(muscle, bench.lengths, bench.pressures)[0]
    rms_error = math.sqrt(np.mean(errors[taut] ** 2))
    if rms_error > min(MAX_ERROR * peak, 0.6 * bench.forces[taut].std()):
        raise InputError(
            f"the law does not explain this data: the best fit misses by {rms_error:.3g} N RMS, "
            f"{rms_error / peak:.0%} of the peak, most at {place_name(bench.places[np.abs(errors).argmax()])}. "
            "Check the columns, the lengths, and that the load cell reads zero on a slack muscle"
        )
    problems = _doubts(family, unknowns, max(rms_error / peak, _LEAST_NOISE)) + _tare_problem(bench)
    hysteresis = _hysteresis(bench, taut, errors)
    return MuscleFit(
        entry, muscle_type, bench, left_out(wild_places, WILD), taut, rms_error, peak, hysteresis, problems
    )


def _slack_force(bench: MuscleBench, given: float | None) -> float:
    return SLACK_SHARE * float(bench.forces.max()) if given is None else given


def _wild_rows(bench: MuscleBench, slack_force: float | None) -> Mask:
    """Those far from a fit that gives little weight to large errors.

    Each round judges all rows afresh, at the scale of those that the last one kept, so a huge spike hides no
    lesser one. The law is always Schulte's, since a spring's table could bend to meet a wild pressure.
    """
    wild = np.zeros(len(bench.forces), bool)
    for _ in range(8):
        kept = bench.rows(~wild)
        slack, peak = _slack_force(kept, slack_force), kept.forces.max()
        taut = kept.forces > slack
        if not (kept.pressures[taut] > 0).any():
            break
        sample = np.random.default_rng(0).permutation(len(taut))
        sample = np.r_[sample[taut[sample]][:_SCREENED_SAMPLES], sample[~taut[sample]][:_SCREENED_SAMPLES]]
        family = Family(kept.rows(sample), slack, "schulte", None, np.quantile(kept.pressures, 0.8))
        errors = np.abs(family.errors(family.best(robust=True), bench))
        deviation = 1.48 * np.median(errors[~wild][taut]) if taut.sum() >= 2 * _MIN_SAMPLES else 0.01 * peak
        before, wild = (
            wild,
            errors > max(_WILD_DEVIATIONS * min(deviation, MAX_ERROR * peak), _LEAST_WILD * peak),
        )
        if (wild == before).all() or wild.all():
            return before
    return wild


def _check_signs(bench: MuscleBench) -> None:
    low, high = np.quantile(bench.forces, [0.1, 0.98])
    if high <= max(-low, 0):
        raise InputError("the forces are mostly negative or zero, but a pull must be positive")
    ranks = rankdata([bench.forces, bench.pressures, bench.contractions.round(3)], axis=1).T
    ranks -= ranks.mean(axis=0)
    if np.linalg.lstsq(ranks[:, 1:], ranks[:, 0])[0][1] > 0.05:
        raise InputError(
            "the force rises as the muscle shortens, which no muscle's does. "
            "Check the lengths, and that a contraction is positive when the muscle is shorter than at rest"
        )


def _check_enough(bench: MuscleBench, taut: Mask) -> None:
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


def _doubts(family: Family, unknowns: Array, noise: float) -> list[str]:
    """By the linearised covariance of the unknowns. `noise` is a share of the peak."""
    bench, taut = family.bench, family.taut
    lengths, pressures = (
        grid.ravel()
        for grid in np.meshgrid(
            *(np.linspace(v.min(), v.max(), 3) for v in (bench.lengths[taut], bench.pressures[taut]))
        )
    )

    def answers(unknowns: Array) -> Array:
        kind = family.member(unknowns)
        forces = tensions(muscle_record(kind, bench.rest_length), lengths, pressures)[0]
        return np.append(forces / family.force, math.log(kind.diameter))

    slopes = approx_fprime(unknowns, family.residuals) / noise
    covariance = np.linalg.inv(slopes.T @ slopes + np.eye(len(unknowns)) / 100**2)
    effects = approx_fprime(unknowns, answers)
    *forces, diameter = np.sqrt(np.einsum("ij,jk,ik->i", effects, covariance, effects))
    if max(forces) > MAX_ERROR:
        worst = np.argmax(forces)
        raise InputError(
            f"the data does not determine the force at {1e3 * lengths[worst]:.4g} mm and "
            f"{pressures[worst] / 1e3:.3g} kPa; measure several pressures at each of several lengths"
        )
    problems = family.on_bounds(unknowns)
    if diameter > _MAX_DIAMETER_DEVIATION and not problems and family.angle is None:
        problems.append("The data does not determine the braid's angle")
    advice = "measure more lengths"
    if family.angle is None:
        advice = "so the diameter, which sets the air that it uses, is not to be trusted. Give --braid-angle"
    return [f"{problem}; {advice}." for problem in problems]


def _tare_problem(bench: MuscleBench) -> list[str]:
    """A muscle that is vented and shorter than at rest cannot pull."""
    vented = (bench.pressures < 0.05 * bench.pressures.max()) & (bench.contractions > 0.01)
    if vented.any() and abs(zero := np.median(bench.forces[vented])) > 1.5 * SLACK_SHARE * bench.forces.max():
        return [
            f"The load cell reads {zero:.3g} N on the slack muscle, so every force may be off by as much."
        ]
    return []


def _hysteresis(bench: MuscleBench, taut: Mask, errors: Array) -> float | None:
    """The mean gap between the two branches, over the cells of pressure and length that both visit."""
    cells = np.round(12 * bench.pressures / bench.pressures.max()) + 100 * np.round(100 * bench.contractions)
    trends = bench.trends
    filling, venting = taut & (trends > 0), taut & (trends < 0)
    gaps = [
        errors[venting & (cells == cell)].mean() - errors[filling & (cells == cell)].mean()
        for cell in np.intersect1d(cells[filling], cells[venting])
    ]
    return float(np.mean(gaps)) if gaps else None


def _rounded(fitted: MuscleType, rest_length: float) -> tuple[dict[str, Any], MuscleType]:
    """The type as it is written and as that is read. Rounding must not keep it from going slack."""
    while True:
        entry = _written(fitted)
        muscle_type = validate(MuscleType, entry, "the fitted type")
        if not muscle_type.elastic_quadratic or goes_slack(muscle_record(muscle_type, rest_length)):
            return entry, muscle_type
        fitted = fitted.model_copy(update={"elastic_quadratic": 0.998 * fitted.elastic_quadratic})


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
