"""A user's own force on a link, such as a thruster's, which runs inside the compiled loop."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numba
import numpy as np
from numpy.typing import ArrayLike

from bathypod.base.compiled import Bound, bind, kernel, uncached_kernel
from bathypod.base.errors import ComputationError, InputError, suggest
from bathypod.base.records import Array
from bathypod.base.vectors import AnyVector, Vector, add, compose, cross, matrix, store, store_matrix
from bathypod.robot.description import Robot
from bathypod.robot.dynamics import along, push, velocity_at
from bathypod.robot.kinematics import point_on
from bathypod.sea.model import water
from bathypod.sim.scene import Scene


class LinkState(NamedTuple):
    """The truth about the point where a `Force` acts, in the world's frame."""

    time: float
    """s, since the start."""
    depth: float
    """m under the surface, waves included. It is negative in the air."""
    position: Array
    """(3,) m."""
    velocity: Array
    """(3,) m/s."""
    spin: Array
    """(3,) rad/s."""
    flow: Array
    """(3,) m/s: the water's velocity there."""
    rotation: Array
    """(3, 3): its columns are the link's x, y and z axes."""


Law = Callable[[LinkState, Array], tuple[AnyVector, AnyVector]]

_MUST_RETURN = "must return a force and a torque, each of three finite numbers"


@dataclass(frozen=True, eq=False)
class Force:
    """A force of your own, to list in the `forces` of `Simulator`, `walk`, `bench`, `drop` or an environment.

    `law(state, parameters)` is a `numba.njit` function of a `LinkState`. At each physics step it returns a force (N)
    and a torque (N m) in the world's axes, each as three numbers in a tuple or an array.
    """

    law: Law
    link: str
    point: AnyVector = (0.0, 0.0, 0.0)
    """(3,) m: where it acts, in the link's frame."""
    parameters: ArrayLike = ()
    """These numbers become an array that the law can only read. Change it in place at any time, as a throttle."""

    def __post_init__(self) -> None:
        if np.shape(self.point) != (3,) or not np.isfinite(self.point).all():
            raise InputError(f"a force's point must be three finite numbers, not {self.point}")
        object.__setattr__(self, "parameters", np.array(self.parameters, float, ndmin=1))


def bind_force(force: Force, robot: Robot, scene: Scene) -> Bound:
    """Return the kernel that adds this force to those on its body."""
    if not isinstance(force, Force):
        raise InputError(f"forces should be a list of bathypod.Force(law, link), but it holds {force!r}")
    links = robot.skeleton.links
    if force.link not in links:
        raise InputError(
            f"there is no link '{force.link}' for a force to act on; {suggest(force.link, links)}"
        )
    link, parameters = links[force.link], np.asarray(force.parameters).view()
    parameters.flags.writeable = False
    mount = link.body, tuple(link.in_body(force.point)), np.array(link.rotation, order="C")
    try:
        return bind(_applying(force.law), scene, *mount, parameters, np.zeros((7, 3)))
    except numba.TypingError as error:
        error.add_note(f"Numba must be able to compile {force.law.__name__}, which {_MUST_RETURN}.")
        raise


@cache
def _applying(law: Law) -> Callable[..., None]:
    """Return a kernel that calls this law. Its indices are checked, or a missing parameter would read as any number."""
    complaint = f"the force {law.__name__} {_MUST_RETURN}"
    options = getattr(law, "targetoptions", {}) | {"nopython": True, "boundscheck": True}
    compiled = numba.jit(getattr(law, "py_func", law), **options)

    def apply(scene: Scene, body: int, point: Vector, axes: Array, parameters: Array, room: Array) -> None:
        force, torque = compiled(_link_state(scene, body, point, axes, room), parameters)
        if len(force) != 3 or len(torque) != 3:
            raise ComputationError(complaint)
        x, y, z, about_x, about_y, about_z = force[0], force[1], force[2], torque[0], torque[1], torque[2]
        if not math.isfinite(x + y + z + about_x + about_y + about_z):
            raise ComputationError(complaint)
        _exert(scene, body, point, (1.0 * x, 1.0 * y, 1.0 * z), (1.0 * about_x, 1.0 * about_y, 1.0 * about_z))

    return uncached_kernel(apply)


@kernel
def _link_state(scene: Scene, body: int, point: Vector, axes: Array, room: Array) -> LinkState:
    frame, motion, time = scene.frames[body], scene.motions[body], scene.substep[0]["time"]
    place = point_on(frame, point)
    position = add(scene.root[0]["position"], place)
    flow, depth = water(scene.sea, position, time)
    store(room[0], position)
    store(room[1], velocity_at(motion, place))
    store(room[2], motion["spin"])
    store(room[3], flow)
    store_matrix(room[4:], compose(matrix(frame["rotation"]), matrix(axes)))
    return LinkState(time, depth, room[0], room[1], room[2], room[3], room[4:])


@kernel
def _exert(scene: Scene, body: int, point: Vector, force: Vector, torque: Vector) -> None:
    place, index = point_on(scene.frames[body], point), len(scene.dofs) - len(scene.frames) + body
    push(scene.motions[body], place, force, torque)
    while index >= 0:
        dof = scene.dofs[index]
        dof["applied"] += along(dof, force, add(torque, cross(place, force)))
        index = dof["parent"]
