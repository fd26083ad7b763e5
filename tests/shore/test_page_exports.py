"""What is handed on: CSV, GeoJSON, GPX and the divers' list, and the ids in them."""

import csv
import io
import json
import shutil
from dataclasses import replace

import gpxpy
import numpy as np
import pytest
from pypdf import PdfReader

from tests.shore import synthetic
from tests.shore.browser import both_browsers
from tests.shore.synthetic import OBJECTS, lon_lat, on_waterfall, place

HOSTILE = "=1+1\",<img src=x onerror=alert(1)>'&amp;{{7*7}}<!--<script>é"


def csv_rows(tab):
    with open(tab.export("csv"), encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream))


@both_browsers
def test_markup_quotes_and_formulas_stay_text(show, tmp_path):
    name, note = HOSTILE + ".xtf", HOSTILE + "</script>"
    tab = show(synthetic.mission(tmp_path, names=(name,), title=note, problems=[note]))
    tab.click("#note")
    tab.type(note)
    tab.press("Enter", "1")
    tab.reload()
    tab.press("Home")
    assert tab.text("h1") == tab.of("#summary li", "it.textContent") == tab.of("#note", "it.value") == note
    assert all(note in tab.text(part) for part in ("#row-1", "#problems")) and name in tab.text("#facts")
    assert tab.run("document.images.length") == 0

    where = pytest.approx(lon_lat(*OBJECTS[0][:2]), abs=1e-7)
    (row,) = csv_rows(tab)
    assert (row["note"], row["stream"], row["verdict"]) == ("'" + note, "'" + name, "mine-like")
    assert (float(row["lon"]), float(row["lat"])) == where
    (feature,) = json.loads(tab.export("geojson").read_bytes())["features"]
    assert (feature["properties"]["note"], feature["geometry"]["coordinates"]) == (note, where)
    (point,) = gpxpy.parse(tab.export("gpx").read_text(encoding="utf-8")).waypoints
    assert (point.name, point.comment.split("; ", 5)[5], (point.longitude, point.latitude)) == ("1", note, where)


def test_an_export_warns_of_what_it_lacks_and_an_image_gives_pixels(show, tmp_path):
    (part,) = synthetic.mission(tmp_path, names=("a.png",)).recordings
    columns = {"port": (299, -1), "starboard": (300, 1)}
    unplaced = [replace(seen, lat=None, lon=None, x=300 + seen.sample, y=seen.ping) for seen in part.detections]
    part = replace(part, detections=unplaced, coverage=[], track=[], columns=columns)
    mission = synthetic.mission(tmp_path, names=("a.png",), recordings=[part])
    tab = show(replace(mission, contacts=[replace(item, lat=None, lon=None) for item in mission.contacts]))
    tab.press("1")
    tab.click("#waterfall-scroll", on_waterfall(tab, 30, 20), times=2)
    tab.slide(1.9)
    tab.click("#show-export")
    assert "Not reviewed, and so left out: 2 of 4 contacts" in tab.text("#export-warnings")
    assert "No position: 2 of the 2 confirmed" in tab.text("#export-warnings")
    assert tab.of("#export-gpx", "it.disabled")
    tab.press("Escape")

    mark, found = ((int(row["x"]), int(row["y"])) for row in csv_rows(tab))
    assert mark == pytest.approx((299 - place(30, 20)[2], 300), abs=2)
    assert found == (300 + place(*OBJECTS[0][:2])[2], 200)


def test_an_exported_id_is_never_given_to_another_object(show, tmp_path):
    tab = show()
    tab.judge("1", "1")
    tab.click("#waterfall-scroll", on_waterfall(tab, 30, 20), times=2)
    assert [row["id"] for row in csv_rows(tab)] == ["M1", "1", "2"]
    assert "size: not measured; source: marked by hand" in tab.export("gpx").read_text(encoding="utf-8")
    tab.press("Control+z")
    tab.reload()
    tab.click("#waterfall-scroll", on_waterfall(tab, 60, 10), times=2)
    tab.click("#row-2")
    tab.press("0", "Enter")
    assert set(tab.work()) == {"M2", "1"}
    saved = shutil.copy(tab.download("#save"), tmp_path / "kept.json")

    # Another model finds two new objects first, and so numbers them 1 and 2. It no longer finds the old 2.
    objects = [(5, -10, 3.0), (90, -10, 2.5), OBJECTS[0]]
    tab.run("localStorage.clear()")
    tab = show(synthetic.mission(tmp_path, objects=objects, model="m2"), "again.html")
    assert [name for name, _ in tab.rows()] == ["1", "2", "3"]
    tab.load(saved)
    for _ in range(2):
        assert tab.rows() == [("M2", "mine-like"), ("4", ""), ("5", ""), ("1", "mine-like")]
        tab.reload()


def test_two_operators_who_exported_one_id_for_two_objects_are_told(show, tmp_path):
    for east_m in (30, 60):
        tab = show()
        tab.click("#waterfall-scroll", on_waterfall(tab, east_m, 10), times=2)
        tab.export("csv")
        if east_m == 30:
            theirs = shutil.copy(tab.download("#save"), tmp_path / "theirs.json")
            tab.run("localStorage.clear()")
            tab.page.close()
    assert "exported M1 for other objects" in tab.load(theirs)
    assert {row["id"]: round(int(row["ping"]), -1) for row in csv_rows(tab)} == {"M1": 600, "M2": 300}


def test_the_divers_list_prints_each_confirmed_contact_with_all_that_a_diver_needs(show, tmp_path):
    mission = synthetic.mission(tmp_path)
    tab = show(replace(mission, contacts=[replace(item, depth_m=17.25, chances=4) for item in mission.contacts]))
    assert "on 2 of 4 passes" in tab.text("#facts")
    note = "Lies under a net. " * 40 + "The end."
    tab.judge("2", "3")
    tab.click("#row-3")
    tab.page.fill("#note", note)
    tab.press("Enter", "1")
    tab.run("window.print = () => (window.asked = true), 0")
    tab.click("#show-export")
    tab.click("#export-print")
    tab.wait("window.asked")

    (page,) = PdfReader(io.BytesIO(tab.page.pdf(format="A4"))).pages
    text = " ".join(page.extract_text().split())
    lon, lat = lon_lat(*OBJECTS[2][:2])
    wanted = ["Clearance unknown: no task area", "Not searched 320 m² (lost pings 320 m²)"]
    wanted += ["1 of 4 contacts", "Contact 3 · Mine-like", f"{lat:.6f}, {lon:.6f}", "17°00.0136", "179°59.9887"]
    wanted += ["2.5 m (95%)", "17.3 m", "1.8 × 0.5 m", "on 1 of 4 passes", note, "Contact 1 · Other object"]  # noqa: RUF001
    places = [text.find(words) for words in wanted]
    assert places == sorted(places) and places[0] > 0, text
    assert "Contact 2" not in text and "Threshold" not in text
    assert len(page.images) == 2
    assert tab.run("review.exported.map((item) => item.id)") == ["3", "1"]

    # The browser's own Print comes before any picture is painted.
    tab.page.add_init_script("window.createImageBitmap = () => new Promise(() => {})")
    tab.reload()
    (page,) = PdfReader(io.BytesIO(tab.page.pdf(format="A4"))).pages
    assert page.images and all(np.asarray(picture.image).std() > 30 for picture in page.images)
