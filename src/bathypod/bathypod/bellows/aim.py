"""The pressures that point the tip in a direction."""

import itertools
import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from bathypod.bellows.actuator import Actuator
from bathypod.bellows.aim_step import aim_step
from bathypod.bellows.shape import Shape
from bathypod.bellows.solver import CONTROL_TOLERANCE, Three, solve, unit_vector
from bathypod.errors import ComputationError, InputError
from bathypod.vectors import ZERO, Vector

_REACHED = 2e-5
"""In radians, and in lengths of the actuator."""
_SETTLED = 1e-6
"""A step of pressure, as a fraction of its range."""
_FULL_STEPS = 20
_MAX_STEPS = 200
_FAR = 0.3
"""Radians out of reach, beyond which a nearest direction may be only a local one."""


@dataclass(frozen=True)
class Aim:
    shape: Shape
    """At the goal, or as near to it as the limits allow. Its `pressures` are the answer."""
    direction_error: float
    extension_error: float
    """The extension reached less that asked for; 0 if none was."""

    @property
    def reached(self) -> bool:
        return max(self.direction_error, abs(self.extension_error) / self.shape.actuator.length) < _REACHED


def aim(
    actuator: Actuator,
    direction: Three,
    extension: float | None = None,
    force: Three = ZERO,
    moment: Three = ZERO,
    *,
    down: Three | None = None,
    start: Shape | None = None,
) -> Aim:
    """Point the tip's axis along `direction`, a vector of any length in the base frame.

    The direction comes first. Among the pressures that give it, the answer has the nearest `extension`, or
    without one the least pressure. The other arguments are those of `solve`.
    """
    goal = unit_vector(direction, "the direction")
    if extension is not None and not math.isfinite(extension):
        raise InputError("the extension should be a finite number")

    def shape_at(pressures: Three, near: Shape | None = None) -> Shape:
        # A cold answer must be what its pressures give from rest, and no buckled shape that was crept up on.
        near = None if start is None else near
        return solve(actuator, pressures, force, moment, down=down, start=near, tolerance=CONTROL_TOLERANCE)

    first = ZERO if start is None else start.pressures.clip(actuator.min_pressure, actuator.max_pressure)
    found = _descend(shape_at, shape_at(first, start), goal, extension)
    if start is None and found.direction_error > _FAR:
        corner = max(_corners(actuator, shape_at), key=lambda shape: shape.direction @ goal)
        if corner.direction @ goal > found.shape.direction @ goal:
            return _descend(shape_at, corner, goal, extension)
    return found


def _corners(actuator: Actuator, shape_at: Callable[..., Shape]) -> Iterator[Shape]:
    yield shape_at(ZERO)
    for pressures in itertools.product((actuator.min_pressure, actuator.max_pressure), repeat=3):
        with suppress(ComputationError):
            yield shape_at(pressures)


def _descend(shape_at: Callable[..., Shape], shape: Shape, goal: Vector, extension: float | None) -> Aim:
    """Gauss-Newton steps, which stop short of pressures that have no stable shape."""
    actuator = shape.actuator
    limits = float(actuator.min_pressure), float(actuator.max_pressure)
    least = _SETTLED * (limits[1] - limits[0])
    reach = math.nan if extension is None else actuator.length + extension
    damping = 1.0
    for count in range(_MAX_STEPS):
        pressures, angle = aim_step(shape.state, shape.sensitivity, goal, reach, actuator.length, limits)
        if damping < 1:
            pressures = shape.pressures + damping * (pressures - shape.pressures)
        if np.abs(pressures - shape.pressures).max() < least:
            return Aim(shape, angle, 0.0 if extension is None else shape.extension - extension)
        try:
            shape = shape_at(pressures, shape)
        except ComputationError:
            damping /= 4
        if count > _FULL_STEPS:  # Far out of reach, full steps can swing to and fro.
            damping *= 0.92
    raise ComputationError("the search for the pressures did not converge")
