"""A muscle's measured force against its fitted law."""

import numpy as np
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from bathypod.base.records import Array, Mask
from bathypod.muscle.laws import Muscle, contraction, tensions

_MAX_CURVES = 8
_MAX_POINTS = 8000


def fit_figure(muscle: Muscle, lengths: Array, pressures: Array, forces: Array, taut: Mask) -> Figure:
    """Force against pressure for each length held, or against contraction if the length was swept."""
    figure = Figure(figsize=(10, 4), layout="constrained")
    curves, parity = figure.subplots(1, 2, width_ratios=(3, 2))
    shown = np.arange(len(forces)) % (1 + len(forces) // _MAX_POINTS) == 0
    percent = np.array([100 * contraction(muscle, length) for length in lengths[shown]])
    kilopascals, taut, size = pressures[shown] / 1e3, taut[shown], 4 if shown.sum() > 500 else 16
    by_length = len(np.unique(percent.round(1))) <= _MAX_CURVES
    x, held = (kilopascals, percent) if by_length else (percent, kilopascals)
    labels = ["pressure (kPa)", "contraction (%)"][:: 1 if by_length else -1]

    colours = {"c": held[taut], "s": size, "cmap": "viridis", "norm": Normalize(held.min(), held.max())}
    curves.scatter(x[~taut], forces[shown][~taut], size, "0.75", label="slack")
    dots = curves.scatter(x[taut], forces[shown][taut], label="measured", **colours)
    sweep = np.linspace(x.min(), x.max(), 200)
    levels = np.unique(np.quantile(held, np.linspace(0, 1, 4 * _MAX_CURVES), method="nearest"))
    for number, level in enumerate(levels[:: 1 + (len(levels) - 1) // _MAX_CURVES]):
        pressure, shortening = (sweep, 0 * sweep + level) if by_length else (0 * sweep + level, sweep)
        force = tensions(muscle, muscle["rest_length"] * (1 - shortening / 100), 1e3 * pressure)[0]
        curves.plot(sweep, force, color="C3", linewidth=1, label=None if number else "fit")
    curves.set(xlabel=labels[0], ylabel="force (N)")
    curves.legend()
    figure.colorbar(dots, ax=curves, label=labels[1])

    predicted = tensions(muscle, lengths[shown], pressures[shown])[0]
    parity.scatter(predicted[taut], forces[shown][taut], **colours)
    parity.axline((0, 0), slope=1, color="C3", linewidth=1)
    parity.set(xlabel="fitted force (N)", ylabel="measured force (N)", aspect="equal")
    return figure
