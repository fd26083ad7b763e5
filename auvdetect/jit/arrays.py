"""LLVM instructions for indexing an array, with numba's meaning: negative indices wrap and slices are clipped.

numba copies each array to the stack to read its members, and LLVM then has to undo that.
"""

from collections.abc import Sequence
from typing import Any

from llvmlite import ir

WORD = ir.IntType(64)
# The members of an array's value.
_COUNT, _ITEM_BYTES, _DATA, _SHAPE, _STRIDES = range(2, 7)
_BYTES = ir.IntType(8).as_pointer()

Index = Any  # a word, or a slice's start and stop as two of them


def data_of(builder: Any, array: Any) -> Any:
    return builder.extract_value(array, _DATA)


def size_of(builder: Any, array: Any, axis: int) -> Any:
    return builder.extract_value(array, [_SHAPE, axis])


def _wrapped(builder: Any, index: Any, size: Any) -> Any:
    if isinstance(index, ir.Constant):
        return builder.add(index, size) if index.constant < 0 else index
    return builder.select(builder.icmp_signed("<", index, WORD(0)), builder.add(index, size), index)


def _clipped(builder: Any, index: Any, low: Any, size: Any) -> Any:
    index = _wrapped(builder, index, size)
    index = builder.select(builder.icmp_signed("<", index, size), index, size)
    return builder.select(builder.icmp_signed(">", index, low), index, low)


def locate(builder: Any, kind: Any, array: Any, indices: Sequence[Index]) -> tuple[Any, list[tuple[Any, int]]]:
    """The address of the first item that `indices` choose, and the size and number of each axis that remains."""
    address, axes = data_of(builder, array), []
    for axis, index in enumerate(indices):
        size = size_of(builder, array, axis)
        if isinstance(index, tuple):
            start = _clipped(builder, index[0], WORD(0), size)
            axes.append((builder.sub(_clipped(builder, index[1], start, size), start), axis))
        else:
            start = _wrapped(builder, index, size)
        if axis == kind.ndim - 1 and kind.layout == "C":
            address = builder.gep(address, [start])
        else:
            offset = builder.mul(start, builder.extract_value(array, [_STRIDES, axis]))
            address = builder.bitcast(builder.gep(builder.bitcast(address, _BYTES), [offset]), address.type)
    return address, axes + [(size_of(builder, array, axis), axis) for axis in range(len(indices), kind.ndim)]


def view(builder: Any, layout: Any, array: Any, address: Any, axes: Sequence[tuple[Any, int]]) -> Any:
    """Part of `array` as a value of the LLVM type `layout`. It has no owner."""
    value, count = builder.insert_value(layout(None), address, _DATA), None
    for place, (size, axis) in enumerate(axes):
        value = builder.insert_value(value, size, [_SHAPE, place])
        value = builder.insert_value(value, builder.extract_value(array, [_STRIDES, axis]), [_STRIDES, place])
        count = size if count is None else builder.mul(count, size)
    value = builder.insert_value(value, builder.extract_value(array, _ITEM_BYTES), _ITEM_BYTES)
    return builder.insert_value(value, count, _COUNT)
