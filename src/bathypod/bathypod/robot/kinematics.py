"""Where each body is, and how a point on one moves with the joints."""

import numpy as np

from bathypod.compiled import kernel
from bathypod.vectors import (
    AnyVector,
    Array,
    Record,
    Records,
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

FRAME = np.dtype(
    [
        ("rotation", float, (3, 3)),
        ("position", float, 3),
        # The body's twist for a unit rate of its own joint: spin, and the velocity at the frames' origin.
        ("spin", float, 3),
        ("slide", float, 3),
    ]
)


def body_frames(bodies: Records, angles: Array, root_rotation: Array | None = None) -> Records:
    """The frame of each body at these joint angles, with the root at the origin."""
    frames = np.zeros(len(bodies), FRAME)
    frames["rotation"][0] = np.eye(3) if root_rotation is None else root_rotation
    place_bodies(bodies, np.array(angles, dtype=float), frames)
    return frames


@kernel
def place_bodies(bodies: Records, angles: Array, frames: Records) -> None:
    """Fill in every frame from that of the root, `frames[0]`."""
    for index in range(1, len(bodies)):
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


@kernel
def point_on(frame: Record, point: AnyVector) -> Vector:
    """Where a point that is fixed in a body's frame lies."""
    return add(frame["position"], rotate(matrix(frame["rotation"]), point))


@kernel
def point_rate(frame: Record, point: AnyVector) -> Vector:
    """The velocity that a unit rate of a body's joint gives a point beyond it: a column of the Jacobian."""
    return subtract(frame["slide"], cross(point, frame["spin"]))
