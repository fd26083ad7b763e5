"""The shortest of several plans that reach a goal, checked by the same measure of clearance as a flown dive."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import shapely

from auvdetect.errors import InputError
from auvdetect.geometry import Plane
from auvdetect.polygons import coordinates_of, places_of
from auvdetect.records import SIDES, Contact, Coverage, Detection
from auvdetect.route import Leg, Route, track_length_m, waypoints_of
from auvdetect.survey.clearance.bands import Bands
from auvdetect.survey.clearance.grid import CellGrid
from auvdetect.survey.clearance.measure import clearance_of, map_cumulative_pd, mean_over_area
from auvdetect.survey.clearance.raster import effort_by_tile
from auvdetect.survey.plans.detours import with_detours
from auvdetect.survey.plans.headings import candidate_headings
from auvdetect.survey.plans.lanes import RUN_IN_M, LanePlanner, Line
from auvdetect.survey.plans.lateral_range import LateralRangeCurve
from auvdetect.survey.plans.ordering import in_flying_order
from auvdetect.survey.plans.second_looks import second_looks
from auvdetect.task_area import TaskArea

USUAL_SPEED_MPS = 1.5
# About what a turn between two legs adds to the straight way from one to the next.
TURN_M = 15.0
MAX_SECOND_LOOKS = 500
# An area with less clearance than this is as good as new, and evenly spaced lines are tried on it too.
NEW_AREA_BELOW = 0.1
# Evenly spaced lines are easier to fly and to check, so they are taken unless they are this much longer.
EVEN_PREFERENCE = 1.05
# Lines aim this far above the goal, and twice as far each time that they turn out to fall short.
GOAL_MARGIN = 5e-4
MAX_TOP_UPS = 7


@dataclass(frozen=True, kw_only=True)
class Plan:
    """`legs` are in flying order. `before` and `after` are the clearance now, and that expected once they are flown."""

    area: TaskArea
    curve: LateralRangeCurve
    legs: list[Leg]
    goal: float
    before: float
    after: float
    speed_mps: float

    @property
    def length_m(self) -> float:
        """From the first waypoint to the last, transits included."""
        return track_length_m(self.legs)

    @property
    def duration_s(self) -> float:
        turns = max(len(self.legs) - 1, 0)
        return (self.length_m + TURN_M * turns) / self.speed_mps

    @property
    def crosses_hole(self) -> bool:
        track = shapely.LineString(coordinates_of(waypoints_of(self.legs)))
        return bool(track.intersects(self.area.holes))

    @property
    def route(self) -> Route:
        """What a vehicle needs of the plan."""
        home = self.legs[0].start if self.legs else complex(places_of(self.area.shape.centroid)[0])
        altitude_m = self.curve.altitude_m
        return Route(plane=self.area.plane, legs=self.legs, altitude_m=altitude_m, speed_mps=self.speed_mps, home=home)


def make_plan(
    area: TaskArea,
    curve: LateralRangeCurve,
    coverage: Sequence[Coverage] = (),
    *,
    goal: float = 0.95,
    speed_mps: float = USUAL_SPEED_MPS,
    contacts: Sequence[Contact] = (),
    detections: Sequence[Detection] = (),
) -> Plan:
    """The plan that raises the area's clearance to `goal`, or as near to it as was found.

    `coverage` is what has been flown. Doubtful ones among `contacts` get a second look; `detections` are theirs.
    """
    if not 0 < goal < 1:
        raise InputError("the goal must lie between 0 and 1, such as 0.95")
    flown, before = Bands.of([], area.plane), 0.0
    if coverage:
        so_far = clearance_of(coverage, area)
        flown, before = so_far.bands, so_far.clearance or 0.0
    grid, headings = CellGrid.over(area.shape), candidate_headings(area, flown)

    looks = second_looks(contacts, detections, area, curve, usual_heading=headings[0])
    if len(looks) > MAX_SECOND_LOOKS:
        limit = f"the limit is {MAX_SECOND_LOOKS}, so raise the threshold"
        raise InputError(f"{len(looks):,} contacts are doubtful; {limit}")

    def clearance_with(lines: Sequence[Leg]) -> float:
        """Expected once the second looks and these lines are flown."""
        if not looks and not lines:
            return before
        planned = _expected_bands([*looks, *lines], area.plane, curve)
        return mean_over_area(map_cumulative_pd(flown + planned, grid, area))

    lines: list[Leg] = []
    after = clearance_with(lines)
    if after < goal:
        planners = [LanePlanner(area, curve, heading) for heading in headings]
        _sample_effort(flown + _expected_bands(looks, area.plane, curve), grid, planners)
        best = _choose_shortest_lines(planners, goal - after, curve, is_new_area=before < NEW_AREA_BELOW)
        lines, after = _top_up_to_goal(best, goal, clearance_with)
    legs = with_detours(in_flying_order(looks + lines, keep_direction=curve.sides_differ), area.holes)
    return Plan(area=area, curve=curve, legs=legs, goal=goal, before=before, after=after, speed_mps=speed_mps)


def _sample_effort(bands: Bands, grid: CellGrid, planners: Sequence[LanePlanner]) -> None:
    """Give each planner the search effort of these bands at its own points."""
    cells = [grid.cells_at(planner.places) for planner in planners]
    every_cell = np.broadcast_to(True, (grid.rows, grid.columns))
    for (tile_rows, tile_columns), effort in effort_by_tile(bands, grid, every_cell):
        for planner, (grid_rows, grid_columns) in zip(planners, cells, strict=True):
            rows, columns = grid_rows - tile_rows.start, grid_columns - tile_columns.start
            in_tile = (rows >= 0) & (rows < effort.shape[0]) & (columns >= 0) & (columns < effort.shape[1])
            planner.effort[in_tile] = effort[rows[in_tile], columns[in_tile]]


class _Candidate(NamedTuple):
    shortfall: float
    cost_m: float
    planner: LanePlanner
    lines: list[Line]


def _choose_shortest_lines(
    planners: Sequence[LanePlanner], rise: float, curve: LateralRangeCurve, is_new_area: bool
) -> LanePlanner:
    """The planner that adds `rise` to the clearance in the least track, holding those lines.

    If none can, it is the one that comes nearest.
    """
    methods = [(LanePlanner.add_greedily, EVEN_PREFERENCE)]
    if is_new_area:
        methods.append((LanePlanner.space_evenly, 1.0))
    candidates = []
    for planner in planners:
        goal = planner.clearance() + rise + GOAL_MARGIN
        for choose_lines, penalty in methods:
            planner.set_lines([])
            choose_lines(planner, goal)
            legs = in_flying_order(planner.legs(), keep_direction=curve.sides_differ)
            track_m = track_length_m(legs) + TURN_M * len(legs)
            # Rounded, so that track decides between those that come equally near.
            shortfall = round(max(goal - planner.clearance(), 0), 2)
            candidates.append(_Candidate(shortfall, penalty * track_m, planner, list(planner.lines)))
    best = min(candidates, key=lambda candidate: (candidate.shortfall, candidate.cost_m))
    best.planner.set_lines(best.lines)
    return best.planner


def _top_up_to_goal(
    planner: LanePlanner, goal: float, clearance_with: Callable[[Sequence[Leg]], float]
) -> tuple[list[Leg], float]:
    """The planner's lines and their clearance, with more lines where they fall short.

    A planner sees only a sample of the area, so what it promises is checked on the whole by `clearance_with`.
    """
    for attempt in range(MAX_TOP_UPS):
        lines, promised = planner.legs(), planner.clearance()
        checked = clearance_with(lines)
        if checked >= goal:
            break
        planner.add_greedily(promised + goal - checked + GOAL_MARGIN * 2**attempt)
        if planner.clearance() <= promised + 1e-6:
            break
    return lines, checked


def _expected_bands(legs: Sequence[Leg], plane: Plane, curve: LateralRangeCurve) -> Bands:
    """The coverage that these legs are expected to give, without their run-ins. Each leg is a pass of its own."""
    records = []
    for number, leg in enumerate(legs):
        heading = (leg.end - leg.start) / leg.length_m
        start, end = leg.start + RUN_IN_M * heading, leg.end - RUN_IN_M * heading
        to_port = 1j * heading * curve.far_m
        # Both run anticlockwise, as the detector's outlines do.
        rings = {
            "port": np.array([start, end, end + to_port, start + to_port]),
            "starboard": np.array([start - to_port, end - to_port, end, start]),
        }
        for side, pd_by_range in zip(SIDES, curve.pd, strict=True):
            lons, lats = plane.to_lon_lat(rings[side].real, rings[side].imag)
            record = Coverage(
                stream=str(number),
                side=side,
                first_ping=0,
                pings=1,
                near_m=0.0,
                far_m=curve.far_m,
                outline=tuple(zip(lons, lats, strict=True)),
                area_m2=None,
                searched=True,
                pd_by_range=tuple(pd_by_range.tolist()),
                position_error_m=curve.error_m,
            )
            records.append(record)
    return Bands.of(records, plane)
