"""The part of a shape that lies under a flat surface, at any orientation.

Everything is in the shape's frame: a point p is wet where up . p <= level.
"""

import math

import numpy as np

from bathypod.base.compiled import inlined, kernel
from bathypod.base.vectors import ZERO, Vector, add, clamp, cross, dot, scale, subtract, vector
from bathypod.water.hull import Hull
from bathypod.water.shapes import BOX, CYLINDER

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(12)
# Anticlockwise from outside. Bits 0, 1 and 2 of a corner's number are the signs of its x, y and z.
_FACES = np.array([[1, 3, 7, 5], [0, 4, 6, 2], [2, 6, 7, 3], [0, 1, 5, 4], [4, 5, 7, 6], [0, 2, 3, 1]])


@inlined
def submerged_part(hull: Hull, up: Vector, level: float) -> tuple[float, Vector]:
    """Returns the wet fraction of a hull's displacement, and its centroid."""
    if level >= hull["reach"]:
        return 1.0, vector(hull["core_centre"])
    return (0.0, ZERO) if level <= -hull["reach"] else _cut_part(hull, up, level)


@kernel
def _cut_part(hull: Hull, up: Vector, level: float) -> tuple[float, Vector]:
    half, centre = vector(hull["core_half"]), vector(hull["core_centre"])
    level -= dot(up, centre)
    if hull["kind"] == BOX:
        volume, moment = _box(half, up, level)
    elif hull["kind"] == CYLINDER:
        volume, moment = _cylinder(half[0], half[2], up, level)
    else:
        volume, moment = _sphere(half[0], up, level)
    if volume <= 1e-12 * hull["volume"]:
        return 0.0, ZERO
    return volume / hull["volume"], add(centre, scale(1 / volume, moment))


@kernel
def _sphere(radius: float, up: Vector, level: float) -> tuple[float, Vector]:
    """Returns the volume and the first moment of a spherical cap."""
    height = clamp(level, -radius, radius)
    volume = math.pi / 3 * (radius + height) ** 2 * (2 * radius - height)
    return volume, scale(-math.pi / 4 * (radius**2 - height**2) ** 2, up)


@kernel
def _cylinder(radius: float, half_length: float, up: Vector, level: float) -> tuple[float, Vector]:
    """Sums circular segments along the axis, in three stretches: wet, cut by the surface, and dry."""
    tilt = max(math.hypot(up[0], up[1]), 1e-15)
    rise = math.copysign(max(abs(up[2]), 1e-15), up[2])
    first = clamp((level - tilt * radius) / rise, -half_length, half_length)
    last = clamp((level + tilt * radius) / rise, -half_length, half_length)
    ends = (-half_length, min(first, last), max(first, last), half_length)
    volume = across = along = 0.0
    for stretch in range(3):
        middle, spread = (ends[stretch + 1] + ends[stretch]) / 2, (ends[stretch + 1] - ends[stretch]) / 2
        for node in range(len(_NODES)):
            z, thickness = middle + spread * _NODES[node], spread * _WEIGHTS[node]
            cut = clamp((level - up[2] * z) / (tilt * radius), -1.0, 1.0)
            chord = math.sqrt(1 - cut * cut)
            area = radius**2 * (math.acos(-cut) + cut * chord)
            volume += area * thickness
            along += z * area * thickness
            across -= 2 / 3 * (radius * chord) ** 3 * thickness
    return volume, (across * up[0] / tilt, across * up[1] / tilt, along)


@kernel
def _box(half: Vector, up: Vector, level: float) -> tuple[float, Vector]:
    """Sums tetrahedra from a point of the surface to the wet part of each face.

    The waterplane then adds nothing. Nor does a face's waterline, as the face is fanned from a point on it.
    """
    apex = scale(level, up)
    volume, moment = 0.0, ZERO
    for face in range(6):
        pivot = _corner(half, _FACES[face, 0])
        for edge in range(4):
            start, _, enters = _wet_edge(half, face, edge, up, level)
            if enters:
                pivot = start
        for edge in range(4):
            start, end, _ = _wet_edge(half, face, edge, up, level)
            part = dot(subtract(pivot, apex), cross(subtract(start, apex), subtract(end, apex))) / 6
            volume += part
            moment = add(moment, scale(part / 4, add(add(apex, pivot), add(start, end))))
    return volume, moment


@kernel
def _wet_edge(half: Vector, face: int, edge: int, up: Vector, level: float) -> tuple[Vector, Vector, bool]:
    """Returns the ends of an edge's wet part, which meet if it is dry, and whether the edge enters the water."""
    start, end = _corner(half, _FACES[face, edge]), _corner(half, _FACES[face, (edge + 1) % 4])
    start_height, end_height = dot(up, start) - level, dot(up, end) - level
    if (start_height > 0) == (end_height > 0):
        return start, start if start_height > 0 else end, False
    crossing = add(start, scale(start_height / (start_height - end_height), subtract(end, start)))
    return (crossing, end, True) if start_height > 0 else (start, crossing, False)


@kernel
def _corner(half: Vector, bits: int) -> Vector:
    return (
        half[0] if bits & 1 else -half[0],
        half[1] if bits & 2 else -half[1],
        half[2] if bits & 4 else -half[2],
    )
