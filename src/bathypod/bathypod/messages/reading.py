"""From messages to the core's signals. Joints and channels are matched by name."""

import math
from collections.abc import Mapping, Sequence
from operator import attrgetter
from typing import Any

import numpy as np

from bathypod.base.errors import InputError
from bathypod.base.records import Array
from bathypod.control.sensor_merger import SensorMerger
from bathypod.devices.declaration import SCALAR, Sensor
from bathypod.devices.signals import IMU_DATA, Commands
from bathypod.messages.imu import ImuMounts, has_orientation
from bathypod.messages.topics import SENSORS_ON, Orders
from bathypod.robot.description import Robot


def nanoseconds(stamp: Any) -> int:
    """Returns the time of a stamp, exactly."""
    return stamp.sec * 10**9 + stamp.nanosec


def seconds(stamp: Any) -> float:
    """Returns the time of a stamp."""
    return stamp.sec + stamp.nanosec / 1e9


def array_of(vector: Any) -> Array:
    """Returns the x, y and z of a vector or a point."""
    return np.array([vector.x, vector.y, vector.z])


def reading_in(message: Any, sensor: Sensor) -> tuple[Sequence[str], Sequence[float]]:
    """Returns the names and the values that a message holds for a sensor, in the axes of the message's own frame."""
    held = attrgetter(sensor.path)(message)
    if sensor.shape.has:
        names, values = getattr(message, sensor.topic.names), held
    else:
        names = sensor.shape.axes
        values = [held] if sensor.shape is SCALAR else [getattr(held, axis) for axis in names]
    return names, [value - sensor.offset for value in values] if sensor.offset else values


def readings(mounts: ImuMounts, topic: str, message: Any) -> list[tuple[Sensor, Sequence[str], Any]]:
    """Returns each sensor in a message, with the names and the values of its reading at the root link."""
    first, *others = sensors = SENSORS_ON[topic]
    if topic == IMU_DATA.name:
        if (imu := mounts.at_root(message)) is None:
            return [(each, each.shape.axes, [math.nan] * len(each.shape.axes)) for each in sensors]
        return [(each, each.shape.axes, getattr(imu, each.name).tolist()) for each in sensors]
    if first.name == "velocity":
        velocity, deviation = mounts.log_at_root(message)
        stated = [(each, each.shape.axes, [deviation]) for each in others if math.isfinite(deviation)]
        return [(first, first.shape.axes, velocity.tolist()), *stated]
    if first.topic.frame and (frame := message.header.frame_id) and not frame.endswith(first.topic.frame):
        return [(first, first.shape.axes, [math.nan] * len(first.shape.axes))]
    extras = [(each, *reading_in(message, each)) for each in others]
    return [(first, *reading_in(message, first)), *(each for each in extras if len(each[1]) == len(each[2]))]


def take_sensor(merger: SensorMerger, mounts: ImuMounts, topic: str, message: Any, now: float) -> None:
    """Gives the merger a message that has come at the time `now`. One that cannot be read raises an InputError."""
    stamp = seconds(message.header.stamp) or None
    for sensor, names, values in readings(mounts, topic, message):
        merger.samples[sensor.name].take(stamp, names, values, now)
    if topic == IMU_DATA.name and math.isfinite(message.orientation.w) and not has_orientation(message):
        raise InputError(
            "imu/data gives no orientation: it needs a filter, such as imu_filter_madgwick, "
            "between the driver and imu/data"
        )


def read_orders(robot: Robot, topics: Orders, messages: Mapping[str, Any]) -> Commands:
    """Returns the commands on whichever of these topics have a message. A name that one leaves out is NaN."""
    commands, joints = Commands(), robot.joint_names
    if (message := messages.get(topics.joints)) is not None:
        has_torques = len(message.effort) and robot.settings.motors and robot.settings.controller.plugin
        if has_torques:
            commands.torques = by_name(joints, message.name, message.effort)
        if len(message.position) or not has_torques:
            commands.positions = by_name(joints, message.name, message.position)
    if (message := messages.get(topics.muscles)) is not None:
        commands.muscle_pressures = by_name(robot.muscles.channel_names, message.names, message.pascals)
    if (message := messages.get(topics.bellows)) is not None:
        commands.bellows_pressures = by_name(robot.bellows_names, message.names, message.pascals)
    return commands


def by_name(wanted: Sequence[str], names: Sequence[str], values: Sequence[float]) -> Array:
    """Returns the value of each name that is `wanted`, or NaN."""
    if len(names) == len(values) and tuple(names) == tuple(wanted):
        return np.array(values, float)
    given = dict(zip(names, values, strict=False))
    return np.array([given.get(name, math.nan) for name in wanted], dtype=float)
