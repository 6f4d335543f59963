"""Fits a force law to a muscle's bench measurements, by least squares, once outliers are set aside."""

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import yaml
from scipy.optimize import approx_fprime, least_squares

from bathypod.base.arguments import Quantities, checked, parse_list
from bathypod.base.errors import InputError, suggest
from bathypod.base.problems import Problem
from bathypod.base.records import Array, Mask
from bathypod.fitting.estimates import SettingsFit, deviations, rms
from bathypod.fitting.muscle_bench import (
    MIN_SAMPLES,
    SLACK_SHARE,
    check_enough,
    check_signs,
    hysteresis,
    read_bench,
    tare_problems,
)
from bathypod.fitting.table import WILD, Data, Table, are_few, left_out
from bathypod.muscle.laws import LAWS, Muscle, goes_slack, least_force, muscle_record, tensions
from bathypod.settings.muscles import NEUTRAL_BRAID_ANGLE, Law, MuscleType
from bathypod.settings.section import validate

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# These four are shares of the peak force.
_MAX_ERROR = 0.1
"""A fit that misses by more, or is less sure than this of a force within the data's range, is refused."""
_ROBUST_SCALE = 0.05
"""In the search for outliers, an error past this counts for less and less."""
_LEAST_OUTLIER = 0.04
_LEAST_NOISE = 0.002

_OUTLIER_DEVIATIONS = 5.0
_SCREENED_SAMPLES = 2000
_MAX_DIAMETER_DEVIATION = 0.25
_BRAID_ANGLES = (math.radians(15), math.radians(45))
_USUAL_BRAID_ANGLE = math.radians(20)
_TABLE_ROWS = 4
_ELASTIC = "force_offset", "elastic_linear", "elastic_quadratic"
_UNITS = {"diameter": ("mm", 1e-3), "braid_angle": ("deg", math.pi / 180), "max_pressure": ("kPa", 1e3)}


@dataclass(frozen=True, eq=False)
class MuscleFit(SettingsFit):
    """A muscle type from bench data. Its `rms_error` is that of the type as it is written, on the taut samples."""

    muscle_type: MuscleType
    peak_force: float
    hysteresis: float | None
    """How much harder it pulls while venting than while filling, at like pressure and length."""
    samples: int
    slack_samples: int
    incomplete_rows: int
    """How many of the rows that were left out could not be read, or could not be right."""
    muscle: Muscle = field(repr=False)
    data: Table = field(repr=False)
    """The rows that were fitted."""
    taut: Mask = field(repr=False)

    def figure(self) -> "Figure":
        """Draw the measured forces against the fitted law."""
        from bathypod.views.fits import muscle_figure

        data = self.data
        return muscle_figure(self.muscle, data["length"], data["pressure"], data["force"], self.taut)


def fit_muscle(
    data: Data,
    rest_length: float,
    *,
    length: Quantities = (),
    columns: str | None = None,
    law: Law = "schulte",
    name: str = "fitted",
    slack_force: float | None = None,
    braid_angle: float | None = None,
    max_pressure: float | None = None,
) -> MuscleFit:
    """Fit a force law to a muscle's force, pressure and length, as `bathypod fit` does with the same options.

    `data` is a file, or columns by name such as `{"force": ..., "pressure (kPa)": ...}`, or a list of either.
    It raises InputError if the law does not explain the data, or the data does not determine the law's forces.
    """
    rest_length = checked(rest_length or 0.0, "m", "--rest-length", lambda x: x > 0, "above zero")
    slack_force = checked(slack_force, "N", "--slack-force", math.isfinite, "a force")
    angles = "between 0.6 and 54.7 deg; give its unit, as in '20 deg'"
    angle = checked(braid_angle, "rad", "--braid-angle", lambda x: 0.01 < x < NEUTRAL_BRAID_ANGLE, angles)
    ratings = "above zero, and at most 100 MPa"
    rating = checked(max_pressure, "Pa", "--max-pressure", lambda x: 0 < x <= 1e8, ratings)
    if law not in LAWS:
        raise InputError(f"--law {law}: {suggest(str(law), LAWS)}")
    read = read_bench(data, rest_length, parse_list(length, "m", "--length"), columns)
    bench, slack = _screened(read, rest_length, slack_force)
    peak, taut = float(bench["force"].max()), bench["force"] > slack
    check_enough(bench, taut)

    family = _Family(bench, rest_length, slack, law, angle, rating or bench["pressure"][taut].max())
    unknowns = family.best()
    entry, muscle_type = _rounded(family.member(unknowns), rest_length)
    muscle = muscle_record(muscle_type, rest_length)
    errors = bench["force"] - tensions(muscle, bench["length"], bench["pressure"])[0]
    if (rms_error := rms(errors[taut])) > min(_MAX_ERROR * peak, 0.6 * bench["force"][taut].std()):
        raise InputError(
            f"the law does not explain this data: the best fit misses by {rms_error:.3g} N RMS, "
            f"{rms_error / peak:.0%} of the peak, most at {bench.place(np.abs(errors).argmax())}. "
            "Check the columns, the lengths, and that the load cell reads zero on a slack muscle"
        )
    gap, style = hysteresis(bench, taut, errors), None if muscle_type.max_contraction else False
    return MuscleFit(
        problems=_doubts(family, unknowns, max(rms_error / peak, _LEAST_NOISE)) + tare_problems(bench),
        rms_error=rms_error,
        left_out=bench.left_out,
        yaml=yaml.safe_dump(
            {"muscle_types": {name: entry}}, sort_keys=False, allow_unicode=True, default_flow_style=style
        ),
        remarks=_remarks(bench, taut, rms_error, gap),
        muscle_type=muscle_type,
        peak_force=peak,
        hysteresis=gap,
        samples=int(taut.sum()),
        slack_samples=int((~taut).sum()),
        incomplete_rows=sum(len(rows.lines) for rows in read.left_out),
        muscle=muscle,
        data=bench,
        taut=taut,
    )


def _remarks(bench: Table, taut: Mask, rms_error: float, gap: float | None) -> list[str]:
    def size(newtons: float) -> str:
        return f"{newtons:.3g} N, {100 * newtons / peak:.1f} % of the peak"

    peak, percent = bench["force"].max(), 100 * bench["contraction"][taut]
    loop = "unknown, since no file both fills and vents"
    if gap is not None:
        loop = f"{size(gap)} (venting less filling)"
    return [
        f"Fitted to {len(bench)} rows: {taut.sum()} taut and {(~taut).sum()} slack.",
        f"The taut ones span contractions from {percent.min():.1f} to {percent.max():.1f} %.",
        f"Peak force: {peak:.4g} N",
        f"RMS error:  {size(rms_error)}",
        f"Hysteresis: {loop}",
    ]


class _Family:
    """The muscle types that the data can tell apart, each given by unknowns of about unit size.

    The first unknown is the blocked force per pascal. It sets the diameter, given the braid's angle.
    """

    def __init__(
        self, bench: Table, rest_length: float, slack: float, law: Law, angle: float | None, rating: float
    ) -> None:
        self.bench, self.slack, self.taut = bench, slack, bench["force"] > slack
        self.rest_length, self.law, self.max_pressure = rest_length, law, rating
        self.force = bench["force"].max()
        pressures, contractions = bench["pressure"][self.taut], bench["contraction"][self.taut]
        self.area = self.force / np.quantile(pressures[pressures > 0], 0.8)
        self.angle = angle or (_USUAL_BRAID_ANGLE if law == "spring" else None)
        if law == "spring":
            # Only a contracted muscle says where the force ends.
            telling = pressures[np.abs(contractions) > 0.2 * np.abs(contractions).max()]
            knots = [float(f"{p:.2g}") for p in np.quantile(telling, np.linspace(0, 1, _TABLE_ROWS))]
            self.knots = np.unique([knot for knot in knots if knot >= 100])
            limits = [(0.01, 0.9)] * len(self.knots)
            self.starts = [np.r_[1.0, np.full(len(self.knots), most)] for most in (0.15, 0.35)]
        else:
            self.curved = len(np.unique(np.round(contractions / (np.ptp(contractions) or 1.0) * 8))) > 2
            limits = [_BRAID_ANGLES, (-10.0, 0.0), (0.0, 1e3), (0.0, 1e4)]
            self.starts = [np.array([1.0, 0.4, -0.01, tube, 0.1]) for tube in (0.1, 5.0)]
        self.bounds = np.array([(1e-3, 1e3), *limits]).T

    def best(self, robust: bool = False) -> Array:
        """Find the best unknowns. A robust fit may be scaled by an outlier, so it also starts from weaker muscles."""
        options = {"loss": "cauchy", "f_scale": _ROBUST_SCALE, "ftol": 1e-4} if robust else {}
        weaker = [self.starts[0] * [share, 1, share, share, share] for share in (0.3, 0.01)] if robust else []
        results = (
            least_squares(self.residuals, start, bounds=self.bounds, max_nfev=60, **options)
            for start in (*self.starts, *weaker)
        )
        return min(results, key=lambda result: result.cost).x

    def muscle(self, unknowns: Array) -> Muscle:
        """Return the bench's muscle, if it were of this member's type."""
        return muscle_record(self.member(unknowns), self.rest_length)

    def errors(self, muscle: Muscle, bench: Table) -> Array:
        """Return each row's error. A slack row says only that the force is at most `slack`, whatever was read."""
        taut = bench["force"] > self.slack
        target = np.where(taut, bench["force"], max(self.slack, 0.0))
        errors = tensions(muscle, bench["length"], bench["pressure"])[0] - target
        return np.where(taut | (errors > 0), errors, 0.0)

    def residuals(self, unknowns: Array) -> Array:
        """Return the errors as shares of the peak, and a penalty on a law that never goes slack."""
        muscle = self.muscle(unknowns)
        never_slack = 10 * math.sqrt(len(self.taut)) * least_force(muscle, self.max_pressure)
        return np.append(self.errors(muscle, self.bench), never_slack) / self.force

    def on_bounds(self, unknowns: Array) -> list[str]:
        """Name the unknowns that the search's limits set, and not the data. An elastic term of zero is an answer."""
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
        """Return the type that these unknowns stand for."""
        angle = self.angle or unknowns[1]
        braid_area = unknowns[0] * self.area / (3 * math.cos(angle) ** 2 - 1)
        diameter = 2 * math.sin(angle) * math.sqrt(braid_area / math.pi)
        own: dict[str, Any]
        if self.law == "spring":
            own = {"max_contraction": tuple(zip(self.knots, unknowns[1:], strict=True))}
        else:
            own = dict(zip(_ELASTIC, self.force * unknowns[2:] * (1, 1, self.curved), strict=True))
        return MuscleType.model_construct(
            law=self.law, diameter=diameter, braid_angle=angle, max_pressure=self.max_pressure, **own
        )


def _screened(read: Table, rest_length: float, slack_force: float | None) -> tuple[Table, float]:
    """Return the rows without their outliers, and the force up to which one of them is slack."""
    check_signs(read)
    outliers = _outliers(read, rest_length, slack_force)
    bench = read.without(outliers, WILD)
    slack = _slack_force(bench, slack_force)
    if not are_few(outliers[outliers | (read["force"] > slack)]):
        named = "; ".join(map(str, left_out(read.places[outliers], WILD)))
        raise InputError(
            f"{outliers.sum()} rows disagree with the other {len(bench)}, which is too many to leave out. "
            f"Check that all are of one muscle, in the same units: {named}"
        )
    return bench, slack


def _slack_force(bench: Table, given: float | None) -> float:
    return SLACK_SHARE * float(bench["force"].max()) if given is None else given


def _outliers(bench: Table, rest_length: float, slack_force: float | None) -> Mask:
    """Find the rows that are far from a fit that gives little weight to large errors.

    Each round judges all rows afresh, at the scale of those that the last one kept, so a huge spike hides no
    lesser one. The law is always Schulte's, since a spring's table could bend to meet a stray pressure.
    """
    outliers = np.zeros(len(bench), bool)
    for _ in range(8):
        kept = bench.rows(~outliers)
        slack, peak = _slack_force(kept, slack_force), kept["force"].max()
        taut = kept["force"] > slack
        if not (kept["pressure"][taut] > 0).any():
            break
        sample = np.random.default_rng(0).permutation(len(taut))
        sample = np.r_[sample[taut[sample]][:_SCREENED_SAMPLES], sample[~taut[sample]][:_SCREENED_SAMPLES]]
        rating = np.quantile(kept["pressure"], 0.8)
        family = _Family(kept.rows(sample), rest_length, slack, "schulte", None, rating)
        errors = np.abs(family.errors(family.muscle(family.best(robust=True)), bench))
        deviation = 0.01 * peak if taut.sum() < 2 * MIN_SAMPLES else 1.48 * np.median(errors[~outliers][taut])
        found = errors > max(_OUTLIER_DEVIATIONS * min(deviation, _MAX_ERROR * peak), _LEAST_OUTLIER * peak)
        if (found == outliers).all() or found.all():
            break
        outliers = found
    return outliers


def _doubts(family: _Family, unknowns: Array, noise: float) -> list[Problem]:
    """Refuse a fit that is unsure of its forces, and name what else is in doubt. `noise` is a share of the peak."""
    taut = family.bench.rows(family.taut)
    spans = (np.linspace(taut[name].min(), taut[name].max(), 3) for name in ("length", "pressure"))
    lengths, pressures = (grid.ravel() for grid in np.meshgrid(*spans))

    def answers(unknowns: Array) -> Array:
        forces = tensions(family.muscle(unknowns), lengths, pressures)[0]
        return np.append(forces / family.force, math.log(family.member(unknowns).diameter))

    slopes, effects = approx_fprime(unknowns, family.residuals), approx_fprime(unknowns, answers)
    *forces, diameter = deviations(slopes / noise, 100.0, effects)
    if max(forces) > _MAX_ERROR:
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
    code = "uncertain_contraction" if family.law == "spring" else "uncertain_braid_angle"
    return [Problem(code, f"{problem}; {advice}.") for problem in problems]


def _rounded(fitted: MuscleType, rest_length: float) -> tuple[dict[str, Any], MuscleType]:
    """Return the type as it is written and as that is read. Rounding must not keep it from going slack."""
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
        table = [[f"{p / 1e3:g} kPa", round(float(most), 4)] for p, most in kind.max_contraction]
        return entry | {"max_contraction": table}
    return entry | {key: f"{round(getattr(kind, key), 4) + 0.0:.5g} N" for key in _ELASTIC}
