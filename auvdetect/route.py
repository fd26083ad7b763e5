"""A route: the straight legs that a vehicle is to fly. The planner makes one, and the map formats write it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from auvdetect.geometry import Plane
from auvdetect.records import Array
from auvdetect.settings import DESCENT_M

# The kinds of leg.
SURVEY, SECOND_LOOK, TRANSIT, TURN = "survey", "second look", "transit", "turn"


class Course(NamedTuple):
    """Where a vehicle is, in metres, and its heading as a unit vector. Both are east + i north."""

    place: complex
    heading: complex

    def reversed(self) -> "Course":
        return Course(self.place, -self.heading)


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

    @property
    def heading(self) -> complex:
        """A unit vector."""
        return (self.end - self.start) / self.length_m

    @property
    def entry(self) -> Course:
        return Course(self.start, self.heading)

    @property
    def exit(self) -> Course:
        return Course(self.end, self.heading)

    def reversed(self) -> "Leg":
        return replace(self, start=self.end, end=self.start)


@dataclass(frozen=True, kw_only=True)
class Route:
    """`legs` are in flying order, on `plane`. Each starts where the one before ends.

    `altitude_m` is the height over the seabed, and `range_m` the sonar's range setting. `descent_m` is the depth to go
    down to before following the seabed. `home` is a place for the formats that need one even with no legs.
    """

    plane: Plane
    legs: Sequence[Leg]
    altitude_m: float
    speed_mps: float
    range_m: float
    home: complex
    descent_m: float = DESCENT_M.default


def waypoints_of(legs: Sequence[Leg]) -> Array:
    """(waypoints,) complex: the start and the end of each leg in turn. Where two legs join, that place comes once."""
    places = np.array([place for leg in legs for place in (leg.start, leg.end)], complex)
    return places[np.diff(places, prepend=np.inf) != 0]


def track_length_m(legs: Sequence[Leg]) -> float:
    """From the first waypoint to the last, with the ways between the legs."""
    return float(abs(np.diff(waypoints_of(legs))).sum())
