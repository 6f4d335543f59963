"""Compares two runs moment by moment, and in their average stride, which no drift of their phases can spoil."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from bathypod.base.records import Array
from bathypod.base.results import Fact
from bathypod.recording.report.digest import Digest
from bathypod.recording.report.headings import Heading
from bathypod.recording.report.measures import RunMeasures, measures_of

PHASES = np.linspace(0, 1, 51)

_LEAST_STRIDES, _LEAST_SWING = 3, 0.01


@dataclass(frozen=True)
class Difference:
    """This is one signal of the first run, less that of the other."""

    heading: Heading
    times: Array
    residuals: Array
    strides: tuple[Array, Array] | None
    """Each run's average over its second half, at the `PHASES`."""

    @property
    def rms(self) -> float:
        return float(np.sqrt(np.mean(self.residuals**2)))

    @property
    def stride_rms(self) -> float | None:
        return float(np.sqrt(np.mean((self.strides[0] - self.strides[1]) ** 2))) if self.strides else None


@dataclass(frozen=True, kw_only=True)
class Comparison(RunMeasures):
    """The measures of the other run, and how the first differs from it."""

    shift: float
    """The seconds that were added to its times."""
    residuals: dict[str, float]
    """The RMS of the difference in each signal."""
    stride_residuals: dict[str, float]
    """The RMS of the difference in each signal's average stride."""
    differences: Sequence[Difference] = field(repr=False, compare=False)

    def facts(self) -> Iterator[Fact]:
        """Give its lines of the command's summary."""
        yield from (("problem of B", problem) for problem in self.problems)
        yield from super().facts()
        for quantity in dict.fromkeys(each.heading.quantity for each in self.differences):
            own = [each for each in self.differences if each.heading.quantity == quantity]
            sizes = [each.rms for each in own], [each.stride_rms or 0.0 for each in own]
            whole, stride = (math.hypot(*each) / math.sqrt(len(own)) for each in sizes)
            units = dict.fromkeys(unit for each in own for unit in each.heading.units)
            in_stride = f"; {stride:.3g} in the average stride" if own[0].strides else ""
            yield f"A - B, {quantity}", f"{whole:.3g} {' or '.join(units)} RMS{in_stride}"


def compare_runs(digest: Digest, other: Digest) -> Comparison:
    """Measure the `other` run, and set the first against it."""
    found = list(_differences(digest, other))
    return Comparison(
        **measures_of(other),
        shift=other.shift,
        residuals={str(each.heading): each.rms for each in found},
        stride_residuals={str(each.heading): size for each in found if (size := each.stride_rms) is not None},
        differences=found,
    )


def _differences(one: Digest, other: Digest) -> Iterator[Difference]:
    """Compare each signal that both kept, over the time that they share."""
    both = {key: (_kept(one, key), _kept(other, key)) for key in one.samples if key in other.samples}
    # A stride starts where the joint that swings most rises through its mean. Its target is the cleaner.
    targets, angles = ([key for key in both if key.startswith(group)] for group in ("target.", "angle."))
    leader = max(targets or angles, key=lambda key: _late(*both[key][0])[1].std(), default=None)
    starts = [_stride_starts(*_late(*each)) for each in both[leader]] if leader else []
    has_strides = min(map(len, starts), default=0) > _LEAST_STRIDES
    for key, (ours, theirs) in both.items():
        (times, values), (first, last) = ours, theirs[0, [0, -1]]
        if key not in targets and (shared := (first <= times) & (times <= last)).any():
            residuals = values[shared] - np.interp(times[shared], theirs[0], theirs[1])
            strides = (_average(ours, starts[0]), _average(theirs, starts[1])) if has_strides else None
            yield Difference(one.headings[key], times[shared], residuals, strides)


def _kept(digest: Digest, column: str) -> Array:
    """Return a row of times, which rise, and one of values."""
    samples = np.hstack(digest.samples[column])
    return samples[:, np.unique(samples[0], return_index=True)[1]]


def _late(times: Array, values: Array) -> tuple[Array, Array]:
    return times[len(times) // 2 :], values[len(times) // 2 :]


def _stride_starts(times: Array, values: Array) -> Array:
    """Find the rises through the mean. One counts only from well below, so that noise and a dip make none."""
    values, starts, is_armed = values - values.mean(), [], False
    low = -max(values.std(), _LEAST_SWING)
    for index, value in enumerate(values.tolist()):
        if is_armed and value > 0:
            starts.append(np.interp(0.0, values[index - 1 : index + 1], times[index - 1 : index + 1]))
        is_armed = value < low or (is_armed and value <= 0)
    return np.array(starts)


def _average(samples: Array, starts: Array) -> Array:
    times = starts[:-1, None] + np.diff(starts)[:, None] * PHASES
    return np.interp(times, samples[0], samples[1]).mean(axis=0)
