"""The first correspondences between surveys, found from the pattern of their objects however far they have drifted.

A correspondence is a pair of observations, one of the current survey and one of a baseline, that are of one object.

1. Choose landmarks: the strongest few observations of each stretch of track.
2. Pair every two landmarks that lie close. Each such hypothesis implies an offset between the surveys.
3. True hypotheses form a chain along two passes, in which the offset changes slowly; chance ones do not. So give each
   the likelihood ratio, against chance, of all the chains through it, by the forward-backward algorithm.
4. Keep those with high odds.
"""

import math

import numpy as np
from scipy.spatial import KDTree

from auvdetect.jit import kernel, step
from auvdetect.records import Array
from auvdetect.survey.changes.observations import Observations
from auvdetect.survey.changes.pairs import as_points, assign_greedily, pairs_within

# The strongest few observations of each stretch of track are the ones that another survey sees again.
LANDMARKS_PER_STRETCH = 3
STRETCH_S = 4.0

# The widest search is also tried if the first matches under this share of the landmarks, as after a wrong datum.
MIN_SEARCH_M, MAX_SEARCH_M = 20.0, 80.0
MIN_MATCHED_SHARE = 0.05
# The prior on the offset at the start of a chain: its standard deviation, as a share of the search radius.
PRIOR_SIGMA_SHARE = 0.3

# What each second along either track adds to the variance of the offset, on each axis.
DRIFT_VARIANCE_M2_PER_S = 0.15
# One link of a chain spans no more than this, and changes the offset by under 4 standard deviations.
MAX_LINK_S = 90.0
MAX_LINK_LANDMARKS = 24
MAX_LINK_SIGMAS = 4.0

# The chance that a landmark over, or under, the threshold is also a landmark of a given pass of the other survey.
REDETECTION_STRONG, REDETECTION_WEAK = 0.5, 0.2
# The chance that a strong landmark's partner is drawn from the strong ones, and not from all.
STRONG_PARTNER_SHARE = 0.7
# A chain may start at any landmark, so it must beat chance by these odds for each of them.
MIN_ODDS_PER_LANDMARK = 30.0

# Clutter is counted in a ball of east, north and time. Time is scaled so that the ball holds only one pass.
CLUTTER_M_PER_S = 0.5
# A ball's radius, and the area of swath in it. Rocks come in patches, which only the smaller ball shows.
WIDE_BALL_M, WIDE_BALL_M2 = 60.0, 6000.0
SMALL_BALL_M, SMALL_BALL_M2 = 12.0, 350.0

# The hypothesis that a landmark of the current survey and one of a baseline are the same object.
HYPOTHESIS = np.dtype(
    [
        ("landmark", "i8"),  # The current survey's landmark, counted along its track.
        ("offset", "c16"),  # From its place to the baseline's, east + i north in metres.
        ("variance_m2", "f8"),  # Of that offset, on each axis.
        ("current_s", "f8"),  # The two landmarks' times on the common clock.
        ("baseline_s", "f8"),
        ("log_prior", "f8"),  # Log density of the offset, if a chain starts here.
        ("log_evidence", "f8"),  # Log of the chance of seeing the landmark again, over the density of clutter.
        ("log_miss", "f8"),  # Log of the chance that the baseline missed the landmark.
        ("log_miss_total", "f8"),  # The sum of `log_miss` over all the landmarks up to and with this one.
    ]
)


def initial_correspondences(observations: Observations) -> Array:
    """(P, 2) rows, of the current survey and of a baseline, that are very likely one object."""
    landmarks = _landmarks(observations)
    is_current = observations.is_current[landmarks]
    current, baseline = landmarks[is_current], landmarks[~is_current]
    if len(current) == 0 or len(baseline) == 0:
        return np.zeros((0, 2), int)

    stated_m = math.hypot(np.median(observations.radius_m[current]), np.median(observations.radius_m[baseline]))
    search_m = float(np.clip(1.5 * stated_m, MIN_SEARCH_M, MAX_SEARCH_M))
    found = _match_landmarks(observations, current, baseline, search_m)
    if len(found) >= MIN_MATCHED_SHARE * min(len(current), len(baseline)) or search_m == MAX_SEARCH_M:
        return found
    found_wider = _match_landmarks(observations, current, baseline, MAX_SEARCH_M)
    return found_wider if len(found_wider) > len(found) else found


def _landmarks(observations: Observations) -> Array:
    """The rows of the strongest observations in each stretch of track, in rising order."""
    stretch = observations.clock_s // STRETCH_S
    order = np.lexsort((-observations.score_margin, stretch))
    rank_in_stretch = np.arange(len(order)) - np.searchsorted(stretch[order], stretch[order])
    # A list with no times is all one stretch, so every contact of a list is kept.
    is_listed = np.isnan(observations.ping[order])
    return np.sort(order[(rank_in_stretch < LANDMARKS_PER_STRETCH) | is_listed])


def _match_landmarks(observations: Observations, current: Array, baseline: Array, search_m: float) -> Array:
    """(P, 2) correspondences between the rows `current` and `baseline`, with offsets of up to `search_m`."""
    pairs, hypotheses = _hypotheses(observations, current, baseline, search_m)
    forward = _log_chain_gain(hypotheses)
    backward = _log_chain_gain(_reversed(hypotheses))[::-1]
    log_odds = hypotheses["log_prior"] + hypotheses["log_evidence"] + forward + backward

    beats_chance = log_odds >= math.log(MIN_ODDS_PER_LANDMARK * len(current))
    # Beside a true chain, even a wrong hypothesis borrows good odds. They fall short of the chain's own, though.
    near_best = log_odds >= _best_linkable(hypotheses, log_odds) - 1
    likely = beats_chance & near_best
    return assign_greedily(observations, pairs[likely], -log_odds[likely])


def _hypotheses(observations: Observations, current: Array, baseline: Array, search_m: float) -> tuple[Array, Array]:
    """Every pair of landmarks within `search_m`, in the current track's order: (H, 2) rows, and (H,) HYPOTHESIS."""
    in_current, in_baseline = pairs_within(observations.place[current], observations.place[baseline], search_m).T
    first, second = current[in_current], baseline[in_baseline]
    is_strong = observations.is_strong

    # By chance, a strong landmark meets a strong one more rarely than it meets just any.
    strong_per_m2 = _clutter_per_m2(observations, baseline, is_strong[baseline])[in_baseline]
    any_per_m2 = _clutter_per_m2(observations, baseline, np.ones(len(baseline), bool))[in_baseline]
    if_strong_m2 = STRONG_PARTNER_SHARE * is_strong[second] / strong_per_m2 + (1 - STRONG_PARTNER_SHARE) / any_per_m2
    rarity_m2 = np.where(is_strong[first], if_strong_m2, 1 / any_per_m2)

    redetection = np.where(is_strong[current], REDETECTION_STRONG, REDETECTION_WEAK)
    log_miss = np.log1p(-redetection)
    offset = observations.place[second] - observations.place[first]
    prior_variance_m2 = (PRIOR_SIGMA_SHARE * search_m) ** 2

    hypotheses = np.zeros(len(first), HYPOTHESIS)
    hypotheses["landmark"] = in_current
    hypotheses["offset"] = offset
    hypotheses["variance_m2"] = observations.sigma_m[first] ** 2 + observations.sigma_m[second] ** 2
    hypotheses["current_s"] = observations.clock_s[first]
    hypotheses["baseline_s"] = observations.clock_s[second]
    hypotheses["log_prior"] = -(abs(offset) ** 2) / (2 * prior_variance_m2) - math.log(math.tau * prior_variance_m2)
    hypotheses["log_evidence"] = np.log(redetection[in_current] * rarity_m2)
    hypotheses["log_miss"] = log_miss[in_current]
    hypotheses["log_miss_total"] = np.cumsum(log_miss)[in_current]
    return np.column_stack([first, second]), hypotheses


def _clutter_per_m2(observations: Observations, rows: Array, is_counted: Array) -> Array:
    """(N,) around each of `rows`, the density on its own pass of the other rows for which `is_counted` holds."""
    points = np.column_stack([as_points(observations.place[rows]), observations.clock_s[rows] * CLUTTER_M_PER_S])
    tree = KDTree(points[is_counted])
    in_wide_ball = tree.query_ball_point(points, WIDE_BALL_M, return_length=True) - is_counted
    in_small_ball = tree.query_ball_point(points, SMALL_BALL_M, return_length=True) - is_counted
    # Two are added, so that a bare seabed never has a density of zero.
    return np.maximum((in_wide_ball + 2) / WIDE_BALL_M2, in_small_ball / SMALL_BALL_M2)


def _reversed(hypotheses: Array) -> Array:
    """The hypotheses as if the track were run from its end, so that the forward recursion gives the backward one."""
    backward = hypotheses[::-1].copy()
    backward["landmark"] = -backward["landmark"]
    backward["log_miss_total"] = backward["log_miss"] - backward["log_miss_total"]
    return backward


@step
def _of_same_passes(current_gap_s: float, baseline_gap_s: float) -> bool:
    """Whether two hypotheses can lie along the same two passes, by the time between them on each track."""
    return baseline_gap_s <= 2 * current_gap_s + 10


@kernel
def _log_chain_gain(hypotheses: Array) -> Array:
    """The forward recursion. (H,) the log of the factor by which the chains that lead to each raise its odds."""
    log_gain = np.zeros(len(hypotheses))
    for k in range(len(hypotheses)):
        later = hypotheses[k]
        for j in range(k - 1, -1, -1):
            earlier = hypotheses[j]
            current_gap_s = abs(later.current_s - earlier.current_s)
            baseline_gap_s = abs(later.baseline_s - earlier.baseline_s)
            if current_gap_s > MAX_LINK_S or later.landmark - earlier.landmark > MAX_LINK_LANDMARKS:
                break
            if earlier.landmark == later.landmark or not _of_same_passes(current_gap_s, baseline_gap_s):
                continue

            drift_variance_m2 = DRIFT_VARIANCE_M2_PER_S * (current_gap_s + baseline_gap_s)
            variance_m2 = later.variance_m2 + earlier.variance_m2 + drift_variance_m2
            change = later.offset - earlier.offset
            squared_sigmas = (change.real**2 + change.imag**2) / variance_m2
            if squared_sigmas >= MAX_LINK_SIGMAS**2:
                continue

            # The link needs this change of offset, and that the baseline missed every landmark in between.
            log_missed_between = later.log_miss_total - later.log_miss - earlier.log_miss_total
            log_link = log_missed_between - squared_sigmas / 2 - math.log(2 * math.pi * variance_m2)
            log_chain = log_gain[j] + earlier.log_prior + earlier.log_evidence + log_link
            log_gain[k] = np.logaddexp(log_gain[k], log_chain - later.log_prior)
    return log_gain


@kernel
def _best_linkable(hypotheses: Array, log_odds: Array) -> Array:
    """(H,) the best log odds among each hypothesis and those that are near enough in time to be linked to it."""
    best = log_odds.copy()
    for k in range(len(hypotheses)):
        later = hypotheses[k]
        for j in range(k - 1, -1, -1):
            earlier = hypotheses[j]
            current_gap_s = later.current_s - earlier.current_s
            if current_gap_s > MAX_LINK_S or later.landmark - earlier.landmark > MAX_LINK_LANDMARKS:
                break
            if _of_same_passes(current_gap_s, abs(later.baseline_s - earlier.baseline_s)):
                best[k] = max(best[k], log_odds[j])
                best[j] = max(best[j], log_odds[k])
    return best
