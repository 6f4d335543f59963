"""The water's forces on a robot's hulls, and the mass that it adds to their bodies."""

import math

from bathypod.compiled import kernel
from bathypod.robot.kinematics import point_on
from bathypod.sim.dynamics import push, velocity_at
from bathypod.sim.spatial import NO_MATRIX, add_inertias, placed, read_inertia, store_inertia
from bathypod.vectors import (
    Array,
    Record,
    Records,
    Vector,
    add,
    add_scaled,
    compose,
    cross,
    diagonal,
    matrix,
    rotate,
    scale,
    store,
    subtract,
    unrotate,
    vector,
)
from bathypod.water.buoyancy import submerged_part
from bathypod.water.drag import drag


@kernel
def current_at(world: Record, point: Vector) -> Vector:
    """The water's velocity at a point of the world."""
    if world["current_exponent"] == 0:
        return vector(world["current"])
    height = max(point[2] - world["gradient"] * point[0], 0.0)
    return scale((height / world["current_height"]) ** world["current_exponent"], world["current"])


@kernel
def apply_water(
    world: Record, root: Record, hulls: Records, frames: Records, motions: Records, wet: Array
) -> bool:
    """Add buoyancy and drag. Updates each hull's `wet` fraction, and says whether any changed."""
    origin = vector(root["position"])
    changed = False
    for index in range(len(hulls)):
        hull = hulls[index]
        frame, motion = frames[hull["body"]], motions[hull["body"]]
        rotation = compose(matrix(frame["rotation"]), matrix(hull["rotation"]))
        centre = point_on(frame, hull["position"])
        fraction, centroid = submerged_part(hull, rotation[2], world["depth"] - origin[2] - centre[2])
        changed |= fraction != wet[index]
        wet[index] = fraction

        current = current_at(world, add(origin, centre))
        store(motion["current"], current)
        velocity = subtract(velocity_at(motion, centre), current)
        force, torque = drag(hull, unrotate(rotation, velocity), unrotate(rotation, vector(motion["spin"])))

        lift = world["density"] * world["gravity"] * fraction * hull["displacement"]
        if fraction < 1:
            piercing = 4 * fraction * (1 - fraction)
            lift -= piercing * hull["wave_damping"] * math.sqrt(world["gravity"]) * velocity[2]
        force = add_scaled(scale(fraction, force), lift, rotation[2])
        torque = add_scaled(scale(fraction, torque), lift, cross(centroid, rotation[2]))
        push(motion, centre, rotate(rotation, force), rotate(rotation, torque))
    return changed


@kernel
def add_masses(bodies: Records, hulls: Records, wet: Array, motions: Records) -> None:
    """Set each body's own inertia to its rigid one plus the added mass of its wet hulls."""
    for index in range(len(bodies)):
        body = bodies[index]
        rigid = diagonal((body["mass"], body["mass"], body["mass"])), NO_MATRIX, matrix(body["inertia"])
        store_inertia(
            motions[index]["own_inertia"], placed(rigid, diagonal((1.0, 1.0, 1.0)), vector(body["centre"]))
        )
    for index in range(len(hulls)):
        hull = hulls[index]
        linear, angular = scale(wet[index], hull["added_mass"]), scale(wet[index], hull["added_inertia"])
        added = placed(
            (diagonal(linear), NO_MATRIX, diagonal(angular)),
            matrix(hull["rotation"]),
            vector(hull["position"]),
        )
        blocks = motions[hull["body"]]["own_inertia"]
        store_inertia(blocks, add_inertias(read_inertia(blocks), added))
