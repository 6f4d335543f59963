"""Finds where a robot's shapes meet an uneven seabed, and gives each `ContactPoint` the plane that it meets.

A corner, a rim or a ball meets the nearest ground. Faces and edges meet the ground's ridges, which are those edges of
its mesh that are convex. Along a ridge a shape's signed distance is convex, so its least value is found by bisection
(Macklin et al., 2020). That is a contact only if the ground falls away from its plane on every side.

A shape is looked at again once it has moved by its distance from the ground, or, if it touches, by a few millimetres.
"""

import math
from typing import Annotated, NamedTuple, TypedDict

import numpy as np

from bathypod.base.compiled import inlined, kernel
from bathypod.base.records import Array3, Indices, Records, concatenate, zeros
from bathypod.base.vectors import (
    ZERO,
    AnyVector,
    Vector,
    add,
    add_scaled,
    clamp,
    dot,
    matrix,
    norm,
    rotate,
    scale,
    store,
    subtract,
    unrotate,
    vector,
)
from bathypod.robot.convex import Convex, convex_records, extent, place_convex, signed_distance, travel
from bathypod.robot.description import Robot
from bathypod.robot.dynamics import BodyMotion, velocity_at
from bathypod.robot.kinematics import Frame, point_on
from bathypod.sea.model import Sea
from bathypod.sim.contact import ContactPoint, contact_points, locate, rim_spoke, touching_shapes
from bathypod.sim.terrain import (
    Terrain,
    build_terrain,
    cell_of,
    facet,
    from_segment,
    is_over,
    load_nodes,
    nearest_ground,
    node,
)
from bathypod.water.shapes import CYLINDER, SPHERE

STEEP = math.sqrt(0.5)
"""Ground whose normal has a z under this is steeper than sediment stands, and so is firm."""

_SLOTS, _BALL_SLOTS = 6, 3
"""The most contacts that a shape has with ridges, and the most that a ball has."""
_SKIN, _THICKEST_SKIN = 0.15, 0.003
"""A shape keeps its planes while it moves by this share of its thickness, or at most by this many metres."""
_PARALLEL = 0.05
"""A face that is within this many radians of a ridge lies along it."""
_FLAT = 1e-4
"""An edge of the mesh across which the slope changes by less than this is no ridge."""
_ALIKE, _ALIKE_ON_A_BALL = 0.15, 0.7
"""Two contacts are one if their distance in thicknesses and the angle between their normals add to less than this.

A ball's is wide, so that a foot on rough ground is still one spring.
"""
_AROUND = (1, 0), (1, 1), (0, 1), (-1, 0), (-1, -1), (0, -1)
"""A node's neighbours, in turn."""


class Collider(Convex):
    first_point: int  # With end_point: its corners and rims.
    end_point: int
    slots: Annotated[Indices, _SLOTS]  # The points that go wherever it touches. A ball's own is the first.
    slot_count: int
    is_ball: bool
    foot: int  # The point of a foot that stands in for its end, or -1.
    skin: float
    slack: float  # How far it may move before it is looked at again.


class Touch(TypedDict):
    """A point of a shape's surface, in the world's frame, that is a candidate for a contact."""

    point: Array3
    normal: Array3
    depth: float
    firmness: float
    novelty: float  # How far it is from the present contacts.
    previous: int  # The touch that was chosen before it, or -1.
    apart: float  # From those that have been chosen, and the lines between them.
    stretch: Array3
    force: Array3


class Search(NamedTuple):
    """This is scratch space, which holds none of a simulation's state."""

    sea: Sea
    """Its seabed is the one that is searched."""
    terrain: Terrain
    touches: Records[Touch]
    widest: float
    """No shape looks further than this around itself."""


def build_colliders(robot: Robot, sea: Sea) -> tuple[Records[Collider], Records[ContactPoint]]:
    """Return the robot's shapes if the seabed is uneven, and its points, which then end with those shapes' spares."""
    points = contact_points(robot)
    if not len(points) or not (len(sea.heights) or len(sea.bumps)):
        return zeros(Collider, 0), points
    shapes = convex_records(touching_shapes(robot))
    colliders, order = zeros(Collider, len(shapes)), np.arange(len(shapes))
    for name in Convex.__annotations__:
        colliders[name] = shapes[name]
    first, end = np.searchsorted(points["shape"], order), np.searchsorted(points["shape"], order + 1)
    is_ball = colliders["is_ball"] = (shapes["kind"] == SPHERE) & (first < end)
    colliders["first_point"], colliders["end_point"] = first, np.where(is_ball, first, end)
    colliders["slot_count"] = np.where(is_ball, _BALL_SLOTS, _SLOTS)
    counts, feet = colliders["slot_count"] - is_ball, {leg.body: i for i, leg in enumerate(robot.legs)}
    colliders["slots"] = (len(points) + counts.cumsum() - colliders["slot_count"])[:, None] + np.arange(
        _SLOTS
    )
    colliders["slots"][is_ball, 0] = first[is_ball]
    colliders["foot"] = [
        feet.get(body, -1) if i >= len(feet) else -1 for i, body in enumerate(shapes["body"])
    ]
    # A foot that has no shape is a point.
    colliders["thickness"] = np.maximum(shapes["thickness"], shapes["reach"].max() / 200 or _THICKEST_SKIN)
    colliders["skin"] = np.minimum(_SKIN * colliders["thickness"], _THICKEST_SKIN)
    spares, owners = zeros(ContactPoint, counts.sum()), order.repeat(counts)
    spares["body"], spares["shape"], spares["level"] = shapes["body"][owners], owners, -math.inf
    spares["foot"], spares["centre"] = np.where(owners < len(feet), owners, -1), shapes["position"][owners]
    radii, kinds = shapes["half"][owners, 0], shapes["kind"][owners]
    spares["radius"], spares["rim"] = radii * (kinds == SPHERE), radii * (kinds == CYLINDER)
    spares["axis"] = shapes["rotation"][owners, :, 2]
    return colliders, concatenate(points, spares)


def build_search(sea: Sea, colliders: Records[Collider]) -> Search:
    reach = float(np.maximum(colliders["reach"], colliders["thickness"]).max())
    terrain = build_terrain(sea, 4 * reach)
    return Search(sea, terrain, zeros(Touch, min(4 * len(terrain.nodes) ** 2, 2**15)), reach / 2)


@kernel
def follow_relief(
    sea: Sea,
    search: Search,
    colliders: Records[Collider],
    points: Records[ContactPoint],
    origin: Vector,
    frames: Records[Frame],
    motions: Records[BodyMotion],
    dt: float,
) -> None:
    """Bring the planes up to date for each shape that will have used up its slack by the end of this step."""
    for index in range(len(colliders)):
        shape = colliders[index]
        frame, motion = frames[shape["body"]], motions[shape["body"]]
        speed = norm(velocity_at(motion, point_on(frame, shape["position"])))
        step = dt * (speed + (shape["kind"] != SPHERE) * norm(motion["spin"]) * shape["reach"])
        if travel(shape, frame, origin) + step >= shape["slack"]:
            _look_around(sea, search, shape, points, origin, frame, shape["skin"] + 2 * step)


@kernel
def resting_height(
    sea: Sea,
    search: Search,
    colliders: Records[Collider],
    points: Records[ContactPoint],
    frames: Records[Frame],
) -> float:
    """Return the root link's height when the robot is lowered over the origin until it first touches."""
    height = -math.inf
    for shape in colliders:
        place_convex(shape, frames[shape["body"]], ZERO)
        height = max(height, shape["skin"] - _headroom(sea, search.terrain, shape, 0.0))
    while True:
        origin, slack, gap = (0.0, 0.0, height), math.inf, math.inf
        for shape in colliders:
            if travel(shape, frames[shape["body"]], origin) + shape["skin"] >= shape["slack"]:
                _look_around(sea, search, shape, points, origin, frames[shape["body"]], shape["skin"])
            slack = min(slack, shape["slack"] - travel(shape, frames[shape["body"]], origin))
        for point in points:
            if point["level"] > -math.inf and point["normal"][2] > 1e-6:
                gap = min(gap, -locate(origin, frames[point["body"]], point)[1] / point["normal"][2])
        if not gap > slack:
            return height - gap
        height -= slack


@inlined
def _headroom(sea: Sea, terrain: Terrain, shape: Collider, margin: float) -> float:
    """Return how far a shape is over the highest ground within a `margin` of it."""
    half_x, half_y = extent(shape, (1.0, 0.0, 0.0)) + margin, extent(shape, (0.0, 1.0, 0.0)) + margin
    top = load_nodes(sea, terrain, vector(shape["middle"]), half_x, half_y)
    return shape["middle"][2] - extent(shape, (0.0, 0.0, 1.0)) - top


@kernel
def _look_around(
    sea: Sea,
    search: Search,
    shape: Collider,
    points: Records[ContactPoint],
    origin: Vector,
    frame: Frame,
    near: float,
) -> None:
    """Give a shape's points the planes of the ground that is this `near`, and find its slack."""
    place_convex(shape, frame, origin)
    margin = min(max(2 * shape["slack"], 2 * near), search.widest)
    gap, count, near = min(_headroom(sea, search.terrain, shape, margin), margin), 0, min(near, margin)
    for point in points[shape["first_point"] : shape["end_point"]]:
        point["level"] = -math.inf
    if gap < max(near, margin / 2):
        gap, count = _meet_ridges(search, shape, points, origin, frame, near, margin)
        if shape["is_ball"]:
            clear, count = _meet_with_ball(sea, search, shape, near, margin, count)
            gap = min(gap, clear)
        for point in points[shape["first_point"] : shape["end_point"]]:
            gap = min(gap, _meet_with_point(sea, search, shape, point, origin, frame, near, margin))
    _assign(shape, search.touches[:count], near, points, origin, frame)
    shape["slack"] = max(gap, near)


@inlined
def _firmness(shape: Collider, normal_z: float) -> float:
    """Plumb ground yields by at most half of a shape's thickness, so that nothing passes through it."""
    return max(1 - normal_z / STEEP, 0.0) * 2 / shape["thickness"]


@inlined
def _meet_with_point(
    sea: Sea,
    search: Search,
    shape: Collider,
    point: ContactPoint,
    origin: Vector,
    frame: Frame,
    near: float,
    margin: float,
) -> float:
    """Give a corner or a point of a rim its plane, if that is `near`. Returns a bound on its distance."""
    terrain, centre, rim = search.terrain, add(origin, point_on(frame, point["centre"])), point["rim"]
    distance, facing = nearest_ground(sea, terrain, centre, rim + margin, search.widest)
    gap, normal, spoke = distance - rim, facing, ZERO
    if gap < near and rim > 0:
        spoke = rim_spoke(frame, point, facing, point["turn"])
        distance, normal = nearest_ground(
            sea, terrain, add(centre, spoke), min(rim, search.widest), search.widest
        )
        if (
            distance < rim and norm(subtract(normal, facing)) > _ALIKE_ON_A_BALL
        ):  # It is nearer to other ground.
            spoke = rim_spoke(frame, point, normal, 0.0)
        distance, normal = nearest_ground(sea, terrain, add(centre, spoke), margin, search.widest)
    if distance < near:
        store(point["spoke"], spoke)
        store(point["normal"], normal)
        point["level"], point["firmness"] = (
            dot(normal, add(centre, spoke)) - distance,
            _firmness(shape, normal[2]),
        )
    return gap


@inlined
def _meet_with_ball(
    sea: Sea, search: Search, shape: Collider, near: float, margin: float, count: int
) -> tuple[float, int]:
    """List the nearest ground, and any other facet that a ball faces. Returns its distance and the list's length."""
    terrain, centre, radius = search.terrain, vector(shape["middle"]), shape["half"][0]
    distance, way = nearest_ground(sea, terrain, centre, radius + margin, search.widest)
    if distance >= radius + near:
        return distance - radius, count
    west, south = cell_of(terrain, centre[0] - radius - near, centre[1] - radius - near)
    east, north = cell_of(terrain, centre[0] + radius + near, centre[1] + radius + near)
    for row in range(south, north + 1):
        for column in range(west, east + 1):
            for upper in range(2):
                a, b, c, normal = facet(terrain, column, row, upper)
                over = dot(normal, subtract(centre, a))
                if 0 < over < radius + near and dot(normal, way) < 0.9 and is_over(a, b, c, normal, centre):
                    count = _list(
                        search.touches, count, shape, add_scaled(centre, -over, normal), normal, radius - over
                    )
    ground = add_scaled(centre, -distance, way)
    return distance - radius, _list(search.touches, count, shape, ground, way, radius - distance)


@kernel
def _list(
    touches: Records[Touch], count: int, shape: Collider, ground: Vector, normal: Vector, depth: float
) -> int:
    """Add a point of the ground to the list, and return the list's length."""
    touch = touches[min(count, len(touches) - 1)]
    touch["depth"] = depth
    touch["novelty"] = touch["apart"] = math.inf
    touch["firmness"] = _firmness(shape, normal[2] if shape["is_ball"] else 0.0)
    store(touch["point"], add_scaled(ground, -depth, normal))
    store(touch["normal"], normal)
    store(touch["stretch"], ZERO)
    store(touch["force"], ZERO)
    return min(count + 1, len(touches))


@kernel
def _meet_ridges(
    search: Search,
    shape: Collider,
    points: Records[ContactPoint],
    origin: Vector,
    frame: Frame,
    near: float,
    margin: float,
) -> tuple[float, int]:
    """List where ridges are `near` a shape. Returns a bound on their distance, and the list's length."""
    terrain, (x, y, z) = search.terrain, vector(shape["middle"])
    half_x, half_y = extent(shape, (1.0, 0.0, 0.0)) + margin, extent(shape, (0.0, 1.0, 0.0)) + margin
    (west, south), (east, north) = (
        cell_of(terrain, x - half_x, y - half_y),
        cell_of(terrain, x + half_x, y + half_y),
    )
    lowest, flat = z - extent(shape, (0.0, 0.0, 1.0)) - margin, _FLAT * terrain.spacing[0]
    foot, sole, gap, count = ZERO, 0.0, margin, 0
    if shape["foot"] >= 0:
        foot = add(origin, point_on(frame, points[shape["foot"]]["centre"]))
        sole = 2 * max(points[shape["foot"]]["radius"], shape["thickness"])
    for row in range(south, north + 2):
        for column in range(west, east + 2):
            start = node(terrain, column, row)
            east_end, diagonal_end, north_end = ends = (
                _neighbour(terrain, column, row, 0),
                _neighbour(terrain, column, row, 1),
                _neighbour(terrain, column, row, 2),
            )
            if max(start[2], east_end[2], diagonal_end[2], north_end[2]) < lowest:
                continue
            distance, outward = signed_distance(shape, start)
            for way in range(3):
                end = ends[way]
                # The distance is convex, so it is nowhere under its tangent.
                if distance + min(dot(outward, subtract(end, start)), 0.0) > max(gap, near) + 1e-9:
                    continue
                sides = (
                    _neighbour(terrain, column, row, way + 1)[2]
                    + _neighbour(terrain, column, row, (way + 5) % 6)[2]
                )
                if start[2] + end[2] - sides < flat or max(start[2], end[2]) < lowest:
                    continue
                if max(norm(subtract(start, foot)), norm(subtract(end, foot))) > sole:
                    gap, count = _meet_ridge(search, shape, (column, row, way), foot, sole, near, gap, count)
    return gap, count


@inlined
def _neighbour(terrain: Terrain, column: int, row: int, way: int) -> Vector:
    return node(terrain, column + _AROUND[way][0], row + _AROUND[way][1])


@kernel
def _meet_ridge(
    search: Search,
    shape: Collider,
    ridge: tuple[int, int, int],
    foot: Vector,
    sole: float,
    near: float,
    gap: float,
    count: int,
) -> tuple[float, int]:
    """List a ridge's nearest point to a shape, and the ends of any part of it that lies along a face.

    Returns the lesser of `gap` and a bound on the ridge's distance, and the list's length. Any gap that is under
    `near` is as good as another.
    """
    terrain, (column, row, way) = search.terrain, ridge
    start, end = node(terrain, column, row), _neighbour(terrain, column, row, way)
    length = norm(subtract(end, start))
    along = scale(1 / length, subtract(end, start))
    (first, first_normal), (last, last_normal) = signed_distance(shape, start), signed_distance(shape, end)
    falling, rising, least = dot(first_normal, along), dot(last_normal, along), min(first, last)
    if falling < 0 < rising:  # The tangents at the ends cross below the least.
        least = first + falling * (last - first - rising * length) / (falling - rising)
    if least > near:
        return min(gap, least), count
    least = min(gap, first, last)
    for slope in (0.0, -_PARALLEL, _PARALLEL):
        if falling < slope < rising:
            # Seen along the ridge, a ball's normal is the same all the way, so most ridges need no search.
            if (
                shape["kind"] == SPHERE
                and least < near
                and not _is_crest(terrain, shape, ridge, along, first_normal)
            ):
                continue
            ground, distance, outward = _where_sloping(shape, start, along, length, slope)
            # On a curved surface, only the least counts.
            is_clear = abs(dot(outward, along)) < 0.8 * _PARALLEL and _is_crest(
                terrain, shape, ridge, along, outward
            )
        else:
            is_first = slope <= falling
            ground, distance, outward = (start, first, first_normal) if is_first else (end, last, last_normal)
            i, j = (column, row) if is_first else (column + _AROUND[way][0], row + _AROUND[way][1])
            is_clear = distance < near
            for other in range(6):
                is_clear = is_clear and _falls_away(
                    shape, subtract(_neighbour(terrain, i, j, other), ground), outward
                )
        least = min(least, distance)
        if is_clear and distance < near and outward[2] < _PARALLEL and norm(subtract(ground, foot)) > sole:
            count = _list(search.touches, count, shape, ground, scale(-1.0, outward), -distance)
    return least, count


@inlined
def _is_crest(
    terrain: Terrain, shape: Collider, ridge: tuple[int, int, int], along: Vector, outward: Vector
) -> bool:
    """Say whether the ground leaves a shape's surface on both sides of a ridge."""
    column, row, way = ridge
    for other in (way + 1, (way + 5) % 6):
        side = subtract(_neighbour(terrain, column, row, other), node(terrain, column, row))
        if not _falls_away(shape, add_scaled(side, -dot(side, along), along), outward):
            return False
    return True


@inlined
def _where_sloping(
    shape: Collider, start: Vector, along: Vector, length: float, slope: float
) -> tuple[Vector, float, Vector]:
    """Return where on a line a shape's distance has this slope, the distance, and the shape's normal.

    At a shape's edge, that is the blend of its two faces' normals which is most nearly across the line.
    """
    low, high = 0.0, length
    while high - low > shape["skin"] / 100:
        middle = (low + high) / 2
        is_before = dot(signed_distance(shape, add_scaled(start, middle, along))[1], along) < slope
        low, high = (middle, high) if is_before else (low, middle)
    distance, before = signed_distance(shape, add_scaled(start, low, along))
    after = signed_distance(shape, add_scaled(start, high, along))[1]
    share = clamp(dot(before, along) / (dot(before, along) - dot(after, along) - 1e-300), 0.0, 1.0)
    blend = add_scaled(before, share, subtract(after, before))
    size = max(norm(blend), 1e-9)
    return (
        add_scaled(start, low, along),
        distance / size,
        scale(1 / size, blend) if size > 1e-9 else (0.0, 0.0, 1.0),
    )


@inlined
def _falls_away(shape: Collider, side: Vector, outward: Vector) -> bool:
    """Say whether ground that runs along `side` leaves a surface. It may close in a little where that is straight."""
    straight, axis = 0.0 if shape["kind"] == SPHERE else norm(side), vector(shape["axes"][:, 2])
    if shape["kind"] == CYLINDER and abs(dot(outward, axis)) < 1 - 1e-9:
        straight = abs(dot(side, axis)) * (abs(dot(outward, axis)) < _PARALLEL) + 1e-3 * norm(side)
    return dot(side, outward) >= -_PARALLEL * straight


@inlined
def _apart(shape: Collider, touch: Touch, start: AnyVector, end: AnyVector, normal: AnyVector) -> float:
    """Return how much a touch differs from the contacts of one normal along a line."""
    distance = norm(from_segment(vector(start), vector(end), vector(touch["point"])))
    return distance / shape["thickness"] + norm(subtract(touch["normal"], normal))


@inlined
def _inherit(
    shape: Collider, touches: Records[Touch], points: Records[ContactPoint], origin: Vector, frame: Frame
) -> None:
    """Give each touch the anchor of the nearest present contact that faces its way."""
    for slot in range(shape["slot_count"]):
        old = points[shape["slots"][slot]]
        centre = add(origin, locate(origin, frame, old)[0])
        for touch in touches[: len(touches) * old["touching"]]:
            apart = _apart(shape, touch, centre, centre, old["normal"])
            if apart < touch["novelty"] and dot(old["normal"], touch["normal"]) > STEEP:
                touch["novelty"] = apart
                store(touch["stretch"], old["stretch"])
                store(touch["force"], old["force"])


@inlined
def _choose(shape: Collider, touches: Records[Touch], near: float, last: int) -> int:
    """Return the deepest touch, or after the `last` the one that is both deep and far from those before, or -1.

    A present contact counts double. Otherwise the springs would crowd to the lower side, and rock a body for ever.
    """
    best, most = -1, 0.0
    for index, touch in enumerate(touches):
        merit, other = touch["depth"] + near, last
        while other >= 0:
            start = touches[other if dot(touches[other]["normal"], touches[last]["normal"]) > 0.99 else last][
                "point"
            ]
            apart = _apart(shape, touch, start, touches[last]["point"], touches[last]["normal"])
            touch["apart"], other = min(touch["apart"], apart), touches[other]["previous"]
        if last >= 0:
            merit *= touch["apart"] * (2.0 if touch["novelty"] < _ALIKE else 1.0)
        if touch["apart"] > (_ALIKE_ON_A_BALL if shape["is_ball"] else _ALIKE) and merit > most:
            best, most, touch["previous"] = index, merit, last
    return best


@inlined
def _assign(
    shape: Collider,
    touches: Records[Touch],
    near: float,
    points: Records[ContactPoint],
    origin: Vector,
    frame: Frame,
) -> None:
    """Move a shape's slots to a few of these touches."""
    _inherit(shape, touches, points, origin, frame)
    chosen = -1
    for slot in range(shape["slot_count"]):
        point = points[shape["slots"][slot]]
        chosen = _choose(shape, touches, near, chosen) if chosen >= 0 or not slot else -1
        if chosen < 0:
            point["level"] = -math.inf
            continue
        touch = touches[chosen]
        _attach(shape, point, vector(touch["point"]))
        point["level"] = dot(touch["normal"], touch["point"]) + touch["depth"]
        point["firmness"], point["touching"] = touch["firmness"], True
        store(point["normal"], touch["normal"])
        store(point["stretch"], touch["stretch"])
        store(point["force"], touch["force"])


@inlined
def _attach(shape: Collider, point: ContactPoint, place: Vector) -> None:
    """Put a point at a place on a shape's surface. On a round shape it hangs from the axis, so that it can roll."""
    if shape["kind"] == SPHERE:
        return
    local = unrotate(matrix(shape["axes"]), subtract(place, shape["middle"]))
    if shape["kind"] == CYLINDER:
        store(point["spoke"], rotate(matrix(shape["axes"]), (local[0], local[1], 0.0)))
        local = 0.0, 0.0, local[2]
    store(point["centre"], add(shape["position"], rotate(matrix(shape["rotation"]), local)))
