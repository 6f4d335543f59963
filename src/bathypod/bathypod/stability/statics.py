"""A chain at one posture, whose energy's derivatives can then be had at any pressures."""

from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np

from bathypod.base.compiled import kernel
from bathypod.base.records import Array, Indices, Mask, Records
from bathypod.base.vectors import Vector, vector
from bathypod.muscle.laws import Muscle
from bathypod.robot.chains import Chain
from bathypod.robot.description import Robot
from bathypod.robot.dynamics import mass_matrix
from bathypod.robot.kinematics import Frame, body_frames, place_bodies
from bathypod.stability.model import UP, ChainModel, chain_model, derivatives, measure

_ROUNDING = 1e-12


@dataclass(frozen=True)
class Derivatives:
    """The gradient and the Hessian of a chain's potential energy, by its joints' angles.

    The fields may have a first axis for many postures, whose verdicts are `margins` and `in_balance`.
    """

    gradient: Array
    hessian: Array
    stretch_stiffness: float
    """What stretching the muscles alone gives the average joint, before their pull takes some away."""

    @cached_property
    def resolution(self) -> float:
        """An eigenvalue smaller than this is rounding error, and counts as zero."""
        return _ROUNDING * (self.stretch_stiffness + np.abs(self.hessian).max(axis=(-2, -1)))

    @property
    def margin(self) -> float:
        """The Hessian's least eigenvalue, in N m/rad. The posture is stable where it is above zero."""
        return float(self.margins)

    @property
    def margins(self) -> Array:
        """The `margin` at each posture."""
        least = np.linalg.eigvalsh(self.hessian)[..., 0]
        return np.where(np.abs(least) > self.resolution, least, 0.0)

    @property
    def balanced(self) -> bool:
        """Whether the posture is an equilibrium, to within the torque of about a microradian."""
        return bool(self.in_balance)

    @property
    def in_balance(self) -> Mask:
        """Whether each posture is `balanced`."""
        return np.abs(self.gradient).max(axis=-1) <= 1e6 * self.resolution + _ROUNDING


@dataclass(frozen=True)
class MuscleGeometry:
    """A muscle's length, with its derivatives by those of the chain's joints that it crosses."""

    name: str
    record: Muscle
    length: float
    columns: Indices
    moment_arms: Array
    curvature: Array

    @cached_property
    def block(self) -> tuple[Indices, ...]:
        """The index at which its `hessian` belongs in the chain's."""
        return np.ix_(self.columns, self.columns)

    def along(self, directions: Array) -> Array:
        """Return what a unit of force and a unit of stiffness add to v^T H v, for each column v."""
        own = directions[self.columns]
        return np.array([(own * (self.curvature @ own)).sum(axis=0), (self.moment_arms @ own) ** 2])

    def hessian(self, force: float, stiffness: float) -> Array:
        """Return its term of the chain's Hessian, F d2l + K dl dl^T."""
        return force * self.curvature + stiffness * np.outer(self.moment_arms, self.moment_arms)


class Statics:
    """A chain at one posture, with the root and all joints outside the chain held.

    `angles` has a value for every joint of the robot, and `up` points against gravity in the root's frame.
    """

    def __init__(self, robot: Robot, chain: Chain, angles: Array, up: Vector = UP) -> None:
        self.robot, self.chain, self.angles, self.up = robot, chain, np.array(angles, float), up
        self.frames, self._model = body_frames(robot.skeleton.bodies, self.angles), chain_model(robot, chain)
        measure(self._model, self.angles, self.frames, up)
        self.passive_gradient = self._model.passive_gradient
        self.passive_hessian = self._model.passive_hessian
        self.lengths, self.moment_arms = self._model.lengths, self._model.moment_arms

    def at(self, pressures: Array) -> Derivatives:
        """Return the derivatives at `pressures`, which has a value for every channel of the robot."""
        gradient, hessian = np.empty(len(self.chain.joints)), np.empty_like(self.passive_hessian)
        size = derivatives(self._model, pressures[self.chain.channels], gradient, hessian)
        return Derivatives(gradient, hessian, size / len(gradient))

    def hessian_under(self, pulls: Array) -> Array:
        """Return the Hessian if each muscle had the force and the stiffness in its row of `pulls`."""
        hessian = self.passive_hessian.copy()
        for muscle, pull in zip(self.muscles, pulls, strict=True):
            hessian[muscle.block] += muscle.hessian(*pull)
        return hessian

    @cached_property
    def mass(self) -> Array:
        """The mass matrix of the chain's joints, with the water's added mass."""
        return chain_mass(mass_matrix(self.robot, self.angles), self.chain)

    def displaced(self, change: Array) -> "Statics":
        """Return the same chain with its joints moved by `change`."""
        angles = self.angles.copy()
        angles[self.chain.joints] += change
        return Statics(self.robot, self.chain, angles, self.up)

    def named(self, pressures: Array) -> dict[str, float]:
        """Pick the chain's own channels from the pressures of all the robot's, and give them by name."""
        names = self.robot.muscles.channel_names
        return {names[channel]: float(pressures[channel]) for channel in self.chain.channels}

    @cached_property
    def muscles(self) -> list[MuscleGeometry]:
        """The geometry of each of the chain's muscles."""
        model, muscles, found = self._model, self.robot.muscles, []
        for index, (muscle, span) in enumerate(zip(self.chain.muscles, self.chain.spans, strict=True)):
            own = np.arange(span["first"], span["end"])
            geometry = model.moment_arms[index, own], model.curvatures[np.ix_(span["offset"] + own, own)]
            name, record = muscles.names[muscle], muscles.records[muscle]
            found.append(MuscleGeometry(name, record, self.lengths[index], own, *geometry))
        return found


def chain_mass(mass: Array, chain: Chain) -> Array:
    """Return the chain's block of the robot's mass matrix, or of each of many. A URDF may leave links without mass."""
    block = mass[..., chain.joints[:, None], chain.joints]
    least = 1e-14 * block.trace(axis1=-2, axis2=-1)[..., None, None]
    return block + np.where(least > 0, least, 1.0) * np.eye(len(chain.joints))


def derivatives_at_each(
    robot: Robot, chain: Chain, angles: Array, pressures: Array, ups: Array
) -> Derivatives:
    """Return what `Statics.at` does for each row of these arrays, with no Python for each."""
    count, size = len(angles), len(chain.joints)
    found = np.empty((count, size)), np.empty((count, size, size)), np.empty(count)
    frames, own = body_frames(robot.skeleton.bodies, robot.stand), pressures[:, chain.channels]
    angles, own, ups = map(np.ascontiguousarray, (angles, own, ups))
    _differentiate(chain_model(robot, chain), frames, angles, own, ups, *found)
    return Derivatives(found[0], found[1], cast(float, found[2] / size))


@kernel
def _differentiate(
    model: ChainModel,
    frames: Records[Frame],
    angles: Array,
    pressures: Array,
    ups: Array,
    gradients: Array,
    hessians: Array,
    sizes: Array,
) -> None:
    for row in range(len(angles)):
        place_bodies(model.parts.bodies, angles[row], frames)
        measure(model, angles[row], frames, vector(ups[row]))
        sizes[row] = derivatives(model, pressures[row], gradients[row], hessians[row])
