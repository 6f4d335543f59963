"""Where the tip can go."""

from dataclasses import dataclass, field, replace

import numpy as np

from bathypod.base.errors import ComputationError
from bathypod.base.records import Array
from bathypod.base.vectors import ZERO
from bathypod.bellows.actuator import Actuator
from bathypod.bellows.solver import CONTROL_TOLERANCE, Three, solve


@dataclass(frozen=True, eq=False)
class Workspace:
    """The reachable set's boundary: the six faces on which one pressure is at a limit.

    The last five fields are (6, samples, samples, ...), and hold NaN where the actuator has no stable shape.
    """

    max_bend: float
    extension_range: Array
    position_range: Array
    """(2, 3): the least and the greatest of x, y and z."""
    unsolved_fraction: float
    pressures: Array = field(repr=False)
    positions: Array = field(repr=False)
    directions: Array = field(repr=False)
    bends: Array = field(repr=False)
    extensions: Array = field(repr=False)


def map_workspace(
    actuator: Actuator, force: Three = ZERO, moment: Three = ZERO, samples: int = 13
) -> Workspace:
    """Solve on a grid over each face, under a fixed load at the tip. What is stable by pressure is so by volume."""
    actuator = replace(actuator, by_volume=False)
    levels = np.linspace(actuator.min_pressure, actuator.max_pressure, samples)
    grid = 6, samples, samples
    pressures, positions, directions = np.full((3, *grid, 3), np.nan)
    bends, extensions = np.full((2, *grid), np.nan)
    failure = None
    for at in np.ndindex(grid):
        face, row, column = at
        pressures[at] = np.roll([levels[-(face % 2)], levels[row], levels[column]], face // 2)
        try:
            # From rest, since a warm start could stray onto a buckled branch.
            shape = solve(actuator, pressures[at], force, moment, tolerance=CONTROL_TOLERANCE)
        except ComputationError as error:
            failure = failure or error
            continue
        positions[at], directions[at] = shape.position, shape.direction
        bends[at], extensions[at] = shape.bend, shape.extension
    if failure and np.isnan(bends).all():
        raise failure
    solved = np.isfinite(bends)
    lengths, box = (np.quantile(values[solved], (0, 1), axis=0) for values in (extensions, positions))
    boundary = pressures, positions, directions, bends, extensions
    return Workspace(bends[solved].max(), lengths, box, np.mean(~solved), *boundary)
