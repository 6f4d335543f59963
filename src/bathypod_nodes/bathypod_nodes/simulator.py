"""The simulated robot, in lockstep with its controllers or on the wall clock."""

import time
from collections.abc import Sequence
from dataclasses import astuple
from functools import partial
from typing import Any

import numpy as np
from rclpy.subscription import Subscription
from rosgraph_msgs.msg import Clock

from bathypod.control.monitor import Level
from bathypod.control.safety.gate import State
from bathypod.devices.signals import CONTROL_PERIOD
from bathypod.loop.control_loop import controller_names, is_controlled
from bathypod.loop.scenario import ScenarioPlayer
from bathypod.loop.simulated import starting_simulator
from bathypod.messages.reading import nanoseconds, read_orders
from bathypod.messages.topics import COMMANDS, REQUESTS, SENSORS_ON, present
from bathypod_msgs.msg import Pressures, SafetyState
from bathypod_nodes.liveness import follow_gate
from bathypod_nodes.robot_node import LATCHED, RobotNode

_RESEND_AFTER, _COMPLAIN_AFTER = 0.2, 3.0
"""Seconds without an answer in lockstep, after which it sends the tick again, and names the silent node."""
_MOST_TICKS_BEHIND = 10


class SimulatorNode(RobotNode):
    """It stands in for the drivers: it publishes every sensor that the robot has, and takes the gate's commands."""

    def __init__(self) -> None:
        super().__init__("simulator", "gravity", "water", "seabed", "tether", "sim", "sensors", "motors")
        pace = self.parameter("real_time_factor", 1.0, "The fastest that it runs in lockstep.", (0.01, 100.0))
        self._period = CONTROL_PERIOD / pace if self.lockstep else CONTROL_PERIOD
        self._plant, self._commands = starting_simulator(self.robot), dict[str, Any]()
        self._inputs = present(self.robot, *COMMANDS)
        self._waits = self.lockstep and is_controlled(self.robot)
        self._silence: SilenceFinder | None = None
        self._truth = "odom/truth" if self.on_hardware else "odom"  # A rehearsal has a real robot's odom.
        # Two simulators cannot share one clock, so one in a namespace keeps its own.
        self.advertise(*SENSORS_ON, self._truth, "sea", "/tf", *(["clock"] if self.lockstep else []))
        for topic in self._inputs:
            self.listen(topic, partial(self._on_command, topic))
        self._has_heard_gate = self._is_commanded = False
        if self.lockstep:
            self.listen("safety/state", self._on_state, LATCHED)
        self._scenario = (
            ScenarioPlayer(self.robot, self.settings.scenario) if self.settings.scenario else None
        )
        if self._scenario:
            self.advertise("muscles/manual_pressures")
        self._gate = None if self.lockstep else follow_gate(self)
        self._losses = np.random.default_rng(self.settings.sensors.seed)
        self._due = time.monotonic()
        self._publish_tick()
        if self.lockstep:
            self.every(max(self._period, 0.005), self._advance_if_due)
            self.every(_RESEND_AFTER, self._resend_if_stalled)
        else:
            self.pace = self._pace

    def may_exit(self) -> bool:
        """On the wall clock it stays, as hardware does, while the gate lies the robot down."""
        return self._gate is None or self._gate.has_finished(time.monotonic())

    def _on_command(self, topic: str, message: Any) -> None:
        commands = read_orders(self.robot, COMMANDS, {topic: message})
        if all(values is None or np.isfinite(values).all() for values in astuple(commands)):
            self._commands[topic] = message
        if self.lockstep and nanoseconds(message.header.stamp) == nanoseconds(self._stamp):
            self._is_commanded = True
            self._awaited.discard(topic)
            self._advance_if_due()

    def _on_state(self, message: SafetyState) -> None:
        """A gate that has no commands answers with its state. Its first message comes before any tick."""
        is_answer, self._has_heard_gate = self._has_heard_gate and message.header.stamp == self._stamp, True
        found_pressurised = message.state == State.HOLDING and not self._is_commanded
        if is_answer and (message.state in (State.WAITING, State.DISARMED) or found_pressurised):
            self._is_commanded = False
            self._awaited.clear()
            self._advance_if_due()

    def _pace(self) -> tuple[Sequence[Subscription], float]:
        """On the wall clock it sleeps until a tick is due. A timer of the same period would beat against that."""
        self._advance_if_due()
        return (), self._due

    def _advance_if_due(self) -> None:
        """Runs one tick. After a delay the next are due at once, a few at most, so that no reading is lost."""
        now = time.monotonic()
        if now < self._due or (self._waits and self._awaited):
            return
        before = self._plant.time
        self._play_scenario()
        self._plant.advance(read_orders(self.robot, COMMANDS, self._commands))
        ticks = round((self._plant.time - before) / CONTROL_PERIOD)  # With any that a fault loses.
        self._due = max(self._due, now - _MOST_TICKS_BEHIND * self._period) + ticks * self._period
        self._publish_tick()

    def _play_scenario(self) -> None:
        if self._scenario and (asked := self._scenario.play(self._plant)) is not None:
            message = Pressures(names=list(asked), pascals=list(asked.values()))
            self.send([("muscles/manual_pressures", message)])

    def _publish_tick(self) -> None:
        self._sensors = self._plant.sense()
        self._stamp = self.write.stamp(self._plant.time) if self.lockstep else self.stamp()
        self._awaited, self._sent = set(self._inputs), time.monotonic()
        if self.lockstep:
            self.send([("clock", Clock(clock=self._stamp))])
        if self.lockstep or self._losses.random() >= self.settings.sensors.dropout:
            self.send(self.write.sensors(self._stamp, self._sensors, with_gaps=not self.lockstep))
        self.send(self.write.odometry(self._stamp, self._truth, self._plant.root))
        self.send(self.write.sea(self._stamp, self._plant))
        if self._silence:
            self._silence.close()
            self._silence = None
            self.diagnose(Level.OK, "running")

    def _resend_if_stalled(self) -> None:
        waited = time.monotonic() - self._sent
        if not (self._waits and self._awaited) or waited < _RESEND_AFTER:
            return
        self.send(self.write.sensors(self._stamp, self._sensors, with_gaps=not self.lockstep))
        if waited > _COMPLAIN_AFTER / 3 and self._silence is None:
            self._silence = SilenceFinder(self)
        if waited > _COMPLAIN_AFTER and self._silence:
            silent, now = self._silence.silent, self._plant.time
            message = f"waiting for {silent}, which has not answered t = {now:.2f} s"
            self.get_logger().warning(message, throttle_duration_sec=5.0)
            self.diagnose(Level.WARN, message)


class SilenceFinder:
    """Finds which controller a stall is owed to. Each live one repeats its answer to every resend."""

    def __init__(self, node: RobotNode) -> None:
        requests, self._node = present(node.robot, *REQUESTS), node
        answers = {"gait_generator": requests[0], "muscle_controller": requests[-1]}
        self._unheard = {name: None for name in answers if name in controller_names(node.robot)}
        self._subscriptions = [
            node.listen(answers[name], partial(self._hear, name)) for name in self._unheard
        ]

    def _hear(self, name: str, _: object) -> None:
        self._unheard.pop(name, None)

    @property
    def silent(self) -> str:
        """This is the first node in the line that has not answered."""
        return next(iter(self._unheard), "safety_gate")

    def close(self) -> None:
        for subscription in self._subscriptions:
            self._node.destroy_subscription(subscription)
