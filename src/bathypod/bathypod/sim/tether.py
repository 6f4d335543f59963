"""A tether, as point masses that are joined by springs which pull and never push.

A line is far too stiff for an explicit step, so its tensions are those at the end of the step, which takes one
tridiagonal system. Whatever else is quick (drag, the seabed, a taut line's sideways stiffness) adds to a node's mass
as an implicit step would. That slows a change, and moves no equilibrium.
"""

import math
from typing import NamedTuple, TypedDict

import numpy as np
import scipy  # Its parts load on first use.

from bathypod.base.compiled import inlined, kernel
from bathypod.base.records import Array, Array3, Records, from_values, zeros
from bathypod.base.vectors import (
    ZERO,
    Vector,
    add,
    add_scaled,
    clamp,
    dot,
    norm,
    scale,
    store,
    subtract,
    vector,
)
from bathypod.robot.description import Robot
from bathypod.robot.dynamics import mass_matrix
from bathypod.robot.kinematics import body_frames, point_on, point_rate
from bathypod.robot.names import find_link
from bathypod.sea.model import FlowSample, Sea, follow_waves, seabed, seabed_heights, smooth_seabed, water_met
from bathypod.settings.model import Settings

_SEGMENTS, _USUAL_LENGTH = 40, 30.0
"""A line of over this many metres has more segments."""
_SHORTEST, _GRADING = 0.1, 0.25
"""Segments start from about this many metres where the line bends, and grow by this share from each to the next."""
_MODULUS = 1.3e8
"""Pa over its whole section, as of a braided hose."""
_GROUND_RATE = 50.0
"""rad/s, of a node on the seabed's spring. It sinks by 4 mm at most."""
_AWASH = 0.05
"""Over this many metres, a node goes from wholly under the surface to wholly over it."""
_SETTLING_STEP, _SETTLING_STEPS = 0.04, 6000
_SMOOTHING = 0.05
_OVERSTRETCH = 1.01
_LONGEST_MOVE = 0.2
"""Of a segment, in one step. A line that cracks like a whip would otherwise turn too far for its system to hold."""


class TetherLine(TypedDict):
    body: int
    point: Array3
    give: float  # The most that a newton accelerates that point.
    anchor: Array3
    floats: bool  # Whether the anchor rides the surface.
    has_seabed: bool
    friction: float
    radius: float
    length: float
    stiffness: float  # EA.
    mass: float  # This and the next two are of one metre.
    displaced: float  # The mass of the water that it displaces, which is also its added mass.
    drag: float  # rho Cd A / 2.
    tension: float  # At the robot.
    greatest: float  # Anywhere, so far.


class Node(TypedDict):
    """A point mass, with the segment that leads from it towards the robot."""

    length: float  # Of the segment, unstretched.
    share: float  # The length of line that the node stands for.
    position: Array3
    velocity: Array3
    load: Array3  # Its weight and the forces of the water and the seabed, on each metre.
    stretch: Array3  # From where it sticks to the seabed.
    flow: FlowSample
    mobility: float  # The velocity that a newton gives it in this step.
    direction: Array3
    tension: float
    smoothed: float
    taut: bool
    wanted: float  # With coupling and solved: its row of the system.
    coupling: float
    solved: float


class Tether(NamedTuple):
    line: Records[TetherLine]
    nodes: Records[Node]
    """From the anchor to the robot. A robot with no tether has none."""


def build_tether(robot: Robot) -> Tether:
    settings, given = robot.settings, robot.settings.tether
    if not given:
        return Tether(zeros(TetherLine), zeros(Node, 0))
    link = find_link(settings, robot.skeleton, "tether.link", given.link or robot.skeleton.root_link)
    area, density = math.pi / 4 * given.diameter**2, settings.water.density
    mass = density * area + given.wet_weight / (settings.gravity or math.inf)
    if mass < 1e-3 * area:
        lift = density * area * settings.gravity
        raise settings.error(
            "tether.wet_weight", f"a line of this diameter must weigh more than {-lift:z.3g} N/m"
        )
    line = from_values(
        TetherLine,
        body=link.body,
        point=link.in_body(given.at),
        give=_give(robot, link.body, link.in_body(given.at)),
        anchor=(*given.anchor, settings.water.depth)[:3],
        floats=len(given.anchor) == 2,
        has_seabed=not settings.fixed_base,
        friction=settings.seabed.friction if given.friction is None else given.friction,
        radius=given.diameter / 2,
        length=given.length,
        stiffness=given.stiffness or _MODULUS * area,
        mass=mass,
        displaced=density * area,
        drag=density / 2 * given.drag * given.diameter,
    )
    more = round(3 / _GRADING * math.log(max(given.length / _USUAL_LENGTH, 1.0)))
    return Tether(line, zeros(Node, _SEGMENTS + more + 1))


def _give(robot: Robot, body: int, point: Array) -> float:
    frames, floating = body_frames(robot.skeleton.bodies, robot.stand), not robot.settings.fixed_base
    place, rates = point_on(frames[body], point), np.zeros((len(robot.stand), 3))
    for joint in robot.skeleton.joints_to(body):
        rates[joint] = point_rate(frames[joint + 1], place)
    rates = np.vstack([np.eye(3), np.cross(np.eye(3), place), rates]) if floating else rates
    mass = mass_matrix(robot, robot.stand, floating, wet=0.0)
    return float(np.linalg.eigvalsh(rates.T @ np.linalg.pinv(mass, hermitian=True) @ rates)[-1])


def lay_tether(tether: Tether, sea: Sea, end: Array, settings: Settings) -> None:
    """Lay it at rest in the current, with its `end` on the robot.

    A line that is longer than the way along the seabed, or along the surface if it floats, has the rest in a heap by
    the robot, unless the current would sweep that away. Any other has slid to where it would lie with no friction.
    """
    line, nodes = tether.line[0], tether.nodes
    start, length = line["anchor"], line["length"]
    if line["has_seabed"] and start[2] < (ground := seabed(sea, start[0], start[1])[0]) - 0.1:
        raise settings.error(
            "tether.anchor", f"it is under the seabed, which is at z = {ground:z.3g} m there"
        )
    if (reach := math.dist(start, end)) > _OVERSTRETCH * length:
        raise settings.error(
            "tether.length", f"{length:g} m does not reach the robot, {reach:.4g} m from the anchor"
        )

    stations, way = _stations(line, len(nodes), sea, end), _way_at_rest(line, sea, start, end)
    along, weight = _along(way), settings.gravity * (line["mass"] - line["displaced"])
    is_held = line["drag"] * math.hypot(*settings.water.current) ** 2 <= line["friction"] * max(weight, 0.0)
    is_heaped = line["has_seabed"] and weight and is_held and along[-1] < length
    if is_heaped:
        along[-2:] += length - along[-1]
    else:
        way = _bow(sea, start, end, length)
        along = _along(way)
    nodes[:] = 0
    nodes["length"][:-1], nodes["share"] = np.diff(stations), np.gradient(stations)
    nodes["position"] = np.transpose(
        [np.interp(stations / length * along[-1], along, each) for each in way.T]
    )
    if line["has_seabed"]:
        x, y, z = nodes["position"].T
        z[:] = np.maximum(z, seabed_heights(sea, x, y))
    friction, give = line["friction"], line["give"]
    line["friction"], line["give"] = friction if is_heaped else 0.0, 0.0
    _settle(tether, sea, vector(end))
    nodes["velocity"], line["friction"], line["give"], line["greatest"] = 0.0, friction, give, line["tension"]


def _stations(line: TetherLine, count: int, sea: Sea, end: Array) -> Array:
    """Return how far along the line each node is.

    What hangs is known only to half a segment. So they are short at the robot, and where a slack line would meet the
    seabed or the surface: there a twenty-fifth of the length that hangs.
    """
    length, surface = line["length"], sea.water[0]["depth"]
    along = length * (1 - np.cos(np.linspace(0, np.pi, 4000))) / 2
    sizes = np.minimum(length / 25, _SHORTEST + _GRADING * (length - along))
    for (x, y, z), from_end in ((line["anchor"], along), (end, length - along)):
        for bend in (abs(z - _resting_heights(line, sea, x, y)), z - surface):
            if bend > _SHORTEST:
                sizes = np.minimum(sizes, max(bend / 25, _SHORTEST) + _GRADING * np.abs(from_end - bend))
    segments = scipy.integrate.cumulative_trapezoid(1 / sizes, along, initial=0)
    return np.interp(np.linspace(0, segments[-1], count), segments, along)


def _resting_heights(line: TetherLine, sea: Sea, x: Array, y: Array) -> Array:
    sinks = line["mass"] > line["displaced"]
    return seabed_heights(sea, x, y) if sinks else np.full_like(x, sea.water[0]["depth"])


def _way_at_rest(line: TetherLine, sea: Sea, start: Array, end: Array) -> Array:
    """Return a way down or up, across, and to the end. Its last corner comes twice, for a heap to lie between."""
    x, y, _ = np.linspace(start, end, 200).T
    across = np.c_[x, y, _resting_heights(line, sea, x, y)]
    return np.vstack([start, across, across[-1], end])


def _bow(sea: Sea, start: Array, end: Array, length: float) -> Array:
    """Return a level bow of this length, downstream if it can be, which the seabed cannot get in the way of."""
    shares, span = np.linspace(0, 1, 200)[:, None], end - start
    side = np.cross(span + np.array([1e-6, 0.0, 0.0]), (0, 0, 1))
    side *= math.copysign(1 / np.linalg.norm(side), side @ sea.water["current"][0])

    def bowed(width: float) -> Array:
        return start + shares * span + 4 * width * shares * (1 - shares) * side

    is_slack = math.dist(start, end) < length
    return bowed(
        scipy.optimize.brentq(lambda width: _along(bowed(width))[-1] - length, 0, length) if is_slack else 0.0
    )


def _along(points: Array) -> Array:
    return np.r_[0.0, np.linalg.norm(np.diff(points, axis=0), axis=1).cumsum()]


@kernel
def _settle(tether: Tether, sea: Sea, end: Vector) -> None:
    for step in range(_SETTLING_STEPS):
        swing_tether(tether, sea, end, ZERO, 0.0, _SETTLING_STEP)
        for node in tether.nodes:
            store(node["velocity"], scale(1 - 0.1 * (step / _SETTLING_STEPS) ** 3, node["velocity"]))


@kernel
def swing_tether(tether: Tether, sea: Sea, end: Vector, moving: Vector, time: float, dt: float) -> Vector:
    """Take one step, with its `end` here and `moving` so. Returns its pull on the robot."""
    line, nodes, last = tether.line[0], tether.nodes, len(tether.nodes) - 1
    store(nodes[0]["position"], line["anchor"])
    if line["floats"] and len(sea.waves):
        follow_waves(sea, nodes[0]["flow"], vector(line["anchor"]), ZERO, time)
        nodes[0]["position"][2] += nodes[0]["flow"]["surface"]
        nodes[0]["velocity"][2] = nodes[0]["flow"]["surface_rate"]
    store(nodes[last]["position"], end)
    store(nodes[last]["velocity"], moving)
    nodes[last]["mobility"] = dt * line["give"]
    for index in range(last):
        span = subtract(nodes[index + 1]["position"], nodes[index]["position"])
        store(nodes[index]["direction"], scale(1 / (norm(span) + 1e-300), span))
        nodes[index]["wanted"] = (norm(span) - nodes[index]["length"]) / dt
    for index in range(1, last):
        _load(line, nodes[index - 1], nodes[index], sea, time, dt)
    _find_tensions(nodes, 1 / (dt * line["stiffness"]))
    for index in range(1, last):
        before, node = nodes[index - 1], nodes[index]
        pull = subtract(
            scale(node["tension"], node["direction"]), scale(before["tension"], before["direction"])
        )
        velocity = add_scaled(node["velocity"], node["mobility"], pull)
        fastest = norm(moving) + _LONGEST_MOVE * node["share"] / dt
        store(node["velocity"], scale(fastest / max(norm(velocity), fastest), velocity))
        store(node["position"], add_scaled(node["position"], dt, node["velocity"]))
    return _note_tensions(line, nodes, dt)


@inlined
def _note_tensions(line: TetherLine, nodes: Records[Node], dt: float) -> Vector:
    """Returns the pull on the robot. Each end also bears half of a segment.

    A slack segment that comes taut gives a spike, which only the lumping makes. So each tension is smoothed for the
    record, while a jerk of the whole line shows in their mean.
    """
    first, last, mean = nodes[0], nodes[len(nodes) - 2], 0.0
    for node in nodes[:-1]:
        node["smoothed"] += dt / (dt + _SMOOTHING) * (node["tension"] - node["smoothed"])
        line["greatest"] = max(line["greatest"], node["smoothed"])
        mean += node["tension"] * node["length"] / line["length"]
    borne = scale(last["length"] / 2, last["load"])
    line["tension"] = norm(add_scaled(borne, -last["smoothed"], last["direction"]))
    anchored = scale(first["length"] / 2, nodes[1]["load"])
    on_anchor = norm(add_scaled(anchored, first["smoothed"], first["direction"]))
    line["greatest"] = max(line["greatest"], line["tension"], on_anchor, mean)
    return add_scaled(borne, -last["tension"], last["direction"])


@inlined
def _load(line: TetherLine, before: Node, node: Node, sea: Sea, time: float, dt: float) -> None:
    """Give a node the velocity that it would gain with no tension. The water acts only across the line."""
    position, velocity = vector(node["position"]), vector(node["velocity"])
    acceleration = follow_waves(sea, node["flow"], position, velocity, time) if len(sea.waves) else ZERO
    flow, level = water_met(sea, node["flow"], position)
    gravity, wet = sea.water[0]["gravity"], clamp(0.5 + level / _AWASH, 0.0, 1.0)
    tangent, relative = add(before["direction"], node["direction"]), subtract(flow, velocity)
    tangent, displaced = scale(1 / (norm(tangent) + 1e-300), tangent), wet * line["displaced"]
    across = add_scaled(relative, -dot(relative, tangent), tangent)
    resistance = wet * line["drag"] * norm(across)
    force = add_scaled((0.0, 0.0, gravity * (displaced - line["mass"])), resistance, across)
    force = add_scaled(force, 2 * displaced, acceleration)
    mass = line["mass"] + displaced + 2 * dt * resistance
    sideways_stiffness = before["tension"] / before["length"] + node["tension"] / node["length"]
    mass += dt * dt * sideways_stiffness / node["share"]
    mass += dt * dt * gravity * line["displaced"] / _AWASH if 0 < wet < 1 else 0.0

    highest = smooth_seabed(sea, position[0], position[1])[0] + sea.ground[0]["highest_bump"] + line["radius"]
    if line["has_seabed"] and position[2] < highest:
        ground, held = _ground_force(line, node, sea, dt)
        force, mass = add(force, ground), mass + held
    store(node["load"], force)
    node["mobility"] = dt / (mass * node["share"])
    store(node["velocity"], add_scaled(velocity, dt / mass, force))


@kernel
def _ground_force(line: TetherLine, node: Node, sea: Sea, dt: float) -> tuple[Vector, float]:
    """Return the force of a spring and a damper that slip outside the friction cone, and the mass that they add."""
    (x, y, z), velocity = vector(node["position"]), vector(node["velocity"])
    height, normal = seabed(sea, x, y)
    depth = (height - z) * normal[2] + line["radius"]
    damping = (line["mass"] + line["displaced"]) * _GROUND_RATE
    if depth <= 0:
        store(node["stretch"], ZERO)
        return ZERO, 0.0
    pressing = max(damping * (_GROUND_RATE * depth - dot(velocity, normal)), 0.0)
    sliding = add_scaled(velocity, -dot(velocity, normal), normal)
    stretch = add_scaled(node["stretch"], dt, sliding)
    grip = scale(-damping, add_scaled(sliding, _GROUND_RATE, stretch))
    if norm(grip) > line["friction"] * pressing:
        grip = scale(line["friction"] * pressing / norm(grip), grip)
        stretch = scale(-1 / (damping * _GROUND_RATE), grip)
    store(node["stretch"], stretch)
    return add_scaled(grip, pressing, normal), dt * damping * (1 + dt * _GROUND_RATE)


@kernel
def _find_tensions(nodes: Records[Node], softness: float) -> None:
    """Find the tensions that match the lengths at the end of the step, iterating on which segments are taut."""
    count = len(nodes) - 1
    for index in range(count):
        node, after = nodes[index], nodes[index + 1]
        node["wanted"] += dot(node["direction"], subtract(after["velocity"], node["velocity"]))
        node["coupling"] = after["mobility"] * dot(node["direction"], after["direction"])
    for _ in range(count):
        coupling = ratio = tension = 0.0
        for index in range(count):  # Thomas's algorithm.
            node, after = nodes[index], nodes[index + 1]
            pivot = softness * node["length"] + node["mobility"] + after["mobility"] - coupling * ratio
            inverse = 1 / pivot if node["taut"] else 0.0
            tension = node["tension"] = (node["wanted"] + coupling * tension) * inverse
            coupling, ratio = node["coupling"], node["coupling"] * inverse
            node["solved"] = ratio
        for index in range(count - 2, -1, -1):
            nodes[index]["tension"] += nodes[index]["solved"] * nodes[index + 1]["tension"]
        mended, behind = False, 0.0
        for index in range(count):
            node = nodes[index]
            stretching = node["wanted"] + behind + node["coupling"] * nodes[index + 1]["tension"]
            taut = node["tension"] > 0 if node["taut"] else stretching > 0
            mended |= taut != node["taut"]
            node["taut"], behind = taut, node["coupling"] * node["tension"]
        if not mended:
            break
    for index in range(count):
        nodes[index]["tension"] = max(nodes[index]["tension"], 0.0)
