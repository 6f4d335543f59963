"""How a real rig departs from its model: its pressures and forces are off."""

from dataclasses import dataclass

import numpy as np

from bathypod.base.records import Array
from bathypod.muscle.laws import tension
from bathypod.stability.samples import PressureSamples
from bathypod.stability.statics import Statics

_SAMPLES = 9
_MAX_STARTS = 12
_MAX_ROUNDS = 20


@dataclass(frozen=True)
class WorstCase:
    """The least margin of a chain within some tolerances."""

    margin: float
    """The least that was found, which the pressures and strengths below do give."""
    bound: float
    """No case within the tolerances has less."""
    pressures: dict[str, float]
    strengths: dict[str, float]


def worst_case(statics: Statics, pressures: Array, spreads: Array | float, fraction: float) -> WorstCase:
    """Search for the least margin, and bound it from below.

    Each channel's pressure may be off by its `spreads`, and each muscle's force by a `fraction`, all independently.
    The corners are too many to try. Along one direction, though, each channel's worst case is independent of the rest.
    So from several starts, choose the worst for a direction, take that case's softest direction, and repeat.
    """
    samples = PressureSamples(statics, pressures - spreads, pressures + spreads, _SAMPLES)
    floor = np.linalg.eigh(_hessian_floor(statics, pressures, samples, fraction))
    nominal = np.linalg.eigh(statics.at(pressures).hessian)
    scattered = np.random.default_rng(0).normal(size=(len(statics.chain.joints), _MAX_STARTS))
    starts = np.hstack([each[:, :_MAX_STARTS] for each in (floor[1], nominal[1], scattered)])

    cases, muscles = [], np.arange(len(statics.muscles))
    for direction in starts.T[:, :, None]:
        least = np.inf
        for _ in range(_MAX_ROUNDS):
            shares = samples.along(direction)[:, 0]
            worst = samples.by_channel(shares - fraction * np.abs(shares)).argmin(axis=1)
            scales = 1 - fraction * np.sign(shares[muscles, worst[samples.rows]])
            pulls = scales[:, None] * samples.pulls[muscles, :, worst[samples.rows]]
            values, vectors = np.linalg.eigh(statics.hessian_under(pulls))
            cases.append((float(values[0]), worst, scales.tolist()))
            if values[0] >= least - 1e-4 * abs(values[0]):
                break
            least, direction = values[0], vectors[:, :1]
    (margin, worst, strengths), found = min(cases, key=lambda case: case[0]), pressures.copy()
    found[statics.chain.channels] = samples.pressures[range(len(worst)), worst]
    by_name = {muscle.name: strength for muscle, strength in zip(statics.muscles, strengths, strict=True)}
    return WorstCase(margin, min(float(floor.eigenvalues[0]), margin), statics.named(found), by_name)


def _hessian_floor(
    statics: Statics, nominal: Array, samples: PressureSamples, force_fraction: float
) -> Array:
    """Return a matrix that is softer in every direction than any Hessian within the tolerances."""
    total = statics.passive_hessian.copy()
    for muscle, pulls in zip(statics.muscles, samples.pulls, strict=True):
        floor = muscle.hessian(*tension(muscle.record, muscle.length, nominal[muscle.record["channel"]]))
        extremes = np.hstack([(1 - force_fraction) * pulls, (1 + force_fraction) * pulls])
        # The ends first, after which the samples between them have little to take away.
        for pull in extremes.T[[0, -1, *range(1, extremes.shape[1] - 1)]]:
            values, vectors = np.linalg.eigh(muscle.hessian(*pull) - floor)
            floor += vectors * np.minimum(values, 0.0) @ vectors.T
        total[muscle.block] += floor
    return total
