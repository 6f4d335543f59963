"""Makes one tick's `Sensors` from drivers that each send their own part, at their own rate."""

import math
from collections.abc import Sequence

import numpy as np

from bathypod.control.safety.checks import measured_joints
from bathypod.control.samples import Samples
from bathypod.devices.signals import Imu, Sensors
from bathypod.robot.description import Robot
from bathypod.settings.bellows import CHANNELS

WHOLE = ("",)
"""The one name of a measurement that has no parts."""


class SensorMerger:
    """A lost message is bridged by the last one, for as long as `safety.timeout`."""

    def __init__(self, robot: Robot) -> None:
        joints, self._most_lost = robot.joint_names, robot.settings.safety.max_lost
        fields: dict[str, tuple[str, Sequence[str]]] = {
            "positions": ("joint_states", joints),
            "velocities": ("joint_states", joints),
            "efforts": ("joint_states", joints),
            "imu": ("imu/data", WHOLE),
            "ambient_pressure": ("ambient_pressure", WHOLE),
            "velocity": ("velocity", "xyz"),
            "foot_forces": ("feet/forces", [leg.foot for leg in robot.legs]),
            "muscle_pressures": ("muscles/pressures", robot.muscles.channel_names),
            "bellows_pressures": ("bellows/pressures", CHANNELS if robot.settings.bellows else ()),
            "air": ("muscles/air", WHOLE),
            "tank_pressure": ("tank_pressure", WHOLE),
        }
        self.samples = {
            field: Samples(topic, robot.settings.safety.timeout) for field, (topic, _) in fields.items()
        }
        """By the field of `Sensors`."""
        self._names = {field: names for field, (_, names) in fields.items()}
        self._needed = {field: self._names[field] for field in ("muscle_pressures", "bellows_pressures")}
        self._needed = {"positions": [joints[joint] for joint in measured_joints(robot)], **self._needed}

    def read(self, now: float) -> Sensors:
        sensors = Sensors(now, np.full(len(self._names["positions"]), math.nan))
        for field, samples in self.samples.items():
            if samples.heard and (names := self._names[field]):
                values = samples.newest(names, now)
                if names is not WHOLE:
                    setattr(sensors, field, np.array(values, float))
                elif isinstance(values[0], Imu) or not math.isnan(values[0]):
                    setattr(sensors, field, values[0])
        return sensors

    def staleness(self, now: float) -> str | None:
        """Which measurement that the robot cannot do without is missing, and how."""
        problems = (self.samples[field].staleness(names, now) for field, names in self._needed.items())
        return next(filter(None, problems), None)

    def losses(self) -> str | None:
        """Which sensor loses too many of its messages. The last value bridges each gap, but makes the robot late."""
        needed = {**self._needed, "imu": WHOLE}
        return next(
            filter(None, (self.samples[f].losses(names, self._most_lost) for f, names in needed.items())),
            None,
        )
