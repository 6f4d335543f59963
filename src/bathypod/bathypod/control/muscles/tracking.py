"""From joint targets and measurements to the posture at which to allocate, and the torque that each joint needs.

Near its target a joint is taken to be at it. Pressures that followed the measured angles would do so late, and
a chain at its floor has too little stiffness to survive that.
"""

from typing import NamedTuple, TypedDict

import numpy as np

from bathypod.base.compiled import kernel
from bathypod.base.records import Array, Array3, Records, from_rows
from bathypod.base.vectors import Vector, clamp, dot, fill, quaternion_rotation, store, vector
from bathypod.control.rate_check import RateCheck, rate_is_wrong
from bathypod.devices.bus import SensorArrays
from bathypod.robot.description import Robot
from bathypod.robot.kinematics import Body, Frame, body_frames, place_bodies, point_on, point_rate
from bathypod.stability.model import UP


class SharedArrays(NamedTuple):
    """What the controller shares with its groups of chains, by joint, body or channel of the robot."""

    targets: Array
    seen_angles: Array
    """Where the joints are."""
    seen_frames: Records[Frame]
    working_angles: Array
    """Where the pressures are allocated."""
    working_frames: Records[Frame]
    up: Array
    """Against gravity, in the root's frame."""
    torques: Array
    damping: Array
    """The torques that calm a swing, which are asked for on top of those that hold the posture."""
    manual: Array
    """NaN for a channel that follows the torques."""
    pinned: Array
    """The pressure of a channel that no longer obeys, or NaN."""
    ceilings: Array
    measured: Array
    start: Array
    """The pressures from which it eases in."""
    goals: Array
    commands: Array


def standing_arrays(robot: Robot) -> SharedArrays:
    frames, channels = body_frames(robot.skeleton.bodies, robot.stand), len(robot.muscles.channel_names)
    return SharedArrays(
        robot.stand.copy(),
        robot.stand.copy(),
        frames,
        robot.stand.copy(),
        frames.copy(),
        up=np.array(UP),
        ceilings=robot.muscles.max_pressures.copy(),
        **{key: np.zeros(len(robot.stand)) for key in ("torques", "damping")},
        **{key: np.full(channels, np.nan) for key in ("manual", "pinned")},
        **{key: np.zeros(channels) for key in ("measured", "start", "goals", "commands")},
    )


class Foot(TypedDict):
    body: int
    centre: Array3
    standing_height: float
    share: float


class Servo(TypedDict):
    feedback: bool
    guarded: bool
    walks: bool  # Any other joint's target moves only as far and as fast as the governor lets it.
    best_rate: float  # Of the error, from the joint's measured rate if it has one. That comes sooner.
    unanswered: float  # The error's integral since it last changed at all.
    tuned: bool  # Whether kp and kd are used, in place of the modes' own damping.
    kp: float
    kd: float
    calm_kp: float
    calm_kd: float
    ki: float
    most_integral: float
    lower: float
    upper: float
    stand: float
    lie: float
    asked: float
    goal: float
    step: float
    target: float
    target_rate: float
    error: float
    error_rate: float
    stray: float
    slow_error: float
    slow_rate: float  # Of the target, smoothed as the error is.
    slower_error: float
    integral: float
    shaking: float
    rate_check: RateCheck


RATE_FILTER = 0.005
"""Seconds. Rates are differences, so they are smoothed."""
NEAR = 0.2
"""Radians. The working posture follows a joint that stays further than this from its target."""


@kernel
def take_in(
    servos: Records[Servo],
    feet: Records[Foot],
    bodies: Records[Body],
    ratings: Array,
    lags: Array,
    weight: float,
    lead: float,
    sensors: SensorArrays,
    shared: SharedArrays,
    dt: float,
    governed: bool,
) -> None:
    """Share this tick's pressures and postures, and the torques that carry the robot. A `dt` of zero restarts.

    A pressure that is not measured is taken to follow its commands with the slowest of its valve's likely `lags`.
    """
    for channel, rating in enumerate(ratings):
        reading, last = sensors.pressures[channel], shared.measured[channel]
        guess = last + (shared.commands[channel] - last) * dt / (dt + lags[channel])
        shared.measured[channel] = max(reading if np.isfinite(reading) else guess, 0.0)
        if dt == 0:
            shared.start[channel] = shared.commands[channel] = min(shared.measured[channel], rating)
            shared.manual[channel] = np.nan
    q = sensors.body[0]["orientation"]
    store(shared.up, UP if np.isnan(q[0]) else quaternion_rotation(q[0], q[1], q[2], q[3])[2])
    track(servos, shared.targets, sensors.positions, sensors.velocities, lead, dt, governed, shared)
    place_bodies(bodies, shared.seen_angles, shared.seen_frames)
    place_bodies(bodies, shared.working_angles, shared.working_frames)
    fill(shared.torques, 0.0)
    add_support(
        feet, bodies, shared.working_frames, vector(shared.up), weight * risen_share(servos), shared.torques
    )


@kernel
def track(
    servos: Records[Servo],
    targets: Array,
    measured: Array,
    rates: Array,
    lead: float,
    dt: float,
    governed: bool,
    shared: SharedArrays,
) -> None:
    """A joint with no feedback, or whose angle reads NaN, is taken to be at its target."""
    blend = dt / (dt + RATE_FILTER)
    for joint in range(len(servos)):
        servo = servos[joint]
        target = servo["asked"] = servo["goal"] = clamp(targets[joint], servo["lower"], servo["upper"])
        if governed and servo["guarded"] and not servo["walks"]:
            target = servo["target"] + servo["step"]
        sensed = servo["feedback"] and np.isfinite(measured[joint])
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
        servo["target"], servo["error"] = target, error
        is_wrong = rate_is_wrong(servo["rate_check"], measured[joint], rates[joint], dt)
        has_rate = sensed and np.isfinite(rates[joint]) and not is_wrong
        servo["best_rate"] = servo["target_rate"] - rates[joint] if has_rate else servo["error_rate"]
        servo["stray"] = (
            servo["slow_error"] - clamp(servo["slow_error"], -NEAR, NEAR)
            if sensed and servo["guarded"]
            else 0.0
        )
        shared.seen_angles[joint] = target - error
        ahead = target - servo["stray"] + clamp(lead * servo["target_rate"], -NEAR, NEAR)
        shared.working_angles[joint] = clamp(ahead, servo["lower"], servo["upper"])


@kernel
def risen_share(servos: Records[Servo]) -> float:
    """How much of its weight the legs carry: none when its targets lie down, and all from a third of the way up."""
    along = whole = 0.0
    for servo in servos:
        along += (servo["target"] - servo["lie"]) * (servo["stand"] - servo["lie"])
        whole += (servo["stand"] - servo["lie"]) ** 2
    return clamp(3 * along / whole, 0.0, 1.0) if whole > 0 else 1.0


_UNLOADING_LIFT = 0.06
"""A foot carries nothing once its target is higher than the lowest one's by this share of the robot's height."""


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
    torques: Array,
) -> None:
    """Share `weight` among the feet that the targets leave on the ground, and add the torques that push it."""
    lowest, total = np.inf, 0.0
    for foot in feet:
        foot["share"] = (point_on(frames[foot["body"]], foot["centre"])[2] - foot["standing_height"]) / abs(
            foot["standing_height"]
        )
        lowest = min(lowest, foot["share"])
    for foot in feet:
        foot["share"] = clamp(1 - (foot["share"] - lowest) / _UNLOADING_LIFT, 0.0, 1.0)
        total += foot["share"]
    for foot in feet:
        body = foot["body"]
        point = point_on(frames[body], foot["centre"])
        while body > 0:
            torques[body - 1] -= weight * foot["share"] / total * dot(up, point_rate(frames[body], point))
            body = bodies[body]["parent"]
