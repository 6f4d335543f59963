"""The verdict on one chain at one posture and one set of pressures, and what it is owed to."""

import math
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

import numpy as np
from scipy.linalg.lapack import dsygvx

from bathypod.base.arguments import NamedPressures, parse_list, parse_pressures
from bathypod.base.compiled import kernel
from bathypod.base.errors import ComputationError, InputError, suggest
from bathypod.base.records import Array
from bathypod.muscle.laws import braid_length, contraction, is_overstretched, tension
from bathypod.robot.description import Robot, as_robot
from bathypod.robot.dynamics import mass_matrix
from bathypod.stability.statics import Derivatives, Statics, chain_mass, derivatives_at_each


class Verdict(StrEnum):
    """What a chain's margin comes to, in a word."""

    STABLE = "stable"
    BUCKLES = "buckles"
    NEUTRAL = "neutral"
    """A margin of zero, which is not stable."""
    SLACK = "slack"
    """No muscle pulls."""
    STALE = "stale"
    """The monitor lacks the data to judge."""


@dataclass(frozen=True)
class Minors:
    """A matrix's leading principal minors, kept as signs and logarithms since they scale like stiffness^k."""

    signs: Array
    log10: Array
    """The logarithm of each magnitude, which is -inf for a minor of zero."""

    @property
    def values(self) -> Array:
        """The minors themselves, with NaN for one that is too large or too small for a float."""
        fits = (np.abs(self.log10) < 307) | (self.signs == 0)
        return self.signs * 10 ** np.where(fits, self.log10, np.nan)


@dataclass(frozen=True)
class Mode:
    """A solution of H v = lambda M v, for the Hessian H and the mass matrix M."""

    angles: Array
    """The vector v, scaled so that its largest angle is 1."""
    growth_rate: float
    """In 1/s, without damping: the motion grows as exp(rate t). Zero for a mode that does not grow."""

    @property
    def shape(self) -> str:
        """Whether it is a `bow` or a `zigzag`."""
        return mode_shape(self.angles)


@dataclass(frozen=True)
class Assessment:
    """The stability of one chain at one posture, with its pressures held."""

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
    stretch_stiffness: float
    """N m/rad that stretching the muscles alone gives the average joint."""

    @property
    def taut(self) -> bool:
        """Whether any muscle pulls."""
        return self.stretch_stiffness > 0

    @property
    def stable(self) -> bool:
        """Whether the margin is above zero."""
        return self.margin > 0

    @property
    def verdict(self) -> Verdict:
        """Whether it is `stable`, `buckles`, is `neutral` or is `slack`."""
        if self.margin == 0:
            return Verdict.NEUTRAL if self.taut else Verdict.SLACK
        return Verdict.STABLE if self.stable else Verdict.BUCKLES

    @property
    def shape(self) -> str | None:
        """Whether it buckles into a `bow` or a `zigzag`, or None if it does not buckle."""
        return self.mode.shape if self.margin < 0 else None


@dataclass(frozen=True)
class MuscleShare:
    """One muscle's state, and its share of the margin."""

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
    """Judge a posed chain at `pressures`, which has a value for every channel of the robot."""
    return _assessments(statics.at(pressures), statics.mass)[0]


def assess_each(robot: Robot, angles: Array, pressures: Array, ups: Array) -> list[list[Assessment]]:
    """Judge each chain at many moments, each of which is a row of these arrays. It gives a list for each chain."""
    masses = np.array([mass_matrix(robot, each) for each in angles])
    return [
        _assessments(derivatives_at_each(robot, chain, angles, pressures, ups), chain_mass(masses, chain))
        for chain in robot.chains.values()
    ]


def _assessments(derivatives: Derivatives, mass: Array) -> list[Assessment]:
    """Return one for each posture, whether there is one or there are many."""
    size = mass.shape[-1]
    hessians, masses = derivatives.hessian.reshape(-1, size, size), mass.reshape(-1, size, size)
    verdicts = derivatives.margins, derivatives.in_balance, derivatives.stretch_stiffness
    margins, balanced, stiffnesses = (np.ravel(each).tolist() for each in verdicts)
    minors, modes = map(leading_minors, hessians), _leading_modes(hessians, masses)
    torques = 0.0 - derivatives.gradient.reshape(-1, size)
    return list(map(Assessment, hessians, minors, margins, modes, torques, balanced, stiffnesses))


def assess_chain(
    robot: Robot | str | Path,
    pressures: NamedPressures = None,
    angles: Array | None = None,
    chain: str | None = None,
) -> Assessment:
    """Judge whether a chain buckles. `analyse_stability` also says why, and what would hold it.

    `pressures` (Pa), by channel, muscle, pair or group, replace the file's. `angles` ((joints,) rad) are by default
    the standing pose. `chain` is needed only if the robot has several.
    """
    robot = as_robot(robot)
    name = next(iter(robot.chains)) if chain is None and len(robot.chains) == 1 else chain
    if name is None or name not in robot.chains:
        raise InputError(f"name the chain; {suggest(name or '', robot.chains)}")
    posture = robot.stand if angles is None else parse_list(angles, "rad", "the angles", len(robot.stand))
    statics = Statics(robot, robot.chains[name], np.array(posture))
    return assess(statics, robot.muscles.pressures_with(parse_pressures(pressures)))


def margin_shares(statics: Statics, pressures: Array) -> tuple[list[MuscleShare], float]:
    """Return each muscle's stiffness along the softest direction, and that of the springs and loads together."""
    softest = np.linalg.eigh(statics.at(pressures).hessian).eigenvectors[:, :1]
    shares = []
    for muscle in statics.muscles:
        record, length, pressure = muscle.record, muscle.length, pressures[muscle.record["channel"]]
        force, stiffness = tension(record, length, pressure)
        margin = float(np.dot((force, stiffness), muscle.along(softest)[:, 0]))
        length = braid_length(record, length, pressure)
        state = pressure, length, contraction(record, length), force, stiffness
        shares.append(MuscleShare(muscle.name, *state, is_overstretched(record, length), margin))
    return shares, (softest.T @ statics.passive_hessian @ softest).item()


def _leading_modes(hessians: Array, masses: Array) -> list[Mode]:
    """Find for each pair of matrices the mode that grows fastest or, in a stable chain, swings slowest.

    The Hessian's own softest direction is a bow even where a real chain, whose outer links are quicker to move,
    goes into a zigzag.
    """
    values, vectors = np.empty(len(hessians)), np.empty(hessians.shape[:2])
    for row, pair in enumerate(zip(hessians, masses, strict=True)):
        least, vector, _, _, failed = dsygvx(*pair, range="I", il=1, iu=1)
        if failed:
            raise ComputationError("the chain's modes could not be found; check its links' inertias")
        values[row], vectors[row] = least[0], vector[:, 0]
    largest = vectors[np.arange(len(vectors)), np.abs(vectors).argmax(axis=1), None]
    return list(map(Mode, vectors / largest + 0.0, np.sqrt(np.maximum(-values, 0.0)).tolist()))


def mode_shape(angles: Array) -> str:
    """Call it a zigzag if the angles of at least half the largest differ in sign, and else a bow."""
    large = angles[np.abs(angles) >= np.abs(angles).max() / 2]
    return "zigzag" if large.min() < 0 < large.max() else "bow"


def leading_minors(hessian: Array) -> Minors:
    """Find the minors of Ishikawa et al.'s test: a chain is stable where all of them are positive."""
    signs, logs = np.empty(len(hessian)), np.empty(len(hessian))
    _triangulate(np.array(hessian, float), signs, logs)
    return Minors(signs, logs)


@kernel
def _triangulate(rows: Array, signs: Array, logs: Array) -> None:
    """Rotate each row in turn into those above it, which leaves every leading block's determinant as it was.

    Elimination would be cheaper, but it cannot pivot here, and so breaks down at a minor near zero.
    """
    for last in range(len(rows)):
        for row in range(last):
            if rows[last, row] != 0:
                radius = math.hypot(rows[row, row], rows[last, row])
                cosine, sine = rows[row, row] / radius, rows[last, row] / radius
                for column in range(row, len(rows)):
                    upper, lower = rows[row, column], rows[last, column]
                    rows[row, column] = cosine * upper + sine * lower
                    rows[last, column] = cosine * lower - sine * upper
        signs[last], logs[last] = 1.0, 0.0
        for row in range(last + 1):
            signs[last] *= np.sign(rows[row, row])
            logs[last] += math.log10(abs(rows[row, row])) if rows[row, row] else -math.inf
