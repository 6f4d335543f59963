"""Holds the odometry's sensors against each other, and sets aside one that cannot be right.

The legs judge the Doppler log, unless the accelerometer shows that they slip. The orientation and the gyro judge each
other, and the legs decide between them. A foot's lift judges its switch, and a joint's angle its rate. No sensor on a
robot that steps repeats a reading for long.
"""

import math
from typing import Annotated, NamedTuple, TypedDict

import numpy as np

from bathypod.base.compiled import kernel
from bathypod.base.records import Array, Array3, Array4, Records
from bathypod.base.vectors import (
    ZERO,
    AnyVector,
    Vector,
    add_scaled,
    clamp,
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
from bathypod.devices.signals import SENSORS

JUDGED = {
    "velocity": ("the Doppler log", "it goes by its legs"),
    "orientation": ("the IMU's orientation", "its heading drifts, and the safety gate may miss a fall"),
    "angular_velocity": ("the gyro", "it goes by the IMU's orientation alone"),
    "linear_acceleration": ("the accelerometer", "it cannot feel its feet slip"),
    "ambient_pressure": ("the depth sensor", "its height is by its legs"),
    "velocities": ("a joint's rate", "its muscles go by its angle"),
    "foot_switches": ("a foot's switch", "that foot is judged by its motion"),
}
"""The odometry reads these besides the encoders. Each has what a sentence calls it, and what follows from its loss."""
LOG, ORIENTATION, GYRO, ACCELEROMETER, DEPTH, RATES, SWITCHES = range(len(JUDGED))
SOUND, SILENT, STUCK, IMPOSSIBLE, CONTRADICTED, DISPUTED = range(6)

_FLAWS = {
    SILENT: "is silent, or has no valid reading",
    STUCK: "repeats one reading, or gives zeros, while the robot moves",
    IMPOSSIBLE: "gives readings that cannot be true",
    CONTRADICTED: "is contradicted by the encoders",
    DISPUTED: "disagrees with the gyro, and nothing shows which is right",
}

_STUCK_TIME, _REPORT_TIME, _GLITCH_TIME = 1.0, 1.0, 0.3
"""For these seconds a reading may repeat, a sensor may be set aside unsaid, and an IMU may disagree with itself."""
_FASTEST_CARRIED = 2.0
"""No walker is carried along this many m/s faster than its legs go."""
_LOG_SHARE, _LOG_LEEWAY, _LOG_STRIDES, _TRIAL_STRIDES = 0.3, 0.05, 1.5, 3.0
"""Over one and a half strides, a log may differ from the legs by this share of their speed, and by this share of the
robot's height in each stride. One that was set aside must then agree for three strides."""
_SKID_SHARE = 0.1
"""This share of the feet's speed adds to that, since feet that skid round say little of where the body goes."""
_SLIP_SPREAD = 5.0
"""The mean slip is at most this many times the jerks that the accelerometer feels."""
_TURN_LEEWAY, _TURN_TIME, _SKEW = 0.12, 2.5, 0.1
"""The orientation and the gyro may differ by this many radians in this many seconds, and be this many out of step."""
_FASTEST_SPIN = 3.0
"""A gyro that says more rad/s than this gains no more leeway by it."""
_SWITCH_STRIDES, _SWITCH_TRIAL = 1.5, 3.0
"""A switch is judged over the first number of strides, and blamed only after the second."""
_OVERDUE = 0.05
"""A stance or a swing may outlast the usual one by this many strides, before the switch is no longer believed."""
_AGREEMENT, _LEAST_LIFT = 0.3, 0.01
"""A switch is trusted while it agrees with this share of its foot's lift. A sound one has about 0.9, a stuck one 0,
and an inverted one -0.9. A lift under this share of the robot's height shows nothing."""
_RATE_QUICK, _RATE_SLOW = 0.1, 0.5
"""A joint's rate and angle are compared between these time constants, in s. The second also averages the squares."""
_LEAST_MOTION, _MOST_RATE_GAP = 0.015, 0.7
"""An RMS motion of the first, in rad, is enough to judge by. The two may differ by the second share of it."""


class Health(TypedDict):
    """This tells what is wrong with one sensor, and for how long it has been."""

    flaw: int
    flawed_for: float
    first_flaw: int  # That lasted long enough to be reported.
    first_at: float
    expected: bool  # Whether silence is a flaw.
    last: Array4
    same_for: float  # Of the time in which the robot moved.


class LogCheck(TypedDict):
    """This compares the Doppler log with the legs."""

    mismatch: Mismatch
    gap: Array3  # The mean of its velocity less that of the legs.
    legs: Array3  # The mean of the latter.
    excess: Array3  # How far it has led the estimate from the legs' while it was in doubt.
    trial: float  # For how long it must still agree.


class TurnCheck(TypedDict):
    """This compares the orientation with the gyro."""

    leeway: float
    by_orientation: Array3  # How far the body has lately turned about its own axes.
    by_gyro: Array3
    by_legs: float
    differed_for: float
    blamed: int  # The sensor, or -1.
    flaw: int


class Switch(TypedDict):
    """This holds a foot's switch against that foot's lift."""

    contact: float  # Its reading while it is trusted, or NaN.
    level: float  # The sole's mean height over the feet's centre.
    lift: float  # The mean size of its departures from that.
    agreed: float  # The same, but each counts against it where the switch contradicts it.
    judged_for: float  # Strides.
    duty: float  # Its mean reading.
    last: float
    same_for: float  # Strides.


class RateCheck(TypedDict):
    """This holds one joint's recent motion, by its angle and by its rate."""

    angle: float  # At the last tick, if it `is_heard`.
    rate: float
    is_heard: bool
    moved: float  # Lately, by the angle.
    smooth_moved: float
    moved_squared: float
    gaps: Annotated[Array, 2, 3]
    """Those three, less what the rate gives; and less what it and the last rate could give."""
    is_wrong: bool


class SetAside(NamedTuple):
    """A `sensor` was set aside at this `time`, for the reason that the `phrase` gives."""

    sensor: str
    phrase: str
    time: float


def set_aside(healths: Records[Health], ever: bool) -> list[SetAside]:
    """Returns the sensors that are set aside now, or that `ever` were."""
    flaws = healths["first_flaw"] if ever else healths["flaw"] * (healths["flawed_for"] > _REPORT_TIME)
    found, times = [], healths["first_at"].tolist()
    for (name, (called, outcome)), flaw, time in zip(JUDGED.items(), flaws, times, strict=True):
        if flaw:
            phrase = f"{called} ({SENSORS[name].topic.name}) {_FLAWS[flaw]}, so it is set aside: {outcome}"
            found.append(SetAside(called, phrase, time))
    return found


@kernel
def own_flaw(health: Health, reading: Array, moved: float) -> int:
    """Returns the flaw that a reading shows by itself. The robot has `moved` for this many seconds since the last."""
    is_same = True
    for index, value in enumerate(reading):
        if not np.isfinite(value):
            return SILENT
        is_same &= value == health["last"][index]
    copy(reading, health["last"])
    health["expected"], health["same_for"] = True, health["same_for"] + moved if is_same else 0.0
    return STUCK if health["same_for"] > _STUCK_TIME else SOUND


@kernel
def note_flaw(health: Health, flaw: int, time: float, dt: float) -> bool:
    """Keeps this tick's flaw, and returns whether to use the sensor at this tick."""
    health["flaw"] = flaw
    health["flawed_for"] = health["flawed_for"] + dt if flaw and health["expected"] else 0.0
    if health["flawed_for"] > _REPORT_TIME and not health["first_flaw"]:
        health["first_flaw"], health["first_at"] = flaw, time - health["flawed_for"]
    return flaw == SOUND


@kernel
def is_reported(health: Health) -> bool:
    """Says whether a flaw has lasted long enough for the user to be told."""
    return health["flawed_for"] > _REPORT_TIME


@kernel
def check_turning(
    check: TurnCheck, healths: Records[Health], body: BodySensors, by_legs: float, moved: float, dt: float
) -> tuple[int, int]:
    """Returns the flaws of the orientation and of the gyro. `by_legs` is the rate at which the feet turn the body."""
    before, now, spin = healths[ORIENTATION]["last"], body["orientation"], body["angular_velocity"]
    # Twice the vector part of the quaternion that takes the one to the other.
    half = subtract(add_scaled(scale(before[3], now), -now[3], before), cross(before, now))
    cosine = before[0] * now[0] + before[1] * now[1] + before[2] * now[2] + before[3] * now[3]
    turned, was_sound = scale(math.copysign(2.0, cosine), half), healths[ORIENTATION]["flaw"] != STUCK
    flaws = own_flaw(healths[ORIENTATION], now, moved), own_flaw(healths[GYRO], spin, moved)
    if check["differed_for"] <= _GLITCH_TIME:
        is_heard = flaws == (SOUND, SOUND) and was_sound and healths[ORIENTATION]["flaw"] != SILENT
        kept = 1 - blend(dt, _TURN_TIME)
        by_orientation = add_scaled(turned, kept, check["by_orientation"])
        store(check["by_orientation"], by_orientation if is_heard else ZERO)
        store(check["by_gyro"], add_scaled(scale(dt, spin), kept, check["by_gyro"]) if is_heard else ZERO)
        check["by_legs"] = kept * check["by_legs"] + dt * by_legs if is_heard else 0.0
        leeway = _TURN_LEEWAY + check["leeway"] + _SKEW * min(norm(spin), _FASTEST_SPIN)
        if not (is_heard and norm(subtract(check["by_orientation"], check["by_gyro"])) > leeway):
            check["differed_for"] = 0.0
            return flaws
        check["differed_for"] += dt
        _blame(check, healths)
    if check["blamed"] == GYRO:
        return flaws[0], flaws[1] or check["flaw"]
    return flaws[0] or check["flaw"], flaws[1]


@kernel
def _blame(check: TurnCheck, healths: Records[Health]) -> None:
    """Blames the one that repeats itself, or else the one that is further from the legs."""
    orientation = abs(check["by_orientation"][2] - check["by_legs"])
    gyro = abs(check["by_gyro"][2] - check["by_legs"])
    repeats = healths[ORIENTATION]["same_for"], healths[GYRO]["same_for"]
    if max(repeats) > _GLITCH_TIME:
        check["blamed"], check["flaw"] = ORIENTATION if repeats[0] > _GLITCH_TIME else GYRO, STUCK
    elif abs(orientation - gyro) > _TURN_LEEWAY / 3:
        check["blamed"], check["flaw"] = ORIENTATION if orientation > gyro else GYRO, CONTRADICTED
    else:
        check["blamed"], check["flaw"] = ORIENTATION, DISPUTED


@kernel
def forget_turning(check: TurnCheck) -> None:
    """Starts the comparison again, with neither sensor blamed."""
    store(check["by_orientation"], ZERO)
    store(check["by_gyro"], ZERO)
    check["by_legs"] = check["differed_for"] = 0.0


class Evidence(NamedTuple):
    """A Doppler log is held against this, in the world's axes."""

    legs: Vector
    acceleration: Vector
    """It is NaN if there is none."""
    jerks: float
    """This is the RMS mismatch between the two."""
    stepping: bool
    feet_speed: float
    pace: float
    """This is the speed of one robot's height in each stride."""
    period: float


@kernel
def check_log(
    check: LogCheck, health: Health, reading: Array, velocity: AnyVector, others: Evidence, dt: float
) -> int:
    """Returns the flaw of a `reading`, which is this `velocity` in the world's axes."""
    moves = others.stepping or norm(reading) > _LOG_LEEWAY * others.pace
    flaw, (x, y, z) = own_flaw(health, reading, dt * moves), subtract(velocity, others.legs)
    if flaw == SILENT:
        return flaw
    if norm((x, y, z)) > _FASTEST_CARRIED:
        return IMPOSSIBLE
    if flaw or (norm(reading) == 0 and (moves or health["flaw"] == STUCK)):
        return STUCK
    has_acceleration = math.isfinite(norm(others.acceleration))
    if has_acceleration:
        compare(check["mismatch"], velocity, others.acceleration, dt, others.period)
    follow(check["gap"], (x, y, 0.0), dt, _LOG_STRIDES * others.period)
    follow(check["legs"], others.legs, dt, _LOG_STRIDES * others.period)
    leeway = _LOG_SHARE * norm(check["legs"]) + _LOG_LEEWAY * others.pace + _SKID_SHARE * others.feet_speed
    legs_slip = has_acceleration and check["mismatch"]["squared"] < others.jerks**2
    if not others.stepping:  # Its legs can say nothing against a slide.
        store(check["gap"], ZERO)
    doubt = norm(check["gap"]) / (leeway + _SLIP_SPREAD * others.jerks * legs_slip)
    if doubt > 1:
        check["trial"] = _TRIAL_STRIDES * others.period
    elif doubt < 0.5 and others.stepping and norm(check["legs"]) > 2 * _LOG_LEEWAY * others.pace:
        check["trial"] = max(check["trial"] - dt, 0.0)
    if check["trial"]:
        return CONTRADICTED
    if doubt > 0.3 or health["same_for"]:
        store(check["excess"], add_scaled(check["excess"], dt, (x, y, 0.0)))
    else:
        store(check["excess"], scale(_LOG_STRIDES * others.period * (not legs_slip), check["gap"]))
    return SOUND


@kernel
def check_switch(switch: Switch, reading: float, height: float, strides: float) -> int:
    """Returns its flaw. It is trusted while the robot steps, if it has lately opened as its foot rose."""
    switch["contact"], share, lift = math.nan, blend(strides, _SWITCH_STRIDES), height - switch["level"]
    if not 0 <= reading <= 1:
        return SILENT if np.isnan(reading) else IMPOSSIBLE
    if not switch["judged_for"]:
        switch["level"], switch["duty"], lift = height, 0.5, 0.0
    switch["level"] += share * lift
    switch["lift"] += share * (abs(lift) - switch["lift"])
    switch["agreed"] += share * (lift * (1 - 2 * reading) - switch["agreed"])
    switch["duty"] += share * (reading - switch["duty"])
    switch["judged_for"] += strides
    switch["same_for"] = switch["same_for"] + strides if reading == switch["last"] else 0.0
    switch["last"], enough = reading, _AGREEMENT * switch["lift"]
    if switch["lift"] < _LEAST_LIFT:
        switch["same_for"] = 0.0
        return SOUND
    if switch["agreed"] > enough:
        # One that has just stuck still agrees on average, but it outlasts its usual stance or swing.
        if strides and switch["same_for"] < (switch["duty"] if reading else 1 - switch["duty"]) + _OVERDUE:
            switch["contact"] = reading
        return SOUND
    if switch["same_for"] > _SWITCH_TRIAL:
        return STUCK
    return CONTRADICTED if switch["agreed"] < -enough and switch["judged_for"] > _SWITCH_TRIAL else SOUND


@kernel
def rate_is_wrong(check: RateCheck, angle: float, rate: float, dt: float) -> bool:
    """Holds a joint's rate against its angle. The verdict stands while that is still, as a frozen encoder is."""
    was_heard, check["is_heard"] = check["is_heard"], math.isfinite(angle + rate)
    step, check["angle"] = angle - check["angle"], angle
    last, check["rate"] = check["rate"], rate
    if not (was_heard and check["is_heard"] and dt > 0):
        return check["is_wrong"]
    quick, slow = blend(dt, _RATE_QUICK), blend(dt, _RATE_SLOW)
    check["moved"] += step - slow * check["moved"]
    check["smooth_moved"] += quick * (check["moved"] - check["smooth_moved"])
    check["moved_squared"] += slow * (check["smooth_moved"] ** 2 - check["moved_squared"])
    # A joint that is flung or stopped within a tick may make any step between those of its two rates. That allowance
    # has a bias of its own, so a rate is wrong only if it is so both with and without it.
    for index, given in enumerate((dt * rate, clamp(step, dt * min(last, rate), dt * max(last, rate)))):
        gap = check["gaps"][index]
        gap[0] += step - given - slow * gap[0]
        gap[1] += quick * (gap[0] - gap[1])
        gap[2] += slow * (gap[1] ** 2 - gap[2])
    if step != 0 and check["moved_squared"] > _LEAST_MOTION**2:
        check["is_wrong"] = (
            min(check["gaps"][0, 2], check["gaps"][1, 2]) > _MOST_RATE_GAP**2 * check["moved_squared"]
        )
    return check["is_wrong"]
