"""Linear waves over a level seabed, all travelling one way (Dean and Dalrymple, Water Wave Mechanics, ch. 3 and 4).

A wave of amplitude a raises the surface by a cos(p), where p = k s - w t + phase and s is the distance along its
way. At a height z over the seabed, in water of depth h, it moves the water at
a w (cosh(k z) cos(p), sinh(k z) sin(p)) / sinh(k h), and adds a cosh(k z) cos(p) / cosh(k h) to the pressure's head.
"""

import math
from typing import NamedTuple, TypedDict

import numpy as np

from bathypod.compiled import kernel
from bathypod.records import Array, Records, zeros
from bathypod.settings.model import Settings

RAMP_PERIODS = 2.0

_COMPONENTS, _BAND = 128, (0.55, 3.5)
"""An irregular sea's, and their frequencies over its peak's. They rise by a constant ratio, so it never repeats."""
_DEEPEST_BREAKER, _STEEPEST = 0.78, 0.142
_HIGHEST_TENTH = 1.3
"""Of an irregular sea's waves, over its significant height. These must not break."""


class Wave(TypedDict):
    amplitude: float
    frequency: float
    wavenumber: float
    phase: float
    shallowness: float  # exp(-2 k h).


class WaveMotion(NamedTuple):
    """At one place and time. `along` is the way that the waves travel."""

    along: float
    up: float
    along_rate: float
    up_rate: float
    stretching: float
    """d(along)/ds, which is -d(up)/dz."""
    shearing: float
    """d(along)/dz, which is d(up)/ds."""
    surface: float
    surface_rate: float
    surface_slope: float
    head: float


def wavenumbers(frequencies: Array, depth: float, gravity: float) -> Array:
    """Solves w^2 = g k tanh(k h) by Newton's method, from Eckart's estimate."""
    deep = frequencies**2 * depth / gravity
    kh = deep / np.sqrt(np.tanh(deep))
    for _ in range(5):
        tanh = np.tanh(kh)
        kh -= (kh * tanh - deep) / (tanh + kh * (1 - tanh**2))
    return kh / depth


def wavelength(settings: Settings) -> float:
    """Of the regular wave, or at the spectrum's peak."""
    frequency = np.array([math.tau / (settings.water.waves.period or math.nan)])
    return math.tau / wavenumbers(frequency, settings.start_depth, settings.gravity).item()


def wave_table(settings: Settings) -> Records[Wave]:
    """It refuses waves that would break: by their height over the depth, or by Miche's limit on their steepness."""
    given, depth = settings.water.waves, settings.start_depth
    if not (given.height and given.period):
        return zeros(Wave, 0)
    if not (depth > 0 and settings.gravity > 0 and settings.water.density):
        raise settings.error("water.waves", "they need gravity, and water of some depth")
    length, is_regular = wavelength(settings), given.spectrum == "regular"
    highest = min(_DEEPEST_BREAKER * depth, _STEEPEST * length * math.tanh(math.tau * depth / length))
    highest /= 1.0 if is_regular else _HIGHEST_TENTH
    if given.height > highest:
        raise settings.error(
            "water.waves.height",
            f"waves of {given.height:g} m and {given.period:g} s would break in {depth:.3g} m of water, and breakers "
            f"are not modelled. The most is {highest:.3g} m",
        )
    waves = zeros(Wave, 1 if is_regular else _COMPONENTS)
    if is_regular:
        waves["amplitude"], waves["frequency"] = given.height / 2, math.tau / given.period
    else:
        ratios = np.geomspace(*_BAND, _COMPONENTS)
        energies = _jonswap(ratios, given.peakedness) * ratios
        waves["amplitude"] = given.height / 4 * np.sqrt(2 * energies / energies.sum())
        waves["frequency"] = math.tau / given.period * ratios
        waves["phase"] = np.random.default_rng(given.seed).uniform(0, math.tau, _COMPONENTS)
    waves["wavenumber"] = wavenumbers(waves["frequency"], depth, settings.gravity)
    waves["shallowness"] = np.exp(-2 * waves["wavenumber"] * depth)
    return waves


def _jonswap(ratios: Array, peakedness: float) -> Array:
    """The spectrum's shape, by frequency over that of its peak (Hasselmann et al., 1973)."""
    peak = np.exp(-0.5 * ((ratios - 1) / np.where(ratios < 1, 0.07, 0.09)) ** 2)
    return ratios**-5 * np.exp(-1.25 * ratios**-4) * peakedness**peak


@kernel
def wave_motion(waves: Records[Wave], distance: float, below: float, time: float, ramp: float) -> WaveMotion:
    """`below` is the depth under the still surface. The waves grow smoothly over the first `ramp` seconds."""
    u = w = u_rate = w_rate = stretching = shearing = surface = surface_rate = slope = head = 0.0
    for index in range(len(waves)):
        wave = waves[index]
        amplitude, frequency, k = wave["amplitude"], wave["frequency"], wave["wavenumber"]
        phase, fading = k * distance - frequency * time + wave["phase"], math.exp(-k * below)
        cosine, sine, mirrored = math.cos(phase), math.sin(phase), wave["shallowness"] / (fading + 1e-300)
        speed = amplitude * frequency / (1 - wave["shallowness"])
        along, up = speed * (fading + mirrored), speed * (fading - mirrored)
        u, w = u + along * cosine, w + up * sine
        u_rate, w_rate = u_rate + frequency * along * sine, w_rate - frequency * up * cosine
        stretching, shearing = stretching - k * along * sine, shearing + k * up * cosine
        surface, surface_rate = surface + amplitude * cosine, surface_rate + frequency * amplitude * sine
        slope -= k * amplitude * sine
        head += amplitude * cosine * (fading + mirrored) / (1 + wave["shallowness"])
    x = min(time / ramp, 1.0)
    share, growth = x**3 * (10 - 15 * x + 6 * x * x), 30 * (x * (1 - x)) ** 2 / ramp
    return WaveMotion(
        share * u,
        share * w,
        share * u_rate + growth * u,
        share * w_rate + growth * w,
        share * stretching,
        share * shearing,
        share * surface,
        share * surface_rate + growth * surface,
        share * slope,
        share * head,
    )
