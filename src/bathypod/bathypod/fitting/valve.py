"""A valve's settings from logged steps of pressure.

The model is the simulator's regulator on a fixed volume: it closes on its command with a lag, as far as its bore
allows. What a hose adds is in the log, and so in the lag and the flow that are found.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.ndimage import median_filter
from scipy.optimize import least_squares

from bathypod.base.compiled import allocating_kernel
from bathypod.base.errors import InputError
from bathypod.base.quantities import ATMOSPHERE
from bathypod.base.records import Array
from bathypod.fitting.left_out import LeftOut, left_out
from bathypod.fitting.table import Column, Table, read_tables, rising_times
from bathypod.fluid.air import conductance_of, flow
from bathypod.settings.devices import Valve

_COLUMNS = (
    Column("time", "s", ("t", "timestamp", "elapsed", "elapsed time")),
    Column("pressure", "Pa", ("P", "gauge pressure", "air pressure", "muscle pressure")),
)
_STEPS, _MOST_SAMPLES, _LEAST_SAMPLES = 4000, 2000, 6
_POOR, _UNUSABLE = 0.03, 0.1
"""RMS errors, as shares of the step."""
_TELLING = 1.15
"""A setting counts as measured if the fit is this many times worse without it."""
_SHORTEST_LAG = 0.001


@dataclass(frozen=True)
class StepFit:
    source: str
    times: Array
    pressures: Array
    fitted: Array
    fills: bool
    supply: float
    """Over the air."""
    lag: float | None
    """None if the bore limits it throughout."""
    rate: float | None
    """Wide open, as `fill_rate` or `vent_rate` has it. None if the bore never limits it."""
    left_out: list[LeftOut]

    @property
    def rms_error(self) -> float:
        return float(np.sqrt(np.mean((self.fitted - self.pressures) ** 2)))

    @property
    def size(self) -> float:
        return float(np.ptp(self.fitted))

    @property
    def problems(self) -> list[str]:
        found = [f"{self.source} is missed by {self.rms_error / self.size:.1%} of its step."] * (
            self.rms_error > _POOR * self.size
        )
        if self.rate is None:
            found.append(
                f"{self.source} shows no limit on the flow, so that is not known. A larger step may."
            )
        if abs(self.fitted.min() - ATMOSPHERE) < 7e3:
            found.append(
                f"{self.source} rests at one atmosphere. If its pressures are absolute, take that off."
            )
        return found


def fit_steps(
    paths: Sequence[Path], headings: str | None = None, supply: float | None = None
) -> list[StepFit]:
    """One step in each file or sheet, in air. Without a `supply`, that is taken as just over the highest pressure."""
    tables = [table for path in paths for table in read_tables(path, _COLUMNS, headings)]
    highest = max(float(np.quantile(table.columns["pressure"], 0.98)) for table in tables)
    if supply is not None and supply < 0.95 * highest:
        raise InputError(f"--supply is under the {highest / 1e3:.0f} kPa that the log reaches")
    return [_fit(table, supply or 1.02 * highest) for table in tables]


def valve_settings(fits: Sequence[StepFit], volume: float | None) -> dict[str, str]:
    """As a file has them. With the `volume` that was filled, they suit any muscle. Steps of one kind are averaged."""
    settings = {"supply": f"{fits[0].supply / 1e5:.3g} bar"}
    for way, fills in (("fill", True), ("vent", False)):
        own = [fit for fit in fits if fit.fills == fills]
        if lags := [fit.lag for fit in own if fit.lag]:
            settings[f"{way}_lag"] = f"{1e3 * np.mean(lags):.4g} ms"
        if not (rates := [fit.rate for fit in own if fit.rate]):
            continue
        conductance = np.mean(rates) * (volume or 0.0) / (ATMOSPHERE * (fits[0].supply + ATMOSPHERE))
        if volume is None:
            settings[f"{way}_rate"] = f"{np.mean(rates) / 1e5:.3g} bar/s"
        elif fills:
            settings["nominal_flow"] = (
                f"{60_000 * conductance / conductance_of(1.0, Valve().critical_ratio):.3g} L/min"
            )
        else:
            settings["vent_conductance"] = f"{1e8 * conductance:.3g} L/s/bar"
    return settings


def _fit(table: Table, supply: float) -> StepFit:
    times, pressures, wild = _one_step(table)
    first, last = pressures[0], float(np.median(pressures[-max(len(pressures) // 20, 1) :]))
    share = (pressures - first) / (last - first)
    begun, nearly = times[np.argmax(share > 0.1)], times[np.argmax(share > 0.9)]
    if np.count_nonzero((share > 0.1) & (share < 0.9)) < _LEAST_SAMPLES or nearly <= begun:
        raise InputError(
            f"{table.source}: under {_LEAST_SAMPLES} samples lie on the step itself; log it faster"
        )
    # A long wait before or after the step must not flatter the fit.
    span = nearly - begun
    kept = np.flatnonzero((times > begun - span) & (times < nearly + 2 * span))
    kept = kept[:: 1 + len(kept) // _MOST_SAMPLES]
    times, pressures, size = times[kept], pressures[kept], abs(last - first)

    def attempt(lag: float | None, rate: float | None) -> tuple[float, float, float, Array]:
        """With those that are given held."""

        def settings(x: Array) -> tuple[float, float]:
            return lag or span * math.exp(x[3]), rate or size / span * math.exp(x[4])

        def curve(x: Array) -> Array:
            since = times - begun - span * x[0]
            ends, ratio = (first + size * x[1], last + size * x[2]), Valve().critical_ratio
            grid = np.linspace(0, max(since[-1], span), _STEPS)
            return np.interp(since, grid, _respond(*ends, *settings(x), supply, ratio, grid[1]))

        bounds = [-2, -0.1, -0.5, -6, -3], [1, 0.1, 0.5, 2, 8]
        fits = (
            least_squares(lambda x: (curve(x) - pressures) / size, [-0.1, 0, 0, a, b], bounds=bounds)
            for a, b in ((-1, 2), (-2, 0))
        )
        best = min(fits, key=lambda found: found.cost)
        return math.sqrt(best.cost), *settings(best.x), curve(best.x)

    both, lag_alone, rate_alone = (
        attempt(None, None),
        attempt(None, 1e6 * size / span),
        attempt(_SHORTEST_LAG, None),
    )
    bearable = _TELLING * both[0] + 1e-3
    _, lag, rate, fitted = chosen = next(
        (each for each in (lag_alone, rate_alone) if each[0] < bearable), both
    )
    known = None if chosen is rate_alone else max(lag, _SHORTEST_LAG), None if chosen is lag_alone else rate
    fit = StepFit(
        table.source, times, pressures, fitted, bool(last > first), supply, *known, table.left_out + wild
    )
    if fit.rms_error > _UNUSABLE * fit.size:
        raise InputError(
            f"{table.source}: no valve gives this curve; the best misses by {fit.rms_error / fit.size:.0%} of the step"
        )
    return fit


def _one_step(table: Table) -> tuple[Array, Array, list[LeftOut]]:
    times, pressures = rising_times(table), table.columns["pressure"]
    if len(times) < 2 * _LEAST_SAMPLES or times[-1] <= times[0]:
        raise InputError(f"{table.source}: a step needs at least {2 * _LEAST_SAMPLES} rows, in rising time")
    usual = median_filter(pressures, 5, mode="mirror")
    spread, wild = np.ptp(usual), np.abs(pressures - usual) > 0.3 * np.ptp(usual)
    wild[[0, -1]] &= np.abs(pressures - usual)[[0, -1]] > spread
    if spread < 1e3 or abs(usual[-1] - usual[0]) < 0.6 * spread:
        raise InputError(
            f"{table.source}: it should hold one step of pressure, up or down; put each in a file of its own"
        )
    return (
        times[~wild],
        pressures[~wild],
        left_out(table.places[wild], "the pressure is far from its neighbours"),
    )


@allocating_kernel
def _respond(
    start: float, command: float, lag: float, rate: float, supply: float, ratio: float, dt: float
) -> Array:
    """The pressure at each `dt` from the command."""
    pressures, feed = np.full(_STEPS, start), supply + ATMOSPHERE
    for step in range(1, _STEPS):
        pressure, inside = pressures[step - 1], pressures[step - 1] + ATMOSPHERE
        most = (
            flow(rate / feed, ratio, feed, inside)
            if command > start
            else flow(rate / feed, ratio, inside, min(ATMOSPHERE, command + ATMOSPHERE))
        )
        pressures[step] = pressure + np.sign(command - start) * min(
            abs(command - pressure) * (1 - math.exp(-dt / lag)), dt * most
        )
    return pressures
