"""Publishes an estimate of the bellows' tip."""

from builtin_interfaces.msg import Time
from geometry_msgs.msg import (
    PoseWithCovarianceStamped,
    WrenchStamped,
)
from tf2_msgs.msg import TFMessage

from bathypod.control.bellows_estimator import Tip
from bathypod.recording.control_messages import tip_messages
from bathypod_msgs.msg import ContactForce
from bathypod_nodes.kinds import KINDS
from bathypod_nodes.robot_node import RELIABLE, RobotNode


class BellowsTopics:
    def __init__(self, node: RobotNode) -> None:
        self._prefix = node.frame_prefix
        topics = {
            "bellows/tip": PoseWithCovarianceStamped,
            "bellows/tip_force": WrenchStamped,
            "bellows/contact": ContactForce,
            "/tf": TFMessage,
        }
        self._to = {topic: node.create_publisher(kind, topic, RELIABLE) for topic, kind in topics.items()}

    def publish(self, stamp: Time, tip: Tip, with_frame: bool) -> None:
        """TF takes each stamp only once, so a repeated answer goes without its frame."""
        for topic, message in tip_messages(KINDS, self._prefix, stamp, tip, with_frame):
            self._to[topic].publish(message)
