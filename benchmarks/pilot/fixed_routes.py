"""What the pilot is measured against: routes that are planned ashore, flown by the same vehicle, sonar and daemon.

Each dive starts and ends where the pilot's does.
"""

import tempfile
import time
from dataclasses import replace

import numpy as np
import shapely

from auvdetect.model import load_model
from auvdetect.onboard import wire
from auvdetect.onboard.config import Config
from auvdetect.onboard.service import Service
from auvdetect.pilot.task import Task, starting_course
from auvdetect.polygons import coordinates_of, places_of
from auvdetect.records import Coverage
from auvdetect.route import SURVEY, Leg, track_length_m
from auvdetect.shore.rehearsal.scenario import Scenario
from auvdetect.survey.clearance import clearance_of
from auvdetect.survey.plans import LateralRangeCurve, make_plan
from auvdetect.survey.plans.headings import main_headings
from auvdetect.survey.plans.lanes import RUN_IN_M
from auvdetect.survey.plans.ordering import in_flying_order
from auvdetect.survey.plans.ways import WayFinder
from firmware_sim.world.steered import SteeredVehicle

MAX_DIVES = 4
MIN_LANE_M = 15.0


def fly(scenario: Scenario, legs: list[Leg], dive: int = 0) -> tuple[list[Coverage], float]:
    """The daemon's coverage of these joined legs, and the track that was flown."""
    settings = replace(scenario.settings, seed=scenario.settings.seed + 10_000 * dive)
    vehicle = SteeredVehicle(settings, scenario.handling)
    vehicle.follow(scenario.task.area.plane.lon_lats(leg.end for leg in legs))
    events = []
    with tempfile.TemporaryDirectory() as folder, Service(Config(state_dir=folder), load_model()) as service:
        while not vehicle.state.is_stopped:
            if (swath := vehicle.step()) is not None:
                events += service.handle(wire.encode(swath), time.monotonic())
            events += service.settle(vehicle.state.time)
        events += service.finish()
    coverage = [Coverage.from_dict(wire.unpack_event(body)) for topic, body in events if topic == "coverage"]
    return coverage, vehicle.track_m


def survey_and_fly_again(scenario: Scenario, enough_m: float) -> tuple[float, int, float | None]:
    """Plan on the first guess, fly, assess, and plan again until the goal. Gives the track, the dives and clearance.

    A dive that takes the track past `enough_m` is counted but not flown. The track is then the least that is needed,
    and the clearance is None.
    """
    task = scenario.task
    coverage: list[Coverage] = []
    curve, track_m, dives, clearance = LateralRangeCurve.assumed(task.settings.range_m), 0.0, 0, 0.0
    while dives < MAX_DIVES and clearance < task.settings.goal:
        plan = make_plan(task.area, curve, coverage, water=task.water, goal=task.settings.goal)
        if not (lanes := [leg for leg in plan.legs if leg.kind == SURVEY]):
            break
        legs = _round_trip(task, lanes, keep_direction=curve.sides_differ)
        if track_m + track_length_m(legs) > enough_m:
            return track_m + track_length_m(legs), dives + 1, None
        flown, flown_m = fly(scenario, legs, dives)
        coverage += flown
        track_m, dives = track_m + flown_m, dives + 1
        curve, clearance = LateralRangeCurve.of(coverage), clearance_of(coverage, task.area).clearance or 0.0
    return track_m, dives, clearance


def even_lanes(scenario: Scenario, spacing_m: float) -> list[Leg]:
    """Lanes along the area's longer side, cut to the water, in a short order and joined."""
    task = scenario.task
    heading = main_headings(task.area, None)[0]
    outline = places_of(task.area.shape) / heading
    count = int(np.ceil(np.ptp(outline.imag) / spacing_m))
    offsets_m = (outline.imag.min() + outline.imag.max()) / 2 + (np.arange(count) - (count - 1) / 2) * spacing_m
    ends_m = np.array([outline.real.min() - RUN_IN_M, outline.real.max() + RUN_IN_M])
    lines = shapely.linestrings(coordinates_of((ends_m + 1j * offsets_m[:, None]) * heading))
    wanted = task.area.shape.buffer(RUN_IN_M).intersection(task.water.inner.buffer(-0.1))
    lanes = []
    for piece in shapely.get_parts(shapely.intersection(lines, wanted)):
        if piece.length > MIN_LANE_M:
            whole = Leg(*places_of(piece)[[0, -1]].tolist())
            places = np.linspace(whole.start, whole.end, round(whole.length_m)).tolist()
            turnable = [place for place in places if task.water.can_circle(whole.entry._replace(place=place))]
            if turnable and abs(turnable[-1] - turnable[0]) > MIN_LANE_M:
                lanes.append(Leg(turnable[0], turnable[-1]))
    return _round_trip(task, lanes, keep_direction=False)


def _round_trip(task: Task, lanes: list[Leg], keep_direction: bool) -> list[Leg]:
    start, ways = starting_course(task), WayFinder(task.water)
    ordered, _ = in_flying_order(lanes, ways, keep_direction, start=start, end=start.place)
    legs, _ = ways.through(ordered, start)
    return legs + (ways.to_place(legs[-1].exit, start.place) or [])


def widest_spacing_m(scenarios: list[Scenario], spacings_m: list[float]) -> float | None:
    """The first of these falling spacings whose lanes reach the goal in every scenario, or None."""
    for spacing_m in spacings_m:
        if all(_reaches_goal(scenario, spacing_m) for scenario in scenarios):
            return spacing_m
    return None


def _reaches_goal(scenario: Scenario, spacing_m: float) -> bool:
    coverage, _ = fly(scenario, even_lanes(scenario, spacing_m))
    return (clearance_of(coverage, scenario.task.area).clearance or 0.0) >= scenario.task.settings.goal
