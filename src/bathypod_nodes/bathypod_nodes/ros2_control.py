"""Runs ros2_control's controller manager for the robot's motors, and starts its controllers.

Launched by itself, the manager would quit at Ctrl-C, before the gate has lain the robot down.
"""

import signal
import subprocess
from pathlib import Path
from tempfile import NamedTemporaryFile

import yaml
from ament_index_python.packages import PackageNotFoundError, get_package_prefix
from std_msgs.msg import String

from bathypod.base.errors import ComputationError, InputError
from bathypod.control.hardware.ros2_control import (
    BROADCASTER,
    KEY,
    control_description,
    controller_settings,
    motor_controller,
)
from bathypod.messages.topics import hidden
from bathypod_nodes.liveness import DriverNode
from bathypod_nodes.program import take_priority
from bathypod_nodes.robot_node import LATCHED

_DESCRIPTION = hidden("robot_description")
"""It is hidden, since a bag's could name other hardware."""
_PATIENCE = 10.0
"""The hardware has this many seconds to shut down."""


class Ros2ControlNode(DriverNode):
    def __init__(self) -> None:
        super().__init__("ros2_control")
        hardware = self.settings.hardware
        if hardware.ros2_control is None:
            raise self.settings.error(KEY, "is missing; it names the motors' hardware plugin")
        controller = motor_controller(self.robot)
        description = String(data=control_description(self.robot, hardware.ros2_control))
        self.create_publisher(String, _DESCRIPTION, LATCHED).publish(description)
        self._file = NamedTemporaryFile("w", prefix="bathypod-", suffix=".yaml")  # noqa: SIM115
        print(yaml.safe_dump(controller_settings(self.robot)), file=self._file, flush=True)
        here, file = ["--ros-args", "-r", f"__ns:={self.get_namespace()}"], self._file.name
        self._manager = _start(
            "ros2_control_node", *here, "--params-file", file, "-r", f"robot_description:={_DESCRIPTION}"
        )
        take_priority(self._manager.pid)
        self._spawner = _start("spawner", BROADCASTER, controller.name, "--param-file", file, *here)
        self.every(0.2, self._watch)

    def destroy_node(self) -> None:
        for process in (self._spawner, self._manager):
            process.send_signal(signal.SIGINT)
            try:
                process.wait(_PATIENCE)
            except subprocess.TimeoutExpired:
                process.kill()
        self._file.close()
        super().destroy_node()

    def _watch(self) -> None:
        self._spawner.poll()
        if self._manager.poll() is not None:
            raise ComputationError(f"the controller manager has ended, with code {self._manager.returncode}")


def _start(program: str, *arguments: str) -> subprocess.Popen[bytes]:
    """Start it out of the terminal's reach, and ignoring SIGPIPE as Python does. It is interrupted if this node dies.

    systemd sends SIGTERM to every process at once. ROS would handle one that is only ignored, so it is blocked.
    """
    try:
        path = Path(get_package_prefix("controller_manager"), "lib", "controller_manager", program)
    except PackageNotFoundError:
        raise InputError("ros2_control is not installed; rosdep installs it") from None
    command = ["setpriv", "--pdeathsig", "INT", "env", "--block-signal=TERM,HUP", str(path), *arguments]
    return subprocess.Popen(command, process_group=0, restore_signals=False)
