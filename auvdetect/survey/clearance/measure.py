"""The clearance of a task area, the share of it that was never seen, and its gaps."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import rasterio.features
import shapely

from auvdetect.detect.coverage.margins import MARGIN
from auvdetect.errors import InputError
from auvdetect.geometry import distance_m
from auvdetect.polygons import unproject
from auvdetect.records import Array, Coverage
from auvdetect.survey.clearance.area import MAX_SPAN_M, TaskArea
from auvdetect.survey.clearance.bands import Bands, corners_of, polygons_of
from auvdetect.survey.clearance.fringes import credited
from auvdetect.survey.clearance.looks import chance
from auvdetect.survey.clearance.raster import Grid, looks_by_tile
from auvdetect.survey.clearance.unions import SEAM_M, envelope_of, map_at, near_map, polygons_in, union_of, wider_than

NEVER_SEEN, LOW_PD = "never seen", "low pd"
# Seabed that was seen is still a gap where a mine was more likely missed than found.
LOW_PD_BELOW = 0.5
# Navigation error leaves a thin fringe of low Pd along every edge, which is no gap of its own.
LOW_PD_WIDTH_M = 2.0
# An area farther than this from all coverage is taken for a mistake.
FAR_M = 1000.0
_NO_POSITIONS = "no searched seabed has a position, so it cannot be set against an area; the input needs navigation"


@dataclass(frozen=True)
class Gap:
    """One polygon of the task area, of the `kind` "never seen" or "low pd"."""

    kind: str
    area_m2: float
    lon_lat: Any


@dataclass(frozen=True, kw_only=True)
class Clearance:
    """`chances` has, for each cell of `grid`, the chance that a reference mine there was reported; NaN outside.

    `clearance` is their mean, or None if no record states a Pd. Two sums of records' areas count for nothing in it:
    `unknown_pd_m2`, searched at an unknown Pd, and `unplaced_m2`, searched at an unknown place.
    """

    area: TaskArea
    clearance: float | None
    unknown_pd_m2: float
    unplaced_m2: float
    grid: Grid = field(repr=False)
    chances: Array = field(repr=False)
    bands: Bands = field(repr=False)
    unseen: Any = field(repr=False)

    @property
    def never_seen(self) -> float:
        """The share of the area that no pass searched, taking the navigation as right."""
        return min(float(self.unseen.area) / self.area.area_m2, 1.0)

    @cached_property
    def gaps(self) -> list[Gap]:
        """Polygons that do not overlap, largest first."""
        found = [(NEVER_SEEN, polygons_in(self.unseen))]
        if self.clearance is not None:
            low = self.chances < LOW_PD_BELOW
            traced = rasterio.features.shapes(low.view(np.uint8), low, transform=self.grid.transform)
            # Simplifying takes out the steps of the cells.
            rough = shapely.simplify([shapely.geometry.shape(shape) for shape, _ in traced], self.grid.cell_m)
            seen = shapely.union_all(shapely.make_valid(rough)).difference(self.unseen).intersection(self.area.shape)
            found.append((LOW_PD, polygons_in(wider_than(seen, LOW_PD_WIDTH_M))))
        gaps = [
            Gap(kind, float(part.area), lon_lat)
            for kind, parts in found
            for part, lon_lat in zip(parts, unproject(parts, self.area.local), strict=True)
        ]
        return sorted(gaps, key=lambda gap: -gap.area_m2)


def clearance_of(coverage: Iterable[Coverage], area: TaskArea | None = None) -> Clearance:
    """Without an area, that of the seabed which the sonar swept and the strips between its lanes.

    Raises `InputError` if no record has a position, or if all lie far from the area.
    """
    records = list(coverage)
    # The same pings may come twice, as a log and its copy or as a log and the vehicle's journal.
    placed = list({_key(record): record for record in records if record.outline}.values())
    if not placed:
        raise InputError(f"{records[0].stream}: {_NO_POSITIONS}" if records else _NO_POSITIONS)
    area = area or _swept_area([record for record in placed if record.reason != MARGIN])
    near = _at(area, placed)
    searched = [record for record in near if record.searched]
    rated = [record for record in credited(near) if record.searched and record.pd is not None]
    grid, bands = Grid.over(area.shape), Bands.of(rated, area.local)
    chances = chances_of(bands, grid, area)
    return Clearance(
        area=area,
        clearance=mean_of(chances) if rated or not searched else None,
        unknown_pd_m2=sum(record.area_m2 or 0.0 for record in searched if record.pd is None),
        unplaced_m2=sum(record.area_m2 or 0.0 for record in records if record.searched and not record.outline),
        grid=grid,
        chances=chances,
        bands=bands,
        unseen=wider_than(area.shape.difference(union_of(corners_of(searched, area.local))), 2 * SEAM_M),
    )


def chances_of(bands: Bands, grid: Grid, area: TaskArea) -> Array:
    inside = grid.inside(area.shape)
    if not inside.any():
        raise InputError(f"{area.name}: the area is too thin to hold a cell of {grid.cell_m:.2g} m")
    chances = np.full(inside.shape, np.nan, np.float32)
    for where, looks in looks_by_tile(bands, grid, inside):
        chances[where] = np.where(inside[where], chance(looks), np.nan)
    return chances


def mean_of(chances: Array) -> float:
    return float(np.mean(chances, where=np.isfinite(chances), dtype=np.float64))


def _key(record: Coverage) -> tuple[Any, ...]:
    corners = (round(degrees, 6) for corner in record.outline or () for degrees in corner)
    return record.side, record.searched, record.pd is None, *corners


def _swept_area(records: Sequence[Coverage]) -> TaskArea:
    local = map_at(records[0])
    corners = corners_of(records, local)
    if not abs(corners).max() < MAX_SPAN_M:
        raise InputError(f"the inputs span more than {MAX_SPAN_M / 1000:g} km; give --area, or one site at a time")
    return TaskArea("the swept seabed", local, envelope_of(union_of(corners), records))


def _at(area: TaskArea, records: Sequence[Coverage]) -> list[Coverage]:
    """The records in and around the area."""
    near = near_map(records, area.local)
    hull = area.shape.convex_hull
    shapely.prepare(hull)
    near[near] = shapely.dwithin(hull, polygons_of(corners_of(records, area.local)[near]), FAR_M)
    if near.any():
        return [record for record, own in zip(records, near, strict=True) if own]
    lon, lat = map(float, area.local.to_lon_lat(*hull.centroid.coords[0]))
    track = [(record.outline or ())[0][::-1] for record in records]
    apart_m, swapped_m = (min(distance_m(*place, *seen) for seen in track) for place in ((lat, lon), (lon, lat)))
    hint = "; its longitudes and latitudes seem to be swapped" if swapped_m < min(MAX_SPAN_M, apart_m) else ""
    raise InputError(f"{area.name}: the area lies {apart_m / 1000:,.1f} km from the track{hint}")
