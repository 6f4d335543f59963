"""The flow at the seabed in our irregular seas, against a nonlinear sea of the same spectrum.

That is solved by the high-order spectral method (West et al., JGR 92, 1987) to fourth order, over a level bed that is
96 peak wavelengths long. It starts as a linear sea, and its nonlinear terms come in over the first periods.
No wave breaks.
"""

import math

import numpy as np
from scipy.fft import irfft, rfft

from bathypod.sea.model import build_sea, water
from bathypod.sea.waves import wavelength
from bathypod.settings.model import load_settings

G, ORDER, POINTS, WAVELENGTHS, SEEDS = 9.81, 4, 8192, 96, 4
SHARES = 0.999, 0.99, 0.01, 0.001
FITTED = [(0.6, 6, 4), (1.5, 8, 10), (0.6, 10, 4), (1, 10, 4), (1, 14, 4), (0.3, 14, 2), (0.6, 12, 2)]
"""The seas on which `skew` was chosen, as Hs, Tp and depth."""
OTHERS = [(1, 8, 6), (0.8, 9, 3), (1.5, 15, 8), (0.4, 16, 2.5)]


def nonlinear_rates(state, k, depth):
    """What the transforms of the surface and of the potential on it gain, and that of the potential at z = 0."""
    surface, slope, along = irfft([state[0], 1j * k * state[0], 1j * k * state[1]])
    powers = [surface**n / math.factorial(n) for n in range(ORDER)]
    upward = [k**n * (np.tanh(k * depth) if n % 2 else 1) for n in range(1, ORDER + 1)]
    potentials, derivatives = [state[1]], []
    for m in range(ORDER):
        derivatives.append(irfft([each * potentials[m] for each in upward[: ORDER - m]]))
        if m + 1 < ORDER:
            potentials.append(-rfft(sum(powers[m + 1 - q] * derivatives[q][m - q] for q in range(m + 1))))
    w = [sum(powers[m - q] * derivatives[q][m - q] for q in range(m + 1)) for m in range(ORDER)]

    def w_squared(order):
        return sum(w[i] * w[j] for i in range(order) for j in range(order - i - 1))

    rising = sum(w[1:]) - slope * along + slope**2 * sum(w[:-2])
    return rfft([rising, (w_squared(ORDER) + slope**2 * w_squared(ORDER - 2) - along**2) / 2]), sum(
        potentials
    )


def nonlinear_flow(height, period, depth, length, seed):
    """Runge and Kutta's method, with the linear part solved exactly."""
    k = np.arange(POINTS // 2 + 1) * math.tau / length / WAVELENGTHS + 1e-12
    frequency, kept = np.sqrt(G * k * np.tanh(k * depth)), k < max(7 * math.tau / length, 2.2 / depth)
    ratio, dt = np.maximum(frequency * period / math.tau, 0.1), period / 20
    peak = 3.3 ** np.exp(-0.5 * ((ratio - 1) / np.where(ratio < 1, 0.07, 0.09)) ** 2)
    energy = kept * ratio**-5 * np.exp(-1.25 * ratio**-4) * peak * np.gradient(frequency)
    phases = np.exp(1j * np.random.default_rng(seed).uniform(0, math.tau, len(k)))
    surface = POINTS / 2 * height / 4 * np.sqrt(2 * energy / energy.sum()) * phases
    state, flows = np.array([surface, -1j * G / frequency * surface]), []
    cos, sin = np.cos(frequency * dt / 2), np.sin(frequency * dt / 2)

    def half_step(y):
        return np.array([cos * y[0] + sin * frequency / G * y[1], cos * y[1] - sin * G / frequency * y[0]])

    def rates(y, time):
        return nonlinear_rates(y, k, depth)[0] * kept * -math.expm1(-((time / 6 / period) ** 4))

    for step in range(600):
        a = rates(state, step * dt)
        b = rates(half_step(state + dt / 2 * a), (step + 0.5) * dt)
        c = rates(half_step(state) + dt / 2 * b, (step + 0.5) * dt)
        d = rates(half_step(half_step(state) + dt * c), (step + 1) * dt)
        state = half_step(half_step(state + dt / 6 * a) + dt / 3 * (b + c)) + dt / 6 * d
        if step > 240 and step % 20 == 0:
            flows.append(irfft(1j * k * nonlinear_rates(state, k, depth)[1] / np.cosh(k * depth)))
    return flows


def main():
    print(f"Hs, Tp, depth; Ursell's number; the flow in m/s at the quantiles {SHARES}, nonlinear and ours")
    for height, period, depth in FITTED + OTHERS:
        waves = f"water.waves={{height: {height}, period: {period}, spectrum: jonswap}}"
        settings = load_settings("sphere", [waves, f"water.depth={depth}"])
        sea, length = build_sea(settings), wavelength(settings)
        ours = [water(sea, (0.0, 0.0, 0.0), time)[0][0] for time in period * np.arange(2, 5000, 0.11)]
        true = [nonlinear_flow(height, period, depth, length, seed) for seed in range(SEEDS)]
        quantiles = (np.quantile(each, SHARES).round(2) for each in (true, ours))
        print(height, period, depth, round(height * length**2 / depth**3), *quantiles, sep="\t", flush=True)


if __name__ == "__main__":
    main()
