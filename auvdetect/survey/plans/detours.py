"""Transits around the holes of a task area, any of which may be an island or a hazard."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import shapely
from scipy.sparse.csgraph import shortest_path

from auvdetect.polygons import coordinates_of, places_of
from auvdetect.records import Array
from auvdetect.route import TRANSIT, Leg

# A detour turns this far from a hole, which leaves room for the turn itself.
STANDOFF_M = 10.0
# Only the nearest turning points are tried, since the work grows with the square of their number.
MAX_TURNING_POINTS = 150


def with_detours(legs: Sequence[Leg], holes: Any) -> list[Leg]:
    """The legs, with transit legs put in wherever the straight way from one to the next would cross a hole."""
    if holes.is_empty:
        return list(legs)
    grown_holes = holes.simplify(STANDOFF_M / 2).buffer(STANDOFF_M, join_style="mitre", mitre_limit=2)
    turning_points = np.unique(places_of(grown_holes))
    shapely.prepare(holes)
    route = list(legs[:1])
    for before, after in pairwise(legs):
        if _is_blocked(np.array(before.end), np.array(after.start), holes):
            way_round_m = abs(turning_points - before.end) + abs(turning_points - after.start)
            nearest = turning_points[np.argsort(way_round_m)[:MAX_TURNING_POINTS]]
            route += _shortest_detour(before.end, after.start, nearest, holes)
        route.append(after)
    return route


def _is_blocked(starts: Array, ends: Array, holes: Any) -> Array:
    """Whether the straight way from each start to its end meets a hole. The two arrays of places are broadcast."""
    ways = np.stack(np.broadcast_arrays(starts, ends), axis=-1)
    return np.asarray(shapely.intersects(holes, shapely.linestrings(coordinates_of(ways))))


def _shortest_detour(start: complex, end: complex, turning_points: Array, holes: Any) -> list[Leg]:
    """The shortest path through the visibility graph of these places, or no legs if there is none."""
    places = np.array([start, end, *turning_points])
    start_index, end_index = 0, 1
    # To scipy, a length of 0 means that there is no edge.
    lengths_m = np.where(_is_blocked(places[:, None], places, holes), 0, abs(places[:, None] - places))
    _, next_towards_end = shortest_path(lengths_m, directed=False, indices=end_index, return_predecessors=True)
    path = [start_index]
    while next_towards_end[path[-1]] >= 0:
        path.append(int(next_towards_end[path[-1]]))
    return [Leg(complex(here), complex(there), TRANSIT) for here, there in pairwise(places[path])]
