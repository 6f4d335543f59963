"""The friction in a muscle's braid, as one Maxwell-slip element: it sticks elastically, and then slides."""

import math
from typing import TypedDict

from bathypod.base.compiled import kernel
from bathypod.base.vectors import clamp
from bathypod.muscle.laws import PRESLIDING, Muscle


class Braid(TypedDict):
    """What a muscle's friction remembers of the last step."""

    slip: float  # From -1, sliding shorter, to 1, sliding longer.
    length: float  # NaN for a muscle that has just been put where it is.
    pressure: float


@kernel
def move_braid(braid: Braid, muscle: Muscle, length: float, pressure: float) -> None:
    """Update the friction. A braid that sticks takes up a change of pressure, so that the force stays as it was.

    A pressure that rises as the muscle is stretched is not taken up. It may be the stretch that squeezes it, and the
    friction would then drive the motion.
    """
    stretch, rise = length - braid["length"], pressure - braid["pressure"]
    if not math.isnan(stretch):
        change = stretch / (PRESLIDING * muscle["rest_length"])
        if stretch * rise <= 0:
            change -= rise / (muscle["hysteresis"] * max(pressure, 1.0))
        braid["slip"] = clamp(braid["slip"] + change, -1.0, 1.0)
    braid["length"], braid["pressure"] = length, pressure
