"""Runs a node's callbacks at a fraction of the cost of rclpy's executor.

That executor builds a new wait set in Python for every message, which takes longer than our controllers do.
This keeps one, as `rclpy.wait_for_message` makes it, for subscriptions and timers. All else is rare, and is
left to the executor.
"""

import time
from typing import Any

from rclpy.executors import SingleThreadedExecutor
from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.node import Node

_CHORES_PERIOD = 0.2
"""How often the executor looks for what is not waited on here, such as a warning of mismatched QoS."""
_MOST_CHORES = 8


class Spinner:
    def __init__(self, node: Node) -> None:
        self._node, self._executor = node, SingleThreadedExecutor()
        self._executor.add_node(node)
        self._sizes: tuple[int, ...] = ()
        self._chores_due = 0.0

    def spin_once(self, timeout: float) -> None:
        """Wait, and then run each callback that is ready once."""
        node = self._node
        subscriptions, timers = list(node.subscriptions), list(node.timers)
        clients, services = list(node.clients), list(node.services)
        sizes = len(subscriptions), 0, len(timers), len(clients), len(services), 0
        if sizes != self._sizes:
            self._sizes, self._waits = sizes, rclpy_implementation.WaitSet(*sizes, node.context.handle)
        waits = self._waits
        waits.clear_entities()
        for add, entities in (
            (waits.add_subscription, subscriptions),
            (waits.add_timer, timers),
            (waits.add_client, clients),
            (waits.add_service, services),
        ):
            for entity in entities:
                add(entity.handle)
        waits.wait(round(timeout * 1e9))

        ready = waits.get_ready_entities("subscription")
        is_called = waits.get_ready_entities("service") or waits.get_ready_entities("client")
        for subscription in [each for each in subscriptions if each.handle.pointer in ready]:
            if subscription in node.subscriptions:  # An earlier callback may have destroyed it.
                self._deliver(subscription)
        for timer in timers:
            if timer in node.timers and timer.is_ready():
                timer.handle.call_timer()
                timer.callback()
        if is_called or time.monotonic() >= self._chores_due:
            self._chores_due = time.monotonic() + _CHORES_PERIOD
            for _ in range(_MOST_CHORES if is_called else 1):
                self._executor.spin_once(timeout_sec=0)

    @staticmethod
    def _deliver(subscription: Any) -> None:
        if taken := subscription.handle.take_message(subscription.msg_type, subscription.raw):
            wants_info = subscription._callback_type is subscription.CallbackType.WithMessageInfo
            subscription.callback(*taken[: 1 + wants_info])
