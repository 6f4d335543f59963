"""Where the tip can go."""

from dataclasses import dataclass

import numpy as np

from bathypod.base.errors import ComputationError
from bathypod.base.records import Array
from bathypod.base.vectors import ZERO
from bathypod.bellows.actuator import Actuator
from bathypod.bellows.solver import CONTROL_TOLERANCE, Three, solve


@dataclass(frozen=True, eq=False)
class Workspace:
    """The reachable set's boundary: the six faces on which one pressure is at a limit.

    Arrays are (6, samples, samples, ...), and hold NaN where the actuator has no stable shape.
    """

    pressures: Array
    positions: Array
    directions: Array
    bends: Array
    extensions: Array

    @property
    def unsolved_fraction(self) -> float:
        return float(np.isnan(self.bends).mean())


def map_workspace(
    actuator: Actuator, force: Three = ZERO, moment: Three = ZERO, samples: int = 13
) -> Workspace:
    """Solve on a grid over each face, under a fixed load at the tip."""
    levels = np.linspace(actuator.min_pressure, actuator.max_pressure, samples)
    grid = 6, samples, samples
    pressures, positions, directions = np.full((3, *grid, 3), np.nan)
    bends, extensions = np.full((2, *grid), np.nan)
    failure = None
    for at in np.ndindex(grid):
        face, row, column = at
        pressures[at] = np.roll([levels[-(face % 2)], levels[row], levels[column]], face // 2)
        try:
            # From rest, since a warm start could creep onto a buckled branch.
            shape = solve(actuator, pressures[at], force, moment, tolerance=CONTROL_TOLERANCE)
        except ComputationError as error:
            failure = failure or error
            continue
        positions[at], directions[at] = shape.position, shape.direction
        bends[at], extensions[at] = shape.bend, shape.extension
    if failure and np.isnan(bends).all():
        raise failure
    return Workspace(pressures, positions, directions, bends, extensions)
