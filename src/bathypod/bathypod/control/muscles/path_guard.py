"""Keeps the margin up while the valves move.

Each channel goes from its present pressure towards its command at a speed that we do not presume to know. So
the pressures may visit any point of the box between the two, and the margin must hold on all of it.
"""

import numpy as np

from bathypod.base.compiled import allocating_kernel, kernel
from bathypod.base.records import Array, Mask
from bathypod.base.vectors import copy, fill
from bathypod.stability.jacobi import diagonalise
from bathypod.stability.model import ChainModel, add_muscle, margin_at, pull

_HALVINGS = 10
_SAMPLES = 4
_FIRST_AIR = 0.03
"""This share of the way up from vented is not guarded: there, each channel alone may take a trace of margin."""
_RESERVE = 0.08
"""The bound dips even for a move that gains margin. So this share of the floor is kept for such moves."""


@kernel
def box_margin(model: ChainModel, low: Array, high: Array) -> float:
    """A margin that holds for all pressures from `low` to `high`. It is exact for a box of no size.

    A muscle's Hessian moves from A to A + D across the box. It stays above A plus the negative part of D,
    in the sense of quadratic forms, so the sum of those bounds the chain's Hessian from below.
    """
    bound, vectors, change = model.scratch[0], model.scratch[1], model.scratch[2]
    copy(model.passive_hessian, bound)
    for index in range(len(model.muscles)):
        least, most = low[model.muscles[index]["channel"]], high[model.muscles[index]["channel"]]
        start, end = pull(model, index, least), pull(model, index, most)
        add_muscle(model, index, start[0], start[1] - _sag(model, index, least, most, start, end), bound)
        fill(change, 0.0)
        add_muscle(model, index, end[0] - start[0], end[1] - start[1], change)
        diagonalise(change, vectors)
        for k in range(len(change)):
            if change[k, k] < 0:
                for row in range(len(change)):
                    for column in range(len(change)):
                        bound[row, column] += change[k, k] * vectors[k, row] * vectors[k, column]
    least_index = diagonalise(bound, vectors)
    return bound[least_index, least_index]


@kernel
def _sag(
    model: ChainModel,
    index: int,
    low: float,
    high: float,
    start: tuple[float, float],
    end: tuple[float, float],
) -> float:
    """How far the stiffness dips under the straight line in force between the ends."""
    muscle, sag = model.muscles[index], 0.0
    if not muscle["linear_in_pressure"] and end[0] != start[0]:
        for sample in range(1, _SAMPLES + muscle["corner_count"]):
            pressure = low + (high - low) * sample / _SAMPLES
            if sample >= _SAMPLES:
                pressure = min(max(muscle["corners"][sample - _SAMPLES], low), high)
            force, stiffness = pull(model, index, pressure)
            line = start[1] + (end[1] - start[1]) * (force - start[0]) / (end[0] - start[0])
            sag = max(sag, line - stiffness)
    return sag


@allocating_kernel
def harmless_moves(model: ChainModel, present: Array, goal: Array) -> Mask:
    """The channels that could each go to their goal alone, and take no margin."""
    margin, trial, harmless = margin_at(model, present), present.copy(), np.zeros(len(goal), np.bool_)
    for channel in range(len(goal)):
        trial[channel] = goal[channel]
        harmless[channel] = margin_at(model, trial) >= margin - 1e-9 * abs(margin)
        trial[channel] = present[channel]
    return harmless


@allocating_kernel
def approach(
    model: ChainModel,
    measured: Array,
    start: Array,
    goals: Array,
    commands: Array,
    eased: float,
    floor: float,
    strict: bool,
) -> bool:
    """Move the group's part of a robot's `commands` to the share `eased` of the way from `start` to `goals`."""
    own = np.zeros((4, len(model.channels)))
    pressures, last, goal, command = own[0], own[1], own[2], own[3]
    for index, channel in enumerate(model.channels):
        pressures[index], last[index] = measured[channel], commands[channel]
        goal[index] = goals[channel] + (1 - eased) * (start[channel] - goals[channel])
    is_starting = eased < _FIRST_AIR and not start[model.channels].any()
    short = guard_path(model, pressures, last, goal, -np.inf if is_starting else floor, strict, command)
    for index, channel in enumerate(model.channels):
        commands[channel] = command[index]
    return short


@allocating_kernel
def guard_path(
    model: ChainModel, measured: Array, last: Array, goal: Array, floor: float, strict: bool, command: Array
) -> bool:
    """Set `command` as near to `goal` as is safe, and say whether it had to stop short.

    The `last` command is still on its way, so it belongs to the box too. Moves that take no margin go
    first, and the rest go by one common share, so that antagonists stay matched.

    Under the floor, a `strict` guard takes only steps that gain margin. Otherwise it allows whatever is no worse
    than being vented, as a robot that gets up must.
    """
    low, high = np.empty(len(goal)), np.empty(len(goal))
    copy(goal, command)
    if _margin_towards(model, measured, last, command, low, high) >= floor:
        return False
    copy(last, command)
    present = _margin_towards(model, measured, last, command, low, high)
    vented = min(margin_at(model, np.zeros(len(goal))), floor)
    reserve, rounding = _RESERVE * abs(floor), 1e-9 * (abs(floor) + abs(present))
    if present < min(vented, 0.0) - reserve:  # It is buckling already, and the goal is the way out.
        copy(goal, command)
        return False
    harmless, short = harmless_moves(model, last, goal), False
    for first in (True, False):
        if present >= floor:
            needed = floor if first else floor + reserve
        elif strict:
            needed = max(present - reserve, min(present, vented)) if first else present
            needed -= rounding
        else:
            needed = min(present, vented) - rounding
        safe, unsafe, share = 0.0, 1.0, 1.0
        for _ in range(_HALVINGS):
            _move(last, goal, harmless, first, share, command)
            if _margin_towards(model, measured, last, command, low, high) >= needed:
                safe = share
            else:
                unsafe = share
            if safe == 1:
                break
            share = (safe + unsafe) / 2
        _move(last, goal, harmless, first, safe, command)
        short |= safe < 1
    return short


@kernel
def _move(start: Array, goal: Array, harmless: Mask, kind: bool, share: float, command: Array) -> None:
    for channel in range(len(goal)):
        if harmless[channel] == kind:
            command[channel] = (
                goal[channel] if share == 1 else start[channel] + share * (goal[channel] - start[channel])
            )


@kernel
def _margin_towards(
    model: ChainModel, measured: Array, last: Array, command: Array, low: Array, high: Array
) -> float:
    for channel in range(len(command)):
        low[channel] = min(measured[channel], last[channel], command[channel])
        high[channel] = max(measured[channel], last[channel], command[channel])
    return box_margin(model, low, high)
