"""Where the robot is, from its encoders, its IMU, the water's pressure, and a Doppler log if it has one.

Feet that are planted all move past the body at one velocity, which changes slowly. Feet that swing or slip do not.
So the body's velocity is drawn towards what each foot gives for it, and the less the further that is from it.
This needs no sensor in the feet, and serves any gait. It cannot see all the feet slide together.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple, TypedDict

import numpy as np

from bathypod.bus import BodySensors, Bus, Estimate, build_bus
from bathypod.compiled import bind, kernel
from bathypod.control.gait.matsuoka import stride_period
from bathypod.records import Array, Array3, Records, from_settings, zeros
from bathypod.robot.description import Robot
from bathypod.robot.kinematics import Body, Frame, body_frames, place_bodies, point_on, point_rate
from bathypod.signals import CONTROL_PERIOD, Sensors
from bathypod.stages import Stage, run_once
from bathypod.vectors import (
    ZERO,
    Matrix,
    Vector,
    add,
    add_scaled,
    copy,
    cross,
    norm,
    quaternion_rotation,
    roll_pitch_yaw,
    rotate,
    store,
    subtract,
    vector,
)

_SMOOTHING, _FOLLOWING, _AVERAGING = 0.013, 0.03, 2.0
"""Times, in strides: for the feet's velocities, for the body's to follow them, and for the slope."""
_ACROSS, _RISING, _SINKING = 0.5, 0.35, 1.1
"""A foot that moves this fast over the ground, as a share of the feet's mean speed, counts for a quarter."""
_HIGH = 0.3
"""A foot that is this share of the robot's height over the lowest counts for 1 / e."""
_SETTING_OFF = 0.6
"""The feet's mean speed is at least this share of their present one."""
_DOUBT = 0.6
"""The weight of the velocity so far, where a planted foot has 1."""
_DEPTH_TIME = 5.0
"""Seconds in which the pressure corrects the height. Waves are quicker."""
_SURGE_TIMES = 3.0, 60.0
"""Seconds in which the surge is noticed, and in which it is forgotten. Groups of waves have calms between them."""

# Standard deviations, which benchmarks/walking.py checks.
_LEG_ERROR, _LOG_ERROR, _STEP_ERROR = 0.04, 0.005, 0.01
"""As shares of the distance, and for legs also of the distance that the feet move under the body."""
_IMU_ERROR, _TURN_ERROR = 0.01, 0.3
"""Of each angle from an IMU, in radians. With none, of the heading, as a share of the turning."""


@dataclass(frozen=True)
class Motion:
    """The estimate for the root link. Its frame `odom` has the IMU's axes, and starts on the ground under the robot."""

    position: Array
    """(3,) m."""
    orientation: Array
    """(4,): the quaternion x, y, z, w."""
    velocity: Array
    """(3,) m/s, in `odom`."""
    spin: Array
    """(3,) rad/s, in `odom`."""
    pose_deviation: Array
    """(6,) m and rad: one standard deviation along x, y and z, and about them."""
    twist_deviation: Array
    """(6,) m/s and rad/s: the same for the velocity and the spin."""


class FilterState(TypedDict):
    period: float
    height: float
    water_weight: float  # Pa for each metre of depth.
    log_noise: float
    time: float  # Of the last tick, or NaN.
    velocity: Array3  # By the legs alone.
    turn: float  # The same.
    feet_speed: float
    up: Array3  # The body's z, averaged over strides. It stands for the seabed's normal.
    ground: float  # The height of that under the root.
    surface: float  # The height at which the water's pressure would be nothing, or NaN.
    has_imu: bool
    has_log: bool
    drift: float  # The deviation of the position that grows with the distance.
    wander: float  # The variance that grows with the time.
    yaw_drift: float


class TrackedFoot(TypedDict):
    body: int
    centre: Array3
    radius: float
    sole: Array3  # From the root.
    half_smoothed: Array3
    velocity: Array3  # Of its sole past the root, in the world's axes.


class Filter(NamedTuple):
    state: Records[FilterState]
    feet: Records[TrackedFoot]
    bodies: Records[Body]
    frames: Records[Frame]
    angles: Array
    """The last that were finite."""
    rates: Array


class Odometry:
    """Estimates a walking robot's motion from its `Sensors`."""

    def __init__(self, robot: Robot, bus: Bus | None = None) -> None:
        """Given a loop's `bus`, its `stages` work on that with no call to `update`."""
        settings, bodies, self._robot = robot.settings, robot.skeleton.bodies, robot
        self._bus, frames, feet = (
            bus or build_bus(robot),
            body_frames(bodies, robot.stand),
            zeros(TrackedFoot, len(robot.legs)),
        )
        for foot, leg in zip(feet, robot.legs, strict=True):
            foot["body"], foot["centre"], foot["radius"] = leg.body, leg.centre, leg.radius
        lengths = [
            math.dist(point_on(frames[leg.body], leg.centre), frames[leg.joints[0] + 1]["position"])
            for leg in robot.legs
        ]
        self._start = from_settings(
            FilterState,
            None,
            period=stride_period(settings.gait, settings.gait.name),
            height=np.mean(lengths),
            water_weight=settings.water.density * settings.gravity,
            log_noise=settings.sensors.velocity_noise,
            time=math.nan,
            up=(0.0, 0.0, 1.0),
            surface=math.nan,
        )
        self._filter = Filter(self._start.copy(), feet, bodies, frames, robot.stand.copy(), 0 * robot.stand)
        self.stages = [Stage(bind(_estimate, self._filter, self._bus))]
        self.reset()

    def reset(self) -> None:
        """Start again from the origin."""
        state, feet, estimate = self._filter.state, self._filter.feet, self._bus.estimate
        state[:], feet["half_smoothed"], feet["velocity"] = self._start, 0.0, 0.0
        estimate[:], estimate["orientation"] = 0, (0.0, 0.0, 0.0, 1.0)

    def update(self, sensors: Sensors) -> Motion:
        """Call it at every tick."""
        self._bus.sensors.load(sensors)
        self._bus.status["active"] = True
        run_once(self.stages)
        return self.motion

    @property
    def motion(self) -> Motion:
        """At the last tick."""
        state, estimate, noise = (
            self._filter.state[0],
            self._bus.estimate.copy()[0],
            self._robot.settings.sensors,
        )
        across = math.hypot(state["drift"], math.sqrt(state["wander"]), 0.01 * state["height"])
        height = 0.05 * state["height"] + (
            across if math.isnan(state["surface"]) else 0.01 * abs(state["ground"])
        )
        angle, speed = math.hypot(_IMU_ERROR, noise.orientation_noise), norm(estimate["velocity"])
        tilt, rate = (angle, math.hypot(_IMU_ERROR, noise.rate_noise)) if state["has_imu"] else (0.2, 0.2)
        velocity = 0.001 + (
            math.hypot(state["log_noise"], _LOG_ERROR * speed)
            if state["has_log"]
            else 0.15 * state["feet_speed"]
        )
        return Motion(
            estimate["position"],
            estimate["orientation"],
            estimate["velocity"],
            np.array(quaternion_rotation(*estimate["orientation"])) @ estimate["spin"],
            np.array([across, across, height, tilt, tilt, math.hypot(angle, state["yaw_drift"])]),
            np.repeat([velocity, rate], 3),
        )


@kernel
def _estimate(filter: Filter, bus: Bus) -> bool:
    state, body, estimate = filter.state[0], bus.sensors.body[0], bus.estimate[0]
    dt, state["time"] = body["time"] - state["time"], body["time"]
    if dt == 0:
        return False
    is_first, dt = np.isnan(dt), dt if dt > 0 else CONTROL_PERIOD
    rotation = _orient(state, body, estimate, dt)
    for joint, angle in enumerate(bus.sensors.positions):
        angle = angle if np.isfinite(angle) else filter.angles[joint]
        filter.rates[joint], filter.angles[joint] = (
            0.0 if is_first else (angle - filter.angles[joint]) / dt,
            angle,
        )
    clearance = _move_feet(filter, rotation, vector(estimate["spin"]) if state["has_imu"] else ZERO, dt)
    _follow_feet(state, filter.feet, rotation, clearance, dt)
    if not bus.status[0]["active"]:  # As it lies down or gets up, the feet slide and the body stays.
        store(state["velocity"], ZERO)
        state["turn"] = 0.0
    state["has_log"] = np.isfinite(body["velocity"][0] + body["velocity"][1] + body["velocity"][2])
    velocity = rotate(rotation, body["velocity"]) if state["has_log"] else vector(state["velocity"])
    store(estimate["velocity"], velocity)
    position, up, cosine, sine = (
        estimate["position"],
        state["up"],
        math.cos(estimate["yaw"]),
        math.sin(estimate["yaw"]),
    )
    store(position, add_scaled(position, dt, velocity))

    # Each step sinks, so the legs would climb for ever. The height is that over a seabed which slopes as the body does.
    store(
        up,
        add_scaled(
            up, _blend(dt, _AVERAGING * state["period"]), subtract(rotate(rotation, (0.0, 0.0, 1.0)), up)
        ),
    )
    rise = -up[0] / max(up[2], 0.5), -up[1] / max(up[2], 0.5)
    state["ground"] += dt * (rise[0] * velocity[0] + rise[1] * velocity[1])
    position[2] = state["ground"] + clearance
    surface = position[2] + body["ambient_pressure"] / state["water_weight"]
    if np.isfinite(surface):
        state["surface"] = surface if np.isnan(state["surface"]) else state["surface"]
        state["ground"] += _blend(dt, _DEPTH_TIME) * (state["surface"] - surface)
        swing = (state["surface"] - surface) ** 2 if bus.status[0]["active"] else 0.0
        squared = estimate["surge"] ** 2
        estimate["surge"] = math.sqrt(
            squared + _blend(dt, _SURGE_TIMES[int(swing < squared)]) * (swing - squared)
        )
    forward = (cosine * velocity[0] + sine * velocity[1]) * math.hypot(1.0, rise[0] * cosine + rise[1] * sine)
    store(estimate["speed"], (forward, cosine * velocity[1] - sine * velocity[0], 0.0))

    distance = dt * math.hypot(velocity[0], velocity[1])
    state["drift"] += distance * state["yaw_drift"]
    if state["has_log"]:
        state["drift"] += _LOG_ERROR * distance
        state["wander"] += (dt * state["log_noise"]) ** 2
    else:
        state["drift"] += _LEG_ERROR * distance + _STEP_ERROR * dt * state["feet_speed"]
    return False


@kernel
def _orient(state: FilterState, body: BodySensors, estimate: Estimate, dt: float) -> Matrix:
    """Without an IMU it is taken to be level, and to turn as its legs say."""
    q, state["has_imu"] = estimate["orientation"], np.isfinite(body["orientation"][0])
    if state["has_imu"]:
        copy(body["orientation"], q)
        store(
            estimate["spin"],
            vector(body["angular_velocity"]) if np.isfinite(norm(body["angular_velocity"])) else ZERO,
        )
        state["turn"] = 0.0
    else:
        half = (estimate["yaw"] + dt * state["turn"]) / 2
        q[0], q[1], q[2], q[3] = 0.0, 0.0, math.sin(half), math.cos(half)
        store(estimate["spin"], (0.0, 0.0, state["turn"]))
        state["yaw_drift"] += dt * (
            _TURN_ERROR * abs(state["turn"]) + _STEP_ERROR * state["feet_speed"] / state["height"]
        )
    rotation = quaternion_rotation(q[0], q[1], q[2], q[3])
    estimate["roll"], estimate["pitch"], estimate["yaw"] = roll_pitch_yaw(rotation)
    return rotation


@kernel
def _move_feet(filter: Filter, rotation: Matrix, spin: Vector, dt: float) -> float:
    """Find each sole's place and velocity. Returns the root's height over the lowest, along its own z."""
    state, frames, clearance, speed = filter.state[0], filter.frames, -np.inf, 0.0
    place_bodies(filter.bodies, filter.angles, frames)
    blend = _blend(dt, _SMOOTHING * state["period"])
    for foot in filter.feet:
        body = foot["body"]
        sole = add_scaled(point_on(frames[body], foot["centre"]), -foot["radius"], rotation[2])
        velocity = cross(spin, sole)
        while body > 0:
            velocity = add_scaled(velocity, filter.rates[body - 1], point_rate(frames[body], sole))
            body = filter.bodies[body]["parent"]
        half = add_scaled(
            foot["half_smoothed"], blend, subtract(rotate(rotation, velocity), foot["half_smoothed"])
        )
        store(foot["half_smoothed"], half)
        store(foot["velocity"], add_scaled(foot["velocity"], blend, subtract(half, foot["velocity"])))
        store(foot["sole"], sole)
        clearance, speed = max(clearance, -sole[2]), speed + norm(foot["velocity"]) / len(filter.feet)
    mean = state["feet_speed"] + _blend(dt, state["period"]) * (speed - state["feet_speed"])
    state["feet_speed"] = max(mean, _SETTING_OFF * speed)
    return clearance


@kernel
def _follow_feet(
    state: FilterState, feet: Records[TrackedFoot], rotation: Matrix, clearance: float, dt: float
) -> None:
    usual, slip, twist, total, spread = (
        state["feet_speed"] + 0.01 * state["height"] / state["period"],
        ZERO,
        0.0,
        _DOUBT,
        0.0,
    )
    for foot in feet:
        place = rotate(rotation, foot["sole"])
        x, y, z = add(add(foot["velocity"], state["velocity"]), cross((0.0, 0.0, state["turn"]), place))
        moves = ((x * x + y * y) / _ACROSS**2 + (z / (_RISING if z > 0 else _SINKING)) ** 2) / usual**2
        weight = math.exp(-(foot["sole"][2] + clearance) / (_HIGH * state["height"])) / (1 + moves) ** 2
        slip, total = add_scaled(slip, weight, (x, y, z)), total + weight
        twist += weight * (place[0] * y - place[1] * x)
        spread += (place[0] ** 2 + place[1] ** 2) / len(feet)
    gain = _blend(dt, _FOLLOWING * state["period"]) / total
    store(state["velocity"], add_scaled(state["velocity"], -gain, slip))
    state["turn"] -= gain * twist / (spread + 1e-9)


@kernel
def _blend(dt: float, time: float) -> float:
    return dt / (dt + time)
