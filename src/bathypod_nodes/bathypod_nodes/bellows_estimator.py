"""Finds the tip's pose and the force on it, from bellows/pressures and any bellows/measured_tip."""

import math
import time

from builtin_interfaces.msg import Time
from geometry_msgs.msg import PointStamped

from bathypod.bellows.actuator import bellows_section
from bathypod.control.bellows_estimator import BellowsEstimator, TipEstimate
from bathypod.control.monitor import Level
from bathypod.messages.reading import seconds
from bathypod_msgs.msg import Pressures
from bathypod_nodes.bellows_frames import BellowsFrames
from bathypod_nodes.liveness import ObserverNode
from bathypod_nodes.robot_node import LOSSLESS


class BellowsEstimatorNode(ObserverNode):
    """Answers each message of pressures with its stamp, and publishes no estimate that is stale."""

    def __init__(self) -> None:
        super().__init__("bellows_estimator", "bellows")
        settings = bellows_section(self.settings)
        self._estimator = BellowsEstimator(settings)
        self._estimator.warm_up()
        self._frames = BellowsFrames(self, settings)
        self.advertise("bellows/tip", "bellows/tip_force", "bellows/contact", "/tf")
        self._stamp, self._heard_at = 0.0, -math.inf
        qos = LOSSLESS if self.replaying else self.sensor_qos
        self.wake_only(0.1, self.listen("bellows/pressures", self._on_pressures, qos))
        self.listen("bellows/measured_tip", self._on_tip, qos)
        self.every(0.1, lambda: self._report(self._estimate()))

    def _on_pressures(self, message: Pressures) -> None:
        stamp = self._stamp_or_now(message.header.stamp)
        is_new = seconds(stamp) != self._stamp or self._heard_at == -math.inf
        if seconds(stamp) < self._stamp:
            self._frames.reset()
        if is_new:
            self._stamp, self._heard_at = seconds(stamp), self.watch_time()
        self._estimator.add_pressures(self._stamp, message.pascals, message.names)
        for sighting in self._frames.take_tips():
            self._estimator.add_measured_tip(*sighting)
        self._frames.update_down()
        estimate = self._estimator.estimate(self._stamp, self._frames.down) if is_new else self._estimate()
        if estimate.tip and not estimate.stale and estimate.stamp == self._stamp:
            # TF takes each stamp only once.
            self.send(self.write.tip(stamp, estimate.tip, with_frame=is_new))

    def _on_tip(self, message: PointStamped) -> None:
        message.header.stamp = self._stamp_or_now(message.header.stamp)
        self._frames.add_tip(message)

    def _stamp_or_now(self, stamp: Time) -> Time:
        """Messages with no stamp would all be repeats of the first."""
        return stamp if self.lockstep or seconds(stamp) else self.stamp()

    def _estimate(self) -> TipEstimate:
        # Silence is timed on the steady clock, since a sensor's own clock stops with it.
        silence = 0.0 if self._heard_at == -math.inf else max(self.watch_time() - self._heard_at, 0.0)
        return self._estimator.estimate(self._stamp + silence, self._frames.down)

    def _report(self, estimate: TipEstimate) -> None:
        if estimate.stale:
            status = Level.STALE, f"stale: {estimate.problem}"
        elif problem := estimate.problem or self._frames.problem:
            status = Level.WARN, problem
        else:
            measured = estimate.tip is not None and estimate.tip.contact is not None
            status = Level.OK, "from pressures" + (" and the measured tip" if measured else "")
        if self.write.is_due("status", status, time.monotonic()):
            self.diagnose(*status)
