"""Tells whether another process still runs, and what the gate's neighbours must do about its state.

Every `now` here is the receiver's steady clock.
"""

import math

from bathypod.control.monitor import Level
from bathypod.control.safety.gate import DRIVING, STOPPED, State

BEATS_IN_A_TIMEOUT = 4
RECORDER_TIMEOUT = 2.0
"""The recorder may be silent for this many seconds, since it may have to wait for a slow disk."""
GATE_SILENCE = 2.5
"""A gate reports its state each second, so one that has not for this many seconds has gone."""

_GRACE = 2.0
"""The gate has this many seconds to answer Ctrl-C by lying the robot down, and is taken for gone after as many."""
_LAST_COMMAND = 0.1
"""A gate's last command may arrive this many seconds after it has said that it is disarmed."""


class Pulse:
    """Keeps the time of the last sign of life from another process."""

    def __init__(self, timeout: float, heard_at: float = -math.inf) -> None:
        self.timeout, self.heard_at = timeout, heard_at

    def beat(self, now: float) -> None:
        self.heard_at = now

    def is_silent(self, now: float) -> bool:
        return now - self.heard_at > self.timeout


class GateFollower:
    """Follows the safety gate from a controller or a driver. In `lockstep`, silence means nothing."""

    def __init__(self, timeout: float, real: bool, lockstep: bool) -> None:
        self.pulse, self._real, self._lockstep = Pulse(timeout), real, lockstep
        self.state: str | None = None
        self._asked_to_stop = math.inf
        self._changed_at = self._watched_at = -math.inf
        self._reported_at: float | None = None
        self._interrupted = False

    def hear(self, state: str, now: float) -> None:
        self.pulse.beat(now)
        if state != self.state:
            self._interrupted |= self.state == State.ACTIVE
            self.state, self._changed_at = state, now

    @property
    def active(self) -> bool:
        """Whether the gate is active. It counts as such until it is heard, so that a controller can be tried alone."""
        return self.state in (None, State.ACTIVE)

    def has_stopped(self, now: float) -> bool:
        """Whether the gate is stopped or silent, or has been since the last call.

        A real robot's may have been stopped before this process started, so there it also counts until it is armed.
        """
        interrupted, self._interrupted = self._interrupted, False
        unarmed = self._real and self.state not in DRIVING
        silent = self.state == State.ACTIVE and not self._lockstep and self.pulse.is_silent(now)
        return interrupted or unarmed or silent or self.state in STOPPED

    def has_finished(self, now: float) -> bool:
        """Whether a driver that was asked to end may do so. It must outlast a gate that lies the robot down."""
        self._asked_to_stop = min(self._asked_to_stop, now)
        if self._lockstep or self.state is None or now - self.pulse.heard_at > _GRACE:
            return True
        if self.state in (State.LOWERING, State.VENTING):
            return False
        if self.state == State.DISARMED:
            return now - self._changed_at > _LAST_COMMAND
        return now - self._asked_to_stop > _GRACE

    def watch(self, now: float) -> tuple[Level, str] | None:
        """The diagnostic that is due, since a dead gate cannot report its own death. Call this at every beat."""
        gap, self._watched_at = now - self._watched_at, now
        if gap > self.pulse.timeout / 2:  # It was this process that stood still.
            return None
        if not self.pulse.is_silent(now):
            reported_at, self._reported_at = self._reported_at, None
            return None if reported_at is None else (Level.OK, "running")
        if self.pulse.heard_at > -math.inf and (self._reported_at is None or now - self._reported_at > 1):
            self._reported_at = now
            return Level.ERROR, "safety_gate is silent, so the actuators hold their last commands"
        return None
