"""`bathypod stability`: whether a muscle layout buckles, how, and what to change."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.table import Table

import bathypod
from bathypod.base.outputs import claim_figure, save_figure
from bathypod.cli.options import AsJson, Force, Overrides, quantity_option
from bathypod.cli.output import progress_bar, show, stdout

if TYPE_CHECKING:
    from bathypod.stability.sweeps import StabilityMap

_END_ROWS = 12
"""A long table of muscles shows this many at each end."""


def stability(
    file: Annotated[str, typer.Argument(help="A chain or robot file, or a bundled name such as 'chain'.")],
    pressure: Annotated[
        list[str] | None, typer.Option(metavar="NAME=P", help="Of a muscle, pair, group or channel.")
    ] = None,
    angles: Annotated[str | None, typer.Option(metavar="A,B,...", help="The chain's posture.")] = None,
    chain: Annotated[str | None, typer.Option(help="One of the file's chains. Default: the weakest.")] = None,
    up: Annotated[str, typer.Option(metavar="X,Y,Z", help="Against gravity, in the root's frame.")] = "0,0,1",
    friction: Annotated[
        float | None, quantity_option(unit="N*m", help="In each joint, in place of the file's.")
    ] = None,
    pressure_tolerance: Annotated[
        str | None, typer.Option(metavar="P", help="Of each channel: '10 kPa' or '5 %'.")
    ] = None,
    force_tolerance: Annotated[float, quantity_option(unit="", help="Of each muscle, such as '10 %'.")] = 0.0,
    limit: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="At what pressure does it buckle the chain?")
    ] = None,
    hold: Annotated[
        str | None, typer.Option(metavar="NAME", help="What pressures of the others hold it?")
    ] = None,
    map_names: Annotated[
        tuple[str, str] | None, typer.Option("--map", metavar="A B", help="Draw the stable region of two.")
    ] = None,
    min_margin: Annotated[
        float, quantity_option(unit="N*m/rad", help="The margin that these must exceed.")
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
    if plot:
        claim_figure(plot, force)
    with progress_bar("mapping") as progress:
        result = bathypod.analyse_stability(
            file,
            pressure,
            angles,
            chain,
            up=up,
            friction=friction,
            pressure_tolerance=pressure_tolerance,
            force_tolerance=force_tolerance,
            limit=limit or (),
            hold=hold,
            map=map_names,
            min_margin=min_margin,
            simulate=simulate,
            duration=duration,
            nudge=nudge,
            overrides=overrides,
            progress=progress,
        )
    if plot:
        save_figure(result.figure(), plot, 100)
    show(result, as_json)
    if result.muscles and not as_json:
        stdout.print("", _share_table(result))
    if result.map and not as_json:
        stdout.print("", *_map_lines(result.map, result.min_margin), sep="\n", soft_wrap=True)


def _share_table(result: "bathypod.StabilityResult") -> Table:
    """Tabulate the muscles from the one that takes most margin to the one that adds most."""
    table = Table(box=None, pad_edge=False)
    table.add_column("muscle", overflow="fold")
    for heading in ("kPa", "contraction", "force (N)", "adds margin (N m/rad)"):
        table.add_column(heading, justify="right")
    shares = sorted(result.muscles, key=lambda share: float(f"{share.margin:.6g}"))
    for index, share in enumerate(shares):
        if min(index, len(shares) - 1 - index) < _END_ROWS:
            pull = f"{share.force:.4g}" if share.force else "slack"
            percent = f"{100 * share.contraction:z.1f} %"
            table.add_row(share.name, f"{share.pressure / 1e3:.4g}", percent, pull, f"{share.margin:+.4g}")
        elif index == _END_ROWS:
            table.add_row(f"({len(shares) - 2 * _END_ROWS} more)")
    if result.passive_margin:
        table.add_row("springs and loads", "", "", "", f"{result.passive_margin:+.4g}")
    return table


def _map_lines(chart: "StabilityMap", floor: float) -> Iterator[str]:
    across, upwards = chart.pressures
    yield f"{chart.names[1]} (kPa); # is {f'a margin over {floor:g}' if floor else 'stable'}"
    for row in (round(tenth * (len(upwards) - 1) / 10) for tenth in range(10, -1, -1)):
        marks = "".join("#" if margin > floor else "." for margin in chart.margins[:, row])
        yield f"{upwards[row] / 1e3:7.0f} |{marks}"
    yield f"{0:10}{across[-1] / 1e3:{len(across) - 1}.0f} {chart.names[0]} (kPa)"
