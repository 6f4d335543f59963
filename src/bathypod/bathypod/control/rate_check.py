"""Holds the rate that a joint's driver reports against the change of its angle."""

import math
from typing import TypedDict

from bathypod.base.compiled import kernel
from bathypod.control.smoothing import blend

_QUICK, _SLOW = 0.1, 0.5
"""They are compared between these two time constants, in s. The second also averages the squares."""
_LEAST_MOTION, _MOST_GAP = 0.015, 0.7
"""An RMS motion of the first, in rad, is enough to judge by. The two may differ by the second share of it."""


class RateCheck(TypedDict):
    """This holds one joint's recent motion, by its angle and by its rate."""

    angle: float  # At the last tick, if it `is_heard`.
    is_heard: bool
    moved: float  # Lately, by the angle.
    gap: float  # The same, less what the rate gives.
    smooth_moved: float
    smooth_gap: float
    moved_squared: float
    gap_squared: float
    is_wrong: bool


@kernel
def rate_is_wrong(check: RateCheck, angle: float, rate: float, dt: float) -> bool:
    """Judges the rate. The verdict stands while the joint is still, so a frozen encoder is not taken for it."""
    was_heard, check["is_heard"] = check["is_heard"], math.isfinite(angle + rate)
    step, check["angle"] = angle - check["angle"], angle
    if not (was_heard and check["is_heard"] and dt > 0):
        return check["is_wrong"]
    quick, slow = blend(dt, _QUICK), blend(dt, _SLOW)
    check["moved"] += step - slow * check["moved"]
    check["gap"] += step - dt * rate - slow * check["gap"]
    check["smooth_moved"] += quick * (check["moved"] - check["smooth_moved"])
    check["smooth_gap"] += quick * (check["gap"] - check["smooth_gap"])
    check["moved_squared"] += slow * (check["smooth_moved"] ** 2 - check["moved_squared"])
    check["gap_squared"] += slow * (check["smooth_gap"] ** 2 - check["gap_squared"])
    if step != 0 and check["moved_squared"] > _LEAST_MOTION**2:
        check["is_wrong"] = check["gap_squared"] > _MOST_GAP**2 * check["moved_squared"]
    return check["is_wrong"]
