"""How fast the feet may be sliding all together, which the legs cannot see and the accelerometer can.

An accelerometer's bias hides any steady velocity, so only changes are compared. Feet that slip as the robot walks do
so in jerks, and its mean slip is about as large as those. A robot that stands, and is set moving, is taken to slide
on until it is felt to stop.
"""

from typing import TypedDict

from bathypod.compiled import kernel
from bathypod.control.smoothing import blend, follow
from bathypod.records import Array3
from bathypod.vectors import ZERO, AnyVector, Vector, add_scaled, norm, store, subtract

_SLOW, _QUICK, _AVERAGING = 0.8, 0.08, 1.5
"""Times, in strides: the two ends of the band in which velocities are compared, and for the mean square."""
_RECENT, _EARLIER, _LEAST_WAIT = 1.0, 1.5, 4.0
"""Seconds: for two means of the acceleration, which agree once it has settled, and between two such times."""
_SETTLED, _LEAST_SLIDE = 0.002, 0.03
"""In m/s^2 and m/s, for an accelerometer with no noise."""
_FIRM, _SLIP_PER_JERK = 0.012, 1.5
"""Firm feet give jerks of this share of the robot's height in each stride. Beyond, the slip is this many times more."""


class Mismatch(TypedDict):
    """Between a measured velocity and the accelerometer's, in the band of the strides."""

    last: Array3  # Of the measured.
    difference: Array3  # Without its mean, but with what a bias leaves.
    bias: Array3
    smooth: Array3
    squared: float


class Slide(TypedDict):
    velocity: Array3
    gained: Array3  # Since the acceleration was last settled.
    waited: float
    recent: Array3
    earlier: Array3
    noise: float


@kernel
def compare(mismatch: Mismatch, velocity: AnyVector, acceleration: Vector, dt: float, period: float) -> None:
    """Seen from above."""
    x, y, _ = add_scaled(subtract(mismatch["last"], velocity), dt, acceleration)
    store(mismatch["last"], velocity)
    store(
        mismatch["difference"], add_scaled((x, y, 0.0), 1 - blend(dt, _SLOW * period), mismatch["difference"])
    )
    follow(mismatch["bias"], mismatch["difference"], dt, _SLOW * period)
    follow(mismatch["smooth"], subtract(mismatch["difference"], mismatch["bias"]), dt, _QUICK * period)
    mismatch["squared"] += blend(dt, _AVERAGING * period) * (
        norm(mismatch["smooth"]) ** 2 - mismatch["squared"]
    )


@kernel
def feel_slide(slide: Slide, acceleration: Vector, by_legs: AnyVector, walks: bool, dt: float) -> float:
    """Returns how far it has just been found to have slid. What is left when all has settled is the bias."""
    acceleration = acceleration[0], acceleration[1], 0.0
    follow(slide["recent"], acceleration, dt, _RECENT)
    follow(slide["earlier"], slide["recent"], dt, _EARLIER)
    slide["noise"] += blend(dt, _RECENT) * (norm(subtract(acceleration, slide["recent"])) - slide["noise"])
    store(slide["gained"], add_scaled(slide["gained"], dt, acceleration))
    waited = slide["waited"] = slide["waited"] + dt
    if walks:
        store(slide["velocity"], ZERO)
        store(slide["gained"], (by_legs[0], by_legs[1], 0.0))
        slide["waited"] = 0.0
    if slide["waited"] < _LEAST_WAIT or (
        norm(subtract(slide["recent"], slide["earlier"])) > _SETTLED + 0.1 * slide["noise"]
    ):
        return 0.0
    change, least = add_scaled(slide["gained"], -waited, slide["recent"]), _LEAST_SLIDE + 1.5 * slide["noise"]
    store(slide["gained"], ZERO)
    slide["waited"] = 0.0
    if norm(change) < least:
        return 0.0
    velocity = add_scaled(slide["velocity"], 1.0, change)
    store(slide["velocity"], velocity if norm(velocity) > max(least, norm(change) / 4) else ZERO)
    return norm(slide["velocity"]) * waited / 2


@kernel
def slip_speed(jerks: float, slide: Slide, pace: float) -> float:
    """In m/s, from the RMS of the legs' `Mismatch`. The `pace` is the robot's height in each stride."""
    return _SLIP_PER_JERK * max(jerks - _FIRM * pace, 0.0) + norm(slide["velocity"])
