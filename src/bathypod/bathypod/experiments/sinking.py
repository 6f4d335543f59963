"""How far a walker's feet sank into the soil, and the least foot that would do."""

import numpy as np
import scipy  # Its parts load on first use.

from bathypod.base.problems import Problem
from bathypod.loop.simulated import SimulatedLoop
from bathypod.sea.soil import pad_bearing, sliding_share
from bathypod.sim.series import Series
from bathypod.sim.soil import Bed

_ALLOWED = 0.5
"""A foot may sink by this share of its lift. Much deeper, it no longer clears the soil as it swings."""


class Sinking:
    """Follows a loop that has yet to start, on a seabed that yields."""

    def __init__(self, loop: SimulatedLoop, bed: Bed) -> None:
        self._robot, self._bed, gait = loop.robot, bed, loop.robot.settings.gait
        self._allowed = _ALLOWED * gait.pattern(gait.name).lift * loop.odometer.height
        self._loads, self._squares = np.zeros((2, len(loop.robot.legs)))
        loop.recorder.readers.append(self._read)

    @property
    def sinkage(self) -> float:
        """The deepest that any foot has been, in m."""
        return float(self._bed.patches["deepest"][: len(self._loads)].max())

    @property
    def least_foot(self) -> float | None:
        """The diameter, in m, of the flat pad that the hardest pressed foot would push in as far as is allowed.

        A foot's load is the mean of its force, weighted by that force. It is at least its share when half are lifted.
        """
        typical = (self._squares / (self._loads + 1e-300)).max()
        load = max(typical, 2 * self._robot.wet_weight / len(self._loads))
        soil, pad = self._bed.soil[0], self._robot.settings.seabed.foot_pad
        if load <= 0 or not soil["weight"]:
            return None
        needed = load / sliding_share(soil)
        if pad and self.sinkage > self._allowed:  # The soil has shown what it had to bear.
            needed = max(needed, pad_bearing(soil, pad, self.sinkage))
        return float(
            scipy.optimize.brentq(lambda width: pad_bearing(soil, width, self._allowed) - needed, 1e-9, 1e4)
        )

    def problems(self) -> list[Problem]:
        """Says if it sank too far."""
        if self.sinkage <= self._allowed or not self.least_foot:
            return []
        fact = f"Its feet sank by {100 * self.sinkage:.1f} cm into the {self._robot.settings.seabed.soil}"
        remedy = (
            f"to keep within {100 * self._allowed:.1f} cm takes feet {100 * self.least_foot:.1f} cm across"
        )
        return [Problem("sank", f"{fact}: {remedy} (seabed.foot_pad).")]

    def _read(self, piece: Series) -> None:
        forces = piece.group("foot_force")[piece["gate.active"] > 0].clip(min=0.0)
        self._loads += forces.sum(axis=0)
        self._squares += (forces**2).sum(axis=0)
