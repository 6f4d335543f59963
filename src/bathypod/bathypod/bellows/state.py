"""The arrays that the solver's kernels work on.

Each section is four elastic joints in series: it stretches along z, bends about x and then about y, and
twists about z. The paper's sections do not twist, which leaves its interface singular at rest.
"""

from typing import NamedTuple

import numpy as np

from bathypod.vectors import Array

STRETCH, BEND_X, BEND_Y, TWIST = range(4)

# What a bellows responds to: the six components of the wrench at its end, and then these.
PRESSURE = 6
AXIAL_STIFFNESS = 7
"""A relative change of it."""
BENDING_STIFFNESS = 8
"""A relative change of it."""
IMBALANCE = 9
"""The release of what its joints have out of balance."""
CAUSES = 10


class Springs(NamedTuple):
    stiffness: Array
    """(3, 4): of one section's joints, in each bellows."""
    area: Array
    roots: Array
    length: float


class State(NamedTuple):
    """A load, the unknowns, and what a sweep finds from them. There are n sections."""

    load: Array
    """(9,): the pressures, and the force and moment at the tip."""
    strains: Array
    """(3, n, 4): each joint's displacement from rest."""
    wrenches: Array
    """(3, 6): what the tip plate applies to each bellows."""
    centre_lines: Array
    """(3, n + 1, 3)."""
    axes: Array
    """(3, n, 4, 3): each joint's axis."""
    plates: Array
    """(3, 4, 3): the tip plate's x, y and z axes and its centre, as each bellows' end would have them."""
    responses: Array
    """(3, n, 4, CAUSES): the derivative of each strain."""
    flexibility: Array
    """(3, 6, CAUSES): the derivative of each end's twist."""


def empty_state(sections: int) -> State:
    return State(
        np.empty(9),
        np.empty((3, sections, 4)),
        np.empty((3, 6)),
        np.empty((3, sections + 1, 3)),
        np.empty((3, sections, 4, 3)),
        np.empty((3, 4, 3)),
        np.empty((3, sections, 4, CAUSES)),
        np.empty((3, 6, CAUSES)),
    )
