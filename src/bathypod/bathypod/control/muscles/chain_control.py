"""One group of chains under control: its floor, its allocation, and its guarded way there."""

from dataclasses import dataclass

import numpy as np

from bathypod.compiled import bind
from bathypod.control.muscles.allocator import NO_FLOOR, Allocator, Outcome
from bathypod.control.muscles.board import Board
from bathypod.control.muscles.group import build_group, margin_at, measure
from bathypod.control.muscles.path_guard import approach, guard_path, harmless_moves
from bathypod.robot.chains import Chain
from bathypod.robot.description import Robot
from bathypod.settings.controller import ChainControl

_DEFAULT_FLOOR, _DEFAULT_STIFFNESS = 0.05, 0.6
_PATIENCE = 30
"""Ticks. Under the floor, every way up may first lead a little further down."""
_HEADROOM = 1.2
"""The allocation aims this far over the floor, which leaves the valves room to move along it."""


@dataclass(slots=True)
class ChainAllocation:
    """How one group's request was met."""

    name: str
    floor: float
    outcome: Outcome
    """At the pressures that it is heading for."""
    waiting: bool
    """Whether the command stops short of those pressures, for the valves' way to stay safe."""

    @property
    def gave_up(self) -> list[str]:
        """In order of rank. A shortfall too small to matter is zero."""
        losses = {
            "margin": self.outcome.margin < self.floor,
            "manual pressure": self.outcome.manual_shortfall,
            "torque": self.outcome.torque_shortfall,
            "stiffness": self.outcome.stiffness_shortfall,
            "speed": self.waiting,
        }
        return [what for what, lost in losses.items() if lost]


class GroupControl:
    def __init__(self, robot: Robot, chains: list[Chain], board: Board) -> None:
        """Refuses a layout that no pressures make safe."""
        settings, self._board = robot.settings, board
        self.name = "+".join(chain.name for chain in chains)
        group = self._group = build_group(robot, chains)
        self.joints = group.joints
        bodies, routes = robot.skeleton.bodies, robot.muscles.routes
        self.measure = bind(
            measure, group, bodies, routes, robot.springs, board.postures, board.frames, board.up
        )
        """Call once the board has this tick's postures."""
        self.measure()
        self.allocator = Allocator(group, board, settings.controller.pretension)
        self._approach = bind(
            approach, group, board.measured, board.start, board.goals, board.commands, then=(0.0, 0.0, True)
        )
        self._vented_pressure = settings.monitor.vented_pressure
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
        self._guarded, self.ticks_short = settings.controller.guard, 0
        if self._guarded and best <= 1e-9 * self.allocator.program.scales[1].max():
            raise settings.error(
                f"chains.{chains[0].name}",
                f"no pressures keep it from buckling: the best that were found leave a margin of {best:z.3g} N m/rad. "
                "It needs short muscles with a larger offset, or less load; see `bathypod stability`",
            )
        if self._guarded and best < _HEADROOM * self.floor:
            problem = f"the best margin is {best:.3g} N m/rad, so this can be {best / _HEADROOM:.3g} at most"
            raise settings.error(f"controller.chains.{chains[0].name}.floor", problem)

    def set_stiffness(self, factor: float) -> None:
        self.allocator.program.wanted[1] = factor * self.stiffness

    def update(self, has_manual: bool, eased: float, standing: bool) -> ChainAllocation:
        """Allocate the board's torques, and move its commands as far towards the answer as is safe."""
        outcome = self.allocator.allocate(_HEADROOM * self.floor if self._guarded else NO_FLOOR, has_manual)
        strict = standing and self.ticks_short < _PATIENCE
        short = self._approach(eased, self.floor if self._guarded else NO_FLOOR, strict)
        self.ticks_short = self.ticks_short + 1 if short else 0
        return ChainAllocation(self.name, self.floor, outcome, short)

    def vent(self, share: float) -> None:
        """Lower by `share` of their ratings the channels that take no margin with them, or else all."""
        group, board = self._group, self._board
        last, measured = board.commands[group.channels], board.measured[group.channels]
        # What is left in a vented channel is a sensor's offset, and must not hold the others up.
        measured[(last == 0) & (measured <= self._vented_pressure)] = 0.0
        present, empty, command = np.maximum(measured, last), np.zeros(len(last)), np.zeros(len(last))
        first = harmless_moves(group, present, empty) & (present > 0)
        goal = np.where(first, 0.0, last) if first.any() else empty
        furthest = ((last - goal) / group.ratings).max()
        goal = goal if furthest <= share else last + (goal - last) * share / furthest
        floor = min(margin_at(group, empty), 0.0) - 1e-9 * self.floor if self._guarded else NO_FLOOR
        guard_path(group, measured, last, goal, floor, False, command)
        board.commands[group.channels] = command
