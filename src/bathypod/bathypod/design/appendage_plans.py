"""What the muscles of a neck, a tail, an arm or a rig must do, and the floor that its guard is to keep."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bathypod.base.records import Array
from bathypod.base.results import log
from bathypod.base.vectors import norm
from bathypod.control.muscles.controller import MuscleController
from bathypod.design.appendages import SPARE_TRAVEL, Appendage, find_appendages
from bathypod.design.catalogue import usable_types
from bathypod.design.layout import lay_out
from bathypod.design.plans import Plan
from bathypod.design.remedies import MisfitError
from bathypod.loop.problems import STEADY_TILT
from bathypod.robot.chains import Chain
from bathypod.robot.description import Robot
from bathypod.sea.waves import wavelength
from bathypod.settings.model import Settings
from bathypod.settings.overrides import ABSENT
from bathypod.stability.statics import Statics
from bathypod.trials.runner import Runner
from bathypod.trials.variants import Changes, variant, written

_NARROWING = 1.0, 0.6, 0.3
"""The shares of a default range that are tried, each from another seed."""
_FIRST_OVERSIZE = 1.1
"""The first layout knows nothing of its muscles' own weight, and so has this much to spare."""
_GIVE, _MODEL_ERROR = 0.15, 0.1
"""The tip load, and an error of the second share in the muscles' strength, may bend a joint by the first in radians.

The controller's integral takes up no more than 0.2 rad.
"""
_TORQUE_MARGIN, _OVER_FLOOR = 1.0, 2.0
"""It must be able to reach a margin of this many times its steady torque, and its stiffness is this over its floor."""
_OVER_USUAL = 1.25
"""The controller holds a chain at a share of its best margin, so that must be this many times the stiffness."""
_PRETENSION = 0.15
"""Steps shake a neck by up to 0.1 rad, faster than its valves follow. With less, its muscles then go slack."""
_CYCLE, _RANDOM_POSES = 8, 24
_BRACKET, _SHORTEST = 0.35, 0.15
"""A bracket may be this share of an appendage's length, or of so many metres, since fittings do not shrink with it."""


@dataclass(frozen=True)
class Demand:
    """What one appendage's pairs must give, in each of some poses."""

    appendage: Appendage
    angles: Array
    torques: Array
    hessians: Array
    floor: float
    stiffness: float

    def plan(self, robot: Robot, oversize: float) -> Plan:
        """Return the plan for a robot on which its joints are free."""
        joints, limits = self.appendage.joints, robot.skeleton.joints[self.appendage.joints]
        stops = self.appendage.ranges + np.array([[-SPARE_TRAVEL], [SPARE_TRAVEL]])
        stops = np.sort([*stops.clip(limits["lower"], limits["upper"]), robot.lie[joints]], axis=0)[[0, -1]]
        length, margins = _reaches(robot, self.appendage).max(), np.full(len(self.angles), self.stiffness)
        needs = self.angles, self.torques, self.hessians, _OVER_USUAL * oversize * margins, self.stiffness
        return Plan(
            robot,
            joints,
            None,
            max(length, _SHORTEST),
            stops,
            *needs,
            _CYCLE,
            oversize,
            bracket_share=_BRACKET,
        )


@dataclass(frozen=True)
class AppendageDesign:
    """What is settled of the joints outside the legs, before their muscles are laid out with all the others."""

    changes: Changes
    """Their chains, floors, ranges and loads, and the stops of those that are locked."""
    demands: list[Demand]
    notes: list[str]

    def plans(self, robot: Robot, oversize: float = 1.0) -> list[Plan]:
        """Return a plan for each appendage."""
        return [demand.plan(robot, oversize) for demand in self.demands]


def design_appendages(
    robot: Robot, in_legs: Sequence[int] = (), speed: float = 0.0, runner: Runner | None = None
) -> AppendageDesign:
    """Settle each appendage of a robot that has no muscles, by laying it out alone. Every other joint is locked.

    A walker goes at `speed`. If nothing fits a range that was not stated, that is narrowed,
    and at last a walker's appendage is locked.
    """
    settings, changes, demands, notes = robot.settings, Changes(), list[Demand](), list[str]()
    for whole in find_appendages(robot):
        log.info(f"placing the muscles of '{whole.name}'")
        demand, shortfall = _settled(robot, whole, *_surroundings(settings, speed), runner)
        if not demand:
            rules = [settings.design.of(robot.joint_names[joint]) for joint in whole.joints]
            if settings.fixed_base or any((each.range, each.tip_load) != (None, None) for each in rules):
                raise MisfitError(f"None fit '{whole.name}'. {shortfall}")
            notes.append(f"No muscles fit '{whole.name}'. {shortfall}")
            continue
        notes += (
            [f"'{whole.name}' has less than its usual range. For all of it: {shortfall}"] if shortfall else []
        )
        demands.append(demand)
        changes |= _described(robot, demand) | _pretension(settings)
    moving = {*in_legs, *(joint for demand in demands for joint in demand.appendage.joints)}
    locked = {
        name: robot.stand.item(joint) for joint, name in enumerate(robot.joint_names) if joint not in moving
    }
    changes |= {f"stops.{name}": [angle, angle] for name, angle in locked.items()}
    changes |= {f"lie.{name}": angle for name, angle in locked.items() if name in settings.lie}
    notes += [f"These joints are locked: {', '.join(locked)}."] if locked else []
    return AppendageDesign(changes, demands, notes)


def _surroundings(settings: Settings, speed: float) -> tuple[float, float]:
    """Return the most speed of the water past the robot, and the most that it leans. Waves are Airy's, at the bed."""
    waves, flow = settings.water.waves, speed + math.hypot(*settings.water.current)
    if waves.height and waves.period:
        decay = math.sinh(min(math.tau * settings.start_depth / wavelength(settings), 50))
        flow += math.pi * waves.height / waves.period / decay
    return flow, 0.0 if settings.fixed_base else STEADY_TILT + abs(settings.seabed.slope)


def _pretension(settings: Settings) -> Changes:
    is_given = settings.controller.holding_pretension or settings.controller.pretension
    return {} if settings.fixed_base or is_given else {"controller.holding_pretension": _PRETENSION}


def _settled(
    robot: Robot, whole: Appendage, flow: float, tilt: float, runner: Runner | None
) -> tuple[Demand | None, str]:
    """Return the demand of the widest range that muscles fit, with their own weight; and what the whole range lacks."""
    settings, shortfall = robot.settings, ""
    alone = {"motors": ABSENT, "controller.chains": ABSENT, "valves": {"fluid": settings.valves.fluid}}
    alone |= _pretension(settings)
    alone["chains"] = {whole.name: _chain_entry(robot, whole)}
    bare = variant(settings, alone)
    for seed, share in enumerate(_NARROWING):
        first = _demand(bare, appendage := whole.narrowed(robot, share), flow, tilt, 0.0)
        layout = lay_out([first.plan(bare, _FIRST_OVERSIZE)], usable_types(settings), seed, runner)
        if layout.changes:
            weighed = variant(settings, alone | layout.changes | {"controller.guard": False})
            (group,) = MuscleController(weighed).groups
            return _demand(
                weighed, appendage, flow, tilt, group.floor
            ), "" if whole.is_stated.all() else shortfall
        shortfall = shortfall or layout.shortfall
    return None, shortfall


def _chain_entry(robot: Robot, appendage: Appendage) -> dict[str, object]:
    """Return its chain as a file has it, with the loads of the user's chains that hold its joints."""
    names, given = (
        [robot.joint_names[joint] for joint in appendage.joints],
        robot.settings.document.get("chains"),
    )
    own = [name for name, chain in robot.settings.chains.items() if set(chain.joints) & set(names)]
    loads = [load for name in own for load in given[name].get("loads") or ()] if given else []
    return {"joints": names} | ({"loads": loads} if loads else {})


def _described(robot: Robot, demand: Demand) -> Changes:
    """Return an appendage's chain, its floor unless the file gives one, and what it is designed for."""
    appendage, name = demand.appendage, demand.appendage.name
    changes = Changes({f"chains.{name}": _chain_entry(robot, appendage)})
    if not getattr(robot.settings.controller.chains.get(name), "floor", None):
        changes[f"controller.chains.{name}.floor"] = written(demand.floor, "N*m/rad")
    for joint, ends in zip(appendage.joints, appendage.ranges.T.tolist(), strict=True):
        if not robot.settings.design.of(robot.joint_names[joint]).range:
            changes[f"design.joints.{robot.joint_names[joint]}.range"] = ends
    if all(robot.settings.design.of(robot.joint_names[joint]).tip_load is None for joint in appendage.joints):
        changes[f"design.joints.{robot.joint_names[appendage.joints[-1]]}.tip_load"] = written(
            appendage.tip_load, "N"
        )
    return changes


def _demand(robot: Robot, appendage: Appendage, flow: float, tilt: float, usual_floor: float) -> Demand:
    """Load its tip each way in many poses, after one cycle from end to end with no load.

    The floor is the guard's usual one, plus the most stiffness that the tip load can take away. Its Hessian has no
    entry over the force times the reach of the outer of the two joints.
    """
    chain, count, reaches = robot.chains[appendage.name], len(appendage.joints), _reaches(robot, appendage)
    force = appendage.tip_load + _sway(robot, chain, flow, tilt) / reaches.max()
    cycle = np.sin(np.linspace(0, math.tau, _CYCLE, endpoint=False)).round(9)[:, None] * np.ones(count)
    rows = [(appendage.pose(robot, ways), np.zeros(count)) for ways in cycle]
    for ways in (
        *appendage.shapes,
        *np.random.default_rng(0).uniform(-1.5, 1.5, (_RANDOM_POSES, count)).clip(-1, 1),
    ):
        pose, tip, direction = appendage.pull(robot, ways)
        rows += [(pose, way * force * appendage.levers(robot, pose)[:, tip] @ direction) for way in (1, -1)]
    angles, pulled = (np.array(each) for each in zip(*rows, strict=True))
    statics = [Statics(robot, chain, pose) for pose in angles]
    steady = np.array([each.passive_gradient for each in statics])
    given = getattr(robot.settings.controller.chains.get(chain.name), "floor", None)
    floor = given or usual_floor + force * np.linalg.norm(np.minimum.outer(reaches, reaches), 2)
    unknown = force * reaches.max() + _MODEL_ERROR * np.abs(steady).max()
    stiffness = max(unknown / _GIVE, _TORQUE_MARGIN * np.abs(steady).max(), _OVER_FLOOR * floor)
    hessians = np.array([each.passive_hessian for each in statics])
    return Demand(appendage, angles, steady - pulled, hessians, float(floor), float(stiffness))


def _reaches(robot: Robot, appendage: Appendage) -> Array:
    """Return the length from each joint to the furthest tip, along the links."""
    bodies, reaches = robot.skeleton.bodies, np.zeros(len(robot.skeleton.bodies))
    reaches[[tip.body for tip in appendage.tips]] = [norm(tip.point) for tip in appendage.tips]
    for body in range(len(bodies) - 1, 0, -1):
        parent = bodies["parent"][body]
        reaches[parent] = max(reaches[parent], reaches[body] + norm(bodies["position"][body]))
    return reaches[np.add(appendage.joints, 1)]


def _sway(robot: Robot, chain: Chain, flow: float, tilt: float) -> float:
    """Bound the moment about its first joint of the water's drag, and of its links' weights as its root leans."""
    frames, moved = Statics(robot, chain, robot.stand).frames, np.asarray(chain.moves.any(axis=1))
    hulls, lifts = robot.hulls[moved[robot.hulls["body"]]], np.zeros((len(moved), 3))

    def levers(points: Any) -> Array:
        own = frames[points["body"]]
        places = own["position"] + np.einsum("nij,nj->ni", own["rotation"], points["position"])
        return places - frames["position"][chain.joints[0] + 1]

    np.add.at(lifts, chain.weights["body"], chain.weights["lift"][:, None] * levers(chain.weights))
    drag = flow**2 * hulls["drag"].max(axis=1) @ np.linalg.norm(levers(hulls), axis=1)
    return float(drag + math.sin(tilt) * np.linalg.norm(lifts, axis=1).sum())
