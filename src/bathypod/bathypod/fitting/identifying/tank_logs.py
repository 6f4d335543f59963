"""Reads the logs of a body that sinks or rises, and tables of towing force."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.ndimage import median_filter

from bathypod.base.errors import InputError
from bathypod.base.records import Array
from bathypod.fitting.identifying.findings import Findings
from bathypod.fitting.table import WILD, Column, OneTable, Table, are_few, left_out, read_tables, rising_times
from bathypod.robot.description import Robot
from bathypod.views.extent import standing_extent

_DROP = (
    Column("time", "s", ("t", "timestamp", "seconds", "date time", "elapsed", "elapsed time")),
    Column("depth", "m", required=False),
    Column(
        "pressure", "Pa", ("p", "ambient pressure", "absolute pressure"), required=False, has_any_zero=True
    ),
    Column("z", "m", ("height", "altitude"), required=False),
)
_TOW = (
    Column("speed", "m/s", ("velocity", "v", "u", "tow speed")),
    Column("force", "N", ("drag", "f", "resistance")),
)
_OUR_HEADINGS = {b"time,x,y,z,roll,pitch,": "time:s,-,-,z:m"}
"""What `bathypod drop --csv` writes is in SI units, and does not say so."""
_LEAST_MOVING, _LEAST_SPEEDS = 15, 3
_CLEAR = 1.0
"""How far short of the bottom or the surface a log is cut, in the body's heights."""


@dataclass(frozen=True)
class Drop:
    """The log of a body that was let go from rest."""

    source: str
    times: Array
    travel: Array
    """How far it has gone the way that its wet weight takes it, from any start."""


@dataclass(frozen=True)
class Tow:
    """A table of force against speed, from the slowest."""

    source: str
    axis: int
    speeds: Array
    forces: Array
    """The forces that resist it, less the `zero`."""
    zero: float = 0.0
    """What the load cell read at rest."""
    signs: Array | float = 1.0
    """The sign with which an offset of the load cell shows in each force."""


def _tables(
    data: Sequence[OneTable], columns: Sequence[Column], headings: str | None
) -> Iterator[tuple[int, Table]]:
    """Yield each sheet of each log, with the log's number."""
    for number, log in enumerate(data):
        own = None
        with suppress(OSError, TypeError), Path(log).open("rb") as file:  # type: ignore[arg-type]
            own = _OUR_HEADINGS.get(file.read(22))
        for table in read_tables(log, columns, headings or own):
            yield number, replace(table, source=f"table {number + 1}") if hasattr(log, "items") else table


def read_drops(data: Sequence[OneTable], robot: Robot, headings: str | None, found: Findings) -> list[Drop]:
    """Read a drop from each sheet, without its spikes and the approach to the bottom or the surface."""
    drops = []
    for _, table in _tables(data, _DROP, headings):
        times, travel = rising_times(table), np.sign(robot.wet_weight) * _depths(table, robot)
        smooth = median_filter(travel, 5, mode="nearest")
        noise = 1.48 * np.median(np.abs(np.diff(travel, 2))) / math.sqrt(6) if len(travel) > 2 else 0.0
        step = np.quantile(np.abs(np.diff(smooth, prepend=smooth[0])), 0.9)
        wild, gone = np.abs(travel - smooth) > 8 * noise + 3 * step, smooth - smooth[0]
        wild &= are_few(wild)
        if -gone.min() > gone.max():
            ought = "sink" if robot.wet_weight > 0 else "rise"
            raise InputError(
                f"{table.source}: the body goes the wrong way: with the file's wet weight of {robot.wet_weight:.3g} N "
                f"it would {ought}. Check that weight, and that a depth grows downwards"
            )
        end = int(np.argmax(gone >= gone.max() - 3 * noise))
        if len(times) - end > 4:
            extent = standing_extent(robot)
            clear = min(_CLEAR * (extent.high - extent.low)[2], gone.max() / 4)
            end = int(np.argmax(gone > gone.max() - clear))
        kept = ~wild & (np.arange(len(times)) <= end)
        if (gone[kept] > 20 * noise).sum() < _LEAST_MOVING:
            raise InputError(
                f"{table.source}: it needs at least {_LEAST_MOVING} samples of the body on its way"
            )
        drops.append(Drop(table.source, times[kept] - times[0], travel[kept] - smooth[0]))
        found.left_out.extend(table.left_out + left_out(table.places[wild], WILD))
        found.left_out.extend(left_out(table.places[end + 5 :], "it is at or near the end of its way"))
    return drops


def _depths(table: Table, robot: Robot) -> Array:
    settings, columns = robot.settings, table.columns
    if not columns.keys() - {"time"}:
        raise InputError(
            f"{table.source}: beside the time it needs a depth, a pressure or a z, as in 'depth (m)'"
        )
    if "depth" in columns or "z" in columns:
        return columns["depth"] if "depth" in columns else -columns["z"]
    return columns["pressure"] / (settings.water.density * settings.gravity)


def read_tows(
    data: Sequence[OneTable], axes: Sequence[int], headings: str | None, found: Findings
) -> list[Tow]:
    """Read a tow from each sheet. Either way along its axis counts alike, and rows at rest give the zero."""
    tows = []
    for number, table in _tables(data, _TOW, headings):
        speeds, readings = table.columns["speed"], table.columns["force"]
        zero = float(np.median(readings[speeds == 0])) if (speeds == 0).any() else 0.0
        order = np.argsort(np.abs(speeds))[(speeds == 0).sum() :]
        speeds, readings = speeds[order], readings[order] - zero
        if len(np.unique(np.abs(speeds))) < _LEAST_SPEEDS:
            raise InputError(f"{table.source}: it needs at least {_LEAST_SPEEDS} different speeds")
        # A load cell may count either way, or give only the size.
        fits = [
            (np.polyfit(ways * speeds**2, readings, 1), ways)
            for ways in (np.sign(speeds), np.sign(speeds) ** 2)
        ]
        line, ways = min(fits, key=lambda each: np.std(np.polyval(each[0], each[1] * speeds**2) - readings))
        signs = np.copysign(1.0, line[0]) * ways
        axis = axes[number % len(axes)]
        tows.append(Tow(table.source, axis, np.abs(speeds), signs * readings, zero, signs))
        found.left_out.extend(table.left_out)
    return tows
