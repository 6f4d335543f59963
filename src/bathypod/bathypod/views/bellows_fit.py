"""Measured tip positions against a bellows model's."""

import numpy as np
from matplotlib.figure import Figure

from bathypod.base.records import Array


def misses_figure(pressures: Array, positions: Array, misses: Array) -> Figure:
    """Each is (rows, 3), in the base frame."""
    figure = Figure(figsize=(11, 6), layout="constrained")
    highest, predicted = pressures.max(axis=1) / 1e3, positions - misses
    for axis, (above, below) in enumerate(figure.subplots(2, 3, sharex=True, height_ratios=(3, 2)).T):
        above.plot(highest, 1e3 * positions[:, axis], ".", label="measured")
        above.plot(highest, 1e3 * predicted[:, axis], "k+", markersize=4, label="model")
        above.set(ylabel=f"{'xyz'[axis]} (mm)")
        below.axhline(0, color="0.6", linewidth=0.8)
        below.plot(highest, 1e3 * misses[:, axis], ".")
        below.set(xlabel="the highest pressure (kPa)", ylabel="measured less model (mm)")
    figure.axes[0].legend()
    figure.suptitle(f"RMS error {1e3 * np.sqrt(np.nanmean(np.sum(misses**2, axis=1))):.3g} mm")
    return figure
