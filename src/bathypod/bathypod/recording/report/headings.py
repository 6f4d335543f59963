"""Names the columns of a recording for people, on the page and in its CSV file."""

from collections.abc import Mapping
from typing import NamedTuple

from bathypod.devices.signals import SENSORS


class Heading(NamedTuple):
    quantity: str
    name: str
    unit: str

    def __str__(self) -> str:
        return f"{self.quantity} {self.name}".strip()


_GROUPS = {
    "angle": ("position", "rad or m"),
    "target": ("target", "rad or m"),
    "rate": ("velocity", "rad/s or m/s"),
    "torque": ("effort", "N m or N"),
    "other_angle": ("other position", "rad or m"),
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
    **{axis: Heading("body", axis, "m") for axis in "xyz"},
    **{angle: Heading("tilt", angle, "rad") for angle in ("roll", "pitch")},
    "odom.vx": Heading("speed", "measured", "m/s"),
    "odom.vy": Heading("speed", "sideways", "m/s"),
    "odom.wz": Heading("yaw rate", "measured", "rad/s"),
    "doppler_log.x": Heading("speed", "log", "m/s"),
    "command.vx": Heading("speed", "command", "m/s"),
    "command.vy": Heading("speed", "sideways command", "m/s"),
    "command.wz": Heading("yaw rate", "command", "rad/s"),
    "ambient_pressure": Heading("ambient", "pressure", "Pa"),
    "supply_pressure": Heading("tank", "pressure", "Pa"),
    "air": Heading("air", "used", "normal litres"),
    "sea.surface": Heading("surface", "height", "m"),
    **{f"sea.v{axis}": Heading("flow", axis, "m/s") for axis in "xyz"},
    "tension.robot": Heading("tension", "at the robot", "N"),
    "tension.greatest": Heading("tension", "greatest", "N"),
}
OTHER_SENSORS = {
    group: (group.replace("_", " "), sensor.unit)
    for sensor in SENSORS.values()
    if "." in sensor.column and (group := sensor.column.partition(".")[0]) not in _GROUPS
}
"""A sensor that has no place of its own in a report is shown as it is declared."""


def heading_of(column: str, slides: Mapping[str | None, bool]) -> Heading | None:
    """Return its heading, if it is shown. A joint has both units, unless it is known whether it `slides`."""
    group, _, name = column.partition(".")
    if column in _COLUMNS or not (known := _GROUPS.get(group) or OTHER_SENSORS.get(group)):
        return _COLUMNS.get(column)
    (quantity, unit), slide = known, slides.get(name.partition(" in /")[0])
    return Heading(
        quantity, name, unit.split(" or ")[slide] if " or " in unit and slide is not None else unit
    )
