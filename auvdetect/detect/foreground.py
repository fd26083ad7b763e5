"""The foreground score: range, deviation and highlight-then-shadow, each over the clutter around it."""

from typing import NamedTuple

import numpy as np

from auvdetect.detect.rows import FOREGROUND_LAG, GROUP, GROUP_MASK, MASK, PAD, Array, Rows, width_of
from auvdetect.jit import loops, step
from auvdetect.recipe import CLUTTER_REACH, CONTRAST_STEPS

SCALE = 256
SHADOW_WEIGHT = 0.5
# Added to the mean range, deviation and coarse. On a perfectly smooth seabed, any speck would otherwise stand out.
LEAST = (0.175 * CONTRAST_STEPS, 0.05 * CONTRAST_STEPS, 0.04 * CONTRAST_STEPS)


class Foreground(NamedTuple):
    sums: Array  # by side: range, deviation, coarse and the count of seabed cells, down each column of the window
    running: Array  # padded rows of running sums across track
    bands: Array
    band_sums: Array
    weights: Array  # by side: one over each kind of clutter, in the score's units


def allocate(columns: int) -> Foreground:
    width = width_of(columns)
    return Foreground(
        sums=np.zeros((2, 4, width), np.int16),
        running=np.zeros((4, width + 2 * PAD), np.int32),
        bands=np.zeros((3, width), np.int16),
        band_sums=np.zeros((3, width + 2 * PAD), np.int16),
        weights=np.zeros((2, 3, width), np.float32),
    )


def clear(foreground: Foreground) -> None:
    foreground.sums.fill(0)


@step
def _count(sums: Array, rows: Rows, side: int, r: int, sign: int) -> None:
    first, columns = rows.first[side, r], np.int32(rows.columns)
    if first >= columns:
        return
    ranges, deviations, coarse = rows.range[side, r], rows.deviation[side, r], rows.coarse[side, r]
    a, b, wide, cells = sums[0], sums[1], sums[2], sums[3]
    for c in range(len(ranges)):
        inside = np.int16(sign) if first <= np.int32(c) < columns else np.int16(0)
        a[c] += inside * ranges[c]
        b[c] += inside * deviations[c]
        wide[c] += inside * coarse[c]
        cells[c] += inside


@step
def _run_sums(a: Array, b: Array, c: Array, running: Array) -> None:
    """Running sums across track of three rows. Three chains in one loop overlap in the processor."""
    first, second, third = running[0, PAD:], running[1, PAD:], running[2, PAD:]
    x = y = z = 0
    for i in range(len(a)):
        x, y, z = x + a[i], y + b[i], z + c[i]
        first[i], second[i], third[i] = x, y, z
    first[len(a) :], second[len(a) :], third[len(a) :] = x, y, z


@step
def _clutter(foreground: Foreground, sums: Array, clutter: Array, weights: Array) -> None:
    running, counts, total = foreground.running, sums[3], 0
    _run_sums(sums[0], sums[1], sums[2], running)
    cells = running[3, PAD:]
    for c in range(len(counts)):
        total += counts[c]
        cells[c] = total
    cells[len(counts) :] = total
    ahead, behind = running[3, PAD + CLUTTER_REACH :], running[3, PAD - CLUTTER_REACH - 1 :]
    for k in range(3):
        far, near = running[k, PAD + CLUTTER_REACH :], running[k, PAD - CLUTTER_REACH - 1 :]
        mean, weight, unit, least = clutter[k], weights[k], np.float32(0.5 if k else 1.0), np.float32(LEAST[k])
        for c in range(len(counts)):
            count = max(np.int32(ahead[c] - behind[c]), np.int32(1))
            mean[c] = unit * np.float32(np.int32(far[c] - near[c])) / np.float32(count) + least
        for c in range(len(counts)):
            weight[c] = np.float32(SCALE) / mean[c]


@step
def _sum_bands(foreground: Foreground, smooth: Array, row: int) -> None:
    """Running sums across track of bands 3, 5 and 7 rows high. They wrap, and their differences are still right."""
    bands, middle = foreground.bands, smooth[row & MASK, PAD:]
    for k in range(3):
        above, below, out = smooth[(row - k - 1) & MASK, PAD:], smooth[(row + k + 1) & MASK, PAD:], bands[k]
        if k == 0:
            for c in range(len(out)):
                out[c] = above[c] + middle[c] + below[c]
        else:
            inner = bands[k - 1]
            for c in range(len(out)):
                out[c] = above[c] + inner[c] + below[c]
    _run_sums(bands[0], bands[1], bands[2], foreground.band_sums)


@step
def _span(running: Array, c: int, near: int, far: int) -> float:
    """The sum over the columns from `near` to `far` beyond `c`, both included."""
    return np.float32(np.int16(running[c + (PAD + far)] - running[c + (PAD + near - 1)]))


@step
def _edge(running: Array, c: int, rows: int, highlight: int, shadow: int, share: float) -> float:
    """A share of the mean of a box that ends at `c` less the mean of one that starts behind it."""
    bright = _span(running, c, 1 - highlight, 0) * np.float32(share / (rows * highlight))
    return bright - _span(running, c, 1, shadow) * np.float32(1 / (rows * shadow))


@step
def _score(running: Array, weights: Array, ranges: Array, deviations: Array, out: Array) -> None:
    low, middle, high = running[0], running[1], running[2]
    by_range, by_deviation, by_coarse = weights[0], weights[1], weights[2]
    for c in range(len(ranges)):
        short = max(_edge(low, c, 3, 3, 4, 1.0), _edge(low, c, 3, 3, 8, 1.0)) * by_deviation[c]
        long = max(_edge(middle, c, 5, 4, 14, 0.5), _edge(high, c, 7, 4, 24, 0.5)) * by_coarse[c]
        score = np.float32(ranges[c]) * by_range[c] + np.float32(0.5) * np.float32(deviations[c]) * by_deviation[c]
        out[c] = np.int32(min(score + np.float32(SHADOW_WEIGHT) * max(short, long), np.float32(32767)))


@loops
def extract(foreground: Foreground, rows: Rows, start: int, stop: int) -> None:
    """Set `clutter` and `foreground` behind the new rows."""
    columns = rows.columns
    for side in range(2):
        sums, weights, firsts = foreground.sums[side], foreground.weights[side], rows.first[side]
        ranges, deviations = rows.range[side], rows.deviation[side]
        for row in range(start - FOREGROUND_LAG, stop - FOREGROUND_LAG):
            r, enters, leaves = row & MASK, (row + CLUTTER_REACH) & MASK, (row - CLUTTER_REACH - 1) & MASK
            _count(sums, rows, side, enters, np.int64(1))
            _count(sums, rows, side, leaves, np.int64(-1))
            if row >= 0 and row % GROUP == 0:
                _clutter(foreground, sums, rows.clutter[side, (row // GROUP) & GROUP_MASK], weights)
            out = rows.foreground[side, r, PAD:]
            if firsts[r] < columns:
                _sum_bands(foreground, rows.smooth[side], row)
                _score(foreground.band_sums, weights, ranges[r], deviations[r], out)
            out[: firsts[r]] = 0
            out[columns:] = 0
