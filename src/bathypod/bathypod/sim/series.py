"""A run's history: the truth at every tick, as named columns."""

from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from bathypod.base.compiled import bind, kernel
from bathypod.base.errors import InputError
from bathypod.base.records import Array, Indices
from bathypod.base.stages import Stage
from bathypod.base.vectors import copy
from bathypod.sim.simulator import Simulator
from bathypod.sim.truth import column_names, truth_groups

MAX_KEPT = 3600.0
"""A series is kept whole for at most this many seconds."""

_PIECE = 1000
_NOTHING = np.zeros(0)


class Series(Mapping[str, Array]):
    """This is a run's history, as a mapping from each column's name to an array with one value for each tick.

    `series["x"]` and `series["angle.lf_hip"]` are columns, and `pandas.DataFrame(dict(series))` is a table.
    """

    def __init__(self, groups: Mapping[str, Sequence[str]], rows: Array) -> None:
        """`groups` names the columns of `rows` in order. Those that have no prefix are in the group ""."""
        self.groups, self.rows = groups, rows

    @classmethod
    def from_columns(cls, columns: Mapping[str, Array]) -> "Series":
        """Returns the series of these columns, which are named in full and are all of one length."""
        groups: dict[str, list[str]] = {"": []}
        for column in columns:
            group, dot, name = column.partition(".")
            groups.setdefault(group if dot else "", []).append(name if dot else column)
        return cls(groups, np.column_stack([columns[name] for name in column_names(groups)]))

    def __iter__(self) -> Iterator[str]:
        return iter(column_names(self.groups))

    def __len__(self) -> int:
        return self.rows.shape[1]

    def __getitem__(self, column: str) -> Array:
        group, name = column.split(".", 1) if "." in column else ("", column)
        if name not in self.groups.get(group, ()):
            raise KeyError(column)
        return self.group(group)[:, self.groups[group].index(name)]

    def group(self, name: str) -> Array:
        """Returns all the columns of a group, such as `angle`, as (ticks, n) in the robot's order."""
        start = 0
        for group, names in self.groups.items():
            if group == name:
                return self.rows[:, start : start + len(names)]
            start += len(names)
        raise KeyError(name)

    def columns(self, *names: str) -> Array:
        """Returns these columns side by side, as (ticks, n)."""
        return np.column_stack([self[name] for name in names])

    def at(self, ticks: slice | np.ndarray) -> "Series":
        """Returns only some of its ticks, by a slice or a mask."""
        return Series(self.groups, self.rows[ticks])


def joined(parts: Sequence[Series]) -> Series:
    """Returns these pieces of one run, end to end."""
    return Series(parts[0].groups, np.concatenate([part.rows for part in parts]))


Reader = Callable[[Series], None]
"""A reader is given a run's history piece by piece, so that a long one needs no memory."""


class Recorder:
    """Its `stage` records one tick."""

    def __init__(
        self,
        simulator: Simulator,
        keep: float,
        readers: Sequence[Reader],
        more: Mapping[str, Sequence[str]] = {},
        values: Array = _NOTHING,
    ) -> None:
        """It keeps the whole, if told how many seconds it is to `keep`. `more` names `values` beside the truth."""
        if keep > MAX_KEPT:
            raise InputError(
                f"a series is kept for at most {MAX_KEPT:g} s; take a longer one through `readers`"
            )
        self._groups = {**truth_groups(simulator.robot), **more}
        self._kept: list[Series] = []
        self.readers = [*readers, *([self._kept.append] if keep else [])]
        truth, self._count = simulator.truth.values, np.zeros(1, int)
        self._rows = np.empty((_PIECE, len(truth) + len(values)))
        self.stage = Stage(bind(_record, truth, values, self._rows, self._count), self.flush)

    def flush(self) -> None:
        """Hands the readers what they have not had."""
        piece, self._count[0] = Series(self._groups, self._rows[: self._count[0]].copy()), 0
        for read in self.readers if len(piece.rows) else ():
            read(piece)

    def finish(self) -> Series | None:
        """Returns the whole, if it was kept."""
        self.flush()
        return joined(self._kept) if self._kept else None


@kernel
def _record(truth: Array, values: Array, rows: Array, count: Indices) -> bool:
    copy(truth, rows[count[0]])
    copy(values, rows[count[0], len(truth) :])
    count[0] += 1
    return count[0] == len(rows)
