"""The mass matrix and the velocity-dependent forces of a tree, added mass included.

These are Featherstone's composite-body and Newton-Euler sweeps. With a full 6 x 6 inertia and the velocity
relative to the water they give Kirchhoff's equations, and so the Munk moment.
"""

from bathypod.compiled import kernel
from bathypod.robot.kinematics import point_on
from bathypod.sim.spatial import add_inertias, momentum, placed, read_inertia, store_inertia
from bathypod.vectors import (
    ZERO,
    AnyVector,
    Array,
    Record,
    Records,
    Vector,
    add,
    cross,
    dot,
    matrix,
    scale,
    store,
    subtract,
    vector,
)


@kernel
def propagate_motion(
    root: Record, bodies: Records, frames: Records, freedoms: Records, motions: Records
) -> None:
    """Each body's twist, and how that changes while no degree of freedom accelerates."""
    store(motions[0]["velocity"], root["velocity"])
    store(motions[0]["spin"], root["spin"])
    store(motions[0]["acceleration"], cross(root["velocity"], root["spin"]))
    for index in range(1, len(bodies)):
        frame, motion, parent = frames[index], motions[index], motions[bodies[index]["parent"]]
        freedom = freedoms[len(freedoms) - len(bodies) + index]
        store(freedom["slide"], frame["slide"])
        store(freedom["spin"], frame["spin"])
        slide, spin = scale(freedom["rate"], frame["slide"]), scale(freedom["rate"], frame["spin"])
        store(motion["velocity"], add(parent["velocity"], slide))
        store(motion["spin"], add(parent["spin"], spin))
        swept = add(cross(parent["spin"], slide), cross(parent["velocity"], spin))
        store(motion["acceleration"], add(parent["acceleration"], swept))
        store(motion["spin_rate"], add(parent["spin_rate"], cross(parent["spin"], spin)))


@kernel
def velocity_at(motion: Record, point: AnyVector) -> Vector:
    return add(motion["velocity"], cross(motion["spin"], point))


@kernel
def push(motion: Record, point: AnyVector, force: AnyVector, torque: AnyVector) -> None:
    """Add a force at a point, and a torque, to what acts on a body."""
    store(motion["force"], add(motion["force"], force))
    store(motion["torque"], add(motion["torque"], add(torque, cross(point, force))))


@kernel
def apply_weight(gravity: float, bodies: Records, frames: Records, motions: Records) -> None:
    """Start each body's sum of forces with its weight."""
    for index in range(len(bodies)):
        weight = 0.0, 0.0, -gravity * bodies[index]["mass"]
        store(motions[index]["force"], weight)
        store(motions[index]["torque"], cross(point_on(frames[index], bodies[index]["centre"]), weight))


@kernel
def apply_inertia(frames: Records, motions: Records) -> None:
    """Place each body's inertia, and add its Coriolis and centrifugal forces.

    A body's own mass behaves the same in a frame that drifts with the water, so one sum serves it and
    its added mass.
    """
    for index in range(len(frames)):
        frame, motion = frames[index], motions[index]
        inertia = placed(
            read_inertia(motion["own_inertia"]), matrix(frame["rotation"]), vector(frame["position"])
        )
        store_inertia(motion["inertia"], inertia)
        spin, velocity = vector(motion["spin"]), subtract(motion["velocity"], motion["current"])
        acceleration = add(motion["acceleration"], cross(spin, motion["current"]))
        linear, angular = momentum(inertia, velocity, spin)
        force, torque = momentum(inertia, acceleration, vector(motion["spin_rate"]))
        force = add(force, cross(spin, linear))
        torque = add(torque, add(cross(spin, angular), cross(velocity, linear)))
        push(motion, ZERO, scale(-1.0, force), scale(-1.0, torque))


@kernel
def gather(bodies: Records, motions: Records, freedoms: Records, mass: Array) -> None:
    """Sum forces and inertias towards the root, into generalised forces and the lower mass matrix."""
    for index in range(len(bodies) - 1, 0, -1):
        motion, parent = motions[index], motions[bodies[index]["parent"]]
        push(parent, ZERO, vector(motion["force"]), vector(motion["torque"]))
        store_inertia(
            parent["inertia"], add_inertias(read_inertia(parent["inertia"]), read_inertia(motion["inertia"]))
        )
    for row in range(len(freedoms)):
        freedom = freedoms[row]
        motion = motions[freedom["body"]]
        freedom["force"] = along(freedom, vector(motion["force"]), vector(motion["torque"]))
        linear, angular = momentum(
            read_inertia(motion["inertia"]), vector(freedom["slide"]), vector(freedom["spin"])
        )
        column = row
        while column >= 0:
            mass[row, column] = along(freedoms[column], linear, angular)
            column = freedoms[column]["parent"]


@kernel
def along(freedom: Record, force: Vector, torque: Vector) -> float:
    """The part of a wrench that works on one degree of freedom."""
    return dot(freedom["slide"], force) + dot(freedom["spin"], torque)
