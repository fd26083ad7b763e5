"""The order and the direction in which to fly a set of legs: a travelling salesman's tour, by two usual heuristics."""

from collections.abc import Sequence

import numpy as np

from auvdetect.records import Array
from auvdetect.route import Leg, track_length_m

# A change of order must save more than this, so that rounding cannot keep the search going.
MIN_SAVING_M = 0.5
_COMPASS_POINTS = [way * 1j**quarter for quarter in range(4) for way in (1, 1 + 1j)]


def in_flying_order(legs: Sequence[Leg], keep_direction: bool) -> list[Leg]:
    """A short way through all the legs. Unless `keep_direction` is set, any of them may be flown backward."""
    if len(legs) < 2:
        return list(legs)
    entries = np.array([(leg.start,) if keep_direction else (leg.start, leg.end) for leg in legs])
    # A good tour starts at the edge, so try the outermost entry towards each point of the compass.
    first_entries = {int((entries * way).real.argmax()) for way in _COMPASS_POINTS}
    tours = [_nearest_neighbour_tour(legs, entries, first) for first in sorted(first_entries)]
    # A tour and its reverse are equally long. Compare to the millimetre, so that the first wins on every computer.
    tour = min(tours, key=lambda tour: round(track_length_m(tour), 3))
    return tour if keep_direction else _improve_by_two_opt(tour)


def _nearest_neighbour_tour(legs: Sequence[Leg], entries: Array, first_entry: int) -> list[Leg]:
    """Always go on to the nearest leg that is left.

    `entries` is (legs, 1 or 2) complex: the ends at which each leg may be entered. `first_entry` is a flat index.
    """
    tour, unflown, entry = [], entries.copy(), first_entry
    for _ in legs:
        index, is_backward = divmod(entry, entries.shape[1])
        tour.append(legs[index].reversed() if is_backward else legs[index])
        unflown[index] = np.inf
        entry = int(abs(unflown - tour[-1].end).argmin())
    return tour


def _improve_by_two_opt(tour: list[Leg]) -> list[Leg]:
    """Fly a run of legs backward wherever that shortens the two transits at its ends."""
    starts, ends = np.array([leg.start for leg in tour]), np.array([leg.end for leg in tour])
    improved = True
    while improved:
        improved = False
        for first in range(len(tour)):
            savings_m = _savings_of_reversal_m(starts, ends, first)
            if savings_m.max() > MIN_SAVING_M:
                run = slice(first, first + int(savings_m.argmax()) + 1)
                tour[run] = [leg.reversed() for leg in reversed(tour[run])]
                starts[run], ends[run] = ends[run][::-1].copy(), starts[run][::-1].copy()
                improved = True
    return tour


def _savings_of_reversal_m(starts: Array, ends: Array, first: int) -> Array:
    """(legs - first,): the track saved by reversing the run from leg `first` to each leg from there on."""
    next_starts = starts[first + 1 :]
    on_leaving = abs(ends[first:-1] - next_starts) - abs(starts[first] - next_starts)
    savings_m = np.append(on_leaving, 0)  # No transit follows the last leg.
    if first > 0:
        previous_end = ends[first - 1]
        savings_m += abs(previous_end - starts[first]) - abs(previous_end - ends[first:])
    return savings_m
