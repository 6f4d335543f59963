"""Plots a run: its path, body height, joint tracking, footfalls, pressures with margins, and the sea."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure

from bathypod.base.files import whole_file
from bathypod.loop.logs import Trace
from bathypod.robot.description import Robot
from bathypod.sea.model import build_sea, seabed_heights
from bathypod.sim.series import Series

_MAX_LEGEND = 10
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "axes.grid": True,
    "grid.alpha": 0.3,
    "figure.constrained_layout.use": True,
}


def save_plots(robot: Robot, trace: Trace, folder: Path, suffix: str = "png") -> None:
    """Save the plots that the robot has a use for. A walker's joints are shown only for its last seconds."""
    whole, walks = trace.whole, not robot.settings.fixed_base
    close = trace.recent if walks else whole
    plots: dict[str, tuple[object, Callable[[], Figure]]] = {
        "path": (walks, lambda: _path(robot, whole)),
        "height": (walks, lambda: _height(robot, whole)),
        "tracking": (robot.joint_names, lambda: _tracking(robot, close)),
        "footfalls": (walks, lambda: _footfalls(robot, close)),
        "muscles": (robot.muscles.names, lambda: muscles_figure(robot, close, whole)),
        "sea": (robot.settings.has_sea, lambda: _sea(whole)),
    }
    for name, (is_wanted, draw) in plots.items():
        if is_wanted:
            with mpl.rc_context(_STYLE), whole_file(folder / f"{name}.{suffix}") as draft:
                draw().savefig(draft, dpi=110)


def _path(robot: Robot, series: Series) -> Figure:
    figure = Figure(figsize=(8, 4.5))
    axes = figure.add_subplot(title="Path, from above", xlabel="x (m)", ylabel="y (m)")
    x, y = series["x"], series["y"]
    axes.plot(x, y, label="true")
    axes.plot(series["odometry.x"], series["odometry.y"], "k--", linewidth=1, label="odometry")
    axes.plot(x[0], y[0], "o", label="start")
    axes.plot(x[-1], y[-1], "s", label=f"at {series['time'][-1]:.0f} s")
    if robot.settings.tether:
        tether = series.group("tether")[-1]
        axes.plot(tether[0::3], tether[1::3], "C3", linewidth=1, label="tether, at the end")
    if site := robot.settings.site:
        low, high = axes.dataLim.get_points()
        for level, line in site.as_survey().contours(low, high, site.base):
            axes.plot(*line.T, color="0.6", linewidth=0.6)
            axes.annotate(f"z = {level:g}", line[len(line) // 2], color="0.4", size=7)
    axes.set_aspect("equal", adjustable="datalim")
    axes.legend()
    return figure


def _height(robot: Robot, series: Series) -> Figure:
    figure = Figure(figsize=(8, 3.5))
    axes = figure.add_subplot(title="Body height", xlabel="time (s)", ylabel="above the seabed (m)")
    x, y, z = series["x"], series["y"], series["z"]
    axes.plot(series["time"], z - seabed_heights(build_sea(robot.settings), x, y), linewidth=1)
    return figure


def _sea(series: Series) -> Figure:
    panels = {
        "surface (m)": ["sea.surface"],
        "flow at the robot (m/s)": ["sea.vx", "sea.vy", "sea.vz"],
        "tension (N)": ["tension.robot", "tension.greatest"],
        "reserve, while it stands": ["reserve.sliding", "reserve.tipping"],
    }
    panels = {label: columns for label, columns in panels.items() if columns[0] in series}
    figure = Figure(figsize=(9, 0.6 + 1.9 * len(panels)))
    for axes, (label, columns) in zip(figure.subplots(len(panels), sharex=True), panels.items(), strict=True):
        axes.plot(series["time"], series.columns(*columns), linewidth=1)
        axes.legend([column.partition(".")[2] for column in columns], loc="upper left", fontsize="small")
        axes.set_ylabel(label)
    figure.supxlabel("time (s)")
    return figure


def _tracking(robot: Robot, series: Series) -> Figure:
    rows = math.ceil(len(robot.joint_names) / 2)
    figure = Figure(figsize=(10, 1 + 1.5 * rows))
    for index, name in enumerate(robot.joint_names):
        angle, target = series[f"angle.{name}"], series[f"target.{name}"]
        unit = "m" if robot.skeleton.bodies["prismatic"][index + 1] else "rad"
        axes = figure.add_subplot(rows, 2, index + 1, ylabel=unit)
        axes.plot(series["time"], target, "k--", linewidth=1, label="target")
        axes.plot(series["time"], angle, label="true")
        error = np.sqrt(np.mean((angle[1:] - target[:-1]) ** 2))  # A target applies from the next tick.
        title = f"{name}: RMS error {error:.3f} {unit}" if np.isfinite(error) else name
        axes.set_title(title, fontsize="medium")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside upper right", ncols=2)
    figure.supxlabel("time (s)")
    return figure


def _footfalls(robot: Robot, series: Series) -> Figure:
    figure = Figure(figsize=(8, 2.8))
    axes = figure.add_subplot(title="Footfalls: a bar is a foot on the seabed", xlabel="time (s)")
    for row, forces in enumerate(series.group("foot_force").T):
        axes.fill_between(series["time"], row - 0.35, row + 0.35, where=forces > 0, color="C0", linewidth=0)
    axes.set_yticks(range(len(robot.legs)), [leg.foot for leg in robot.legs])
    axes.invert_yaxis()
    return figure


def muscles_figure(robot: Robot, recent: Series, whole: Series) -> Figure:
    """Plot the `recent` pressures, and the true margin over the whole run."""
    muscles = robot.muscles
    figure = Figure(figsize=(13, 0.7 + 1.7 * len(robot.chains)))
    rows = figure.subplots(len(robot.chains), 2, sharex="col", squeeze=False, width_ratios=(3, 2))
    for (left, right), chain in zip(rows, robot.chains.values(), strict=True):
        channels, margins = chain.channels, whole[f"margin.{chain.name}"]
        lines = left.plot(recent["time"], recent.group("pressure")[:, channels] / 1e5, linewidth=1)
        left.set(ylabel="bar", ylim=(0, 1.05 * muscles.max_pressures.max() / 1e5))
        left.set_title(f"{chain.name}: pressures", fontsize="medium")
        if 0 < len(channels) <= _MAX_LEGEND:
            names = [muscles.channel_names[channel] for channel in channels]
            left.legend(lines, names, loc="center left", bbox_to_anchor=(1, 0.5), fontsize="x-small")

        right.plot(whole["time"], margins, linewidth=1)
        right.axhline(0, color="tab:red", linewidth=1)
        right.set_ylabel("N m/rad")
        least = f", at least {np.nanmin(margins):.3g}" if np.isfinite(margins).any() else ""
        right.set_title(f"true margin once active{least}", fontsize="medium")
        if (control := robot.settings.controller.chains.get(chain.name)) and control.floor:
            right.axhline(control.floor, color="k", linestyle="--", linewidth=1, label="the guard's floor")
            right.legend(loc="center left", fontsize="x-small")
    for axes in rows[-1]:
        axes.set_xlabel("time (s)")
    return figure
