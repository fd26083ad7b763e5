"""Where nadir lies in a waterfall image, judged from its water column."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_BINS, _BANDS, _ROWS = 100, 8, 256
# Bins at an edge that the transmit pulse or a frame may fill, and bins over which a gradual first return rises.
_EDGE, _RISE = 3, 12
_MIN_CONTRAST = 1.3
# As shares of the span between the darkest and the brightest range.
_DARK, _STEP, _VALLEY = 0.2, 0.45, 0.25


def nadir_of(grey: NDArray[Any]) -> str | None:
    """One of left, middle and right; None unless most of the image's length agrees."""
    if grey.shape[1] < _BINS:
        return None
    rows = np.nan_to_num(grey[:: max(1, len(grey) // _ROWS)].astype(np.float32), posinf=0, neginf=0)
    edges = np.arange(_BINS + 1) * grey.shape[1] // _BINS
    binned = np.add.reduceat(rows, edges[:-1], axis=1) / np.diff(edges)
    votes = [_vote(np.median(band, axis=0)) for band in np.array_split(binned, min(_BANDS, len(binned)))]
    return next((place for place in ("left", "middle", "right") if votes.count(place) > len(votes) / 2), None)


def _vote(profile: NDArray[Any]) -> str | None:
    inner = profile[_EDGE:-_EDGE]
    low, high = inner.min(), np.sort(inner)[-4]  # The bright line at nadir is narrower than four bins.
    if high <= max(low, _MIN_CONTRAST * low):
        return None
    levels, half = (inner - low) / (high - low), len(inner) // 2
    left, right = levels[:half], levels[half:][::-1]
    # Water between two seabeds: each half gets darker again on its way to the middle, and about as dark as anything.
    valley = min(side[:-3].max() - side[-8:].min() for side in (left, right)) > _VALLEY
    if valley and min(left[-8:].min(), right[-8:].min()) < _DARK / 2:
        return "middle"
    rises = [_first_return(side) for side in (left, right)]
    if max(rises) < max(_STEP, 1.5 * min(rises)):
        return None
    return "left" if rises[0] > rises[1] else "right"


def _first_return(levels: NDArray[Any]) -> float:
    """The greatest rise out of a dark band at the start of `levels`. A fade with range is slower than that."""
    dark = np.flatnonzero(levels[: -_RISE // 2] < _DARK)
    rises = [levels[at : at + _RISE].max() - levels[at] for at in dark if np.median(levels[: at + 1]) < _DARK]
    return float(max(rises, default=0.0))
