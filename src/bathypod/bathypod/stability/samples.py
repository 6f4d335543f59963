"""A muscle's force and stiffness across a range of its pressure."""

import numpy as np

from bathypod.muscle.laws import tensions
from bathypod.stability.statics import MuscleGeometry, Statics
from bathypod.vectors import Array, Records


def pressure_samples(muscles: Records, low: float, high: float, count: int) -> Array:
    """Evenly spaced pressures, and those between them at which a muscle's table has a corner."""
    corners = muscles["table_pressure"].ravel()
    return np.union1d(np.linspace(low, high, count), corners[(low < corners) & (corners < high)])


def by_channel(statics: Statics) -> dict[int, list[MuscleGeometry]]:
    """The chain's muscles, by the channel that feeds them."""
    channels: dict[int, list[MuscleGeometry]] = {}
    for muscle in statics.muscles:
        channels.setdefault(int(muscle.record["channel"]), []).append(muscle)
    return channels


def sample_channel(muscles: list[MuscleGeometry], low: float, high: float, count: int) -> tuple[Array, Array]:
    """Pressures, and the force and stiffness at each, with shape (muscles, 2, pressures)."""
    pressures = pressure_samples(np.array([muscle.record for muscle in muscles]), low, high, count)
    pulls = [tensions(each.record, np.full_like(pressures, each.length), pressures) for each in muscles]
    return pressures, np.array(pulls)
