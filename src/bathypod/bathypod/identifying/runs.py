"""Fits the settings that a recorded walk or bench run can determine, by least squares on its replay.

A slope or a current pushes a walker much as its drag does, so each bag's own are fitted too, and are not saved.
An IMU is never quite level, so only the changes of its tilt count, and the slope follows from the forces.
"""

import cmath
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from scipy.stats import t as student

from bathypod.base.errors import BathypodError, InputError
from bathypod.base.records import Array, Mask
from bathypod.control.muscles.controller import MuscleController
from bathypod.devices.signals import CONTROL_PERIOD
from bathypod.identifying.findings import Check, Estimate, Findings
from bathypod.identifying.replay import LATEST, SIGNALS, Piece, compared, replay
from bathypod.robot.description import Robot, build_robot
from bathypod.robot.musculature import muscle_entries
from bathypod.studies.variants import Variants, unit_at, value_at
from bathypod.studies.workers import Workers, run_in_order

_DELAY, _FRICTION, _STRENGTH = "sensors.delay", "joint_friction", "sim.muscle_strength"
_STILL = 0.02
"""Radians. A piece in which no joint swings further holds only jitter, which would be fitted by chance."""
_MOST_PIECES, _LEAST_PIECES = 16, 3
_PRIOR, _STEP, _LONGEST_STEP, _WIDEST = 1.5, 0.06, 0.7, 3.5
"""In the unknowns, which are logarithms but for friction and delay: the spread that is expected before any data, the
step for a derivative, the longest step of the search, and how far that may go."""
_DETERMINED = 0.2
_ROUNDS, _LAST_ROUNDS = 20, 4
_TRIALS = (0.0, 2.5), (0.0, 1.0), (0.05, 1.0), (1.0, 1.0)
"""The damping of each step that is tried, and its stretch. Footfalls roughen the slopes, which shortens the steps."""
_BEST_MATCH = 0.01
"""No signal is trusted to better than this share of its own swing."""
_CLUSTER = 100
"""Ticks. Misses that are further apart count as independent."""
_POOR, _OFF_WEIGHT = 0.5, 0.04
_SITE = {"slope.x": (0.3, ""), "slope.y": (0.3, ""), "current.x": (0.6, "m/s"), "current.y": (0.6, "m/s")}
"""What one unit of each adds, along the axes from which the IMU counts its yaw. A slope is a rise over a run.
Smaller units would lose their derivatives in the footfalls' noise."""


@dataclass(frozen=True)
class _Unknown:
    key: str
    given: float
    step: float | None = None
    """What one unit of it adds, if it is not a logarithm."""
    most: float = math.inf
    bag: Path | None = None
    """The recording whose site it describes, if it is none of the robot's settings."""

    def value(self, x: float) -> float:
        if self.bag and self.step:
            return self.given + x * self.step
        return self.given * math.exp(x) if self.step is None else max(self.given + x * self.step, 0.0)

    @property
    def bounds(self) -> tuple[float, float]:
        if self.bag:
            return -_WIDEST, _WIDEST
        if self.step is None:
            return -_WIDEST, min(_WIDEST, math.log(self.most / self.given) - _STEP)
        return -self.given / self.step, (self.most - self.given) / self.step - _STEP


def _unknowns(robot: Robot, pieces: Sequence[Piece], fits_drag: bool) -> list[_Unknown]:
    settings, limits = robot.settings, dict[str, float]()
    if not settings.fixed_base:
        limits |= {f"seabed.{key}": math.inf for key in ("k_pz", "k_dz", "k_px", "k_dx")} | {
            "seabed.friction": 10
        }
    if fits_drag and settings.water.density:
        limits["water.drag_scale"] = 100
    if robot.muscles.names:
        limits |= {_STRENGTH: 10, "valves.fill_lag": 10, "valves.vent_lag": 10}
    torques = [piece.signals["torque"] for piece in pieces if "torque" in piece.signals]
    usual = (
        np.sqrt(np.mean(np.square(torques)))
        if np.any(torques)
        else 0.01 * robot.mass * settings.gravity or 0.01
    )
    site = math.tan(settings.seabed.slope), 0.0, *settings.water.current[:2]
    return [
        *(
            _Unknown(key, given, step, bag=bag)
            for bag in dict.fromkeys(piece.bag for piece in pieces if not settings.fixed_base)
            for (key, (step, _)), given in zip(_SITE.items(), site, strict=True)
        ),
        *(
            _Unknown(key, given, most=most)
            for key, most in limits.items()
            if (given := value_at(settings, key))
        ),
        _Unknown(_FRICTION, float(robot.skeleton.joints["friction"].mean()), 0.1 * float(usual)),
        _Unknown(_DELAY, min(settings.sensors.delay, 0.1), 3 * CONTROL_PERIOD, (LATEST - 1) * CONTROL_PERIOD),
    ]


def fit_runs(
    robot: Robot, pieces: list[Piece], fits_drag: bool, workers: Workers, on_progress: Callable[[float], None]
) -> Findings:
    settings = robot.settings
    if settings.water.waves.height or settings.tether or settings.site:
        raise settings.error(
            "identify", "a run can be replayed only with no waves, tether or height map; use a tank"
        )
    if len(pieces) < _LEAST_PIECES:
        raise InputError("the bags need about 15 s in which the robot is active and all its topics are heard")
    moving = [
        each for each in pieces if np.ptp(compared("angle", each.signals["angle"]), axis=0).max() > _STILL
    ]
    is_still = len(moving) < _LEAST_PIECES
    pieces = (
        [replace(each, signals={"angle": each.signals["angle"]}) for each in pieces] if is_still else moving
    )
    pieces = [
        pieces[index]
        for index in np.unique(np.linspace(0, len(pieces) - 1, _MOST_PIECES).round().astype(int))
    ]
    held = pieces[2::4]
    search = _Search(robot, [each for index, each in enumerate(pieces) if index % 4 != 2], fits_drag, workers)
    unknowns, found = search.unknowns, Findings()
    free = np.array([each.key == _STRENGTH or not is_still for each in unknowns])
    is_site = free & [bool(each.bag) for each in unknowns]
    x, deviations, spread = search.descend(
        search.first_guess() * free, free, _ROUNDS, lambda done: on_progress(0.8 * done)
    )
    # A value that the data denies is changed, however loosely the data gives another.
    free = (deviations < _DETERMINED) | (np.abs(x) > 3 * deviations) | is_site
    x, moves = np.where(free, x, 0.0), free.copy()
    if free[-1]:  # The simulator delays by whole ticks.
        ticks = round(unknowns[-1].value(x[-1]) / CONTROL_PERIOD)
        x[-1], moves[-1] = (ticks * CONTROL_PERIOD - unknowns[-1].given) / (unknowns[-1].step or 1.0), False
    x = search.descend(x, moves, _LAST_ROUNDS, lambda done: on_progress(0.8 + 0.2 * done))[0]

    for unknown, at, deviation, is_free in zip(unknowns, x.tolist(), deviations.tolist(), free, strict=True):
        value, name = unknown.value(at), f"{unknown.key} in {unknown.bag}" if unknown.bag else unknown.key
        unit = _SITE[unknown.key][1] if unknown.bag else unit_at(settings, unknown.key)
        if not is_free:
            found.undetermined.append(name)
            continue
        interval = unknown.value(at - spread * deviation), unknown.value(at + spread * deviation)
        size = deviation * (unknown.step or value)
        found.estimates.append(Estimate(name, unit, unknown.given, value, size, interval))
        if not unknown.bag and (unknown.step is None or not interval[0] <= unknown.given <= interval[1]):
            found.changes[unknown.key] = f"{value:.4g} {unit}" if unit else float(f"{value:.4g}")
    found.checks = _checks(search, held, x)
    found.problems = [
        f"Even fitted, the model misses the {check.name} by {share:.0%} of its swing, so its values are doubtful. "
        "Check the masses, the wet weight and the joints' zeros."
        for check in found.checks[:1]
        if not (share := check.held_out_error / max(float(np.std(check.measured)), 0.02)) < _POOR
    ]
    found.problems += [
        f"The feet bear {check.level:.0%} of what the file's wet weight puts on them, so the values are doubtful. "
        "Weigh the robot in water, and check the feet's sensors."
        for check in found.checks
        if abs(check.level - 1) > _OFF_WEIGHT
    ]
    if _STRENGTH in found.changes:
        found.problems += _give_strength_to_muscles(robot, found.changes)
    found.problems += [
        "The joints hardly move, so at most the muscles' strength is found, and that only if the joints have little "
        "friction. Record 15 s or more in which they swing."
    ] * is_still
    return found


def _give_strength_to_muscles(robot: Robot, changes: dict[str, Any]) -> list[str]:
    """Moves the strength to the muscles' types, where the controller sees it too. Returns any problem."""
    strength, changes[_STRENGTH] = changes[_STRENGTH], 1.0
    for name in dict.fromkeys(muscle.type for _, muscle in muscle_entries(robot.settings)):
        changes[f"muscle_types.{name}.strength"] = float(
            f"{strength * robot.settings.muscle_types[name].strength:.4g}"
        )
    try:
        MuscleController(build_robot(robot.settings.overridden(changes=changes)))
    except BathypodError as error:
        return [f"With the muscles as they were found, the controller refuses the robot: {error}"]
    return []


def _checks(search: "_Search", held: list[Piece], x: Array) -> list[Check]:
    """Each shows the column that swings most, in the pieces that were held out."""
    before, after, checks = *search.replays([0 * x, x], held), list[Check]()
    for name in (name for name in SIGNALS if all(name in piece.signals for piece in held)):
        measured = np.concatenate([compared(name, piece.signals[name]) for piece in held])
        given, fitted = (np.concatenate([each[name] for each in run]) for run in (before, after))
        given, fitted = (each - _offset(name, each - measured) for each in (given, fitted))
        errors = [float(np.sqrt(np.mean((measured - each) ** 2))) for each in (given, fitted)]
        times, column = CONTROL_PERIOD * np.arange(len(measured), dtype=float), measured.std(axis=0).argmax()
        level = float(measured.sum() / fitted.sum()) if name == "foot force" else 1.0
        shown = measured[:, column], fitted[:, column]
        checks.append(
            Check(
                name,
                SIGNALS[name],
                times,
                "time in the held-out pieces (s)",
                *shown,
                errors[0],
                errors[1],
                level,
            )
        )
    return checks


def _offset(name: str, misses: Array) -> Array | float:
    return misses.mean(axis=0) if name == "tilt" else 0.0


class _Search:
    """Levenberg and Marquardt's, with each signal weighed by how well it is matched so far."""

    def __init__(self, robot: Robot, pieces: list[Piece], fits_drag: bool, workers: Workers) -> None:
        self._variants, self._pieces, self._workers = Variants(robot.settings), pieces, workers
        self.unknowns = _unknowns(robot, pieces, fits_drag)
        self._names = [name for name in SIGNALS if all(name in piece.signals for piece in pieces)]
        self._measured = self._flat(
            [{n: compared(n, piece.signals[n]) for n in self._names} for piece in pieces]
        )

    def first_guess(self) -> Array:
        """Returns the file's values, but for the slope that each bag's mean tilt shows."""
        x = np.zeros(len(self.unknowns))
        (run,) = self.replays([x], self._pieces)
        for index, unknown in enumerate(self.unknowns):
            if unknown.key.startswith("slope.") and "tilt" in self._names:
                rises = []
                for piece, replayed in zip(self._pieces, run, strict=True):
                    roll, pitch = (compared("tilt", piece.signals["tilt"]) - replayed["tilt"]).mean(axis=0)
                    rise = complex(-pitch, roll) * cmath.exp(1j * piece.yaw)
                    rises += [rise] if piece.bag == unknown.bag and cmath.isfinite(rise) else []
                mean = sum(rises) / max(len(rises), 1)
                x[index] = (mean.real if unknown.key == "slope.x" else mean.imag) / _SITE[unknown.key][0]
        return x

    def replays(self, points: list[Array], pieces: list[Piece]) -> list[list[dict[str, Array]]]:
        """Returns the replay of each piece, for each value of the unknowns. One bag's site does not touch another's."""
        bags = {bag: list(own) for bag, own in groupby(pieces, lambda piece: piece.bag)}
        wanted = [
            [
                (
                    bag,
                    tuple(
                        at * (each.bag in (None, bag))
                        for each, at in zip(self.unknowns, x.tolist(), strict=True)
                    ),
                )
                for bag in bags
            ]
            for x in points
        ]
        jobs = list(dict.fromkeys(job for each in wanted for job in each))
        runs = run_in_order(self._workers, (self._job(x, bags[bag]) for bag, x in jobs))
        done = dict(zip(jobs, runs, strict=True))
        return [[piece for job in each for piece in done[job]] for each in wanted]

    def _job(self, x: Sequence[float], pieces: list[Piece]) -> Callable[[], list[dict[str, Array]]]:
        """The seabed has no bumps, since it is not known where on them the robot was.

        The simulator's seabed rises along x, so the robot and the current are turned to suit.
        """
        own = [
            (each, at) for each, at in zip(self.unknowns, x, strict=True) if each.bag in (None, pieces[0].bag)
        ]
        values = {each.key: each.value(at) for each, at in own}
        changes: dict[str, Any] = {each.key: values[each.key] for each, at in own[:-1] if at and not each.bag}
        if "slope.x" in values:
            rise, uphill = cmath.polar(complex(values["slope.x"], values["slope.y"]))
            current = complex(values["current.x"], values["current.y"]) * cmath.exp(-1j * uphill)
            changes["seabed.slope"] = min(math.atan(rise), 0.8)
            changes["water.current"] = [current.real, current.imag, self._variants.base.water.current[2]]
            pieces = [replace(piece, yaw=piece.yaw - uphill) for piece in pieces]
        robot = self._variants.robot(changes | {"seabed.roughness": 0.0, "sim.faults": []})
        return partial(replay, robot, pieces, values[_DELAY])

    def descend(
        self, x: Array, free: Mask, rounds: int, on_progress: Callable[[float], None]
    ) -> tuple[Array, Array, float]:
        """The best unknowns, their standard deviations, and how many of those make a 95 % interval."""
        lower, upper = np.transpose([each.bounds for each in self.unknowns])
        (misses,), steps, deviations = (
            self._misses([x]),
            _STEP * np.eye(len(x))[free],
            np.full(len(x), np.inf),
        )
        stalls, clusters = 0, len(self._measured[0]) // _CLUSTER
        for done in range(rounds if free.any() else 0):
            floors = [_BEST_MATCH * each.std(axis=0).mean() + 1e-9 for each in self._measured]
            noises = [
                np.hypot(np.sqrt(np.mean(each**2)), floor) for each, floor in zip(misses, floors, strict=True)
            ]

            def weighed(misses: list[Array], noises: list[float] = noises) -> Array:
                """So that a cluster's squares add up to about one for each signal."""
                parts = [
                    each / noise / math.sqrt(_CLUSTER * each.shape[1])
                    for each, noise in zip(misses, noises, strict=True)
                ]
                return np.hstack(parts).ravel()

            errors = weighed(misses)
            ways = np.where(x - _STEP < lower, 1, (-1) ** done)[
                free
            ]  # Each way in turn, lest one side mislead.
            nudged = self._misses(list(x + ways[:, None] * steps))
            slopes = np.column_stack([weighed(each) - errors for each in nudged]) / (ways * _STEP)
            deviations[free] = _deviations(slopes, errors, clusters)
            trials = []
            for damping, stretch in _TRIALS:
                trial, pull = x.copy(), slopes.T @ errors + x[free] / _PRIOR**2 / _CLUSTER
                moves = ~(((x[free] <= lower[free]) & (pull > 0)) | ((x[free] >= upper[free]) & (pull < 0)))
                curvature = (slopes.T @ slopes)[np.ix_(moves, moves)]
                curvature += np.diag(damping * curvature.diagonal() + 1 / _PRIOR**2 / _CLUSTER + damping)
                step = -stretch * np.linalg.solve(curvature, pull[moves])
                trial[np.flatnonzero(free)[moves]] += step / max(
                    np.abs(step).max(initial=0.0) / _LONGEST_STEP, 1.0
                )
                trials.append(np.clip(trial, lower, upper))
            # A search that has wandered along a flat valley may do better with one of the file's values back.
            trials += [x * (step == 0) for step in steps if stalls]
            tried = self._misses(trials)
            costs = [np.sum(weighed(each) ** 2) for each in tried]
            best = int(np.argmin(costs))
            on_progress((done + 1) / rounds)
            is_settled = (np.abs(trials[best] - x) < deviations / 2).all()
            if costs[best] < errors @ errors:
                x, misses = trials[best], tried[best]
            stalls = stalls + 1 if is_settled or costs[best] > 0.995 * (errors @ errors) else 0
            if stalls == 2:
                break
        return x, deviations, float(student.ppf(0.975, max(clusters - 1, 1)))

    def _misses(self, points: list[Array]) -> list[list[Array]]:
        """A piece that cannot be simulated misses by the whole of each signal."""
        found = []
        for run in self.replays(points, self._pieces):
            misses = [
                np.nan_to_num(fitted) - measured
                for fitted, measured in zip(self._flat(run), self._measured, strict=True)
            ]
            found.append([each - _offset(name, each) for name, each in zip(self._names, misses, strict=True)])
        return found

    def _flat(self, run: list[dict[str, Array]]) -> list[Array]:
        return [np.concatenate([piece[name] for piece in run]) for name in self._names]


def _deviations(slopes: Array, errors: Array, clusters: int) -> Array:
    """The larger of two: as if each cluster were one sample of each signal, and from how the clusters disagree."""
    inverse = np.linalg.inv(slopes.T @ slopes + np.eye(slopes.shape[1]) / _PRIOR**2)
    pulls = (slopes * errors[:, None]).reshape(clusters, -1, slopes.shape[1]).sum(axis=1) @ inverse
    return np.sqrt(
        np.maximum(inverse.diagonal(), (pulls**2).sum(axis=0) * clusters / max(clusters - len(inverse), 1))
    )
