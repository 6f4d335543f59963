"""Takes many topics' messages in batches and undecoded, since an executor costs far more for each than storing it."""

import time
from bisect import bisect_right
from collections.abc import Mapping
from operator import itemgetter

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rosidl_runtime_py.utilities import get_message

from bathypod.messages.topics import MEASUREMENTS, USER_ORDERS, full_name, is_latched
from bathypod_nodes.robot_node import RobotNode

_DEPTH = 2000
_IN_FLIGHT = 50_000_000
"""Nanoseconds for which a message is held back, in case an earlier one is still on its way."""


class RawTopics:
    def __init__(self, owner: RobotNode, types: Mapping[str, str]) -> None:
        """Its subscriptions are on a node of their own, which nothing spins."""
        self._node = Node(
            f"{owner.get_name()}_topics",
            namespace=owner.get_namespace(),
            use_global_arguments=False,
            enable_rosout=False,
            start_parameter_services=False,
        )
        self._subscriptions = {
            topic: self._node.create_subscription(
                get_message(kind),
                owner.resolve_topic_name(owner.live_name(topic)),
                lambda _: None,
                _qos(topic, owner.lockstep),
                raw=True,
            )
            for topic, kind in types.items()
        }
        # A driver's computer may have another clock. In lockstep, the order of sending tells each message's tick.
        self._moment = "source_timestamp" if owner.lockstep else "received_timestamp"
        self._held: list[tuple[int, str, bytes]] = []

    def take(self, everything: bool) -> list[tuple[int, str, bytes]]:
        """The wall time, topic and CDR of each, in order."""
        now = time.time_ns()
        for topic, subscription in self._subscriptions.items():
            with subscription.handle:
                while taken := subscription.handle.take_message(subscription.msg_type, True):
                    self._held.append((min(taken[1][self._moment] or now, time.time_ns()), topic, taken[0]))
        self._held.sort(key=itemgetter(0))
        count = (
            len(self._held) if everything else bisect_right(self._held, now - _IN_FLIGHT, key=itemgetter(0))
        )
        ready, self._held = self._held[:count], self._held[count:]
        return ready

    def close(self) -> None:
        self._node.destroy_node()


def _qos(topic: str, lockstep: bool) -> QoSProfile:
    """Best effort matches a driver of either kind."""
    if is_latched(full_name("", topic)):
        return QoSProfile(depth=_DEPTH, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    if not lockstep and (topic in MEASUREMENTS or topic in USER_ORDERS):
        return QoSProfile(depth=_DEPTH, reliability=ReliabilityPolicy.BEST_EFFORT)
    return QoSProfile(depth=_DEPTH)
