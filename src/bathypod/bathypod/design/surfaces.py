"""How far a point is from a body's true surface: its meshes' own triangles, and its boxes, cylinders and balls."""

import math
from collections.abc import Container
from typing import Any, NamedTuple, TypedDict

import numpy as np

from bathypod.base.compiled import inlined, kernel
from bathypod.base.records import Array, Array3, Array3x3, Records, from_rows, zeros
from bathypod.base.vectors import (
    ZERO,
    AnyVector,
    Vector,
    add,
    add_scaled,
    clamp,
    cross,
    dot,
    matrix,
    norm,
    rotate,
    scale,
    subtract,
    unrotate,
    vector,
)
from bathypod.robot.description import Robot
from bathypod.robot.kinematics import Frame
from bathypod.robot.skeleton import Skeleton
from bathypod.robot.weights import part_link
from bathypod.water.mesh import ray_crossing
from bathypod.water.shapes import BOX, CYLINDER, SPHERE

_LEAF = 4
"""The most triangles in a patch that is not split."""


class Shape(TypedDict):
    body: int
    kind: int
    half: Array3
    rotation: Array3x3  # With position: in its body's frame.
    position: Array3
    first_patch: int  # With end_patch: its slice of the patches, which only a mesh has.
    end_patch: int


class Patch(TypedDict):
    """Triangles that lie near one another, and the box around them.

    A mesh's patches are a binary heap. Number 1 is the whole mesh, and the halves of n are 2n and 2n + 1.
    """

    middle: Array3
    half: Array3
    first: int
    end: int


class Surfaces(NamedTuple):
    shapes: Records[Shape]
    patches: Records[Patch]
    triangles: Array
    """Each is in the frame of its shape."""


def true_surfaces(skeleton: Skeleton, without: Container[str] = ()) -> Surfaces:
    """Return the shapes of all links but those named. A body that has none is a point."""
    patches: Any = zeros(Patch, 0)
    shapes, triangles = [], [np.zeros((0, 3, 3))]
    for shape in (skeleton.in_body(each) for each in skeleton.shapes if each.link not in without):
        first = len(patches)
        if shape.mesh:
            ordered, heap = _as_heap(shape.mesh.triangles, sum(map(len, triangles)))
            patches = np.concatenate([patches, heap], dtype=heap.dtype)
            triangles.append(ordered)
        pose = shape.rotation, shape.position
        shapes.append((skeleton.links[shape.link].body, shape.kind, shape.half, *pose, first, len(patches)))
    bare = sorted(set(range(len(skeleton.bodies))) - {shape[0] for shape in shapes})
    shapes += [(body, SPHERE, np.zeros(3), np.eye(3), np.zeros(3), 0, 0) for body in bare]
    return Surfaces(from_rows(Shape, shapes), patches, np.concatenate(triangles))


def _as_heap(triangles: Array, offset: int) -> tuple[Array, Records[Patch]]:
    """Return a mesh's triangles in a new order, and its patches, which count those from `offset` on."""
    depth, middles = math.ceil(math.log2(max(len(triangles) / _LEAF, 1))), triangles.mean(axis=1)
    heap, order = zeros(Patch, 2 << depth), np.arange(len(triangles))
    edges = [np.arange(2**level + 1) * len(order) // 2**level for level in range(depth + 1)]
    for own in edges[:-1]:  # Each patch is sorted along its longest side, where it will be halved.
        low, high = (pick.reduceat(middles[order], own[:-1]) for pick in (np.minimum, np.maximum))
        patch = np.repeat(np.arange(len(low)), np.diff(own))
        order = order[np.lexsort((middles[order, (high - low).argmax(axis=1)[patch]], patch))]
    corners = triangles[order].reshape(-1, 3)
    for level, own in enumerate(edges):
        low, high = (pick.reduceat(corners, 3 * own[:-1]) for pick in (np.minimum, np.maximum))
        row = heap[1 << level : 2 << level]
        row["middle"], row["half"] = (low + high) / 2, (high - low) / 2
        row["first"], row["end"] = offset + own[:-1], offset + own[1:]
    return triangles[order], heap


def added_links(robot: Robot) -> set[str]:
    """Return the links that the robot's file adds to its URDF. No bracket can stand on them."""
    ballasts = {f"{name}_ballast" for name, link in robot.settings.links.items() if link.ballast}
    return ballasts | {part_link(name) for name, part in robot.settings.parts.items() if part.has_shape}


@inlined
def in_frame(frame: Frame | Shape, point: AnyVector) -> Vector:
    return unrotate(matrix(frame["rotation"]), subtract(point, frame["position"]))


@kernel
def nearest(surfaces: Surfaces, body: int, point: Vector) -> tuple[float, Vector]:
    """Return the distance from a point in a body's frame to that body, and the body's nearest point.

    Inside the body the distance is negative, and the nearest point is the point itself.
    """
    least, foot = math.inf, point
    for shape in surfaces.shapes:
        if shape["body"] == body:
            local, is_mesh = in_frame(shape, point), shape["end_patch"] > shape["first_patch"]
            distance, own = (
                _on_mesh(surfaces, shape, local, least) if is_mesh else _on_primitive(shape, local)
            )
            if distance < least:
                least, foot = distance, add(shape["position"], rotate(matrix(shape["rotation"]), own))
    return least, foot if least > 0 else point


def outward(surfaces: Surfaces, body: int, point: Array) -> Array:
    """Return the direction in which a point leaves a body most quickly."""
    distance, foot = nearest(surfaces, body, tuple(point))
    way = point - foot
    if distance < 1e-6:
        way = np.array(
            [nearest(surfaces, body, tuple(point + step))[0] - distance for step in 1e-5 * np.eye(3)]
        )
    return way / size if (size := np.linalg.norm(way)) else np.array([0.0, 0.0, 1.0])


@inlined
def box_distance(half: AnyVector, point: Vector) -> float:
    """Return the distance of a point from a box about the origin. It is negative inside."""
    over = abs(point[0]) - half[0], abs(point[1]) - half[1], abs(point[2]) - half[2]
    return norm((max(over[0], 0.0), max(over[1], 0.0), max(over[2], 0.0))) + min(max(over), 0.0)


@inlined
def on_line(start: AnyVector, end: AnyVector, point: AnyVector) -> Vector:
    """Return the nearest point of a straight line between two ends."""
    span = subtract(end, start)
    return add_scaled(
        start, clamp(dot(subtract(point, start), span) / (dot(span, span) + 1e-300), 0.0, 1.0), span
    )


@kernel
def _on_primitive(shape: Shape, point: Vector) -> tuple[float, Vector]:
    (x, y, z), half = point, shape["half"]
    height = clamp(z, -half[2], half[2])
    if shape["kind"] == BOX:
        return box_distance(half, point), (clamp(x, -half[0], half[0]), clamp(y, -half[1], half[1]), height)
    if shape["kind"] == CYLINDER:
        radius = math.sqrt(x * x + y * y) + 1e-300
        share = min(half[0] / radius, 1.0)
        return box_distance(half, (radius, 0.0, z)), (share * x, share * y, height)
    return norm(point) - half[0], scale(half[0] / (norm(point) + 1e-300), point)


@kernel
def _on_mesh(surfaces: Surfaces, shape: Shape, point: Vector, rival: float) -> tuple[float, Vector]:
    """Go down to a near patch, and on the way back up search each other half that could be nearer.

    A mesh that is sure to be further than its `rival` is infinitely far.
    """
    heap, foot, node = surfaces.patches[shape["first_patch"] : shape["end_patch"]], ZERO, 1
    if _from_patch(heap[1], point) > max(rival, 0.0) ** 2:
        return math.inf, foot
    while 2 * node < len(heap):
        node = 2 * node + (_from_patch(heap[2 * node + 1], point) < _from_patch(heap[2 * node], point))
    least, foot = _search(heap, surfaces.triangles, node, point, math.inf, foot)
    while node > 1:
        least, foot = _search(heap, surfaces.triangles, node ^ 1, point, least, foot)
        node //= 2
    return -least if not _from_patch(heap[1], point) and _is_inside(
        heap, surfaces.triangles, point
    ) else least, foot


@kernel
def _search(
    heap: Records[Patch], triangles: Array, top: int, point: Vector, least: float, foot: Vector
) -> tuple[float, Vector]:
    """Return the distance and the nearest point of a patch if it is nearer than these, and else these."""
    node = top
    while node:
        is_near = _from_patch(heap[node], point) < least * least
        if is_near and 2 * node >= len(heap):
            for triangle in range(heap[node]["first"], heap[node]["end"]):
                least, foot = _nearer(triangles[triangle], point, least, foot)
        node = 2 * node if is_near and 2 * node < len(heap) else _after(node, top)
    return least, foot


@kernel
def _is_inside(heap: Records[Patch], triangles: Array, point: Vector) -> bool:
    """Say whether a ray up from a point leaves a mesh more often than it enters."""
    node, windings = 1, 0
    while node:
        offset, half = subtract(point, heap[node]["middle"]), heap[node]["half"]
        is_met = max(abs(offset[0]) - half[0], abs(offset[1]) - half[1], offset[2] - half[2]) < 1e-9
        if is_met and 2 * node >= len(heap):
            for triangle in range(heap[node]["first"], heap[node]["end"]):
                windings += ray_crossing(triangles[triangle], point)
        node = 2 * node if is_met and 2 * node < len(heap) else _after(node, 1)
    return windings > 0


@inlined
def _after(node: int, top: int) -> int:
    """Return the next patch within `top` that is no part of this one, or 0 if there is none."""
    while node > top and node % 2:
        node //= 2
    return node + 1 if node > top else 0


@inlined
def _from_patch(patch: Patch, point: Vector) -> float:
    """Return the square of a point's distance from a patch's box."""
    (x, y, z), half = subtract(point, patch["middle"]), patch["half"]
    over = max(abs(x) - half[0], 0.0), max(abs(y) - half[1], 0.0), max(abs(z) - half[2], 0.0)
    return dot(over, over)


@inlined
def _nearer(corners: Array, point: Vector, least: float, foot: Vector) -> tuple[float, Vector]:
    """Return a triangle's distance and nearest point if it is nearer than these, and else these."""
    normal = cross(subtract(corners[1], corners[0]), subtract(corners[2], corners[0]))
    squared, height = dot(normal, normal) + 1e-300, dot(subtract(point, corners[0]), normal)
    if height * height >= least * least * squared:
        return least, foot
    is_above = True
    for index in range(3):
        start, end = vector(corners[index - 1]), vector(corners[index])
        if dot(cross(subtract(end, start), subtract(point, start)), normal) <= 0:
            is_above, own = False, on_line(start, end, point)
            if norm(subtract(point, own)) < least:
                least, foot = norm(subtract(point, own)), own
    return (
        (abs(height) / math.sqrt(squared), add_scaled(point, -height / squared, normal))
        if is_above
        else (least, foot)
    )
