"""A task area from a GeoJSON, KML or KMZ file."""

import os
from typing import Any

import numpy as np
import pyproj

from auvdetect.errors import InputError
from auvdetect.files import PathLike, decode_text, read_at_most
from auvdetect.formats.gis.features import BAD_RINGS, Feature, Position, features_in, is_kmz, kml_in_kmz
from auvdetect.records import Array
from auvdetect.task_area import Rings, TaskArea, area_of

MAX_BYTES = 8 << 20


def read_area(path: PathLike) -> TaskArea:
    """The union of every polygon in the file. Points and lines beside them are passed over."""
    content = read_at_most(path, MAX_BYTES + 1, "cannot read the area")
    try:
        if is_kmz(content):
            content = kml_in_kmz(content, MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise ValueError(f"an area's file may hold at most {MAX_BYTES >> 20} MiB")
        text = decode_text(content, "cp1252")
        if text.strip() and not text.lstrip().startswith(("<", "{")):
            raise ValueError("not an area: give a polygon in GeoJSON or KML")
        return area_of(_polygons_in_degrees(features_in(text)), os.fspath(path))
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None


def _polygons_in_degrees(features: list[Feature]) -> list[Rings]:
    polygons = []
    crs, transformer = None, None
    for feature in features:
        if feature.crs != crs:
            crs, transformer = feature.crs, _transformer_from(feature.crs)
        for polygon in feature.polygons:
            rings = [_checked_ring(ring) for ring in polygon]
            if transformer is not None:
                rings = [np.column_stack(transformer.transform(*ring.T)) for ring in rings]
            polygons.append(rings)
    return polygons


def _transformer_from(crs: Any) -> pyproj.Transformer | None:
    """Before RFC 7946 a file could name its own system, and QGIS still writes one for a projected layer."""
    if not crs:
        return None
    try:
        return pyproj.Transformer.from_crs(crs["properties"]["name"], "EPSG:4326", always_xy=True)
    except (KeyError, TypeError, pyproj.exceptions.ProjError):
        raise ValueError("its crs is unknown; give longitude and latitude in degrees (WGS 84)") from None


def _checked_ring(positions: list[Position]) -> Array:
    """(corners, 2) float64, without heights."""
    try:
        ring = np.array([position[:2] for position in positions], np.float64)
    except (TypeError, ValueError, OverflowError):
        raise ValueError(BAD_RINGS) from None
    if ring.shape[1:] != (2,) or not np.isfinite(ring).all():
        raise ValueError(BAD_RINGS)
    if len(np.unique(ring, axis=0)) < 3:
        raise ValueError("a polygon needs at least three corners")
    return ring
