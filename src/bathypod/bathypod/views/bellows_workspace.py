"""The positions and directions that the tip can reach."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from bathypod.bellows.actuator import Actuator
from bathypod.bellows.workspace import Workspace
from bathypod.views.bellows_shape import COLOURS, MM, label_space


def workspace_figure(actuator: Actuator, workspace: Workspace) -> Figure:
    figure = Figure(figsize=(12, 5.8), layout="constrained")
    _draw_positions(figure.add_subplot(1, 2, 1, projection="3d"), actuator, workspace)
    _draw_directions(figure.add_subplot(1, 2, 2, projection="polar"), workspace)
    title = f"Reach from {actuator.min_pressure / 1e3:g} to {actuator.max_pressure / 1e3:g} kPa"
    if workspace.unsolved_fraction:
        title += f"; {workspace.unsolved_fraction:.0%} of the boundary has no stable shape and is left out"
    figure.suptitle(title)
    return figure


def _draw_positions(axes: Any, actuator: Actuator, workspace: Workspace) -> None:
    for face, positions in enumerate(MM * workspace.positions):
        if np.isfinite(positions).any():
            axes.plot_wireframe(*np.moveaxis(positions, -1, 0), color=COLOURS[face // 2], lw=0.6, alpha=0.8)
    for name, root, colour in zip("abc", MM * actuator.roots, COLOURS, strict=True):
        line = np.array([root, root + np.array([0, 0, MM * actuator.length])])
        axes.plot(*line.T, color=colour, lw=3, label=f"{name} at rest; its mesh has {name} at a limit")
    axes.set_title("Positions of the tip")
    label_space(axes)
    axes.legend(loc="upper left", fontsize="small")


def _draw_directions(axes: Any, workspace: Workspace) -> None:
    solved = np.isfinite(workspace.bends)
    order = np.argsort(-workspace.extensions[solved])
    x, y, _ = workspace.directions[solved][order].T
    bends, extensions = np.degrees(workspace.bends[solved][order]), MM * workspace.extensions[solved][order]
    dots = axes.scatter(np.arctan2(y, x), bends, c=extensions, s=14)
    axes.set_title("Directions of the tip: bend, and bearing from x")
    axes.yaxis.set_major_formatter("{x:g}°")
    axes.set_rlabel_position(0)
    axes.figure.colorbar(dots, label="extension (mm)", shrink=0.7)
