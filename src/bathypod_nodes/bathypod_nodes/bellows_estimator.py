"""Finds the tip's pose and the force on it, from bellows/pressures or bellows/volumes, and any bellows/measured_tip."""

import math
import time
from collections import deque
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
from builtin_interfaces.msg import Time as Stamp
from geometry_msgs.msg import PointStamped
from rclpy.time import Time
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import Imu
from tf2_ros import Buffer, TransformException, TransformListener

from bathypod.base.records import Array
from bathypod.bellows.actuator import bellows_section
from bathypod.control.bellows_estimator import BellowsEstimator, TipEstimate
from bathypod.control.monitor import Level
from bathypod.messages.imu import sensor_orientation
from bathypod.messages.reading import array_of, seconds
from bathypod.robot.names import find_link
from bathypod.settings.bellows import BASE_FRAME, BellowsSettings
from bathypod_msgs.msg import Pressures, Volumes
from bathypod_nodes.liveness import WATCHDOG_PERIOD, ObserverNode
from bathypod_nodes.robot_node import LOSSLESS, RobotNode

_DOWN = np.array([0.0, 0.0, -1.0])
_MAX_WAITING = 20
_FINDINGS = "bellows/tip", "bellows/tip_force", "bellows/contact", "/tf"


class BellowsFrames:
    """Places the bellows' base in TF, and brings measured tips and gravity into that frame."""

    def __init__(self, node: RobotNode, settings: BellowsSettings) -> None:
        self._node, self._base = node, node.frame_prefix + BASE_FRAME
        self._waiting: deque[PointStamped] = deque(maxlen=_MAX_WAITING)
        self._tip_problem = self._gravity_problem = ""
        self._known_down: tuple[str, Array] | None = None
        """It holds a frame, and the direction of gravity in it."""
        self.down: Array | None = None
        """It is in the base frame. None leaves it to the mount."""

        link, skeleton = settings.mount.link, node.robot.skeleton
        if link and (node.settings.urdf or node.settings.chain):
            find_link(node.settings, skeleton, "bellows.mount.link", link)
            if settings.has_weight:
                self._known_down = node.frame_prefix + skeleton.root_link, _DOWN
        if frames := node.write.mount_frame():
            node.advertise("/tf_static")
            node.send([("/tf_static", node.write.types.TFMessage(transforms=frames))])
        if link and settings.has_weight:
            node.listen("imu/data", self._on_imu, node.sensor_qos)

    @property
    def problem(self) -> str:
        return self._tip_problem or self._gravity_problem

    def reset(self) -> None:
        """Time has gone back, and TF would refuse all that is older than what it holds."""
        self._waiting.clear()
        if "_listener" in vars(self):
            self._listener.buffer.clear()

    def add_tip(self, message: PointStamped) -> None:
        self._waiting.append(message)

    def take_tips(self) -> list[tuple[float, Array]]:
        """The stamps and positions of those that can now be placed. Later ones wait for TF to catch up."""
        placed, unplaced = [], []
        for message in self._waiting:
            header = message.header
            try:
                rotation, shift = self._into_base(header.frame_id, Time.from_msg(header.stamp))
            except TransformException as error:
                unplaced.append(message)
                if len(unplaced) == _MAX_WAITING:
                    self._tip_problem = f"the measured tip is ignored: {error}"
            else:
                placed.append((seconds(header.stamp), rotation @ array_of(message.point) + shift))
                self._tip_problem, unplaced = "", []
        self._waiting = deque(unplaced, maxlen=_MAX_WAITING)
        return placed

    def update_down(self) -> None:
        """Gravity is as the IMU has it. Without one, the robot's root link is taken to be level."""
        if self._known_down:
            frame, down = self._known_down
            try:
                self.down, self._gravity_problem = self._into_base(frame, Time())[0] @ down, ""
            except TransformException as error:
                self._gravity_problem = f"the direction of gravity is not known: {error}"

    def _on_imu(self, message: Imu) -> None:
        if (orientation := sensor_orientation(message)) is not None:
            self._known_down = message.header.frame_id, Rotation.from_quat(orientation).inv().apply(_DOWN)

    @cached_property
    def _listener(self) -> TransformListener:
        """It is made on first need, since following all of /tf costs more than the estimate."""
        return TransformListener(Buffer(), self._node)

    def _into_base(self, frame: str, time: Time) -> tuple[Array, Array]:
        if frame in ("", self._base):
            return np.eye(3), np.zeros(3)
        transform = self._listener.buffer.lookup_transform(self._base, frame, time).transform
        rotation = Rotation.from_quat([*array_of(transform.rotation), transform.rotation.w])
        return rotation.as_matrix(), array_of(transform.translation)


class BellowsEstimatorNode(ObserverNode):
    """Answers each message of pressures with its stamp, and publishes no estimate that is stale.

    From the first message of volumes on, it takes the actuator to be driven by those, and answers them instead.
    """

    def __init__(self) -> None:
        super().__init__("bellows_estimator", "bellows")
        settings = bellows_section(self.settings)
        self._estimator = BellowsEstimator(settings)
        self._estimator.warm_up()
        self._frames = BellowsFrames(self, settings)
        self.advertise(*_FINDINGS)
        self._stamp, self._heard_at = 0.0, -math.inf
        qos = LOSSLESS if self.replaying else self.sensor_qos
        pressures = self.listen("bellows/pressures", self._on_pressures, qos)
        volumes = self.listen("bellows/volumes", self._on_volumes, qos)
        self.wake_only(_FINDINGS, WATCHDOG_PERIOD, pressures, volumes)
        self.listen("bellows/measured_tip", self._on_tip, qos)
        self.every(WATCHDOG_PERIOD, lambda: self._report(self._estimate()))

    def _on_pressures(self, message: Pressures) -> None:
        if not self._estimator.actuator.by_volume:
            self._answer(self._estimator.add_pressures, message, message.pascals)

    def _on_volumes(self, message: Volumes) -> None:
        if not self._estimator.actuator.by_volume:
            self._estimator = BellowsEstimator(bellows_section(self.settings), by_volume=True)
        self._answer(self._estimator.add_volumes, message, message.cubic_metres)

    def _answer(self, add: Callable[..., None], message: Pressures | Volumes, drive: Sequence[float]) -> None:
        stamp = self._stamp_or_now(message.header.stamp)
        is_new = seconds(stamp) != self._stamp or self._heard_at == -math.inf
        if seconds(stamp) < self._stamp:
            self._frames.reset()
        if is_new:
            self._stamp, self._heard_at = seconds(stamp), self.watch_time()
        add(self._stamp, drive, message.names)
        for sighting in self._frames.take_tips():
            self._estimator.add_measured_tip(*sighting)
        self._frames.update_down()
        if not self.is_heard(*_FINDINGS):  # It then solves only for its diagnostics.
            return
        estimate = self._estimator.estimate(self._stamp, self._frames.down) if is_new else self._estimate()
        if estimate.tip and not estimate.stale and estimate.stamp == self._stamp:
            # TF takes each stamp only once.
            self.send(self.write.tip(stamp, estimate.tip, with_frame=is_new))

    def _on_tip(self, message: PointStamped) -> None:
        message.header.stamp = self._stamp_or_now(message.header.stamp)
        self._frames.add_tip(message)

    def _stamp_or_now(self, stamp: Stamp) -> Stamp:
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
            drive = "volumes" if self._estimator.actuator.by_volume else "pressures"
            status = Level.OK, f"from {drive}" + (" and the measured tip" if measured else "")
        if self.write.is_due("status", status, time.monotonic()):
            self.diagnose(*status)
