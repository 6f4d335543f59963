"""What a file says of each valve and hose. The simulator behaves so, and the controller and the gate expect that."""

import math
from typing import TypedDict

import numpy as np

from bathypod.base.errors import InputError
from bathypod.base.quantities import ATMOSPHERE
from bathypod.base.records import Array, Indices, Records, zeros
from bathypod.fluid.air import (
    SPEED_OF_SOUND,
    conductance_of,
    flow,
    hose_flow,
    hose_friction,
    stored_air,
    stored_pressure,
)
from bathypod.robot.description import Robot
from bathypod.settings.bellows import CHANNELS
from bathypod.settings.devices import USUAL_NOMINAL_FLOW, Valve
from bathypod.settings.model import Settings

_USUAL_STEP = 0.1
"""The share of its rating by which a working channel's pressure is out, for judging how quickly it answers."""
_SUPPLY_HEAD = 0.5e5
"""Lying down takes less air than filling every channel once, from a supply this far over their ratings."""


class ValveSpec(TypedDict):
    fill_lag: float
    vent_lag: float
    deadband: float
    fill_conductance: float
    vent_conductance: float
    critical_ratio: float
    hose_linear: float  # With hose_quadratic: its friction.
    hose_quadratic: float
    delay: float
    dead_volume: float  # Of its hose, and of a bellows.
    volume: float  # With that of its muscles, standing.
    rating: float
    fill_response: float  # The lag of a usual step, with what the hose and the bore add.
    vent_response: float
    fill_time: float  # What the hose and the bore take for the whole rating, at their flow half way.
    vent_time: float


def find_valves(robot: Robot, key: str, name: str) -> Indices:
    """Those of a bellows, a channel, a muscle, a pair or a group, which the file names at `key`."""
    if robot.settings.bellows and name in CHANNELS:
        return np.array([robot.valve_names.index(name)])
    try:
        return robot.muscles.channels_of(name)
    except InputError as error:
        raise robot.settings.error(key, str(error)) from None


def supply_pressure(robot: Robot) -> float:
    """Over the air."""
    return robot.settings.valves.supply or 2 * (
        max(_ratings(robot), default=0.0) + robot.settings.seabed_pressure
    )


def measures_against_air(settings: Settings) -> bool:
    wired = settings.hardware.regulators
    is_blind = bool(wired and wired.reference != "water" and wired.depth != "sensor")
    return settings.valves.reference == "air" if settings.valves.reference else is_blind


def least_supply(robot: Robot) -> float:
    """That fills every channel to its rating at this depth, over the air."""
    return float(max(_ratings(robot), default=0.0) + robot.settings.seabed_pressure + _SUPPLY_HEAD)


def fillable(robot: Robot) -> float:
    """The pressure over the water to which the supply can fill a channel, at the start's depth."""
    return max(supply_pressure(robot) - robot.settings.seabed_pressure, 0.0)


def tank_reserve(robot: Robot) -> float:
    """The pressure over the air at which a tank has just enough left to lie the robot down."""
    tank, valves = robot.settings.valves.tank, valve_table(robot)
    assert tank
    needed = valves["volume"] @ (valves["rating"] + robot.settings.seabed_pressure + ATMOSPHERE) / ATMOSPHERE
    left = stored_air(min(least_supply(robot), supply_pressure(robot)) + ATMOSPHERE, tank.volume)
    return float(max(stored_pressure(left + needed, tank.volume) - ATMOSPHERE, tank.reserve))


def usable_air(robot: Robot) -> float:
    """The normal volume that its tank gives from full to the reserve."""
    tank = robot.settings.valves.tank
    assert tank
    full, left = (stored_air(each + ATMOSPHERE, tank.volume) for each in (tank.pressure, tank_reserve(robot)))
    return full - left


def valve_settings(robot: Robot) -> list[Valve]:
    """In the order of `valve_names`."""
    given: list[Valve] = [robot.settings.valves] * len(robot.valve_names)
    for name, own in robot.settings.valves.channels.items():
        for place in find_valves(robot, f"valves.channels.{name}", name):
            given[place] = own.over(given[place])
    return given


def valve_table(robot: Robot) -> Records[ValveSpec]:
    """In the same order."""
    settings, valves, muscles = robot.settings, zeros(ValveSpec, len(robot.valve_names)), robot.muscles
    valves["rating"] = _ratings(robot)
    np.add.at(valves["volume"], muscles.records["channel"], muscles.volumes)
    if bellows := settings.bellows:
        valves["dead_volume"][len(muscles.channel_names) :] = np.array(bellows.area) * bellows.rest_length
    supply, ambient = supply_pressure(robot) + ATMOSPHERE, settings.seabed_pressure + ATMOSPHERE
    for valve, each in zip(valves, valve_settings(robot), strict=True):
        _describe(valve, each, supply)
        _find_responses(valve, supply, ambient)
    return valves


def slowest_lags(robot: Robot, way: str) -> Array:
    """The lag of each valve as it goes this `way`, "fill" or "vent", if it is twice as slow as the file says."""
    valves = valve_table(robot)
    lateness = valves[f"{way}_response"] + valves["delay"] + robot.settings.sensors.delay
    return 2 * lateness + 1.5 * valves[f"{way}_time"] + 0.03


def _ratings(robot: Robot) -> list[float]:
    bellows = robot.settings.bellows
    return [*robot.muscles.max_pressures, *([bellows.max_pressure] * 3 if bellows else ())]


def _describe(valve: ValveSpec, given: Valve, supply: float) -> None:
    hose = given.hose
    valve["fill_lag"], valve["vent_lag"], valve["deadband"] = given.fill_lag, given.vent_lag, given.deadband
    valve["hose_linear"], valve["hose_quadratic"] = hose_friction(hose.length, hose.bore)
    valve["delay"], valve["critical_ratio"] = hose.length / SPEED_OF_SOUND, given.critical_ratio
    valve["dead_volume"] += math.pi / 4 * hose.bore**2 * hose.length
    valve["volume"] += valve["dead_volume"]
    sheet = given.conductance or conductance_of(
        given.nominal_flow or USUAL_NOMINAL_FLOW, given.critical_ratio
    )
    for_rate = valve["volume"] / (ATMOSPHERE * supply)
    valve["fill_conductance"] = for_rate * given.fill_rate if given.fill_rate else sheet
    valve["vent_conductance"] = (
        for_rate * given.vent_rate if given.vent_rate else given.vent_conductance or sheet
    )


def _find_responses(valve: ValveSpec, supply: float, ambient: float) -> None:
    """The lags of a regulator, its bore and its hose add as the sides of a right angle do, near enough."""
    half = min(valve["rating"], max(supply - ambient, 0.1 * valve["rating"])) / 2
    inside, capacity, step = ambient + half, valve["volume"] / ATMOSPHERE, _USUAL_STEP * valve["rating"]

    def response(lag: float, conductance: float, upstream: float, downstream: float) -> tuple[float, float]:
        by_bore = capacity / flow(conductance, valve["critical_ratio"], upstream, downstream)
        by_hose = [
            capacity / hose_flow(valve["hose_linear"], valve["hose_quadratic"], squares)
            if valve["delay"]
            else 0.0
            for squares in (2 * inside * step, upstream**2 - downstream**2)
        ]
        return max(math.hypot(lag, step * by_hose[0]), step * by_bore), 2 * half * math.hypot(
            by_bore, by_hose[1]
        )

    feeding = max(supply, inside + half)
    valve["fill_response"], valve["fill_time"] = response(
        valve["fill_lag"], valve["fill_conductance"], feeding, inside
    )
    valve["vent_response"], valve["vent_time"] = response(
        valve["vent_lag"], valve["vent_conductance"], inside, ambient
    )
