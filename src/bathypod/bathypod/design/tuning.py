"""Tunes a draft of a design on its mission, by changing one thing at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import chain
from typing import NamedTuple

import numpy as np

from bathypod.base.errors import BathypodError
from bathypod.base.problems import Problem
from bathypod.base.results import log
from bathypod.control.muscles.controller import MuscleController
from bathypod.control.safety.gate import State, shutdown_limit
from bathypod.design.appendage_trials import try_appendages
from bathypod.design.brief import Brief
from bathypod.design.mission import CASES, MissionTrial, TrialResult, amount, with_headroom
from bathypod.design.supply import may_choose_valves, store_changes, valve_changes
from bathypod.importing.balance import balance
from bathypod.loop.problems import MAX_ROCKING, SPEED_RESOLUTION, SPEED_TOLERANCE
from bathypod.loop.simulated import SimulatedLoop
from bathypod.robot.description import Robot
from bathypod.trials.envelope import UNLIMITED, rising_time
from bathypod.trials.runner import Runner
from bathypod.trials.trial import Outcome, failure
from bathypod.trials.variants import Changes, variant, written

_PROBES, _MOST_WALKS, _ROUNDS = 5, 80, 6
"""A tuning is first tried in this many cases. The search ends after so many walks, or rounds of finding more cases."""
_SPEED_ERROR, _OVER_FLOOR = 0.1, 1.1
"""The search aims to miss the speed by less, and to keep more of each floor, than would be a problem."""
_STOPPED = 7.0
"""The cost of a walk that did not end. A problem costs 1, a wrong speed up to 4 more, and a low margin up to 2."""
_STIFFER = (
    ("tempo", 0.7),
    ("pretension", 1.5),
    ("stiffness", 1.3),
    ("tempo", 1.2),
    ("tempo", 0.85),
    ("lift", 0.7),
    ("weight", 0.8),
)
_STEADIER = (
    ("tempo", 1.2),
    ("weight", 1.3),
    ("lift", 1.25),
    ("righting", 0.4),
    ("stiffness", 0.75),
    ("righting", 2.5),
)
_LEANER = ("tempo", 0.85), ("tempo", 0.85)
"""What is changed, and by what factor: first for a low margin, first for any other problem, and to save air."""
_RANGES = {
    "stiffness": (2.5, 12),
    "tempo": (0.8, 2.2),
    "lift": (0.6, 1.6),
    "weight": (1, 2.5),
    "righting": (0.1, 1),
    "pretension": (0.15, 0.3),
}
_STIFFEST = 1.3
"""No more stiffness is asked for than this many times a chain's best margin."""
_HOLDING = 1.0, _STIFFEST
"""A neck, a tail or an arm that misses a pose is held at these shares of its best margin in turn."""
_WORTH_SOLENOIDS = 0.2
"""Solenoids are tried for their own sake if they save this share of the robot's mass."""
_LOOKS = 40
"""The times at which a rising robot's tilt is looked at."""


class Knobs(NamedTuple):
    """One tuning. The stiffness is in multiples of the floor, and the next three are factors on the draft's."""

    kind: str
    flow: float
    """The mean flow for which its tank or its pump is sized."""
    stiffness: float = 5.0
    tempo: float = 1.0
    lift: float = 1.0
    weight: float = 1.0
    righting: float = 0.4
    pretension: float = 0.15
    """With less, a muscle goes slack as a foot drops off a ledge, and its leg can then buckle. It takes little air."""
    holding: tuple[tuple[str, float], ...] = ()
    """The stiffness of each chain outside the legs for which the controller's own is too soft."""


class Tuning:
    """The search for one draft. It tries each tuning on a few probes, and adds each case that then fails to them."""

    def __init__(self, brief: Brief, draft: Changes, runner: Runner) -> None:
        self._brief, self._draft, self._runner = brief, draft, runner
        self._probes = [(case, case) for case in range(_PROBES)]
        """The number and the seed of each."""
        self._aim = with_headroom(brief.mission, brief.speed)
        self._known: dict[tuple[Knobs, int, int], TrialResult] = {}
        self._seen: dict[tuple[Knobs, int, int], TrialResult] = {}
        """Those that were asked for. Idle workers add others to the known ones, which must decide nothing."""
        self._walks, self._equipped, self._robot = 0, cache(self._equip), cache(self._build)
        name = brief.settings.gait.name
        tempo = round(brief.settings.gait.pattern(name).tempo / draft[f"gait.{name}.tempo"], 2)
        self._knobs = Knobs(brief.settings.valves.kind, brief.flow, tempo=tempo)
        self._safer: list[Knobs] = []
        """The tunings that were left only to save air or mass, the latest first."""
        self._may_switch = may_choose_valves(brief.settings)
        self.failure = ""
        """Why the draft is no robot, or cannot lie down and rise."""

    @property
    def changes(self) -> Changes:
        """The best tuning so far."""
        return self._changes(self._knobs)

    @property
    def brief(self) -> Brief:
        """The brief, with the wet weight and the flow of that tuning."""
        knobs, brief = self._knobs, self._brief
        return replace(
            brief, wet_weight=knobs.weight * brief.wet_weight, flow=self._flow(knobs) or brief.flow
        )

    @property
    def cost(self) -> float:
        """How badly the best tuning does in the mean probe. It is infinite if that could not be tried."""
        return np.inf if self.failure else self._cost(self._knobs) / len(self._probes)

    def search(self) -> bool:
        """Improve the tuning, and say whether it passes every case. It may be called again after `add_probes`.

        It aims at a somewhat harder mission than the brief's, and at that one only if it must.
        """
        if (passes := self._search()) or self.failure or self._aim == self._brief.mission:
            return passes
        self._aim, self._known, self._seen = self._brief.mission, {}, {}
        self._walks = min(self._walks, _MOST_WALKS // 2)
        return self._search()

    def _search(self) -> bool:
        is_first, rest = not self._known, [(case, case) for case in range(len(CASES))]
        for round_number in range(_ROUNDS):
            if isinstance(robot := self._robot(self._knobs), Problem):
                self.failure = f"On the best muscles, {robot}"
                return False
            self._descend()
            if self._failed(self._knobs, self._probes):
                return False
            is_fresh = is_first and not round_number
            if is_fresh:
                self._economise()
            if self.resize(self._flow(self._knobs), may_shrink=is_fresh):
                continue
            if failed := self._failed(self._knobs, rest):
                self.add_probes([failed])
            elif not (self.resize(self._flow(self._knobs)) or self._stiffen()):
                self.failure = _lie_and_rise(variant(self._brief.settings, self.changes)).fault() or ""
                return not self.failure
        return False

    def add_probes(self, probes: Sequence[tuple[int, int]]) -> None:
        """Try each later tuning first on these cases and seeds, and allow the search some more walks."""
        self._probes, self._walks = [*probes, *self._probes], min(self._walks, 3 * _MOST_WALKS // 4)

    def resize(self, flow: float, may_shrink: bool = False) -> bool:
        """Size the tank or the pump for a mean flow, and say whether that changed it."""
        brief, old = self._brief, self._knobs.flow
        stores = [
            store_changes(brief.settings, each, amount(brief.mission, "endurance")) for each in (old, flow)
        ]
        if is_changed := stores[0] != stores[1] and (flow > old or may_shrink):
            self._knobs = self._knobs._replace(flow=flow)
        return is_changed

    def reason(self) -> str:
        """Say why it has its kind of valve."""
        kind = self._knobs.kind
        if not self._may_switch:
            return f"{kind.capitalize()}s, as the file has them."
        if isinstance(refusal := self._robot(self._knobs._replace(kind="solenoid")), Problem):
            return f"Regulators, since solenoids do not suit it: {refusal}"
        share = self._saving()
        saving = f"{share:.0%} of its mass" if share > 0.01 else "no mass"
        if kind == "solenoid":
            return f"Solenoids, since it does its mission at least as well on them, and they save {saving}."
        if not (tried := [each for (knobs, *_), each in self._seen.items() if knobs.kind != kind]):
            return f"Regulators, since they hold a steadier pressure. Solenoids would save {saving}."
        why = next((f" {each.problems[0]}" for each in tried if each.problems), "")
        return f"Regulators, since it did worse on solenoids, which would save {saving}.{why}"

    def _descend(self) -> None:
        """Take the first change that does better, until none does."""
        while (cost := self._cost(self._knobs)) and self._walks < _MOST_WALKS:
            results = dict(zip(self._probes, self._results(self._knobs, self._probes), strict=True))
            self._probes.sort(key=lambda probe: -self._penalty(results[probe]))
            worst = results[self._probes[0]]
            is_soft = (
                any(problem.code in ("can_buckle", "under_floor") for problem in worst.problems)
                if worst.speed is None
                else self._speed_penalty(worst) < _margin_penalty(worst)
            )
            moves = (*_STIFFER, *_STEADIER) if is_soft else (*_STEADIER, *_STIFFER)
            safer = (each._replace(flow=self._knobs.flow) for each in self._safer)
            nearby = chain(safer, self._moved(moves), self._switched())
            tried = (each for each in nearby if self._walks < _MOST_WALKS)
            if not (
                better := next((each for each in tried if self._cost(each, 0.85 * cost) <= 0.85 * cost), None)
            ):
                return
            self._knobs = better

    def _stiffen(self) -> bool:
        """Stiffen each neck, tail or arm that the steps shake off a pose, and say whether there was one."""
        robot, before = variant(self._brief.settings, self.changes), self._knobs
        holding, given = dict(before.holding), self._brief.settings.controller.chains
        for tried in try_appendages(robot, self._brief.speed, self._runner):
            name, misses = tried.chain, any(problem.code == "off_target" for problem in tried.problems)
            if misses and not getattr(given.get(name), "stiffness", None):
                for group in (each for each in MuscleController(robot).groups if each.name == name):
                    stiffer = [
                        each * group.best
                        for each in _HOLDING
                        if each * group.best > 1.1 * holding.get(name, 0)
                    ]
                    holding |= {name: stiffer[0]} if stiffer else {}
        self._knobs = before._replace(holding=tuple(holding.items()))
        return self._knobs != before

    def _economise(self) -> None:
        """Take each change that saves air or mass at no cost."""
        for move in _LEANER:
            for knobs in self._moved([move]):
                if not self._cost(knobs, 0.0) and self._flow(knobs) < 0.95 * self._flow(self._knobs):
                    self._knobs, self._safer = knobs, [self._knobs, *self._safer]
        for knobs in self._switched():
            if knobs.kind == "solenoid" and self._saving() > _WORTH_SOLENOIDS and not self._cost(knobs, 0.0):
                self._knobs, self._safer = knobs, [self._knobs, *self._safer]

    def _moved(self, moves: Sequence[tuple[str, float]]) -> Iterator[Knobs]:
        for key, factor in dict.fromkeys(moves):
            value = round(float(np.clip(factor * getattr(self._knobs, key), *_RANGES[key])), 2)
            if (knobs := self._knobs._replace(**{key: value})) != self._knobs:  # type: ignore[arg-type]
                yield from [] if self._is_given(key) else [knobs]

    def _is_given(self, key: str) -> bool:
        settings = self._brief.settings
        if key == "pretension":
            return bool(settings.controller.pretension)
        if key == "weight":
            return bool(settings.design.budget.wet_weight or not settings.water.density)
        return f"gait.{key}" in self._brief.kept or f"gait.{settings.gait.name}.{key}" in self._brief.kept

    def _switched(self) -> Iterator[Knobs]:
        if self._may_switch:
            yield self._knobs._replace(kind="solenoid" if self._knobs.kind == "regulator" else "regulator")

    def _results(self, knobs: Knobs, probes: Sequence[tuple[int, int]]) -> Iterator[TrialResult]:
        brief, robot, keys = self._brief, self._robot(knobs), [(knobs, *probe) for probe in probes]
        if isinstance(robot, Problem):
            self._known |= {key: TrialResult("", key[2], [robot]) for key in keys}

        def job(key: tuple[Knobs, int, int]) -> MissionTrial:
            assert isinstance(robot, Robot)
            return MissionTrial(robot, self._aim, CASES[key[1]], brief.speed, key[2])

        for number, key in enumerate(keys):
            yield self._seen.setdefault(key, self._runner.first(keys[number:], job, self._known))

    def _failed(self, knobs: Knobs, probes: Sequence[tuple[int, int]]) -> tuple[int, int] | None:
        results = zip(probes, self._results(knobs, probes), strict=True)
        return next((probe for probe, result in results if result.problems), None)

    def _cost(self, knobs: Knobs, limit: float = np.inf) -> float:
        """Add up a tuning's penalties on the probes, but only until they pass the `limit`."""
        cost, is_new = 0.0, knobs != self._knobs
        for result in self._results(knobs, self._probes):
            self._walks += is_new
            if (cost := cost + self._penalty(result)) > limit:
                break
        log.debug(f"{knobs}: {cost:.2f}")
        return cost

    def _penalty(self, result: TrialResult) -> float:
        if result.speed is None:
            return _STOPPED
        return bool(result.problems) + self._speed_penalty(result) + _margin_penalty(result)

    def _speed_penalty(self, result: TrialResult) -> float:
        speed = self._brief.speed
        error = abs((result.speed or 0.0) - speed) / max(speed, SPEED_RESOLUTION / SPEED_TOLERANCE)
        return float(np.clip(error / _SPEED_ERROR - 1, 0, 4))

    def _flow(self, knobs: Knobs) -> float:
        flows = [each.mean_flow or 0.0 for (tried, *_), each in self._seen.items() if tried == knobs]
        return max(flows, default=0.0)

    def _saving(self) -> float:
        """Return the share of its mass that solenoids save, with their smaller housings and foam."""
        heavy, light = (self._robot(self._knobs._replace(kind=kind)) for kind in ("regulator", "solenoid"))
        return 1 - light.mass / heavy.mass if isinstance(heavy, Robot) and isinstance(light, Robot) else 0.0

    def _equip(self, kind: str, flow: float, weight: float) -> tuple[Changes, dict[str, tuple[float, float]]]:
        """Return the draft with its valves, supply and trim; and each chain's usual floor and its best margin."""
        brief, changes = self._brief, self._draft | ({"valves.kind": kind} if self._may_switch else {})
        changes |= valve_changes(
            brief.settings.overridden(changes={"valves.kind": kind}), changes, brief.types
        )
        changes = replace(brief, wet_weight=weight * brief.wet_weight, flow=flow).equipped(changes)
        robot = variant(brief.settings, changes)
        groups = [
            each
            for each in MuscleController(robot).groups
            if each.name not in robot.settings.controller.chains
        ]
        return changes, {group.name: (group.floor, group.best) for group in groups}

    def _changes(self, knobs: Knobs) -> Changes:
        changes, chains = self._equipped(knobs.kind, knobs.flow, knobs.weight)
        name = self._brief.settings.gait.name
        tempo, lift = (f"gait.{name}.{key}" for key in ("tempo", "lift"))
        stride = {
            tempo: round(float(np.clip(knobs.tempo * changes[tempo], 0.2, 5)), 2),
            lift: round(min(knobs.lift * changes[lift], 0.5), 3),
            "gait.righting": knobs.righting,
            "controller.pretension": self._brief.settings.controller.pretension or knobs.pretension,
        }
        changes = changes | {key: value for key, value in stride.items() if key not in self._brief.kept}
        for chain_name, (floor, best) in chains.items():
            changes[f"controller.chains.{chain_name}"] = {
                "floor": written(floor, "N*m/rad"),
                "stiffness": written(min(knobs.stiffness * floor, _STIFFEST * best), "N*m/rad"),
            }
        for chain_name, stiffness in knobs.holding:
            changes[f"controller.chains.{chain_name}.stiffness"] = written(stiffness, "N*m/rad")
        return changes | UNLIMITED.changes(name)

    def _build(self, knobs: Knobs) -> Robot | Problem:
        try:
            return variant(self._brief.settings, self._changes(knobs))
        except BathypodError as error:
            return failure(error).problems[0]


def _margin_penalty(result: TrialResult) -> float:
    return (
        0.0
        if result.margin_over_floor is None
        else float(np.clip(_OVER_FLOOR - result.margin_over_floor, 0, 2))
    )


def topples(robot: Robot) -> str | None:
    """Say if the robot tips over as it merely rises, which no gait can mend."""
    loop = SimulatedLoop(robot)
    loop.gate.arm()
    start = loop.simulator.root.rpy[:2].copy()
    for time in np.linspace(0, 2 * rising_time(robot), _LOOKS):
        loop.run_until(time)
        if (tilts := np.abs(loop.simulator.root.rpy[:2] - start)).max() > MAX_ROCKING:
            break
    else:
        return None
    along, soles = int(tilts.argmin()), balance(robot).soles
    struck = "".join(f" {problem}" for problem in loop.simulator.strikes())
    return (
        "On the best muscles it topples as it rises, before any step. Muscles yield more than "
        f"motors, and its feet are only {100 * np.ptp(soles[:, along]):.0f} cm apart "
        f"{('fore and aft', 'from side to side')[along]}, for a height of {-100 * soles[:, 2].mean():.0f} cm: "
        f"set them further apart in `stand`.{struck}"
    )


def _lie_and_rise(robot: Robot) -> Outcome:
    """Arm the robot, disarm it and arm it again."""
    loop = SimulatedLoop(robot)
    rising = loop.gate.arm, State.ACTIVE, 2 * rising_time(robot)
    for order, state, time in (rising, (loop.gate.disarm, State.DISARMED, shutdown_limit(robot)), rising):
        order()
        loop.run_until(loop.simulator.time + time)
        if loop.gate.state is not state:
            sentence = f"It does not lie down and rise again: it is left {loop.gate.report()}."
            return Outcome("failed", error=sentence, problems=[Problem("never_rose", sentence)])
    return Outcome("ok", problems=loop.simulator.strikes())
