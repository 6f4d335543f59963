"""Waves over a level seabed, all travelling one way, as a sum of components.

A component raises the surface by a cos(p), where p = k s - w t + phase and s is the distance along its way. At a
depth d, in water of depth h, it moves the water by v (exp(-k d) +- exp(-k (2 h - d))) times cos(p) along and sin(p)
up. Those of a regular wave are the harmonics of a `steady_wave`. Those of an irregular sea are linear waves (Dean and
Dalrymple, Water Wave Mechanics, ch. 3 and 4). Heights and periods are as measured at a fixed place, in the current.
"""

import math
from typing import NamedTuple, TypedDict

import numpy as np

from bathypod.base.compiled import kernel
from bathypod.base.errors import InputError
from bathypod.base.records import Array, Records, zeros
from bathypod.sea.steady import steady_wave
from bathypod.settings.model import Settings

RAMP_PERIODS = 2.0

_COMPONENTS, _BAND = 128, (0.55, 3.5)
"""An irregular sea has so many, at these multiples of its peak's frequency. Their ratio keeps it from repeating."""
_HIGHEST_TENTH = 1.3
"""Of an irregular sea's waves, over its significant height. These must not break."""
_MOST_BLOCKED = 0.2
"""The share of an irregular sea's energy that a current may block. The other components then make up its height."""
_LEAST_HARMONIC = 1e-4
"""A harmonic is left out if it accelerates the crest by less than this share of what the first does."""


class Wave(TypedDict):
    amplitude: float
    frequency: float
    wavenumber: float
    phase: float
    speed: float  # v.
    celerity: float  # Through the water.
    shallowness: float  # exp(-2 k h).


class WaveMotion(NamedTuple):
    """What the waves do at one place and time. `along` is the way that the waves travel."""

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
    pressure: float
    """What the waves add, over the water's density."""


def wavelength(settings: Settings) -> float:
    """Return the wavelength of the regular wave, or that at the spectrum's peak."""
    is_regular = settings.water.waves.spectrum == "regular"
    return math.tau / float(wave_table(settings)["wavenumber"][0] if is_regular else _peak(settings)[0])


def skew(settings: Settings) -> float:
    """Return by what share an irregular sea's motion grows for each metre that its surface is raised.

    Long waves in shallow water have higher crests and flatter troughs than a sum of linear ones. This law of Ursell's
    number is fitted to the peaks of flow at the seabed in the nonlinear seas of benchmarks/irregular_sea.py.
    """
    given = settings.water.waves
    if not given.height or given.spectrum == "regular":
        return 0.0
    ursell = given.height * wavelength(settings) ** 2 / settings.start_depth**3
    return 0.04 * math.log(min(max(ursell / 25, 1.0), 12.0)) / (given.height / 4)


def wave_table(settings: Settings) -> Records[Wave]:
    """Return the components of the settings' waves. Waves that would break, or that the current blocks, are refused."""
    given, depth = settings.water.waves, settings.start_depth
    if not (given.height and given.period):
        return zeros(Wave, 0)
    (k, current), is_regular = _peak(settings), given.spectrum == "regular"
    highest = _breaking_height(math.tau / k, depth) / (1.0 if is_regular else _HIGHEST_TENTH)
    steady = (
        steady_wave(k * given.height, k * depth, current) if is_regular and given.height <= highest else None
    )
    if given.height > highest or (is_regular and not steady):
        raise settings.error(
            "water.waves.height",
            f"waves of {given.height:g} m and {given.period:g} s would break in {depth:.3g} m of water"
            f"{' and this current' if current else ''}, and breakers are not modelled. "
            + (f"The most is {highest:.3g} m" if given.height > highest else "Give a lower height"),
        )
    if not steady:
        return _irregular_sea(settings, math.tau / given.period)
    orders, unit_speed = np.arange(1, len(steady.speeds) + 1), math.sqrt(settings.gravity / k)
    waves = zeros(Wave, len(orders))
    waves["amplitude"], waves["speed"] = steady.amplitudes / k, steady.speeds * unit_speed
    waves["frequency"], waves["wavenumber"] = orders * math.tau / given.period, orders * steady.wavenumber * k
    waves["celerity"] = waves["frequency"] / waves["wavenumber"] - current * unit_speed
    waves["shallowness"] = np.exp(-2 * waves["wavenumber"] * depth)
    sizes = np.abs(orders * waves["speed"]) * np.exp(waves["wavenumber"] * waves["amplitude"].sum())
    return waves[: np.flatnonzero(sizes > _LEAST_HARMONIC * sizes[0])[-1] + 1]


def _irregular_sea(settings: Settings, peak_frequency: float) -> Records[Wave]:
    """Return the components of JONSWAP's spectrum (Hasselmann et al., 1973), with seeded phases."""
    given, ratios, waves = settings.water.waves, np.geomspace(*_BAND, _COMPONENTS), zeros(Wave, _COMPONENTS)
    peak = np.exp(-0.5 * ((ratios - 1) / np.where(ratios < 1, 0.07, 0.09)) ** 2)
    energies = ratios**-4 * np.exp(-1.25 * ratios**-4) * given.peakedness**peak
    waves["frequency"] = peak_frequency * ratios
    k, current = _dispersion(waves["frequency"], settings)
    if (passing := energies[np.isfinite(k)].sum()) < (1 - _MOST_BLOCKED) * energies.sum():
        raise _blocked(settings)
    waves["amplitude"], waves["wavenumber"] = given.height / 4 * np.sqrt(2 * energies / passing), k
    waves["phase"] = np.random.default_rng(given.seed).uniform(0, math.tau, _COMPONENTS)
    waves["celerity"] = waves["frequency"] / k - current
    waves["shallowness"] = np.exp(-2 * k * settings.start_depth)
    waves["speed"] = waves["amplitude"] * k * waves["celerity"] / (1 - waves["shallowness"])
    return waves[np.isfinite(k)]


def _peak(settings: Settings) -> tuple[float, float]:
    """Return k for a linear wave of the given period, and the current that it feels, over sqrt(g / k)."""
    if not (settings.start_depth > 0 and settings.gravity > 0 and settings.water.density):
        raise settings.error("water.waves", "they need gravity, and water of some depth")
    (k,), (current,) = _dispersion(np.array([math.tau / (settings.water.waves.period or math.nan)]), settings)
    if math.isnan(k):
        raise _blocked(settings)
    return k, current * math.sqrt(k / settings.gravity)


def _blocked(settings: Settings) -> InputError:
    return settings.error(
        "water.waves",
        f"the current runs against waves of {settings.water.waves.period:g} s faster than they can travel, so it "
        "blocks them and they break. Check water.current, and the waves' direction and period",
    )


def _dispersion(frequencies: Array, settings: Settings) -> tuple[Array, Array]:
    """Return each frequency's k in (w - k U)^2 = g k tanh(k h), which is NaN if the current blocks it, and its U.

    U is the current along the waves. One that varies with the height z is weighted by cosh(2 k z) (Kirby and Chen, JGR
    94, 1989). Newton's method starts near k = 0, and so finds the longer of the two waves that an opposing
    current allows.
    """
    water, depth, gravity = settings.water, settings.start_depth, settings.gravity
    way = water.waves.direction
    along = water.current[0] * math.cos(way) + water.current[1] * math.sin(way)
    shares = (np.arange(64) + 0.5) / 64
    k = np.full_like(frequencies, 1e-6 / depth)
    for _ in range(40):
        kh, tanh = k[:, None] * depth, np.tanh(k * depth)
        # The heights below which these shares of the weight lie: arsinh(share sinh(2 k h)) / 2 k, with no overflow.
        scaled = shares * -np.expm1(-4 * kh) / 2
        heights = depth * (1 + np.log(scaled + np.hypot(scaled, np.exp(-2 * kh))) / (2 * kh))
        current = along * ((heights / water.current_height) ** water.current_exponent).mean(axis=1)
        own = np.sqrt(gravity * k * tanh)
        group_speed = gravity * (tanh + k * depth * (1 - tanh**2)) / (2 * own) + current
        step = (frequencies - own - k * current) / np.where(group_speed > 0, group_speed, np.nan)
        k = k + step
        if not (np.abs(step) > 1e-12 * k).any():
            break
    return k, current


def _breaking_height(length: float, depth: float) -> float:
    """Return the lower of Miche's limit and 94 % of the highest steady wave, which for a long one is 0.78 depths.

    The second is Fenton's fit (The Sea, vol. 9, 1990) to Williams's waves, which are at least a tenth longer than the
    linear wave's `length`.
    """
    x = 1.1 * length / depth
    steady = (0.141063 * x + 0.0095721 * x**2 + 0.0077829 * x**3) / (
        1 + 0.078834 * x + 0.0317567 * x**2 + 0.0093407 * x**3
    )
    return min(0.94 * steady * depth, 0.142 * length * math.tanh(math.tau * depth / length))


@kernel
def wave_motion(
    waves: Records[Wave], skew: float, distance: float, below: float, time: float, ramp: float
) -> WaveMotion:
    """Sum the components at a depth `below` the still surface. They grow smoothly over the first `ramp` seconds."""
    u = w = u_rate = w_rate = stretching = shearing = surface = surface_rate = slope = pressure = 0.0
    variance = u_with_surface = pressure_with_surface = bed_energy = 0.0
    for index in range(len(waves)):
        wave = waves[index]
        amplitude, speed = wave["amplitude"], wave["speed"]
        frequency, k = wave["frequency"], wave["wavenumber"]
        phase, fading = k * distance - frequency * time + wave["phase"], math.exp(-k * below)
        cosine, sine, mirrored = math.cos(phase), math.sin(phase), wave["shallowness"] / (fading + 1e-300)
        along, up = speed * (fading + mirrored), speed * (fading - mirrored)
        u, w = u + along * cosine, w + up * sine
        u_rate, w_rate = u_rate + frequency * along * sine, w_rate - frequency * up * cosine
        stretching, shearing = stretching - k * along * sine, shearing + k * up * cosine
        surface, surface_rate = surface + amplitude * cosine, surface_rate + frequency * amplitude * sine
        slope -= k * amplitude * sine
        pressure += wave["celerity"] * along * cosine
        variance += amplitude * amplitude / 2
        u_with_surface += amplitude * along / 2
        pressure_with_surface += amplitude * along / 2 * wave["celerity"]
        bed_energy += speed * speed * wave["shallowness"]
    x = min(time / ramp, 1.0)
    share, growth = x**3 * (10 - 15 * x + 6 * x * x), 30 * (x * (1 - x)) ** 2 / ramp
    # The skew adds no mean to anything, and the upward flow gains twice as much so that no water is lost.
    gain, steepening = 1 + skew * surface, 1 + 2 * skew * surface
    along, up, raised = gain * u - skew * u_with_surface, steepening * w, gain * surface - skew * variance
    # By Bernoulli's equation, with the constant that makes the mean pressure on the seabed the water's weight.
    pressure = gain * pressure - skew * pressure_with_surface + share * (bed_energy - (along**2 + up**2) / 2)
    return WaveMotion(
        share * along,
        share * up,
        share * (gain * u_rate + skew * surface_rate * u) + growth * along,
        share * (steepening * w_rate + 2 * skew * surface_rate * w) + growth * up,
        share * (gain * stretching + skew * slope * u),
        share * gain * shearing,
        share * raised,
        share * steepening * surface_rate + growth * raised,
        share * steepening * slope,
        share * pressure,
    )
