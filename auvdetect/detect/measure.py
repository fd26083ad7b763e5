"""An object's centre, size and shadow, from the regions of highlight and shadow around its peak."""

import math

import numpy as np

from auvdetect.detect.features import clutter_at
from auvdetect.detect.peaks import COLUMN, ROW, SIDE
from auvdetect.detect.rows import MASK, PAD, Array, Rows
from auvdetect.jit import kernel
from auvdetect.recipe import CONTRAST_STEPS

REACH_ROWS = 20
NEAR_COLUMNS = 24
FAR_COLUMNS = 160
# The centre is never taken to be farther than this from the peak.
MAX_SHIFT = 10
HIGHLIGHT, SHADOW = 1, 2

CHIP_ROWS, CHIP_COLUMNS, CHIP_NEAR_COLUMNS = 41, 64, 24
_GREYS = np.minimum(100.0 * np.exp(0.8 * np.arange(-128, 128) / CONTRAST_STEPS), 255).astype(np.uint8)


@kernel
def _grow(window: Array, labels: Array, label: int, near: int, far: int, least: float) -> None:
    """Label the region around the most extreme cell in the columns from `near` to `far` beside the peak."""
    sign, top, y, x = 1 if label == HIGHLIGHT else -1, 0, 0, 0
    for row in range(REACH_ROWS - 3, REACH_ROWS + 4):
        for column in range(NEAR_COLUMNS + near, NEAR_COLUMNS + far + 1):
            if sign * window[row, column] > top:
                top, y, x = sign * window[row, column], row, column
    limit = max(least, 0.45 * top)
    if top <= limit:
        return
    queue, count, done = np.empty((window.size, 2), np.int16), 1, 0
    queue[0, 0], queue[0, 1], labels[y, x] = y, x, label
    while done < count:
        y, x = queue[done, 0], queue[done, 1]
        done += 1
        for row in range(max(y - 1, 0), min(y + 2, window.shape[0])):
            for column in range(max(x - 1, 0), min(x + 2, window.shape[1])):
                touches = label == HIGHLIGHT or row == y or column == x
                if touches and labels[row, column] == 0 and sign * window[row, column] > limit:
                    queue[count, 0], queue[count, 1], labels[row, column] = row, column, label
                    count += 1


@kernel
def _shadow(labels: Array, last: int) -> tuple[float, float]:
    """Where the shadow starts and ends, over its longest rows. NaN if there is none or the swath's edge cuts it."""
    lengths, ends = np.zeros(len(labels)), np.zeros(len(labels))
    for y in range(len(labels)):
        for x in range(labels.shape[1]):
            if labels[y, x] == SHADOW:
                lengths[y], ends[y] = lengths[y] + 1, x + 1
    longest, length, end, count = 0.0, 0.0, 0.0, 0
    for y in range(len(labels)):
        longest = max(longest, lengths[y])
    for y in range(len(labels)):
        if lengths[y] >= max(0.7 * longest, 1.0):
            if ends[y] >= last:
                return math.nan, math.nan
            length, end, count = length + lengths[y], end + ends[y], count + 1
    return ((end - length) / count, end / count) if count else (math.nan, math.nan)


@kernel
def _footprint(labels: Array, stretch: float) -> tuple[float, float, float, float]:
    """Centre, length and width of the highlight together with the shadow's near edge, by their moments."""
    n = sy = sx = syy = sxx = sxy = 0.0
    for y in range(len(labels)):
        edge = 2
        for x in range(2 * NEAR_COLUMNS):
            if labels[y, x] == HIGHLIGHT or (labels[y, x] == SHADOW and edge > 0):
                edge -= labels[y, x] == SHADOW
                n, sy, sx, syy, sxx, sxy = n + 1, sy + y, sx + x, syy + y * y, sxx + x * x, sxy + x * y
    if n == 0:
        return float(REACH_ROWS), float(NEAR_COLUMNS), math.nan, math.nan
    y, x = sy / n, sx / n
    along, across = syy / n - y * y + 1 / 12, (sxx / n - x * x + 1 / 12) * stretch**2
    half = math.hypot((along - across) / 2, (sxy / n - x * y) * stretch)
    mean = (along + across) / 2
    return y, x, math.sqrt(12 * (mean + half)), math.sqrt(12 * max(mean - half, 1 / 12))


@kernel
def measure(rows: Rows, peak: Array, slant: bool) -> tuple[int, float, float, float, float, float]:
    """Row and column of the centre; length and width on the ground; the shadow's start and end. All in cells."""
    side, row, origin = peak[SIDE], peak[ROW], peak[COLUMN] - NEAR_COLUMNS
    width = min(NEAR_COLUMNS + FAR_COLUMNS, rows.columns - origin)
    window = np.zeros((2 * REACH_ROWS + 1, NEAR_COLUMNS + FAR_COLUMNS), np.int8)
    for y in range(len(window)):
        line, out = rows.smooth[side, (row - REACH_ROWS + y) & MASK, PAD + origin :], window[y]
        for x in range(width):
            out[x] = line[x]
    labels, clutter = np.zeros(window.shape, np.uint8), clutter_at(rows, peak)
    _grow(window, labels, np.int64(HIGHLIGHT), np.int64(-6), np.int64(2), 1.5 * clutter)
    _grow(window, labels, np.int64(SHADOW), np.int64(-1), np.int64(9), 1.3 * clutter)

    sine = rows.altitude[row & MASK] / (peak[COLUMN] + 0.5)
    stretch = 1.0 / math.sqrt(max(1.0 - sine * sine, 0.25)) if slant and sine > 0.0 else 1.0
    y, x, length, breadth = _footprint(labels, stretch)
    centre = row + min(max(round(y) - REACH_ROWS, -MAX_SHIFT), MAX_SHIFT)
    column = peak[COLUMN] + min(max(x - NEAR_COLUMNS, -MAX_SHIFT), MAX_SHIFT)
    if column < rows.first[side, centre & MASK]:
        centre, column = row, float(peak[COLUMN])
    start, end = _shadow(labels, width - 1)
    return centre, column + 0.5, length, breadth, origin + start, origin + end


@kernel
def chip(rows: Rows, side: int, row: int, column: int) -> Array:
    """Grey levels around a cell; black off the seabed."""
    out = np.zeros((CHIP_ROWS, CHIP_COLUMNS), np.uint8)
    near = column - CHIP_NEAR_COLUMNS
    for y in range(CHIP_ROWS):
        r = (row - CHIP_ROWS // 2 + y) & MASK
        for c in range(max(near, rows.first[side, r]), min(near + CHIP_COLUMNS, rows.columns)):
            out[y, c - near] = _GREYS[rows.contrast[side, r, PAD + c] + 128]
    return out
