"""Merges the drivers' messages into the newest sensors, for nodes that run on the wall clock."""

import time
from collections.abc import Iterable
from functools import partial
from typing import Any

from bathypod.base.errors import InputError
from bathypod.base.problems import Problem
from bathypod.control.sensor_merger import SensorMerger
from bathypod.devices.signals import CONTROL_PERIOD, Sensors
from bathypod.messages.reading import take_sensor
from bathypod_nodes.robot_node import RobotNode


class SensorFeed:
    """Takes the messages in the turns of one node. The nodes that follow it in its process read the same sensors."""

    def __init__(self, node: RobotNode) -> None:
        self._node, self._merger = node, SensorMerger(node.robot)
        self._topics, self._logged = set[str](), set[str]()
        self._complaints: dict[str, str] = {}
        """A topic is here while its last message could not be read."""
        self._last: Sensors | None = None

    @classmethod
    def of(cls, node: RobotNode, topics: Iterable[str]) -> "SensorFeed":
        """Return the feed of a node's process, which from now on hears these topics too."""
        feed: SensorFeed = node.shared.get(cls) or node.shared.setdefault(cls, cls(node))
        for topic in topics:
            if topic not in feed._topics:
                feed._topics.add(topic)
                feed._node.listen(topic, partial(feed._take, topic), node.sensor_qos)
        return feed

    def read(self) -> Sensors:
        """Return the newest sensors, which are merged once for a tick."""
        now = time.monotonic()
        if self._last is None or now - self._last.time > CONTROL_PERIOD / 2:
            self._last = self._merger.read(now)
        return self._last

    def problem(self, now: float) -> Problem | None:
        """Say what makes the sensors unfit to drive a robot."""
        if stale := self._merger.staleness(now):
            return Problem(stale.code, "; ".join([stale, *self._complaints.values()]))
        if complaint := self._complaints.get("imu/data"):
            return Problem("unsound_sensor", complaint)
        return self._merger.losses()

    def _take(self, topic: str, message: Any) -> None:
        """A message that cannot be read is reported once."""
        self._last = None
        try:
            take_sensor(self._merger, self._node.imu_mounts, topic, message, time.monotonic())
            self._complaints.pop(topic, None)
        except InputError as error:
            self._complaints[topic] = str(error)
            if str(error) not in self._logged:
                self._logged.add(str(error))
                self._node.get_logger().error(str(error))
