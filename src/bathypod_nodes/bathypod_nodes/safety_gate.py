"""Requests to actuator commands, with the services arm, disarm, estop and reset."""

import math
import os
import time
from collections import deque
from collections.abc import Callable
from functools import partial
from pathlib import Path

from builtin_interfaces.msg import Time
from std_srvs.srv import Trigger

from bathypod.base.errors import ComputationError, InputError
from bathypod.base.problems import Problem
from bathypod.control.safety.gate import GateReport, SafetyGate, State
from bathypod.control.safety.latch import StoredLatch
from bathypod.devices.signals import DEMANDED, Commands
from bathypod.loop.control_loop import controller_names
from bathypod.messages.reading import read_orders
from bathypod.messages.topics import COMMANDS, REQUESTS, sensor_topics
from bathypod.messages.writing import Outbox
from bathypod_msgs.msg import SafetyState
from bathypod_nodes.heartbeat import RECORDER_TIMEOUT, Pulse, start_heartbeat
from bathypod_nodes.motor_output import MotorOutput
from bathypod_nodes.operator_stops import Deadman, StopButton
from bathypod_nodes.robot_node import RobotNode, run
from bathypod_nodes.ticker import Inputs, start_ticker

_RIVAL_TIME = 2.5
"""Seconds. A gate reports its state once in each."""
_NO_TORQUES = "the controller gives torques, and motor_output takes only positions"
_OBSERVERS = ("stability_monitor", "bellows_estimator")
"""The nodes that send it no requests, and so must show otherwise that they run."""


class SafetyGateNode(RobotNode):
    def __init__(self) -> None:
        super().__init__("safety_gate", "safety", "hardware")
        robot = self.robot
        self._arms_itself = self.parameter(
            "arm_at_start", False, "Arm once its inputs are sound. For simulation."
        )
        if self.on_hardware and (self._arms_itself or self.lockstep):
            raise InputError("arm_at_start and lockstep are for simulation, and are refused under hardware/")
        rehearsal = self.parameter("rehearse", False, "Whether the simulator stands in for the hardware.")
        self._gate = SafetyGate(robot, self._arms_itself, real=self.on_hardware)
        # Never in a simulation, where a real controller could hear it.
        drives_motors = self.on_hardware and not rehearsal and self.settings.hardware.motor_output != "none"
        self._motors = MotorOutput(self) if drives_motors else None
        latches = Path(os.environ.get("ROS_HOME") or "~/.ros").expanduser() / "bathypod"
        address = self.context.get_domain_id(), self.get_namespace()
        self._latch = StoredLatch(latches, *address, rehearsal) if self.on_hardware else None
        if self._latch and self._latch.is_set:
            self._gate.estop()
        self.advertise(*COMMANDS, "safety/state")
        self._sent: deque[SafetyState] = deque(maxlen=100)
        self._reported: object = None
        self._rival_at = -math.inf
        self._stamp, self._leaving = Time() if self.lockstep else self.stamp(), False
        actions = {"estop": self._estop, "reset": self._reset, "arm": self._arm, "disarm": self._disarm}
        for name, action in actions.items():
            self.create_service(Trigger, name, partial(self._serve, action))
        self._button = StopButton(self, self._estop)
        self._deadman = Deadman(self, period) if (period := self.settings.safety.deadman) else None
        self._ticker = start_ticker(
            self,
            sensor_topics(DEMANDED),
            REQUESTS,
            self._tick,
            self._restart,
        )
        watched = (
            []
            if self.lockstep or self.together
            else [name for name in controller_names(robot) if name in _OBSERVERS]
        )
        self._pulses = [Pulse(self, name) for name in watched]
        recording = self.parameter("recording", False, "Whether to warn when the recorder is silent.")
        self._recorder = Pulse(self, "recorder", RECORDER_TIMEOUT) if recording else None
        if self._recorder:
            self._recorder.heard_at = time.monotonic()  # Time for the two to find each other.
        if self.on_hardware:
            self.listen("safety/state", self._on_state)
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
        return self._gate.state not in (State.LOWERING, State.VENTING)

    def destroy_node(self) -> None:
        """The exit code tells the launch whether a real robot is at rest."""
        super().destroy_node()
        if self.on_hardware and (left := self._gate.left_behind()):
            raise ComputationError(left)

    def _restart(self) -> None:
        self._gate = SafetyGate(self.robot, self._arms_itself)

    def _estop(self) -> None:
        self._gate.estop()
        self._store(True)

    def _reset(self) -> str | None:
        if self._button.is_pressed:
            return "the topic estop still says true; release it first"
        self._store(False)
        self._gate.clear()
        return None

    def _store(self, latched: bool) -> None:
        """A disk that fails must not keep the gate from holding the robot."""
        try:
            if self._latch:
                self._latch.store(latched)
        except (OSError, InputError) as error:
            self.get_logger().error(f"a restart of the gate would not know of this: {error}")

    def _arm(self) -> str | None:
        return "it is shutting down" if self._leaving else self._gate.arm()

    def _disarm(self) -> str | None:
        return self._gate.disarm()

    def _serve(
        self, act: Callable[[], str | None], _: Trigger.Request, response: Trigger.Response
    ) -> Trigger.Response:
        refusal = act()
        self._report()
        response.success = refusal is None
        response.message = refusal or "; ".join([self._gate.state, *self._status().warnings])
        return response

    def _on_state(self, message: SafetyState) -> None:
        if message not in self._sent:
            self._rival_at = time.monotonic()

    def _problem(self, now: float, requests: Commands) -> Problem | None:
        """What only ROS can know. A cause comes before what would follow from it."""
        problems = [
            self.bags.problem() if self.bags else None,
            "another safety_gate runs in this namespace" if now - self._rival_at < _RIVAL_TIME else None,
            self._motors.problem if self._motors else None,
            _NO_TORQUES if self._motors and requests.torques is not None else None,
            self._ticker.problem(now),
            *(f"{pulse.name} is silent" for pulse in self._pulses if pulse.silent),
            self._deadman.problem(now) if self._deadman else None,
        ]
        return next((Problem("outside", each) for each in problems if each), None)

    def _status(self) -> GateReport:
        report = self._gate.report()
        if self._leaving:  # The other nodes have gone, as they should.
            report = report._replace(problem=None)
        if self._recorder and self._recorder.silent:
            return report._replace(
                warnings=(*report.warnings, "the recorder is silent, so nothing is being recorded")
            )
        return report

    def _tick(self, inputs: Inputs) -> Outbox:
        """Disarmed, it has no commands, and its state is the answer that a lockstep simulator waits for."""
        self._stamp, sensors, requests = (
            inputs.stamp,
            inputs.sensors,
            read_orders(self.robot, REQUESTS, inputs.orders),
        )
        commands = self._gate.update(sensors, requests, self._problem(sensors.time, requests))
        if self._motors:
            self._motors.send(commands.positions, sensors.positions, self._gate.state is State.HOLDING)
        self._report()
        out = self.write.orders(self._stamp, COMMANDS, commands)
        return self.write.gate_state(self._stamp, self._status()) if self.lockstep and not out else out

    def _report(self) -> None:
        status = self._status()
        if status.news != self._reported and (status.fault or status.warnings):
            self.get_logger().warning(str(status))
        elif status.news != self._reported:
            self.get_logger().info(str(status))
        self._reported = status.news
        if out := self.write.gate(self._stamp, time.monotonic(), self.get_fully_qualified_name(), status):
            self._sent.append(out[0][1])
            self.send(out)


def main() -> None:
    run(SafetyGateNode)
