import json

import pytest
import shapely

from auvdetect.formats.gis.map_files import features_in
from auvdetect.polygons import cut_at_antimeridian

RING = "<outerBoundaryIs><LinearRing><coordinates>0,0 1,0 1,1</coordinates></LinearRing></outerBoundaryIs>"


def test_a_polygon_belongs_to_the_innermost_placemark_that_holds_it():
    inner = f"<Placemark><name>inner</name><MultiGeometry><Polygon>{RING}</Polygon></MultiGeometry></Placemark>"
    features = features_in(f"<kml><Placemark><name>outer</name>{inner}</Placemark></kml>")
    assert [(feature.properties["id"], len(feature.polygons)) for feature in features] == [("outer", 0), ("inner", 1)]


def test_a_plain_record_keeps_fields_that_are_named_like_those_of_a_geometry():
    record = {"type": "Point", "lat": 1.5, "lon": 2.5}
    other = {"coordinates": "1.5N 2.5E", "lat": 1.5, "lon": 2.5}
    assert [feature.properties for feature in features_in(json.dumps([record, other]))] == [record, other]


@pytest.mark.parametrize("geometry", [None, {"type": "Point", "coordinates": []}])
def test_a_feature_whose_point_was_deleted_has_no_position(geometry):
    (feature,) = features_in(json.dumps({"geometry": geometry, "properties": {"lat": 1.5, "lon": 2.5}}))
    assert not feature.points and feature.properties["lat"] is None


def test_a_polygon_that_only_touches_the_antimeridian_keeps_the_order_of_its_corners():
    (part,) = cut_at_antimeridian(shapely.Polygon([(-179, 0), (-178, 1), (-179, 2), (180, 1)]))
    assert part.exterior.coords[:-1] == [(-179, 0), (-178, 1), (-179, 2), (-180, 1)]
