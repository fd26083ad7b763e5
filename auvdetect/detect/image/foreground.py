"""The foreground score: range, deviation and highlight-then-shadow, each over the clutter around it."""

from typing import Any

import numpy as np

from auvdetect.detect.image.rows import (
    FOREGROUND_LAG,
    GROUP,
    GROUP_MASK,
    MASK,
    PAD,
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
    by_parity,
    cast,
    columns_from,
    greater,
    lesser,
    load,
    narrow,
    running_sum,
    store,
    widen,
)
from auvdetect.model.recipe import (
    CLUTTER_REACH,
    COARSE_COLUMNS,
    DULL_COLUMNS,
    DULL_WEIGHT,
    FILTER_ROWS,
    FOREGROUND_STEPS,
    LEAST_CLUTTER,
    MOST_RIPPLE_GAIN,
    RIPPLE_RATIOS,
    SHADOW_WEIGHT,
)
from auvdetect.records import Array

# Bands are summed when a row enters the clutter window, and kept until it is scored.
KEPT_MASK = 31
# The highest band spans 7 rows.
LINES_MASK = 7
assert CLUTTER_REACH <= KEPT_MASK
assert_held(FOREGROUND_LAG + CLUTTER_REACH + 1)


class Foreground(Struct):
    dull: bool  # whether a shadow with no highlight counts
    most_ripple_gain: float
    sums: Array  # by side: range, deviation, coarse and the count of seabed cells, down each column of the window
    running: Array  # the same, summed across track
    lines: Array  # by side and recent row: running sums across track of `smooth`
    bands: Array  # the same, of bands 3, 5 and 7 rows high
    weights: Array  # by side: one over each kind of clutter, in the score's units; each vector in parity order


def allocate(columns: int, version: int) -> Foreground:
    """`version` is that of the model's format."""
    width = width_of(columns)
    return Foreground(
        dull=version >= 3,
        most_ripple_gain=MOST_RIPPLE_GAIN if version >= 4 else 1.0,
        sums=zeros((2, 4, width), np.int16),
        running=zeros((4, width + 2 * PAD), np.int32),
        lines=zeros((2, LINES_MASK + 1, width + 2 * PAD), np.int16),
        bands=zeros((2, KEPT_MASK + 1, 3, width + 2 * PAD), np.int16),
        weights=zeros((2, 3, width), np.float32),
    )


def clear(foreground: Foreground) -> None:
    foreground.sums.fill(0)


@step
def _sum_line(smooth: Array, out: Array) -> None:
    """Running sums across one row. They wrap, and their differences are still right."""
    total = load(out, 0, N)
    for c in range(PAD, len(smooth) - PAD + N, N):
        total = running_sum(cast(load(smooth, c, N), np.int16), total)
        store(out, c, total)


@inline
def _pair(lines: Array, row: int, apart: int, c: int) -> Any:
    return load(lines[(row - apart) & LINES_MASK], c, N) + load(lines[(row + apart) & LINES_MASK], c, N)


@step
def _sum_bands(lines: Array, row: int, bands: Array) -> None:
    """Add up the running sums of the 3, 5 and 7 rows around `row`, into the (3, padded) `bands`."""
    for c in range(PAD, lines.shape[1] - PAD + N, N):
        three = load(lines[row & LINES_MASK], c, N) + _pair(lines, row, 1, c)
        five = three + _pair(lines, row, 2, c)
        store(bands[0], c, three)
        store(bands[1], c, five)
        store(bands[2], c, five + _pair(lines, row, 3, c))


@inline
def _span(running: Array, c: int, near: int, far: int) -> Any:
    """The sums over the columns from `near` to `far` beyond each, both included."""
    return load(running, c + PAD + far, N) - load(running, c + PAD + near - 1, N)


@step
def _coarse(band: Array, out: Array) -> None:
    """The magnitude of the mean contrast over a wide box, in half steps, from the band of 5 rows."""
    for c in range(0, len(out), N):
        box = _span(band, c, -(COARSE_COLUMNS // 2), COARSE_COLUMNS // 2)
        size = cast(cast(greater(box, 0 - box), np.uint16), np.uint32)
        store(out, c, (size * (2 * 65536 // (FILTER_ROWS * COARSE_COLUMNS))) >> 16)


@inline
def _change(new: Array, old: Array, c: int, first: int, old_first: int, columns: int) -> Any:
    column = columns_from(c)
    enters = between(cast(load(new, c, N), np.int16), column, first, columns)
    return enters - between(cast(load(old, c, N), np.int16), column, old_first, columns)


@inline
def _slide(sums: Array, rows: Rows, side: int, enters: int, leaves: int) -> None:
    """Move the clutter window on by a row."""
    first, old_first, columns = rows.first[side, enters], rows.first[side, leaves], rows.columns
    ranges, deviations, coarse = rows.range[side], rows.deviation[side], rows.coarse[side]
    pairs = ranges[enters], ranges[leaves], deviations[enters], deviations[leaves], coarse[enters], coarse[leaves]
    by_range, by_deviation, by_coarse, count = sums[0], sums[1], sums[2], sums[3]
    for c in range(0, len(count) if min(first, old_first) < columns else 0, N):
        store(by_range, c, load(by_range, c, N) + _change(pairs[0], pairs[1], c, first, old_first, columns))
        store(by_deviation, c, load(by_deviation, c, N) + _change(pairs[2], pairs[3], c, first, old_first, columns))
        store(by_coarse, c, load(by_coarse, c, N) + _change(pairs[4], pairs[5], c, first, old_first, columns))
    # The count of seabed cells changes only between the two rows' first returns.
    low, high = min(first, old_first), max(first, old_first)
    change = 1 if first < old_first else -1
    for c in range(low // N * N, high if high > low else 0, N):
        store(count, c, load(count, c, N) + between(columns_from(0) * 0 + change, columns_from(c), low, high))


@step
def _clutter(sums: Array, running: Array, clutter: Array, weights: Array, most_ripple_gain: float) -> None:
    """Fill `clutter` with the window's three means and `weights` with the ripples' gain over each; both (3, width)."""
    width = sums.shape[1]
    for k in range(4):
        total = load(running[k], 0, N)
        for c in range(0, width, N):
            total = running_sum(cast(load(sums[k], c, N), np.int32), total)
            store(running[k], c + PAD, total)
        store(running[k], width + PAD, running_sum(total * 0, total))
    for c in range(0, width, N):
        share = 1 / cast(greater(_span(running[3], c, -CLUTTER_REACH, CLUTTER_REACH), 1), np.float32)
        for k in range(3):
            total = cast(_span(running[k], c, -CLUTTER_REACH, CLUTTER_REACH), np.float32)
            store(clutter[k], c, total * share * (0.5 if k else 1.0) + LEAST_CLUTTER[k])
        ratio = load(clutter[2], c, N) / load(clutter[1], c, N)
        rippled = lesser(greater((ratio - RIPPLE_RATIOS[0]) * (1 / (RIPPLE_RATIOS[1] - RIPPLE_RATIOS[0])), 0.0), 1.0)
        gain = FOREGROUND_STEPS * (1 + rippled * (most_ripple_gain - 1))
        for k in range(3):
            store(weights[k], c, by_parity(gain / load(clutter[k], c, N)))


@inline
def _mean(running: Array, c: int, rows: int, near: int, far: int, share: float) -> Any:
    """`share` times the mean contrast of a band `rows` high, from `near` to `far` columns beyond each cell."""
    return widen(_span(running, c, near, far), share / (rows * (far - near + 1)))


@step
def _score(
    bands: Array, weights: Array, ranges: Array, deviations: Array, first: int, end: int, dull: bool, out: Array
) -> None:
    """An edge is a highlight that ends at the cell, less one of four sizes of shadow that starts behind it."""
    low, middle, high = bands[0], bands[1], bands[2]
    for c in range(0, first // N * N, N):
        store(out, c + PAD, columns_from(0) * 0)
    for c in range(first // N * N, len(ranges), N):
        # The darker of the means over 4 and over 8 columns, compared as sums over 8.
        darker = widen(lesser(2 * _span(low, c, 1, 4), _span(low, c, 1, 8)), 1 / (3 * 8))
        short = _mean(low, c, 3, -2, 0, 1.0) - darker
        long = greater(
            _mean(middle, c, 5, -3, 0, 0.5) - _mean(middle, c, 5, 1, 14, 1.0),
            _mean(high, c, 7, -3, 0, 0.5) - _mean(high, c, 7, 1, 24, 1.0),
        )
        if dull:
            long = greater(long, _mean(high, c, 7, 1, DULL_COLUMNS, -DULL_WEIGHT / SHADOW_WEIGHT))
        by_deviation = load(weights[1], c, N)
        score = widen(cast(load(ranges, c, N), np.int16), 1.0) * load(weights[0], c, N)
        score = score + widen(cast(load(deviations, c, N), np.int16), 0.5) * by_deviation
        score = score + SHADOW_WEIGHT * greater(short * by_deviation, long * load(weights[2], c, N))
        store(out, c + PAD, within(narrow(lesser(score, 32767)), c, first, end))


@loops
def extract(foreground: Foreground, rows: Rows, start: int, stop: int) -> None:
    """Set `coarse`, `clutter` and `foreground` behind the new rows."""
    for side in range(2):
        sums, weights, bands = foreground.sums[side], foreground.weights[side], foreground.bands[side]
        firsts, columns, lines = rows.first[side], rows.columns, foreground.lines[side]
        for row in range(start - FOREGROUND_LAG, stop - FOREGROUND_LAG):
            r, enters = row & MASK, (row + CLUTTER_REACH) & MASK
            _sum_line(rows.smooth[side, (enters + 3) & MASK], lines[(enters + 3) & LINES_MASK])
            if firsts[enters] < columns:
                _sum_bands(lines, enters, bands[enters & KEPT_MASK])
                _coarse(bands[enters & KEPT_MASK, 1], rows.coarse[side, enters])
            _slide(sums, rows, side, enters, (row - CLUTTER_REACH - 1) & MASK)
            if row >= 0 and row % GROUP == 0:
                clutter = rows.clutter[side, (row // GROUP) & GROUP_MASK]
                _clutter(sums, foreground.running, clutter, weights, foreground.most_ripple_gain)
            out, ranges, deviations = rows.foreground[side, r], rows.range[side, r], rows.deviation[side, r]
            if firsts[r] < columns:
                _score(bands[r & KEPT_MASK], weights, ranges, deviations, firsts[r], rows.far[r], foreground.dull, out)
            else:
                wipe(out)
