"""Features, as every map format is read into them, and the reader of GeoJSON and JSON Lines.

Everything here raises ValueError for bad input, and the caller adds the file's name.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
import pyproj

# Longitude, latitude and perhaps a height, as the file has them: numbers or text, and not yet checked.
Position = list[Any]
Line = list[Position]
# The outline and then the holes.
Polygon = list[Line]

MAX_RECORDS = 250_000
TOO_MANY_RECORDS = f"it holds more than {MAX_RECORDS:,} records, which is the limit; split it"
BAD_RINGS = "a polygon's coordinates must be rings of longitude, latitude pairs"
NO_PLACE = {"lat": None, "lon": None, "outline": None}
_UNKNOWN_CRS = "its crs is unknown, or cannot be converted; give longitude and latitude in degrees (WGS 84)"
# A parsed list or object takes about 100 bytes, and a number 32, however short its text. These keep them under 1 GB.
_MAX_CONTAINERS, _MAX_VALUES = 4_000_000, 16_000_000
_GEOMETRY_TYPES = (
    "Point", "MultiPoint", "LineString", "MultiLineString", "Polygon", "MultiPolygon", "GeometryCollection",
)  # fmt: skip
_SPACES = re.compile(r"[\s\x1e]*")  # GeoJSON text sequences put a record separator before each line.


@dataclass(slots=True)
class Feature:
    """One feature, placemark, waypoint, track or plain JSON record, in WGS 84.

    `properties` has the feature's id or name as "id", unless a field of that name overrules it.
    """

    properties: dict[str, Any]
    points: list[Position] = field(default_factory=list)
    lines: list[Line] = field(default_factory=list)
    polygons: list[Polygon] = field(default_factory=list)


def json_features(text: str) -> list[Feature]:
    if text.count("{") + text.count("[") > _MAX_CONTAINERS or text.count(",") > _MAX_VALUES:
        limits = f"{_MAX_CONTAINERS:,} lists and objects, or {_MAX_VALUES:,} values"
        raise ValueError(f"it holds more than the limit of {limits}; split it")
    features: list[Feature] = []
    try:
        for document in _json_documents(text):
            for item, crs in _members_of(document, None):
                if len(features) == MAX_RECORDS:
                    raise ValueError(TOO_MANY_RECORDS)
                try:
                    features.append(_json_feature(item, crs))
                except (TypeError, LookupError, AttributeError):
                    raise ValueError(f"record {len(features) + 1}: not a GeoJSON feature") from None
    except RecursionError:
        raise ValueError("not valid GeoJSON or JSON Lines: it is nested too deeply") from None
    return features


def feature_of(properties: dict[str, Any], geometry: dict[str, Any] | None, crs: str | None) -> Feature:
    """From a GeoJSON geometry in the system that `crs` names. None is WGS 84."""
    feature = Feature(properties)
    if geometry:
        _add_geometry(feature, geometry)
    if not (feature.points or feature.lines or feature.polygons):
        # It is the geometry that a GIS edits, so without one any position among the properties is stale.
        feature.properties |= NO_PLACE
    elif crs is not None:
        feature.points = _in_degrees(feature.points, crs)
        feature.lines = [_in_degrees(line, crs) for line in feature.lines]
        feature.polygons = [[_in_degrees(ring, crs) for ring in polygon] for polygon in feature.polygons]
    return feature


def _json_documents(text: str) -> Iterator[Any]:
    """One document, or one on each line."""
    decoder, offset = json.JSONDecoder(), 0
    while (offset := _SPACES.match(text, offset).end()) < len(text):  # type: ignore[union-attr]
        try:
            document, offset = decoder.raw_decode(text, offset)
        except json.JSONDecodeError as error:
            raise ValueError(f"line {error.lineno}: not valid GeoJSON or JSON Lines: {error.msg}") from None
        yield document


def _members_of(item: Any, crs: str | None) -> Iterator[tuple[Any, str | None]]:
    """What is left when lists and feature collections are opened, each with the system that holds for it."""
    if isinstance(item, list):
        for member in item:
            yield from _members_of(member, crs)
    elif isinstance(item, dict):
        _refuse_other_dialects(item)
        crs = _crs_of(item, crs)
        if "features" in item:
            yield from _members_of(item["features"], crs)
        else:
            yield item, crs
    else:
        yield item, crs


def _refuse_other_dialects(item: dict[str, Any]) -> None:
    has_esri_feature = "attributes" in item and "geometry" in item and "type" not in item
    if has_esri_feature or item.keys() & {"spatialReference", "geometryType", "rings"}:
        raise ValueError("this is Esri JSON, which is not GeoJSON; export it as GeoJSON, a shapefile or a GeoPackage")
    if item.get("type") == "Topology":
        raise ValueError("this is TopoJSON, which is not GeoJSON; export it as GeoJSON")


def _crs_of(item: dict[str, Any], inherited: str | None) -> str | None:
    """Before RFC 7946 any object could name its own system, and QGIS still writes one outside WGS 84."""
    match item.get("crs"):
        case None | "":
            return inherited
        case str(name) | {"properties": {"name": str(name)}} | {"properties": {"urn": str(name)}}:
            return name
        case int(code) | {"properties": {"code": int(code) | str(code)}}:
            return f"EPSG:{code}"
    raise ValueError(_UNKNOWN_CRS)


def _json_feature(item: dict[str, Any], crs: str | None) -> Feature:
    if item.get("type") in _GEOMETRY_TYPES and ("coordinates" in item or "geometries" in item):
        item = {"geometry": item}
    if "geometry" not in item and "properties" not in item:
        return Feature(item)
    geometry = item.get("geometry")
    properties = {"id": item.get("id")} | (item.get("properties") or {})
    return feature_of(properties, geometry, _crs_of(geometry or {}, crs))


def _add_geometry(feature: Feature, geometry: dict[str, Any]) -> None:
    kind = geometry["type"]
    if kind not in _GEOMETRY_TYPES:
        raise ValueError(f"{str(kind)[:40]!r} is no type of GeoJSON geometry")
    if kind == "GeometryCollection":
        for member in geometry["geometries"]:
            _add_geometry(feature, member)
        return
    parts: Any = geometry.get("coordinates") if kind.startswith("Multi") else [geometry.get("coordinates")]
    if kind.endswith("Point"):
        feature.points += [[point[0], point[1]] for point in parts if point]
    elif kind.endswith("LineString"):
        if not _is_nested_list(parts, depth=3):
            raise ValueError("a line's coordinates must be longitude, latitude pairs")
        feature.lines += filter(None, parts)
    elif not _is_nested_list(parts, depth=2):
        raise ValueError("a polygon has no list of coordinates")
    elif not _is_nested_list(parts, depth=4):
        raise ValueError(BAD_RINGS)
    else:
        feature.polygons += filter(None, parts)


def _is_nested_list(value: Any, depth: int) -> bool:
    return isinstance(value, list | tuple) and (depth == 1 or all(_is_nested_list(item, depth - 1) for item in value))


def _in_degrees(positions: list[Position], crs: str) -> list[Position]:
    if not positions:
        return []
    transformer = _transformer_from(crs)
    try:
        x, y = np.array([position[:2] for position in positions], np.float64).T
    except (TypeError, ValueError, OverflowError):
        raise ValueError("each position must be a pair of numbers") from None
    degrees = np.column_stack(transformer.transform(x.tolist(), y.tolist()))
    if not np.isfinite(degrees).all():
        raise ValueError("a position lies outside the coordinate system that the file names")
    return degrees.tolist()


@lru_cache(maxsize=8)
def _transformer_from(crs: str) -> pyproj.Transformer:
    try:
        # A ballpark conversion takes an unknown datum for WGS 84, which can be hundreds of metres out.
        return pyproj.Transformer.from_crs(crs, "EPSG:4326", always_xy=True, allow_ballpark=False)
    except pyproj.exceptions.ProjError:
        raise ValueError(_UNKNOWN_CRS) from None
