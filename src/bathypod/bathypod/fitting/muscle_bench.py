"""Reads and checks bench data, as a table of `force`, `pressure`, `rest_length`, `length` and `contraction`."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import scipy  # Its parts load on first use.

from bathypod.base.errors import InputError
from bathypod.base.problems import Problem
from bathypod.base.quantities import ATMOSPHERE
from bathypod.base.records import Array, Mask
from bathypod.fitting.table import Column, Data, Table, are_few, joined, read_tables

PRESSURE = Column("pressure", "Pa", ("P", "gauge pressure", "air pressure", "muscle pressure"))
SLACK_SHARE = 0.02
"""A load cell's noise and drift hide any force under this share of the peak."""
MIN_SAMPLES = 8
_LEAST_STROKE = 0.005
"""Contractions that span less than this are those of a muscle that is held."""
_REVERSAL = 0.25
"""The share of its range by which a pressure or a length must turn back to count, unlike a valve's overshoot."""


def read_bench(
    data: Data, rest_lengths: Sequence[float], lengths: Sequence[float], headings: str | None
) -> Table:
    """Read all the data. Each file or sheet has one of `rest_lengths`, or all share one.

    `lengths` has the fixed length of each, if they have no column for it.
    """
    metre = 1 / rest_lengths[0] if len(set(rest_lengths)) == 1 else None
    columns = (
        Column("force", "N", ("load", "tension", "F", "muscle force", "weight", "load cell")),
        PRESSURE,
        Column("length", "m", ("L", "muscle length"), required=False),
        Column("contraction", "", ("contraction ratio", "shortening"), required=False, metre=metre),
    )
    tables = read_tables(data, columns, headings)
    rest_lengths = list(rest_lengths) * (len(tables) if len(rest_lengths) == 1 else 1)
    for option, given in (("--rest-length", rest_lengths), ("--length", lengths)):
        if given and len(given) != len(tables):
            raise InputError(
                f"{option}: give one for each of the {len(tables)} files or sheets, not {len(given)}"
            )
    for index, (table, rest_length) in enumerate(zip(tables, rest_lengths, strict=True)):
        length = table.columns.get("length")
        if length is None and "contraction" in table.columns:
            length = rest_length * (1 - table["contraction"])
        if (length is None) != bool(lengths):
            fix = "has its own lengths, so leave out" if lengths else "has no column 'length (mm)', so give"
            raise table.error(f"it {fix} --length")
        length = np.full(len(table), lengths[index]) if length is None else length
        derived = {"length": length, "contraction": 1 - length / rest_length}
        derived |= {"rest_length": np.full(len(table), rest_length), "slip": np.zeros(len(table))}
        table = replace(table, columns=table.columns | derived)
        for name, low, high, problem in (
            ("contraction", -0.4, 0.6, f"the length is far from the {rest_length:g} m at rest"),
            ("pressure", -1e8, 1e8, "the pressure is over 100 MPa"),
        ):
            if not are_few(wrong := (table[name] < low) | (table[name] > high)):
                raise table.error(f"{problem}; check the units", wrong)
            tables[index] = table = table.without(wrong, problem)
    return joined(tables)


def check_signs(bench: Table) -> None:
    """Refuse data in which a pull is negative, or grows as the muscle shortens."""
    low, high = np.quantile(bench["force"], [0.1, 0.98])
    if high <= max(-low, 0):
        raise InputError("the forces are mostly negative or zero, but a pull must be positive")
    columns = [bench["force"], bench["pressure"], bench["contraction"].round(3), bench["rest_length"]]
    ranks = scipy.stats.rankdata(columns, axis=1).T
    ranks -= ranks.mean(axis=0)
    if np.linalg.lstsq(ranks[:, 1:], ranks[:, 0])[0][1] > 0.05:
        raise InputError(
            "the force rises as the muscle shortens, which no muscle's does. "
            "Check the lengths, and that a contraction is positive when the muscle is shorter than at rest"
        )


def check_enough(bench: Table, taut: Mask) -> None:
    """Refuse data whose taut rows are too few, or all at one length or one pressure."""
    if taut.sum() < MIN_SAMPLES:
        raise InputError(f"only {taut.sum()} samples are taut, and a fit needs {MIN_SAMPLES}")
    if bench["pressure"][taut].max() < 1e3:
        raise InputError("the pressure stays under 1 kPa while the muscle pulls; check its unit")
    if np.ptp(bench["contraction"][taut]) < _LEAST_STROKE:
        raise InputError(
            "the muscle pulls at only one length, which says nothing of its stiffness; add another"
        )
    if np.ptp(bench["pressure"][taut]) < 0.1 * bench["pressure"][taut].max():
        raise InputError("the muscle pulls at only one pressure, which says nothing of others; add another")


def tare_problems(bench: Table) -> list[Problem]:
    """Find any offset of the load cell, from the rows in which the muscle is vented and too short to pull."""
    vented = (bench["pressure"] < 0.05 * bench["pressure"].max()) & (bench["contraction"] > 0.01)
    zero = np.median(bench["force"][vented]) if vented.any() else 0.0
    sentence = f"The load cell reads {zero:.3g} N on the slack muscle, so every force may be off by as much."
    is_off = abs(zero) > 1.5 * SLACK_SHARE * bench["force"].max()
    return [Problem("load_cell_offset", sentence)] if is_off else []


def gauge_problems(bench: Table) -> list[Problem]:
    """Find pressures that seem absolute: the least is one atmosphere, where even an unshortened muscle is slack."""
    vented = (np.abs(bench["pressure"] - ATMOSPHERE) < 7e3) & (np.abs(bench["contraction"]) < _LEAST_STROKE)
    if not vented.any() or bench["pressure"].min() < ATMOSPHERE - 7e3:
        return []
    sentence = "The muscle seems vented at one atmosphere. If the pressures are absolute, take that off."
    is_slack = np.median(bench["force"][vented]) < SLACK_SHARE * bench["force"].max()
    return [Problem("absolute_pressure", sentence)] if is_slack else []


def with_slips(bench: Table) -> Table:
    """Set `slip`: -1 where the braid shortens or fills, 1 where it lengthens or vents, and 0 where nothing changes.

    In a file that varies both the length and the pressure, the one that turns back more often is being swept.
    """
    starts, slips = np.flatnonzero(bench.places["source"][1:] != bench.places["source"][:-1]) + 1, []
    for rows in np.split(np.c_[bench["contraction"], bench["pressure"]], starts):
        trends = _trends(rows[:, 0], _LEAST_STROKE), _trends(rows[:, 1], 0.1 * np.abs(rows[:, 1]).max())
        slips.append(-max(trends, key=lambda trend: np.count_nonzero(np.diff(trend, prepend=0))))
    return replace(bench, columns=bench.columns | {"slip": np.concatenate(slips)})


def hysteresis(bench: Table, taut: Mask, errors: Array) -> float | None:
    """Return the mean gap between the two ways of slipping, over the cells of pressure and length that both visit.

    A cell counts by its rows of the rarer way. One that is only passed through shows the sensors' lag, not friction.
    """
    levels = np.round(12 * bench["pressure"] / bench["pressure"].max())
    muscles = np.unique(bench["rest_length"], return_inverse=True)[1]
    cells = levels + 100 * np.round(100 * bench["contraction"]) + 1e5 * muscles
    filling, venting = taut & (bench["slip"] < 0), taut & (bench["slip"] > 0)
    shared = np.intersect1d(cells[filling], cells[venting])
    pairs = [(errors[venting & (cells == cell)], errors[filling & (cells == cell)]) for cell in shared]
    gaps, weights = [high.mean() - low.mean() for high, low in pairs], [min(map(len, pair)) for pair in pairs]
    return float(np.average(gaps, weights=weights)) if pairs else None


def _trends(samples: Array, least: float) -> Array:
    """Return 1 for a sample on the way up to a peak and -1 on the way down, or zeros if they span at most `least`."""
    trends, reversal = np.zeros(len(samples)), _REVERSAL * np.ptp(samples)
    if np.ptp(samples) <= least:
        return trends
    values, start, extreme = samples.tolist(), 0, 0
    trend = np.sign(samples[(np.abs(samples - samples[0]) > reversal).argmax()] - samples[0])
    for index, value in enumerate(values):
        if trend * (value - values[extreme]) > 0:
            extreme = index
        elif trend * (values[extreme] - value) > reversal:
            trends[start : extreme + 1] = trend
            start, extreme, trend = extreme + 1, index, -trend
    trends[start:] = trend
    return trends
