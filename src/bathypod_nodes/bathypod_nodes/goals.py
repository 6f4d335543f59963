"""goal_pose and plan, in any frame that tf knows, to the pilot."""

import math
import time
from collections.abc import Sequence
from typing import Any

import numpy as np
from geometry_msgs.msg import Pose, Quaternion
from rclpy.time import Time

from bathypod.control.navigator import NONE, relative
from bathypod.control.pilot import Pilot
from bathypod.errors import InputError
from bathypod.messages.reading import seconds
from bathypod.vectors import quaternion_rotation, roll_pitch_yaw
from bathypod.views.markers.pieces import WORLD
from bathypod_nodes.robot_node import RobotNode

_LOOKUP_PERIOD, _PATIENCE = 0.2, 3.0


class Goals:
    """With a `localiser`, that says where the robot is. Otherwise our estimate does, and never a simulator."""

    def __init__(self, node: RobotNode, pilot: Pilot, localiser: bool) -> None:
        self._node, self._pilot, self._localiser = node, pilot, localiser
        self._root, self._odom = (
            node.frame_prefix + name for name in (node.robot.skeleton.root_link, "odom")
        )
        self._frames: Any = None
        self._frame = ""
        """Of the goal, if that has to be looked up."""
        self._looked_at = self._found_at = -math.inf
        node.listen("goal_pose", lambda goal: self._take(goal.header.frame_id, [goal.pose]))
        node.listen("plan", lambda path: self._take(path.header.frame_id, [each.pose for each in path.poses]))

    def locate(self) -> None:
        """Call at each tick."""
        navigator, now = self._pilot.navigator, time.monotonic()
        if not self._frame or navigator.phase == NONE or now - self._looked_at < _LOOKUP_PERIOD:
            return
        from tf2_ros import TransformException

        self._looked_at = now
        try:
            found = self._frames.lookup_transform(
                self._frame, self._root if self._localiser else self._odom, Time()
            )
            age = self._node.ros_time() - (seconds(found.header.stamp) or math.inf)
            if age > _PATIENCE:
                raise TransformException(f"the transform is {age:.0f} s old")
        except TransformException as error:
            if now - self._found_at > _PATIENCE:
                navigator.cancel()
                self._node.get_logger().error(
                    f"the goal is dropped, since its frame cannot be placed: {error}"
                )
            return
        shift, self._found_at = found.transform.translation, now
        place = shift.x, shift.y, _heading(found.transform.rotation)
        navigator.place(relative(place, self._pilot.place) if self._localiser else place)

    def _take(self, frame: str, poses: Sequence[Pose]) -> None:
        node, pilot, frame = self._node, self._pilot, frame.lstrip("/") or self._odom
        if any(
            each.node_name == "bt_navigator"
            for each in node.get_subscriptions_info_by_topic(node.resolve_topic_name("goal_pose"))
        ):
            return  # Nav2 has it, and will send cmd_vel.
        pilot.navigator.cancel()
        if frame != self._root and frame.removeprefix(node.frame_prefix) in node.robot.skeleton.links:
            raise InputError(
                f"its frame '{frame}' moves with the robot; use {self._root}, or a frame of the world"
            )
        if not poses:
            return
        pilot.go_to(
            np.array([(pose.position.x, pose.position.y) for pose in poses]), _heading(poses[-1].orientation)
        )
        self._frame, self._found_at = "", time.monotonic()
        if frame == self._root:
            pilot.navigator.place(relative((0.0, 0.0, 0.0), pilot.place))
        elif self._localiser or frame not in (self._odom, node.frame_prefix + WORLD):
            self._frame = frame
            pilot.navigator.place(None)
            self._listen_to_frames()

    def _listen_to_frames(self) -> None:
        """Only from the first need, since it takes some of a small computer's time."""
        from tf2_ros import Buffer, TransformListener

        if not self._frames:
            self._frames = Buffer()
            self._listener = TransformListener(self._frames, self._node)


def _heading(turn: Quaternion) -> float:
    """NaN for a quaternion of zeros, which asks for none."""
    size = math.hypot(turn.x, turn.y, turn.z, turn.w)
    if not 0.1 < size < math.inf:
        return math.nan
    return roll_pitch_yaw(quaternion_rotation(turn.x / size, turn.y / size, turn.z / size, turn.w / size))[2]
