"""joint_states and muscles/pressures to stability and /diagnostics."""

import math
import time
from collections.abc import Sequence

from sensor_msgs.msg import Imu, JointState
from std_msgs.msg import Header

from bathypod.control.monitor import ChainStatus, StabilityMonitor, warm_up
from bathypod.control.readings import Readings
from bathypod.errors import InputError
from bathypod_msgs.msg import ChainStability, Pressures, Stability
from bathypod_nodes.conversions import imu_from, seconds, stamp_at
from bathypod_nodes.robot_node import RELIABLE, STEADY_CLOCK, RobotNode, run

_WATCHDOG_PERIOD = 0.1
_DIAGNOSTIC_PERIOD = 1.0


class StabilityMonitorNode(RobotNode):
    def __init__(self) -> None:
        super().__init__("stability_monitor")
        warm_up(self.robot)
        self._monitor = StabilityMonitor(self.robot)
        self._published: list[tuple[str, float | None]] = []
        self._diagnosed: dict[str, tuple[tuple[int, str], float]] = {}
        self._topic = self.create_publisher(Stability, "stability", RELIABLE)
        self.create_subscription(JointState, "joint_states", self._on_joint_states, self.sensor_qos)
        self.create_subscription(Pressures, "muscles/pressures", self._on_pressures, self.sensor_qos)
        self.create_subscription(Imu, "imu/data", self._on_imu, self.sensor_qos)
        for topic in ("joint_targets", "posture"):
            self.create_subscription(JointState, topic, self._on_targets, self.sensor_qos)
        self.create_timer(_WATCHDOG_PERIOD, lambda: self._report(repeat_stale=True), clock=STEADY_CLOCK)

    def _on_joint_states(self, message: JointState) -> None:
        if message.position:  # It may carry only velocities or efforts.
            self._take(self._monitor.angles, "joint_states", message.header, message.name, message.position)

    def _on_pressures(self, message: Pressures) -> None:
        self._take(
            self._monitor.pressures, "muscles/pressures", message.header, message.names, message.pascals
        )

    def _on_imu(self, message: Imu) -> None:
        if imu := imu_from(message):
            self._monitor.take_orientation(self._stamp_of(message.header), imu.orientation, time.monotonic())

    def _on_targets(self, message: JointState) -> None:
        self._monitor.take_targets(message.name, message.position)

    def _take(
        self, readings: Readings, topic: str, header: Header, names: Sequence[str], values: Sequence[float]
    ) -> None:
        try:
            if not readings.take(self._stamp_of(header), names, values, time.monotonic()):
                return
        except InputError as error:
            self.get_logger().error(f"{topic}: {error}", throttle_duration_sec=5.0)
        self._report()

    def _stamp_of(self, header: Header) -> float:
        """An unstamped message is from now, except in lockstep, whose time starts at zero."""
        stamp = seconds(header.stamp)
        return stamp if stamp or self.lockstep else seconds(self.get_clock().now().to_msg())

    def _report(self, repeat_stale: bool = False) -> None:
        now = time.monotonic()
        statuses = self._monitor.report(now)
        summary: list[tuple[str, float | None]] = [(status.verdict, status.stamp) for status in statuses]
        stamps = [status.stamp for status in statuses if status.stamp is not None]
        if summary != self._published or (repeat_stale and not stamps):
            self._published = summary
            stamp = stamp_at(max(stamps)) if stamps else self.get_clock().now().to_msg()
            self._topic.publish(Stability(header=Header(stamp=stamp), chains=list(map(_message, statuses))))
        for status in statuses:
            name, state = status.chain.name, (status.level, status.verdict)
            last_state, last_time = self._diagnosed.get(name, (None, -math.inf))
            if state != last_state or now - last_time >= _DIAGNOSTIC_PERIOD:
                self._diagnosed[name] = state, now
                margin = status.assessment.margin if status.assessment else math.nan
                self.diagnose(
                    bytes([status.level]), status.message, name, verdict=status.verdict, margin=margin
                )


def _message(status: ChainStatus) -> ChainStability:
    message = ChainStability(
        name=status.chain.name,
        joints=list(status.chain.joint_names),
        verdict=str(status.verdict),
        angles_measured=status.measured,
        margin=math.nan,
    )
    if found := status.assessment:
        message.margin, message.shape, message.mode = (
            found.margin,
            found.shape or "",
            found.mode.angles.tolist(),
        )
        message.minors, message.minor_log10 = found.minors.values.tolist(), found.minors.log10.tolist()
        message.minor_signs = found.minors.signs.astype(int).tolist()
    return message


def main() -> None:
    run(StabilityMonitorNode)
