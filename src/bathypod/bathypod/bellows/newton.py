"""Newton's method for one step of load. Strains and wrenches are updated together."""

import math

import numpy as np

from bathypod.bellows.buckling import is_stable
from bathypod.bellows.interface import SENSITIVITIES, mismatch, newton_step, plate_imbalance, tip_sensitivity
from bathypod.bellows.state import BEND_X, IMBALANCE, PRESSURE, STRETCH, Springs, State
from bathypod.bellows.sweep import sweep
from bathypod.compiled import allocating_kernel, kernel
from bathypod.vectors import Array, norm, vector

SETTLED, DIVERGED, UNSTABLE, CRUSHED, TAUT = range(5)

_MAX_ITERATIONS = 9
_MAX_PREDICTION, _MAX_CORRECTION = 0.6, 0.08
"""The tip's motion in the first iteration and in a later one, in radians or lengths. A longer one might
leap over a snap, and land on another branch."""
_FORCE_SLACK = 500.0
"""The tolerance on forces over that on the pose, when forces are in bending stiffness per length."""
_MAX_GROWTH = 24.0
"""Under a tension T the sweep's rounding grows as exp(L sqrt(T / EI)); this bounds the exponent."""


@allocating_kernel
def settle(springs: Springs, start: State, state: State, tolerance: float) -> tuple[int, int, Array]:
    """Find the equilibrium under `state.load` near `start`, and leave it in `state`.

    Returns the outcome, the iterations taken and, if it settled, the tip's sensitivity.
    """
    for iteration in range(_MAX_ITERATIONS):
        wrench_changes, motion = newton_step(start, state.load)
        distance = norm(vector(motion[:3])) / springs.length + norm(vector(motion[3:]))
        if not distance < (_MAX_CORRECTION if iteration else _MAX_PREDICTION):
            return DIVERGED, iteration, np.zeros((6, SENSITIVITIES))
        _advance(start, wrench_changes, state)
        if _error(springs, state, sweep(springs, state)) < tolerance:
            sensitivity = tip_sensitivity(state)
            outcome = _range_of_model(springs, state)
            if outcome == SETTLED and not is_stable(springs, state, sensitivity):
                outcome = UNSTABLE
            return outcome, iteration + 1, sensitivity
        start = state
    return DIVERGED, _MAX_ITERATIONS, np.zeros((6, SENSITIVITIES))


@kernel
def _advance(start: State, wrench_changes: Array, state: State) -> None:
    for bellows in range(3):
        pressure_change = state.load[bellows] - start.load[bellows]
        for row in range(6):
            state.wrenches[bellows, row] = start.wrenches[bellows, row] + wrench_changes[bellows, row]
        for section in range(state.strains.shape[1]):
            for joint in range(4):
                response = start.responses[bellows, section, joint]
                change = response[IMBALANCE] + response[PRESSURE] * pressure_change
                for row in range(6):
                    change += response[row] * wrench_changes[bellows, row]
                state.strains[bellows, section, joint] = start.strains[bellows, section, joint] + change


@kernel
def _error(springs: Springs, state: State, joint_imbalance: float) -> float:
    """How far the constraints and the equilibrium are from holding, as a pure number."""
    sections, length = state.strains.shape[1], springs.length
    force, moment = plate_imbalance(state, state.load)
    imbalance = joint_imbalance + norm(force) + norm(moment) / length
    gap = force_scale = 0.0
    for bellows in range(3):
        shift, turn = mismatch(state, bellows)
        gap += norm(shift) / length + norm(turn) / 10
        force_scale += _FORCE_SLACK * springs.stiffness[bellows, BEND_X] / (3 * sections * length)
        force_scale += 0.01 * abs(state.load[bellows]) * springs.area[bellows]  # For its rounding.
    return gap + imbalance / force_scale


@kernel
def _range_of_model(springs: Springs, state: State) -> int:
    sections = state.strains.shape[1]
    for bellows in range(3):
        wrench, bending = state.wrenches[bellows], springs.stiffness[bellows, BEND_X]
        growth = 0.0
        for section in range(sections):
            step = springs.length / sections + state.strains[bellows, section, STRETCH]
            if step <= 0:
                return CRUSHED
            axis = state.axes[bellows, section, STRETCH]
            tension = wrench[0] * axis[0] + wrench[1] * axis[1] + wrench[2] * axis[2]
            growth += math.sqrt(max(tension, 0.0) * step / bending)
        if growth > _MAX_GROWTH:
            return TAUT
    return SETTLED
