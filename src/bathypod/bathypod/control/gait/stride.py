"""One tick of the gait: steer, advance the oscillators, and place each foot.

A leg's flexor output lifts its foot, and the output of a quarter cycle earlier sweeps it. That one is nearly
a triangle wave, so a foot on the ground moves at a nearly steady speed.
"""

import math

import numpy as np

from bathypod.compiled import kernel
from bathypod.control.gait.leg_tables import look_up
from bathypod.control.gait.matsuoka import NEURONS, cycle_phase
from bathypod.control.gait.network import OSCILLATOR, advance_network
from bathypod.control.gait.steering import STEERING, approach, feet_speed, feet_turn
from bathypod.vectors import Array, Record, Records, clamp, quaternion_rotation, roll_pitch_yaw

PATTERN = np.dtype([("tempo", float), ("lift", float), ("duty", float), ("lag", float), ("delays", float, 4)])
GAIT = np.dtype(
    [
        ("neurons", NEURONS),
        ("oscillators", OSCILLATOR, 4),
        ("steering", STEERING),
        ("wanted", PATTERN),
        ("pattern", PATTERN),  # On its way to the wanted one.
        *((key, float) for key in ("coupling", "feedback", "lean", "height")),
        ("full_sweep", float),  # Half the longest stride, over the height.
        ("activity", float),  # From 0, standing, to 1, stepping.
        ("pitch", float),  # Averaged over strides.
    ]
)

_START_CYCLES = 0.6
_CHANGE_CYCLES = 3.0
_PITCH_CYCLES = 2.0
_LIFT_RATE = 4.0
"""In lifts for each swing. The arch of a steady stride reaches 3.1."""


@kernel
def advance_gait(
    gaits: Records,
    legs: Records,
    calibration: Array,
    forward: float,
    turn: float,
    angles: Array,
    orientation: Array,
    measured_speed: float,
    dt: float,
    last_targets: Array,
    targets: Array,
) -> None:
    """Set the legs' `targets`, `dt` after the last. An `orientation` or a speed that was not measured is NaN."""
    gait = gaits[0]
    steering, pattern, oscillators = gait["steering"], gait["pattern"], gait["oscillators"]
    cycles = dt * pattern["tempo"] / gait["neurons"]["period"]
    _blend(pattern, gait["wanted"], steering["speed"] < 0, cycles / _CHANGE_CYCLES)
    moving = forward != 0 or turn != 0 or steering["speed"] != 0 or steering["turn"] != 0
    gait["activity"] = approach(gait["activity"], 1.0 if moving else 0.0, cycles / _START_CYCLES)
    activity = gait["activity"] ** 2 * (3 - 2 * gait["activity"])

    q = orientation
    _, pitch, yaw = roll_pitch_yaw(quaternion_rotation(q[0], q[1], q[2], q[3]))
    if np.isfinite(pitch):
        gait["pitch"] += (clamp(pitch, -0.5, 0.5) - gait["pitch"]) * activity * cycles / _PITCH_CYCLES
    full_speed = full_feet_speed(gait, pattern["tempo"])
    speed = feet_speed(steering, forward, measured_speed, calibration, dt)
    yaw_rate = feet_turn(steering, turn, yaw, activity > 0, 0.6 * full_speed / abs(legs[0]["side"]), dt)

    for index in range(4):
        leg, oscillator = legs[index], oscillators[index]
        drive = oscillator["drive"] = activity * _drive(
            speed / full_speed, leg["side"] * yaw_rate / full_speed
        )
        lead = _foot_lead(leg, angles, last_targets) / (gait["height"] * gait["full_sweep"])
        oscillator["sensed"] = (
            gait["feedback"] * clamp(-drive * lead, -0.5, 0.5) if np.isfinite(lead) else 0.0
        )
        oscillator["delay"] = pattern["delays"][index]
    advance_network(gait["neurons"], gait["coupling"], oscillators, dt * pattern["tempo"])

    for index in range(4):
        leg, oscillator = legs[index], oscillators[index]
        sweep = oscillator["drive"] * gait["full_sweep"] * oscillator["sine"] + gait["lean"] * math.tan(
            gait["pitch"]
        )
        phase = cycle_phase(gait["neurons"], oscillator["cosine"], oscillator["sine"])
        # While the gait changes, an oscillator may skip part of its cycle. Its foot must not.
        most = _LIFT_RATE * pattern["lift"] * cycles / (1 - pattern["duty"])
        oscillator["lift"] = approach(oscillator["lift"], activity * _lift(pattern, phase), most)
        look_up(leg, sweep, oscillator["lift"], targets)


@kernel
def full_feet_speed(gait: Record, tempo: float) -> float:
    """The speed at full drive, were the feet never to slip: two strides' length in each period."""
    return 4 * gait["full_sweep"] * gait["height"] * tempo / gait["neurons"]["period"]


@kernel
def _drive(forward: float, difference: float) -> float:
    """A leg's share of the full drive. Steering comes first, and takes what it needs from the speed."""
    room = 1 - min(abs(difference), 1.0)
    return clamp(forward, -room, room) - difference


@kernel
def _lift(pattern: Record, phase: float) -> float:
    """An arch over the middle of the flexor's burst, which leaves and meets the ground at rest."""
    through_swing = 2 * ((phase - pattern["lag"] + 0.5) % 1 - 0.5) / (1 - pattern["duty"])
    return pattern["lift"] * (1 - through_swing**2) ** 2 if abs(through_swing) < 1 else 0.0


@kernel
def _foot_lead(leg: Record, angles: Array, targets: Array) -> float:
    """How far the foot is ahead of where it was told to be."""
    lead = 0.0
    for j in range(leg["count"]):
        lead += leg["forward_rate"][j] * (angles[leg["joints"][j]] - targets[leg["joints"][j]])
    return lead


@kernel
def _blend(pattern: Record, wanted: Record, backwards: bool, step: float) -> None:
    """Move a pattern towards the wanted one. Going backwards, the feet fall in the reverse order."""
    pattern["tempo"] = approach(
        pattern["tempo"], wanted["tempo"], step * max(pattern["tempo"], wanted["tempo"])
    )
    pattern["lift"] = approach(pattern["lift"], wanted["lift"], step * 0.2)
    pattern["duty"] = approach(pattern["duty"], wanted["duty"], step * 0.4)
    pattern["lag"] = approach(pattern["lag"], wanted["lag"], step * 0.2)
    for index in range(4):
        delay = -wanted["delays"][index] if backwards else wanted["delays"][index]
        gap = (delay - pattern["delays"][index] + 0.5) % 1 - 0.5
        pattern["delays"][index] += clamp(gap, -step / 2, step / 2)
