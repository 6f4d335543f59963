"""The shape in which a chain buckles.

It is the fastest-growing mode of H v = lambda M v. The Hessian's own softest direction is a bow even where
a real chain, whose outer links are quicker to move, goes into a zigzag.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dsygvx

from bathypod.compiled import kernel
from bathypod.errors import ComputationError
from bathypod.robot.kinematics import point_on, point_rate
from bathypod.stability.statics import Statics
from bathypod.vectors import (
    Array,
    Indices,
    Mask,
    Matrix,
    Records,
    Vector,
    compose,
    diagonal,
    dot,
    fill,
    matrix,
    rotate,
    store,
    unrotate,
    vector,
)


@dataclass(frozen=True)
class Mode:
    angles: Array
    """Scaled so that the largest is 1."""
    growth_rate: float
    """In 1/s, without damping: the motion grows as exp(rate t). Zero for a mode that does not grow."""

    @property
    def shape(self) -> str:
        return mode_shape(self.angles)


def mode_shape(angles: Array) -> str:
    """A zigzag if the angles of at least half the largest differ in sign, else a bow."""
    large = angles[np.abs(angles) >= np.abs(angles).max() / 2]
    return "zigzag" if large.min() < 0 < large.max() else "bow"


def leading_mode(hessian: Array, mass: Array) -> Mode:
    """The mode that grows fastest or, in a stable chain, swings slowest."""
    values, vectors, _, _, failed = dsygvx(hessian, mass, range="I", il=1, iu=1)
    if failed:
        raise ComputationError("the chain's modes could not be found; check its links' inertias")
    angles = vectors[:, 0]
    return Mode(angles / angles[np.abs(angles).argmax()] + 0.0, float(np.sqrt(max(-values[0], 0.0))))


def mass_matrix(statics: Statics) -> Array:
    """Over the chain's joints, with the water's added mass."""
    count = len(statics.chain.joints)
    mass, bodies = np.zeros((count, count)), statics.robot.skeleton.bodies
    _add_masses(
        bodies,
        statics.robot.hulls,
        statics.frames,
        statics.chain.joints,
        statics.chain.moves,
        np.empty((count, 6)),
        mass,
    )
    return mass


@kernel
def _add_masses(
    bodies: Records, hulls: Records, frames: Records, joints: Indices, moves: Mask, twists: Array, mass: Array
) -> None:
    for index in range(len(bodies)):
        body, frame = bodies[index], frames[index]
        own = body["mass"], body["mass"], body["mass"]
        pose = matrix(frame["rotation"]), point_on(frame, body["centre"])
        _add_mass(own, matrix(body["inertia"]), pose, frames, joints, moves[index], twists, mass)
    for hull in hulls:
        frame, inertia = frames[hull["body"]], diagonal(hull["added_inertia"])
        pose = compose(matrix(frame["rotation"]), matrix(hull["rotation"])), point_on(frame, hull["position"])
        _add_mass(
            vector(hull["added_mass"]), inertia, pose, frames, joints, moves[hull["body"]], twists, mass
        )
    trace = 0.0
    for row in range(len(mass)):
        trace += mass[row, row]
    for row in range(len(mass)):
        mass[row, row] += 1e-14 * trace if trace else 1.0  # A URDF may leave links without mass.
        for column in range(row):
            mass[column, row] = mass[row, column]


@kernel
def _add_mass(
    masses: Vector,
    inertia: Matrix,
    pose: tuple[Matrix, Vector],
    frames: Records,
    joints: Indices,
    moves: Mask,
    twists: Array,
    mass: Array,
) -> None:
    """The lower half of J^T M J, for masses along the axes of `pose` and an inertia about them."""
    for row in range(len(joints)):
        fill(twists[row], 0.0)
        if moves[row]:
            frame = frames[joints[row] + 1]
            velocity, spin = unrotate(pose[0], point_rate(frame, pose[1])), unrotate(pose[0], frame["spin"])
            store(twists[row], velocity)
            store(twists[row, 3:], spin)
            linear, angular = (
                (masses[0] * velocity[0], masses[1] * velocity[1], masses[2] * velocity[2]),
                rotate(inertia, spin),
            )
            for column in range(row + 1):
                mass[row, column] += dot(linear, twists[column]) + dot(angular, twists[column, 3:])
