"""`bathypod fit`: a muscle type from bench data, or a valve from a step of pressure."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

import typer

from bathypod.base.errors import InputError
from bathypod.base.outputs import claim_figure, save_figure
from bathypod.cli.options import AsJson, Force, parse_list, quantity_option
from bathypod.cli.output import print_json, stderr


def fit(
    files: Annotated[
        list[Path],
        typer.Argument(
            metavar="FILE...", help="Force, pressure and length; or time and pressure. Text or .xlsx."
        ),
    ],
    rest_length: Annotated[
        float | None,
        quantity_option(unit="m", help="The muscle's length, vented and unloaded. It fits a muscle."),
    ] = None,
    length: Annotated[
        list[str] | None, typer.Option(metavar="L,L,...", help="The fixed length of each file, in order.")
    ] = None,
    columns: Annotated[
        str | None, typer.Option(help="The columns in order, in place of a header: force:N,pressure:kPa,-")
    ] = None,
    law: Annotated[Literal["schulte", "spring"], typer.Option(help="The force law.")] = "schulte",
    name: Annotated[str, typer.Option(help="The name of the new type.")] = "fitted",
    slack_force: Annotated[
        float | None,
        quantity_option(unit="N", help="Readings up to this are slack. Default: 2 % of the peak."),
    ] = None,
    braid_angle: Annotated[float | None, quantity_option(unit="rad", help="If you have measured it.")] = None,
    max_pressure: Annotated[
        float | None, quantity_option(unit="Pa", help="The rating. Default: the highest at which it pulled.")
    ] = None,
    supply: Annotated[float | None, quantity_option(unit="Pa", help="For a valve: what feeds it.")] = None,
    volume: Annotated[
        float | None,
        quantity_option(unit="m^3", help="For a valve: what it filled, muscle and hose, such as '0.12 L'."),
    ] = None,
    plot: Annotated[Path | None, typer.Option(help="Draw the data and the fit into this image.")] = None,
    as_json: AsJson = False,
    force: Force = False,
) -> None:
    """Fit a muscle's force law to bench data, or with no --rest-length a valve to logged steps of pressure.

    What it prints is ready to paste into a robot file.
    """
    from bathypod.fitting.muscle import fit_muscle
    from bathypod.fitting.muscle_bench import read_bench
    from bathypod.muscle.laws import muscle_record

    if plot:
        claim_figure(plot, force)
    for_muscle, for_valve = (length, slack_force, braid_angle, max_pressure), (supply, volume)
    if any(option is not None for option in (for_muscle if rest_length is None else for_valve)):
        raise InputError("a muscle's fit needs --rest-length, and only a valve's takes --supply or --volume")
    if rest_length is None:
        _fit_valve(files, columns, supply, volume, plot, as_json)
        return
    lengths = parse_list(",".join(length), "m", "--length") if length else []
    bench, unread = read_bench(files, rest_length, lengths, columns)
    result = fit_muscle(bench, law, slack_force, braid_angle, max_pressure)
    bench, left_out = result.bench, [*unread, *result.wild]
    if plot:
        from bathypod.views.muscle_fit import fit_figure

        muscle = muscle_record(result.muscle_type, rest_length)
        save_figure(fit_figure(muscle, bench.lengths, bench.pressures, bench.forces, result.taut), plot, 120)

    taut, slack = int(result.taut.sum()), int((~result.taut).sum())
    for problem in result.problems:
        stderr.print(f"warning: {problem}")
    if as_json:
        print_json(
            {
                "problems": result.problems,
                "rms_error": result.rms_error,
                "peak_force": result.peak_force,
                "hysteresis": result.hysteresis,
                "samples": taut,
                "slack_samples": slack,
                "incomplete_rows": sum(len(rows.lines) for rows in unread),
                "left_out": list(map(asdict, left_out)),
                "muscle_type": result.muscle_type.model_dump(exclude_unset=True),
                "yaml": result.as_yaml(name),
            }
        )
        return

    def size(newtons: float) -> str:
        return f"{newtons:.3g} N, {100 * newtons / result.peak_force:.1f} % of the peak"

    # Comments, so that the whole output can be pasted or redirected into a file.
    for problem in result.problems:
        print(f"# PROBLEM: {problem}")
    print(f"# Fitted to {taut + slack} rows: {taut} taut and {slack} slack.")
    for rows in left_out:
        print("# Left out:", *str(rows).splitlines())
    contractions = 100 * bench.contractions[result.taut]
    print(f"# The taut ones span contractions from {contractions.min():.1f} to {contractions.max():.1f} %.")
    print(f"# Peak force: {result.peak_force:.4g} N")
    print(f"# RMS error:  {size(result.rms_error)}")
    if result.hysteresis is None:
        print("# Hysteresis: unknown, since no file both fills and vents")
    else:
        print(f"# Hysteresis: {size(result.hysteresis)} (venting less filling)")
    print(result.as_yaml(name), end="")


def _fit_valve(
    files: list[Path],
    columns: str | None,
    supply: float | None,
    volume: float | None,
    plot: Path | None,
    as_json: bool,
) -> None:
    from bathypod.fitting.valve import fit_steps, valve_settings
    from bathypod.settings.devices import ValveSettings

    if volume is not None and not 0 < volume < 0.05:
        raise InputError("--volume should be from 0 to 50 L; a bare number is cubic metres")
    if volume and not supply:
        raise InputError("with --volume, give --supply too: the valve's flow depends on what fed it")
    try:
        fits = fit_steps(files, columns, supply)
    except InputError as error:
        raise InputError(
            f"{error}\nThis was read as a valve's step. To fit a muscle, give --rest-length."
        ) from None
    if plot:
        from bathypod.views.valve_fit import steps_figure

        save_figure(
            steps_figure([(fit.source, fit.times, fit.pressures, fit.fitted) for fit in fits]), plot, 120
        )
    settings, problems = valve_settings(fits, volume), [problem for fit in fits for problem in fit.problems]
    text = "valves:\n" + "".join(f"  {key}: {value}\n" for key, value in settings.items())
    left_out = [rows for fit in fits for rows in fit.left_out]
    hidden = sorted({"fill_lag" if fit.fills else "vent_lag" for fit in fits} - set(settings))
    for problem in problems:
        stderr.print(f"warning: {problem}")
    if as_json:
        steps = [{key: getattr(fit, key) for key in ("source", "fills", "size", "rms_error")} for fit in fits]
        valve = ValveSettings.model_validate(settings).model_dump(exclude_unset=True)
        worst = max(fit.rms_error for fit in fits)
        answer = {"problems": problems, "rms_error": worst, "steps": steps, "valves": valve, "yaml": text}
        print_json(answer | {"undetermined": hidden, "left_out": list(map(asdict, left_out))})
        return
    comments = [*(f"PROBLEM: {problem}" for problem in problems), *(f"Left out: {rows}" for rows in left_out)]
    comments += [
        f"{fit.source}: RMS error {fit.rms_error / 1e3:.3g} kPa, {fit.rms_error / fit.size:.1%} of the step"
        for fit in fits
    ]
    comments += [
        f"{key} is not known, since the valve was wide open throughout. A small step gives it."
        for key in hidden
    ]
    comments += [
        "The supply was not given, and is taken to be just over the highest pressure. Put in your robot's."
    ] * (supply is None)
    comments += [
        "These rates hold for the muscle that was logged. For a flow that suits any, give --volume."
    ] * (volume is None)
    for comment in comments:
        print("#", *comment.splitlines())
    print(text, end="")
