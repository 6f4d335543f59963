"""Publishes what the simulated robot senses, and where it truly is."""

from builtin_interfaces.msg import Time
from geometry_msgs.msg import (
    TwistStamped,
)
from nav_msgs.msg import Odometry
from sensor_msgs.msg import FluidPressure, Imu, JointState
from tf2_msgs.msg import TFMessage

from bathypod.recording.messages import sensor_messages, truth_messages
from bathypod.signals import Sensors
from bathypod.sim.simulator import RootState
from bathypod_msgs.msg import Air, FootForces, Pressures
from bathypod_nodes.kinds import KINDS
from bathypod_nodes.robot_node import RELIABLE, RobotNode


class SensorTopics:
    def __init__(self, node: RobotNode) -> None:
        robot = self._robot = node.robot
        self._prefix = node.frame_prefix
        floating = not robot.settings.fixed_base
        topics = [
            ("joint_states", JointState, True),
            ("ambient_pressure", FluidPressure, True),
            ("imu/data", Imu, floating),
            ("velocity", TwistStamped, robot.settings.sensors.velocity),
            ("feet/forces", FootForces, floating and robot.legs),
            ("muscles/pressures", Pressures, robot.muscles.names),
            ("muscles/air", Air, robot.muscles.names),
            ("bellows/pressures", Pressures, robot.settings.bellows),
            ("odom", Odometry, True),
            ("/tf", TFMessage, True),
        ]
        self._to = {
            topic: node.create_publisher(kind, topic, RELIABLE) for topic, kind, exists in topics if exists
        }

    def publish_sensors(self, stamp: Time, sensors: Sensors) -> None:
        for topic, message in sensor_messages(KINDS, self._robot, self._prefix, stamp, sensors):
            self._to[topic].publish(message)

    def publish_truth(self, stamp: Time, root: RootState) -> None:
        for topic, message in truth_messages(KINDS, self._robot, self._prefix, stamp, root):
            self._to[topic].publish(message)
