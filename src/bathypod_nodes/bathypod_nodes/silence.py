"""Finds which controller a lockstep simulator is waiting for."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from sensor_msgs.msg import JointState

from bathypod_nodes.robot_node import RELIABLE, RobotNode

ANSWERS = {"gait_generator": ("joint_targets", JointState), "safety_gate": ("joint_commands", JointState)}
"""The topic on which each controller answers, from upstream to downstream."""


class SilenceFinder:
    """Listens only during a stall, when each live controller repeats its answer to every resend."""

    def __init__(self, node: RobotNode, controllers: Sequence[str]) -> None:
        self._node = node
        self._unheard = [name for name in ANSWERS if name in controllers]
        self._subscriptions = [
            node.create_subscription(ANSWERS[name][1], ANSWERS[name][0], partial(self._hear, name), RELIABLE)
            for name in self._unheard
        ]

    @property
    def silent(self) -> str:
        return self._unheard[0] if self._unheard else "safety_gate"

    def close(self) -> None:
        for subscription in self._subscriptions:
            self._node.destroy_subscription(subscription)

    def _hear(self, name: str, _: Any) -> None:
        self._unheard = [other for other in self._unheard if other != name]
