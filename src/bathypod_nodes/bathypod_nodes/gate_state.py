"""Lets a controller or a driver know what the safety gate is doing, and whether it still runs."""

import math
import time

from bathypod.base.errors import InputError
from bathypod.control.monitor import Level
from bathypod.control.safety.gate import DRIVING, STOPPED, State
from bathypod_msgs.msg import SafetyState
from bathypod_nodes.heartbeat import Pulse
from bathypod_nodes.robot_node import LATCHED, STEADY_CLOCK, RobotNode

_GRACE = 2.0
"""Seconds for the gate to answer Ctrl-C by lying the robot down, and of silence before it is taken for gone."""


class GateState:
    """A dead gate cannot report its own death, so on the wall clock each of its neighbours does."""

    def __init__(self, node: RobotNode) -> None:
        self._node = node
        self.state: str | None = None
        self._asked_to_stop = math.inf
        self._changed_at = self._watched_at = -math.inf
        self._reported_at: float | None = None
        self._interrupted = False
        node.listen("safety/state", self._on_state, LATCHED)
        if not node.lockstep:
            self._pulse = Pulse(node, "safety_gate")
            node.create_timer(node.settings.safety.timeout / 4, self._watch, clock=STEADY_CLOCK)

    @property
    def active(self) -> bool:
        """Also until a gate says otherwise, so that a controller can be tried alone."""
        return self.state in (None, State.ACTIVE)

    def has_stopped(self) -> bool:
        """Whether the gate is stopped or silent, or has been since the last call.

        A real robot's may have been stopped before this node started, so there it also counts until it is armed.
        """
        interrupted, self._interrupted = self._interrupted, False
        unarmed = self._node.on_hardware and self.state not in DRIVING
        silent = self.state == State.ACTIVE and not self._node.lockstep and self._pulse.silent
        return interrupted or unarmed or silent or self.state in STOPPED

    def has_finished(self) -> bool:
        """For the `may_exit` of whatever carries out the gate's commands, which must outlive it."""
        now = time.monotonic()
        self._asked_to_stop = min(self._asked_to_stop, now)
        if self._node.lockstep or self.state is None or now - self._pulse.heard_at > _GRACE:
            return True
        if self.state in (State.LOWERING, State.VENTING):
            return False
        # Disarmed, its last command may still be on the way.
        return (
            now - self._changed_at > 0.1
            if self.state == State.DISARMED
            else now - self._asked_to_stop > _GRACE
        )

    def _on_state(self, message: SafetyState) -> None:
        if not self._node.lockstep:
            self._pulse.heard_at = time.monotonic()
        if message.state != self.state:
            self._interrupted |= self.state == State.ACTIVE
            self.state, self._changed_at = message.state, time.monotonic()

    def _watch(self) -> None:
        now = time.monotonic()
        gap, self._watched_at = now - self._watched_at, now
        if gap > self._node.settings.safety.timeout / 2:  # It was this node that stood still.
            return
        if not self._pulse.silent:
            if self._reported_at is not None:
                self._reported_at = None
                self._node.diagnose(Level.OK, "running", "safety_gate")
        elif self._pulse.heard_at > -math.inf and (self._reported_at is None or now - self._reported_at > 1):
            self._reported_at = now
            message = "safety_gate is silent, so the actuators hold their last commands"
            self._node.diagnose(Level.ERROR, message, "safety_gate")


class DriverNode(RobotNode):
    """Carries the gate's commands to real actuators."""

    def __init__(self, name: str) -> None:
        super().__init__(name, "hardware")
        if not self.on_hardware:
            raise InputError("a driver runs only under hardware/; add --ros-args -r __ns:=/hardware")
        self.gate = GateState(self)

    def may_exit(self) -> bool:
        """It stays while the gate lies the robot down."""
        return self.gate.has_finished()
