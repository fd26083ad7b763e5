"""Verdicts on their way into the review file, and back into this report or another."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from auvdetect.review import load_review
from tests.shore import synthetic
from tests.shore.browser import both_browsers
from tests.shore.synthetic import GEOD, OBJECTS, as_journal, lon_lat, on_waterfall, place


@both_browsers
def test_an_operator_filters_reviews_reloads_and_saves(show, tmp_path):
    tab = show()
    assert [name for name, _ in tab.rows()] == ["1", "2", "3", "4"]
    tab.slide(1.2)
    assert len(tab.rows()) == 2
    tab.click("#threshold-reset")

    tab.press("Enter")
    tab.type("1 of 3, for sure")
    tab.press("Enter")
    tab.judge("1", "3", "2", "3")
    tab.press("Control+z")
    judged = [("1", "mine-like"), ("2", "false-alarm"), ("3", "other-object"), ("4", "")]
    assert tab.rows() == judged
    tab.reload()
    assert tab.rows() == judged
    assert tab.text("#detail-name") == "Contact 4"
    for name, listed in [("open", ["4"]), ("confirmed", ["1", "3"]), ("false", ["2"])]:
        tab.click(f"[data-filter={name}]")
        assert [name for name, _ in tab.rows()] == listed

    saved = tab.download("#save")
    assert saved.name == "dive.review.json"
    review = load_review(saved)
    assert [(item.verdict, item.note) for item in review.objects] == [
        ("mine-like", "1 of 3, for sure"),
        ("false-alarm", ""),
        ("other-object", ""),
    ]
    assert [(s.verdict, s.side, s.ping, s.sample) for s in review.sightings_in(tmp_path / "north.xtf")] == [
        ("mine-like", *place(*OBJECTS[0][:2], 10)),
        ("false-alarm", *place(*OBJECTS[1][:2], 10)),
    ]

    tab.run("localStorage.clear()")
    tab.reload()
    assert tab.work() == {}
    assert tab.load(saved) == "Loaded 3 objects."
    assert tab.rows() == judged


def test_other_tabs_and_new_reports_of_the_same_files_share_the_verdicts(show, tmp_path):
    first, second = show(), show(synthetic.mission(tmp_path, model="m2"), "again.html")
    first.press("1")
    second.wait("$('count-mines').textContent === '1'")
    second.press("End", "3")
    first.reload()
    assert [verdict for _, verdict in first.rows()] == ["mine-like", "", "", "false-alarm"]
    assert show(synthetic.mission(tmp_path, names=("a.xtf",)), "other.html").work() == {}


@pytest.mark.parametrize(("east_m", "north_m"), [(30, 20), (52, -6)])
def test_a_missed_object_is_marked_where_it_lies(show, east_m, north_m):
    tab = show()
    side, ping, sample = place(east_m, north_m)
    if side == "port":
        tab.click("#mark")
    tab.click("#waterfall-scroll", on_waterfall(tab, east_m, north_m), times=2)
    tab.press("2", "Enter")
    tab.reload()
    assert tab.rows()[:2] == [("M1", "other-object"), ("1", "")]

    (item,) = load_review(tab.download("#save")).objects
    (seen,) = item.sightings
    assert (item.missed, item.mark, seen.file, seen.side) == (True, 1, "south.xtf", side)
    assert (seen.ping, seen.sample) == pytest.approx((ping, sample), abs=2)
    assert GEOD.inv(item.lon, item.lat, *lon_lat(east_m, north_m))[2] < 0.3
    assert seen.time == pytest.approx(synthetic.START + ping / 15, abs=0.2)


def test_verdicts_follow_their_objects_to_another_model_and_folder(show, tmp_path):
    tab = show()
    tab.judge("1", "2", "3", "1")
    saved = tab.download("#save")

    # One file of the two, renamed. The first object has moved a little; the third is no longer found, but its
    # neighbour is.
    (other := tmp_path / "other").mkdir()
    objects = [(70, -22, 3.0), (20.4, -12.3, 0.9), (40, -24, 2.0)]
    tab = show(synthetic.mission(other, names=("renamed.xtf",), objects=objects, model="m2"), "other.html")
    for _ in range(2):
        said = tab.load(saved)
        assert said.startswith("Loaded 3 objects") and "kept for the next save: 1 object of north.xtf" in said
        assert tab.rows() == [("M1", "false-alarm"), ("1", ""), ("2", "mine-like"), ("3", "mine-like")]
    tab.click("#show-export")
    assert "not in this report and so left out: 1 object of north.xtf" in tab.text("#export-warnings")
    tab.press("Escape")
    again = load_review(tab.download("#save"))
    assert len(again.objects) == 4
    assert sorted(seen.verdict for seen in again.sightings_in(tmp_path / "north.xtf")) == ["mine-like", "other-object"]


@pytest.mark.parametrize("first", ["journal", "logs"])
def test_every_verdict_passes_between_a_journal_and_the_logs_of_its_dive(show, tmp_path, first):
    """Though the second report lacks two of the objects, as when the vehicle had another model or lost pings."""
    whole, part = synthetic.mission(tmp_path), synthetic.mission(tmp_path, objects=[OBJECTS[0], OBJECTS[2]])
    tab = show(as_journal(whole) if first == "journal" else whole, "first.html")
    tab.judge("1", "2", "3", "1")
    saved = tab.download("#save")

    tab = show(part if first == "journal" else as_journal(part), "second.html")
    assert tab.load(saved) == "Loaded 4 objects."
    tab.reload()
    assert tab.rows() == [("M1", "other-object"), ("4", "mine-like"), ("1", "mine-like"), ("2", "false-alarm")]
    features = json.loads(tab.export("geojson").read_bytes())["features"]
    assert [item["properties"]["length_m"] for item in features] == [1.8] * 3
    places = [item["geometry"]["coordinates"] for item in features]
    assert places == [pytest.approx(lon_lat(*OBJECTS[index][:2]), abs=1e-6) for index in (3, 0, 1)]


def test_the_review_of_another_mission_is_refused_with_its_cause(show, tmp_path):
    tab = show()
    tab.press("1")
    saved = shutil.copy(tab.download("#save"), tmp_path / "monday.json")
    (other := tmp_path / "other").mkdir()
    for names, cause in [(("a.xtf",), "made for south.xtf, north.xtf"), (("south.xtf",), "another recording than")]:
        tab = show(synthetic.mission(other, names=names, dive=names[0]), f"{names[0]}.html")
        said = tab.load(saved)
        assert "monday.json was not loaded" in said and "another mission" in said and cause in said
    # With every verdict undone, the ids that were exported still tell whose review it is.
    review = json.loads(saved.read_text())
    exported = [{"id": "1", "sightings": review["objects"][0]["sightings"]}]
    saved.write_text(json.dumps(review | {"objects": [], "exported": exported}))
    assert "another mission" in tab.load(saved) and tab.rows()[0] == ("1", "")

    tab.click("#show-export")
    with tab.page.expect_download() as pending:
        tab.press("Control+s")
    assert load_review(pending.value.path()).objects == ()


@pytest.mark.parametrize("first", ["journal", "logs"])
def test_verdicts_pass_though_the_vehicle_restarted_with_another_clock(show, tmp_path, first):
    logs = synthetic.mission(tmp_path, names=("a.xtf",))
    (stream,) = (journal := as_journal(logs)).recordings
    late = [
        replace(seen, time=seen.time + 3600, ping=seen.ping + 5000) if seen.ping > 300 else seen
        for seen in stream.detections
    ]
    journal = replace(journal, recordings=[replace(stream, detections=late)])
    tab = show(journal if first == "journal" else logs, "first.html")
    tab.judge("1", "2", "3")
    saved, judged = tab.download("#save"), tab.work()
    tab = show(logs if first == "journal" else journal, "second.html")
    assert tab.load(saved) == "Loaded 3 objects."
    assert tab.work() == judged


def test_a_journal_of_another_dive_at_the_same_time_is_refused(show, tmp_path):
    journal = as_journal(synthetic.mission(tmp_path))
    tab = show(journal)
    tab.press("1")
    saved = tab.download("#save")
    saved.write_text(saved.read_text().replace('"lat": -17.0', '"lat": -17.1').replace('"ping": 200', '"ping": 201'))
    for mission in (replace(journal, journal="j2"), synthetic.mission(tmp_path)):
        assert "another mission" in show(mission, "other.html").load(saved)


def test_a_loaded_note_takes_the_place_of_the_one_held_and_says_so(show):
    tab = show()
    tab.press("Enter")
    tab.type("not a mine")
    saved = tab.download("#save")
    held = saved.read_text()
    for note in ("a mine", "not a mime"):
        saved.write_text(held.replace("not a mine", note))
        assert f"your note “not a mine” is now “{note}”" in tab.load(saved)
        assert tab.work() == {"1": (None, note)}
        tab.click("#undo")
        assert tab.work() == {"1": (None, "not a mine")}


def test_a_bad_review_file_is_named_and_changes_nothing(show, tmp_path):
    tab = show()
    tab.press("1")
    good = tab.download("#save").read_text()
    for text, cause in [
        (good[:-20], "cut off"),
        ("Dear Sam", "not a review file"),
        ("[]", "not a review file"),
        (good.replace('"version": 1', '"version": 2'), "version 2"),
        (good.replace('"exported": []', '"exported": [{"id": 7}]'), "exported ids is damaged"),
        (good.replace("mine-like", "false-alarm").replace('"ping": 200', '"ping": "x"'), "object 1 is damaged"),
    ]:
        (tmp_path / "bad.json").write_text(text)
        message = tab.load(tmp_path / "bad.json")
        assert message.startswith("bad.json was not loaded") and cause in message
        assert tab.work() == {"1": ("mine-like", "")}
    (tmp_path / "edited.json").write_text(good.replace("mine-like", "False Alarm"), encoding="utf-16")
    assert "your verdict Mine-like is now False alarm" in tab.load(tmp_path / "edited.json")


@pytest.mark.parametrize("name", ["v1.review.json", "v1.exported.review.json"])
def test_a_stored_review_opens_whole(show, tmp_path, name):
    fixture = Path(__file__).parents[1] / "fixtures" / name
    tab = show(synthetic.mission(tmp_path, names=("frame.png",)))
    assert tab.load(fixture).startswith("Loaded 1 object")
    before, after = load_review(fixture), load_review(tab.download("#save"))
    assert before.exported == after.exported
    for review in (before, after):
        assert sorted((str(item.verdict), item.note, len(item.sightings)) for item in review.objects) == [
            ("None", "Look again", 1),
            ("false-alarm", "", 1),
            ("mine-like", "Cylinder, près du câble", 2),
            ("other-object", "", 1),
        ]
