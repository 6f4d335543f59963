"""A stable equilibrium of the actuator."""

import math
from dataclasses import dataclass

import numpy as np

from bathypod.base.records import Array
from bathypod.base.vectors import matrix, roll_pitch_yaw
from bathypod.bellows.actuator import Actuator
from bathypod.bellows.sweep import SolverState, held_volume


@dataclass(frozen=True, eq=False)
class Shape:
    """An actuator in a stable equilibrium. Everything is in the base frame.

    A derivative has six rows: the tip's displacement, and then its small rotation about the base's axes.
    """

    actuator: Actuator
    state: SolverState
    sensitivity: Array
    """It is that of `newton.tip_sensitivity`, with `compliance`, `by_drive` and `by_stiffness` in its first rows."""
    iterations: int
    """Newton's iterations, over all steps of load."""
    load_steps: int

    @property
    def pressures(self) -> Array:
        """The pressures in a, b and c, relative to the water."""
        return self.state.pressures

    @property
    def volumes(self) -> Array:
        """The liquid that each bellows has taken in since rest, to be in this shape."""
        return np.array([held_volume(self.actuator.springs, self.state, bellows) for bellows in range(3)])

    @property
    def drive(self) -> Array:
        """What was given: the volumes of an actuator that is driven by volume, or else the pressures."""
        return self.state.load[:3]

    @property
    def tip_force(self) -> Array:
        """The force on the tip, with its wet weight."""
        return self.state.load[3:6]

    @property
    def position(self) -> Array:
        """The tip's position: the centre of the plate, or the end of the rigid tip on it."""
        return self.state.plates[0, 3]

    @property
    def plate(self) -> Array:
        """The centre of the tip plate."""
        return self.position - self.actuator.tip_length * self.direction

    @property
    def rotation(self) -> Array:
        """The (3, 3) matrix whose columns are the tip's axes."""
        return self.state.plates[0, :3].T

    @property
    def direction(self) -> Array:
        """The tip's z axis."""
        return self.state.plates[0, 2]

    @property
    def rpy(self) -> Array:
        """The tip's roll, pitch and yaw."""
        return np.array(roll_pitch_yaw(matrix(self.rotation)))

    @property
    def bend(self) -> float:
        """The angle between the tip's axis and the base's."""
        x, y, z = self.direction
        return math.atan2(math.hypot(x, y), z)

    @property
    def extension(self) -> float:
        """How much farther the tip is from the centre of the base than at rest."""
        return math.hypot(*self.position) - self.actuator.reach

    @property
    def centre_lines(self) -> Array:
        """(3, sections + 1, 3): each bellows from the base to the tip plate."""
        return self.state.centre_lines

    @property
    def heights(self) -> Array:
        """The z of each bellows' end."""
        return self.centre_lines[:, -1, 2]

    @property
    def compliance(self) -> Array:
        """(6, 6): the derivative by a force and a moment at the tip, while the drive is held."""
        return self.sensitivity[:6, :6]

    @property
    def by_drive(self) -> Array:
        """(6, 3): the derivative by each drive."""
        return self.sensitivity[:6, 6:9]

    @property
    def pressures_by_drive(self) -> Array:
        """(3, 3): the derivative of the pressures by each drive."""
        return self.sensitivity[6:9, 6:9]

    @property
    def by_pressure(self) -> Array:
        """(6, 3): the derivative by each pressure."""
        if self.actuator.by_volume:
            return self.by_drive @ np.linalg.inv(self.pressures_by_drive)
        return self.by_drive

    @property
    def by_stiffness(self) -> Array:
        """(6, 6): the derivative by the logarithm of each axial stiffness, and then of each bending one."""
        return self.sensitivity[:6, 9:]
