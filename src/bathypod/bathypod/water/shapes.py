"""The shapes that displace water and touch the ground."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from bathypod.base.records import Array, Mask
from bathypod.settings.file_cache import cached_while_unchanged
from bathypod.water.mesh import Bulk, Mesh, even_points

BOX, CYLINDER, SPHERE = range(3)

UNIT_VOLUME = {BOX: 8.0, CYLINDER: 2 * math.pi, SPHERE: 4 / 3 * math.pi}
UNIT_SPREAD = {BOX: np.ones(3) / 3, CYLINDER: 1 / np.array([4, 4, 3]), SPHERE: np.ones(3) / 5}
"""The variance along each axis, where every half extent is 1."""


@dataclass(frozen=True, eq=False)
class Solid:
    """A box, a cylinder along its own z, or a sphere, placed in the frame of its link.

    With a `mesh`, that is the solid, and the primitive is the envelope that the flow goes around.
    """

    link: str
    kind: int
    half: Array
    """Half the extent along each of its own axes: (r, r, length / 2) for a cylinder."""
    rotation: Array
    position: Array
    mesh: Mesh | None = None
    """The true solid, in the shape's own frame."""

    @property
    def volume(self) -> float:
        """The volume of the primitive."""
        return UNIT_VOLUME[self.kind] * float(self.half.prod())

    @property
    def areas(self) -> Array:
        """The area that faces along each axis."""
        factors = {BOX: [4, 4, 4], CYLINDER: [4, 4, math.pi], SPHERE: [math.pi] * 3}[self.kind]
        return np.array(factors) * self.half.prod() / self.half

    @property
    def gyration(self) -> Array:
        """The squared radius of gyration of the primitive about each axis."""
        spread = self.half**2 * UNIT_SPREAD[self.kind]
        return spread.sum() - spread

    @property
    def bulk(self) -> Bulk:
        if self.mesh:
            return self.mesh.bulk
        return Bulk(self.volume, np.zeros(3), self.half**2 * UNIT_SPREAD[self.kind])

    @property
    def bounds(self) -> Array:
        """The least and the greatest corner of a box around it, in the frame in which it is placed."""
        if self.mesh:
            corners = self.mesh.corners @ self.rotation.T
            return self.position + np.array([corners.min(axis=0), corners.max(axis=0)])
        return self.position + np.outer((-1, 1), np.abs(self.rotation) @ self.half)

    @property
    def inside(self) -> Array:
        """Points spread evenly through it, in its own frame."""
        return self.mesh.inside if self.mesh else _unit_points(self.kind) * self.half

    def contains(self, points: Array) -> Mask:
        """Returns which points, given in its own frame, lie inside."""
        if self.mesh:
            return self.mesh.windings(points) > 0
        x, y, z = ((points / self.half) ** 2).T
        if self.kind == BOX:
            return (x < 1) & (y < 1) & (z < 1)
        return (x + y < 1) & (z < 1) if self.kind == CYLINDER else x + y + z < 1

    def moved(self, rotation: Array, position: Array) -> "Solid":
        """Returns the same shape in an outer frame, given the pose there of its present frame."""
        return replace(self, rotation=rotation @ self.rotation, position=position + rotation @ self.position)


def half_extents(kind: int, spread: Array) -> Array:
    """Returns the half extents of the primitive whose points have most nearly this variance along each axis."""
    half = np.sqrt(spread / UNIT_SPREAD[kind])
    if kind == CYLINDER:
        half[:2] = math.sqrt(half[:2].prod())
    elif kind == SPHERE:
        half[:] = math.cbrt(half.prod())
    return half


@cache
def _unit_points(kind: int) -> Array:
    """Returns the unit cube's points, through a map into a primitive that keeps them even."""
    if kind == BOX:
        return np.asfortranarray(2 * even_points() - 1)
    outwards, around, up = even_points().T
    z, ring = 2 * up - 1, np.array([np.cos(math.tau * around), np.sin(math.tau * around)])
    if kind == CYLINDER:
        return np.array([*(np.sqrt(outwards) * ring), z]).T
    return (np.cbrt(outwards) * np.array([*(np.sqrt(1 - z**2) * ring), z])).T


def exposed_parts(shapes: Sequence[Solid]) -> list[Bulk]:
    """Returns the part of each shape that lies inside no larger one, so that shared space displaces water once.

    The shapes are in one frame. Only the smaller is sampled, so any error is a small share of that one.
    """
    parts = [shape.bulk for shape in shapes]
    order = np.argsort([-part.volume for part in parts], kind="stable")
    lows, highs = np.reshape([shape.bounds for shape in shapes], (-1, 2, 3)).transpose(1, 0, 2)
    for rank, index in enumerate(order):
        larger = order[:rank]
        near = larger[((lows[larger] < highs[index]) & (lows[index] < highs[larger])).all(axis=1)]
        if len(near):
            parts[index] = _outside(shapes[index], *(shapes[other] for other in near))
    return parts


def _geometry(*shapes: Solid) -> tuple[object, ...]:
    return tuple(
        (s.kind, s.mesh, s.half.tobytes(), s.rotation.tobytes(), s.position.tobytes()) for s in shapes
    )


@cached_while_unchanged(1024, _geometry)  # A search builds nearly the same robot many times.
def _outside(shape: Solid, *others: Solid) -> Bulk:
    whole, points = shape.bulk, np.ascontiguousarray(shape.inside.T)  # NumPy is slow along rows of three.
    left = points
    for other in others:
        offset = (shape.position - other.position) @ other.rotation
        in_other = other.rotation.T @ shape.rotation @ left + offset[:, None]
        left = left.compress(~other.contains(in_other.T), axis=1)
    if left.size == points.size:
        return whole
    volume = whole.volume * left.shape[1] / points.shape[1]
    if left.shape[1] < 2:
        return Bulk(volume, whole.centre, whole.spread)
    return Bulk(volume, whole.centre + left.mean(axis=1) - points.mean(axis=1), left.var(axis=1))
