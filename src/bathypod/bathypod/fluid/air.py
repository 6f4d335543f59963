"""Air through valves, holes and hoses, at constant temperature.

Amounts are normal volumes: what the air would fill at one atmosphere and 20 degrees C. Pressures here are absolute.
Air that flows is an ideal gas, and air that is stored is a real one.
"""

import math

import numpy as np

from bathypod.base.compiled import inlined
from bathypod.base.quantities import ATMOSPHERE

DENSITY = 1.204
"""kg for each normal cubic metre."""
SPEED_OF_SOUND = 343.0
HOLE_RATIO = 0.5
"""The critical ratio of a plain hole."""

_VISCOSITY = 1.81e-5
_TURBULENT_FRICTION = 0.02
_VIRIAL = (-0.386e-3, 2.830e-6, -2.363e-9, 9.709e-12)
"""Fitted to CoolProp's dry air at 20 degrees C, whose pressure they give within 0.1 % up to 1000 bar."""


@inlined
def stored_pressure(content: float, volume: float) -> float:
    """Returns a vessel's pressure, by the virial equation with n = content / volume.

    p = p0 n (1 + B n + C n^2 + D n^3 + E n^4)
    """
    n, (b, c, d, e) = content / volume, _VIRIAL
    return ATMOSPHERE * n * (1 + n * (b + n * (c + n * (d + n * e))))


def stored_air(pressure: float, volume: float) -> float:
    """Returns the air that a vessel holds at this pressure."""
    roots = np.roots([*_VIRIAL[::-1], 1.0, -pressure / ATMOSPHERE])
    return volume * roots[np.isreal(roots)].real.max().item()


@inlined
def flow(conductance: float, critical_ratio: float, upstream: float, downstream: float) -> float:
    """Follows ISO 6358: C p1 while p2 / p1 is under the critical ratio b, and then a quarter of an ellipse."""
    subsonic = max(downstream - critical_ratio * upstream, 0.0) / (1 - critical_ratio)
    return conductance * math.sqrt(max((upstream - subsonic) * (upstream + subsonic), 0.0))


def conductance_of(nominal_flow: float, critical_ratio: float) -> float:
    """Returns the conductance for a catalogue's nominal flow, which is that from 6 to 5 bar over the atmosphere."""
    return nominal_flow / flow(1.0, critical_ratio, 6e5 + ATMOSPHERE, 5e5 + ATMOSPHERE)


def hole_conductance(diameter: float) -> float:
    """Returns 80 % of the conductance of an ideal nozzle, which is 0.2 L/s for each bar and square millimetre."""
    return 0.8 * 1.98e-3 * math.pi / 4 * diameter**2


def hose_friction(length: float, bore: float) -> tuple[float, float]:
    """Returns a and b, such that the flow q takes p1^2 - p2^2 = a q + b q^2.

    That is f (L / D) R T (mass flow / area)^2, with f = 64 / Re + 0.02. It is within a fifth of Blasius's f for a
    smooth tube from Re = 4000 to 100 000.
    """
    area = math.pi / 4 * bore**2
    laminar = 64 * _VISCOSITY * length * ATMOSPHERE / (bore**2 * area)
    return laminar, _TURBULENT_FRICTION * length / bore * ATMOSPHERE * DENSITY / area**2


@inlined
def hose_flow(linear: float, quadratic: float, squares: float) -> float:
    """Returns the flow that this difference of the pressures' squares drives through that friction."""
    return 2 * squares / (linear + math.sqrt(linear * linear + 4 * quadratic * squares))
