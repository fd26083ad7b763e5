"""Shapely shapes on the map in metres. They are apart from `geometry`, which the daemon loads without shapely."""

from typing import Any

import shapely

from auvdetect.geometry import Plane


def project(shape: Any, plane: Plane) -> Any:
    """A shape, or an array of shapes, from longitude and latitude into metres east and north."""
    return shapely.transform(shape, plane.to_m, interleaved=False)


def unproject(shape: Any, plane: Plane) -> Any:
    """A shape, or an array of shapes, from metres east and north into longitude and latitude."""
    return shapely.transform(shape, plane.to_lon_lat, interleaved=False)
