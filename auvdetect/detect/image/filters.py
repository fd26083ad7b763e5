"""The local range and standard-deviation filters of Shao & Japkowicz.

Input is int8 contrast within +-112, taken as 0 beyond the grid. Sums are exact integers. Range is uint8; deviation is
uint8 in half steps, rounded down. Blank rows are left as they are.
"""

from typing import Any

import numpy as np

from auvdetect.detect.image.rows import FILTER_LAG, MASK, PAD, Array, Rows, width_of, zeros
from auvdetect.jit import Struct, inline, loops, step
from auvdetect.jit.simd import N, cast, greater, lesser, load, slide, sqrt, store
from auvdetect.model.v1 import DEVIATION_COLUMNS, FILTER_ROWS, RANGE_COLUMNS

CELLS = FILTER_ROWS * DEVIATION_COLUMNS
BYTES = 2 * N


class Filters(Struct):
    """For each side, one padded row of what the window holds down each column."""

    low: Array
    high: Array
    total: Array
    squares: Array


def allocate(columns: int) -> Filters:
    shape = 2, width_of(columns) + 2 * PAD
    return Filters(*(zeros(shape, kind) for kind in (np.int8, np.int8, np.int16, np.int32)))


@step
def _down(smooth: Array, row: int, low: Array, high: Array, total: Array, squares: Array) -> None:
    r0, r1, r2 = smooth[(row - 2) & MASK], smooth[(row - 1) & MASK], smooth[row & MASK]
    r3, r4 = smooth[(row + 1) & MASK], smooth[(row + 2) & MASK]
    for i in range(PAD, len(low) - PAD, BYTES):
        a, b, c, d, e = (
            load(r0, i, BYTES),
            load(r1, i, BYTES),
            load(r2, i, BYTES),
            load(r3, i, BYTES),
            load(r4, i, BYTES),
        )
        store(low, i, lesser(lesser(lesser(a, b), lesser(c, d)), e))
        store(high, i, greater(greater(greater(a, b), greater(c, d)), e))
        p, q, r, s, t = cast(a, np.int16), cast(b, np.int16), cast(c, np.int16), cast(d, np.int16), cast(e, np.int16)
        store(total, i, p + q + r + s + t)
        store(squares, i, cast(p * p + q * q + r * r + s * s + t * t, np.uint16))


@step
def _range(low: Array, high: Array, out: Array) -> None:
    for c in range(0, len(out), BYTES):
        at = c + PAD - RANGE_COLUMNS // 2
        least, most = load(low, at, BYTES), load(high, at, BYTES)
        for k in range(1, RANGE_COLUMNS):
            least, most = lesser(least, load(low, at + k, BYTES)), greater(most, load(high, at + k, BYTES))
        store(out, c, most - least)


@inline
def _threes(values: Array, at: int) -> Any:
    here, following = load(values, at, N), load(values, at + N, N)
    return here + slide(here, following, 1) + slide(here, following, 2)


@step
def _deviation(total: Array, squares: Array, out: Array) -> None:
    """A sum over nine columns is three sums over three."""
    start = PAD - DEVIATION_COLUMNS // 2
    a, b = _threes(total, start), _threes(squares, start)
    for c in range(0, len(out), N):
        next_a, next_b = _threes(total, start + c + N), _threes(squares, start + c + N)
        first, second = a + slide(a, next_a, 3) + slide(a, next_a, 6), b + slide(b, next_b, 3) + slide(b, next_b, 6)
        a, b = next_a, next_b
        wide = cast(first, np.int32)
        store(out, c, cast(sqrt(cast(CELLS * second - wide * wide, np.float32)) * (2 / CELLS), np.int32))


@loops
def apply(filters: Filters, rows: Rows, start: int, stop: int) -> None:
    """Set `range` and `deviation` behind the new rows."""
    low, high, total, squares = filters.low, filters.high, filters.total, filters.squares
    for row in range(start - FILTER_LAG, stop - FILTER_LAG):
        # Both sides go down before either goes across: a shifted load would stall on a store just made.
        for side in range(2):
            if rows.first[side, row & MASK] < rows.columns:
                _down(rows.smooth[side], row, low[side], high[side], total[side], squares[side])
        for side in range(2):
            if rows.first[side, row & MASK] < rows.columns:
                _range(low[side], high[side], rows.range[side, row & MASK])
                _deviation(total[side], squares[side], rows.deviation[side, row & MASK])
