"""What a robot must weigh, and what its joints must do, from simulated walks."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.ndimage import uniform_filter1d

from bathypod.base.records import Array, Indices
from bathypod.control.gait.generator import GaitGenerator
from bathypod.control.gait.matsuoka import stride_period
from bathypod.design.margins import Trials
from bathypod.design.mission import CASES, in_case, payload_changes, with_amount, with_headroom
from bathypod.design.remedies import MisfitError
from bathypod.devices.signals import CONTROL_PERIOD, Velocity
from bathypod.robot.description import Robot
from bathypod.settings.design import Mission
from bathypod.sim.series import Series
from bathypod.trials.envelope import Shares, command_at, rising_time
from bathypod.trials.runner import Runner
from bathypod.trials.trial import Trial
from bathypod.trials.variants import variant

HEADROOM = 1.4
"""On level ground, the joints' ranges and torques are for this many times the speed."""

_NEEDED_CASES, _RARE = 7, 0.02
"""So many of a mission's cases are walked, and their extremes leave out this share of their moments."""
_LEDGE = 1.15
"""A ledge is taken to need no more than this many times the torques of smooth ground."""
_SLIDING = {"fell", "missed_speed", "full_stride", "veered", "drifted", "rocked"}
"""The codes of the problems that more weight may mend."""
_STRIDES, _SAMPLES = 10, 16
"""The strides in each half of a walk, and the samples of its last stride."""
_SMOOTHING = 0.1
"""Torques are smoothed over this share of a stride. A stiff motor's jolt at a footfall is no need of a muscle's."""
_AGILITY = 0.5
"""The share of its envelope at which it backs, steps sideways and turns."""


@dataclass(frozen=True)
class Needs:
    """Each row is a moment of walking. The first `stride` of them are one stride ahead, in order."""

    angles: Array
    torques: Array
    stride: ClassVar[int] = _SAMPLES


def find_needs(robot: Robot, speed: float, runner: Runner) -> Needs:
    """Walk the robot ahead and back at this speed, sideways, and turning each way."""
    gait = GaitGenerator(robot)
    share, duration = min(speed / gait.envelope[0], 1.0), 2 * (rising_time(robot) + _STRIDES * gait.period)
    moves: list[Shares] = [(share, 0, 0), (-min(share, _AGILITY), 0, 0), (0, 0, _AGILITY), (0, 0, -_AGILITY)]
    moves += [(0, way * min(share, _AGILITY), 0) for way in (1, -1) if gait.envelope[2]]
    walks = runner.run(
        Trial(robot, command_at(gait.envelope, *move), duration, _last_stride) for move in moves
    )
    for failed in (each for each in walks if "speed" not in each.measures):
        raise MisfitError(f"The robot does not walk, so its needs are not known. {failed.fault()}")
    return Needs(*(np.concatenate([each.measures[key] for each in walks]) for key in ("angles", "torques")))


def mission_needs(robot: Robot, mission: Mission, speed: float, runner: Runner) -> tuple[Needs, Needs]:
    """Return the needs of a robot with its payload on level ground, and then the extremes of its mission's walks.

    The second needs are the same, but within the range of the level walks, and so without the highest steps.
    """
    level = find_needs(variant(robot.settings, payload_changes(robot, mission)), HEADROOM * speed, runner)
    cases = [case._replace(strength=1.0, is_full=True, is_loaded=True) for case in CASES[:_NEEDED_CASES]]
    walks = [in_case(robot, mission, case, speed, seed) for seed, case in enumerate(cases)]
    outcomes = runner.run(Trial(each.robot, Velocity(speed), each.duration, _extremes) for each in walks)
    found = [
        (case, each.measures) for case, each in zip(cases, outcomes, strict=True) if "speed" in each.measures
    ]
    if not found:
        return level, level  # Muscles may yet do what the motors could not, and their trials will tell.
    angles, torques = (np.concatenate([each[key] for _, each in found]) for key in ("angles", "torques"))
    # A stiff motor fights a ledge with many times the torque that climbing takes, where a muscle would yield.
    smooth = np.vstack([level.torques, *(each["torques"] for case, each in found if case.ground != "step")])
    torques = np.clip(
        torques, _LEDGE * smooth.min(axis=0, initial=0.0), _LEDGE * smooth.max(axis=0, initial=0.0)
    )
    rows = _extreme_rows(np.hstack([angles, torques]), 0.0)
    angles, torques = np.vstack([level.angles, angles[rows]]), np.vstack([level.torques, torques[rows]])
    return Needs(angles, torques), Needs(
        angles.clip(level.angles.min(axis=0), level.angles.max(axis=0)), torques
    )


def holds_its_course(robot: Robot, mission: Mission, speed: float, runner: Runner) -> bool:
    """Say whether a robot is heavy enough, at its lightest, for somewhat more than its mission's current and waves."""
    mission = with_amount(with_headroom(mission, speed), "step", 0.0)
    cases = [number for number, case in enumerate(CASES) if not (case.is_loaded or case.is_full)]
    results = Trials(robot, speed, runner, seed=0).results(mission, cases[:2])
    return not any(problem.code in _SLIDING for result in results for problem in result.problems)


def _torques(robot: Robot, series: Series) -> tuple[Array, int]:
    """Return the smoothed torques, and the number of their rows in a stride."""
    ticks = round(stride_period(robot.settings.gait, robot.settings.gait.name) / CONTROL_PERIOD)
    return uniform_filter1d(series.group("torque"), max(round(_SMOOTHING * ticks), 1), axis=0), ticks


def _extremes(robot: Robot, series: Series) -> dict[str, Array]:
    half = len(series.rows) // 2
    angles, torques = series.group("angle")[half:], _torques(robot, series)[0][half:]
    rows = _extreme_rows(np.hstack([angles, torques]), _RARE)
    return {"angles": angles[rows], "torques": torques[rows]}


def _extreme_rows(table: Array, ignored: float) -> Indices:
    """Return the rows in which each column is least or greatest, but for the `ignored` share at each end."""
    skipped = int(ignored * len(table))
    return np.unique(table.argsort(axis=0)[[skipped, -1 - skipped]])


def _last_stride(robot: Robot, series: Series) -> dict[str, Array]:
    torques, ticks = _torques(robot, series)
    picks = np.linspace(-ticks, 0, _SAMPLES, endpoint=False).round().astype(int) - ticks // 2
    picks = np.maximum(picks, -len(torques))  # A walk may end early.
    return {"angles": series.group("angle")[picks], "torques": torques[picks]}
