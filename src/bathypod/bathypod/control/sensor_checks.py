"""Holds the odometry's sensors against each other, and sets aside one that cannot be right.

The legs judge the Doppler log, unless the accelerometer shows that they slip. The orientation and the gyro judge each
other, and the legs decide between them. No sensor on a robot that steps repeats a reading for long.
"""

import math
from typing import NamedTuple, TypedDict

import numpy as np

from bathypod.base.compiled import kernel
from bathypod.base.records import Array, Array3, Array4, Records
from bathypod.base.vectors import (
    ZERO,
    AnyVector,
    Vector,
    add_scaled,
    copy,
    cross,
    norm,
    scale,
    store,
    subtract,
)
from bathypod.control.slip import Mismatch, compare
from bathypod.control.smoothing import blend, follow
from bathypod.devices.bus import BodySensors

LOG, ORIENTATION, GYRO, ACCELEROMETER, DEPTH, RATES = range(6)
SOUND, SILENT, STUCK, IMPOSSIBLE, CONTRADICTED, DISPUTED = range(6)

_NAMES = (
    ("the Doppler log", "velocity", "it goes by its legs"),
    ("the IMU's orientation", "imu/data", "its heading drifts, and the safety gate may miss a fall"),
    ("the gyro", "imu/data", "it goes by the IMU's orientation alone"),
    ("the accelerometer", "imu/data", "it cannot feel its feet slip"),
    ("the depth sensor", "ambient_pressure", "its height is by its legs"),
    ("a joint's rate", "joint_states", "its muscles go by its angle"),
)
_FLAWS = {
    SILENT: "is silent",
    STUCK: "repeats one reading, or gives zeros, while the robot moves",
    IMPOSSIBLE: "gives readings that cannot be true",
    CONTRADICTED: "is contradicted by the encoders",
    DISPUTED: "disagrees with the gyro, and nothing shows which is right",
}

_STUCK_TIME, _NAMING_TIME, _GLITCH_TIME = 1.0, 1.0, 0.3
"""Seconds: for which a reading may repeat, a sensor may be set aside unsaid, and an IMU may disagree with itself."""
_WILDEST = 2.0
"""m/s. No walker is carried along so much faster than its legs go."""
_LOG_SHARE, _LOG_LEEWAY, _LOG_STRIDES, _TRIAL_STRIDES = 0.3, 0.05, 1.5, 3.0
"""Over one and a half strides, a log may differ from the legs by this share of their speed, and by this share of the
robot's height in each stride. One that was set aside must then agree for three strides."""
_SKID_SHARE = 0.1
"""Of the feet's own speed, which adds to that. Feet that skid round on the spot say little of where the body goes."""
_SLIP_SPREAD = 5.0
"""The mean slip is at most this many times the jerks that the accelerometer feels."""
_TURN_LEEWAY, _TURN_TIME, _SKEW = 0.12, 2.5, 0.1
"""The orientation and the gyro may differ by this many radians in this many seconds, and be this many out of step."""
_FASTEST_SPIN = 3.0
"""rad/s. A gyro that says more gains no more leeway by it."""


class Verdict(TypedDict):
    flaw: int
    flawed_for: float
    first_flaw: int  # That lasted long enough to be named.
    first_at: float
    expected: bool  # Whether silence is a flaw.
    last: Array4
    same_for: float  # Of the time in which the robot moved.


class LogCheck(TypedDict):
    mismatch: Mismatch
    gap: Array3  # The mean of its velocity less that of the legs.
    legs: Array3  # The mean of the latter.
    excess: Array3  # How far it has led the estimate from the legs' while it was in doubt.
    trial: float  # For how long it must still agree.


class TurnCheck(TypedDict):
    leeway: float
    by_orientation: Array3  # How far the body has lately turned about its own axes.
    by_gyro: Array3
    by_legs: float
    differed_for: float
    blamed: int  # The sensor, or -1.
    flaw: int


class Finding(NamedTuple):
    sensor: str
    phrase: str
    time: float


def findings(verdicts: Records[Verdict], ever: bool) -> list[Finding]:
    """Of the sensors that are set aside now, or that `ever` were."""
    flaws = verdicts["first_flaw"] if ever else verdicts["flaw"] * (verdicts["flawed_for"] > _NAMING_TIME)
    return [
        Finding(name, f"{name} ({topic}) {_FLAWS[flaw]}, so it is set aside: {outcome}", time)
        for (name, topic, outcome), flaw, time in zip(
            _NAMES, flaws.tolist(), verdicts["first_at"].tolist(), strict=True
        )
        if flaw
    ]


@kernel
def hear(verdict: Verdict, reading: Array, moved: float) -> int:
    """The flaw that a reading shows by itself. The robot has `moved` for this many seconds since the last."""
    is_same = True
    for index, value in enumerate(reading):
        if not np.isfinite(value):
            return SILENT
        is_same &= value == verdict["last"][index]
    copy(reading, verdict["last"])
    verdict["expected"], verdict["same_for"] = True, verdict["same_for"] + moved if is_same else 0.0
    return STUCK if verdict["same_for"] > _STUCK_TIME else SOUND


@kernel
def judge(verdict: Verdict, flaw: int, time: float, dt: float) -> bool:
    """Returns whether to use the sensor at this tick."""
    verdict["flaw"] = flaw
    verdict["flawed_for"] = verdict["flawed_for"] + dt if flaw and verdict["expected"] else 0.0
    if verdict["flawed_for"] > _NAMING_TIME and not verdict["first_flaw"]:
        verdict["first_flaw"], verdict["first_at"] = flaw, time - verdict["flawed_for"]
    return flaw == SOUND


@kernel
def is_named(verdict: Verdict) -> bool:
    return verdict["flawed_for"] > _NAMING_TIME


@kernel
def check_turning(
    check: TurnCheck, verdicts: Records[Verdict], body: BodySensors, by_legs: float, moved: float, dt: float
) -> tuple[int, int]:
    """The flaws of the orientation and of the gyro. `by_legs` is the rate at which the feet turn the body."""
    before, now, spin = verdicts[ORIENTATION]["last"], body["orientation"], body["angular_velocity"]
    # Twice the vector part of the quaternion that takes the one to the other.
    half = subtract(add_scaled(scale(before[3], now), -now[3], before), cross(before, now))
    cosine = before[0] * now[0] + before[1] * now[1] + before[2] * now[2] + before[3] * now[3]
    turned, was_sound = scale(math.copysign(2.0, cosine), half), verdicts[ORIENTATION]["flaw"] != STUCK
    flaws = hear(verdicts[ORIENTATION], now, moved), hear(verdicts[GYRO], spin, moved)
    if check["differed_for"] <= _GLITCH_TIME:
        is_heard = flaws == (SOUND, SOUND) and was_sound and verdicts[ORIENTATION]["flaw"] != SILENT
        kept = 1 - blend(dt, _TURN_TIME)
        store(
            check["by_orientation"], add_scaled(turned, kept, check["by_orientation"]) if is_heard else ZERO
        )
        store(check["by_gyro"], add_scaled(scale(dt, spin), kept, check["by_gyro"]) if is_heard else ZERO)
        check["by_legs"] = kept * check["by_legs"] + dt * by_legs if is_heard else 0.0
        leeway = _TURN_LEEWAY + check["leeway"] + _SKEW * min(norm(spin), _FASTEST_SPIN)
        if not (is_heard and norm(subtract(check["by_orientation"], check["by_gyro"])) > leeway):
            check["differed_for"] = 0.0
            return flaws
        check["differed_for"] += dt
        _blame(check, verdicts)
    if check["blamed"] == GYRO:
        return flaws[0], flaws[1] or check["flaw"]
    return flaws[0] or check["flaw"], flaws[1]


@kernel
def _blame(check: TurnCheck, verdicts: Records[Verdict]) -> None:
    orientation, gyro = (
        abs(check["by_orientation"][2] - check["by_legs"]),
        abs(check["by_gyro"][2] - check["by_legs"]),
    )
    repeats = verdicts[ORIENTATION]["same_for"], verdicts[GYRO]["same_for"]
    if max(repeats) > _GLITCH_TIME:
        check["blamed"], check["flaw"] = ORIENTATION if repeats[0] > _GLITCH_TIME else GYRO, STUCK
    elif abs(orientation - gyro) > _TURN_LEEWAY / 3:
        check["blamed"], check["flaw"] = ORIENTATION if orientation > gyro else GYRO, CONTRADICTED
    else:
        check["blamed"], check["flaw"] = ORIENTATION, DISPUTED


@kernel
def forget_turning(check: TurnCheck) -> None:
    store(check["by_orientation"], ZERO)
    store(check["by_gyro"], ZERO)
    check["by_legs"] = check["differed_for"] = 0.0


class Witnesses(NamedTuple):
    """What a Doppler log is held against, in the world's axes."""

    legs: Vector
    acceleration: Vector
    """NaN if there is none."""
    jerks: float
    """The RMS mismatch between the two."""
    stepping: bool
    feet_speed: float
    pace: float
    """The robot's height in each stride, as a speed."""
    period: float


@kernel
def check_log(
    check: LogCheck, verdict: Verdict, reading: Array, velocity: AnyVector, others: Witnesses, dt: float
) -> int:
    """The flaw of a `reading`, which is this `velocity` in the world's axes."""
    moves = others.stepping or norm(reading) > _LOG_LEEWAY * others.pace
    flaw, (x, y, z) = hear(verdict, reading, dt * moves), subtract(velocity, others.legs)
    if flaw == SILENT:
        return flaw
    if norm((x, y, z)) > _WILDEST:
        return IMPOSSIBLE
    if flaw or (norm(reading) == 0 and (moves or verdict["flaw"] == STUCK)):
        return STUCK
    is_felt = math.isfinite(norm(others.acceleration))
    if is_felt:
        compare(check["mismatch"], velocity, others.acceleration, dt, others.period)
    follow(check["gap"], (x, y, 0.0), dt, _LOG_STRIDES * others.period)
    follow(check["legs"], others.legs, dt, _LOG_STRIDES * others.period)
    leeway = _LOG_SHARE * norm(check["legs"]) + _LOG_LEEWAY * others.pace + _SKID_SHARE * others.feet_speed
    legs_slip = is_felt and check["mismatch"]["squared"] < others.jerks**2
    if not others.stepping:  # Its legs can say nothing against a slide.
        store(check["gap"], ZERO)
    doubt = norm(check["gap"]) / (leeway + _SLIP_SPREAD * others.jerks * legs_slip)
    if doubt > 1:
        check["trial"] = _TRIAL_STRIDES * others.period
    elif doubt < 0.5 and others.stepping and norm(check["legs"]) > 2 * _LOG_LEEWAY * others.pace:
        check["trial"] = max(check["trial"] - dt, 0.0)
    if check["trial"]:
        return CONTRADICTED
    if doubt > 0.3 or verdict["same_for"]:
        store(check["excess"], add_scaled(check["excess"], dt, (x, y, 0.0)))
    else:
        store(check["excess"], scale(_LOG_STRIDES * others.period * (not legs_slip), check["gap"]))
    return SOUND
