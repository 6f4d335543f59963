"""Stands beside rosbag2's player. It keeps the description and the static frames there, wherever playing starts."""

import math
import time
from pathlib import Path

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.serialization import deserialize_message
from rosbag2_interfaces.srv import Resume
from std_msgs.msg import String
from tf2_msgs.msg import TFMessage

from bathypod.recording.replay_plan import DESCRIPTION_FILE, STATIC_FRAMES_FILE
from bathypod.settings.bellows import BASE_FRAME, TIP_FRAME
from bathypod_nodes.robot_node import LATCHED, LOSSLESS, RELIABLE, RobotNode

_MATCHING_TIME = 0.5
"""The player and a node that has just started need this many seconds to find each other."""


class ReplayNode(RobotNode):
    def __init__(self) -> None:
        super().__init__("replay")
        folder = Path(self.parameter("folder", "", "Where replay_plan has unpacked the bag's files."))
        self._awaited = set(
            self.parameter("recomputing", "", "The nodes to wait for, between spaces.").split()
        )
        self._replaced: set[str] = set()
        if "bellows_estimator" in self._awaited and self.settings.bellows:
            self._replaced.add(self.frame_prefix + TIP_FRAME)
            if BASE_FRAME not in self.robot.skeleton.links:
                self._replaced.add(self.frame_prefix + BASE_FRAME)
            self._frames = self.create_publisher(TFMessage, "/tf", RELIABLE)
            self.listen("replay/tf", self._relay, LOSSLESS, TFMessage)
        if (folder / DESCRIPTION_FILE).exists():
            urdf = String(data=(folder / DESCRIPTION_FILE).read_text("utf-8"))
            self.create_publisher(String, "robot_description", LATCHED).publish(urdf)
            static = deserialize_message((folder / STATIC_FRAMES_FILE).read_bytes(), TFMessage)
            self.create_publisher(TFMessage, "/tf_static", LATCHED).publish(self._kept(static))
        self._paused = self.parameter("paused", False, "Leave it to the user to resume the player.")
        self._resume = self.create_client(Resume, "player/resume")
        self._unready_at = time.monotonic()
        self._reports = self.listen("/diagnostics", self._on_report)
        self.every(0.1, self._start_if_ready)

    def _kept(self, message: TFMessage) -> TFMessage:
        """Leave out the frames that the estimator now gives."""
        message.transforms = [
            frame for frame in message.transforms if frame.child_frame_id not in self._replaced
        ]
        return message

    def _relay(self, message: TFMessage) -> None:
        if self._kept(message).transforms:
            self._frames.publish(message)

    def _on_report(self, report: DiagnosticArray) -> None:
        """A node first reports once it has compiled and subscribed."""
        ours = self.get_namespace().rstrip("/") + "/"
        self._awaited -= {status.name.partition(":")[0].removeprefix(ours) for status in report.status}

    def _start_if_ready(self) -> None:
        if self._unready_at == math.inf:
            return
        if self._awaited or not self._resume.service_is_ready():
            self._unready_at = time.monotonic()
        elif time.monotonic() - self._unready_at > _MATCHING_TIME:
            self._unready_at = math.inf
            self.destroy_subscription(self._reports)
            if self._paused:
                self.get_logger().info(f"ready; to play, call {self.resolve_service_name('player/resume')}")
            else:
                self._resume.call_async(Resume.Request())
