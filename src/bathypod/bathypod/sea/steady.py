"""A steady wave of any height short of breaking, by the Fourier method of Rienecker and Fenton (JFM 104, 1981).

Lengths are in units of 1 / k0, where k0 is the linear wave's wavenumber, and gravity is 1. With y up from the mean
surface, in water of depth h, the stream function in a frame that moves with the wave is

    psi = -c y + sum over j of b_j (exp(j k y) - exp(-j k (2 h + y))) cos(j k x).

At points from a crest to a trough, the surface is a streamline and has Bernoulli's constant. Newton's method solves
that for k, c, the two constants, the b_j and the surface's heights, as the wave is raised in steps.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from bathypod.base.records import Array

_STEPS, _ITERATIONS = 12, 30
_MOST_HARMONICS = 300


class SteadyWave(NamedTuple):
    wavenumber: float
    amplitudes: Array
    """Of the surface's harmonics."""
    speeds: Array
    """j k b_j."""


@lru_cache(maxsize=64)
@np.errstate(all="ignore")
def steady_wave(height: float, depth: float, current: float) -> SteadyWave | None:
    """Finds the wave that has the linear one's period at a fixed place, in a `current` along its way, if any does."""
    # A long wave's crest is as narrow as a solitary wave's, whatever the distance between crests.
    count = min(16 + int(8 * math.sqrt(height / depth**3)), _MOST_HARMONICS)
    celerity, phases = math.sqrt(math.tanh(depth)), np.linspace(0, math.pi, count + 1)
    last = np.r_[1.0, celerity, 0.0, celerity**2 / 2, np.zeros(2 * count + 1)]
    slope, reached = np.zeros_like(last), 0.0
    slope[4], slope[-count - 1 :] = celerity / (2 - 2 * math.exp(-2 * depth)), np.cos(phases) / 2
    # It starts low enough to be nearly linear, by Ursell's number.
    for goal in np.geomspace(min(height, depth**3, 1.0) / 8, height, _STEPS):
        unknowns = last + (goal - reached) * slope
        for _ in range(_ITERATIONS):
            errors, jacobian = _equations(unknowns, goal, depth, current, celerity + current)
            if np.abs(errors).max() < 1e-9 * goal + 1e-14:
                break
            unknowns = unknowns - np.linalg.solve(jacobian, errors)
        else:
            return None
        last, slope, reached = unknowns, (unknowns - last) / (goal - reached), goal
    k, orders, surface = last[0], np.arange(1, count + 1), last[-count - 1 :]
    amplitudes = np.fft.hfft(surface)[1 : count + 1] / count
    amplitudes[-1] /= 2
    return SteadyWave(float(k), amplitudes, orders * k * last[4 : 4 + count])


def _equations(
    unknowns: Array, height: float, depth: float, current: float, frequency: float
) -> tuple[Array, Array]:
    """Return what each equation is out by, and its derivatives by the unknowns."""
    count = (len(unknowns) - 5) // 2
    (k, c, stream, bernoulli), b, y = unknowns[:4], unknowns[4 : 4 + count], unknowns[4 + count :]
    j, ones, zeros = np.arange(1, count + 1), np.ones(count + 1), np.zeros(count + 1)
    phases = np.outer(np.linspace(0, math.pi, count + 1), j)
    cos, sin, jk, level = np.cos(phases), np.sin(phases), j * k, y[:, None]
    rising, mirrored = np.exp(jk * level), np.exp(-jk * (2 * depth + level))
    odd, even = rising - mirrored, rising + mirrored
    odd_by_k = j * (level * rising + (2 * depth + level) * mirrored)
    even_by_k = j * (level * rising - (2 * depth + level) * mirrored)
    u_by_b, w_by_b = jk * even * cos, jk * odd * sin
    u, w = u_by_b @ b - c, w_by_b @ b
    energy_by_k = u * ((j * even + jk * even_by_k) * cos @ b) + w * ((j * odd + jk * odd_by_k) * sin @ b)
    energy_by_y = 1 + u * (jk**2 * odd * cos @ b) + w * (jk**2 * even * sin @ b)
    energy_by_b = u[:, None] * u_by_b + w[:, None] * w_by_b

    totals = np.zeros((3, len(unknowns)))  # The mean level, the height and the frequency.
    totals[0, -count - 1 :] = np.r_[0.5, ones[2:], 0.5]
    totals[1, [-count - 1, -1]] = 1, -1
    totals[2, :2] = c + current, k
    errors = np.r_[
        odd * cos @ b - c * y - stream,
        (u**2 + w**2) / 2 + y - bernoulli,
        totals[0] @ unknowns / count,
        y[0] - y[-1] - height,
        k * (c + current) - frequency,
    ]
    totals[0] /= count
    return errors, np.vstack(
        [
            np.column_stack([odd_by_k * cos @ b, -y, -ones, zeros, odd * cos, np.diag(u)]),
            np.column_stack([energy_by_k, -u, zeros, -ones, energy_by_b, np.diag(energy_by_y)]),
            totals,
        ]
    )
