"""The margin as one or two pressures vary. It is not monotone, so whole ranges are scanned."""

from dataclasses import dataclass

import numpy as np

from bathypod.base.errors import InputError
from bathypod.base.records import Array, Indices
from bathypod.base.results import Progress
from bathypod.stability.samples import narrow, pressure_samples
from bathypod.stability.statics import Statics

_SCAN_SAMPLES = 201
_MAP_SAMPLES = 51
_SLOW_JOINTS = 50
"""The map of a shorter chain is done too soon for its progress to be worth telling."""

Range = tuple[float, float]


@dataclass(frozen=True)
class PressureLimit:
    """The pressures of one muscle, pair or group at which a chain is stable, with the others as they are."""

    name: str
    stable_ranges: list[Range]
    buckling_pressure: float | None
    """Where raising it ends the stable range that it is in, or else the nearest one."""


@dataclass(frozen=True)
class StabilityMap:
    """A chain's margin over a grid of two pressures."""

    names: tuple[str, str]
    pressures: tuple[Array, Array]
    margins: Array
    """The first index is that of the first pressure."""
    current: tuple[float, float]


def pressure_limit(statics: Statics, pressures: Array, name: str, floor: float = 0.0) -> PressureLimit:
    """Find the pressures of one muscle, pair or group at which the margin is above `floor`."""
    channels = acting_channels(statics, name)
    ranges = stable_ranges(statics, pressures, channels, floor)
    now = pressures[channels].mean()
    _, top = min(ranges, key=lambda span: max(span[0] - now, now - span[1]), default=(0, None))
    return PressureLimit(name, ranges, None if top == _rating(statics, channels) else top)


def stable_ranges(statics: Statics, pressures: Array, channels: Indices, floor: float) -> list[Range]:
    """Find where the margin is above `floor`, with these channels at one pressure up to their rating."""
    trial = pressures.copy()

    def holds(pressure: float) -> bool:
        trial[channels] = pressure
        return statics.at(trial).margin > floor

    samples = pressure_samples(statics, channels, 0.0, _rating(statics, channels), _SCAN_SAMPLES)
    held = np.array([holds(pressure) for pressure in samples])
    edges = [0.0] if held[0] else []
    for index in np.flatnonzero(held[:-1] != held[1:]):
        inside, outside = samples[[index, index + 1] if held[index] else [index + 1, index]]
        edges.append(narrow(holds, inside, outside)[0])
    return list(zip(edges[::2], [*edges[1::2], float(samples[-1])], strict=False))


def stability_map(
    statics: Statics, pressures: Array, names: tuple[str, str], progress: Progress | None = None
) -> StabilityMap:
    """Find the margin as two muscles, pairs or groups each go from vented to their rating."""
    if np.shape(names) != (2,):
        raise InputError("--map takes two names")
    first, second = (acting_channels(statics, name) for name in names)
    if np.isin(first, second).any():
        raise InputError(f"'{names[0]}' and '{names[1]}' share a channel, so they cannot vary apart")
    across, upwards = (
        pressure_samples(statics, each, 0.0, _rating(statics, each), _MAP_SAMPLES) for each in (first, second)
    )
    margins, trial = np.empty((len(across), len(upwards))), pressures.copy()
    for row, column in np.ndindex(margins.shape):
        trial[first], trial[second] = across[row], upwards[column]
        margins[row, column] = statics.at(trial).margin
        if progress and column == len(upwards) - 1 and len(statics.chain.joints) >= _SLOW_JOINTS:
            progress((row + 1) / len(across))
    current = pressures[first].mean(), pressures[second].mean()
    return StabilityMap(names, (across, upwards), margins, current)


def acting_channels(statics: Statics, name: str) -> Indices:
    """Return the channels of a name that feed the chain's muscles."""
    channels = np.intersect1d(statics.robot.muscles.channels_of(name), statics.chain.channels)
    if not len(channels):
        raise InputError(
            f"'{name}' does not act on the chain '{statics.chain.name}'; choose one with --chain"
        )
    return channels


def _rating(statics: Statics, channels: Indices) -> float:
    return float(statics.robot.muscles.max_pressures[channels].min())
