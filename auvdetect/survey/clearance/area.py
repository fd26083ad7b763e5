"""The task area: the seabed that was to be searched, from a GeoJSON, KML or KMZ file."""

import io
import json
import os
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np
import pyproj
import shapely
from defusedxml import ElementTree

from auvdetect.errors import InputError
from auvdetect.files import PathLike, read_at_most
from auvdetect.geometry import Plane
from auvdetect.polygons import project, unproject
from auvdetect.records import Array

MAX_BYTES = 8 << 20
MAX_CORNERS = 50_000
MAX_SPAN_M = 50_000.0
LEAST_AREA_M2 = 4.0

Rings = list[Array]  # of one polygon: its outline and then its holes, each as corners x (lon, lat)


@dataclass(frozen=True)
class TaskArea:
    """`shape` is a shapely polygon or multipolygon in the metres of `local`. `name` stands for it in messages."""

    name: str
    local: Plane
    shape: Any

    @property
    def area_m2(self) -> float:
        return float(self.shape.area)

    @property
    def holes(self) -> Any:
        rings = [ring for polygon in shapely.get_parts(self.shape) for ring in polygon.interiors]
        return shapely.union_all([shapely.Polygon(), *map(shapely.Polygon, rings)]).difference(self.shape)

    @property
    def lon_lat(self) -> Any:
        return unproject(self.shape, self.local)


def read_area(path: PathLike) -> TaskArea:
    """The union of every polygon in the file. Points and lines beside them are passed over."""
    content = read_at_most(path, MAX_BYTES + 1, "cannot read the area")
    try:
        if content.startswith(b"PK"):
            content = _kml_in(content)
        if len(content) > MAX_BYTES:
            raise ValueError(f"an area's file may hold at most {MAX_BYTES >> 20} MiB")
        start = content.lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n")[:1]
        if start not in (b"<", b"{"):
            raise ValueError("not an area: give a polygon in GeoJSON or KML" if start else "the file is empty")
        return area_of(_from_kml(content) if start == b"<" else _from_geojson(content), os.fspath(path))
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None


def area_of(polygons: Sequence[Rings], name: str) -> TaskArea:
    """Raises ValueError unless these make an area of a sensible size on the globe."""
    if not polygons:
        raise ValueError("it holds no polygon; an area cannot be given as points or lines")
    corners = np.concatenate([ring for rings in polygons for ring in rings])
    if len(corners) > MAX_CORNERS:
        raise ValueError(f"the area has {len(corners):,} corners; the limit is {MAX_CORNERS:,}")
    degrees = "give longitude and latitude in degrees (WGS 84), not metres"
    if (wrong := (abs(corners) > (360, 90)).any(axis=1)).any():
        lon, lat = corners[wrong][0]
        swapped = (abs(corners) <= (90, 180)).all() and np.ptp(corners, axis=0).max() < 1
        raise ValueError(
            f"({lon:.10g}, {lat:.10g}) is not on the globe; " + ("put longitude first" if swapped else degrees)
        )
    local = Plane.around(*corners.T)
    places = np.array(local.to_m(*corners.T))
    if not np.isfinite(places).all() or np.ptp(places, axis=1).max() > MAX_SPAN_M:
        raise ValueError(f"the area spans more than {MAX_SPAN_M / 1000:g} km; {degrees}, and split a larger area")
    shapes = [project(shapely.Polygon(rings[0], rings[1:]), local) for rings in polygons]
    for shape in shapes:
        if shape.convex_hull.area >= LEAST_AREA_M2 and not shape.is_valid:
            raise ValueError(_fault_of(shape, local))
    whole = shapely.union_all([shape for shape in shapes if shape.is_valid])
    if whole.area < LEAST_AREA_M2:
        raise ValueError(f"the polygon encloses less than {LEAST_AREA_M2:g} m²")
    return TaskArea(name, local, whole)


def _fault_of(shape: Any, local: Plane) -> str:
    reason, _, place = shapely.is_valid_reason(shape).rstrip("]").partition("[")
    lon, lat = local.to_lon_lat(*map(float, place.split()[:2] or (0, 0)))
    fault = "crosses itself" if "self-intersection" in reason.lower() else f"is no valid polygon ({reason.lower()})"
    return f"the area {fault} near longitude {float(lon):.6f}, latitude {float(lat):.6f}"


def _ring(corners: Any) -> Array:
    try:
        ring = np.array([corner[:2] for corner in corners if not isinstance(corner, str)], np.float64)
    except (TypeError, ValueError, KeyError, OverflowError):
        ring = np.zeros(0)
    if ring.shape[1:] != (2,) or len(ring) != len(corners) or not np.isfinite(ring).all():
        raise ValueError("a polygon's coordinates must be rings of longitude, latitude pairs")
    if len(np.unique(ring, axis=0)) < 3:
        raise ValueError("a polygon needs at least three corners")
    return ring


def _from_geojson(content: bytes) -> list[Rings]:
    try:
        document = json.loads(content)
        polygons = list(_polygons_in(document))
    except (json.JSONDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise ValueError(f"not valid GeoJSON: {error}") from None
    if not document.get("crs"):
        return polygons
    # Before RFC 7946 a file could name its own system, and QGIS still writes one for a projected layer.
    try:
        convert = pyproj.Transformer.from_crs(document["crs"]["properties"]["name"], "EPSG:4326", always_xy=True)
    except (KeyError, TypeError, pyproj.exceptions.ProjError):
        raise ValueError("its crs is unknown; give longitude and latitude in degrees (WGS 84)") from None
    return [[np.column_stack(convert.transform(*ring.T)) for ring in rings] for rings in polygons]


def _polygons_in(item: Any) -> Iterator[Rings]:
    if isinstance(item, list):
        for member in item:
            yield from _polygons_in(member)
    elif isinstance(item, dict) and item.get("type") in ("Polygon", "MultiPolygon"):
        polygons = [item.get("coordinates")] if item["type"] == "Polygon" else item.get("coordinates")
        if not isinstance(polygons, list) or not all(isinstance(rings, list) for rings in polygons):
            raise ValueError("a polygon has no list of coordinates")
        yield from ([_ring(ring) for ring in rings] for rings in polygons if rings)
    elif isinstance(item, dict):
        yield from _polygons_in([item.get(key) for key in ("features", "geometry", "geometries")])


def _from_kml(content: bytes) -> list[Rings]:
    try:
        root = ElementTree.fromstring(content.lstrip())
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise ValueError(f"not valid KML: {error}") from None
    polygons = []
    for polygon in root.iterfind(".//{*}Polygon"):
        outlines, holes = (_kml_rings(polygon, boundary) for boundary in ("outerBoundaryIs", "innerBoundaryIs"))
        if len(outlines) != 1:
            raise ValueError("a Polygon needs one outerBoundaryIs with coordinates")
        polygons.append(outlines + holes)
    return polygons


def _kml_rings(polygon: Element, boundary: str) -> list[Array]:
    texts = (element.text or "" for element in polygon.iterfind(f"{{*}}{boundary}//{{*}}coordinates"))
    rings = [[corner.split(",") for corner in re.sub(r"\s*,\s*", ",", text).split()] for text in texts]
    if any(len(corner) > 3 for ring in rings for corner in ring):
        raise ValueError("each corner must be longitude,latitude with decimal points, and corners apart by spaces")
    return [_ring(ring) for ring in rings]


def _kml_in(content: bytes) -> bytes:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            names = [name for name in archive.namelist() if name.lower().endswith(".kml")]
            if not names:
                raise ValueError("the archive holds no KML file; give a polygon in GeoJSON or KML")
            with archive.open(names[0]) as member:
                return member.read(MAX_BYTES + 1)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError) as error:
        raise ValueError(f"the KMZ archive is damaged or over {MAX_BYTES >> 20} MiB: {error}") from None
