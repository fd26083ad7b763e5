"""Contrast: each echo against the seabed around it, whatever the sonar's gain, beam pattern and roll."""

from typing import NamedTuple

import numpy as np

from auvdetect.detect.rows import CONTRAST_LAG, MASK, PAD, RATIO_LAG, SMOOTH_LAG, Array, Rows, width_of
from auvdetect.jit import loops, step
from auvdetect.recipe import CONTRAST_STEPS, GAIN_NEAR_COLUMNS, GAIN_REACH_ROWS, STRIPE_REACH_COLUMNS

# Shadows differ in depth from sonar to sonar; this floor under the ratio makes them alike.
SHADOW_FLOOR = 0.15
MAX_CONTRAST = 1.6
# Objects must not count as stripes.
STRIPE_CLIP = 17
RATIO_STEPS = 100
# Sums that rows enter and leave gather rounding error, so they start afresh this often.
RESUM_ROWS = 256

_RATIOS = ((np.arange(256) + 0.5) / RATIO_STEPS) ** 2
LOG_TABLE = np.rint(CONTRAST_STEPS * np.minimum(np.log((_RATIOS + SHADOW_FLOOR) / (1 + SHADOW_FLOOR)), MAX_CONTRAST))
LOG_TABLE = LOG_TABLE.astype(np.int8)


class Gain(NamedTuple):
    sums: Array  # by side: sum and count down each column, then sum and count along the bottom line
    mean: Array
    index: Array
    ratio: Array  # by side and recent row: contrast before the stripes are removed
    running: Array
    blur: Array


def allocate(columns: int) -> Gain:
    width = width_of(columns)
    return Gain(
        sums=np.zeros((2, 4, width), np.float32),
        mean=np.zeros(width, np.float32),
        index=np.zeros(width, np.uint8),
        ratio=np.zeros((2, 4, width), np.int8),
        running=np.zeros(width + 2 * PAD, np.int32),
        blur=np.zeros(width + 2 * PAD, np.int16),
    )


def clear(gain: Gain) -> None:
    gain.sums.fill(0)
    gain.ratio.fill(0)


@step
def _count(sums: Array, level: Array, first: int, columns: int, sign: float) -> None:
    if first >= columns:
        return
    total, count, weight = sums[0], sums[1], np.float32(sign)
    for c in range(len(level)):
        inside = weight if np.int32(c) >= np.int32(first) else np.float32(0)
        total[c] += inside * level[c]
        count[c] += inside
    total, count, near = sums[2], sums[3], level[first : min(first + GAIN_NEAR_COLUMNS, columns)]
    for c in range(len(near)):
        total[c] += weight * near[c]
        count[c] += weight


@step
def _ratio(gain: Gain, sums: Array, level: Array, first: int, columns: int, out: Array) -> None:
    mean, index, total, count = gain.mean, gain.index, sums[0], sums[1]
    for c in range(len(level)):
        mean[c] = total[c] / count[c]
    near, total, count = mean[first : min(first + GAIN_NEAR_COLUMNS, columns)], sums[2], sums[3]
    for c in range(len(near)):
        share = min(np.float32(2) - np.float32(np.int32(c)) * np.float32(2 / GAIN_NEAR_COLUMNS), np.float32(1))
        near[c] += share * (total[c] / count[c] - near[c])
    for c in range(len(level)):
        steps = np.float32(RATIO_STEPS) * level[c] / mean[c]
        index[c] = np.int32(min(steps, np.float32(255)) if steps > np.float32(0) else np.float32(0))
    seabed, index = out[first:columns], index[first:columns]
    for c in range(len(seabed)):
        seabed[c] = LOG_TABLE[index[c]]


@step
def _clipped(value: int) -> int:
    return min(max(value, np.int8(-STRIPE_CLIP)), np.int8(STRIPE_CLIP))


@step
def _remove_stripes(gain: Gain, ratio: Array, firsts: Array, row: int, columns: int, out: Array) -> None:
    """Subtract the clipped mean over three rows and a long way across track."""
    above, middle, below = ratio[(row - 1) & 3], ratio[row & 3], ratio[(row + 1) & 3]
    width, running, total = len(middle), gain.running[PAD:], 0
    for c in range(width):
        running[c] = _clipped(above[c]) + _clipped(middle[c]) + _clipped(below[c])
    for c in range(width):
        total += running[c]
        running[c] = total
    running[width:] = total
    ahead, behind = running[STRIPE_REACH_COLUMNS:], gain.running[PAD - STRIPE_REACH_COLUMNS - 1 :]
    a, first, b, end = firsts[(row - 1) & MASK], firsts[row & MASK], firsts[(row + 1) & MASK], np.int32(columns)
    for c in range(width):
        low, high = np.int32(c - STRIPE_REACH_COLUMNS), min(np.int32(c + STRIPE_REACH_COLUMNS + 1), end)
        cells = np.int32(3 * high - min(max(low, a), high) - min(max(low, first), high) - min(max(low, b), high))
        stripe = np.rint(np.float32(np.int32(ahead[c] - behind[c])) / np.float32(max(cells, np.int32(1))))
        out[c] = middle[c] - np.int32(stripe) if first <= np.int32(c) < end else 0


@step
def _blur(above: Array, middle: Array, below: Array, sums: Array, out: Array) -> None:
    for c in range(len(middle)):
        sums[c] = above[c] + 2 * middle[c] + below[c]
    for c in range(len(out)):
        out[c] = np.int16(sums[c + PAD - 1] + 2 * sums[c + PAD] + sums[c + PAD + 1] + 8) >> 4


@loops
def level_out(gain: Gain, rows: Rows, start: int, stop: int) -> None:
    """Set `contrast` and `smooth` behind the new rows."""
    columns, width = rows.columns, rows.level.shape[2]
    for side in range(2):
        sums, level, firsts, contrast = gain.sums[side], rows.level[side], rows.first[side], rows.contrast[side]
        for newest in range(start, stop):
            row = newest - RATIO_LAG
            if row % RESUM_ROWS == 0:
                sums[:] = 0
                for other in range(row - GAIN_REACH_ROWS, row + GAIN_REACH_ROWS + 1):
                    _count(sums, level[other & MASK], firsts[other & MASK], columns, 1.0)
            else:
                enters, leaves = (row + GAIN_REACH_ROWS) & MASK, (row - GAIN_REACH_ROWS - 1) & MASK
                _count(sums, level[enters], firsts[enters], columns, 1.0)
                _count(sums, level[leaves], firsts[leaves], columns, -1.0)
            ratio = gain.ratio[side, row & 3]
            ratio[:] = 0
            if firsts[row & MASK] < columns:
                _ratio(gain, sums, level[row & MASK], firsts[row & MASK], columns, ratio)

            row = newest - CONTRAST_LAG
            out = contrast[row & MASK, PAD : PAD + width]
            if firsts[row & MASK] < columns:
                _remove_stripes(gain, gain.ratio[side], firsts, row, columns, out)
            else:
                out[:] = 0

            row = newest - SMOOTH_LAG
            above, middle, below = contrast[(row - 1) & MASK], contrast[row & MASK], contrast[(row + 1) & MASK]
            _blur(above, middle, below, gain.blur, rows.smooth[side, row & MASK, PAD : PAD + width])
            rows.smooth[side, row & MASK, PAD + columns] = 0
