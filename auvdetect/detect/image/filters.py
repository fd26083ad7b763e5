"""The local range and standard-deviation filters of Shao & Japkowicz.

Input is int8 contrast within +-112, taken as 0 beyond the grid. Sums are exact integers. Range is uint8; deviation is
uint8 in half steps, rounded down. Blank rows are left as they are.
"""

from typing import Any

import numpy as np

from auvdetect.detect.image.rows import FILTER_LAG, MASK, PAD, Rows, width_of, wipe, zeros
from auvdetect.jit import Struct, inline, loops, step
from auvdetect.jit.simd import N, cast, columns_from, dot_pairs, greater, interleave, lesser, load, sqrt, store
from auvdetect.model.recipe import DEVIATION_COLUMNS, FILTER_ROWS, RANGE_COLUMNS
from auvdetect.records import Array

CELLS = FILTER_ROWS * DEVIATION_COLUMNS
REACH = FILTER_ROWS // 2
assert (FILTER_ROWS, DEVIATION_COLUMNS) == (5, 9), "the kernels spell these windows out"
# This is subtracted from each sum of squares, so that it fits int16.
_BIAS = 2**15
_NO_ROW = -(2**62)


class Filters(Struct):
    """For each side, padded rows of what the window holds down each column, and its total over three columns."""

    low: Array
    high: Array
    total: Array
    squares: Array
    three_totals: Array
    blank: Array  # one row of zeros
    summed: Array  # by side: the row at which `total` and `squares` stand


def allocate(columns: int) -> Filters:
    shape = 2, width_of(columns) + 2 * PAD
    low, high, total, squares, three_totals = (zeros(shape, kind) for kind in (np.int8, np.int8, *[np.int16] * 3))
    squares.fill(-_BIAS)
    return Filters(low, high, total, squares, three_totals, zeros(shape[1], np.int8), np.full(2, _NO_ROW))


def clear(filters: Filters) -> None:
    filters.summed.fill(_NO_ROW)


@step
def _slide(total: Array, squares: Array, enters: Array, leaves: Array) -> None:
    """Move the sums down each column on by one row."""
    for i in range(PAD, len(total) - PAD, N):
        new, old = cast(load(enters, i, N), np.int16), cast(load(leaves, i, N), np.int16)
        store(total, i, load(total, i, N) + (new - old))
        store(squares, i, load(squares, i, N) + (new - old) * (new + old))


@inline
def _down(filters: Filters, side: int, smooth: Array, row: int) -> None:
    """Find the least, greatest, total and sum of squares down each column of the window around `row`."""
    total, squares, low, high = filters.total[side], filters.squares[side], filters.low[side], filters.high[side]
    if filters.summed[side] == row - 1:
        _slide(total, squares, smooth[(row + REACH) & MASK], smooth[(row - REACH - 1) & MASK])
    else:
        wipe(total)
        for i in range(len(squares)):
            squares[i] = -_BIAS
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
    """The greatest less the least value in each window, from those down its columns."""
    for c in range(0, len(out), N):
        at = c + PAD - RANGE_COLUMNS // 2
        least, most = load(low, at, N), load(high, at, N)
        for k in range(1, RANGE_COLUMNS):
            least, most = lesser(least, load(low, at + k, N)), greater(most, load(high, at + k, N))
        store(out, c, most - least)


@inline
def _threes(total: Array, three_totals: Array) -> None:
    """Entry `PAD + c` is the sum over the three columns from `c - 4`."""
    for i in range(PAD, len(total) - PAD + 1, N):
        store(three_totals, i, load(total, i - 4, N) + load(total, i - 3, N) + load(total, i - 2, N))


@inline
def _half_steps(variance: Any) -> Any:
    """The standard deviation in half steps, from CELLS² times the variance."""
    return cast(sqrt(cast(variance, np.float32)) * (2 / CELLS), np.int32)


@inline
def _deviation(totals: Array, squares: Array, out: Array) -> None:
    """The standard deviation in each window, from CELLS * (sum of squares) - (sum)².

    Products come in pairs of columns, so the even and the odd columns are worked out apart.
    """
    odd = columns_from(0) & 1
    even, both = 1 - odd, odd * 0 + CELLS
    for c in range(0, len(out), N):
        i = PAD + c
        first = load(totals, i, N) + load(totals, i + 3, N) + load(totals, i + 6, N)
        near, far = load(squares, i - 4, N), load(squares, i + 4, N)
        shared = dot_pairs(load(squares, i - 2, N), both) + dot_pairs(load(squares, i, N), both)
        shared = shared + dot_pairs(load(squares, i + 2, N), both) + CELLS * DEVIATION_COLUMNS * _BIAS
        of_even = shared + dot_pairs(near, both) + dot_pairs(far, even * CELLS) - dot_pairs(first, first & (0 - even))
        of_odd = shared + dot_pairs(near, odd * CELLS) + dot_pairs(far, both) - dot_pairs(first, first & (0 - odd))
        # The bounds never bind. They let the processor narrow the lanes with its saturating packs.
        store(out, c, lesser(greater(interleave(_half_steps(of_even), _half_steps(of_odd)), 0), 255))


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
                _threes(filters.total[side], filters.three_totals[side])
                _range(filters.low[side], filters.high[side], rows.range[side, r])
        for side in range(2):
            if rows.first[side, r] < rows.columns:
                _deviation(filters.three_totals[side], filters.squares[side], rows.deviation[side, r])
