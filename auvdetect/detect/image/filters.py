"""The local range and standard-deviation filters of Shao & Japkowicz.

Input is int8 contrast within +-112, taken as 0 beyond the grid. Sums are exact integers. Range is uint8; deviation is
uint8 in half steps, rounded down. Blank rows are left as they are.
"""

import numpy as np

from auvdetect.detect.image.rows import FILTER_LAG, MASK, PAD, Array, Rows, width_of, wipe, zeros
from auvdetect.jit import Struct, inline, loops, step
from auvdetect.jit.simd import N, cast, greater, lesser, load, sqrt, store
from auvdetect.model.v1 import DEVIATION_COLUMNS, FILTER_ROWS, RANGE_COLUMNS

CELLS = FILTER_ROWS * DEVIATION_COLUMNS
REACH = FILTER_ROWS // 2
assert (FILTER_ROWS, DEVIATION_COLUMNS) == (5, 9), "the kernels spell these windows out"
_NO_ROW = -(2**62)


class Filters(Struct):
    """For each side, padded rows of what the window holds down each column, and over each three columns."""

    low: Array
    high: Array
    total: Array
    squares: Array
    three_totals: Array
    three_squares: Array
    blank: Array  # one row of zeros
    summed: Array  # by side: the row at which `total` and `squares` stand


def allocate(columns: int) -> Filters:
    shape = 2, width_of(columns) + 2 * PAD
    kinds = np.int8, np.int8, np.int16, np.uint16, np.int16, np.int32
    low, high, total, squares, three_totals, three_squares = (zeros(shape, kind) for kind in kinds)
    return Filters(
        low, high, total, squares, three_totals, three_squares, zeros(shape[1], np.int8), np.full(2, _NO_ROW)
    )


def clear(filters: Filters) -> None:
    filters.summed.fill(_NO_ROW)


@step
def _slide(total: Array, squares: Array, enters: Array, leaves: Array) -> None:
    for i in range(PAD, len(total) - PAD, N):
        new, old = cast(load(enters, i, N), np.int16), cast(load(leaves, i, N), np.int16)
        store(total, i, load(total, i, N) + (new - old))
        store(squares, i, load(squares, i, N) + cast((new - old) * (new + old), np.uint16))


@inline
def _down(filters: Filters, side: int, smooth: Array, row: int) -> None:
    total, squares, low, high = filters.total[side], filters.squares[side], filters.low[side], filters.high[side]
    if filters.summed[side] == row - 1:
        _slide(total, squares, smooth[(row + REACH) & MASK], smooth[(row - REACH - 1) & MASK])
    else:
        wipe(total)
        wipe(squares)
        for other in range(row - REACH, row + REACH + 1):
            _slide(total, squares, smooth[other & MASK], filters.blank)
    filters.summed[side] = row
    r0, r1, r2 = smooth[(row - 2) & MASK], smooth[(row - 1) & MASK], smooth[row & MASK]
    r3, r4 = smooth[(row + 1) & MASK], smooth[(row + 2) & MASK]
    for i in range(PAD, len(low) - PAD, N):
        a, b, c, d, e = load(r0, i, N), load(r1, i, N), load(r2, i, N), load(r3, i, N), load(r4, i, N)
        store(low, i, lesser(lesser(lesser(a, b), lesser(c, d)), e))
        store(high, i, greater(greater(greater(a, b), greater(c, d)), e))


@inline
def _range(low: Array, high: Array, out: Array) -> None:
    for c in range(0, len(out), N):
        at = c + PAD - RANGE_COLUMNS // 2
        least, most = load(low, at, N), load(high, at, N)
        for k in range(1, RANGE_COLUMNS):
            least, most = lesser(least, load(low, at + k, N)), greater(most, load(high, at + k, N))
        store(out, c, most - least)


@inline
def _threes(total: Array, squares: Array, three_totals: Array, three_squares: Array) -> None:
    """Entry `PAD + c` is the sum over the three columns from `c - 4`."""
    for i in range(PAD, len(total) - PAD + 1, N):
        store(three_totals, i, load(total, i - 4, N) + load(total, i - 3, N) + load(total, i - 2, N))
        first, second = cast(load(squares, i - 4, N), np.int32), cast(load(squares, i - 3, N), np.int32)
        store(three_squares, i, first + second + cast(load(squares, i - 2, N), np.int32))


@inline
def _deviation(totals: Array, squares: Array, out: Array) -> None:
    """A sum over nine columns is three sums over three."""
    for c in range(0, len(out), N):
        i = PAD + c
        first = cast(load(totals, i, N) + load(totals, i + 3, N) + load(totals, i + 6, N), np.int32)
        second = load(squares, i, N) + load(squares, i + 3, N) + load(squares, i + 6, N)
        half_steps = cast(sqrt(cast(CELLS * second - first * first, np.float32)) * (2 / CELLS), np.int32)
        # The bounds never bind. They let the processor narrow the lanes with its saturating packs.
        store(out, c, lesser(greater(half_steps, 0), 255))


@loops
def apply(filters: Filters, rows: Rows, start: int, stop: int) -> None:
    """Set `range` and `deviation` behind the new rows."""
    for row in range(start - FILTER_LAG, stop - FILTER_LAG):
        r = row & MASK
        # Each pass does both sides before the next reads either: a shifted load would stall on a store just made.
        for side in range(2):
            if rows.first[side, r] < rows.columns:
                _down(filters, side, rows.smooth[side], row)
        for side in range(2):
            if rows.first[side, r] < rows.columns:
                _threes(
                    filters.total[side], filters.squares[side], filters.three_totals[side], filters.three_squares[side]
                )
                _range(filters.low[side], filters.high[side], rows.range[side, r])
        for side in range(2):
            if rows.first[side, r] < rows.columns:
                _deviation(filters.three_totals[side], filters.three_squares[side], rows.deviation[side, r])
