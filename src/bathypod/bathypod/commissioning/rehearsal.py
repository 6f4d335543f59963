"""The person beside a simulated rig, who does what a task asks and tells only what could be seen or heard."""

import numpy as np

from bathypod.commissioning.tasks import ARM, HISS, NO, NOTHING, YES, Task
from bathypod.sim.stand import Stand

_HAND_ERROR = 0.01
"""A joint is posed within this many radians of what is asked."""
_TIMES = {"hold": 0.7, "tilt": 0.5, "open": 2.2, "watch": 1.5, "isolate": 0.3}
"""The seconds that each kind of task takes."""


class SimulatedOperator:
    """This is an `Operator`."""

    def __init__(self, stand: Stand) -> None:
        self._stand, self._robot = stand, stand.simulator.robot
        self._random = np.random.default_rng(self._robot.settings.sensors.seed)

    def begin(self, task: Task) -> None:
        stand = self._stand
        self._task, self._due = task, stand.clock.item() + _TIMES.get(task.kind, 0.1)
        if task.kind in ("shut", "open"):
            stand.is_supplied = task.kind == "open"
        elif task.kind == "tilt":
            stand.pitch = task.pitch
        elif task.kind == "isolate":
            stand.isolate(task.index)
        elif task.joints is not None:
            errors, limits = self._random.uniform(-1, 1, len(task.joints)), self._robot.skeleton.joints
            posed = None if task.angles is None else task.angles + _HAND_ERROR * errors
            stand.hold(task.joints, None if posed is None else posed.clip(limits["lower"], limits["upper"]))

    def answer(self) -> str | None:
        task, stand = self._task, self._stand
        if stand.clock.item() < self._due:
            return None
        if task.kind == "gauge":
            return YES if abs(stand.gauge(task.index) / task.pressure - 1) < 0.1 else NO
        if task.kind == "over":
            return YES if stand.gauge(task.index) > task.pressure else NO
        if task.kind != "watch":
            return ARM if task.kind == "arm" else ""
        channel, hisses = stand.watch(task.index)
        return (
            NOTHING
            if channel is None
            else HISS
            if hisses and HISS in task.answers
            else self._robot.valve_names[channel]
        )
