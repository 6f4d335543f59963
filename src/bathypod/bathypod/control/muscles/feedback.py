"""What the measured angles add to the allocation: damping, an integral, a pull from afar, and a reserve of margin.

A chain is barely damped, and its valves answer late, so plain gains feed its swings. Here each mode v of
H v = w^2 M v gets gains of its own, which turn the torque so that it arrives against the mode's velocity after
the valves' lag and the loop's delay. Modes that are too quick for that are left alone. The integral sees only
an error that is smoothed well below the slowest mode.
"""

import cmath
import math
from typing import NamedTuple, TypedDict

import numpy as np

from bathypod.base.compiled import kernel
from bathypod.base.records import Array, Records, zeros
from bathypod.base.vectors import clamp, fill
from bathypod.control.muscles.allocator import Program
from bathypod.control.muscles.tracking import RATE_FILTER, Servo, SharedArrays
from bathypod.devices.signals import CONTROL_PERIOD
from bathypod.stability.jacobi import diagonalise
from bathypod.stability.model import ChainModel, derivatives, margin_at


class FeedbackState(TypedDict):
    lag: float
    delay: float
    floor: float
    best: float
    least_smoothing: float
    smoothing: float  # The time over which the error is smoothed for the integral.
    bend_loss: float  # With steady_loss: the reserve of margin.
    steady_loss: float
    unproven: float  # For how much longer a loaded chain must hold still before it may move.
    waited: float


SWING, RATE, INTEGRAL, PULL = range(4)
"""The rows of `Feedback.gains`."""

_DAMPING = 0.25
"""The torque that damps a mode, as a share of the mode's own spring torque."""
_QUICK = 50.0
"""rad/s. Damping fades out from half of this, since a few more milliseconds of delay would reverse it."""
_LEAST_SMOOTHING, _SMOOTHING_PHASE = 0.25, 2.0
"""The error is smoothed over this many seconds, or this many radians of the slowest mode if that is longer."""
_INTEGRAL_RATE = 0.25
"""The share of an error that the integral removes in one smoothing time."""
_TRAILING = 0.6
"""Seconds by which a joint may trail a moving target while its muscles fill. The integral ignores that much, since it
would otherwise wind up, and drive the joint past its target to where a muscle goes slack."""
_MODEL_ERROR = 0.1
"""The share of a load that the integral may have to take up. Until it has, the chain is kept as stiff as that needs."""
_PROOF, _LONGEST_PROOF = 1.5, 12
"""A loaded chain moves once it has held still for the first in seconds, or after the second in smoothing times."""
_MOST_UNANSWERED = 0.05
"""Radians. The integral bends a chain no further than this while a reading never changes: it may be frozen."""
_PULL = 0.7
"""Of the stiffness that the working posture gives away by following a joint that has strayed. Over 1 would swing."""
_SHAKING, _SHAKING_TIME = 2.0, 0.5
"""A leg whose error moves at this many rad/s, on average over these seconds, has its calm gains until a restart."""
PUSHED, _FULLY_PUSHED = 0.05, 0.5
"""Radians off target. Between these, the reserve grows from nothing to the best margin. A leg is pushed at every
step, and walks worse for being stiff, so its reserve is only the margin that it has truly lost."""
_RELEASE = 3.0
"""Seconds in which the reserve of margin fades, once the chain is back."""


class Feedback(NamedTuple):
    loop: Records[FeedbackState]
    whiten: Array
    """W, such that W M W' is the identity."""
    weigh: Array
    """W M."""
    gains: Array
    """Four matrices, from the joints' errors to their torques."""


def build_feedback(
    mass: Array, lags: Array, delay: float, floor: float, best: float, sway: float
) -> Feedback:
    """`sway` is the slowest frequency that the chain may have with more than its own `mass` to move, in rad/s."""
    whiten, loop = np.linalg.inv(np.linalg.cholesky(mass)), zeros(FeedbackState)
    loop["lag"], loop["delay"] = math.sqrt(lags.min() * lags.max()), delay + 1.5 * CONTROL_PERIOD
    loop["floor"], loop["best"] = floor, best
    loop["least_smoothing"] = max(_LEAST_SMOOTHING, _SMOOTHING_PHASE / sway)
    return Feedback(loop, whiten, whiten @ mass, np.zeros((4, *mass.shape)))


def stiffness_of(feedback: Feedback) -> Array:
    """The Hessian at the measured pressures, with no mode softer than the floor."""
    return feedback.gains[PULL] / _PULL


@kernel
def feed_back(
    feedback: Feedback,
    working: ChainModel,
    seen: ChainModel,
    program: Program,
    servos: Records[Servo],
    shared: SharedArrays,
    dt: float,
    waiting: bool,
) -> tuple[float, bool, bool, bool]:
    """Add to the shared torques, and set the damping.

    Returns the reserve of margin, whether a joint is being pushed, whether one has strayed, and whether a
    channel is pinned.
    """
    loop, gains, pressures = feedback.loop[0], feedback.gains, program.point
    crippled = False
    for channel, place in enumerate(working.channels):
        pressures[channel] = shared.commands[place]
        crippled |= np.isfinite(shared.pinned[place])
    promised = margin_at(working, pressures)
    for channel, place in enumerate(working.channels):
        pressures[channel] = shared.measured[place]
    unbent, actual = margin_at(working, pressures), margin_at(seen, pressures)
    derivatives(working, pressures, working.scratch[1, 0], working.scratch[0])
    find_gains(feedback, working.scratch)

    blend, furthest, unproven = dt / (dt + loop["smoothing"]), 0.0, 0.0
    astray = shakes = unanswered = False
    for place in working.joints:
        servo = servos[place]
        servo["slow_error"] += blend * (servo["error"] - servo["slow_error"])
        servo["slow_rate"] += blend * (servo["target_rate"] - servo["slow_rate"])
        trailing = 0.0 if servo["walks"] else _TRAILING * servo["slow_rate"]
        excused = clamp(servo["slow_error"], min(trailing, 0.0), max(trailing, 0.0))
        servo["slower_error"] += blend * (servo["slow_error"] - excused - servo["slower_error"])
        astray |= servo["stray"] != 0
        unanswered |= servo["unanswered"] * _INTEGRAL_RATE / loop["smoothing"] > _MOST_UNANSWERED
        furthest = max(furthest, 0.0 if servo["walks"] else abs(servo["error"]))
        if servo["shaking"] < _SHAKING:
            servo["shaking"] += (abs(servo["best_rate"]) - servo["shaking"]) * dt / _SHAKING_TIME
        shakes |= servo["shaking"] >= _SHAKING
    for row, place in enumerate(working.joints):
        servo, damping, rate = servos[place], 0.0, 0.0
        for column in range(len(working.joints)):
            other = servos[working.joints[column]]
            shared.torques[place] += gains[PULL, row, column] * other["stray"]
            rate += gains[INTEGRAL, row, column] * other["slower_error"]
            if not (servo["tuned"] or other["tuned"]):
                damping += gains[SWING, row, column] * (other["error"] - other["slow_error"])
                damping += gains[RATE, row, column] * other["error_rate"]
        if not math.isnan(servo["ki"]):
            rate = servo["ki"] * servo["slower_error"]
        lacking = program.wanted[0, row] - program.values[0, row]
        if (
            promised > 0
            and not unanswered
            and (rate * lacking <= 0 or abs(lacking) < 0.005 * program.scales[0, row])
        ):
            most = servo["most_integral"] + 0.2 * abs(working.passive_gradient[row])
            servo["integral"] = clamp(servo["integral"] + rate * dt, -most, most)
        kp, kd = (servo["calm_kp"], servo["calm_kd"]) if shakes else (servo["kp"], servo["kd"])
        shared.torques[place] += kp * servo["error"] + kd * servo["best_rate"] + servo["integral"]
        shared.damping[place] = damping
        if dt == 0 and servo["feedback"] and not servo["walks"]:
            unproven = max(
                unproven, _MODEL_ERROR * abs(working.passive_gradient[row]) / PUSHED - loop["floor"]
            )
    if dt == 0:
        loop["bend_loss"], loop["steady_loss"] = unproven, 0.0
        loop["unproven"], loop["waited"] = _PROOF if unproven > 0 else 0.0, 0.0
    if loop["unproven"] > 0:
        loop["waited"] += dt
        is_close = furthest < PUSHED / 2 or loop["waited"] > _LONGEST_PROOF * loop["smoothing"]
        loop["unproven"] = loop["unproven"] - dt if is_close else max(loop["unproven"], loop["smoothing"])
    pushed = (furthest - PUSHED) / (_FULLY_PUSHED - PUSHED)
    reserve = _reserve(loop, max(unbent - actual, pushed * loop["best"]), promised - unbent, waiting, dt)
    return loop["best"] if crippled else min(reserve, loop["best"]), furthest > 2 * PUSHED, astray, crippled


@kernel
def _reserve(loop: FeedbackState, bent: float, undelivered: float, waiting: bool, dt: float) -> float:
    """How far above the floor to aim: for being `bent`, and for the margin that the valves fail to give.

    The first part rises quickly and fades slowly, so that it cannot swing with the chain. It also grows while the
    commands are `waiting` for a safe way, which gives them room.
    """
    held, step = loop["bend_loss"], loop["floor"] * dt
    least = held + 2 * step if waiting else held * (1 - dt / _RELEASE)
    loop["bend_loss"] = min(clamp(bent, least, held + 40 * step), loop["best"])
    loop["steady_loss"] += (undelivered - loop["steady_loss"]) * dt / (4 * (loop["lag"] + loop["delay"]))
    return loop["bend_loss"] + max(loop["steady_loss"], 0.0)


@kernel
def find_gains(feedback: Feedback, scratch: Array) -> None:
    """Set the gains and the smoothing time for the modes of the Hessian that is the first of four matrices."""
    loop, size = feedback.loop[0], len(feedback.whiten)
    hessian, vectors, half, shapes = scratch[0], scratch[1], scratch[2], scratch[3]
    _multiply(feedback.whiten, hessian, half)
    _multiply(half, feedback.whiten.T, hessian)
    diagonalise(hessian, vectors)
    _multiply(vectors, feedback.whiten, shapes)
    slowest = np.inf
    for mode in range(
        size
    ):  # A mode that is softer than the floor, or buckling, counts as being at the floor.
        length = 0.0
        for joint in range(size):
            length += shapes[mode, joint] ** 2
        hessian[mode, mode] = max(hessian[mode, mode], loop["floor"] * length)
        slowest = min(slowest, math.sqrt(hessian[mode, mode]))
    loop["smoothing"] = max(loop["least_smoothing"], _SMOOTHING_PHASE / slowest)

    _multiply(vectors, feedback.weigh, shapes)
    fill(feedback.gains, 0.0)
    for mode in range(size):
        swing, rate = _damping_gains(loop, math.sqrt(hessian[mode, mode]))
        shares = swing, rate, _INTEGRAL_RATE / loop["smoothing"], _PULL
        for row in range(size):
            for column in range(size):
                stiffness = hessian[mode, mode] * shapes[mode, row] * shapes[mode, column]
                for kind in range(4):
                    feedback.gains[kind, row, column] += shares[kind] * stiffness


@kernel
def _damping_gains(loop: FeedbackState, frequency: float) -> tuple[float, float]:
    """The shares of the swing about the slow error, and of the error's rate, whose sum has the wanted phase."""
    s, smoothing = 1j * frequency, loop["smoothing"]
    size = _DAMPING * clamp(2 - 2 * frequency / _QUICK, 0.0, 1.0)
    wanted = cmath.rect(size, math.pi / 2 + math.atan(frequency * loop["lag"]) + frequency * loop["delay"])
    swing, rate = s * smoothing / (1 + s * smoothing), s / (1 + s * (RATE_FILTER + CONTROL_PERIOD / 2))
    determinant = (swing.conjugate() * rate).imag
    return (wanted.conjugate() * rate).imag / determinant, (swing.conjugate() * wanted).imag / determinant


@kernel
def _multiply(a: Array, b: Array, out: Array) -> None:
    for row in range(len(a)):
        for column in range(len(a)):
            out[row, column] = 0.0
            for k in range(len(a)):
                out[row, column] += a[row, k] * b[k, column]
