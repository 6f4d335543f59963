"""Names the columns of a recording for people, and writes its samples as CSV under those names."""

import csv
from collections.abc import Mapping
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from bathypod.base.files import whole_file
from bathypod.base.records import Array
from bathypod.devices.signals import SENSORS


class Heading(NamedTuple):
    """A column is shown under this, on the page and in the CSV file."""

    quantity: str
    name: str
    units: tuple[str, ...]
    """A joint has two, unless it is known whether it turns or slides."""

    @property
    def unit(self) -> str:
        return " or ".join(self.units)

    def __str__(self) -> str:
        return f"{self.quantity} {self.name}".strip()


_GROUPS: dict[str, tuple[str, ...]] = {
    "angle": ("position", "rad", "m"),
    "target": ("target", "rad", "m"),
    "rate": ("velocity", "rad/s", "m/s"),
    "torque": ("effort", "N m", "N"),
    "other_angle": ("other position", "rad", "m"),
    "foot_force": ("foot force", "N"),
    "pressure": ("pressure", "Pa"),
    "pressure_command": ("pressure command", "Pa"),
    "reserve": ("reserve", "share"),
    "monitor_margin": ("monitor margin", "N m/rad"),
    "minor": ("minor", "[N m/rad]^k"),
    "tip": ("tip", "m"),
    "tip_force": ("tip force", "N"),
}
_COLUMNS = {
    **{axis: ("body", axis, "m") for axis in "xyz"},
    **{angle: ("tilt", angle, "rad") for angle in ("roll", "pitch")},
    "odom.vx": ("speed", "measured", "m/s"),
    "odom.vy": ("speed", "sideways", "m/s"),
    "odom.wz": ("yaw rate", "measured", "rad/s"),
    "doppler_log.x": ("speed", "log", "m/s"),
    "command.vx": ("speed", "command", "m/s"),
    "command.vy": ("speed", "sideways command", "m/s"),
    "command.wz": ("yaw rate", "command", "rad/s"),
    "ambient_pressure": ("ambient", "pressure", "Pa"),
    "supply_pressure": ("tank", "pressure", "Pa"),
    "air": ("air", "used", "normal litres"),
    "sea.surface": ("surface", "height", "m"),
    **{f"sea.v{axis}": ("flow", axis, "m/s") for axis in "xyz"},
    "tension.robot": ("tension", "at the robot", "N"),
    "tension.greatest": ("tension", "greatest", "N"),
}
OTHER_SENSORS = {
    group: (group.replace("_", " "), sensor.unit)
    for sensor in SENSORS.values()
    if "." in sensor.column and (group := sensor.column.partition(".")[0]) not in _GROUPS
}
"""A sensor that has no place of its own in a report is shown as it is declared."""


def heading_of(column: str, slides: Mapping[str | None, bool]) -> Heading | None:
    """Return its heading, if it is shown. `slides` says which joints do."""
    group, _, name = column.partition(".")
    if column in _COLUMNS:
        quantity, name, *units = _COLUMNS[column]
    elif known := _GROUPS.get(group) or OTHER_SENSORS.get(group):
        quantity, *units = known
    else:
        return None
    slide = slides.get(name.partition(" in /")[0]) if len(units) > 1 else None
    return Heading(quantity, name, tuple(units) if slide is None else (units[slide],))


class SampleTable:
    """Has a row for each time and a column for each signal. Rows go to `spool` first, since the columns come late."""

    def __init__(self, spool: IO[str]) -> None:
        self._spool, self._headings = spool, dict[Heading, None]()

    def add(self, times: Array, columns: Mapping[Heading, Array]) -> None:
        self._headings |= dict.fromkeys(columns)
        blank = np.full(len(times), np.nan)
        rows = np.column_stack([times, *(columns.get(heading, blank) for heading in self._headings)])
        for row in rows[~np.isnan(rows[:, 1:]).all(axis=1)].tolist():
            self._spool.write(",".join(map(repr, row)).replace("nan", "") + "\n")

    def save(self, path: Path) -> None:
        """A heading starts with a word of ours, so that no name from a bag can be a spreadsheet's formula."""
        self._spool.seek(0)
        headings = [_inert(f"{heading} ({heading.unit})") for heading in self._headings]
        with whole_file(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, quoting=csv.QUOTE_ALL, lineterminator="\n").writerow(["time (s)", *headings])
            for line in self._spool:
                file.write(line.rstrip("\n") + "," * (len(headings) - line.count(",")) + "\n")


def _inert(heading: str) -> str:
    """A spreadsheet that expects semicolons would start a new cell after one, or after a line break."""
    return "".join(letter if letter.isprintable() and letter != ";" else " " for letter in heading)
