"""What the safety gate demands of its sensors and of the controllers' requests."""

import math
from typing import TypedDict

import numpy as np

from bathypod.base.compiled import bind, kernel
from bathypod.base.problems import Problem
from bathypod.base.records import Array, Array3, Records, from_rows, from_values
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
from bathypod.devices.declaration import Sensor
from bathypod.devices.signals import CONTROL_PERIOD, SENSORS
from bathypod.devices.valves import VALVE_KINDS
from bathypod.robot.description import Robot

_ARMING_SHARE = 0.5
"""It arms with at most this share of the losses that would stop it, so that one late tick does not stop it at once."""
_FALLEN_TICKS, _LOW_AIR_TICKS = 4, 10
"""A tilt or a low tank must last for more than these, since one wild reading is no reason to stop."""
_REQUESTS = ("joint_targets", "muscles/pressure_requests", "bellows/pressure_requests")
SOUND, STOOD_STILL, LOST_TICKS, BAD_READING, TILTED, LOW_AIR, BAD_REQUEST, NO_REQUEST = range(8)


class Bounds(TypedDict):
    """One value on the bus must lie within these, as its sensor's `Demand` has it."""

    place: int
    least: float
    most: float
    waived: bool  # Until it has been heard.


class CheckState(TypedDict):
    """The checks keep their limits and their last finding here."""

    timeout: float
    max_lost: float
    least_cosine: float  # Of its tilt.
    time: float  # Of the last tick, or NaN.
    gap: float  # Since the one before.
    lost: float
    cosine: float  # NaN until an IMU has been heard.
    tilted_ticks: int
    reserve: float  # Of its tank, or NaN.
    low_ticks: int
    heard: Array3  # When each of the `_REQUESTS` last came.
    finding: int
    culprit: int  # Which of the `Bounds`, or of the requests.


def assumed_valves(robot: Robot) -> Problem | None:
    """Says why a real rig must not arm, if its file leaves the speed of a valve to the simulator's defaults."""
    for name, valve in zip(robot.valve_names, robot.valves.given, strict=True):
        kind = VALVE_KINDS[valve.kind]
        measured = kind.measured_with_water if robot.valves.has_water else kind.measured
        if missing := [f"valves.{key}" for key in measured if key not in valve.given_keys]:
            return Problem(
                "assumed_valves",
                f"the robot's file gives no {' or '.join(missing)} for {name}, and the guard and the gate rest on "
                "them; take them from the data sheet, or measure them with `bathypod fit`",
            )
    return None


class Checks:
    """Its `stage` finds the first thing that is wrong with a tick's readings and requests."""

    def __init__(self, robot: Robot, bus: Bus) -> None:
        safety, self._robot, self._sensors = robot.settings.safety, robot, bus.sensors
        self._can_fall = bool(robot.legs) and not robot.settings.fixed_base
        self.state = from_values(
            CheckState,
            timeout=safety.timeout,
            max_lost=safety.max_lost if robot.joint_names else math.inf,
            least_cosine=-1.0 if robot.settings.fixed_base else math.cos(min(safety.max_tilt, math.pi)),
            reserve=robot.valves.tank_reserve if robot.valve_names else math.nan,
            cosine=math.nan,
            time=math.nan,
            heard=-math.inf,
        )
        self.latest = command_arrays(robot)
        """The last sound request of each kind."""
        self._checked = [(sensor, part) for sensor in SENSORS.values() for part in sensor.demanded(robot)]
        self.bounds = from_rows(Bounds, (self._bounds(*each) for each in self._checked))
        self.stage = Stage(bind(_check, self.state, self.bounds, self.latest, bus))

    @property
    def misses_falls(self) -> bool:
        """Says whether it is a walker whose IMU has never been heard."""
        return self._can_fall and math.isnan(self.state["cosine"].item())

    @property
    def out_of_air(self) -> bool:
        """Says whether the tank is down to its reserve."""
        return self.state["finding"].item() == LOW_AIR

    def problem(self, outside: Problem | None) -> Problem | None:
        """Says what is wrong at this tick. One from `outside` comes before what may follow from it."""
        state = self.state[0]
        finding, index = state["finding"], state["culprit"]
        if finding == STOOD_STILL:
            return Problem("gate_stalled", f"safety_gate itself stood still for {state['gap']:.2f} s")
        if finding == LOST_TICKS:
            cause = "the computer or its network cannot keep up"
            return Problem("lost_ticks", f"{state['lost']:.0%} of the ticks are lost: {cause}")
        if outside or finding == SOUND:
            return outside
        if finding == BAD_READING:
            return self._reading_problem(*self._checked[index])
        if finding == TILTED:
            tilt = math.acos(state["cosine"])
            return Problem("fell", f"it has fallen over: it is tilted {tilt:.2f} rad from upright")
        if finding == LOW_AIR:
            return Problem("low_air", f"the tank is down to its reserve of {state['reserve'] / 1e5:.3g} bar")
        if finding == NO_REQUEST:
            return Problem("stale_request", f"{_REQUESTS[index]} is stale")
        return Problem("unsound_request", f"{_REQUESTS[index]} has a value that is missing or not finite")

    def _bounds(self, sensor: Sensor, part: int) -> tuple[int, float, float, bool]:
        assert sensor.demand
        places = self._sensors.places(sensor.name)
        least, most = (np.broadcast_to(each, places.shape) for each in sensor.demand.bounds(self._robot))
        return places[part], least[part], most[part], sensor.demand.waived(self._robot)

    def _reading_problem(self, sensor: Sensor, part: int) -> Problem:
        topic, values = sensor.topic.name, self._sensors.reading(sensor.name)
        name, value = sensor.parts(self._robot)[part], values.item(part)
        if math.isfinite(value) and sensor.demand and sensor.demand.unsound:
            return sensor.demand.unsound(name, value)
        if math.isfinite(value):
            return Problem(
                "unsound_sensor", f"{topic} gives {value:.3g} for {name or 'it'}, which cannot be true"
            )
        if sensor.name == "orientation" and self.misses_falls:
            return Problem(
                "no_imu",
                f"{topic} has not been heard, so it could not notice a fall; "
                "if the robot has no IMU, set safety.require_imu to false in its file",
            )
        if sensor.shape.axes or (sensor.optional and np.isnan(values).all()):
            return Problem("stale_sensor", f"{topic} is stale or not finite")
        return Problem("stale_sensor", f"{topic} has no finite value for {name}")


@kernel
def _check(states: Records[CheckState], bounds: Records[Bounds], latest: CommandArrays, bus: Bus) -> bool:
    """Finds the first thing that is wrong, and raises the alarm for it."""
    state, status, time = states[0], bus.status[0], bus.sensors.body[0]["time"]
    state["gap"], state["time"] = 0.0 if np.isnan(state["time"]) else time - state["time"], time
    status["dt"] = clamp(state["gap"], 0.0, 5 * CONTROL_PERIOD)
    if 0 < state["gap"] <= state["timeout"]:
        state["lost"] = lost_share(state["lost"], state["gap"])
    sensed, asked = _check_sensors(state, bounds, bus.sensors, status["driving"]), (SOUND, 0)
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
    state: CheckState, bounds: Records[Bounds], sensors: SensorArrays, driving: bool
) -> tuple[int, int]:
    """A robot that is not `driving` is given no ticks of grace, so that one found tilted never arms."""
    body = sensors.body[0]
    x, y, _, _ = body["orientation"]
    if not np.isnan(x):
        state["cosine"] = max(1 - 2 * (x * x + y * y), -1.0)
        state["tilted_ticks"] = state["tilted_ticks"] + 1 if state["cosine"] < state["least_cosine"] else 0
    state["low_ticks"] = state["low_ticks"] + 1 if body["tank_pressure"] < state["reserve"] else 0
    culprit = -1
    for index, each in enumerate(bounds):
        value = sensors.values[each["place"]]
        each["waived"] &= np.isnan(value)
        if culprit < 0 and not (
            each["waived"] or (np.isfinite(value) and each["least"] <= value <= each["most"])
        ):
            culprit = index
    if culprit >= 0:
        return BAD_READING, culprit
    if state["tilted_ticks"] > (_FALLEN_TICKS if driving else 0):
        return TILTED, 0
    return LOW_AIR if state["low_ticks"] > (_LOW_AIR_TICKS if driving else 0) else SOUND, 0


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
    """Keeps one of the `_REQUESTS` if it is sound. One that is not `given` has not come since the last tick."""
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
