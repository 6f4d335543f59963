"""Shapes as small quadrilaterals, which can be drawn from back to front."""

import numpy as np

from bathypod.vectors import Array, Record
from bathypod.water.shapes import BOX, CYLINDER


def grid_quads(points: Array) -> Array:
    """The cells of a (rows, columns, 3) grid, as (cells, 4, 3). Row then column runs anticlockwise."""
    corners = points[:-1, :-1], points[1:, :-1], points[1:, 1:], points[:-1, 1:]
    return np.stack(corners, axis=2).reshape(-1, 4, 3)


def hull_quads(hull: Record) -> Array:
    """A hull's surface in its body's frame, anticlockwise from outside."""
    if hull["kind"] == BOX:
        u, v = np.meshgrid(*[np.linspace(-1, 1, 6)] * 2, indexing="ij")
        top = grid_quads(np.dstack([u, v, np.ones_like(u)]))
        unit = np.concatenate(
            [np.roll(face, turn, axis=2) for face in (top, -top[:, ::-1]) for turn in range(3)]
        )
    elif hull["kind"] == CYLINDER:
        unit = _revolved(np.r_[0, np.ones(6), 0], np.r_[-1, np.linspace(-1, 1, 6), 1])
    else:
        latitude = np.linspace(-np.pi / 2, np.pi / 2, 6)
        unit = _revolved(np.cos(latitude), np.sin(latitude))
    return hull["position"] + (unit * hull["half"]) @ hull["rotation"].T


def _revolved(radii: Array, heights: Array) -> Array:
    around = np.linspace(0, 2 * np.pi, 11)[:, None]
    return grid_quads(np.dstack(np.broadcast_arrays(radii * np.cos(around), radii * np.sin(around), heights)))
