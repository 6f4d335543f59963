"""Requests to actuator commands, with the services arm, disarm, estop and reset."""

import math
import time
from collections import deque
from collections.abc import Callable
from functools import partial

from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import DiagnosticStatus
from std_msgs.msg import Header
from std_srvs.srv import Trigger

from bathypod.control.safety.gate import SafetyGate, State
from bathypod.errors import InputError
from bathypod.loop.control_loop import controller_names
from bathypod_msgs.msg import SafetyState
from bathypod_nodes.command_topics import Answer, CommandPublisher, command_topics, request_topics
from bathypod_nodes.gate_state import SAFETY_STATE
from bathypod_nodes.hardware_side import on_hardware
from bathypod_nodes.heartbeat import Pulse, start_heartbeat
from bathypod_nodes.motor_output import MotorOutput
from bathypod_nodes.robot_node import LATCHED, RELIABLE, RobotNode, run
from bathypod_nodes.sensor_reader import BELLOWS, IMU, MUSCLES, fitted
from bathypod_nodes.ticker import Inputs, WallTicker, start_ticker

_REPORT_PERIOD = 1.0
_OBSERVERS = ("stability_monitor", "bellows_estimator")
"""The nodes that send it no requests, and so must show otherwise that they run."""


class SafetyGateNode(RobotNode):
    def __init__(self) -> None:
        super().__init__("safety_gate")
        robot = self.robot
        self._arms_itself = self.parameter(
            "arm_at_start", False, "Arm once its inputs are sound. For simulation."
        )
        if on_hardware(self) and (self._arms_itself or self.lockstep):
            raise InputError("arm_at_start and lockstep are for simulation, and are refused under hardware/")
        self._gate, self._motors = SafetyGate(robot, self._arms_itself), self._motor_output()
        self._commands = CommandPublisher(self, command_topics(robot))
        self._states = self.create_publisher(SafetyState, SAFETY_STATE, LATCHED)
        self._sent: deque[SafetyState] = deque(maxlen=100)
        self._reported: object = None
        self._reported_at = self._rival_at = -math.inf
        self._stamp, self._leaving = Time(), False
        for name, action in (("estop", "estop"), ("arm", "arm"), ("disarm", "disarm"), ("reset", "clear")):
            self.create_service(Trigger, name, partial(self._serve, action))
        self._ticker = start_ticker(
            self, fitted(robot, IMU, MUSCLES, BELLOWS), request_topics(robot), self._tick, self._restart
        )
        watched = [] if self.lockstep else [name for name in controller_names(robot) if name in _OBSERVERS]
        self._pulses = [Pulse(self, name) for name in watched]
        if on_hardware(self):
            self.create_subscription(SafetyState, SAFETY_STATE, self._on_state, RELIABLE)
        start_heartbeat(self)
        self._report()

    def may_exit(self) -> bool:
        """It lies the robot down first, unless the emergency stop holds it or time stands still."""
        if self.lockstep:
            return True
        if not self._leaving:
            self._leaving = True
            self._gate.disarm()
            self._report()
        if self._gate.state in (State.LOWERING, State.VENTING):
            return False
        if self._gate.state is not State.DISARMED:
            self.get_logger().warning(f"the actuators are left at their last commands: {self._gate.fault}")
        return True

    def _motor_output(self) -> MotorOutput | None:
        """Never in a simulation, where a real controller outside any namespace could hear it."""
        given = self.settings.hardware
        output = self.parameter("motor_output", str(given.motor_output), "none, trajectory or array.")
        order = self.parameter("joint_order", " ".join(given.joint_order), "Of ros2_control, as 'hip knee'.")
        if output == "none" or not on_hardware(self):
            return None
        return MotorOutput(self, output, order.replace(",", " ").split())

    def _restart(self) -> None:
        self._gate = SafetyGate(self.robot, self._arms_itself)

    def _serve(self, action: str, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        act: Callable[[], str | None] = getattr(self._gate, action)
        refusal = act()
        self._report()
        response.success, response.message = refusal is None, refusal or str(self._gate.state)
        return response

    def _on_state(self, message: SafetyState) -> None:
        if message not in self._sent:
            self._rival_at = time.monotonic()

    def _problem(self, now: float) -> str | None:
        if not isinstance(self._ticker, WallTicker):
            return None
        if now - self._rival_at < 2.5 * _REPORT_PERIOD:
            return "another safety_gate, or a bag of one, publishes in this namespace"
        silent = (f"{pulse.name} is silent" for pulse in self._pulses if pulse.silent)
        return self._ticker.problem(now) or next(silent, None)

    def _tick(self, inputs: Inputs) -> Answer:
        """Disarmed, it has no commands, and its state is the answer that a lockstep simulator waits for."""
        self._stamp = inputs.stamp
        commands = self._gate.update(inputs.sensors, inputs.requests, self._problem(inputs.sensors.time))
        answer = self._commands.answer(self._stamp, commands)
        if self._motors and commands.positions is not None:
            answer = [*answer, *self._motors.answer(commands.positions)]
        self._report()
        return [(self._states, self._state())] if self.lockstep and not answer else answer

    def _state(self) -> SafetyState:
        return SafetyState(
            header=Header(stamp=self._stamp), state=str(self._gate.state), fault=self._gate.fault or ""
        )

    def _report(self) -> None:
        gate, now = self._gate, time.monotonic()
        news = gate.state, gate.fault
        if news == self._reported and now - self._reported_at < _REPORT_PERIOD:
            return
        cause = gate.fault or gate.problem
        message = f"{gate.state}: {cause}" if cause else str(gate.state)
        if news != self._reported:
            self.get_logger().info(message)
        self._reported, self._reported_at = news, now
        self._sent.append(self._state())
        self._states.publish(self._sent[-1])
        self.diagnose(
            DiagnosticStatus.ERROR if gate.fault else DiagnosticStatus.WARN if cause else DiagnosticStatus.OK,
            message,
            problem_now=gate.problem or "none",
        )


def main() -> None:
    run(SafetyGateNode)
