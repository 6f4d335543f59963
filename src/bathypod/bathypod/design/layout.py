"""Lays out the muscles of all a robot's limbs, clear of each other, and from few kinds.

Each pair is first placed with whatever kind suits it. One kind at a time then gives way to another that is in use.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import permutations
from typing import Any, NamedTuple

import numpy as np

from bathypod.base.records import Array
from bathypod.design.pair_task import BEFORE, SHORTFALLS
from bathypod.design.placement import Pair, place_pair
from bathypod.design.plans import Kind, Plan, Room, Span
from bathypod.design.remedies import MisfitError
from bathypod.design.surfaces import added_links, nearest, true_surfaces
from bathypod.robot.description import Robot
from bathypod.robot.routing import Segment
from bathypod.settings.catalogue import catalogue
from bathypod.settings.muscles import MuscleType
from bathypod.trials.runner import Runner
from bathypod.trials.variants import Changes

_SAVING = 0.95
"""Pairs across two joints are taken if they use under this share of the air."""
_NEAR_MISS = 10.0
"""A pair whose penalty is under this is worth another search."""
_ALIKE = math.log(1.4)
"""A pair that starts from another's place is kept if it costs no more than this much over that one."""
_EASINGS, _MERGERS = 2, 2
"""The times that a limb's pairs make way for another, and the ways to do without a kind that are compared."""
_HEADWAY = 0.7
"""They make way again only if their penalty fell to this share."""
_EYELET_FRICTION = 0.08
"""That of a UHMWPE cord in a polished ring. It is our assumption."""
_CONCESSIONS = (0.7, 0.0), (0.5, 0.0), (0.7, 0.35)
"""What a limb is tried with next if nothing fits: a share of a leg's `oversize`, and of its length for a bracket.
Long brackets come last, since they multiply the loads on their mounts."""


class Placed(NamedTuple):
    """A pair across the span in one `row` of its limb's."""

    plan: Plan
    spans: Sequence[Span]
    row: int
    pair: Pair

    @property
    def joints(self) -> Span:
        return self.spans[self.row]


@dataclass(frozen=True)
class Layout:
    placed: list[Placed]
    changes: Changes
    """The `muscles`, `stops` and `muscle_types` of a robot's file, or nothing if it does not fit."""
    shortfall: str = ""
    """What it lacks, if it does not fit."""

    @property
    def error(self) -> MisfitError:
        return MisfitError(self.shortfall, len(_kinds(self.placed)) if _fit(self.placed) else 0)


def lay_out(
    plans: Sequence[Plan],
    types: Mapping[str, MuscleType],
    seed: int = 0,
    runner: Runner | None = None,
    *,
    concedes: bool = False,
) -> Layout:
    """Give every joint of these plans a pair of muscles. The `types` are those of `catalogue.usable_types`.

    If it `concedes`, a limb that nothing fits gets less to spare and then longer brackets, as do those after it.
    """
    search, placed = (
        _Search(Room(plans, types), np.random.default_rng(seed), runner or Runner(1)),
        list[Placed](),
    )
    terms = [(1.0, 0.0), *(_CONCESSIONS if concedes else ())]
    for plan in plans:
        tried = dict[object, list[Placed]]()
        for share, bracket in list(terms):
            easier = plan.conceding(share * plan.oversize, bracket)
            if (key := (easier.oversize, *map(easier.bracket, plan.joints))) not in tried:
                tried[key] = search.limb(easier, placed)
            if _fit(tried[key]):
                break
            del terms[0]
        placed += tried[key]
        if not _fit(placed):
            return Layout(placed, {}, _shortfall(placed))
    return search.finished(placed)


def lay_out_like(
    layout: Layout, plans: Sequence[Plan], types: Mapping[str, MuscleType], runner: Runner
) -> Layout:
    """Carry a layout over to plans that ask a little more of the same limbs. It gives up at the first misfit."""
    search, placed = _Search(Room(plans, types), np.random.default_rng(0), runner), list[Placed]()
    for old, spans, row, pair in sorted(layout.placed, key=lambda each: (not each.plan.walks, -each.row)):
        plan = next(each for each in plans if each.joints == old.joints).conceding(
            old.oversize, old.bracket_share
        )
        starts = (pair, pair.kind), (pair, None), (None, None)
        found = (search.pair(plan, spans, row, placed, *start) for start in starts)
        if not (fitting := next((each for each in found if each.pair.fits), None)):
            return Layout(placed, {})
        placed.append(fitting)
    return search.finished(placed)


def _shortfall(placed: Sequence[Placed]) -> str:
    """Say what the worst pair lacks."""
    worst = max(placed, key=lambda each: (not each.pair.fits, each.pair.cost))
    lacks = [
        f"{1e3 * amount:.3g} mm of {what}" if unit == "m" else f"{amount:.3g} {unit} of {what}"
        for (what, unit), amount in zip(SHORTFALLS, worst.pair.short, strict=True)
        if amount
    ]
    joint = worst.plan.robot.joint_names[worst.joints[-1]]
    return f"The best pair for '{joint}', of {worst.pair.type}, is short of {' and of '.join(lacks)}."


def _fit(placed: Sequence[Placed]) -> bool:
    return all(each.pair.fits for each in placed)


def _kinds(placed: Sequence[Placed]) -> list[Kind]:
    return sorted({each.pair.kind for each in placed})


def _cost(placed: Sequence[Placed]) -> tuple[int, float]:
    """Return the pairs that do not fit, and the logarithm of what all of them cost."""
    costs = [each.pair.cost + math.log(len(each.pair.segments)) for each in placed]
    return sum(not each.pair.fits for each in placed), float(np.logaddexp.reduce(costs))


@dataclass(frozen=True)
class _Search:
    room: Room
    random: np.random.Generator
    runner: Runner
    fitted: dict[object, Pair] = field(default_factory=dict)
    """The last pair that fitted each place in a limb."""

    def pair(
        self,
        plan: Plan,
        spans: Sequence[Span],
        row: int,
        others: Sequence[Placed],
        like: Pair | None = None,
        kind: Kind | None = None,
        unlike: Sequence[Pair] = (),
    ) -> Placed:
        """Place one pair. With one that it is to be `like`, only that one's way is searched, and only near it.

        The routes of those that it is to be `unlike` are left out.
        """
        ways = self.room.ways(plan, spans, row, [each.pair for each in others], kind)
        spent = {(each.guide, each.home) for each in unlike}
        ways = [way for way in ways if (way.task.guide, way.task.home) not in spent] or ways
        if like:
            same = [way for way in ways if (way.task.guide, way.task.home) == (like.guide, like.home)]
            ways = [
                way._replace(start=like.candidate) for way in same if kind or like.type == way.type
            ] or ways
        return Placed(plan, spans, row, place_pair(ways, self.random, self.runner))

    def limb(self, plan: Plan, others: Sequence[Placed]) -> list[Placed]:
        """Return the best pairs for a limb, of those across each choice of its spans."""
        found, is_plain = list[list[Placed]](), others and all(len(each.joints) == 1 for each in others)
        for spans in plan.spans():
            found.append(self._in_turn(plan, spans, range(len(spans) - 1, -1, -1), others, found))
            if is_plain and _fit(found[-1]):
                break  # Pairs across two joints saved the limbs before it nothing.
        # If none fits, the pair that found no room goes first.
        for attempt in sorted(found, key=lambda limb: limb[-1].pair.cost)[:1]:
            if len(attempt) > 1 and attempt[-1].pair.penalty < 3 * _NEAR_MISS and not any(map(_fit, found)):
                first = attempt[-1].row
                rows = [first, *(row for row in reversed(range(len(plan.joints))) if row != first)]
                found.append(self._in_turn(plan, attempt[0].spans, rows, others, found))

        def rank(limb: list[Placed]) -> tuple[int, float]:
            misses, cost = _cost(limb)
            return misses > 0, cost - math.log(_SAVING) * any(len(span) > 1 for span in limb[0].spans)

        return sorted(min(found, key=rank), key=lambda each: each.row)

    def _in_turn(
        self,
        plan: Plan,
        spans: Sequence[Span],
        rows: Sequence[int],
        others: Sequence[Placed],
        tried: Sequence[list[Placed]],
    ) -> list[Placed]:
        """Place a limb's pairs in this order. Each starts from a like one that has fitted, and else afresh.

        It stops at one that does not fit, for which it makes way unless a layout that was `tried` fits.
        """
        limb = list[Placed]()
        for row in rows:
            task, role = (plan, spans, row, [*others, *limb]), (row, len(spans), len(spans[row]), plan.walks)
            like = self.fitted.get(role)
            found = [self.pair(*task, like=like)] if like else []
            if not (like and _fit(found) and found[0].pair.cost < like.cost + _ALIKE):
                found.append(self.pair(*task))
            if not (tried or any(each.pair.fits for each in found)) and found[-1].pair.penalty < _NEAR_MISS:
                # A route that cannot quite fit may have crowded out one that can.
                found.append(self.pair(*task, unlike=[found[-1].pair]))
            limb.append(min(found, key=lambda each: _cost([each])))
            if not _fit(limb) and not any(map(_fit, tried)):
                limb = self._eased(limb, others)
            if not _fit(limb):
                break
            self.fitted[role] = limb[-1].pair
        return limb

    def _eased(self, limb: list[Placed], others: Sequence[Placed]) -> list[Placed]:
        """Let a limb's pairs make way for its last one, by moving each in turn."""
        for _ in range(_EASINGS * (len(limb) > 1)):
            eased = list(limb)
            for index, (plan, spans, row, pair) in enumerate(limb):
                eased[index] = self.pair(
                    plan, spans, row, [*others, *eased[:index], *eased[index + 1 :]], like=pair
                )
            before, after = (sum(each.pair.penalty for each in own) for own in (limb, eased))
            limb = eased
            if _fit(limb) or after > _HEADWAY * before:
                break
        return limb

    def finished(self, placed: list[Placed]) -> Layout:
        """Bring pairs that fit down to as few kinds as are allowed."""
        while (count := len(_kinds(placed))) > self.room.robot.settings.design.kinds:
            if not (fewer := self._with_fewer_kinds(placed)):
                return Layout(placed, {}, f"No muscles of under {count} kinds fit every joint.")
            placed = fewer
        return Layout(placed, _changes(self.room, placed))

    def _with_fewer_kinds(self, placed: list[Placed]) -> list[Placed] | None:
        """Return the cheapest layout that was found without one of these kinds. The likest kinds are tried first."""

        def unlikeness(kinds: tuple[Kind, ...]) -> float:
            (old, was), (new, cut) = ((self.room.types[name].diameter, length) for name, length in kinds)
            growth = math.log(new**2 * cut / (old**2 * was))
            return max(growth, -2 * growth) + abs(math.log(cut / was))

        mergers = sorted(permutations(_kinds(placed), 2), key=unlikeness)
        for is_thorough in (False, True):
            found = list[list[Placed]]()
            for old, new in mergers[: len(placed) if is_thorough else None]:
                found += filter(None, [self._merged(placed, old, new, is_thorough)])
                if len(found) == (1 if is_thorough else _MERGERS):
                    break
            if found:
                return min(found, key=_cost)
        return None

    def _merged(self, placed: list[Placed], old: Kind, new: Kind, is_thorough: bool) -> list[Placed] | None:
        placed = list(placed)
        for index, (plan, spans, row, pair) in enumerate(placed):
            if pair.kind == old:
                if new[0] not in (plan.rules(spans[row][-1]).muscles or new):
                    return None
                others = placed[:index] + placed[index + 1 :]
                placed[index] = self.pair(plan, spans, row, others, None if is_thorough else pair, new)
                if not placed[index].pair.fits:
                    return None
        return placed


def _changes(room: Room, placed: Sequence[Placed]) -> Changes:
    """Return a layout as a robot's file has it, with each limb's muscles together."""
    robot, changes = room.robot, Changes()
    for name, _ in _kinds(placed):
        fitting = {"fitting_length": f"{1e3 * room.types[name].fitting_length:g} mm"}
        if name not in robot.settings.muscle_types:
            changes[f"muscle_types.{name}"] = catalogue()[name]["type"] | fitting
        elif "fitting_length" not in robot.settings.muscle_types[name].model_fields_set:
            changes[f"muscle_types.{name}.fitting_length"] = fitting["fitting_length"]
    muscles = sorted(
        (entry for each in placed for entry in _entries(robot, each)), key=lambda entry: entry[0]
    )
    changes |= {f"stops.{robot.joint_names[joint]}": room.stops[:, joint].tolist() for joint, _ in muscles}
    return changes | {"muscles": [muscle for _, muscle in muscles]}


def _entries(robot: Robot, placed: Placed) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield each muscle of a pair and of its twin, after the joint that it moves."""
    plan, pair = placed.plan, placed.pair
    for index, (segment, tendon) in enumerate(zip(pair.segments, pair.tendons, strict=True)):
        joint = plan.copies(placed.joints)[index // 2][-1]
        is_reversed = index >= 2 and plan.twin_senses[placed.row] < 0
        name = f"{robot.joint_names[joint][:70]}_{'minus' if index % 2 != is_reversed else 'plus'}"
        muscle = {
            "name": name,
            "type": pair.type,
            "group": pair.type,
            "rest_length": f"{1e3 * pair.cut_length:g} mm",
        }
        cord = {"tendon": {"length": f"{1e3 * tendon:.1f} mm"}} if tendon >= 5e-5 else {}
        path = _path(robot, segment)
        if pair.home == BEFORE:
            origin = _link_point(robot, pair.feeds[index]["start_body"], pair.feeds[index]["start"])
            path[:1] = origin, path[0] | {"friction": _EYELET_FRICTION}
        yield joint, muscle | cord | {"path": path}


def _path(robot: Robot, segment: Segment) -> list[dict[str, Any]]:
    path = [_link_point(robot, segment["start_body"], segment["start"])]
    if radius := (pulley := segment["pulley"])["radius"]:
        centre = _link_point(robot, pulley["body"], pulley["centre"])
        axis = np.round(pulley["axis"] @ robot.skeleton.links[centre["link"]].rotation, 4) + 0.0
        wheel = {"diameter": f"{2e3 * radius:g} mm", "axis": axis.tolist(), "wrap": "counterclockwise"}
        path.append(centre | {"pulley": wheel})
    return [*path, _link_point(robot, segment["end_body"], segment["end"])]


def _link_point(robot: Robot, body: int, point: Array) -> dict[str, Any]:
    """Put a point on the nearest of its body's links."""
    skeleton, added = robot.skeleton, added_links(robot)
    links = [name for name, link in skeleton.links.items() if link.body == body and name not in added]
    shaped = [name for name in links if any(shape.link == name for shape in skeleton.shapes)] or links[:1]

    def distance(name: str) -> float:
        return nearest(true_surfaces(skeleton, set(skeleton.links) - {name}), body, tuple(point))[0]

    return point_entry(robot, min(shaped, key=distance) if len(shaped) > 1 else shaped[0], point)


def point_entry(robot: Robot, link: str, point: Array) -> dict[str, Any]:
    """Write a point in a body's frame as a file has it, in the frame of one of that body's links."""
    frame = robot.skeleton.links[link]
    at = (point - frame.position) @ frame.rotation
    return {"link": link, "at": [round(float(part), 4) + 0.0 for part in at]}
