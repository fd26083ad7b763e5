"""The order and the direction in which to fly a set of legs: a travelling salesman's tour, by three usual heuristics.

The ends of leg n are numbered 2n and 2n + 1. A tour lists the ends by which the legs are entered, so it leaves each by
`entry ^ 1`. One more pair of ends stands for the vehicle's start and its destination, and opens and closes every tour.
"""

from collections.abc import Sequence

import numpy as np

from auvdetect.records import Array
from auvdetect.route import Course, Leg
from auvdetect.survey.plans.turns import dubins_lengths_m
from auvdetect.survey.plans.ways import WayFinder

# A change of order must save more than this, so that rounding cannot keep the search going.
MIN_SAVING_M = 0.5
MAX_ROUNDS = 4
# Between ends more than this many turn radii apart, the turns are taken to add two radii.
NEAR_RADII = 12
_COMPASS_POINTS = [way * 1j**quarter for quarter in range(4) for way in (1, 1 + 1j)]


def in_flying_order(
    legs: Sequence[Leg], ways: WayFinder, keep_direction: bool, start: Course | None = None, end: complex | None = None
) -> tuple[list[Leg], float]:
    """A short way through all the legs, and about how long it is, with its turns and transits.

    It leads from `start` and to `end`, where they are given. Unless `keep_direction` is set, a leg may be flown
    backward.
    """
    if not legs:
        return [], 0.0
    outward = [course for leg in legs for course in (leg.entry.reversed(), leg.exit)]
    costs_m = _costs_m(outward, ways, start, end)
    may_enter = np.append(np.tile([True, not keep_direction], len(legs)), [False, False])
    if start is None:
        # A good tour starts at the edge, so try the outermost entry towards each point of the compass.
        entries = np.flatnonzero(may_enter)
        places = np.array([course.place for course in outward])[entries]
        firsts = np.unique([entries[(places * way).real.argmax()] for way in _COMPASS_POINTS])
    else:
        firsts = np.argsort(np.where(may_enter, costs_m[-1], np.inf))[: min(4, may_enter.sum())]
    tours = [_nearest_neighbour_tour(costs_m, may_enter, int(first)) for first in firsts]
    # A tour and its reverse are equally long. Compare to the millimetre, so that the first wins on every computer.
    tour = min(tours, key=lambda tour: round(float(_steps_m(costs_m, tour).sum()), 3))
    for _ in range(MAX_ROUNDS):
        before = tour
        tour = _with_legs_moved(costs_m, may_enter, tour if keep_direction else _with_runs_reversed(costs_m, tour))
        if np.array_equal(tour, before):
            break
    ordered = [legs[entry // 2].reversed() if entry % 2 else legs[entry // 2] for entry in tour[1:-1]]
    return ordered, float(_steps_m(costs_m, tour).sum()) + sum(leg.length_m for leg in legs)


def _costs_m(outward: Sequence[Course], ways: WayFinder, start: Course | None, end: complex | None) -> Array:
    """(ends, ends): the track from leaving by one end to entering by another. The last two are `end` and `start`."""
    courses = [*outward, outward[0] if end is None else Course(end, 1), start or outward[0]]
    places, headings = np.array(courses).T
    radius_m = ways.water.arc_radius_m
    straight_m = abs(places[:, None] - places)
    turns_m = np.full(straight_m.shape, 2 * radius_m)
    leaving, entering = np.nonzero(straight_m < NEAR_RADII * radius_m)
    near = Course(places[leaving], headings[leaving]), Course(places[entering], -headings[entering])
    turns_m[leaving, entering] = dubins_lengths_m(*near, radius_m) - straight_m[leaving, entering]
    costs_m = ways.distances_m(places) + turns_m
    for index, given in ((-2, end), (-1, start)):
        if given is None:
            costs_m[index], costs_m[:, index] = 0, 0
    return np.asarray(costs_m)


def _steps_m(costs_m: Array, tour: Array) -> Array:
    return np.asarray(costs_m[tour[:-1] ^ 1, tour[1:]])


def _nearest_neighbour_tour(costs_m: Array, may_enter: Array, entry: int) -> Array:
    """Always go on to the nearest leg that is left."""
    outside = len(costs_m) - 2
    tour, barred_m = [outside], np.where(may_enter, 0, np.inf)
    for _ in range(outside // 2):
        tour.append(entry)
        barred_m[entry] = barred_m[entry ^ 1] = np.inf
        entry = int((costs_m[entry ^ 1] + barred_m).argmin())
    return np.array([*tour, outside])


def _with_runs_reversed(costs_m: Array, tour: Array) -> Array:
    """Fly a run of legs backward wherever that shortens the two transits at its ends: the method called 2-opt."""
    tour = tour.copy()
    for first in range(1, len(tour) - 1):
        before, entry, exits, following = tour[first - 1] ^ 1, tour[first], tour[first:-1] ^ 1, tour[first + 1 :]
        now_m = costs_m[before, entry] + costs_m[exits, following]
        savings_m = now_m - costs_m[before, exits] - costs_m[entry, following]
        if savings_m.max() > MIN_SAVING_M:
            run = slice(first, first + int(savings_m.argmax()) + 1)
            tour[run] = tour[run][::-1] ^ 1
    return tour


def _with_legs_moved(costs_m: Array, may_enter: Array, tour: Array) -> Array:
    """Move each leg to the place in the tour where it adds least."""
    for leg in range(len(tour) - 2):
        position = int(np.flatnonzero(tour // 2 == leg)[0])
        entry, rest = tour[position], np.delete(tour, position)
        entries = np.array([entry, entry ^ 1] if may_enter[entry ^ 1] else [entry])[:, None]
        added_m = costs_m[rest[:-1] ^ 1, entries] + costs_m[entries ^ 1, rest[1:]] - _steps_m(costs_m, rest)
        way, gap = np.unravel_index(added_m.argmin(), added_m.shape)
        if added_m[way, gap] < added_m[0, position - 1] - MIN_SAVING_M:
            tour = np.insert(rest, gap + 1, entries[way, 0])
    return tour
