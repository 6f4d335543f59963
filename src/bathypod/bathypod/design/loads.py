"""The loads on a robot's anchors, eyelets, pulleys and bearings, from which people size them.

Each is the greatest over all poses within the stops. A muscle's tension T grows by the capstan equation at each
eyelet, and a point of its path takes T_out u_out - T_in u_in. A bearing takes every strand that crosses its joint, and
all that acts on the links beyond. Those are added by their sizes, so the sum bounds any mix of pressures.
"""

from dataclasses import dataclass, field
from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np

from bathypod.base.compiled import inlined, kernel
from bathypod.base.records import Array, Indices, Mask, Records
from bathypod.base.vectors import ZERO, add_scaled, cross, dot, matrix, norm, scale, store, subtract, unrotate
from bathypod.design.appendages import stated_appendages
from bathypod.muscle.laws import Muscle, tension
from bathypod.robot.chains import weight_loads
from bathypod.robot.description import Robot
from bathypod.robot.friction import capstan_ratio
from bathypod.robot.kinematics import Body, Frame, body_frames, place_bodies
from bathypod.robot.musculature import muscle_entries
from bathypod.robot.routing import Course, Routes, Segment, muscle_length, place_segment
from bathypod.sim.series import Series

EXPLANATION = (
    "Size parts from the limit load, with a safety factor of your own. It is that of the worst pose within the stops, "
    "with muscles 10 % stronger than their law, at the highest of the gate's limit, a relief valve's setting and the "
    "file's supply. The rated load is that of the same poses at the rated pressure. The working load is the greatest "
    "in the simulated run, and is for fatigue and wear. None counts a blow, or a stop's own force on its bearing."
)

_STRONGEST = 1.1
_FOOTFALL = 2.0
"""A foot bears the robot's whole weight in air, or this many times its weight in water if that is more."""
_SAMPLES, _LEVELS, _WINDOWS = 512, 9, (2, 2, 1 / 2, 1 / 8, 1 / 32)
"""The search starts from random poses. It then sweeps each joint in levels, over each share of its range in turn."""
_UNFOUND = 1.01
"""A bearing's load has several peaks, and the search may end on one that is up to this much lower than the highest."""
_OF_A_RUN, _THINNING = ("angle", "muscle_force", "foot_force"), 4
_NEAR = 8
"""A bearing's own sweeps take only the joints within this many places of it. Its muscles' sweeps take the rest."""
_WAYS = np.array([way for way in product((-1, 0, 1), repeat=3) if any(way)])


@dataclass(frozen=True, kw_only=True)
class Pull:
    """The force of one muscle on an anchor, an eyelet or a pulley, in N. `EXPLANATION` tells the loads apart."""

    load: float
    """The limit load."""
    direction: tuple[float, ...]
    """The way that the limit load acts on the link, in the link's frame."""
    spread: float
    """The angle by which the force swings away from that, as the joints move."""
    swing: Array = field(repr=False, compare=False)
    """(26, 3): the forces that reach furthest in 26 directions of the body's frame, in that frame, or zero."""
    rated_load: float
    working_load: float | None


@dataclass(frozen=True)
class Bearing:
    """The loads on a joint, in N and N m. The first four are limit loads."""

    joint: str
    radial: float
    """The force across its axis."""
    axial: float
    moment: float
    """The moment that tilts its axis, about the joint's origin."""
    torque: float
    """The moment about its axis, which a stop must bear."""
    rated_radial: float
    working_radial: float | None


class _Rig(NamedTuple):
    bodies: Records[Body]
    muscles: Records[Muscle]
    routes: Routes
    frames: Records[Frame]
    pressures: Array
    """Of each muscle, as its braid feels it."""


class _Greatest(NamedTuple):
    forces: Array
    """(points, 3): on each point of each path, in its body's frame."""
    spreads: Array
    swings: Array
    joints: Array
    """(joints, 4): the muscles' share of the limit loads of a `Bearing`."""


def limit_pressures(robot: Robot) -> Array:
    """Return the pressure that each muscle's channel can reach. A valve that sticks open lets in the supply's."""
    settings, valves, ratings = robot.settings, robot.valves, robot.muscles.max_pressures
    supply = valves.fillable if settings.valves.supply else 0.0
    reliefs = valves.specs["water"]["relief"][: len(ratings)]
    return np.maximum(np.maximum(settings.safety.overpressure * ratings, reliefs), supply)


def working_run(*runs: Series) -> Series:
    """Return what the working loads need of these runs: each force's peak, and some of the ticks between."""
    parts = []
    for run in runs:
        rows = np.hstack([run.group(name) for name in _OF_A_RUN])
        parts.append(rows[np.union1d(rows.argmax(axis=0), np.arange(0, len(rows), _THINNING))])
    return Series({name: runs[0].groups[name] for name in _OF_A_RUN}, np.vstack(parts))


def find_pulls(robot: Robot, run: Series | None = None) -> list[list[Pull]]:
    """Return the loads on each point of each muscle's path. The working ones are those of the `run`."""
    (limit, rated), pulls = _searched(robot), list[list[Pull]]()
    working = np.linalg.norm(_in_run(robot, run)[0], axis=2).max(axis=0).tolist() if run else None
    rows = iter(range(len(limit.forces)))
    for _, muscle in muscle_entries(robot.settings):
        pulls.append([])
        for point, row in zip(muscle.path, rows, strict=False):
            force = limit.forces[row] @ robot.skeleton.links[point.link].rotation
            pull = Pull(
                load=norm(force),
                direction=tuple((force / (norm(force) or 1.0)).tolist()),
                spread=limit.spreads.item(row),
                swing=limit.swings[row],
                rated_load=norm(rated.forces[row]),
                working_load=working[row] if working else None,
            )
            pulls[-1].append(pull)
    return pulls


def find_bearings(robot: Robot, run: Series | None = None) -> list[Bearing]:
    """Return the loads on each joint. The working ones are those of the `run`."""
    (limit, rated), dry = _searched(robot), robot.settings.gravity * robot.mass
    force, moment = _outside_loads(robot, max(dry, _FOOTFALL * robot.wet_weight)).T
    springs, travel = robot.springs, np.abs(joint_ranges(robot) - robot.springs["rest_angle"]).max(axis=0)
    limits = limit.joints + np.c_[force, force, moment, moment + springs["stiffness"] * travel]
    working: list[float | None] = [None] * len(limits)
    if run:
        outside = _outside_loads(robot, run.group("foot_force").max(initial=0.0))
        working = (_in_run(robot, run)[1][:, :, 0].max(axis=0) + outside[:, 0]).tolist()
    return list(
        map(Bearing, robot.joint_names, *limits.T.tolist(), (rated.joints[:, 0] + force).tolist(), working)
    )


def _outside_loads(robot: Robot, on_a_foot: float) -> Array:
    """Bound the force and the moment on each joint from the weights, feet and loads beyond it, in any direction."""
    bodies, found = robot.skeleton.bodies, np.zeros((len(robot.skeleton.bodies), 2))
    loads = [(leg.body, norm(leg.centre) + leg.radius, on_a_foot) for leg in robot.legs]
    for appendage in stated_appendages(robot):
        loads += [(tip.body, norm(tip.point), appendage.tip_load) for tip in appendage.tips]
    weights = weight_loads(robot.settings, robot.skeleton, robot.hulls)
    for given in (weights, *(chain.loads for chain in robot.chains.values())):
        loads += [(at["body"], norm(at["position"]), norm(at["force"]) + abs(at["lift"])) for at in given]
    for body, reach, size in loads:
        found[body] += size, size * reach
    slides = np.r_[0.0, np.abs(joint_ranges(robot)).max(axis=0)] * bodies["prismatic"]
    for body in range(len(bodies) - 1, 0, -1):
        force, moment = found[body]
        found[bodies["parent"][body]] += (
            force,
            moment + force * (norm(bodies["position"][body]) + slides[body]),
        )
    return found[1:]


def joint_ranges(robot: Robot) -> Array:
    """Return each joint's least and most angle, as two rows. One with no stops goes half a turn each way."""
    ends = np.array([robot.skeleton.joints[end] for end in ("lower", "upper")])
    return np.where(np.abs(ends) < 100, ends, robot.stand + np.array([[-np.pi], [np.pi]]))


def _rig(robot: Robot, strength: float, pressures: Array) -> _Rig:
    muscles, bodies = robot.muscles.records.copy(), robot.skeleton.bodies
    muscles["strength"] *= strength
    felt = pressures[muscles["channel"]] * (1 + muscles["hysteresis"])
    return _Rig(bodies, muscles, robot.muscles.routes, body_frames(bodies, robot.stand), felt)


def _in_run(robot: Robot, run: Series) -> tuple[Array, Array]:
    rig = _rig(robot, 1.0, robot.muscles.max_pressures)
    return _loads_at(rig, run.group("angle"), run.group("muscle_force"))


@lru_cache(maxsize=2)
def _searched(robot: Robot) -> tuple[_Greatest, _Greatest]:
    """Return the limit loads and the rated ones."""
    strongest = max(_STRONGEST, robot.settings.sim.muscle_strength)
    rigs = _rig(robot, strongest, limit_pressures(robot)), _rig(robot, 1.0, robot.muscles.max_pressures)
    return _search(robot, rigs[0]), _search(robot, rigs[1])


def _search(robot: Robot, rig: _Rig) -> _Greatest:
    """Find each load's worst pose by coordinate ascent. Every pose that is tried counts for all the loads."""
    (lower, upper), depends = joint_ranges(robot), _dependence(robot)
    shares = np.random.default_rng(0).uniform(-0.5, 1.5, (_SAMPLES, len(lower))).clip(0, 1)
    samples = np.vstack([robot.stand, lower, upper, lower + shares * (upper - lower)])
    best, worst_poses = np.full(len(depends), -1.0), np.zeros((len(depends), len(lower)))

    def attempt(poses: Array) -> None:
        forces, joints = _loads_at(rig, poses)
        sizes = np.c_[np.sqrt(np.einsum("ijk,ijk->ij", forces, forces)), joints.reshape(len(poses), -1)]
        is_worse = sizes.max(axis=0) > best
        worst_poses[is_worse], best[is_worse] = (
            poses[sizes.argmax(axis=0)[is_worse]],
            sizes.max(axis=0)[is_worse],
        )

    attempt(samples)
    for window in _WINDOWS:
        for joint in np.flatnonzero(depends.any(axis=0) & (lower < upper)):
            steps = window * (upper - lower)[joint] * np.linspace(-0.5, 0.5, _LEVELS)
            poses = (starts := np.unique(worst_poses[depends[:, joint]], axis=0)).repeat(_LEVELS, axis=0)
            poses[:, joint] = (starts[:, [joint]] + steps).clip(lower[joint], upper[joint]).ravel()
            attempt(poses)
    count = len(best) - 4 * len(lower)
    swung = _loads_at(rig, np.vstack([worst_poses[:count], samples]))[0]
    forces = swung[range(count), range(count)]
    angles = np.arctan2(np.linalg.norm(np.cross(swung, forces), axis=2), (swung * forces).sum(axis=2) + 1e-9)
    swung = np.vstack([swung, np.zeros((1, count, 3))])
    swings = swung[(swung @ _WAYS.T).argmax(axis=0), np.arange(count)[:, None]]
    return _Greatest(forces, angles.max(axis=0), swings, _UNFOUND * best[count:].reshape(-1, 4))


def _dependence(robot: Robot) -> Mask:
    """Say which joints to sweep for each point of each path, and then for the four loads of each bearing."""
    places: Indices = np.arange(len(robot.stand))
    crosses = np.array([np.isin(places, joints) for joints in robot.muscles.crossed], bool).reshape(
        -1, len(places)
    )
    shared = (crosses.T @ crosses) & (np.abs(places - places[:, None]) <= _NEAR)
    counts = [len(muscle.path) for _, muscle in muscle_entries(robot.settings)]
    return np.vstack([crosses.repeat(counts, axis=0), shared.repeat(4, axis=0)])


def _loads_at(rig: _Rig, poses: Array, tensions: Array | None = None) -> tuple[Array, Array]:
    """Return the fields `forces` and `joints` of `_Greatest` for each pose, at these tensions or else the rig's."""
    points = (
        len(rig.muscles)
        + len(rig.routes.segments)
        + np.count_nonzero(rig.routes.segments["pulley"]["radius"])
    )
    forces, joints = np.zeros((len(poses), points, 3)), np.zeros((len(poses), len(rig.bodies) - 1, 5))
    given = np.zeros((0, 0)) if tensions is None else np.array(tensions, order="C")
    _pull(rig, np.array(poses, order="C"), given, forces, joints)
    joints[:, :, 3] = joints[:, :, 3:].max(axis=2)
    return forces, joints[:, :, :4]


@kernel
def _pull(rig: _Rig, poses: Array, tensions: Array, forces: Array, joints: Array) -> None:
    """Follow each muscle's tension along its path, in each pose."""
    frames, routes = rig.frames, rig.routes
    for pose in range(len(poses)):
        place_bodies(rig.bodies, poses[pose], frames)
        point = 0
        for index, muscle in enumerate(rig.muscles):
            pull = tension(muscle, muscle_length(muscle, routes, frames), rig.pressures[index])[0]
            pull, arriving, body = tensions[pose, index] if len(tensions) else pull, ZERO, 0
            for segment in routes.segments[muscle["first_segment"] : muscle["end_segment"]]:
                course, behind = place_segment(segment, frames), scale(-pull, arriving)
                pull *= capstan_ratio(segment["friction"], arriving, course.leaving)
                axes = matrix(frames[segment["start_body"]]["rotation"])
                store(forces[pose, point], unrotate(axes, add_scaled(behind, pull, course.leaving)))
                point += 1
                if segment["pulley"]["radius"]:
                    axes = matrix(frames[segment["pulley"]["body"]]["rotation"])
                    turn = subtract(course.arriving, course.leaving)
                    store(forces[pose, point], unrotate(axes, scale(pull, turn)))
                    point += 1
                _load_joints(rig, segment, course, pull, joints[pose])
                arriving, body = course.arriving, segment["end_body"]
            store(forces[pose, point], unrotate(matrix(frames[body]["rotation"]), scale(-pull, arriving)))
            point += 1


@inlined
def _load_joints(rig: _Rig, segment: Segment, course: Course, pull: float, joints: Array) -> None:
    """Add a segment's radial and axial force, its moment, and its torque one way or the other, to each joint's."""
    for index in range(segment["first_crossing"], segment["end_crossing"]):
        crossing = rig.routes.crossings[index]
        point, direction = course[:2] if index < segment["pulley_crossing"] else course[2:4]
        frame, loads = rig.frames[crossing["joint"] + 1], joints[crossing["joint"]]
        axis = frame["slide"] if rig.bodies[crossing["joint"] + 1]["prismatic"] else frame["spin"]
        force = scale(-crossing["sign"] * pull, direction)
        moment = cross(subtract(point, frame["position"]), force)
        loads[0] += norm(cross(axis, force))
        loads[1] += abs(dot(axis, force))
        loads[2] += norm(cross(axis, moment))
        loads[3 if dot(axis, moment) > 0 else 4] += abs(dot(axis, moment))
