"""One Gauss-Newton step towards a direction, within the limits of pressure."""

import math

import numpy as np

from bathypod.bellows.elimination import eliminate
from bathypod.bellows.state import State
from bathypod.compiled import allocating_kernel
from bathypod.vectors import Array, Vector, clamp, cross, dot, norm, scale, subtract, vector

_SECOND_PLACE = 3e-4
"""The weight of extension or pressure beside direction, which they disturb by about its square."""
_MAX_TURN = 0.5
_VENTED = 2e-6
"""A pressure under this part of the range is rounding, and becomes a plain zero."""
_FREE, _LOW, _HIGH = range(3)


@allocating_kernel
def aim_step(
    state: State, sensitivity: Array, goal: Vector, reach: float, length: float, limits: tuple[float, float]
) -> tuple[Array, float]:
    """The next pressures, and the present angle from the tip's axis to `goal`.

    `reach` is the wanted distance from the base to the tip, or NaN to ask for the least pressure.
    """
    axis, position = vector(state.plates[0, 2]), vector(state.plates[0, 3])
    normal = cross(axis, goal)
    angle = math.atan2(norm(normal), dot(axis, goal))
    if norm(normal) < 1e-300:  # Ahead there is no turn to make, and behind any turn will do.
        normal = vector(state.plates[0, 0])
    turn = scale(angle / norm(normal), normal)
    span, distance = limits[1] - limits[0], norm(position)

    rows = np.zeros((6, 4))  # [J | r], for the least |J dp - r|.
    for bellows in range(3):
        spin = sensitivity[3, 6 + bellows], sensitivity[4, 6 + bellows], sensitivity[5, 6 + bellows]
        shift = sensitivity[0, 6 + bellows], sensitivity[1, 6 + bellows], sensitivity[2, 6 + bellows]
        tilt = subtract(spin, scale(dot(spin, axis), axis))
        for row in range(3):
            rows[row, bellows], rows[row, 3] = tilt[row], turn[row]
        if math.isnan(reach):
            rows[3 + bellows, bellows] = _SECOND_PLACE / span
            rows[3 + bellows, 3] = -_SECOND_PLACE * state.load[bellows] / span
        else:
            rows[3, bellows] = _SECOND_PLACE * dot(shift, position) / (distance * length)
            rows[3, 3] = _SECOND_PLACE * clamp((reach - distance) / length, -1.0, 1.0)

    pressures = _bounded_least_squares(rows, state.load, limits)
    predicted = 0.0
    for row in range(3):
        change = 0.0
        for bellows in range(3):
            change += rows[row, bellows] * (pressures[bellows] - state.load[bellows])
        predicted += change * change
    for bellows in range(3):
        if predicted > _MAX_TURN**2:
            step = pressures[bellows] - state.load[bellows]
            pressures[bellows] = state.load[bellows] + step * _MAX_TURN / math.sqrt(predicted)
        if abs(pressures[bellows]) < _VENTED * span:
            pressures[bellows] = 0.0
    return pressures, angle


@allocating_kernel
def _bounded_least_squares(rows: Array, present: Array, limits: tuple[float, float]) -> Array:
    """Each of three pressures is free or at one of its limits, so try all 27 cases."""
    best, least = np.zeros((1, 3))[0], math.inf
    system = np.zeros((3, 4))
    for case in range(27):
        roles = case % 3, case // 3 % 3, case // 9
        for bellows in range(3):
            for column in range(4):
                system[bellows, column] = 0.0
                if roles[bellows] == _FREE:
                    for row in range(6):
                        system[bellows, column] += rows[row, bellows] * rows[row, column]
            if roles[bellows] != _FREE:
                system[bellows, bellows] = 1.0
                system[bellows, 3] = limits[roles[bellows] - _LOW] - present[bellows]
        eliminate(system)
        trial = (
            clamp(present[0] + system[0, 3], limits[0], limits[1]),
            clamp(present[1] + system[1, 3], limits[0], limits[1]),
            clamp(present[2] + system[2, 3], limits[0], limits[1]),
        )
        step, cost = subtract(trial, vector(present)), 0.0
        for row in range(6):
            cost += (dot(vector(rows[row]), step) - rows[row, 3]) ** 2
        if cost < least:
            least = cost
            best[0], best[1], best[2] = trial
    return best
