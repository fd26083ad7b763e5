"""Peaks of the foreground, and the rules by which they compete."""

from typing import NamedTuple

import numpy as np

from auvdetect.detect.image.foreground import SCALE
from auvdetect.detect.image.rows import MASK, PAD, PEAK_LAG, RING, Array, Rows
from auvdetect.jit import inline, loops, step
from auvdetect.jit.simd import N, greater, largest, load
from auvdetect.model.v1 import (
    OVERLAP_REACH_ROWS,
    PEAK_FLOOR,
    PEAK_REACH_COLUMNS,
    PEAK_REACH_ROWS,
    RIVAL_REACH_COLUMNS,
    RIVAL_REACH_ROWS,
)

FLOOR = int(PEAK_FLOOR * SCALE)
HISTORY_ROWS = 400
# One object raises peaks this far apart across track, and farther along its shadow.
OVERLAP_COLUMNS = 16
SHADOW_COLUMNS = 32
SHADOW_ROWS = 6

ROW, SIDE, COLUMN, STRENGTH = range(4)
FOUND, SCORED, REPORTED = range(3)


class Peaks(NamedTuple):
    """Peaks in order of row. Peak `i` lives at `i % len(table)`."""

    table: Array  # ROW, SIDE, COLUMN, STRENGTH
    scores: Array  # NaN for a peak that is no candidate
    counts: Array  # FOUND, SCORED, REPORTED


def allocate(columns: int) -> Peaks:
    # Two peaks cannot lie within reach of each other, which bounds their number.
    most = 2 * ((HISTORY_ROWS + RING) // (PEAK_REACH_ROWS + 1) + 1) * (columns // (PEAK_REACH_COLUMNS + 1) + 1)
    size = 1 << most.bit_length()
    return Peaks(np.zeros((size, 4), np.int64), np.zeros(size), np.zeros(3, np.int64))


@inline
def at(peaks: Peaks, index: int) -> Array:
    return peaks.table[index & (len(peaks.table) - 1)]


@step
def first_from(peaks: Peaks, index: int, row: int) -> int:
    """The first peak at or after `row`, looking back from peak `index`."""
    while index > 0 and at(peaks, index - 1)[ROW] >= row:
        index -= 1
    return index


@step
def _is_peak(foreground: Array, row: int, c: int) -> bool:
    """Of equal values, the first in reading order wins."""
    value = foreground[row & MASK, PAD + c]
    for dy in range(-PEAK_REACH_ROWS, PEAK_REACH_ROWS + 1):
        line = foreground[(row + dy) & MASK, PAD + c - PEAK_REACH_COLUMNS :]
        for k in range(2 * PEAK_REACH_COLUMNS + 1):
            if line[k] > value or (line[k] == value and (dy < 0 or (dy == 0 and k < PEAK_REACH_COLUMNS))):
                return False
    return True


@loops
def find(peaks: Peaks, rows: Rows, start: int, stop: int) -> None:
    """Append the local maxima of the foreground behind the new rows."""
    for row in range(max(start - PEAK_LAG, 0), stop - PEAK_LAG):
        for side in range(2):
            foreground = rows.foreground[side]
            line, above, below = foreground[row & MASK], foreground[(row - 1) & MASK], foreground[(row + 1) & MASK]
            for near in range(PAD, len(line) - PAD, 2 * N):
                if largest(greater(load(line, near, N), load(line, near + N, N))) < FLOOR:
                    continue
                for c in range(near, near + 2 * N):
                    if line[c] >= max(FLOOR, above[c], below[c]) and _is_peak(foreground, row, c - PAD):
                        peak = at(peaks, peaks.counts[FOUND])
                        peak[ROW], peak[SIDE], peak[COLUMN], peak[STRENGTH] = row, side, c - PAD, line[c]
                        peaks.counts[FOUND] += 1


@step
def stronger_rivals(peaks: Peaks, index: int) -> int:
    peak, count = at(peaks, index), 0
    for i in range(first_from(peaks, index, peak[ROW] - RIVAL_REACH_ROWS), peaks.counts[FOUND]):
        other = at(peaks, i)
        if other[ROW] > peak[ROW] + RIVAL_REACH_ROWS:
            break
        if other[SIDE] == peak[SIDE] and abs(other[COLUMN] - peak[COLUMN]) <= RIVAL_REACH_COLUMNS:
            count += other[STRENGTH] > peak[STRENGTH] or (other[STRENGTH] == peak[STRENGTH] and i < index)
    return count


@step
def overlaps(winner: Array, loser: Array) -> bool:
    """Whether the second peak is taken to be part of the first one's object or shadow."""
    along, across = abs(loser[ROW] - winner[ROW]), loser[COLUMN] - winner[COLUMN]
    if winner[SIDE] != loser[SIDE] or along > OVERLAP_REACH_ROWS:
        return False
    return abs(across) <= OVERLAP_COLUMNS or (0 < across <= SHADOW_COLUMNS and along <= SHADOW_ROWS)


@step
def is_suppressed(peaks: Peaks, index: int) -> bool:
    """Whether a candidate with a higher score overlaps this one."""
    peak, wrap = at(peaks, index), len(peaks.table) - 1
    own = peaks.scores[index & wrap]
    for i in range(first_from(peaks, index, peak[ROW] - OVERLAP_REACH_ROWS), peaks.counts[SCORED]):
        other, score = at(peaks, i), peaks.scores[i & wrap]
        if other[ROW] > peak[ROW] + OVERLAP_REACH_ROWS:
            break
        if (score > own or (score == own and i < index)) and overlaps(other, peak):
            return True
    return False


@loops
def _mark_survivors(peaks: Peaks, out: Array) -> None:
    for i in range(len(out)):
        out[i] = not is_suppressed(peaks, i)


def survivors(table: Array, scores: Array) -> Array:
    """Overlap suppression on candidates that were collected earlier, in order of row, and scored elsewhere."""
    count = len(scores)
    spare = (1 << count.bit_length()) - count
    padded = np.pad(np.asarray(table, np.int64).reshape(-1, 4), ((0, spare), (0, 0)))
    out = np.zeros(count, np.bool_)
    _mark_survivors(Peaks(padded, np.pad(np.asarray(scores, np.float64), (0, spare)), np.full(3, count)), out)
    return out
