"""The plan of a whole dive: the chosen legs, joined by turns and transits, and checked against the water."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from auvdetect.errors import InputError
from auvdetect.polygons import places_of
from auvdetect.records import Array, Contact, Coverage, Detection
from auvdetect.route import SECOND_LOOK, Leg, Route, track_length_m, waypoints_of
from auvdetect.settings import GOAL
from auvdetect.survey.clearance.bands import Bands
from auvdetect.survey.clearance.effort import cumulative_pd
from auvdetect.survey.clearance.grid import CellGrid
from auvdetect.survey.clearance.measure import clearance_of
from auvdetect.survey.clearance.raster import effort_by_tile
from auvdetect.survey.plans.choice import SearchSoFar, check_size, choose_legs, effort_of_legs
from auvdetect.survey.plans.headings import lane_heading_of, main_headings
from auvdetect.survey.plans.lateral_range import LateralRangeCurve
from auvdetect.survey.plans.sample import sample_places
from auvdetect.survey.plans.second_looks import second_looks
from auvdetect.survey.plans.water import SafeWater
from auvdetect.survey.plans.ways import WayFinder
from auvdetect.task_area import TaskArea
from auvdetect.words import count

USUAL_SPEED_MPS = 1.5
MAX_SECOND_LOOKS = 500


@dataclass(frozen=True, kw_only=True)
class Plan:
    """`legs` are the whole track. `before` and `after` are the clearance now, and that expected once they are flown.

    `advice` says, in sentences, what the plan leaves undone and what would help.
    """

    area: TaskArea
    water: SafeWater
    curve: LateralRangeCurve
    legs: list[Leg]
    goal: float
    before: float
    after: float
    speed_mps: float
    advice: list[str]

    @property
    def length_m(self) -> float:
        """From the first waypoint to the last, turns and transits included."""
        return track_length_m(self.legs)

    @property
    def duration_s(self) -> float:
        return self.length_m / self.speed_mps

    @property
    def route(self) -> Route:
        """What a vehicle needs of the plan."""
        home = self.legs[0].start if self.legs else complex(places_of(self.area.shape.point_on_surface())[0])
        return Route(
            plane=self.area.plane,
            legs=self.legs,
            altitude_m=self.curve.altitude_m,
            speed_mps=self.speed_mps,
            range_m=self.curve.range_m,
            home=home,
        )


def make_plan(
    area: TaskArea,
    curve: LateralRangeCurve,
    coverage: Sequence[Coverage] = (),
    *,
    water: SafeWater | None = None,
    goal: float = GOAL.default,
    speed_mps: float = USUAL_SPEED_MPS,
    contacts: Sequence[Contact] = (),
    detections: Sequence[Detection] = (),
) -> Plan:
    """The plan that raises the area's clearance to `goal`, or as near to it as was found, and keeps to the `water`.

    That is the area itself unless it is given. `coverage` is what has been flown. Each of the `contacts` gets a second
    look; `detections` are theirs.
    """
    GOAL.check(goal, "the goal")
    check_size(area, curve)
    water = water or SafeWater.of(area, nav_error_m=curve.error_m)
    ways, so_far = WayFinder(water), _search_so_far(area, coverage)
    by_score = sorted(contacts, key=lambda contact: -contact.score)
    wanted = second_looks(by_score, detections, area, curve, water, main_headings(area, so_far.lane_heading)[0])
    looks = [look for look in wanted[:MAX_SECOND_LOOKS] if look]

    choice = choose_legs(area, ways, curve, so_far, goal=goal, looks=looks)
    legs, dropped = ways.through(choice.legs)
    if hazard := water.hazard(waypoints_of(legs)):
        raise InputError(f"{area.name}: no safe plan was found, as {hazard}")

    after, advice = choice.after, list(choice.advice)
    if dropped:
        after = _clearance_after([leg for leg in choice.legs if leg not in dropped], area, curve, so_far)
        advice.append(f"No safe way was found to {count(len(dropped), 'leg')}. A wider operating area would help.")
    if unlooked := min(len(wanted), MAX_SECOND_LOOKS) - sum(leg.kind == SECOND_LOOK for leg in legs):
        advice.append(f"There is no safe second look at {count(unlooked, 'contact')}, too near the water's edge.")
    if len(wanted) > MAX_SECOND_LOOKS:
        advice.append(f"Of {len(wanted):,} contacts, only the {MAX_SECOND_LOOKS} strongest get a second look.")
    return Plan(
        area=area,
        water=water,
        curve=curve,
        legs=legs,
        goal=goal,
        before=choice.before,
        after=after,
        speed_mps=speed_mps,
        advice=advice,
    )


def _search_so_far(area: TaskArea, coverage: Sequence[Coverage]) -> SearchSoFar:
    if not coverage:
        return SearchSoFar()
    flown = clearance_of(coverage, area)
    effort_at = partial(_effort_at, flown.bands, flown.grid)
    return SearchSoFar(flown.clearance or 0.0, effort_at, lane_heading_of(flown.bands))


def _effort_at(bands: Bands, grid: CellGrid, places: Array) -> Array:
    """(N, 3): the search effort of these bands at (N,) places on the grid."""
    rows, columns = grid.cells_at(places)
    rows, columns = rows.clip(0, grid.rows - 1), columns.clip(0, grid.columns - 1)
    is_wanted = np.zeros((grid.rows, grid.columns), bool)
    is_wanted[rows, columns] = True
    effort = np.zeros((len(places), 3), np.float32)
    for (down, across), tile in effort_by_tile(bands, grid, is_wanted):
        in_tile = (rows >= down.start) & (rows < down.stop) & (columns >= across.start) & (columns < across.stop)
        effort[in_tile] = tile[rows[in_tile] - down.start, columns[in_tile] - across.start]
    return effort


def _clearance_after(legs: Sequence[Leg], area: TaskArea, curve: LateralRangeCurve, so_far: SearchSoFar) -> float:
    places = sample_places(area, curve.far_m)
    effort = so_far.effort_at(places)
    rise = cumulative_pd(effort + effort_of_legs(legs, places, curve)) - cumulative_pd(effort)
    return so_far.clearance + float(rise.mean(dtype=np.float64))
