"""A chain at one posture, whose energy's derivatives can then be had at any pressures."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bathypod.robot.chains import Chain
from bathypod.robot.description import Robot
from bathypod.robot.kinematics import body_frames
from bathypod.robot.routing import add_length_gradient, add_length_hessian, crossed_joints, muscle_length
from bathypod.stability.energy import add_load_gradient, add_load_hessian, add_muscle_terms, add_spring_terms
from bathypod.vectors import Array, Indices, Record, Vector

UP: Vector = (0.0, 0.0, 1.0)

_ROUNDING = 1e-12


@dataclass(frozen=True)
class Derivatives:
    gradient: Array
    hessian: Array
    taut: bool
    """Whether any muscle pulls."""
    stretch_stiffness: float
    """What stretching the muscles alone gives the average joint, before their pull takes some away."""

    @cached_property
    def resolution(self) -> float:
        """An eigenvalue smaller than this is rounding error, and counts as zero."""
        return _ROUNDING * (self.stretch_stiffness + np.abs(self.hessian).max())

    @property
    def margin(self) -> float:
        """The Hessian's least eigenvalue, in N m/rad. The posture is stable where it is above zero."""
        least = float(np.linalg.eigvalsh(self.hessian)[0])
        return least if abs(least) > self.resolution else 0.0

    @property
    def balanced(self) -> bool:
        """Whether the posture is an equilibrium, to within the torque of about a microradian."""
        return bool(np.abs(self.gradient).max() <= 1e6 * self.resolution + _ROUNDING)


@dataclass(frozen=True)
class MuscleGeometry:
    """A muscle's length, with its derivatives by those of the chain's joints that it crosses."""

    name: str
    record: Record
    length: float
    columns: Indices
    slope: Array
    curvature: Array

    @cached_property
    def block(self) -> tuple[Indices, ...]:
        """Where its `hessian` belongs in the chain's."""
        return np.ix_(self.columns, self.columns)

    def along(self, directions: Array) -> Array:
        """What a unit of force and a unit of stiffness add to v^T H v, for each column v."""
        own = directions[self.columns]
        return np.array([(own * (self.curvature @ own)).sum(axis=0), (self.slope @ own) ** 2])

    def hessian(self, force: float, stiffness: float) -> Array:
        return force * self.curvature + stiffness * np.outer(self.slope, self.slope)


class Statics:
    """The root and all joints outside the chain are held.

    `angles` has a value for every joint of the robot, and `up` points against gravity in the root's frame.
    """

    def __init__(self, robot: Robot, chain: Chain, angles: Array, up: Vector = UP) -> None:
        self.robot, self.chain, self.angles, self.up = robot, chain, np.array(angles, float), up
        bodies, count = robot.skeleton.bodies, len(chain.joints)
        self.frames = body_frames(bodies, self.angles)
        self.passive_gradient, self.passive_hessian = np.zeros(count), np.zeros((count, count))
        add_spring_terms(
            robot.springs, self.angles, chain.columns, self.passive_gradient, self.passive_hessian
        )
        for loads in (chain.weights, chain.loads):
            if len(loads):
                add_load_gradient(loads, bodies, self.frames, up, chain.columns, self.passive_gradient)
                add_load_hessian(loads, bodies, self.frames, up, chain.columns, self.passive_hessian)
        self._muscles = robot.muscles.records.take(chain.muscles)

    def at(self, pressures: Array) -> Derivatives:
        """`pressures` has a value for every channel of the robot."""
        gradient, hessian = self.passive_gradient.copy(), self.passive_hessian.copy()
        routes, columns, scratch = self.robot.muscles.routes, self.chain.columns, np.empty_like(gradient)
        taut, size = add_muscle_terms(
            self._muscles, routes, self.frames, columns, pressures, scratch, gradient, hessian
        )
        return Derivatives(gradient, hessian, taut > 0, size / len(gradient))

    def displaced(self, change: Array) -> "Statics":
        """The same chain with its joints moved by `change`."""
        angles = self.angles.copy()
        angles[self.chain.joints] += change
        return Statics(self.robot, self.chain, angles, self.up)

    @property
    def friction(self) -> Array:
        """The torque that each of the chain's joints holds without slipping."""
        return self.robot.skeleton.joints["friction"][self.chain.joints]

    @property
    def channels(self) -> Indices:
        """Those that feed the chain's muscles."""
        return np.unique(self._muscles["channel"])

    @cached_property
    def lengths(self) -> Array:
        """Of the chain's muscles."""
        return np.array(
            [muscle_length(each, self.robot.muscles.routes, self.frames) for each in self._muscles]
        )

    @cached_property
    def muscles(self) -> list[MuscleGeometry]:
        return [self._geometry(place) for place in range(len(self._muscles))]

    def _geometry(self, place: int) -> MuscleGeometry:
        record, routes = self._muscles[place], self.robot.muscles.routes
        joints = np.intersect1d(crossed_joints(record, routes), self.chain.joints)
        own_columns = np.full_like(self.chain.columns, -1)
        own_columns[joints] = range(len(joints))
        slope, curvature = np.zeros(len(joints)), np.zeros((len(joints), len(joints)))
        add_length_gradient(record, routes, self.frames, own_columns, 1.0, slope)
        add_length_hessian(record, routes, self.frames, own_columns, 1.0, curvature)
        name = self.robot.muscles.names[self.chain.muscles[place]]
        return MuscleGeometry(name, record, self.lengths[place], self.chain.columns[joints], slope, curvature)
