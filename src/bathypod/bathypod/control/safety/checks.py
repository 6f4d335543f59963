"""What the safety gate demands of its sensors and of the controllers' requests."""

import math
from dataclasses import replace
from typing import TypedDict

import numpy as np

from bathypod.base.compiled import bind, kernel
from bathypod.base.problems import Problem
from bathypod.base.records import Array, Array3, Indices, Records, from_settings
from bathypod.base.stages import Stage
from bathypod.base.vectors import clamp, copy
from bathypod.control.samples import lost_share
from bathypod.devices.bus import (
    BELLOWS,
    MUSCLES,
    POSITIONS,
    TORQUES,
    Bus,
    CommandArrays,
    SensorArrays,
    command_arrays,
)
from bathypod.devices.signals import CONTROL_PERIOD, Sensors
from bathypod.robot.description import Robot
from bathypod.robot.valves import tank_reserve, valve_settings, valve_table

_PAST_LIMIT = 0.5
"""An angle this many radians outside its joint's limits is no measurement."""
_ARMING_SHARE = 0.5
"""It arms with at most this share of the losses that would stop it, so that one late tick does not stop it at once."""
_FALLEN_TICKS, _LOW_AIR_TICKS = 4, 10
_REQUESTS = ("joint_targets", "muscles/pressure_requests", "bellows/pressure_requests")
SOUND, STOOD_STILL, LOST_TICKS, BAD_ANGLE, NO_IMU, TILTED, BAD_PRESSURE, BAD_REQUEST, NO_REQUEST = range(9)
NO_TANK, LOW_AIR = 9, 10


class CheckState(TypedDict):
    timeout: float
    max_lost: float
    least_cosine: float  # Of its tilt.
    time: float  # Of the last tick, or NaN.
    gap: float  # Since the one before.
    lost: float
    needs_imu: bool  # Any robot does, once one has been heard.
    cosine: float  # NaN until then.
    tilted_ticks: int
    reserve: float  # Of its tank, or NaN.
    low_ticks: int
    heard: Array3  # When each of the `_REQUESTS` last came.
    finding: int
    culprit: int  # The joint, the valve or the request.


def measured_joints(robot: Robot) -> list[int]:
    """The joints whose angles the controllers cannot do without."""
    if robot.settings.motors:
        return list(range(len(robot.joint_names)))
    given = robot.settings.controller.chains
    chains = [chain for name, chain in robot.chains.items() if name not in given or given[name].feedback]
    return sorted(int(joint) for chain in chains for joint in chain.joints)


def credible_angles(robot: Robot) -> Array:
    """The least and the most that each joint could read, as two rows."""
    return np.array(
        [robot.skeleton.joints["lower"] - _PAST_LIMIT, robot.skeleton.joints["upper"] + _PAST_LIMIT]
    )


def assumed_valves(robot: Robot) -> Problem | None:
    """Why a real rig must not arm, if its file leaves the lags of a valve to the simulator's defaults."""
    for name, valve in zip(robot.valve_names, valve_settings(robot), strict=True):
        if missing := [
            f"valves.{lag}" for lag in ("fill_lag", "vent_lag") if lag not in valve.model_fields_set
        ]:
            return Problem(
                "assumed_valves",
                f"the robot's file gives no {' or '.join(missing)} for {name}, and the guard and the gate rest on "
                "them; take them from the data sheet, or measure them with `bathypod fit`",
            )
    return None


class Checks:
    def __init__(self, robot: Robot, bus: Bus) -> None:
        safety, self._robot, self._sensors = robot.settings.safety, robot, bus.sensors
        self._can_fall, control = (
            bool(robot.legs) and not robot.settings.fixed_base,
            robot.settings.hardware.ros2_control,
        )
        self.state = from_settings(
            CheckState,
            safety,
            max_lost=safety.max_lost if robot.joint_names else math.inf,
            least_cosine=-1.0 if robot.settings.fixed_base else math.cos(min(safety.max_tilt, math.pi)),
            reserve=tank_reserve(robot) if robot.settings.valves.tank and robot.valve_names else math.nan,
            needs_imu=self._can_fall and safety.require_imu and not (control and control.plugin == "mock"),
            cosine=math.nan,
            time=math.nan,
            heard=-math.inf,
        )
        self._joints, self._angles = np.array(measured_joints(robot), int), credible_angles(robot)
        self.latest = command_arrays(robot)
        """The last sound request of each kind."""
        limits = safety.overpressure * valve_table(robot)["rating"]
        self.stage = Stage(bind(_check, self.state, self._joints, self._angles, limits, self.latest, bus))

    @property
    def misses_falls(self) -> bool:
        """Whether it is a walker whose IMU has never been heard."""
        return self._can_fall and math.isnan(self.state["cosine"].item())

    @property
    def out_of_air(self) -> bool:
        return self.state["finding"].item() == LOW_AIR

    def trusted(self) -> Sensors:
        """This tick's, with NaN for each angle that is not to be measured, or cannot be true."""
        sensors, angles = self._sensors.read(), np.full(self._angles.shape[1], np.nan)
        angles[self._joints] = sensors.positions[self._joints]
        credible = (self._angles[0] < angles) & (angles < self._angles[1])
        return replace(sensors, positions=np.where(credible, angles, np.nan))

    def problem(self, outside: Problem | None) -> Problem | None:
        """What is wrong at this tick. One from `outside` comes before what may follow from it."""
        state, sensors = self.state[0], self._sensors
        finding, index = state["finding"], state["culprit"]
        if finding == STOOD_STILL:
            return Problem("gate_stalled", f"safety_gate itself stood still for {state['gap']:.2f} s")
        if finding == LOST_TICKS:
            cause = "the computer or its network cannot keep up"
            return Problem("lost_ticks", f"{state['lost']:.0%} of the ticks are lost: {cause}")
        if outside or finding == SOUND:
            return outside
        if finding == BAD_ANGLE:
            name, angle = self._robot.joint_names[index], sensors.positions[index]
            if math.isfinite(angle):
                return Problem(
                    "unsound_sensor", f"joint_states puts {name} at {angle:.3g} rad, far outside its limits"
                )
            return Problem("stale_sensor", f"joint_states has no finite position for {name}")
        if finding == NO_IMU and self.misses_falls:
            return Problem(
                "no_imu",
                "imu/data has not been heard, so it could not notice a fall; "
                "if the robot has no IMU, set safety.require_imu to false in its file",
            )
        if finding == NO_IMU:
            return Problem("stale_sensor", "imu/data is stale or not finite")
        if finding == TILTED:
            tilt = math.acos(state["cosine"])
            return Problem("fell", f"it has fallen over: it is tilted {tilt:.2f} rad from upright")
        if finding == NO_TANK:
            return Problem("stale_sensor", "tank_pressure is stale or not finite")
        if finding == LOW_AIR:
            return Problem("low_air", f"the tank is down to its reserve of {state['reserve'] / 1e5:.3g} bar")
        if finding == BAD_PRESSURE:
            return self._pressure_problem(index)
        if finding == NO_REQUEST:
            return Problem("stale_request", f"{_REQUESTS[index]} is stale")
        return Problem("unsound_request", f"{_REQUESTS[index]} has a value that is missing or not finite")

    def _pressure_problem(self, index: int) -> Problem:
        name, pressure = self._robot.valve_names[index], self._sensors.pressures[index]
        is_muscle = index < self._sensors.channels
        if math.isfinite(pressure):
            side = "over" if pressure > 0 else "under"
            return Problem(f"{side}_pressure", f"{side}-pressure: {pressure / 1e3:.0f} kPa in {name}")
        topic, sensors = "muscles/pressures" if is_muscle else "bellows/pressures", self._sensors.read()
        if (sensors.muscle_pressures if is_muscle else sensors.bellows_pressures) is None:
            return Problem("stale_sensor", f"{topic} is stale")
        return Problem("stale_sensor", f"{topic} has no finite value for {name}")


@kernel
def _check(
    states: Records[CheckState],
    joints: Indices,
    angles: Array,
    limits: Array,
    latest: CommandArrays,
    bus: Bus,
) -> bool:
    """Finds the first thing that is wrong, and raises the alarm for it."""
    state, status, time = states[0], bus.status[0], bus.sensors.body[0]["time"]
    state["gap"], state["time"] = 0.0 if np.isnan(state["time"]) else time - state["time"], time
    status["dt"] = clamp(state["gap"], 0.0, 5 * CONTROL_PERIOD)
    if 0 < state["gap"] <= state["timeout"]:
        state["lost"] = lost_share(state["lost"], state["gap"])
    sensed, asked = _check_sensors(state, joints, angles, limits, bus.sensors, status["driving"]), (SOUND, 0)
    requests, given = bus.requests, bus.requests.given
    for index, finding in enumerate(
        (
            _take_targets(state, requests, latest),
            _take(state, 1, given[MUSCLES], requests.muscle_pressures, latest.muscle_pressures),
            _take(state, 2, given[BELLOWS], requests.bellows_pressures, latest.bellows_pressures),
        )
    ):
        asked = asked if asked[0] else (finding, index)
    state["finding"], state["culprit"] = sensed if sensed[0] else asked
    most_lost = state["max_lost"] * (1.0 if status["driving"] else _ARMING_SHARE)
    if state["gap"] > state["timeout"] or state["lost"] > most_lost:
        state["finding"] = STOOD_STILL if state["gap"] > state["timeout"] else LOST_TICKS
    status["alarm"] |= state["finding"] != SOUND
    return False


@kernel
def _check_sensors(
    state: CheckState, joints: Indices, angles: Array, limits: Array, sensors: SensorArrays, driving: bool
) -> tuple[int, int]:
    for joint in joints:
        if not angles[0, joint] < sensors.positions[joint] < angles[1, joint]:
            return BAD_ANGLE, joint
    x, y, _, _ = sensors.body[0]["orientation"]
    if not np.isnan(x):
        state["needs_imu"], state["cosine"] = True, max(1 - 2 * (x * x + y * y), -1.0)
        # One wild reading is no fall, but a robot that is found tilted is never taken for upright.
        state["tilted_ticks"] = state["tilted_ticks"] + 1 if state["cosine"] < state["least_cosine"] else 0
        if state["tilted_ticks"] > (_FALLEN_TICKS if driving else 0):
            return TILTED, 0
    elif state["needs_imu"]:
        return NO_IMU, 0
    for valve in range(len(limits)):
        if not abs(sensors.pressures[valve]) <= limits[valve]:
            return BAD_PRESSURE, valve
    if not np.isnan(state["reserve"]):
        tank = sensors.body[0]["tank_pressure"]
        if np.isnan(tank):
            return NO_TANK, 0
        state["low_ticks"] = state["low_ticks"] + 1 if tank < state["reserve"] else 0
        if state["low_ticks"] > (_LOW_AIR_TICKS if driving else 0):
            return LOW_AIR, 0
    return SOUND, 0


@kernel
def _take_targets(state: CheckState, requests: CommandArrays, latest: CommandArrays) -> int:
    """Positions and torques come together, and either will do."""
    has_positions, has_torques = requests.given[POSITIONS], requests.given[TORQUES]
    finding = _take(state, 0, True, requests.torques, latest.torques) if has_torques else SOUND
    finding = finding or _take(state, 0, has_positions, requests.positions, latest.positions)
    if (has_positions or has_torques) and not finding:
        latest.given[POSITIONS], latest.given[TORQUES] = has_positions, has_torques
    return finding


@kernel
def _take(state: CheckState, index: int, given: bool, values: Array, kept: Array) -> int:
    """Keep one of the `_REQUESTS` if it is sound. One that is not `given` has not come since the last tick."""
    if not given:
        return (
            NO_REQUEST if len(values) and state["time"] - state["heard"][index] > state["timeout"] else SOUND
        )
    for value in values:
        if not np.isfinite(value):
            return BAD_REQUEST
    copy(values, kept)
    state["heard"][index] = state["time"]
    return SOUND
