"""Calibrates a bellows actuator on bench data, or scores a calibration on other data."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import permutations
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import yaml

from bathypod.base.arguments import Quantities, parse_list
from bathypod.base.errors import InputError
from bathypod.base.files import allow_update, refuse_input
from bathypod.base.problems import Problem
from bathypod.base.records import Array, Indices, Mask
from bathypod.base.results import Fact, Progress
from bathypod.base.vectors import matrix, roll_pitch_yaw
from bathypod.bellows.actuator import bellows_section
from bathypod.fitting.bellows_bench import EXTRAS, BenchModel, read_bench, tip_motion
from bathypod.fitting.bellows_fit import DETERMINED, Solution, full_fit, refit, rough_fit, turn_between
from bathypod.fitting.estimates import rms
from bathypod.fitting.table import WILD, Data, LeftOut, Table, are_few
from bathypod.robot.description import Robot, as_settings
from bathypod.settings.bellows import BellowsSettings
from bathypod.settings.model import Settings
from bathypod.settings.overrides import Overrides, apply_changes
from bathypod.settings.rewrite import rewrite
from bathypod.settings.yaml_text import read_yaml

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_STIFFNESSES = [f"{kind}_stiffness.{name}" for kind in ("axial", "bending") for name in "abc"]
_MIN_POSES = 8
_MAX_ROWS = 1000
"""A longer file is thinned to this many rows."""
_ROUGH_ROWS, _ROUGH_SECTIONS = 200, 100
_POSE_CELLS = 20
"""Rows count as one pose if each of their loads falls in the same twentieth of its range."""
_OUTLIER_MEDIANS = 6.0
_DOUBTFUL_TURN = 0.1
# These three are shares of the tip's motion.
_LEAST_OUTLIER = 0.05
_FAIR_ERROR = 0.08
_MAX_UNEXPLAINED = 0.2


@dataclass(frozen=True, eq=False)
class BellowsScore:
    """How well a bellows actuator's model predicts some measured positions of its tip."""

    problems: list[Problem]
    rms_error: float
    max_error: float
    scatter: float
    """The RMS error that is left once any shift of all the positions is taken off."""
    rows: int
    left_out: list[LeftOut]
    model: BenchModel = field(repr=False)
    data: Table = field(repr=False)
    misses: Array = field(repr=False)
    """(rows, 3): each measured position less the model's, in the base frame."""

    def figure(self) -> "Figure":
        """Draw the measured positions against the model's."""
        from bathypod.views.fits import bellows_figure

        return bellows_figure(self.data["pressures"], self.model.in_base(self.data), self.misses)

    def facts(self) -> Iterator[Fact]:
        """Give the lines of the command's summary."""
        yield "rows", str(self.rows)
        yield from (("left out", str(rows)) for rows in self.left_out)
        worst = self.data.place(np.linalg.norm(self.misses, axis=1).argmax())
        yield "error", f"{self._error(self.rms_error, self.max_error)} at {worst}"

    def _error(self, usual: float, worst: float) -> str:
        share = usual / self.model.actuator.length
        return f"{1e3 * usual:.3g} mm RMS, {share:.1%} of the length; worst {1e3 * worst:.3g} mm"


@dataclass(frozen=True, eq=False)
class BellowsFit(BellowsScore):
    """A calibrated bellows actuator. Stiffnesses are a whole bellows', with relative standard deviations.

    The held-out errors and the `scatter` are those of a fifth of the poses, by a second fit that did not see them.
    """

    axial_stiffness: Array
    bending_stiffness: Array
    axial_deviation: Array
    bending_deviation: Array
    total_bending_deviation: float
    axial_stiffening: float
    bending_stiffening: float
    wet_weight: float
    tip_length: float
    pressure_zero: float
    deviations: dict[str, float]
    """The standard deviation of each of those five that was fitted, in SI units."""
    undetermined: list[str]
    """What keeps the file's value."""
    tracker_shift: Array
    """Where the base was found in the tracker's frame, from where it was said to be."""
    tracker_rotation: Array
    held_out_rms_error: float
    held_out_max_error: float
    held_out_rows: int
    incomplete_rows: int
    """How many of the rows that were left out could not be read, or could not be right."""
    tracker_turn: float = field(repr=False)
    settings: Settings = field(repr=False)
    changes: dict[str, Any] = field(repr=False)
    """The new values of those settings, by dotted key."""

    @property
    def yaml(self) -> str:
        """The calibrated `bellows` section, as a file has it."""
        document = {"bellows": self._section()}
        return yaml.safe_dump(document, sort_keys=False, default_flow_style=None, width=110)

    def save(self, path: str | Path) -> None:
        """Save the calibrated file. If `path` is another robot's file, only its `bellows` section changes."""
        refuse_input(path := Path(path))
        allow_update(path)
        other = {}
        with suppress(InputError):  # There is no such file, or it holds no settings.
            other = read_yaml(path)
        if other.keys() - {"bellows", "format"} and not path.samefile(self.settings.source):
            mount = (other.get("bellows") or {}).get("mount")  # It stays where that robot carries it.
            rewrite(path, path, {"bellows": self._section() | ({"mount": mount} if mount else {})})
        else:
            rewrite(self.settings, path, self.changes, note="calibrated")

    def _section(self) -> dict[str, Any]:
        section = apply_changes(self.settings.document, self.changes)["bellows"]
        return {key: int(value) if str(value).isdecimal() else value for key, value in section.items()}

    def facts(self) -> Iterator[Fact]:
        """Give the lines of the command's summary."""
        values = [f"{value / 1e3:.4g} N/mm" for value in self.axial_stiffness]
        values += [f"{value * 1e3:.4g} N mm/rad" for value in self.bending_stiffness]
        spreads = [*self.axial_deviation, *self.bending_deviation]
        for name, value, deviation in zip(_STIFFNESSES, values, spreads, strict=True):
            found = f"{value} ± {100 * deviation:.2g} %, of the whole bellows"
            if name in self.undetermined:
                found = "not determined, so it keeps the file's value"
            elif f"{name.partition('_')[0]}_ratios" in self.undetermined:
                found = f"{value}, which is the file's share of the sum"
            yield name.replace("_stiffness.", " "), found
        total = "not determined; add rows with a sideways force (fx, fy)"
        if set(self.undetermined).isdisjoint(_STIFFNESSES[3:]):
            total = f"{1e3 * self.bending_stiffness.sum():.4g} N mm/rad ± {100 * self.total_bending_deviation:.2g} %"
        yield "bending, sum", total
        for name, (unit, factor) in EXTRAS.items():
            found = "the data calls for no change"
            if name in self.deviations:
                found = f"{getattr(self, name) * factor:.4g} ± {self.deviations[name] * factor:.2g} {unit}"
            yield name.replace("_", " "), found
        yield "twist, area", "the file's: twist hardly moves the tip, and area acts only over stiffness"
        yield from super().facts()
        held_out = self._error(self.held_out_rms_error, self.held_out_max_error)
        yield "held-out error", f"{held_out}, on {self.held_out_rows} rows"
        shift = ", ".join(f"{1e3 * part:.3f}" for part in self.tracker_shift)
        turn = math.degrees(self.tracker_turn)
        yield "tracker's frame", f"shifted by {shift} mm, and turned by {turn:.1f} degrees"


def fit_bellows(
    bellows: Robot | str | Path,
    data: Data,
    *,
    columns: str | None = None,
    origin: Quantities | None = None,
    overrides: Overrides = (),
    progress: Progress | None = None,
) -> BellowsFit:
    """Fit a bellows actuator to measured positions of its tip, as `bathypod calibrate` does with the same options.

    `data` is a file, or the columns pa, pb, pc, x, y, z and optionally fx, fy, fz by name, or a list of either.
    It raises InputError if the data is too little, or if no stiffnesses explain it.
    """
    settings = as_settings(bellows, overrides)
    given, read = _model_and_data(settings, data, columns, origin)
    fit, bench, held_out = _calibrate(given, read, progress or (lambda _: None))
    score, undetermined = _score(fit.model, bench), _undetermined(fit.basis)
    shift, turn = fit.model.origin - given.origin, turn_between(given, fit.model)
    problems = list(_fit_problems(score, shift, turn, rms(held_out)))
    return BellowsFit(
        **vars(replace(score, problems=problems, scatter=_scatter(held_out))),
        axial_stiffness=fit.model.actuator.axial_stiffness,
        bending_stiffness=fit.model.actuator.bending_stiffness,
        axial_deviation=fit.deviations[:3],
        bending_deviation=fit.deviations[3:6],
        total_bending_deviation=fit.deviations[6],
        **dict(zip(EXTRAS, fit.model.extras, strict=True)),
        deviations={k: v for k, v in zip(EXTRAS, fit.extra_deviations, strict=True) if k not in undetermined},
        undetermined=undetermined,
        tracker_shift=shift,
        tracker_rotation=fit.model.rotation,
        held_out_rms_error=rms(held_out),
        held_out_max_error=np.linalg.norm(held_out, axis=1).max(),
        held_out_rows=len(held_out),
        incomplete_rows=sum(len(rows.lines) for rows in read.left_out),
        tracker_turn=turn,
        settings=settings,
        changes=_changes(bellows_section(settings), fit, rms(held_out)),
    )


def score_bellows(
    bellows: Robot | str | Path,
    data: Data,
    *,
    columns: str | None = None,
    origin: Quantities | None = None,
    overrides: Overrides = (),
) -> BellowsScore:
    """Say how well a file predicts data, as `bathypod calibrate --score` does. It takes what `fit_bellows` takes."""
    score = _score(*_model_and_data(as_settings(bellows, overrides), data, columns, origin))
    return replace(score, problems=list(_score_problems(score)))


def _score(model: BenchModel, bench: Table) -> BellowsScore:
    misses = model.misses(bench)
    if (buckled := np.isnan(misses[:, 0])).any():
        raise InputError(f"{bench.place(buckled)}: the model buckles under this load")
    errors = rms(misses), np.linalg.norm(misses, axis=1).max(), _scatter(misses)
    return BellowsScore([], *errors, len(bench), bench.left_out, model, bench, misses)


def _model_and_data(
    settings: Settings, data: Data, columns: str | None, origin: Quantities | None
) -> tuple[BenchModel, Table]:
    model = BenchModel.from_settings(bellows_section(settings))
    if origin is not None:
        model = replace(model, origin=np.array(parse_list(origin, "m", "--origin", 3)))
    return model, read_bench(data, model.actuator, columns)


def _calibrate(given: BenchModel, bench: Table, progress: Progress) -> tuple[Solution, Table, Array]:
    """Return the fit, the rows that it used, and the misses on those that a second fit did not see."""
    random, actuator = np.random.default_rng(0), given.actuator
    order = random.permutation(len(bench))
    bench = bench.without(order >= _MAX_ROWS, f"a long file is thinned at random to {_MAX_ROWS} rows")
    _pose_numbers(bench)
    progress(0.0)
    coarse = replace(given, actuator=replace(actuator, sections=min(actuator.sections, _ROUGH_SECTIONS)))
    model, start = rough_fit(coarse, bench.rows(order[order < _MAX_ROWS] < _ROUGH_ROWS))
    model = replace(model, actuator=actuator)
    outliers = _outliers(model.changed(start), bench)
    progress(0.3)
    fit, freely_fitted = full_fit(model, bench.rows(~outliers), start)
    # The rough fit had none of the extras, so it may have been wrong about the outliers.
    if outliers.any() and (outliers != (outliers := _outliers(fit.model, bench))).any():
        fit, freely_fitted = full_fit(model, bench.rows(~outliers), start)
    progress(0.8)
    bench = bench.without(outliers, WILD) if are_few(outliers) else bench
    if not (_explains(fit.model.misses(bench), bench) and are_few(outliers) and fit.basis[:6].any()):
        raise _refusal(freely_fitted.misses(bench), bench, outliers)

    # Whole poses are held out, since a repeat of a row that was fitted would test nothing.
    poses = _pose_numbers(bench)
    held = random.permutation(poses.max() + 1)[poses] < round((poses.max() + 1) / 5)
    blind = refit(model, bench.rows(~held), fit).misses(bench.rows(held))
    progress(1.0)
    return fit, bench, np.nan_to_num(blind, nan=actuator.length)


def _outliers(model: BenchModel, bench: Table) -> Mask:
    misses = model.misses(bench)
    if (buckled := np.isnan(misses[:, 0])).all():
        return ~buckled
    distances = np.linalg.norm(misses - np.nanmedian(misses, axis=0), axis=1)
    limit = max(_OUTLIER_MEDIANS * np.nanmedian(distances), _LEAST_OUTLIER * tip_motion(bench["positions"]))
    return buckled | (distances > limit)


def _explains(misses: Array, bench: Table) -> bool:
    return _scatter(misses) < _MAX_UNEXPLAINED * tip_motion(bench["positions"])


def _refusal(misses: Array, bench: Table, outliers: Mask) -> InputError:
    """Say why a fit failed, from its `misses` with all six stiffnesses fitted."""
    if (buckled := np.isnan(misses[:, 0])).any():
        return InputError(
            f"{bench.place(buckled)}: the model buckles under this load; check the units of the "
            "forces, and the file's bending_stiffness and tip_wet_weight"
        )
    if _explains(misses, bench) and are_few(outliers):
        return InputError(
            "the data does not determine enough of the stiffnesses to predict it; vary each pressure on its own "
            "over a wider range, and add rows with a sideways force on the tip (fx, fy)"
        )
    misses = misses - misses.mean(axis=0)
    worst, motion = bench.place(np.linalg.norm(misses, axis=1).argmax()), tip_motion(bench["positions"])
    return InputError(
        f"no stiffnesses explain this data: the tip moves {1e3 * motion:.3g} mm, and the best fit misses "
        f"by {1e3 * rms(misses):.3g} mm RMS, most at {worst}. Check the units, and that the pressures are "
        "those of a, b and c, anticlockwise as seen from the tip"
    )


def _pose_numbers(bench: Table) -> Indices:
    """Give rows with like loads the same number. It raises InputError if those poses are too few."""
    loads = bench["pressures"], bench["forces"]
    sizes = [np.quantile(np.abs(load).max(axis=1), 0.9) or np.abs(load).max() or 1.0 for load in loads]
    cells = [np.round(_POSE_CELLS * load / size) for load, size in zip(loads, sizes, strict=True)]
    poses = np.unique(np.hstack(cells) + 0.0, axis=0, return_inverse=True)[1].ravel()
    if (count := poses.max() + 1) < _MIN_POSES:
        raise InputError(f"the rows hold only {count} different loads; measure at least {_MIN_POSES}")
    return poses


def _scatter(misses: Array) -> float:
    return rms(misses - misses.mean(axis=0))


def _undetermined(basis: Array) -> list[str]:
    """Name what a fit over this basis leaves as the file has it."""
    kept = [name for name, row in zip((*_STIFFNESSES, *EXTRAS), basis, strict=True) if not row.any()]
    kinds = {"axial_ratios": basis[:3], "bending_ratios": basis[3:6]}
    shared = [name for name, rows in kinds.items() if (np.count_nonzero(rows, axis=0) > 1).any()]
    return [*kept, *shared, "twist_stiffness", "area"]


def _fit_problems(score: BellowsScore, shift: Array, turn: float, held_out_error: float) -> Iterator[Problem]:
    """Yield what is in doubt about a fit, which found the base at this `shift` and `turn` from where it was said."""
    size, share = math.hypot(*shift), held_out_error / tip_motion(score.data["positions"])
    if size > max(3 * score.rms_error, 1e-3 * score.model.actuator.length) or turn > _DOUBTFUL_TURN:
        yield Problem(
            "base_misplaced",
            f"The base is {1e3 * size:.3g} mm and {math.degrees(turn):.0f} degrees from where it was said "
            "to be in the tracker's frame. That frame is saved as bellows.bench, and the errors count from it. If "
            "the positions were in the base's frame, check the length, the marker's place and the pressures' order.",
        )
    if share > _FAIR_ERROR:
        yield Problem(
            "poor_fit",
            f"The fit is poor: it misses by {share:.0%} of the tip's motion. "
            "The model has no hysteresis or creep; check too that each pose had settled.",
        )


def _score_problems(score: BellowsScore) -> Iterator[Problem]:
    """Yield the likely causes of large misses by a model that was not fitted to this data."""
    model, bench, scatter = score.model, score.data, score.scatter
    if 2 * scatter < score.rms_error:
        sentence = "Most of the error is one shift of all positions. If the tracker has moved, give --origin."
        yield Problem("base_misplaced", sentence)
    if _explains(score.misses, bench):
        return
    if not (motion := tip_motion(bench["positions"])):
        yield Problem(
            "poor_fit", "The measured tip hardly moves, so this says little. Measure several poses."
        )
        return
    few, errors = bench.rows(slice(None, None, 1 + len(bench) // _ROUGH_ROWS)), {}
    for key, names in (("pressures", ("pa", "pb", "pc")), ("positions", "xyz")):
        for order in permutations(range(3)):
            swapped = model.misses(replace(few, columns=few.columns | {key: few[key][:, order]}))
            order_text = ", ".join(names[i] for i in order)
            errors[order_text] = _scatter(np.nan_to_num(swapped, nan=model.actuator.length)) / motion
    best = min(errors, key=errors.__getitem__)
    missed = f"It misses by {scatter / motion:.0%} of the tip's motion."
    if 2 * errors[best] < scatter / motion:
        cause = f"Columns seem to be swapped: read in the order {best}, they miss by {errors[best]:.0%}."
        yield Problem("swapped_columns", f"{missed} {cause}")
    else:
        yield Problem("poor_fit", f"{missed} Check the units and the tracker's axes, or calibrate it.")


def _changes(settings: BellowsSettings, fit: Solution, held_out_error: float) -> dict[str, Any]:
    """Write what was fitted and the model's errors, by their dotted keys in the file."""
    model, keys = fit.model, dict[str, Any]()

    def each(values: Array, factor: float, unit: str) -> list[str]:
        return [f"{value * factor * settings.springs_in_series:.6g} {unit}" for value in values]

    def error(part: slice, assumed: float) -> float:
        """Return the worst deviation. Where the data is silent, the file's value and the trust put in it stand."""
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
    for (name, (unit, factor)), value, row in zip(EXTRAS.items(), model.extras, fit.basis[6:], strict=True):
        if row.any():
            keys[f"bench.{name}" if name == "pressure_zero" else name] = f"{value * factor:.6g} {unit}"
    rpy = roll_pitch_yaw(matrix(model.rotation))
    keys["bench.origin"] = [f"{1e3 * part:z.4f} mm" for part in model.origin]
    keys["bench.rpy"] = [f"{math.degrees(angle):z.4f} deg" for angle in rpy]
    keys["estimator.position_error"] = f"{1e3 * min(held_out_error / math.sqrt(3), 1.0):.2g} mm"
    return {f"bellows.{key}": value for key, value in keys.items()}
