"""The band of angles within which joint friction holds a chain still, be it stable or not."""

from dataclasses import dataclass

import numpy as np

from bathypod.base.records import Array
from bathypod.stability.statics import Statics

_FURTHEST = np.pi


@dataclass(frozen=True)
class FrictionBand:
    """The two postures along the mode at which a joint starts to slip, or meets its stop."""

    lower: Array
    upper: Array


def friction_band(statics: Statics, pressures: Array, mode: Array) -> FrictionBand | None:
    """None if friction does not hold the posture itself. It uses the true torques, not the Hessian's."""
    from scipy.optimize import brentq  # Slow to import, and few files have friction.

    angles, limits = statics.angles[statics.chain.joints], statics.robot.skeleton.joints[statics.chain.joints]
    rounding = 10 * statics.at(pressures).resolution + 1e-300

    def excess(distance: float) -> float:
        torque = statics.displaced(distance * mode).at(pressures).gradient
        return float((np.abs(torque) - statics.friction).max() - rounding)

    def edge(sign: float) -> Array:
        moving = mode != 0
        stops = np.where(sign * mode > 0, limits["upper"], limits["lower"])
        reach = min(np.abs((stops - angles)[moving] / mode[moving]).min(), _FURTHEST)
        held = 0.0
        for distance in sign * reach * np.geomspace(1e-4, 1, 30):
            if excess(distance) > 0:
                return angles + brentq(excess, held, distance, xtol=1e-10) * mode
            held = distance
        return angles + held * mode

    return None if excess(0.0) > 0 else FrictionBand(edge(-1.0), edge(1.0))
