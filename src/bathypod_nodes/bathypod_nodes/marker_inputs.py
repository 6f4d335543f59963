"""The marker node's subscriptions, which exist only while someone watches."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseWithCovarianceStamped, Quaternion
from nav_msgs.msg import Odometry
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription

from bathypod.base.errors import InputError
from bathypod.base.records import Array
from bathypod.base.vectors import quaternion_rotation
from bathypod.devices import signals
from bathypod.messages.reading import array_of, seconds
from bathypod.views.markers.chains import ChainReport
from bathypod.views.markers.latest import Latest, named_numbers
from bathypod_msgs.msg import Stability
from bathypod_nodes.robot_node import RobotNode, message_type

_PARTS_KEPT = 24
"""Of a topic whose senders may each give a part: enough for two of them at 100 Hz."""


def _finite(value: Array) -> dict[str, Array]:
    return {"": value} if np.isfinite(value).all() else {}


def _rotation(turn: Quaternion) -> Array:
    return np.array(quaternion_rotation(turn.x, turn.y, turn.z, turn.w))


def _up(imu: signals.Imu | None) -> dict[str, Array]:
    return {"": np.array(quaternion_rotation(*imu.orientation)[2])} if imu else {}


def _odometry(message: Odometry) -> dict[str, Any]:
    position, rotation = array_of(message.pose.pose.position), _rotation(message.pose.pose.orientation)
    usable = np.isfinite(position + rotation).all()
    return {"": position, "rotation": rotation, "frame": message.header.frame_id} if usable else {}


def _tip(message: PoseWithCovarianceStamped) -> dict[str, Array]:
    pose = message.pose.pose
    return _finite(np.array([array_of(pose.position), _rotation(pose.orientation)[:, 2]]))


def _reports(message: Stability) -> dict[str, ChainReport]:
    return {
        each.name: ChainReport(
            each.verdict, each.margin, each.near_buckling, named_numbers(each.joints, each.mode), each.shape
        )
        for each in message.chains
    }


# How to read it, and for a topic that comes in parts, the field with the names.
_TOPICS: dict[str, tuple[Callable[[Any], Mapping[str, Any]], str]] = {
    "joint_states": (lambda given: named_numbers(given.name, given.position), "name"),
    "muscles/pressures": (lambda given: named_numbers(given.names, given.pascals), "names"),
    "bellows/pressures": (lambda given: named_numbers(given.names, given.pascals), "names"),
    "feet/forces": (lambda given: named_numbers(given.names, given.newtons), "names"),
    "odom": (_odometry, ""),
    "sea": (lambda given: {"time": given.time, "tether": np.array(list(map(array_of, given.tether)))}, ""),
    "imu/data": (_up, ""),
    "stability": (_reports, ""),
    "safety/state": (lambda given: {"state": given.state, "fault": given.fault}, ""),
    "bellows/tip": (_tip, ""),
    "bellows/tip_force": (lambda given: _finite(array_of(given.wrench.force)), ""),
}


class MarkerInputs:
    """They belong to a node that is never spun, and are read once a picture.

    Waking an executor for each of some 700 messages a second would cost far more than the drawing.
    They are best effort, so that they hold up no publisher.
    """

    def __init__(self, node: RobotNode, latest: Latest, live: bool) -> None:
        self._latest, self._live, self._mounts = latest, live, node.imu_mounts
        self._node = Node(f"{node.get_name()}_inputs", enable_rosout=False, start_parameter_services=False)
        self._subscriptions = {}
        for topic, (_, names) in _TOPICS.items():
            qos = QoSProfile(depth=_PARTS_KEPT if names else 1, reliability=ReliabilityPolicy.BEST_EFFORT)
            self._subscriptions[topic] = self._node.create_subscription(
                message_type(topic), topic, lambda _: None, qos
            )

    def close(self) -> None:
        self._node.destroy_node()

    def read(self) -> bool:
        """Take what has come. Returns whether time has jumped back."""
        newest: dict[tuple[str, ...], Any] = {}
        jumped = False
        for topic, subscription in self._subscriptions.items():
            names = _TOPICS[topic][1]
            for message in _waiting(subscription):
                sender = topic, *(getattr(message, names) if names else ())
                newest[sender] = message
                # Only sensors keep time. A stale verdict, for one, has the monitor's own clock.
                if names or topic == "odom":
                    jumped |= self._latest.follow(sender, seconds(message.header.stamp))
        self._latest.now = time.monotonic() if self._live else self._latest.stamped_time
        for (topic, *_), message in newest.items():
            with suppress(InputError):  # The controllers report an IMU that cannot be placed.
                given = self._mounts.at_root(message) if topic == "imu/data" else message
                self._latest.put(topic, _TOPICS[topic][0](given))
        return jumped


def _waiting(subscription: Subscription) -> Iterator[Any]:
    for _ in range(subscription.qos_profile.depth):
        with subscription.handle:
            taken = subscription.handle.take_message(subscription.msg_type, False)
        if taken is None:
            return
        yield taken[0]
