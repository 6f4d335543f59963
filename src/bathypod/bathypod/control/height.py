"""The height of the ground under the robot, from its legs and the water's pressure.

The legs know how far it climbs, with an error that grows with the distance. The pressure knows how far it is under
the surface, but waves swing that and the tide moves it. A Kalman filter on the ground and the still surface weighs
the two.
"""

import math
from typing import TypedDict

from bathypod.base.compiled import kernel
from bathypod.control.smoothing import blend

AWASH = 0.35
"""The weather alone can add this many metres of water to the air's pressure, so under that the sensor may be dry."""
_LEVEL_TIME, _OFFSET_TIME, _WAVE_TIME = 5.0, 10.0, 5.0
"""In these seconds the surface's level is averaged, a disagreement outlasts the waves, and a crest passes."""
_SURGE_TIMES = 3.0, 60.0
"""In these seconds the surge is noticed, and forgotten. Groups of waves have calms between them."""
_RIPPLE, _SETTLING, _TIDE = 0.01, 0.05, 1e-4
"""These are the standard deviations of calm water's head and the feet's sinking, in m, and the tide's rate in m/s."""
_HIGHEST_CREST = 1.0
"""A swing of more metres of head than this is the robot's own, as when it is lowered."""
_WAVES_LEFT = 0.6
"""Waves of up to 20 s leave less than this share of the surge in the `offset`."""


class Height(TypedDict):
    """This is the filter's state, in metres over the ground at the start."""

    ground: float
    surface: float  # NaN until the pressure has been under water.
    ground_variance: float
    surface_variance: float
    covariance: float
    age: float  # For how long the surface has been measured.
    offset: float  # The mean of what the pressure says against the estimate.
    climbed: float  # By the legs alone.
    level: float  # The surface's mean over that, or NaN.
    surge: float  # Its RMS swing.


@kernel
def climb(height: Height, rise: float, error: float, dt: float) -> None:
    """Predicts by the legs. Their `error` is much the same at each step, so deviations add, and not variances."""
    height["ground"] += rise
    height["climbed"] += rise
    height["ground_variance"] = (math.sqrt(height["ground_variance"]) + error) ** 2
    height["surface_variance"] = (math.sqrt(height["surface_variance"]) + _TIDE * dt) ** 2


@kernel
def _swing(height: Height, water: float) -> float:
    """Returns how far this depth of `water` over the ground puts the surface from its recent level."""
    return 0.0 if math.isnan(height["level"]) else height["climbed"] + water - height["level"]


@kernel
def track_surge(height: Height, water: float, is_up: bool, dt: float) -> None:
    """Follows the surface's swing. None counts while the robot is not up, as it may lie on its belly."""
    now, squared = _swing(height, water), height["surge"] ** 2
    height["level"] = height["climbed"] + water - (1 - blend(dt, _LEVEL_TIME)) * now
    now = now * now if is_up else 0.0
    height["surge"] = math.sqrt(squared + blend(dt, _SURGE_TIMES[int(now < squared)]) * (now - squared))


@kernel
def correct_by_depth(height: Height, water: float, dt: float) -> None:
    """Corrects the ground and the surface by the depth of `water` between them."""
    if math.isnan(height["surface"]):
        height["surface"], height["covariance"] = height["ground"] + water, height["ground_variance"]
        height["surface_variance"] = height["ground_variance"]
        height["ground_variance"] += _SETTLING**2
    surprise = height["surface"] - height["ground"] - water
    noise = _WAVE_TIME * (_RIPPLE**2 + height["surge"] ** 2 + _swing(height, water) ** 2)
    height["age"] += dt
    height["offset"] += blend(dt, _OFFSET_TIME) * (surprise - height["offset"])
    unseen = max(abs(height["offset"]) - _WAVES_LEFT * height["surge"], 0.0)  # As when it sinks off a ledge.
    height["ground_variance"] = max(height["ground_variance"], height["covariance"] + unseen**2)
    # The first readings may have been under a crest, which shows only later.
    crest = min(noise, _WAVE_TIME * _HIGHEST_CREST**2)
    height["surface_variance"] = max(height["surface_variance"], crest / (height["age"] + _WAVE_TIME))
    ground = height["ground_variance"] - height["covariance"]
    surface = height["covariance"] - height["surface_variance"]
    spread = ground - surface + noise / dt
    height["ground"] += ground / spread * surprise
    height["surface"] += surface / spread * surprise
    height["ground_variance"] -= ground * ground / spread
    height["surface_variance"] -= surface * surface / spread
    height["covariance"] -= ground * surface / spread
