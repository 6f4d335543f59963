"""The shape in which a chain buckles.

It is the fastest-growing mode of H v = lambda M v. The Hessian's own softest direction is a bow even where
a real chain, whose outer links are quicker to move, goes into a zigzag.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dsygvx

from bathypod.base.errors import ComputationError
from bathypod.base.records import Array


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
