"""Writing detections, contacts or coverage in any of the export formats."""

import sys
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path

from auvdetect.errors import InputError, InputWarning
from auvdetect.files import PathLike, atomic_writer
from auvdetect.formats.gis.geojson import geojson
from auvdetect.formats.gis.gpx import gpx
from auvdetect.formats.gis.kml import kml
from auvdetect.formats.gis.tables import Record, Row, csv_text, jsonl, row_of, table
from auvdetect.records import Coverage

_WRITERS = {"table": table, "jsonl": jsonl, "csv": csv_text, "geojson": geojson, "kml": kml, "gpx": gpx}
FORMATS = tuple(_WRITERS)
_SUFFIXES = {
    "": "table", ".txt": "table", ".jsonl": "jsonl", ".ndjson": "jsonl", ".csv": "csv", ".geojson": "geojson",
    ".json": "geojson", ".kml": "kml", ".gpx": "gpx",
}  # fmt: skip


def format_for(path: PathLike | None) -> str:
    """The format that a file's extension asks for."""
    suffix = Path(path or "").suffix.lower()
    if suffix not in _SUFFIXES:
        raise InputError(f"{path}: no format is known by the extension {suffix}; give --format {'|'.join(FORMATS)}")
    return _SUFFIXES[suffix]


def check_format(format: str, kind: type[Record]) -> None:
    if format not in _WRITERS:
        raise InputError(f"the format must be one of {', '.join(FORMATS)}")
    if format == "gpx" and kind is Coverage:
        raise InputError("GPX holds no areas; write coverage as GeoJSON or KML")


def render(records: Iterable[Record], kind: type[Record], format: str) -> Iterator[str]:
    """The text of an export, piece by piece. Only the table and GPX, which are sorted, hold their records in memory."""
    check_format(format, kind)
    rows: Iterable[Row] = map(row_of, records)
    return _WRITERS[format](_counting_unplaced(rows) if format in ("geojson", "kml", "gpx") else rows, kind)


def export(records: Iterable[Record], kind: type[Record], format: str, path: PathLike | None = None) -> None:
    """Write UTF-8 to `path`, which is replaced only once it is complete, or else to standard output."""
    pieces = render(records, kind, format)
    if path is not None:
        with atomic_writer(path) as stream:
            stream.writelines(piece.encode() for piece in pieces)
    elif hasattr(sys.stdout, "buffer"):
        sys.stdout.flush()
        sys.stdout.buffer.writelines(piece.encode() for piece in pieces)
        sys.stdout.buffer.flush()
    else:
        sys.stdout.writelines(pieces)


def _counting_unplaced(rows: Iterable[Row]) -> Iterator[Row]:
    count = unplaced = 0
    for row in rows:
        count, unplaced = count + 1, unplaced + (row.get("lat") is None and not row.get("outline"))
        yield row
    if unplaced:
        warnings.warn(f"{unplaced} of {count} records have no position and will not show on a map", InputWarning, 2)
