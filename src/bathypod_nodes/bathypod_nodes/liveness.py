"""Heartbeats, and the safety gate's state for its neighbours. A heartbeat shows that a node with no news runs."""

import time
from collections.abc import Sequence

from rclpy.subscription import Subscription
from std_msgs.msg import Empty

from bathypod.base.errors import InputError
from bathypod.control.safety.liveness import BEATS_IN_A_TIMEOUT, GateFollower, Pulse
from bathypod.devices.signals import CONTROL_PERIOD
from bathypod_nodes.robot_node import LATCHED, NEWEST, RobotNode, next_beat

WATCHDOG_PERIOD = 0.1
"""An observer brings its diagnostics up to date this often, in seconds."""


def start_heartbeat(node: RobotNode, timeout: float) -> None:
    beats = node.create_publisher(Empty, "~/heartbeat", NEWEST)
    node.every(timeout / BEATS_IN_A_TIMEOUT, lambda: beats.publish(Empty()))


def hear_heartbeat(node: RobotNode, name: str, pulse: Pulse) -> None:
    node.listen(f"{name}/heartbeat", lambda _: pulse.beat(time.monotonic()), NEWEST, Empty)


def follow_gate(node: RobotNode) -> GateFollower:
    """On the wall clock, the node also reports a gate that falls silent."""
    timeout = node.settings.safety.timeout
    gate = GateFollower(timeout, node.on_hardware, node.lockstep)

    def watch() -> None:
        if status := gate.watch(time.monotonic()):
            node.diagnose(*status, "safety_gate")

    node.listen("safety/state", lambda message: gate.hear(message.state, time.monotonic()), LATCHED)
    if not node.lockstep:
        hear_heartbeat(node, "safety_gate", gate.pulse)
        node.every(timeout / BEATS_IN_A_TIMEOUT, watch)
    return gate


class DriverNode(RobotNode):
    """Carries the gate's commands to real actuators, and stays while the gate lies the robot down."""

    def __init__(self, name: str) -> None:
        super().__init__(name, "hardware")
        if not self.on_hardware:
            raise InputError("a driver runs only under hardware/; add --ros-args -r __ns:=/hardware")
        self.gate = follow_gate(self)

    def may_exit(self) -> bool:
        return self.gate.has_finished(time.monotonic())


class ObserverNode(RobotNode):
    """Sends the gate no requests, and so shows it by a heartbeat that it runs.

    In the controllers' process it needs none, since their requests show that. In lockstep, silence means nothing.
    """

    def wake_only(self, findings: Sequence[str], period: float, *wakers: Subscription) -> None:
        """Wake for these, and once in a period, or sooner for a heartbeat. A replay wakes it for every message.

        On the wall clock, it wakes only for its diagnostics while nobody hears the topics of its `findings`.
        """
        longest = WATCHDOG_PERIOD
        if not (self.lockstep or self.together):
            start_heartbeat(self, self.settings.safety.timeout)
            longest = min(longest, self.settings.safety.timeout / BEATS_IN_A_TIMEOUT)
        if self.together and wakers:  # The process wakes in each tick anyway.
            period, wakers = CONTROL_PERIOD, ()

        def pace() -> tuple[Sequence[Subscription], float]:
            if self.lockstep or self.is_heard(*findings):
                return wakers, next_beat(min(period, longest))
            return (), next_beat(longest)

        if not self.replaying:
            self.pace = pace

    def watch_time(self) -> float:
        """Silences are timed on the steady clock, or in a replay on the bag's, so that a pause makes nothing stale."""
        return self.ros_time() if self.replaying else time.monotonic()
