"""The simulated robot, in lockstep with its controllers or on the wall clock."""

import time

import numpy as np
from diagnostic_msgs.msg import DiagnosticStatus
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import JointState

from bathypod.loop.control_loop import controller_names
from bathypod.signals import CONTROL_PERIOD, Commands
from bathypod.sim.release import NUDGE
from bathypod.sim.simulator import Simulator
from bathypod_msgs.msg import Pressures
from bathypod_nodes.conversions import by_name, nanoseconds, stamp_at
from bathypod_nodes.robot_node import RELIABLE, STEADY_CLOCK, RobotNode, run
from bathypod_nodes.sensor_topics import SensorTopics
from bathypod_nodes.silence import SilenceFinder

_RESEND_AFTER = 0.2
_COMPLAIN_AFTER = 3.0
_MOST_TICKS_BEHIND = 10


class SimulatorNode(RobotNode):
    def __init__(self) -> None:
        super().__init__("simulator")
        pace = self.parameter("real_time_factor", 1.0, "The fastest that it runs in lockstep.", (0.01, 100.0))
        self._period = CONTROL_PERIOD / pace if self.lockstep else CONTROL_PERIOD
        Simulator(self.robot).step()  # Compile before the clock starts.
        self._plant, self._topics = Simulator(self.robot), SensorTopics(self)
        self._muscle_pressures = self.robot.muscles.pressures.copy()
        self._commands = Commands(muscle_pressures=self._muscle_pressures)
        self._waits = self.lockstep and "safety_gate" in controller_names(self.robot)
        if (
            self.robot.settings.chain
        ):  # Exactly straight, even a chain that should buckle would stand for ever.
            self._plant.scene.angles[-1] += NUDGE
        self._silence: SilenceFinder | None = None
        # Two simulators cannot share one clock, so one in a namespace keeps its own.
        self._clock_topic = self.create_publisher(Clock, "clock", RELIABLE) if self.lockstep else None
        self.create_subscription(JointState, "joint_commands", self._on_joint_commands, RELIABLE)
        if self.robot.muscles.names:
            self.create_subscription(
                Pressures, "muscles/pressure_commands", self._on_muscle_commands, RELIABLE
            )
        self._due = time.monotonic()
        self._publish_tick()
        self.create_timer(max(self._period, 0.005), self._advance_if_due, clock=STEADY_CLOCK)
        self.create_timer(_RESEND_AFTER, self._resend_if_stalled, clock=STEADY_CLOCK)

    def _on_joint_commands(self, message: JointState) -> None:
        positions = by_name(self.robot.joint_names, message.name, message.position)
        if np.isfinite(positions).all():
            self._commands.positions = positions
        if nanoseconds(message.header.stamp) == nanoseconds(self._stamp):
            self._answered = True
            self._advance_if_due()

    def _on_muscle_commands(self, message: Pressures) -> None:
        """A channel that the message leaves out keeps its pressure."""
        muscles = self.robot.muscles
        asked = by_name(muscles.channel_names, message.names, message.pascals)
        if unknown := set(message.names) - set(muscles.channel_names):
            self.get_logger().warning(f"no muscle channel is '{min(unknown)}'", throttle_duration_sec=5.0)
        np.copyto(self._muscle_pressures, asked.clip(0, muscles.max_pressures), where=np.isfinite(asked))

    def _advance_if_due(self) -> None:
        """After a delay it catches up, by a few ticks at most."""
        now = time.monotonic()
        if now >= self._due and (self._answered or not self._waits):
            self._due = max(self._due + self._period, now - _MOST_TICKS_BEHIND * self._period)
            self._plant.advance(self._commands)
            self._publish_tick()

    def _publish_tick(self) -> None:
        self._sensors = self._plant.sense()
        self._stamp = stamp_at(self._plant.time) if self.lockstep else self.get_clock().now().to_msg()
        self._answered, self._sent = False, time.monotonic()
        if self._clock_topic:
            self._clock_topic.publish(Clock(clock=self._stamp))
        self._topics.publish_sensors(self._stamp, self._sensors)
        self._topics.publish_truth(self._stamp, self._plant.root)
        if self._silence:
            self._silence.close()
            self._silence = None
            self.diagnose(DiagnosticStatus.OK, "running")

    def _resend_if_stalled(self) -> None:
        waited = time.monotonic() - self._sent
        if not self._waits or self._answered or waited < _RESEND_AFTER:
            return
        self._topics.publish_sensors(self._stamp, self._sensors)
        if waited > _COMPLAIN_AFTER / 3 and self._silence is None:
            self._silence = SilenceFinder(self, controller_names(self.robot))
        if waited > _COMPLAIN_AFTER and self._silence:
            message = (
                f"waiting for {self._silence.silent}, which has not answered t = {self._plant.time:.2f} s"
            )
            self.get_logger().warning(message, throttle_duration_sec=5.0)
            self.diagnose(DiagnosticStatus.WARN, message)


def main() -> None:
    run(SimulatorNode)
