"""Searches for the pair of muscles that meets a joint's needs on the least air.

Each type is first sized as if on ideal pulleys. Each way to route the best types then has a population of textbook
pairs of those sizes, which differential evolution improves, and the worst populations are dropped in rounds. A
candidate is judged in a few poses only. The best is then tried in all, and the search goes on with the poses in which
it fell short.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from bathypod.base.compiled import kernel
from bathypod.base.records import Array, Records, zeros
from bathypod.design.clearance import Piece
from bathypod.design.mounting import AXLE_REACH, MOST_PIECES, all_pieces
from bathypod.design.pair_task import (
    BEFORE,
    IDLER,
    INNER,
    OWN,
    ROOM,
    SHARED,
    SHEAVE,
    SHORTFALLS,
    STRAIGHT,
    PairTask,
    Work,
)
from bathypod.design.pairs import PENALTY, ideal_costs, judge
from bathypod.design.sizes import LEAST_PULLEY
from bathypod.muscle.laws import Muscle
from bathypod.robot.routing import Segment
from bathypod.trials.runner import Runner

_NUMBERS, _POPULATION = SHARED + 2 * OWN, 40
_TYPES, _GRID = (3, 2), 24
"""The types that are searched on the links and on the body before, and the cuts and arms at which each is sized."""
_HEATS, _ROUNDS = 2, ((25, 4), (50, 2), (100, 1))
"""The populations race in so many heats, each a job. A round has so many generations, and leaves so many."""
_REFINING, _REFINEMENTS = 100, 8
"""The generations after each check of all the poses, and the most such checks."""
_SCATTER = np.r_[0.0, np.geomspace(0.002, 0.15, _POPULATION - 1)][:, None]
"""How far the members of a population lie from a candidate that is to be refined."""
_OVERHANG, _OUTREACH = 0.2, 4.0
"""In sizing, a muscle may overhang the longer of its links by this share of a bracket. Twice that length costs this."""
_NEGLIGIBLE, _OF_GAP = 0.004, 0.4
"""The share of its scale by which a pair may fall short, since a little is always paid; and for room, of the gap."""
_STALLED, _HOPELESS = 0.05, 6.0
"""A refinement that gains less than the first has stalled. One that pays more than the second cannot be mended."""


class Way(NamedTuple):
    """A type and a way to route a pair of it, and maybe a candidate to start from."""

    task: PairTask
    type: str
    start: Array | None = None


@dataclass(frozen=True)
class Pair:
    """The best candidate of a search."""

    type: str
    cut_length: float
    guide: int
    home: int
    candidate: Array
    segments: Records[Segment]
    """The path of each muscle, and then of its twin's."""
    feeds: Records[Segment]
    tendons: Array
    pieces: Any
    """By pose, the room that all of them take."""
    air: float
    """Normal cubic metres for each stride."""
    short: Array
    """By how much it misses each of the `SHORTFALLS`."""
    cost: float
    penalty: float
    """The part of its cost that is for falling short."""

    @property
    def fits(self) -> bool:
        return not self.short.any()

    @property
    def kind(self) -> tuple[str, float]:
        return self.type, round(self.cut_length, 6)


def place_pair(ways: Sequence[Way], random: np.random.Generator, runner: Runner) -> Pair:
    """Return the best pair of any of these ways."""
    work, racing = _work(ways[0].task), list[tuple[Way, Array]]()
    for is_fed, count in enumerate(_TYPES):
        fresh = [way for way in ways if way.start is None and (way.task.home == BEFORE) == is_fed]
        sized = {name: _sized(task, work) for name, task in {way.type: way.task for way in fresh}.items()}
        best = sorted(sized, key=lambda name: sized[name][0, 0])[:count]
        best = [name for name in best if sized[name][0, 0] < sized[best[0]][0, 0] + _HOPELESS]
        racing += [(way, _textbook(way.task, sized[way.type], random)) for way in fresh if way.type in best]
    found = [_refined(way, way.start, random) for way in ways if way.start is not None]
    if heats := [racing[first::_HEATS] for first in range(min(_HEATS, len(racing)))]:
        winners = runner.run(map(partial(partial, _race), heats, random.spawn(len(heats))))
        jobs = [
            partial(_refined, heat[index][0], candidate, own)
            for heat, (_, index, candidate), own in zip(heats, winners, random.spawn(len(heats)), strict=True)
        ]
        order, known = sorted(range(len(heats)), key=lambda heat: winners[heat][0]), dict[int, Pair]()
        for rank, heat in enumerate(order):
            if not any(pair.fits and pair.cost < winners[heat][0] + _STALLED for pair in found):
                found.append(runner.first(order[rank:], jobs.__getitem__, known))
    return min(found, key=lambda pair: (not pair.fits, pair.cost))


def _race(heat: Sequence[tuple[Way, Array]], random: np.random.Generator) -> tuple[float, int, Array]:
    """Return the least cost of any of these populations, which of them has it, and its best candidate."""
    work, left = _work(heat[0][0].task), list(range(len(heat)))
    for generations, count in _ROUNDS:
        costs = {
            each: _evolved(heat[each][0].task, work, heat[each][1], generations, random) for each in left
        }
        left = sorted(left, key=costs.__getitem__)[:count]
    return costs[left[0]], left[0], heat[left[0]][1][0]


def _work(task: PairTask) -> Work:
    feet, geometry, short = (
        np.zeros((4, 4, 4)),
        np.zeros((4, len(task.poses), 3)),
        np.zeros((2, len(SHORTFALLS))),
    )
    sums, pieces = (np.zeros(2), np.zeros((2, 2)), np.zeros(2)), zeros(Piece, 4 * MOST_PIECES)
    return Work(zeros(Muscle, 4), feet, geometry, *sums, pieces, short, short.astype(int))


def _sized(task: PairTask, work: Work) -> Array:
    """Return rows of a cost, a cut length and a moment arm, the best first."""
    size, limits, found = task.size[0], task.limits[0], np.zeros((_GRID, _GRID, 2))
    span = limits["reaches"][task.home] + _OVERHANG * limits["bracket"]
    rests = np.geomspace(size["shortest"], max(min(1.3 * span, size["longest"]), size["shortest"]), _GRID)
    least_arm = max(size["diameter"] / 2, limits["least_arm"])
    arms = np.geomspace(least_arm, min(limits["widest"], limits["most_arm"]), _GRID)
    ideal_costs(task, work, rests, arms, found)
    penalties = found[..., 1] + _OUTREACH * np.maximum((rests[:, None] + size["fittings"]) / span - 1, 0.0)
    rows = np.stack([found[..., 0] + penalties, *np.meshgrid(rests, arms, indexing="ij")], axis=2)
    return rows.reshape(-1, 3)[np.argsort(rows[..., 0], axis=None)]


def _textbook(task: PairTask, sized: Array, random: np.random.Generator) -> Array:
    """Return pairs of the best of these sizes. Each runs from a random way, to pass the joint at its moment arm."""
    limits, size, home = task.limits[0], task.size[0], task.home % BEFORE
    frames, boxes = task.frames[limits["stand"]][limits["bodies"]], limits["boxes"]
    axis, origin = frames[1]["spin"], frames[1]["position"]
    rests, arms = sized[random.integers(_GRID // 2, size=_POPULATION), 1:].T[:, :, None]

    def anywhere(body: int) -> Array:
        shares = random.beta(2, 2, (_POPULATION, 3))
        return (
            frames[body]["position"] + (boxes[body, 0] + shares * boxes[body, 1]) @ frames[body]["rotation"].T
        )

    def numbers(body: int, points: Array) -> Array:
        return ((points - frames[body]["position"]) @ frames[body]["rotation"] - boxes[body, 0]) / boxes[
            body, 1
        ]

    def unit(vectors: Array) -> Array:
        return vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-12)

    def between(low: float, high: float) -> Array:
        return random.uniform(low, high, (_POPULATION, 1))

    stretched = np.log(rests / size["shortest"]) / (np.log(size["longest"] / size["shortest"]) + 1e-9)
    columns, reach = [stretched, between(0.3, 1)], 1.05 * rests + size["fittings"]
    along = unit(np.cross(axis, np.cross(anywhere(home) - origin, axis)))
    for side in range(2):
        plane = origin + np.outer((anywhere(1 - home) - origin) @ axis, axis)
        passing = plane + (1 if side == home else -1) * arms * np.cross(axis, along)
        end = passing - between(0, 0.5) * reach * along * (task.guide == STRAIGHT)
        start, last = end + (reach + between(0, 3) * arms) * along, np.zeros((_POPULATION, 3))
        if task.guide == SHEAVE:
            last += (arms - LEAST_PULLEY / 2 * size["cord"]) / limits["widest"]
        elif task.guide == IDLER:
            idler = passing + between(2, 5) * arms * along
            start, last = (
                idler + between(1.1, 1.4) * reach * unit(anywhere(home) - idler),
                numbers(home, idler),
            )
        first = numbers(home, start)
        if task.home == BEFORE:
            pivot, axle = frames[INNER]["position"], frames[INNER]["spin"]
            offset = (passing - pivot) @ axle[:, None]
            eyelet, last[:, 1:2] = pivot + offset * axle, (offset / (AXLE_REACH * limits["widest"]) + 1) / 2
            first = numbers(BEFORE, eyelet + between(1.1, 1.3) * reach * unit(anywhere(BEFORE) - eyelet))
        columns += [first, numbers(1 - home, end), last]
    return np.clip(np.hstack(columns), 0.0, 1.0)


def _refined(way: Way, best: Array, random: np.random.Generator) -> Pair:
    """Improve a candidate until it falls short in no pose, or until no more poses and no more search can help."""
    task, every, before, work = way.task, np.arange(len(way.task.poses)), math.inf, _work(way.task)
    whole = task._replace(
        loaded=np.setdiff1d(every, task.stride), tight=every, mounted=len(task.routes.segments)
    )
    scales = task.limits[0]["scales"]
    allowed = np.r_[_NEGLIGIBLE * scales[:ROOM], _OF_GAP * task.links.gap]
    for _ in range(_REFINEMENTS):
        population = np.clip(best + _SCATTER * random.standard_normal((_POPULATION, _NUMBERS)), 0.0, 1.0)
        seeming, best = _evolved(task, work, population, _REFINING, random), population[0]
        judge(task, work, best, math.inf)
        is_hopeless = PENALTY * (work.short / scales).sum() > _HOPELESS and seeming > before - _HOPELESS
        cost, air = judge(whole, work, best, math.inf)
        is_short = work.short > allowed
        if is_hopeless or not is_short.any():
            break
        loaded = np.setdiff1d(np.r_[task.loaded, work.worst[is_short]], task.stride)
        if is_short[0, ROOM] and work.worst[0, ROOM] not in task.tight:
            task = task._replace(tight=np.r_[work.worst[0, ROOM], task.tight], loaded=loaded)
        elif len(loaded) > len(task.loaded):
            task = task._replace(loaded=loaded)
        elif cost > seeming + _STALLED and task.mounted < whole.mounted:
            task = task._replace(mounted=whole.mounted)  # It is the twin that falls short.
        elif abs(seeming - before) < _STALLED:
            break
        before = seeming
    pieces: Any = zeros(Piece, len(every) * 4 * MOST_PIECES).reshape(len(every), -1)
    count, muscles = all_pieces(whole, work, pieces), work.muscles[: whole.mounted]
    return Pair(
        way.type,
        float(muscles[0]["rest_length"]),
        task.guide,
        task.home,
        best,
        task.routes.segments.copy(),
        task.feeds.copy(),
        muscles["tendon_length"] - task.size["fittings"],
        pieces[:, :count].copy(),
        air,
        np.where(is_short, work.short, 0.0).max(axis=0),
        cost,
        PENALTY * (work.short / scales).sum(),
    )


def _evolved(
    task: PairTask, work: Work, population: Array, generations: int, random: np.random.Generator
) -> float:
    """Improve a population, put its best member first, and return that one's cost."""
    costs, chances = np.zeros(len(population)), random.random((generations, len(population), _NUMBERS + 8))
    _evolve(task, work, population, costs, chances)
    population[:] = population[np.argsort(costs)]
    return float(np.nanmin(costs))


@kernel
def _evolve(task: PairTask, work: Work, population: Array, costs: Array, chances: Array) -> None:
    """Run differential evolution towards the better members (Zhang and Sanderson's current-to-pbest), in place.

    Most trials move only one muscle, since most of what each must keep to is its own affair. A trial takes the place
    of the random numbers that it is made from.
    """
    count = len(population)
    for member in range(count):
        costs[member] = judge(task, work, population[member], math.inf)[0]
    for generation in chances:
        for member in range(count):
            trial, drawn, own = (
                generation[member, :_NUMBERS],
                generation[member, _NUMBERS:],
                population[member],
            )
            leader = int(drawn[0] * count)
            for chance in drawn[1:4]:
                leader = leader if costs[leader] < costs[int(chance * count)] else int(chance * count)
            one, other = population[int(drawn[4] * count)], population[int(drawn[5] * count)]
            step, kept = 0.4 + 0.5 * drawn[6], int(3 * drawn[7])
            for at in range(_NUMBERS):
                moved = own[at] + step * (population[leader, at] - own[at] + one[at] - other[at])
                moved = own[at] / 2 if moved < 0 else (own[at] + 1) / 2 if moved > 1 else moved
                is_kept = kept < 2 and (at < SHARED or (at - SHARED) // OWN == kept)
                trial[at] = own[at] if is_kept or trial[at] > 0.9 else moved
            cost = judge(task, work, trial, costs[member])[0]
            if cost <= costs[member]:
                costs[member] = cost
                for at in range(_NUMBERS):
                    own[at] = trial[at]
