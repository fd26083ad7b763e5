"""The regular pattern of lanes that clears new seabed in the least track.

Lanes come in pairs, flown opposite ways. Where one pass is nearly enough, the two lie close, so that each fills the
other's nadir band, and the next pair is almost two ranges away. Even spacing is the case of equal gaps.
"""

import math

import numpy as np

from auvdetect.records import Array
from auvdetect.survey.clearance.effort import pd_of_weights

# No pattern is denser than this many lanes to a swath's width.
MAX_PASSES = 8


def pattern_rows(swath_weights: Array, belt: range, goal: float) -> list[tuple[int, int]]:
    """The row and the way of each lane over a `belt` of rows, or none if no pattern reaches the goal.

    `swath_weights` is the weight of one lane's search effort on each row that it sees, from port.
    """
    # Clearance does not rise steadily as lanes close up, since it matters whether each covers its neighbour's nadir.
    # So there is no bisecting.
    for period in range(2 * len(swath_weights), 2 * len(swath_weights) // MAX_PASSES, -1):
        clearance_by_gap = _clearance_by_gap(swath_weights, period)
        if clearance_by_gap.max() >= goal:
            return _lay_out(belt, period, int(clearance_by_gap.argmax()))
    return []


def _clearance_by_gap(swath_weights: Array, period: int) -> Array:
    """(period,): the clearance of endless pairs, one every `period` rows, by the rows from first lane to second."""
    rows = (np.arange(len(swath_weights)) - len(swath_weights) // 2) % period
    first, second = (np.bincount(rows, swath_weights[::way], period).astype(np.float32) for way in (1, -1))
    weights = first + second[np.arange(period) - np.arange(period)[:, None]]
    # Rounded, so that of two gaps that are mirror images, the narrower always wins.
    return np.asarray(pd_of_weights(weights, np.zeros(1, np.float32)).mean(axis=1).round(5))


def _lay_out(belt: range, period: int, gap: int) -> list[tuple[int, int]]:
    """Whole pairs, squeezed a little to fit the belt. The nearer two lanes are the ones that make a pair."""
    pairs = math.ceil(len(belt) / period - 0.1)
    to_second = gap if gap <= period / 2 else gap - period
    middles = belt.start + (np.arange(pairs) + 0.5) * len(belt) / max(pairs, 1)
    return [(int(middle - way * to_second / 2), way) for middle in middles for way in (1, -1)]
