"""Drag and added mass from drops and tows, of the whole robot as it stands.

Along one axis, its drag is c1 v + c2 v^2. Let go from rest under its wet weight W, it obeys
(m + m_a) dv/dt = W - c1 v - c2 v^2. That gives only ratios to W, so the file's wet weight must be right.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.optimize import least_squares
from scipy.stats import t as student

from bathypod.errors import InputError
from bathypod.identifying.findings import Check, Estimate, Findings
from bathypod.identifying.sharing import KEYS, link_changes, totals
from bathypod.identifying.tank_logs import Drop, Tow
from bathypod.records import Array, Mask
from bathypod.robot.description import Robot
from bathypod.settings.world import UNITS

DRAG, LINEAR, ADDED = range(3)
"""The order of `KEYS`."""

_DETERMINED = 0.3
"""Of a value's standard deviation over it."""
_FOLDS, _BLOCKS = 5, 15
_POOR = 0.03, 0.1
"""Of the held-out error over the largest measurement, for a drop and for a tow."""


def fit_tank(robot: Robot, drops: Sequence[Drop], tows: Sequence[Tow]) -> Findings:
    found, given = Findings(), totals(robot)
    wanted = np.full(given.shape, np.nan)
    for axis, name in enumerate("xyz"):
        records: list[Drop | Tow] = [
            *(drops if axis == 2 else ()),
            *(tow for tow in tows if tow.axis == axis),
        ]
        estimates = _fit_axis(_AxisFit(robot, records, given[:, axis]), name, found) if records else {}
        for kind, key in enumerate(KEYS):
            wanted[kind, axis] = estimates[kind].value if kind in estimates else np.nan
            found.undetermined += [] if kind in estimates else [f"{key}.{name}"]
        found.estimates += estimates.values()
    found.changes, unmet = link_changes(robot, wanted)
    found.problems += unmet
    return found


def distance_fallen(times: Array, weight: float, mass: float, linear: float, quadratic: float) -> Array:
    """The closed form of that equation, which is Riccati's."""
    root = math.sqrt(linear**2 + 4 * quadratic * weight)
    terminal, ratio, times = (
        2 * weight / (linear + root),
        (linear - root) / (linear + root),
        np.maximum(times, 0.0),
    )
    return terminal * times + mass / quadratic * np.log1p(
        -ratio * np.expm1(-root / mass * times) / (1 - ratio)
    )


def _fit_axis(fit: "_AxisFit", axis: str, found: Findings) -> dict[int, Estimate]:
    """Linear drag is taken only if it stands well clear of zero, and the others only if they are determined."""
    free = np.array([True, True, fit.has_drops])
    while free.any():
        best = fit.solve(free)
        deviations, spread = fit.deviations(best, free)
        clear = (
            0.55 if fit.has_drops else 0.9
        ) / spread  # In a drop, one that is chance moves the others far.
        unclear = free & ~(deviations < np.array([_DETERMINED, clear, _DETERMINED]) * best[:3])
        if not unclear.any():
            break
        free[next(kind for kind in (LINEAR, ADDED, DRAG) if unclear[kind])] = False
    else:
        raise InputError(
            f"{fit.records[0].source}: no drag can be told from it; check its units, and the file's mass and wet weight"
        )
    for record, fitted, before, blind in zip(
        fit.records,
        fit.predict(best),
        fit.predict(fit.solve(~np.ones(3, bool))),
        fit.blind(best, free),
        strict=True,
    ):
        is_drop, (along, measured) = isinstance(record, Drop), _series(record)
        errors = (math.sqrt(np.mean((measured - each) ** 2)) for each in (before, blind))
        unit, label = ("m", "time (s)") if is_drop else ("N", "speed (m/s)")
        found.checks.append(
            check := Check(Path(record.source).name, unit, along, label, measured, fitted, *errors)
        )
        if (share := check.held_out_error / np.abs(measured).max()) > _POOR[not is_drop]:
            doubt = (
                "body was let go from rest and stayed upright" if is_drop else "force is net of the strut's"
            )
            found.problems.append(f"{record.source} is missed by {share:.0%}; check that the {doubt}.")
    return {
        kind: Estimate(
            f"{KEYS[kind]}.{axis}",
            UNITS[KEYS[kind]][0],
            fit.given.item(kind),
            best.item(kind),
            deviations.item(kind),
            (
                best.item(kind) - spread * deviations.item(kind),
                best.item(kind) + spread * deviations.item(kind),
            ),
        )
        for kind in np.flatnonzero(free).tolist()
    }


def _series(record: Drop | Tow) -> tuple[Array, Array]:
    return (record.times, record.travel) if isinstance(record, Drop) else (record.speeds, record.forces)


@dataclass
class _AxisFit:
    """The unknowns are the three coefficients, and then each record's moment of release and its depth there."""

    robot: Robot
    records: Sequence[Drop | Tow]
    given: Array
    used: list[Mask] | None = None

    @property
    def has_drops(self) -> bool:
        return isinstance(self.records[0], Drop)

    def predict(self, unknowns: Array) -> list[Array]:
        quadratic, linear, added = unknowns[:3]
        weight, mass = abs(self.robot.wet_weight), self.robot.mass + added
        return [
            depth + distance_fallen(each.times - release, weight, mass, linear, max(quadratic, 1e-9))
            if isinstance(each, Drop)
            else each.speeds * (linear + quadratic * each.speeds)
            for each, (release, depth) in zip(self.records, unknowns[3:].reshape(-1, 2), strict=True)
        ]

    def misses(self, unknowns: Array) -> list[Array]:
        found = [
            fitted - _series(each)[1]
            for fitted, each in zip(self.predict(unknowns), self.records, strict=True)
        ]
        return [each[used] for each, used in zip(found, self.used, strict=True)] if self.used else found

    def solve(self, free: Mask, start: Array | None = None) -> Array:
        """Each record counts by its own scatter, which a first round finds."""
        best, chosen = (self._guess() if start is None else start).copy(), self._chosen(free)
        best[:3] = np.where(free, best[:3], self.given)
        lower = np.r_[0.0, 0.0, -self.robot.mass / 2, np.full(len(best) - 3, -np.inf)]
        noises = np.array([np.abs(_series(each)[1]).max() / 100 for each in self.records])
        for _ in range(2 if chosen.any() else 0):

            def errors(values: Array, noises: Array = noises) -> Array:
                best[chosen] = values
                return np.concatenate(
                    [each / noise for each, noise in zip(self.misses(best), noises, strict=True)]
                )

            best[chosen] = least_squares(
                errors, best[chosen], bounds=(lower[chosen], np.inf), x_scale="jac"
            ).x
            noises = np.array([math.sqrt(np.mean(each**2)) for each in self.misses(best)]) + 1e-7 * noises
        return best

    def deviations(self, best: Array, free: Mask) -> tuple[Array, float]:
        """Of the coefficients; and how many of those make a 95 % interval.

        Misses that follow each other count for fewer samples, and a tow's may grow with its force.
        """
        chosen, misses = self._chosen(free), self.misses(best)
        steps = 1e-6 * (np.abs(best) + 1e-3) * np.eye(len(best))
        slopes = np.column_stack(
            [
                (np.concatenate(self.misses(best + step)) - np.concatenate(misses)) / step.sum()
                for step in steps[chosen]
            ]
        )
        noises = np.concatenate([np.full(len(each), math.sqrt(np.mean(each**2)) + 1e-12) for each in misses])
        slopes, spare = slopes / noises[:, None], len(noises) - chosen.sum()
        sizes = np.linalg.norm(slopes, axis=0) + 1e-300
        inverse = np.linalg.inv(
            (slopes / sizes).T @ (slopes / sizes) + 1e-12 * np.eye(len(sizes))
        ) / np.outer(sizes, sizes)
        leverage, variances = np.einsum("ij,jk,ik->i", slopes, inverse, slopes), []
        parts = np.split(np.minimum(leverage, 0.99), np.cumsum([len(each) for each in misses])[:-1])
        for record, each, lever in zip(self.records, misses, parts, strict=True):
            relative = each**2 / (np.mean(each**2) + 1e-24)
            if isinstance(record, Drop):
                lagged = np.clip(each[1:] @ each[:-1] / (each @ each + 1e-24), 0.0, 0.98)
                variances.append(np.full(len(each), (1 + lagged) / (1 - lagged)) / (1 - lever.mean()))
            else:
                variances.append(relative / (1 - lever) ** 2)
        covariance = inverse @ (slopes.T * np.concatenate(variances)) @ slopes @ inverse
        deviations = np.full(len(best), np.inf)
        deviations[chosen] = np.sqrt(covariance.diagonal())
        return deviations[:3], float(student.ppf(0.975, max(spare, 1)))

    def blind(self, best: Array, free: Mask) -> list[Array]:
        """Each part of each record, as a fit to the other parts predicts it."""
        found = self.predict(best)
        blocks = [np.arange(len(each)) * min(_BLOCKS, len(each)) // len(each) % _FOLDS for each in found]
        for fold in range(_FOLDS):
            other = replace(self, used=[each != fold for each in blocks])
            for whole, part, block in zip(found, self.predict(other.solve(free, best)), blocks, strict=True):
                whole[block == fold] = part[block == fold]
        return found

    def _chosen(self, free: Mask) -> Mask:
        return np.r_[free, np.repeat([isinstance(each, Drop) for each in self.records], 2)]

    def _guess(self) -> Array:
        """From each drop's last speed and where that line starts, or from the fastest tow."""
        weight, starts, quadratic = abs(self.robot.wet_weight), [], 0.0
        for each in self.records:
            if isinstance(each, Tow):
                starts += [0.0, 0.0]
                quadratic = quadratic or each.forces[-1] / each.speeds[-1] ** 2
                continue
            late = each.travel > 0.6 * each.travel.max()
            speed, offset = np.polyfit(each.times[late], each.travel[late], 1)
            lag = math.log(2) * (self.robot.mass + self.given[ADDED]) * speed / weight
            early = each.times[np.argmax(each.travel > 0.05 * each.travel.max())]
            starts, quadratic = [*starts, min(-offset / speed - lag, early), 0.0], weight / speed**2
        return np.array(
            [max(quadratic, 1e-6), self.given[LINEAR] + 1e-3 * quadratic, self.given[ADDED], *starts]
        )
