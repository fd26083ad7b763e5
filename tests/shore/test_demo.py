import csv
import re

import numpy as np
import pytest
from PIL import Image

from auvdetect.records import Contact
from auvdetect.shore.demo import compare
from firmware_sim import PlantedObject
from tests.shore.figures import check_figures

METRE = 1 / 110_574


def planted(north_m, kind="wedge"):
    sizes = {"length_m": 1, "width_m": 1, "height_m": 0.4, "looks": 1, "heading_deg": 0}
    return PlantedObject(kind=kind, mine_like=kind != "rock", lat=north_m * METRE, lon=180, **sizes)


def contact(number, north_m, score):
    lat, lon = (None, None) if north_m is None else (north_m * METRE, -180)
    return Contact(id=number, lat=lat, lon=lon, position_error_m=3, score=score, looks=1, detections=(number,))


def test_an_object_is_found_once_and_every_other_contact_is_false():
    truth = [planted(0), planted(20), planted(40, "rock")]
    contacts = [contact(1, 0.1, 1), contact(2, 1.5, 2), contact(3, 22.5, 0.9), contact(4, 40, 0.8), contact(5, None, 0)]
    outcomes = compare(truth, contacts)
    assert [(item.kind, item.contact and item.contact.id) for item in outcomes] == [
        ("found", 2), ("missed", None), ("false", 1), ("false", 3), ("false", 4), ("false", 5),
    ]  # fmt: skip
    assert outcomes[1].planted is truth[1]
    assert round(outcomes[0].error_m, 2) == 1.5


@pytest.mark.slow
def test_the_demo_finds_planted_objects_and_leaves_its_files(cli, open_page, tmp_path):
    folder = tmp_path / "new" / "démo 1"
    status, out, err = cli("demo", "--out", folder)
    assert status == 0, err
    with open(folder / "mission.truth.csv") as stream:
        mines = sum(row["mine_like"] == "1" for row in csv.DictReader(stream))
    found, total = map(int, re.search(r"Found +(\d+) of (\d+)", out).groups())
    assert total == mines >= 8 and found >= 0.7 * total
    assert len(re.findall(r"(?m)^found ", out)) == found
    assert re.search(rf"Missed +{total - found}\nFalsely reported +\d+\nLatency +p50 [\d.]+ ms", out)
    pixels = np.asarray(Image.open(folder / "waterfall.png"))[40:].astype(int)
    assert (pixels[..., 1] - pixels[..., 0] > 100).sum() > 100 * found  # the green rings
    assert "Simulated mission" in (folder / "report.html").read_text(encoding="utf-8")
    check_figures(open_page(folder / "report.html"), detect=cli("detect", folder / "mission.xtf", "--contacts")[2])


def test_an_unusable_folder_is_refused_in_one_line(cli, tmp_path):
    (tmp_path / "file").touch()
    status, _, err = cli("demo", "--out", tmp_path / "file")
    assert status == 2 and "cannot make the folder" in err and err.count("\n") == 1
