"""The loop by which a small board holds a pressure with a fill and a vent solenoid.

The board reads the channel's sensor every `SAMPLE_TIME`, and once in a period opens one valve for a time. It needs
only a record of constants, six numbers of memory, and the four operations of arithmetic.
"""

from typing import Annotated, TypedDict

from bathypod.base.compiled import inlined
from bathypod.base.records import Array

FILL, VENT = range(2)
RATE_STEPS = 8
SAMPLE_TIME = 0.002
_MOST_UNANSWERED = 0.1
"""The loop adds this share of the rating while its reading never changes, and then fills no more until it does."""


class PressureLoop(TypedDict):
    """These are the constants of one channel's loop. Each array has a row for `FILL` and one for `VENT`."""

    period: float
    latency: float  # From a coil's current to the change of pressure at the sensor.
    least_pulse: float
    band: float  # The error that is left alone.
    rating: float
    shares: Annotated[Array, 2]  # Of the error, that one period removes.
    rates: Annotated[Array, 2, RATE_STEPS]  # In Pa/s while open, at equal steps of pressure up to the rating.


class LoopMemory(TypedDict):
    """The loop keeps this between readings. The last two are positive for filling."""

    reading: float  # The last.
    lowest: float  # With highest: of this period's readings.
    highest: float
    unanswered: float  # What it has filled since the reading last changed, in Pa.
    owed: float  # The sum of the pulses that were too short to give, in s.
    unseen: float  # What the last pulse will add after its period is over, in Pa.


@inlined
def take_reading(memory: LoopMemory, reading: float) -> None:
    """Notes one reading of the sensor."""
    memory["unanswered"] = memory["unanswered"] if reading == memory["reading"] else 0.0
    memory["reading"] = reading
    memory["lowest"], memory["highest"] = min(memory["lowest"], reading), max(memory["highest"], reading)


@inlined
def next_pulse(loop: PressureLoop, memory: LoopMemory, command: float) -> float:
    """Ends a period, and returns for how many seconds to open the fill valve, or the vent valve if that is negative.

    The error is that of the period's nearest reading. So the loop ignores a vibration that is too quick for it, which
    its late pulses would otherwise feed. A pulse removes a share of that error, and so the pressure follows with a
    lag, as a regulator's does. Pulses that would be too short are saved up until they make a least one.
    A command of zero holds the vent open. A sensor that is stuck or dead shuts the fill valve.
    """
    nearest = min(max(command, memory["lowest"]), memory["highest"])
    error, least = command - nearest - memory["unseen"], loop["least_pulse"]
    way, sign = (FILL, 1.0) if error > loop["band"] else (VENT, -1.0)
    rate = open_rate(loop, way, nearest)
    width, owed = loop["shares"][way] * abs(error) / rate, 0.0
    if command == 0 and way == VENT:
        width = loop["period"]
    elif not abs(error) > loop["band"]:
        width = 0.0
    elif width < least:
        owed = max(sign * memory["owed"], 0.0) + width
        width = least if owed >= least else 0.0
        owed -= width
    elif width > loop["period"] - least:  # The valve could not shut for so short a time.
        width = loop["period"]
    if way == FILL:
        width = 0.0 if memory["unanswered"] > _MOST_UNANSWERED * loop["rating"] else width
        memory["unanswered"] += rate * width
    elif command == 0:
        memory["unanswered"] = 0.0
    late = max(width + loop["latency"] - loop["period"], 0.0) if command else 0.0
    memory["owed"], memory["unseen"] = sign * owed, sign * rate * late
    memory["lowest"] = memory["highest"] = memory["reading"]
    return sign * width


@inlined
def open_rate(loop: PressureLoop, way: int, pressure: float) -> float:
    """Returns how fast one valve moves the pressure while it is open, in Pa/s."""
    return loop["rates"][way, int(min(max(RATE_STEPS * pressure / loop["rating"], 0), RATE_STEPS - 1))]
