"""Every map format gives the same area and the same baseline. GDAL writes the binary ones."""

import csv
import json
import random
import shutil
import sqlite3
import zipfile
from pathlib import Path

import numpy as np
import pyproj
import pytest
import shapely

from auvdetect import InputError
from auvdetect.errors import InputWarning
from auvdetect.formats.gis.areas import read_area
from auvdetect.formats.gis.lists import is_list, read_list
from tests.survey.lanes import box

WEST, EAST, HOLE = box(0, 0, 100, 100), box(200, 0, 300, 100), box(20, 20, 40, 70)
PLACES = [(-9.1198, 38.4205), (-9.119, 38.421)]


def kml(*bodies, attributes=""):
    return f'<kml xmlns="http://www.opengis.net/kml/2.2"><Document{attributes}>{"".join(bodies)}</Document></kml>'


def shape(tag, corners):
    return f"<{tag}><coordinates>{' '.join(f'{lon},{lat}' for lon, lat in corners)}</coordinates></{tag}>"


def mark(*bodies):
    return f"<Placemark>{''.join(bodies)}</Placemark>"


def polygon(corners):
    return mark(f"<Polygon><outerBoundaryIs>{shape('LinearRing', corners)}</outerBoundaryIs></Polygon>")


def link(target):
    return f"<NetworkLink><Link><href>{target}</href></Link></NetworkLink>"


def zipped(path, members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def written(path, content):
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return path


def by_gdal(path, shapes, epsg, layer=None, **fields):
    from pyogrio import raw

    convert = pyproj.Transformer.from_crs(4326, epsg, always_xy=True).transform
    moved = shapely.transform(shapes, convert, interleaved=False)
    columns = [np.array(values) for values in fields.values()]
    kind = shapes[0].geom_type
    raw.write(path, shapely.to_wkb(moved), columns, list(fields), crs=f"EPSG:{epsg}", geometry_type=kind, layer=layer)
    return path


def places_in(path):
    assert is_list(path)
    return np.array([(contact.lon, contact.lat) for contact in read_list(path).contacts])


NEARLY_CLOSED = [*EAST[:-1], (EAST[0][0] + 1e-5, EAST[0][1] - 1e-5)]
SECOND_BOX = {
    "bare ring": mark(shape("LinearRing", EAST)),
    "closed path": mark(shape("LineString", EAST)),
    "path closed by hand": mark(shape("LineString", NEARLY_CLOSED)),
    "path in two parts": mark(shape("LineString", EAST[:3])) + mark(shape("LineString", EAST[2:])),
    "undeclared prefix": polygon(EAST).replace("Placemark", "k:Placemark"),
    "track": mark("<gx:Track>", *(f"<gx:coord>{lon} {lat} 0</gx:coord>" for lon, lat in EAST), "</gx:Track>"),
}


@pytest.mark.parametrize("form", SECOND_BOX)
def test_a_second_box_counts_however_it_is_drawn(tmp_path, form):
    text = kml(polygon(WEST), SECOND_BOX[form], attributes=' xsi:schemaLocation="undeclared"')
    assert read_area(written(tmp_path / "a.kml", text)).area_m2 == pytest.approx(20_000, abs=2)


def test_a_closed_gpx_route_is_an_area(tmp_path):
    points = "".join(f'<rtept lon="{lon}" lat="{lat}"/>' for lon, lat in WEST)
    assert read_area(written(tmp_path / "a.gpx", f"<gpx><rte>{points}</rte></gpx>")).area_m2 == pytest.approx(
        1e4, abs=1
    )


def test_an_open_line_is_left_out_with_a_warning(tmp_path):
    with pytest.warns(InputWarning, match="1 open line"):
        area = read_area(written(tmp_path / "a.kml", kml(polygon(WEST), mark(shape("LineString", EAST[:4])))))
    assert area.area_m2 == pytest.approx(10_000, abs=1)


def test_every_layer_of_a_kmz_is_read_as_an_area_and_as_a_baseline(tmp_path):
    def kmz(first, second):
        inner = zipped(tmp_path / "inner", {"doc.kml": kml(second)}).read_bytes()
        members = {"doc.kml": kml(link("layers/a%20b.kml"), link("in.kmz")), "layers/a b.kml": kml(first)}
        return zipped(tmp_path / "a.kmz", members | {"in.kmz": inner, "__MACOSX/._doc.kml": b"\0\5"})

    assert read_area(kmz(polygon(WEST), polygon(EAST))).area_m2 == pytest.approx(20_000, abs=2)
    assert np.array_equal(places_in(kmz(*(mark(shape("Point", [place])) for place in PLACES))), PLACES)


@pytest.mark.parametrize("epsg", [4326, 4230, 32629])
@pytest.mark.parametrize("name", ["a.shp", "a.shp.zip", "a.gpkg", "a.geojson"])
def test_a_layer_from_a_gis_is_read_in_its_own_system(tmp_path, name, epsg):
    area = read_area(by_gdal(tmp_path / name, [shapely.Polygon(WEST, [HOLE]), shapely.Polygon(EAST)], epsg, id=[1, 2]))
    assert area.area_m2 == pytest.approx(19_000, abs=2)
    assert area.lon_lat.bounds[:2] == pytest.approx(WEST[0], abs=1e-6)

    path = by_gdal(tmp_path / f"b{name}", shapely.points(PLACES), epsg, id=[7, 9], position_e=[2.5, 3.0])
    assert abs(places_in(path) - PLACES).max() < 1e-6
    assert [(contact.id, contact.position_error_m) for contact in read_list(path).contacts] == [(7, 2.5), (9, 3.0)]


def test_a_geopackage_gives_every_layer_and_the_edits_in_its_journal(tmp_path):
    path = by_gdal(tmp_path / "a.gpkg", [shapely.Polygon(WEST)], 4326, "west", id=[1])
    by_gdal(path, [shapely.Polygon(EAST)], 32629, "east", id=[1])
    assert read_area(path).area_m2 == pytest.approx(20_000, abs=2)
    editor = sqlite3.connect(path, isolation_level=None)
    editor.execute("PRAGMA journal_mode=WAL")
    editor.execute("DELETE FROM east")
    assert read_area(path).area_m2 == pytest.approx(10_000, abs=2)
    editor.close()


def test_a_projected_shapefile_without_its_prj_says_so(tmp_path):
    path = by_gdal(tmp_path / "a.shp", [shapely.Polygon(WEST)], 32629, id=[1])
    path.with_suffix(".prj").unlink()
    with pytest.raises(InputError, match=r"no \.prj"):
        read_area(path)


@pytest.mark.parametrize("name", ["a.shp", "a.shp.zip", "a.gpkg"])
def test_a_damaged_layer_is_read_or_refused_and_never_crashes(tmp_path, name):
    path, chance = by_gdal(tmp_path / name, [shapely.Polygon(WEST, [HOLE])], 32629, id=[1]), random.Random(1)
    shutil.copy(path, tmp_path / "whole")
    refused = 0
    for _ in range(25):
        content = bytearray((tmp_path / "whole").read_bytes())
        at = chance.randrange(len(content))
        content[at : at + 4] = chance.choice((b"", b"\xff" * 4, b"\x7f" * 4, bytes(4)))
        path.write_bytes(content)
        try:
            assert read_area(path).area_m2 > 0
        except InputError:
            refused += 1
    assert refused


def test_each_point_of_a_feature_is_a_contact_and_a_shape_is_none(tmp_path):
    points = mark("<MultiGeometry>", *(shape("Point", [place]) for place in PLACES), "</MultiGeometry>")
    with pytest.warns(InputWarning, match="must be points: 1 shape"):
        assert np.array_equal(places_in(written(tmp_path / "a.kml", kml(points, polygon(WEST)))), PLACES)
    assert np.array_equal(
        places_in(written(tmp_path / "a.json", {"type": "MultiPoint", "coordinates": PLACES})), PLACES
    )


@pytest.mark.parametrize(
    "text",
    [
        "id,lat,N/S,lon,E/W\n1,38.5,S,9.25,W\n",
        "lat,,lon,\n38.5,s,9.25,w\n",
        "EW;NS;Latitude;Longitude\nWest;South;38,5;9,25\n",
        "lat,lon,lat_hemisphere,lon_dir\n38.5,-9.25,S,W\n",
        "lat_deg,lat_min,hem,lon_deg,lon_min,lon_sec,hem\n38,30.0,S,9,14,60,W\n",
        "lat,lon,heading,lat_min,datum\n-38.5,-9.25,E,-39,WGS 84\n",
        '{"lat": 38.5, "N/S": "S", "lon": 9.25, "E/W": "W"}',
    ],
)
def test_an_angle_may_be_spread_over_several_columns(tmp_path, text):
    assert places_in(written(tmp_path / "a.txt", text)).tolist() == [[-9.25, -38.5]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("lat,N/S,lon,E/W\n38.5,N,9.25,O\n", "must be E or W"),
        ("lat,N/S,lon,E/W\n38.5,N,-9.25,E\n", "lon must be degrees"),
        ("lat,N/S,lon,E/W\n38.5N,S,9.25,E\n", "both hemispheres"),
        ("lat,lon,datum\n38.5,9.25,ED50\n", "convert them to WGS 84"),
        ('# Contacts\n{"lat": 1, "lon": 2}\n', "no header"),
        (kml(polygon(WEST)), "only lines or polygons"),
        pytest.param("lat,lon\n" + "1,1\n" * 600_000, "limit", id="many lines"),
    ],
)
def test_a_list_that_is_in_doubt_is_refused(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read_list(written(tmp_path / "a.txt", text))


ESRI = {"features": [{"attributes": {}, "geometry": {"rings": [WEST]}}]}
REFUSED = {
    "Esri JSON": lambda path: written(path, ESRI),
    "TopoJSON": lambda path: written(path, {"type": "Topology"}),
    "link to 'b.kml'": lambda path: zipped(path, {"doc.kml": kml(polygon(WEST), link("b.kml"))}),
    "bzip2": lambda path: zipped(path, {"doc.kml": kml(polygon(WEST))}, zipfile.ZIP_BZIP2),
    "nested more than 200 deep": lambda path: written(path, "<Placemark>" * 1000 + "</Placemark>" * 1000),
    "limit of 4,000,000 lists": lambda path: written(path, "{" * 4_000_001),
    "4,000,000 tags": lambda path: written(path, "<" * 4_000_001),
}


@pytest.mark.parametrize("read", [read_area, read_list])
@pytest.mark.parametrize("cause", REFUSED)
def test_a_map_that_cannot_be_read_whole_is_refused_with_its_cause(tmp_path, read, cause):
    with pytest.raises(InputError, match=cause):
        read(REFUSED[cause](tmp_path / "a.kmz"))


def test_the_limit_on_bytes_holds_for_all_the_layers_together(tmp_path):
    with pytest.raises(InputError, match="limit of 8 MiB"):
        read_area(zipped(tmp_path / "a.kmz", {f"{number}.kml": kml(" " * (3 << 20)) for number in range(3)}))


def test_coverage_that_a_spreadsheet_saved_again_is_the_same(tmp_path):
    original = Path(__file__).parents[1] / "fixtures" / "lists-v1" / "coverage.csv"
    header, *rows = csv.reader(original.read_text().splitlines())
    with open(tmp_path / "a.csv", "w", newline="") as file:
        csv.writer(file, delimiter=";").writerows(
            row[::-1] for row in (["March"], [name.upper() for name in header], *rows)
        )
    assert read_list(tmp_path / "a.csv").coverage == read_list(original).coverage != []
