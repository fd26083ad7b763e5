"""The task area: the seabed that is to be searched."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely

from auvdetect.geometry import Plane
from auvdetect.polygons import project, unproject
from auvdetect.records import Array

MAX_CORNERS = 50_000
MAX_SPAN_M = 50_000.0
MIN_AREA_M2 = 4.0
MIN_ZONE_M2 = 0.01
# A polygon lies inside others if this share of it does, as a reef may reach over the outline, and they are larger by
# this factor.
NESTED_SHARE, LARGER_BY = 0.5, 1.05

# One polygon: its outline and then its holes, each (corners, 2) as longitude and latitude in degrees.
Rings = list[Array]

_GIVE_DEGREES = "give longitude and latitude in degrees (WGS 84), not metres"


@dataclass(frozen=True)
class TaskArea:
    """`shape` is a shapely polygon or multipolygon, in metres on `plane`. `name` stands for the area in messages."""

    name: str
    plane: Plane
    shape: Any

    @property
    def area_m2(self) -> float:
        return float(self.shape.area)

    @property
    def holes(self) -> Any:
        """What the area surrounds but leaves out, such as an island, in metres on `plane`. It may be empty."""
        rings = [ring for polygon in shapely.get_parts(self.shape) for ring in polygon.interiors]
        enclosed = shapely.union_all([shapely.Polygon(), *map(shapely.Polygon, rings)])
        return enclosed.difference(self.shape)

    @property
    def lon_lat(self) -> Any:
        """The shape in degrees."""
        return unproject(self.shape, self.plane)


def area_of(polygons: Sequence[Rings], name: str, *, may_nest: bool = False, is_hazard: bool = False) -> TaskArea:
    """The union of these polygons. Raises ValueError unless they make an area of a sensible size on the globe.

    A polygon inside another may be meant as a hazard, which the union would hide, as it would a hole that another
    polygon covers. Both are refused unless `may_nest`. With `is_hazard`, no polygon is passed over, however small.
    """
    if not polygons:
        raise ValueError("it holds no polygon; an area cannot be given as points or lines")
    corners = np.concatenate([ring for rings in polygons for ring in rings])
    if len(corners) > MAX_CORNERS:
        raise ValueError(f"the area has {len(corners):,} corners; the limit is {MAX_CORNERS:,}")
    _check_on_globe(corners)

    plane = Plane.around(*corners.T)
    corners_m = np.array(plane.to_m(*corners.T))
    if not np.isfinite(corners_m).all() or np.ptp(corners_m, axis=1).max() > MAX_SPAN_M:
        raise ValueError(f"the area spans more than {MAX_SPAN_M / 1000:g} km; {_GIVE_DEGREES}, and split a larger area")

    shapes = [project(shapely.Polygon(rings[0], rings[1:]), plane) for rings in polygons]
    for shape in shapes:
        # An invalid polygon too small to matter, such as a slip of the mouse, is passed over.
        if shape.convex_hull.area >= MIN_AREA_M2 and not shape.is_valid:
            raise ValueError(_why_invalid(shape, plane))
        if is_hazard and (not shape.is_valid or shape.area < MIN_ZONE_M2):
            raise ValueError(f"the zone at {_where(shape.exterior, plane)} has no width; draw it around the hazard")
    valid = np.array([shape for shape in shapes if shape.is_valid], object)
    if not may_nest:
        _check_holes_open(valid, plane)
        _check_none_nested(valid, plane)
    whole = shapely.union_all(valid)
    if whole.area < MIN_AREA_M2:
        raise ValueError(f"the polygon encloses less than {MIN_AREA_M2:g} m²")
    return TaskArea(name, plane, whole)


def _check_on_globe(corners: Array) -> None:
    is_off_globe = (abs(corners) > (360, 90)).any(axis=1)
    if not is_off_globe.any():
        return
    lon, lat = corners[is_off_globe][0]
    seems_swapped = (abs(corners) <= (90, 180)).all() and np.ptp(corners, axis=0).max() < 1
    advice = "put longitude first" if seems_swapped else _GIVE_DEGREES
    raise ValueError(f"({lon:.10g}, {lat:.10g}) is not on the globe; {advice}")


def _check_none_nested(shapes: Array, plane: Plane) -> None:
    """Refuse a polygon that lies mostly within larger ones. Neighbours that overlap a little, and copies, are fine."""
    areas_m2 = shapely.area(shapes)
    tree = shapely.STRtree(shapes)
    for shape, area_m2 in zip(shapes, areas_m2, strict=True):
        neighbours = tree.query(shape)
        larger = neighbours[areas_m2[neighbours] > LARGER_BY * area_m2]
        if area_m2 < MIN_AREA_M2 or not len(larger):
            continue
        if shape.intersection(shapely.union_all(shapes[larger])).area > NESTED_SHARE * area_m2:
            raise ValueError(
                f"the polygon at {_where(shape, plane)} lies inside another; if it is "
                "a hazard, make it a hole or move it to a keep-out file, and if not, delete it or merge the two"
            )


def _check_holes_open(shapes: Array, plane: Plane) -> None:
    """Refuse a polygon that reaches over the edge of another's hole. One wholly inside, such as a lagoon, is fine."""
    tree = shapely.STRtree(shapes)
    for index, shape in enumerate(shapes):
        for hole in map(shapely.Polygon, shape.interiors):
            for other in (shapes[number] for number in tree.query(hole) if number != index):
                covered = hole.intersection(other)
                is_lagoon = hole.contains_properly(other) and other.area * LARGER_BY < hole.area
                if covered.area > min(MIN_AREA_M2, hole.area / 2) and not is_lagoon:
                    raise ValueError(
                        f"a polygon covers a hole of another at {_where(covered, plane)}; if that is an island, "
                        "cut it out of both, and if not, delete the hole"
                    )


def _where(shape: Any, plane: Plane) -> str:
    lon, lat = plane.to_lon_lat(*shape.point_on_surface().coords[0])
    return f"longitude {float(lon):.6f}, latitude {float(lat):.6f}"


def _why_invalid(shape: Any, plane: Plane) -> str:
    # Shapely's reason reads like "Self-intersection[12.5 40]".
    reason, _, place = shapely.is_valid_reason(shape).rstrip("]").partition("[")
    east_m, north_m = map(float, place.split()[:2] or (0, 0))
    lon, lat = plane.to_lon_lat(east_m, north_m)
    fault = "crosses itself" if "self-intersection" in reason.lower() else f"is no valid polygon ({reason.lower()})"
    return f"the area {fault} near longitude {float(lon):.6f}, latitude {float(lat):.6f}"
