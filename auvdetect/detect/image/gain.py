"""Contrast: each echo against the seabed around it, whatever the sonar's gain, beam pattern and roll."""

from typing import Any

import numpy as np

from auvdetect.detect.image.curve import LOG_TABLES, table_for
from auvdetect.detect.image.rows import (
    CONTRAST_LAG,
    MASK,
    PAD,
    RATIO_LAG,
    SMOOTH_LAG,
    Rows,
    assert_held,
    width_of,
    wipe,
    within,
    zeros,
)
from auvdetect.jit import Struct, inline, loops, step
from auvdetect.jit.simd import (
    N,
    between,
    cast,
    columns_from,
    greater,
    lesser,
    load,
    narrow,
    rint,
    running_sum,
    store,
    widen,
)
from auvdetect.model.recipe import (
    DARKEST,
    GAIN_NEAR_COLUMNS,
    GAIN_REACH_ROWS,
    RATIO_STEPS,
    RESUM_ROWS,
    STRIPE_CLIP,
    STRIPE_REACH_COLUMNS,
)
from auvdetect.records import Array

assert_held(RATIO_LAG + GAIN_REACH_ROWS + 1)


class Gain(Struct):
    sums: Array  # (2, 4, width) float32: sum and count of levels down each column, then along the bottom line
    mean: Array  # (width,) float32: the seabed's mean level around the row at hand
    entries: Array  # (width,) uint32: that row's indices into one of LOG_TABLES
    ratio: Array  # (2, 4 recent rows, width) int8: contrast before the stripes are removed
    running: Array  # (padded,) int16: running sums across track, for the stripes
    blur: Array  # (padded,) int16: sums down three rows, for the blur


def allocate(columns: int) -> Gain:
    width = width_of(columns)
    return Gain(
        sums=zeros((2, 4, width), np.float32),
        mean=zeros(width, np.float32),
        entries=zeros(width, np.uint32),
        ratio=zeros((2, 4, width), np.int8),
        running=zeros(width + 2 * PAD, np.int16),
        blur=zeros(width + 2 * PAD, np.int16),
    )


def clear(gain: Gain) -> None:
    gain.sums.fill(0)
    gain.ratio.fill(0)


@step
def _count(sums: Array, level: Array, first: int, columns: int, sign: float) -> None:
    """Add a row's seabed to one side's `Gain.sums`, or with a `sign` of -1 take it out."""
    if first >= columns:
        return
    total, count, weight = sums[0], sums[1], np.float32(sign)
    # Only the vector that holds the first return is partly water.
    edge = first // N * N
    column = columns_from(edge)
    inside = between(cast(column * 0 + 1, np.float32) * weight, column, first, len(level))
    store(total, edge, load(total, edge, N) + inside * load(level, edge, N))
    store(count, edge, load(count, edge, N) + inside)
    for c in range(edge + N, len(level), N):
        store(total, c, load(total, c, N) + weight * load(level, c, N))
        store(count, c, load(count, c, N) + weight)
    total, count, near = sums[2], sums[3], level[first : min(first + GAIN_NEAR_COLUMNS, columns)]
    for c in range(len(near)):
        total[c] += weight * near[c]
        count[c] += weight


@step
def _ratio(
    gain: Gain, sums: Array, level: Array, exponent: float, table: Array, first: int, columns: int, out: Array
) -> None:
    """Fill `out` with a row's contrast. Near the first return, the mean is blended with that along the bottom line."""
    mean, entries, total, count = gain.mean, gain.entries, sums[0], sums[1]
    for c in range(first // N * N, len(level), N):
        store(mean, c, load(total, c, N) / load(count, c, N))
    near, total, count = mean[first : min(first + GAIN_NEAR_COLUMNS, columns)], sums[2], sums[3]
    for c in range(len(near)):
        share = min(np.float32(2) - np.float32(np.int32(c)) * np.float32(2 / GAIN_NEAR_COLUMNS), np.float32(1))
        near[c] += share * (total[c] / count[c] - near[c])
    scale, offset = np.float32(RATIO_STEPS * exponent), np.float32(RATIO_STEPS * (1.0 - exponent))
    for c in range(first // N * N, len(level), N):
        steps = load(level, c, N) * scale / load(mean, c, N) + offset
        store(entries, c, cast(lesser(greater(steps, 0), 255), np.int32))
    seabed, entries = out[first:columns], entries[first:columns]
    for c in range(len(seabed)):
        seabed[c] = table[entries[c]]


@inline
def _clipped(line: Array, c: int) -> Any:
    return lesser(greater(load(line, c, N), -STRIPE_CLIP), STRIPE_CLIP)


@step
def _remove_stripes(running: Array, ratio: Array, firsts: Array, row: int, columns: int, out: Array) -> None:
    """Subtract the clipped mean over three rows and a long way across track. The running sum may wrap."""
    above, middle, below = ratio[(row - 1) & 3], ratio[row & 3], ratio[(row + 1) & 3]
    width, total = len(middle), load(running, 0, N)
    for c in range(0, width, N):
        total = running_sum(cast(_clipped(above, c) + _clipped(middle, c) + _clipped(below, c), np.int16), total)
        store(running, PAD + c, total)
    for c in range(width, width + PAD, N):
        store(running, PAD + c, running_sum(total * 0, total))
    a, first, b = firsts[(row - 1) & MASK], firsts[row & MASK], firsts[(row + 1) & MASK]
    for c in range(0, first // N * N, N):
        store(out, c, columns_from(0) * 0)
    for c in range(first // N * N, width, N):
        column, reach = columns_from(c), STRIPE_REACH_COLUMNS
        low, high = column - reach, lesser(column + (reach + 1), columns)
        cells = greater(high - greater(low, a), 0) + greater(high - greater(low, b), 0) + high - greater(low, first)
        total = load(running, PAD + c + reach, N) - load(running, PAD + c - reach - 1, N)
        stripe = narrow(rint(widen(total, 1.0) / widen(greater(cells, 1), 1.0)))
        # The int8 bounds never bind. They let the processor narrow the lanes with its saturating packs.
        value = greater(load(middle, c, N) - cast(lesser(greater(stripe, -128), 127), np.int8), DARKEST)
        store(out, c, within(value, c, first, columns))


@step
def _blur(above: Array, middle: Array, below: Array, sums: Array, out: Array) -> None:
    """Blur a row of contrast with the weights 1, 2, 1 along and across track."""
    for c in range(PAD, PAD + len(out), N):
        outer = cast(load(above, c, N), np.int16) + cast(load(below, c, N), np.int16)
        store(sums, c, outer + 2 * cast(load(middle, c, N), np.int16))
    for c in range(0, len(out), N):
        store(out, c, (load(sums, PAD + c - 1, N) + 2 * load(sums, PAD + c, N) + load(sums, PAD + c + 1, N) + 8) >> 4)


@loops
def level_out(gain: Gain, rows: Rows, start: int, stop: int) -> None:
    """Set `contrast` and `smooth` behind the new rows."""
    columns, width = rows.columns, rows.level.shape[2]
    for side in range(2):
        sums, level, firsts, contrast = gain.sums[side], rows.level[side], rows.first[side], rows.contrast[side]
        exponent, table = 1.0, LOG_TABLES[table_for(1.0)]
        for newest in range(start, stop):
            row = newest - RATIO_LAG
            if row % RESUM_ROWS == 0:
                for kind in range(len(sums)):
                    wipe(sums[kind])
                for other in range(row - GAIN_REACH_ROWS, row + GAIN_REACH_ROWS + 1):
                    _count(sums, level[other & MASK], firsts[other & MASK], columns, 1.0)
            else:
                enters, leaves = (row + GAIN_REACH_ROWS) & MASK, (row - GAIN_REACH_ROWS - 1) & MASK
                _count(sums, level[enters], firsts[enters], columns, 1.0)
                _count(sums, level[leaves], firsts[leaves], columns, -1.0)
            ratio = gain.ratio[side, row & 3]
            wipe(ratio)
            if firsts[row & MASK] < columns:
                if rows.exponent[side, row & MASK] != exponent:
                    exponent = np.float64(rows.exponent[side, row & MASK])
                    table = LOG_TABLES[table_for(exponent)]
                _ratio(gain, sums, level[row & MASK], exponent, table, firsts[row & MASK], columns, ratio)

            row = newest - CONTRAST_LAG
            out = contrast[row & MASK, PAD : PAD + width]
            if firsts[row & MASK] < columns:
                _remove_stripes(gain.running, gain.ratio[side], firsts, row, columns, out)
            else:
                wipe(out)

            row = newest - SMOOTH_LAG
            above, middle, below = contrast[(row - 1) & MASK], contrast[row & MASK], contrast[(row + 1) & MASK]
            _blur(above, middle, below, gain.blur, rows.smooth[side, row & MASK, PAD : PAD + width])
            rows.smooth[side, row & MASK, PAD + columns] = 0
