"""Peaks of the foreground, and the rules by which they compete."""

from typing import Any

import numpy as np

from auvdetect.detect.image.rows import (
    GROUP,
    GROUP_MASK,
    MASK,
    PAD,
    PEAK_LAG,
    RING,
    SCORE_LAG,
    Rows,
    assert_held,
    record,
)
from auvdetect.jit import Struct, inline, loops, step
from auvdetect.jit.simd import N, equals, greater, largest, load, lowest_bit, nonzero_bits
from auvdetect.model.recipe import (
    FOREGROUND_STEPS,
    OVERLAP_COLUMNS,
    OVERLAP_REACH_ROWS,
    PEAK_FLOOR,
    PEAK_REACH_COLUMNS,
    PEAK_REACH_ROWS,
    RIDGE_COLUMNS,
    RIDGE_FROM_ROWS,
    RIDGE_REACH_COLUMNS,
    RIDGE_SHARE,
    RIDGE_TO_ROWS,
    RIVAL_REACH_COLUMNS,
    RIVAL_REACH_ROWS,
    SHADOW_COLUMNS,
    SHADOW_ROWS,
)
from auvdetect.model.v1 import HISTORY_ROWS
from auvdetect.records import Array

assert RIDGE_TO_ROWS <= SCORE_LAG - PEAK_LAG
assert_held(SCORE_LAG + RIDGE_TO_ROWS)

FLOOR = int(PEAK_FLOOR * FOREGROUND_STEPS)
# A bit for each column within a peak's reach, and for those of them that are nearer than the peak.
_WINDOW, _NEARER = 2 ** (2 * PEAK_REACH_COLUMNS + 1) - 1, 2**PEAK_REACH_COLUMNS - 1

PEAK = np.dtype([(name, np.int64) for name in ("row", "side", "column", "strength")])
Peak = Any  # one record of PEAK, inside a kernel


class Peaks(Struct):
    """Peaks in order of row. Peak `i` lives at `i % len(table)`."""

    table: Array  # of PEAK
    scores: Array  # NaN for a peak that is no candidate
    made: Array  # the log odds of a made object against a stone; NaN where the model did not say
    counts: Array  # one record: how many peaks were `found`, `scored` and `reported`


def _counts(count: int) -> Array:
    counts = record("found", "scored", "reported", dtype=np.int64)
    counts[0] = count
    return counts


def allocate(columns: int) -> Peaks:
    # Two peaks cannot lie within reach of each other, which bounds their number.
    most = 2 * ((HISTORY_ROWS + RING) // (PEAK_REACH_ROWS + 1) + 1) * (columns // (PEAK_REACH_COLUMNS + 1) + 1)
    size = 1 << most.bit_length()
    return Peaks(np.zeros(size, PEAK), np.zeros(size), np.zeros(size), _counts(0))


@inline
def at(peaks: Peaks, index: int) -> Peak:
    """The record of peak `index`, counted from the start of the segment."""
    return peaks.table[index & (len(peaks.table) - 1)]


@step
def clutter_at(rows: Rows, peak: Peak) -> float:
    """The mean deviation around a peak, in steps of contrast."""
    return rows.clutter[peak.side, (peak.row // GROUP) & GROUP_MASK, 1, peak.column]


@step
def first_from(peaks: Peaks, index: int, row: int) -> int:
    """The first peak at or after `row`, looking back from peak `index`."""
    while index > 0 and at(peaks, index - 1).row >= row:
        index -= 1
    return index


@step
def _is_peak(foreground: Array, row: int, c: int) -> bool:
    """Of equal values, the first in reading order wins."""
    value = foreground[row & MASK, PAD + c]
    for dy in range(-PEAK_REACH_ROWS, PEAK_REACH_ROWS + 1):
        line = load(foreground[(row + dy) & MASK], PAD + c - PEAK_REACH_COLUMNS, N)
        higher, equal = nonzero_bits(greater(line, value) - value), nonzero_bits(equals(line, value))
        if higher & _WINDOW or (dy < 0 and equal & _WINDOW) or (dy == 0 and equal & _NEARER):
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
                for c in range(near, near + 2 * N, N):
                    # Few cells reach the floor and the four beside them too.
                    beside = greater(load(line, c - 1, N), load(line, c + 1, N))
                    beside = greater(greater(beside, FLOOR), greater(load(above, c, N), load(below, c, N)))
                    tops = nonzero_bits(equals(greater(load(line, c, N), beside) - load(line, c, N), 0))
                    while tops:
                        column = c - PAD + lowest_bit(tops)
                        tops &= tops - 1
                        if _is_peak(foreground, row, column):
                            peak = at(peaks, peaks.counts[0].found)
                            peak.row, peak.side, peak.column, peak.strength = row, side, column, line[PAD + column]
                            peaks.counts[0].found += 1


@step
def stronger_rivals(peaks: Peaks, index: int) -> int:
    """How many stronger peaks lie within reach on the same side. Of equal peaks, the earlier is the stronger."""
    peak, count = at(peaks, index), 0
    for i in range(first_from(peaks, index, peak.row - RIVAL_REACH_ROWS), peaks.counts[0].found):
        other = at(peaks, i)
        if other.row > peak.row + RIVAL_REACH_ROWS:
            break
        if other.side == peak.side and abs(other.column - peak.column) <= RIVAL_REACH_COLUMNS:
            count += other.strength > peak.strength or (other.strength == peak.strength and i < index)
    return count


@step
def _is_ridge(foreground: Array, peak: Peak, other: Peak) -> bool:
    """Whether the foreground stays high in every row between two peaks."""
    apart, direction = abs(other.row - peak.row), 1 if other.row > peak.row else -1
    for k in range(1, apart):
        column, top = PAD + peak.column + (other.column - peak.column) * k // apart, 0
        for c in range(column - RIDGE_REACH_COLUMNS, column + RIDGE_REACH_COLUMNS + 1):
            top = max(top, foreground[(peak.row + direction * k) & MASK, c])
        if top < RIDGE_SHARE * peak.strength:
            return False
    return True


@step
def is_other_end(peaks: Peaks, rows: Rows, index: int) -> bool:
    """Whether a ridge of the foreground joins this peak to a stronger one along track, as on a long object."""
    peak = at(peaks, index)
    for i in range(first_from(peaks, index, peak.row - RIDGE_TO_ROWS), peaks.counts[0].found):
        other = at(peaks, i)
        if other.row > peak.row + RIDGE_TO_ROWS:
            break
        stronger = other.strength > peak.strength or (other.strength == peak.strength and i < index)
        in_line = abs(other.row - peak.row) >= RIDGE_FROM_ROWS and abs(other.column - peak.column) <= RIDGE_COLUMNS
        if other.side == peak.side and stronger and in_line and _is_ridge(rows.foreground[peak.side], peak, other):
            return True
    return False


@step
def overlaps(winner: Peak, loser: Peak) -> bool:
    """Whether the second peak is taken to be part of the first one's object or shadow."""
    along, across = abs(loser.row - winner.row), loser.column - winner.column
    if winner.side != loser.side or along > OVERLAP_REACH_ROWS:
        return False
    return abs(across) <= OVERLAP_COLUMNS or (0 < across <= SHADOW_COLUMNS and along <= SHADOW_ROWS)


@step
def is_suppressed(peaks: Peaks, index: int) -> bool:
    """Whether a candidate with a higher score overlaps this one."""
    peak, wrap = at(peaks, index), len(peaks.table) - 1
    own = peaks.scores[index & wrap]
    for i in range(first_from(peaks, index, peak.row - OVERLAP_REACH_ROWS), peaks.counts[0].scored):
        other, score = at(peaks, i), peaks.scores[i & wrap]
        if other.row > peak.row + OVERLAP_REACH_ROWS:
            break
        if (score > own or (score == own and i < index)) and overlaps(other, peak):
            return True
    return False


@loops
def _mark_survivors(peaks: Peaks, out: Array) -> None:
    for i in range(len(out)):
        out[i] = not is_suppressed(peaks, i)


def survivors(table: Array, scores: Array) -> Array:
    """Overlap suppression on candidates that were collected earlier, in order of row, and scored elsewhere.

    table: (N, 4) int, the row, side, column and strength of each. scores: (N,). Gives (N,) bool, true where kept.
    """
    count = len(scores)
    # The table of `Peaks` is a ring, whose length must be a power of two.
    spare = (1 << count.bit_length()) - count
    padded = np.zeros((count + spare, 4), np.int64)
    padded[:count] = np.reshape(table, (-1, 4))
    padded_scores = np.pad(np.asarray(scores, np.float64), (0, spare))
    kept = np.zeros(count, np.bool_)
    _mark_survivors(Peaks(padded.view(PEAK)[:, 0], padded_scores, np.zeros(0), _counts(count)), kept)
    return kept
