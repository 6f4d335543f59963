"""The muscles of one leg, pair by pair from the foot inwards, and their mirror image on the other side.

Each joint gets one pair. A pair that also crosses the joint before acts on the way that its link points, whatever
the link between does. So the needs are put in those terms, and each pair is then placed alone.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise, product
from typing import Any

import numpy as np

from bathypod.base.quantities import ATMOSPHERE
from bathypod.base.records import Array, from_rows, from_settings, stacked, zeros
from bathypod.design.catalogue import hose_bore
from bathypod.design.clearance import body_shapes, bracket_length, placed_shapes
from bathypod.design.needs import Needs
from bathypod.design.placement import Limits, Neighbour, Pair, Pose, Problem, Size, place_pair, rest_length
from bathypod.importing.limbs import Limb
from bathypod.importing.room import depths_below
from bathypod.muscle.laws import Muscle, muscle_record
from bathypod.robot.description import Robot
from bathypod.robot.kinematics import body_frames, point_on
from bathypod.robot.routing import build_routes
from bathypod.settings.design import JointDesign
from bathypod.settings.muscles import MuscleType
from bathypod.sim.contact import contact_points
from bathypod.stability.statics import Statics

_BRACKET, _RESERVE = 0.15, 1.5
_RISING_POSES = 5
_SPARE_TRAVEL, _SPARE_LYING = 0.17, 0.04
"""Radians between a stop and where the joint walks, or lies."""
_FLOOR, _BEST, _LYING_BEST = 0.3, 0.7, 0.5
"""The margins that a leg should have, and must be able to reach, as shares of what its load takes away."""
_AUTHORITY = 0.3
"""The share of its leg's largest torque that any joint must have each way, against what the walks did not show."""
_GIVE = 0.4
"""Radians. A leg that no load softens must still be stiff enough to give this little under its largest torque."""
_MIRRORED = 0.03
_MIRROR = np.array([1.0, -1.0, 1.0])


@dataclass(frozen=True)
class Placed:
    """A pair, and the joints that it crosses."""

    joints: tuple[int, ...]
    types: tuple[str, str]
    pair: Pair
    bracket: float


@dataclass(frozen=True)
class LegPlan:
    """A leg's needs. The `robot` has a chain for the leg, with its load."""

    robot: Robot
    limb: Limb
    twin: Limb | None
    needs: Needs
    types: Mapping[str, MuscleType]
    rules: Mapping[int, JointDesign]
    plenty: float
    """How many times the usual spare torque and stiffness it is to have."""

    @property
    def stops(self) -> Array:
        """The least and the most angle of each of its joints, as two rows."""
        robot, joints = self.robot, self.limb.joints
        walked, limits = np.vstack([self.needs.angles, robot.stand])[:, joints], robot.skeleton.joints[joints]
        lower = np.minimum(walked.min(axis=0) - _SPARE_TRAVEL, robot.lie[joints] - _SPARE_LYING)
        upper = np.maximum(walked.max(axis=0) + _SPARE_TRAVEL, robot.lie[joints] + _SPARE_LYING)
        own = np.array([name in robot.settings.stops for name in np.array(robot.joint_names)[joints]])
        widest = np.array([limits["lower"], limits["upper"]])
        return np.where(own, widest, np.clip([lower, upper], *widest))

    def spans(self) -> Iterator[list[tuple[int, ...]]]:
        """Each way in which its pairs may cross its joints."""
        joints, frames = self.limb.joints, body_frames(self.robot.skeleton.bodies, self.robot.stand)
        choices: list[list[tuple[int, ...]]] = [[(joints[0],)]]
        for before, joint in pairwise(joints):
            is_parallel = abs(frames["spin"][before + 1] @ frames["spin"][joint + 1]) > 0.99
            wish = self.rules[joint].two_joints if is_parallel else False
            choices.append([span for span in ((joint,), (before, joint)) if wish in (None, len(span) == 2)])
        return (list(spans) for spans in product(*choices))


def mirror_twins(robot: Robot, limbs: Sequence[Limb]) -> list[tuple[Limb, Limb | None]]:
    """Each leg that needs a layout of its own, with the one that mirrors it, if one does."""
    frames, middle = body_frames(robot.skeleton.bodies, robot.stand), _middle(limbs)

    def outline(limb: Limb) -> Array:
        places = [
            *frames["position"][np.add(limb.joints, 1)],
            point_on(frames[limb.leg.body], limb.leg.centre),
        ]
        return np.array(places) - (0.0, middle, 0.0)

    waiting, found = list(limbs), []
    while waiting:
        limb = waiting.pop(0)
        alike = (other for other in waiting if len(other.joints) == len(limb.joints))
        twin = next(
            (
                other
                for other in alike
                if np.abs(outline(limb) * _MIRROR - outline(other)).max() < _MIRRORED * limb.length
            ),
            None,
        )
        waiting = [other for other in waiting if other is not twin]
        found.append((limb, twin))
    return found


def lay_out(
    plan: LegPlan, spans: Sequence[tuple[int, ...]], others: Sequence[Placed], effort: int
) -> list[Placed]:
    """Its pairs keep clear of the `others`. It tries up to `effort` times for each."""
    robot, joints = plan.robot, plan.limb.joints
    spins = body_frames(robot.skeleton.bodies, robot.stand)["spin"][1:]
    # The pairs' own coordinates are this matrix times the joints' angles.
    coordinates = np.eye(len(joints))
    for row, span in enumerate(spans):
        coordinates[row, row - 1] += np.sign(spins[span[0]] @ spins[span[-1]]) * (len(span) - 1)
    angles, torques, softening = _demands(plan, np.linalg.inv(coordinates).astype(float))
    placed: list[Placed] = []
    for row, span in reversed(list(enumerate(spans))):
        rules, sense = plan.rules[span[-1]], coordinates[row, row - 1] * (len(span) - 1)
        names = list(rules.muscles)
        problem = _problem(plan, span, sense, angles, torques, softening, row, [*others, *placed])
        boxes, pairs = _boxes(plan, span, problem.limits["bracket"].item()), []
        for seed in range(effort):
            pairs.append(place_pair(problem, boxes, seed))
            if not pairs[-1].short.any():
                break
        pair = min(pairs, key=lambda each: each.cost)
        types = names[pair.kinds[0]], names[pair.kinds[1]]
        placed.append(Placed(span, types, pair, rules.bracket or _BRACKET * plan.limb.length))
    return placed[::-1]


def _demands(plan: LegPlan, to_joints: Array) -> tuple[Array, Array, Array]:
    """The poses of walking and of rising; and each pair's torque there, and the stiffness that the load takes from it.

    With that much from each pair alone, the leg's Hessian is diagonally dominant, and so positive.
    """
    robot, joints, chain = plan.robot, plan.limb.joints, plan.robot.chains[plan.limb.leg.foot]
    rising = np.linspace(robot.stand, robot.lie, _RISING_POSES)
    angles = np.tile(robot.stand, (len(plan.needs.angles) + len(rising), 1))
    angles[:, joints] = np.vstack([plan.needs.angles, rising])[:, joints]
    statics = [Statics(robot, chain, pose) for pose in angles]
    # It stands as its chain is loaded, but all its legs raise it together.
    together = 1.2 / len(robot.legs) / (chain.loads["lift"].sum() / robot.wet_weight)
    shares = np.r_[np.ones(len(angles) - len(rising) + 1), np.full(len(rising) - 1, together)][:, None]
    torques = np.vstack(
        [plan.needs.torques[:, joints], [each.passive_gradient for each in statics[-len(rising) :]]]
    )
    hessians = to_joints.T @ np.array([each.passive_hessian for each in statics]) @ to_joints
    own = np.diagonal(hessians, axis1=1, axis2=2)
    return angles, shares * torques @ to_joints, np.abs(hessians).sum(axis=2) - np.abs(own) - own


def _problem(
    plan: LegPlan,
    span: tuple[int, ...],
    sense: float,
    angles: Array,
    torques: Array,
    softening: Array,
    row: int,
    others: Sequence[Placed],
) -> Problem:
    robot, skeleton, rules, length = plan.robot, plan.robot.skeleton, plan.rules[span[-1]], plan.limb.length
    working, every = len(angles), np.vstack([angles, _range_poses(plan, span)])
    load = max(softening[-_RISING_POSES].max(), np.abs(torques).max() / _GIVE)
    poses = zeros(Pose, len(every))
    poses["works"][:working], poses["torque"][:working], poses["ground"] = True, torques[:, row], -np.inf
    poses["stiffness"][:working] = softening[:, row] + plan.plenty * load * np.where(
        np.arange(working) <= working - _RISING_POSES, _BEST, _LYING_BEST
    )
    poses["usual_stiffness"][:working] = softening[:, row] + _FLOOR * load
    standing, lying = working - _RISING_POSES, working - 1
    for index, pose in ((standing, robot.stand), (lying, robot.lie)):
        poses["ground"][index] = -depths_below(robot, contact_points(robot), pose).max()
    extremes = [
        pick(angles[:standing, joint]) for joint in plan.limb.joints for pick in (np.argmin, np.argmax)
    ]
    ends = working + np.array([0, len(every) - working - 1])
    tight = np.unique([*extremes, standing, standing + 2, lying, *(ends if len(span) == 1 else ())])

    frames, shapes = stacked(body_frames(skeleton.bodies, pose) for pose in every), body_shapes(skeleton)
    solid = np.flatnonzero(shapes["half"].any(axis=1))
    neighbours = [
        [
            (
                point_on(frames[pose][_bodies(robot, each.joints)[0]], start),
                point_on(frames[pose][each.joints[-1] + 1], end),
                radius,
            )
            for each in others
            for (start, end), radius in zip(each.pair.anchors, 0.8 * each.pair.radii, strict=True)
        ]
        for pose in tight
    ]
    kinds, hose = [plan.types[name] for name in rules.muscles], robot.settings.valves.hose
    bores = [hose.bore if "bore" in hose.model_fields_set else hose_bore(kind.diameter) for kind in kinds]
    columns = np.full(len(robot.stand), -1)
    columns[list(span)] = range(len(span))
    least_arm, most_arm = rules.moment_arm or (0.0, np.inf)
    shortest, longest = rules.cut_length or (0.0, np.inf)
    middle = (plan.limb.hip[1] + plan.twin.hip[1]) / 2 if plan.twin else 0.0
    limits = from_settings(
        Limits,
        robot.settings.controller,
        first=0,
        last=len(span) - 1,
        sense=sense,
        stride=plan.needs.stride,
        reserve=1.01
        * max(rules.reserve or 0.0, (plan.plenty if rules.reserve else _RESERVE * plan.plenty**0.5)),
        authority=plan.plenty * _AUTHORITY * np.abs(torques).max(),
        bracket=0.99 * (rules.bracket or _BRACKET * length),
        least_arm=1.01 * least_arm,
        most_arm=0.99 * most_arm,
        shortest=1.01 * shortest,
        longest=0.99 * longest,
        side=np.sign(plan.limb.hip[1] - middle) if plan.twin else 0.0,
        middle=middle,
        ambient=ATMOSPHERE + robot.settings.seabed_pressure,
        scales=(np.abs(torques).max(), load, 0.15 * length),
    )
    return Problem(
        limits,
        poses,
        frames,
        tight,
        shapes,
        stacked(placed_shapes(skeleton, every[pose])[solid] for pose in tight),
        stacked(from_rows(Neighbour, rows) for rows in neighbours),
        from_rows(Muscle, [muscle_record(kind, 1.0) for kind in kinds]),
        from_rows(
            Size,
            [
                (kind.diameter, np.pi / 4 * bore**2 * hose.length)
                for kind, bore in zip(kinds, bores, strict=True)
            ],
        ),
        build_routes(skeleton, [[(body, np.zeros(3)) for body in _bodies(robot, span)]] * 2),
        columns,
    )


def _range_poses(plan: LegPlan, span: Sequence[int], count: int = 5) -> Array:
    """A grid from stop to stop of these joints."""
    stops = plan.stops[:, [plan.limb.joints.index(joint) for joint in span]]
    grid = list(product(*np.linspace(stops[0], stops[1], count if len(span) == 1 else (count + 1) // 2).T))
    poses = np.tile(plan.robot.stand, (len(grid), 1))
    poses[:, list(span)] = grid
    return poses


def _bodies(robot: Robot, span: Sequence[int]) -> tuple[int, int]:
    return int(robot.skeleton.bodies["parent"][span[0] + 1]), span[-1] + 1


def _boxes(plan: LegPlan, span: Sequence[int], bracket: float) -> Array:
    """In which each anchor is looked for: around its body's shapes, and within the leg's length of the joint."""
    shapes, bodies, boxes = body_shapes(plan.robot.skeleton), plan.robot.skeleton.bodies, []
    for body, joint in zip(
        _bodies(plan.robot, span), (bodies["position"][span[0] + 1], np.zeros(3)), strict=True
    ):
        own = shapes[shapes["body"] == body]
        reach = np.einsum("nij,nj->ni", np.abs(own["rotation"]), own["half"]) + bracket
        box = (own["position"] - reach).min(axis=0), (own["position"] + reach).max(axis=0)
        boxes.append(np.clip(box, joint - plan.limb.length, joint + plan.limb.length))
    return np.array(boxes)


def _middle(limbs: Sequence[Limb]) -> float:
    return float(np.mean([limb.hip[1] for limb in limbs]))


def described(plan: LegPlan, layout: Sequence[Placed]) -> tuple[list[dict[str, Any]], dict[str, list[float]]]:
    """The `muscles` and the `stops` of the leg and of its twin, as a file has them."""
    robot, limb, muscles = plan.robot, plan.limb, []
    stops: dict[str, list[float]] = {}
    frames = body_frames(robot.skeleton.bodies, robot.stand)
    for leg in filter(None, (limb, plan.twin)):
        own = dict(zip(limb.joints, leg.joints, strict=True))
        mirror = _MIRROR if leg is plan.twin else np.ones(3)
        senses = np.sign(
            (
                frames["spin"][np.add(limb.joints, 1)]
                * mirror
                * mirror[1]
                * frames["spin"][np.add(leg.joints, 1)]
            ).sum(axis=1)
        )

        def as_own(angles: Array, leg: Limb = leg, senses: Array = senses) -> Array:
            return robot.stand[leg.joints] + senses * (angles - robot.stand[limb.joints])

        limits = robot.skeleton.joints[leg.joints]
        ends = np.sort([*as_own(plan.stops), robot.lie[leg.joints]], axis=0)[[0, -1]]
        ends = np.clip(np.round(ends + np.array([[-5e-4], [5e-4]]), 3), limits["lower"], limits["upper"])
        stops |= {
            robot.joint_names[joint]: pair.tolist() for joint, pair in zip(leg.joints, ends.T, strict=True)
        }
        for each in layout:
            span = [own[joint] for joint in each.joints]
            posed = _range_poses(plan, each.joints, 17)
            posed[:, leg.joints] = as_own(posed[:, limb.joints])
            posed_frames = [body_frames(robot.skeleton.bodies, pose) for pose in posed]
            for side, (anchors, kind) in enumerate(zip(each.pair.anchors, each.types, strict=True)):
                points = []
                for body, twin_body, anchor in zip(
                    _bodies(robot, each.joints), _bodies(robot, span), anchors, strict=True
                ):
                    place = leg.hip + (point_on(frames[body], anchor) - limb.hip) * mirror
                    points.append(
                        (twin_body, (place - frames["position"][twin_body]) @ frames["rotation"][twin_body])
                    )
                longest = max(
                    np.linalg.norm(np.diff([point_on(at[body], point) for body, point in points], axis=0))
                    for at in posed_frames
                )
                rises = (side == 0) == (senses[limb.joints.index(each.joints[-1])] > 0)
                muscles.append(
                    {
                        "name": f"{robot.joint_names[span[-1]][:70]}_{'plus' if rises else 'minus'}",
                        "type": kind,
                        "rest_length": f"{1e3 * rest_length(float(longest), plan.types[kind].max_stretch):.1f} mm",
                        "path": [_link_point(robot, body, point) for body, point in points],
                    }
                )
    return muscles, stops


def _link_point(robot: Robot, body: int, point: Array) -> dict[str, Any]:
    """On the link of that body which is nearest."""
    skeleton, shapes = robot.skeleton, body_shapes(robot.skeleton)
    distances = {
        shape.link: bracket_length(shapes[[index]], body, tuple(point))
        for index, shape in enumerate(skeleton.shapes)
    }
    links = [name for name, link in skeleton.links.items() if link.body == body]
    name = min(links, key=lambda name: distances.get(name, np.inf))
    at = (point - skeleton.links[name].position) @ skeleton.links[name].rotation
    return {"link": name, "at": [round(float(part), 4) + 0.0 for part in at]}
