"""Places the bellows' base in TF, and brings measured tips and gravity into that frame."""

from collections import deque
from functools import cached_property

import numpy as np
from geometry_msgs.msg import PointStamped
from rclpy.time import Time
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import Imu
from tf2_ros import Buffer, TransformException, TransformListener

from bathypod.base.records import Array
from bathypod.messages.imu import sensor_orientation
from bathypod.messages.reading import array_of, seconds
from bathypod.robot.names import find_link
from bathypod.settings.bellows import BASE_FRAME, BellowsSettings
from bathypod_nodes.robot_node import RobotNode

_DOWN = np.array([0.0, 0.0, -1.0])
_MAX_WAITING = 20


class BellowsFrames:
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
            if settings.tip_wet_weight:
                self._known_down = node.frame_prefix + skeleton.root_link, _DOWN
        if frames := node.write.mount_frame():
            node.advertise("/tf_static")
            node.send([("/tf_static", node.write.types.TFMessage(transforms=frames))])
        if link and settings.tip_wet_weight:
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
            try:
                rotation, shift = self._into_base(
                    message.header.frame_id, Time.from_msg(message.header.stamp)
                )
            except TransformException as error:
                unplaced.append(message)
                if len(unplaced) == _MAX_WAITING:
                    self._tip_problem = f"the measured tip is ignored: {error}"
            else:
                placed.append((seconds(message.header.stamp), rotation @ array_of(message.point) + shift))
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
