"""Exported contacts, detections and coverage, read back from any of the export formats."""

import cmath
import math
import re
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import Any

from auvdetect.errors import InputError, InputWarning
from auvdetect.files import PathLike
from auvdetect.formats.gis.features import MAX_RECORDS, TOO_MANY_RECORDS, Feature, Position
from auvdetect.formats.gis.map_files import binary_map_features, features_in, is_binary_map
from auvdetect.formats.labels.positions import degrees_of, position_rows
from auvdetect.formats.labels.split_angles import SplitAngles
from auvdetect.formats.labels.text import is_set, number_of, read_text
from auvdetect.records import SIDES, Contact, Coverage, Detection
from auvdetect.words import count

SUFFIXES = (
    ".csv", ".tsv", ".txt", ".jsonl", ".ndjson", ".json", ".geojson", ".geojsonl", ".geojsons", ".kml", ".kmz", ".gpx",
    ".shp", ".shx", ".dbf", ".prj", ".gpkg", ".zip",
)  # fmt: skip
_JSON_LINES = (".jsonl", ".ndjson", ".geojsonl", ".geojsons")
MAX_BYTES = 128 << 20
_SIZES = ("position_error_m", "length_m", "width_m", "height_m", "depth_m")
_SPELLINGS = {
    "latitude": "lat", "longitude": "lon", "long": "lon", "lng": "lon",
    # A shapefile keeps ten characters of a name.
    "positione": "positionerror", "groundran": "groundrange", "pdbyrang": "pdbyrange",
}  # fmt: skip
_GDAL_LIST = re.compile(r"\(\d+:(.*)\)|\[(.*)\]", re.DOTALL)


@dataclass
class Listed:
    """What one file holds. A contact with no whole number for an id has id 0, and one with no score has NaN.

    `last_id` is the highest id that the file has used, on any row.
    """

    contacts: list[Contact] = field(default_factory=list)
    detections: list[Detection] = field(default_factory=list)
    coverage: list[Coverage] = field(default_factory=list)
    last_id: int = 0


def is_list(path: PathLike) -> bool:
    return Path(path).suffix.lower() in SUFFIXES and not Path(path).is_dir()


def read_list(path: PathLike, *, missing: bool = False) -> Listed:
    """The format is known by the content. Rows that a comparison called `missing` are left out unless asked for."""
    listed, unplaced = Listed(), 0
    for number, row in enumerate(_rows(Path(path))):
        if number == MAX_RECORDS:
            raise InputError(f"{path}: {TOO_MANY_RECORDS}")
        if "searched" in row.values:
            listed.coverage.append(_coverage(row))
        elif "ping" in row.values and not row.values.keys() & {"looks", "verdict"}:
            listed.detections.append(_detection(row))
        else:
            contact = _contact(row)
            listed.last_id = max(listed.last_id, contact.id, *contact.replaces)
            unplaced += contact.lat is None
            if missing or row.text("change").lower() != "missing":
                listed.contacts.append(contact)
    if unplaced and not missing:
        warnings.warn(f"{path}: {unplaced} of its contacts have no position", InputWarning, 2)
    return listed


class _Row:
    """One record's values. Names are compared without case, spaces or units, as a spreadsheet may have changed them."""

    def __init__(self, where: str, values: dict[str, Any]) -> None:
        self.where = where
        self.values = {_key(name): value for name, value in values.items()}

    def text(self, name: str) -> str:
        value = self.values.get(_key(name))
        return "" if value is None else " ".join(map(str, value)) if isinstance(value, list) else str(value).strip()

    def parts(self, name: str) -> list[str]:
        """Of a list, which a GIS saves as "[1, 2]" or "(2:1,2)" where its format has no lists."""
        match = _GDAL_LIST.fullmatch(self.text(name))
        return (match[1] or match[2] or "").replace(",", " ").split() if match else self.text(name).split()

    def number(self, name: str) -> float | None:
        if not (text := self.text(name)):
            return None
        if (value := number_of(text.removesuffix("m") if name.endswith("_m") else text)) is None:
            raise InputError(f"{self.where}: {name} must be a number, not {text[:40]!r}")
        return value

    def whole(self, name: str, default: int = 0) -> int:
        value = self.number(name)
        if value is not None and not (value.is_integer() and 0 <= value <= 2**53):
            raise InputError(f"{self.where}: {name} must be a whole number, not {self.text(name)[:40]!r}")
        return default if value is None else int(value)

    def ids(self, name: str) -> tuple[int, ...]:
        """A spreadsheet rounds long ids beyond recall, and then they are left out."""
        parts = [re.sub(r"[.,]0+$", "", part) for part in self.parts(name)]
        return tuple(int(part) for part in parts if re.fullmatch(r"[0-9]{1,16}", part))

    def time(self, name: str) -> float | None:
        """Times only help to align, so one that a spreadsheet has rewritten is done without."""
        try:
            moment = datetime.fromisoformat(self.text(name))
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
        except (ValueError, OverflowError):
            return None

    def made(self) -> float | None:
        """A user's own table may have a column of this name that means something else, such as a year."""
        value = number_of(self.text("made"))
        return value if value is not None and 0 <= value <= 1 else None

    def shared(self) -> dict[str, Any]:
        """The fields that contacts and detections have in common."""
        if not self.values.keys() >= {"lat", "lon"}:
            raise InputError(f"{self.where}: it has no lat and lon; give a list that auvdetect exported")
        cells = {name: self.text(name) for name in ("lat", "lon") if self.text(name)}
        place = degrees_of(cells, self.where) if cells else (None, None)
        score = self.number("score")
        sizes = {name: self.number(name) for name in _SIZES}
        judgement = {"score": math.nan if score is None else score, "made": self.made()}
        return sizes | judgement | {"lat": place[0], "lon": place[1]}


@lru_cache(maxsize=1024)
def _key(name: str) -> str:
    key = re.sub(r"[\W_]+", "", re.sub(r"[\s_(\[]+m[)\]]?$", "", name.strip().lower()))
    return _SPELLINGS.get(key, key)


def _contact(row: _Row) -> Contact:
    return Contact(
        id=next(iter(row.ids("id")), 0),
        looks=row.whole("looks", 1),
        chances=row.whole("chances") or None,
        detections=row.ids("detections"),
        replaces=row.ids("replaces"),
        first_time=row.time("first_time") or row.time("time"),
        last_time=row.time("last_time") or row.time("time"),
        **row.shared(),
    )


def _detection(row: _Row) -> Detection:
    return Detection(
        id=next(iter(row.ids("id")), 0),
        stream=row.text("stream"),
        side=row.text("side").lower(),
        ping=row.whole("ping"),
        sample=row.whole("sample"),
        time=row.time("time"),
        ground_range_m=row.number("ground_range_m"),
        model=row.text("model"),
        **row.shared(),
    )


def _coverage(row: _Row) -> Coverage:
    numbers = [float(text) for text in re.findall(r"-?\d+(?:\.\d+)?(?:e-?\d+)?", row.text("outline"))]
    ring = list(dict.fromkeys(zip(numbers[::2], numbers[1::2], strict=False)))
    if row.text("side").lower() not in SIDES or "outline" not in row.values:
        raise InputError(f"{row.where}: a coverage record needs an outline, and port or starboard for its side")
    return Coverage(
        stream=row.text("stream"),
        side=row.text("side").lower(),
        first_ping=row.whole("first_ping"),
        pings=row.whole("pings"),
        outline=tuple(ring) if 3 <= len(ring) <= 4 else None,
        searched=is_set(row.text("searched")),
        pd_by_range=tuple(number_of(part) or 0.0 for part in row.parts("pd_by_range")) or None,
        **{name: row.number(name) for name in ("near_m", "far_m", "area_m2", "pd", "position_error_m")},  # type: ignore[arg-type]
    )


def _rows(path: Path) -> Iterator[_Row]:
    if path.is_file() and is_binary_map(path):
        yield from _feature_rows(path, lambda: binary_map_features(path, MAX_BYTES))
        return
    text = read_text(path, MAX_BYTES)
    start = text.lstrip()[:1]
    suffix = path.suffix.lower()
    if not start and suffix in _JSON_LINES:
        return  # With no records, such a file is empty.
    if start in ("<", "{", "[") or suffix in (*_JSON_LINES, ".json", ".geojson", ".kml", ".gpx"):
        yield from _feature_rows(path, lambda: features_in(text))
    else:
        for where, cells in position_rows(path, text, or_columns=("side", "searched", "outline")):
            # A row of units, or a remark, holds no digit.
            if any(re.search(r"\d", cell) for cell in cells.values() if cell):
                yield _Row(where, cells)


def _feature_rows(path: Path, read: Callable[[], list[Feature]]) -> Iterator[_Row]:
    try:
        features = read()
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None
    shapes = 0
    for number, feature in enumerate(features, 1):
        row = _Row(f"{path}: record {number}", feature.properties)
        # The geometry overrules the properties: it is what a GIS moves.
        if feature.polygons:
            row.values["outline"] = _outline_numbers([polygon[0] for polygon in feature.polygons])
        if feature.points:
            for index, point in enumerate(feature.points):
                place = {"lat": None} | dict(zip(("lon", "lat"), point, strict=False))
                yield _Row(row.where, row.values | place | ({"id": None} if index else {}))
        elif (feature.polygons or feature.lines) and "searched" not in row.values and not row.text("lat"):
            shapes += 1
        else:
            yield _with_whole_angles(row)
    if shapes and shapes == len(features):
        raise InputError(f"{path}: it holds only lines or polygons, and contacts must be points")
    if shapes:
        warnings.warn(f"{path}: left out, as contacts must be points: {count(shapes, 'shape')}", InputWarning, 2)


def _with_whole_angles(row: _Row) -> _Row:
    """A record whose position is among its fields may keep the hemispheres in other fields, as a table may."""
    if row.text("lat") and row.text("lon"):
        names = tuple(row.values)
        row.values |= _split_angles(names).joined([row.text(name) for name in names], row.where)
    return row


@lru_cache(maxsize=16)
def _split_angles(names: tuple[str, ...]) -> SplitAngles:
    return SplitAngles(names, {axis: names.index(axis) for axis in ("lat", "lon")})


def _outline_numbers(rings: list[list[Position]]) -> list[Any]:
    """Longitude and latitude of each corner in turn.

    Several rings are one outline that the antimeridian cut. Its corners are all but those on the cut, anticlockwise.
    """
    if len(rings) == 1:
        return [value for corner in rings[0] for value in corner[:2]]
    positions = [position for ring in rings for position in ring if len(position) > 1]
    corners = {(number_of(str(lon)) or 0.0, number_of(str(lat)) or 0.0) for lon, lat, *_ in positions}
    corner_at = {complex(lon % 360, lat): (lon, lat) for lon, lat in corners if abs(lon) != 180}
    middle = sum(corner_at) / max(len(corner_at), 1)
    anticlockwise = sorted(corner_at, key=lambda place: cmath.phase(place - middle))
    return [value for place in anticlockwise for value in corner_at[place]]
