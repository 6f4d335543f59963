"""Keeps what `ros2 bag play` sends from a real robot's nodes.

A replayed message is the very same bytes as a live one, and rclpy does not say who sent it. But DDS delivers only
from publishers that it has found, so a message is live if none of its topic's publishers belongs to a player.

A player may have any name. It is known by the events that it offers, which only rosbag2's player does.
"""

import math
from collections.abc import Callable, Sequence
from enum import Enum, auto
from functools import lru_cache
from typing import Protocol

from bathypod.base.problems import Problem

PLAYER_EVENT, UNNAMED = "rosbag2_interfaces/msg/ReadSplitEvent", "_NODE_NAME_UNKNOWN_"

_LOOK_AGAIN = 0.1
"""It looks for a player this often, in seconds. After a longer pause, a topic may have other publishers."""
_TRUSTED = 1.0
"""Publishers are taken to be the same for this long, while their number is and their messages do not pause."""
_NAMING_TIME = 2.0
"""A publisher is found before its node's name. One that has had none for this long is no player."""
_PREPARATION = 10.0
"""A player makes its publishers before it offers its events, so it may pass for a live node for this long."""
_AFTERMATH = 0.5
"""A player's messages may still be queued for this long after it has gone."""

Names = set[tuple[str, str]]
"""Nodes, each by its name and its namespace."""


class Publisher(Protocol):
    node_name: str
    node_namespace: str
    endpoint_gid: Sequence[int]


class Graph(Protocol):
    """Tells who publishes what, as any ROS node can."""

    def get_topic_names_and_types(self) -> Sequence[tuple[str, Sequence[str]]]: ...

    def get_publishers_info_by_topic(self, topic: str, /) -> Sequence[Publisher]: ...


class _Origin(Enum):
    UNNAMED = auto()
    LIVE = auto()
    PLAYER = auto()


class BagScreen:
    """Watches one robot's namespace for players. It tells `warn` of each topic that it has begun to ignore."""

    def __init__(self, graph: Graph, namespace: str, warn: Callable[[str], object]) -> None:
        self._graph, self._inside, self._warn = graph, f"{namespace}/", warn
        self._topics: list[TopicScreen] = []
        self._played_at = self._looked_at = self._searched_at = -math.inf
        self._players: Names = set()
        self._is_played_on = False
        self._players_at = lru_cache(1)(lambda _now: _players(graph))

    def screen(self, topic: str) -> "TopicScreen | None":
        """A topic outside the robot's namespace, such as /tf, is everyone's and gets no screen."""
        if not topic.startswith(self._inside):
            return None
        self._topics.append(TopicScreen(self._graph, topic, self._warn, self._players_at))
        return self._topics[-1]

    def has_player(self) -> bool:
        """Whether a player runs anywhere on the network, whatever it plays."""
        return bool(_players(self._graph))

    def problem(self, now: float) -> Problem | None:
        """A bag counts on any topic of the namespace, since a joystick's could reach the robot through its teleop."""
        if now - self._looked_at > _LOOK_AGAIN:
            self._looked_at, players = now, _players(self._graph)
            if players != self._players or now - self._searched_at > _TRUSTED:
                self._players, self._searched_at = players, now
                self._is_played_on = bool(players) and self._search()
            if self._is_played_on:
                self._played_at = now
        if now - max([self._played_at, *(topic.played_at for topic in self._topics)]) < _AFTERMATH:
            return Problem("bag_playing", f"a bag is playing under {self._inside}")
        return None

    def _search(self) -> bool:
        """Whether a player publishes inside. It asks by topic, since a player may share its name with another node."""
        return any(
            _origin(found, self._players) is _Origin.PLAYER
            for topic, _ in self._graph.get_topic_names_and_types()
            if topic.startswith(self._inside)
            for found in self._graph.get_publishers_info_by_topic(topic)
        )


class TopicScreen:
    """Judges the messages that wait on one subscription."""

    def __init__(
        self, graph: Graph, topic: str, warn: Callable[[str], object], players_at: Callable[[float], Names]
    ) -> None:
        """The topics that are judged at one time share a look for players, since that costs as much as a tick."""
        self._graph, self._topic, self._warn, self._players_at = graph, topic, warn, players_at
        self._joined_at: dict[bytes, float] = {}
        self._origins: dict[bytes, _Origin] = {}
        self._matched, self._unnamed_since = 0, math.inf
        self._players: Names = set()
        self._live_at = self._named_at = self.played_at = -math.inf

    def is_live(self, matched: int, now: float) -> bool | None:
        """Whether they are live, or None if that cannot be told yet. The subscription has `matched` publishers."""
        if now - self.played_at < _LOOK_AGAIN:  # Asking for each message would cost the node its ticks.
            return False
        if matched == self._matched and self._is_trusted(now):
            self._live_at = now
            return True
        before, self._origins = self._origins, self._identify(now)
        joined_at = now if len(self._origins) > 1 else -math.inf
        self._joined_at = {gid: self._joined_at.get(gid, joined_at) for gid in self._origins}
        if _Origin.PLAYER in self._origins.values():
            self.played_at = now
        left_unnamed = any(was is _Origin.UNNAMED for gid, was in before.items() if gid not in self._origins)
        left_unseen = not (self._origins or matched) and now - self._live_at > _AFTERMATH
        if now - self.played_at < _AFTERMATH or left_unnamed or left_unseen:
            self._warn(f"{self._topic} is ignored: a bag plays it, or its publisher left too soon to tell")
            self._matched, self._unnamed_since = -1, math.inf
            return False
        if _Origin.UNNAMED in self._origins.values() or len(self._origins) < matched:
            self._unnamed_since = min(self._unnamed_since, now)
            if now - self._unnamed_since < _NAMING_TIME:
                return None
            self._origins = dict.fromkeys(self._origins, _Origin.LIVE)
        self._matched, self._unnamed_since, self._live_at, self._named_at = matched, math.inf, now, now
        return True

    def _is_trusted(self, now: float) -> bool:
        """Whether the last verdict stands. A publisher that has lately joined another may turn out to be a player's."""
        is_recent = now - self._live_at < _LOOK_AGAIN and now - self._named_at < _TRUSTED
        are_old = all(now - then > _PREPARATION for then in self._joined_at.values())
        return is_recent and (are_old or self._players_at(now) == self._players)

    def _identify(self, now: float) -> dict[bytes, _Origin]:
        """Find each publisher by its id. A node that is leaving loses its name first, and then stays what it was."""
        publishers, origins = self._graph.get_publishers_info_by_topic(self._topic), {}
        self._players = self._players_at(now)
        for found in publishers:
            gid, origin = bytes(found.endpoint_gid), _origin(found, self._players)
            origins[gid] = self._origins.get(gid, origin) if origin is _Origin.UNNAMED else origin
        return origins


def _players(graph: Graph) -> Names:
    """Find the name and the namespace of each player."""
    return {
        (found.node_name, found.node_namespace)
        for topic, kinds in graph.get_topic_names_and_types()
        if PLAYER_EVENT in kinds
        for found in graph.get_publishers_info_by_topic(topic)
    }


def _origin(publisher: Publisher, players: Names) -> _Origin:
    """While a player's events have no name yet, any publisher could be its."""
    if publisher.node_name != UNNAMED and (publisher.node_name, publisher.node_namespace) in players:
        return _Origin.PLAYER
    names = publisher.node_name, *(name for name, _ in players)
    return _Origin.UNNAMED if UNNAMED in names else _Origin.LIVE
