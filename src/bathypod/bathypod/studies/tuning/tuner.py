"""Searches, puts the best gaits on trial, and calibrates the first that passes."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from cmaes import CMA

from bathypod.base.errors import ComputationError, InputError
from bathypod.control.gait.generator import GaitGenerator
from bathypod.devices.signals import Velocity
from bathypod.experiments.walk import check_walk
from bathypod.loop.envelope import file_changes, measure_gait
from bathypod.settings.gait import GAITS, Envelope, GaitName
from bathypod.settings.overrides import ABSENT
from bathypod.studies.gait_quality import STEADY
from bathypod.studies.runs import Experiment, Outcome, failure
from bathypod.studies.tuning.goal import Goal, Limits
from bathypod.studies.tuning.knobs import Knob, chain_controls, changes_at
from bathypod.studies.tuning.trials import Trial, TrialResult, judge, trials_for
from bathypod.studies.variants import Changes, Variants
from bathypod.studies.workers import Workers, run_in_order

_SEARCH_TIME, _TRIAL_TIME = 24.0, 48.0
_LEAST_STRIDES = 4
_SEARCH_ACTUATOR_USE = 0.85
"""The rest is left for the disturbances of the trials."""
_FINALISTS = 0, 1, 2, 4, 7, 12, 20, 35, 60, 100
"""By rank. Where the best gaits fail, their neighbours do too, so it falls back ever faster."""
_COMMAND_TOLERANCE = 0.05


@dataclass(frozen=True)
class Tuned:
    changes: dict[str, float]
    envelopes: dict[GaitName, dict[str, Any]]
    """Of the tuned gait, and of each other that had been measured, as `measure_gait` gives them."""
    before: Outcome
    after: Outcome
    """Of the changed and calibrated file, given a command as a user would give it."""
    verdicts: list[TrialResult]
    rejected: list[str]
    """Why each gait that seemed better was not taken."""


class Tuner:
    def __init__(self, variants: Variants, goal: Goal, workers: Workers) -> None:
        robot = variants.robot({})
        check_walk(robot, _SEARCH_TIME)
        if goal.name == "air" and not robot.muscles.names:
            raise InputError(f"{variants.path}: the robot has no muscles, so it uses no air; tune for energy")
        self._variants, self._goal, self._workers = variants, goal, workers
        self._gait = robot.settings.gait.name
        # A candidate has no envelope, so it runs at full drive, or holds its speed as well as it can.
        self._uncalibrated: Changes = {
            **file_changes({self._gait: {"envelope": {"forward": 1e3}}}),
            "gait.drive": 1 if goal.speed is None else None,
        }

    def tune(
        self, knobs: Sequence[Knob], runs: int, seed: int = 0, on_run: Callable[[int], None] = lambda _: None
    ) -> Tuned:
        """Raises ComputationError if no gait that is better than the file's passes its trials."""
        goal, tried = self._goal, list[tuple[dict[str, float], Outcome]]()
        (before,) = self._walk([{"gait.drive": None, f"gait.{self._gait}.refused": ABSENT}], _TRIAL_TIME)
        limits = self._limits(before)
        strict = replace(limits, actuator_use=_SEARCH_ACTUATOR_USE, irregularity=limits.irregularity / 2)

        def costs(generation: list[dict[str, float]]) -> list[float]:
            outcomes = self._walk(({**self._uncalibrated, **changes} for changes in generation), _SEARCH_TIME)
            tried.extend(zip(generation, outcomes, strict=True))
            on_run(len(tried))
            return [goal.penalised_cost(outcome, strict) for outcome in outcomes]

        search(knobs, costs, runs, seed)
        to_beat = math.inf if goal.breaches(before, limits) else goal.cost(before)
        ranked = [(c, o) for c, o in tried if not goal.breaches(o, limits) and goal.cost(o) < to_beat]
        ranked.sort(key=lambda candidate: goal.penalised_cost(candidate[1], strict))
        rejected: list[str] = []
        for changes, found in (ranked[rank] for rank in _FINALISTS if rank < len(ranked)):
            verdicts = self._try(changes, found, limits)
            if not any(verdict.faults for verdict in verdicts):
                calibrations = self._calibrate(changes)
                after, confirmations = self._confirm(changes, calibrations, found, limits)
                verdicts += confirmations
                if not any(verdict.faults for verdict in verdicts) and goal.cost(after) < to_beat:
                    return Tuned(changes, calibrations, before, after, verdicts, rejected)
            faults = (f"with {verdict.trial}, {verdict.faults[0]}" for verdict in verdicts if verdict.faults)
            rejected.append(next(faults, "once calibrated, it is no better"))
        causes = Counter(rejected or (breach for _, o in tried for breach in goal.breaches(o, limits)))
        raise ComputationError(
            f"no better gait was found in {runs} runs"
            + (f" (most often, {causes.most_common(1)[0][0]})" if causes else "")
            + "; try more --runs, or other ranges with --vary"
        )

    def _limits(self, before: Outcome) -> Limits:
        """On bumps no gait repeats, so there the bound follows the irregularity of the file's own."""
        is_rough = self._variants.base.seabed.roughness > 0
        usual = before.measures.get("irregularity", 0.1) if is_rough else 0.0
        floors = {chain.name: control.floor for chain, control in chain_controls(self._variants.robot({}))}
        return Limits(irregularity=max(STEADY, 4 * usual), margins=floors)

    def _try(self, changes: Changes, found: Outcome, limits: Limits) -> list[TrialResult]:
        trials = trials_for(self._variants.robot(changes), found)
        outcomes = self._walk(({**self._uncalibrated, **changes, **t.changes} for t in trials), _TRIAL_TIME)
        references = [found, *[outcomes[0]] * (len(trials) - 1)]
        return [
            judge(trial, outcome, expected, self._goal, limits)
            for trial, outcome, expected in zip(trials, outcomes, references, strict=True)
        ]

    def _calibrate(self, changes: Changes) -> dict[GaitName, dict[str, Any]]:
        """The other gaits share u0 and more with this one, so any envelope that they have is stale too."""
        robot = self._variants.robot(changes)
        patterns = {name: robot.settings.gait.pattern(name) for name in GAITS[len(robot.legs)]}
        names = [name for name, each in patterns.items() if name == self._gait or each.envelope != Envelope()]
        found = run_in_order(self._workers, (partial(measure_gait, robot, name) for name in names))
        return dict(zip(names, found, strict=True))

    def _confirm(
        self, changes: Changes, envelopes: dict[GaitName, dict[str, Any]], found: Outcome, limits: Limits
    ) -> tuple[Outcome, list[TrialResult]]:
        """Command the calibrated robot to go at the tuned speed and at half."""
        if reason := envelopes[self._gait]["refused"]:
            return found, [TrialResult("its envelope measured", None, None, (reason,))]
        final = {**changes, **file_changes(envelopes), "gait.drive": None}
        speed = self._goal.speed or envelopes[self._gait]["envelope"]["forward"]
        full, half = run_in_order(
            self._workers, (self._job(final, _TRIAL_TIME, v) for v in (speed, speed / 2))
        )
        trial = Trial(
            f"a command of {speed:.3g} m/s", {}, (2 if self._goal.speed else 5) * _COMMAND_TOLERANCE
        )
        verdict = judge(
            trial,
            full,
            found,
            replace(self._goal, speed=speed),
            replace(limits, speed_error=_COMMAND_TOLERANCE),
        )
        trial = Trial(f"a command of {speed / 2:.3g} m/s", {}, 2 * _COMMAND_TOLERANCE, is_perturbed=True)
        return full, [verdict, judge(trial, half, half, replace(self._goal, speed=speed / 2), limits)]

    def _walk(self, changes: Iterable[Changes], duration: float) -> list[Outcome]:
        return run_in_order(self._workers, (self._job(each, duration, self._goal.speed) for each in changes))

    def _job(self, changes: Changes, duration: float, speed: float | None) -> Callable[[], Outcome]:
        """Means are over whole strides, or else a search would pick the period that flatters them."""
        try:
            robot = self._variants.robot(changes)
            generator = GaitGenerator(robot)
        except InputError as error:
            return partial(failure, error)
        strides = max(round(duration / 2 / generator.period), _LEAST_STRIDES)
        return Experiment(robot, 2 * strides * generator.period, Velocity(speed or generator.envelope[0]))


GENERATION = 10
"""Runs that can go on at once. It is fixed, so that the result does not depend on the number of workers."""

_FIRST_SPREAD = 0.2


def search(
    knobs: Sequence[Knob], costs: Callable[[list[dict[str, float]]], list[float]], runs: int, seed: int
) -> None:
    """Asks `costs` about `runs` sets of changes, a generation at a time."""
    start = np.array([knob.start_place for knob in knobs])
    bounds = np.tile([0.0, 1.0], (len(knobs), 1))
    strategy = CMA(start, _FIRST_SPREAD, bounds, seed=seed, population_size=GENERATION)
    for left in range(runs, 0, -GENERATION):
        places = [strategy.ask() for _ in range(min(left, GENERATION))]
        found = costs([changes_at(knobs, place) for place in places])
        if left > GENERATION:
            strategy.tell(list(zip(places, found, strict=True)))
