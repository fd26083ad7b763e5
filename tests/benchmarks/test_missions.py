import json
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from auvdetect.geometry import to_earth
from auvdetect.records import Contact, Coverage
from benchmarks import missions
from benchmarks.rocks import false_contacts_before
from tests.detect.voyages import moved


def at(east, north=0.0):
    lat, lon = moved(*moved(-17.0, 179.9999, 0, north), 90, east)
    return {"lat": float(lat), "lon": float(lon)}


def mine(east, looks=2, mine_like=True):
    return SimpleNamespace(**at(east), mine_like=mine_like, looks=looks, length_m=1.0, width_m=0.5, height_m=0.4)


def contact(east, **sizes):
    return Contact(id=1, **at(east), position_error_m=1.0, score=1.0, looks=1, detections=(1,), **sizes)


def strip(west, searched=True):
    corners = [at(west, 0), at(west + 100, 0), at(west + 100, 100), at(west, 100)]
    outline = tuple((corner["lon"], corner["lat"]) for corner in corners)
    where = {"stream": "s", "side": "port", "first_ping": 0, "pings": 1, "near_m": 0.0, "far_m": 100.0}
    return Coverage(**where, outline=outline, area_m2=1e4, searched=searched)


def test_figures_of_a_worked_example():
    truth = [mine(0), mine(20), mine(40, looks=1), mine(60), mine(80, mine_like=False)]
    contacts = [
        contact(2.5),
        contact(0.5, height_m=0.5),
        contact(22, height_m=0.4),
        contact(40),
        contact(64),
        contact(80),
    ]
    figures = missions.summarise([missions.score(truth, contacts, [strip(0), strip(50), strip(200, False)], 3.0)])
    expected = {"objects": 4, "found": 3 / 4, "near": 2 / 3, "median_miss_m": 0.5, "inside": 2 / 3, "single": 1 / 2}
    expected |= {"false_per_km2": 3 / 0.015, "false_per_swept_km2": 3 / 0.02, "height_error": 0.25, "width_error": 1}
    assert {key: figures[key] for key in expected} == pytest.approx(expected, rel=0.01)


def test_a_figure_outside_its_target_or_not_measured_fails():
    good = {key: low or high or 1.0 for key, _, _, low, high in missions.FIGURES}
    assert missions.table({"flat": {"exact": good, "noisy": good}})[1]
    for change in ({"found": 0.89}, {"inside": 1.0}, {"false_per_km2": 51.0}, {"near": None}):
        text, passed = missions.table({"flat": {"exact": good | change, "noisy": good | change}})
        assert not passed
        assert text.count("(missed)") == 1


@pytest.mark.slow
def test_short_missions_give_contacts_on_their_objects():
    result = CliRunner().invoke(missions.main, "--development --missions 1 --minutes 3 --json", catch_exceptions=False)
    results = json.loads(result.stdout)
    assert result.exit_code == (0 if missions.table(results)[1] else 1)
    assert list(results) == ["flat", "rippled"]
    assert all(figures["objects"] >= 3 for seabed in results.values() for figures in seabed.values())
    # One mission's ripples may be of any steepness, so only the full benchmark can judge those.
    exact, noisy = results["flat"]["exact"], results["flat"]["noisy"]
    assert exact["found"] >= 0.8
    assert exact["near"] == exact["single"] == 1
    assert exact["height_error"] < 0.25
    assert exact["median_miss_m"] < noisy["median_miss_m"] < noisy["median_radius_m"]


def test_false_contacts_are_counted_down_to_the_last_mine_wanted():
    mines = [to_earth(**at(east)) for east in (0, 20, 40)]
    listed = [contact(east) for east in (0.5, 10, 1, 20, 30)]
    assert [false_contacts_before(listed, mines, wanted) for wanted in (1, 2, 3)] == [0, 2, float("inf")]
