"""Judges whether the air supply is enough for a run, since muscles that it starves look as if they leaked."""

import math

import numpy as np

from bathypod.base.quantities import ATMOSPHERE
from bathypod.fluid.air import hose_flow, hose_friction
from bathypod.robot.description import Robot
from bathypod.robot.valves import least_supply, supply_pressure
from bathypod.sim.series import Series

_SETTLING_TICKS = 150
"""After it has stood up, which takes more pressure than walking does."""
_NEARLY = 0.97
"""A valve that is wide open at this share of its feed's absolute pressure waits for the supply, not for its bore."""
_BEFORE_TROUBLE = 1.0
"""Seconds."""


class SupplyLog:
    """Reads a run's history for the pressure that the channels needed, and for when they could not get it."""

    def __init__(self, robot: Robot) -> None:
        self._robot, self._supply, self._active_ticks = robot, supply_pressure(robot) + ATMOSPHERE, 0
        self._working = self._ambient = 0.0
        self._starved_at, self._starved_at_work, self._drained = -math.inf, False, False

    def read(self, series: Series) -> None:
        inside = series.group("pressure") + series["ambient_pressure"][:, None]
        active = self._active_ticks + np.cumsum(series["gate.active"] > 0)
        at_work, self._active_ticks = (active > _SETTLING_TICKS) & (series["gate.active"] > 0), active[-1]
        self._working = max(self._working, inside[at_work].max(initial=0.0))
        feed = np.minimum(series["supply_pressure"] + ATMOSPHERE, self._supply)
        starved = (series.group("saturated") * (inside > _NEARLY * feed[:, None])).sum(axis=1) > 0
        if starved.any():
            self._starved_at = series["time"][starved][-1]
            self._starved_at_work |= starved[at_work].any()
            self._ambient = series["ambient_pressure"][starved].max()
            self._drained |= feed[starved].min() < _NEARLY * self._supply

    def problems(self, flow: float, trouble_at: float) -> list[str]:
        """`flow` is the mean that the run took, and `trouble_at` the time of its fall or its stop, or infinite."""
        settings = self._robot.settings
        starved = self._starved_at_work or self._starved_at > trouble_at - _BEFORE_TROUBLE
        if starved and not self._drained:
            return [self._too_weak()]
        if flow > (most := settings.valves.supply_flow or math.inf):
            return [
                f"It takes {60_000 * flow:.3g} normal litres/min, but the compressor gives {60_000 * most:.3g}. "
                "Once the receiver is spent, the muscles fall short."
            ]
        if (tether := settings.tether) and tether.bore:
            squares = max(self._supply**2 - (self._working / _NEARLY) ** 2, 0.0)
            if flow > (most := hose_flow(*hose_friction(tether.length, tether.bore), squares)):
                return [
                    f"The tether's air line is too thin: the robot takes {60_000 * flow:.3g} normal litres/min, and "
                    f"{tether.length:g} m of {1e3 * tether.bore:g} mm bring {60_000 * most:.3g} at the pressure that "
                    "it needs. Once the line is spent, the muscles fall short. Widen it, or raise valves.supply."
                ]
        if starved and not (settings.valves.tank or settings.sim.faults):
            source = "The compressor" if settings.valves.supply_flow else "The tether's air line"
            return [
                f"{source} could not refill the receiver in time, so the muscles fell short: enlarge either."
            ]
        return []

    def _too_weak(self) -> str:
        settings, supply = self._robot.settings, self._supply - ATMOSPHERE
        water = self._ambient - ATMOSPHERE
        least = least_supply(self._robot) + water - settings.seabed_pressure
        against = f"against the water's {water / 1e5:.2g} bar, " if settings.seabed_pressure else ""
        return (
            f"The air supply is too weak: {against}its {supply / 1e5:.3g} bar fill a muscle only to "
            f"{max(supply - water, 0) / 1e5:.2g}. Set valves.supply to {math.ceil(least / 1e5)} bar or more."
        )
