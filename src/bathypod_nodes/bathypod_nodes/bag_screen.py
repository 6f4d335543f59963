"""Keeps what `ros2 bag play` sends from a real robot's nodes.

A replayed message is the very same bytes as a live one, and rclpy does not say who sent it. But DDS delivers only
from publishers that it has found, so a message is live if none of its topic's publishers belongs to a player.

A player may have any name. It is known by the events that it offers, which only rosbag2's player does.
"""

import math
import time
from collections import deque
from enum import Enum, auto
from typing import Any

from rclpy.node import Node
from rclpy.subscription import Subscription
from rclpy.topic_endpoint_info import TopicEndpointInfo

_PLAYER_EVENT, _UNNAMED = "rosbag2_interfaces/msg/ReadSplitEvent", "_NODE_NAME_UNKNOWN_"
_LOOK_AGAIN = 0.1
"""Seconds between looks for a player. After a longer pause, a topic may have other publishers of the same number."""
_TRUSTED = 1.0
"""For how long they are taken to be the same, while their number is and their messages do not pause."""
_NAMING_TIME = 2.0
"""A publisher is found before its node's name. One that has had none for this long is no player."""
_AFTERMATH = 0.5
"""For how long a player's messages may still be queued, once it has gone."""


class _Sender(Enum):
    UNNAMED = auto()
    LIVE = auto()
    PLAYER = auto()


class BagScreen:
    def __init__(self, node: Node) -> None:
        self._node, self._inside = node, f"{node.get_namespace()}/"
        self._topics: list[_ScreenedTopic] = []
        self._played_at = self._looked_at = self._searched_at = -math.inf
        self._players: set[tuple[str, str]] = set()
        self._is_played_on = False

    def screen(self, subscription: Subscription) -> None:
        """Topics outside the robot's namespace, such as /tf, are everyone's and are left alone."""
        if subscription.topic_name.startswith(self._inside):
            self._topics.append(_ScreenedTopic(self._node, subscription))

    def release(self) -> None:
        """Pass on the messages that had to wait for their publisher's name."""
        for topic in self._topics:
            topic.release()

    def problem(self) -> str | None:
        """That a bag plays in the namespace, on any topic: a joystick's could reach the robot through its teleop."""
        now = time.monotonic()
        if now - self._looked_at > _LOOK_AGAIN:
            self._looked_at, players = now, _players(self._node)
            if players != self._players or now - self._searched_at > _TRUSTED:
                self._players, self._searched_at = players, now
                self._is_played_on = bool(players) and self._search()
            if self._is_played_on:
                self._played_at = now
        played_at = max([self._played_at, *(topic.played_at for topic in self._topics)])
        return f"a bag is playing under {self._inside}" if now - played_at < _AFTERMATH else None

    def _search(self) -> bool:
        """Whether a player publishes inside. It asks by topic, since a player may share its name with another node."""
        return any(
            _sender(found, self._players) is _Sender.PLAYER
            for topic, _ in self._node.get_topic_names_and_types()
            if topic.startswith(self._inside)
            for found in self._node.get_publishers_info_by_topic(topic)
        )


def _players(node: Node) -> set[tuple[str, str]]:
    """The name and the namespace of each."""
    return {
        (found.node_name, found.node_namespace)
        for topic, kinds in node.get_topic_names_and_types()
        if _PLAYER_EVENT in kinds
        for found in node.get_publishers_info_by_topic(topic)
    }


def _sender(publisher: TopicEndpointInfo, players: set[tuple[str, str]]) -> _Sender:
    """While a player's events have no name yet, any publisher could be its."""
    if publisher.node_name != _UNNAMED and (publisher.node_name, publisher.node_namespace) in players:
        return _Sender.PLAYER
    names = publisher.node_name, *(name for name, _ in players)
    return _Sender.UNNAMED if _UNNAMED in names else _Sender.LIVE


class _ScreenedTopic:
    def __init__(self, node: Node, subscription: Subscription) -> None:
        self._node, self._subscription, self._callback = node, subscription, subscription.callback
        subscription.callback = self._take
        self._waiting: deque[Any] = deque(maxlen=self._subscription.qos_profile.depth)
        self._senders: dict[bytes, _Sender] = {}
        self._matched, self._unnamed_since = 0, math.inf
        self._live_at = self._named_at = self.played_at = -math.inf

    def _take(self, message: Any) -> None:
        self._waiting.append(message)
        self.release()

    def release(self) -> None:
        if self._waiting and (is_live := self._judge()) is not None:
            while is_live and self._waiting:
                self._callback(self._waiting.popleft())
            self._waiting.clear()

    def _judge(self) -> bool | None:
        """Whether the waiting messages are live, or None if that cannot be told yet."""
        now, matched = time.monotonic(), self._subscription.get_publisher_count()
        if now - self.played_at < _LOOK_AGAIN:  # Asking for each message would cost the node its ticks.
            return False
        if matched == self._matched and now - self._live_at < _LOOK_AGAIN and now - self._named_at < _TRUSTED:
            self._live_at = now
            return True
        before, self._senders = self._senders, self._identify()
        if _Sender.PLAYER in self._senders.values():
            self.played_at = now
        left_unnamed = any(was is _Sender.UNNAMED for gid, was in before.items() if gid not in self._senders)
        left_unseen = not (self._senders or matched) and now - self._live_at > _AFTERMATH
        if now - self.played_at < _AFTERMATH or left_unnamed or left_unseen:
            self._node.get_logger().warning(
                f"{self._subscription.topic_name} is ignored: a bag plays it, or its publisher left too soon to tell",
                throttle_duration_sec=5.0,
            )
            self._matched, self._unnamed_since = -1, math.inf
            return False
        if _Sender.UNNAMED in self._senders.values() or len(self._senders) < matched:
            self._unnamed_since = min(self._unnamed_since, now)
            if now - self._unnamed_since < _NAMING_TIME:
                return None
            self._senders = dict.fromkeys(self._senders, _Sender.LIVE)
        self._matched, self._unnamed_since, self._live_at, self._named_at = matched, math.inf, now, now
        return True

    def _identify(self) -> dict[bytes, _Sender]:
        """Each publisher by its id. A node that is leaving loses its name first, and then stays what it was."""
        publishers, senders = self._node.get_publishers_info_by_topic(self._subscription.topic_name), {}
        players = _players(self._node)
        for found in publishers:
            gid, sender = bytes(found.endpoint_gid), _sender(found, players)
            senders[gid] = self._senders.get(gid, sender) if sender is _Sender.UNNAMED else sender
        return senders
