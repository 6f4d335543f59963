"""Holds up a bench rig that cannot carry itself while it is vented, as a hand would."""

import math

import numpy as np

from bathypod.base.records import Array
from bathypod.sim.drives import RIGID
from bathypod.sim.scene import Scene

_LETTING_GO = 0.5
"""Seconds."""


class Prop:
    """It lets go gently, a little more than `ramp_time` after the first pressure is commanded."""

    def __init__(self, scene: Scene, ramp_time: float) -> None:
        self._free, self._wait, self._from = scene.drives.copy(), 1.25 * ramp_time, math.inf
        self._carried: Array | None = None
        scene.drives["stiffness"], scene.drives["effort"], scene.drives["target"] = (
            RIGID,
            np.inf,
            scene.angles,
        )

    def holds(self, scene: Scene, time: float) -> bool:
        """Call at each tick, until it says no."""
        drives = scene.drives
        if (scene.muscles.air.commands[0] > 0).any():
            self._from = min(self._from, time + self._wait)
        if time >= self._from + _LETTING_GO:
            drives["stiffness"], drives["effort"] = self._free["stiffness"], self._free["effort"]
            return False
        if time >= self._from:
            self._carried = np.abs(drives["torque"]) if self._carried is None else self._carried
            drives["effort"] = self._carried * (1 - (time - self._from) / _LETTING_GO)
        return True
