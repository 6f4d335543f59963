"""Lays out a kernel's arguments in memory, and passes each named tuple of arrays as its address there.

Numba would pass every word of every array, which for a scene is hundreds. That is slow to run, and slower to compile.
"""

import struct
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, imputils
from numba.core.registry import cpu_target
from numba.core.typeconv import Conversion
from numba.extending import lower_builtin, lower_cast, lower_getattr_generic, models, register_model

_WORD = 8
"""Bytes. Each value takes a whole number of these."""


def pack(value: object) -> bytes:
    """Lay out a value as compiled code holds it. The contents of arrays and records stay where they are."""
    if isinstance(value, np.ndarray):
        words = 0, 0, value.size, value.itemsize, value.ctypes.data, *value.shape, *value.strides
        return struct.pack(f"{len(words)}q", *words)
    if isinstance(value, tuple):
        return b"".join(map(pack, value))
    if isinstance(value, np.void):
        return struct.pack("q", np.asarray(value).ctypes.data)
    if isinstance(value, int | float | np.number | np.bool_ | None):
        return np.array(0 if value is None else value).tobytes().ljust(_WORD, b"\0")
    raise TypeError(f"a kernel takes numbers, arrays, records and tuples of them, not {value!r}")


class _Packed(types.NamedTuple):  # type: ignore[misc]
    """A named tuple that is held as the address where it was packed."""

    def __init__(self, members: tuple[Any, ...], kind: type) -> None:
        super().__init__(members, kind)
        self.name = f"&{self.name}"  # type: ignore[has-type]

    def can_convert_from(self, _: object, other: Any) -> Any:
        return Conversion.safe if as_passed(other) == self else None


register_model(_Packed)(models.OpaqueModel)


def as_passed(kind: Any) -> Any:
    """Return the type that a kernel receives for this one. Numba alone would compile it again for each constant."""
    if isinstance(kind, types.BaseNamedTuple):
        members = tuple(map(as_passed, kind))
        if any(isinstance(each, types.Array | _Packed) for each in members):
            return _Packed(members, kind.instance_class)
    return kind if isinstance(kind, types.StringLiteral) else types.unliteral(kind)


def unpack(context: Any, builder: Any, kinds: Any, address: Any, index: int) -> Any:
    """Write the code that reads one of the values which were packed at an address."""
    kind, address = kinds[index], _skip(builder, kinds, address, index)
    if isinstance(kind, _Packed):
        return address
    if isinstance(kind, types.BaseTuple):
        members = [unpack(context, builder, kind, address, each) for each in range(len(kind))]
        return context.make_tuple(builder, kind, members)
    value = builder.load(builder.bitcast(address, context.get_value_type(kind).as_pointer()))
    value.set_metadata("invariant.load", builder.module.add_metadata([]))  # It is read once, before a loop.
    return value


def _skip(builder: Any, kinds: Any, address: Any, count: int) -> Any:
    return builder.gep(address, [cgutils.intp_t(sum(map(_size, list(kinds)[:count])))], inbounds=True)


def _size(kind: Any) -> int:
    if isinstance(kind, types.BaseTuple):
        return sum(map(_size, kind))
    context = cpu_target.target_context
    return int(max(context.get_abi_sizeof(context.get_value_type(kind)), _WORD))


@lower_getattr_generic(_Packed)  # type: ignore[untyped-decorator]
def _member(context: Any, builder: Any, kind: _Packed, address: Any, name: str) -> Any:
    index = kind.fields.index(name)
    member = unpack(context, builder, kind, address, index)
    return imputils.impl_ret_borrowed(context, builder, kind[index], member)


@lower_builtin("static_getitem", _Packed, types.IntegerLiteral)  # type: ignore[untyped-decorator]
def _item(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    kind, (address, index) = signature.args[0], arguments
    return _member(context, builder, kind, address, kind.fields[index])


@lower_cast(types.BaseNamedTuple, _Packed)  # type: ignore[untyped-decorator]
def _pack_on_stack(context: Any, builder: Any, kind: Any, _: _Packed, value: Any) -> Any:
    room = cgutils.alloca_once(builder, cgutils.intp_t, _size(kind) // _WORD)
    address = builder.bitcast(room, cgutils.voidptr_t)
    _store(builder, kind, value, address)
    # This hides where the address came from, so that no invariant load is moved ahead of the stores.
    return builder.asm(ir.FunctionType(address.type, [address.type]), "", "=r,0,~{memory}", [address], True)


def _store(builder: Any, kind: Any, value: Any, address: Any) -> None:
    if isinstance(kind, _Packed):
        cgutils.raw_memcpy(builder, address, value, cgutils.intp_t(_size(kind)), 1)
    elif isinstance(kind, types.BaseTuple):
        for index, member in enumerate(kind):
            _store(builder, member, builder.extract_value(value, index), _skip(builder, kind, address, index))
    else:
        builder.store(value, builder.bitcast(address, value.type.as_pointer()))
