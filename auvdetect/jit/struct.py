"""Named arrays and numbers that a kernel takes by reference.

numba passes a named tuple by value, as ten words for each array in it, and unpacks it anew on every call from Python.
For a stage's state that costs more to compile than the stage itself. A `Struct` is laid out once and passed
as a pointer.
"""

import dataclasses
import hashlib
import struct
from functools import cache
from typing import Any, dataclass_transform

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core.typing.templates import AttributeTemplate
from numba.extending import NativeValue, infer_getattr, lower_getattr_generic, models, register_model, unbox

_WORD = ir.IntType(64)


@dataclass_transform(frozen_default=True)
class Struct:
    """Subclass it and annotate the fields, as for a frozen dataclass. A field is an array, a number or a `Struct`."""

    _words: np.ndarray
    _address: int
    _numba_type_: "StructType"

    def __init_subclass__(cls) -> None:
        dataclasses.dataclass(frozen=True, eq=False)(cls)

    def __post_init__(self) -> None:
        words: list[int] = []
        fields = []
        for name, value in vars(self).items():
            fields.append((name, type_of(value), len(words)))
            words += _words_of(value)
        memory = np.array(words, np.int64)
        kind = _struct_type(type(self).__name__, tuple(fields))
        vars(self).update(_words=memory, _address=memory.ctypes.data, _numba_type_=kind)

    def __reduce__(self) -> Any:
        # A copy holds other arrays, and must not keep the addresses of these.
        return type(self), tuple(getattr(self, name) for name, _, _ in self._numba_type_.fields)


_array_types: dict[tuple[Any, ...], Any] = {}


def type_of(value: Any) -> Any:
    """The numba type of anything that may be a field. `numba.typeof` takes far longer over an array."""
    if isinstance(value, Struct):
        return value._numba_type_
    if isinstance(value, np.ndarray):
        if (key := (value.dtype, value.ndim, value.flags.num)) not in _array_types:
            _array_types[key] = numba.typeof(value)
        return _array_types[key]
    if isinstance(value, bool | np.bool_):
        return types.boolean
    return types.int64 if isinstance(value, int | np.integer) else types.float64


def _words_of(value: Any) -> list[int]:
    """A field as the 64-bit words in which a kernel finds it."""
    if isinstance(value, Struct):
        return [value._address]
    if isinstance(value, np.ndarray):
        # numba's own layout of an array. It has no owner, as the struct keeps the array alive.
        return [0, 0, value.size, value.itemsize, value.ctypes.data, *value.shape, *value.strides]
    if isinstance(value, int | np.integer | np.bool_):
        return [int(value)]
    return [*struct.unpack("=q", struct.pack("=d", value))]


class StructType(types.Type):
    """The numba type of a `Struct`. Each field has a name, a numba type and an offset in words."""

    def __init__(self, name: str, fields: tuple[tuple[str, Any, int], ...]) -> None:
        self.fields = fields
        # The name identifies the type, in the kernel cache too, so it must change with any field.
        super().__init__(f"{name}_{hashlib.sha256(repr(fields).encode()).hexdigest()[:12]}")

    def field(self, name: str) -> tuple[Any, int] | None:
        return next(((kind, offset) for own, kind, offset in self.fields if own == name), None)


_struct_type = cache(StructType)


@register_model(StructType)
class _StructModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: StructType) -> None:
        super().__init__(manager, kind, _WORD.as_pointer())


@unbox(StructType)
def _unbox(kind: StructType, value: Any, context: Any) -> NativeValue:
    address = context.pyapi.object_getattr_string(value, "_address")
    pointer = context.builder.bitcast(context.pyapi.long_as_voidptr(address), _WORD.as_pointer())
    context.pyapi.decref(address)
    return NativeValue(pointer)


@infer_getattr
class _Fields(AttributeTemplate):
    key = StructType

    def generic_resolve(self, kind: StructType, name: str) -> Any:  # type: ignore[override]
        field = kind.field(name)
        return field[0] if field else None


@lower_getattr_generic(StructType)
def _read_field(context: Any, builder: Any, kind: Any, pointer: Any, name: str) -> Any:
    field, offset = kind.field(name)
    stored = _WORD if field == types.boolean else context.get_value_type(field)
    value = builder.load(builder.bitcast(builder.gep(pointer, [_WORD(offset)]), stored.as_pointer()))
    # Fields never change, so no store to an array's data makes a kernel read them again.
    value.set_metadata("invariant.load", builder.module.add_metadata([]))
    return builder.icmp_unsigned("!=", value, _WORD(0)) if field == types.boolean else value
