"""The actuator's shape, in three dimensions."""

import math
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from mpl_toolkits.mplot3d.art3d import Poly3DCollection

from bathypod.base.records import Array
from bathypod.bellows.actuator import Actuator
from bathypod.bellows.shape import Shape

COLOURS = ("#0072b2", "#e69f00", "#009e73")
MM = 1e3


def shape_figure(shape: Shape) -> Figure:
    figure = Figure(figsize=(6.5, 6.5), layout="constrained")
    draw_shape(figure.add_subplot(projection="3d", computed_zorder=False), shape)
    return figure


def draw_shape(axes: Any, shape: Shape) -> None:
    """Draw the bellows, both plates, the tip's axis and the force on it, in millimetres."""
    actuator = shape.actuator
    _draw_plate(axes, actuator, np.zeros(3), np.eye(3))
    for root in actuator.roots:
        axes.plot(*MM * np.array([root, root + np.array([0, 0, actuator.length])]).T, ":", color="0.6", lw=1)
    for name, line, pressure, colour in zip("abc", shape.centre_lines, shape.pressures, COLOURS, strict=True):
        axes.plot(
            *MM * line.T, color=colour, lw=6, solid_capstyle="butt", label=f"{name}: {pressure / 1e3:.4g} kPa"
        )
    _draw_plate(axes, actuator, shape.plate, shape.rotation)
    axes.plot(*MM * np.array([shape.plate, shape.position]).T, color="0.4", lw=4)

    arrow = 0.25 * MM * actuator.length
    axes.quiver(*MM * shape.position, *arrow * shape.direction, color="k", zorder=5, label="tip's axis")
    if force := math.hypot(*shape.tip_force):
        label = f"load: {1e3 * force:.3g} mN"
        axes.quiver(
            *MM * shape.position, *arrow * shape.tip_force / force, color="#d55e00", zorder=5, label=label
        )

    points = MM * np.vstack([*shape.centre_lines, shape.position])
    half = max(0.6 * MM * actuator.length, 2 * MM * actuator.offset, np.abs(points[:, :2]).max())
    top, bottom = max(1.3 * MM * actuator.length, points[:, 2].max()), min(0.0, points[:, 2].min())
    axes.set(xlim=(-half, half), ylim=(-half, half), zlim=(bottom, top))
    label_space(axes)
    x, y, z = np.round(MM * shape.position, 2) + 0.0
    axes.set_title(f"Tip at ({x:.2f}, {y:.2f}, {z:.2f}) mm, bent {math.degrees(shape.bend):.1f}°")
    axes.legend(loc="upper left", fontsize="small")


def label_space(axes: Any) -> None:
    axes.set(xlabel="x (mm)", ylabel="y (mm)", zlabel="z (mm)")
    axes.set_box_aspect(np.ptp([axes.get_xlim(), axes.get_ylim(), axes.get_zlim()], axis=1), zoom=0.88)
    axes.view_init(elev=20, azim=-38)  # No bellows hides another.
    axes.locator_params(nbins=5)


def _draw_plate(axes: Any, actuator: Actuator, centre: Array, rotation: Array) -> None:
    angles = np.linspace(0, 2 * np.pi, 48)
    radius = actuator.offset + math.sqrt(actuator.area.max() / math.pi)
    rim = centre + radius * np.column_stack([np.cos(angles), np.sin(angles)]) @ rotation[:, :2].T
    axes.add_collection3d(
        Poly3DCollection([MM * rim], facecolor="0.75", edgecolor="0.3", alpha=0.6, zorder=2)
    )
