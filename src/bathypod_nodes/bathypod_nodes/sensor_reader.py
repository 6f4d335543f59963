"""Turns one tick's messages into the core's `Sensors`."""

from collections.abc import Sequence

import numpy as np
from geometry_msgs.msg import TwistStamped
from sensor_msgs.msg import Imu

from bathypod.robot.description import Robot
from bathypod.settings.bellows import CHANNELS
from bathypod.signals import Sensors
from bathypod.vectors import Array
from bathypod_msgs.msg import Pressures
from bathypod_nodes.conversions import array_of, by_name, imu_from, seconds
from bathypod_nodes.robot_node import RobotNode
from bathypod_nodes.ticker import JOINT_STATES, Inputs, Source

IMU = Source("imu/data", Imu)
VELOCITY = Source("velocity", TwistStamped)
MUSCLES = Source("muscles/pressures", Pressures)
BELLOWS = Source("bellows/pressures", Pressures)


def fitted(robot: Robot, *sensors: Source) -> list[Source]:
    """Those of these sensors that the robot has."""
    settings = robot.settings
    has = {
        IMU: not settings.fixed_base,
        VELOCITY: settings.sensors.velocity,
        MUSCLES: robot.muscles.names,
        BELLOWS: settings.bellows,
    }
    return [sensor for sensor in sensors if has[sensor]]


def read_pressures(inputs: Inputs, source: Source, channels: Sequence[str]) -> Array | None:
    message = inputs.get(source.topic)
    return None if message is None else by_name(channels, message.names, message.pascals)


def read_sensors(node: RobotNode, inputs: Inputs) -> Sensors:
    """A joint or a channel that its message leaves out reads NaN."""
    joints, names = inputs[JOINT_STATES], node.robot.joint_names
    if joints.position and not joints.name:
        node.get_logger().error("joint_states has no names, so its joints cannot be matched", once=True)
    velocities = by_name(names, joints.name, joints.velocity)
    return Sensors(
        seconds(joints.header.stamp),
        positions=by_name(names, joints.name, joints.position),
        velocities=velocities if np.isfinite(velocities).any() else None,
        imu=imu_from(inputs[IMU.topic]) if IMU.topic in inputs else None,
        velocity=array_of(inputs[VELOCITY.topic].twist.linear) if VELOCITY.topic in inputs else None,
        muscle_pressures=read_pressures(inputs, MUSCLES, node.robot.muscles.channel_names),
        bellows_pressures=read_pressures(inputs, BELLOWS, CHANNELS),
    )
