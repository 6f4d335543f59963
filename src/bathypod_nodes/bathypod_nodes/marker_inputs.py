"""Subscribes to what the marker node draws, for as long as someone watches."""

import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseWithCovarianceStamped, Quaternion
from nav_msgs.msg import Odometry
from rclpy.qos import QoSProfile, ReliabilityPolicy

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
"""A topic whose senders may each give a part keeps enough messages for two of them at 100 Hz."""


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
    """Keeps each sender's newest message for the next picture. Being best effort, it holds up no publisher."""

    def __init__(self, node: RobotNode, latest: Latest, live: bool) -> None:
        self._node, self._latest, self._live = node, latest, live
        self._newest: dict[tuple[str, ...], Any] = {}
        self._jumped, self._subscriptions = False, []
        for topic, (_, names) in _TOPICS.items():
            qos = QoSProfile(depth=_PARTS_KEPT if names else 1, reliability=ReliabilityPolicy.BEST_EFFORT)
            take = partial(self._take, topic)
            self._subscriptions.append(node.create_subscription(message_type(topic), topic, take, qos))

    def close(self) -> None:
        for subscription in self._subscriptions:
            self._node.destroy_subscription(subscription)

    def read(self) -> bool:
        """Pass on what has come. Returns whether time has jumped back."""
        self._latest.now = time.monotonic() if self._live else self._latest.stamped_time
        for (topic, *_), message in self._newest.items():
            with suppress(InputError):  # The controllers report an IMU that cannot be placed.
                given = self._node.imu_mounts.at_root(message) if topic == "imu/data" else message
                self._latest.put(topic, _TOPICS[topic][0](given))
        jumped, self._jumped, self._newest = self._jumped, False, {}
        return jumped

    def _take(self, topic: str, message: Any) -> None:
        names = _TOPICS[topic][1]
        sender = topic, *(getattr(message, names) if names else ())
        self._newest[sender] = message
        # Only sensors keep time. A stale verdict, for one, has the monitor's own clock.
        if names or topic == "odom":
            self._jumped |= self._latest.follow(sender, seconds(message.header.stamp))
