"""The axes of a study, with every value checked and in SI units."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import islice, product
from typing import Any

import numpy as np
from pydantic_core import to_jsonable_python

from bathypod.base.errors import InputError
from bathypod.settings.section import validate
from bathypod.settings.study import MAX_RUNS, Span
from bathypod.trials.variants import Changes

_MAX_COMPANIONS = 50
"""A value is tried with this many combinations of the other axes before it is refused."""


@dataclass(frozen=True)
class Grid:
    """The values of each axis. Runs are numbered from 0, with the last axis changing fastest."""

    axes: Mapping[str, list[Any]]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.axes.values()))

    def __len__(self) -> int:
        return math.prod(self.shape)

    def point(self, run: int) -> dict[str, Any]:
        places = np.unravel_index(run, self.shape)
        return {key: values[place] for (key, values), place in zip(self.axes.items(), places, strict=True)}


def build_grid(written: Mapping[str, Any], read: Callable[[Changes, str], Any]) -> Grid:
    """Check a study's `grid`. `read` checks the settings at a point, and returns the one at a key.

    A value is refused if it is wrong whatever goes with it. A wrong combination is just a failed run.
    """
    spans = {key: validate(Span, v, f"grid.{key}") for key, v in written.items() if isinstance(v, dict)}
    runs = math.prod(spans[key].count if key in spans else len(values) for key, values in written.items())
    if runs > MAX_RUNS:
        raise InputError(f"grid: that is {runs:,} runs, and the limit is {MAX_RUNS:,}")
    given = {key: [spans[key].start, spans[key].stop] if key in spans else written[key] for key in written}

    def checked(key: str, value: Any) -> Any:
        first_error = None
        choices = ([value] if other == key else values for other, values in given.items())
        for point in islice(product(*choices), _MAX_COMPANIONS):
            try:
                return to_jsonable_python(read(dict(zip(given, point, strict=True)), key))
            except InputError as error:
                first_error = first_error or error
        raise InputError(f"grid: {first_error}")

    axes = {}
    for key in given:
        values = [checked(key, value) for value in given[key]]
        if key in spans:
            values = [checked(key, value) for value in _spread(key, values, spans[key])]
        if len(set(map(repr, values))) < len(values):
            raise InputError(f"grid.{key}: a value is repeated; keep one")
        axes[key] = values
    return Grid(axes)


def _spread(key: str, ends: list[Any], span: Span) -> list[float]:
    if not all(type(end) in (int, float) for end in ends):
        raise InputError(f"grid.{key}: this setting is not a number, so list its values")
    if span.log and ends[0] * ends[1] <= 0:
        raise InputError(f"grid.{key}: with log, start and stop must be on the same side of zero")
    if span.log:
        values = np.geomspace(ends[0], ends[1], span.count)
    else:  # Rounding makes the zero in a span across it exact.
        size = max(map(abs, ends)) or 1.0
        values = size * np.linspace(ends[0] / size, ends[1] / size, span.count).round(14) + 0.0
    return [float(f"{value:.12g}") for value in values]
