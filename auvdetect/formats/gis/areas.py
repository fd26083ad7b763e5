"""A task area from a map file."""

import math
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import shapely

from auvdetect.errors import InputError, InputWarning
from auvdetect.files import PathLike, decode_text, read_at_most
from auvdetect.formats.gis.features import BAD_RINGS, Feature, Line
from auvdetect.formats.gis.map_files import binary_map_features, features_in, is_binary_map
from auvdetect.records import Array
from auvdetect.task_area import Rings, TaskArea, area_of
from auvdetect.words import count

MAX_BYTES = 8 << 20
# A path that is drawn by hand ends near its start. It is closed if the gap is under this share of its width.
_CLOSING_GAP = 0.1


def read_area(path: PathLike) -> TaskArea:
    """The union of every polygon and closed path in the file. Points are passed over, and open lines with a warning."""
    with _blaming(path):
        polygons, open_lines = _polygons_of(_features_of(path))
        area = area_of(polygons, os.fspath(path))
    if open_lines:
        message = f"{path}: left out of the area: {count(open_lines, 'open line')}; a boundary must end where it began"
        warnings.warn(message, InputWarning, stacklevel=2)
    return area


def read_keep_out(*paths: PathLike) -> TaskArea:
    """The union of the zones in these files. A point or an open line is refused, since it would guard nothing."""
    zones: list[Rings] = []
    for path in paths:
        with _blaming(path):
            features = _features_of(path)
            polygons, open_lines = _polygons_of(features)
            if open_lines or not polygons or any(one.points and not (one.polygons or one.lines) for one in features):
                raise ValueError("a keep-out file may hold only polygons; draw one around each point or open line")
            zones += polygons
    names = ", ".join(os.fspath(path) for path in paths)
    with _blaming(names):
        return area_of(zones, names, may_nest=True, is_hazard=True)


@contextmanager
def _blaming(path: PathLike) -> Iterator[None]:
    """Turns a `ValueError` into an `InputError` that names the file."""
    try:
        yield
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None


def _polygons_of(features: list[Feature]) -> tuple[list[Rings], int]:
    """The polygons and closed paths, and the number of open lines."""
    polygons: list[Rings] = [list(map(_checked_ring, rings)) for one in features for rings in one.polygons]
    rings, open_lines = _closed_paths([_checked_line(line) for one in features for line in one.lines if line])
    return polygons + [[ring] for ring in rings], open_lines


def _features_of(path: PathLike) -> list[Feature]:
    content = read_at_most(path, MAX_BYTES + 1, "cannot read the area")
    if os.path.isfile(path) and is_binary_map(path):
        return binary_map_features(path, MAX_BYTES)
    if len(content) > MAX_BYTES:
        raise ValueError(f"an area's file may hold at most {MAX_BYTES >> 20} MiB")
    text = decode_text(content, "cp1252").replace("\ufeff", "")
    if text.strip() and not text.lstrip().startswith(("<", "{", "[")):
        raise ValueError("not an area: give a polygon in GeoJSON, KML, a shapefile or a GeoPackage")
    return features_in(text)


def _closed_paths(lines: list[Array]) -> tuple[list[Array], int]:
    """The rings that these lines make, alone or end to end, and how many lines are left open."""
    rings = [ring for ring in map(_as_ring, lines) if ring is not None]
    pieces = [shapely.LineString(line) for line in lines if len(line) > 1 and _as_ring(line) is None]
    joined = shapely.get_parts(shapely.line_merge(shapely.MultiLineString(pieces)))
    joined_rings = [ring for line in joined if (ring := _as_ring(shapely.get_coordinates(line))) is not None]
    return rings + joined_rings, len(joined) - len(joined_rings)


def _as_ring(line: Array) -> Array | None:
    """The corners of a path that ends at its start, or nearly; else None."""
    corners = line[:-1]
    if len(np.unique(corners, axis=0)) < 3:
        return None
    width = math.sqrt(shapely.Polygon(corners).area)
    return corners if math.dist(line[0], line[-1]) <= _CLOSING_GAP * width else None


def _checked_line(positions: Line) -> Array:
    """(corners, 2) float64, without heights."""
    try:
        line = np.array([position[:2] for position in positions], np.float64)
    except (TypeError, ValueError, OverflowError):
        raise ValueError(BAD_RINGS) from None
    if line.shape[1:] != (2,) or not np.isfinite(line).all():
        raise ValueError(BAD_RINGS)
    return line


def _checked_ring(positions: Line) -> Array:
    ring = _checked_line(positions)
    if len(np.unique(ring, axis=0)) < 3:
        raise ValueError("a polygon needs at least three corners")
    return ring
