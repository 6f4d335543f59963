"""Fits a force law to a muscle's bench measurements, by least squares, once outliers are set aside."""

import math
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import yaml
from scipy.optimize import approx_fprime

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
    gauge_problems,
    hysteresis,
    read_bench,
    tare_problems,
    with_slips,
)
from bathypod.fitting.muscle_family import USUAL_BRAID_ANGLE, Family, predicted, simplest_fit
from bathypod.fitting.table import WILD, Data, Table, are_few, left_out
from bathypod.muscle.laws import LAWS, goes_slack, muscle_record
from bathypod.settings.muscles import NEUTRAL_BRAID_ANGLE, Law, MuscleType
from bathypod.settings.section import validate

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# These three are shares of the peak force.
_MAX_ERROR = 0.1
"""A fit that misses by more, or is less sure than this of a force within the data's range, is refused."""
_LEAST_OUTLIER = 0.04
_LEAST_NOISE = 0.002

_OUTLIER_DEVIATIONS = 5.0
_SCREENED_SAMPLES = 2000
_MAX_DIAMETER_DEVIATION = 0.25
_UNITS = {
    "diameter": ("mm", 1e-3),
    "braid_angle": ("deg", math.pi / 180),
    "max_pressure": ("kPa", 1e3),
    **dict.fromkeys(("force_offset", "elastic_linear", "elastic_quadratic"), ("N", 1.0)),
    "elastic_knee": ("%", 0.01),
    "braid_factor": ("%", 0.01),
    **dict.fromkeys(("end_force_length", "end_stroke_length"), ("mm", 1e-3)),
    "hysteresis": ("%", 0.01),
}


@dataclass(frozen=True, eq=False)
class MuscleFit(SettingsFit):
    """A muscle type from bench data. Its `rms_error` is that of the type as it is written, on the taut samples."""

    muscle_type: MuscleType
    peak_force: float
    hysteresis: float | None
    """How much harder it pulls while venting or lengthening than while filling or shortening, all else alike."""
    samples: int
    slack_samples: int
    incomplete_rows: int
    """How many of the rows that were left out could not be read, or could not be right."""
    data: Table = field(repr=False)
    """The rows that were fitted."""
    taut: Mask = field(repr=False)

    def figure(self) -> "Figure":
        """Draw the measured forces against the fitted law."""
        from bathypod.views.fits import muscle_figure

        fitted = predicted(self.muscle_type, self.data)
        return muscle_figure(self.muscle_type, self.data.columns, fitted, self.taut)


def fit_muscle(
    data: Data,
    rest_length: float | Quantities,
    *,
    length: Quantities = (),
    columns: str | None = None,
    law: Law = "schulte",
    name: str = "fitted",
    slack_force: float | None = None,
    braid_angle: float | None = None,
    diameter: float | None = None,
    max_pressure: float | None = None,
) -> MuscleFit:
    """Fit a force law to a muscle's force, pressure and length, as `bathypod fit` does with the same options.

    `data` is a file, or columns by name such as `{"force": ..., "pressure (kPa)": ...}`, or a list of either.
    With a `rest_length` for each, they are muscles of one type, and the fit also finds what their ends take.
    It raises InputError if the law does not explain the data, or the data does not determine the law's forces.
    """
    rest_lengths = parse_list(0.0 if rest_length is None else rest_length, "m", "--rest-length")
    if min(rest_lengths, default=0.0) <= 0:
        raise InputError("--rest-length must be above zero")
    diameter = checked(diameter, "m", "--diameter", lambda x: 1e-4 <= x <= 0.5, "from 0.1 to 500 mm")
    if diameter and braid_angle:
        raise InputError("give --diameter or --braid-angle, not both: the force sets the other")
    slack_force = checked(slack_force, "N", "--slack-force", math.isfinite, "a force")
    angles = "between 0.6 and 54.7 deg; give its unit, as in '20 deg'"
    angle = checked(braid_angle, "rad", "--braid-angle", lambda x: 0.01 < x < NEUTRAL_BRAID_ANGLE, angles)
    ratings = "above zero, and at most 100 MPa"
    rating = checked(max_pressure, "Pa", "--max-pressure", lambda x: 0 < x <= 1e8, ratings)
    if law not in LAWS:
        raise InputError(f"--law {law}: {suggest(str(law), LAWS)}")
    read = read_bench(data, rest_lengths, parse_list(length, "m", "--length"), columns)
    bench, slack = _screened(read, slack_force)
    bench, peak, taut = with_slips(bench), float(bench["force"].max()), bench["force"] > slack
    check_enough(bench, taut)

    has_loop = hysteresis(bench, taut, bench["force"]) is not None
    rating = rating or bench["pressure"][taut].max()
    family = Family(bench, slack, law, rating, angle, diameter, has_friction=has_loop)
    family, unknowns = simplest_fit(family, _LEAST_NOISE)
    entry, muscle_type = _rounded(family.member(unknowns))
    errors = bench["force"] - predicted(muscle_type, bench)
    if (rms_error := rms(errors[taut])) > min(_MAX_ERROR * peak, 0.6 * bench["force"][taut].std()):
        raise InputError(
            f"the law does not explain this data: the best fit misses by {rms_error:.3g} N RMS, "
            f"{rms_error / peak:.0%} of the peak, most at {bench.place(np.abs(errors).argmax())}. "
            "Check the columns, the lengths, and that the load cell reads zero on a slack muscle"
        )
    midway = predicted(muscle_type.model_copy(update={"hysteresis": 0.0}), bench)
    gap, style = (
        hysteresis(bench, taut, bench["force"] - midway),
        None if muscle_type.max_contraction else False,
    )
    doubts = _doubts(family, unknowns, max(rms_error / peak, _LEAST_NOISE))
    return MuscleFit(
        problems=gauge_problems(bench) + doubts + tare_problems(bench),
        rms_error=rms_error,
        left_out=bench.left_out,
        yaml=yaml.safe_dump(
            {"muscle_types": {name: entry}}, sort_keys=False, allow_unicode=True, default_flow_style=style
        ),
        remarks=_remarks(family, errors, gap),
        muscle_type=muscle_type,
        peak_force=peak,
        hysteresis=gap,
        samples=int(taut.sum()),
        slack_samples=int((~taut).sum()),
        incomplete_rows=sum(len(rows.lines) for rows in read.left_out),
        data=bench,
        taut=taut,
    )


def _remarks(family: Family, errors: Array, gap: float | None) -> list[str]:
    def size(newtons: float, rows: Mask) -> str:
        return f"{newtons:.3g} N, {100 * newtons / bench['force'][rows].max():.1f} % of the peak"

    bench, taut = family.bench, family.taut
    percent, rests = 100 * bench["contraction"][taut], np.unique(bench["rest_length"][taut])
    loop = "unknown, since no file goes both up and down"
    if gap is not None:
        loop = f"{size(gap, taut)} (venting less filling)"
    each = {rest: taut & (bench["rest_length"] == rest) for rest in rests if len(rests) > 1}
    ends = "A shorter muscle is weaker than this type says. Fit several rest lengths together to find by how much."
    return [
        f"Fitted to {len(bench)} rows: {taut.sum()} taut and {(~taut).sum()} slack.",
        f"The taut ones span contractions from {percent.min():.1f} to {percent.max():.1f} %.",
        f"Peak force: {bench['force'].max():.4g} N",
        f"RMS error:  {size(rms(errors[taut]), taut)}",
        *(f"  at {1e3 * rest:.4g} mm: {size(rms(errors[rows]), rows)}" for rest, rows in each.items()),
        f"Hysteresis: {loop}",
        *([] if "end_force_length" in family.unknowns else [ends]),
    ]


def _screened(read: Table, slack_force: float | None) -> tuple[Table, float]:
    """Return the rows without their outliers, and the force up to which one of them is slack."""
    check_signs(read)
    outliers = _outliers(read, slack_force)
    bench = read.without(outliers, WILD)
    slack = _slack_force(bench, slack_force)
    if not are_few(outliers[outliers | (read["force"] > slack)]):
        named = "; ".join(map(str, left_out(read.places[outliers], WILD)))
        raise InputError(
            f"{outliers.sum()} rows disagree with the other {len(bench)}, which is too many to leave out. "
            f"Check that all are of one type of muscle, in the same units: {named}"
        )
    return bench, slack


def _slack_force(bench: Table, given: float | None) -> float:
    return SLACK_SHARE * float(bench["force"].max()) if given is None else given


def _outliers(bench: Table, slack_force: float | None) -> Mask:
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
        family = Family(kept.rows(sample), slack, "schulte", rating)
        errors = np.abs(family.errors(family.member(family.best(robust=True).x), bench))
        deviation = 0.01 * peak if taut.sum() < 2 * MIN_SAMPLES else 1.48 * np.median(errors[~outliers][taut])
        found = errors > max(_OUTLIER_DEVIATIONS * min(deviation, _MAX_ERROR * peak), _LEAST_OUTLIER * peak)
        if (found == outliers).all() or found.all():
            break
        outliers = found
    return outliers


def _doubts(family: Family, unknowns: Array, noise: float) -> list[Problem]:
    """Refuse a fit that is unsure of its forces, and name what else is in doubt. `noise` is a share of the peak."""
    taut = family.bench.rows(family.taut)
    spans = (
        np.linspace(taut[name].min(), taut[name].max(), 3)
        for name in ("rest_length", "contraction", "pressure")
    )
    rests, contractions, pressures = (grid.ravel() for grid in np.meshgrid(*spans))
    lengths = rests * (1 - contractions)
    grid = replace(
        taut, columns={"rest_length": rests, "length": lengths, "pressure": pressures, "slip": 0 * rests}
    )

    def answers(unknowns: Array) -> Array:
        kind = family.member(unknowns)
        return np.append(predicted(kind, grid) / family.units["force"], math.log(kind.diameter))

    slopes, effects = approx_fprime(unknowns, family.residuals), approx_fprime(unknowns, answers)
    *forces, diameter = deviations(slopes / noise, 100.0, effects)
    if max(forces) > _MAX_ERROR:
        worst = np.argmax(forces)
        raise InputError(
            f"the data does not determine the force at {1e3 * lengths[worst]:.4g} mm and "
            f"{pressures[worst] / 1e3:.3g} kPa; measure several pressures at each of several lengths"
        )
    problems = family.on_bounds(unknowns)
    if diameter > _MAX_DIAMETER_DEVIATION and not problems and "braid_angle" in family.unknowns:
        problems.append("The data does not determine the braid's angle")
    if family.has_knee and not (family.angle or family.diameter):
        problems.append(f"The braid's angle is taken to be {math.degrees(USUAL_BRAID_ANGLE):.0f} deg")
    code, advice = "uncertain_contraction", "measure more lengths"
    if family.law == "schulte":
        code = "uncertain_braid_angle"
        advice = "so the diameter, which sets the air that it uses, is not to be trusted. Give --diameter"
    return [Problem(code, f"{problem}; {advice}.") for problem in problems]


def _rounded(fitted: MuscleType) -> tuple[dict[str, Any], MuscleType]:
    """Return the type as it is written and as that is read. Rounding must not keep it from going slack."""
    for _ in range(1000):
        entry = _written(fitted)
        muscle_type = validate(MuscleType, entry, "the fitted type")
        if goes_slack(muscle_record(muscle_type, 1.0)):
            return entry, muscle_type
        fitted = fitted.model_copy(update={"elastic_quadratic": 0.998 * fitted.elastic_quadratic})
    raise InputError("the data does not say where the force ends; measure the muscle at shorter lengths")


def _written(kind: MuscleType) -> dict[str, Any]:
    entry: dict[str, Any] = {"law": kind.law}
    for key, (unit, size) in _UNITS.items():
        if key in kind.model_fields_set:
            entry[key] = f"{round(getattr(kind, key) / size, 4) + 0.0:.5g} {unit}"
    table = [[f"{p / 1e3:g} kPa", round(float(most), 4)] for p, most in kind.max_contraction]
    return entry | ({"max_contraction": table} if table else {})
