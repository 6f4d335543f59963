"""`bathypod calibrate`."""

from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import typer
import yaml

from bathypod.base.errors import InputError
from bathypod.base.files import allow_update
from bathypod.base.outputs import claim_figure, claim_file, save_figure
from bathypod.cli.options import AsJson, Force, Overrides, parse_list
from bathypod.cli.output import print_facts, print_json, stderr

if TYPE_CHECKING:
    from bathypod.fitting.bellows_bench import BellowsBench
    from bathypod.fitting.bellows_calibration import BellowsCalibration
    from bathypod.fitting.bellows_fit import BenchModel
    from bathypod.fitting.left_out import LeftOut


def calibrate(
    file: Annotated[
        str, typer.Argument(metavar="BELLOWS", help="A bellows or robot file, with rough stiffnesses.")
    ],
    data: Annotated[
        Path, typer.Argument(metavar="DATA", help="Columns pa, pb, pc, x, y, z and optionally fx, fy, fz.")
    ],
    columns: Annotated[
        str | None,
        typer.Option(help="The columns in order, for want of a header: pa:kPa,pb:kPa,pc:kPa,x:mm,..."),
    ] = None,
    origin: Annotated[
        str | None,
        typer.Option(metavar="X,Y,Z", help="The centre of the base, as the tracker gives positions."),
    ] = None,
    out: Annotated[Path | None, typer.Option("--out", "-o", help="Save the calibrated file.")] = None,
    score: Annotated[
        bool, typer.Option("--score", help="Fit nothing, and say how well the file predicts DATA.")
    ] = False,
    plot: Annotated[
        Path | None, typer.Option(help="Draw the data and the residuals into this image.")
    ] = None,
    overrides: Overrides = None,
    as_json: AsJson = False,
    force: Force = False,
) -> None:
    """Fit a bellows actuator to measured pressures and tip positions."""
    from bathypod.bellows.actuator import bellows_section
    from bathypod.fitting import bellows_calibration
    from bathypod.fitting.bellows_bench import read_bellows_bench
    from bathypod.fitting.bellows_calibration import calibrated_keys
    from bathypod.settings.model import load_settings
    from bathypod.settings.overrides import apply_changes

    settings = load_settings(file, overrides or ())
    section = bellows_section(settings)
    model = bellows_calibration.bench_model(section)
    model = replace(model, origin=np.array(parse_list(origin, "m", "--origin", 3))) if origin else model
    bench, unread = read_bellows_bench(data, model.actuator, columns)
    if plot:
        claim_figure(plot, force)
    if score and out:
        raise InputError("--score fits nothing, so there is nothing for --out to save")
    if score:
        _score(model, bench, unread, plot, as_json)
        return
    other = _other_file(claim_file(out, force, updates=settings.source), settings.source) if out else {}
    with stderr.status("Fitting"):
        calibration = bellows_calibration.calibrate(model, bench)
    _draw(calibration.fit.model, calibration.bench, calibration.misses, plot)

    changes = calibrated_keys(section, calibration)
    written = apply_changes(settings.document, changes)["bellows"]
    calibrated = {key: int(value) if str(value).isdecimal() else value for key, value in written.items()}
    if out:
        from bathypod.settings.rewrite import rewrite

        if not other:
            rewrite(settings.source, out, changes, overrides or (), note="calibrated")
        else:  # The actuator stays where that robot carries it.
            mount = (other.get("bellows") or {}).get("mount")
            rewrite(out, out, {"bellows": calibrated | ({"mount": mount} if mount else {})})
    if as_json:
        print_json(_answer(calibration, unread))
        return
    print_facts(_summary(calibration, unread))
    text = yaml.safe_dump({"bellows": calibrated}, sort_keys=False, default_flow_style=None, width=110)
    print(f"\nSaved to {out}" if out else f"\n{text}")


def _draw(model: "BenchModel", bench: "BellowsBench", misses: np.ndarray, plot: Path | None) -> None:
    if plot:
        from bathypod.views.bellows_fit import misses_figure

        save_figure(misses_figure(bench.pressures, model.in_base(bench), misses), plot, 120)


def _score(
    model: "BenchModel", bench: "BellowsBench", unread: list["LeftOut"], plot: Path | None, as_json: bool
) -> None:
    from bathypod.fitting.bellows_calibration import rms, scatter, score_problems
    from bathypod.fitting.left_out import place_name

    misses = model.misses(bench)
    if (buckled := np.isnan(misses[:, 0])).any():
        raise InputError(f"{place_name(bench.places[buckled][0])}: the model buckles under this load")
    _draw(model, bench, misses, plot)
    errors, problems = np.linalg.norm(misses, axis=1), score_problems(model, bench, misses)
    if as_json:
        answer = {
            "problems": problems,
            "rms_error": rms(misses),
            "max_error": errors.max(),
            "scatter": scatter(misses),
        }
        print_json(answer | {"rows": len(bench), "left_out": list(map(asdict, unread))})
        return
    worst = f"worst {1e3 * errors.max():.3g} mm at {place_name(bench.places[errors.argmax()])}"
    share = f"{rms(misses) / model.actuator.length:.1%} of the length"
    facts = [*(("problem", each) for each in problems), *(("left out", str(rows)) for rows in unread)]
    print_facts(
        [*facts, ("rows", str(len(bench))), ("error", f"{1e3 * rms(misses):.3g} mm RMS, {share}; {worst}")]
    )


def _other_file(out: Path, source: Path) -> dict[str, Any]:
    """What `out` holds, if it is another file with more than a bellows in it."""
    from bathypod.settings.yaml_text import read_yaml

    allow_update(out)
    with suppress(InputError):  # There is no such file, or it holds no settings.
        if (other := read_yaml(out)).keys() - {"bellows", "format"} and not out.samefile(source):
            return other
    return {}


def _answer(calibration: "BellowsCalibration", unread: list["LeftOut"]) -> dict[str, Any]:
    from bathypod.fitting.bellows_calibration import scatter
    from bathypod.fitting.bellows_fit import EXTRAS

    fit, fitted = calibration.fit, [row.any() for row in calibration.fit.basis[6:]]
    return {
        **dict(zip(EXTRAS, fit.model.extras, strict=True)),
        "deviations": {
            name: fit.extra_deviations[index] for index, name in enumerate(EXTRAS) if fitted[index]
        },
        "problems": calibration.problems,
        "axial_stiffness": fit.model.actuator.axial_stiffness,
        "bending_stiffness": fit.model.actuator.bending_stiffness,
        "axial_deviation": fit.deviations[:3],
        "bending_deviation": fit.deviations[3:6],
        "total_bending_deviation": fit.deviations[6],
        "undetermined": [*calibration.undetermined, "twist_stiffness", "area"],
        "tracker_shift": calibration.shift,
        "tracker_rotation": fit.model.rotation,
        "rms_error": calibration.rms_error,
        "held_out_rms_error": calibration.held_out_rms_error,
        "held_out_max_error": np.linalg.norm(calibration.held_out_misses, axis=1).max(),
        "scatter": scatter(calibration.held_out_misses),
        "rows": len(calibration.bench),
        "held_out_rows": len(calibration.held_out_misses),
        "incomplete_rows": sum(len(rows.lines) for rows in unread),
        "left_out": [asdict(rows) for rows in (*unread, *calibration.left_out)],
    }


def _summary(calibration: "BellowsCalibration", unread: list["LeftOut"]) -> list[tuple[str, str]]:
    from bathypod.fitting.bellows_calibration import EXTRA_UNITS, STIFFNESS_NAMES
    from bathypod.fitting.left_out import place_name

    fit, unknown = calibration.fit, calibration.undetermined
    facts = [("problem", problem) for problem in calibration.problems]
    facts.append(("rows", f"{len(calibration.bench)} fitted"))
    facts += [("left out", str(rows)) for rows in (*unread, *calibration.left_out)]
    values = [f"{value / 1e3:.4g} N/mm" for value in fit.model.actuator.axial_stiffness]
    values += [f"{value * 1e3:.4g} N mm/rad" for value in fit.model.actuator.bending_stiffness]
    for name, value, deviation in zip(STIFFNESS_NAMES, values, fit.deviations, strict=False):
        found = f"{value} ± {100 * deviation:.2g} %, of the whole bellows"
        if name in unknown:
            found = "not determined, so it keeps the file's value"
        elif f"{name.partition('_')[0]}_ratios" in unknown:
            found = f"{value}, which is the file's share of the sum"
        facts.append((name.replace("_stiffness.", " "), found))
    extras = zip(EXTRA_UNITS.items(), fit.model.extras, fit.extra_deviations, strict=True)
    for (name, (unit, factor)), value, deviation in extras:
        found = f"{value * factor:.4g} ± {deviation * factor:.2g} {unit}"
        facts.append((name.replace("_", " "), "the data calls for no change" if name in unknown else found))
    total = (
        f"{1e3 * fit.model.actuator.bending_stiffness.sum():.4g} N mm/rad ± {100 * fit.deviations[6]:.2g} %"
    )
    errors, held_out = (
        1e3 * np.linalg.norm(m, axis=1) for m in (calibration.misses, calibration.held_out_misses)
    )
    worst = f"worst {errors.max():.3g} mm at {place_name(calibration.bench.places[errors.argmax()])}"
    shift = ", ".join(f"{1e3 * part:.3f}" for part in calibration.shift)
    return [
        *facts,
        (
            "bending, sum",
            total
            if fit.basis[3:6].any(axis=1).all()
            else "not determined; add rows with a sideways force (fx, fy)",
        ),
        ("twist, area", "the file's: twist hardly moves the tip, and area acts only over stiffness"),
        ("error of fit", f"{1e3 * calibration.rms_error:.3g} mm RMS, {worst}"),
        (
            "held-out error",
            f"{1e3 * calibration.held_out_rms_error:.3g} mm RMS, worst {held_out.max():.3g} mm, "
            f"on {len(held_out)} rows; {calibration.held_out_rms_error / fit.model.actuator.length:.1%} of the length",
        ),
        (
            "tracker's frame",
            f"shifted by {shift} mm, and turned by {np.degrees(calibration.turn):.1f} degrees",
        ),
    ]
