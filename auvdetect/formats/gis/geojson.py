"""Records and shapes as a GeoJSON FeatureCollection (RFC 7946)."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import shapely

from auvdetect.formats.gis.tables import Record, Row
from auvdetect.geometry import wrap_deg
from auvdetect.polygons import cut_at_antimeridian, polygons_in

LonLat = tuple[float, float]

# Decimals of a degree: about a millimetre.
DIGITS = 8


def geojson(rows: Iterable[Row], kind: type[Record]) -> Iterator[str]:
    """A record with no position has a null geometry."""
    return collection(
        (_geometry_of(row), {name: value for name, value in row.items() if name != "outline"}) for row in rows
    )


def collection(features: Iterable[tuple[Any, Row]]) -> Iterator[str]:
    """A FeatureCollection of (geometry, properties) pairs, one a line."""
    yield '{"type": "FeatureCollection", "features": ['
    separator = "\n"
    for geometry, properties in features:
        feature = {"type": "Feature", "geometry": geometry, "properties": properties}
        yield separator + json.dumps(feature, allow_nan=False)
        separator = ",\n"
    yield "\n]}\n"


def polygon_geometry(polygon: Any) -> dict[str, Any] | None:
    """A shapely polygon in degrees as RFC 7946 asks: cut at the antimeridian, and anticlockwise.

    It is rounded in a way that keeps it valid. None if rounding leaves nothing of it.
    """
    parts = polygons_in(shapely.set_precision(shapely.make_valid(cut_at_antimeridian(polygon)), 10.0**-DIGITS))
    if not len(parts):
        return None
    shape = parts[0] if len(parts) == 1 else shapely.MultiPolygon(list(parts))
    return dict(shapely.geometry.mapping(shapely.orient_polygons(shape)))


def point_of(row: Row) -> LonLat | None:
    """The row's position, with the longitude from -180 to 180."""
    lon, lat = row.get("lon"), row.get("lat")
    if lon is None or lat is None:
        return None
    return round(lon if abs(lon) <= 180 else wrap_deg(lon), DIGITS), round(lat, DIGITS)


def rings_of(outline: Sequence[LonLat]) -> list[list[LonLat]]:
    """A record's outline as a closed, anticlockwise ring, or as two where the antimeridian cuts it.

    An uncut outline keeps the order of its corners, which tells a reader which edge is near the track.
    """
    if len(outline) < 3:
        return []
    rings = []
    for part in cut_at_antimeridian(shapely.Polygon(outline)):
        corners = shapely.get_coordinates(shapely.orient_polygons(part)).tolist()
        ring = [(round(lon, DIGITS), round(lat, DIGITS)) for lon, lat in corners]
        if shapely.Polygon(ring).area > 0:
            rings.append(ring)
    return rings


def _geometry_of(row: Row) -> dict[str, Any] | None:
    if point := point_of(row):
        return {"type": "Point", "coordinates": point}
    rings = rings_of(row.get("outline") or ())
    if len(rings) > 1:
        return {"type": "MultiPolygon", "coordinates": [[ring] for ring in rings]}
    return {"type": "Polygon", "coordinates": rings} if rings else None
