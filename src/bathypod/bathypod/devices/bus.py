"""One tick's signals as arrays that stay in place, so that kernels can pass them on without Python."""

import math
from typing import NamedTuple, TypedDict

import numpy as np

from bathypod.base.errors import InputError
from bathypod.base.records import Array, Array3, Array4, Mask, Records, split_row, zeros
from bathypod.devices.signals import Commands, Imu, Sensors
from bathypod.robot.description import Robot

POSITIONS, TORQUES, MUSCLES, BELLOWS = range(4)
"""The kinds of command."""


class BodySensors(TypedDict):
    time: float
    orientation: Array4
    angular_velocity: Array3
    linear_acceleration: Array3
    velocity: Array3
    ambient_pressure: float
    air: float
    tank_pressure: float


class SensorArrays(NamedTuple):
    """`Sensors`, with NaN for what is not measured. All are views of `values`."""

    values: Array
    body: Records[BodySensors]
    positions: Array
    velocities: Array
    efforts: Array
    foot_forces: Array
    pressures: Array
    """Of the muscles' channels, and then of the bellows."""
    channels: int

    def load(self, sensors: Sensors) -> None:
        values, imu = self.values, sensors.imu
        values.fill(math.nan)
        values[0], self.positions[:] = sensors.time, sensors.positions
        if imu:
            values[1:5], values[5:8], values[8:11] = (
                imu.orientation,
                imu.angular_velocity,
                imu.linear_acceleration,
            )
        for place, given in (
            (values[11:14], sensors.velocity),
            (values[14:15], sensors.ambient_pressure),
            (values[15:16], sensors.air),
            (values[16:17], sensors.tank_pressure),
            (self.velocities, sensors.velocities),
            (self.efforts, sensors.efforts),
            (self.foot_forces, sensors.foot_forces),
            (self.pressures[: self.channels], sensors.muscle_pressures),
            (self.pressures[self.channels :], sensors.bellows_pressures),
        ):
            if given is not None:
                place[:] = given

    def read(self) -> Sensors:
        """A copy."""
        head = self.values[:17].copy()
        time, turned, *_, ambient, air, tank = head.tolist()
        return Sensors(
            time,
            self.positions.copy(),
            _measured(self.velocities),
            _measured(self.efforts),
            None if math.isnan(turned) else Imu(head[1:5], head[5:8], head[8:11]),
            None if math.isnan(ambient) else ambient,
            _measured(head[11:14]),
            _measured(self.foot_forces),
            _measured(self.pressures[: self.channels]),
            _measured(self.pressures[self.channels :]),
            None if math.isnan(air) else air,
            None if math.isnan(tank) else tank,
        )


class CommandArrays(NamedTuple):
    """`Commands`. An array counts only if its kind is `given`."""

    given: Mask
    positions: Array
    torques: Array
    muscle_pressures: Array
    bellows_pressures: Array
    pressures: Array
    """The last two together."""

    def load(self, commands: Commands) -> None:
        kinds = commands.positions, commands.torques, commands.muscle_pressures, commands.bellows_pressures
        for kind, values in enumerate(kinds):
            self.given[kind] = values is not None
            if values is not None:
                self[1 + kind][:] = values

    def read(self) -> Commands:
        """A copy."""
        positions, torques, muscles, bellows = (
            values.copy() if given else None
            for given, values in zip(self.given.tolist(), self[1:5], strict=True)
        )
        return Commands(positions, muscles, bellows, torques)


class Status(TypedDict):
    """What the safety gate is doing, and the operator's command as far as that counts now."""

    active: bool
    driving: bool  # On its way up, or active.
    stopped: bool
    venting: bool
    lying: bool  # Or on its way down.
    in_charge: bool  # Whether it sends commands.
    has_been_active: bool
    alarm: bool  # Whether this tick needs more than passing the requests on.
    dt: float  # Since the gate's last tick.
    command: Array3  # Forward, sideways and turn.
    turn_owed: float  # The angle that the gait has been told to turn, and has yet to make.


class Estimate(TypedDict):
    """Of the root link's motion, by the odometry."""

    position: Array3
    orientation: Array4
    roll: float
    pitch: float
    yaw: float
    velocity: Array3  # In the world's axes.
    spin: Array3  # In its own.
    speed: Array3  # Along its heading and the slope, and to the left of that.
    surge: float  # The RMS swing of the water's pressure, as a height of water.
    disoriented: bool  # Whether the IMU's orientation has been set aside.


class Bus(NamedTuple):
    sensors: SensorArrays
    requests: CommandArrays
    """From the controllers to the gate."""
    commands: CommandArrays
    """From the gate to the actuators."""
    status: Records[Status]
    estimate: Records[Estimate]


def build_bus(robot: Robot) -> Bus:
    joints, channels = len(robot.joint_names), len(robot.muscles.channel_names)
    feet = 0 if robot.settings.fixed_base else len(robot.legs)
    row = split_row(BodySensors, joints, joints, joints, feet, len(robot.valve_names))
    row[0].fill(math.nan)
    return Bus(
        SensorArrays._make((*row, channels)),
        command_arrays(robot),
        command_arrays(robot),
        zeros(Status),
        zeros(Estimate),
    )


def command_arrays(robot: Robot) -> CommandArrays:
    pressures, channels = np.zeros(len(robot.valve_names)), len(robot.muscles.channel_names)
    return CommandArrays(
        np.zeros(4, bool),
        robot.stand.copy(),
        0 * robot.stand,
        pressures[:channels],
        pressures[channels:],
        pressures,
    )


def check_commands(robot: Robot, commands: Commands) -> None:
    """Refuse what a user's code gives that does not fit the robot."""
    if not isinstance(commands, Commands):
        raise InputError(
            f"expected Commands, such as Commands(positions=...), but got {type(commands).__name__}"
        )
    joints, channels = len(robot.joint_names), len(robot.muscles.channel_names)
    sizes = {
        "positions": (joints, "joints"),
        "torques": (joints if robot.settings.motors else 0, "motors"),
        "muscle_pressures": (channels, "channels"),
        "bellows_pressures": (3 if robot.settings.bellows else 0, "bellows"),
    }
    for field, (size, what) in sizes.items():
        if isinstance(values := getattr(commands, field), dict):
            raise InputError(
                f"Commands.{field} takes an array, in the order of the robot's {what}, not a dict"
            )
        if values is None:
            continue
        array = values if isinstance(values, np.ndarray) else np.array(values, object)
        if array.shape != (size,):
            raise InputError(f"Commands.{field} has the shape {array.shape}, and the robot has {size} {what}")
        for value in () if array.dtype.kind in "fiu" else array.tolist():
            if isinstance(value, str | bytes | complex) or not (
                hasattr(value, "__float__") and np.ndim(value) == 0
            ):
                raise InputError(f"Commands.{field} takes numbers, not {value!r:.40}")


def _measured(values: Array) -> Array | None:
    return values.copy() if not all(map(math.isnan, values.flat)) else None
