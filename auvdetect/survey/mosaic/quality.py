"""How good a look each part of a sheet is: best at middle range on a straight track, worst at nadir or in turns."""

import numpy as np
from numpy.typing import NDArray

from auvdetect.geometry import offset_m, wrap_deg
from auvdetect.model.recipe import CELL_M
from auvdetect.records import Array

# The step of ground range in which quality is given. It doubles with each `Sheet.coarser`.
QUALITY_STEP_M = 0.5
# The upper half of a byte is left for the patches of objects.
MAX_TRACK_QUALITY = 127
# The best look is from this share of the range. Nearer, shadows are short; farther, they blur and fill with noise.
BEST_RANGE_SHARE = 0.45
# Curvature is taken over this many spans to each side, so that a wobble does not hand strips to another pass.
CURVATURE_SPANS = 8
# A turn costs nothing while the range is under this share of its radius.
HARMLESS_TURN = 0.25
# The navigation has jumped if a span is this many times as long as its rows, and this much more, or turns this far.
JUMP_RATIO, JUMP_SLACK_M = 4, 2
JUMP_TURN_RAD = 1


def track_quality(poses: Array, range_m: float) -> NDArray[np.uint8]:
    """(2, P - 1, steps) by side, by span between (P,) POSE, and by step of ground range.

    It is from 1 to MAX_TRACK_QUALITY, or 0 for a span that must not be drawn.
    """
    turn_rad = np.radians(wrap_deg(np.diff(poses["heading_deg"])))
    is_continuous = _is_continuous(poses, turn_rad)

    curvature_per_m = _curvature_per_m(poses["row"], np.where(is_continuous, turn_rad, 0))
    by_span = 1 / (1 + 4 * np.maximum(curvature_per_m * range_m - HARMLESS_TURN, 0))

    steps = int(range_m / QUALITY_STEP_M) + 1
    range_share = (np.arange(steps) + 0.5) * QUALITY_STEP_M / range_m
    by_range = np.interp(range_share, [0, 0.3 * BEST_RANGE_SHARE, BEST_RANGE_SHARE, 1], [0, 0.4, 1, 0.4])

    one_side = (1 + (MAX_TRACK_QUALITY - 1) * by_span[:, None] * by_range) * is_continuous[:, None]
    return np.stack([one_side, one_side]).astype(np.uint8)


def _is_continuous(poses: Array, turn_rad: Array) -> Array:
    """(P - 1,) bool: False across a jump of the navigation. An unknown pose is NaN, which fails these tests too."""
    start, end = poses[:-1], poses[1:]
    moved_m = abs(offset_m(start["lat"], start["lon"], end["lat"], end["lon"]))
    expected_m = np.diff(poses["row"]) * CELL_M
    moved_as_expected = moved_m < JUMP_RATIO * expected_m + JUMP_SLACK_M
    return (start["chain"] == end["chain"]) & moved_as_expected & (abs(turn_rad) < JUMP_TURN_RAD)


def _curvature_per_m(pose_rows: Array, turn_rad: Array) -> Array:
    """(P - 1,) the mean rate of turn around each span, in radians a metre, from (P,) rows and (P - 1,) turns."""
    heading_rad = np.cumsum([0, *turn_rad])
    spans = np.arange(len(turn_rad))
    first = np.maximum(spans - CURVATURE_SPANS, 0)
    last = np.minimum(spans + 1 + CURVATURE_SPANS, len(turn_rad))
    return abs(heading_rad[last] - heading_rad[first]) / ((pose_rows[last] - pose_rows[first]) * CELL_M)
