"""Chances and rank, on records laid out by hand and on a simulated mission."""

import json
from dataclasses import replace

import pytest

from auvdetect.detect.coverage.chances import ChanceCounter
from auvdetect.detect.coverage.index import PlaceIndex
from auvdetect.detect.fusion import Fuser, fuse
from auvdetect.geometry import Plane
from auvdetect.records import Coverage, Detection
from auvdetect.survey.ranking import ranked
from firmware_sim import simulate

PLANE = Plane(-16.5, 179.9999)


def seen(number, east, score, lap=0):
    lat, lon = PLANE.lat_lon(east + 5j)
    place = {"lat": lat, "lon": lon, "position_error_m": 2.5}
    return Detection(
        id=number, stream="a", side="port", ping=5000 * lap + 10, sample=1, score=score, model="m", **place
    )


def band(lap, west=-100, east=100, **more):
    outline = PLANE.lon_lats([west, east, east + 10j, west + 10j])
    fields = {"first_ping": 5000 * lap, "pings": 300, "searched": True, "outline": outline} | more
    return Coverage(stream="a", side="port", near_m=3, far_m=30, area_m2=1, **fields)


def outcome(detections, coverage):
    return [(c.looks, c.chances, c.rank) for c in ranked(fuse(detections), detections, coverage, 0.5)]


def test_chances_count_passes_that_searched_or_saw():
    folded, unsearched = band(1, first_ping=5300), band(2, searched=False, reason="turn")
    coverage = [band(0), band(1), folded, unsearched, band(3, west=40)]
    detections = [seen(1, 0, 1.0), seen(2, 50, 1.0, lap=2), replace(seen(3, 0, 1.0), lat=None, lon=None)]
    assert [row[:2] for row in outcome(detections, coverage)] == [(1, 2), (1, 4), (1, None)]


def test_steady_looks_outrank_one_high_score_among_misses():
    detections = [seen(1, 0, 1.1), *(seen(2 + lap, 50, 0.9, lap) for lap in range(4))]
    assert outcome(detections, [band(lap) for lap in range(4)]) == [(1, 4, 2), (4, 4, 1)]
    assert [contact.score for contact in ranked(fuse(detections), detections, [], 0.5)] == [1.1, 0.9]


def test_a_poor_second_look_lowers_a_contact():
    assert [row[2] for row in outcome([seen(1, 0, 1.5), seen(2, 0, 0.6, lap=1), seen(3, 50, 1.4)], [])] == [2, 1]


def test_a_miss_counts_as_far_as_the_pass_could_have_seen_a_mine():
    coverage = [band(0), band(1, east=20, pd=0.95), band(2, west=20, pd=0.05)]
    assert outcome([seen(1, 0, 1.0), seen(2, 50, 0.95)], coverage) == [(1, 2, 2), (1, 2, 1)]


def test_contacts_under_the_threshold_come_last():
    assert outcome([seen(1, 0, 0.49), seen(2, 50, 0.5)], [band(lap, west=20) for lap in range(5)])[0][2] == 2


def test_a_rock_ranks_under_a_made_object_but_above_what_is_under_the_threshold():
    looks = [(0, 1.2, 0.0), (20, 1.0, None), (40, 0.9, 0.95), (60, 0.49, 1.0)]
    detections = [replace(seen(east, east, score), made=made) for east, score, made in looks]
    assert [row[2] for row in outcome(detections, [])] == [3, 2, 1, 4]


def test_the_count_aboard_forgets_the_oldest_and_never_guesses():
    counter, fuser = ChanceCounter(records=2, detections=1), Fuser()
    for lap in range(3):
        counter.add_coverage(band(lap))
    first, second = seen(1, 0, 1.0, lap=3), seen(2, 0, 1.0, lap=4)
    assert counter.counted(fuser.add(first), first).chances == 3
    assert counter.counted(fuser.add(second), second).chances is None
    index = PlaceIndex([band(0), band(1, 5000, 5010)], limit=1)
    assert not index.containing(first.lat, first.lon)


@pytest.mark.slow
def test_a_missions_contacts_have_the_chances_of_the_truth(tmp_path, cli):
    mission = simulate(tmp_path / "a.xtf", seed=4, minutes=3, mines_per_km2=2500, date="2026-03-14")
    contacts = [
        json.loads(line)
        for line in cli("detect", tmp_path / "a.xtf", "--contacts", "--format", "jsonl")[1].splitlines()
    ]
    assert sorted(contact["rank"] for contact in contacts) == list(range(1, len(contacts) + 1))
    right = []
    for contact in contacts:
        assert "2026-03-14T09" < contact["first_time"] <= contact["last_time"] < "2026-03-14T09:03"
        assert contact["depth_m"] == pytest.approx(mission.settings.depth_m + 4, abs=0.5)
        plane = Plane(contact["lat"], contact["lon"])
        right += [
            item.looks == contact["chances"] for item in mission.truth if abs(plane.place(item.lat, item.lon)) < 2
        ]
    assert len(right) >= 8 and sum(right) >= 0.6 * len(right)
    table = cli("detect", tmp_path / "a.xtf", "--contacts")[1].splitlines()
    assert [line.split()[0] for line in table[:3]] == ["rank", "1", "2"]
