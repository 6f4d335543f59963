"""Judges joint_states and muscles/pressures, and publishes stability and /diagnostics."""

import math
import time
from collections.abc import Sequence

from sensor_msgs.msg import Imu, JointState
from std_msgs.msg import Header

from bathypod.base.errors import InputError
from bathypod.control.monitor import StabilityMonitor, warm_up
from bathypod.control.samples import Samples
from bathypod.devices.signals import CONTROL_PERIOD
from bathypod.messages.reading import seconds
from bathypod_msgs.msg import Pressures
from bathypod_nodes.liveness import WATCHDOG_PERIOD, ObserverNode
from bathypod_nodes.robot_node import LOSSLESS, NEWEST

_FINDINGS = ("stability",)
_GATHERING_TIME = 0.2
"""When a topic starts, or its time goes back, a verdict waits this long for the others to do the same."""


class StabilityMonitorNode(ObserverNode):
    def __init__(self) -> None:
        super().__init__("stability_monitor", "monitor")
        warm_up(self.robot)
        ordered = self._is_ordered = self.lockstep or self.replaying
        self._has_news = False
        self._monitor = StabilityMonitor(self.robot, ordered)
        self._stamps: dict[str, float] = {}
        self._gathering_until = -math.inf
        self._published: list[tuple[str, float | None]] = []
        self.advertise(*_FINDINGS)
        qos = LOSSLESS if ordered else self.sensor_qos
        joints = self.listen("joint_states", self._on_joint_states, qos)
        self.listen("muscles/pressures", self._on_pressures, qos)
        self.listen("imu/data", self._on_imu, qos)
        # Beside the muscle controller it shares that one's subscription.
        self.listen("joint_targets", self._on_targets, NEWEST if self.together and not ordered else qos)
        self.listen("posture", self._on_targets, qos)
        self.every(WATCHDOG_PERIOD, lambda: self._report(repeat_stale=True))
        if self.lockstep:  # joint_states ends each tick's sensors, at whatever pace they come.
            self.wake_only(_FINDINGS, WATCHDOG_PERIOD, joints)
        else:
            self.wake_only(_FINDINGS, 1 / rate if (rate := self.settings.monitor.rate) else CONTROL_PERIOD)

    def take_turn(self) -> None:
        super().take_turn()
        if self._has_news:
            self._report()

    def _on_joint_states(self, message: JointState) -> None:
        if message.position:  # It may carry only velocities or efforts.
            self._take(self._monitor.angles, message.header, message.name, message.position)

    def _on_targets(self, message: JointState) -> None:
        self._monitor.take_targets(message.name, message.position)

    def _on_pressures(self, message: Pressures) -> None:
        self._take(self._monitor.pressures, message.header, message.names, message.pascals)

    def _on_imu(self, message: Imu) -> None:
        stamp = self._stamp_of("imu/data", message.header)
        try:
            if self._monitor.is_due("imu/data", stamp) and (imu := self.imu_mounts.at_root(message)):
                self._monitor.take_orientation(stamp, imu.orientation, self.watch_time())
                self._on_news()
        except InputError as error:
            self.get_logger().error(str(error), throttle_duration_sec=5.0)

    def _take(self, samples: Samples, header: Header, names: Sequence[str], values: Sequence[float]) -> None:
        stamp = self._stamp_of(samples.topic, header)
        if self._monitor.is_due(f"{samples.topic}{names[:1]}", stamp):
            try:
                samples.take(stamp, names, values, self.watch_time())
            except InputError as error:
                self.get_logger().error(str(error), throttle_duration_sec=5.0)
            self._on_news()

    def _on_news(self) -> None:
        """In lockstep and in a replay each stamp is judged. On the wall clock, only the newest of a turn is."""
        self._has_news = True
        if self._is_ordered:
            self._report()

    def _stamp_of(self, topic: str, header: Header) -> float:
        """An unstamped message is from now, except in lockstep, whose time starts at zero."""
        stamp = seconds(header.stamp)
        if not (stamp or self.lockstep):
            stamp = self.ros_time()
        if stamp < self._stamps.get(topic, math.inf) - self._monitor.angles.lateness:
            self._gathering_until = time.monotonic() + _GATHERING_TIME
        self._stamps[topic] = stamp
        return stamp

    def _report(self, repeat_stale: bool = False) -> None:
        now, self._has_news = time.monotonic(), False
        if now < self._gathering_until and not self._monitor.in_step:
            return
        self._gathering_until = -math.inf
        statuses = self._monitor.report(self.watch_time())
        summary: list[tuple[str, float | None]] = [(status.verdict, status.stamp) for status in statuses]
        stamps = [status.stamp for status in statuses if status.stamp is not None]
        if (summary != self._published or (repeat_stale and not stamps)) and self.is_heard(*_FINDINGS):
            self._published = summary
            self.send(
                self.write.stability(self.write.stamp(max(stamps)) if stamps else self.stamp(), statuses)
            )
        self.send(self.write.chain_diagnostics(self.stamp(), now, self.full_name, statuses))
