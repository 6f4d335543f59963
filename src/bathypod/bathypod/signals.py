"""What passes between controllers and a robot, simulated or real. Joints are in the order of the skeleton.

These are made a hundred times a second, so they are not frozen; treat them as if they were.
"""

from dataclasses import dataclass
from typing import Protocol

from bathypod.vectors import Array

CONTROL_PERIOD = 0.01
"""Seconds from one tick to the next."""


@dataclass(slots=True)
class Imu:
    """An inertial sensor at the root link, as REP 145 has it."""

    orientation: Array
    """The quaternion x, y, z, w of the root link in the world."""
    angular_velocity: Array
    linear_acceleration: Array
    """Reads +g upwards at rest."""


@dataclass(slots=True)
class Sensors:
    """One tick's measurements. What a robot does not measure is None."""

    time: float
    positions: Array
    velocities: Array | None = None
    efforts: Array | None = None
    imu: Imu | None = None
    ambient_pressure: float | None = None
    """Absolute, at the root link."""
    velocity: Array | None = None
    """Over the ground, in the root link's frame, as from a Doppler log."""
    foot_forces: Array | None = None
    """Into the ground, one for each foot."""
    muscle_pressures: Array | None = None
    """Relative to the water, one for each channel."""
    bellows_pressures: Array | None = None
    air: float | None = None
    """All that has been used, in normal litres."""


@dataclass(slots=True)
class Commands:
    """One tick's orders to the actuators. None leaves those actuators as they were."""

    positions: Array | None = None
    muscle_pressures: Array | None = None
    """Relative to the water, one for each channel."""
    bellows_pressures: Array | None = None


@dataclass(frozen=True)
class Velocity:
    """What the user asks of a walking robot."""

    forward: float = 0.0
    """m/s."""
    turn: float = 0.0
    """rad/s, positive to the left."""


class Plant(Protocol):
    """A robot, as a control loop sees it."""

    def sense(self) -> Sensors:
        """The measurements at the present tick."""
        ...

    def advance(self, commands: Commands) -> None:
        """Go on to the next tick, from which `commands` apply."""
        ...
