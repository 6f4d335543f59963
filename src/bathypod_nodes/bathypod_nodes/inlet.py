"""The queue in which one topic's messages wait for their node's turn."""

import time
from collections import deque
from collections.abc import Callable
from typing import Any

from rclpy.node import Node
from rclpy.qos import QoSProfile
from rclpy.subscription import Subscription

from bathypod.control.safety.bag_screen import BagScreen

Feeds = dict[object, tuple[Subscription, list[deque[Any]]]]
"""Holds each subscription with the queues that it fills. Nodes that share these decode a message only once."""


class Inlet:
    """On a real robot it passes on nothing from a bag, and holds back what might be from one."""

    def __init__(
        self,
        node: Node,
        kind: Any,
        topic: str,
        take: Callable[[Any], object],
        qos: QoSProfile,
        feeds: Feeds,
        bags: BagScreen | None,
    ) -> None:
        self.take, self._queue = take, deque[Any](maxlen=qos.depth)
        name = node.resolve_topic_name(topic)
        if (key := (name, qos.depth, qos.reliability, qos.durability)) not in feeds:

            def fill(message: Any) -> None:
                for queue in feeds[key][1]:
                    queue.append(message)

            feeds[key] = node.create_subscription(kind, topic, fill, qos), []
        self.subscription, queues = feeds[key]
        queues.append(self._queue)
        self._screen = bags.screen(name) if bags else None

    def release(self) -> list[Any]:
        """Give up the messages that are known to be live."""
        if not self._queue:
            return []
        screen = self._screen
        is_live = (
            screen.is_live(self.subscription.get_publisher_count(), time.monotonic()) if screen else True
        )
        messages = list(self._queue) if is_live else []
        if is_live is not None:
            self._queue.clear()
        return messages
