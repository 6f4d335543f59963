"""Runs the callbacks of a process's nodes at a fraction of the cost of rclpy's executor.

That executor builds a new wait set in Python for every message, which takes longer than our controllers do.
This keeps its wait sets, as `rclpy.wait_for_message` makes them. Waking up costs more than all else, so a node
with a `pace` sleeps through most of its messages, and takes them together when it has work to do.
"""

import math
import time
from collections.abc import Callable, Sequence
from typing import Any

from rclpy.executors import SingleThreadedExecutor
from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.node import Node
from rclpy.subscription import Subscription

Pace = Callable[[], tuple[Sequence[Subscription], float]]
"""Called after a node's callbacks. Gives the subscriptions to wake for, and the `time.monotonic` to wake by."""

MOST_QUEUED = 50
"""How many messages of one topic are taken at one waking."""

_PARAMETERS_PERIOD = 0.2
_CHORES_PERIOD = 1.0
"""How often the executor looks for what is not waited on here, such as a warning of mismatched QoS."""
_MOST_CHORES = 8


class Spinner:
    def __init__(self, *nodes: Node) -> None:
        self._nodes, self._executor = nodes, SingleThreadedExecutor()
        for node in nodes:
            self._executor.add_node(node)
        self._plans = {node: pace() for node in nodes if (pace := getattr(node, "pace", None))}
        self._wait_sets: dict[tuple[int, ...], Any] = {}
        self._urgent: list[Any] = []
        """The services that are waited on all the time. ROS's own, under each node's name, are in no hurry."""
        self._chores_due = self._parameters_due = 0.0

    def spin_once(self, timeout: float) -> None:
        """Wait, and then run the callbacks that are ready: last, those of the subscriptions that woke their node."""
        plans = {node: self._plans.get(node) or (list(node.subscriptions), math.inf) for node in self._nodes}
        timeout = min(timeout, *(due - time.monotonic() for _, due in plans.values()))
        ready, is_called = self._wait(
            [each for wakers, _ in plans.values() for each in wakers], max(timeout, 0.0)
        )
        for node, (wakers, due) in plans.items():
            woken = [each for each in wakers if each.handle.pointer in ready]
            if node not in self._plans:
                _serve(node, woken)
            elif woken or time.monotonic() >= due:
                _drain([each for each in node.subscriptions if each not in wakers])
                _serve(node, woken)
                self._plans[node] = node.pace()
        if is_called or time.monotonic() >= self._chores_due:
            self._chores_due = time.monotonic() + _CHORES_PERIOD
            for _ in range(_MOST_CHORES if is_called else 1):
                self._executor.spin_once(timeout_sec=0)

    def close(self) -> None:
        """Left to the garbage collector, the executor may find its own parts gone."""
        self._executor.shutdown()

    def _wait(self, subscriptions: Sequence[Subscription], timeout: float) -> tuple[set[int], bool]:
        """The handles of those that have a message, and whether a service or a client has one."""
        timers = [timer for node in self._nodes if node not in self._plans for timer in node.timers]
        clients = [client for node in self._nodes for client in node.clients]
        services = self._urgent
        if not self._plans or time.monotonic() >= self._parameters_due:
            services = [service for node in self._nodes for service in node.services]
            self._urgent = [service for service in services if "/" not in service.srv_name]
            self._parameters_due = time.monotonic() + _PARAMETERS_PERIOD
        sizes = len(subscriptions), 0, len(timers), len(clients), len(services), 0
        if not any(sizes):
            time.sleep(timeout)
            return set(), False
        if sizes not in self._wait_sets:
            self._wait_sets[sizes] = rclpy_implementation.WaitSet(*sizes, self._nodes[0].context.handle)
        waits = self._wait_sets[sizes]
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
        is_called = (services and waits.get_ready_entities("service")) or (
            clients and waits.get_ready_entities("client")
        )
        return set(waits.get_ready_entities("subscription")), bool(is_called)


def _drain(subscriptions: list[Subscription]) -> None:
    """In turns, so that messages of one time stay together."""
    for _ in range(MOST_QUEUED):
        if not (subscriptions := list(filter(_deliver, subscriptions))):
            return


def _serve(node: Node, woken: Sequence[Subscription]) -> None:
    """An earlier callback may have destroyed a later one's subscription or timer."""
    for subscription in woken:
        if subscription in node.subscriptions:
            _deliver(subscription)
    for timer in list(node.timers):
        if timer in node.timers and timer.handle.is_timer_ready():
            timer.handle.call_timer()
            timer.callback()


def _deliver(subscription: Any) -> bool:
    """Whether it had a message."""
    if taken := subscription.handle.take_message(subscription.msg_type, subscription.raw):
        subscription.callback(taken[0])
    return bool(taken)
