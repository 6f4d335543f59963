"""A chain as a stick figure, at its posture or bent into a mode."""

import numpy as np

from bathypod.base.records import Array, Records
from bathypod.robot.chains import Chain
from bathypod.robot.kinematics import Body, Frame, point_on


def link_lines(bodies: Records[Body], chain: Chain, frames: Records[Frame]) -> Array:
    """Return a line from each joint to the one before it, and from each last joint through its link's centre."""
    moved = np.flatnonzero(chain.moves.any(axis=1))
    lines = [frames["position"][[bodies["parent"][body], body]] for body in moved]
    for body in np.setdiff1d(moved, bodies["parent"]):
        lines.append(np.array([frames["position"][body], point_on(frames[body], 2 * bodies["centre"][body])]))
    return np.array(lines)


def visible_bend(mode: Array) -> Array:
    """Scale a mode whose largest angle is 1, so that it is plain to see without curling the chain up."""
    return mode * min(0.4, 0.7 / np.abs(np.cumsum(mode)).max())
