"""A robot's muscles, the channels that feed them, and the names that they answer to."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from bathypod.errors import InputError, suggest
from bathypod.robot.routing import Routes
from bathypod.vectors import Array, Indices, Records


@dataclass(frozen=True)
class Musculature:
    """A channel is one valve. Every array of pressures has one value for each channel."""

    names: tuple[str, ...]
    records: Records
    routes: Routes
    channel_names: tuple[str, ...]
    pressures: Array
    """As the file gives them."""
    max_pressures: Array
    """The lowest rating among each channel's muscles."""
    members: Mapping[str, Indices]
    """The muscles that the name of a muscle, a pair, a group or a channel stands for."""

    def channels_of(self, name: str) -> Indices:
        if name not in self.members:
            raise InputError(f"no muscle, pair, group or channel is '{name}'; {suggest(name, self.members)}")
        return np.unique(self.records["channel"][self.members[name]])

    def pressures_with(self, changes: Iterable[tuple[str, float]]) -> Array:
        """The file's pressures, with each named one changed in turn."""
        pressures = self.pressures.copy()
        for name, pressure in changes:
            channels = self.channels_of(name)
            rating = self.max_pressures[channels].min()
            if not 0 <= pressure <= rating * (1 + 1e-12):
                raise InputError(
                    f"'{name}' takes from 0 to its max_pressure of {rating / 1e3:g} kPa, "
                    f"not {pressure / 1e3:g} kPa"
                )
            pressures[channels] = pressure
        return pressures
