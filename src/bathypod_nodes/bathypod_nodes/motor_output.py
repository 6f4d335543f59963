"""Sends joint commands in the forms that ros2_control's controllers take, for as long as one is there to take them."""

import math
import time
from typing import Any

from std_msgs.msg import Float64MultiArray
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from bathypod.base.errors import InputError
from bathypod.base.problems import Problem
from bathypod.base.records import Array
from bathypod.control.hardware.ros2_control import Handover, joint_order, motor_controller
from bathypod.devices.signals import Commands
from bathypod.messages.topics import hidden
from bathypod_nodes.robot_node import RELIABLE, RobotNode

_ASKING_PERIOD = 0.2
_PATIENCE = 1.0
"""The manager has this many seconds to answer, or `safety.timeout` if that is longer."""


class MotorOutput:
    """A controller that is not active ignores its topic, so only its manager can tell."""

    def __init__(self, node: RobotNode) -> None:
        self._node, self._controller = node, motor_controller(node.robot)
        try:
            from controller_manager_msgs.srv import ListControllers
        except ImportError:
            raise InputError("motor_output needs ros2_control, which is not installed") from None
        self._is_array = node.settings.hardware.motor_output == "array"
        self._request = ListControllers.Request()
        self._publisher = node.create_publisher(
            Float64MultiArray if self._is_array else JointTrajectory,
            hidden(f"{self._controller.name}/{self._controller.topic}"),
            RELIABLE,
        )
        self._manager = node.create_client(ListControllers, "controller_manager/list_controllers")
        self._asked: Any = None
        self._answered_at, self._patience = -math.inf, max(_PATIENCE, node.settings.safety.timeout)
        self._unfit: str | None = None
        self._handover = Handover()
        node.every(_ASKING_PERIOD, self._ask)

    def refusal(self, requests: Commands) -> Problem | None:
        """Why the motors could not be sent what these requests ask for."""
        if flaw := self._flaw_now():
            return Problem("motor_controller", f"the motors' controller {self._controller.name} {flaw}")
        if requests.torques is not None:
            return Problem(
                "no_torques", "the controller gives torques, and motor_output takes only positions"
            )
        return None

    def send(self, commands: Array | None, measured: Array, holding: bool) -> None:
        """A trajectory's one point is due on arrival, whatever the controller's clock reads.

        The controller would approach a later point from the measured angles, which softens a compliant motor.
        """
        if commands is None or self._flaw_now():
            self._handover.lose()
        elif (positions := self._handover.positions(commands, measured, holding)) is None:
            return
        elif self._is_array:
            self._publisher.publish(Float64MultiArray(data=positions[self._order].tolist()))
        else:
            names, point = self._node.robot.joint_names, JointTrajectoryPoint(positions=positions.tolist())
            self._publisher.publish(JointTrajectory(joint_names=list(names), points=[point]))

    def _flaw_now(self) -> str | None:
        is_silent = time.monotonic() - self._answered_at > self._patience
        return "is absent: controller_manager does not answer" if is_silent else self._unfit

    def _ask(self) -> None:
        """Ask one question at a time, though one that has long gone unanswered is given up."""
        now = time.monotonic()
        if self._asked and not self._asked[0].done():
            if now - self._asked[1] < self._patience / 2:
                return
            self._manager.remove_pending_request(self._asked[0])
        self._asked = None
        if self._manager.service_is_ready():
            self._asked = self._manager.call_async(self._request), now
            self._asked[0].add_done_callback(self._hear)

    def _hear(self, answer: Any) -> None:
        found = [each for each in answer.result().controller if each.name == self._controller.name]
        self._answered_at = time.monotonic()
        self._unfit = self._flaw(found[0]) if found else "is absent: controller_manager has not loaded it"

    def _flaw(self, controller: Any) -> str | None:
        if controller.state != "active":
            return f"is {controller.state}"
        needs = (
            controller.required_command_interfaces if self._is_array else controller.required_state_interfaces
        )
        try:
            self._order = joint_order(self._node.robot, needs)
        except InputError as error:
            return f"does not fit the robot: {error}"
        listeners = self._node.get_subscriptions_info_by_topic(self._publisher.topic_name)
        if not any(listener.node_name == controller.name for listener in listeners):
            topic = self._controller.topic
            return f"listens where a bag could reach it; remap its ~/{topic} to ~/{hidden(topic)}"
        return None
