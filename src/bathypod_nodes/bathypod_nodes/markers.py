"""Draws what RViz shows. It neither listens nor draws until one of its topics has a subscriber."""

import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property, partial
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseWithCovarianceStamped, Quaternion, TransformStamped
from nav_msgs.msg import Odometry
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription
from std_msgs.msg import Header, String
from tf2_msgs.msg import TFMessage
from visualization_msgs.msg import MarkerArray

from bathypod.base.errors import InputError
from bathypod.base.records import Array
from bathypod.base.vectors import quaternion_rotation
from bathypod.devices import signals
from bathypod.messages.reading import array_of, seconds
from bathypod.views.markers.latest import named_numbers
from bathypod.views.markers.picture import LAYERS, Picture
from bathypod.views.markers.pieces import WORLD
from bathypod.views.markers.robot_layers import ChainReport
from bathypod_msgs.msg import Stability
from bathypod_nodes.marker_topic import MarkerTopic
from bathypod_nodes.robot_node import LATCHED, RobotNode

_AUDIENCE_PERIOD = 0.5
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


class MarkerNode(RobotNode):
    """Takes the messages that have come since its last picture, and then draws the next."""

    keeps_time = False

    def __init__(self) -> None:
        super().__init__("markers")
        self._period = 1 / self.parameter("rate", 10.0, "Pictures in a second, at most.", (1.0, 60.0))
        self._live = self.parameter("live", False, "Whether values age by the wall clock, and not by stamps.")
        self._has_seabed = self.parameter("has_seabed", True, "Whether odom counts from the file's seabed.")
        layers = {name: self.create_publisher(MarkerArray, f"markers/{name}", 1) for name in LAYERS}
        self._layers = {name: MarkerTopic(publisher, self.frame_prefix) for name, publisher in layers.items()}
        self._description = self.create_publisher(String, "markers/description", LATCHED)
        self._watchable = [*layers.values(), self._description]
        self.advertise("/tf_static")
        self._listening: list[Subscription] = []
        self._newest: dict[tuple[str, ...], Any] = {}
        """Each sender's newest message waits here for the next picture."""
        self._standing_on = ""
        self.pace = self._pace

    @cached_property
    def _picture(self) -> Picture:
        picture = Picture(self.robot, self._live, self._has_seabed)
        self._description.publish(String(data=picture.urdf))
        return picture

    def _pace(self) -> tuple[tuple[()], float]:
        now, watched = time.monotonic(), any(topic.get_subscription_count() for topic in self._watchable)
        if self._listening and watched:
            self._draw(self._picture)
        elif watched:
            for topic, (_, names) in _TOPICS.items():  # Being best effort, it holds up no publisher.
                qos = QoSProfile(depth=_PARTS_KEPT if names else 1, reliability=ReliabilityPolicy.BEST_EFFORT)
                self._listening.append(self.listen(topic, partial(self._take, topic), qos))
        elif self._listening:
            while self._listening:
                self.destroy_subscription(self._listening.pop())
            self._newest.clear()
            self._picture.clear()
        return (), now + (self._period if watched else _AUDIENCE_PERIOD)

    def _take(self, topic: str, message: Any) -> None:
        """Only sensors keep time. A stale verdict, for one, has the monitor's own clock."""
        names = _TOPICS[topic][1]
        sender = topic, *(getattr(message, names) if names else ())
        self._newest[sender] = message
        if (names or topic == "odom") and self._picture.latest.follow(sender, seconds(message.header.stamp)):
            self._picture.world.reset()  # Time has gone back, which also resets RViz.
            self._standing_on = ""
            for layer in self._layers.values():
                layer.repeat_soon()

    def _draw(self, picture: Picture) -> None:
        latest = picture.latest
        latest.now = time.monotonic() if self._live else latest.stamped_time
        for (topic, *_), message in self._newest.items():
            with suppress(InputError):  # The controllers report an IMU that cannot be placed.
                given = self.imu_mounts.at_root(message) if topic == "imu/data" else message
                latest.put(topic, _TOPICS[topic][0](given))
        self._newest.clear()
        # RViz's fixed frame is a leaf that moves to another parent, so it never splits the tree.
        if (frame := picture.ground_frame(self.frame_prefix)) != self._standing_on:
            leaf = TransformStamped(header=Header(frame_id=frame), child_frame_id=self.frame_prefix + WORLD)
            self.send([("/tf_static", TFMessage(transforms=[leaf]))])
            self._standing_on = frame
        picture.robot.pose()
        for name, draw in picture.layers.items():
            if self._layers[name].watched:
                self._layers[name].show(draw())
