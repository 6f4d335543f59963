"""Measures a valve from steps of its command, by fitting the simulator's own valve to them.

A change of the muscles' volume looks like lag, and no tie holds a joint quite still. So the model counts what its
valve lets into the channel, and its pressure is that at which the muscles hold so much at the measured angles.
"""

import math
from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.fft import dct, idct
from scipy.ndimage import gaussian_filter1d

from bathypod.base.compiled import kernel
from bathypod.base.quantities import ATMOSPHERE
from bathypod.base.records import Array, Records, from_values, zeros
from bathypod.commissioning.geometry import contents, geometry_at
from bathypod.commissioning.rig import Log, Rig, Rows
from bathypod.devices.signals import CONTROL_PERIOD
from bathypod.devices.valves import ValveSpec, passed_air
from bathypod.fluid.air import HOLE_RATIO, flow
from bathypod.sim.hydraulics import Line, _find_flow
from bathypod.sim.solenoids import SolenoidPair, run_board, switch_solenoids
from bathypod.sim.valves import Air, Supply, ValveState

_STEPS = 0, 0.5, -0.5, 0.5, -0.5, 0.5, -0.5, 1, -1, 1, -1, 0.5, -0.5, 0.5, -0.5, 0
"""The commands, as shares of the amplitude. Small steps show the lag, and large ones the flow. Solenoids
get only large ones, since their lag follows from their flow."""
_SUBSTEPS, _LEVELS = 5, 64
_MODEL_ERROR = 0.02
"""No model is taken to be nearer than this share of the amplitude."""
MOST_MISFIT = 0.12
"""A fit that is further off than this share of the amplitude has not found its valve."""
_IN_BAND, _COARSE = 0.4, 0.15
"""No model knows where in their band solenoids stop, which leaves an RMS error of the first share of that band. They
are coarse if it is over the second share of the amplitude."""
_LEAST_FOLLOWING = 0.03
_KNOWN = 0.06
"""A flow counts as measured if its standard error is under this share of it."""
_WATER_SMOOTHING = 2.0
DELAY, DEADBAND, GAIN, FLOWS = range(2, 6)
"""The unknowns are the two lags, the delay in ticks, the dead band, the gain and the two bores. The dead band is a
share of the amplitude, and the others are logarithms of their ratios to the file's values."""
_OF_SOLENOIDS = DELAY, FLOWS, FLOWS + 1
_PRIORS = np.array([2.0, 2.0, 20.0, 0.5, 0.3, 0.5, 0.5])
"""How far each unknown may well be from the file's value."""
_STRIDES = np.array([0.6, 0.6, 1.5, 0.2, 0.3, 0.6, 0.6])
_WIDTHS = np.array([0.01, 0.01, 0.05, 0.003, 0.002, 0.02, 0.02])
_WIDER, _ITERATIONS = 5.0, 10
_DITHER = np.pad(0.06 * np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]]), ((0, 0), (FLOWS, 0)))
"""A rough model is averaged over valves whose bores differ by these."""
_SIZES, _FINE_SIZES = (-1.6, -0.8, 0.0, 0.8), np.arange(-0.8, 0.5, 0.15)
_DELAYS = 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 8.0, 10.0, 13.0, 17.0


class Response(NamedTuple):
    fill_lag: float
    vent_lag: float
    delay: float
    """From a command to the first change in its reading."""
    deadband: float
    gain: float
    """The reading over the command."""
    flows: Array
    """The conductances in filling and venting, over the file's. NaN is one that never limited the flow."""
    follows: bool
    """Whether its reading went up and down with its command at all."""
    misfit: float
    """The RMS error beyond the noise and the band, as a share of the amplitude."""


def step(rig: Rig, channel: int, middle: float, amplitude: float) -> Rows:
    """Step one channel about a `middle` pressure, and return the rows of that. Uneven waits keep it from resonating."""
    spec, shares = rig.specs[channel], np.sign(_STEPS) if rig.is_switched[channel] else np.array(_STEPS)
    wait = max(0.15, 4 * max(spec["fill_response"], spec["vent_response"]))
    rig.commands[channel] = middle
    rig.wait(wait)
    with rig.recording() as rows:
        for share, stretch in zip(shares, np.random.default_rng(0).uniform(1, 1.6, len(shares)), strict=True):
            rig.commands[channel] = middle + share * amplitude
            rig.wait(wait * stretch)
    return rows


def fit_valves(
    rig: Rig, records: dict[int, list[Rows]], holes: Array
) -> tuple[dict[int, Response], float | None]:
    """Fit a valve to the records of each channel, which leaks by its hole. Return them, and the loop's delay.

    That delay is what the channels have in common beyond the file's dead times, in whole ticks.
    """
    if not records:
        return {}, None
    fits = {channel: _Fit(rig, own, channel, holes[channel]) for channel, own in records.items()}
    found = {channel: fit.best() for channel, fit in fits.items()}
    good = [each for each, fit in fits.items() if fit.misfit(found[each][0]) < MOST_MISFIT] or fits
    ticks = max(round(np.median([found[each][0][DELAY] - fits[each].own_delay for each in good]) - 0.1), 1)
    for channel, fit in fits.items():
        x = found[channel][0]
        # No dead time is negative. And in a rough fit, a tenth of a tick passes for 4 % of the flow.
        if x[DELAY] < ticks + fit.is_rough:
            x[DELAY] = ticks + fit.own_delay
            found[channel] = fit.at_delay(x)
    return {
        each: _response(rig, each, fit, *found[each]) for each, fit in fits.items()
    }, ticks * CONTROL_PERIOD


def _response(rig: Rig, channel: int, fit: "_Fit", best: Array, errors: Array) -> Response:
    valve, sizes = fit.valve(best), np.exp(best[FLOWS:])
    # The pulses of solenoids are timed for the file's flow, so their lag goes inversely with the true one.
    lags = np.array([valve["fill_lag"], valve["vent_lag"]]) / (sizes if rig.is_switched[channel] else 1.0)
    return Response(
        fill_lag=float(lags[0]),
        vent_lag=float(lags[1]),
        delay=float((best[DELAY] - fit.own_delay) * CONTROL_PERIOD + rig.specs["delay"][channel]),
        deadband=float(valve["deadband"]),
        gain=math.exp(best[GAIN]),
        flows=np.where(errors[FLOWS:] < _KNOWN, sizes, np.nan),
        follows=fit.follows(best),
        misfit=fit.misfit(best),
    )


class _Record(NamedTuple):
    """One channel's part of a log."""

    times: Array
    commands: Array
    pressures: Array
    levels: Array
    contents: Array
    """What the channel would hold at each tick's posture, at each of those even `levels` of pressure."""

    @classmethod
    def of(cls, rig: Rig, log: Log, channel: int) -> "_Record":
        lengths = geometry_at(rig, _denoised(log.angles, rig.angle_noise)).lengths
        levels = np.linspace(0.0, 1.3 * rig.limits.ceilings[channel], _LEVELS)
        table = contents(rig, channel, lengths, levels)
        return cls(log.times, log.commands[:, channel], log.pressures[:, channel], levels, table)


class _Fit:
    def __init__(self, rig: Rig, records: list[Rows], channel: int, hole: float) -> None:
        """The steps come first in the `records`. A regulator of water passes little unless its muscles move."""
        robot, self._spec, self._noise = rig.robot, rig.specs[channel], rig.noise[channel]
        self._has_water, is_switched = robot.valves.has_water, rig.is_switched[channel]
        records = records if self._has_water and not is_switched else records[:1]
        self._records = [_Record.of(rig, rig.log(rows), channel) for rows in records]
        self._amplitude = np.ptp(self._records[0].commands) / 2
        self._ambient = ATMOSPHERE + robot.settings.seabed_pressure
        feed = robot.valves.fillable + (0.0 if self._has_water else self._ambient)
        supply = from_values(Supply, pressure=feed, volume=math.inf)
        self._air = Air(from_values(ValveState, leak=hole), supply, np.zeros((1, 1)), np.zeros(1))
        self._pairs = from_values(SolenoidPair, sensor_gain=1.0, noise=self._noise, random=1)
        self._free = np.array(_OF_SOLENOIDS) if is_switched else np.arange(len(_PRIORS))
        self._pairs = self._pairs[: int(is_switched)]
        is_coarse = self._spec["loop"]["band"] > _COARSE * self._amplitude
        self.is_rough = bool(is_switched and (self._has_water or is_coarse))
        """Whether one pulse more or less changes its course, as it does where it sets water ringing."""
        wanted = (
            np.gradient(self._records[0].contents[0], self._records[0].levels)[_LEVELS // 2]
            * self._amplitude
            / self._spec["fill_lag"]
        )
        widest = self._spec["fill_conductance"] * feed, self._spec["vent_conductance"] * self._ambient
        self.own_delay = 0.0 if is_switched else self._spec["delay"] / CONTROL_PERIOD
        """The file's dead time in ticks, unless the model has that already, as with solenoids."""
        self._narrow = [-0.7, -0.7] if self._has_water else np.log(wanted / np.array(widest)).clip(max=0.0)

    def best(self) -> tuple[Array, Array]:
        """Return the unknowns that fit best, and their standard errors."""
        sizes = _SIZES if len(self._pairs) else [0.0]
        starts = (np.array([0, 0, delay, 0, 0, size, size]) for delay in _DELAYS for size in sizes)
        found = self.solve(min(starts, key=lambda x: np.linalg.norm(self.errors(x))))
        # A bore that does not limit the flow has no gradient, so one that would limit the large steps is tried too.
        if not len(self._pairs) and self.misfit(found[0]) > _MODEL_ERROR / 2:
            other = self.solve(np.r_[0, 0, found[0][DELAY:FLOWS], self._narrow])
            return min(found, other, key=lambda each: np.linalg.norm(self.residuals(each[0])))
        return found

    def at_delay(self, x: Array) -> tuple[Array, Array]:
        """Return what `best` does, but with the delay of these unknowns. A rough fit has many dips to start from."""
        starts = [x, *(np.r_[x[:FLOWS], size, size] for size in _FINE_SIZES if self.is_rough)]
        return self.solve(min(starts, key=lambda each: np.linalg.norm(self.residuals(each, _DITHER))), DELAY)

    def valve(self, x: Array) -> ValveSpec:
        """Return the valve of these unknowns."""
        self._air.channels["spec"] = self._spec
        valve, factors = self._air.channels[0]["spec"], np.exp(x)
        valve["fill_lag"] *= factors[0]
        valve["vent_lag"] *= factors[1]
        valve["deadband"] = abs(valve["deadband"] + x[DEADBAND] * self._amplitude)
        valve["fill_conductance"] *= factors[FLOWS]
        valve["vent_conductance"] *= factors[FLOWS + 1]
        valve["water"]["resistance"] /= factors[FLOWS]
        return valve

    def errors(self, x: Array) -> Array:
        """Return the model's readings less the measured ones. Smoothing takes out the ringing of hoses and pulses."""
        self.valve(x)
        errors, gain = [], math.exp(x[GAIN])
        for times, commands, measured, levels, table in self._records:
            rows = np.arange(len(times))
            read_at = (
                np.interp(np.arange(rows[-1] * _SUBSTEPS + 1) / _SUBSTEPS, rows, times)
                + x[DELAY] * CONTROL_PERIOD
            )
            pressures = np.full(len(read_at), measured[:5].mean() / gain)
            held = np.interp(pressures[0], levels, table[round(abs(x[DELAY])) % len(table)])
            at = np.interp(read_at, times, rows).clip(max=rows[-1] - 1e-6)
            course = Course(
                np.repeat(commands, _SUBSTEPS), np.diff(read_at), at, table, levels[1], held, pressures
            )
            if self._has_water:
                _follow_water(self._air, self._pairs.copy(), zeros(Line), self._ambient, course)
            else:
                _follow_air(self._air, self._pairs.copy(), self._ambient, course)
            errors.append(gain * np.interp(times, read_at, pressures) - measured)
        return gaussian_filter1d(np.concatenate(errors), _WATER_SMOOTHING if self._has_water else 0.7)

    def misfit(self, x: Array) -> float:
        scatter = (
            self._noise**2 / 2 + (0.0 if self._has_water else _IN_BAND * self._spec["loop"]["band"]) ** 2
        )
        return float(np.sqrt(max(np.mean(self.errors(x) ** 2) - scatter, 0.0)) / self._amplitude)

    def follows(self, x: Array) -> bool:
        times, commands, measured, *_ = self._records[0]
        late = np.interp(times - x[DELAY] * CONTROL_PERIOD, times, commands)
        return bool(np.polyfit(late, measured, 1)[0] > _LEAST_FOLLOWING)

    def residuals(self, x: Array, dither: Iterable[Array | float] = (0.0,)) -> Array:
        errors = np.mean([self.errors(x + each) for each in dither], axis=0)
        return np.r_[errors / math.hypot(self._noise, _MODEL_ERROR * self._amplitude), x / _PRIORS]

    def solve(self, start: Array, held: int = -1) -> tuple[Array, Array]:
        """Return what `best` does, near a `start`, one of whose unknowns may be `held`.

        This is Gauss and Newton's method with wide differences. Dead bands, bores and least pulses make the errors
        rough, and a solver that demands a gain at every step would stop in the first dip.
        """
        x, basis = start.copy(), np.eye(len(start))[self._free[self._free != held]]
        residuals = partial(self.residuals, dither=_DITHER) if self.is_rough and held >= 0 else self.residuals
        widths, here = basis * _WIDTHS * (_WIDER if len(self._pairs) else 1), residuals(start)
        for _ in range(_ITERATIONS):
            slopes = np.array([(residuals(x + w) - residuals(x - w)) / (2 * w.sum()) for w in widths]).T
            change = -np.linalg.lstsq(slopes, here)[0] @ basis
            change /= max(np.abs(change / _STRIDES).max(), 1.0)
            tries = [(x + share * change, residuals(x + share * change)) for share in (1.0, 0.5, 0.2)]
            x, here = min(tries, key=lambda each: each[1] @ each[1])
            if (np.abs(change) < widths.sum(axis=0) / 3 + 1e-12).all():
                break
        return x, np.sqrt(np.diag(np.linalg.inv(slopes.T @ slopes))) @ basis


def _denoised(angles: Array, noise: float) -> Array:
    """Apply Wiener's filter. Noise in the angles would otherwise favour a valve that the movement disturbs less."""
    spectrum = dct(angles, axis=0, norm="ortho")
    power = gaussian_filter1d(spectrum**2, 8.0, axis=0)
    return idct(spectrum * (1 - noise**2 / (power + 1e-300)).clip(0.0), axis=0, norm="ortho")


class Course(NamedTuple):
    """This is a record as the model takes it, with a value for each of its steps."""

    commands: Array
    steps: Array
    rows: Array
    """Where each step begins among the rows of the `contents`, whose levels are `spacing` apart."""
    contents: Array
    spacing: float
    first_content: float
    pressures: Array
    """The model fills these in."""


@kernel
def _pressure_of(course: Course, index: int, held: float) -> tuple[float, float]:
    """Return the pressure at which a channel holds this much at a step, and its capacity there."""
    row, level, low, high = int(course.rows[index]), 0, 0.0, 0.0
    before, after, share = course.contents[row], course.contents[row + 1], course.rows[index] - row
    for level in range(len(before)):
        low, high = high, before[level] + share * (after[level] - before[level])
        if level and high > held:
            break
    return max(level - (high - held) / (high - low), 0.0) * course.spacing, (high - low) / course.spacing


@kernel
def _follow_air(air: Air, pairs: Records[SolenoidPair], ambient: float, course: Course) -> None:
    channel, feed = air.channels[0], air.supply[0]["pressure"]
    channel["held"] = course.first_content
    for index, dt in enumerate(course.steps):
        pressure, capacity = _pressure_of(course, index, channel["held"])
        course.pressures[index], command = pressure, course.commands[index]
        channel["held"] -= dt * flow(channel["leak"], HOLE_RATIO, pressure + ambient, ambient)
        channel["held"] += passed_air(channel["spec"], command, pressure, capacity, feed, ambient, dt)[0]
        air.pressures[0], air.commands[0, 0], channel["capacity"] = pressure, command, capacity
        switch_solenoids(pairs, air, ambient, dt)
    course.pressures[-1] = course.pressures[-2]


@kernel
def _follow_water(
    air: Air, pairs: Records[SolenoidPair], lines: Records[Line], ambient: float, course: Course
) -> None:
    """The hose's flow is found by backward Euler."""
    line, channel, held, feed = lines[0], air.channels[0], course.first_content, air.supply[0]["pressure"]
    valve, line["source"] = channel["spec"], course.pressures[0] if len(pairs) else course.commands[0]
    for index, dt in enumerate(course.steps):
        air.commands[0, 0], line["dt"] = course.commands[index], dt
        course.pressures[index] = _pressure_of(course, index, held)[0]
        held -= dt * channel["leak"] * math.sqrt(course.pressures[index])
        resting, capacity = _pressure_of(course, index + 1, held + dt * line["flow"])
        _find_flow(line, channel, course.commands[index], resting, dt / capacity, feed, ambient)
        held += dt * line["flow"]
        for pair in pairs:
            fills, vents = run_board(pair, air, line["source"], dt)
            drawn = fills * valve["fill_conductance"] * math.sqrt(max(feed - line["source"], 0.0))
            vented = vents * valve["vent_conductance"] * math.sqrt(max(line["source"], 0.0))
            line["source"] += (drawn - vented - dt * line["flow"]) / valve["water"]["cushion"]
    course.pressures[-1] = course.pressures[-2]
