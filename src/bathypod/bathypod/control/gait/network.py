"""Four oscillators, coupled so that they hold a gait's phases."""

import math

import numpy as np

from bathypod.compiled import kernel
from bathypod.control.gait.matsuoka import STEPS_PER_TAU, advance_neurons, phasor
from bathypod.settings.gait import GaitName
from bathypod.vectors import Record, Records

DELAYS: dict[GaitName, tuple[float, float, float, float]] = {
    "trot": (0.0, 0.5, 0.5, 0.0),
    "walk": (0.0, 0.5, 0.75, 0.25),
    "pace": (0.0, 0.5, 0.0, 0.5),
    "bound": (0.0, 0.0, 0.5, 0.5),
}
"""The share of a cycle by which each leg lags: left front, right front, left hind, right hind."""

OSCILLATOR = np.dtype(
    [
        ("state", float, 4),
        ("delay", float),
        ("drive", float),  # The share of the full output that goes to the leg; negative for backwards.
        ("lift", float),
        ("sensed", float),  # Sensory feedback, in amplitudes.
        ("cosine", float),
        ("sine", float),
        ("delay_cosine", float),
        ("delay_sine", float),
    ]
)


@kernel
def advance_network(neurons: Record, coupling: float, oscillators: Records, duration: float) -> None:
    """Each oscillator is drawn to the mean of all, each turned by the difference in their delays.

    Between legs in phase or in antiphase that is the paper's weight w_ij of plus or minus a constant.
    A quarter cycle between legs takes the lagged output too.
    """
    for leg in oscillators:
        leg["delay_cosine"], leg["delay_sine"] = (
            math.cos(math.tau * leg["delay"]),
            math.sin(math.tau * leg["delay"]),
        )
    steps = math.ceil(duration * STEPS_PER_TAU / min(neurons["tau1"], neurons["tau2"]) - 1e-6)
    _read_phasors(neurons, oscillators)
    for _ in range(steps):
        cosine = sine = 0.0
        for leg in oscillators:
            cosine += (leg["cosine"] * leg["delay_cosine"] - leg["sine"] * leg["delay_sine"]) / len(
                oscillators
            )
            sine += (leg["sine"] * leg["delay_cosine"] + leg["cosine"] * leg["delay_sine"]) / len(oscillators)
        for leg in oscillators:
            wanted = cosine * leg["delay_cosine"] + sine * leg["delay_sine"]
            drive = coupling * (wanted - leg["cosine"]) + leg["sensed"]
            advance_neurons(neurons, leg["state"], neurons["amplitude"] * drive, duration / steps)
        _read_phasors(neurons, oscillators)


@kernel
def _read_phasors(neurons: Record, oscillators: Records) -> None:
    for leg in oscillators:
        leg["cosine"], leg["sine"] = phasor(neurons, leg["state"])
