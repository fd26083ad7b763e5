"""What the two coordinates of a log really are, judged from a sample of its pings."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from auvdetect.records import Array

_DEGREE_M = 111_195.0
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
    return np.where(in_metres, np.hypot(to_x - x, to_y - y), abs(_step_m(x, y, to_x, to_y)))


def _step_m(lon: Array, lat: Array, to_lon: Array, to_lat: Array) -> Array:
    """North as the real part and east as the imaginary, so that the angle is the course."""
    return _DEGREE_M * (to_lat - lat + 1j * ((to_lon - lon + 180) % 360 - 180) * np.cos(np.radians(lat)))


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
    ends = [excerpt.take(rows[[0, -1]]) for excerpt in excerpts if len(rows := (abs(excerpt["y"]) > 0).nonzero()[0])]
    legs = [(both[0], both[1]) for both in ends] + [(one[0], other[0]) for one, other in pairwise(ends)]
    names = ("x", "y", "time", "heading_deg", "speed_mps")
    table = np.array(
        [tuple(end[name] for name in names) for leg in legs for end in leg], [(name, "f8") for name in names]
    )
    start, end = table[::2], table[1::2]
    turned = abs((end["heading_deg"] - start["heading_deg"] + 180) % 360 - 180) > _STRAIGHT_DEG
    length_m = abs(_step_m(start["x"], start["y"], end["x"], end["y"]))
    kept = ~turned & (length_m > _MIN_LEG_M) & (length_m < _MAX_SPEED_MPS * (end["time"] - start["time"]))
    return start[kept], end[kept]


def _fits_speed(start: Array, end: Array, scale: float) -> bool:
    """Whether the track runs at the logged speed with this scale, and far from it without."""
    by_speed = (start["speed_mps"] + end["speed_mps"]) / 2 * (end["time"] - start["time"])
    known = by_speed > 0
    if by_speed[known].sum() < _MIN_RUN_M or max(abs(start["y"]).max() * 2, abs(start["x"]).max()) * scale > 180:
        return False
    plain, scaled = (
        np.median((abs(_step_m(*(k * at[name] for at in (start, end) for name in "xy"))) / by_speed)[known])
        for k in (1.0, scale)
    )
    return bool(abs(scaled - 1) < _SPEED_TOLERANCE < abs(plain - 1) / 2)


def _mirrors_heading(start: Array, end: Array) -> bool:
    """Whether the track follows the heading only once x and y are exchanged."""
    known = (abs(start["heading_deg"]) > 0) & (abs(start["x"]) <= 90)
    start, end = start[known], end[known]
    ahead = np.exp(1j * np.radians(start["heading_deg"]))
    plain = _step_m(start["x"], start["y"], end["x"], end["y"]) / ahead
    if abs(plain).sum() < _MIN_RUN_M or np.median(abs(np.angle(plain, deg=True))) < _OFF_COURSE_DEG:
        return False
    exchanged = _step_m(start["y"], start["x"], end["y"], end["x"]) / ahead
    return bool(np.median(abs(np.angle(exchanged, deg=True))) < _ON_COURSE_DEG)
