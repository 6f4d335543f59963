"""Notices a solenoid that is stuck open, even while its loop hides that by working the other valve.

A loop passes air in proportion to its error, so the errors tell how much has gone in and out. A sound channel cannot
keep taking more air than it gives back, nor the reverse, once that is more than it could hold.
"""

from typing import Annotated, TypedDict

from bathypod.base.compiled import kernel
from bathypod.base.quantities import ATMOSPHERE
from bathypod.base.records import Array, Records, zeros
from bathypod.devices.pressure_loop import FILL, VENT, PressureLoop, open_rate
from bathypod.robot.description import Robot

_SMOOTHING = 0.03
_EXCUSED = 0.25
"""A steady flow of this share of what a stuck valve would pass is put down to small leaks and to the data sheet."""
_WELL_FED = 0.8
"""Over this share of what the supply can fill it to, a channel's fill valve passes too little to be counted."""


class AirBalance(TypedDict):
    """Air is counted in the pascals that it would add to the channel at its standing volume."""

    loop: PressureLoop
    ripple: float
    ambient: float
    fillable: float
    room: float  # The surplus that is allowed, for each pascal of absolute pressure.
    error: float  # Smoothed.
    full_at: float  # The pressure when the vent's surplus began.
    surplus: Annotated[Array, 2]  # What the valves `FILL` and `VENT` have each passed, beyond the other.


def build_balances(robot: Robot) -> Records[AirBalance]:
    """Returns a record for each valve. Its room is for all the air that it can hold, and for what late readings add."""
    valves, settings = robot.valves.specs, robot.settings
    balances = zeros(AirBalance, len(valves))
    balances["loop"], balances["ripple"] = valves["loop"], valves["ripple"]
    balances["ambient"], balances["fillable"] = ATMOSPHERE + settings.seabed_pressure, robot.valves.fillable
    late = (settings.sensors.delay + valves["delay"]) / valves["fill_lag"].clip(max=valves["vent_lag"])
    balances["room"] = valves["most_volume"] / valves["volume"] + late
    return balances


@kernel
def count_air(balance: AirBalance, command: float, pressure: float, dt: float) -> tuple[bool, bool]:
    """Enters one tick, and returns whether air is being lost, and whether it is being gained."""
    loop, surplus = balance["loop"], balance["surplus"]
    balance["error"] += (command - pressure - balance["error"]) * dt / (dt + _SMOOTHING)
    way = FILL if balance["error"] > 0 else VENT
    wanted = loop["shares"][way] * max(abs(balance["error"]) - balance["ripple"], 0.0) / loop["period"]
    passed = min(wanted, open_rate(loop, way, pressure))
    for each, other in ((FILL, VENT), (VENT, FILL)):
        net = (passed if each == way else -passed) - _EXCUSED * open_rate(loop, other, pressure)
        surplus[each] = max(surplus[each] + dt * net, 0.0)
    if command == 0 or pressure > _WELL_FED * balance["fillable"]:
        surplus[FILL] = 0.0
    if surplus[VENT] == 0:
        balance["full_at"] = pressure
    room, ambient = balance["room"], balance["ambient"]
    return surplus[FILL] > room * (ambient + pressure), surplus[VENT] > room * (ambient + balance["full_at"])
