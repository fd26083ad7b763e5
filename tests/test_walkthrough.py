"""The walkthrough of the operator's guide, run as it is written."""

import re
import shlex
from pathlib import Path
from xml.etree import ElementTree

import rasterio

from auvdetect.geometry import distance_m
from tests.shore.browser import browser, open_page, screen  # noqa: F401

GUIDE = Path(__file__).parents[1] / "docs" / "operator.md"
LAID = 38.4204, -9.1197


def waypoints(path):
    points = ElementTree.parse(path).iterfind("{*}wpt")
    return [(point.findtext("{*}name"), float(point.get("lat")), float(point.get("lon"))) for point in points]


def test_the_walkthrough_ends_with_the_new_mine_on_the_divers_list(cli, tmp_path, monkeypatch, open_page):  # noqa: F811
    text = GUIDE.read_text(encoding="utf-8").split("## Walkthrough")[1].split("\n## ")[0]
    monkeypatch.chdir(tmp_path)
    for folder in ("march", "april"):
        Path(folder).mkdir()
    Path("area.geojson").write_text(re.search(r"(?s)```json\n(.*?)```", text)[1])
    printed = {}
    for line in "".join(re.findall(r"(?s)```sh\n(.*?)```", text)).replace("\\\n", "").splitlines():
        _, command, *arguments = shlex.split(line)
        status, output, errors = cli(command, *arguments)
        assert status == 0, (line, errors)
        printed.setdefault(command, []).append(output)

    first, second = (float(re.search(r"Clearance\D*([\d.]+)", output)[1]) for output in printed["assess"])
    assert second > 1.1 * first
    table = [line.split() for line in printed["changes"][0].splitlines()]
    assert table[0][:3] == ["rank", "change", "id"] and table[1][1] == "new"
    assert sum(row[1] == "unchanged" for row in table) > len(table) / 2
    name, *place = waypoints("divers.gpx")[0]
    assert name == table[1][2] and distance_m(*place, *LAID) < 4
    with rasterio.open("april.tif") as raster:
        assert raster.crs.to_epsg() == 32629

    tab = open_page(tmp_path / "april.html")
    tab.press("1")
    [(confirmed, *place)] = waypoints(tab.export("gpx"))
    assert confirmed == name and distance_m(*place, *LAID) < 4
