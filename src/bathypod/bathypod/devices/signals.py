"""What passes between controllers and a robot, simulated or real. All is in SI units.

Joints are in the order of `robot.joint_names`, and channels in that of `robot.muscles.channel_names`.
"""

from dataclasses import dataclass
from typing import Protocol

from bathypod.base.records import Array

CONTROL_PERIOD = 0.01
"""Seconds from one tick to the next."""


@dataclass(slots=True)
class Imu:
    """An inertial sensor at the root link, as REP 145 has it."""

    orientation: Array
    """(4,): the quaternion x, y, z, w of the root link in the world."""
    angular_velocity: Array
    """(3,) rad/s, in the root link's frame."""
    linear_acceleration: Array
    """(3,) m/s^2, in that frame. It reads +g upwards at rest."""


@dataclass(slots=True)
class Sensors:
    """One tick's measurements. What the robot does not measure is None."""

    time: float
    """s. Only its differences have a meaning on a real robot."""
    positions: Array
    """(joints,) rad, or m for a sliding joint."""
    velocities: Array | None = None
    """(joints,) rad/s."""
    efforts: Array | None = None
    """(joints,) N m, of the motors and the muscles."""
    imu: Imu | None = None
    """A robot that is bolted down has none."""
    ambient_pressure: float | None = None
    """Pa, absolute, at the root link."""
    velocity: Array | None = None
    """(3,) m/s over the ground, in the root link's frame. Only with `sensors.velocity: true`."""
    foot_forces: Array | None = None
    """(feet,) N, upwards."""
    muscle_pressures: Array | None = None
    """(channels,) Pa, relative to the water."""
    bellows_pressures: Array | None = None
    """(3,) Pa, relative to the water."""
    air: float | None = None
    """All that has been used, in normal litres."""
    tank_pressure: float | None = None
    """Pa, as its gauge reads. Only with `valves.tank`."""


@dataclass(slots=True)
class Commands:
    """One tick's orders to the actuators. Give only what you command."""

    positions: Array | None = None
    """(joints,) rad: the targets of motors, or the posture that muscles are to hold."""
    muscle_pressures: Array | None = None
    """(channels,) Pa, relative to the water. From a controller, NaN leaves a channel to follow `positions`."""
    bellows_pressures: Array | None = None
    """(3,) Pa, relative to the water."""
    torques: Array | None = None
    """(joints,) N m, for motors. With `positions` they add to the motors' PD torque, and without they replace it."""


@dataclass(frozen=True)
class Velocity:
    """What the operator asks of a walking robot."""

    forward: float = 0.0
    """m/s."""
    turn: float = 0.0
    """rad/s, positive to the left."""
    sideways: float = 0.0
    """m/s, positive to the left."""


class Controller(Protocol):
    """What a controller of your own must have. It runs at 100 Hz, behind the buckling guard and the safety gate."""

    def reset(self) -> None:
        """Called whenever the robot has stood up and is handed over, before the first `update`."""

    def update(self, sensors: Sensors, command: Velocity) -> Commands:
        """This tick's commands. They apply from the next tick."""
