"""Lays out the muscles of all the legs, as changes to a robot with motors."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from bathypod.base.records import Array
from bathypod.design.layout import Layout, lay_out, lay_out_like
from bathypod.design.needs import Needs
from bathypod.design.plans import MIRROR, Plan, softening
from bathypod.importing.limbs import Limb
from bathypod.importing.stance import depths_below
from bathypod.robot.description import Robot
from bathypod.robot.kinematics import body_frames, point_on
from bathypod.settings.muscles import MuscleType
from bathypod.settings.overrides import ABSENT
from bathypod.sim.contact import contact_points
from bathypod.stability.statics import Statics
from bathypod.trials.runner import Runner
from bathypod.trials.variants import Changes

_FOLDS = 0.25, 0.45, 0.7, 1.0
"""The shares of the way to its lying pose that are tried."""
_THIN = 0.6
"""A leg that is given under this share of its `oversize` gets a note."""
_RISING_POSES = 5
_SPARE_TRAVEL, _SPARE_LYING = 0.17, 0.04
"""The radians between a stop and where the joint walks, or lies."""
_FLOOR, _BEST, _LYING_BEST = 0.3, 0.7, 0.5
"""The margins that a leg should have, and must be able to reach, as shares of what its load takes away."""
_GIVE = 0.4
"""A leg that no load softens must still give no more than this many radians under its largest torque."""
_MIRRORED = 0.03
"""Two legs share a layout if they mirror each other to within this share of their length."""


def leg_draft(
    robot: Robot,
    limbs: Sequence[Limb],
    needs: Needs,
    types: Mapping[str, MuscleType],
    oversize: float,
    extra: Sequence[Plan],
    runner: Runner,
    *,
    keeps_lie: bool = False,
    concedes: bool = True,
) -> tuple[Changes, list[str]]:
    """Return the changes that give muscles to the legs and to the limbs of `extra` plans, and the notes on them.

    A muscle's stroke is a small share of its length. So unless it `keeps_lie`, the robot is laid out to lie down
    only part of the way, and that layout is then carried as far down as it goes. It raises MisfitError if
    nothing fits.
    """

    def plans(fold: float) -> list[Plan]:
        folded = replace(robot, lie=robot.stand + fold * (robot.lie - robot.stand))
        return [*(leg_plan(folded, *legs, needs, oversize) for legs in mirror_twins(robot, limbs)), *extra]

    fold, *deeper = _FOLDS[-1:] if keeps_lie else _FOLDS
    layout = lay_out(plans(fold), types, runner=runner, concedes=concedes)
    if layout.error.kinds and not layout.changes:  # Other pairs may have more in common.
        layout = max(
            layout,
            lay_out(plans(fold), types, 1, runner, concedes=concedes),
            key=lambda each: bool(each.changes),
        )
    if not layout.changes:
        raise layout.error
    for further in deeper:
        if not (lower := lay_out_like(layout, plans(further), types, runner)).changes:
            break
        fold, layout = further, lower
    changes, notes = {"motors": ABSENT} | layout.changes, [*_long_brackets(layout, plans(fold))]
    if any(each.plan.walks and each.plan.oversize < _THIN * oversize for each in layout.placed):
        notes.append("Only muscles with little torque to spare fit its legs, so go by its measured margins.")
    if fold < 1:
        changes["lie"] = written_pose(robot, robot.stand + fold * (robot.lie - robot.stand))
        notes.append(
            f"It lies down only {fold:.0%} of the way, onto its joints' stops: no muscles with more stroke were found."
        )
    return changes, notes


def _long_brackets(layout: Layout, plans: Sequence[Plan]) -> Iterator[str]:
    """Say if the default of `design.bracket` has had to give way."""
    usual = {joint: plan.bracket(joint) for plan in plans for joint in plan.joints}
    allowed = [(each.plan.bracket(each.joints[-1]), usual[each.joints[-1]]) for each in layout.placed]
    if longer := [each for each in allowed if each[0] > each[1]]:
        most, default = 1e3 * np.array(max(longer))
        yield f"No muscles fit on brackets of the usual {default:.0f} mm, so up to {most:.0f} mm were allowed."


def written_pose(robot: Robot, angles: Array) -> dict[str, float]:
    """Write a pose, rounded towards the standing one and so past no stop."""
    rounded = robot.stand + np.trunc(1e3 * (angles - robot.stand)) / 1e3
    return {name: round(float(angle), 7) for name, angle in zip(robot.joint_names, rounded, strict=True)}


def leg_plan(robot: Robot, limb: Limb, twin: Limb | None, needs: Needs, oversize: float) -> Plan:
    """Return what a leg must do as it walks and as it rises. The `robot` has a chain for it, with its load."""
    joints, chain, standing = limb.joints, robot.chains[limb.leg.foot], len(needs.angles)
    angles = np.vstack([needs.angles, np.linspace(robot.stand, robot.lie, _RISING_POSES)])
    statics = [Statics(robot, chain, pose) for pose in angles]
    # It stands as its chain is loaded, but all its legs raise it together.
    together = 1.2 / len(robot.legs) / (chain.loads["lift"].sum() / robot.wet_weight)
    is_rising = np.arange(len(angles)) > standing
    torques = np.vstack([needs.torques[:, joints], [each.passive_gradient for each in statics[standing:]]])
    torques[is_rising] *= together
    hessians = np.array([each.passive_hessian for each in statics])
    load = max(softening(hessians[standing]).max(), np.abs(torques).max() / _GIVE)
    rests = {standing: robot.stand, len(angles) - 1: robot.lie}
    return Plan(
        robot=robot,
        joints=joints,
        twin=twin.joints if twin else None,
        length=limb.length,
        stops=_stops(robot, joints, angles[: standing + 1, joints]),
        angles=angles,
        torques=torques,
        hessians=hessians,
        margins=oversize * load * np.where(is_rising, _LYING_BEST, _BEST),
        floor=_FLOOR * load,
        stride=needs.stride,
        oversize=oversize,
        walks=True,
        grounds={row: -depths_below(robot, contact_points(robot), pose).max() for row, pose in rests.items()},
    )


def _stops(robot: Robot, joints: list[int], walked: Array) -> Array:
    """Return the least and the most angle of each joint, as two rows. The file's own stops stay."""
    limits = robot.skeleton.joints[joints]
    lower = np.minimum(walked.min(axis=0) - _SPARE_TRAVEL, robot.lie[joints] - _SPARE_LYING)
    upper = np.maximum(walked.max(axis=0) + _SPARE_TRAVEL, robot.lie[joints] + _SPARE_LYING)
    own = np.array([name in robot.settings.stops for name in np.array(robot.joint_names)[joints]])
    widest = np.array([limits["lower"], limits["upper"]])
    return np.where(own, widest, np.clip([lower, upper], *widest))


def mirror_twins(robot: Robot, limbs: Sequence[Limb]) -> list[tuple[Limb, Limb | None]]:
    """Return each leg that needs a layout of its own, with the one that mirrors it, if one does."""
    frames = body_frames(robot.skeleton.bodies, robot.stand)
    middle = np.mean([limb.hip[1] for limb in limbs])

    def outline(limb: Limb) -> Array:
        foot = point_on(frames[limb.leg.body], limb.leg.centre)
        return np.vstack([frames["position"][np.add(limb.joints, 1)], foot]) - (0.0, middle, 0.0)

    def mirrors(limb: Limb, other: Limb) -> bool:
        if len(other.joints) != len(limb.joints):
            return False
        return np.abs(outline(limb) * MIRROR - outline(other)).max() < _MIRRORED * limb.length

    waiting, found = list(limbs), []
    while waiting:
        limb = waiting.pop(0)
        found.append((limb, twin := next((other for other in waiting if mirrors(limb, other)), None)))
        waiting = [other for other in waiting if other is not twin]
    return found
