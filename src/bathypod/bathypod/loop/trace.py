"""Keeps what a walk's plots and animation need, in bounded memory."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from bathypod.loop.control_loop import Tick
from bathypod.sim.simulator import Simulator
from bathypod.vectors import Array

_RECENT_TICKS = 800
_MAX_SAMPLES = 4000


@dataclass(frozen=True)
class Series:
    """One row for each sample."""

    time: Array
    position: Array
    orientation: Array
    angles: Array
    targets: Array
    foot_forces: Array


class Trace:
    """An observer. It keeps the last seconds whole, and thins the rest as the run grows."""

    def __init__(self) -> None:
        self._recent: deque[tuple[object, ...]] = deque(maxlen=_RECENT_TICKS)
        self._whole: list[tuple[object, ...]] = []
        self._ticks, self._stride = 0, 1

    def __call__(self, tick: Tick, simulator: Simulator) -> None:
        root, sensors = simulator.root, tick.sensors
        row = (
            sensors.time,
            root.position,
            root.orientation,
            sensors.positions,
            tick.requests.positions,
            sensors.foot_forces,
        )
        self._recent.append(row)
        if self._ticks % self._stride == 0:
            self._whole.append(row)
        if len(self._whole) > _MAX_SAMPLES:
            self._whole, self._stride = self._whole[::2], 2 * self._stride
        self._ticks += 1

    @property
    def whole(self) -> Series:
        return Series(*map(np.array, zip(*self._whole, strict=True)))

    @property
    def recent(self) -> Series:
        return Series(*map(np.array, zip(*self._recent, strict=True)))
