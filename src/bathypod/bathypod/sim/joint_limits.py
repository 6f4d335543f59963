"""Joint stops and dry friction, as bounded impulses on single joints."""

import math

import numpy as np

from bathypod.compiled import kernel
from bathypod.vectors import Array, Record, Records

LIMIT = np.dtype(
    [
        ("freedom", np.int64),
        ("excess", float),  # The joint's rate less that which the impulse aims for.
        ("least", float),
        ("most", float),
        ("impulse", float),
    ]
)

_NEAR = 0.02
_RECOVERY = 0.2
"""The share of an overshoot that one step undoes."""


@kernel
def find_limits(joints: Records, angles: Array, freedoms: Records, dt: float, limits: Records) -> int:
    """List each joint's friction and the stops that it may reach in this step, and return how many."""
    count = 0
    for index in range(len(joints)):
        joint, freedom = joints[index], len(freedoms) - len(joints) + index
        rate = freedoms[freedom]["rate"]
        if joint["friction"] > 0:
            _set(limits[count], freedom, rate, -dt * joint["friction"], dt * joint["friction"])
            count += 1
        below, above = angles[index] - joint["lower"], joint["upper"] - angles[index]
        reach = _NEAR + 2 * dt * abs(rate)
        if below < reach:
            _set(limits[count], freedom, rate + max(below, _RECOVERY * below) / dt, 0.0, math.inf)
            count += 1
        if above < reach:
            _set(limits[count], freedom, rate - max(above, _RECOVERY * above) / dt, -math.inf, 0.0)
            count += 1
    return count


@kernel
def _set(limit: Record, freedom: int, excess: float, least: float, most: float) -> None:
    limit["freedom"], limit["excess"], limit["least"], limit["most"] = freedom, excess, least, most
