"""The mass matrix and the velocity-dependent forces of a tree, added mass included.

These are Featherstone's composite-body and Newton-Euler sweeps. With a full 6 x 6 inertia and the velocity
relative to the water they give Kirchhoff's equations, and so the Munk moment.

A rigid body's ten parameters cannot hold added mass, which is why Pinocchio cannot do this for us. An inertia is
three matrices (A, B, C), with momentum A v + B w and angular momentum B^T v + C w.
"""

from typing import Annotated, TypeAlias, TypedDict

import numpy as np

from bathypod.base.compiled import fused, inlined, kernel
from bathypod.base.records import Array, Array3, Records, zeros
from bathypod.base.vectors import (
    ZERO,
    AnyVector,
    Matrix,
    Vector,
    add,
    compose,
    cross,
    diagonal,
    dot,
    matrix,
    rotate,
    scale,
    store,
    store_matrix,
    subtract,
    transpose,
    unrotate,
    vector,
)
from bathypod.robot.description import Robot
from bathypod.robot.kinematics import Body, Frame, MotionSubspace, body_frames, point_on
from bathypod.water.hull import Hull

Inertia: TypeAlias = tuple[Matrix, Matrix, Matrix]

NO_MATRIX: Matrix = (ZERO, ZERO, ZERO)
ROOT_DOFS = 6
"""A free root's degrees of freedom. They lead to all others, so a walk to the root ends in a loop that unrolls."""


class BodyMotion(TypedDict):
    velocity: Array3
    spin: Array3
    acceleration: Array3  # With spin_rate: what it has while no degree of freedom accelerates.
    spin_rate: Array3
    current: Array3
    force: Array3
    torque: Array3
    own_inertia: Annotated[Array, 3, 3, 3]  # With its added mass, in its own frame.
    inertia: Annotated[Array, 3, 3, 3]  # Of it and all beyond it.


class Dof(MotionSubspace):
    """This is a degree of freedom. A free root has six before the joints': its linear, then its angular velocity."""

    parent: int  # The next towards the root, or -1.
    body: int
    rate: float
    gained: float  # By the rate, in the last substep.
    force: float
    explicit: float  # The part of the force that weight, water, inertia and a user's forces give.
    applied: float  # The part of that which is the user's, and may give energy.
    slam: float  # The impulse of the water that is being set moving at the surface.


def dof_records(bodies: Records[Body], floating: bool) -> Records[Dof]:
    parents, root_count = bodies["parent"][1:], ROOT_DOFS if floating else 0
    dofs = zeros(Dof, root_count + len(parents))
    dofs["parent"] = np.concatenate([np.arange(root_count), root_count + parents]) - 1
    dofs["body"][root_count:] = 1 + np.arange(len(parents))
    if floating:
        dofs["slide"][:3] = dofs["spin"][3:6] = np.eye(3)
    return dofs


def mass_matrix(robot: Robot, angles: Array, floating: bool = False, wet: float = 1.0) -> Array:
    """Returns the mass matrix over its degrees of freedom, with this share of its added mass."""
    bodies = robot.skeleton.bodies
    dofs, frames = dof_records(bodies, floating), body_frames(bodies, angles)
    motions, mass = zeros(BodyMotion, len(bodies)), np.zeros((len(dofs), len(dofs)))
    add_masses(bodies, robot.hulls, np.full(len(robot.hulls), wet), motions)
    propagate_motion(bodies, frames, dofs, motions)
    apply_inertia(frames, motions)
    gather(bodies, motions, dofs, mass)
    return np.tril(mass) + np.tril(mass, -1).T


@inlined
def read_inertia(blocks: Array) -> Inertia:
    return matrix(blocks[0]), matrix(blocks[1]), matrix(blocks[2])


@inlined
def store_inertia(blocks: Array, inertia: Inertia) -> None:
    store_matrix(blocks[0], inertia[0])
    store_matrix(blocks[1], inertia[1])
    store_matrix(blocks[2], inertia[2])


@inlined
def add_inertias(one: Inertia, other: Inertia) -> Inertia:
    return _plus(one[0], other[0]), _plus(one[1], other[1]), _plus(one[2], other[2])


@inlined
def momentum(inertia: Inertia, velocity: AnyVector, spin: AnyVector) -> tuple[Vector, Vector]:
    linear, coupling, angular = inertia
    return (
        add(rotate(linear, velocity), rotate(coupling, spin)),
        add(unrotate(coupling, velocity), rotate(angular, spin)),
    )


@inlined
def placed(inertia: Inertia, rotation: Matrix, position: Vector) -> Inertia:
    """Returns an inertia that is given in a frame at this pose, about the origin of the outer frame."""
    linear, coupling = _symmetric(_turned(inertia[0], rotation)), _turned(inertia[1], rotation)
    shifted = _plus(coupling, _crossed(position, linear))
    transfer = _plus(
        _crossed(position, transpose(coupling)), transpose(_crossed(position, transpose(shifted)))
    )
    return linear, shifted, _symmetric(_plus(_turned(inertia[2], rotation), transfer))


@inlined
def _turned(m: Matrix, rotation: Matrix) -> Matrix:
    return compose(compose(rotation, m), transpose(rotation))


@inlined
def _symmetric(m: Matrix) -> Matrix:
    """Mirrors the upper half, so that the compiler can skip the lower."""
    return m[0], (m[0][1], m[1][1], m[1][2]), (m[0][2], m[1][2], m[2][2])


@inlined
def _crossed(a: Vector, m: Matrix) -> Matrix:
    """Returns -m [a]x."""
    return cross(a, m[0]), cross(a, m[1]), cross(a, m[2])


@inlined
def _plus(m: Matrix, n: Matrix) -> Matrix:
    return add(m[0], n[0]), add(m[1], n[1]), add(m[2], n[2])


@inlined
def propagate_motion(
    bodies: Records[Body], frames: Records[Frame], dofs: Records[Dof], motions: Records[BodyMotion]
) -> None:
    """Sets each body's twist, and how that changes while no degree of freedom accelerates.

    Velocities lag positions by half a step, so each goes on by half of its last gain. Without that, whatever
    the Munk moment or a spin makes oscillate would grow at any length of step.
    """
    velocity = spin = ZERO
    if len(dofs) >= len(bodies):
        velocity = _rate_now(dofs[0]), _rate_now(dofs[1]), _rate_now(dofs[2])
        spin = _rate_now(dofs[3]), _rate_now(dofs[4]), _rate_now(dofs[5])
    store(motions[0]["velocity"], velocity)
    store(motions[0]["spin"], spin)
    store(motions[0]["acceleration"], cross(velocity, spin))
    for index in range(1, len(bodies)):
        frame, motion, parent = frames[index], motions[index], motions[bodies[index]["parent"]]
        dof = dofs[len(dofs) - len(bodies) + index]
        store(dof["slide"], frame["slide"])
        store(dof["spin"], frame["spin"])
        slide, spin = scale(_rate_now(dof), frame["slide"]), scale(_rate_now(dof), frame["spin"])
        store(motion["velocity"], add(parent["velocity"], slide))
        store(motion["spin"], add(parent["spin"], spin))
        swept = add(cross(parent["spin"], slide), cross(parent["velocity"], spin))
        store(motion["acceleration"], add(parent["acceleration"], swept))
        store(motion["spin_rate"], add(parent["spin_rate"], cross(parent["spin"], spin)))


@inlined
def _rate_now(dof: Dof) -> float:
    return dof["rate"] + dof["gained"] / 2


@inlined
def velocity_at(motion: BodyMotion, point: AnyVector) -> Vector:
    return add(motion["velocity"], cross(motion["spin"], point))


@inlined
def push(motion: BodyMotion, point: AnyVector, force: AnyVector, torque: AnyVector) -> None:
    """Adds a force at a point, and a torque, to what acts on a body."""
    store(motion["force"], add(motion["force"], force))
    store(motion["torque"], add(motion["torque"], add(torque, cross(point, force))))


@inlined
def apply_weight(
    gravity: float, height: float, bodies: Records[Body], frames: Records[Frame], motions: Records[BodyMotion]
) -> float:
    """Starts each body's sum of forces with its weight. Returns the potential energy."""
    potential = 0.0
    for index in range(len(bodies)):
        weight = 0.0, 0.0, -gravity * bodies[index]["mass"]
        centre = point_on(frames[index], bodies[index]["centre"])
        store(motions[index]["force"], weight)
        store(motions[index]["torque"], cross(centre, weight))
        potential -= weight[2] * (height + centre[2])
    return potential


@inlined
def apply_inertia(frames: Records[Frame], motions: Records[BodyMotion]) -> float:
    """Places each body's inertia, and adds its Coriolis and centrifugal forces. Returns the kinetic energy.

    A body's own mass behaves the same in a frame that drifts with the water, so one sum serves it and
    its added mass. The energy is that in this frame too.
    """
    energy = 0.0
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
        energy += (dot(linear, velocity) + dot(angular, spin)) / 2
    return max(energy, 0.0)


@inlined
def gather(bodies: Records[Body], motions: Records[BodyMotion], dofs: Records[Dof], mass: Array) -> None:
    """Sums forces and inertias towards the root, into generalised forces and the lower mass matrix."""
    for index in range(len(bodies) - 1, 0, -1):
        motion, parent = motions[index], motions[bodies[index]["parent"]]
        push(parent, ZERO, vector(motion["force"]), vector(motion["torque"]))
        store_inertia(
            parent["inertia"], add_inertias(read_inertia(parent["inertia"]), read_inertia(motion["inertia"]))
        )
    first_joint = len(dofs) - len(bodies) + 1
    for row in range(len(dofs)):
        dof = dofs[row]
        motion = motions[dof["body"]]
        dof["force"] = along(dof, vector(motion["force"]), vector(motion["torque"]))
        linear, angular = momentum(read_inertia(motion["inertia"]), vector(dof["slide"]), vector(dof["spin"]))
        column = row
        while column >= first_joint:
            mass[row, column] = along(dofs[column], linear, angular)
            column = dofs[column]["parent"]
        if first_joint:  # A free root moves along the world's axes.
            store(mass[row], linear)
            store(mass[row, 3:], angular)


@inlined
def add_to_root(dofs: Records[Dof], last: int, weight: float, row: Array, values: Array) -> None:
    """Add `weight` times a row of a tree's matrix to `values`. The row is zero but at `last` and its ancestors."""
    while last >= ROOT_DOFS:
        values[last], last = fused(weight, row[last], values[last]), dofs[last]["parent"]
    for column in range(ROOT_DOFS):
        if column > last:
            break
        values[column] = fused(weight, row[column], values[column])


@inlined
def dot_to_root(dofs: Records[Dof], last: int, row: Array, values: Array) -> float:
    """Return the product of such a row and a vector."""
    outer = inner = 0.0
    while last >= ROOT_DOFS:
        outer, last = fused(row[last], values[last], outer), dofs[last]["parent"]
    for column in range(ROOT_DOFS):
        if column > last:
            break
        inner = fused(row[column], values[column], inner)
    return inner + outer


@inlined
def along(dof: Dof, force: Vector, torque: Vector) -> float:
    """Returns the part of a wrench that works on one degree of freedom."""
    return dot(dof["slide"], force) + dot(dof["spin"], torque)


@kernel
def add_masses(bodies: Records[Body], hulls: Records[Hull], wet: Array, motions: Records[BodyMotion]) -> None:
    """Sets each body's own inertia to its rigid one plus the added mass of its wet hulls."""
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
