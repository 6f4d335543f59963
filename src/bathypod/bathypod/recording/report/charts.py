"""Lays curves out as SVG paths and ticks. The page's template draws them, and escapes every name."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.ticker import MaxNLocator

from bathypod.base.records import Array, Indices
from bathypod.recording.report.outline import Outline

WIDTH, HEIGHT = 1000, 400
"""The plotting area has this size, in the SVG's units."""

Range = tuple[float, float]


@dataclass(frozen=True)
class Curve:
    style: str
    """Its CSS classes."""
    outline: Outline


@dataclass(frozen=True)
class Chart:
    title: str
    unit: str
    x_unit: str
    x_ticks: list[tuple[int, str]]
    y_ticks: list[tuple[int, str]]
    paths: list[tuple[str, str]]
    """The style and the SVG of each."""


def time_chart(title: str, unit: str, curves: Sequence[Curve], span: Range) -> Chart:
    """Each curve is the band from its least to its greatest values, which is a line where samples are few."""
    unit, scale = ("kPa", 1e-3) if unit == "Pa" else (unit, 1.0)
    heights = _padded(
        min(c.outline.low.min() for c in curves) * scale, max(c.outline.high.max() for c in curves) * scale
    )
    paths = []
    for curve in curves:
        time, low, high = curve.outline.time, curve.outline.low * scale, curve.outline.high * scale
        x, bottom, top = _across(time, span), _down(low, heights), _down(high, heights)
        bands = [
            _points(np.r_[x[part], x[part][::-1]], np.r_[top[part], bottom[part][::-1]]) + "Z"
            for part in _unbroken(time)
        ]
        paths.append((curve.style, "".join(bands)))
    return Chart(title, unit, "s", *_axes(span, heights), paths)


def map_chart(title: str, tracks: Sequence[tuple[str, Array, Array]]) -> Chart:
    """Draw tracks of x and y in metres, to one scale on both axes."""
    xs, ys = (np.concatenate([track[axis] for track in tracks]) for axis in (1, 2))
    step = 1.1 * max(np.ptp(xs) / WIDTH, np.ptp(ys) / HEIGHT, 1e-4)
    middle_x, middle_y = (xs.min() + xs.max()) / 2, (ys.min() + ys.max()) / 2
    widths = middle_x - step * WIDTH / 2, middle_x + step * WIDTH / 2
    heights = middle_y - step * HEIGHT / 2, middle_y + step * HEIGHT / 2
    paths = [(f"{style} open", _points(_across(x, widths), _down(y, heights))) for style, x, y in tracks]
    return Chart(title, "m", "m", *_axes(widths, heights), paths)


def footfall_chart(title: str, style: str, contacts: dict[str, Outline], span: Range) -> Chart:
    """A bar's thickness is the share of the time for which the foot is down."""
    row, ticks, paths = HEIGHT / len(contacts), [], []
    for number, (foot, contact) in enumerate(contacts.items()):
        x, middle, half = _across(contact.time, span), (number + 0.5) * row, 0.35 * row * contact.mean
        paths.append(
            (f"{style} bar", _points(np.r_[x, x[::-1]], np.r_[middle - half, (middle + half)[::-1]]) + "Z")
        )
        ticks.append((round(middle), foot))
    return Chart(title, "", "s", _axes(span, (0, 1))[0], ticks, paths)


def _across(values: Array, span: Range) -> Array:
    return (values - span[0]) / (span[1] - span[0]) * WIDTH


def _down(values: Array, span: Range) -> Array:
    return (span[1] - values) / (span[1] - span[0]) * HEIGHT


def _padded(low: float, high: float) -> Range:
    margin = max(0.06 * (high - low), 1e-4 * max(abs(low), abs(high))) or 1.0
    return low - margin, high + margin


def _axes(widths: Range, heights: Range) -> tuple[list[tuple[int, str]], list[tuple[int, str]]]:
    xs, ys = (
        np.array(MaxNLocator(count, steps=[1, 2, 5, 10]).tick_values(*span))
        for count, span in ((7, widths), (5, heights))
    )
    return _ticks(xs, _across(xs, widths), WIDTH), _ticks(ys, _down(ys, heights), HEIGHT)


def _ticks(values: Array, places: Array, size: int) -> list[tuple[int, str]]:
    return [(round(at), f"{value:z.6g}") for value, at in zip(values, places, strict=True) if 0 <= at <= size]


def _unbroken(time: Array) -> list[Indices]:
    """No line is drawn across a silence."""
    steps = np.diff(time)
    longest = max(0.5, 5 * float(np.median(steps))) if len(steps) else 0.0
    return np.split(np.arange(len(time)), np.flatnonzero(steps > longest) + 1)


def _points(x: Array, y: Array) -> str:
    corners = np.rint([x, y]).astype(int).T
    steps = np.diff(corners, axis=0)
    return "M{} {}l0 0 ".format(*corners[0]) + " ".join(map(str, steps[steps.any(axis=1)].ravel().tolist()))
