"""The Matsuoka network: for each leg, a flexor and an extensor neuron that inhibit each other and tire.

    tau1 u' = -u - w y_other - beta v + u0 + input,    tau2 v' = -v + y,    y = max(u, 0)

That is Matsuoka's oscillator (Biological Cybernetics 52, 1985), as Yang et al. use it. The equations scale with u0, so
the state is kept for u0 = 1, and outputs are scaled instead. A state is (u, v) of the flexor, then of the extensor.
"""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated, TypedDict

import numpy as np

from bathypod.base.compiled import kernel
from bathypod.base.errors import InputError
from bathypod.base.records import Array, Array4, Records, from_rows
from bathypod.base.vectors import copy
from bathypod.settings.gait import GaitName, GaitSettings

_DIAL = 128
"""The table from a phasor's angle to its phase has this many intervals."""
_STEPS_PER_TAU = 60
"""Euler's method takes this many steps in the shorter time constant."""


class Neurons(TypedDict):
    tau1: float
    tau2: float
    inhibition: float
    adaptation: float
    period: float
    amplitude: float
    dial: Annotated[Array, _DIAL + 1]  # The share of a period at each angle of the phasor, from -pi to pi.


@dataclass(frozen=True)
class LimitCycle:
    neurons: Records[Neurons]
    """This is one record, with the period, and the amplitude of the output for u0 = 1."""
    states: Array
    """These cover one period, evenly in time."""


@kernel
def advance_neurons(neurons: Neurons, state: Array, drive: float, dt: float) -> None:
    """Takes one Euler step. `drive` excites the flexor and inhibits the extensor."""
    outputs = max(state[0], 0.0), max(state[2], 0.0)
    for side in range(2):
        u, v = state[2 * side], state[2 * side + 1]
        net = 1 - u - neurons["inhibition"] * outputs[1 - side] - neurons["adaptation"] * v
        state[2 * side] += dt / neurons["tau1"] * (net + (-drive if side else drive))
        state[2 * side + 1] += dt / neurons["tau2"] * (outputs[side] - v)


@kernel
def output(state: Array) -> float:
    """Returns y_flexor - y_extensor."""
    return max(state[0], 0.0) - max(state[2], 0.0)


@kernel
def phasor(neurons: Neurons, state: Array) -> tuple[float, float]:
    """Returns the output and the output a quarter cycle ago, over its amplitude: nearly a cosine and a sine.

    The adaptation is the output through a first-order lag, so the second follows from the present state.
    """
    lag = 2 * math.pi * neurons["tau2"] / neurons["period"]
    now = output(state)
    earlier = ((1 + lag * lag) * (state[1] - state[3]) - now) / lag
    return now / neurons["amplitude"], earlier / neurons["amplitude"]


@kernel
def cycle_phase(neurons: Neurons, cosine: float, sine: float) -> float:
    """Returns the time since the phasor's angle was zero, in periods, from -0.5 to 0.5.

    The angle itself is no clock: it races while the neurons change over.
    """
    place = (math.atan2(sine, cosine) / math.tau + 0.5) * _DIAL
    index = min(int(place), _DIAL - 1)
    return neurons["dial"][index] + (place - index) * (neurons["dial"][index + 1] - neurons["dial"][index])


def limit_cycle(gait: GaitSettings) -> LimitCycle:
    """Runs a lone oscillator until it repeats."""
    return _limit_cycle(gait.tau1, gait.adaptation_time, gait.inhibition, gait.adaptation)


def stride_period(gait: GaitSettings, name: GaitName) -> float:
    """Returns the oscillators' period, in s, when they are left to themselves."""
    return limit_cycle(gait).neurons["period"].item() / gait.pattern(name).tempo


@lru_cache(maxsize=64)
def _limit_cycle(tau1: float, tau2: float, inhibition: float, adaptation: float) -> LimitCycle:
    neurons = from_rows(Neurons, [(tau1, tau2, inhibition, adaptation, 0, 0, 0)])
    dt = min(tau1, tau2) / _STEPS_PER_TAU
    states = np.zeros((round(60 * max(tau1, tau2) / dt), 4))
    outputs = np.zeros(len(states))
    _run(neurons[0], dt, states, outputs)
    rises = np.flatnonzero((outputs[:-1] < 0) & (outputs[1:] >= 0))
    if len(rises) < 3:
        raise InputError("gait: the neurons hardly oscillate; move inhibition away from its bounds")
    first, last = rises[-2:]
    crossings = rises[-2:] + outputs[rises[-2:]] / (outputs[rises[-2:]] - outputs[rises[-2:] + 1])
    neurons["period"], neurons["amplitude"] = dt * (crossings[1] - crossings[0]), outputs[first:last].max()
    cycle = states[first:last].copy()
    cosines, sines = np.transpose([phasor(neurons[0], state) for state in cycle])
    angles = np.maximum.accumulate(np.unwrap(np.arctan2(sines, cosines)))
    times = np.arange(len(cycle)) / len(cycle)
    evenly = np.linspace(-np.pi, np.pi, _DIAL + 1)
    dial = np.interp(evenly, np.r_[angles - math.tau, angles], np.r_[times - 1, times])
    neurons["dial"] = dial - dial[_DIAL // 2]
    return LimitCycle(neurons, cycle)


@kernel
def _run(neurons: Neurons, dt: float, states: Array, outputs: Array) -> None:
    states[0, 0] = 0.1  # The symmetric state would never start.
    for step in range(1, len(states)):
        copy(states[step - 1], states[step])
        advance_neurons(neurons, states[step], 0.0, dt)
        outputs[step] = output(states[step])


def delays(gait: GaitName, legs: int) -> Array:
    """Returns the share of a cycle by which each leg lags, left and right from front to back."""
    row, side = np.divmod(np.arange(legs), 2)
    in_turn = side / 2 - row / legs
    lags = {"walk": in_turn, "wave": in_turn, "pace": side / 2, "bound": row / 2}
    return lags.get(gait, (row + side) / 2) % 1


class Oscillator(TypedDict):
    state: Array4
    delay: float
    sensed: float  # Sensory feedback, in amplitudes.
    cosine: float
    sine: float
    delay_cosine: float
    delay_sine: float


@kernel
def advance_network(
    neurons: Neurons, coupling: float, oscillators: Records[Oscillator], duration: float
) -> None:
    """Each oscillator is drawn to the mean of all, each turned by the difference in their delays.

    Between legs in phase or in antiphase that is Yang et al.'s weight w_ij of plus or minus a constant.
    A quarter cycle between legs takes the lagged output too.
    """
    for leg in oscillators:
        angle = math.tau * leg["delay"]
        leg["delay_cosine"], leg["delay_sine"] = math.cos(angle), math.sin(angle)
    count = len(oscillators)
    steps = math.ceil(duration * _STEPS_PER_TAU / min(neurons["tau1"], neurons["tau2"]) - 1e-6)
    read_phasors(neurons, oscillators)
    for _ in range(steps):
        cosine = sine = 0.0
        for leg in oscillators:
            cosine += (leg["cosine"] * leg["delay_cosine"] - leg["sine"] * leg["delay_sine"]) / count
            sine += (leg["sine"] * leg["delay_cosine"] + leg["cosine"] * leg["delay_sine"]) / count
        for leg in oscillators:
            wanted = cosine * leg["delay_cosine"] + sine * leg["delay_sine"]
            drive = coupling * (wanted - leg["cosine"]) + leg["sensed"]
            advance_neurons(neurons, leg["state"], neurons["amplitude"] * drive, duration / steps)
        read_phasors(neurons, oscillators)


@kernel
def read_phasors(neurons: Neurons, oscillators: Records[Oscillator]) -> None:
    for leg in oscillators:
        leg["cosine"], leg["sine"] = phasor(neurons, leg["state"])
