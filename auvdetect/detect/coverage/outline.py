"""The outline of a band on a local map. Places are complex numbers: east + i north, in metres.

This runs in the daemon, which does not load shapely.
"""

from collections.abc import Sequence
from typing import NamedTuple

# A smaller outline has no inside.
MIN_AREA_M2 = 5e-4


class Beam(NamedTuple):
    """Where the transducer was, and one metre along its beam on one side."""

    origin: complex
    outward: complex

    def at(self, ground_range_m: float) -> complex:
        return self.origin + ground_range_m * self.outward


def band_corners(first: Beam, last: Beam, near_m: float, far_m: float, searched: bool) -> list[complex] | None:
    """The three or four corners, anticlockwise, of a band between two beams. None if it has no area.

    On the inside of a bend the beams may cross. A searched band then claims only the triangle before the crossing,
    and any other takes the hull of its corners.
    """
    (start, first_outward), (end, last_outward) = first, last
    ring = [
        start + near_m * first_outward,
        end + near_m * last_outward,
        end + far_m * last_outward,
        start + far_m * first_outward,
    ]
    if searched:
        crossing = _crossing(first, last, near_m, far_m)
        if crossing is not None:
            ring[2:] = [crossing]
    if len(ring) == 4 and _crosses_itself(*ring):
        ring = _convex_hull(ring)
    area_m2 = _signed_area(ring)
    if abs(area_m2) < MIN_AREA_M2:
        return None
    return ring if area_m2 > 0.0 else ring[::-1]


def is_near_segment(places: Sequence[complex], start: complex, end: complex, tolerance_m: float) -> bool:
    """Whether every place lies in the rectangle that reaches `tolerance_m` beyond a straight line on all sides."""
    length_m = abs(end - start)
    if length_m < 1e-6:
        return not places
    onto_real_axis = (end - start).conjugate() / length_m
    for place in places:
        offset = (place - start) * onto_real_axis
        if not (-tolerance_m <= offset.imag <= tolerance_m and -tolerance_m <= offset.real <= length_m + tolerance_m):
            return False
    return True


def _cross(a: complex, b: complex) -> float:
    """The cross product: positive if `b` points to the left of `a`."""
    return (a.conjugate() * b).imag


def _signed_area(ring: list[complex]) -> float:
    """Positive if the ring runs anticlockwise."""
    twice_m2 = 0.0
    before = ring[-1] if ring else 0j
    for corner in ring:
        twice_m2 += _cross(before, corner)
        before = corner
    return twice_m2 / 2


def _crossing(first: Beam, last: Beam, near_m: float, far_m: float) -> complex | None:
    """Where two beams cross, if they do between these ranges."""
    sine = _cross(first.outward, last.outward)
    if not sine:
        return None
    step = last.origin - first.origin
    along_first_m = _cross(step, last.outward) / sine
    along_last_m = _cross(step, first.outward) / sine
    if near_m < along_first_m < far_m and near_m < along_last_m < far_m:
        return first.at(along_first_m)
    return None


def _crosses_itself(a: complex, b: complex, c: complex, d: complex) -> bool:
    """A quadrilateral that crosses itself has two left turns and two right."""
    ab, bc, cd, da = b - a, c - b, d - c, a - d
    return (_cross(da, ab) > 0) + (_cross(ab, bc) > 0) + (_cross(bc, cd) > 0) + (_cross(cd, da) > 0) == 2


def _convex_hull(points: list[complex]) -> list[complex]:
    """By Andrew's monotone chain."""
    ordered = sorted(points, key=lambda point: (point.real, point.imag))
    hull = []
    for sweep in (ordered, ordered[::-1]):
        half: list[complex] = []
        for point in sweep:
            while len(half) > 1 and _cross(half[-1] - half[-2], point - half[-1]) <= 0.0:
                half.pop()
            half.append(point)
        hull += half[:-1]
    return hull
