"""The worst margin when each channel's pressure and each muscle's force may be off, independently."""

from dataclasses import dataclass

import numpy as np

from bathypod.base.records import Array
from bathypod.muscle.laws import tension
from bathypod.stability.samples import by_channel, sample_channel
from bathypod.stability.statics import MuscleGeometry, Statics

_SAMPLES = 9
_MAX_STARTS = 12
_MAX_ROUNDS = 20


@dataclass(frozen=True)
class Tolerances:
    pressure: float = 0.0
    """In Pa."""
    pressure_fraction: float = 0.0
    force_fraction: float = 0.0


@dataclass(frozen=True)
class WorstCase:
    margin: float
    """The least that was found, which the pressures and strengths below do give."""
    bound: float
    """No case within the tolerances has less."""
    pressures: Array
    strengths: dict[str, float]


@dataclass(frozen=True)
class _Channel:
    index: int
    muscles: list[MuscleGeometry]
    pressures: Array
    pulls: Array


def worst_case(statics: Statics, pressures: Array, tolerances: Tolerances) -> WorstCase:
    """The corners are too many to try. Along one direction, though, each channel's worst is its own affair.

    So from several starts, choose the worst for a direction, take that case's softest direction, and repeat.
    """
    channels = []
    for index, muscles in by_channel(statics).items():
        spread = tolerances.pressure + tolerances.pressure_fraction * pressures[index]
        low, high = max(pressures[index] - spread, 0.0), pressures[index] + spread
        channels.append(_Channel(index, muscles, *sample_channel(muscles, low, high, _SAMPLES)))
    floor = np.linalg.eigh(_hessian_floor(statics, pressures, channels, tolerances.force_fraction))
    nominal = np.linalg.eigh(statics.at(pressures).hessian)
    scattered = np.random.default_rng(0).normal(size=(len(statics.chain.joints), _MAX_STARTS))
    starts = np.hstack(
        [each[:, :_MAX_STARTS] for each in (floor.eigenvectors, nominal.eigenvectors, scattered)]
    )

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
    return WorstCase(margin, min(float(floor.eigenvalues[0]), margin), worst_pressures, strengths)


def _worst_along(
    direction: Array, statics: Statics, nominal: Array, channels: list[_Channel], force_fraction: float
) -> tuple[Array, Array, dict[str, float]]:
    hessian, pressures, strengths = statics.passive_hessian.copy(), nominal.copy(), {}
    for channel in channels:
        shares = (np.array([muscle.along(direction) for muscle in channel.muscles]) * channel.pulls).sum(
            axis=1
        )
        scales = 1 - force_fraction * np.sign(shares)
        worst = (scales * shares).sum(axis=0).argmin()
        pressures[channel.index] = channel.pressures[worst]
        for muscle, pull, scale in zip(
            channel.muscles, channel.pulls[..., worst], scales[:, worst], strict=True
        ):
            hessian[muscle.block] += muscle.hessian(*(scale * pull))
            strengths[muscle.name] = float(scale)
    return hessian, pressures, strengths


def _hessian_floor(
    statics: Statics, nominal: Array, channels: list[_Channel], force_fraction: float
) -> Array:
    """A matrix that is softer in every direction than any Hessian within the tolerances."""
    total = statics.passive_hessian.copy()
    for channel in channels:
        for muscle, pulls in zip(channel.muscles, channel.pulls, strict=True):
            floor = muscle.hessian(*tension(muscle.record, muscle.length, nominal[channel.index]))
            extremes = np.hstack([(1 - force_fraction) * pulls, (1 + force_fraction) * pulls])
            # The ends first, after which the samples between them have little to take away.
            for pull in extremes.T[[0, -1, *range(1, extremes.shape[1] - 1)]]:
                values, vectors = np.linalg.eigh(muscle.hessian(*pull) - floor)
                floor += vectors * np.minimum(values, 0.0) @ vectors.T
            total[muscle.block] += floor
    return total
