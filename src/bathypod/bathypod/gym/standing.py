"""Starts episodes quickly: a robot stands up once, and is then moved into each sea that is drawn."""

from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from bathypod.base.errors import OffMapError
from bathypod.devices.bus import command_arrays
from bathypod.devices.signals import CONTROL_PERIOD
from bathypod.loop.control_loop import ControlLoop
from bathypod.loop.measures import Odometer
from bathypod.loop.simulated import starting_simulator
from bathypod.robot.description import Robot
from bathypod.settings.section import Section
from bathypod.sim.forces import Force
from bathypod.sim.simulator import Simulator

LONGEST_START = 60.0
"""The gate has this many seconds to stand the robot up."""

_REST, _SETTLING = 2.0, 1.0
"""A robot stands for the first of these seconds after it has risen, and for the second in each sea. The default
seabed takes up a load with a time constant of 0.3 s."""
_CONTAINERS = list, deque, dict, set


class Standing:
    """This is a loop whose gate has stood its robot up. Its targets are those that are `asked`."""

    def __init__(self, robot: Robot, forces: Sequence[Force]) -> None:
        self.asked, self._first = command_arrays(robot), starting_simulator(_with_late_faults(robot), forces)
        loop = self.loop = ControlLoop(robot, self._first, self.asked)
        self._follow(self._first)
        with suppress(OffMapError):
            while not (loop.gate.is_active or loop.in_trouble) and self._first.time < LONGEST_START:
                loop.run_until(self._first.time + 2 * CONTROL_PERIOD)
        self._wait(_REST)
        is_on_its_feet = np.count_nonzero(self._first.truth.foot_forces) >= 3
        self.can_move = is_on_its_feet and loop.gate.is_active and not loop.in_trouble
        self._controllers = _Checkpoint((loop.pilot, loop.pressures, loop.gate))

    def move(self, robot: Robot, forces: Sequence[Force]) -> None:
        """Go back to when it had stood up, but with the body and the sea of this robot."""
        simulator = Simulator(_with_late_faults(robot), bus=self._first.bus, forces=forces)
        simulator.stand_as(self._first)
        self._controllers.restore()
        self._follow(simulator)

    def settle(self) -> None:
        """Let it come to rest where it has been put."""
        self._wait(_SETTLING)

    def _follow(self, simulator: Simulator) -> None:
        self.simulator = self.loop.plant = simulator
        self.odometer = Odometer(simulator)
        self.loop.measure(self.odometer.stages, self.odometer.track["fell_at"])

    def _wait(self, duration: float) -> None:
        with suppress(OffMapError):  # The first step meets it again.
            self.loop.run_until(self.simulator.time + duration, or_trouble=True)


def _with_late_faults(robot: Robot) -> Robot:
    """Put each fault off by the rest and the settling, so that it comes as long after the handover as in a walk."""
    settings = robot.settings
    faults = [
        each.model_copy(update={"start": each.start + _REST + _SETTLING}) for each in settings.sim.faults
    ]
    sim = settings.sim.model_copy(update={"faults": tuple(faults)})
    return replace(robot, settings=settings.model_copy(update={"sim": sim}))


class _Checkpoint:
    """It holds the arrays, attributes and containers that can be reached from an object, as they are now."""

    def __init__(self, thing: object) -> None:
        self._arrays: list[tuple[np.ndarray, np.ndarray]] = []
        self._holders: list[tuple[Any, Any]] = []
        seen, waiting = {}, list[Any]([thing])
        while waiting:
            if id(each := waiting.pop()) not in seen and not isinstance(each, type | str | Robot | Section):
                seen[id(each)] = each
                waiting += self._note(each)

    def restore(self) -> None:
        """Put all of that back in place, so that the kernels that are bound to the arrays stay valid."""
        for array, saved in self._arrays:
            array[:] = saved
        for holder, saved in self._holders:
            if isinstance(holder, _CONTAINERS):
                holder.clear()
                (holder.update if isinstance(holder, dict | set) else holder.extend)(saved)
            else:
                vars(holder).update(saved)

    def _note(self, thing: Any) -> list[object]:
        """Save what can change in one object, and return the objects that it refers to."""
        if isinstance(thing, np.ndarray | np.void):
            if isinstance(thing.base, np.ndarray):
                return [thing.base]
            if thing.flags.writeable:  # Bytes copy far more quickly than records do.
                memory = thing.ravel("K").view(np.uint8)
                self._arrays.append((memory, memory.copy()))
            return []
        if isinstance(thing, tuple) or callable(thing):
            return list(thing if isinstance(thing, tuple) else getattr(thing, "arguments", ()))
        contents = thing if isinstance(thing, _CONTAINERS) else getattr(thing, "__dict__", None)
        if contents is not None:
            self._holders.append((thing, contents.copy()))
        return list(contents.values() if isinstance(contents, dict) else contents or ())
