"""Sets a group's gains at load, and refuses those of a file that would make it swing.

A positive margin says only that the chain is stable at fixed pressures. So the whole loop is
linearised over one tick: the torque follows its command with a valve's lag, the command comes whole
ticks late, and the controller has its filters and its integral.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import product
from typing import Literal

import numpy as np
from scipy.linalg import eigh, expm

from bathypod.base.memo import remembered
from bathypod.base.quantities import ATMOSPHERE
from bathypod.base.records import Array, Mask, Records
from bathypod.control.muscles.feedback import (
    INTEGRAL_RATE,
    Feedback,
    build_feedback,
    damping_gains,
    find_modes,
)
from bathypod.control.muscles.tracking import RATE_FILTER, Servo
from bathypod.devices.signals import CONTROL_PERIOD
from bathypod.muscle.laws import air_stiffness
from bathypod.robot.chains import Chain
from bathypod.robot.description import Robot
from bathypod.robot.dynamics import mass_matrix
from bathypod.robot.kinematics import point_on, point_rate
from bathypod.settings.control import ChainControl
from bathypod.stability.shut import channel_levers
from bathypod.stability.statics import Statics

_KEYS = ("kp", "kd", "ki")
_LEG_KD = 0.1
"""By default a leg gets at most this kd, for each N m/rad of its stiffness."""
_LEG_KP = 0.3
"""A kp that acts late takes damping away. The default one takes this share of what kd gives."""
_SHARES = (1.0, 0.8, 0.65, 0.55, 0.45, 0.3, 0.15, 0.05, 0.01, 1e-3, 0.0)
_HALVINGS, _BACKING_OFF = 7, 1.2
_CALM = 0.7
"""A shaking leg takes this share of the largest stable gains, so that it comes to rest."""
_LOW = 0.2
"""The air's stiffness is counted at this share of the rating."""
_SPARE = 1.1
"""Gains that it chooses or suggests would be stable even this many times as large."""


def tune(
    robot: Robot,
    chains: list[Chain],
    group: Chain,
    servos: Records[Servo],
    hessians: Array,
    floor: float,
    best: float,
) -> Feedback:
    """The `group` is the `chains` joined. Put the gains into `servos`. The first of the `hessians` is the usual one.

    A leg's modes change with every footfall, so it gets plain gains. The default ones suit it on the ground and in
    the air. A file's need suit only the ground, since a step is short; calm ones take over if the leg shakes.
    Any other chain has the damping of its modes, unless the file gives kp or kd.
    """
    loops, joints = _Loops(robot, group, hessians, floor, best), group.joints
    for chain in chains:
        given = robot.settings.controller.chains.get(chain.name, ChainControl())
        own = np.isin(joints, chain.joints) & given.feedback
        loops.sensed |= own
        tuned, walks = given.kp is not None or given.kd is not None, servos["walks"][chain.joints].any()
        loops.tuned |= own & (tuned or walks)
        gains = np.array([given.kp or 0.0, given.kd or 0.0, np.nan if given.ki is None else given.ki])
        if given.feedback and np.nansum(gains) and not loops.is_stable(own, gains, on_the_ground=True):
            advice = _spell(loops.largest_stable(own, gains))
            raise robot.settings.error(
                f"controller.chains.{chain.name}",
                f"with {_spell(gains)} it would swing ever more widely, since the valves answer late. "
                f"Leave the gains out, which is stable, or take {advice}",
            )
        calm = gains
        if walks and given.feedback and not tuned:
            gains = calm = loops.leg_gains(own, gains[2])
        elif walks and given.feedback and not loops.is_stable(own, gains):
            calm = loops.largest_stable(own, gains) * (_CALM, _CALM, 1.0)
        loops.gains[own] = np.broadcast_to(calm, loops.gains.shape)[own]
        for key, values in zip(_KEYS, np.broadcast_to(gains, loops.gains.shape)[own].T, strict=True):
            servos[key][joints[own]] = values
    servos["calm_kp"][joints], servos["calm_kd"][joints], _ = loops.gains.T
    servos["tuned"][joints] = loops.tuned
    return loops.feedback


class _Loops:
    """The linear loops that a group may find itself in: soft and stiff, with its quickest and slowest valves."""

    def __init__(self, robot: Robot, chain: Chain, hessians: Array, floor: float, best: float) -> None:
        statics, valves = Statics(robot, chain, robot.stand), robot.valves.specs[chain.channels]
        lags = np.r_[valves["fill_response"], valves["vent_response"]]
        delay, air = robot.settings.sensors.delay + valves["delay"].max(), _air_spring(statics)
        self.hessians = [_at_least(hessian, floor) for hessian in hessians]
        hoses = _water_term(statics, "inertance")
        free, carried = statics.mass + hoses, _carried_mass(statics)
        if not carried.any():  # A request may take it down to its floor.
            self.hessians.append(self.hessians[0] * floor / np.linalg.eigvalsh(self.hessians[0])[0])
        sway = np.sqrt(eigh(self.hessians[0], free + carried)[0][0]) if carried.any() else np.inf
        self.feedback = build_feedback(free, lags, delay, floor, best, sway)
        self._lateness = lags.max() + self.feedback.state["delay"].item()
        damping = robot.skeleton.joints["damping"][chain.joints]
        light = [free, _recoiling_mass(statics) + hoses] if carried.any() else []
        self._standing, self._swinging = (
            [
                LinearChain(mass, damping, hessian, lag, delay, air)
                for mass, hessian, lag in product(masses, self.hessians, {lags.min(), lags.max()})
            ]
            for masses in ([free + carried], light)
        )
        self.sensed, self.tuned = np.zeros((2, len(free)), bool)
        self.gains = np.zeros((len(free), 3))
        """kp, kd and ki of each joint. A ki of NaN is the default."""

    def is_stable(self, own: Mask, gains: Array, on_the_ground: bool = False) -> bool:
        """Say whether every loop is stable with these `gains` on the joints that are its `own`."""
        kp, kd, ki = np.where(own[:, None], gains, self.gains).T
        feedback, automatic = self.feedback, self.sensed & ~self.tuned
        for chain in self._standing if on_the_ground else self._swinging + self._standing:
            find_modes(feedback, np.array([chain.hessian] * 3))
            springs, smoothing = feedback.springs, feedback.state["smoothing"].item()
            shares = np.array([damping_gains(feedback.state[0], each) for each in feedback.frequencies]).T
            swing, rate = (springs.T * share @ springs * np.outer(automatic, automatic) for share in shares)
            usual = INTEGRAL_RATE / smoothing * springs.T @ springs * self.sensed
            integral = np.where(np.isnan(ki)[:, None], usual, np.diag(ki))
            if growth_rate(chain, Gains(np.diag(kp), swing, rate + np.diag(kd), integral, smoothing)) > 1e-6:
                return False
        return True

    def has_spare(self, own: Mask, gains: Array) -> bool:
        return self.is_stable(own, gains * (_SPARE, _SPARE, 1.0)) and self.is_stable(own, gains)

    def leg_gains(self, own: Mask, ki: float) -> Array:
        """Return a row for each joint: the largest kd that suits them all, and more for each that can take more."""
        return remembered(lambda: self._search_leg_gains(own, ki), self, own, ki)

    def _search_leg_gains(self, own: Mask, ki: float) -> Array:
        most = _LEG_KD * np.diag(self.hessians[0]).mean()

        def largest(gains_at: Callable[[float], Array], low: float, high: float) -> Array:
            """Return gains a little under the limit, with no jump at a small change of the robot."""
            least = low
            for _ in range(_HALVINGS):
                middle = math.sqrt(low * high)
                low, high = (middle, high) if self.has_spare(own, gains_at(middle)) else (low, middle)
            return gains_at(max(low / _BACKING_OFF, least))

        def alike(kd: float) -> Array:
            return np.tile([_LEG_KP / self._lateness * kd, kd, ki], (len(own), 1))

        def but_for(joint: int, others: Array, kd: float) -> Array:
            changed = others.copy()
            changed[joint, 1] = kd
            return changed

        gains = largest(alike, 0.01 * most, 0.75 * most)
        if not self.has_spare(own, gains):
            return alike(0.0)
        for joint in np.flatnonzero(own).tolist():
            gains = largest(partial(but_for, joint, gains), gains[joint, 1], 1.15 * most)
        return gains

    def largest_stable(self, own: Mask, gains: Array) -> Array:
        """Return as much of each of the `gains` as can be kept, and of kd above all."""
        kept = np.array([0.0, 0.0, gains[2]])
        if gains[2] > 0:
            kept[2] *= next((s for s in _SHARES if self.is_stable(own, _SPARE * s * kept)), 0.0)
        choices = product(*(_SHARES if gain else (1.0,) for gain in gains[:2]))
        for shares in sorted(choices, key=lambda shares: -(shares[0] + 1e-4) * (shares[1] + 1e-4) ** 2):
            kept[:2] = gains[:2] * shares
            if self.has_spare(own, kept):
                break
        return kept


def _carried_mass(statics: Statics) -> Array:
    """Return what a planted foot adds to its leg's mass matrix: its share of the robot, with the added mass."""
    robot, chain = statics.robot, statics.chain
    mass = np.zeros((len(chain.joints), len(chain.joints)))
    for leg in () if robot.settings.fixed_base else robot.legs:
        foot = point_on(statics.frames[leg.body], leg.centre)
        rates = np.array([point_rate(statics.frames[joint + 1], foot) for joint in chain.joints])
        rates *= chain.moves[leg.body][:, None]
        mass += rates * (robot.mass + robot.hulls["added_mass"].sum(axis=0)) / len(robot.legs) @ rates.T
    return mass


def _recoiling_mass(statics: Statics) -> Array:
    """A leg seems to have the least mass when all the legs shake together, and the trunk gives way."""
    robot, own = statics.robot, np.ix_(*[6 + statics.chain.joints] * 2)
    whole, held = mass_matrix(robot, statics.angles, floating=True), np.linalg.inv(statics.mass)
    recoil = np.linalg.pinv(whole, hermitian=True)[own] - held
    return np.linalg.inv(held + len(robot.legs) * _at_least(recoil, 0.0))


def _air_spring(statics: Statics) -> Array:
    """Return the stiffness of the air behind shut valves, at pressures that are low enough to count on."""
    robot, air = statics.robot, np.zeros_like(statics.passive_hessian)
    if (
        robot.valves.has_water
    ):  # Its valves give way with their resistance, as such a spring does with their lag.
        return (
            _water_term(statics, "resistance")
            / robot.valves.specs["fill_response"][statics.chain.channels].mean()
        )
    volumes, ambient = robot.valves.specs["volume"], ATMOSPHERE + robot.settings.seabed_pressure
    for muscle in statics.muscles:
        record = muscle.record
        stiffness = air_stiffness(
            record, muscle.length, _LOW * record["max_pressure"], ambient, volumes[record["channel"]]
        )
        air[muscle.block] += muscle.hessian(0.0, max(stiffness, 0.0))
    return air


def _water_term(statics: Statics, key: Literal["inertance", "resistance"]) -> Array | float:
    """Return the mass or the damping that the flow of water through the hoses and valves gives the joints."""
    robot = statics.robot
    if not robot.valves.has_water:
        return 0.0
    levers = channel_levers(statics, robot.muscles.max_pressures)[0]
    return levers.T * robot.valves.specs["water"][key][: len(levers)] @ levers


def _at_least(hessian: Array, floor: float) -> Array:
    values, vectors = np.linalg.eigh(hessian)
    return vectors * np.maximum(values, floor) @ vectors.T


def _spell(gains: Array) -> str:
    given = [(key, gain) for key, gain in zip(_KEYS, gains, strict=True) if not np.isnan(gain)]
    return ", ".join(f"{key}: {gain:.3g}" for key, gain in given)


_LEAST_DAMPING_RATIO = 1e-3
"""No real joint has less, whatever its file says."""


@dataclass(frozen=True)
class LinearChain:
    mass: Array
    damping: Array
    """Each joint has its own."""
    hessian: Array
    lag: float
    delay: float
    """The sensors and the hoses both add to this."""
    air: Array
    """The stiffness that the air adds until the valves have made up for a movement."""

    @cached_property
    def one_tick(self) -> Array:
        """Return the next angles, speeds and torques, from the present ones and a command that is held."""
        size, inverse = len(self.mass), np.linalg.inv(self.mass)
        squares, modes = np.linalg.eig(inverse @ self.hessian)
        least = (modes * (2 * _LEAST_DAMPING_RATIO * np.sqrt(np.abs(squares))) @ np.linalg.inv(modes)).real
        angle, speed, torque, command = np.split(np.eye(4 * size), 4)
        acceleration = (
            inverse @ (torque - self.hessian @ angle - np.diag(self.damping) @ speed) - least @ speed
        )
        rates = np.vstack(
            [speed, acceleration, (command - torque) / self.lag - self.air @ speed, 0 * command]
        )
        return expm(rates * CONTROL_PERIOD)[: 3 * size]


@dataclass(frozen=True)
class Gains:
    """Matrices from the joints' errors to their torques, as `feedback` and `tracking` apply them."""

    proportional: Array
    swing: Array
    rate: Array
    integral: Array
    smoothing: float


def growth_rate(chain: LinearChain, gains: Gains) -> float:
    """Return the rate, in 1/s, of the motion that grows fastest. It is not above zero if the loop is stable."""
    size, dt, ticks = len(chain.mass), CONTROL_PERIOD, 1 + math.ceil(chain.delay / CONTROL_PERIOD - 0.25)
    # Each of these picks its own part out of the state, so any sum of them is a block of the loop's matrix.
    blocks = np.eye((8 + ticks) * size).reshape(8 + ticks, size, -1)
    angle, speed, torque, last_error, rate, slow, slower, integral, *on_the_way = blocks
    error, fast_blend, blend = -angle, dt / (dt + RATE_FILTER), dt / (dt + gains.smoothing)
    rate = rate + fast_blend * ((error - last_error) / dt - rate)
    slow = slow + blend * (error - slow)
    slower = slower + blend * (slow - slower)
    integral = integral + dt * gains.integral @ slower
    command = gains.proportional @ error + gains.swing @ (error - slow) + gains.rate @ rate + integral
    moved = chain.one_tick @ np.vstack([angle, speed, torque, on_the_way[-1]])
    step = np.vstack([moved, error, rate, slow, slower, integral, command, *on_the_way[:-1]])
    # An integral with no gain stays as it is, and would read as a growth of exactly zero.
    used = np.r_[np.ones(7 * size, bool), gains.integral.any(axis=1), np.ones(ticks * size, bool)]
    return math.log(np.abs(np.linalg.eigvals(step[np.ix_(used, used)])).max()) / dt
