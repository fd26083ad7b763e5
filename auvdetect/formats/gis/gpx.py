"""The one writer of GPX 1.1, for a dive boat's plotter: waypoints here, and a route in `routes`."""

from collections.abc import Iterable, Iterator
from html import escape

from auvdetect.formats.gis.geojson import LonLat, point_of
from auvdetect.formats.gis.tables import Record, Row, best_first, flat
from auvdetect.words import printable

NAMESPACE = "http://www.topografix.com/GPX/1/1"
# Every field travels in this extension, so that the file can be read back as a baseline.
FIELDS = "urn:auvdetect:fields:1"


def document(lines: Iterable[str]) -> Iterator[str]:
    yield '<?xml version="1.0" encoding="UTF-8"?>\n'
    yield f'<gpx version="1.1" creator="auvdetect" xmlns="{NAMESPACE}" xmlns:auv="{FIELDS}">\n'
    yield from lines
    yield "</gpx>\n"


def point(tag: str, lon_lat: LonLat, children: Row, extensions: Row | None = None) -> str:
    """One line for a `wpt` or an `rtept`. The schema fixes the order of its `children`."""
    lon, lat = lon_lat
    if lon == 180:  # The schema's longitudes stop short of it.
        lon = -180.0
    content = elements(children)
    if extensions:
        content += f"<extensions>{elements(extensions)}</extensions>"
    return f'<{tag} lat="{lat:.8f}" lon="{lon:.8f}">{content}</{tag}>\n'


def elements(values: Row) -> str:
    """One element for each value that is known."""
    known = {name: str(value) for name, value in values.items() if value not in (None, "")}
    return "".join(f"<{name}>{escape(printable(text))}</{name}>" for name, text in known.items())


def gpx(rows: Iterable[Row], kind: type[Record]) -> Iterator[str]:
    """Contacts or detections as waypoints, best first. A record with no position is left out."""
    return document(_waypoint(row, lon_lat) for row in best_first(rows) if (lon_lat := point_of(row)))


def _waypoint(row: Row, lon_lat: LonLat) -> str:
    description = describe(row)
    children = {
        "time": row.get("last_time") or row.get("time"),
        "name": row["id"],
        "cmt": description,
        "desc": description,
        "sym": "Danger Area",
        "type": row.get("change"),
    }
    fields = {f"auv:{name}": flat(name, value) for name, value in row.items() if name not in ("lat", "lon")}
    return point("wpt", lon_lat, children, fields)


def describe(row: Row) -> str:
    """What a diver needs, in the line that a plotter shows."""
    sizes = [f"{row[name]:.1f}" if row[name] is not None else "?" for name in ("length_m", "width_m", "height_m")]
    chances = row.get("chances")
    parts = (
        row.get("rank") and f"Rank {row['rank']}",
        row["position_error_m"] is not None and f"within {row['position_error_m']:.1f} m",
        row["depth_m"] is not None and f"depth {row['depth_m']:.1f} m",
        set(sizes) != {"?"} and " x ".join(sizes) + " m",
        chances and f"seen on {row['looks']} of {chances} {'pass' if chances == 1 else 'passes'}",
        row["made"] is not None and f"made {row['made']:.2f}",
        row.get("change"),
    )
    return "; ".join(part for part in parts if part)
