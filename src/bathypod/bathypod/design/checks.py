"""Refuses at once the keys under `design` that a search would stumble on only after minutes."""

import numpy as np

from bathypod.base.errors import InputError, suggest
from bathypod.control.gait.leg_tables import leg_tables
from bathypod.design.budget import lightened_links
from bathypod.design.catalogue import usable_types
from bathypod.design.mission import amount
from bathypod.robot.description import Robot
from bathypod.robot.names import find_joint
from bathypod.sea.waves import wave_table
from bathypod.settings.model import Settings
from bathypod.settings.overrides import ABSENT
from bathypod.trials.variants import variant

_HEAVIEST = 3
"""A payload of over this many times the robot's mass is a slip of the pen. Designs carry under half of that mass."""


def check_design(robot: Robot) -> None:
    """Refuse what cannot be designed for. The robot may be a bare URDF's, which has no legs yet."""
    settings, types = robot.settings, usable_types(robot.settings)
    for name in settings.design.joints:
        find_joint(settings, robot.skeleton, f"design.joints.{name}", name)
    sections = {f"design.joints.{name}": rules for name, rules in settings.design.joints.items()}
    for key, rules in ({"design": settings.design} | sections).items():
        if kind := next((kind for kind in rules.muscles if kind not in types), None):
            problem = f"there is no muscle type '{kind}'; {suggest(kind, types)}"
            raise settings.error(f"{key}.muscles", problem)
    if settings.design.budget.taken_out:
        links = lightened_links(settings, robot)
        try:
            variant(settings, {"links": links})
        except InputError as error:
            problem = str(error).removeprefix(f"{settings.source}: ")
            raise settings.error("design.budget.taken_out", problem) from None
    if (payload := amount(settings.design.mission, "payload")) > _HEAVIEST * robot.mass:
        problem = (
            f"{payload:g} kg is over {_HEAVIEST} times the robot's own mass; a bare number is in SI units"
        )
        raise settings.error("design.mission.payload", problem)
    if step := settings.design.mission.step:
        corners = np.vstack(
            [shape.bounds for shape in robot.skeleton.placed_shapes(robot.stand)] or [np.zeros(3)]
        )
        if 0 < (leg_tables(robot).height if robot.legs else np.linalg.norm(np.ptp(corners, axis=0))) < step:
            problem = f"{step:g} m is higher than the robot's hips; a bare number is in SI units"
            raise settings.error("design.mission.step", problem)


def check_sea(settings: Settings) -> None:
    """Refuse a mission's flow where there is no water, and waves that would break at its depth."""
    mission = settings.design.mission
    for key in () if settings.water.density else ("current", "waves"):
        if amount(mission, key):
            raise settings.error(f"design.mission.{key}", "there is no water, since water.density is 0")
    if mission.waves and mission.waves.height:
        sea = {
            "seabed.height_map": ABSENT,
            "water.depth": max(settings.start_depth, 0.0) if mission.depth is None else mission.depth,
            "water.current": [amount(mission, "current"), 0.0, 0.0],
            "water.waves": mission.waves.model_dump(exclude_defaults=True),
        }
        try:
            wave_table(settings.overridden(changes=sea))
        except InputError as error:
            raise InputError(str(error).replace("water.waves", "design.mission.waves")) from None
