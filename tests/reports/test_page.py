# ruff: noqa: F811
import csv
import io
import json
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from auvdetect.reports.page import render_report
from auvdetect.reports.waterfall import Waterfall
from auvdetect.review import load_review
from tests.reports import synthetic
from tests.reports.browser import browser, download, load, open_page, press, rows, settle  # noqa: F401
from tests.reports.synthetic import GEOD, OBJECTS, lon_lat, place

HOSTILE = "=1+1\",<img src=x onerror=alert(1)>'&amp;{{7*7}}<!--<script>é"


@pytest.fixture
def show(open_page, tmp_path):
    def call(mission=None, name="report.html"):
        (tmp_path / name).write_text(render_report(mission or synthetic.mission(tmp_path)), encoding="utf-8")
        return open_page(tmp_path / name)

    return call


def picture(page, selector):
    settle(page)
    return np.asarray(Image.open(io.BytesIO(page.locator(selector).screenshot())).convert("RGB")).astype(int)


def as_journal(mission):
    streams = [
        replace(part, stream=f"run-{index}", fingerprint=None, waterfall=Waterfall(()))
        for index, part in enumerate(mission.recordings)
    ]
    return replace(mission, recordings=streams, journal="j1")


def test_an_operator_filters_reviews_reloads_and_saves(show, tmp_path):
    page = show()
    assert [name for name, _ in rows(page)] == ["1", "2", "3", "4"]
    page.fill("#threshold", "1.2")
    assert len(rows(page)) == 2
    page.fill("#threshold", "0")
    assert len(rows(page)) == 6
    page.click("#threshold-reset")

    press(page, "n")
    page.keyboard.type("1 of 3, for sure")
    press(page, "Enter", "1", "f", "2", "3", "u")
    judged = [("1", "mine-like"), ("2", "false-alarm"), ("3", "other-object"), ("4", "")]
    assert rows(page) == judged
    page.reload()
    assert rows(page) == judged
    assert page.inner_text("#detail-name").startswith("Contact 4")
    for tab, names in [("open", ["4"]), ("confirmed", ["1", "3"]), ("false", ["2"])]:
        page.click(f"[data-filter={tab}]")
        assert [name for name, _ in rows(page)] == names

    saved = download(page, "#save", tmp_path)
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

    page.evaluate("localStorage.clear()")
    page.reload()
    assert {verdict for _, verdict in rows(page)} == {""}
    assert load(page, saved) == "Loaded 3 objects."
    assert rows(page) == judged


def test_raising_the_threshold_never_hides_a_confirmed_contact(show):
    page = show()
    press(page, "End", "1")
    page.fill("#threshold", "1.8")
    assert rows(page) == [("1", ""), ("4", "mine-like")]


def test_a_held_key_judges_one_contact(show):
    page = show()
    for _ in range(3):
        page.keyboard.down("3")
    assert [verdict for _, verdict in rows(page)] == ["false-alarm", "", "", ""]


def test_a_second_tab_does_not_undo_the_first(show):
    first, second = show(), show()
    press(first, "1")
    expect(second.locator("#count-mines")).to_have_text("1", timeout=30_000)
    press(second, "End", "3")
    first.reload()
    assert [verdict for _, verdict in rows(first)] == ["mine-like", "", "", "false-alarm"]


def test_a_new_report_of_the_same_files_finds_the_verdicts(show, tmp_path):
    press(show(), "1")
    assert rows(show(synthetic.mission(tmp_path, model="m2"), "again.html"))[0] == ("1", "mine-like")
    assert rows(show(synthetic.mission(tmp_path, names=("a.xtf",)), "other.html"))[0] == ("1", "")


def test_the_chosen_look_is_in_the_middle_of_the_waterfall(show):
    page = show()
    press(page, "h")
    page.click("#waterfall-in")
    for key, north_m in [("ArrowDown", 35), ("ArrowDown", -25), ("Home", -12), ("ArrowRight", -12)]:
        press(page, key)
        for _ in range(50):
            image = picture(page, "#waterfall")
            band = (image[len(image) // 2 - 4 : len(image) // 2 + 4, :, 2] > 160).all(axis=0)
            if band.any():
                break
        assert band.sum() > 8, north_m
    assert "north.xtf" in page.inner_text("#facts")


@pytest.mark.parametrize(("east_m", "north_m"), [(30, 20), (52, -6)])
def test_a_missed_object_is_marked_where_it_lies(show, tmp_path, east_m, north_m):
    page = show()
    side, ping, sample = place(east_m, north_m)
    page.evaluate("document.getElementById('waterfall-scroll').scrollTop = 0")
    box = page.locator("#ribbon").bounding_box()
    scale, heading_m = box["width"] / 60, 2.5
    across_m = (sample + 0.5) / 10 * (-1 if side == "port" else 1)
    x, y = box["x"] + (30 + across_m) * scale, box["y"] + (heading_m + east_m) * scale
    if side == "port":
        press(page, "a")
        page.mouse.click(x, y)
    else:
        page.mouse.dblclick(x, y)
    press(page, "2")
    page.reload()
    assert rows(page)[:2] == [("M1", "other-object"), ("1", "")]

    (item,) = load_review(download(page, "#save", tmp_path)).objects
    (seen,) = item.sightings
    assert (item.missed, seen.file, seen.side) == (True, "south.xtf", side)
    assert (seen.ping, seen.sample) == pytest.approx((ping, sample), abs=2)
    assert GEOD.inv(item.lon, item.lat, *lon_lat(east_m, north_m))[2] < 0.3
    assert seen.time == pytest.approx(synthetic.START + ping / 15, abs=0.2)
    page.evaluate("document.getElementById('waterfall-scroll').scrollTop = 0")
    page.dblclick("#ribbon", position={"x": 100, "y": 100})
    press(page, "Home", "Delete")
    page.reload()
    assert rows(page)[:2] == [("M2", "mine-like"), ("1", "")]


def test_the_map_shows_what_no_pass_searched_across_the_antimeridian(show):
    page = show()
    image = picture(page, "#map")
    searched, lost = ((np.abs(image - colour) < 6).all(axis=2) for colour in ([36, 80, 107], [224, 112, 47]))
    (top, left), (bottom, right) = np.argwhere(searched).min(axis=0), np.argwhere(searched).max(axis=0)
    scale = (right - left) / 100
    assert (bottom - top) / scale == pytest.approx(68, rel=0.03)
    assert lost.sum() / scale**2 == pytest.approx(20 * (10 + 6), rel=0.2)

    def hover(east_m, north_m):
        page.hover("#map", position={"x": left + east_m * scale, "y": top + (39 - north_m) * scale})
        return page.inner_text("#map-readout").split(" · ")[0]

    assert hover(70, 34) == "Not searched: lost pings"
    assert hover(70, 20) == "Searched; another pass: lost pings"
    assert hover(30, 20) == "Searched"
    assert hover(-8, 20) == "Not searched: outside the swath"
    page.click("#map", position={"x": left + 70 * scale, "y": top + (39 + 25) * scale})
    expect(page.locator("#detail-name")).to_contain_text("Contact 3")


def test_markup_quotes_and_formulas_stay_text(show, tmp_path):
    name, note = HOSTILE + ".xtf", HOSTILE + "</script>"
    page = show(synthetic.mission(tmp_path, names=(name,), title=note, problems=[note]))
    page.fill("#note", note)
    press(page, "Enter", "1", "3", "Home")
    page.reload()
    press(page, "Home")
    assert page.inner_text("h1") == page.text_content("#summary li") == page.input_value("#note") == note
    assert name in page.inner_text("#facts")
    assert note in page.inner_text("#row-1")
    assert page.locator("img").count() == 0

    with open(download(page, "#export-csv", tmp_path), encoding="utf-8-sig", newline="") as stream:
        (row,) = csv.DictReader(stream)
    assert (row["note"], row["stream"], row["verdict"]) == ("'" + note, "'" + name, "mine-like")
    assert (float(row["lon"]), float(row["lat"])) == pytest.approx(lon_lat(*OBJECTS[0][:2]), abs=1e-7)
    (feature,) = json.loads(download(page, "#export-geojson", tmp_path).read_bytes())["features"]
    assert feature["properties"]["note"] == note
    assert feature["geometry"]["coordinates"] == pytest.approx(lon_lat(*OBJECTS[0][:2]), abs=1e-7)


def test_verdicts_follow_their_objects_to_another_model_and_folder(show, tmp_path):
    page = show()
    press(page, "1", "2", "3", "1")
    saved = download(page, "#save", tmp_path)

    # One file of the two, renamed. The first object has moved a little; the third is no longer found, but its
    # neighbour is.
    (other := tmp_path / "other").mkdir()
    objects = [(70, -22, 3.0), (20.4, -12.3, 0.9), (40, -24, 2.0)]
    page = show(synthetic.mission(other, names=("renamed.xtf",), objects=objects, model="m2"), "other.html")
    for _ in range(2):
        assert load(page, saved).startswith("Loaded 3 objects. 1 more")
        assert rows(page) == [("M1", "false-alarm"), ("1", ""), ("2", "mine-like"), ("3", "mine-like")]
    again = load_review(download(page, "#save", other))
    assert len(again.objects) == 4
    assert sorted(seen.verdict for seen in again.sightings_in(tmp_path / "north.xtf")) == ["mine-like", "other-object"]


def test_a_review_of_the_journal_applies_to_the_logs(show, tmp_path):
    page = show(as_journal(synthetic.mission(tmp_path)), "journal.html")
    assert "No waterfall" in page.inner_text("#waterfall-panel")
    page.wait_for_selector("#chip[width]")
    assert picture(page, "#chip").std() > 30
    press(page, "1", "3")
    saved = download(page, "#save", tmp_path)
    assert {seen.file for item in load_review(saved).objects for seen in item.sightings} == {None}

    page = show()
    assert load(page, saved) == "Loaded 2 objects."
    assert [verdict for _, verdict in rows(page)] == ["mine-like", "false-alarm", "", ""]


def test_a_bad_review_file_is_named_and_changes_nothing(show, tmp_path):
    page = show()
    press(page, "1")
    good = download(page, "#save", tmp_path).read_text()
    for text, cause in [
        (good[:-20], "not JSON"),
        ("[]", "not a review file"),
        (good.replace('"version": 1', '"version": 2'), "version 2"),
        (good.replace("mine-like", "false-alarm").replace('"ping": 200', '"ping": "x"'), "object 1 is damaged"),
    ]:
        (tmp_path / "bad.json").write_text(text)
        message = load(page, tmp_path / "bad.json")
        assert message.startswith("bad.json was not loaded") and cause in message
        assert rows(page)[0] == ("1", "mine-like")
    (tmp_path / "edited.json").write_text(good.replace("mine-like", "False Alarm"), encoding="utf-16")
    assert "1 verdict of yours changed" in load(page, tmp_path / "edited.json")


def test_a_mission_with_no_contacts_and_no_positions_still_opens(show, tmp_path):
    mission = synthetic.mission(tmp_path, names=("a.png",), objects=[])
    page = show(replace(mission, recordings=[replace(mission.recordings[0], coverage=[], track=[])]))
    press(page, "1", "ArrowDown", "ArrowRight", "n", "u", "]")
    assert "no contact" in page.inner_text("#list-empty")
    assert "No map" in page.inner_text("#map-panel")
    page.dblclick("#ribbon", position={"x": 100, "y": 100})
    (feature,) = json.loads(download(page, "#export-geojson", tmp_path).read_bytes())["features"]
    assert (feature["geometry"], feature["properties"]["found_by"]) == (None, "operator")
