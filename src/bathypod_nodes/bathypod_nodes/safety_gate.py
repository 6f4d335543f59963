"""Requests to actuator commands, with the services arm, disarm, estop and reset."""

import time
from collections.abc import Callable
from functools import partial

from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import DiagnosticStatus
from std_msgs.msg import Header
from std_srvs.srv import Trigger

from bathypod.control.safety.gate import SafetyGate, State
from bathypod.signals import Commands
from bathypod_msgs.msg import SafetyState
from bathypod_nodes.command_topics import CommandPublisher, command_topics, read_commands, request_topics
from bathypod_nodes.gate_state import SAFETY_STATE
from bathypod_nodes.robot_node import LATCHED, STEADY_CLOCK, RobotNode, run
from bathypod_nodes.sensor_reader import BELLOWS, IMU, MUSCLES, fitted, read_sensors
from bathypod_nodes.ticker import JOINT_STATES, Answer, Inputs, Ticker

_WATCHDOG_PERIOD = 0.02
_REPORT_PERIOD = 1.0


class SafetyGateNode(RobotNode):
    def __init__(self) -> None:
        super().__init__("safety_gate")
        self._arms_itself = self.parameter(
            "arm_at_start", False, "Arm once its inputs are sound. For simulation."
        )
        self._gate = SafetyGate(self.robot, self._arms_itself)
        self._requests, self._commands = (
            request_topics(self.robot),
            CommandPublisher(self, command_topics(self.robot)),
        )
        self._states = self.create_publisher(SafetyState, SAFETY_STATE, LATCHED)
        self._ticked = self._reported_at = time.monotonic()
        self._reported: object = None
        self._stamp = Time()
        for name, action in (("arm", "arm"), ("disarm", "disarm"), ("estop", "estop"), ("reset", "clear")):
            self.create_service(Trigger, name, partial(self._serve, action))
        sources = [*fitted(self.robot, IMU, MUSCLES, BELLOWS), *(topic.source for topic in self._requests)]
        Ticker(self, sources, self._tick, self._restart)
        if not self.lockstep:
            self.create_timer(_WATCHDOG_PERIOD, self._watch, clock=STEADY_CLOCK)
        self._report()

    def may_exit(self) -> bool:
        """It lies the robot down first, unless the emergency stop holds it or time stands still."""
        return self.lockstep or self._gate.disarm() is not None or self._gate.state is State.DISARMED

    def _restart(self) -> None:
        """Only a simulation starts again when time goes back. A real robot is where it was."""
        if self.lockstep:
            self._gate = SafetyGate(self.robot, self._arms_itself)

    def _serve(self, action: str, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        act: Callable[[], str | None] = getattr(self._gate, action)
        refusal = act()
        self._report()
        response.success, response.message = refusal is None, refusal or str(self._gate.state)
        return response

    def _tick(self, inputs: Inputs) -> Answer:
        self._ticked, self._stamp = time.monotonic(), inputs[JOINT_STATES].header.stamp
        return self._answer(
            self._gate.update(read_sensors(self, inputs), read_commands(self._requests, inputs))
        )

    def _watch(self) -> None:
        if time.monotonic() - self._ticked > self.settings.safety.timeout:
            self._stamp = self.get_clock().now().to_msg()
            for publisher, message in self._answer(
                self._gate.update_blind("joint_states is stale", _WATCHDOG_PERIOD)
            ):
                publisher.publish(message)

    def _answer(self, commands: Commands) -> Answer:
        """Disarmed, it has no commands, and its state is the answer that a lockstep simulator waits for."""
        self._report()
        if self.lockstep and self._gate.state is State.DISARMED:
            return [(self._states, self._state())]
        return self._commands.answer(self._stamp, commands)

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
        self._states.publish(self._state())
        self.diagnose(
            DiagnosticStatus.ERROR if gate.fault else DiagnosticStatus.WARN if cause else DiagnosticStatus.OK,
            message,
        )


def main() -> None:
    run(SafetyGateNode)
