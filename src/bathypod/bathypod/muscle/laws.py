"""The force of a McKibben muscle at a length and a pressure.

With the contraction e = 1 - length / rest_length, and c = pi D^2 / (4 sin^2 theta):

    Schulte   F = c P (3 cos^2 theta (1 - e)^2 - 1) + offset - linear e + quadratic e^2
    spring    F = c P (3 cos^2 theta - 1) (1 - e / e_max(P))          (Ishikawa et al., eqs. 1 and 2)

Both are polynomials in e whose coefficients depend on P, so only those coefficients know the law.
A muscle only pulls: from the first zero of its force onwards, it is slack.
"""

import math

import numpy as np

from bathypod.compiled import allocating_kernel, kernel
from bathypod.vectors import ZERO, Array, Record, Vector, add, scale

_ROUNDING = 1e-9


@kernel
def tension(muscle: Record, length: float, pressure: float) -> tuple[float, float]:
    """The force in N, and the stiffness dF/dlength in N/m."""
    return _if_taut(muscle, _polynomial(muscle, pressure)[0], length, pressure)


@kernel
def tension_slopes(muscle: Record, length: float, pressure: float) -> tuple[float, float]:
    """The derivatives of force and stiffness by pressure; at a corner, those for a rising pressure."""
    return _if_taut(muscle, _polynomial(muscle, pressure)[1], length, pressure)


@kernel
def stored_energy(muscle: Record, length: float, pressure: float) -> float:
    """The work of pulling it from its free length to this one at constant pressure, in J."""
    a, b, c = _polynomial(muscle, pressure)[0]
    free = free_contraction(muscle, pressure)
    now = min(contraction(muscle, length), free)
    mean_force = a + b * (free + now) / 2 + c * (free * free + free * now + now * now) / 3
    return mean_force * (free - now) * muscle["rest_length"]


@kernel
def contraction(muscle: Record, length: float) -> float:
    """Negative when it is stretched."""
    return 1 - length / muscle["rest_length"]


@kernel
def free_contraction(muscle: Record, pressure: float) -> float:
    """The contraction at which it goes slack."""
    # At no pressure every coefficient may vanish, and the root is their limit.
    a, b, c = _polynomial(muscle, max(pressure, _ROUNDING))[0]
    return 2 * a / (math.sqrt(max(b * b - 4 * a * c, 0.0)) - b)


@kernel
def is_overstretched(muscle: Record, length: float) -> bool:
    return -contraction(muscle, length) > muscle["max_stretch"] + _ROUNDING


@kernel
def enclosed_volume(muscle: Record, length: float, pressure: float) -> float:
    """The volume inside the braid, in m^3: the air that it holds, and the water that it displaces.

    A slack muscle sags, and keeps the shape that it has with no load.
    """
    own_length = 1 - min(contraction(muscle, length), max(free_contraction(muscle, pressure), 0.0))
    section = muscle["braid_area"] * max(1 - muscle["braid_cosine_squared"] * own_length**2, 0.0)
    return section * own_length * muscle["rest_length"]


@allocating_kernel
def tensions(muscle: Record, lengths: Array, pressures: Array) -> Array:
    """Force and stiffness at many samples, with shape (2, samples)."""
    out = np.empty((2, len(lengths)))
    for sample in range(len(lengths)):
        out[0, sample], out[1, sample] = tension(muscle, lengths[sample], pressures[sample])
    return out


def goes_slack(muscle: Record) -> bool:
    """Whether its force falls to zero as it shortens, at every pressure up to its rating."""
    return not any(least_force(muscle, pressure) for pressure in np.linspace(0, muscle["max_pressure"], 65))


@kernel
def least_force(muscle: Record, pressure: float) -> float:
    """Zero for a sound law, whose force dies away before the muscle has shrunk to nothing."""
    a, b, c = _polynomial(muscle, pressure)[0]
    lowest = min(-b / (2 * c), 1.0) if c > 0 else 1.0
    return max(a + (b + c * lowest) * lowest, 0.0)


@kernel
def _if_taut(muscle: Record, polynomial: Vector, length: float, pressure: float) -> tuple[float, float]:
    """A polynomial's value, and its derivative by length."""
    now = contraction(muscle, length)
    if now > free_contraction(muscle, pressure) - _ROUNDING:
        return 0.0, 0.0
    a, b, c = polynomial
    return a + (b + c * now) * now, -(b + 2 * c * now) / muscle["rest_length"]


@kernel
def _polynomial(muscle: Record, pressure: float) -> tuple[Vector, Vector]:
    """The force's coefficients by rising powers of the contraction, and their derivatives by pressure."""
    pressure = max(pressure, 0.0)
    area, braid = muscle["strength"] * muscle["braid_area"], 3 * muscle["braid_cosine_squared"]
    blocked = area * (braid - 1)
    if muscle["table_rows"]:
        most, rise = _max_contraction(muscle, pressure)
        per_pascal = (blocked, -blocked / most, 0.0)
        tube, drift = ZERO, (0.0, pressure * blocked * rise / most**2, 0.0)
    else:
        per_pascal = (blocked, -2 * area * braid, area * braid)
        elastic = muscle["elastic"]
        tube, drift = scale(muscle["strength"], (elastic[0], -elastic[1], elastic[2])), ZERO
    return add(scale(pressure, per_pascal), tube), add(per_pascal, drift)


@kernel
def _max_contraction(muscle: Record, pressure: float) -> tuple[float, float]:
    """The table's value and slope. It is linear between rows, and level outside them."""
    pressures, contractions = muscle["table_pressure"], muscle["table_contraction"]
    if pressure < pressures[0]:
        return contractions[0], 0.0
    for row in range(1, muscle["table_rows"]):
        if pressure < pressures[row]:
            rise = (contractions[row] - contractions[row - 1]) / (pressures[row] - pressures[row - 1])
            return contractions[row - 1] + rise * (pressure - pressures[row - 1]), rise
    return contractions[muscle["table_rows"] - 1], 0.0
