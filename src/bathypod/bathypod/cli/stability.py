"""`bathypod stability`: whether a muscle layout buckles, how, and what to change."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bathypod.base.errors import InputError
from bathypod.base.outputs import claim_figure, save_figure
from bathypod.cli.options import AsJson, Force, Overrides, quantity_option
from bathypod.cli.output import print_json, progress_bar

if TYPE_CHECKING:
    from bathypod.cli.stability_findings import Findings

_REAL, _DESIGN = "A real rig", "Design questions"


def stability(
    file: Annotated[str, typer.Argument(help="A chain or robot file, or a bundled name such as 'chain'.")],
    pressure: Annotated[
        list[str] | None, typer.Option(metavar="NAME=P", help="Of a muscle, pair, group or channel.")
    ] = None,
    angles: Annotated[str | None, typer.Option(metavar="A,B,...", help="The chain's posture.")] = None,
    chain: Annotated[str | None, typer.Option(help="One of the file's chains. Default: the weakest.")] = None,
    up: Annotated[str, typer.Option(metavar="X,Y,Z", help="Against gravity, in the root's frame.")] = "0,0,1",
    friction: Annotated[
        float | None,
        quantity_option(unit="N*m", help="In each joint, in place of the file's.", rich_help_panel=_REAL),
    ] = None,
    pressure_tolerance: Annotated[
        str | None,
        typer.Option(metavar="P", help="Of each channel: '10 kPa' or '5 %'.", rich_help_panel=_REAL),
    ] = None,
    force_tolerance: Annotated[
        float, quantity_option(unit="", help="Of each muscle, such as '10 %'.", rich_help_panel=_REAL)
    ] = 0.0,
    limit: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="At what pressure does it buckle the chain?", rich_help_panel=_DESIGN
        ),
    ] = None,
    hold: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="What pressures of the others hold it?", rich_help_panel=_DESIGN),
    ] = None,
    map_names: Annotated[
        tuple[str, str] | None,
        typer.Option("--map", metavar="A B", help="Draw the stable region of two.", rich_help_panel=_DESIGN),
    ] = None,
    min_margin: Annotated[
        float,
        quantity_option(unit="N*m/rad", help="The margin that these must exceed.", rich_help_panel=_DESIGN),
    ] = 0.0,
    simulate: Annotated[bool, typer.Option("--simulate", help="Nudge the chain and let go.")] = False,
    duration: Annotated[float, quantity_option(unit="s", help="The longest that --simulate runs.")] = 2.0,
    nudge: Annotated[float, quantity_option(unit="rad", help="Of the last joint.")] = 1e-4,
    plot: Annotated[
        Path | None, typer.Option(help="Draw the chain, and any map or release, into this image.")
    ] = None,
    overrides: Overrides = None,
    as_json: AsJson = False,
    force: Force = False,
) -> None:
    """Say whether a layout of muscles buckles, in what shape, and what would hold it."""
    from bathypod.cli import stability_inputs as inputs
    from bathypod.cli.stability_findings import examine, print_findings
    from bathypod.robot.description import load_robot

    for option, valid, wanted in (
        ("--min-margin", min_margin >= 0, "zero or more"),
        ("--friction", (friction or 0) >= 0, "zero or more"),
        ("--duration", 0 < duration <= 600, "above 0 and at most 600 s"),
        ("--nudge", 0 < nudge <= 0.02, "above 0 and at most 0.02 rad"),
    ):
        if not valid:
            raise InputError(f"{option} must be {wanted}")
    tolerances = inputs.read_tolerances(pressure_tolerance, force_tolerance)
    if plot:
        claim_figure(plot, force)
    robot = load_robot(file, overrides or ())
    pressures = inputs.read_pressures(robot, pressure or [])
    findings = examine(
        inputs.read_chains(robot, chain, angles, up, friction), pressures, tolerances, min_margin
    )
    _answer_questions(findings, limit or [], hold, map_names)
    if simulate:
        from bathypod.sim.release import release

        findings.release = release(findings.statics, pressures, duration, nudge)
    if plot:
        _save_plot(findings, plot)
    if as_json:
        print_json(findings.as_json())
    else:
        print_findings(findings)


def _answer_questions(
    findings: "Findings", limits: list[str], hold: str | None, map_names: tuple[str, str] | None
) -> None:
    from bathypod.stability.sweeps import pressure_limit, stability_map

    statics, pressures, floor = findings.statics, findings.pressures, findings.floor
    findings.limits = [pressure_limit(statics, pressures, name, floor) for name in limits]
    if hold:
        from bathypod.stability.holding import holding_pressures

        findings.holding = holding_pressures(statics, pressures, hold, floor)
    if map_names and len(statics.chain.joints) < 50:
        findings.chart = stability_map(statics, pressures, map_names)
    elif map_names:
        with progress_bar("mapping", 1.0) as advance:
            findings.chart = stability_map(statics, pressures, map_names, advance)


def _save_plot(findings: "Findings", path: Path) -> None:
    from matplotlib.figure import Figure

    from bathypod.views.chain import draw_chain, draw_map, draw_release

    count = 1 + bool(findings.chart) + bool(findings.release)
    figure = Figure(figsize=(1 + 4.4 * count, 4.6), layout="constrained")
    panels = iter(figure.subplots(1, count, squeeze=False)[0])
    draw_chain(next(panels), findings.statics, findings.assessment, findings.shares)
    if findings.chart:
        draw_map(next(panels), findings.chart, findings.floor)
    if run := findings.release:
        draw_release(
            next(panels), findings.statics.chain.joint_names, run.times, run.deflections, run.outcome
        )
    save_figure(figure, path, 100)
