"""The seabed's shape: a plane through the origin, roughened by seeded waves."""

import math

import numpy as np

from bathypod.compiled import kernel
from bathypod.settings.world import SeabedSettings
from bathypod.vectors import Array, Records, Vector, norm, scale

BUMP = np.dtype([(key, float) for key in ("height", "along_x", "along_y", "phase")])

_WAVES = 12


def seabed_bumps(seabed: SeabedSettings) -> Records:
    bumps = np.zeros(_WAVES if seabed.roughness else 0, BUMP)
    random = np.random.default_rng(seabed.seed)
    wavenumber = 2 * np.pi / seabed.wavelength * 2 ** random.uniform(-1, 1, len(bumps))
    direction = np.pi * (np.arange(len(bumps)) + random.random(len(bumps))) / _WAVES
    bumps["height"] = seabed.roughness / 2 * math.sqrt(2 / _WAVES)
    bumps["along_x"], bumps["along_y"] = wavenumber * np.cos(direction), wavenumber * np.sin(direction)
    bumps["phase"] = random.uniform(0, 2 * np.pi, len(bumps))
    return bumps


def seabed_heights(seabed: SeabedSettings, x: Array, y: Array) -> Array:
    """The height under each point, for drawing."""
    gradient, bumps = math.tan(seabed.slope), seabed_bumps(seabed)
    return np.vectorize(lambda x, y: surface(gradient, bumps, x, y)[0], otypes=[float])(x, y)


@kernel
def surface(gradient: float, bumps: Records, x: float, y: float) -> tuple[float, Vector]:
    """The seabed's height at a place, and its upward unit normal."""
    height, rise_x, rise_y = gradient * x, gradient, 0.0
    for index in range(len(bumps)):
        bump = bumps[index]
        phase = bump["along_x"] * x + bump["along_y"] * y + bump["phase"]
        height += bump["height"] * math.sin(phase)
        rise = bump["height"] * math.cos(phase)
        rise_x, rise_y = rise_x + rise * bump["along_x"], rise_y + rise * bump["along_y"]
    normal = -rise_x, -rise_y, 1.0
    return height, scale(1 / norm(normal), normal)
