"""Publishes what the simulated robot senses, and where it truly is."""

import numpy as np
from builtin_interfaces.msg import Time
from geometry_msgs.msg import (
    Point,
    Pose,
    PoseWithCovariance,
    Quaternion,
    Transform,
    TransformStamped,
    Twist,
    TwistStamped,
    TwistWithCovariance,
    Vector3,
)
from nav_msgs.msg import Odometry
from sensor_msgs.msg import FluidPressure, Imu, JointState
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage

from bathypod.settings.bellows import CHANNELS
from bathypod.signals import Sensors
from bathypod.sim.simulator import RootState
from bathypod.vectors import quaternion_rotation
from bathypod_msgs.msg import Air, FootForces, Pressures
from bathypod_nodes.conversions import imu_message, joint_state, xyz
from bathypod_nodes.robot_node import RELIABLE, RobotNode


class SensorTopics:
    def __init__(self, node: RobotNode) -> None:
        robot = self._robot = node.robot
        self._base, self._odom = node.frame_prefix + robot.skeleton.root_link, node.frame_prefix + "odom"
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
        """joint_states goes last, as it starts the controllers' tick."""
        header = Header(stamp=stamp, frame_id=self._base)
        self._to["ambient_pressure"].publish(
            FluidPressure(header=header, fluid_pressure=sensors.ambient_pressure)
        )
        if sensors.imu is not None:
            self._to["imu/data"].publish(imu_message(header, sensors.imu))
        if sensors.velocity is not None:
            twist = Twist(linear=Vector3(**xyz(sensors.velocity)))
            self._to["velocity"].publish(TwistStamped(header=header, twist=twist))
        if sensors.foot_forces is not None:
            feet = [leg.foot for leg in self._robot.legs]
            self._to["feet/forces"].publish(
                FootForces(header=header, names=feet, newtons=sensors.foot_forces.tolist())
            )
        for topic, names, pressures in (
            ("muscles/pressures", self._robot.muscles.channel_names, sensors.muscle_pressures),
            ("bellows/pressures", CHANNELS, sensors.bellows_pressures),
        ):
            if pressures is not None:
                self._to[topic].publish(
                    Pressures(header=header, names=list(names), pascals=pressures.tolist())
                )
        if sensors.muscle_pressures is not None:
            self._to["muscles/air"].publish(Air(header=header, normal_litres=sensors.air))
        arrays = {"position": sensors.positions, "velocity": sensors.velocities, "effort": sensors.efforts}
        self._to["joint_states"].publish(joint_state(stamp, self._robot.joint_names, **arrays))

    def publish_truth(self, stamp: Time, root: RootState) -> None:
        header, orientation = Header(stamp=stamp, frame_id=self._odom), Quaternion(**xyz(root.orientation))
        rotation = np.array(quaternion_rotation(*root.orientation))
        twist = Twist(
            linear=Vector3(**xyz(root.velocity @ rotation)), angular=Vector3(**xyz(root.spin @ rotation))
        )
        pose = PoseWithCovariance(pose=Pose(position=Point(**xyz(root.position)), orientation=orientation))
        self._to["odom"].publish(
            Odometry(
                header=header, child_frame_id=self._base, pose=pose, twist=TwistWithCovariance(twist=twist)
            )
        )
        transform = Transform(translation=Vector3(**xyz(root.position)), rotation=orientation)
        self._to["/tf"].publish(
            TFMessage(
                transforms=[TransformStamped(header=header, child_frame_id=self._base, transform=transform)]
            )
        )
