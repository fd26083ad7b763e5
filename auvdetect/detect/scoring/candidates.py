"""Score the peaks that are due, and pass on those that survive overlap suppression."""

import math
from typing import NamedTuple

import numpy as np

from auvdetect.detect.image import peaks as peak_table
from auvdetect.detect.image.foreground import SCALE
from auvdetect.detect.image.peaks import COLUMN, FOUND, REPORTED, ROW, SCORED, SIDE, STRENGTH, Peaks, at
from auvdetect.detect.image.rows import CROWDED, GROUP, GROUP_MASK, MASK, REPORT_LAG, SCORE_LAG, TILE, Array, Rows
from auvdetect.detect.scoring import features, network
from auvdetect.detect.scoring.network import Perceptron, Shapes
from auvdetect.jit import loops, step
from auvdetect.model.v1 import FEATURES, RIVALS

# A peak this strong could well be an object. If it is crowded out, its seabed was not searched.
STRONG = int(6.5 * SCALE)


class Scorer(NamedTuple):
    shapes: Shapes
    perceptron: Perceptron
    sonar: Array  # the full scale of a sample, and 1 for slant range
    features: Array


def allocate(shapes: Shapes, perceptron: Perceptron, full_scale: float, slant: bool) -> Scorer:
    return Scorer(shapes, perceptron, np.array([full_scale, float(slant)]), np.zeros(len(FEATURES), np.float32))


@step
def _inside_stronger(peaks: Peaks, index: int) -> bool:
    peak = at(peaks, index)
    for i in range(peak_table.first_from(peaks, index, peak[ROW] - 16), peaks.counts[FOUND]):
        other = at(peaks, i)
        if other[ROW] > peak[ROW] + 16:
            break
        if other[STRENGTH] > peak[STRENGTH] and peak_table.overlaps(other, peak):
            return True
    return False


@loops
def score_due(scorer: Scorer, peaks: Peaks, rows: Rows, floors: Array, stop: int, singly: bool) -> int:
    """Score the peaks behind row `stop`; gives -1 when none is left.

    With `singly`, stop after each candidate and give its index, its features still in `scorer.features`.
    """
    while peaks.counts[SCORED] < peaks.counts[FOUND] and at(peaks, peaks.counts[SCORED])[ROW] < stop - SCORE_LAG:
        index = peaks.counts[SCORED]
        peak, slot = at(peaks, index), index & (len(peaks.table) - 1)
        peaks.counts[SCORED] += 1
        if peak_table.stronger_rivals(peaks, index) >= RIVALS:
            peaks.scores[slot] = math.nan
            if peak[STRENGTH] >= STRONG and not _inside_stronger(peaks, index):
                rows.hidden[peak[SIDE], (peak[ROW] // GROUP) & GROUP_MASK, peak[COLUMN] // TILE] |= CROWDED
            continue
        features.describe(rows, peaks, index, scorer.shapes, scorer.sonar, floors[peak[ROW] & MASK], scorer.features)
        # Rounded as it will be printed, so that a printed score serves as a threshold.
        peaks.scores[slot] = np.rint(network.score(scorer.perceptron, scorer.features) * 1e6) / 1e6
        if singly:
            return slot
    return -1


@loops
def next_report(peaks: Peaks, stop: int, threshold: float) -> int:
    """The next candidate behind row `stop` that reaches the threshold and is not suppressed; -1 if there is none."""
    while peaks.counts[REPORTED] < peaks.counts[SCORED] and at(peaks, peaks.counts[REPORTED])[ROW] < stop - REPORT_LAG:
        index = peaks.counts[REPORTED]
        slot = index & (len(peaks.table) - 1)
        peaks.counts[REPORTED] += 1
        if peaks.scores[slot] >= threshold and not peak_table.is_suppressed(peaks, index):
            return slot
    return -1
