"""Runs a controller once for each stamp of `joint_states`, with the other inputs that belong to it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from rclpy.publisher import Publisher
from sensor_msgs.msg import JointState

from bathypod_nodes.conversions import nanoseconds
from bathypod_nodes.robot_node import RELIABLE, RobotNode

JOINT_STATES = "joint_states"

Inputs = Mapping[str, Any]
"""Messages by topic. One that has not come, or is stale, is left out."""
Answer = Sequence[tuple[Publisher, Any]]


@dataclass(frozen=True)
class Source:
    topic: str
    type: Any
    upstream: bool = False
    """Another controller's answer, which carries its tick's stamp. Otherwise it is a sensor."""


class Ticker:
    """A repeated stamp gets the last answer again, and an earlier one resets the controller.

    In lockstep a tick waits for every input with its stamp. On the wall clock it takes the newest sensors,
    and waits for upstream controllers only until the next tick.
    """

    def __init__(
        self,
        node: RobotNode,
        sources: Sequence[Source],
        tick: Callable[[Inputs], Answer],
        reset: Callable[[], None],
    ) -> None:
        self._tick, self._reset = tick, reset
        self._max_age = round(node.robot.settings.safety.timeout * 1e9)
        self._awaited = [source.topic for source in sources if source.upstream or node.lockstep]
        self._upstream = [source.topic for source in sources if source.upstream]
        self._latest: dict[str, tuple[int, Any]] = {}
        self._answer: Answer | None = None
        node.create_subscription(JointState, JOINT_STATES, self._on_joint_states, node.sensor_qos)
        for source in sources:
            qos = RELIABLE if source.upstream else node.sensor_qos
            node.create_subscription(source.type, source.topic, partial(self._on_input, source.topic), qos)

    def _on_joint_states(self, message: JointState) -> None:
        stamp = nanoseconds(message.header.stamp)
        if JOINT_STATES in self._latest:
            last = self._latest[JOINT_STATES][0]
            if stamp == last:
                self._publish()
                return
            if stamp < last:
                self._latest = {topic: held for topic, held in self._latest.items() if held[0] <= stamp}
                self._reset()
            elif self._answer is None:
                self._run()
        self._latest[JOINT_STATES], self._answer = (stamp, message), None
        self._run_if_complete()

    def _on_input(self, topic: str, message: Any) -> None:
        self._latest[topic] = nanoseconds(message.header.stamp), message
        self._run_if_complete()

    def _run_if_complete(self) -> None:
        if self._answer is None and JOINT_STATES in self._latest:
            now = self._latest[JOINT_STATES][0]
            if all(topic in self._latest and self._latest[topic][0] >= now for topic in self._awaited):
                self._run()

    def _run(self) -> None:
        now = self._latest[JOINT_STATES][0]
        fresh = {
            topic: message
            for topic, (stamp, message) in self._latest.items()
            if abs(now - stamp) <= self._max_age
        }
        for topic in self._upstream:  # An answer counts once.
            self._latest.pop(topic, None)
        self._answer = self._tick(fresh)
        self._publish()

    def _publish(self) -> None:
        for publisher, message in self._answer or ():
            publisher.publish(message)
