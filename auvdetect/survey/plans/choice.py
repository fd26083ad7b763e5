"""The legs that raise an area's clearance to a goal in the least track. The shore and the pilot both choose so."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import shapely

from auvdetect.errors import InputError
from auvdetect.polygons import places_of, polygons_in
from auvdetect.records import Array
from auvdetect.route import Course, Leg
from auvdetect.survey.clearance.effort import cumulative_pd, effort_of
from auvdetect.survey.plans.advice import advice_for
from auvdetect.survey.plans.headings import PARALLEL_SINE, main_headings, with_slanted
from auvdetect.survey.plans.lanes import ROWS_PER_RANGE, RUN_IN_M, Lanes, Line
from auvdetect.survey.plans.lateral_range import LateralRangeCurve
from auvdetect.survey.plans.line_set import LineSet
from auvdetect.survey.plans.ordering import in_flying_order
from auvdetect.survey.plans.pattern import MAX_PASSES, pattern_rows
from auvdetect.survey.plans.sample import MIN_POINTS, sample_places
from auvdetect.survey.plans.ways import WayFinder
from auvdetect.task_area import TaskArea

# The limits of one plan, in the sonar's ground range: the side of a square of the area's size, and the area's span.
MAX_SIDE_RANGES, MAX_SPAN_RANGES = 400, 1000
# Lines aim this far above the goal, since they are judged on a sample.
GOAL_MARGIN = 1e-3
# A line is not worth flying if it gains less than this share of what it would on new seabed. The second share holds
# where the goal turns out to be out of reach, since the last thousandths would cost most of the track.
MIN_RATE_SHARE, MIN_RATE_SHARE_IF_SHORT = 0.001, 0.01
# Regular lanes are easier to fly and to check, and standing ones keep a vehicle from changing its mind. So other
# lines must be shorter by this factor.
STEADY_PREFERENCE = 1.03
# The more of the area is too near the shore to turn in, the more headings are tried: (share of the area, headings).
HEADINGS_BY_RIM = ((0.4, 8), (0.12, 4), (0.0, 2))


def _no_effort(places: Array) -> Array:
    return np.zeros((len(places), 3), np.float32)


@dataclass(frozen=True)
class SearchSoFar:
    """What has been flown. `effort_at` gives the search effort, (N, 3), at (N,) places in the area."""

    clearance: float = 0.0
    effort_at: Callable[[Array], Array] = _no_effort
    lane_heading: complex | None = None


@dataclass(frozen=True)
class Choice:
    """`legs` are in flying order, but not joined. `before` and `after` are the clearance now, and once they are flown.

    `advice` says, in sentences, what cannot be searched and what would help.
    """

    legs: list[Leg]
    before: float
    after: float
    advice: list[str]


def choose_legs(
    area: TaskArea,
    ways: WayFinder,
    curve: LateralRangeCurve,
    so_far: SearchSoFar,
    *,
    goal: float,
    looks: Sequence[Leg] = (),
    standing: Sequence[Leg] = (),
    quality_at: Callable[[Array, complex], Array] | None = None,
    start: Course | None = None,
    end: complex | None = None,
) -> Choice:
    """The `looks`, and the lines that then reach the goal, or come as near to it as was found.

    Args:
        standing: The lines of an earlier choice that are still to be flown. They are kept unless others do better.
        quality_at: For (N,) places and a heading, (N,) factors on the curve's -ln(1 - Pd).
        start, end: Where the vehicle is, and where it is to finish.
    """
    check_size(area, curve)
    water, places = ways.water, sample_places(area, curve.far_m)
    room = ways.room_joined_to(_middle_of_most_water(area, ways) if start is None else start.place)
    looks = [
        look for look in looks if shapely.dwithin(room, shapely.Point(look.end.real, look.end.imag), water.circle_m)
    ]
    effort = np.array(so_far.effort_at(places), np.float32)
    pd_before = cumulative_pd(effort)
    effort += effort_of_legs(looks, places, curve)

    def clearance_with(effort: Array) -> float:
        """The sample gives only the rise, since the clearance so far is known better."""
        return so_far.clearance + float((cumulative_pd(effort) - pd_before).mean(dtype=np.float64))

    is_in_reach = _is_in(room.buffer(water.circle_m + curve.far_m).union(_narrows(ways, room, curve)), places)
    needed_gain = (goal - clearance_with(effort)) * len(places)
    misses = 1 - cumulative_pd(effort)
    if needed_gain > misses[is_in_reach].sum() - (1 - goal) / 4 * is_in_reach.sum():
        # The goal is out of reach, so clear what can be reached as far as the goal, and no further.
        needed_gain = misses[is_in_reach].sum() - (1 - goal) * is_in_reach.sum()

    order = partial(in_flying_order, ways=ways, keep_direction=curve.sides_differ, start=start, end=end)
    if needed_gain <= 0 or room.is_empty:
        legs, _ = order(looks)
    else:
        main = main_headings(area, so_far.lane_heading)
        rim_share = 1 - _is_in(room, places[is_in_reach]).mean()
        all_lanes = []
        for heading in with_slanted(main, area, next(count for share, count in HEADINGS_BY_RIM if rim_share >= share)):
            quality = np.ones(len(places)) if quality_at is None else quality_at(places, heading)
            all_lanes.append(Lanes(heading, area, places, curve, water, room, quality))
        needed_gain += min(GOAL_MARGIN, (1 - goal) / 10) * len(places)
        candidates = []
        for lines in _first_lines(all_lanes[: len(main)], all_lanes, effort, standing, goal):
            line_set = _completed(LineSet(all_lanes, effort, needed_gain), lines, area, curve)
            legs, track_m = order([*looks, *line_set.legs()])
            # Rounded up, so that track decides between those that come about equally near.
            shortfall = math.ceil(max(line_set.shortfall, 0) / len(places) * 100)
            candidates.append((shortfall, track_m * (1 if lines else STEADY_PREFERENCE), legs, line_set.effort))
        _, _, legs, effort = min(candidates, key=lambda candidate: candidate[:2])

    after = clearance_with(effort)
    advice = advice_for(area, water, room, places, cumulative_pd(effort), is_in_reach, goal) if after < goal else []
    return Choice(legs, so_far.clearance, after, advice)


def check_size(area: TaskArea, curve: LateralRangeCurve) -> None:
    """Refuse an area that is too large for one plan."""
    west, south, east, north = area.shape.bounds
    max_km2, max_span_km = (MAX_SIDE_RANGES * curve.far_m / 1000) ** 2, MAX_SPAN_RANGES * curve.far_m / 1000
    if area.area_m2 / 1e6 > max_km2 or max(east - west, north - south) / 1000 > max_span_km:
        raise InputError(
            f"{area.name}: the area is too large for one plan; at a range of {curve.range_m:.0f} m the limits are "
            f"{max_km2:.3g} km² and {max_span_km:.3g} km across, so split it"
        )


def effort_of_legs(legs: Sequence[Leg], places: Array, curve: LateralRangeCurve) -> Array:
    """(N, 3): the search effort that legs on any headings are expected to give at (N,) places, without run-ins."""
    step_m = curve.far_m / ROWS_PER_RANGE
    pd = curve.sample(step_m)
    offsets_m = (np.arange(len(pd)) - len(pd) // 2) * step_m
    effort = _no_effort(places)
    for leg in legs:
        ahead_and_to_port = (places - leg.start) * leg.heading.conjugate()
        is_abeam = abs(ahead_and_to_port.real - leg.length_m / 2) < leg.length_m / 2 - RUN_IN_M
        seen = np.flatnonzero(is_abeam & (abs(ahead_and_to_port.imag) < offsets_m[-1]))
        effort[seen] += effort_of(np.interp(-ahead_and_to_port.imag[seen], offsets_m, pd), 1j * leg.heading)
    return effort


def _first_lines(
    main_lanes: Sequence[Lanes], all_lanes: Sequence[Lanes], effort: Array, standing: Sequence[Leg], goal: float
) -> list[list[Line]]:
    """The sets of lines that are worth starting from: the standing ones, regular patterns, and none at all.

    In a large area, each takes long to complete and the patterns do best, so fewer are tried.
    """
    is_small = len(effort) < 2 * MIN_POINTS
    kept = [
        lanes.line_like(leg)
        for leg in standing
        for lanes in all_lanes
        if abs((leg.heading / lanes.heading).imag) < PARALLEL_SINE / 2
    ]
    starts = [[line for line in kept if line]]
    for lanes in main_lanes if is_small else main_lanes[:1]:
        if belt := lanes.rows_of_new_seabed(effort):
            starts.append(lanes.lines_on(pattern_rows(lanes.swath_weights * lanes.usual_quality, belt, goal), effort))
    starts = [lines for lines in starts if lines]
    return [*starts, []] if is_small or not starts else starts


def _completed(line_set: LineSet, first_lines: Sequence[Line], area: TaskArea, curve: LateralRangeCurve) -> LineSet:
    sweep_width_m = float(curve.pd.mean()) * 2 * curve.far_m
    new_seabed_rate = sweep_width_m * len(line_set.effort) / area.area_m2
    max_track_m = MAX_PASSES * (area.area_m2 / (2 * curve.far_m) + area.shape.length / 2)
    line_set.add(first_lines)
    line_set.add_greedily(MIN_RATE_SHARE * new_seabed_rate, max_track_m)
    line_set.settle()
    if line_set.shortfall > GOAL_MARGIN * len(line_set.effort):
        line_set.drop_unrewarding(MIN_RATE_SHARE_IF_SHORT * new_seabed_rate)
    line_set.give_up_spare_gain()
    return line_set


def _middle_of_most_water(area: TaskArea, ways: WayFinder) -> complex:
    """A place in that piece of the turning room which lies nearest to the most of the area."""
    pieces = polygons_in(ways.water.turning_room)
    if len(pieces) < 2:
        return 0j
    surroundings = shapely.buffer(pieces, ways.water.circle_m + ways.water.standoff_m, quad_segs=2)
    best = pieces[shapely.area(shapely.intersection(surroundings, area.shape)).argmax()]
    return complex(places_of(best.point_on_surface())[0])


def _narrows(ways: WayFinder, room: Any, curve: LateralRangeCurve) -> Any:
    """What can be seen from the channels between the pieces of the `room`."""
    if len(polygons_in(room)) < 2:
        return shapely.Polygon()
    return ways.water.inner.intersection(room.convex_hull).buffer(curve.far_m, quad_segs=2)


def _is_in(shape: Any, places: Array) -> Array:
    shapely.prepare(shape)
    return np.asarray(shapely.contains_xy(shape, places.real, places.imag))
