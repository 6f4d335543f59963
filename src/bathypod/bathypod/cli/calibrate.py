"""`bathypod calibrate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bathypod.cli.options import AsJson, Force, Overrides
from bathypod.cli.output import claim_file, print_facts, print_json, stderr
from bathypod.errors import BathypodError

if TYPE_CHECKING:
    from bathypod.fitting.bellows_calibration import Calibration


def calibrate(
    file: Annotated[str, typer.Argument(metavar="BELLOWS", help="A bellows file, with rough stiffnesses.")],
    data: Annotated[
        Path, typer.Argument(metavar="CSV", help="Columns pa, pb, pc, x, y, z and optionally fx, fy, fz.")
    ],
    columns: Annotated[
        str | None,
        typer.Option(help="The columns in order, for want of a header: pa:kPa,pb:kPa,pc:kPa,x:mm,..."),
    ] = None,
    out: Annotated[Path | None, typer.Option("--out", "-o", help="Save the calibrated bellows file.")] = None,
    overrides: Overrides = None,
    as_json: AsJson = False,
    force: Force = False,
) -> None:
    """Fit the three bellows' stiffnesses to measured pressures and tip positions."""
    from bathypod.bellows.actuator import Actuator, bellows_section
    from bathypod.fitting import bellows_calibration
    from bathypod.fitting.bellows_bench import read_bellows_bench
    from bathypod.fitting.bellows_section import calibrated_section
    from bathypod.settings.model import load_settings
    from bathypod.settings.overrides import apply_overrides
    from bathypod.settings.yaml_text import read_yaml

    settings = load_settings(file, overrides or ())
    section = bellows_section(settings)
    actuator = Actuator.from_settings(section)
    bench, incomplete = read_bellows_bench(data, actuator, columns)
    if out:
        claim_file(out, force)
    try:
        with stderr.status("Fitting"):
            calibration = bellows_calibration.calibrate(actuator, bench)
    except BathypodError as error:
        raise type(error)(f"{data}: {error}") from None

    written = apply_overrides(read_yaml(settings.source), overrides or ())["bellows"]
    text = calibrated_section(written, section, calibration)
    if out:
        out.write_text(text, encoding="utf-8")
    if as_json:
        _print_json(calibration, incomplete)
    else:
        _print_report(calibration, len(bench), incomplete)
        print(f"\nSaved to {out}" if out else f"\n{text}")


def _print_json(calibration: "Calibration", incomplete: int) -> None:
    actuator = calibration.fit.actuator
    print_json(
        {
            "axial_stiffness": actuator.axial_stiffness,
            "bending_stiffness": actuator.bending_stiffness,
            "axial_deviation": calibration.deviations[:3],
            "bending_deviation": calibration.deviations[3:],
            "total_bending_deviation": calibration.total_bending_deviation,
            "undetermined": [*calibration.undetermined, "twist_stiffness", "area"],
            "tracker_shift": calibration.fit.shift,
            "rms_error": calibration.rms_error,
            "held_out_rms_error": calibration.held_out_rms_error,
            "held_out_max_error": calibration.held_out_errors.max(),
            "rows": calibration.rows,
            "held_out_rows": len(calibration.held_out_errors),
            "incomplete_rows": incomplete,
        }
    )


def _print_report(calibration: "Calibration", rows: int, incomplete: int) -> None:
    from bathypod.fitting.bellows_stiffness import DETERMINED

    actuator, held_out = calibration.fit.actuator, 1e3 * calibration.held_out_errors
    used = f"{calibration.rows} of {rows + incomplete}" + (
        f" ({incomplete} incomplete)" if incomplete else ""
    )
    facts = [("rows", used)]
    for kind, unit, values, deviations in (
        ("axial", "N/mm", 1e-3 * actuator.axial_stiffness, calibration.deviations[:3]),
        ("bending", "N mm/rad", 1e3 * actuator.bending_stiffness, calibration.deviations[3:]),
    ):
        for name, value, deviation in zip("abc", values, deviations, strict=True):
            found = f"{value:.4g} {unit} ± {100 * deviation:.2g} %, of the whole bellows"
            facts.append((f"{kind} {name}", found if deviation < DETERMINED else "not determined"))
    if calibration.total_bending_deviation < DETERMINED:
        total = f"{1e3 * actuator.bending_stiffness.sum():.4g} N mm/rad"
        facts.append(("bending, sum", f"{total} ± {100 * calibration.total_bending_deviation:.2g} %"))
    else:
        facts.append(("bending, sum", "not determined; add rows with a sideways force on the tip (fx, fy)"))
    worst = f"worst {1e3 * calibration.errors.max():.3g} mm at line {calibration.worst_line}"
    facts += [
        ("twist, area", "the file's: twist hardly moves the tip, and area acts only over stiffness"),
        ("tracker's shift", ", ".join(f"{1e3 * part:.3f}" for part in calibration.fit.shift) + " mm"),
        ("error of fit", f"{1e3 * calibration.rms_error:.3g} mm RMS, {worst}"),
        (
            "held-out error",
            f"{1e3 * calibration.held_out_rms_error:.3g} mm RMS, worst {held_out.max():.3g} mm, "
            f"on {len(held_out)} rows",
        ),
    ]
    print_facts(facts)
