"""The local range and standard-deviation filters of Shao & Japkowicz, and a wide box mean.

Input is int8 contrast, taken as 0 beyond the grid. Sums are exact integers. Range is uint8; deviation is uint8 in half
steps, rounded down. Blank rows are left as they are.
"""

from typing import NamedTuple

import numpy as np

from auvdetect.detect.rows import FILTER_LAG, MASK, PAD, Array, Rows, width_of
from auvdetect.jit import loops, step
from auvdetect.recipe import COARSE_COLUMNS, DEVIATION_COLUMNS, FILTER_ROWS, RANGE_COLUMNS

CELLS = FILTER_ROWS * DEVIATION_COLUMNS


class Filters(NamedTuple):
    """One row of what the window holds down each column."""

    low: Array
    high: Array
    total: Array
    squares: Array


def allocate(columns: int) -> Filters:
    width = width_of(columns) + 2 * PAD
    return Filters(*(np.zeros(width, kind) for kind in (np.int8, np.int8, np.int16, np.int32)))


@step
def _down(smooth: Array, row: int, filters: Filters, width: int) -> None:
    r0, r1, r2 = smooth[(row - 2) & MASK, PAD:], smooth[(row - 1) & MASK, PAD:], smooth[row & MASK, PAD:]
    r3, r4 = smooth[(row + 1) & MASK, PAD:], smooth[(row + 2) & MASK, PAD:]
    low, high, total, squares = filters.low[PAD:], filters.high[PAD:], filters.total[PAD:], filters.squares[PAD:]
    for i in range(width):
        a, b, c, d, e = r0[i], r1[i], r2[i], r3[i], r4[i]
        low[i], high[i] = min(a, b, c, d, e), max(a, b, c, d, e)
    for i in range(width):
        a, b, c, d, e = r0[i], r1[i], r2[i], r3[i], r4[i]
        total[i] = a + b + c + d + e
        squares[i] = a * a + b * b + c * c + d * d + e * e


@step
def _range(low: Array, high: Array, out: Array) -> None:
    for c in range(len(out)):
        least, most = low[c], high[c]
        for k in range(1, RANGE_COLUMNS):
            least, most = min(least, low[c + k]), max(most, high[c + k])
        out[c] = most - least


@step
def _deviation(total: Array, squares: Array, out: Array) -> None:
    for c in range(len(out)):
        first = second = 0
        for k in range(DEVIATION_COLUMNS):
            first += total[c + k]
            second += squares[c + k]
        spread = np.int32(CELLS * second - np.int16(first) * np.int16(first))
        out[c] = np.int32(np.sqrt(np.float32(spread)) * np.float32(2 / CELLS))


@step
def _coarse(total: Array, out: Array) -> None:
    for c in range(len(out)):
        box = 0
        for k in range(COARSE_COLUMNS):
            box += total[c + k]
        out[c] = (np.uint16(abs(np.int16(box))) * (2 * 65536 // (FILTER_ROWS * COARSE_COLUMNS))) >> 16


@loops
def apply(filters: Filters, rows: Rows, start: int, stop: int) -> None:
    """Set `range`, `deviation` and `coarse` behind the new rows."""
    narrow, wide = PAD - RANGE_COLUMNS // 2, PAD - DEVIATION_COLUMNS // 2
    for side in range(2):
        for row in range(start - FILTER_LAG, stop - FILTER_LAG):
            ranges, deviations = rows.range[side, row & MASK], rows.deviation[side, row & MASK]
            if rows.first[side, row & MASK] >= rows.columns:
                continue
            _down(rows.smooth[side], row, filters, len(ranges))
            _range(filters.low[narrow:], filters.high[narrow:], ranges)
            _deviation(filters.total[wide:], filters.squares[wide:], deviations)
            _coarse(filters.total[PAD - COARSE_COLUMNS // 2 :], rows.coarse[side, row & MASK])
