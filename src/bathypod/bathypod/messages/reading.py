"""From messages to the core's signals. Joints and channels are matched by name."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from bathypod.base.errors import InputError
from bathypod.base.quantities import ATMOSPHERE
from bathypod.base.records import Array
from bathypod.control.sensor_merger import WHOLE, SensorMerger
from bathypod.devices.signals import Commands
from bathypod.messages.imu import ImuMounts
from bathypod.messages.topics import Orders
from bathypod.robot.description import Robot
from bathypod.settings.bellows import CHANNELS


def nanoseconds(stamp: Any) -> int:
    return stamp.sec * 10**9 + stamp.nanosec


def seconds(stamp: Any) -> float:
    return stamp.sec + stamp.nanosec / 1e9


def array_of(vector: Any) -> Array:
    return np.array([vector.x, vector.y, vector.z])


def take_sensor(merger: SensorMerger, mounts: ImuMounts, topic: str, message: Any, now: float) -> None:
    samples, stamp = merger.samples, seconds(message.header.stamp) or None
    match topic:
        case "joint_states":
            samples["positions"].take(stamp, message.name, message.position, now)
            for field, values in (("velocities", message.velocity), ("efforts", message.effort)):
                if len(values) == len(message.name):
                    samples[field].take(stamp, message.name, values, now)
        case "imu/data":
            samples["imu"].take(stamp, WHOLE, [(imu := mounts.at_root(message)) or math.nan], now)
            if not imu and math.isfinite(message.orientation.w):
                raise InputError(
                    "imu/data gives no orientation: it needs a filter, such as imu_filter_madgwick, "
                    "between the driver and imu/data"
                )
        case "ambient_pressure":
            samples["ambient_pressure"].take(stamp, WHOLE, [message.fluid_pressure], now)
        case "tank_pressure":
            samples["tank_pressure"].take(stamp, WHOLE, [message.fluid_pressure - ATMOSPHERE], now)
        case "velocity":
            samples["velocity"].take(stamp, "xyz", mounts.velocity_at_root(message), now)
        case "feet/forces":
            samples["foot_forces"].take(stamp, message.names, message.newtons, now)
        case "muscles/pressures":
            samples["muscle_pressures"].take(stamp, message.names, message.pascals, now)
        case "bellows/pressures":
            samples["bellows_pressures"].take(stamp, message.names, message.pascals, now)
        case "muscles/air":
            samples["air"].take(stamp, WHOLE, [message.normal_litres], now)


def read_orders(robot: Robot, topics: Orders, messages: Mapping[str, Any]) -> Commands:
    """From whichever of these topics have a message. A name that one leaves out is NaN."""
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
        commands.bellows_pressures = by_name(CHANNELS, message.names, message.pascals)
    return commands


def by_name(wanted: Sequence[str], names: Sequence[str], values: Sequence[float]) -> Array:
    given = dict(zip(names, values, strict=False))
    return np.array([given.get(name, math.nan) for name in wanted], dtype=float)
