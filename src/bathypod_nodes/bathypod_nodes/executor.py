"""Runs the nodes of one process.

rclpy builds a wait set in Python for every look at its queues, and a task for every message. Each takes about as long
as a controller's tick. So a node sleeps through most of its messages, and polls for them when it has work to do.
"""

import os
import signal
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from types import SimpleNamespace
from typing import Any

import rclpy
from rclpy.client import Client
from rclpy.exceptions import ParameterException
from rclpy.executors import ConditionReachedException, SingleThreadedExecutor, TimeoutException
from rclpy.guard_condition import GuardCondition
from rclpy.service import Service
from rclpy.signals import SignalHandlerOptions
from rclpy.subscription import Subscription
from rclpy.timer import Timer
from rclpy.waitable import Waitable

from bathypod.base.errors import BathypodError, InputError
from bathypod_nodes.program import PARENT, STOP_SIGNALS, prepare_for_ticks
from bathypod_nodes.robot_node import POLLED, RobotNode

_LONGEST_WAIT = 0.1
_CHORES_PERIOD = 0.2
"""A node attends this often to what is in no hurry: its parameters, and ROS's warnings of mismatched QoS."""
_KINDS = {
    "subscriptions": Subscription,
    "services": Service,
    "clients": Client,
    "timers": Timer,
    "guards": GuardCondition,
    "waitables": Waitable,
}
"""An executor finds its work under these public properties of a node."""


class SelectiveExecutor(SingleThreadedExecutor):
    """Looks only at the subscriptions, services and other entities that it is told to."""

    def can_execute(self, entity: Any) -> bool:
        """It waits for a polled subscription too, though it makes no task of its messages."""
        return _is_polled(entity) or super().can_execute(entity)

    def wait(self, entities: Iterable[Any], timeout: float) -> set[Any]:
        """Sleep until one is ready, or for the `timeout` at most. Run what is ready, and return whose it was."""
        if not (chosen := list(dict.fromkeys(entities))):
            time.sleep(timeout)
            return set()
        return {*self._run_ready(chosen, timeout), *filter(_poll, filter(_is_polled, chosen))}

    def drain(self, entities: Iterable[Any]) -> set[Any]:
        """Run all that is ready, in turns, and return whose it was. A flood is cut off at its queue's depth."""
        chosen, polled, ran = list[Any](), list[Subscription](), list[Any]()
        for entity in dict.fromkeys(entities):
            (polled if _is_polled(entity) else chosen).append(entity)
        while chosen:
            ran += (turn := list(self._run_ready(chosen, 0.0)))
            queues = (each for each in turn if isinstance(each, Subscription))
            chosen = [each for each in queues if ran.count(each) < each.qos_profile.depth]
        return {*ran, *filter(_poll, polled)}

    def _run_ready(self, chosen: list[Any], timeout: float) -> Iterator[Any]:
        """Look once, and yield each entity whose callback it has run."""
        found = {name: [each for each in chosen if isinstance(each, kind)] for name, kind in _KINDS.items()}
        stand_in = [SimpleNamespace(**found)]  # A whole node takes longer to search than a tick does.
        has_looked = partial(next, iter([False]), True)
        with suppress(TimeoutException, ConditionReachedException):
            while True:
                handler, entity, _ = self.wait_for_ready_callbacks(timeout, stand_in, has_looked)
                handler()
                handler.result()  # This raises what the callback raised.
                yield entity


def _is_polled(entity: Any) -> bool:
    return entity.callback_group is POLLED and isinstance(entity, Subscription)


def _poll(subscription: Subscription) -> bool:
    """Give the callback the waiting messages, taken as `rclpy.wait_for_message` does. Says whether there were any."""
    with (handle := subscription.handle):
        for count in range(subscription.qos_profile.depth):
            if (taken := handle.take_message(subscription.msg_type, subscription.raw)) is None:
                return count > 0
            subscription.callback(taken[0])
    return True


class Process:
    """Sleeps until some of its nodes have work, fills their queues, and then lets each take its turn."""

    def __init__(self, nodes: Sequence[RobotNode], executor: SelectiveExecutor) -> None:
        self._nodes, self._executor = nodes, executor
        self._chores_due = 0.0
        # ROS's own services stand under each node's name. Ours are served before every tick.
        self._urgent = [each for node in nodes for each in node.services if "/" not in each.srv_name]
        self._urgent += [client for node in nodes for client in node.clients]

    def spin_once(self) -> None:
        """Nodes that are `together` wake one another, so the process sleeps through their messages."""
        nodes, taken = self._nodes, set()
        entities = [*self._urgent, *(each for node in nodes if not node.together for each in node.wakers)]
        if (timeout := min(node.due for node in nodes) - time.monotonic()) > 0:
            taken, entities = self._executor.wait(entities, min(timeout, _LONGEST_WAIT)), []
        now = time.monotonic()
        awake = [node for node in nodes if now >= node.due or not taken.isdisjoint(node.wakers)]
        filled = [node for node in nodes if node in awake or (node.together and node.wakers)]
        entities += [each for node in filled for each in node.inputs]
        if now >= self._chores_due:
            self._chores_due = now + _CHORES_PERIOD
            entities += [each for node in nodes for each in (*node.services, *node.waitables)]
        taken |= self._executor.drain(entities)
        for node in nodes:
            if node.together and node.wakers:  # The node before it may just have answered.
                taken |= self._executor.drain(node.wakers)
            if node in awake or (node.together and not taken.isdisjoint(node.wakers)):
                node.take_turn()
            elif not taken.isdisjoint(node.wakers):
                node.due = now  # Its other inputs have yet to be taken.


def run(*node_types: Callable[[], RobotNode]) -> None:
    """Run these nodes until Ctrl-C, which leaves ROS up so that each can finish what it must.

    A closed terminal and SIGTERM count as Ctrl-C, and so does the death of the program that started the process.
    """
    interrupts: list[int] = []
    for number in STOP_SIGNALS:
        signal.signal(number, lambda received, _: interrupts.append(received))
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    try:
        nodes, executor = [node_type() for node_type in node_types], SelectiveExecutor()
        process, stopping = Process(nodes, executor), False
        if any(node.on_hardware and node.keeps_time for node in nodes):
            prepare_for_ticks()
        while not (stopping and all(node.may_exit() for node in nodes)):
            process.spin_once()
            stopping = bool(interrupts) or os.getppid() != PARENT
        executor.shutdown()  # Left to the garbage collector, it may find its own parts gone.
        for node in nodes:
            node.destroy_node()
    except (BathypodError, ParameterException) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(getattr(error, "exit_code", InputError.exit_code))
    finally:
        rclpy.try_shutdown()
        for number in STOP_SIGNALS:  # Launch repeats the terminal's signal.
            signal.signal(number, signal.SIG_IGN)
