"""Contacts or detections as GPX 1.1 waypoints, for a dive boat's plotter."""

from collections.abc import Iterable, Iterator
from html import escape

from auvdetect.formats.gis.geojson import point_of
from auvdetect.formats.gis.tables import Record, Row, best_first, flat
from auvdetect.words import printable

NAMESPACE = "http://www.topografix.com/GPX/1/1"
# Every field travels in this extension, so that the file can be read back as a baseline.
FIELDS = "urn:auvdetect:fields:1"


def gpx(rows: Iterable[Row], kind: type[Record]) -> Iterator[str]:
    """One waypoint a line, best first. A record with no position is left out."""
    yield '<?xml version="1.0" encoding="UTF-8"?>\n'
    yield f'<gpx version="1.1" creator="auvdetect" xmlns="{NAMESPACE}" xmlns:auv="{FIELDS}">\n'
    for row in best_first(rows):
        if (point := point_of(row)) is None:
            continue
        text = describe(row)
        # The schema fixes the order of these.
        parts = {
            "time": row.get("last_time") or row.get("time"),
            "name": row["id"],
            "cmt": text,
            "desc": text,
            "sym": "Danger Area",
            "type": row.get("change"),
        }
        fields = {f"auv:{name}": flat(name, value) for name, value in row.items() if name not in ("lat", "lon")}
        lon = -180.0 if point[0] == 180 else point[0]
        yield f'<wpt lat="{point[1]:.8f}" lon="{lon:.8f}">{_elements(parts)}'
        yield f"<extensions>{_elements(fields)}</extensions></wpt>\n"
    yield "</gpx>\n"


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
        row.get("change"),
    )
    return "; ".join(part for part in parts if part)


def _elements(values: Row) -> str:
    known = {name: str(value) for name, value in values.items() if value not in (None, "")}
    return "".join(f"<{name}>{escape(printable(text))}</{name}>" for name, text in known.items())
