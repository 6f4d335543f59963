"""Turns one tick's messages into the core's `Sensors`."""

import numpy as np
from geometry_msgs.msg import TwistStamped
from sensor_msgs.msg import Imu

from bathypod.signals import Sensors
from bathypod_nodes.conversions import array_of, by_name, imu_from, seconds
from bathypod_nodes.robot_node import RobotNode
from bathypod_nodes.ticker import JOINT_STATES, Inputs, Source

IMU = Source("imu/data", Imu)
VELOCITY = Source("velocity", TwistStamped)


def read_sensors(node: RobotNode, inputs: Inputs) -> Sensors:
    """A joint that the message leaves out reads NaN."""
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
    )
