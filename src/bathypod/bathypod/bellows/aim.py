"""The pressures or the volumes that point the tip in a direction."""

import itertools
import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from bathypod.base.compiled import allocating_kernel
from bathypod.base.errors import ComputationError, InputError
from bathypod.base.records import Array
from bathypod.base.vectors import (
    ZERO,
    Vector,
    add,
    add_scaled,
    clamp,
    cross,
    dot,
    norm,
    scale,
    store,
    subtract,
    vector,
)
from bathypod.bellows.actuator import Actuator
from bathypod.bellows.newton import eliminate
from bathypod.bellows.shape import Shape
from bathypod.bellows.solver import CONTROL_TOLERANCE, Three, solve, unit_vector
from bathypod.bellows.sweep import SolverState

_REACHED = 2e-5
"""A smaller error counts as none. It is in radians, and in lengths of the actuator."""
_SETTLED = 1e-6
"""The search ends when a step of pressure is under this share of its range."""
_FULL_STEPS = 20
_MAX_STEPS = 200
_FAR = 0.3
"""A direction that is missed by more radians than this may be only a local best."""
_SECOND_PLACE = 3e-4
"""The weight of extension or pressure beside direction, which they disturb by about its square."""
_MAX_TURN = 0.5
_VENTED = 2e-6
"""A pressure under this part of the range is rounding, and becomes a plain zero."""


@dataclass(frozen=True)
class Aim:
    """The shape that comes nearest to a goal, and how far from it that is."""

    shape: Shape
    """Its `pressures` are the answer, or its `volumes`."""
    direction_error: float
    extension_error: float
    """The extension reached less that asked for; 0 if none was."""

    @property
    def reached(self) -> bool:
        """Whether it meets the goal."""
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
    without one the least pressure. The other arguments are those of `solve`. An actuator that is driven by volume
    is held to the same limits of pressure.
    """
    goal = unit_vector(direction, "the direction")
    if extension is not None and not math.isfinite(extension):
        raise InputError("the extension should be a finite number")

    def shape_at(drive: Three, near: Shape | None = None) -> Shape:
        # A cold answer must be what its pressures give from rest, and not a buckled shape that warm starts led to.
        near = None if start is None else near
        return solve(actuator, drive, force, moment, down=down, start=near, tolerance=CONTROL_TOLERANCE)

    first = ZERO if start is None else start.drive
    if start is not None and not actuator.by_volume:
        first = start.pressures.clip(actuator.min_pressure, actuator.max_pressure)
    found = _descend(shape_at, shape_at(first, start), goal, extension)
    if start is not None or found.direction_error <= _FAR:
        return found
    starts = [found.shape]
    for pressures in (ZERO, *itertools.product((actuator.min_pressure, actuator.max_pressure), repeat=3)):
        with suppress(ComputationError):
            starts.append(shape_at(actuator.free_drive(pressures)))
    nearest = max(starts, key=lambda shape: shape.direction @ goal)
    return found if nearest is found.shape else _descend(shape_at, nearest, goal, extension)


def _descend(shape_at: Callable[..., Shape], shape: Shape, goal: Vector, extension: float | None) -> Aim:
    """Take Gauss-Newton steps, which stop short of pressures that have no stable shape."""
    actuator = shape.actuator
    limits = float(actuator.min_pressure), float(actuator.max_pressure)
    least = _SETTLED * (limits[1] - limits[0])
    reach = math.nan if extension is None else actuator.reach + extension
    damping = 1.0
    for count in range(_MAX_STEPS):
        pressures, angle = _step(shape.state, shape.by_pressure, goal, reach, actuator.length, limits)
        if damping < 1:
            pressures = shape.pressures + damping * (pressures - shape.pressures)
        if np.abs(pressures - shape.pressures).max() < least:
            if np.abs(shape.pressures - shape.pressures.clip(*limits)).max() > 10 * least:
                raise ComputationError("the search found no stable shape within the limits of pressure")
            return Aim(shape, angle, 0.0 if extension is None else shape.extension - extension)
        drive = pressures
        if actuator.by_volume:
            drive = shape.drive + np.linalg.solve(shape.pressures_by_drive, pressures - shape.pressures)
        try:
            shape = shape_at(drive, shape)
        except ComputationError:
            damping /= 4
        if count > _FULL_STEPS:  # Far out of reach, full steps can swing to and fro.
            damping *= 0.92
    raise ComputationError("the search for the pressures did not converge")


@allocating_kernel
def _step(
    state: SolverState, slopes: Array, goal: Vector, reach: float, length: float, limits: tuple[float, float]
) -> tuple[Array, float]:
    """Return the next pressures, and the present angle from the tip's axis to `goal`.

    `reach` is the wanted distance from the base to the tip, or NaN to ask for the least pressure.
    """
    axis, position = vector(state.plates[0, 2]), vector(state.plates[0, 3])
    normal = cross(axis, goal)
    angle = math.atan2(norm(normal), dot(axis, goal))
    if norm(normal) < 1e-300:  # Ahead there is no turn to make, and behind any turn will do.
        normal = vector(state.plates[0, 0])
    turn = scale(angle / norm(normal), normal)
    span, distance, present = limits[1] - limits[0], norm(position), vector(state.pressures)

    rows = np.zeros((6, 4))  # [J | r], for the least |J dp - r|.
    store(rows[:3, 3], turn)
    for bellows in range(3):
        shift, spin = slopes[:3, bellows], slopes[3:, bellows]
        store(rows[:3, bellows], add_scaled(spin, -dot(spin, axis), axis))
        if math.isnan(reach):
            rows[3 + bellows, bellows] = _SECOND_PLACE / span
            rows[3 + bellows, 3] = -_SECOND_PLACE * present[bellows] / span
        else:
            rows[3, bellows] = _SECOND_PLACE * dot(shift, position) / (distance * length)
            rows[3, 3] = _SECOND_PLACE * clamp((reach - distance) / length, -1.0, 1.0)

    best = _bounded_least_squares(rows, present, limits)
    step, pressures = subtract(best, present), np.zeros((1, 3))[0]
    predicted = norm((dot(rows[0], step), dot(rows[1], step), dot(rows[2], step)))
    if predicted > _MAX_TURN:
        best = add_scaled(present, _MAX_TURN / predicted, step)
    for bellows in range(3):
        pressures[bellows] = 0.0 if abs(best[bellows]) < _VENTED * span else best[bellows]
    return pressures, angle


@allocating_kernel
def _bounded_least_squares(rows: Array, present: Vector, limits: tuple[float, float]) -> Vector:
    """Find the best pressures within the limits. Each of the three is at one or is free, so it tries all 27 cases."""
    best, least, (low, high) = ZERO, math.inf, limits
    for case in range(27):
        system = np.zeros((3, 4))
        for bellows, role in enumerate((case % 3, case // 3 % 3, case // 9)):
            if role:
                system[bellows, bellows], system[bellows, 3] = 1.0, limits[role - 1] - present[bellows]
                continue
            for row in range(6):
                for column in range(4):
                    system[bellows, column] += rows[row, bellows] * rows[row, column]
        eliminate(system)
        a, b, c = add(present, system[:, 3])
        trial, cost = (clamp(a, low, high), clamp(b, low, high), clamp(c, low, high)), 0.0
        for row in range(6):
            cost += (dot(rows[row], subtract(trial, present)) - rows[row, 3]) ** 2
        if cost < least:
            best, least = trial, cost
    return best
