"""The force and the stiffness of a chain's muscles across a range of their pressures."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bathypod.base.records import Array, Indices
from bathypod.muscle.laws import tension, tensions
from bathypod.stability.statics import MuscleGeometry, Statics

_BISECTIONS = 24


class ChannelSamples(NamedTuple):
    """The muscles that one channel feeds, at several of its pressures."""

    channel: int
    muscles: list[MuscleGeometry]
    pressures: Array
    pulls: Array
    """(muscles, 2, pressures): each one's force and stiffness."""


def pressure_samples(statics: Statics, channels: Indices | int, low: float, high: float, count: int) -> Array:
    """Return evenly spaced pressures, and those between them at which one of the channels' laws has a corner."""
    records = statics.robot.muscles.records
    corners = records["corners"][np.isin(records["channel"], channels)].ravel()
    return np.union1d(np.linspace(low, high, count), corners[(low < corners) & (corners < high)])


def sample_channels(statics: Statics, lows: Array, highs: Array, count: int) -> list[ChannelSamples]:
    """Sample each of the chain's channels between two pressures, which are given for all the robot's."""
    fed, samples = dict[int, list[MuscleGeometry]](), []
    for muscle in statics.muscles:
        fed.setdefault(int(muscle.record["channel"]), []).append(muscle)
    for channel, muscles in fed.items():
        low, high = max(lows[channel], 0.0), highs[channel]
        jumps = [pressure for muscle in muscles for pressure in _take_up(muscle, low, high)]
        pressures = np.union1d(pressure_samples(statics, channel, low, high, count), jumps)
        pulls = [tensions(each.record, np.full_like(pressures, each.length), pressures) for each in muscles]
        samples.append(ChannelSamples(channel, muscles, pressures, np.array(pulls)))
    return samples


def _take_up(muscle: MuscleGeometry, low: float, high: float) -> list[float]:
    """Return the pressures just either side of where it goes taut, at which its stiffness jumps."""

    def is_taut(pressure: float) -> bool:
        return tension(muscle.record, muscle.length, pressure)[0] > 0

    return [] if is_taut(low) or not is_taut(high) else list(narrow(is_taut, high, low))


def narrow(holds: Callable[[float], bool], inside: float, outside: float) -> tuple[float, float]:
    """Bisect between a pressure at which something holds and one at which it does not."""
    for _ in range(_BISECTIONS):
        middle = (inside + outside) / 2
        inside, outside = (middle, outside) if holds(middle) else (inside, middle)
    return float(inside), float(outside)
