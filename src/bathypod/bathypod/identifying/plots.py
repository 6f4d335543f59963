"""Each signal that was fitted, with its residuals."""

from collections.abc import Sequence

from matplotlib.figure import Figure

from bathypod.identifying.findings import Check

MOST_CHECKS = 16


def residuals_figure(checks: Sequence[Check]) -> Figure:
    checks = checks[:MOST_CHECKS]
    figure = Figure(figsize=(12, 0.4 + 2.4 * len(checks)), layout="constrained")
    for (left, right), check in zip(figure.subplots(len(checks), 2, squeeze=False), checks, strict=True):
        left.plot(check.along, check.measured, ".", markersize=3, label="measured")
        left.plot(check.along, check.fitted, "k", linewidth=0.8, label="fitted")
        left.set(xlabel=check.along_label, ylabel=check.unit)
        left.set_title(check.name, parse_math=False)
        right.axhline(0, color="0.6", linewidth=0.8)
        right.plot(check.along, check.measured - check.fitted, ".", markersize=3)
        right.set(xlabel=check.along_label, ylabel=f"measured less fitted ({check.unit})")
        right.set_title(
            f"held-out RMS error {check.held_out_error:.3g}, from {check.given_error:.3g} before the fit"
        )
    figure.axes[0].legend()
    return figure
