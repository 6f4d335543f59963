"""A robot's valves and their supply. The simulator behaves so, and the controller and the gate expect that."""

import numpy as np

from bathypod.base.errors import InputError
from bathypod.base.memo import remembered
from bathypod.base.quantities import ATMOSPHERE
from bathypod.base.records import Array, Indices, Records, zeros
from bathypod.devices.valves import ValveSpec, describe_valve
from bathypod.fluid.air import stored_air, stored_pressure
from bathypod.robot.description import Robot
from bathypod.settings.bellows import CHANNELS
from bathypod.settings.devices import Valve
from bathypod.settings.model import Settings

_SUPPLY_HEAD = 0.5e5
"""Lying down takes less air than filling every channel once, from a supply this far over their ratings."""


def find_valves(robot: Robot, key: str, name: str) -> Indices:
    """Returns the valves of a bellows, a channel, a muscle, a pair or a group, which the file names at `key`."""
    if robot.settings.bellows and name in CHANNELS:
        return np.array([robot.valve_names.index(name)])
    try:
        return robot.muscles.channels_of(name)
    except InputError as error:
        raise robot.settings.error(key, str(error)) from None


def supply_pressure(robot: Robot) -> float:
    """Returns the supply's pressure over the air."""
    return robot.settings.valves.supply or 2 * _highest_pressure(robot)


def measures_against_air(settings: Settings) -> bool:
    """Says whether the regulators miss the changes of the water's pressure."""
    wired = settings.hardware.regulators
    is_blind = bool(wired and wired.reference != "water" and wired.depth != "sensor")
    return settings.valves.reference == "air" if settings.valves.reference else is_blind


def least_supply(robot: Robot) -> float:
    """Returns the supply, over the air, that fills every channel to its rating at this depth."""
    return _highest_pressure(robot) + _SUPPLY_HEAD


def fillable(robot: Robot) -> float:
    """Returns the pressure over the water to which the supply can fill a channel, at the start's depth."""
    return max(supply_pressure(robot) - robot.settings.seabed_pressure, 0.0)


def tank_reserve(robot: Robot) -> float:
    """Returns the pressure over the air at which a tank has just enough left to lie the robot down."""
    tank, valves = robot.settings.valves.tank, valve_table(robot)
    assert tank
    needed = valves["volume"] @ (valves["rating"] + robot.settings.seabed_pressure + ATMOSPHERE) / ATMOSPHERE
    left = stored_air(min(least_supply(robot), supply_pressure(robot)) + ATMOSPHERE, tank.volume)
    return float(max(stored_pressure(left + needed, tank.volume) - ATMOSPHERE, tank.reserve))


def usable_air(robot: Robot) -> float:
    """Returns the normal volume that its tank gives from full to the reserve."""
    tank = robot.settings.valves.tank
    assert tank
    full, left = (stored_air(each + ATMOSPHERE, tank.volume) for each in (tank.pressure, tank_reserve(robot)))
    return full - left


def valve_settings(robot: Robot) -> list[Valve]:
    """Returns what the file says of each valve, in the order of `valve_names`."""
    given: list[Valve] = [robot.settings.valves] * len(robot.valve_names)
    for name, own in robot.settings.valves.channels.items():
        for place in find_valves(robot, f"valves.channels.{name}", name):
            given[place] = own.over(given[place])
    return given


def valve_table(robot: Robot) -> Records[ValveSpec]:
    """Returns each valve's record, in the order of `valve_names`. The table is shared, and so is read-only."""
    settings, valves, muscles = robot.settings, zeros(ValveSpec, len(robot.valve_names)), robot.muscles
    valves["rating"] = _ratings(robot)
    np.add.at(valves["volume"], muscles.records["channel"], muscles.volumes)
    if bellows := settings.bellows:
        valves["dead_volume"][len(muscles.channel_names) :] = np.array(bellows.area) * bellows.rest_length
    supply, ambient = supply_pressure(robot) + ATMOSPHERE, settings.seabed_pressure + ATMOSPHERE
    given = valve_settings(robot)

    def describe() -> Records[ValveSpec]:
        for valve, each in zip(valves, given, strict=True):
            describe_valve(valve, each, supply, ambient)
        valves.flags.writeable = False
        return valves

    return remembered(describe, valves.tobytes(), given, supply, ambient)


def slowest_lags(robot: Robot, way: str) -> Array:
    """Returns each valve's lag as it goes this `way`, "fill" or "vent", if it is twice as slow as the file says."""
    valves = valve_table(robot)
    lateness = valves[f"{way}_response"] + valves["delay"] + robot.settings.sensors.delay
    return 2 * lateness + 1.5 * valves[f"{way}_time"] + 0.03


def _highest_pressure(robot: Robot) -> float:
    """Returns the highest rating at this depth, over the air."""
    return float(max(_ratings(robot), default=0.0) + robot.settings.seabed_pressure)


def _ratings(robot: Robot) -> list[float]:
    bellows = robot.settings.bellows
    return [*robot.muscles.max_pressures, *([bellows.max_pressure] * 3 if bellows else ())]
