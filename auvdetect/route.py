"""A route: the straight legs that a vehicle is to fly. The planner makes one, and the map formats write it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from auvdetect.geometry import Plane
from auvdetect.records import Array

# The kinds of leg.
SURVEY, SECOND_LOOK, TRANSIT = "survey", "second look", "transit"


@dataclass(frozen=True)
class Leg:
    """A straight run between two places, east + i north in metres. A second look has the place of its `contact`."""

    start: complex
    end: complex
    kind: str = SURVEY
    contact: complex | None = None

    @property
    def length_m(self) -> float:
        return abs(self.end - self.start)

    def reversed(self) -> "Leg":
        return replace(self, start=self.end, end=self.start)


@dataclass(frozen=True, kw_only=True)
class Route:
    """`legs` are in flying order, on `plane`. The vehicle goes straight from the end of each to the start of the next.

    `altitude_m` is the height over the seabed. `home` is a place for the formats that need one even with no legs.
    """

    plane: Plane
    legs: Sequence[Leg]
    altitude_m: float
    speed_mps: float
    home: complex


def waypoints_of(legs: Sequence[Leg]) -> Array:
    """(2 x legs,) complex: the start and the end of each leg in turn."""
    return np.array([place for leg in legs for place in (leg.start, leg.end)], complex)


def track_length_m(legs: Sequence[Leg]) -> float:
    """From the first waypoint to the last, with the ways between the legs."""
    return float(abs(np.diff(waypoints_of(legs))).sum())
