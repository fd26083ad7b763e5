"""Safe ways from one course to another, round islands and through channels.

Where no Dubins path fits the water, an A* search chains several through *gates*: courses that lead past the
headlands and along the narrows. Each path is checked against the water only when the search comes to use it.
"""

import heapq
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import shapely
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from auvdetect.polygons import coordinates_of, places_of, polygons_in
from auvdetect.records import Array
from auvdetect.route import TRANSIT, TURN, Course, Leg
from auvdetect.survey.plans.turns import bends_of, dubins_lengths_m, dubins_ways
from auvdetect.survey.plans.water import SafeWater

# A search uses this many of the nearest gates, and gives up after checking this many paths.
MAX_GATES = 1500
MAX_CHECKS = 2000
# Overrating the distance that is left makes the search much quicker, and its way a little longer.
HASTE = 1.3
# Gates in the narrows lie this far inside the standoff.
GATE_INSET_M = 0.6
# Estimating distances tests about this many straight lines against the water.
MAX_SIGHT_LINES = 12_000
_COMPASS = np.exp(2j * np.pi * np.arange(8) / 8)


class WayFinder:
    """Finds legs of the kinds TURN and TRANSIT. Keep one for as long as the water stays the same."""

    def __init__(self, water: SafeWater) -> None:
        self.water = water
        self._joined_room: dict[int, Any] = {}

    def between(self, start: Course, end: Course) -> list[Leg] | None:
        """The legs from `start` to `end`, or None if no safe way was found."""
        return self._to_any(start, [end])

    def to_place(self, start: Course, place: complex) -> list[Leg] | None:
        """The legs to a place, arriving on any heading from which the vehicle can circle there."""
        ends = [Course(place, complex(heading)) for heading in _COMPASS]
        ends = [end for end in ends if self.water.can_circle(end)]
        ends.sort(key=lambda end: dubins_ways(start, end, self.water.arc_radius_m)[0].length_m)
        return self._to_any(start, ends) if ends else None

    def through(self, legs: Sequence[Leg], start: Course | None = None) -> tuple[list[Leg], list[Leg]]:
        """These legs in their order with the ways between them, and apart from that, those that cannot be reached."""
        joined: list[Leg] = []
        dropped = []
        for leg in legs:
            way = None
            if self.water.allows([leg.start, leg.end]):
                way = [] if start is None else self.between(start, leg.entry)
            if way is None:
                dropped.append(leg)
            else:
                joined += [*way, leg]
                start = leg.exit
        return joined, dropped

    def room_joined_to(self, place: complex) -> Any:
        """The part of the water's turning room that the vehicle can reach from near this place, and come back from."""
        pieces = polygons_in(self.water.turning_room)
        if len(pieces) < 2:
            return self.water.turning_room
        home = int(shapely.distance(pieces, shapely.Point(place.real, place.imag)).argmin())
        if home not in self._joined_room:
            centres = places_of(shapely.point_on_surface(pieces))
            circling = [Course(complex(centre) + self.water.arc_radius_m, 1j) for centre in centres]
            # A way can be flown backward too, so one search answers for both directions.
            is_joined = [self.between(circling[home], course) is not None for course in circling]
            self._joined_room[home] = shapely.multipolygons(pieces[is_joined])
        return self._joined_room[home]

    def distances_m(self, places: Array) -> Array:
        """(N, N): about how far it is through the water between each two of these places, without the turns."""
        straight_m = abs(places[:, None] - places)
        if self.water.inner.area > 0.999 * self.water.inner.convex_hull.area:
            return straight_m
        nodes = np.concatenate([places, np.unique(self._gates.place)[:MAX_GATES]])
        apart_m = abs(nodes[:, None] - nodes)
        neighbours = min(max(MAX_SIGHT_LINES // len(nodes), 12), len(nodes) - 1)
        nearest = np.argpartition(apart_m, neighbours, axis=1)[:, : neighbours + 1]
        pairs = np.column_stack([np.repeat(np.arange(len(nodes)), neighbours + 1), nearest.ravel()])
        first, second = np.divmod(np.unique(np.sort(pairs, axis=1) @ (len(nodes), 1)), len(nodes))
        is_open = self._is_in_sight(nodes[first], nodes[second])
        first, second = first[is_open], second[is_open]
        graph = csr_array((apart_m[first, second] + 1e-6, (first, second)), shape=apart_m.shape)
        found_m = dijkstra(graph, directed=False, indices=np.arange(len(places)))[:, : len(places)]
        # Near neighbours alone do not join clusters that lie far apart.
        return np.where(np.isfinite(found_m), found_m, 2 * straight_m)

    def _to_any(self, start: Course, ends: Sequence[Course]) -> list[Leg] | None:
        """All the `ends` are at one place."""
        for end in ends:
            if (direct := self._direct(start, end)) is not None:
                return self._legs_through([start.place, *direct[1], end.place])
        if not self._are_connected(start.place, ends[0].place):
            return None
        bends = self._search(start, ends)
        return None if bends is None else self._legs_through([start.place, *bends, ends[0].place])

    def _direct(self, start: Course, end: Course) -> tuple[float, list[complex]] | None:
        """The length and the bends of the shortest Dubins path that fits."""
        for way in dubins_ways(start, end, self.water.arc_radius_m):
            bends = bends_of(way, start, self.water.arc_radius_m)
            if self.water.allows([start.place, *bends, end.place]):
                return way.length_m, bends
        return None

    def _search(self, start: Course, ends: Sequence[Course]) -> list[complex] | None:
        """The bends of a way through the gates."""
        goal = ends[0].place
        places, headings = self._gates_for(start.place, goal)
        places = np.concatenate([[end.place for end in ends], places, [start.place]])
        headings = np.concatenate([[end.heading for end in ends], headings, [start.heading]])
        first = len(places) - 1
        left_m = HASTE * abs(places - goal)
        is_open = np.ones(len(places), bool)
        # For each gate that has been reached: the length and the bends of the way there.
        reached: dict[int, tuple[float, list[complex]]] = {}
        queue: list[tuple[float, int, int]] = []

        def course_of(gate: int) -> Course:
            return Course(complex(places[gate]), complex(headings[gate]))

        def reach(gate: int, length_m: float, bends: list[complex]) -> None:
            reached[gate], is_open[gate] = (length_m, bends), False
            steps = places - places[gate]
            # A gate is passed going onward. Only at the two ends may the way double back.
            lies_ahead = ((steps / headings[gate]).real > 0) | (gate == first)
            is_worth_trying = lies_ahead & ((steps / headings).real > 0)
            is_worth_trying[: len(ends)] = True
            onward = np.flatnonzero(is_worth_trying & is_open)
            onward = onward[self._is_in_sight(places[gate], places[onward])]
            there = Course(places[onward], headings[onward])  # type: ignore[arg-type]
            totals_m = length_m + dubins_lengths_m(course_of(gate), there, self.water.arc_radius_m) + left_m[onward]
            for total_m, next_gate in zip(totals_m.tolist(), onward.tolist(), strict=True):
                heapq.heappush(queue, (total_m, next_gate, gate))

        reach(first, 0.0, [])
        checks = 0
        while queue and checks < MAX_CHECKS:
            _, gate, previous = heapq.heappop(queue)
            if gate in reached:
                continue
            checks += 1
            if (direct := self._direct(course_of(previous), course_of(gate))) is None:
                continue
            length_m, bends = reached[previous][0] + direct[0], reached[previous][1] + direct[1]
            if gate < len(ends):
                return bends
            reach(gate, length_m, bends)
        return None

    def _gates_for(self, start: complex, goal: complex) -> tuple[Array, Array]:
        """The places and the headings of the nearest gates, and of a ring about each end, by which to come about."""
        places, headings = np.asarray(self._gates.place), np.asarray(self._gates.heading)
        nearest = np.argsort(abs(places - start) + abs(places - goal))[:MAX_GATES]
        outward = np.tile(_COMPASS, 2)
        ring = np.repeat([start, goal], len(_COMPASS)) + 3 * self.water.arc_radius_m * outward
        return (
            np.concatenate([places[nearest], ring, ring]),
            np.concatenate([headings[nearest], 1j * outward, -1j * outward]),
        )

    @cached_property
    def _gates(self) -> Any:
        """A `Course` whose fields are arrays. Each gate comes twice, once for each direction."""
        water = self.water
        places, headings = [np.empty(0, complex)], [np.empty(0, complex)]
        # In open water, the gates lie a turning circle off each headland, along the shore.
        for corners, before, after in _corners_of(water.turning_room.simplify(water.circle_m / 6)):
            is_headland = (after / before).imag < 0
            places.append(corners[is_headland])
            headings.append((before * np.sqrt(after / before))[is_headland])
        # In the narrows, they lie at both ends of each stretch of shore that a headland bounds.
        for corners, before, after in _corners_of(water.inner.buffer(-GATE_INSET_M).simplify(GATE_INSET_M / 2)):
            ends, is_headland = np.roll(corners, -1), (after / before).imag < 0
            middles = shapely.points(coordinates_of((corners + ends) / 2))
            is_narrow = ~shapely.dwithin(water.turning_room, middles, water.circle_m)
            is_wanted = is_narrow & (is_headland | np.roll(is_headland, -1))
            places += [corners[is_wanted], ends[is_wanted]]
            headings += [after[is_wanted], after[is_wanted]]
        gate_places: Any = np.concatenate(places * 2)
        gate_headings: Any = np.concatenate([*headings, *(-part for part in headings)])
        return Course(gate_places, gate_headings)

    def _is_in_sight(self, starts: Array | complex, ends: Array) -> Array:
        """Whether the straight line from each start to its end keeps the standoff."""
        lines = np.stack(np.broadcast_arrays(starts, ends), axis=-1)
        return np.asarray(shapely.covers(self.water.inner, shapely.linestrings(coordinates_of(lines))))

    def _are_connected(self, start: complex, end: complex) -> bool:
        parts = polygons_in(self.water.inner)
        has_start, has_end = (shapely.intersects_xy(parts, place.real, place.imag) for place in (start, end))
        return bool((has_start & has_end).any())

    def _legs_through(self, waypoints: Sequence[complex]) -> list[Leg]:
        steps = [(here, there) for here, there in pairwise(waypoints) if here != there]
        longest_in_turn_m = self.water.arc_radius_m
        return [Leg(here, there, TRANSIT if abs(there - here) > longest_in_turn_m else TURN) for here, there in steps]


def _corners_of(shape: Any) -> list[tuple[Array, Array, Array]]:
    """For each ring, with the shape on its port side: its corners, and the headings before and after each."""
    rings = []
    for ring in shapely.get_rings(shapely.orient_polygons(polygons_in(shape))):
        corners = places_of(ring)
        after = np.exp(1j * np.angle(np.diff(corners)))
        rings.append((corners[:-1], np.roll(after, 1), after))
    return rings
