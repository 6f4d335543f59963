"""Bellows in motion, as chains of point masses between rigid plates, which the water and the seabed push.

The static solver cannot follow a bellows that buckles, snaps or slides, and these can. They are the discrete elastic
rods of Bergou, Wardetzky, Robinson, Audoly and Grinspun (2008), stepped by symplectic Euler. Each of the n segments
has the tension n k_axial (its stretch) - p S. A hinge between the unit directions a and b carries the moment

    M = n k_bending (its angle about a x b) + k_twist (the rod's twist) (a + b) / (1 + a . b),

and those at the plates are twice as stiff, since each stands for half a segment. All is in the world's axes.
"""

import math
from typing import NamedTuple, TypedDict

import numpy as np

from bathypod.base.compiled import inlined, kernel
from bathypod.base.records import Array, Array3, Array3x3, Records, concatenate, zeros
from bathypod.base.vectors import (
    ZERO,
    AnyVector,
    Vector,
    add,
    add_scaled,
    axis_rotation,
    compose,
    cross,
    dot,
    matrix,
    norm,
    rotate,
    scale,
    store,
    store_matrix,
    subtract,
    transpose,
    vector,
)
from bathypod.bellows.stack import Stack

SEGMENTS = 12
"""With n of them, a bellows is too soft sideways by 2 / n^2."""
_DRAG = 1.2
"""The coefficient of a cylinder across the flow."""
_OWN_DENSITY = 1000.0
"""A bellows is taken to be as massive as the water that would fill it."""
_SHORTEST_STEP = 2e-5
"""Bellows that would ring too quickly for a step of this many seconds are given more mass."""
_ABSORBER, _ABSORBER_LAG = 0.3, 1e-3
"""This share more of each node's mass follows it with this lag in seconds, which damps only the quickest ringing."""
FIRMNESS, _DASHPOT = 0.3, 0.15
"""The seabed's stiffness in m / step^2, and its damping and each segment's in m / step, for a node's mass m."""


class Node(TypedDict):
    plate: int  # That it is fixed to, or -1.
    rest: Array3  # In the base frame, with nothing bent.
    arm: Array3  # In its plate's frame.
    radius: float
    mass: float  # With its added mass.
    displaced: float  # The mass of the water that it displaces, which is also its added mass.
    weight: float
    drag: float  # rho Cd A / 2.
    dashpot: float
    position: Array3
    velocity: Array3
    absorber: Array3  # The velocity of the mass that follows it.
    direction: Array3  # Of the segment above it.
    length: float
    per_length: float  # Its reciprocal. Divisions are what limits the speed.
    between: Array3  # The directions of the segments that meet at it.
    force: Array3
    load: Array3  # Its weight, and the force of the water's acceleration.
    flow: Array3
    is_wet: bool
    normal: Array3  # With level: the seabed's plane under it.
    level: float
    stretch: Array3  # From where it sticks to the seabed.


class Rod(TypedDict):
    """One bellows. Its stiffnesses are a whole one's."""

    length: float
    area: float
    axial: float
    bending: float
    twist: float
    axial_stiffening: float
    bending_stiffening: float


class Plate(TypedDict):
    height: float  # Over the base, with nothing bent.
    mass: float
    inertia: float
    position: Array3
    rotation: Array3x3
    velocity: Array3
    spin: Array3
    force: Array3
    torque: Array3


class Rods(NamedTuple):
    bellows: Records[Rod]
    nodes: Records[Node]
    """Those of each bellows from its root to its end, and then each actuator's tip."""
    plates: Records[Plate]
    """The first is the base, which moves as it is told, and only gathers its load."""
    step: float
    """The longest step that is stable."""


def build_rods(stack: Stack, density: float) -> Rods:
    """Return the rods of these actuators, in water of this density. They have yet to be placed."""
    count = len(stack.stages)
    rods, plates, tips = zeros(Rod, 3 * count), zeros(Plate, count + 1), zeros(Node, count)
    nodes = zeros(Node, 3 * count * (SEGMENTS + 1))
    shares, floor = np.r_[0.5, np.ones(SEGMENTS - 1), 0.5] / SEGMENTS, 0.0
    for at, (stage, turn) in enumerate(zip(stack.stages, np.cumsum(stack.turns), strict=True)):
        own, lines = rods[3 * at : 3 * at + 3], nodes.reshape(count, 3, -1)[at]
        own["length"], own["area"], own["twist"] = stage.length, stage.area, stage.twist_stiffness
        own["axial"], own["axial_stiffening"] = stage.axial_stiffness, stage.axial_stiffening
        own["bending"], own["bending_stiffening"] = stage.bending_stiffness, stage.bending_stiffening
        cosine, sine = math.cos(turn), math.sin(turn)
        lines["rest"] = (stage.roots @ [[cosine, sine, 0], [-sine, cosine, 0], [0, 0, 1]])[:, None]
        lines["rest"][..., 2] = floor + np.linspace(0, stage.length, SEGMENTS + 1)
        lines["plate"] = np.r_[at, np.full(SEGMENTS - 1, -1), at + 1]
        lines["radius"], volumes = np.sqrt(stage.area / math.pi)[:, None], stage.length * stage.area[:, None]
        lines["mass"], lines["displaced"] = (
            (_OWN_DENSITY + density) * volumes / SEGMENTS,
            density * volumes * shares,
        )
        lines["weight"], lines["drag"] = (
            stage.wet_weight * shares,
            density * _DRAG * lines["radius"] * stage.length * shares,
        )
        plates["height"][at + 1], floor = floor + stage.length, floor + stage.reach
        tips["plate"][at], tips["rest"][at, 2], tips["weight"][at] = at + 1, floor, stage.tip_wet_weight
        tips["mass"][at] = lines["mass"].min()

    nodes, stiffness = concatenate(nodes, tips), _node_stiffness(stack)
    step = max(math.sqrt((nodes["mass"] / stiffness).min()), _SHORTEST_STEP)
    nodes["mass"] = np.maximum(nodes["mass"], stiffness * step**2)
    nodes["dashpot"] = _DASHPOT * nodes["mass"] / step
    nodes["arm"] = nodes["rest"] - np.outer(plates["height"][nodes["plate"]], (0, 0, 1))
    for at in range(1, count + 1):
        fixed = nodes[nodes["plate"] == at]
        plates["mass"][at] = fixed["mass"].sum()
        arms = (fixed["arm"] ** 2).sum(axis=1) + (rods["length"].max() / SEGMENTS) ** 2
        plates["inertia"][at] = fixed["mass"] @ arms + 6 * rods["twist"].max() * step**2
    return Rods(rods, nodes, plates, step)


def _node_stiffness(stack: Stack) -> Array:
    """Bound the stiffness that each node can meet. The twist acts on it only where the rod is curved."""
    bounds = []
    for stage in stack.stages:
        stiffenings = np.outer((stage.axial_stiffening, stage.bending_stiffening), stage.limits[:, 0])
        across = (16 * stage.bending_stiffness + stage.twist_stiffness / 20) * (SEGMENTS / stage.length) ** 2
        bounds.append(SEGMENTS * (1 + stiffenings.max()) * np.maximum(4 * stage.axial_stiffness, across))
    return np.r_[np.repeat(bounds, SEGMENTS + 1), np.min(bounds, axis=1)]


@kernel
def step_rods(rods: Rods, pressures: Array, damping: float, friction: float, dt: float) -> Vector:
    """Take one step, and return the seabed's force. Motion relative to the base dies away at the rate `damping`."""
    plates = rods.plates
    for index in range(len(plates)):
        store(plates[index]["force"], ZERO)
        store(plates[index]["torque"], ZERO)
    for index in range(len(rods.bellows)):
        _strain(rods, index, pressures[index])
    pressed = _move_nodes(rods, damping, friction, dt)
    for index in range(len(plates)):
        plate = plates[index]
        if index:
            store(plate["velocity"], add_scaled(plate["velocity"], dt / plate["mass"], plate["force"]))
            store(plate["spin"], add_scaled(plate["spin"], dt / plate["inertia"], plate["torque"]))
        store(plate["position"], add_scaled(plate["position"], dt, plate["velocity"]))
        rate = norm(plate["spin"])
        if rate > 0:
            turn = axis_rotation(scale(1 / rate, plate["spin"]), rate * dt)
            store_matrix(plate["rotation"], compose(turn, matrix(plate["rotation"])))
    follow_plates(rods)
    return pressed


@inlined
def _move_nodes(rods: Rods, damping: float, friction: float, dt: float) -> Vector:
    """Move the free nodes, put the others' forces on their plates, and return the seabed's force."""
    base, pressed = rods.plates[0], ZERO
    origin, velocity, spin = vector(base["position"]), vector(base["velocity"]), vector(base["spin"])
    load = ZERO, vector(base["torque"])
    for index in range(len(rods.nodes)):
        node = rods.nodes[index]
        mass, place, moving = node["mass"], vector(node["position"]), vector(node["velocity"])
        force, drag = add(node["force"], node["load"]), _drag(node)
        if node["plate"] and dot(node["normal"], place) - node["level"] < node["radius"]:
            push = _press(node, friction, rods.step, dt)
            drag, pressed = add(push, drag), add(pressed, push)
        else:
            store(node["stretch"], ZERO)
        arm = subtract(place, origin)
        lag = subtract(add(velocity, cross(spin, arm)), moving)
        force = add_scaled(add(force, drag), damping * mass, lag)
        load = _loaded(load, arm, scale(-damping * mass, lag))
        slip = scale(1 / max(_ABSORBER_LAG, 2 * rods.step), subtract(moving, node["absorber"]))
        force = add_scaled(force, -_ABSORBER * mass, slip)
        store(node["absorber"], add_scaled(node["absorber"], dt, slip))
        if node["plate"] < 0:
            store(node["velocity"], add_scaled(moving, dt / mass, force))
            store(node["position"], add_scaled(place, dt, node["velocity"]))
        elif node["plate"]:
            plate = rods.plates[node["plate"]]
            _put(plate, _loaded((plate["force"], plate["torque"]), subtract(place, plate["position"]), force))
        else:
            load = _loaded(load, arm, force)
    _put(base, load)
    return pressed


@inlined
def _loaded(load: tuple[AnyVector, AnyVector], arm: Vector, force: Vector) -> tuple[Vector, Vector]:
    """Return a force and a torque, with one more force at this arm."""
    return add(load[0], force), add(load[1], cross(arm, force))


@inlined
def _put(plate: Plate, load: tuple[Vector, Vector]) -> None:
    store(plate["force"], load[0])
    store(plate["torque"], load[1])


@kernel
def follow_plates(rods: Rods) -> None:
    """Place each node that is fixed to a plate."""
    for index in range(len(rods.nodes)):
        node = rods.nodes[index]
        if node["plate"] >= 0:
            plate = rods.plates[node["plate"]]
            arm = rotate(matrix(plate["rotation"]), node["arm"])
            store(node["position"], add(plate["position"], arm))
            store(node["velocity"], add(plate["velocity"], cross(plate["spin"], arm)))


@inlined
def _strain(rods: Rods, index: int, pressure: float) -> None:
    """Find a bellows' elastic forces on its nodes, and add its moments to its plates."""
    rod, nodes = rods.bellows[index], rods.nodes[index * (SEGMENTS + 1) :]
    lower, upper = rods.plates[index // 3], rods.plates[index // 3 + 1]
    axial = SEGMENTS * rod["axial"] * (1 + rod["axial_stiffening"] * pressure)
    bending = SEGMENTS * rod["bending"] * (1 + rod["bending_stiffening"] * pressure)
    twist, rest = rod["twist"] * _measure(nodes, lower, upper), rod["length"] / SEGMENTS
    below = _hinge(transpose(matrix(lower["rotation"]))[2], nodes[0], 2 * bending, twist)
    store(lower["torque"], add(lower["torque"], below))
    thrust, most, last = pressure * rod["area"], 1 / (0.6 * rest), ZERO
    for at in range(SEGMENTS):
        node, following, direction = nodes[at], nodes[at + 1], vector(nodes[at]["direction"])
        above = _hinge(direction, following, bending * (1 + (at == SEGMENTS - 1)), twist)
        rate = dot(subtract(following["velocity"], node["velocity"]), direction)
        tension = axial * (node["length"] - rest) - thrust + node["dashpot"] * rate
        shear = cross(subtract(below, above), direction)
        force = add_scaled(scale(tension, direction), min(node["per_length"], most), shear)
        store(node["force"], subtract(force, last))
        below, last = above, force
    store(nodes[SEGMENTS]["force"], subtract(ZERO, last))
    store(upper["torque"], subtract(upper["torque"], below))


@inlined
def _measure(nodes: Records[Node], lower: Plate, upper: Plate) -> float:
    """Find a rod's segments. Its twist is what is left once the lower plate's x is carried along it untwisted."""
    carried, _, before = transpose(matrix(lower["rotation"]))
    x, y, z = transpose(matrix(upper["rotation"]))
    for at in range(SEGMENTS):
        segment = subtract(nodes[at + 1]["position"], nodes[at]["position"])
        length = nodes[at]["length"] = norm(segment)
        nodes[at]["per_length"] = 1 / length
        store(nodes[at]["direction"], scale(1 / length, segment))
    store(nodes[SEGMENTS]["direction"], z)
    for at in range(SEGMENTS + 1):
        direction = vector(nodes[at]["direction"])
        between = _between(before, direction)
        store(nodes[at]["between"], between)
        carried, before = add_scaled(carried, -dot(carried, direction), between), direction
    return -math.atan2(dot(carried, y), dot(carried, x))


@inlined
def _hinge(below: Vector, node: Node, bending: float, twist: float) -> Vector:
    """Return the moment at a node, which has a segment of this direction below it."""
    angle_over_sine = (4 - dot(below, node["direction"])) / 3
    return add_scaled(
        scale(bending * angle_over_sine, cross(below, node["direction"])), twist, node["between"]
    )


@inlined
def _between(a: Vector, b: Vector) -> Vector:
    """Return the vector whose part along each of two unit vectors is 1, unless they nearly fold back."""
    return scale(1 / max(1 + dot(a, b), 0.5), add(a, b))


@inlined
def _drag(node: Node) -> Vector:
    flow = subtract(node["flow"], node["velocity"])
    across = add_scaled(flow, -dot(flow, node["direction"]), node["direction"])
    return scale(node["is_wet"] * node["drag"] * norm(across), across)


@inlined
def _press(node: Node, friction: float, step: float, dt: float) -> Vector:
    """Return the seabed's force on a disc across the rod. A spring holds it, and slips at the limit of friction."""
    normal, depth = vector(node["normal"]), node["level"] - dot(node["normal"], node["position"])
    depth += node["radius"] * norm(cross(normal, node["direction"]))
    if depth <= 0:
        store(node["stretch"], ZERO)
        return ZERO
    stiffness, dashpot = FIRMNESS * node["mass"] / step**2, node["dashpot"]
    rising = dot(node["velocity"], normal)
    support = max(stiffness * depth - dashpot * rising, 0.0)
    stretch = add_scaled(node["stretch"], dt, node["velocity"])
    stretch = add_scaled(stretch, -dot(stretch, normal), normal)
    grip = add_scaled(scale(stiffness, stretch), dashpot, add_scaled(node["velocity"], -rising, normal))
    kept = min(friction * support / max(norm(grip), 1e-30), 1.0)
    store(node["stretch"], scale(kept, stretch))
    return add_scaled(scale(support, normal), -kept, grip)
