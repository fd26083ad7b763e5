"""First ties between two surveys, found from the pattern of their objects however far the navigation has drifted.

Every two nearby candidates may be one object, and would then give an offset between the surveys. True pairs form a
chain along two passes in which the offset changes slowly; chance pairs do not. Each pair gets the likelihood ratio,
against chance, of all the chains through it, by the forward-backward algorithm.
"""

import math

import numpy as np
from scipy.spatial import KDTree

from auvdetect.detect.passes import PASS_S
from auvdetect.jit import kernel, step
from auvdetect.records import Array

# The strongest few candidates of each stretch of track are the ones that another survey sees again.
ANCHORS, ANCHOR_S = 3, 4.0
# The wider search is for surveys that the first leaves with few ties, as a wrong datum or layback would.
SEARCH_M = (20.0, 80.0)
FEW_TIES = 0.05
# What each second of each track adds to the variance of the offset, on each axis.
DRIFT_M2_A_SECOND = 0.15
LINK_S = 90.0
LINK_ANCHORS = 24
# The chance that an anchor over or under the threshold is an anchor of a given pass of the other survey.
REPEAT_STRONG, REPEAT_WEAK = 0.5, 0.2
DENSITY_S = 120.0
# A chain may start at any anchor, so it must beat chance by this much for each of them.
LEAST_ODDS = 30.0

_PAIR = np.dtype(
    [("anchor", "i8"), ("offset", "c16")]
    + [(name, "f8") for name in ("first_s", "second_s", "variance", "evidence", "passed", "skip")]
)


def first_ties(rows: Array) -> Array:
    """Pairs of rows, the first of survey 0 and the second of a baseline, that are very likely one object."""
    anchors = _anchors(rows)
    ours, theirs = anchors[rows["survey"][anchors] == 0], anchors[rows["survey"][anchors] > 0]
    if not (len(ours) and len(theirs)):
        return np.zeros((0, 2), int)
    stated_m = math.hypot(*(np.median(rows["radius_m"][side]) for side in (ours, theirs)))
    reach_m = float(np.clip(1.5 * stated_m, *SEARCH_M))
    ties = _ties_within(rows, ours, theirs, reach_m)
    if len(ties) < FEW_TIES * min(len(ours), len(theirs)) and reach_m < SEARCH_M[1]:
        return max(ties, _ties_within(rows, ours, theirs, SEARCH_M[1]), key=len)
    return ties


def _ties_within(rows: Array, ours: Array, theirs: Array, reach_m: float) -> Array:
    i, j = neighbours(rows["place"][ours], rows["place"][theirs], reach_m).T
    a, b = rows[ours[i]], rows[theirs[j]]
    repeat = np.where(rows["margin"][ours] >= 0, REPEAT_STRONG, REPEAT_WEAK)
    skips = np.log1p(-repeat)
    pairs = np.zeros(len(i), _PAIR)
    pairs["anchor"], pairs["offset"] = i, b["place"] - a["place"]
    pairs["first_s"], pairs["second_s"] = a["clock_s"], b["clock_s"]
    pairs["variance"] = a["own_m"] ** 2 + b["own_m"] ** 2
    pairs["passed"], pairs["skip"] = np.cumsum(skips)[i], skips[i]
    # A strong candidate pairs with a strong one by chance more rarely than with just any.
    strong, every = (_density(rows[theirs], level)[j] for level in (0.0, -math.inf))
    ratio = np.where(a["margin"] >= 0, 0.7 * (b["margin"] >= 0) / strong + 0.3 / every, 1 / every)
    pairs["evidence"] = np.log(repeat[i] * ratio)
    start_m2 = (0.3 * reach_m) ** 2
    start = -(abs(pairs["offset"]) ** 2) / (2 * start_m2) - math.log(math.tau * start_m2)
    backward = pairs[::-1].copy()
    backward["anchor"], backward["passed"] = -backward["anchor"], backward["skip"] - backward["passed"]
    odds = start + pairs["evidence"] + _chains(pairs, start) + _chains(backward, start[::-1].copy())[::-1]
    ties = np.column_stack([ours[i], theirs[j]])
    # Beside a true chain, even a wrong pair borrows good odds. They fall short of the chain's own, though.
    best = _best_nearby(pairs, odds)
    likely = np.flatnonzero((odds >= math.log(LEAST_ODDS * len(ours))) & (odds >= best - 1))
    return one_to_one(rows, ties[likely], -odds[likely])


def neighbours(first: Array, second: Array, reach_m: float) -> Array:
    """The indices of all pairs of places within reach, in order of the first."""
    trees = [KDTree(np.column_stack([places.real, places.imag])) for places in (first, second)]
    found = trees[0].sparse_distance_matrix(trees[1], reach_m, output_type="ndarray")
    return np.column_stack([found["i"], found["j"]])[np.lexsort((found["j"], found["i"]))].astype(int)


def one_to_one(rows: Array, pairs: Array, costs: Array) -> Array:
    """The cheapest pairs that leave each sighting with at most one partner on any one pass."""
    clock_s, partners, kept = rows["clock_s"].tolist(), dict[int, list[float]](), []
    for a, b in pairs[np.argsort(costs, kind="stable")].tolist():
        ends = (partners.setdefault(a, []), clock_s[b]), (partners.setdefault(b, []), clock_s[a])
        if not any(abs(known - moment) <= PASS_S for moments, moment in ends for known in moments):
            kept.append((a, b))
            for moments, moment in ends:
                moments.append(moment)
    return np.array(kept, int).reshape(-1, 2)


def _anchors(rows: Array) -> Array:
    stretch = rows["clock_s"] // ANCHOR_S
    order = np.lexsort((-rows["margin"], stretch))
    place_in_stretch = np.arange(len(rows)) - np.searchsorted(stretch[order], stretch[order])
    # A list with no times is all one stretch, and none of it is to be lost.
    return np.sort(order[(place_in_stretch < ANCHORS) | np.isnan(rows["ping"][order])])


def _density(rows: Array, level: float) -> Array:
    """At each row, how many of this level one pass has on a square metre."""
    points = np.column_stack([rows["place"].real, rows["place"].imag, rows["clock_s"] * 60 / DENSITY_S])
    chosen = rows["margin"] >= level
    tree = KDTree(points[chosen])
    # A swath fills about 6,000 m² of a ball of 60 m. Rocks come in patches, which only a smaller ball shows.
    wide, close = (tree.query_ball_point(points, radius_m, return_length=True) - chosen for radius_m in (60.0, 12.0))
    return np.maximum((wide + 2) / 6000.0, close / 350.0)


@step
def _in_step(first_s: float, second_s: float) -> bool:
    """Whether two pairs can be of the same two passes, by the time between them on each track."""
    return second_s <= 2 * first_s + 10


@kernel
def _chains(pairs: Array, start: Array) -> Array:
    """For each pair, the log of what the chains that lead up to it multiply its odds by."""
    gain = np.zeros(len(pairs))
    for k in range(len(pairs)):
        this = pairs[k]
        for j in range(k - 1, -1, -1):
            last = pairs[j]
            first_s, second_s = abs(this.first_s - last.first_s), abs(this.second_s - last.second_s)
            if first_s > LINK_S or this.anchor - last.anchor > LINK_ANCHORS:
                break
            if last.anchor == this.anchor or not _in_step(first_s, second_s):
                continue
            variance = this.variance + last.variance + DRIFT_M2_A_SECOND * (first_s + second_s)
            step = this.offset - last.offset
            misfit = (step.real**2 + step.imag**2) / (2 * variance)
            if misfit < 8:
                skipped = this.passed - this.skip - last.passed
                link = skipped - misfit - math.log(2 * math.pi * variance)
                gain[k] = np.logaddexp(gain[k], gain[j] + start[j] + last.evidence + link - start[k])
    return gain


@kernel
def _best_nearby(pairs: Array, odds: Array) -> Array:
    """The best odds among the pairs that each could be linked to."""
    best = odds.copy()
    for k in range(len(pairs)):
        for j in range(k - 1, -1, -1):
            first_s = pairs[k].first_s - pairs[j].first_s
            if first_s > LINK_S or pairs[k].anchor - pairs[j].anchor > LINK_ANCHORS:
                break
            if _in_step(first_s, abs(pairs[k].second_s - pairs[j].second_s)):
                best[k], best[j] = max(best[k], odds[j]), max(best[j], odds[k])
    return best
