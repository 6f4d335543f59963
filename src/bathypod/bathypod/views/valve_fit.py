"""Logged steps of pressure against the fitted valve."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure

from bathypod.base.records import Array


def steps_figure(steps: Sequence[tuple[str, Array, Array, Array]]) -> Figure:
    """Each has its source, its times, and the measured and the fitted pressures."""
    figure = Figure(figsize=(8, 5.5), layout="constrained")
    curves, errors = figure.subplots(2, sharex=True, height_ratios=(3, 1))
    for number, (source, times, measured, fitted) in enumerate(steps):
        since = times - times[0]
        curves.plot(since, measured / 1e3, ".", color=f"C{number}", markersize=3, label=Path(source).name)
        curves.plot(since, fitted / 1e3, "k", linewidth=0.8, label=None if number else "fit")
        errors.plot(since, (measured - fitted) / 1e3, color=f"C{number}", linewidth=0.8)
    curves.set(ylabel="pressure (kPa)")
    errors.set(xlabel="time (s)", ylabel="measured less fit (kPa)")
    for text in curves.legend().get_texts():
        text.set_parse_math(False)
    return figure
