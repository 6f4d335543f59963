"""From joint targets and measurements to the posture at which to allocate, and the torque that each joint needs.

Near its target a joint is taken to be at it. Pressures that followed the measured angles would do so late, and
a chain at its floor has too little stiffness to survive that.
"""

import math
from typing import NamedTuple, TypedDict

import numpy as np

from bathypod.base.compiled import kernel
from bathypod.base.records import Array, Array3, Records, from_rows
from bathypod.base.vectors import Vector, clamp, dot
from bathypod.control.sensor_checks import RateCheck, rate_is_wrong
from bathypod.robot.description import Robot
from bathypod.robot.kinematics import Body, Frame, point_on, point_rate


class ControllerState(TypedDict):
    time: float  # Of the last tick, or NaN before a restart.
    dt: float  # Since then. It is zero at a restart.
    eased: float  # The share of the ramp that is over.
    ramp_time: float
    lead: float  # How far ahead of its targets it works, to make up for the valves' lag.
    weight: float  # Of the robot, in the water.
    stiffness: float  # A factor on each chain's.
    up: Array3  # Against gravity, in the root's frame.
    has_targets: bool
    active: bool
    moving_itself: bool  # Whether the gate is taking the robot between lying and standing.
    distrusts_targets: bool


class Channel(TypedDict):
    """What the controller knows of one valve's pressure, in Pa."""

    rating: float
    lag: float  # The slowest that is likely, in s.
    manual_goal: float  # NaN for a channel that follows the torques.
    manual: float  # The same, on its ramp.
    pinned: float  # What it has if it no longer obeys, or NaN.
    ceiling: float
    measured: float
    start: float  # From which it eases in.
    goal: float
    command: float


class Servo(TypedDict):
    """What the controller knows of one joint."""

    feedback: bool
    guarded: bool
    walks: bool  # Any other joint's target moves only as far and as fast as the governor lets it.
    tuned: bool  # Whether kp and kd are used, in place of the modes' own damping.
    kp: float
    kd: float
    calm_kp: float
    calm_kd: float
    ki: float
    most_integral: float
    stiffness: float
    firm_stiffness: float  # A leg that is soft, to save air, must be firm to get up and to lie down.
    lower: float
    upper: float
    stand: float
    lie: float
    asked: float
    goal: float  # Where the governor is taking the target.
    step: float  # By which it moves the target at the next tick.
    target: float
    target_rate: float
    error: float
    error_rate: float
    best_rate: float  # Of the error, from the joint's measured rate if it has one. That comes sooner.
    unanswered: float  # The error's integral since it last changed at all.
    far_error: float  # The part of the slow error that is beyond `NEAR`.
    slow_error: float
    slow_rate: float  # Of the target, smoothed as the error is.
    slower_error: float
    integral: float
    integral_rate: float
    shaking: float
    torque: float
    damping: float  # The torque that calms a swing, which is asked for on top of that.
    rate_check: RateCheck


class Posture(NamedTuple):
    angles: Array
    frames: Records[Frame]


class Shared(NamedTuple):
    """What the controller shares with its groups of chains, by joint or channel of the whole robot."""

    state: Records[ControllerState]
    servos: Records[Servo]
    channels: Records[Channel]
    targets: Array
    seen: Posture
    """Where the joints are."""
    working: Posture
    """Where the pressures are allocated."""


RATE_FILTER = 0.005
"""Rates are differences, so they are smoothed over this many seconds."""
NEAR = 0.2
"""The working posture follows a joint that stays more than this many radians from its target."""
_UNLOADING_LIFT = 0.06
"""A foot carries nothing once its target is higher than the lowest one's by this share of the robot's height."""


@kernel
def track(shared: Shared, measured: Array, rates: Array) -> None:
    """Set each servo's target and errors, and the angles of both postures.

    A joint with no feedback, or whose angle reads NaN, is taken to be at its target.
    """
    state = shared.state[0]
    dt, lead = state["dt"], state["lead"]
    blend = dt / (dt + RATE_FILTER)
    for joint, servo in enumerate(shared.servos):
        target = servo["asked"] = servo["goal"] = clamp(shared.targets[joint], servo["lower"], servo["upper"])
        if servo["guarded"] and not (servo["walks"] or state["moving_itself"]):
            target = servo["target"] + servo["step"]
        sensed = servo["feedback"] and math.isfinite(measured[joint])
        error = target - measured[joint] if sensed else 0.0
        if dt == 0:
            servo["target_rate"] = servo["error_rate"] = servo["slower_error"] = servo["integral"] = 0.0
            servo["slow_error"], servo["slow_rate"], servo["shaking"] = error, 0.0, 0.0
        else:
            # The governor chooses its steps at the posture ahead, so they must not move that at once.
            share = blend if servo["walks"] else dt / (dt + 2 * lead + RATE_FILTER)
            servo["target_rate"] += share * ((target - servo["target"]) / dt - servo["target_rate"])
            servo["error_rate"] += blend * ((error - servo["error"]) / dt - servo["error_rate"])
        servo["unanswered"] = servo["unanswered"] + abs(error) * dt if error == servo["error"] else 0.0
        servo["target"], servo["error"], servo["torque"] = target, error, 0.0
        is_wrong = rate_is_wrong(servo["rate_check"], measured[joint], rates[joint], dt)
        has_rate = sensed and math.isfinite(rates[joint]) and not is_wrong
        servo["best_rate"] = servo["target_rate"] - rates[joint] if has_rate else servo["error_rate"]
        far_error = servo["slow_error"] - clamp(servo["slow_error"], -NEAR, NEAR)
        servo["far_error"] = far_error if sensed and servo["guarded"] else 0.0
        shared.seen.angles[joint] = target - error
        ahead = target - servo["far_error"] + clamp(lead * servo["target_rate"], -NEAR, NEAR)
        shared.working.angles[joint] = clamp(ahead, servo["lower"], servo["upper"])


class Foot(TypedDict):
    body: int
    centre: Array3
    standing_height: float
    share: float


def foot_records(robot: Robot, standing_frames: Records[Frame]) -> Records[Foot]:
    legs = () if robot.settings.fixed_base else robot.legs
    return from_rows(
        Foot, [(leg.body, leg.centre, point_on(standing_frames[leg.body], leg.centre)[2], 0) for leg in legs]
    )


@kernel
def add_support(
    feet: Records[Foot],
    bodies: Records[Body],
    frames: Records[Frame],
    up: Vector,
    weight: float,
    servos: Records[Servo],
) -> None:
    """Share the `weight` among the feet that the targets leave on the ground, and add the torques that carry it."""
    lowest, total, weight = np.inf, 0.0, weight * _risen_share(servos)
    for foot in feet:
        lift = point_on(frames[foot["body"]], foot["centre"])[2] - foot["standing_height"]
        foot["share"] = lift / abs(foot["standing_height"])
        lowest = min(lowest, foot["share"])
    for foot in feet:
        foot["share"] = clamp(1 - (foot["share"] - lowest) / _UNLOADING_LIFT, 0.0, 1.0)
        total += foot["share"]
    for foot in feet:
        body = foot["body"]
        point = point_on(frames[body], foot["centre"])
        while body > 0:
            servos[body - 1]["torque"] -= (
                weight * foot["share"] / total * dot(up, point_rate(frames[body], point))
            )
            body = bodies[body]["parent"]


@kernel
def _risen_share(servos: Records[Servo]) -> float:
    """The legs carry none of the weight when the targets lie down, and all of it from a third of the way up."""
    along = whole = 0.0
    for servo in servos:
        along += (servo["target"] - servo["lie"]) * (servo["stand"] - servo["lie"])
        whole += (servo["stand"] - servo["lie"]) ** 2
    return clamp(3 * along / whole, 0.0, 1.0) if whole > 0 else 1.0
