import json
import random
import zipfile

import pytest
from pyproj import Transformer

from auvdetect import InputError
from auvdetect.formats.gis.areas import read_area, read_keep_out
from tests.survey.lanes import area_file, box

OUTLINE, HOLE = box(0, 0, 200, 100), box(20, 20, 40, 70)
POLYGON = {"type": "Polygon", "coordinates": [OUTLINE, HOLE]}
FEATURE = {"type": "Feature", "properties": None, "geometry": POLYGON}
POINT = {"type": "Feature", "properties": {}, "geometry": {"type": "Point", "coordinates": [0, 0]}}


def kml(comma=","):
    outer, inner = ("\n\t".join(f"{lon}{comma}{lat}{comma}0" for lon, lat in ring) for ring in (OUTLINE, HOLE))
    return (
        '<?xml version="1.0"?><kml xmlns="http://www.opengis.net/kml/2.2"><Document><Placemark><Polygon>'
        f"<outerBoundaryIs><LinearRing><coordinates>{outer}</coordinates></LinearRing></outerBoundaryIs>"
        f"<innerBoundaryIs><LinearRing><coordinates>{inner}</coordinates></LinearRing></innerBoundaryIs>"
        "</Polygon></Placemark></Document></kml>"
    )


def in_utm():
    convert = Transformer.from_crs(4326, 32629, always_xy=True).transform
    return {"type": "Polygon", "coordinates": [[convert(*point) for point in ring] for ring in (OUTLINE, HOLE)]}


FORMS = {
    "geometry": json.dumps(POLYGON).encode(),
    "feature in UTF-16": json.dumps(FEATURE).encode("utf-16"),
    "collection that repeats it": json.dumps(
        {"type": "FeatureCollection", "features": [POINT, FEATURE, FEATURE]}
    ).encode(),
    "open and clockwise": json.dumps({"type": "MultiPolygon", "coordinates": [[OUTLINE[:0:-1], HOLE[1:]]]}).encode(),
    "declared system": json.dumps(in_utm() | {"crs": {"properties": {"name": "urn:ogc:def:crs:EPSG::32629"}}}).encode(),
    "KML": kml().encode("utf-8-sig"),
    "KML with spaces after commas": kml(", ").encode(),
    "KML in UTF-16": kml().encode("utf-16"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_an_area_has_its_size_less_its_hole(tmp_path, form):
    (tmp_path / "area").write_bytes(FORMS[form])
    area = read_area(tmp_path / "area")
    assert area.area_m2 == pytest.approx(19_000, abs=1)
    assert area.holes.area == pytest.approx(1000, abs=1)


def test_a_kmz_is_read(tmp_path):
    with zipfile.ZipFile(tmp_path / "area.kmz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("doc.kml", kml())
    assert read_area(tmp_path / "area.kmz").area_m2 == pytest.approx(19_000, abs=1)


def test_an_area_may_lie_across_the_antimeridian(tmp_path):
    assert read_area(area_file(tmp_path, box(-100, 0, 100, 100, lon=180))).area_m2 == pytest.approx(20_000, abs=1)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ({"type": "Polygon", "coordinates": [[OUTLINE[i] for i in (0, 2, 1, 3, 0)]]}, "crosses itself near"),
        (in_utm(), "not metres"),
        ({"type": "Polygon", "coordinates": [[[0, 0], [80, 0], [80, 50], [0, 50]]]}, "not metres"),
        ({"type": "Polygon", "coordinates": [[[35.0, 139.0], [35.01, 139.0], [35.0, 139.01]]]}, "longitude first"),
        ({"type": "Polygon", "coordinates": [OUTLINE, box(300, 0, 320, 20)]}, "hole lies outside"),
        ({"type": "Polygon", "coordinates": OUTLINE}, "rings of longitude, latitude"),
        ({"type": "Polygon", "coordinates": [OUTLINE[:2]]}, "three corners"),
        ({"type": "Polygon", "coordinates": [box(0, 0, 1, 1)]}, "encloses less"),
        ({"type": "Polygon", "coordinates": [OUTLINE, [*HOLE[:2], ["east", 1], *HOLE[2:]]]}, "rings of longitude"),
        (kml().replace("-9.1", "x9.1", 1), "rings of longitude"),
        (POLYGON | {"crs": {"type": "link", "properties": {"href": "area.prj"}}}, "crs is unknown"),
        ("<kml><NetworkLink><Link><href>other.kml</href></Link></NetworkLink></kml>", "link to 'other.kml'"),
        ({"type": "LineString", "coordinates": OUTLINE[:3]}, "no polygon"),
        ('<!DOCTYPE k [<!ENTITY a "b">]><kml>&a;</kml>', "not valid KML"),
        ('{"type": ', "not valid GeoJSON"),
        ("lon,lat\n1,2", "not an area"),
        ("", "empty"),
    ],
)
def test_a_bad_area_gets_one_line_with_its_name_and_the_cause(tmp_path, content, cause):
    (tmp_path / "other.kml").write_text(kml())
    (tmp_path / "bad").write_text(content if isinstance(content, str) else json.dumps(content))
    with pytest.raises(InputError, match=f"bad: .*{cause}") as caught:
        read_area(tmp_path / "bad")
    assert "\n" not in str(caught.value)


def test_a_damaged_area_is_read_or_refused_and_never_crashes(tmp_path):
    chance, refused = random.Random(1), 0
    for _ in range(300):
        content = bytearray(chance.choice(list(FORMS.values())))
        at = chance.randrange(len(content))
        content[at : at + chance.choice((0, 1, 20))] = chance.choice(
            (b"", b"[", b"]", b"null", b"9", b"e99", b'"', b",")
        )
        (tmp_path / "area").write_bytes(content)
        try:
            assert read_area(tmp_path / "area").area_m2 > 0
        except InputError:
            refused += 1
    assert 100 < refused < 300


def polygons_file(folder, *polygons):
    (folder / "area").write_text(json.dumps({"type": "MultiPolygon", "coordinates": polygons}))
    return folder / "area"


@pytest.mark.parametrize("other", [HOLE, box(30, 30, 300, 150)])
def test_a_polygon_that_fills_in_an_island_is_refused(tmp_path, other):
    with pytest.raises(InputError, match="covers a hole"):
        read_area(polygons_file(tmp_path, [OUTLINE, HOLE], [other]))


def test_a_lagoon_inside_an_island_is_kept(tmp_path):
    area = read_area(polygons_file(tmp_path, [OUTLINE, HOLE], [box(25, 30, 35, 40)]))
    assert area.area_m2 == pytest.approx(19_100, abs=1)


def test_a_keep_out_zone_with_no_width_is_refused(tmp_path):
    lon, lat = OUTLINE[0]
    fence = [[lon, lat], [lon, lat - 0.001], [lon, lat - 0.002], [lon, lat - 0.001], [lon, lat]]
    with pytest.raises(InputError, match="no width"):
        read_keep_out(polygons_file(tmp_path, [HOLE], [fence]))
