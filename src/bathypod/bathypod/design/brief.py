"""Works out what a design is for, by walking the robot on its motors with a guess at the parts that it will carry."""

import math
from collections.abc import Container, Mapping
from dataclasses import dataclass, replace

from bathypod.control.gait.generator import GaitGenerator
from bathypod.design.budget import trimmed
from bathypod.design.mission import (
    Case,
    amount,
    endless,
    in_case,
    mission_changes,
    with_defaults,
)
from bathypod.design.needs import HEADROOM, holds_its_course
from bathypod.design.supply import choose_fluid, store_changes
from bathypod.importing.scaling import ground_stiffness
from bathypod.robot.description import Robot, build_robot
from bathypod.settings.design import Mission
from bathypod.settings.model import Settings
from bathypod.settings.muscles import MuscleType
from bathypod.trials.envelope import (
    measure_gait,
)
from bathypod.trials.runner import Runner
from bathypod.trials.variants import (
    Changes,
    variant,
    written,
)

_WEIGHTS = 1.0, 1.3, 1.7, 2.2, 3.0, 4.0, 5.5, 8.0
"""The wet weights that are tried against the current and the waves, as multiples of the least."""
_SPRINGS = {"k_pz": "N/m", "k_dz": "N*s/m", "k_px": "N/m", "k_dx": "N*s/m"}
_LOW_LIFT, _HIGH_LIFT, _LIFT_PER_STEP, _LEAST_TEMPO = 0.1, 0.15, 3.0, 0.7
"""Each step takes air, so the feet are lifted by only the first share of the hips' height, or up to the second to
clear the third times the mission's ledge. The tempo falls to as little as the last share."""


@dataclass(frozen=True)
class Brief:
    """What a design is for. Values whose keys are `kept` are not changed."""

    settings: Settings
    """Those of the robot on motors, at its mission's depth and with its fluid chosen."""
    mission: Mission
    speed: float
    kept: Container[str]
    types: Mapping[str, MuscleType]
    base: Changes
    """What every draft has: the legs' chains, the lying pose and the stride."""
    wet_weight: float
    """What it is to weigh in water, with its tank empty and no payload."""
    flow: float
    """The mean flow that it is expected to take."""

    def in_its_world(self) -> Robot:
        """Return the bare robot on its mission's slope, with the current and the waves against it."""
        case = Case("uphill", 0, 1.0, is_full=True, is_loaded=False)
        return in_case(build_robot(self.settings), self.mission, case, self.speed, 0).robot

    def stand_in(self) -> Robot:
        """Return the robot on motors that are as stiff as its load calls for, with a guess at its parts."""
        settings, motors = self.settings, self.settings.motors
        assert motors
        loaded = self.wet_weight + settings.gravity * amount(self.mission, "payload")
        load = max(loaded / build_robot(settings).wet_weight, 1.0)
        changes = self.base | {
            "motors.stiffness": load * motors.stiffness,
            "motors.damping": load * motors.damping,
        }
        return variant(settings, self.equipped(changes))

    def equipped(self, changes: Changes) -> Changes:
        """Add the tank or the pump, the parts' masses and the trim.

        A ground that the importer scaled to the robot's weight is scaled again, since it would else be a bog.
        """
        settings, robot = self.settings, build_robot(self.settings)
        changes = changes | store_changes(settings, self.flow, amount(self.mission, "endurance"))
        heavier = self.wet_weight / robot.wet_weight
        if heavier > 1.01 and math.isclose(settings.seabed.k_pz, ground_stiffness(robot), rel_tol=0.1):
            springs = {key: unit for key, unit in _SPRINGS.items() if f"seabed.{key}" not in self.kept}
            changes |= {
                f"seabed.{key}": written(heavier * getattr(settings.seabed, key), unit)
                for key, unit in springs.items()
            }
        return trimmed(settings, changes, self.wet_weight)


def write_brief(
    robot: Robot,
    base: Changes,
    speed: float,
    kept: Container[str],
    types: Mapping[str, MuscleType],
    runner: Runner,
    lightness: float = 1.0,
) -> tuple[Brief, Changes, str]:
    """Return a robot's brief, the changes that gave its settings, and why it has its fluid.

    Its wet weight is the least that holds its course, but no less than the share `lightness` of its own.
    """
    mission, settings, tried = with_defaults(robot), robot.settings, []
    world = _depth(settings, mission) | mission_changes(mission)
    robot, given = variant(settings, world), settings.design.budget.wet_weight
    is_fixed = given or not (settings.water.density and (mission.current or amount(mission, "waves")))
    least = lightness * robot.wet_weight
    for weight in [given or least] if is_fixed else [each * least for each in _WEIGHTS]:
        supply = choose_fluid(robot, mission, weight)
        changes = world | {"valves.fluid": supply.fluid}
        brief = Brief(
            settings.overridden(changes=changes), mission, speed, kept, types, base, weight, supply.flow
        )
        tried.append((brief, changes, supply.reason))
        if is_fixed or holds_its_course(brief.stand_in(), mission, speed, runner):
            break
    else:
        tried.append(tried[0])  # Weight is not what it lacks, and the trials on muscles will say what is.
    brief, changes, reason = tried[-1]
    return replace(brief, base=base | _stride(brief, runner)), changes, reason


def at_its_depth(robot: Robot) -> Robot:
    """Return a finished design at the depth of its mission, which its user may have changed."""
    settings, depth = robot.settings, robot.settings.design.mission.depth
    if depth is None or math.isclose(depth, max(settings.start_depth, 0.0), rel_tol=0.01):
        return robot
    return variant(settings, _depth(settings, settings.design.mission))


def _depth(settings: Settings, mission: Mission) -> Changes:
    """Put the robot at its mission's depth, on which its supply, its housings and its foam depend."""
    deeper = amount(mission, "depth") - max(settings.start_depth, 0.0)
    if deeper and settings.seabed.height_map:
        problem = f"its survey starts it {settings.start_depth:.3g} m deep; leave out the one or the other"
        raise settings.error("design.mission.depth", problem)
    return {"water.depth": written(settings.water.depth + deeper, "m", 5)} if deeper else {}


def _stride(brief: Brief, runner: Runner) -> Changes:
    """Return longer, slower and lower steps if the robot walks well so, and else its own."""
    robot, name = brief.stand_in(), brief.settings.gait.name
    gait, pattern = GaitGenerator(robot), brief.settings.gait.pattern(name)
    own, top = {f"gait.{name}.tempo": pattern.tempo, f"gait.{name}.lift": pattern.lift}, gait.envelope.item(0)
    slower = max(min(HEADROOM * brief.speed / top, 1.0), _LEAST_TEMPO)
    clearing = min(_LIFT_PER_STEP * amount(brief.mission, "step") / gait.height, _HIGH_LIFT)
    wanted = round(slower * pattern.tempo, 2), round(max(min(pattern.lift, _LOW_LIFT), clearing), 2)
    stride = {key: own[key] if key in brief.kept else value for key, value in zip(own, wanted, strict=True)}
    limits = measure_gait(endless(variant(robot.settings, stride)), name, runner)
    walks_well = limits.envelope.get("turn") and limits.envelope["forward"] >= min(
        1.15 * brief.speed, 0.9 * top
    )
    return stride | limits.changes(name) if walks_well else own
