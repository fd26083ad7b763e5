"""Shapely shapes, in degrees and in metres. They are apart from `geometry`, which the daemon loads without shapely."""

from typing import Any

import numpy as np
import shapely
from shapely.affinity import translate

from auvdetect.geometry import Plane, wrap_deg
from auvdetect.records import Array


def project(shape: Any, plane: Plane) -> Any:
    """A shape, or an array of shapes, from longitude and latitude into metres east and north."""
    return shapely.transform(shape, plane.to_m, interleaved=False)


def unproject(shape: Any, plane: Plane) -> Any:
    """A shape, or an array of shapes, from metres east and north into longitude and latitude."""
    return shapely.transform(shape, plane.to_lon_lat, interleaved=False)


def places_of(shape: Any) -> Array:
    """(vertices,) complex: every vertex of a shape in metres, as east + i north."""
    return shapely.get_coordinates(shape).view(complex)[:, 0]


def coordinates_of(places: Array) -> Array:
    """Complex places of any shape (...) as the (..., 2) east and north that shapely takes."""
    return np.stack([places.real, places.imag], axis=-1)


def polygons_in(shape: Any) -> Array:
    """The single polygons of a shape or of an array of shapes. Points, lines and empty parts are left out."""
    # Twice, since a collection may hold multipolygons.
    parts = shapely.get_parts(shapely.get_parts(shape))
    return parts[(shapely.get_type_id(parts) == shapely.GeometryType.POLYGON) & ~shapely.is_empty(parts)]


def cut_at_antimeridian(polygon: Any) -> list[Any]:
    """A polygon in degrees as parts whose longitudes lie from -180 to 180, those west of the antimeridian first.

    The polygon must be under 180 degrees wide. One that needs no cut keeps its vertices and their order.
    """
    west, _, east, _ = polygon.bounds
    if west >= -180 and east <= 180 and east - west < 180:
        return [polygon]

    def beside_west_edge(lon: Array, lat: Array) -> tuple[Array, Array]:
        return lon - 360 * np.round((lon - wrap_deg(west)) / 360), lat

    unbroken = shapely.transform(polygon, beside_west_edge, interleaved=False)
    parts = []
    for shift_deg in (-360, 0, 360):
        globe = shapely.box(shift_deg - 180, -90, shift_deg + 180, 90)
        piece = unbroken if globe.covers(unbroken.envelope) else shapely.make_valid(unbroken).intersection(globe)
        parts += [translate(part, -shift_deg) for part in polygons_in(piece)]
    return parts
