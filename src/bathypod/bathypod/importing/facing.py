"""Finds which way a robot faces, since CAD and game tools do not all have x forward and z up."""

import re
from collections.abc import Sequence

import numpy as np

from bathypod.base.records import Array
from bathypod.importing.limbs import Limb, hip_places, likely_legs
from bathypod.robot.description import Robot
from bathypod.robot.kinematics import body_frames, point_on
from bathypod.settings.model import DIRECTIONS

_FRONT = re.compile("front|fore|(?<![a-z])(f[lr]|[lr]f)(?![a-z])", re.IGNORECASE)
_USUAL_FORWARD = ("x", "-y", "z")
"""Where nothing tells the front from the back."""


def find_axes(robot: Robot) -> tuple[str, str]:
    """The root link's axes that point forward and up."""
    limbs, frames = likely_legs(robot), body_frames(robot.skeleton.bodies, robot.stand)
    hips = hip_places(robot, limbs)
    spread = np.ptp(hips, axis=0)
    upright = int(np.argmin(spread * (2, 2, 1)))
    feet = np.array([point_on(frames[limb.leg.body], limb.leg.centre) for limb in limbs])
    hanging = np.mean(
        [(foot - limb.hip) / limb.length for foot, limb in zip(feet, limbs, strict=True)], axis=0
    )
    up = "-" * bool(hanging[upright] > 0.5) + "xyz"[upright]

    level = [axis for axis in range(3) if axis != upright]
    named = _towards_named_front(robot, limbs, hips)
    if named is not None and (along := int(np.argmax(np.abs(named)))) in level:
        return next(name for name, way in DIRECTIONS.items() if way[along] * named[along] > 0), up
    nearest = np.abs(hips - hips.mean(axis=0)).min(axis=0)
    if len(limbs) == 6:  # The middle legs stand beside the centre, and not ahead of it.
        return _USUAL_FORWARD[min(level, key=lambda axis: nearest[axis])], up
    # Legs that hang swing across the axis that most of their joints share. Legs with a yaw hip tell nothing.
    axes = frames["spin"][[joint + 1 for limb in limbs for joint in limb.joints]]
    shared = (np.abs(axes) > 0.9).sum(axis=0)
    if shared[upright]:
        return _USUAL_FORWARD[0 if upright == 2 else max(level, key=lambda axis: spread[axis])], up
    return _USUAL_FORWARD[min(level, key=lambda axis: shared[axis])], up


def _towards_named_front(robot: Robot, limbs: Sequence[Limb], hips: Array) -> Array | None:
    """If the names of just two legs say that they are in front."""
    names = [
        " ".join([limb.leg.foot, *(robot.joint_names[joint] for joint in limb.joints)]) for limb in limbs
    ]
    front = np.array([bool(_FRONT.search(name)) for name in names])
    return hips[front].mean(axis=0) - hips[~front].mean(axis=0) if front.sum() == 2 else None
