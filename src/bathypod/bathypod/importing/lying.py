"""The pose in which a robot rests when it is disarmed."""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import numpy as np
from scipy.optimize import least_squares

from bathypod.base.records import Array
from bathypod.importing.limbs import Limb, LimbKinematics
from bathypod.importing.room import depths_below
from bathypod.loop.simulated import SimulatedLoop
from bathypod.robot.description import Robot
from bathypod.sim.contact import contact_points
from bathypod.sim.series import Series

_MAX_TILT = 0.35
_STAGES = 50
"""In a leg's length."""
_STOP_MARGIN = 0.03
"""The share of a joint's range, up to half a turn, that is left free at each end."""


def lying_pose(robot: Robot, limbs: Sequence[Limb]) -> Array:
    """The folded pose, or as much of the way there as it can go and come back from without tipping."""
    folded = _folded(robot, limbs)
    poses = (robot.stand + share * (folded - robot.stand) for share in (1.0, 0.8, 0.6, 0.4))
    return next((pose for pose in poses if _rises_again(robot, pose)), robot.stand)


def _rises_again(robot: Robot, pose: Array) -> bool:
    loop = SimulatedLoop(replace(robot, lie=pose), keep=9 * robot.settings.safety.rise_time)
    for turn, order in enumerate((loop.gate.arm, loop.gate.disarm, loop.gate.arm), start=1):
        order()
        loop.run_until(3 * turn * robot.settings.safety.rise_time)
    tilts = cast("Series", loop.recorder.finish()).columns("roll", "pitch")
    return not loop.gate.fault and np.hypot(*(tilts - tilts[0]).T).max() <= _MAX_TILT


def _folded(robot: Robot, limbs: Sequence[Limb]) -> Array:
    """Fold the legs, with the feet level and as near their places as may be, while that lowers the trunk.

    That ends when the belly or a knee is on the ground, or when a leg folds no further.
    """
    limits, places = (
        robot.skeleton.joints,
        {limb.leg.foot: LimbKinematics(robot, limb).place for limb in limbs},
    )
    margin = _STOP_MARGIN * np.minimum(limits["upper"] - limits["lower"], np.pi)
    lower = np.minimum(limits["lower"] + margin, robot.stand) - 1e-9
    upper = np.maximum(limits["upper"] - margin, robot.stand)
    stage, pose = min(limb.length for limb in limbs) / _STAGES, robot.stand.copy()

    def foot(limb: Limb, angles: Array) -> Array:
        return places[limb.leg.foot](angles)[0]

    def misfit(angles: Array, limb: Limb, goal: Array) -> Array:
        return np.r_[
            (foot(limb, angles) - goal) * (1, 1, 30) / limb.length, 0.05 * (angles - pose[limb.joints])
        ]

    goals = np.array([foot(limb, pose[limb.joints]) for limb in limbs])
    points = contact_points(robot)
    height = depths_below(robot, points, pose).max()
    for _ in range(2 * _STAGES):
        goals[:, 2] += stage
        folded = pose.copy()
        for limb, goal in zip(limbs, goals, strict=True):
            bounds = lower[limb.joints], upper[limb.joints]
            folded[limb.joints] = least_squares(misfit, pose[limb.joints], bounds=bounds, args=(limb, goal)).x
            if abs(foot(limb, folded[limb.joints])[2] - goal[2]) > stage / 4:
                return pose
        lowered = height - depths_below(robot, points, folded).max()
        if lowered < stage / 2:
            return folded if lowered > 0 else pose
        pose, height = folded, height - lowered
    return pose
