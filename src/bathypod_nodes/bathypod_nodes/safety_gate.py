"""Turns requests into actuator commands, and offers the services arm, disarm, estop and reset."""

import os
import time
from collections import deque
from collections.abc import Callable
from functools import partial
from pathlib import Path

from builtin_interfaces.msg import Time
from rclpy.qos import qos_profile_sensor_data
from std_msgs.msg import Bool
from std_srvs.srv import Trigger

from bathypod.base.errors import ComputationError, InputError
from bathypod.base.problems import Problem
from bathypod.control.safety.gate import GateReport, State
from bathypod.control.safety.liveness import RECORDER_TIMEOUT, Pulse
from bathypod.control.safety.supervisor import StoredLatch, Supervisor
from bathypod.devices.signals import DEMANDED
from bathypod.loop.control_loop import controller_names
from bathypod.messages.reading import read_orders
from bathypod.messages.topics import COMMANDS, REQUESTS, sensor_topics
from bathypod.messages.writing import Outbox
from bathypod_msgs.msg import SafetyState
from bathypod_nodes.liveness import hear_heartbeat, start_heartbeat
from bathypod_nodes.motor_output import MotorOutput
from bathypod_nodes.robot_node import POLLED, RELIABLE, RobotNode
from bathypod_nodes.ticker import Inputs, start_ticker

_OBSERVERS = ("stability_monitor", "bellows_estimator")


class SafetyGateNode(RobotNode):
    """Only converts messages and calls. The `Supervisor` decides."""

    def __init__(self) -> None:
        super().__init__("safety_gate", "safety", "hardware")
        rehearsal = self.parameter("rehearse", False, "Whether the simulator stands in for the hardware.")
        self._supervisor = self._supervise(rehearsal)
        # Never in a simulation, where a real controller could hear it.
        drives_motors = self.on_hardware and not rehearsal and self.settings.hardware.motor_output != "none"
        self._motors = MotorOutput(self) if drives_motors else None
        self.advertise(*COMMANDS, "safety/state")
        self._sent: deque[SafetyState] = deque(maxlen=100)
        self._reported: object = None
        self._stamp = Time() if self.lockstep else self.stamp()
        self._hear_operator(self._supervisor)
        self._ticker = start_ticker(
            self, sensor_topics(DEMANDED), REQUESTS, self._tick, self._supervisor.restart
        )
        self._hear_neighbours(self._supervisor)
        self._report()

    def may_exit(self) -> bool:
        """It lies the robot down first, unless time stands still."""
        is_over = self.lockstep or self._supervisor.leave()
        self._report()
        return is_over

    def destroy_node(self) -> None:
        """The exit code tells the launch whether a real robot is at rest."""
        super().destroy_node()
        if self.on_hardware and (left := self._supervisor.gate.left_behind()):
            raise ComputationError(left)

    def _supervise(self, rehearsal: bool) -> Supervisor:
        arms_itself = self.parameter("arm_at_start", False, "Arm once its inputs are sound. For simulation.")
        if self.on_hardware and (arms_itself or self.lockstep):
            raise InputError("arm_at_start and lockstep are for simulation, and are refused under hardware/")
        latches = Path(os.environ.get("ROS_HOME") or "~/.ros").expanduser() / "bathypod"
        address = self.context.get_domain_id(), self.get_namespace()
        latch = StoredLatch(latches, *address, rehearsal) if self.on_hardware else None
        are_together = self.parameter("others_together", False, "Whether the other nodes share one process.")
        apart = [] if self.lockstep or are_together else controller_names(self.robot)
        observers = [name for name in apart if name in _OBSERVERS]
        return Supervisor(self.robot, self.get_logger().error, arms_itself, latch, self.bags, observers)

    def _hear_operator(self, supervisor: Supervisor) -> None:
        """The stop button passes no screen, since even a bag's stop moves nothing."""
        # Only best effort matches a publisher of either kind, and only a reliable one loses nothing.
        buttons = [
            self.create_subscription(
                Bool, "estop", lambda button: supervisor.hear_button(button.data), qos, callback_group=POLLED
            )
            for qos in (RELIABLE, qos_profile_sensor_data)
        ]
        actions: dict[str, Callable[[], Problem | None]] = {
            "estop": supervisor.estop,
            "reset": lambda: supervisor.reset(any(each.get_publisher_count() for each in buttons)),
            "arm": supervisor.arm,
            "disarm": supervisor.disarm,
        }
        for name, action in actions.items():
            self.create_service(Trigger, name, partial(self._serve, action))
        if deadman := supervisor.deadman:
            self.listen("deadman", lambda held: deadman.hear(held.data), self.sensor_qos)

    def _hear_neighbours(self, supervisor: Supervisor) -> None:
        for name, pulse in supervisor.pulses.items():
            hear_heartbeat(self, name, pulse)
        if self.parameter("recording", False, "Whether to warn when the recorder is silent."):
            supervisor.recorder = Pulse(RECORDER_TIMEOUT, time.monotonic())  # The two have yet to meet.
            hear_heartbeat(self, "recorder", supervisor.recorder)
        if self.on_hardware:
            self.listen("safety/state", self._on_state)
        if not self.lockstep:
            start_heartbeat(self, self.settings.safety.timeout)

    def _on_state(self, message: SafetyState) -> None:
        if message not in self._sent:
            self._supervisor.rival.beat(time.monotonic())

    def _serve(
        self, act: Callable[[], Problem | None], _: Trigger.Request, response: Trigger.Response
    ) -> Trigger.Response:
        refusal, status = act(), self._report()
        response.success = refusal is None
        response.message = refusal or "; ".join([status.state, *status.warnings])
        return response

    def _tick(self, inputs: Inputs) -> Outbox:
        """Disarmed, it has no commands, and its state is the answer that a lockstep simulator waits for."""
        self._stamp, sensors, motors = inputs.stamp, inputs.sensors, self._motors
        requests = read_orders(self.robot, REQUESTS, inputs.orders)
        link = (motors.refusal(requests) if motors else None) or self._ticker.problem(sensors.time)
        commands = self._supervisor.update(sensors, requests, link)
        if motors:
            motors.send(commands.positions, sensors.positions, self._supervisor.gate.state is State.HOLDING)
        status, out = self._report(), self.write.orders(self._stamp, COMMANDS, commands)
        return self.write.gate_state(self._stamp, status) if self.lockstep and not out else out

    def _report(self) -> GateReport:
        status = self._supervisor.report(now := time.monotonic())
        if status.news != self._reported and (status.fault or status.warnings):
            self.get_logger().warning(str(status))
        elif status.news != self._reported:
            self.get_logger().info(str(status))
        self._reported = status.news
        if out := self.write.gate(self._stamp, now, self.full_name, status):
            self._sent.append(out[0][1])
            self.send(out)
        return status
