import base64
import csv
import io
import json
import re
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from auvdetect.detect.detector import Detector
from auvdetect.detect.fusion import Fuser, fuse
from auvdetect.formats import read
from auvdetect.formats.gis.areas import read_area
from auvdetect.onboard.journal import Journal
from auvdetect.records import Detection
from auvdetect.review import load_review
from auvdetect.shore.report.assembly import journals
from auvdetect.survey.clearance import clearance_of
from auvdetect.survey.loading.runner import process_file
from auvdetect.survey.weak_contacts import with_weak_contacts
from firmware_sim import simulate
from tests.shore.figures import check_figures, numbers
from tests.shore.synthetic import GEOD


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    path = tmp_path_factory.mktemp("dive") / "dive.xtf"
    simulate(path, seed=3, minutes=2, samples=512, mines_per_km2=2000, lon=179.9999)
    return path


@pytest.fixture(scope="module")
def records(log):
    """What a daemon would store for the log."""
    detector, fuser, stored = Detector(), Fuser(), []
    for swath in [*read(log), None]:
        for seen in detector.push(swath.replace(stream="run-1")) if swath else detector.flush():
            stored += [("detection", seen.to_dict()), ("contact", fuser.add(seen).to_dict())]
        stored += [("coverage", record.to_dict()) for record in detector.take_coverage()]
    return stored


def journal_of(folder, records, notes=()):
    with Journal(folder / "state") as journal:
        journal.append([], notes)
        journal.append(records)
    return folder / "state"


def data_of(path):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', path.read_text(encoding="utf-8"))[1])


def test_the_report_lists_the_contacts_that_detect_does(cli, log, tmp_path):
    status, out, _ = cli("report", log, "-o", tmp_path / "r.html")
    expected = list(csv.DictReader(io.StringIO(cli("detect", log, "--contacts", "--format", "csv")[1])))
    data = data_of(tmp_path / "r.html")
    strong = {item["id"]: item for item in data["contacts"] if item["score"] >= data["threshold"]}
    assert (status, out.splitlines()[0]) == (0, f"{tmp_path / 'r.html'}: {len(expected)} contacts to review")
    assert len(expected) == len(strong) > 3
    for row in expected:
        item = strong[int(row["id"])]
        assert (item["lat"], item["looks"]) == pytest.approx((float(row["lat"]), int(row["looks"])), abs=1e-6)
    assert [strong[int(row["id"])]["chances"] for row in expected] == [int(row["chances"]) for row in expected]
    assert list(strong) == [int(row["id"]) for row in sorted(expected, key=lambda row: int(row["rank"]))]
    assert data["lowest_score"] < data["threshold"]


@pytest.fixture(scope="module")
def area(log, records):
    """A task area about one searched band."""
    ring = max((body for kind, body in records if body.get("searched")), key=lambda body: body["area_m2"])["outline"]
    path = log.with_suffix(".geojson")
    path.write_text(json.dumps({"type": "Polygon", "coordinates": [[*ring, ring[0]]]}))
    return path


@pytest.mark.slow
def test_the_clearance_follows_the_slider_and_is_never_overstated(cli, log, area, open_page, tmp_path):
    printed = cli("report", log, "--area", area, "-o", tmp_path / "r.html")[1]
    page = open_page(tmp_path / "r.html")
    at_start = numbers(check_figures(page, report=printed)["Clearance"])[0]
    start, steps = page.run("[DATA.threshold, DATA.summary.clearances.map(([threshold]) => threshold)]")
    step = [threshold for threshold in steps if threshold > start][-3]
    searched_there = 100 * clearance_of(process_file(log, threshold=step).coverage, read_area(area)).clearance

    page.slide(step)
    shown = check_figures(page)["Clearance"]
    assert numbers(shown)[0] == pytest.approx(searched_there, abs=0.2) and searched_there < at_start - 1
    page.slide(step - 0.1)
    assert check_figures(page)["Clearance"] == f"≥ {shown}"


def test_the_figures_of_a_journal_are_those_of_every_command(cli, records, area, open_page, tmp_path):
    state = journal_of(tmp_path, records, [("settings", {"model": "m", "threshold": Detector().threshold})])
    printed = {
        "report": cli("report", state, "--area", area, "-o", tmp_path / "r.html")[1],
        "detect": cli("detect", state, "--contacts")[2],
        "assess": cli("assess", state, "--area", area)[1],
    }
    page = open_page(tmp_path / "r.html")
    assert f"Clearance: {numbers(check_figures(page, **printed)['Clearance'])[0] / 100:.3f} " in printed["assess"]
    page.press("]")
    assert page.text("#clearance") == "unknown"


def test_an_image_keeps_its_pixels(cli, tmp_path):
    speckle = np.random.default_rng(0).gamma(4, 25, (200, 1600)).clip(0, 255).astype(np.uint8)
    Image.fromarray(speckle).save(tmp_path / "frame.png")
    cli("report", tmp_path / "frame.png", "-o", tmp_path / "r.html")
    data = data_of(tmp_path / "r.html")
    (tile,) = data["recordings"][0]["tiles"]
    assert Image.open(io.BytesIO(base64.b64decode(tile["jpeg"]))).width == 1600
    assert "Waterfall" not in dict(data["summary"]["facts"])


def test_the_mosaic_lies_under_the_contacts_on_the_map(cli, log, open_page, tmp_path):
    cli("report", log, "-o", tmp_path / "r.html")
    page = open_page(tmp_path / "r.html")
    page.click("#map-large")
    page.run("views.map.showPlace(app.chosen.lon, app.chosen.lat)")
    for _ in range(5):
        page.click("#map-in")
    page.run("app.choose(null), (app.shown = []), views.map.showPlace(review.contacts[0].lon, review.contacts[0].lat)")
    # The picture at rest follows a moment after the last move. At 60 pixels a metre, the shadow is in the middle.
    middle = "$('map').getContext('2d').getImageData($('map').width / 2 - 90, $('map').height / 2 - 90, 180, 180).data"
    page.wait(f"{middle}.filter((red, index) => index % 4 === 0 && red < 70).length > 500")
    image = page.picture("#map")
    assert np.median(image[..., 0]) > 120 > np.median(image[..., 2])


def test_a_weak_detection_neither_moves_nor_merges_strong_contacts():
    first = Detection(id=1, stream="a", side="port", ping=0, sample=0, score=1, lat=0, lon=0, model="m")
    weak = replace(first, id=2, stream="b", score=-1, lat=1e-5)
    contacts = with_weak_contacts(fuse([first]), [replace(weak, id=3, stream="c", lat=3e-5), weak])
    assert [(item.id, item.looks, item.detections) for item in contacts] == [(1, 1, (1, 2)), (2, 1, (3,))]
    assert contacts[0].lat == 0


def test_a_mark_by_hand_lands_where_the_detector_puts_the_same_echo(cli, log, open_page, tmp_path):
    cli("report", log, "-o", tmp_path / "r.html")
    page = open_page(tmp_path / "r.html")
    apart_m = page.run("""DATA.contacts.flatMap((contact) => contact.sightings).map(
        (seen) => distanceM(seen, sightingAt(seen.recording, seen.side, seen.ping, seen.sample)))""")
    assert len(apart_m) > 5
    assert np.median(apart_m) < 0.2
    assert max(apart_m) < 1


def test_a_review_of_a_journal_labels_the_log(cli, log, records, open_page, tmp_path):
    assert cli("report", journal_of(tmp_path, records), "-o", tmp_path / "dive7.html")[0] == 0
    page = open_page(tmp_path / "dive7.html")
    name = page.rows()[0][0]
    first = [body for kind, body in records if kind == "contact" and str(body["id"]) == name][-1]
    looks = [body for kind, body in records if kind == "detection" and body["id"] in first["detections"]]
    best = max(looks, key=lambda body: body["score"])
    page.press("1")
    saved = page.download("#save")
    assert saved.name == "dive7.review.json"
    seen = load_review(saved).sightings_in(log, read(log))[0]
    assert (seen.verdict, seen.side, seen.ping, seen.sample) == (
        "mine-like",
        best["side"],
        best["ping"],
        best["sample"],
    )


def test_every_verdict_on_a_journal_reaches_the_export_of_the_log(cli, log, records, open_page, tmp_path):
    """Though the log's report is made at a threshold at which it has few of those contacts."""
    scores = sorted(body["score"] for kind, body in records if kind == "detection")
    cli("report", journal_of(tmp_path, records), "-o", tmp_path / "journal.html")
    cli("report", log, "-o", tmp_path / "log.html", "--threshold", scores[-2] + 1)
    page = open_page(tmp_path / "journal.html")
    page.run("app.shown.forEach((entry) => (entry.verdict = 'mine-like'))")
    saved, before = page.download("#save"), json.loads(page.export("geojson").read_bytes())["features"]
    page = open_page(tmp_path / "log.html")
    assert page.load(saved) == f"Loaded {len(before)} objects."
    after = json.loads(page.export("geojson").read_bytes())["features"]
    assert len(after) == len(before) > 3 and page.run("review.marks.length")
    assert all(item["properties"]["length_m"] and item["properties"]["score"] for item in after)
    for item in before:
        assert (
            min(GEOD.inv(*item["geometry"]["coordinates"], *same["geometry"]["coordinates"])[2] for same in after) < 2
        )


def test_a_journal_shows_the_threshold_that_it_was_run_at_and_its_faults(cli, records, tmp_path):
    lost = next(body for kind, body in records if kind == "coverage") | {"searched": False, "reason": "lost pings"}
    notes = [
        ("settings", {"model": "m", "threshold": -0.25}),
        ("faults", {"counts": {"clock_jumps": 2, "rejected": 3}}),
    ]
    out = tmp_path / "r.html"
    assert cli("report", journal_of(tmp_path, [*records, ("coverage", lost)], notes), "-o", out)[0] == 0
    data = data_of(out)
    assert data["threshold"] == -0.25 and dict(data["summary"]["facts"])["Threshold aboard"] == "-0.25"
    banner = " ".join(data["summary"]["problems"])
    assert all(words in banner for words in (f"{lost['pings']} pings lost", "jumped 2 times", "a message 3 times"))

    cli("report", journal_of(tmp_path / "old", records), "-o", out)
    assert "the journal does not record the threshold" in out.read_text(encoding="utf-8")


def test_a_journal_past_the_limit_is_reported_at_a_higher_threshold(cli, records, tmp_path, monkeypatch):
    scores = sorted(body["score"] for kind, body in records if kind == "detection")
    monkeypatch.setattr(journals, "MAX_DETECTIONS", 3)
    state, out = journal_of(tmp_path, records), tmp_path / "r.html"
    status, _, errors = cli("report", state, "-o", out)
    assert status == 2 and "raise --threshold, or choose one --mission" in errors
    assert cli("report", state, "-o", out, "--threshold", repr(scores[-3]), "--mission", "last")[0] == 0
    assert sorted(seen["score"] for item in data_of(out)["contacts"] for seen in item["sightings"]) == scores[-3:]


def test_the_track_of_a_journal_follows_the_vehicle(cli, log, records, tmp_path):
    cli("report", journal_of(tmp_path, records), "-o", tmp_path / "r.html")
    (track,) = data_of(tmp_path / "r.html")["map"]["tracks"]
    lon, lat = (np.concatenate([getattr(swath, name) for swath in read(log)]) for name in ("lon", "lat"))
    offsets = [GEOD.inv(lon, lat, np.full_like(lon, x), np.full_like(lat, y))[2] for x, y in track]
    pings = [int(offset.argmin()) for offset in offsets]
    assert max(offset.min() for offset in offsets) < 0.5
    assert pings == sorted(pings)
    assert pings[-1] - pings[0] > 0.95 * len(lon)


@pytest.mark.parametrize("lost", ["contact", "detection"])
def test_a_journal_with_records_missing_shows_every_detection_left(cli, records, tmp_path, lost):
    kept = [(kind, body) for index, (kind, body) in enumerate(records) if kind != lost or index % 3 == 0]
    assert cli("report", journal_of(tmp_path, kept), "-o", tmp_path / "r.html")[0] == 0
    contacts = data_of(tmp_path / "r.html")["contacts"]
    shown = sorted((seen["ping"], seen["sample"]) for item in contacts for seen in item["sightings"])
    assert shown == sorted((body["ping"], body["sample"]) for kind, body in kept if kind == "detection")
    assert len({item["id"] for item in contacts}) == len(contacts)


def test_a_bad_file_among_many_is_named_in_the_report_too(cli, log, tmp_path):
    (folder := tmp_path / "survey").mkdir()
    (folder / "empty.xtf").touch()
    (folder / "cut.xtf").write_bytes(log.read_bytes()[:1_000_001])
    swath = next(read(log, 900))
    echoes = np.hstack([swath.port[:, ::-1], swath.starboard]) ** 0.5
    Image.fromarray((echoes / echoes.max() * 255).astype(np.uint8)).save(folder / "frame.png")
    status, _, errors = cli("report", folder, "-o", tmp_path / "r.html")
    assert status == 2
    assert re.search(r"error: .*empty\.xtf: the file is empty", errors) and re.search(r"warning: .*cut\.xtf", errors)
    data = data_of(tmp_path / "r.html")
    assert re.search(
        r"(?s)^Left out, so not searched: .*empty\.xtf.*\n.*cut\.xtf", "\n".join(data["summary"]["problems"])
    )
    assert [part["name"] for part in data["recordings"]] == ["cut.xtf", "frame.png"]
    in_image = [seen for item in data["contacts"] for seen in item["sightings"] if seen["recording"] == 1]
    assert in_image and all(seen["y"] == seen["ping"] and seen["x"] is not None for seen in in_image)


def test_bad_usage_gets_one_line_and_writes_nothing(cli, log, records, tmp_path):
    state, out, before = journal_of(tmp_path, records), tmp_path / "r.html", log.stat().st_mtime_ns
    for args, cause in [
        ((tmp_path / "none.xtf", "-o", out), "no such file"),
        ((log, "-o", log), "would replace an input"),
        ((log, "-o", tmp_path / "r.xtf"), "ends in .html"),
        ((log, "-o", tmp_path / "none" / "r.html"), "does not exist"),
        ((state, "-o", out, "--threshold", "nan"), "must be a number"),
        ((log, "-o", out, "--mission", "1"), "goes with a journal"),
        ((log, "-o", out, "--area", log.with_suffix(".kml")), "cannot read the area"),
        ((log, "-o", out, "--threshold=-inf"), "finite"),
        ((journal_of(tmp_path / "new", []), "-o", out), "holds no detections"),
    ]:
        status, _, errors = cli("report", *args)
        assert (status, errors.count("\n")) == (2, 1) and cause in errors
    assert not out.exists() and log.stat().st_mtime_ns == before


@pytest.mark.parametrize("name", ["scotsman-iver2.xtf", "000_1236.xtf"])
def test_a_real_log_opens_with_its_map_and_waterfall(cli, data, open_page, tmp_path, name):
    status, printed, _ = cli("report", data / "logs" / name, "-o", tmp_path / "r.html")
    assert status == 0
    page = open_page(tmp_path / "r.html")
    check_figures(page, report=printed, detect=cli("detect", data / "logs" / name, "--contacts")[2])
    page.press("[", "ArrowDown")
    assert page.box("#map")["height"] > 150 and page.box("#waterfall")["height"] > 150
    assert "Searched" in page.text("#legend")
