"""Decides what the end of a node, or a signal, means for a launch."""

import signal
import time
from collections import deque

from launch import LaunchContext, events
from launch.actions import Shutdown
from launch.events.process import ProcessExited
from launch.utilities import AsyncSafeSignalManager

_MOST_FAILURES, _FAILURE_WINDOW = 3, 60.0
"""A node that fails this often in this many seconds will not be cured by starting it again."""


class ExitWatch:
    """Serves as the `on_exit` of a node. It raises an error to fail the launch, which otherwise always exits with 0."""

    def __init__(self, name: str, vital: bool) -> None:
        """The launch ends with a `vital` node. Any other is one that it starts again."""
        self._name, self._vital = name, vital
        self._failed_at: deque[float] = deque(maxlen=_MOST_FAILURES)

    def __call__(self, event: ProcessExited, context: LaunchContext) -> Shutdown | None:
        name, code, now = self._name, event.returncode, time.monotonic()
        if code and context.is_shutdown and name == "safety_gate":
            raise RuntimeError("the robot was not brought to rest; see safety_gate's message above")
        if context.is_shutdown:
            return None
        if code and self._vital:
            raise RuntimeError(f"{name} has failed; see its message above")
        if code > 0:  # Otherwise it was killed, or asked to end.
            self._failed_at.append(now)
            if len(self._failed_at) == _MOST_FAILURES and now - self._failed_at[0] < _FAILURE_WINDOW:
                raise RuntimeError(f"{name} fails each time that it is started; see its message above")
        return Shutdown(reason=f"{name} ended") if self._vital else None


def stop_as_at_ctrl_c(context: LaunchContext) -> None:
    """Make SIGTERM and a closed terminal end a launch as Ctrl-C does, where it would die and wait for nothing.

    Launch has no public way to its handlers. If they are not found it dies, and its nodes then stop by themselves.
    """
    handlers = getattr(AsyncSafeSignalManager, "_AsyncSafeSignalManager__current", None)
    if handlers is None:
        return

    def shut_down(number: int) -> None:
        if not context.is_shutdown:
            context.emit_event_sync(events.Shutdown(reason=signal.Signals(number).name))

    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: None)  # Only a signal that Python catches reaches the handlers.
        handlers.handle(number, shut_down)
