"""Structured arrays, which are how a kernel gets its data, and the types that say which record one holds.

A record is declared as a TypedDict. `zeros` makes arrays of it, and mypy checks each field that a kernel reads.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any, Generic, TypeAlias, TypeVar, cast, is_typeddict, overload

import numpy as np
from numpy.typing import NDArray

Record = TypeVar("Record")

Array: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.int64]
Mask: TypeAlias = NDArray[np.bool_]
Array3: TypeAlias = Annotated[Array, 3]
"""In a record, an array's shape follows its type."""
Array4: TypeAlias = Annotated[Array, 4]
Array3x3: TypeAlias = Annotated[Array, 3, 3]

if TYPE_CHECKING:

    class Records(np.ndarray[Any, Any], Generic[Record]):
        """A number picks one record, and a field's name picks that field of them all."""

        @overload  # type: ignore[override]
        def __getitem__(self, key: int | np.integer[Any]) -> Record: ...
        @overload
        def __getitem__(self, key: str) -> NDArray[Any]: ...
        @overload
        def __getitem__(self, key: slice | list[int] | NDArray[Any]) -> "Records[Record]": ...
        def __getitem__(self, key: Any) -> Any: ...
        def __iter__(self) -> Iterator[Record]: ...  # type: ignore[override]

else:
    Records = list  # Anything that takes a subscript will do while it runs.


def zeros(kind: type[Record], count: int = 1) -> Records[Record]:
    return cast("Records[Record]", np.zeros(count, _dtype(kind)))


def from_rows(kind: type[Record], rows: Iterable[Any]) -> Records[Record]:
    """Make records from rows, each of which is a record or a tuple of its fields in order."""
    return cast("Records[Record]", np.array(list(rows), _dtype(kind)))


def stacked(rows: Iterable[Records[Record]]) -> Sequence[Records[Record]]:
    """Join equally long arrays of records into one, which a kernel can index row by row."""
    return cast("Sequence[Records[Record]]", np.array(list(rows)))


def from_values(kind: type[Record], **values: Any) -> Records[Record]:
    """Make one record, whose other fields are zero."""
    record = zeros(kind)
    for name, value in values.items():
        record[name] = value
    return record


def from_settings(kind: type[Record], section: object, **others: Any) -> Records[Record]:
    """Make one record. Each field that is not in `others` must be a setting of the `section`."""
    settings = {name: getattr(section, name) for name in kind.__annotations__ if name not in others}
    return from_values(kind, **settings, **others)


def split_row(head: type[Record], *sizes: int) -> tuple[Any, ...]:
    """Return a row of zeros, and then views of it: one record of floats, and an array of each size."""
    ends = np.cumsum([_dtype(head).itemsize // 8, *sizes])
    first, *rest = np.split(row := np.zeros(ends[-1]), ends[:-1])
    return row, first.view(_dtype(head)), *rest


def concatenate(*parts: Records[Record]) -> Records[Record]:
    return cast("Records[Record]", np.concatenate(parts, dtype=parts[0].dtype))


def _describe(kind: Any) -> np.dtype[Any]:
    if is_typeddict(kind):
        return np.dtype([(name, _dtype(field)) for name, field in kind.__annotations__.items()], align=True)
    if shape := getattr(kind, "__metadata__", None):
        array = kind.__origin__
        element = (
            array.__args__[0] if array.__origin__ is Records else np.int64 if array == Indices else float
        )
        return np.dtype((_dtype(element), shape))
    return np.dtype(kind)


_dtype: Callable[[Any], np.dtype[Any]] = cache(_describe)
