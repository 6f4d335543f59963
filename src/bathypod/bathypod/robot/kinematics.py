"""Where each body is, and how a point on one moves with the joints."""

from typing import TypedDict

import numpy as np

from bathypod.base.compiled import inlined, kernel
from bathypod.base.records import Array, Array3, Array3x3, Records, zeros
from bathypod.base.vectors import (
    AnyVector,
    Vector,
    add,
    axis_rotation,
    compose,
    cross,
    matrix,
    rotate,
    scale,
    store,
    store_matrix,
    subtract,
)


class Body(TypedDict):
    parent: int
    prismatic: bool
    axis: Array3  # Of the joint that moves it, in its own frame.
    rotation: Array3x3  # With position: its frame in its parent's, with the joint at zero.
    position: Array3
    mass: float
    centre: Array3
    inertia: Array3x3  # About the centre of mass.


class MotionSubspace(TypedDict):
    """A unit rate of a joint gives this twist: a spin, and the velocity at the frames' origin."""

    spin: Array3
    slide: Array3


class Frame(MotionSubspace):
    rotation: Array3x3
    position: Array3


def body_frames(bodies: Records[Body], angles: Array, root_rotation: Array | None = None) -> Records[Frame]:
    """Returns the frame of each body at these joint angles, with the root at the origin."""
    frames = zeros(Frame, len(bodies))
    frames["rotation"][0] = np.eye(3) if root_rotation is None else root_rotation
    place_bodies(bodies, np.array(angles, dtype=float), frames)
    return frames


@kernel
def place_bodies(bodies: Records[Body], angles: Array, frames: Records[Frame]) -> None:
    """Fill in every frame from that of the root, `frames[0]`."""
    place_some(bodies, angles, frames, 1, len(bodies))


@inlined
def place_some(bodies: Records[Body], angles: Array, frames: Records[Frame], first: int, end: int) -> None:
    """Fill in this slice of the frames from those before it."""
    for index in range(first, end):
        body, frame = bodies[index], frames[index]
        parent = frames[body["parent"]]
        rotation = compose(matrix(parent["rotation"]), matrix(body["rotation"]))
        position = point_on(parent, body["position"])
        axis = rotate(rotation, body["axis"])
        if body["prismatic"]:
            position = add(position, scale(angles[index - 1], axis))
            store(frame["slide"], axis)
        else:
            rotation = compose(rotation, axis_rotation(body["axis"], angles[index - 1]))
            store(frame["spin"], axis)
            store(frame["slide"], cross(position, axis))
        store_matrix(frame["rotation"], rotation)
        store(frame["position"], position)


@inlined
def point_on(frame: Frame, point: AnyVector) -> Vector:
    """Returns where a point that is fixed in a body's frame lies."""
    return add(frame["position"], rotate(matrix(frame["rotation"]), point))


@inlined
def point_rate(frame: MotionSubspace, point: AnyVector) -> Vector:
    """Returns the velocity that a unit rate of a body's joint gives a point beyond it: a column of the Jacobian."""
    return subtract(frame["slide"], cross(point, frame["spin"]))
