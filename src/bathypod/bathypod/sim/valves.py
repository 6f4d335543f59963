"""The air in each channel, the regulators that let it in and out, and their supply.

A channel is a hose and its muscles. Its pressure follows from the air that it holds and from their volume. Its
regulator passes the flow that would close on the command with the file's lag, as far as its bore allows. That
measures at its own end of the hose, so the hose's friction slows it too.
"""

import math
from typing import NamedTuple, TypedDict

import numpy as np

from bathypod.base.compiled import inlined, kernel
from bathypod.base.quantities import ATMOSPHERE
from bathypod.base.records import Array, Records, from_settings, zeros
from bathypod.devices.signals import CONTROL_PERIOD
from bathypod.fluid.air import HOLE_RATIO, flow, hose_flow, hose_friction, stored_air, stored_pressure
from bathypod.muscle.laws import Muscle, enclosed_volume
from bathypod.robot.description import Robot
from bathypod.robot.valves import ValveSpec, measures_against_air, supply_pressure, valve_table

_NUDGE = 100.0
"""Pa, for finding how a slack muscle swells."""
_HALVINGS = 14


class Channel(TypedDict):
    spec: ValveSpec
    is_soft: bool  # It collapses before its pressure falls under the water's.
    leak: float  # A conductance.
    volume: float
    swelling: float  # Its derivative by pressure.
    held: float  # Its air, or NaN for as much as its pressure takes.
    wide_open: float  # 1 while its bore or its supply limits its filling.


class Supply(TypedDict):
    pressure: float  # Absolute, behind its regulator.
    volume: float  # Of the tank or the receiver, or infinite.
    content: float
    full: float
    inflow: float  # The most.
    line_linear: float  # With line_quadratic: the friction of a tether that brings the air.
    line_quadratic: float
    swell: float  # The waves' part of the water's pressure.
    against_air: bool  # Whether the regulators miss that.
    used: float  # All that the valves have drawn.
    released: float  # All that has been vented, or has leaked.
    since: float  # Seconds, from the newest commands.


class Air(NamedTuple):
    channels: Records[Channel]
    supply: Records[Supply]
    commands: Array
    """A row for each tick that a hose may delay them, the newest first. With NaN, the pressure is held as it is."""
    pressures: Array
    """Of each muscle channel, and then of each bellows."""


def build_air(robot: Robot) -> Air:
    """At the file's pressures."""
    specs, given, muscles = valve_table(robot), robot.settings.valves, robot.muscles
    channels = zeros(Channel, len(specs))
    channels["spec"], channels["held"], channels["is_soft"][: len(muscles.pressures)] = specs, np.nan, True
    pressure = supply_pressure(robot) + ATMOSPHERE
    volume = given.tank.volume if given.tank else given.receiver if given.supply_flow else math.inf
    linear = quadratic = 0.0
    if (
        tether := robot.settings.tether
    ) and tether.bore:  # Half of its air is on the robot's side of its friction.
        volume = given.receiver + math.pi / 8 * tether.bore**2 * tether.length
        linear, quadratic = hose_friction(tether.length, tether.bore)
    full = stored_air(given.tank.pressure + ATMOSPHERE if given.tank else pressure, volume)
    supply = from_settings(
        Supply,
        None,
        pressure=pressure,
        volume=volume,
        content=full,
        full=full,
        inflow=given.supply_flow or (math.inf if linear else 0.0),
        line_linear=linear,
        line_quadratic=quadratic,
        against_air=measures_against_air(robot.settings),
    )
    ticks = 1 + math.ceil(specs["delay"].max(initial=0.0) / CONTROL_PERIOD)
    pressures = np.r_[muscles.pressures, np.zeros(len(specs) - len(muscles.pressures))]
    return Air(channels, supply, np.full((ticks, len(specs)), np.nan), pressures)


@kernel
def store_pressure(supply: Supply) -> float:
    """Absolute, in the tank or the receiver."""
    return (
        stored_pressure(supply["content"], supply["volume"])
        if supply["volume"] < math.inf
        else supply["pressure"]
    )


@kernel
def move_air(air: Air, muscles: Records[Muscle], lengths: Array, ambient: float, dt: float) -> None:
    """Find each pressure at these `lengths`, and then let air flow for `dt`."""
    supply, pressures, drawn = air.supply[0], air.pressures, 0.0
    for channel in air.channels:
        channel["volume"], channel["swelling"] = channel["spec"]["dead_volume"], 0.0
    for index, muscle in enumerate(muscles):
        channel, pressure = air.channels[muscle["channel"]], pressures[muscle["channel"]]
        volume = enclosed_volume(muscle, lengths[index], pressure)
        channel["volume"] += volume
        channel["swelling"] += (
            max(enclosed_volume(muscle, lengths[index], pressure + _NUDGE) - volume, 0.0) / _NUDGE
        )
    feed = min(supply["pressure"], store_pressure(supply))
    for index, channel in enumerate(air.channels):
        ticks_late = math.ceil((channel["spec"]["delay"] - supply["since"] - dt / 2) / CONTROL_PERIOD)
        command, pressure = air.commands[max(ticks_late, 0), index], pressures[index]
        fitting = (pressure + ambient) * channel["volume"] / ATMOSPHERE
        if math.isnan(channel["held"]) or (math.isnan(command) and not channel["leak"]):
            channel["held"] = fitting
        # One step of Newton's method follows a pressure that moves this little. The air itself is counted exactly.
        capacity = (channel["volume"] + (pressure + ambient) * channel["swelling"]) / ATMOSPHERE
        pressure += (channel["held"] - fitting) / capacity
        lost = 0.0
        if channel["leak"] and pressure > 0:
            excess = capacity * pressure
            lost = excess * _closed(
                dt, excess / flow(channel["leak"], HOLE_RATIO, pressure + ambient, ambient)
            )
            pressure -= lost / capacity
        command = max(command - missed_pressure(supply), 0.0) if command > 0 else command
        passed = _regulate(channel, command, pressure, capacity, feed, ambient, dt)
        channel["held"] += passed - lost
        pressure += passed / capacity
        pressures[index] = max(pressure, 0.0) if channel["is_soft"] else pressure
        drawn += max(passed, 0.0)
        supply["released"] += lost + max(-passed, 0.0)
    supply["used"], supply["since"] = supply["used"] + drawn, supply["since"] + dt
    inflow = supply["inflow"]
    if supply["line_linear"]:
        squares = max(supply["pressure"] ** 2 - feed**2, 0.0)
        inflow = min(inflow, hose_flow(supply["line_linear"], supply["line_quadratic"], squares))
    supply["content"] = min(supply["content"] - drawn + dt * inflow, supply["full"])


@inlined
def missed_pressure(supply: Supply) -> float:
    """By how much the regulators read too high."""
    return supply["swell"] if supply["against_air"] else 0.0


@inlined
def _regulate(
    channel: Channel, command: float, pressure: float, capacity: float, feed: float, ambient: float, dt: float
) -> float:
    """The air that its valve lets in."""
    spec, inside, channel["wide_open"] = channel["spec"], pressure + ambient, 0.0
    excess = abs(command - pressure) - (spec["deadband"] if command != 0 else 0.0)  # Zero opens the vent.
    if not excess > 0:
        return 0.0
    way, lag = (1.0, spec["fill_lag"]) if command > pressure else (-1.0, spec["vent_lag"])
    # Below the water's pressure, as a bellows may be, it is a pump that draws.
    beyond = feed if way > 0 else ambient if command >= 0 else 0.0
    # With no hose it would pass `unhindered`, and it passes nothing once its own end is at the command.
    unhindered, squares = capacity * excess * _closed(dt, lag) / dt, excess * (2 * inside + way * excess)
    wanted = hose_flow(spec["hose_linear"] + squares / unhindered, spec["hose_quadratic"], squares)
    low, high = 0.0, wanted
    if _through_valve(spec, way, inside, beyond, wanted) < wanted:
        for _ in range(_HALVINGS):
            middle = (low + high) / 2
            low, high = (
                (middle, high)
                if _through_valve(spec, way, inside, beyond, middle) > middle
                else (low, middle)
            )
        high = min(high, _through_valve(spec, way, inside, beyond, low))
    passed = min(dt * high, capacity * max(way * (beyond - inside), 0.0))
    channel["wide_open"] = way > 0 and passed < dt * wanted
    return way * passed


@kernel
def _through_valve(spec: ValveSpec, way: float, inside: float, beyond: float, in_hose: float) -> float:
    """What it passes wide open, while this flow is `in_hose`."""
    outlet = math.sqrt(
        max(inside**2 + way * in_hose * (spec["hose_linear"] + spec["hose_quadratic"] * in_hose), 1.0)
    )
    if way > 0:
        return flow(spec["fill_conductance"], spec["critical_ratio"], beyond, outlet)
    return flow(spec["vent_conductance"], spec["critical_ratio"], outlet, beyond)


@kernel
def _closed(dt: float, lag: float) -> float:
    """1 - exp(-dt / lag), to third order and never above 1."""
    x = dt / lag
    return 1 - 1 / (1 + x * (1 + x * (1 / 2 + x / 6)))
