"""The tip plate, which joins the three bellows: the paper's eqs. 14 to 24.

The 12 unknowns are the changes in the wrenches on b and c. The plate's equilibrium gives that on a, and the
12 equations ask that all three ends move the plate alike.
"""

import numpy as np

from bathypod.bellows.elimination import eliminate
from bathypod.bellows.state import IMBALANCE, PRESSURE, State
from bathypod.compiled import allocating_kernel, kernel
from bathypod.vectors import ZERO, Array, Vector, add, cross, scale, subtract, vector

_UNKNOWNS = 12
SENSITIVITIES = 15
"""The tip's force and moment, and then three each of pressure, axial stiffness and bending stiffness."""


@kernel
def mismatch(state: State, bellows: int) -> tuple[Vector, Vector]:
    """The shift and turn from the plate as bellows a holds it, to the plate as this one does."""
    own, reference = state.plates[bellows], state.plates[0]
    turn = ZERO
    for axis in range(3):
        turn = add(turn, scale(0.5, cross(vector(reference[axis]), vector(own[axis]))))
    return subtract(vector(own[3]), vector(reference[3])), turn


@kernel
def plate_imbalance(state: State, load: Array) -> tuple[Vector, Vector]:
    """The wrench of a load, less what the bellows carry."""
    force, moment = vector(load[3:6]), vector(load[6:9])
    moment = add(moment, cross(vector(state.plates[0, 3]), force))
    for bellows in range(3):
        force = subtract(force, vector(state.wrenches[bellows, :3]))
        moment = subtract(moment, vector(state.wrenches[bellows, 3:]))
    return force, moment


@allocating_kernel
def newton_step(state: State, load: Array) -> tuple[Array, Array]:
    """The changes of wrench (3, 6) that balance `load` to first order, and the tip's motion (6,)."""
    twists, extra = np.zeros((3, 6, _UNKNOWNS + 1)), np.zeros((6, _UNKNOWNS + 1))
    force, moment = plate_imbalance(state, load)
    imbalance = force + moment
    for bellows in range(3):
        shift, turn = mismatch(state, bellows)
        apart = subtract(shift, cross(turn, vector(state.plates[0, 3]))) + turn
        flexibility, pressure_change = state.flexibility[bellows], load[bellows] - state.load[bellows]
        for row in range(6):
            moved = flexibility[row, IMBALANCE] + flexibility[row, PRESSURE] * pressure_change
            twists[bellows, row, _UNKNOWNS] = apart[row] + moved
            extra[row, _UNKNOWNS] = imbalance[row]
    wrenches, motion = _glue(state, twists, extra)
    return wrenches[:, :, 0], motion[:, 0]


@allocating_kernel
def tip_sensitivity(state: State) -> Array:
    """(6, SENSITIVITIES): the derivative of the tip's position and orientation, at an equilibrium."""
    width = _UNKNOWNS + SENSITIVITIES
    twists, extra = np.zeros((3, 6, width)), np.zeros((6, width))
    for axis in range(3):
        unit = 1.0 * (axis == 0), 1.0 * (axis == 1), 1.0 * (axis == 2)
        lever = cross(vector(state.plates[0, 3]), unit)
        extra[axis, _UNKNOWNS + axis] = extra[3 + axis, _UNKNOWNS + 3 + axis] = 1.0
        for row in range(3):
            extra[3 + row, _UNKNOWNS + axis] = lever[row]
    for kind in range(3):
        for bellows in range(3):
            for row in range(6):
                column = _UNKNOWNS + 6 + 3 * kind + bellows
                twists[bellows, row, column] = state.flexibility[bellows, row, PRESSURE + kind]
    return _glue(state, twists, extra)[1]


@allocating_kernel
def _glue(state: State, twists: Array, extra: Array) -> tuple[Array, Array]:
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
        shift = _tip_shift(state, twists[0], column)
        for row in range(3):
            tip[row, column], tip[3 + row, column] = shift[row], twists[0, 3 + row, column]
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
def _wrench_on_a(state: State, twists: Array, extra: Array) -> Array:
    """Solve the plate's equilibrium for a's wrench, which also moves the tip and with it the tip's force."""
    width, force = extra.shape[1], vector(state.load[3:6])
    system = np.zeros((6, 6 + width))
    for column in range(6):
        system[column, column] = 1.0
        moment = cross(_tip_shift(state, state.flexibility[0], column), force)
        for row in range(3):
            system[3 + row, column] -= moment[row]
    for column in range(width):
        moment = cross(_tip_shift(state, twists, column), force)
        for row in range(3):
            system[row, 6 + column] = extra[row, column]
            system[3 + row, 6 + column] = extra[3 + row, column] + moment[row]
    eliminate(system)
    return system[:, 6:]


@kernel
def _tip_shift(state: State, twists: Array, column: int) -> Vector:
    slide = twists[0, column], twists[1, column], twists[2, column]
    turn = twists[3, column], twists[4, column], twists[5, column]
    return add(slide, cross(turn, vector(state.plates[0, 3])))


@kernel
def _substitute(expression: Array, solved: Array, column: int) -> float:
    """The value of a linear expression in the unknowns, whose negatives are in a column of `solved`."""
    value = expression[column]
    for unknown in range(_UNKNOWNS):
        value -= expression[unknown] * solved[unknown, column]
    return value
