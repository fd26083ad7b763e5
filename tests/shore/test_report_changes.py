import csv
import io

import numpy as np
import pytest

from auvdetect.formats import read
from auvdetect.survey.loading.runner import process_file
from firmware_sim import simulate
from tests.shore.figures import check_figures
from tests.shore.synthetic import GEOD
from tests.shore.test_page_views import has_colour
from tests.shore.test_report import data_of

WORLD = {"world_seed": 5, "minutes": 1.5, "samples": 512, "mines_per_km2": 3000}


@pytest.fixture(scope="module")
def surveys(tmp_path_factory):
    """Two logs of one world, and the (lon, lat) of a mine that was taken away and of one that was laid between them."""
    old, new = (tmp_path_factory.mktemp("route") / name for name in ("old.xtf", "new.xtf"))
    simulate(old, seed=1, **WORLD)
    gone = max(process_file(old).detections, key=lambda seen: seen.score)
    swaths = list(read(old))
    middle = swaths[len(swaths) // 4]
    laid = GEOD.fwd(middle.lon[0], middle.lat[0], middle.heading_deg[0] + 90, 16)[:2]
    simulate(new, seed=1, date="2025-07-01", add=[laid[::-1]], remove=[(gone.lat, gone.lon)], **WORLD)
    return old, new, (gone.lon, gone.lat), laid


def apart_m(item, place):
    return GEOD.inv(item["lon"], item["lat"], *place)[2]


@pytest.mark.slow
def test_the_report_shows_what_changed_before_and_after(cli, surveys, open_page, tmp_path):
    old, new, gone, laid = surveys
    assert cli("report", new, "--baseline", old, "-o", tmp_path / "r.html")[0] == 0
    data = data_of(tmp_path / "r.html")
    first, missing = data["contacts"][0], next(item for item in data["changes"] if item["change"] == "missing")
    assert first["change"] == "new" and apart_m(first, laid) < 3 and apart_m(missing, gone) < 3
    ids = [item["id"] for item in data["contacts"]] + [missing["id"]]
    assert len(set(ids)) == len(ids)

    tab = open_page(tmp_path / "r.html")
    tab.click("[data-filter=new]")
    assert tab.rows()[0][0] == str(first["id"]) and len(tab.rows()) < len(data["contacts"])
    tab.wait("[$('before'), $('after')].every((canvas) => canvas.width === canvas.clientWidth)")
    before, after = (tab.picture(part) for part in ("#before", "#after"))
    # The sonar's picture fills the same part of each, so they have one scale and one extent.
    assert extent(before) == pytest.approx(extent(after), abs=2)
    assert shadow(tab, "#after") > 3 * shadow(tab, "#before") + 20
    assert tab.of("#problems", "it.hidden")

    tab.click("#show-changes")
    row = f"#changes article:nth-child({data['changes'].index(missing) + 1})"
    tab.of(row, "it.scrollIntoView()")
    tab.wait(f"[...document.querySelectorAll('{row} canvas')].every((canvas) => canvas.width === 230)")
    assert "missing" in tab.text(row)
    assert shadow(tab, f"{row} figure:first-child") > 3 * shadow(tab, f"{row} figure:nth-child(2)") + 20


@pytest.mark.slow
def test_a_baseline_of_another_place_is_a_banner_and_leaves_every_contact_unknown(cli, surveys, open_page, tmp_path):
    simulate(tmp_path / "far.xtf", seed=2, minutes=0.3, samples=256, lat=-33.0, lon=151.0)
    printed = cli("report", surveys[1], "--baseline", tmp_path / "far.xtf", "-o", tmp_path / "r.html")[1]
    tab = open_page(tmp_path / "r.html")
    contacts = check_figures(tab, report=printed)["Contacts"]
    assert "Not aligned with" in tab.text("#problems") and "unknown" in tab.text("#legend")
    tab.click("[data-filter=new]")
    assert f"cannot tell for {contacts}" in tab.text("#list-empty")
    tab.click("[data-filter=unknown]")
    assert tab.run("app.shown.length") == int(contacts) and "did not search this place" in tab.text("#change")
    assert has_colour(tab.picture("#map"), [201, 162, 255]).any()
    tab.run("void app.markMissed(sightingAt(DATA.recordings[0], 'port', 5, 0))")
    assert "only contacts at the starting threshold were compared" in tab.text("#change")


def extent(image):
    """The height and width of the sonar's picture: copper seabed, and black where it holds the water column."""
    is_seabed, is_water = image[..., 0] > image[..., 2] + 40, image.sum(axis=-1) == 0
    return np.ptp(np.argwhere(is_seabed | is_water), axis=0)


def shadow(tab, selector):
    """Dark pixels of seabed in the middle rows of a picture."""
    image = tab.picture(selector)
    red, _, blue = image[len(image) // 2 - 15 : len(image) // 2 + 15].T
    return np.sum((red < 90) & (red > blue + 5))


@pytest.mark.slow
def test_ids_are_those_of_changes_and_of_the_register(cli, surveys, tmp_path):
    old, new, *_ = surveys

    def agree(report, table):
        assert cli("report", *report, "-o", tmp_path / "r.html")[0] == 0
        listed = {item["id"]: item for item in data_of(tmp_path / "r.html")["contacts"]}
        rows = [
            row
            for row in csv.DictReader(io.StringIO(cli(*table, "--format", "csv")[1]))
            if row.get("seen_in") != "baseline"
        ]
        assert rows and all(
            apart_m(listed[int(row["id"])], (float(row["lon"]), float(row["lat"]))) < 0.1 for row in rows
        )
        return set(listed)

    agree((new, "--baseline", old), ("changes", new, "--baseline", old))
    ids = ("--ids", tmp_path / "ids.jsonl")
    assert agree((old, *ids), ("detect", old, "--contacts", *ids)).isdisjoint(
        agree((new, *ids), ("detect", new, "--contacts", *ids))
    )
