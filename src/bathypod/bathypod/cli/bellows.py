"""`bathypod bellows`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bathypod.base.errors import InputError
from bathypod.base.outputs import claim_figure, save_figure
from bathypod.cli.options import AsJson, Force, Overrides, parse_list, quantity_option
from bathypod.cli.output import print_facts, print_json

if TYPE_CHECKING:
    from bathypod.bellows.actuator import Actuator


def bellows(
    file: Annotated[str, typer.Argument(metavar="FILE", help="A bellows or robot file, or a bundled name.")],
    pressures: Annotated[
        str | None, typer.Option(metavar="PA,PB,PC", help="Relative to the water, such as 0.2MPa,0,0.")
    ] = None,
    aim: Annotated[
        str | None, typer.Option(metavar="X,Y,Z", help="Find the pressures that point the tip this way.")
    ] = None,
    extension: Annotated[
        float | None,
        quantity_option(unit="m", help="With --aim: how much farther from the base the tip should be."),
    ] = None,
    tip_force: Annotated[str, typer.Option(metavar="X,Y,Z", help="In the base frame.")] = "0,0,0",
    tip_moment: Annotated[str, typer.Option(metavar="X,Y,Z", help="In the base frame.")] = "0,0,0",
    plot: Annotated[Path | None, typer.Option(help="Draw the shape into this image.")] = None,
    workspace: Annotated[Path | None, typer.Option(help="Draw the reachable set into this image.")] = None,
    interactive: Annotated[
        bool, typer.Option("--interactive", help="Open sliders for the pressures and the geometry.")
    ] = False,
    overrides: Overrides = None,
    as_json: AsJson = False,
    force: Force = False,
) -> None:
    """Find where a three-bellows actuator's tip is, or the pressures that aim it."""
    from bathypod.bellows.actuator import Actuator, bellows_section
    from bathypod.cli.bellows_answers import Answer, aim_answer, pose_answer, workspace_answer
    from bathypod.settings.model import load_settings

    actuator = Actuator.from_settings(bellows_section(load_settings(file, overrides or ())))
    load = parse_list(tip_force, "N", "--tip-force", 3), parse_list(tip_moment, "N*m", "--tip-moment", 3)
    given = None if pressures is None else _parse_pressures(pressures, actuator)
    direction = None if aim is None else parse_list(aim, "", "--aim", 3)
    if given and direction:
        raise InputError("--aim finds the pressures; give either it or --pressures")
    if extension is not None and not direction:
        raise InputError("--extension needs a direction; add --aim 0,0,1 for straight ahead")
    if not (given or direction) and (plot or not (workspace or interactive)):
        raise InputError(
            "give --pressures PA,PB,PC or --aim X,Y,Z" + (" to say which shape to plot" if plot else "")
        )
    if plot and workspace and plot.resolve() == workspace.resolve():
        raise InputError("--plot and --workspace name the same file")
    for path in filter(None, (plot, workspace)):
        claim_figure(path, force)

    answer = Answer()
    if direction:
        answer = aim_answer(actuator, direction, extension, *load)
    elif given:
        answer = pose_answer(actuator, given, *load)
    if plot and answer.shape:
        from bathypod.views.bellows_shape import shape_figure

        save_figure(shape_figure(answer.shape), plot, 150)
    elif plot:
        answer.facts.append(("plot", "not drawn, for want of a stable shape"))
    if workspace:
        from bathypod.bellows.workspace import map_workspace
        from bathypod.views.bellows_workspace import workspace_figure

        reach = map_workspace(actuator, *load)
        save_figure(workspace_figure(actuator, reach), workspace, 150)
        answer += workspace_answer(reach)

    if as_json:
        print_json(answer.values)
    elif answer.facts:
        print_facts(answer.facts)
    if interactive:
        _show_sliders(
            actuator, answer.shape.pressures.tolist() if answer.shape else given or [0.0] * 3, *load
        )


def _parse_pressures(text: str, actuator: "Actuator") -> list[float]:
    pressures = parse_list(text, "Pa", "--pressures", 3)
    for name, pressure in zip("abc", pressures, strict=True):
        # The slack is for rounding: 15 bar is not quite 1.5 MPa.
        if not actuator.min_pressure * (1 + 1e-12) <= pressure <= actuator.max_pressure * (1 + 1e-12):
            key, limit = ("max", actuator.max_pressure) if pressure > 0 else ("min", actuator.min_pressure)
            raise InputError(
                f"--pressures: {pressure / 1e3:g} kPa in {name} is beyond "
                f"bellows.{key}_pressure, {limit / 1e3:g} kPa"
            )
    return pressures


def _show_sliders(
    actuator: "Actuator", pressures: list[float], force: list[float], moment: list[float]
) -> None:
    import matplotlib.pyplot as plt

    from bathypod.views.bellows_sliders import BellowsSliders

    figure = plt.figure("Bathypod bellows", figsize=(11, 6))
    if figure.canvas.required_interactive_framework is None and plt.get_backend().lower() != "webagg":
        plt.close(figure)
        raise InputError(
            "--interactive needs a display and a toolkit for Matplotlib, such as python3-tk or PyQt6; "
            "without them, use --plot"
        )
    _sliders = BellowsSliders(figure, actuator, pressures, force, moment)
    plt.show()
