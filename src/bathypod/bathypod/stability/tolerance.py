"""How a real rig departs from its model: its joints have friction, and its pressures and forces are off."""

from dataclasses import dataclass

import numpy as np
import scipy  # Its parts load on first use.

from bathypod.base.records import Array
from bathypod.muscle.laws import tension
from bathypod.stability.samples import ChannelSamples, sample_channels
from bathypod.stability.statics import Statics

_SAMPLES = 9
_MAX_STARTS = 12
_MAX_ROUNDS = 20


@dataclass(frozen=True)
class Tolerances:
    """How far each channel's pressure and each muscle's force may be off, independently."""

    pressure: float = 0.0
    """In Pa."""
    pressure_fraction: float = 0.0
    force_fraction: float = 0.0


@dataclass(frozen=True)
class WorstCase:
    """The least margin of a chain within some tolerances."""

    margin: float
    """The least that was found, which the pressures and strengths below do give."""
    bound: float
    """No case within the tolerances has less."""
    pressures: dict[str, float]
    strengths: dict[str, float]


@dataclass(frozen=True)
class FrictionBand:
    """The two postures along the mode at which a joint starts to slip, or meets its stop."""

    lower: Array
    upper: Array


def friction_band(statics: Statics, pressures: Array, mode: Array) -> FrictionBand | None:
    """Find how far friction holds a chain still, be it stable or not, or None if it does not hold this posture.

    It uses the true torques, and not the Hessian's.
    """
    angles, limits = statics.angles[statics.chain.joints], statics.robot.skeleton.joints[statics.chain.joints]
    rounding = 10 * statics.at(pressures).resolution + 1e-300

    def excess(distance: float) -> float:
        torque = statics.displaced(distance * mode).at(pressures).gradient
        return float((np.abs(torque) - statics.friction).max() - rounding)

    def edge(sign: float) -> Array:
        moving = mode != 0
        stops = np.where(sign * mode > 0, limits["upper"], limits["lower"])
        reach = min(np.abs((stops - angles)[moving] / mode[moving]).min(), np.pi)
        held = 0.0
        for distance in sign * reach * np.geomspace(1e-4, 1, 30):
            if excess(distance) > 0:
                return angles + scipy.optimize.brentq(excess, held, distance, xtol=1e-10) * mode
            held = distance
        return angles + held * mode

    return None if excess(0.0) > 0 else FrictionBand(edge(-1.0), edge(1.0))


def worst_case(statics: Statics, pressures: Array, tolerances: Tolerances) -> WorstCase:
    """Search for the least margin, and bound it from below.

    The corners are too many to try. Along one direction, though, each channel's worst case is independent of the rest.
    So from several starts, choose the worst for a direction, take that case's softest direction, and repeat.
    """
    spreads = tolerances.pressure + tolerances.pressure_fraction * pressures
    channels = sample_channels(statics, pressures - spreads, pressures + spreads, _SAMPLES)
    floor = np.linalg.eigh(_hessian_floor(statics, pressures, channels, tolerances.force_fraction))
    nominal = np.linalg.eigh(statics.at(pressures).hessian)
    scattered = np.random.default_rng(0).normal(size=(len(statics.chain.joints), _MAX_STARTS))
    starts = np.hstack([each[:, :_MAX_STARTS] for each in (floor[1], nominal[1], scattered)])

    cases = []
    for direction in starts.T[:, :, None]:
        least = np.inf
        for _ in range(_MAX_ROUNDS):
            hessian, worst_pressures, strengths = _worst_along(
                direction, statics, pressures, channels, tolerances.force_fraction
            )
            values, vectors = np.linalg.eigh(hessian)
            cases.append((float(values[0]), worst_pressures, strengths))
            if values[0] >= least - 1e-4 * abs(values[0]):
                break
            least, direction = values[0], vectors[:, :1]
    margin, worst_pressures, strengths = min(cases, key=lambda case: case[0])
    return WorstCase(
        margin, min(float(floor.eigenvalues[0]), margin), statics.named(worst_pressures), strengths
    )


def _worst_along(
    direction: Array, statics: Statics, nominal: Array, channels: list[ChannelSamples], force_fraction: float
) -> tuple[Array, Array, dict[str, float]]:
    """Return the Hessian, the pressures and the strengths of the case that is softest along `direction`."""
    hessian, pressures, strengths = statics.passive_hessian.copy(), nominal.copy(), {}
    for channel in channels:
        weights = np.array([muscle.along(direction) for muscle in channel.muscles])
        shares = (weights * channel.pulls).sum(axis=1)
        scales = 1 - force_fraction * np.sign(shares)
        worst = (scales * shares).sum(axis=0).argmin()
        pressures[channel.channel] = channel.pressures[worst]
        for muscle, pull, scale in zip(
            channel.muscles, channel.pulls[..., worst], scales[:, worst], strict=True
        ):
            hessian[muscle.block] += muscle.hessian(*(scale * pull))
            strengths[muscle.name] = float(scale)
    return hessian, pressures, strengths


def _hessian_floor(
    statics: Statics, nominal: Array, channels: list[ChannelSamples], force_fraction: float
) -> Array:
    """Return a matrix that is softer in every direction than any Hessian within the tolerances."""
    total = statics.passive_hessian.copy()
    for channel in channels:
        for muscle, pulls in zip(channel.muscles, channel.pulls, strict=True):
            floor = muscle.hessian(*tension(muscle.record, muscle.length, nominal[channel.channel]))
            extremes = np.hstack([(1 - force_fraction) * pulls, (1 + force_fraction) * pulls])
            # The ends first, after which the samples between them have little to take away.
            for pull in extremes.T[[0, -1, *range(1, extremes.shape[1] - 1)]]:
                values, vectors = np.linalg.eigh(muscle.hessian(*pull) - floor)
                floor += vectors * np.minimum(values, 0.0) @ vectors.T
            total[muscle.block] += floor
    return total
