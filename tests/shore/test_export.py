"""Exports, read back with GDAL's ogrinfo and the standard library."""

import csv
import html
import io
import json
import math
import re
import shutil
import subprocess
import warnings
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest

from auvdetect import Contact, Coverage, Detection, InputError, InputWarning
from auvdetect.formats.gis.exports import export, format_for, render
from auvdetect.formats.gis.geojson import rings_of
from auvdetect.formats.gis.lists import read_list
from auvdetect.formats.gis.tables import columns_of
from auvdetect.records import Change, Chip

SEEN = Detection(
    id=2**53 - 1, stream="dive.xtf", side="port", ping=12, sample=345, score=-0.25, time=1_700_000_000.1234,
    lat=-16.5, lon=179.9999991, position_error_m=2.5, ground_range_m=11.0, length_m=2.0, width_m=0.5, model="abc",
    chip=Chip(width=1, height=1, cell_m=0.1, pixels=b"x"),
)  # fmt: skip
CONTACT = Contact(id=3, lat=50.25, lon=-4.125, position_error_m=2.0, score=1.5, looks=2, detections=(SEEN.id, 7))
ACROSS = Coverage(
    stream="dive.xtf", side="port", first_ping=0, pings=9, near_m=2.0, far_m=30.0, area_m2=100.0, searched=False,
    reason="turn", outline=((179.9999, 10.0), (-179.9997, 10.0), (-179.9997, 10.001), (179.9999, 10.001)),
)  # fmt: skip
HOSTILE = [
    '=HYPERLINK("x")',
    "+1",
    "-1",
    "@a",
    "\t=1",
    " =1",
    "a;=1",
    "<img src=x>&amp;]]>'\"",
    "a,b\r\nc",
    "é 水\x1b[2J\udcff",
]


def text_of(records, form, kind=None):
    return "".join(render(records, kind or type(records[0]), form))


@pytest.fixture(params=["geojson", "kml"])
def gdal(request, tmp_path):
    """Exports records, and gives each feature as ogrinfo reads it: (fields as text, geometry as WKT or None)."""
    if not shutil.which("ogrinfo"):
        pytest.skip("needs GDAL's ogrinfo")

    def features(records, *options, kind=None):
        path = tmp_path / f"out.{request.param}"
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", InputWarning)
            export(records, kind or type(records[0]), request.param, path)
        run = subprocess.run(["ogrinfo", "-ro", "-al", "-q", *options, path], capture_output=True, text=True)
        assert (run.returncode, run.stderr) == (0, "")
        return [
            (
                dict(re.findall(r"^  (\w+) \(.*?\) = (.*)$", feature, re.MULTILINE)),
                next(iter(re.findall(r"^  ((?:POINT|POLYGON|MULTIPOLYGON) .*)$", feature, re.MULTILINE)), None),
            )
            for feature in run.stdout.split("OGRFeature(")[1:]
        ]

    return features


def points_of(wkt):
    return [tuple(map(float, pair.split()[:2])) for pair in re.findall(r"[-\d.]+ [-\d. ]+", wkt)]


def test_gdal_finds_points_where_they_belong_on_both_sides_of_the_antimeridian(gdal):
    records = [
        SEEN,
        replace(SEEN, id=1, lon=-179.9999991),
        replace(SEEN, id=2, lon=180.5),
        replace(SEEN, id=3, lat=None, lon=None),
    ]
    found = gdal(records)
    assert [wkt and points_of(wkt) for _, wkt in found] == [
        [(179.9999991, -16.5)],
        [(-179.9999991, -16.5)],
        [(-179.5, -16.5)],
        None,
    ]
    fields = found[0][0]
    assert (fields["id"], fields["ping"], fields["score"], fields["side"]) == (str(SEEN.id), "12", "-0.25", "port")


def test_gdal_reads_contacts(gdal):
    ((fields, wkt),) = gdal([CONTACT])
    assert (points_of(wkt), fields["looks"]) == ([(-4.125, 50.25)], "2")
    assert str(SEEN.id) in fields["detections"]


def test_an_outline_across_the_antimeridian_does_not_circle_the_globe(gdal):
    for west, east, count in (("179.99995", "179.99996", 1), ("-179.9999", "-179.9998", 1), ("-179", "179", 0)):
        assert len(gdal([ACROSS], "-spat", west, "10.0004", east, "10.0005")) == count
    ((fields, wkt),) = gdal([ACROSS])
    assert (wkt.split()[0], fields["reason"], fields["searched"]) == ("MULTIPOLYGON", "turn", "0")


def test_gdal_opens_an_export_with_no_record(gdal):
    assert gdal([], kind=Detection) == []


def test_markup_in_a_file_name_reaches_gdal_as_text(gdal):
    name = "=<b>é</b>&amp;]]>'\".xtf"
    assert gdal([replace(SEEN, stream=name)])[0][0]["stream"] == name


def area(ring):
    x, y = (np.array(ring) - ring[0]).T
    return (x[:-1] @ y[1:] - x[1:] @ y[:-1]) / 2


@pytest.mark.parametrize("seed", range(20))
def test_rings_are_closed_anticlockwise_and_keep_their_area(seed):
    rng = np.random.default_rng(seed)
    angles = np.sort(rng.uniform(0, 2 * math.pi, 4))[:: rng.choice([1, -1])]
    corners = [(180 + seed / 1e4 - 1e-3 + 1e-3 * math.cos(a), 1e-3 * math.sin(a)) for a in angles]
    rings = rings_of([((lon + 180) % 360 - 180, lat) for lon, lat in corners])
    assert all(ring[0] == ring[-1] and area(ring) > 0 and all(abs(lon) <= 180 for lon, _ in ring) for ring in rings)
    assert sum(map(area, rings)) == pytest.approx(abs(area([*corners, corners[0]])), rel=1e-3)


def test_json_lines_and_csv_hold_the_same_fields_with_null_for_unknown():
    record = replace(SEEN, width_m=math.nan, score=1 / 3)
    line = json.loads(text_of([record], "jsonl"))
    expected = record.to_dict() | {"time": "2023-11-14T22:13:20.123Z", "width_m": None}
    del expected["chip"]
    assert line == expected
    (row,) = csv.DictReader(io.StringIO(text_of([record], "csv")))
    assert row == {name: "" if value is None else str(value) for name, value in line.items()}


def test_csv_holds_ids_and_outlines_in_one_cell():
    assert next(csv.DictReader(io.StringIO(text_of([CONTACT], "csv"))))["detections"] == f"{SEEN.id} 7"
    row = next(csv.DictReader(io.StringIO(text_of([ACROSS], "csv"))))
    assert (points_of(row["outline"]), row["searched"]) == ([*ACROSS.outline, ACROSS.outline[0]], "false")


@pytest.mark.parametrize("time", [1e300, -1e13, math.inf])
def test_a_time_that_no_calendar_holds_is_null(time):
    assert json.loads(text_of([replace(SEEN, time=time)], "jsonl"))["time"] is None


@pytest.mark.parametrize("name", HOSTILE, ids=ascii)
def test_a_hostile_file_name_stays_text(name):
    records, valid = [replace(SEEN, stream=name)], name.encode("utf-8", "backslashreplace").decode()
    assert json.loads(text_of(records, "jsonl"))["stream"] == valid
    assert json.loads(text_of(records, "geojson"))["features"][0]["properties"]["stream"] == valid
    text = text_of(records, "csv")
    (row,) = csv.DictReader(io.StringIO(text, newline=""))
    assert row["stream"].removeprefix("'") == valid
    assert not row["stream"].strip().startswith(("=", "+", "-", "@"))
    assert row["score"].startswith("-0.25")
    lines = text_of(records, "table").splitlines()
    assert len(lines) == 2
    assert lines[1].isprintable()
    description = ElementTree.fromstring(text_of(records, "kml").encode()).find(".//{*}description").text
    assert set(re.findall("<[^>]*>", description)) == {"<br>"}
    assert not name.isprintable() or f"stream: {name}<br>" in html.unescape(description)


def test_the_table_puts_the_best_first_and_leaves_out_empty_columns():
    header, *rows = (line.split() for line in text_of([SEEN, replace(SEEN, score=2.0)], "table").splitlines())
    assert [row[header.index("score")] for row in rows] == ["2.000", "-0.250"]
    assert not {"x", "height_m"} & set(header)


def test_records_that_no_map_can_show_give_a_warning():
    with pytest.warns(InputWarning, match="1 of 2 records have no position"):
        text_of([ACROSS, replace(ACROSS, outline=None)], "kml")


def test_the_extension_chooses_the_format():
    assert [format_for(name) for name in (None, "a.CSV", "a.geojson", "a.kml")] == ["table", "csv", "geojson", "kml"]
    with pytest.raises(InputError, match="--format"):
        format_for("a.kmz")


def test_an_export_that_fails_leaves_the_old_file(tmp_path):
    def interrupted():
        yield SEEN
        raise KeyboardInterrupt

    (tmp_path / "a.csv").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        export(interrupted(), Detection, "csv", tmp_path / "a.csv")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("a.csv", "old")]


def test_gpx_gives_a_plotter_the_contacts_by_rank(tmp_path):
    best = replace(CONTACT, id=9, rank=1, chances=3, depth_m=18.24, length_m=2.0, width_m=0.5, last_time=1.7e9)
    with pytest.warns(InputWarning, match="1 of 3 records have no position"):
        export([replace(CONTACT, rank=2), replace(CONTACT, lat=None), best], Contact, "gpx", tmp_path / "a.gpx")
    run = subprocess.run(["ogrinfo", "-ro", "-q", tmp_path / "a.gpx", "waypoints"], capture_output=True, text=True)
    assert re.findall(r"  name \(String\) = (.*)", run.stdout) == ["9", "3"]
    assert "Rank 1; within 2.0 m; depth 18.2 m; 2.0 x 0.5 x ? m; seen on 2 of 3 passes" in run.stdout
    assert "2023/11/14 22:13:20" in run.stdout and "POINT (-4.125 50.25)" in run.stdout
    with pytest.raises(InputError, match="GPX holds no areas"):
        text_of([ACROSS], "gpx")


def test_later_fields_follow_the_first_releases_columns():
    header = text_of([CONTACT], "csv").split("\n")[0]
    assert header.startswith("id,lat,lon,position_error_m,score,length_m,width_m,height_m,looks,detections,replaces,")


def test_gdal_reads_times_and_pd_by_range(gdal):
    assert gdal([replace(CONTACT, first_time=1.7e9)])[0][0]["first_time"][:10] in ("2023/11/14", "2023-11-14")
    assert "0.25" in gdal([replace(ACROSS, pd=0.5, pd_by_range=(0.75, 0.25))])[0][0]["pd_by_range"]


@pytest.mark.parametrize("form", ["jsonl", "csv", "geojson", "kml", "gpx"])
@pytest.mark.parametrize("record", [CONTACT, SEEN], ids=["contact", "detection"])
def test_made_is_read_back_from_every_export(record, form, tmp_path):
    export([replace(record, made=made) for made in (0.8125, 0.0, None)], type(record), form, tmp_path / f"a.{form}")
    listed = read_list(tmp_path / f"a.{form}")
    assert [item.made for item in listed.contacts + listed.detections] == [0.8125, 0.0, None]


def test_a_users_own_column_called_made_is_passed_over(tmp_path):
    (tmp_path / "a.csv").write_text("lat,lon,made\n50.1,-4.2,1943\n50.2,-4.2,in Kiel\n")
    assert [contact.made for contact in read_list(tmp_path / "a.csv").contacts] == [None, None]


def test_made_follows_the_columns_that_a_change_had():
    assert columns_of(Change)[-5:] == ["rank", "change", "reason", "seen_in", "made"]
