"""Legs, and the order in which to fly them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from auvdetect.records import Array

SURVEY, SECOND_LOOK, TRANSIT = "survey", "second look", "transit"
# Each leg starts and ends this far beyond the seabed that it is for, so that no turn spoils that.
RUN_IN_M = 6.0
# About what a turn between two legs adds to the straight way from one to the next.
TURN_M = 15.0


@dataclass(frozen=True)
class Leg:
    """A straight run between two places x + iy on the area's map. A second look names its `contact`, as a place."""

    start: complex
    end: complex
    kind: str = SURVEY
    contact: complex | None = None

    @property
    def length_m(self) -> float:
        return abs(self.end - self.start)

    def reversed(self) -> "Leg":
        return replace(self, start=self.end, end=self.start)


def length_m(legs: Sequence[Leg]) -> float:
    """From waypoint to waypoint, transits included."""
    return float(abs(np.diff([place for leg in legs for place in (leg.start, leg.end)])).sum())


def in_order(legs: Sequence[Leg], one_way: bool) -> list[Leg]:
    """A short way through all the legs: always on to the nearest, from the best of a few starts, and then untangled."""
    if len(legs) < 2:
        return list(legs)
    ends = np.array([(leg.start, leg.end) for leg in legs])
    ends = ends[:, :1] if one_way else ends
    firsts = {int((ends * 1j**quarter * turn).real.argmax()) for quarter in range(4) for turn in (1, 1 + 1j)}
    route = min((_nearest_first(legs, ends, first) for first in sorted(firsts)), key=length_m)
    return route if one_way else _untangled(route)


def _nearest_first(legs: Sequence[Leg], entries: Array, first: int) -> list[Leg]:
    route, left, entry = [], entries.copy(), first
    for _ in legs:
        index, backward = divmod(entry, left.shape[1])
        route.append(legs[index].reversed() if backward else legs[index])
        left[index] = np.inf
        entry = int(abs(left - route[-1].end).argmin())
    return route


def _untangled(route: list[Leg]) -> list[Leg]:
    """2-opt: fly a run of legs backward wherever that shortens the two transits at its ends."""
    starts, ends = np.array([leg.start for leg in route]), np.array([leg.end for leg in route])
    improved = True
    while improved:
        improved = False
        for first in range(len(route)):
            saving = np.append(abs(ends[first:-1] - starts[first + 1 :]) - abs(starts[first] - starts[first + 1 :]), 0)
            if first:
                saving += abs(ends[first - 1] - starts[first]) - abs(ends[first - 1] - ends[first:])
            if saving.max() > 0.5:
                run, improved = slice(first, first + int(saving.argmax()) + 1), True
                route[run] = [leg.reversed() for leg in route[run][::-1]]
                starts[run], ends[run] = ends[run][::-1].copy(), starts[run][::-1].copy()
    return route
