"""Publishes an estimate of the bellows' tip."""

import numpy as np
from builtin_interfaces.msg import Time
from geometry_msgs.msg import (
    Point,
    Pose,
    PoseWithCovariance,
    PoseWithCovarianceStamped,
    Quaternion,
    Transform,
    TransformStamped,
    Vector3,
    Wrench,
    WrenchStamped,
)
from scipy.spatial.transform import Rotation
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage

from bathypod.control.bellows_estimator import Tip
from bathypod.settings.bellows import BASE_FRAME, TIP_FRAME
from bathypod_msgs.msg import ContactForce
from bathypod_nodes.conversions import xyz
from bathypod_nodes.robot_node import RELIABLE, RobotNode


class BellowsTopics:
    def __init__(self, node: RobotNode) -> None:
        self._base, self._tip = node.frame_prefix + BASE_FRAME, node.frame_prefix + TIP_FRAME
        self._poses = node.create_publisher(PoseWithCovarianceStamped, "bellows/tip", RELIABLE)
        self._wrenches = node.create_publisher(WrenchStamped, "bellows/tip_force", RELIABLE)
        self._contacts = node.create_publisher(ContactForce, "bellows/contact", RELIABLE)
        self._frames = node.create_publisher(TFMessage, "/tf", RELIABLE)

    def publish(self, stamp: Time, tip: Tip, with_frame: bool) -> None:
        """TF takes each stamp only once, so a repeated answer goes without its frame."""
        header = Header(stamp=stamp, frame_id=self._base)
        orientation = Quaternion(**xyz(Rotation.from_matrix(tip.rotation).as_quat(canonical=True)))
        pose = Pose(position=Point(**xyz(tip.position)), orientation=orientation)
        uncertain = PoseWithCovariance(pose=pose, covariance=tip.covariance.ravel())
        self._poses.publish(PoseWithCovarianceStamped(header=header, pose=uncertain))
        if with_frame:
            transform = Transform(translation=Vector3(**xyz(tip.position)), rotation=orientation)
            frame = TransformStamped(header=header, child_frame_id=self._tip, transform=transform)
            self._frames.publish(TFMessage(transforms=[frame]))
        if contact := tip.contact:
            force = Vector3(**xyz(contact.force))
            torque = Vector3(**xyz(np.cross(tip.position, contact.force)))
            self._wrenches.publish(WrenchStamped(header=header, wrench=Wrench(force=force, torque=torque)))
            self._contacts.publish(
                ContactForce(
                    header=header,
                    force=force,
                    covariance=contact.covariance.ravel(),
                    sideways_deviation=contact.sideways_deviation,
                )
            )
