"""The reader of KML and GPX. It raises ValueError for bad input, and the caller adds the file's name."""

import re
from collections.abc import Collection, Iterator
from pathlib import PurePosixPath
from urllib.parse import unquote
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from auvdetect.formats.gis.features import MAX_RECORDS, NO_PLACE, TOO_MANY_RECORDS, Feature, Line, Polygon

_MAX_TAGS = 4_000_000
_MAX_DEPTH = 200
_FEATURE_TAGS = ("Placemark", "wpt", "rte", "trk")


def xml_features(text: str, layers: Collection[str] = ()) -> list[Feature]:
    """`layers` names the other files that are being read with this one. It may link to those alone."""
    root = _parse(text)
    layer_names = {_file_name(layer) for layer in layers}
    for link in root.iter("NetworkLink"):
        if (target := link.findtext(".//href", "").strip()) and _file_name(target) not in layer_names:
            raise ValueError(
                f"a part of it is a link to {target[:80]!r}, which is not followed; save it all as one KMZ"
            )

    elements = [element for element in root.iter() if element.tag in _FEATURE_TAGS]
    if len(elements) > MAX_RECORDS:
        raise ValueError(TOO_MANY_RECORDS)
    features = [_feature(element) for element in elements]
    if root.tag not in _FEATURE_TAGS and ((loose := _feature(root)).polygons or loose.lines):
        features.insert(0, loose)  # Shapes that lie in no placemark.
    if not features and root.tag not in ("kml", "gpx"):
        raise ValueError("this XML is neither KML nor GPX")
    return features


def _parse(text: str) -> Element:
    """Tags lose their prefixes. Programs write several versions of each namespace, and forget to declare some."""
    if text.count("<") > _MAX_TAGS:
        raise ValueError(f"it holds more than {_MAX_TAGS:,} tags, which is the limit; split it")
    builder, depth = TreeBuilder(), 0

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal depth
        depth += 1
        if depth > _MAX_DEPTH:
            raise ValueError(f"its elements are nested more than {_MAX_DEPTH} deep, which is the limit")
        builder.start(tag.rpartition(":")[2], attributes)

    def end(tag: str) -> None:
        nonlocal depth
        depth -= 1
        builder.end(tag.rpartition(":")[2])

    def refuse_entity(*_: object) -> None:
        raise ValueError("it declares XML entities, so it is not valid KML or GPX")

    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler, parser.EntityDeclHandler = builder.data, refuse_entity
    try:
        # The text is decoded already, so the encoding that it declares no longer holds.
        parser.Parse(re.sub(r"^\s*<\?xml[^>]*>", "", text), True)
    except expat.ExpatError as error:
        raise ValueError(f"not valid XML, so not valid KML or GPX: {error}") from None
    return builder.close()


def _file_name(link: str) -> str:
    return PurePosixPath(unquote(link).replace("\\", "/")).name.casefold()


def _feature(element: Element) -> Feature:
    feature = Feature({"id": element.findtext("name")} | NO_PLACE)
    feature.properties |= {part.tag: part.text for part in element.iterfind("extensions/*")}
    for part in _own_parts(element):
        if part.tag == "SimpleData":
            feature.properties[part.get("name", "")] = part.text
        elif part.tag == "Data":
            feature.properties[part.get("name", "")] = part.findtext("value")
        elif part.tag == "Point" and (point := part.findtext("coordinates", "").strip()):
            feature.points.append(point.split(","))
        elif part.tag == "Polygon":
            feature.polygons.append(_polygon(part))
        elif part.tag == "LinearRing":
            feature.polygons.append([_corners(part.findtext("coordinates", ""))])
        elif part.tag == "LineString":
            feature.lines.append(_corners(part.findtext("coordinates", "")))
        elif part.tag == "Track":
            feature.lines.append([(point.text or "").split() for point in part.iterfind("coord")])
        elif part.tag in ("rte", "trkseg"):
            points = (point for point in part if point.tag in ("rtept", "trkpt"))
            feature.lines.append([[point.get("lon"), point.get("lat")] for point in points])
    if element.tag == "wpt":
        feature.points.append([element.get("lon"), element.get("lat")])
    return feature


def _own_parts(element: Element) -> Iterator[Element]:
    """The element and all within it, in the order of the file, but not a polygon's rings or another feature."""
    waiting = [element]
    while waiting:
        part = waiting.pop()
        yield part
        if part.tag != "Polygon":
            waiting += [child for child in reversed(part) if child.tag not in _FEATURE_TAGS]


def _polygon(polygon: Element) -> Polygon:
    outlines, holes = (polygon.findall(f"{boundary}BoundaryIs//coordinates") for boundary in ("outer", "inner"))
    if len(outlines) != 1:
        raise ValueError("a Polygon needs one outerBoundaryIs with coordinates")
    return [_corners(ring.text or "") for ring in outlines + holes]


def _corners(coordinates: str) -> Line:
    # Spaces part the corners, but people also put them after commas.
    text = ",".join(part.strip() for part in coordinates.split(","))
    corners = [corner.split(",") for corner in text.split()]
    if any(len(corner) > 3 for corner in corners):
        raise ValueError("each corner must be longitude,latitude with decimal points, and corners apart by spaces")
    return corners
