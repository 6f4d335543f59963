"""Quadratic drag, integrated over a shape that moves and turns through the water, and any linear drag."""

import math

import numpy as np

from bathypod.base.compiled import fused, inlined, kernel
from bathypod.base.records import Array
from bathypod.base.vectors import ZERO, Vector, norm, scale, subtract, times, vector
from bathypod.water.hull import Hull
from bathypod.water.shapes import BOX, CYLINDER

# Gauss points on [-1, 1], with weights that sum to 1. Four give a spinning rod's torque within 1 %.
_STATIONS, _SHARES = np.polynomial.legendre.leggauss(4)
_SHARES /= 2
_SLENDER = 6.0
"""The length over the diameter past which the end face's torque is under a thousandth of the strips'."""


@inlined
def drag(hull: Hull, velocity: Vector, spin: Vector) -> tuple[Vector, Vector]:
    """Returns the force, and the torque about the centre, on a wet hull. All are in the hull's frame.

    `velocity` is that of the centre relative to the water. Skin friction is left out.
    """
    half, factor = vector(hull["half"]), vector(hull["drag"])
    if hull["declared"]:
        return _damped(hull["damping"], 0, velocity), _damped(hull["damping"], 3, spin)
    if hull["kind"] == BOX:
        force, torque = _box(half, factor, velocity, spin)
    elif hull["kind"] == CYLINDER:
        force, torque = _cylinder(half, factor, velocity, spin)
    else:
        force, torque = scale(-norm(velocity), times(factor, velocity)), ZERO
    return subtract(force, times(hull["damping"][0], velocity)), torque


@kernel
def _damped(damping: Array, first: int, rates: Vector) -> Vector:
    """Returns Fossen's diagonal damping, -(d1 + d2 |v|) v, on three axes."""
    x, y, z = rates
    return (
        -(damping[0, first] + damping[1, first] * abs(x)) * x,
        -(damping[0, first + 1] + damping[1, first + 1] * abs(y)) * y,
        -(damping[0, first + 2] + damping[1, first + 2] * abs(z)) * z,
    )


@inlined
def _cylinder(half: Vector, factor: Vector, v: Vector, spin: Vector) -> tuple[Vector, Vector]:
    """Sums cross-flow strips, as in Yang et al., and the end face, on which a disc's drag mostly acts."""
    force_x = force_y = torque_x = torque_y = 0.0
    for station in range(4):
        z = half[2] * _STATIONS[station]
        across_x, across_y = v[0] + spin[1] * z, v[1] - spin[0] * z
        resistance = -_SHARES[station] * math.sqrt(across_x**2 + across_y**2)
        strip_x, strip_y = factor[0] * resistance * across_x, factor[1] * resistance * across_y
        force_x, force_y = force_x + strip_x, force_y + strip_y
        torque_x, torque_y = torque_x - z * strip_y, torque_y + z * strip_x
    if half[2] > _SLENDER * half[0]:
        return (force_x, force_y, -factor[2] * abs(v[2]) * v[2]), (torque_x, torque_y, 0.0)
    side = math.sqrt(math.pi) / 2 * half[0]  # Of the square with the disc's area.
    force_z, about_x, about_y = _face(factor[2], v[2], side, side, spin[0], spin[1])
    return (force_x, force_y, force_z), (torque_x + about_x, torque_y + about_y, 0.0)


@inlined
def _box(half: Vector, factor: Vector, v: Vector, spin: Vector) -> tuple[Vector, Vector]:
    force_x, x_about_y, x_about_z = _face(factor[0], v[0], half[1], half[2], spin[1], spin[2])
    force_y, y_about_z, y_about_x = _face(factor[1], v[1], half[2], half[0], spin[2], spin[0])
    force_z, z_about_x, z_about_y = _face(factor[2], v[2], half[0], half[1], spin[0], spin[1])
    return (force_x, force_y, force_z), (y_about_x + z_about_x, x_about_y + z_about_y, x_about_z + y_about_z)


@inlined
def _face(factor: float, speed: float, half_a: float, half_b: float, spin_a: float, spin_b: float) -> Vector:
    """Returns the normal force on a rectangle in the a-b plane, and its torques about a and b."""
    along_a, along_b = -spin_b * half_a, spin_a * half_b
    # Where all of it moves one way, the integrand is a polynomial.
    if abs(speed) >= abs(along_a) + abs(along_b):
        pull = -factor * math.copysign(1.0, speed)
        lever = 2 / 3 * pull * speed
        return (
            pull * (speed**2 + (along_a**2 + along_b**2) / 3),
            lever * along_b * half_b,
            -lever * along_a * half_a,
        )
    force = about_a = about_b = 0.0
    for i in range(4):
        a, strip, strip_about_a = half_a * _STATIONS[i], 0.0, 0.0
        for j in range(4):
            normal = (speed - spin_b * a) + spin_a * half_b * _STATIONS[j]
            pressure = -abs(normal) * normal
            strip = fused(_SHARES[j], pressure, strip)
            strip_about_a = fused(_SHARES[j] * _STATIONS[j], pressure, strip_about_a)
        force, about_b = fused(_SHARES[i], strip, force), fused(-_SHARES[i] * a, strip, about_b)
        about_a = fused(_SHARES[i] * half_b, strip_about_a, about_a)
    return factor * force, factor * about_a, factor * about_b
