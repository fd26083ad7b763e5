import csv
import io

import numpy as np
import pytest

from auvdetect.formats import read
from auvdetect.survey.loading.runner import process_file
from firmware_sim import simulate
from tests.shore.browser import screens
from tests.shore.synthetic import GEOD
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
@screens("laptop", "tablet")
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
    tab.wait("[$('before'), $('chip')].every((canvas) => canvas.width === canvas.clientWidth)")
    assert (
        tab.box("#before")["right"] < tab.box("#chip")["left"] and tab.box("#before")["top"] == tab.box("#chip")["top"]
    )
    assert shadow(tab, "#chip") > 3 * shadow(tab, "#before") + 50

    tab.click("#show-changes")
    row = f"#changes article:nth-child({data['changes'].index(missing) + 1})"
    tab.of(row, "it.scrollIntoView()")
    tab.wait(f"[...document.querySelectorAll('{row} canvas')].every((canvas) => canvas.width === 230)")
    assert "missing" in tab.text(row)
    assert shadow(tab, f"{row} figure:first-child") > 3 * shadow(tab, f"{row} figure:nth-child(2)") + 20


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
