"""The foreground score: range, deviation and highlight-then-shadow, each over the clutter around it."""

from typing import NamedTuple

import numpy as np

from auvdetect.detect.rows import FOREGROUND_LAG, GROUP, GROUP_MASK, MASK, PAD, Array, Rows, width_of
from auvdetect.jit import loops, step
from auvdetect.recipe import CLUTTER_REACH, CONTRAST_STEPS

SCALE = 256
SHADOW_WEIGHT = 0.5
# On a perfectly smooth seabed, any speck would otherwise stand out.
LEAST_DEVIATION = 0.05 * CONTRAST_STEPS
LEAST_RANGE = 3.5 * LEAST_DEVIATION


class Foreground(NamedTuple):
    sums: Array  # by side: range, deviation and the count of seabed cells, down each column of the clutter window
    running: Array  # three padded rows of running sums across track
    weights: Array  # by side: what a step of range, and of deviation, adds to the score


def allocate(columns: int) -> Foreground:
    width = width_of(columns)
    return Foreground(
        sums=np.zeros((2, 3, width), np.int16),
        running=np.zeros((3, width + 2 * PAD), np.int32),
        weights=np.zeros((2, 2, width), np.float32),
    )


def clear(foreground: Foreground) -> None:
    foreground.sums.fill(0)


@step
def _count(sums: Array, ranges: Array, deviations: Array, first: int, columns: int, sign: int) -> None:
    if first >= columns:
        return
    a, b, cells = sums[0], sums[1], sums[2]
    for c in range(len(ranges)):
        inside = sign if np.int32(first) <= np.int32(c) < np.int32(columns) else 0
        a[c] += inside * ranges[c]
        b[c] += inside * deviations[c]
        cells[c] += inside


@step
def _accumulate(running: Array, width: int) -> None:
    """Turn the three rows into their running sums. Three chains in one loop overlap in the processor."""
    a, b, c = running[0, PAD:], running[1, PAD:], running[2, PAD:]
    x = y = z = 0
    for i in range(width):
        x, y, z = x + a[i], y + b[i], z + c[i]
        a[i], b[i], c[i] = x, y, z
    a[width:], b[width:], c[width:] = x, y, z


@step
def _span(running: Array, c: int, near: int, far: int) -> float:
    """The sum over the columns from `near` to `far` beyond `c`, both included."""
    return np.float32(np.int32(running[c + (PAD + far)] - running[c + (PAD + near - 1)]))


@step
def _clutter(sums: Array, running: Array, clutter: Array, weights: Array) -> None:
    width = sums.shape[1]
    for k in range(3):
        source, target = sums[k], running[k, PAD:]
        for c in range(width):
            target[c] = source[c]
    _accumulate(running, width)
    for k in range(2):
        total, cells, mean, weight = running[k], running[2], clutter[k], weights[k]
        unit, least = (np.float32(0.5), LEAST_DEVIATION) if k else (np.float32(1), LEAST_RANGE)
        for c in range(width):
            count = max(_span(cells, c, -CLUTTER_REACH, CLUTTER_REACH), np.float32(1))
            mean[c] = unit * _span(total, c, -CLUTTER_REACH, CLUTTER_REACH) / count + np.float32(least)
            weight[c] = np.float32(SCALE) / mean[c]


@step
def _sum_heights(smooth: Array, row: int, running: Array, width: int) -> None:
    """Running sums across track of bands 3, 5 and 7 rows high."""
    for k in range(3):
        above, below = smooth[(row - k - 1) & MASK, PAD:], smooth[(row + k + 1) & MASK, PAD:]
        out = running[k, PAD:]
        if k == 0:
            middle = smooth[row & MASK, PAD:]
            for c in range(width):
                out[c] = above[c] + middle[c] + below[c]
        else:
            inner = running[k - 1, PAD:]
            for c in range(width):
                out[c] = above[c] + inner[c] + below[c]
    _accumulate(running, width)


@step
def _edge(running: Array, c: int, rows: int, highlight: int, shadow: int) -> float:
    """The mean of a box that ends at `c` less the mean of one that starts behind it."""
    bright = _span(running, c, 1 - highlight, 0) * np.float32(1 / (rows * highlight))
    return bright - _span(running, c, 1, shadow) * np.float32(1 / (rows * shadow))


@step
def _score(running: Array, weights: Array, ranges: Array, deviations: Array, out: Array) -> None:
    low, middle, high, by_range, by_deviation = running[0], running[1], running[2], weights[0], weights[1]
    for c in range(len(ranges)):
        small = max(_edge(low, c, 3, 3, 4), _edge(low, c, 3, 3, 8))
        edge = max(small, max(_edge(middle, c, 5, 4, 14), _edge(high, c, 7, 4, 24)))
        rest = np.float32(0.5) * np.float32(deviations[c]) + np.float32(SHADOW_WEIGHT) * edge
        score = np.float32(ranges[c]) * by_range[c] + rest * by_deviation[c]
        out[c] = np.int32(min(score, np.float32(32767)))


@loops
def extract(foreground: Foreground, rows: Rows, start: int, stop: int) -> None:
    """Set `clutter` and `foreground` behind the new rows."""
    columns, width, running = rows.columns, rows.level.shape[2], foreground.running
    for side in range(2):
        sums, weights, firsts = foreground.sums[side], foreground.weights[side], rows.first[side]
        ranges, deviations = rows.range[side], rows.deviation[side]
        for row in range(start - FOREGROUND_LAG, stop - FOREGROUND_LAG):
            r, enters, leaves = row & MASK, (row + CLUTTER_REACH) & MASK, (row - CLUTTER_REACH - 1) & MASK
            _count(sums, ranges[enters], deviations[enters], firsts[enters], columns, np.int64(1))
            _count(sums, ranges[leaves], deviations[leaves], firsts[leaves], columns, np.int64(-1))
            if row < 0:
                continue
            if row % GROUP == 0:
                _clutter(sums, running, rows.clutter[side, (row // GROUP) & GROUP_MASK], weights)
            out = rows.foreground[side, r, PAD:]
            if firsts[r] < columns:
                _sum_heights(rows.smooth[side], row, running, width)
                _score(running, weights, ranges[r], deviations[r], out)
            out[: firsts[r]] = 0
            out[columns:] = 0
