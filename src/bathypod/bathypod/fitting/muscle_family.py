"""The muscle types among which a fit searches, and how far each is from the bench data."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.optimize import OptimizeResult, least_squares

from bathypod.base.records import Array, Mask
from bathypod.fitting.table import Table
from bathypod.muscle.laws import forces, least_force, muscle_record
from bathypod.settings.muscles import Law, MuscleType

_ROBUST_SCALE = 0.05
"""In the search for outliers, an error past this share of the peak counts for less and less."""
_BRAID_ANGLES = (math.radians(15), math.radians(45))
USUAL_BRAID_ANGLE = math.radians(20)
_TABLE_ROWS = 4


def predicted(kind: MuscleType, bench: Table) -> Array:
    """Return the force that a type gives in each row."""
    columns = (bench[name] for name in ("rest_length", "length", "pressure", "slip"))
    return forces(muscle_record(kind, 1.0), *map(np.ascontiguousarray, columns))


@dataclass(frozen=True)
class Family:
    """The muscle types that the data can tell apart, each given by unknowns of about unit size.

    The first unknown is the blocked force per pascal. With the braid's angle it sets the diameter, or the other way.
    """

    bench: Table
    slack: float
    law: Law
    max_pressure: float
    angle: float | None = None
    diameter: float | None = None
    has_knee: bool = False
    """Whether `elastic_knee` and `braid_factor` are fitted. The forces then say nothing of the braid's angle."""
    has_friction: bool = False

    @cached_property
    def taut(self) -> Mask:
        """Which rows have a force that the load cell can be trusted for."""
        return self.bench["force"] > self.slack

    @cached_property
    def units(self) -> dict[str, float]:
        """The size of each unknown that is no pure number."""
        force, pressures = self.bench["force"].max(), self.bench["pressure"][self.taut]
        ends = dict.fromkeys(("end_force_length", "end_stroke_length"), self.bench["rest_length"].min())
        tube = dict.fromkeys(("force", "force_offset", "elastic_linear", "elastic_quadratic"), force)
        return {"blocked": force / np.quantile(pressures[pressures > 0], 0.8)} | ends | tube

    @cached_property
    def levels(self) -> int:
        """How many clearly different contractions the muscle pulls at."""
        contractions = self.bench["contraction"][self.taut]
        return len(np.unique(np.round(contractions / (np.ptp(contractions) or 1.0) * 8)))

    @cached_property
    def unknowns(self) -> dict[Any, tuple[float, float, float, float]]:
        """Each unknown's two starts and its limits, by its setting's name, or by its pressure in the spring's table."""
        pressures, contractions = (
            np.abs(self.bench[name][self.taut]) for name in ("pressure", "contraction")
        )
        found: dict[Any, tuple[float, float, float, float]] = {"blocked": (1.0, 1.0, 1e-3, 1e3)}
        if self.law == "spring":
            # Only a contracted muscle says where the force ends.
            telling = pressures[contractions > 0.2 * contractions.max()]
            knots = [float(f"{p:.2g}") for p in np.quantile(telling, np.linspace(0, 1, _TABLE_ROWS))]
            found |= {knot: (0.15, 0.35, 0.01, 0.9) for knot in knots if knot >= 100}
        else:
            found |= {"force_offset": (-0.01, -0.01, -10.0, 0.0), "elastic_linear": (0.1, 5.0, 0.0, 1e3)}
            found |= {"elastic_quadratic": (0.1, 0.1, 0.0, 1e4)} if self.levels > 2 else {}
            if self.has_knee:
                most = contractions.max()
                found |= {"elastic_knee": (0.5 * most, 0.7 * most, 0.3 * most, most)}
                found |= {"braid_factor": (0.3, 0.9, 0.0, 2.0), "elastic_quadratic": (30.0, 10.0, 0.0, 1e4)}
            elif not (self.angle or self.diameter):
                found["braid_angle"] = 0.4, 0.4, *_BRAID_ANGLES
        if np.ptp(self.bench["rest_length"]) > 0.2 * self.bench["rest_length"].max():
            found |= {"end_force_length": (0.3, 0.3, 0.0, 5.0), "end_stroke_length": (0.05, 0.05, 0.0, 5.0)}
        return found | ({"hysteresis": (0.01, 0.01, 0.0, 0.3)} if self.has_friction else {})

    def best(self, robust: bool = False) -> OptimizeResult:
        """Find the best unknowns. A robust fit may be scaled by an outlier, so it also starts from weaker muscles."""
        *starts, lower, upper = np.array(list(self.unknowns.values())).T
        options = {"loss": "cauchy", "f_scale": _ROBUST_SCALE, "ftol": 1e-4} if robust else {}
        options |= {"x_scale": np.abs(starts).max(axis=0)} if self.has_knee else {}
        scaled = np.array([name in self.units for name in self.unknowns])
        starts += [starts[0] * np.where(scaled, share, 1) for share in (0.3, 0.01)] if robust else []
        results = (
            least_squares(self.residuals, start, bounds=(lower, upper), max_nfev=60, **options)
            for start in starts
        )
        return min(results, key=lambda result: result.cost)

    def errors(self, kind: MuscleType, bench: Table) -> Array:
        """Return each row's error. A slack row says only that the force is at most `slack`, whatever was read."""
        taut = bench["force"] > self.slack
        errors = predicted(kind, bench) - np.where(taut, bench["force"], max(self.slack, 0.0))
        return np.where(taut | (errors > 0), errors, 0.0)

    def residuals(self, unknowns: Array) -> Array:
        """Return the errors as shares of the peak, and a penalty on a law that never goes slack."""
        kind = self.member(unknowns)
        never_slack = (
            10 * math.sqrt(len(self.taut)) * least_force(muscle_record(kind, 1.0), self.max_pressure)
        )
        return np.append(self.errors(kind, self.bench), never_slack) / self.units["force"]

    def on_bounds(self, unknowns: Array) -> list[str]:
        """Name the unknowns that the search's limits set, and not the data. A term of zero is an answer."""
        return [
            f"The braid's angle is on the limit of the search, {math.degrees(value):.0f} deg"
            if name == "braid_angle"
            else f"max_contraction at {name / 1e3:g} kPa is on the limit of the search, {value:.2g}"
            for (name, (_, _, *limits)), value in zip(self.unknowns.items(), unknowns, strict=True)
            if (name == "braid_angle" or isinstance(name, float))
            and np.isclose(value, limits, rtol=5e-3).any()
        ]

    def member(self, unknowns: Array) -> MuscleType:
        """Return the type that these unknowns stand for."""
        own = {
            name: value * self.units.get(name, 1) for name, value in zip(self.unknowns, unknowns, strict=True)
        }
        # Schulte's blocked force per pascal is pi D^2 / 4 (2 / sin^2 theta - 3).
        blocked = own.pop("blocked") * 4 / math.pi
        angle = own.pop("braid_angle", self.angle or USUAL_BRAID_ANGLE)
        if self.diameter:
            angle = math.asin(math.sqrt(2 / (3 + blocked / self.diameter**2)))
        if self.law == "spring":
            own["max_contraction"] = tuple(
                (knot, own.pop(knot)) for knot in list(own) if isinstance(knot, float)
            )
        if self.has_knee:  # The unknown is the slope past the knee, which so stays positive.
            own["elastic_linear"] += 2 * own["elastic_quadratic"] * own["elastic_knee"]
        diameter = math.sqrt(blocked / (2 / math.sin(angle) ** 2 - 3))
        return MuscleType.model_construct(
            law=self.law, diameter=diameter, braid_angle=angle, max_pressure=self.max_pressure, **own
        )


def simplest_fit(family: Family, noise: float) -> tuple[Family, Array]:
    """Return a family and its best unknowns. It has a knee only if that takes a fifth off an error over `noise`."""
    found = family.best()
    if family.law == "schulte" and family.levels > 3 and 2 * found.cost > noise**2 * family.taut.sum():
        richer = replace(family, has_knee=True)
        if (other := richer.best()).cost < 0.8**2 * found.cost:
            return richer, other.x
    return family, found.x
