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

from bathypod.base.errors import InputError
from bathypod.base.problems import Problem
from bathypod.base.records import Array, Mask
from bathypod.fitting.estimates import rms
from bathypod.fitting.identifying.findings import Findings, FittedValue, SignalFit
from bathypod.fitting.identifying.sharing import KEYS, link_changes, totals
from bathypod.fitting.identifying.tank_logs import Drop, Tow
from bathypod.robot.description import Robot
from bathypod.settings.world import UNITS

DRAG, LINEAR, ADDED = range(3)
"""The order of `KEYS`."""

_MAX_RELATIVE_DEVIATION = 0.3
"""A value is taken if its standard deviation is under this share of it."""
_NEGLIGIBLE = 1e-3
"""An offset under this share of a tow's largest force is taken as rounding."""
_FOLDS, _BLOCKS = 5, 15
"""For the held-out error, a record is cut into blocks, since neighbouring samples would give each other away."""
_POOR = 0.03, 0.1
"""A held-out error over this share of the largest measurement is a problem, for a drop and for a tow."""


def fit_tank(robot: Robot, drops: Sequence[Drop], tows: Sequence[Tow], found: Findings) -> None:
    """Add to what is `found` the coefficients along each axis, and the links' settings that give them."""
    given = totals(robot)
    wanted = np.full(given.shape, np.nan)
    for axis, name in enumerate("xyz"):
        towed = [tow for tow in tows if tow.axis == axis]
        records: list[Drop | Tow] = [*drops, *towed] if name == "z" else [*towed]
        values = _fit_axis(_AxisFit(robot, records, given[:, axis]), found) if records else {}
        for kind, key in enumerate(KEYS):
            if kind in values:
                wanted[kind, axis], found.estimates[f"{key}.{name}"] = values[kind].value, values[kind]
            else:
                found.undetermined.append(f"{key}.{name}")
    changes, unmet = link_changes(robot, wanted)
    found.changes.update(changes)
    found.problems.extend(unmet)


def distance_fallen(times: Array, weight: float, mass: float, linear: float, quadratic: float) -> Array:
    """Return the closed form of that equation, which is Riccati's."""
    root, times = math.sqrt(linear**2 + 4 * quadratic * weight), np.maximum(times, 0.0)
    terminal, ratio = 2 * weight / (linear + root), (linear - root) / (linear + root)
    transient = np.log1p(-ratio * np.expm1(-root / mass * times) / (1 - ratio))
    return terminal * times + mass / quadratic * transient


def _select(fit: "_AxisFit") -> tuple[Array, Mask, Array, Array]:
    """Return the best unknowns, which are free, their deviations, and the two ends of their 95 % intervals.

    Linear drag and a load cell's offset are taken only if they stand well clear of zero, and the other coefficients
    only if they are determined. An interval is widened by what a term that was not taken could still do to it.
    """
    free, offsets = fit.candidates(), fit.offsets()
    widening = np.zeros((2, len(free)))
    while free[:3].any():
        best = fit.solve(free)
        covariance, spread = fit.covariance(best, free)
        deviations = np.sqrt(covariance.diagonal())
        # In a drop, a linear term that is chance moves the others far.
        allowed = np.full(len(free), (0.55 if fit.has_drops else 0.9) / spread)
        allowed[[DRAG, ADDED]] = _MAX_RELATIVE_DEVIATION
        sizes = np.where(np.arange(len(free)) < 3, best, np.abs(best))
        sizes[list(offsets)] *= sizes[list(offsets)] > _NEGLIGIBLE * np.array(list(offsets.values()))
        doubts = deviations / np.maximum(allowed * sizes, 1e-100)
        optional = sorted([LINEAR, *offsets], key=lambda index: -doubts[index])
        unclear = next(
            (index for index in (*optional, ADDED, DRAG) if free[index] and doubts[index] >= 1), None
        )
        margins = np.outer((-spread, spread), deviations)
        if unclear is None:
            return best, free, np.ptp(margins + widening, axis=0) / (2 * spread), best + margins + widening
        free[unclear] = False
        if unclear in optional:
            ends = best[unclear] + margins[:, unclear]
            ends = np.maximum(ends, 0.0) - fit.given[LINEAR] if unclear == LINEAR else ends
            shifts = np.outer([0.0, *ends], covariance[unclear] / (covariance[unclear, unclear] + 1e-300))
            widening += [shifts.min(axis=0), shifts.max(axis=0)]
    raise InputError(
        f"{fit.records[0].source}: no drag can be told from it; check its units, and the file's mass and wet weight"
    )


def _fit_axis(fit: "_AxisFit", found: Findings) -> dict[int, FittedValue]:
    """Return the coefficients that are determined, and add each record's offset and errors to what is `found`."""
    best, free, deviations, ends = _select(fit)
    models = fit.predict(best), fit.predict(fit.solve(free & fit.of_drops())), fit.blind(best, free)
    for record, offset, fitted, before, blind in zip(fit.records, best[4::2], *models, strict=True):
        if isinstance(record, Tow) and (record.zero or offset):
            found.offsets[record.source] = record.zero + float(offset)
        is_drop, (along, measured) = isinstance(record, Drop), _series(record)
        unit, label = ("m", "time (s)") if is_drop else ("N", "speed (m/s)")
        errors = rms(measured - before), rms(measured - blind)
        name = Path(record.source).name
        found.errors.append(SignalFit(name, unit, *errors, label, along, measured, fitted))
        if (share := errors[1] / np.abs(measured).max()) > _POOR[not is_drop]:
            doubt = "body fell from rest and stayed upright" if is_drop else "force is net of the strut's"
            sentence = f"{record.source} is missed by {share:.0%}; check that the {doubt}."
            found.problems.append(Problem("poor_fit", sentence))
    ends[0, [DRAG, LINEAR]] = np.maximum(ends[0, [DRAG, LINEAR]], 0.0)
    rows = zip(KEYS, *(each[:3].tolist() for each in (fit.given, best, deviations, *ends)), strict=True)
    return {
        kind: FittedValue(UNITS[key][0], given, value, deviation, (low, high))
        for kind, (key, given, value, deviation, low, high) in enumerate(rows)
        if free[kind]
    }


def _series(record: Drop | Tow) -> tuple[Array, Array]:
    return (record.times, record.travel) if isinstance(record, Drop) else (record.speeds, record.forces)


@dataclass
class _AxisFit:
    """The fit along one axis. Its unknowns are the three coefficients, and then two for each record.

    Those of a drop are its moment of release and its depth there. A tow has no use for the first, and the second is its
    load cell's offset.
    """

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
            offset + distance_fallen(each.times - release, weight, mass, linear, max(quadratic, 1e-9))
            if isinstance(each, Drop)
            else each.speeds * (linear + quadratic * each.speeds) + offset * each.signs
            for each, (release, offset) in zip(self.records, unknowns[3:].reshape(-1, 2), strict=True)
        ]

    def misses(self, unknowns: Array) -> list[Array]:
        pairs = zip(self.predict(unknowns), self.records, strict=True)
        found = [fitted - _series(each)[1] for fitted, each in pairs]
        return [each[used] for each, used in zip(found, self.used, strict=True)] if self.used else found

    def solve(self, free: Mask, start: Array | None = None) -> Array:
        """Fit the `free` unknowns. Each record counts by its own scatter, which a first round finds."""
        held = np.r_[self.given, np.zeros(len(free) - 3)]
        best = np.where(free, self._guess() if start is None else start, held)
        lower = np.r_[0.0, 0.0, -self.robot.mass / 2, np.full(len(best) - 3, -np.inf)]
        noises = np.array([np.abs(_series(each)[1]).max() / 100 for each in self.records])

        def errors(values: Array) -> Array:
            best[free] = values
            return np.concatenate(list(map(np.divide, self.misses(best), noises)))

        for _ in range(2 if free.any() else 0):
            best[free] = least_squares(errors, best[free], bounds=(lower[free], np.inf), x_scale="jac").x
            noises = np.array(list(map(rms, self.misses(best)))) + 1e-7 * noises
        return best

    def covariance(self, best: Array, free: Mask) -> tuple[Array, float]:
        """Return the covariance of the unknowns, and how many standard deviations make a 95 % interval.

        Misses that follow each other count for fewer samples, and a tow's may grow with its force.
        """
        misses = self.misses(best)
        steps = 1e-6 * (np.abs(best) + 1e-3) * np.eye(len(best))
        moved = (np.concatenate(self.misses(best + step)) - np.concatenate(misses) for step in steps[free])
        noises = np.concatenate([np.full(len(each), rms(each) + 1e-12) for each in misses])
        slopes = np.column_stack(list(moved)) / steps[free].sum(axis=1) / noises[:, None]
        sizes, spare = np.linalg.norm(slopes, axis=0) + 1e-300, len(noises) - free.sum()
        normal = (slopes / sizes).T @ (slopes / sizes) + 1e-12 * np.eye(len(sizes))
        inverse = np.linalg.inv(normal) / np.outer(sizes, sizes)
        leverage, variances = np.einsum("ij,jk,ik->i", slopes, inverse, slopes), []
        parts = np.split(np.minimum(leverage, 0.99), np.cumsum([len(each) for each in misses])[:-1])
        for record, each, lever in zip(self.records, misses, parts, strict=True):
            relative = each**2 / (np.mean(each**2) + 1e-24)
            if isinstance(record, Drop):
                lagged = np.clip(each[1:] @ each[:-1] / (each @ each + 1e-24), 0.0, 0.98)
                variances.append(np.full(len(each), (1 + lagged) / (1 - lagged)) / (1 - lever.mean()))
            else:
                variances.append(relative / (1 - lever) ** 2)
        covariance, pulls = np.zeros((len(best), len(best))), slopes @ inverse
        covariance[np.ix_(free, free)] = pulls.T * np.concatenate(variances) @ pulls
        return covariance, float(student.ppf(0.975, max(spare, 1)))

    def blind(self, best: Array, free: Mask) -> list[Array]:
        """Predict each part of each record by a fit to the other parts."""
        found = self.predict(best)
        blocks = [np.arange(len(each)) * min(_BLOCKS, len(each)) // len(each) % _FOLDS for each in found]
        for fold in range(_FOLDS):
            other = replace(self, used=[each != fold for each in blocks])
            for whole, part, block in zip(found, self.predict(other.solve(free, best)), blocks, strict=True):
                whole[block == fold] = part[block == fold]
        return found

    def of_drops(self) -> Mask:
        """Return which unknowns are the drops' own."""
        return np.r_[[False] * 3, np.repeat([isinstance(each, Drop) for each in self.records], 2)]

    def offsets(self) -> dict[int, float]:
        """Return the index of each offset that its tow has enough speeds to show, with that tow's largest force."""
        return {
            4 + 2 * number: float(np.abs(each.forces).max())
            for number, each in enumerate(self.records)
            if isinstance(each, Tow) and len(np.unique(each.speeds * each.signs)) > 3
        }

    def candidates(self) -> Mask:
        """Return which unknowns the records may determine."""
        free = self.of_drops()
        free[[DRAG, LINEAR, *self.offsets()]], free[ADDED] = True, self.has_drops
        return free

    def _guess(self) -> Array:
        """Guess the unknowns from each drop's last speed and where that line starts, or from the fastest tow."""
        weight, starts, quadratic = abs(self.robot.wet_weight), [], 0.0
        for each in self.records:
            if isinstance(each, Tow):
                starts += [0.0, 0.0]
                quadratic = quadratic or np.abs(each.forces).max() / each.speeds[-1] ** 2
                continue
            late = each.travel > 0.6 * each.travel.max()
            speed, offset = np.polyfit(each.times[late], each.travel[late], 1)
            lag = math.log(2) * (self.robot.mass + self.given[ADDED]) * speed / weight
            early = each.times[np.argmax(each.travel > 0.05 * each.travel.max())]
            starts, quadratic = [*starts, min(-offset / speed - lag, early), 0.0], weight / speed**2
        return np.r_[max(quadratic, 1e-6), self.given[LINEAR] + 1e-3 * quadratic, self.given[ADDED], starts]
