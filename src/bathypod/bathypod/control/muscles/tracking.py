"""From joint targets and measurements to the torque that each joint needs."""

import numpy as np

from bathypod.compiled import kernel
from bathypod.control.muscles.support import add_support
from bathypod.robot.kinematics import place_bodies
from bathypod.vectors import Array, Records, clamp, quaternion_rotation, store, vector

SERVO = np.dtype(
    [
        ("feedback", np.bool_),
        *((key, float) for key in ("kp", "kd", "ki", "most_integral", "lower", "upper", "stand", "lie")),
        *((key, float) for key in ("target", "target_rate", "angle", "rate", "integral")),
    ]
)

_RATE_FILTER = 0.02
"""Seconds. Rates are differences, so they are smoothed."""


@kernel
def find_torques(
    servos: Records,
    feet: Records,
    bodies: Records,
    targets: Array,
    measured: Array,
    rates: Array,
    orientation: Array,
    weight: float,
    lead: float,
    dt: float,
    up: Array,
    postures: Array,
    frames: Records,
    torques: Array,
) -> None:
    """Feedback, and the feed-forward that carries the robot. Also sets `up`, `postures` and their `frames`."""
    q = orientation
    store(up, quaternion_rotation(q[0], q[1], q[2], q[3])[2])
    track(servos, targets, measured, rates, lead, dt, postures, torques)
    for posture in range(2):
        place_bodies(bodies, postures[posture], frames[posture])
    add_support(feet, bodies, frames[1], vector(up), weight * risen_share(servos), torques)


@kernel
def track(
    servos: Records,
    targets: Array,
    measured: Array,
    rates: Array,
    lead: float,
    dt: float,
    postures: Array,
    torques: Array,
) -> None:
    """Set the feedback `torques`, and the two `postures`: where the joints are, and where they should soon be.

    A joint with no feedback, or whose angle reads NaN, is taken to be at its target. A `dt` of zero restarts.
    """
    blend = dt / (dt + _RATE_FILTER)
    for joint in range(len(servos)):
        servo = servos[joint]
        target = clamp(targets[joint], servo["lower"], servo["upper"])
        sensed = servo["feedback"] and np.isfinite(measured[joint])
        angle = measured[joint] if sensed else target
        if dt == 0:
            servo["target_rate"] = servo["rate"] = servo["integral"] = 0.0
        else:
            servo["target_rate"] += blend * ((target - servo["target"]) / dt - servo["target_rate"])
            servo["rate"] += blend * ((angle - servo["angle"]) / dt - servo["rate"])
        if sensed and np.isfinite(rates[joint]):
            servo["rate"] = rates[joint]
        servo["target"], servo["angle"] = target, angle
        error, most = target - angle, servo["most_integral"]
        servo["integral"] = clamp(servo["integral"] + servo["ki"] * error * dt, -most, most)
        torques[joint] = (
            servo["kp"] * error + servo["kd"] * (servo["target_rate"] - servo["rate"]) + servo["integral"]
        )
        postures[0, joint] = angle
        postures[1, joint] = clamp(target + lead * servo["target_rate"], servo["lower"], servo["upper"])


@kernel
def risen_share(servos: Records) -> float:
    """How much of its weight the legs carry: none when its targets lie down, and all from a third of the way up."""
    along = whole = 0.0
    for servo in servos:
        along += (servo["target"] - servo["lie"]) * (servo["stand"] - servo["lie"])
        whole += (servo["stand"] - servo["lie"]) ** 2
    return clamp(3 * along / whole, 0.0, 1.0) if whole > 0 else 1.0
