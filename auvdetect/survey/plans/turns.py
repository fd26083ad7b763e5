"""Ways from one course to another in open water, for a vehicle with a turn radius.

They are Dubins paths (American Journal of Mathematics 79, 1957): an arc, a straight run and an arc, or three arcs.
A *hand* is +1 for a turn to port and -1 for one to starboard.
"""

import cmath
import math
from itertools import product
from typing import NamedTuple

import numpy as np

from auvdetect.records import Array
from auvdetect.route import Course

# An arc is spelled out as bends of at most this angle.
MAX_BEND = math.radians(30)
# An arc shorter than this gets no waypoint of its own, which would all but coincide with the next.
SHORTEST_ARC_M = 0.3
# Rounding must not make a full circle of no turn at all.
_NO_TURN = 1e-6


class Step(NamedTuple):
    """An arc through `angle`, in radians to port, and then a straight run."""

    angle: float
    run_m: float = 0.0


class Way(NamedTuple):
    length_m: float
    steps: tuple[Step, ...]


def dubins_ways(start: Course, end: Course, radius_m: float) -> list[Way]:
    """Every Dubins path between two courses, shortest first. A longer one may fit where the shortest does not."""
    options: list[tuple[Step, ...]] = []
    for first, last in product((1, -1), repeat=2):
        between = _centre(end, last, radius_m) - _centre(start, first, radius_m)
        sideways_m = (last - first) * radius_m
        if abs(between) >= abs(sideways_m):
            run_m = math.sqrt(abs(between) ** 2 - sideways_m**2)
            heading = between / complex(run_m, sideways_m) if abs(between) > _NO_TURN else start.heading
            options.append((Step(_arc(start.heading, heading, first), run_m), Step(_arc(heading, end.heading, last))))
        if first == last and _NO_TURN < abs(between) < 4 * radius_m:
            options += _three_arcs(start.heading, end.heading, between, first, radius_m)
    return sorted(Way(sum(abs(step.angle) * radius_m + step.run_m for step in steps), steps) for steps in options)


def dubins_lengths_m(starts: Course, ends: Course, radius_m: float) -> Array:
    """The length of the shortest way with a straight run, for courses whose fields are arrays that broadcast."""
    lengths_m = []
    for first, last in product((1, -1), repeat=2):
        between = np.asarray(_centre(ends, last, radius_m) - _centre(starts, first, radius_m))
        sideways_m = (last - first) * radius_m
        run_squared = abs(between) ** 2 - sideways_m**2
        run_m = np.sqrt(np.maximum(run_squared, 0))
        angle = np.angle(between) - np.arctan2(sideways_m, run_m)
        first_arc = (first * (angle - np.angle(starts.heading)) + _NO_TURN) % math.tau
        last_arc = (last * (np.angle(ends.heading) - angle) + _NO_TURN) % math.tau
        lengths_m.append(np.where(run_squared >= 0, run_m + radius_m * (first_arc + last_arc), np.inf))
    return np.asarray(np.min(lengths_m, axis=0))


def bends_of(way: Way, start: Course, radius_m: float) -> list[complex]:
    """The waypoints between the two ends of a way.

    The legs between them are tangents to its arcs. So a vehicle that rounds each bend flies the arcs themselves.
    """
    place, heading = start
    bends = []
    for angle, run_m in way.steps:
        count = max(math.ceil(abs(angle) / MAX_BEND - _NO_TURN), 1)
        tangent_m = radius_m * math.tan(abs(angle) / count / 2)
        for _ in range(count):
            place += tangent_m * heading
            if 2 * tangent_m >= min(SHORTEST_ARC_M, radius_m / 20):
                bends.append(place)
            heading *= cmath.rect(1, angle / count)
            place += tangent_m * heading
        place += run_m * heading
    return bends


def _centre(course: Course, hand: int, radius_m: float) -> complex:
    return course.place + hand * radius_m * 1j * course.heading


def _arc(from_heading: complex, to_heading: complex, hand: int) -> float:
    """The angle to port, in radians, of a turn of this hand."""
    return hand * max((hand * cmath.phase(to_heading / from_heading) + _NO_TURN) % math.tau - _NO_TURN, 0.0)


def _three_arcs(first: complex, last: complex, between: complex, hand: int, radius_m: float) -> list[tuple[Step, ...]]:
    """The two ways from the `first` heading to the `last` by a third circle. `between` joins the other two centres."""
    aside = 1j * between / abs(between) * math.sqrt(4 * radius_m**2 - abs(between) ** 2 / 4)
    options: list[tuple[Step, ...]] = []
    for to_middle in (between / 2 + aside, between / 2 - aside):
        onto_middle, off_middle = hand * 1j * to_middle, hand * 1j * (to_middle - between)
        angles = _arc(first, onto_middle, hand), _arc(onto_middle, off_middle, -hand), _arc(off_middle, last, hand)
        options.append(tuple(Step(angle) for angle in angles))
    return options
