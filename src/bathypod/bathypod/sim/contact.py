"""The points of a robot that can touch the seabed, and the ground's force on them.

Each is Yang et al.'s anchored spring and damper, which here cannot pull and slips outside a friction cone.

The force is that at the end of the step: their damping is far too stiff for an explicit one. With u the
point's velocity after the step, the impulse p of a point that sticks obeys u + softness p = target.
"""

import itertools
import math
from functools import lru_cache
from typing import TypedDict

import numpy as np

from bathypod.base.compiled import inlined, kernel
from bathypod.base.records import Array, Array3, Array3x3, Records, from_rows
from bathypod.base.vectors import (
    ZERO,
    AnyVector,
    Matrix,
    Vector,
    add,
    cross,
    dot,
    matrix,
    norm,
    rotate,
    scale,
    solve,
    store,
    store_matrix,
    subtract,
    unrotate,
)
from bathypod.robot.description import Robot
from bathypod.robot.dynamics import BodyMotion, velocity_at
from bathypod.robot.kinematics import Frame, point_on
from bathypod.sea.model import Ground, Sea, seabed, smooth_seabed
from bathypod.water.mesh import Mesh
from bathypod.water.shapes import BOX, CYLINDER, Solid


class ContactPoint(TypedDict):
    body: int
    centre: Array3
    radius: float
    # A cylinder's end touches at three points of its rim: the lowest, and a third of a turn each way.
    rim: float
    axis: Array3
    turn: float
    span: float  # No point of its body reaches further from that body's origin.
    touching: bool
    stretch: Array3  # From where it is anchored in the ground.
    force: Array3  # From the ground, over the last step.


_Place = tuple[Array, float, float, AnyVector, float]
"""A `ContactPoint` from its `centre` to its `turn`."""

_SIGNS = np.array(list(itertools.product((-1.0, 1.0), repeat=3)))
_MESH_POINTS = 32
_MESH_TOLERANCE = 0.01
"""How far a mesh may reach past its points, as a share of its radius."""


def contact_points(robot: Robot) -> Records[ContactPoint]:
    """List the feet, and then the corners, rims and balls of every other shape. A bolted robot has no seabed.

    A foot is one spring and damper, as in Yang et al. So it stands in for the lower half of its last segment.
    """
    skeleton, feet = robot.skeleton, {leg.body: leg.centre.tolist() for leg in robot.legs}
    places: list[tuple[int, _Place]] = [
        (leg.body, (leg.centre, leg.radius, 0.0, ZERO, 0.0)) for leg in robot.legs
    ]
    for shape in skeleton.shapes:
        body = skeleton.links[shape.link].body
        for place in _shape_points(skeleton.in_body(shape)):
            if body not in feet or math.dist(place[0], feet[body]) > math.hypot(*place[0]):
                places.append((body, place))
    rows = [(body, *place, 0.0, False, ZERO, ZERO) for body, place in places]
    points = from_rows(ContactPoint, [] if robot.settings.fixed_base else rows)
    reaches = np.linalg.norm(points["centre"], axis=1) + points["radius"] + points["rim"]
    np.maximum.at(spans := np.zeros(len(skeleton.bodies)), points["body"], reaches)
    points["span"] = spans[points["body"]]
    return points


def _shape_points(shape: Solid) -> list[_Place]:
    half, rotation, position = shape.half, shape.rotation, shape.position
    if shape.mesh or shape.kind == BOX:
        corners = _outermost(shape.mesh) if shape.mesh else half * _SIGNS
        return [(corner, 0.0, 0.0, ZERO, 0.0) for corner in position + corners @ rotation.T]
    if shape.kind == CYLINDER:
        axis = rotation[:, 2]
        ends = position - half[2] * axis, position + half[2] * axis
        return [(end, 0.0, half[0], axis, third * math.tau / 3) for end in ends for third in range(3)]
    return [(position, half[0], 0.0, ZERO, 0.0)]


@lru_cache(maxsize=256)
def _outermost(mesh: Mesh) -> Array:
    """Pick a few of a convex hull's vertices: each is the one that reaches furthest past those before it."""
    corners = mesh.corners
    directions = np.array([way for way in itertools.product(range(-2, 3), repeat=3) if any(way)])
    reach = corners @ (directions / np.linalg.norm(directions, axis=1)[:, None]).T
    furthest = reach.max(axis=0)
    chosen = [int(np.argmax(np.linalg.norm(corners, axis=1)))]
    while len(chosen) < _MESH_POINTS:
        missed = furthest - reach[chosen].max(axis=0)
        if missed.max() <= _MESH_TOLERANCE * furthest.max():
            break
        chosen.append(int(np.argmax(reach[:, np.argmax(missed)])))
    return corners[chosen]


def ground_depths(sea: Sea, frames: Records[Frame], points: Records[ContactPoint]) -> Array:
    """Return how far each point would have to rise to leave the seabed, with the root link at the origin."""
    depths = np.zeros(len(points))
    _find_depths(sea, frames, points, depths)
    return depths


@kernel
def _find_depths(sea: Sea, frames: Records[Frame], points: Records[ContactPoint], depths: Array) -> None:
    for index, point in enumerate(points):
        _, normal, depth = _locate(sea, ZERO, frames[point["body"]], point)
        depths[index] = depth / normal[2]


@inlined
def _locate(sea: Sea, origin: Vector, frame: Frame, point: ContactPoint) -> tuple[Vector, Vector, float]:
    """Return where a point is from the root's `origin`, the seabed's normal there, and how deep the point is in it."""
    centre = point_on(frame, point["centre"])
    if point["rim"] > 0:
        _, normal = seabed(sea, origin[0] + centre[0], origin[1] + centre[1])
        spoke = _spoke(rotate(matrix(frame["rotation"]), point["axis"]), normal, point["turn"])
        centre = add(centre, scale(point["rim"], spoke))
    height, normal = seabed(sea, origin[0] + centre[0], origin[1] + centre[1])
    depth = (height - origin[2] - centre[2]) * normal[2] + point["radius"]
    return subtract(centre, scale(point["radius"], normal)), normal, depth


@inlined
def tangents(normal: Vector) -> tuple[Vector, Vector]:
    """Return two unit vectors across an upward normal: x and y on the level."""
    first = normal[2], 0.0, -normal[0]
    first = scale(1 / norm(first), first)
    return first, cross(normal, first)


@kernel
def _spoke(axis: Vector, normal: Vector, turn: float) -> Vector:
    """Return the unit vector across `axis` that lies `turn` from the lowest."""
    level = cross(axis, normal)
    level = scale(1 / norm(level), level) if norm(level) > 1e-9 else tangents(normal)[0]
    return add(scale(math.cos(turn), cross(axis, level)), scale(math.sin(turn), level))


class GroundContact(TypedDict):
    point: int
    body: int
    position: Array3
    axes: Array3x3  # Rows: two tangents and the normal. The vectors below are along them.
    target: Array3
    excess: Array3  # u - target, were the step to change no velocity.
    softness: Array3
    response: Array3x3  # How u + softness p changes with p.
    impulse: Array3


_NEAR = 0.04
"""A point that is over this many metres from the seabed is not looked at closely."""


@inlined
def find_contacts(
    sea: Sea,
    origin: Vector,
    frames: Records[Frame],
    motions: Records[BodyMotion],
    points: Records[ContactPoint],
    dt: float,
    contacts: Records[GroundContact],
) -> int:
    """List the points that are in the seabed or may reach it in this step, and return how many."""
    ground = sea.ground[0]
    up, ceiling = (-ground["gradient"], 0.0, 1.0), ground["highest_bump"]
    into, along = ground["k_dz"] + dt * ground["k_pz"], ground["k_dx"] + dt * ground["k_px"]
    count, body, rise, height, is_clear = 0, -1, ZERO, 0.0, False
    for index in range(len(points)):
        point = points[index]
        if point["body"] != body:
            body = point["body"]
            rise = unrotate(matrix(frames[body]["rotation"]), up)
            height = dot(up, add(origin, frames[body]["position"])) - ceiling
            is_clear = not len(sea.heights) and height > (1 + abs(up[0])) * point["span"] + _NEAR
        if is_clear or _is_high(sea, origin, frames[body], point, height + dot(rise, point["centre"])):
            _release(point)
            continue
        position, normal, depth = _locate(sea, origin, frames[body], point)
        velocity = velocity_at(motions[body], position)
        if depth <= 2 * dt * min(dot(velocity, normal), 0.0) - 1e-9:
            _release(point)
            continue
        point["touching"] = True
        first, second = tangents(normal)
        axes = first, second, normal
        stretch = rotate(axes, point["stretch"])
        # A point that is still in the water closes its gap freely.
        sinking = ground["k_pz"] * depth / into if depth > 0 else depth / dt
        target = -ground["k_px"] * stretch[0] / along, -ground["k_px"] * stretch[1] / along, sinking
        contact = contacts[count]
        contact["point"], contact["body"] = index, point["body"]
        store(contact["position"], position)
        store_matrix(contact["axes"], axes)
        store(contact["target"], target)
        store(contact["softness"], (1 / (dt * along), 1 / (dt * along), 1 / (dt * into)))
        store(contact["impulse"], scale(dt, rotate(axes, point["force"])))
        count += 1
    return count


@inlined
def _is_high(sea: Sea, origin: Vector, frame: Frame, point: ContactPoint, over_plane: float) -> bool:
    if len(sea.heights):
        x, y, _ = add(origin, point_on(frame, point["centre"]))
        over_plane -= smooth_seabed(sea, x, y)[0]
    return over_plane > 2 * (point["radius"] + point["rim"]) + _NEAR


@inlined
def _release(point: ContactPoint) -> None:
    if point["touching"]:
        point["touching"] = False
        store(point["stretch"], ZERO)
        store(point["force"], ZERO)


@inlined
def contact_impulse(response: Matrix, excess: Vector, friction: float, guess: Vector) -> Vector:
    """Return the impulse p in the friction cone that cancels as much of `excess` + `response` p as it may."""
    if excess[2] >= 0:
        return ZERO
    x, y, z = scale(-1.0, solve(response, excess))
    if z >= 0 and x * x + y * y <= (friction * z) ** 2:
        return x, y, z
    # It slips. One step length for both tangents keeps the friction opposed to the slip.
    a, b, c = response
    step = 1 / ((a[0] + b[1]) / 2 + math.sqrt((a[0] - b[1]) ** 2 / 4 + a[1] ** 2))
    impulse = guess
    for _ in range(30):
        x, y, z = impulse
        z = max(z - (excess[2] + dot(c, impulse)) / c[2], 0.0)
        x, y = x - step * (excess[0] + dot(a, (x, y, z))), y - step * (excess[1] + dot(b, (x, y, z)))
        share = friction * z / max(math.sqrt(x * x + y * y), friction * z, 1e-300)
        previous, impulse = impulse, (share * x, share * y, z)
        if norm(subtract(impulse, previous)) <= 1e-6 * z:
            break
    return impulse


@inlined
def move_anchors(
    ground: Ground, contacts: Records[GroundContact], dt: float, points: Records[ContactPoint]
) -> None:
    """Keep each force, and relax the stretch to what it leaves. A point that slips drags its anchor."""
    for index in range(len(contacts)):
        contact = contacts[index]
        point, axes = points[contact["point"]], matrix(contact["axes"])
        force = scale(1 / dt, contact["impulse"])
        kept = add(scale(ground["k_dx"], rotate(axes, point["stretch"])), scale(-dt, force))
        x, y, _ = scale(1 / (ground["k_dx"] + dt * ground["k_px"]), kept)
        store(point["stretch"], unrotate(axes, (x, y, 0.0)))
        store(point["force"], unrotate(axes, force))
