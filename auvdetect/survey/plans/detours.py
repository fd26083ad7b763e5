"""Transits around the holes of a task area, any of which may be an island or a hazard."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import shapely
from scipy.sparse.csgraph import shortest_path

from auvdetect.records import Array
from auvdetect.survey.plans.route import TRANSIT, Leg

# A detour turns this far from a hole, which leaves room for the turn itself.
BERTH_M = 10.0
MAX_CORNERS = 150


def around_holes(legs: Sequence[Leg], holes: Any) -> list[Leg]:
    """The legs, with transit legs put in wherever the straight way from one to the next would cross a hole."""
    if holes.is_empty:
        return list(legs)
    berths = shapely.get_parts(holes.simplify(BERTH_M / 2).buffer(BERTH_M, join_style="mitre", mitre_limit=2))
    corners = np.unique(shapely.get_coordinates(berths).view(complex)[:, 0])
    shapely.prepare(holes)
    route = list(legs[:1])
    for before, after in pairwise(legs):
        if _blocked(np.array(before.end), np.array(after.start), holes):
            nearest = corners[np.argsort(abs(corners - before.end) + abs(corners - after.start))[:MAX_CORNERS]]
            route += _way(np.array([before.end, after.start, *nearest]), holes)
        route.append(after)
    return route


def _blocked(starts: Array, ends: Array, holes: Any) -> Array:
    places = np.stack(np.broadcast_arrays(starts, ends), axis=-1)
    return np.asarray(shapely.intersects(holes, shapely.linestrings(np.stack([places.real, places.imag], axis=-1))))


def _way(places: Array, holes: Any) -> list[Leg]:
    """The shortest way from the first place to the second through the others; empty if there is none."""
    lengths = np.where(_blocked(places[:, None], places[None, :], holes), 0, abs(places[:, None] - places[None, :]))
    _, before = shortest_path(lengths, directed=False, indices=1, return_predecessors=True)
    path = [0]
    while before[path[-1]] >= 0:
        path.append(int(before[path[-1]]))
    return [Leg(complex(start), complex(end), TRANSIT) for start, end in pairwise(places[path])]
