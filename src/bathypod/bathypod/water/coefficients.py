"""Drag and added-mass coefficients from a shape's proportions.

They are for a lone body in open water. Drag, and a thin plate's added mass, are those of DNV-RP-C205 and
DNVGL-RP-N103, at second hand. The other tables are of potential flow, from `benchmarks/added_mass.py --tables`.
"""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from bathypod.base.records import Array
from bathypod.water.shapes import CYLINDER, SPHERE, Solid

_SPHERE_DRAG = 0.45
_SPHERE_ADDED_MASS = 0.5
# By length over diameter.
_CYLINDER_DRAG_ACROSS = {1: 0.63, 2: 0.68, 5: 0.74, 10: 0.82, 40: 0.98, math.inf: 1.2}
_CYLINDER_DRAG_ALONG = {0: 1.12, 1: 0.91, 2: 0.85, 4: 0.87, 7: 0.99}
# Across it, on its volume; along it, on a disc's (8/3) r^3; and end over end, on a disc's (16/45) r^5 and a rod's.
_CYLINDER_ADDED = {
    0: (0.0, 1.0, 1.0),
    0.05: (0.086, 1.126, 1.103),
    0.1: (0.145, 1.165, 1.137),
    0.25: (0.276, 1.245, 1.072),
    0.375: (0.355, 1.287, 0.886),
    0.5: (0.418, 1.319, 0.674),
    0.75: (0.515, 1.362, 0.409),
    1: (0.585, 1.392, 0.335),
    1.5: (0.68, 1.431, 0.371),
    2.5: (0.784, 1.474, 0.505),
    5: (0.884, 1.519, 0.692),
    10: (0.943, 1.552, 0.827),
    25: (0.981, 1.592, 0.928),
    math.inf: (1.0, 1.6, 1.0),
}
# By the long side over the short one, of the face that meets the flow.
_PLATE_DRAG = {1: 1.16, 5: 1.20, 10: 1.50, math.inf: 1.90}
# On the cylinder around that face's long axis. The columns are the depth behind the face, over its short side.
_DEPTHS = 0, 0.2, 1, 3, 10, 50
_BOX_ADDED_MASS = {
    1: (0.579, 0.712, 0.82, 0.883, 0.928, 0.988),
    2: (0.757, 0.919, 1.07, 1.169, 1.243, 1.322),
    5: (0.897, 1.094, 1.311, 1.484, 1.628, 1.754),
    20: (0.973, 1.195, 1.468, 1.731, 2.03, 2.315),
    100: (1.0, 1.22, 1.513, 1.812, 2.205, 2.741),
}
# On 2 pi b^5 x^2 / (x + 1/4), where b is half the long side across the axis. The rows are the short side over the
# long one. The columns are x, which is the length along the axis over the long side.
_LENGTHS = 0.02, 0.1, 0.5, 2, 10
_BOX_ADDED_INERTIA = {
    0.02: (0.131, 0.12, 0.135, 0.137, 0.134),
    0.1: (0.164, 0.141, 0.147, 0.147, 0.144),
    0.5: (0.198, 0.163, 0.155, 0.152, 0.149),
    0.75: (0.244, 0.197, 0.18, 0.17, 0.164),
    1: (0.348, 0.283, 0.262, 0.246, 0.236),
}
# By depth along the flow over the side of the square.
_PRISM_DRAG = {0: 1.16, 1: 1.15, 2: 0.87, 3: 0.93, 5: 0.95}


class Coefficients(NamedTuple):
    """A shape's coefficients, with one value for each of its own axes."""

    drag: Array
    """It is based on the area that faces along the axis."""
    added_mass: Array
    """It is based on the mass of the water in the shape."""
    added_inertia: Array
    """It is based on the inertia of the water in the shape."""


def coefficients(shape: Solid) -> Coefficients:
    """Returns the coefficients of a shape's primitive."""
    if shape.kind == SPHERE:
        by_axis = [(_SPHERE_DRAG, _SPHERE_ADDED_MASS, 0.0)] * 3
    elif shape.kind == CYLINDER:
        by_axis = _cylinder(slenderness=shape.half[2] / shape.half[0])
    else:
        by_axis = [_box(*np.roll(shape.half, -axis)) for axis in range(3)]
    return Coefficients(*np.transpose(by_axis))


def _look_up(table: Mapping[Any, Any], ratio: float) -> Any:
    """Interpolates a table's numbers or rows in r / (1 + r), which reaches an infinite ratio."""
    ratios, values = -1 / (1 + np.array(list(table))), np.array(list(table.values()))
    found = [np.interp(-1 / (1 + ratio), ratios, column) for column in np.atleast_2d(values.T)]
    return found if values.ndim > 1 else found[0]


def _cylinder(slenderness: float) -> list[tuple[float, float, float]]:
    across, along, turning = _look_up(_CYLINDER_ADDED, slenderness)
    rod = 2 / 3 * math.pi * slenderness**3
    turning *= (16 / 45 + rod) / (math.pi / 2 * slenderness + rod)
    side_on = _look_up(_CYLINDER_DRAG_ACROSS, slenderness), across, turning
    end_on = _look_up(_CYLINDER_DRAG_ALONG, slenderness), along * 4 / (3 * math.pi * slenderness), 0.0
    return [side_on, side_on, end_on]


def _box(depth: float, width: float, height: float) -> tuple[float, float, float]:
    """Returns the coefficients along the depth and about it. Drag is the front plate's, corrected for the depth."""
    short, long = sorted((width, height))
    side, length = math.sqrt(width * height), depth / long
    drag = _look_up(_PLATE_DRAG, long / short) * _look_up(_PRISM_DRAG, depth / side) / _PRISM_DRAG[0]
    mass = _look_up(dict(zip(_DEPTHS, _look_up(_BOX_ADDED_MASS, long / short), strict=True)), depth / short)
    inertia = _look_up(dict(zip(_LENGTHS, _look_up(_BOX_ADDED_INERTIA, short / long), strict=True)), length)
    inertia *= 0.75 * math.pi * long**3 * length / (length + 0.25) / (short * (short**2 + long**2))
    return drag, mass * math.pi / 4 * short / depth, inertia
