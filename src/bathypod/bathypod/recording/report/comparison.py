"""Compares two runs moment by moment, and in their average stride, which no drift of their phases can spoil."""

from dataclasses import dataclass

import numpy as np

from bathypod.base.records import Array
from bathypod.recording.report.digest import Digest
from bathypod.recording.report.headings import Heading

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


def differences(one: Digest, other: Digest) -> list[Difference]:
    """Compare each signal that both kept, over the time that they share."""
    both = [
        {key: _sorted(*np.hstack(samples)) for key, samples in each.samples.items()} for each in (one, other)
    ]
    shared = [key for key in both[0] if key in both[1]]
    # A stride starts where the joint that swings most rises through its mean. Its target is the cleaner.
    targets, angles = ([key for key in shared if key.startswith(group)] for group in ("target.", "angle."))
    leaders = targets or angles
    leader = max(leaders, key=lambda key: _late(*both[0][key])[1].std(), default=None)
    starts = [_stride_starts(*_late(*each[leader])) for each in both] if leader else []
    found = []
    for key in (key for key in shared if key not in targets):
        (times, values), (other_times, others) = both[0][key], both[1][key]
        if (together := (other_times[0] <= times) & (times <= other_times[-1])).any():
            residuals = values[together] - np.interp(times[together], other_times, others)
            has_strides = starts and min(map(len, starts)) > _LEAST_STRIDES
            strides = (
                (_average(times, values, starts[0]), _average(other_times, others, starts[1]))
                if has_strides
                else None
            )
            found.append(Difference(one.heading(key), times[together], residuals, strides))
    return found


def _sorted(times: Array, values: Array) -> tuple[Array, Array]:
    unique, first = np.unique(times, return_index=True)
    return unique, values[first]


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


def _average(times: Array, values: Array, starts: Array) -> Array:
    return np.interp(starts[:-1, None] + np.diff(starts)[:, None] * PHASES, times, values).mean(axis=0)
