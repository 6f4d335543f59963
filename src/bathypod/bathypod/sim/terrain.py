"""An uneven seabed as a mesh of triangles, and the point of it that is nearest to another.

The nodes lie on a grid, and each cell is cut along the diagonal on which x and y both grow. Only the nodes near the
robot are kept, in a table that wraps around.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple, TypedDict, cast

import numpy as np

from bathypod.base.compiled import inlined, kernel
from bathypod.base.records import Records, zeros
from bathypod.base.vectors import Vector, add_scaled, clamp, cross, dot, norm, scale, subtract
from bathypod.sea.model import Sea, seabed

_COARSEST = 0.1
"""A map's cells are divided until they are no wider than this many metres."""
_BUMP_NODES = 32
"""There are at least this many nodes along the shortest bump."""
_MOST_NODES = 500
"""A seabed that would have more than this many across the table is sampled more coarsely."""


class Node(TypedDict):
    key: int  # Which node this is, or 0.
    height: float


class Terrain(NamedTuple):
    nodes: Sequence[Records[Node]]
    """By row and column, whose numbers are powers of two."""
    corner: tuple[float, float]
    spacing: tuple[float, float]


def build_terrain(sea: Sea, breadth: float) -> Terrain:
    """Return a terrain that can hold a square of this breadth at a time."""
    ground, wavenumbers = sea.ground[0], np.hypot(sea.bumps["along_x"], sea.bumps["along_y"])
    wanted = (math.tau / _BUMP_NODES / wavenumbers).min(initial=_COARSEST)
    cell = ground["cell"][:2] if len(sea.heights) else np.full(2, wanted)
    spacing = cell / np.ceil(cell / wanted - 1e-6)
    spacing *= np.ceil(breadth / _MOST_NODES / spacing)
    side = 2 ** math.ceil(math.log2(breadth / spacing.min() + 5))
    nodes = cast("Sequence[Records[Node]]", zeros(Node, side * side).reshape(side, side))
    return Terrain(
        nodes, (ground["corner"].item(0), ground["corner"].item(1)), (spacing.item(0), spacing.item(1))
    )


@inlined
def cell_of(terrain: Terrain, x: float, y: float) -> tuple[int, int]:
    """Return the column and the row of the cell that holds a place."""
    corner, spacing = terrain.corner, terrain.spacing
    return math.floor((x - corner[0]) / spacing[0]), math.floor((y - corner[1]) / spacing[1])


@inlined
def node(terrain: Terrain, column: int, row: int) -> Vector:
    """Return a node that has been loaded."""
    corner, spacing, last = terrain.corner, terrain.spacing, len(terrain.nodes) - 1
    height = terrain.nodes[row & last][column & last]["height"]
    return corner[0] + column * spacing[0], corner[1] + row * spacing[1], height


@kernel
def load_nodes(sea: Sea, terrain: Terrain, middle: Vector, half_x: float, half_y: float) -> float:
    """Load the nodes of a rectangle's cells and of those around them, and return the greatest height."""
    west, south = cell_of(terrain, middle[0] - half_x, middle[1] - half_y)
    east, north = cell_of(terrain, middle[0] + half_x, middle[1] + half_y)
    top, last = -math.inf, len(terrain.nodes) - 1
    for row in range(south - 1, north + 3):
        for column in range(west - 1, east + 3):
            entry, key = terrain.nodes[row & last][column & last], (row << 32) + 2 * column + 1
            if entry["key"] != key:
                x, y, _ = node(terrain, column, row)
                entry["key"], entry["height"] = key, seabed(sea, x, y)[0]
            top = max(top, entry["height"])
    return top


@inlined
def facet(terrain: Terrain, column: int, row: int, upper: int) -> tuple[Vector, Vector, Vector, Vector]:
    """Return the corners of a cell's lower or `upper` triangle, anticlockwise, and its unit normal."""
    a, b = node(terrain, column, row), node(terrain, column + 1, row + upper)
    c = node(terrain, column + 1 - upper, row + 1)
    normal = cross(subtract(b, a), subtract(c, a))
    return a, b, c, scale(1 / norm(normal), normal)


@inlined
def is_over(a: Vector, b: Vector, c: Vector, normal: Vector, point: Vector) -> bool:
    """Say whether the perpendicular from a point meets a triangle."""
    to_a, to_b, to_c = subtract(a, point), subtract(b, point), subtract(c, point)
    return (
        min(dot(cross(to_a, to_b), normal), dot(cross(to_b, to_c), normal), dot(cross(to_c, to_a), normal))
        >= 0
    )


@kernel
def nearest_ground(
    sea: Sea, terrain: Terrain, point: Vector, within: float, deepest: float
) -> tuple[float, Vector]:
    """Return a point's distance from the seabed, which is negative inside it, and the way in which that grows.

    A distance that is not `within` this is only known to be no less. The way out is sought no further than `deepest`.
    """
    load_nodes(sea, terrain, point, within, within)
    column, row = cell_of(terrain, point[0], point[1])
    across, up, _ = subtract(point, node(terrain, column, row))
    a, _, _, way = facet(terrain, column, row, int(up * terrain.spacing[0] > across * terrain.spacing[1]))
    height = dot(way, subtract(point, a)) / way[2]
    sign, least = math.copysign(1.0, height), min(height, within) if height > 0 else -height
    search = least if height > 0 else min(least, deepest)
    if search > within:
        load_nodes(sea, terrain, point, search, search)
    west, south = cell_of(terrain, point[0] - search, point[1] - search)
    east, north = cell_of(terrain, point[0] + search, point[1] + search)
    for row in range(south, north + 1):
        for column in range(west, east + 1):
            if _is_beyond(terrain, column, row, point, least + 1e-9):
                continue
            for upper in range(2):
                a, b, c, normal = facet(terrain, column, row, upper)
                over = dot(normal, subtract(point, a))
                if abs(over) > least - 1e-12:
                    continue
                if is_over(a, b, c, normal, point):
                    least, way = abs(over), normal
                    continue
                for start, end in ((a, b), (b, c), (c, a)):
                    offset = from_segment(start, end, point)
                    if 1e-12 < norm(offset) < least:
                        least, way = norm(offset), scale(sign / norm(offset), offset)
    return sign * least, way


@inlined
def _is_beyond(terrain: Terrain, column: int, row: int, point: Vector, distance: float) -> bool:
    """Say whether a point is over this distance from a pillar that stands on a cell, up to its highest node."""
    low, high = node(terrain, column, row), node(terrain, column + 1, row + 1)
    top = max(low[2], high[2], node(terrain, column + 1, row)[2], node(terrain, column, row + 1)[2])
    nearest = clamp(point[0], low[0], high[0]), clamp(point[1], low[1], high[1]), min(point[2], top)
    return dot(subtract(point, nearest), subtract(point, nearest)) > distance * distance


@inlined
def from_segment(start: Vector, end: Vector, point: Vector) -> Vector:
    """Return the way to a point from the nearest point of a straight line between two ends."""
    span, offset = subtract(end, start), subtract(point, start)
    return add_scaled(offset, -clamp(dot(offset, span) / (dot(span, span) + 1e-300), 0.0, 1.0), span)
