"""The operator's ways to stop the robot by a topic."""

import math
from collections.abc import Callable

from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from std_msgs.msg import Bool

from bathypod_nodes.robot_node import RELIABLE, RobotNode


class StopButton:
    """`true` on the topic `estop`, from anyone. Even a bag is heeded, since a stop moves nothing."""

    def __init__(self, node: RobotNode, stop: Callable[[], object]) -> None:
        self._stop, self._last = stop, False
        # Only best effort matches a publisher of either kind, and only a reliable one loses nothing.
        self._subscriptions = [
            Node.create_subscription(node, Bool, "estop", self._hear, qos)
            for qos in (RELIABLE, qos_profile_sensor_data)
        ]

    @property
    def is_pressed(self) -> bool:
        """Until `false` comes, or its publisher has gone."""
        self._last = self._last and any(each.get_publisher_count() for each in self._subscriptions)
        return self._last

    def _hear(self, message: Bool) -> None:
        self._last = message.data
        if message.data:
            self._stop()


class Deadman:
    """It ages by the ticks' own time, so that a simulation's pace makes no difference."""

    def __init__(self, node: RobotNode, period: float) -> None:
        self._period, self._held_at = period, -math.inf
        self._news: list[bool] = []
        node.listen("deadman", lambda held: self._news.append(held.data), node.sensor_qos)

    def problem(self, now: float) -> str | None:
        """Once in each tick. A release counts however short it was."""
        if self._news:
            self._held_at = now if all(self._news) else -math.inf
            self._news.clear()
        return None if 0 <= now - self._held_at <= self._period else "the deadman is not held"
