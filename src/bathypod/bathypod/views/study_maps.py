"""One result of a study over its grid: a curve for one axis, and a heat map for each pair of more."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from textwrap import fill
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from numpy.typing import NDArray

from bathypod.base.files import whole_file
from bathypod.base.records import Array

SOUND, IRREGULAR, FELL, FAILED = range(4)

_MARKERS = {
    IRREGULAR: ("irregular gait", "o", "white"),
    FELL: ("fell", "X", "C3"),
    FAILED: ("failed", "s", "black"),
}
_UNITS = {
    **dict.fromkeys(("speed", "sideways_speed"), "m/s"),
    **dict.fromkeys(("mean_flow", "peak_flow"), "normal m^3/s"),
    "yaw_rate": "rad/s",
    "energy_per_metre": "J/m",
    "air_per_metre": "normal L/m",
    "min_margin": "N m/rad",
    **dict.fromkeys(("heading_change", "tilt"), "rad"),
    "air_per_minute": "normal L/min",
    **dict.fromkeys(("sinkage", "distance", "lateral_drift", "sway", "wave_range"), "m"),
    **dict.fromkeys(("odometry_error", "range"), "m"),
    "max_tension": "N",
    **dict.fromkeys(("settling_time", "duration", "dt", "stopped_at", "endurance"), "s"),
}
_MAX_TICKS, _MAX_PANELS = 12, 36
_LINE_LENGTH = 70
"""Of a title. Matplotlib's own wrapping would read text between dollar signs as a formula."""


@dataclass(frozen=True)
class Landscape:
    title: str
    axes: Mapping[str, list[Any]]
    name: str
    values: Array
    """With a dimension for each axis, and NaN for a run that has no such result."""
    marks: NDArray[np.int8]
    axis_units: Mapping[str, str]

    @property
    def unit(self) -> str:
        return _UNITS.get(self.name, "")

    def extremes(self) -> tuple[int, int] | None:
        """The runs with the lowest and the highest value. Irregular ones count only if most are, as on bumps."""
        sound = np.where(self.marks == SOUND, self.values, np.nan)
        values = sound if 2 * np.isfinite(sound).sum() >= np.isfinite(self.values).sum() else self.values
        return (int(np.nanargmin(values)), int(np.nanargmax(values))) if np.isfinite(values).any() else None


def value_text(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(value_text, value))}]"
    return f"{value:.5g}" if isinstance(value, float) else str(value)


def save_landscape(landscape: Landscape, through: int, path: Path, apart: Sequence[str] = ()) -> None:
    """Each value of the axes that are `apart` gets a map. Else each is a slice through the run numbered `through`."""
    keys, shape = list(landscape.axes), landscape.values.shape
    varied = [axis for axis, size in enumerate(shape) if size > 1] or [0]
    panels: list[tuple[tuple[int, ...], Sequence[Any]]] = [
        (shown, np.unravel_index(through, shape)) for shown in combinations(varied, min(len(varied), 2))
    ]
    if apart:
        shown = tuple(axis for axis, key in enumerate(keys) if key not in apart)
        places = np.ndindex(*(1 if axis in shown else size for axis, size in enumerate(shape)))
        panels = [
            (shown, place) for place in places if np.isfinite(landscape.values[_cut(shown, place)]).any()
        ]
        panels = panels[:_MAX_PANELS] or [(shown, (0,) * len(shape))]
    columns = 2 if len(panels) == 4 else min(len(panels), 3)
    rows = math.ceil(len(panels) / columns)
    units = {**landscape.axis_units, landscape.name: landscape.unit}
    label, *labels = (
        f"{key} ({units[key]})" if units[key] else key for key in (landscape.name, *landscape.axes)
    )
    known = landscape.values[np.isfinite(landscape.values)]
    scale = Normalize(known.min(), known.max()) if len(known) else Normalize(0, 1)
    with mpl.rc_context({"text.parse_math": False}):
        figure = Figure(figsize=(1.2 + 6 * columns, 0.6 + 4.6 * rows), layout="constrained")
        for number, (shown, centre) in enumerate(panels, start=1):
            cut = _cut(shown, centre)
            values, marks = landscape.values[cut], landscape.marks[cut]
            axes = figure.add_subplot(rows, columns, number, xlabel=labels[shown[0]])
            if len(shown) == 1:
                _draw_curve(axes, landscape.axes[keys[shown[0]]], values, marks, label)
            else:
                _draw_map(axes, values, marks, scale)
                axes.set_ylabel(labels[shown[1]])
                for ruler, axis in zip((axes.xaxis, axes.yaxis), shown, strict=True):
                    _label_cells(ruler, landscape.axes[keys[axis]])
            held = (axis for axis in varied if axis not in shown)
            at = ", ".join(
                f"{keys[a]} = {value_text(landscape.axes[keys[a]][centre[a]])} {units[keys[a]]}".strip()
                for a in held
            )
            axes.set_title(fill(at, _LINE_LENGTH), fontsize="small")
        entries = {
            line.get_label(): line for axes in figure.axes for line in axes.get_legend_handles_labels()[0]
        }
        if entries:
            figure.legend(
                entries.values(), map(str, entries), loc="outside lower center", ncols=3, frameon=False
            )
        if figure.axes[0].images:
            figure.colorbar(figure.axes[0].images[0], ax=figure.axes, label=label)
        figure.suptitle(fill(landscape.title, _LINE_LENGTH * columns))
        with whole_file(path) as draft:
            figure.savefig(draft, dpi=100)


def _cut(shown: Sequence[int], centre: Sequence[Any]) -> tuple[Any, ...]:
    return tuple(slice(None) if axis in shown else place for axis, place in enumerate(centre))


def _draw_map(axes: Axes, values: Array, marks: NDArray[np.int8], scale: Normalize) -> None:
    axes.set_facecolor("0.9")
    axes.imshow(values.T, origin="lower", aspect="auto", norm=scale, interpolation="nearest")
    has_room = max(values.shape) <= _MAX_TICKS
    if has_room:
        for x, y in np.argwhere(np.isfinite(values)):
            colour = "black" if scale(values[x, y]) > 0.6 else "white"
            axes.text(x, y, f"{values[x, y]:.3g}", ha="center", va="center", color=colour, fontsize=7)
    for mark in _MARKERS:
        x, y = np.nonzero(marks == mark)
        corner = 0.32 if has_room and mark == IRREGULAR else 0.0
        _mark(axes, x + corner, y + corner, mark, size=min(7.0, 150 / max(values.shape)))


def _draw_curve(axes: Axes, given: list[Any], values: Array, marks: NDArray[np.int8], label: str) -> None:
    is_number = all(type(value) in (int, float) for value in given)
    x = np.array(given) if is_number else np.arange(len(given))
    order = np.argsort(x)
    axes.plot(x[order], values[order], "o-" if is_number else "o")
    if not is_number:
        _label_cells(axes.xaxis, given)
    floor = np.nanmin(values) if np.isfinite(values).any() else 0.0
    axes.set_ylabel(label)
    axes.grid(alpha=0.3)
    _mark(axes, x[marks == IRREGULAR], values[marks == IRREGULAR], IRREGULAR)
    for mark in (FELL, FAILED):  # On the frame, where they cannot be read as values.
        places = x[marks == mark]
        axes.update_datalim([(place, floor) for place in places], updatey=False)
        _mark(axes, places, 0 * places, mark, transform=axes.get_xaxis_transform(), clip_on=False)


def _mark(axes: Axes, x: Any, y: Any, mark: int, size: float = 7.0, **style: Any) -> None:
    if len(x):
        label, shape, colour = _MARKERS[mark]
        axes.plot(x, y, shape, color=colour, mec="black", mew=0.5, ms=size, label=label, **style)


def _label_cells(ruler: Any, values: list[Any]) -> None:
    places = range(0, len(values), math.ceil(len(values) / _MAX_TICKS))
    ruler.set_ticks(places, [value_text(values[place]) for place in places], fontsize="small")
