"""Drift that overlapping lanes show widens the radii. The records are made up, and no pings are searched."""

import numpy as np
import pytest

from auvdetect.geometry import Plane
from auvdetect.records import Coverage, Detection
from auvdetect.survey.lane_drift import allowing_for_drift, measure_drift
from auvdetect.survey.survey import Survey
from firmware_sim.world.track import Wander

PLANE = Plane(48.0, -68.0)
SPEED_MPS, PING_RATE_HZ, TURN_S = 1.5, 10, 30


def flown(seed, drift_m, per_km2=3000, lanes=4, length_m=150, spacing_m=25, false_share=0.1):
    """A survey of lanes that run north and back, each seeing 4 to 30 m to a side; and each detection's true place."""
    random = np.random.default_rng(seed)
    width_m = (lanes - 1) * spacing_m + 60
    count = round(per_km2 * width_m * length_m / 1e6)
    objects = random.uniform(-30, width_m - 30, count) + 1j * random.uniform(0, length_m, count)
    east, north = (Wander.drifting(random, drift_m) for _ in "xy")
    detections, coverage, truth = [], [], {}
    for lane in range(lanes):
        ahead = -1j if lane % 2 else 1j
        start, start_s = lane * spacing_m + 1j * length_m * (lane % 2), lane * (length_m / SPEED_MPS + TURN_S)

        def logged(along_m, starboard_m, start=start, start_s=start_s, ahead=ahead):
            seconds = start_s + along_m / SPEED_MPS
            place = start + ahead * (along_m - 1j * starboard_m) + complex(east(seconds), north(seconds))
            return PLANE.lat_lon(place), seconds

        false = random.uniform(-30, width_m - 30, count) + 1j * random.uniform(0, length_m, count)
        for place in [*objects[random.random(count) < 0.85], *false[random.random(count) < false_share]]:
            local = (place - start) / ahead
            if 4 < abs(local.imag) < 30:
                (lat, lon), seconds = logged(local.real + random.normal(0, 0.3), random.normal(-local.imag, 0.3))
                where = {"lat": lat, "lon": lon, "position_error_m": 2.7, "ground_range_m": abs(local.imag)}
                when = {"ping": round(seconds * PING_RATE_HZ), "time": 1.7e9 + seconds, "score": random.uniform(1, 2)}
                side = "port" if local.imag > 0 else "starboard"
                truth[number := len(truth) + 1] = place
                detections.append(Detection(id=number, stream="dive", side=side, sample=1, model="m", **where, **when))
        for along_m in range(0, length_m, 30):
            for side, sign, order in (("port", -1, 1), ("starboard", 1, -1)):
                corners = [(along_m, 4), (along_m + 30, 4), (along_m + 30, 30), (along_m, 30)][::order]
                outline = tuple(logged(along, sign * out)[0][::-1] for along, out in corners)
                band = {"near_m": 4, "far_m": 30, "outline": outline, "area_m2": 780, "position_error_m": 2.5}
                pings = {"first_ping": round(logged(along_m, 0)[1] * PING_RATE_HZ), "pings": 200}
                coverage.append(Coverage(stream="dive", side=side, searched=True, pd=0.85, **band, **pings))
    return Survey.from_records(sorted(detections, key=lambda seen: seen.ping), coverage, 1.0), truth


def inside(survey, truth):
    """For each contact, whether every object that it stands for lies within its radius."""
    return [
        all(abs(PLANE.place(one.lat, one.lon) - truth[number]) <= one.position_error_m for number in one.detections)
        for one in survey.contacts
    ]


@pytest.mark.parametrize("drift_m", [1, 2, 4, 8])
def test_nine_in_ten_contacts_lie_within_their_radius(drift_m):
    dives = [flown(seed, drift_m) for seed in range(5)]
    assert np.mean([one for survey, truth in dives for one in inside(allowing_for_drift(survey), truth)]) >= 0.9


def test_most_split_objects_are_one_contact_again_and_the_coverage_is_as_unsure_as_the_contacts():
    survey, truth = flown(1, 4)
    widened = allowing_for_drift(survey)
    objects = len(set(truth.values()))
    assert np.mean(inside(survey, truth)) < 0.5
    assert -0.05 * objects <= len(widened.contacts) - objects <= (len(survey.contacts) - objects) / 2
    assert 7 < widened.drift_radius_m < 20
    assert {record.position_error_m for record in widened.coverage} == {round(widened.drift_radius_m, 2)}


@pytest.mark.parametrize("layout", [{}, {"per_km2": 300}, {"spacing_m": 70}, {"lanes": 1}, {"per_km2": 0}])
def test_good_navigation_keeps_its_radii(layout):
    for seed in range(3):
        survey, _ = flown(seed, 0.5, **layout)
        assert measure_drift(survey.detections, survey.coverage) is None


def test_a_handful_of_objects_shows_a_large_drift_but_their_misses_show_none():
    short = {"lanes": 2, "length_m": 60, "per_km2": 1500}

    def dives_widened(drift_m):
        surveys = [flown(seed, drift_m, **short)[0] for seed in range(40)]
        return sum(measure_drift(survey.detections, survey.coverage) is not None for survey in surveys)

    assert dives_widened(0) == 0
    assert dives_widened(4) >= 8
