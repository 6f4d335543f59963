"""The verdict on one chain at one posture and one set of pressures, and what it is owed to."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from bathypod.base.errors import InputError, suggest
from bathypod.base.records import Array
from bathypod.muscle.laws import contraction, is_overstretched, tension
from bathypod.robot.description import Robot
from bathypod.stability.minors import Minors, leading_minors
from bathypod.stability.modes import Mode, leading_mode
from bathypod.stability.statics import Statics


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
    """Of one chain at one posture, with its pressures held."""

    hessian: Array
    """(n, n) N m/rad, for its n joints."""
    minors: Minors
    """The Hessian's leading principal minors: `signs`, `log10` and `values`, each (n,)."""
    margin: float
    """N m/rad: the Hessian's least eigenvalue. It is stable above zero."""
    mode: Mode
    """The motion that grows fastest or swings slowest: its `angles` (n,) and its `growth_rate` (1/s)."""
    torque: Array
    """(n,) N m: what is left unbalanced on each joint."""
    equilibrium: bool
    """Whether that is nothing."""
    taut: bool
    """Whether any muscle pulls."""
    stretch_stiffness: float
    """N m/rad that stretching the muscles alone gives the average joint."""

    @property
    def stable(self) -> bool:
        return self.margin > 0

    @property
    def verdict(self) -> Verdict:
        """`stable`, `buckles`, `neutral` or `slack`."""
        if self.margin == 0:
            return Verdict.NEUTRAL if self.taut else Verdict.SLACK
        return Verdict.STABLE if self.stable else Verdict.BUCKLES

    @property
    def shape(self) -> str | None:
        """`bow` or `zigzag`, if it buckles."""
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
        leading_mode(hessian, statics.mass),
        torque,
        derivatives.balanced,
        derivatives.taut,
        derivatives.stretch_stiffness,
    )


def assess_chain(
    robot: Robot, pressures: Mapping[str, float] = {}, angles: Array | None = None, chain: str | None = None
) -> Assessment:
    """Whether a chain buckles, as `bathypod stability` judges it.

    `pressures` (Pa), by channel, muscle, pair or group, replace the file's. `angles` ((joints,) rad) are by default
    the standing pose. `chain` is needed only if the robot has several.
    """
    name = next(iter(robot.chains)) if chain is None and len(robot.chains) == 1 else chain
    if name is None or name not in robot.chains:
        raise InputError(f"name the chain; {suggest(name or '', robot.chains)}")
    if angles is not None and (np.shape(angles) != robot.stand.shape or not np.isfinite(angles).all()):
        raise InputError(f"the angles must be {len(robot.stand)} finite numbers, one for each joint")
    statics = Statics(robot, robot.chains[name], robot.stand if angles is None else angles)
    return assess(statics, robot.muscles.pressures_with(pressures.items()))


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
