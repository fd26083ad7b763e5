"""Reading one field, or the samples, of many packets at once."""

from enum import IntEnum
from typing import Any

import numpy as np

from auvdetect.records import Array


def layout_of(**fields: tuple[int, str]) -> np.dtype[Any]:
    """A header's little-endian fields, each as (offset, type)."""
    offsets, types = zip(*fields.values(), strict=True)
    return np.dtype({"names": list(fields), "offsets": offsets, "formats": ["<" + name for name in types]})


def rows_at(data: bytes, starts: Array, dtype: np.dtype[Any], count: int) -> Array:
    """`count` values from each of `starts`. Rows that are evenly spaced, as they usually are, are not copied."""
    if not len(starts):
        return np.empty((0, count), dtype)
    step = int(starts[1] - starts[0]) if len(starts) > 1 else 1
    if len(starts) < 3 or (starts[1:] - starts[:-1] == step).all():
        return np.ndarray((len(starts), count), dtype, data, int(starts[0]), (step, dtype.itemsize))
    size = count * dtype.itemsize
    everywhere: Array = np.ndarray((len(data) - size + 1, size), np.uint8, data, 0, (1, 1))
    # Not `view`, which checks every field of a header in Python.
    return np.ndarray((len(starts), count), dtype, everywhere[starts])


def headers_at(data: bytes, starts: Array, layout: np.dtype[Any]) -> Array:
    return rows_at(data, starts, layout, 1)[:, 0]


class Encoding(IntEnum):
    """How samples are stored. Integers are unsigned, as files that are flagged as signed hold unsigned ones too."""

    UINT8 = 0
    UINT16 = 1
    UINT32 = 2
    IEEE_FLOAT = 3
    IBM_FLOAT = 4
    UINT32_OR_FLOAT = 5
    COMPLEX_INT16 = 6


_WORDS = [np.dtype(name) for name in ("u1", "<u2", "<u4", "<f4", "<u4", "<u4", "<u4")]
SAMPLE_BYTES = np.array([word.itemsize for word in _WORDS])


def samples_at(data: bytes, starts: Array, count: int, encoding: int) -> Array:
    """Traces x samples, as uint8, uint16 or float32."""
    words = rows_at(data, starts, _WORDS[encoding], count)
    match encoding:
        case Encoding.UINT32:
            return words.astype(np.float32)
        case Encoding.IBM_FLOAT:
            exponents = 4 * ((words >> 24 & 0x7F).astype(np.int32) - 64) - 24
            values = np.ldexp(np.where(words >> 31, -1.0, 1.0) * (words & 0xFFFFFF), exponents)
            return values.clip(-1e38, 1e38).astype(np.float32)
        case Encoding.UINT32_OR_FLOAT:
            # Read as integers, floats would all be close to 2^30.
            exponents = words >> 23 & 0xFF
            floats = ((words == 0) | ((exponents > 127 - 50) & (exponents < 127 + 50))).all(axis=1, keepdims=True)
            return np.where(floats, words.view("<f4"), words.astype(np.float32))
        case Encoding.COMPLEX_INT16:
            return np.abs(words.view("<i2").astype(np.float32, order="C").view(np.complex64))
    return words


def runs_of(*columns: Array) -> list[slice]:
    """The runs of rows over which no column changes."""
    if len(columns[0]) == 1:
        return [slice(0, 1)]
    changed = columns[0][1:] != columns[0][:-1]
    for column in columns[1:]:
        changed |= column[1:] != column[:-1]
    edges = [0, *(changed.nonzero()[0] + 1).tolist(), len(columns[0])]
    return list(map(slice, edges, edges[1:])) if edges[-1] else []
