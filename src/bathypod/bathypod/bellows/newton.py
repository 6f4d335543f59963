"""Newton's method for one step of load. Strains and wrenches are updated together.

The 12 unknowns are the changes in the wrenches on b and c. The plate's equilibrium gives that on a, and the
12 equations ask that all three ends move the plate alike.

The energy's Hessian over all sections is positive definite if and only if no bellows buckles with the tip
plate held still, and the plate's own stiffness is positive definite. Neither test is enough alone: beyond a
bellows' own buckling load, the plate's stiffness can be positive again.
"""

import math

import numpy as np

from bathypod.base.compiled import allocating_kernel, inlined, kernel
from bathypod.base.records import Array
from bathypod.base.vectors import ZERO, Vector, add, cross, dot, norm, scale, store, subtract, vector
from bathypod.bellows.sweep import (
    BEND_X,
    DRIVE,
    IMBALANCE,
    STRETCH,
    SolverState,
    Springs,
    joint_screws,
    joint_stiffness,
    node_weight,
    sweep,
    swept_area,
)

SETTLED, DIVERGED, UNSTABLE, CRUSHED, TAUT = range(5)

MAX_ITERATIONS = 9
MAX_PREDICTION, MAX_CORRECTION = 0.6, 0.08
"""The tip's motion in the first iteration and in a later one, in radians or lengths. A longer one might
leap over a snap, and land on another branch."""
_FORCE_SLACK = 500.0
"""The tolerance on forces over that on the pose, when forces are in bending stiffness per length."""
_MAX_GROWTH = 24.0
"""Under a tension T the sweep's rounding grows as exp(L sqrt(T / EI)); this bounds the exponent."""
_CLAMP = 1e5
"""How much stiffer than a bellows the spring is that stands for a held end."""
_UNKNOWNS = 12
SENSITIVITIES = 15
"""The tip's force and moment, and then three each of drive, axial stiffness and bending stiffness."""


@allocating_kernel
def settle(
    springs: Springs, start: SolverState, state: SolverState, tolerance: float
) -> tuple[int, int, Array]:
    """Find the equilibrium under `state.load` near `start`, and leave it in `state`.

    Returns the outcome, the iterations taken and, if it settled, the tip's sensitivity.
    """
    for iteration in range(MAX_ITERATIONS):
        wrench_changes, motion = newton_step(start, state.load)
        distance = norm(vector(motion[:3])) / springs.length + norm(vector(motion[3:]))
        if not distance < (MAX_CORRECTION if iteration else MAX_PREDICTION):
            return DIVERGED, iteration, np.zeros((6, SENSITIVITIES))
        _advance(start, wrench_changes, state)
        if _error(springs, state, sweep(springs, state)) < tolerance:
            sensitivity = tip_sensitivity(state)
            outcome = _range_of_model(springs, state)
            if outcome == SETTLED and not is_stable(springs, state, sensitivity):
                outcome = UNSTABLE
            return outcome, iteration + 1, sensitivity
        start = state
    return DIVERGED, MAX_ITERATIONS, np.zeros((6, SENSITIVITIES))


@kernel
def _advance(start: SolverState, wrench_changes: Array, state: SolverState) -> None:
    for bellows in range(3):
        drive_change = state.load[bellows] - start.load[bellows]
        for row in range(6):
            state.wrenches[bellows, row] = start.wrenches[bellows, row] + wrench_changes[bellows, row]
        change = _change(start.pressure_slopes[bellows], wrench_changes[bellows], drive_change)
        state.pressures[bellows] = start.pressures[bellows] + change
        for section in range(state.strains.shape[1]):
            for joint in range(4):
                change = _change(
                    start.responses[bellows, section, joint], wrench_changes[bellows], drive_change
                )
                state.strains[bellows, section, joint] = start.strains[bellows, section, joint] + change


@inlined
def _change(response: Array, wrench_change: Array, drive_change: float) -> float:
    change = response[IMBALANCE] + response[DRIVE] * drive_change
    for row in range(6):
        change += response[row] * wrench_change[row]
    return change


@kernel
def _error(springs: Springs, state: SolverState, joint_imbalance: float) -> float:
    """Return how far the constraints and the equilibrium are from holding, as a pure number."""
    sections, length = state.strains.shape[1], springs.length
    force, moment = plate_imbalance(state, state.load)
    imbalance = joint_imbalance + norm(force) + norm(moment) / length
    gap = force_scale = 0.0
    for bellows in range(3):
        shift, turn = mismatch(state, bellows)
        gap += norm(shift) / length + norm(turn) / 10
        force_scale += _FORCE_SLACK * springs.stiffness[bellows, BEND_X] / (3 * sections * length)
        force_scale += 0.01 * abs(state.pressures[bellows]) * springs.area[bellows]  # For its rounding.
    return gap + imbalance / force_scale


@kernel
def _range_of_model(springs: Springs, state: SolverState) -> int:
    sections = state.strains.shape[1]
    for bellows in range(3):
        bending, growth = joint_stiffness(springs, state, bellows, BEND_X), 0.0
        for section in range(sections):
            step = springs.length / sections + state.strains[bellows, section, STRETCH]
            if step <= 0:
                return CRUSHED
            tension = dot(state.carried[bellows, section], state.axes[bellows, section, STRETCH])
            growth += math.sqrt(max(tension, 0.0) * step / bending)
        if growth > _MAX_GROWTH:
            return TAUT
    return SETTLED


@kernel
def mismatch(state: SolverState, bellows: int) -> tuple[Vector, Vector]:
    """Return the shift and turn from the plate as bellows a holds it, to the plate as this one does."""
    own, reference = state.plates[bellows], state.plates[0]
    turn = ZERO
    for axis in range(3):
        turn = add(turn, scale(0.5, cross(vector(reference[axis]), vector(own[axis]))))
    return subtract(vector(own[3]), vector(reference[3])), turn


@kernel
def plate_imbalance(state: SolverState, load: Array) -> tuple[Vector, Vector]:
    """Return the wrench of a load, less what the bellows carry."""
    force, moment = vector(load[3:6]), add(load[6:9], cross(state.plates[0, 3], load[3:6]))
    for bellows in range(3):
        force = subtract(force, vector(state.wrenches[bellows, :3]))
        moment = subtract(moment, vector(state.wrenches[bellows, 3:]))
    return force, moment


@allocating_kernel
def newton_step(state: SolverState, load: Array) -> tuple[Array, Array]:
    """Return the changes of wrench (3, 6) that balance `load` to first order, and the tip's motion (6,)."""
    twists, extra = np.zeros((3, 6, _UNKNOWNS + 1)), np.zeros((6, _UNKNOWNS + 1))
    force, moment = plate_imbalance(state, load)
    imbalance = force + moment
    for bellows in range(3):
        shift, turn = mismatch(state, bellows)
        apart = subtract(shift, cross(turn, vector(state.plates[0, 3]))) + turn
        flexibility, drive_change = state.flexibility[bellows], load[bellows] - state.load[bellows]
        for row in range(6):
            moved = flexibility[row, IMBALANCE] + flexibility[row, DRIVE] * drive_change
            twists[bellows, row, _UNKNOWNS] = apart[row] + moved
            extra[row, _UNKNOWNS] = imbalance[row]
    wrenches, motion = _glue(state, twists, extra)
    return wrenches[:, :, 0], motion[:, 0]


@allocating_kernel
def tip_sensitivity(state: SolverState) -> Array:
    """Return the (12, SENSITIVITIES) derivative at an equilibrium.

    Its rows are the tip's position and orientation, the pressures, and the moment of the bellows' weight.
    """
    width = _UNKNOWNS + SENSITIVITIES
    twists, extra = np.zeros((3, 6, width)), np.zeros((6, width))
    for axis in range(3):
        unit = 1.0 * (axis == 0), 1.0 * (axis == 1), 1.0 * (axis == 2)
        extra[axis, _UNKNOWNS + axis] = extra[3 + axis, _UNKNOWNS + 3 + axis] = 1.0
        store(extra[3:, _UNKNOWNS + axis], cross(state.plates[0, 3], unit))
    for kind in range(3):
        for bellows in range(3):
            for row in range(6):
                column = _UNKNOWNS + 6 + 3 * kind + bellows
                twists[bellows, row, column] = state.flexibility[bellows, row, DRIVE + kind]
    wrenches, motion = _glue(state, twists, extra)
    sensitivity = np.zeros((12, SENSITIVITIES))
    for case in range(SENSITIVITIES):
        for row in range(6):
            sensitivity[row, case] = motion[row, case]
        for bellows in range(3):
            for cause in range(IMBALANCE):
                direct = 1.0 * (case == 6 + 3 * (cause - DRIVE) + bellows)
                size = wrenches[bellows, cause, case] if cause < DRIVE else direct
                sensitivity[6 + bellows, case] += size * state.pressure_slopes[bellows, cause]
                for row in range(3):
                    sensitivity[9 + row, case] += size * state.shed[bellows, row, cause]
    return sensitivity


@allocating_kernel
def _glue(state: SolverState, twists: Array, extra: Array) -> tuple[Array, Array]:
    """Solve the interface for several cases at once.

    In both arguments the first 12 columns are zero, and are filled with the coefficients of the unknowns.
    Each further column is a case: the twist that each end would make under its present wrench, and a wrench
    added to the plate. Returns the changes of wrench (3, 6, cases) and the tip's motion (6, cases).
    """
    flexibility, width = state.flexibility, extra.shape[1]
    for row in range(6):
        extra[row, row] = extra[row, 6 + row] = -1.0
        for column in range(6):
            twists[1, row, column] = flexibility[1, row, column]
            twists[2, row, 6 + column] = flexibility[2, row, column]
    on_a = _wrench_on_a(state, twists[0], extra)

    system, tip = np.zeros((_UNKNOWNS, width)), np.zeros((6, width))
    for column in range(width):
        for row in range(6):
            for inner in range(6):
                twists[0, row, column] += flexibility[0, row, inner] * on_a[inner, column]
            system[row, column] = twists[0, row, column] - twists[1, row, column]
            system[6 + row, column] = twists[0, row, column] - twists[2, row, column]
        store(tip[:3, column], _tip_shift(state, twists[0, :, column]))
        store(tip[3:, column], twists[0, 3:, column])
    eliminate(system)

    wrenches, motion = np.zeros((3, 6, width - _UNKNOWNS)), np.zeros((6, width - _UNKNOWNS))
    for case in range(width - _UNKNOWNS):
        column = _UNKNOWNS + case
        for row in range(6):
            wrenches[0, row, case] = _substitute(on_a[row], system, column)
            wrenches[1, row, case], wrenches[2, row, case] = -system[row, column], -system[6 + row, column]
            motion[row, case] = _substitute(tip[row], system, column)
    return wrenches, motion


@allocating_kernel
def _wrench_on_a(state: SolverState, twists: Array, extra: Array) -> Array:
    """Solve the plate's equilibrium for a's wrench, which also moves the tip and with it the tip's force."""
    width, force = extra.shape[1], vector(state.load[3:6])
    system = np.zeros((6, 6 + width))
    for column in range(6):
        system[column, column] = 1.0
        moment = cross(_tip_shift(state, state.flexibility[0, :, column]), force)
        store(system[3:, column], subtract(system[3:, column], moment))
    for column in range(width):
        moment = cross(_tip_shift(state, twists[:, column]), force)
        store(system[:3, 6 + column], extra[:3, column])
        store(system[3:, 6 + column], add(extra[3:, column], moment))
    eliminate(system)
    return system[:, 6:]


@kernel
def _tip_shift(state: SolverState, twist: Array) -> Vector:
    return add(twist[:3], cross(twist[3:], state.plates[0, 3]))


@kernel
def _substitute(expression: Array, solved: Array, column: int) -> float:
    """Return the value of a linear expression in the unknowns, whose negatives are in a column of `solved`."""
    value = expression[column]
    for unknown in range(_UNKNOWNS):
        value -= expression[unknown] * solved[unknown, column]
    return value


@kernel
def eliminate(system: Array) -> None:
    """Reduce [A | B] in place, so that B becomes A^-1 B. A singular A leaves it non-finite.

    These systems are so small that a call to LAPACK would cost more than their solution.
    """
    size, width = system.shape
    for step in range(size):
        pivot = step
        for row in range(step + 1, size):
            if abs(system[row, step]) > abs(system[pivot, step]):
                pivot = row
        inverse = 1 / system[pivot, step]
        for column in range(step, width):
            scaled = inverse * system[pivot, column]
            system[pivot, column] = system[step, column]
            system[step, column] = scaled
        for row in range(step + 1, size):
            factor = system[row, step]
            for column in range(step, width):
                system[row, column] -= factor * system[step, column]
    for step in range(size - 1, 0, -1):
        for row in range(step):
            for column in range(size, width):
                system[row, column] -= system[row, step] * system[step, column]


@allocating_kernel
def is_stable(springs: Springs, state: SolverState, compliance: Array) -> bool:
    """Judge an equilibrium. A tip moment of fixed direction has no energy, so the symmetric part decides."""
    symmetric = np.zeros((6, 6))
    for row in range(6):
        for column in range(6):
            symmetric[row, column] = compliance[row, column] + compliance[column, row]
    for step in range(6):  # It is positive definite if every pivot is positive.
        if not symmetric[step, step] > 0:
            return False
        for row in range(step + 1, 6):
            for column in range(step + 1, 6):
                symmetric[row, column] -= (
                    symmetric[row, step] / symmetric[step, step] * symmetric[step, column]
                )
    stable = True
    for bellows in range(3):
        stable = stable and _stands_when_held(springs, state, bellows)
    return stable


@allocating_kernel
def _stands_when_held(springs: Springs, state: SolverState, bellows: int) -> bool:
    """Eliminate the joints from the end to the base, and see that every pivot is positive.

    Twice the energy's second variation is the sum of k dq^2 - dq g . x, in the terms of `sweep`. `above` is
    the stiffness that the joints already eliminated offer to the twist x.

    A given volume lifts one negative pivot, if the held bellows then takes in less liquid as its pressure rises.
    That `intake` is found alongside, from the `thrust` that a pascal in the joints above puts on x.
    """
    sections, stiffness = state.strains.shape[1], springs.stiffness[bellows]
    clamp = _CLAMP * (stiffness[STRETCH] + 100 * stiffness[BEND_X] / springs.length**2) / sections
    above, coupling, thrust = np.zeros((6, 6)), np.zeros((1, 6))[0], np.zeros((1, 6))[0]
    intake, negative = springs.capacitance[bellows], False
    for axis in range(3):
        above[axis, axis], above[3 + axis, 3 + axis] = clamp, clamp * springs.length**2
    for section in range(sections - 1, -1, -1):
        # A node's weight w at r adds -spin . ((slide + spin x r) x w).
        weight, place = node_weight(state, section), vector(state.centre_lines[bellows, section + 1])
        for row in range(3 if norm(weight) else 0):
            crossed = cross((1.0 * (row == 0), 1.0 * (row == 1), 1.0 * (row == 2)), weight)
            above[3 + row, 3 + row] += dot(place, weight)
            for column in range(3):
                above[row, 3 + column] -= crossed[column] / 2
                above[3 + column, row] -= crossed[column] / 2
                above[3 + row, 3 + column] -= (place[row] * weight[column] + weight[row] * place[column]) / 2
        for joint in range(3, -1, -1):
            screw, geometric = joint_screws(state, bellows, section, joint)
            pivot = joint_stiffness(springs, state, bellows, joint)
            area = swept_area(springs, bellows, joint, state.strains[bellows, section, joint])
            for row in range(6):
                reaction = 0.0
                for column in range(6):
                    reaction += above[row, column] * screw[column]
                pivot += reaction * screw[row]
                area += thrust[row] * screw[row]
                coupling[row] = reaction - 0.5 * geometric[row]
            if not pivot > 0:
                if negative or not springs.by_volume:
                    return False
                negative = True
            intake += area * area / pivot
            for row in range(6):
                factor = coupling[row] / pivot
                thrust[row] -= factor * area
                for column in range(6):
                    above[row, column] -= factor * coupling[column]
    return not negative or intake < 0
