"""The clearance of a task area, the share of it that was never seen, and its gaps."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
import shapely

from auvdetect.errors import InputError
from auvdetect.geometry import distance_m
from auvdetect.polygons import polygons_in, unproject
from auvdetect.records import Array, Coverage
from auvdetect.survey.clearance.bands import Bands, corners_of, polygons_of
from auvdetect.survey.clearance.effort import cumulative_pd
from auvdetect.survey.clearance.fringes import with_fringes_credited
from auvdetect.survey.clearance.grid import CellGrid
from auvdetect.survey.clearance.raster import effort_by_tile
from auvdetect.survey.clearance.regions import (
    SEAM_M,
    is_at_site,
    plane_at,
    union_of,
    wider_than,
    with_strips_between_lanes,
)
from auvdetect.task_area import MAX_SPAN_M, TaskArea

# The kinds of gap.
NEVER_SEEN, LOW_PD = "never seen", "low pd"
# Seabed that was seen is still a gap where a mine was more likely missed than found.
LOW_PD_BELOW = 0.5
# Navigation error leaves a thin rim of low Pd along every edge, which is no gap of its own.
LOW_PD_WIDTH_M = 2.0
# An area farther than this from all coverage is taken for a mistake.
MAX_DISTANCE_M = 1000.0
_NO_POSITIONS = "no searched seabed has a position, so it cannot be set against an area; the input needs navigation"


@dataclass(frozen=True)
class Gap:
    """One polygon of the task area, in degrees, of the `kind` "never seen" or "low pd"."""

    kind: str
    area_m2: float
    lon_lat: Any


@dataclass(frozen=True, kw_only=True)
class Clearance:
    """How well a task area has been searched.

    Attributes:
        clearance: The mean of `cumulative_pd` over the area, or None if no searched record states a Pd.
        unknown_pd_m2: The summed area of records searched at an unknown Pd. They add nothing to the clearance.
        unplaced_m2: The summed area of records searched at an unknown place. Nor do they.
        cumulative_pd: (grid.rows, grid.columns) float32. The chance that a reference mine in the cell was reported by
            any pass; NaN outside the area.
        bands: The coverage that was counted.
        unseen: The part of the area that no pass searched, as a shape in metres on the area's plane.
    """

    area: TaskArea
    clearance: float | None
    unknown_pd_m2: float
    unplaced_m2: float
    grid: CellGrid = field(repr=False)
    cumulative_pd: Array = field(repr=False)
    bands: Bands = field(repr=False)
    unseen: Any = field(repr=False)

    @property
    def never_seen(self) -> float:
        """The share of the area that no pass searched, taking the navigation as right."""
        return min(float(self.unseen.area) / self.area.area_m2, 1.0)

    @cached_property
    def gaps(self) -> list[Gap]:
        """Polygons that do not overlap, largest first."""
        gaps = self._gaps_in(self.unseen, NEVER_SEEN)
        if self.clearance is not None:
            gaps += self._gaps_in(self._seen_at_low_pd(), LOW_PD)
        return sorted(gaps, key=lambda gap: -gap.area_m2)

    def _gaps_in(self, shape: Any, kind: str) -> list[Gap]:
        polygons = polygons_in(shape)
        in_degrees = unproject(polygons, self.area.plane)
        return [Gap(kind, float(polygon.area), lon_lat) for polygon, lon_lat in zip(polygons, in_degrees, strict=True)]

    def _seen_at_low_pd(self) -> Any:
        stepped = self.grid.polygonize(self.cumulative_pd < LOW_PD_BELOW)
        smooth = shapely.union_all(shapely.make_valid(shapely.simplify(stepped, self.grid.cell_m)))
        return wider_than(smooth.difference(self.unseen).intersection(self.area.shape), LOW_PD_WIDTH_M)


def clearance_of(coverage: Iterable[Coverage], area: TaskArea | None = None) -> Clearance:
    """The clearance of an area. With none, that of the seabed which the sonar swept and the strips between its lanes.

    Raises `InputError` if no record has a position, or if all lie far from the area.
    """
    records = list(coverage)
    placed = _without_copies([record for record in records if record.outline])
    if not placed:
        raise InputError(f"{records[0].stream}: {_NO_POSITIONS}" if records else _NO_POSITIONS)
    if area is None:
        area = _swept_area(placed)
    nearby = _records_near(area, placed)
    searched = [record for record in nearby if record.searched]
    with_pd = [record for record in with_fringes_credited(nearby) if record.searched and record.pd is not None]

    grid, bands = CellGrid.over(area.shape), Bands.of(with_pd, area.plane)
    pd_map = map_cumulative_pd(bands, grid, area)
    is_pd_unknown = bool(searched) and not with_pd
    unseen = area.shape.difference(union_of(corners_of(searched, area.plane)))
    return Clearance(
        area=area,
        clearance=None if is_pd_unknown else mean_over_area(pd_map),
        unknown_pd_m2=sum(record.area_m2 or 0.0 for record in searched if record.pd is None),
        unplaced_m2=sum(record.area_m2 or 0.0 for record in records if record.searched and not record.outline),
        grid=grid,
        cumulative_pd=pd_map,
        bands=bands,
        unseen=wider_than(unseen, 2 * SEAM_M),
    )


def map_cumulative_pd(bands: Bands, grid: CellGrid, area: TaskArea) -> Array:
    """(grid.rows, grid.columns) float32: the cumulative Pd of all the passes in each cell, and NaN outside the area."""
    is_inside = grid.mask_of(area.shape)
    if not is_inside.any():
        raise InputError(f"{area.name}: the area is too thin to hold a cell of {grid.cell_m:.2g} m")
    pd_map = np.full(is_inside.shape, np.nan, np.float32)
    for tile, effort in effort_by_tile(bands, grid, is_inside):
        pd_map[tile] = np.where(is_inside[tile], cumulative_pd(effort), np.nan)
    return pd_map


def mean_over_area(pd_map: Array) -> float:
    """The clearance, from what `map_cumulative_pd` gives."""
    return float(np.mean(pd_map, where=np.isfinite(pd_map), dtype=np.float64))


def _without_copies(records: Sequence[Coverage]) -> list[Coverage]:
    """The same pings may come twice under other names: as a log and its copy, or as a log and the vehicle's journal."""
    distinct = {}
    for record in records:
        outline = tuple(round(degrees, 6) for corner in record.outline or () for degrees in corner)
        distinct[record.side, record.searched, record.pd is None, outline] = record
    return list(distinct.values())


def _swept_area(records: Sequence[Coverage]) -> TaskArea:
    plane = plane_at(records[0])
    corners = corners_of(records, plane)
    if not (abs(corners) < MAX_SPAN_M).all():
        raise InputError(f"the inputs span more than {MAX_SPAN_M / 1000:g} km; give --area, or one site at a time")
    return TaskArea("the swept seabed", plane, with_strips_between_lanes(union_of(corners), records))


def _records_near(area: TaskArea, records: Sequence[Coverage]) -> list[Coverage]:
    """The records in and around the area. Raises `InputError` if there is none."""
    at_site = list(compress(records, is_at_site(records, area.plane)))
    hull = area.shape.convex_hull
    shapely.prepare(hull)
    is_near = shapely.dwithin(hull, polygons_of(corners_of(at_site, area.plane)), MAX_DISTANCE_M)
    if is_near.any():
        return list(compress(at_site, is_near))

    lon, lat = map(float, area.plane.to_lon_lat(*hull.centroid.coords[0]))
    track = [(record.outline or ())[0] for record in records]
    apart_m = min(distance_m(lat, lon, track_lat, track_lon) for track_lon, track_lat in track)
    if_swapped_m = min(distance_m(lon, lat, track_lat, track_lon) for track_lon, track_lat in track)
    hint = "; its longitudes and latitudes seem to be swapped" if if_swapped_m < min(MAX_SPAN_M, apart_m) else ""
    raise InputError(f"{area.name}: the area lies {apart_m / 1000:,.1f} km from the track{hint}")
