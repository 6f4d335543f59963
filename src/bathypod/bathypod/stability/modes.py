"""The shape in which a chain buckles.

It is the fastest-growing mode of H v = lambda M v. The Hessian's own softest direction is a bow even where
a real chain, whose outer links are quicker to move, goes into a zigzag.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh

from bathypod.stability.statics import Statics
from bathypod.vectors import Array, Indices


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
    values, vectors = eigh(hessian, mass, subset_by_index=(0, 0), check_finite=False)
    angles = vectors[:, 0]
    return Mode(angles / angles[np.abs(angles).argmax()] + 0.0, float(np.sqrt(max(-values[0], 0.0))))


def mass_matrix(statics: Statics) -> Array:
    """Over the chain's joints, with the water's added mass."""
    bodies, hulls, frames = statics.robot.skeleton.bodies, statics.robot.hulls, statics.frames
    moved, twists = statics.chain.moves, frames[statics.chain.joints + 1]

    def jacobians(owners: Indices, points: Array, axes: Array) -> tuple[Array, Array]:
        """Of velocity and spin, along `axes`, with shape (points, joints, 3)."""
        places = frames["position"][owners] + (frames["rotation"][owners] @ points[..., None])[..., 0]
        mask = moved[owners, :, None]
        return mask * (twists["slide"] - np.cross(places[:, None], twists["spin"])) @ axes, mask * twists[
            "spin"
        ] @ axes

    def total(jacobian: Array, momentum: Array) -> Array:
        return np.tensordot(jacobian, momentum, ((0, 2), (0, 2)))

    velocity, spin = jacobians(np.arange(len(bodies)), bodies["centre"], frames["rotation"])
    mass = total(velocity, bodies["mass"][:, None, None] * velocity) + total(spin, spin @ bodies["inertia"])
    if hulls["added_mass"].any():
        axes = frames["rotation"][hulls["body"]] @ hulls["rotation"]
        velocity, spin = jacobians(hulls["body"], hulls["position"], axes)
        mass += total(velocity, hulls["added_mass"][:, None] * velocity)
        mass += total(spin, hulls["added_inertia"][:, None] * spin)
    # A URDF may leave links without mass, and the modes need some.
    return mass + (1e-14 * np.trace(mass) or 1.0) * np.eye(len(mass))
