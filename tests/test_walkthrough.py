"""The walkthrough of the operator's guide, run as it is written."""

import json
import re
import shlex
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import pytest
import rasterio

from auvdetect.geometry import distance_m
from tests.shore.browser import browser, open_page, screen  # noqa: F401
from tests.shore.figures import check_figures

GUIDE = Path(__file__).parents[1] / "docs" / "operator.md"
LAID = 38.4204, -9.1197
GOAL = 0.95

pytestmark = pytest.mark.slow


def waypoints(path):
    points = ElementTree.parse(path).iterfind("{*}wpt")
    return [(point.findtext("{*}name"), float(point.get("lat")), float(point.get("lon"))) for point in points]


def walkthrough():
    return GUIDE.read_text(encoding="utf-8").split("## Walkthrough")[1].split("\n## ")[0]


def command_lines():
    return "".join(re.findall(r"(?s)```sh\n(.*?)```", walkthrough())).replace("\\\n", "").splitlines()


@pytest.fixture
def follow(cli, tmp_path, monkeypatch):
    """Runs command lines in a folder that is prepared as the guide says. Gives what each command printed, in order."""
    monkeypatch.chdir(tmp_path)
    for folder in ("march", "april"):
        Path(folder).mkdir()
    Path("area.geojson").write_text(re.search(r"(?s)```json\n(.*?)```", walkthrough())[1])

    def run(lines):
        printed = {}
        for line in lines:
            _, command, *arguments = shlex.split(line)
            status, output, errors = cli(command, *arguments)
            assert status == 0, (line, errors)
            printed.setdefault(command, []).append(output)
        return printed

    return run


@pytest.mark.parametrize(("world_seed", "dive_seed"), [(8, 1), (9, 2)])
def test_the_planned_dive_reaches_the_goal_on_other_seabeds(follow, world_seed, dive_seed):
    march = [line for line in command_lines() if line.split()[1] in ("plan", "simulate") and "april" not in line]
    march = [re.sub(r"--world-seed \d+", f"--world-seed {world_seed}", line) for line in march]
    march = [re.sub(r"--seed \d+", f"--seed {dive_seed}", line) for line in march]
    printed = follow([*march, "auvdetect assess march --area area.geojson --json"])
    assert json.loads(printed["assess"][0])["clearance"] >= GOAL


def test_the_walkthrough_clears_the_area_and_hands_the_new_mine_to_the_divers(follow, tmp_path, open_page):  # noqa: F811
    assert f"--goal {GOAL}" in walkthrough()
    printed = follow(command_lines())

    first, second = (float(re.search(r"Clearance\D*([\d.]+)", output)[1]) for output in printed["assess"])
    assert first < GOAL <= second <= 1
    table = [line.split() for line in printed["changes"][0].splitlines()]
    assert table[0][:3] == ["rank", "change", "id"] and table[1][1] == "new"
    changes = Counter(row[1] for row in table[1:])
    assert changes["unchanged"] > 0.4 * changes.total() and changes["new"] + changes["missing"] < 0.1 * changes.total()
    name, *place = waypoints("divers.gpx")[0]
    assert name == table[1][2] and distance_m(*place, *LAID) < 4
    with rasterio.open("april.tif") as raster:
        assert raster.crs.to_epsg() == 32629

    check_figures(open_page(tmp_path / "march.html"), report=printed["report"][0], assess=printed["assess"][1])
    tab = open_page(tmp_path / "april.html")
    check_figures(tab, report=printed["report"][1])
    tab.press("1")
    [(confirmed, *place)] = waypoints(tab.export("gpx"))
    assert confirmed == name and distance_m(*place, *LAID) < 4
