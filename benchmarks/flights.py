"""Simulated flights, searched in memory, with the true object of each detection."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from pyproj import Geod
from scipy.spatial import KDTree

import firmware_sim
from auvdetect.detect.detector import search_all
from auvdetect.detect.searcher import Searcher
from auvdetect.formats import InputOptions
from auvdetect.model import load_model
from auvdetect.records import Detection, Swath
from auvdetect.survey.lane_drift import allowing_for_drift
from auvdetect.survey.loading.loader import PICTURED_MARGIN, SearchSettings
from auvdetect.survey.loading.runner import SWATH_PINGS
from auvdetect.survey.survey import Survey
from firmware_sim.world.mission import Mission
from firmware_sim.world.track import Track

GEOD = Geod(ellps="WGS84")
# A detection belongs to the object within this distance of where the vehicle's true track puts it.
MATCH_M = 1.2

Objects = dict[int, firmware_sim.PlantedObject]
Route = list[list[tuple[float, float]]]


class Flight(NamedTuple):
    """A survey, the object of each of its detections that has one, and all the objects that were there."""

    survey: Survey
    objects: Objects
    truth: list[firmware_sim.PlantedObject]


def place_on_route(seed: int, across_m: float, along_m: float) -> tuple[float, float]:
    """Longitude and latitude. Each seed's route has a heading of its own."""
    bearing_deg = math.degrees(math.atan2(across_m, along_m)) + 47 * seed
    return GEOD.fwd(-9.12, 38.42, bearing_deg, math.hypot(across_m, along_m))[:2]


def fly_over_rocks(*, states_pd: bool, **settings: object) -> Flight:
    """The survey is as `changes` loads it from a log. Without `states_pd`, the search takes a fifth of the time."""
    mission = firmware_sim.simulate(seabed="rocky", navigation="noisy", **settings)
    model = load_model()
    searcher = Searcher(model, threshold=-math.inf)
    if states_pd:
        searcher = SearchSettings(model, model.threshold, InputOptions()).detector(-math.inf)
    found, coverage = search_all(searcher, mission.swaths(SWATH_PINGS))
    found = [seen if seen.score >= model.threshold - PICTURED_MARGIN else replace(seen, chip=None) for seen in found]
    detections = [seen for seen in found if seen.score >= model.threshold]
    survey = allowing_for_drift(Survey.from_records(detections, coverage, model.threshold, candidates=found, weak=True))
    return Flight(replace(survey, model_threshold=model.threshold), objects_of(found, mission), mission.truth)


def objects_of(detections: list[Detection], mission: Mission) -> Objects:
    """By the detection's id, for those that are of an object."""
    if not detections or not mission.truth:
        return {}
    track = Track(mission.settings)
    poses = track.poses(np.array([seen.ping for seen in detections]) / mission.settings.ping_rate_hz)
    across_m = np.array([(seen.ground_range_m or 0) * (1 if seen.side == "starboard" else -1) for seen in detections])
    places = np.column_stack([poses.x + across_m * np.cos(poses.yaw), poses.y - across_m * np.sin(poses.yaw)])
    truth = track.frame.place(*np.array([(item.lat, item.lon) for item in mission.truth]).T)
    apart_m, nearest = KDTree(np.column_stack(truth)).query(places)
    matches = zip(detections, apart_m, nearest, strict=True)
    return {seen.id: mission.truth[index] for seen, off_m, index in matches if off_m <= MATCH_M}


def renavigated(swaths: Iterable[Swath], mission: Mission, drift_m: float) -> list[Swath]:
    """The pings of a mission with exact navigation, as they would be logged with noisy navigation and this drift."""
    track = Track(replace(mission.settings, navigation="noisy", drift_m=drift_m))
    logged = []
    for swath in swaths:
        seconds = (swath.first_ping + np.arange(swath.pings)) / mission.settings.ping_rate_hz
        logged.append(swath.replace(**track.navigation(seconds, swath.altitude_m)))
    return logged


def strong(*surveys: Survey) -> list[Detection]:
    return [seen for survey in surveys for seen in survey.candidates if seen.score >= survey.threshold]


def as_journal(survey: Survey) -> Survey:
    """A journal has no weak candidates, and its lowest score stands for its threshold."""
    detections = strong(survey)
    lowest_score = min((seen.score for seen in detections), default=0.0)
    return replace(survey, candidates=detections, threshold=lowest_score, weak=False)


def as_baseline(survey: Survey, form: str) -> Survey:
    """The survey as its `logs` give it, or its `journal`, or a list of its `contacts` with its coverage."""
    if form == "journal":
        return as_journal(survey)
    if form == "contacts":
        return Survey(contacts=survey.contacts, coverage=survey.coverage)
    return survey
