"""What the gait does about a body that tips, a foot that is not where it was sent, and a surge.

Lengths are shares of the hips' height. The gains were searched for over a dozen robots, from 2 to 120 kg.
"""

import math
from typing import TypedDict

from bathypod.base.compiled import kernel
from bathypod.base.records import Array3
from bathypod.base.vectors import Vector, approach, clamp
from bathypod.devices.bus import Estimate

_SLOPE_CYCLES, _TILT_CYCLES, _AHEAD_CYCLES = 2.0, 0.04, 0.05
"""These are, in strides, the time constants of the level and the tilt, and how far ahead the tilt is predicted."""
_LEAN_CYCLES = 10.0, 2.0
"""The lean has these time constants in roll and pitch. A quicker roll sets a tall, narrow robot swaying."""
_STANDING = 0.01
"""Under this activity the robot stands, and takes its attitude for level."""
_STANCE_GAIN, _SWING_GAIN, _FLEXOR_GAIN = 0.17, 0.8, 2.5
"""For each share that its hip has sunk, a leg is longer by the first, and in swing by the second too. Its flexor is
excited by the third."""
_PITCH_GAIN = 0.42
"""The feet move this far under the body for each radian of pitch."""
_LEARNING, _FORGETTING_CYCLES, _MOST_BALANCE = 0.6, 8.0, 0.15
"""These are the gain, the time constant and the limit of the shift that balances the body over its feet."""
_DEAD_BAND, _LIFT_GAIN, _MOST_EXTRA_LIFT, _LIFT_SMOOTHING = 0.002, 12.0, 0.12, 0.12
"""These turn the difference between two footfalls into extra lift, which is smoothed over footfalls."""
_FULL_SURGE = 0.08
"""It starts to crouch at half of this swing in the pressure's head, and is down at one and a half."""
_SINKING, _RISING = 0.08, 0.3
"""It crouches and rises by this much in a second."""


class Reflexes(TypedDict):
    """The reflexes' gains from the settings, and their state."""

    righting: float
    footfall: float
    lean: float
    slope: Array3  # The roll and the pitch, averaged over strides. It starts from zero, so the lean comes gently.
    level: Array3  # The same, but it starts from how the robot stood.
    tilt: Array3  # How far the body is from that, or soon will be.
    balance: Array3  # Of all the feet, towards where the body tends to tip.
    extra_lift: float
    deepest: float  # Of its crouch.
    crouch: float


class Footfall(TypedDict):
    held_up: float  # On this way down.
    usual: float  # On the last.


@kernel
def sense_tilt(reflexes: Reflexes, estimate: Estimate, activity: float, cycles: float, period: float) -> None:
    """Follows the body's slope and tilt. `activity` is from 0, while it stands, to 1."""
    slope, level, tilt, cycles = reflexes["slope"], reflexes["level"], reflexes["tilt"], activity * cycles
    for axis, angle in enumerate((estimate["roll"], estimate["pitch"])):
        reflexes["balance"][axis] *= 1 - cycles / _FORGETTING_CYCLES
        slope[axis] += (clamp(angle, -0.5, 0.5) - slope[axis]) * cycles / _LEAN_CYCLES[axis]
        level[axis] += (angle - level[axis]) * (cycles / _SLOPE_CYCLES if activity > _STANDING else 1.0)
        soon = angle - level[axis] + _AHEAD_CYCLES * period * estimate["spin"][axis]
        wanted = reflexes["righting"] * clamp(soon, -0.3, 0.3)
        tilt[axis] += (wanted - tilt[axis]) * min(cycles / _TILT_CYCLES, 1.0)


@kernel
def crouch(reflexes: Reflexes, surge: float, stands: bool, dt: float) -> None:
    """Crouches to stand in a surge, which the robot senses in the water's pressure."""
    wanted = reflexes["deepest"] * clamp(surge / _FULL_SURGE - 0.5, 0.0, 1.0) if stands else 0.0
    reflexes["crouch"] = approach(reflexes["crouch"], wanted, dt * (_SINKING if stands else _RISING))


@kernel
def leaning(reflexes: Reflexes) -> Vector:
    """On a slope, the feet move towards plumb below the hips. In a crouch they are higher."""
    roll, pitch, _ = reflexes["slope"]
    return reflexes["lean"] * math.tan(pitch), -reflexes["lean"] * math.tan(roll), reflexes["crouch"]


@kernel
def right_body(reflexes: Reflexes, home: Vector, swinging: float, cycles: float) -> tuple[Vector, float]:
    """Returns how far to move a foot, and its oscillator's input. `swinging` is from 0, in stance, to 1 at the top.

    A body that keeps tipping towards the feet that swing has its weight off their middle, so they all move that way.
    """
    (roll, pitch, _), balance = reflexes["tilt"], reflexes["balance"]
    sunk = pitch * home[0] - roll * home[1]
    for axis in range(2):
        learnt = _LEARNING * cycles * swinging * sunk * clamp(10 * home[axis], -1.0, 1.0)
        balance[axis] = clamp(balance[axis] + learnt, -_MOST_BALANCE, _MOST_BALANCE)
    extension = sunk * (_STANCE_GAIN + _SWING_GAIN * swinging)
    return (balance[0] - _PITCH_GAIN * pitch, balance[1], -extension), _FLEXOR_GAIN * sunk


@kernel
def adapt_lift(reflexes: Reflexes, footfall: Footfall, above_target: float, landing: float) -> None:
    """A foot that comes down early is held above its target. The more its footfalls differ, the higher all are lifted.

    `landing` is this tick's share of the foot's way down.
    """
    footfall["held_up"] += landing * above_target
    if not landing and footfall["held_up"]:
        difference = footfall["held_up"] - footfall["usual"] if footfall["usual"] else 0.0
        wanted = reflexes["footfall"] * _LIFT_GAIN * max(abs(difference) - _DEAD_BAND, 0.0)
        reflexes["extra_lift"] += _LIFT_SMOOTHING * (min(wanted, _MOST_EXTRA_LIFT) - reflexes["extra_lift"])
        footfall["usual"], footfall["held_up"] = footfall["held_up"], 0.0
