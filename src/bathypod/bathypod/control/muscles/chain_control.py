"""One group of chains under control: its floor, its allocation, and its guarded way there."""

import math
from dataclasses import dataclass

import numpy as np

from bathypod.control.muscles.allocator import Allocator
from bathypod.control.muscles.group import build_group, channels_of, margin_at, measure
from bathypod.control.muscles.path_guard import guard_path, harmless_moves
from bathypod.control.muscles.program import shortfalls
from bathypod.robot.chains import Chain
from bathypod.robot.description import Robot
from bathypod.robot.kinematics import body_frames
from bathypod.settings.controller import ChainControl
from bathypod.stability.statics import UP
from bathypod.vectors import Array, Records, Vector

_DEFAULT_FLOOR, _DEFAULT_STIFFNESS = 0.05, 0.6
_PATIENCE = 30
_HEADROOM = 1.2
"""The allocation aims this far over the floor, which leaves the valves room to move along it."""


@dataclass(slots=True)
class ChainAllocation:
    """How one group's request was met. A shortfall is the largest among its joints or channels."""

    name: str
    margin: float
    """At the pressures that it is heading for."""
    floor: float
    manual_shortfall: float
    torque_shortfall: float
    stiffness_shortfall: float
    waiting: bool
    """Whether the command stops short of those pressures, for the valves' way to stay safe."""

    @property
    def gave_up(self) -> list[str]:
        """In order of rank. A shortfall too small to matter is zero."""
        losses = {
            "margin": self.margin < self.floor,
            "manual pressure": self.manual_shortfall,
            "torque": self.torque_shortfall,
            "stiffness": self.stiffness_shortfall,
            "speed": self.waiting,
        }
        return [what for what, lost in losses.items() if lost]


class GroupControl:
    def __init__(self, robot: Robot, chains: list[Chain]) -> None:
        """Refuses a layout that no pressures make safe."""
        settings, self._robot = robot.settings, robot
        self.name = "+".join(chain.name for chain in chains)
        self.joints, self.channels = np.concatenate([c.joints for c in chains]), channels_of(robot, chains)
        self._group = build_group(robot, chains)
        standing = body_frames(robot.skeleton.bodies, robot.stand)
        self.measure(np.array([robot.stand] * 2), np.array([standing] * 2), UP)
        self.allocator = Allocator(self._group, settings.controller.pretension)
        best = margin_at(self._group, self.allocator.safest)

        given = [settings.controller.chains.get(chain.name, ChainControl()) for chain in chains]
        self.floor = max(each.floor or _DEFAULT_FLOOR * abs(best) for each in given)
        self.stiffness = np.repeat(
            [
                _DEFAULT_STIFFNESS * max(best, 0) if each.stiffness is None else each.stiffness
                for each in given
            ],
            [len(chain.joints) for chain in chains],
        )
        self._guarded, self._ticks_short = settings.controller.guard, 0
        if self._guarded and best <= 1e-9 * self.allocator.program.scales[1].max():
            raise settings.error(
                f"chains.{chains[0].name}",
                f"no pressures keep it from buckling: the best that were found leave a margin of {best:z.3g} N m/rad. "
                "It needs short muscles with a larger offset, or less load; see `bathypod stability`",
            )
        if self._guarded and best < _HEADROOM * self.floor:
            problem = f"the best margin is {best:.3g} N m/rad, so this can be {best / _HEADROOM:.3g} at most"
            raise settings.error(f"controller.chains.{chains[0].name}.floor", problem)

    def measure(self, postures: Array, frames: Records, up: Vector) -> None:
        """Row 0 of each is where the joints are, and row 1 where they should be."""
        robot = self._robot
        measure(self._group, robot.skeleton.bodies, robot.muscles.routes, robot.springs, postures, frames, up)

    def allocate(self, torques: Array, firmness: float, manual: Array | None) -> ChainAllocation:
        """Finds `goal`. The arguments have a value for each of the robot's joints or channels."""
        program = self.allocator.program
        program.wanted[0], program.wanted[1] = torques[self.joints], firmness * self.stiffness
        program.manual[:] = math.nan if manual is None else manual[self.channels]
        margin = self.allocator.allocate(
            _HEADROOM * self.floor if self._guarded else -math.inf, manual is not None
        )
        return ChainAllocation(
            self.name, margin, self.floor, *shortfalls(self._group, program), waiting=False
        )

    @property
    def goal(self) -> Array:
        return self.allocator.program.point

    def approach(self, goal: Array, measured: Array, commands: Array, floor: float, standing: bool) -> bool:
        """Move its channels' `commands` towards `goal`. Says whether the guard stopped them short.

        Under the floor, a `standing` robot takes only steps that gain margin, for as long as there are any. One
        that is getting up may pass through anything that is no worse than being vented.
        """
        command, short = goal.copy(), False
        if self._guarded:
            strict = standing and self._ticks_short < _PATIENCE
            lowest = floor if strict else min(margin_at(self._group, 0 * goal), floor)
            short = guard_path(
                self._group, measured[self.channels], commands[self.channels], goal, floor, lowest, command
            )
        self._ticks_short = self._ticks_short + 1 if short else 0
        commands[self.channels] = command
        return short

    def vent(self, measured: Array, commands: Array, share: float) -> None:
        """Lower by `share` of their ratings the channels that take no margin with them, or else all."""
        group, last = self._group, commands[self.channels]
        present, empty = np.maximum(measured[self.channels], last), np.zeros(len(last))
        first = harmless_moves(group, present, empty) & (
            (last > 0) | (present > self._robot.settings.monitor.vented_pressure)
        )
        goal = np.where(first, 0.0, last) if first.any() else empty
        furthest = ((last - goal) / group.ratings).max()
        goal = goal if furthest <= share else last + (goal - last) * share / furthest
        # What is left in a vented channel is a sensor's offset, and must not hold the others up.
        vented = (commands == 0) & (measured <= self._robot.settings.monitor.vented_pressure)
        self.approach(
            goal,
            np.where(vented, 0.0, measured),
            commands,
            min(margin_at(group, empty), 0.0) - 1e-9 * self.floor,
            standing=False,
        )
