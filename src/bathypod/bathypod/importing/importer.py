"""Poses a URDF's robot, ballasts it if it must, and finds a stride on which it walks."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path

import numpy as np

from bathypod.base.errors import InputError
from bathypod.base.records import Array
from bathypod.importing.balance import Balance, balance
from bathypod.importing.ballast import AFLOAT, BALLASTED_GRIPS, add_ballast, grip
from bathypod.importing.draft import Draft
from bathypod.importing.facing import find_axes
from bathypod.importing.limbs import NAME_THE_AXES, Limb, find_legs
from bathypod.importing.lying import lying_pose
from bathypod.importing.room import lack_of_room
from bathypod.importing.scaling import written
from bathypod.importing.stance import standing_poses
from bathypod.importing.walking import Attempt, make_walk, with_gait_measured
from bathypod.loop.envelope import CREEPS
from bathypod.robot.description import Robot
from bathypod.settings.gait import GAITS
from bathypod.settings.model import URDF_SUFFIXES
from bathypod.settings.world import WaterSettings

_MAX_POSES, _POSES_IF_SLOW = 4, 3
_SEARCH = 72
"""Poses times joints. A robot with many joints is slow to simulate, and tries fewer poses."""
_FAIR_PACE = 0.22
_ROOMS = (1.0, 0.4)
"""Shares of the usual room to step. The second is for legs that have no pose with the first."""


@dataclass(frozen=True)
class Imported(Attempt):
    bare: Balance | None = None
    """Without the importer's ballast, if it added any."""
    ballast_link: str | None = None
    notes: tuple[str, ...] = ()
    """What was mended in the URDF, or left out of it."""


def import_robot(
    urdf: Path,
    overrides: Sequence[str] = (),
    on_walk: Callable[[], None] = lambda: None,
    say: Callable[[str], None] = lambda _: None,
) -> Imported:
    """The first attempt that walks well, or else the best.

    `on_walk` is called at each simulated walk. `say` is given each note on the URDF, and each stage.
    """
    say(f"reading {urdf.name}")
    draft = _first_draft(urdf, overrides)
    robot, notes = draft.build(), []
    for note in robot.skeleton.notes:
        say(f"note: {note}")
    _check(robot)
    if "axes" not in draft.document and (axes := find_axes(robot)) != ("x", "z"):
        draft = draft.adding(axes=dict(zip(("forward", "up"), axes, strict=True)))
        notes.append(
            f"it was TURNED, as its {axes[0]} seems to point forward and its {axes[1]} up. "
            f"If not, {NAME_THE_AXES}"
        )
        say(f"note: {notes[0]}")
        robot = draft.build()
    limbs = find_legs(robot)
    draft = draft.adding(feet=[limb.leg.foot for limb in limbs])
    say("finding a standing pose")
    attempts: list[Imported] = []
    for posed, wanted_grip, is_last_resort in _plans(_poses(draft, limbs)):
        if is_last_resort and any(attempt.is_sound for attempt in attempts):
            break
        if (
            any(attempt.pace for attempt in attempts)
            and not is_last_resort
            and len(attempts) >= _POSES_IF_SLOW
        ):
            continue
        say(f"trying strides, attempt {len(attempts) + 1}")
        loaded, link = (posed, None) if wanted_grip is None else add_ballast(posed, wanted_grip)
        bare = balance(posed.build()) if link else None
        attempts.append(Imported(**vars(make_walk(loaded, limbs, on_walk)), bare=bare, ballast_link=link))
        if attempts[-1].pace > _FAIR_PACE:
            break
    best = max(attempts, key=lambda attempt: attempt.pace)
    draft = best.draft
    for name in () if best.failure else GAITS[len(limbs)]:
        if name != best.robot.settings.gait.name:
            say(f"trying the {name}")
            draft = with_gait_measured(draft, best.robot, name, on_walk)[0]
    if best.creeps:
        notes.append(CREEPS)
        say(f"note: {CREEPS}")
    if "lie" not in draft.document and not best.failure:
        draft = draft.adding(lie=_written_pose(robot, limbs, lying_pose(best.robot, limbs)))
    return replace(best, draft=draft, robot=draft.build(), notes=(*robot.skeleton.notes, *notes))


def _written_pose(robot: Robot, limbs: list[Limb], pose: Array) -> dict[str, str]:
    """The legs' angles. Rounding takes none past its stop."""
    limits = robot.skeleton.joints
    rounded = np.clip(
        pose.round(3), np.ceil(1000 * limits["lower"]) / 1000, np.floor(1000 * limits["upper"]) / 1000
    )
    return {
        robot.joint_names[joint]: written(rounded[joint], digits=4) for limb in limbs for joint in limb.joints
    }


def _first_draft(urdf: Path, overrides: Sequence[str]) -> Draft:
    if urdf.suffix.lower() not in URDF_SUFFIXES:
        raise InputError(f"{urdf}: expected a URDF or xacro file, whose name ends in .urdf or .xacro")
    draft = Draft(urdf, overrides, {"water": {"density": written(WaterSettings().density, "kg/m^3", 6)}})
    # Links were weighed in the robot's own water, unless the user says otherwise.
    links, water = draft.document.get("links"), draft.document["water"]
    if isinstance(links, dict) and isinstance(water, dict):
        weighed = [name for name, link in links.items() if isinstance(link, dict) and "wet_weight" in link]
        draft = draft.adding(links={name: {"weighed_in": water["density"]} for name in weighed})
    return draft


def _check(robot: Robot) -> None:
    source = robot.settings.source
    if not robot.mass:
        raise InputError(f"{source}: no link has a mass; give each an <inertial>")
    if not robot.skeleton.shapes:
        raise InputError(f"{source}: no link has a <collision> shape for the water to act on")
    if not robot.settings.gravity:
        raise robot.settings.error("gravity", "nothing walks without it")


def _poses(draft: Draft, limbs: list[Limb]) -> Iterator[Draft]:
    """Those that leave room to step, or only the user's if there is one. There is at least one."""
    drawn = draft.build()
    if any(drawn.joint_names[joint] in drawn.settings.stand for limb in limbs for joint in limb.joints):
        yield draft
        return
    problems = [lack_of_room(drawn)]
    if problems[0] is None:  # Its author drew it standing.
        yield draft
    posed = balance(replace(drawn, stand=next(standing_poses(drawn, limbs), drawn.stand)))
    shift = 0.0 if grip(drawn) < AFLOAT else posed.moment[0] / posed.wet_weight
    for room in _ROOMS:
        for pose in standing_poses(drawn, limbs, shift):
            problems.append(lack_of_room(replace(drawn, stand=pose), room))
            if problems[-1] is None:
                yield draft.adding(stand=_written_pose(drawn, limbs, pose))
        if None in problems:
            return
    raise InputError(
        f"{draft.urdf}: no standing pose was found: {problems[:2][-1]}. Check the joints' axes and limits, "
        f"or give a pose with --set stand.JOINT=ANGLE. If its x is not forward and its z up, {NAME_THE_AXES}"
    )


def _plans(poses: Iterator[Draft]) -> Iterator[tuple[Draft, float | None, bool]]:
    """Poses, with the grip to ballast each to, and whether that is more ballast than it needs to sink."""
    first = next(poses)
    robot = first.build()
    floats = grip(robot) < AFLOAT
    grips: list[float | None] = [wanted for wanted in BALLASTED_GRIPS if grip(robot) < 0.7 * wanted]
    for name, link in robot.settings.links.items():
        if link.ballast:  # The user's own.
            if robot.wet_weight <= 0:
                raise robot.settings.error(
                    f"links.{name}.ballast", f"the robot still floats, at {robot.wet_weight:.3g} N; add more"
                )
            floats, grips = False, []
    usual = grips.pop(0) if floats else None
    for draft in islice(chain([first], poses), min(_MAX_POSES, max(_SEARCH // len(robot.joint_names), 1))):
        yield draft, usual, False
    for wanted in grips:
        yield first, wanted, True
