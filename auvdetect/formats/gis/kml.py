"""Records as KML 2.2, for Google Earth and chart plotters."""

from collections.abc import Iterable, Iterator
from html import escape
from typing import Any, get_args, get_type_hints

from auvdetect.formats.gis.geojson import LonLat, point_of, rings_of
from auvdetect.formats.gis.tables import TIMES, Record, Row, columns_of, flat, rounded
from auvdetect.records import Change, Contact, Coverage, Detection
from auvdetect.words import printable

_TITLES = {Detection: "detections", Contact: "contacts", Coverage: "coverage", Change: "changes"}
# Colours are alpha, blue, green, red. A viewer's own balloon would show each value as HTML, so ours replaces it.
_BALLOON = "<BalloonStyle><text>$[description]</text></BalloonStyle>"
_AREA = "<PolyStyle><color>{}</color><outline>0</outline></PolyStyle>"
_STYLES = {
    "object": "<IconStyle><color>ff0080ff</color></IconStyle>",
    "new": "<IconStyle><color>ff0000ff</color><scale>1.3</scale></IconStyle>",
    "unchanged": "<IconStyle><color>ffb0b0b0</color><scale>0.7</scale></IconStyle>",
    "missing": "<IconStyle><color>ffb27200</color></IconStyle>",
    "searched": _AREA.format("60b27200"),
    "not-searched": _AREA.format("a0005ed5"),
}


def kml(rows: Iterable[Row], kind: type[Record]) -> Iterator[str]:
    """One placemark a line. A record with no position has no geometry."""
    title, columns = _TITLES[kind], [name for name in columns_of(kind) if name != "outline"]
    yield '<?xml version="1.0" encoding="UTF-8"?>\n<kml xmlns="http://www.opengis.net/kml/2.2"><Document>\n'
    yield f"<name>{title}</name>\n"
    yield from (f'<Style id="{name}">{style}{_BALLOON}</Style>\n' for name, style in _STYLES.items())
    fields = "".join(f'<SimpleField name="{name}" type="{_type_of(kind, name)}"/>' for name in columns)
    yield f'<Schema name="{title}" id="{title}">{fields}</Schema>\n<Folder><name>{title}</name>\n'
    for row in rows:
        known = {name: row[name] for name in columns if row[name] not in (None, ())}
        name, style = _label_of(row)
        # The description is HTML inside XML, so its text is escaped twice.
        lines = "<br>".join(f"{key}: {escape(rounded(key, value))}" for key, value in known.items())
        data = "".join(f'<SimpleData name="{key}">{_text(key, value)}</SimpleData>' for key, value in known.items())
        yield (
            f"<Placemark><name>{escape(printable(name))}</name><description>{escape(lines, quote=False)}</description>"
            f'<styleUrl>#{style}</styleUrl><ExtendedData><SchemaData schemaUrl="#{title}">{data}</SchemaData>'
            f"</ExtendedData>{_geometry_of(row)}</Placemark>\n"
        )
    yield "</Folder></Document></kml>\n"


def _text(name: str, value: Any) -> str:
    """GDAL reads a boolean only as 1 or 0."""
    return escape(printable(flat(name, int(value) if isinstance(value, bool) else value)))


def _type_of(kind: type[Record], name: str) -> str:
    """KML's integers have 32 bits, too few for an id, and it has no type for a time."""
    hint = get_type_hints(kind)[name]
    simple = {float: "double", int: "int", bool: "bool"}
    if name in ("id", *TIMES) or getattr(hint, "__origin__", None) is tuple:
        return "string"
    return simple.get((get_args(hint) or (hint,))[0], "string")


def _label_of(row: Row) -> tuple[str, str]:
    if "searched" in row:
        return ("searched", "searched") if row["searched"] else (f"not searched: {row['reason']}", "not-searched")
    if change := row.get("change"):
        return f"{row['id']} ({change})", change if change in _STYLES else "object"
    score = "-" if row["score"] is None else f"{row['score']:.2f}"
    return f"{row['id']} ({score})" if "looks" in row else score, "object"


def _coordinates(points: Iterable[LonLat]) -> str:
    return "<coordinates>" + " ".join(f"{lon:.8f},{lat:.8f}" for lon, lat in points) + "</coordinates>"


def _geometry_of(row: Row) -> str:
    if point := point_of(row):
        return f"<Point>{_coordinates([point])}</Point>"
    polygons = [
        f"<Polygon><outerBoundaryIs><LinearRing>{_coordinates(ring)}</LinearRing></outerBoundaryIs></Polygon>"
        for ring in rings_of(row.get("outline") or ())
    ]
    return f"<MultiGeometry>{''.join(polygons)}</MultiGeometry>" if len(polygons) > 1 else "".join(polygons)
