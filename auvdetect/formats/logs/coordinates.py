"""What the two coordinates of a log really are, judged from a sample of its pings."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from auvdetect.geometry import offset_m, wrap_deg
from auvdetect.records import Array

# JSF has 600,000 counts a degree, and MB-System's mb7k2jstar writes 360,000.
MB_SYSTEM_SCALE = 600_000 / 360_000
_MIN_LEG_M, _MIN_RUN_M, _STRAIGHT_DEG = 2.0, 10.0, 10.0
# A current may set a vehicle 30 degrees off its heading, but seldom onto the mirror image of it.
_OFF_COURSE_DEG, _ON_COURSE_DEG = 40.0, 12.0
_MAX_SPEED_MPS, _SPEED_TOLERANCE = 10.0, 0.15


class Coordinates(NamedTuple):
    """`scale` multiplies the degrees of positions that are unflagged, which are believed only if `unflagged`."""

    projected: bool
    exchanged: bool
    unflagged: bool
    scale: float


def distance_m(x: Array, y: Array, to_x: Array, to_y: Array, projected: Any) -> Array:
    """Good enough to compare lengths of up to a few kilometres."""
    in_metres = projected | (abs(x) > 360) | (abs(y) > 360)
    return np.where(in_metres, np.hypot(to_x - x, to_y - y), abs(offset_m(y, x, to_y, to_x)))


def _steps_m(start: Array, end: Array, scale: float = 1.0) -> Array:
    """Each leg as east + i north, if x and y times `scale` are longitude and latitude."""
    return offset_m(scale * start["y"], scale * start["x"], scale * end["y"], scale * end["x"])


def judge_coordinates(excerpts: Sequence[Array], traces: Array) -> Coordinates:
    """`traces` are those of all the `excerpts`."""
    x, y = abs(traces["x"]), abs(traces["y"])
    placed = x + y > 0
    x, y, in_degrees = x[placed], y[placed], not traces["projected"][placed].any()
    unflagged = bool(traces["unflagged"].all())
    if in_degrees and np.count_nonzero((x <= 90) & (y > 90) & (y <= 360)) > len(x) / 2:
        return Coordinates(False, True, unflagged, 1.0)
    # Some headers say degrees over positions in metres.
    projected = bool(np.count_nonzero((x > 360) | (y > 90)) > len(x) / 2)
    if projected or not in_degrees or not len(x):
        return Coordinates(projected, False, unflagged, 1.0)
    start, end = _legs(excerpts)
    scale = MB_SYSTEM_SCALE if unflagged and _fits_speed(start, end, MB_SYSTEM_SCALE) else 1.0
    return Coordinates(False, _mirrors_heading(start, end), unflagged, scale)


def _legs(excerpts: Sequence[Array]) -> tuple[Array, Array]:
    """The ends of straight legs: within each excerpt, and from each to the next."""
    ends = []
    for excerpt in excerpts:
        placed = np.flatnonzero(abs(excerpt["y"]) > 0)
        if len(placed):
            ends.append(excerpt.take(placed[[0, -1]]))
    legs = [(both[0], both[1]) for both in ends] + [(one[0], other[0]) for one, other in pairwise(ends)]
    names = ("x", "y", "time", "heading_deg", "speed_mps")
    table = np.array(
        [tuple(end[name] for name in names) for leg in legs for end in leg], [(name, "f8") for name in names]
    )
    start, end = table[::2], table[1::2]
    turned = abs(wrap_deg(end["heading_deg"] - start["heading_deg"])) > _STRAIGHT_DEG
    length_m = abs(_steps_m(start, end))
    kept = ~turned & (length_m > _MIN_LEG_M) & (length_m < _MAX_SPEED_MPS * (end["time"] - start["time"]))
    return start[kept], end[kept]


def _fits_speed(start: Array, end: Array, scale: float) -> bool:
    """Whether the track runs at the logged speed with this scale, and far from it without."""
    by_speed = (start["speed_mps"] + end["speed_mps"]) / 2 * (end["time"] - start["time"])
    known = by_speed > 0
    if by_speed[known].sum() < _MIN_RUN_M or max(abs(start["y"]).max() * 2, abs(start["x"]).max()) * scale > 180:
        return False
    plain = np.median((abs(_steps_m(start, end)) / by_speed)[known])
    scaled = np.median((abs(_steps_m(start, end, scale)) / by_speed)[known])
    return bool(abs(scaled - 1) < _SPEED_TOLERANCE < abs(plain - 1) / 2)


def _mirrors_heading(start: Array, end: Array) -> bool:
    """Whether the track follows the heading only once x and y are exchanged."""
    known = (abs(start["heading_deg"]) > 0) & (abs(start["x"]) <= 90)
    start, end = start[known], end[known]
    ahead = np.exp(1j * np.radians(90 - start["heading_deg"]))
    plain = _steps_m(start, end) / ahead
    if abs(plain).sum() < _MIN_RUN_M or np.median(abs(np.angle(plain, deg=True))) < _OFF_COURSE_DEG:
        return False
    exchanged = offset_m(start["x"], start["y"], end["x"], end["y"]) / ahead
    return bool(np.median(abs(np.angle(exchanged, deg=True))) < _ON_COURSE_DEG)
