"""The verdict on one chain at one posture and one set of pressures, and what it is owed to."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from bathypod.muscle.laws import contraction, is_overstretched, tension
from bathypod.stability.minors import Minors, leading_minors
from bathypod.stability.modes import Mode, leading_mode, mass_matrix
from bathypod.stability.statics import Statics
from bathypod.vectors import Array


class Verdict(StrEnum):
    STABLE = "stable"
    BUCKLES = "buckles"
    NEUTRAL = "neutral"
    """A margin of zero, which is not stable."""
    SLACK = "slack"
    """No muscle pulls."""
    STALE = "stale"
    """The monitor lacks the data to judge."""


@dataclass(frozen=True)
class Assessment:
    hessian: Array
    minors: Minors
    margin: float
    mode: Mode
    torque: Array
    """What is left unbalanced on each joint."""
    equilibrium: bool
    taut: bool
    """Whether any muscle pulls."""
    stretch_stiffness: float

    @property
    def stable(self) -> bool:
        return self.margin > 0

    @property
    def verdict(self) -> Verdict:
        if self.margin == 0:
            return Verdict.NEUTRAL if self.taut else Verdict.SLACK
        return Verdict.STABLE if self.stable else Verdict.BUCKLES

    @property
    def shape(self) -> str | None:
        return self.mode.shape if self.margin < 0 else None


@dataclass(frozen=True)
class MuscleShare:
    name: str
    pressure: float
    length: float
    contraction: float
    force: float
    stiffness: float
    overstretched: bool
    margin: float
    """What it adds to the margin, or takes. With that of the springs and loads, the shares sum to it."""


def assess(statics: Statics, pressures: Array) -> Assessment:
    derivatives = statics.at(pressures)
    hessian, torque = derivatives.hessian, 0.0 - derivatives.gradient
    return Assessment(
        hessian,
        leading_minors(hessian),
        derivatives.margin,
        leading_mode(hessian, mass_matrix(statics)),
        torque,
        derivatives.balanced,
        derivatives.taut,
        derivatives.stretch_stiffness,
    )


def margin_shares(statics: Statics, pressures: Array) -> tuple[list[MuscleShare], float]:
    """Each muscle's stiffness along the softest direction, and that of the springs and loads together."""
    softest = np.linalg.eigh(statics.at(pressures).hessian).eigenvectors[:, :1]
    shares = []
    for muscle in statics.muscles:
        record, length, pressure = muscle.record, muscle.length, pressures[muscle.record["channel"]]
        force, stiffness = tension(record, length, pressure)
        margin = float(np.dot((force, stiffness), muscle.along(softest)[:, 0]))
        shortening, too_long = contraction(record, length), is_overstretched(record, length)
        shares.append(
            MuscleShare(muscle.name, pressure, length, shortening, force, stiffness, too_long, margin)
        )
    return shares, (softest.T @ statics.passive_hessian @ softest).item()
