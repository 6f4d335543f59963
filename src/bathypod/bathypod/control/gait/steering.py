"""From a velocity command to how fast the feet should carry and turn the body."""

import numpy as np

from bathypod.compiled import kernel
from bathypod.vectors import Array, Record, clamp, wrap_angle

STEERING = np.dtype(
    [
        *((key, float) for key in ("acceleration", "max_turn", "heading_gain")),
        ("speed", float),  # The command, ramped.
        ("trim", float),  # What the velocity sensor has shown that it needs on top.
        ("turn", float),
        ("heading", float),  # To hold, or NaN.
        ("skid", float),  # The turn that the feet must add for what they lose in skidding.
    ]
)

_TRIM_TIME = 2.0
_TURN_RAMP_TIME = 1.0
_SKID_TIME = 2.0
_HEADING_LEASH = 0.3
"""The heading to hold never runs further ahead, so a robot that was stuck does not spin to catch up."""


@kernel
def approach(value: float, goal: float, step: float) -> float:
    return clamp(goal, value - step, value + step)


@kernel
def feet_speed(steering: Record, command: float, measured: float, calibration: Array, dt: float) -> float:
    """`calibration` has a row of the feet's speeds and a row of the robot's. `measured` may be NaN."""
    slowest, fastest = calibration[1, 0], calibration[1, -1]
    speed = steering["speed"] = approach(
        steering["speed"], clamp(command, slowest, fastest), steering["acceleration"] * dt
    )
    if command == 0:
        steering["trim"] = approach(steering["trim"], 0.0, steering["acceleration"] * dt)
    elif np.isfinite(measured):
        steering["trim"] += (speed - measured) * dt / _TRIM_TIME
    wanted = clamp(speed + steering["trim"], slowest, fastest)
    steering["trim"] = wanted - speed
    row = 1
    while row < calibration.shape[1] - 1 and calibration[1, row] < wanted:
        row += 1
    share = (wanted - calibration[1, row - 1]) / (calibration[1, row] - calibration[1, row - 1])
    return calibration[0, row - 1] + share * (calibration[0, row] - calibration[0, row - 1])


@kernel
def feet_turn(steering: Record, command: float, yaw: float, stepping: bool, most: float, dt: float) -> float:
    """The turn rate for the feet, up to `most`. With no IMU, `yaw` is NaN and that is just the command."""
    limit = steering["max_turn"]
    steering["turn"] = approach(steering["turn"], clamp(command, -limit, limit), limit * dt / _TURN_RAMP_TIME)
    if not (stepping and np.isfinite(yaw)):
        steering["heading"], steering["skid"] = np.nan, 0.0
        return steering["turn"]
    if np.isnan(steering["heading"]):
        steering["heading"] = yaw
    error = clamp(
        wrap_angle(steering["heading"] + steering["turn"] * dt - yaw), -_HEADING_LEASH, _HEADING_LEASH
    )
    steering["heading"] = yaw + error
    correction = steering["heading_gain"] * error
    steering["skid"] = clamp(steering["skid"] + correction * dt / _SKID_TIME, -most, most)
    return clamp(steering["turn"] + correction + steering["skid"], -most, most)
