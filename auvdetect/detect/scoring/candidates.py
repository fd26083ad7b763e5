"""Score the peaks that are due, and pass on those that survive overlap suppression."""

import math

import numpy as np

from auvdetect.detect.image import peaks as peak_table
from auvdetect.detect.image.peaks import Peaks, at
from auvdetect.detect.image.rows import CROWDED, GROUP, GROUP_MASK, MASK, REPORT_LAG, SCORE_LAG, TILE, Rows
from auvdetect.detect.scoring import features, mlp
from auvdetect.detect.scoring.cnn import PackedCNN
from auvdetect.detect.scoring.features import Features, Sampling
from auvdetect.detect.scoring.mlp import PackedMLP
from auvdetect.jit import Struct, loops, step
from auvdetect.model import recipe, v1
from auvdetect.records import Array

# A peak this strong could well be an object. If it is crowded out, its seabed was not searched.
STRONG = int(6.5 * recipe.FOREGROUND_STEPS)


class Scorer(Struct):
    cnn: PackedCNN
    mlp: PackedMLP
    sampling: Sampling
    features: Features


@step
def _inside_stronger(peaks: Peaks, index: int) -> bool:
    """Whether this peak is taken to be part of a stronger one's object or shadow."""
    peak = at(peaks, index)
    for i in range(peak_table.first_from(peaks, index, peak.row - 16), peaks.counts[0].found):
        other = at(peaks, i)
        if other.row > peak.row + 16:
            break
        if other.strength > peak.strength and peak_table.overlaps(other, peak):
            return True
    return False


@step
def _score(scorer: Scorer, peaks: Peaks, rows: Rows, index: int, floor: float, every_feature: bool) -> float:
    """The model's score for a peak, or the gate's if that spares it the CNN. Sets its `made` too."""
    net, described, peak = scorer.mlp, scorer.features, at(peaks, index)
    slot = index & (len(peaks.table) - 1)
    peaks.made[slot] = math.nan
    features.describe(rows, peaks, index, net.version, scorer.sampling, described)
    if every_feature or net.reads_grey:
        features.grey_histogram(rows, peak, floor, scorer.sampling.full_scale, described)
    if len(net.networks) > mlp.GATE:
        first = mlp.score(net, np.int64(mlp.GATE), described.computed)
        if first < net.gate_level:
            return first
    if len(scorer.cnn.layers):
        features.classify(rows, peak, net.version, scorer.sampling.slant, scorer.cnn, described)
        if net.version >= 3:
            peaks.made[slot] = features.made_odds(described)
    return mlp.score(net, np.int64(mlp.FINAL), described.computed)


@loops
def score_due(scorer: Scorer, peaks: Peaks, rows: Rows, floors: Array, stop: int, singly: bool) -> int:
    """Score the peaks behind row `stop`; gives -1 when none is left.

    With `singly`, stop after each candidate and give its index, its features still in `scorer.features`.
    """
    while peaks.counts[0].scored < peaks.counts[0].found and at(peaks, peaks.counts[0].scored).row < stop - SCORE_LAG:
        index = peaks.counts[0].scored
        peak, slot = at(peaks, index), index & (len(peaks.table) - 1)
        peaks.counts[0].scored += 1
        most_rivals = v1.RIVALS if scorer.mlp.version == 1 else recipe.RIVALS
        if peak_table.stronger_rivals(peaks, index) >= most_rivals:
            peaks.scores[slot] = math.nan
            if peak.strength >= STRONG and not _inside_stronger(peaks, index):
                rows.hidden[peak.side, (peak.row // GROUP) & GROUP_MASK, peak.column // TILE] |= CROWDED
            continue
        if scorer.mlp.version > 1 and peak_table.is_other_end(peaks, rows, index):
            peaks.scores[slot] = math.nan
            continue
        # Rounded as it will be printed, so that a printed score serves as a threshold.
        peaks.scores[slot] = np.rint(_score(scorer, peaks, rows, index, floors[peak.row & MASK], singly) * 1e6) / 1e6
        if singly:
            features.publish(scorer.features)
            return slot
    return -1


@loops
def next_report(peaks: Peaks, stop: int, threshold: float) -> int:
    """The next candidate behind row `stop` that reaches the threshold and is not suppressed; -1 if there is none."""
    while (
        peaks.counts[0].reported < peaks.counts[0].scored
        and at(peaks, peaks.counts[0].reported).row < stop - REPORT_LAG
    ):
        index = peaks.counts[0].reported
        slot = index & (len(peaks.table) - 1)
        peaks.counts[0].reported += 1
        if peaks.scores[slot] >= threshold and not peak_table.is_suppressed(peaks, index):
            return slot
    return -1
