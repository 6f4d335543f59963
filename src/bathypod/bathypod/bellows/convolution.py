"""The stiffnesses of one convolution, from its shape and its material.

The wall is a linear shell of revolution, with Naghdi's strains, in two-node elements with one point of integration
(Zienkiewicz, Bauer, Morgan and Oñate, 1977). Its meridian is a cylinder at the root and one at the crest, joined by
quarter circles to a flat ring. Half a convolution is enough, since the planes through a root and a crest stay plane.

A displacement varies round the axis as cos(m φ), or as sin(m φ) if it points that way. Stretch and pressure have
m = 0, and bending has m = 1.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from bathypod.base.records import Array

_ELEMENTS = 24
"""Each of the meridian's five pieces has this many."""
_RADIAL, _AXIAL, _AROUND, _TILT, _SKEW = range(5)
"""A node's unknowns: its displacement, and that of its normal's end along the meridian and round the axis."""
_SHEAR_FACTOR = 5 / 6


class Convolution(NamedTuple):
    """What one convolution does under small loads."""

    axial_stiffness: float
    bending_stiffness: float
    twist_stiffness: float
    swelling: float
    """The volume that it gains for each pascal, while its length is held."""


@cache
def convolution(
    root: float, crest: float, bend: float, wall: float, pitch: float, modulus: float, poisson: float
) -> Convolution:
    """Analyse a convolution, from the radii of its root, its crest and its bends, at the middle of the wall."""
    radii, slopes, lengths = _meridian(root, crest, bend, pitch)
    middles, shear = (radii[1:] + radii[:-1]) / 2, (1 - poisson) / 2
    plane = np.array([[1, poisson, 0], [poisson, 1, 0], [0, 0, shear]])
    rigidity = np.diag(np.full(8, _SHEAR_FACTOR * shear))
    rigidity[:3, :3], rigidity[3:6, 3:6] = plane, plane * wall**2 / 12
    rigidity *= modulus * wall / (1 - poisson**2)

    size = 5 * len(radii)
    crest = size - 5
    stiffness, pressure = np.zeros((2, size, size)), np.zeros(size)
    for element, (radius, length) in enumerate(zip(middles, lengths, strict=True)):
        own, ends = slice(5 * element, 5 * element + 10), slopes[element : element + 2]
        for m, round_the_axis in enumerate((math.tau, math.pi)):
            strains = _strains(m, radius, length, *ends)
            stiffness[m, own, own] += round_the_axis * radius * length * strains.T @ rigidity @ strains
        normal = math.sin(ends.mean()), -math.cos(ends.mean()), 0, 0, 0
        pressure[own] += math.pi * radius * length * np.tile(normal, 2)

    # The root stays in its plane, and the crest's plane moves or turns by one unit.
    held = [_AXIAL, _AROUND, _TILT, crest + _AXIAL, crest + _TILT]
    stretched = _deflection(stiffness[0], held, [0, 0, 0, 1, 0], np.zeros(size))
    bent = _deflection(stiffness[1], held, [0, 0, 0, radii[-1], 1], np.zeros(size))
    swollen = _deflection(stiffness[0], held, [0, 0, 0, 0, 0], pressure)
    return Convolution(
        axial_stiffness=float(stretched @ stiffness[0] @ stretched / 2),
        bending_stiffness=float(bent @ stiffness[1] @ bent / 2),
        # Each ring twists as a thin tube does, with J = 2 π r³ t.
        twist_stiffness=float(math.pi * rigidity[2, 2] / (lengths / middles**3).sum()),
        swelling=float(2 * pressure @ swollen),
    )


def _meridian(root: float, crest: float, bend: float, pitch: float) -> tuple[Array, Array, Array]:
    """Return each node's radius and slope from the radial direction, and each element's length, from root to crest."""
    cylinder, arc, ring = pitch / 4 - bend, bend * math.pi / 2, crest - root - 2 * bend
    pieces = np.array([(cylinder, 0), (arc, -math.pi / 2), (ring, 0), (arc, math.pi / 2), (cylinder, 0)])
    lengths, turns = np.repeat(pieces[pieces[:, 0] > 1e-4 * pitch], _ELEMENTS, axis=0).T / _ELEMENTS
    slopes = math.pi / 2 + np.r_[0, turns.cumsum()]
    chords = lengths * np.sinc(turns / math.tau)
    return root + np.r_[0, np.cumsum(chords * np.cos(slopes[1:] - turns / 2))], slopes, chords


def _strains(m: int, radius: float, length: float, first_slope: float, last_slope: float) -> Array:
    """Return the (8, 10) matrix that gives an element's three stretches, three curvatures and two shears."""
    slope, curvature = (first_slope + last_slope) / 2, (last_slope - first_slope) / length
    cosine, sine = math.cos(slope), math.sin(slope)
    value, rate = np.kron([0.5, 0.5], np.eye(5)), np.kron([-1, 1], np.eye(5)) / length
    tangent, normal = np.array([cosine, sine, 0, 0, 0]), np.array([sine, -cosine, 0, 0, 0])
    drift = -(m * tangent @ value + cosine * value[_AROUND]) / radius
    warp = rate[_SKEW] - (m * value[_TILT] + cosine * value[_SKEW]) / radius
    return np.array(
        [
            tangent @ rate,
            (value[_RADIAL] + m * value[_AROUND]) / radius,
            rate[_AROUND] + drift,
            rate[_TILT],
            (cosine * value[_TILT] + m * value[_SKEW]) / radius,
            warp + sine / radius * rate[_AROUND] + curvature * drift,
            normal @ rate + value[_TILT],
            value[_SKEW] - (m * normal @ value + sine * value[_AROUND]) / radius,
        ]
    )


def _deflection(stiffness: Array, held: list[int], at: list[float], load: Array) -> Array:
    """Solve for the unknowns under a load, with some of them held at given values."""
    unknowns, free = np.zeros(len(load)), np.delete(np.arange(len(load)), held)
    unknowns[held] = at
    unknowns[free] = np.linalg.solve(stiffness[np.ix_(free, free)], (load - stiffness @ unknowns)[free])
    return unknowns
