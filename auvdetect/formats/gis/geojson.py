"""Records as a GeoJSON FeatureCollection (RFC 7946)."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from auvdetect.formats.gis.tables import Record, Row

Point = tuple[float, float]

_DIGITS = 8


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


def _geometry_of(row: Row) -> dict[str, Any] | None:
    if point := point_of(row):
        return {"type": "Point", "coordinates": point}
    rings = rings_of(row.get("outline") or ())
    if len(rings) > 1:
        return {"type": "MultiPolygon", "coordinates": [[ring] for ring in rings]}
    return {"type": "Polygon", "coordinates": rings} if rings else None


def point_of(row: Row) -> Point | None:
    """(lon, lat) with the longitude from -180 to 180."""
    lon, lat = row.get("lon"), row.get("lat")
    return None if lon is None or lat is None else (round(_wrapped(lon), _DIGITS), round(lat, _DIGITS))


def rings_of(outline: Sequence[Point]) -> list[list[Point]]:
    """An outline as a closed, anticlockwise ring, or as two where the antimeridian cuts it."""
    if len(outline) < 3:
        return []
    first = _wrapped(outline[0][0])
    ring = [(first + _wrapped(lon - first), lat) for lon, lat in outline]
    if _twice_area(ring) < 0:
        ring.reverse()
    if min(lon for lon, _ in ring) < -180:
        ring = [(lon + 360, lat) for lon, lat in ring]
    parts = [ring]
    if max(lon for lon, _ in ring) > 180:
        parts = [_clipped(ring, -1), [(lon - 360, lat) for lon, lat in _clipped(ring, 1)]]
    parts = [[(round(lon, _DIGITS), round(lat, _DIGITS)) for lon, lat in part] for part in parts]
    return [[*part, part[0]] for part in parts if len(part) >= 3 and _twice_area(part) > 0]


def _wrapped(lon: float) -> float:
    return lon if -180 <= lon <= 180 else (lon + 180) % 360 - 180


def _edges(ring: list[Point]) -> Iterator[tuple[Point, Point]]:
    return zip(ring, [*ring[1:], ring[0]], strict=True)


def _twice_area(ring: list[Point]) -> float:
    x, y = ring[0]
    return sum((x0 - x) * (y1 - y) - (x1 - x) * (y0 - y) for (x0, y0), (x1, y1) in _edges(ring))


def _clipped(ring: list[Point], east: int) -> list[Point]:
    """The part of a ring to the east (1) or the west (-1) of longitude 180."""
    kept = []
    for (x0, y0), (x1, y1) in _edges(ring):
        if east * (x0 - 180) >= 0:
            kept.append((x0, y0))
        if (x0 - 180) * (x1 - 180) < 0:
            kept.append((180.0, y0 + (y1 - y0) * (180 - x0) / (x1 - x0)))
    return kept
