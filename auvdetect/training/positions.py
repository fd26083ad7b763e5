"""Where a log shows a known position. Each view of it is a chance to find the object there."""

from typing import NamedTuple

import numpy as np

from auvdetect.formats.surveys import KnownPosition
from auvdetect.geometry import Plane
from auvdetect.records import SIDES, Array
from auvdetect.training.scan import Scan

Place = tuple[int, int, int]  # side (0 is port), ping and sample


class Appearance(NamedTuple):
    """Where one pass shows the position in the picture, and which candidates may be the object there."""

    place: Place
    near: Array  # (candidates,) bool


def passes_over(known: KnownPosition, found: Scan, nav_error_m: float | None) -> list[Appearance]:
    """One appearance for each pass that searched the position, or has a candidate within its radius.

    On such a pass, the object's candidate may lie `nav_error_m` beyond the radius. A candidate that far off does not
    itself show that there was a pass, as it may well belong to something else.
    """
    radius_m = known.radius_m + (nav_error_m or 0.0)
    near = found.near_position(known.lat, known.lon, radius_m)
    within_own_radius = found.near_position(known.lat, known.lon, known.radius_m)
    # Labels are areas of the picture, so two places are one appearance if their circles overlap there.
    diameter_pings = 2 * radius_m / found.ping_m
    candidate_sides = found.places[:, 0]
    candidate_pings = found.places[:, 1]

    appearances: list[Appearance] = []
    for side, ping, sample in [*found.places[within_own_radius].tolist(), *_searched_places(known, found)]:
        if any(side == other.place[0] and abs(ping - other.place[1]) <= diameter_pings for other in appearances):
            continue
        here = (candidate_sides == side) & (np.abs(candidate_pings - ping) <= diameter_pings)
        appearances.append(Appearance((side, ping, sample), near & here))
    return appearances


def _searched_places(known: KnownPosition, found: Scan) -> list[Place]:
    """Where the position lies in each coverage record that searched it, by the log's navigation."""
    plane = Plane(known.lat, known.lon)
    places = []
    for record in found.searched.containing(known.lat, known.lon):
        ping, sample = found.abeam(plane, record.first_ping, record.pings)
        places.append((SIDES.index(record.side), ping, sample))
    return places
