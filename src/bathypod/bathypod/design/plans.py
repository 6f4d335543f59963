"""What the muscles of each limb must do, and the task that follows for each of its pairs.

Each joint gets one pair. A pair that also crosses the joint before acts on the way that its link points, whatever
the link between does. So the needs are put in those terms, and each pair is then placed alone.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise, product
from typing import Any

import numpy as np
from scipy.stats import qmc

from bathypod.base.quantities import ATMOSPHERE
from bathypod.base.records import Array, Records, from_rows, from_values, stacked, zeros
from bathypod.design import sizes
from bathypod.design.brackets import bracket_size
from bathypod.design.catalogue import cut_range, hose_bore, is_generic, usual_muscles
from bathypod.design.clearance import Piece, as_obstacles, body_boxes
from bathypod.design.pair_task import (
    BEFORE,
    IDLER,
    INNER,
    OUTER,
    SHEAVE,
    STRAIGHT,
    STUD_LENGTHS,
    PairLimits,
    PairTask,
    Pose,
    Size,
)
from bathypod.design.placement import Pair, Way
from bathypod.design.surfaces import added_links, true_surfaces
from bathypod.muscle.laws import muscle_record
from bathypod.robot.description import Robot
from bathypod.robot.kinematics import Frame, body_frames
from bathypod.robot.routing import Routes, Waypoint, build_routes
from bathypod.settings.design import JointDesign
from bathypod.settings.muscles import MuscleType

MIRROR = np.array([1.0, -1.0, 1.0])
_BRACKET, _SAFETY_FACTOR = 0.2, 1.5
"""The defaults of `design.bracket`, as a share of a limb's length, and of `design.reserve`."""
_LENGTH_SCALE = 0.15
"""A shortfall in a length is measured against this share of a limb's."""
_FURTHEST = 1.5
"""An anchor is within so many of a limb's lengths from its joint."""
_WIDEST = 0.2
"""The greatest moment arm that is tried first, as a share of a limb's length."""
_GAP = 0.006
"""The water that is left between any two things, as a share of the longest limb."""
_AUTHORITY = 0.3
"""The share of its limb's largest torque that any joint must have each way, against what the walks did not show."""
_GENERIC = math.log(2.5)
"""The cost of a type that was never measured. A measured one that takes more than this times its air does not fit."""
_LOADS = 1.35, 2.2
"""The limit loads of an anchor and of a pulley, over a muscle's peak force. A valve that sticks lets the supply in."""
_MASS, _LEAST_MASS = 20.0, 1.0
"""The cost of studs and fittings that weigh as much as the robot, which is taken to weigh at least so many kg."""
_RANGE_POSES, _STRIDE_POSES = 512, 8
_MOST_ENUMERATED = 4
"""A leg with more joints than this, or any other limb, has pairs across two only where `two_joints` asks for them."""

Span = tuple[int, ...]
"""The one or two joints that a pair crosses."""
Kind = tuple[str, float]
"""A type of muscle and a cut length."""


@dataclass(frozen=True, eq=False)
class Plan:
    """What the muscles of one leg, neck, tail or arm must do."""

    robot: Robot
    joints: list[int]
    """From the root outwards."""
    twin: list[int] | None
    """The joints that mirror them, and get the same muscles."""
    length: float
    stops: Array
    """The least and the most angle of each of its joints, as two rows."""
    angles: Array
    """Each row is a pose of the whole robot in which it works."""
    torques: Array
    """By pose and joint, what the muscles must give."""
    hessians: Array
    """By pose, that of the potential energy of its loads."""
    margins: Array
    """By pose, the margin against buckling that it must be able to reach."""
    floor: float
    """The margin that it usually holds."""
    stride: int
    """The first so many poses are one cycle, whose air is to be least."""
    oversize: float = 1.0
    """How many times the usual spare torque it is to have."""
    walks: bool = False
    grounds: Mapping[int, float] = field(default_factory=dict)
    """The height of the ground in the root link's frame, for the poses in which it is near."""
    bracket_share: float = _BRACKET
    """The longest bracket over its length, where `design.bracket` gives none."""

    def rules(self, joint: int) -> JointDesign:
        names, twin = self.robot.joint_names, (self.twin or self.joints)[self.joints.index(joint)]
        return self.robot.settings.design.of(names[joint], names[twin])

    def bracket(self, joint: int) -> float:
        """Return the longest bracket that a joint's pair may have."""
        return self.rules(joint).bracket or self.bracket_share * self.length

    def conceding(self, oversize: float, bracket_share: float) -> "Plan":
        """Return the plan with brackets of at least this share, and for a leg with this `oversize`."""
        oversize, share = oversize if self.walks else self.oversize, max(bracket_share, self.bracket_share)
        margins = self.margins * (oversize / self.oversize)
        return replace(self, margins=margins, oversize=oversize, bracket_share=share)

    def spans(self) -> Iterator[list[Span]]:
        """Yield each way in which its pairs may cross its joints, the simplest first."""
        choices: list[list[Span]] = [[(self.joints[0],)]]
        for before, joint in pairwise(self.joints):
            wish = self.rules(joint).two_joints if self.sense((before, joint)) else False
            wish = wish if self.walks and len(self.joints) <= _MOST_ENUMERATED else bool(wish)
            choices.append([span for span in ((joint,), (before, joint)) if wish in (None, len(span) == 2)])
        return (list(spans) for spans in product(*choices))

    def sense(self, span: Span) -> float:
        """Return 1 or -1 if a span is of two parallel joints, by whether they turn the same way, and else 0."""
        spins = body_frames(self.robot.skeleton.bodies, self.robot.stand)["spin"][1:]
        cosine = spins[span[0]] @ spins[span[-1]]
        is_next = self.robot.skeleton.bodies["parent"][span[-1] + 1] == span[0] + 1
        return float(np.sign(cosine)) if is_next and abs(cosine) > 0.99 else 0.0

    @property
    def twin_senses(self) -> Array:
        """For each joint, 1 if its twin mirrors it at a larger angle, and else -1."""
        spins = body_frames(self.robot.skeleton.bodies, self.robot.stand)["spin"][1:]
        return np.sign(-(spins[self.joints] * MIRROR * spins[self.twin or self.joints]).sum(axis=1))

    def copies(self, span: Span) -> list[Span]:
        """Return a span, and its twin if it has one."""
        return [span, tuple(self.twin[self.joints.index(joint)] for joint in span)] if self.twin else [span]


def softening(hessians: Array) -> Array:
    """Return the stiffness that each coordinate needs for these to be diagonally dominant, and so positive."""
    own = np.diagonal(hessians, axis1=-2, axis2=-1)
    return np.abs(hessians).sum(axis=-1) - np.abs(own) - own


class Room:
    """The poses in which all of a robot's muscles are tried, and the links that they must clear.

    The plans' working poses come first. In the rest each limb is somewhere in its range, and often on a stop.
    """

    def __init__(self, plans: Sequence[Plan], types: Mapping[str, MuscleType]) -> None:
        self.robot, self.types = plans[0].robot, types
        robot, skeleton = self.robot, self.robot.skeleton
        self.stops = np.array([robot.stand, robot.stand])
        """The least and the most angle of every joint, rounded outwards to what a file has."""
        spread = np.clip(1.4 * qmc.Sobol(len(robot.stand), seed=0).random(_RANGE_POSES) - 0.2, 0.0, 1.0)
        for plan in plans:
            self.stops[:, plan.joints] = plan.stops
            corners = list(product((0.0, 1.0), repeat=min(len(plan.joints), 6)))
            spread[: len(corners), plan.joints] = np.tile(corners, len(plan.joints))[:, : len(plan.joints)]
            if twin := plan.twin:
                mirrored = robot.stand[twin] + plan.twin_senses * (plan.stops - robot.stand[plan.joints])
                self.stops[:, twin] = np.sort([*mirrored, robot.lie[twin]], axis=0)[[0, -1]]
                spread[:, twin] = 0.5 + plan.twin_senses * (spread[:, plan.joints] - 0.5)
        outwards = np.array([[-5e-4], [5e-4]]) * (self.stops[0] < self.stops[1])
        self.stops = np.clip(
            np.round(self.stops + outwards, 3), skeleton.joints["lower"], skeleton.joints["upper"]
        )
        working = np.vstack([robot.stand, *(plan.angles for plan in plans)])
        working, rows = np.unique(np.clip(working, *self.stops), axis=0, return_inverse=True)
        ends = np.cumsum([1, *(len(plan.angles) for plan in plans)])
        self._stand = rows[0]
        self._rows = {plan.joints[0]: own for plan, own in zip(plans, np.split(rows, ends)[1:], strict=False)}
        self._angles = np.vstack([working, self.stops[0] + spread * np.ptp(self.stops, axis=0)])
        self._frames = stacked(body_frames(skeleton.bodies, pose) for pose in self._angles)
        self._poses = zeros(Pose, len(self._angles))
        self._poses["is_apart"][len(working) :], self._poses["ground"] = True, -np.inf
        for plan in plans:
            self._poses["ground"][self._rows[plan.joints[0]][list(plan.grounds)]] = list(
                plan.grounds.values()
            )
        self._links = as_obstacles(skeleton, _GAP * max(plan.length for plan in plans))
        self._holds, self._boxes = true_surfaces(skeleton, added_links(robot)), body_boxes(skeleton)

    def _bodies(self, span: Span) -> list[int]:
        """Return the inner and the outer body of a span, and the one before those; or for the root, itself."""
        parents = self.robot.skeleton.bodies["parent"]
        return [inner := int(parents[span[0] + 1]), span[-1] + 1, int(parents[inner]) if inner else 0]

    def _routings(self, plan: Plan, span: Span) -> list[tuple[int, int]]:
        """Return each guide and home that a pair may have."""
        found, inner = [(STRAIGHT, INNER), (STRAIGHT, OUTER)], self._bodies(span)[INNER]
        if not plan.rules(span[-1]).pulleys:
            return found
        found += [(SHEAVE, INNER), (IDLER, INNER), (IDLER, OUTER)]
        if len(span) == 1:
            found.append((SHEAVE, OUTER))
            # A joint that must hold a pose would stick in an eyelet's friction, and stop its whole chain's integral.
            if plan.walks and inner and not self.robot.skeleton.bodies["prismatic"][inner]:
                found += [(STRAIGHT, BEFORE), *([(SHEAVE, BEFORE)] if plan.sense((inner - 1, *span)) else [])]
        return found

    def ways(
        self,
        plan: Plan,
        spans: Sequence[Span],
        row: int,
        others: Sequence[Pair],
        kind: Kind | None = None,
    ) -> list[Way]:
        """Return each way to route the pair across one of these spans, clear of the `others`.

        It is of any type that its rules allow, unless the `kind` is given.
        """
        span, rules = spans[row], plan.rules(spans[row][-1])
        bracket = 0.99 * plan.bracket(span[-1])
        task = self._task(plan, spans, row, others, bracket)
        routes = {each: self._routes(plan, span, *each) for each in self._routings(plan, span)}
        names = [kind[0]] if kind else rules.muscles or usual_muscles()
        return [
            Way(task._replace(size=size, guide=guide, home=home, routes=routes[guide, home]), name)
            for name in names
            for size in [from_rows(Size, [self._size(name, rules, bracket, kind)])]
            for guide, home in routes
        ]

    def _size(self, name: str, rules: JointDesign, bracket: float, kind: Kind | None) -> tuple[object, ...]:
        """Return the fields of a type's `Size`."""
        own, settings = self.types[name], self.robot.settings
        shortest, longest = cut_range(name, own, rules)
        shortest, longest = (max(shortest, kind[1]), min(longest, kind[1])) if kind else (shortest, longest)
        hose, load = settings.valves.hose, sizes.peak_force(own)
        bore = hose.bore if "bore" in hose.model_fields_set else hose_bore(own.diameter)
        lengths, price = np.linspace(0, bracket, STUD_LENGTHS), _MASS / max(self.robot.mass, _LEAST_MASS)
        studs = [[bracket_size(strands * load, length) for length in lengths] for strands in _LOADS]
        return (
            muscle_record(own, 1.0),
            shortest,
            longest,
            own.diameter,
            max(sizes.swollen_diameter(own), sizes.fitting_diameter(own)) / 2,
            2 * own.fitting_length,
            sizes.tendon_diameter(own),
            np.pi / 4 * bore**2 * hose.length,
            [[stud.diameter / 2 for stud in row] for row in studs],
            [[price * stud.mass for stud in row] for row in studs],
            _GENERIC * is_generic(name, settings) + 2 * price * own.fitting_mass,
        )

    def _routes(self, plan: Plan, span: Span, guide: int, home: int) -> Routes:
        """Return the segment of each muscle of a pair and of its twin, with their points still to be placed."""
        paths, home = [], home % BEFORE
        for bodies in map(self._bodies, plan.copies(span)):
            start, end = (Waypoint(bodies[each], np.zeros(3)) for each in (home, 1 - home))
            pulley = (end if guide == SHEAVE else start)._replace(radius=1.0)
            paths += [[start, pulley, end] if guide else [start, end]] * 2
        routes = build_routes(self.robot.skeleton, paths)
        routes.segments["pulley"]["middle_sweep"] = np.pi
        return routes

    def _task(
        self, plan: Plan, spans: Sequence[Span], row: int, others: Sequence[Pair], bracket: float
    ) -> PairTask:
        """Return what all ways to route a pair have in common."""
        span, rows, poses = spans[row], self._rows[plan.joints[0]], self._poses.copy()
        # The pairs' own coordinates are the inverse of this matrix times the joints' angles.
        to_joints = np.linalg.inv(np.eye(len(spans)) + np.diag([plan.sense(each) for each in spans[1:]], -1))
        torques, lost = plan.torques @ to_joints, softening(to_joints.T @ plan.hessians @ to_joints)[:, row]
        poses["angle"] = self._angles[:, span[-1]] + plan.sense(span) * self._angles[:, span[0]]
        poses["works"][rows], poses["torque"][rows] = True, torques[:, row]
        poses["stiffness"][rows], poses["usual_stiffness"][rows] = lost + plan.margins, lost + plan.floor
        # It starts with the ends of its range, and the working poses that ask the most.
        apart, corners = np.flatnonzero(poses["is_apart"]), product(*self.stops[:, span].T)
        ends = [apart[np.abs(self._angles[apart][:, span] - each).sum(axis=1).argmin()] for each in corners]
        asked = np.c_[torques[:, row], lost + plan.margins, plan.angles[:, span]]
        stride = np.array(list(dict.fromkeys(rows[: plan.stride : max(plan.stride // _STRIDE_POSES, 1)])))
        loaded = np.setdiff1d([*ends, *rows[asked.argmin(axis=0)], *rows[asked.argmax(axis=0)]], stride)
        tight = np.unique([*ends, self._stand, *rows[list(plan.grounds)]])
        columns = np.full(len(self.robot.stand), -1)
        for copy in plan.copies(span):
            columns[list(copy)] = range(len(span))
        pieces = [zeros(Piece, 0).reshape(len(poses), 0), *(pair.pieces for pair in others)]
        neighbours: Any = np.concatenate(pieces, axis=1, dtype=pieces[0].dtype)
        routes = self._routes(plan, span, STRAIGHT, INNER)
        feeds = routes.segments.copy()
        feeds["end_body"], feeds["start_body"] = np.repeat(
            [self._bodies(each)[::2] for each in plan.copies(span)], 2, axis=0
        ).T
        return PairTask(
            limits=self._limits(plan, span, np.abs(torques).max(), bracket),
            poses=poses,
            frames=self._frames,
            links=self._links,
            holds=self._holds,
            neighbours=neighbours,
            mirrors=self._mirrors(plan, span),
            columns=columns,
            stride=stride,
            loaded=loaded,
            tight=tight,
            mounted=2,
            size=zeros(Size),
            guide=STRAIGHT,
            home=INNER,
            routes=routes,
            feeds=feeds,
        )

    def _limits(self, plan: Plan, span: Span, torque: float, bracket: float) -> Records[PairLimits]:
        settings, rules, bodies = self.robot.settings, plan.rules(span[-1]), self.robot.skeleton.bodies
        own, twin = (self._bodies(plan.copies(span)[at]) for at in (0, -1))
        factor = max(rules.reserve, plan.oversize) if rules.reserve else _SAFETY_FACTOR * plan.oversize**0.5
        least_arm, most_arm = rules.moment_arm or (0.0, np.inf)
        hips = self._frames[self._stand]["position"][
            [plan.joints[0] + 1, (plan.twin or plan.joints)[0] + 1], 1
        ]
        # An anchor is looked for around its body, and not far from the joint.
        joints = np.array([bodies["position"][span[0] + 1], np.zeros(3), bodies["position"][own[INNER]]])[
            :, None
        ]
        boxes = self._boxes[own] + np.array([[-bracket], [bracket]])
        boxes = np.clip(boxes, joints - _FURTHEST * plan.length, joints + _FURTHEST * plan.length)
        lengths = np.ptp(self._boxes, axis=1).max(axis=1).clip(1e-3, _FURTHEST * plan.length)
        along = lengths[[*own[:2], span[0] + 1]].max()
        return from_values(
            PairLimits,
            last=len(span) - 1,
            sense=plan.sense(span),
            bodies=own,
            axles=bodies["axis"][[own[INNER], twin[INNER]]],
            travels=np.abs(self.stops[:, span[-1]] - self.robot.stand[span[-1]]),
            boxes=np.stack([boxes[:, 0], np.ptp(boxes, axis=1)], axis=1),
            stand=self._stand,
            foot=next(((*leg.centre, leg.radius) for leg in self.robot.legs if leg.body == own[OUTER]), 0.0),
            safety_factor=1.01 * factor,
            authority=plan.oversize * _AUTHORITY * torque,
            bracket=bracket,
            least_arm=1.01 * least_arm,
            most_arm=0.99 * most_arm,
            reaches=(along, along, lengths[own[BEFORE]]),
            widest=max(_WIDEST * plan.length, 2 * least_arm),
            side=np.sign(hips[0] - hips[1]),
            middle=hips.mean(),
            pretension=settings.pretension(walks=plan.walks),
            ambient=settings.valves.bulk_modulus
            if settings.filling_density
            else ATMOSPHERE + settings.seabed_pressure,
            scales=(torque, plan.margins.max(), *np.full(6, _LENGTH_SCALE * plan.length)),
        )

    def _mirrors(self, plan: Plan, span: Span) -> Records[Frame]:
        """Return the reflections from a span's bodies to its twin's, each about the joint that is next to it."""
        frames, mirrors, copies = self._frames[self._stand], zeros(Frame, 3), (span, plan.copies(span)[-1])
        pivots = [[each[0] + 1, each[-1] + 1, self._bodies(each)[INNER]] for each in copies]
        for mirror, bodies, joints in zip(
            mirrors, np.transpose([*map(self._bodies, copies)]), np.transpose(pivots), strict=True
        ):
            (own, theirs), (pivot, image) = frames[bodies], frames["position"][joints]
            mirror["rotation"][:] = theirs["rotation"].T * MIRROR @ own["rotation"]
            mirror["position"][:] = (
                image + MIRROR * (own["position"] - pivot) - theirs["position"]
            ) @ theirs["rotation"]
        return mirrors
