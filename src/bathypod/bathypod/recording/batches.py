"""Serialises many messages at once: one is a template, and NumPy fills in the numbers of the rest.

Messages of one type whose texts and lengths are the same have each number at the same place in their CDR.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from rosbags.interfaces import Nodetype

from bathypod.base.records import Array, Indices
from bathypod.messages.topics import full_name
from bathypod.messages.writing import Message
from bathypod.recording.definitions import all_types

_ENCAPSULATION = 4
"""These bytes come before a message's fields, and do not count in their alignment."""

_Places = dict[str, tuple[int, np.dtype[Any] | None]]
"""By the path of each field: the offset and the type of its first number, if it has any."""


class Batch(NamedTuple):
    """Serialised messages of one length, on one topic."""

    topic: str
    kind: str
    nanoseconds: Indices
    cdr: NDArray[np.uint8]
    """It has a row for each message."""


def single(topic: str, message: Message, time: float) -> Batch:
    cdr = np.frombuffer(all_types().serialize_cdr(message, message.__msgtype__), np.uint8)
    return Batch(full_name("", topic), message.__msgtype__, np.array([round(time * 1e9)]), cdr[None])


def repeated(topic: str, template: Message, times: Array, fields: Mapping[str, ArrayLike]) -> Batch:
    """Return the `template` at each of the `times`, with its stamps and these `fields` filled in.

    A field has a path such as `transforms.0.transform.rotation`, and a number or a row of them for each time.
    One that is empty in the template stays so.
    """
    one, nanoseconds = single(topic, template, 0.0), np.rint(times * 1e9).astype(int)
    cdr, places = one.cdr.repeat(len(times), axis=0), _Places()
    _lay_out((Nodetype.NAME, one.kind), template, "", 0, places)
    stamps = np.column_stack(np.divmod(nanoseconds, 10**9))
    stamped = {path: stamps for path in places if path.endswith(".stamp")}
    for path, values in (stamped | {f".{path}": values for path, values in fields.items()}).items():
        offset, dtype = places[path]
        if dtype is not None and len(times):
            rows, strides = np.reshape(values, (len(times), -1)), (cdr.strides[0], dtype.itemsize)
            np.ndarray(rows.shape, dtype, cdr, _ENCAPSULATION + offset, strides)[:] = rows
    return one._replace(nanoseconds=nanoseconds, cdr=cdr)


def _lay_out(field: Any, value: Any, path: str, offset: int, places: _Places) -> int:
    """Note where a field's numbers lie, by the rules of CDR. Returns the offset at which the field ends."""
    form, detail = field
    if form == Nodetype.NAME:
        for name, inner in all_types().fielddefs[detail][1]:
            offset = _lay_out(inner, getattr(value, name), f"{path}.{name}", offset, places)
            if first := places.get(f"{path}.{name}"):
                places.setdefault(path, first)
        return offset
    if form == Nodetype.SEQUENCE or isinstance(value, str):
        offset += -offset % 4 + 4  # Its length comes first.
    if isinstance(value, str):
        return offset + len(value.encode()) + 1
    if isinstance(value, list):
        for index, item in enumerate(value):
            offset = _lay_out(detail[0], item, f"{path}.{index}", offset, places)
        return offset
    dtype, count = (np.dtype(detail[0]), 1) if form == Nodetype.BASE else (value.dtype, len(value))
    offset += -offset % dtype.itemsize if count else 0
    places[path] = offset, dtype if count else None
    return offset + count * dtype.itemsize
