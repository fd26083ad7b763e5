"""The one reader of GeoJSON, KML, KMZ and GPX. It gives features, and leaves their meaning to `areas` and `lists`.

The parsers are `json` and `defusedxml`, which open nothing but the text that they are given. GDAL's drivers for these
formats are not used. They fetch a `crs` link from the network, drop a hole or a polygon that has one bad coordinate
without a word, read a mistyped KML longitude as 0, and cut the ids in a GPX extension to 32 bits.

Everything here raises ValueError for bad input, and the caller adds the file's name.
"""

import io
import json
import re
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any
from xml.etree.ElementTree import Element, ParseError

from defusedxml import ElementTree

# Longitude, latitude and perhaps a height, as the file has them: numbers or text, and not yet checked.
Position = list[Any]
# The outline and then the holes, each a list of positions.
Polygon = list[list[Position]]

BAD_RINGS = "a polygon's coordinates must be rings of longitude, latitude pairs"
_NO_PLACE = {"lat": None, "lon": None, "outline": None}
_GEOMETRY_TYPES = (
    "Point", "MultiPoint", "LineString", "MultiLineString", "Polygon", "MultiPolygon", "GeometryCollection",
)  # fmt: skip
_SPACES = re.compile(r"\s*")


@dataclass
class Feature:
    """One GeoJSON feature, KML placemark, GPX waypoint or plain JSON record. Lines are passed over.

    `properties` has the feature's id or name as "id", unless a field of that name overrules it. `crs` is the `crs`
    member of the GeoJSON document that held the feature.
    """

    properties: dict[str, Any]
    point: Position | None = None
    polygons: list[Polygon] = field(default_factory=list)
    crs: Any = None


def is_kmz(content: bytes) -> bool:
    return content.startswith(b"PK")


def kml_in_kmz(content: bytes, max_bytes: int) -> bytes:
    """Up to `max_bytes` of the archive's main document, which is its first KML file."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            names = [name for name in archive.namelist() if name.lower().endswith(".kml")]
            if not names:
                raise ValueError("the archive holds no KML file; give a polygon in GeoJSON or KML")
            with archive.open(names[0]) as member:
                return member.read(max_bytes)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError) as error:
        raise ValueError(f"the KMZ archive is damaged or over {max_bytes >> 20} MiB: {error}") from None


def features_in(text: str) -> list[Feature]:
    """The features in the order of the file. The format is known by the content."""
    if not text.strip():
        raise ValueError("the file is empty")
    if text.lstrip().startswith("<"):
        return _xml_features(text)
    try:
        return _json_features(text)
    except RecursionError:
        raise ValueError("not valid GeoJSON or JSON Lines: it is nested too deeply") from None


# GeoJSON and JSON Lines


def _json_features(text: str) -> list[Feature]:
    features: list[Feature] = []
    for document in _json_documents(text):
        crs = document.get("crs") if isinstance(document, dict) else None
        for item in _members_of(document):
            if not isinstance(item, dict):
                raise ValueError(f"record {len(features) + 1}: not a record with named fields")
            try:
                features.append(_json_feature(item, crs))
            except (TypeError, LookupError):
                raise ValueError(f"record {len(features) + 1}: not a GeoJSON feature") from None
    return features


def _json_documents(text: str) -> Iterator[Any]:
    """One document, or one on each line."""
    decoder, offset = json.JSONDecoder(), 0
    while (offset := _SPACES.match(text, offset).end()) < len(text):  # type: ignore[union-attr]
        try:
            document, offset = decoder.raw_decode(text, offset)
        except json.JSONDecodeError as error:
            raise ValueError(f"line {error.lineno}: not valid GeoJSON or JSON Lines: {error.msg}") from None
        yield document


def _members_of(item: Any) -> Iterator[Any]:
    """What is left when lists and feature collections are opened."""
    if isinstance(item, list):
        for member in item:
            yield from _members_of(member)
    elif isinstance(item, dict) and "features" in item:
        yield from _members_of(item["features"])
    else:
        yield item


def _json_feature(item: dict[str, Any], crs: Any) -> Feature:
    if item.get("type") in _GEOMETRY_TYPES and ("coordinates" in item or "geometries" in item):
        item = {"geometry": item}
    if "geometry" not in item and "properties" not in item:
        return Feature(item)
    feature = Feature({"id": item.get("id")} | (item.get("properties") or {}), crs=crs)
    geometry = item.get("geometry")
    if not geometry or (geometry["type"] == "Point" and not geometry["coordinates"]):
        # It is the geometry that a GIS edits, so without one any position among the properties is stale.
        feature.properties |= _NO_PLACE
    elif geometry["type"] == "Point":
        lon, lat = geometry["coordinates"][0], geometry["coordinates"][1]
        feature.point = [lon, lat]
    else:
        feature.polygons = list(_json_polygons(geometry))
    return feature


def _json_polygons(geometry: dict[str, Any]) -> Iterator[Polygon]:
    if geometry["type"] == "GeometryCollection":
        for member in geometry["geometries"]:
            yield from _json_polygons(member)
    elif geometry["type"] in ("Polygon", "MultiPolygon"):
        polygons = [geometry.get("coordinates")] if geometry["type"] == "Polygon" else geometry.get("coordinates")
        if not _is_nested_list(polygons, depth=2):
            raise ValueError("a polygon has no list of coordinates")
        if not _is_nested_list(polygons, depth=4):
            raise ValueError(BAD_RINGS)
        yield from (polygon for polygon in polygons or () if polygon)


def _is_nested_list(value: Any, depth: int) -> bool:
    return isinstance(value, list) and (depth == 1 or all(_is_nested_list(item, depth - 1) for item in value))


# KML and GPX. Tags are matched in any namespace, since programs write several versions of each.


def _xml_features(text: str) -> list[Feature]:
    try:
        # The text is decoded already, so the encoding that it declares no longer holds.
        root = ElementTree.fromstring(re.sub(r"^\s*<\?xml[^>]*>", "", text))
    except (ParseError, ValueError) as error:
        raise ValueError(f"not valid XML, so not valid KML or GPX: {error}") from None
    features = []
    for element in root.iter():
        if _tag(element) in ("Placemark", "wpt"):
            features.append(_xml_feature(element))
        elif element is root and (loose := _xml_feature(root)).polygons:
            features.append(loose)  # Polygons that lie in no placemark.
    if not features and _tag(root) not in ("kml", "gpx"):
        raise ValueError("this XML is neither KML nor GPX")
    return features


def _xml_feature(element: Element) -> Feature:
    feature = Feature({"id": element.findtext("{*}name")} | _NO_PLACE)
    feature.properties |= {_tag(part): part.text for part in element.iterfind("{*}extensions/*")}
    for part in _own_parts(element):
        if _tag(part) == "SimpleData":
            feature.properties[part.get("name", "")] = part.text
        elif _tag(part) == "Data":
            feature.properties[part.get("name", "")] = part.findtext("{*}value")
        elif _tag(part) == "Polygon":
            feature.polygons.append(_kml_polygon(part))
    feature.properties |= {name: element.get(name) for name in ("lat", "lon") if name in element.attrib}
    if point := element.findtext("{*}Point/{*}coordinates"):
        feature.point = list(point.strip().split(","))
    return feature


def _own_parts(element: Element) -> Iterator[Element]:
    """The element and all within it, in the order of the file, but not what belongs to a placemark within it."""
    waiting = [element]
    while waiting:
        part = waiting.pop()
        yield part
        waiting += [child for child in reversed(part) if _tag(child) != "Placemark"]


def _kml_polygon(polygon: Element) -> Polygon:
    outlines, holes = _kml_rings(polygon, "outerBoundaryIs"), _kml_rings(polygon, "innerBoundaryIs")
    if len(outlines) != 1:
        raise ValueError("a Polygon needs one outerBoundaryIs with coordinates")
    return outlines + holes


def _kml_rings(polygon: Element, boundary: str) -> list[list[Position]]:
    rings = []
    for coordinates in polygon.iterfind(f"{{*}}{boundary}//{{*}}coordinates"):
        # Spaces part the corners, but people also put them after commas.
        text = ",".join(part.strip() for part in (coordinates.text or "").split(","))
        ring = [corner.split(",") for corner in text.split()]
        if any(len(corner) > 3 for corner in ring):
            raise ValueError("each corner must be longitude,latitude with decimal points, and corners apart by spaces")
        rings.append(ring)
    return rings


def _tag(element: Element) -> str:
    return element.tag.rpartition("}")[2]
