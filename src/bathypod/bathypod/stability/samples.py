"""A muscle's force and stiffness across a range of its pressure."""

from collections.abc import Callable

import numpy as np

from bathypod.base.records import Array, Records, from_rows
from bathypod.muscle.laws import Muscle, tension, tensions
from bathypod.stability.statics import MuscleGeometry, Statics

_BISECTIONS = 24


def pressure_samples(muscles: Records[Muscle], low: float, high: float, count: int) -> Array:
    """Evenly spaced pressures, and those between them at which a muscle's table has a corner."""
    corners = muscles["corners"].ravel()
    return np.union1d(np.linspace(low, high, count), corners[(low < corners) & (corners < high)])


def by_channel(statics: Statics) -> dict[int, list[MuscleGeometry]]:
    """The chain's muscles, by the channel that feeds them."""
    channels: dict[int, list[MuscleGeometry]] = {}
    for muscle in statics.muscles:
        channels.setdefault(int(muscle.record["channel"]), []).append(muscle)
    return channels


def sample_channel(muscles: list[MuscleGeometry], low: float, high: float, count: int) -> tuple[Array, Array]:
    """Pressures, and the force and stiffness at each, with shape (muscles, 2, pressures)."""
    pressures = pressure_samples(from_rows(Muscle, [muscle.record for muscle in muscles]), low, high, count)
    for muscle in muscles:
        pressures = np.union1d(pressures, _take_up(muscle, low, high))
    pulls = [tensions(each.record, np.full_like(pressures, each.length), pressures) for each in muscles]
    return pressures, np.array(pulls)


def _take_up(muscle: MuscleGeometry, low: float, high: float) -> list[float]:
    """The pressures just either side of where it goes taut, at which its stiffness jumps."""

    def is_taut(pressure: float) -> bool:
        return tension(muscle.record, muscle.length, pressure)[0] > 0

    return [] if is_taut(low) or not is_taut(high) else list(narrow(is_taut, high, low))


def narrow(holds: Callable[[float], bool], inside: float, outside: float) -> tuple[float, float]:
    """Bisect between a pressure at which something holds and one at which it does not."""
    for _ in range(_BISECTIONS):
        middle = (inside + outside) / 2
        inside, outside = (middle, outside) if holds(middle) else (inside, middle)
    return float(inside), float(outside)
