"""How unlike an earlier observation a current one is, in place, score, size and picture.

A mine that is laid beside a known rock, or in its place, is paired with that rock. Each measure alone is too noisy to
tell it from a second look at the rock, so they are added up. Most count only growth, as a mine hides nothing by
being smaller than what was there. The weights are rounded from a logistic regression on simulated resurveys.
"""

import math
from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import gaussian_filter

from auvdetect.detect.fusion import made_log_odds
from auvdetect.geometry import turn_deg
from auvdetect.records import Array, Chip, Detection
from auvdetect.survey.changes.observations import Record

# Up to the first, a pair is one object. Over the second, it is two. Between them it is in doubt.
MAX_SAME = 4.4
MIN_OTHER = 9.0
# The more an object looks made, the likelier it is a mine in a rock's place, and the closer its match must be. This is
# the limit at even odds, and what each unit of log odds takes off it.
MAX_SAME_AT_EVEN_ODDS, MAX_SAME_PER_LOG_ODDS = 2.5, 1.1
# A change of width casts doubt, but never shows another object, as width depends on aspect. So it only lowers that
# limit: by this much for each unit of the logarithm of the ratio, up to the second.
MAX_SAME_PER_WIDTH_CHANGE, MAX_WIDTH_CHANGE = 3.0, 0.7
# Few rocks look this much like a made object.
SURELY_MADE = 0.8

# What each unit of a measure adds to the unlikeness.
OFFSET_WEIGHT = 0.9  # standard deviations
VAGUENESS_WEIGHT = 0.3
SCORE_WEIGHT = 1.5
LENGTH_WEIGHT, HEIGHT_WEIGHT = 1.8, 4.5  # logarithms of ratios
MADE_WEIGHT = 1.1  # log odds
PICTURE_WEIGHT = 4.7  # correlation

# The standard deviation of a pair's offset where the surveys are well registered. Beyond it, place proves less.
USUAL_SIGMA_M = 0.6
# Limits on the logarithm of a ratio of sizes, since a neighbour or a ripple can upset one measurement altogether.
MAX_LENGTH_GROWTH, MAX_HEIGHT_CHANGE = 1.0, 0.7
# Log odds that an object is made count up to this, either way.
MAX_MADE_LOG_ODDS = 4.0

# Pictures can be compared if the sound came from the same direction, to within this.
SAME_ASPECT_DEG = 30.0
# What is compared: the object and the start of its shadow, as rows and columns of a chip. It may shift by a few cells.
CHIP_SHAPE = (41, 64)
PATCH_ROWS, PATCH_COLUMNS, MAX_SHIFT_CELLS = (12, 29), (18, 44), 2
DARKEST_GREY = 20
# The correlation of two pictures of one rock, which stands in where there are none; and that of unrelated objects.
USUAL_CORRELATION, LEAST_CORRELATION = 0.85, 0.4


def unlikeness(current: Record, earlier: Record, apart_m: float, sigma_m: float) -> float:
    """It grows with each difference. `sigma_m` is the standard deviation of the pair's offset, on each axis."""
    vagueness = max(math.log(sigma_m / USUAL_SIGMA_M), 0.0)
    return OFFSET_WEIGHT * apart_m / sigma_m + VAGUENESS_WEIGHT * vagueness + unlikeness_of_looks(current, earlier)


def max_unlikeness_of_same(current: Record, earlier: Record) -> float:
    """The `unlikeness` up to which this pair is one object. One that looked made before is no more suspect now."""
    limit = MAX_SAME
    if current.made is not None and (earlier.made or 0.0) < SURELY_MADE:
        limit = min(MAX_SAME_AT_EVEN_ODDS - MAX_SAME_PER_LOG_ODDS * _log_odds(current.made), MAX_SAME)
    width_change = min(abs(_log_ratio(current.width_m, earlier.width_m)), MAX_WIDTH_CHANGE)
    return limit - MAX_SAME_PER_WIDTH_CHANGE * width_change


def unlikeness_of_looks(current: Record, earlier: Record) -> float:
    """The part of `unlikeness` that does not depend on place. A size or score that is unknown shows no difference."""
    score_rise = current.score - earlier.score
    length_growth = max(_log_ratio(current.length_m, earlier.length_m), 0.0)
    height_change = abs(_log_ratio(current.height_m, earlier.height_m))
    return (
        SCORE_WEIGHT * (score_rise if score_rise > 0 else 0.0)
        + LENGTH_WEIGHT * min(length_growth, MAX_LENGTH_GROWTH)
        + HEIGHT_WEIGHT * min(height_change, MAX_HEIGHT_CHANGE)
        + MADE_WEIGHT * _made_rise(current.made, earlier.made)
        + PICTURE_WEIGHT * (1 - max(_picture_correlation(current, earlier), LEAST_CORRELATION))
    )


def _log_ratio(size_m: float | None, earlier_m: float | None) -> float:
    if size_m is None or earlier_m is None or not (size_m > 0 and earlier_m > 0):
        return 0.0
    return math.log(size_m / earlier_m)


def _made_rise(made: float | None, earlier: float | None) -> float:
    """The rise in the log odds of a made object. If the baseline does not say, half of those over even odds count."""
    if made is None:
        return 0.0
    return max(_log_odds(made) / 2 if earlier is None else _log_odds(made) - _log_odds(earlier), 0.0)


def _log_odds(made: float) -> float:
    return min(max(made_log_odds(made), -MAX_MADE_LOG_ODDS), MAX_MADE_LOG_ODDS)


def _picture_correlation(current: Record, earlier: Record) -> float:
    if not (isinstance(current, Detection) and isinstance(earlier, Detection)):
        return USUAL_CORRELATION
    if current.chip is None or earlier.chip is None or current.heading_deg is None or earlier.heading_deg is None:
        return USUAL_CORRELATION
    # The other side, on the opposite heading, looks the same way. Its rows then run backward.
    is_mirrored = current.side != earlier.side
    if abs(turn_deg(current.heading_deg, earlier.heading_deg + 180 * is_mirrored)) > SAME_ASPECT_DEG:
        return USUAL_CORRELATION
    if any((chip.height, chip.width) != CHIP_SHAPE for chip in (current.chip, earlier.chip)):
        return USUAL_CORRELATION
    return _best_correlation(current.chip, earlier.chip, is_mirrored)


# Aboard, the whole dive is compared again after each new contact.
@lru_cache(maxsize=4096)
def _best_correlation(chip: Chip, other: Chip, is_mirrored: bool) -> float:
    """The normalised cross-correlation of the two patches, at the shift that suits them best."""
    patch = _patch(_log_greys(chip), 0)
    other_greys = _log_greys(other)[::-1] if is_mirrored else _log_greys(other)
    shifted = sliding_window_view(_patch(other_greys, MAX_SHIFT_CELLS), patch.shape).reshape(-1, patch.size)
    own = patch.ravel() - patch.mean()
    shifted = shifted - shifted.mean(axis=1, keepdims=True)
    norms = np.linalg.norm(shifted, axis=1) * np.linalg.norm(own)
    return float((shifted @ own / np.maximum(norms, 1e-9)).max())


def _log_greys(chip: Chip) -> Array:
    """(rows, columns), smoothed against the speckle, which no two passes share."""
    return np.asarray(gaussian_filter(np.log(np.maximum(chip.to_array(), DARKEST_GREY), dtype=float), 1.0))


def _patch(greys: Array, margin_cells: int) -> Array:
    (top, bottom), (near, far) = PATCH_ROWS, PATCH_COLUMNS
    return greys[top - margin_cells : bottom + margin_cells, near - margin_cells : far + margin_cells]
