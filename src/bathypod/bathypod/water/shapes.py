"""The primitive shapes that displace water and touch the ground."""

import math
from dataclasses import dataclass

import numpy as np

from bathypod.vectors import Array

BOX, CYLINDER, SPHERE = range(3)


@dataclass(frozen=True)
class Shape:
    """A box, a cylinder along its own z, or a sphere, placed in the frame of its link."""

    link: str
    kind: int
    half: Array
    """Half the extent along each of its own axes: (r, r, length / 2) for a cylinder."""
    rotation: Array
    position: Array

    @property
    def volume(self) -> float:
        return {BOX: 8, CYLINDER: 2 * math.pi, SPHERE: 4 / 3 * math.pi}[self.kind] * float(self.half.prod())

    @property
    def areas(self) -> Array:
        """The area that faces along each axis."""
        factors = {BOX: [4, 4, 4], CYLINDER: [4, 4, math.pi], SPHERE: [math.pi] * 3}[self.kind]
        return np.array(factors) * self.half.prod() / self.half

    @property
    def gyration(self) -> Array:
        """The squared radius of gyration of the solid about each axis."""
        divisors = {BOX: [3, 3, 3], CYLINDER: [4, 4, 3], SPHERE: [5, 5, 5]}[self.kind]
        spread = self.half**2 / np.array(divisors)
        return spread.sum() - spread
