"""Whether an equilibrium is stable, in O(n).

The energy's Hessian over all sections is positive definite if and only if no bellows buckles with the tip
plate held still, and the plate's own stiffness is positive definite. Neither test is enough alone: beyond a
bellows' own buckling load, the plate's stiffness can be positive again.
"""

import numpy as np

from bathypod.bellows.elimination import is_positive_definite
from bathypod.bellows.state import BEND_X, STRETCH, Springs, State
from bathypod.bellows.sweep import joint_screws
from bathypod.compiled import allocating_kernel
from bathypod.vectors import Array

_CLAMP = 1e5
"""How much stiffer than a bellows the spring is that stands for a held end."""


@allocating_kernel
def is_stable(springs: Springs, state: State, compliance: Array) -> bool:
    """A tip moment of fixed direction has no energy, so the compliance's symmetric part decides."""
    symmetric = np.zeros((6, 6))
    for row in range(6):
        for column in range(6):
            symmetric[row, column] = compliance[row, column] + compliance[column, row]
    stable = is_positive_definite(symmetric)
    for bellows in range(3):
        stable = stable and _stands_when_held(springs, state, bellows)
    return stable


@allocating_kernel
def _stands_when_held(springs: Springs, state: State, bellows: int) -> bool:
    """Eliminate the joints from the end to the base, and see that every pivot is positive.

    Twice the energy's second variation is the sum of k dq^2 - dq g . x, in the terms of `sweep`. `above` is
    the stiffness that the joints already eliminated offer to the twist x.
    """
    sections, stiffness = state.strains.shape[1], springs.stiffness[bellows]
    clamp = _CLAMP * (stiffness[STRETCH] + 100 * stiffness[BEND_X] / springs.length**2) / sections
    above, coupling = np.zeros((6, 6)), np.zeros((1, 6))[0]
    for axis in range(3):
        above[axis, axis], above[3 + axis, 3 + axis] = clamp, clamp * springs.length**2
    for section in range(sections - 1, -1, -1):
        for joint in range(3, -1, -1):
            screw, geometric = joint_screws(state, bellows, section, joint)
            pivot = stiffness[joint]
            for row in range(6):
                reaction = 0.0
                for column in range(6):
                    reaction += above[row, column] * screw[column]
                pivot += reaction * screw[row]
                coupling[row] = reaction - 0.5 * geometric[row]
            if not pivot > 0:
                return False
            for row in range(6):
                factor = coupling[row] / pivot
                for column in range(6):
                    above[row, column] -= factor * coupling[column]
    return True
