"""Unions of coverage, the map of Pd and the clearance of a task area, as a report's plain data."""

import math
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from auvdetect.detect.coverage import Totals, totals
from auvdetect.errors import InputError, InputWarning
from auvdetect.geometry import wrap_deg
from auvdetect.polygons import project, unproject
from auvdetect.records import Coverage
from auvdetect.shore.report.assembly.tiles import overlay_tiles
from auvdetect.shore.report.contents import NEVER_REACHED, OverlayTile, Ring, SeabedSearch, TaskGap, TaskResult
from auvdetect.survey.clearance import BETWEEN_LANES, Clearance, Region, clearance_of, regions_of
from auvdetect.task_area import TaskArea
from auvdetect.words import area as area_text

_MAX_PD_CELLS = 4e6


def _warn(message: str) -> None:
    warnings.warn(message, InputWarning, stacklevel=4)


def seabed_of(
    coverage: Sequence[Coverage], area: TaskArea | None = None, warn: Callable[[str], None] = _warn
) -> SeabedSearch:
    """Raises `InputError` if the coverage cannot be set against `area`."""
    clearance = _clearance(coverage, area, warn)
    regions = regions_of(coverage)
    in_area = regions_of(coverage, area) if area else []
    unreached = [region for region in (in_area if area else regions) if region.reason == BETWEEN_LANES]
    return SeabedSearch(
        once=_each_place_once(regions, coverage),
        never_reached=[ring for region in unreached for ring in _rings(region.lon_lat)],
        pd=_pd_tiles(clearance) if clearance and clearance.clearance is not None else (),
        task=_task(clearance, in_area) if area and clearance else None,
    )


def unsearched(area: TaskArea) -> SeabedSearch:
    """A task area that no ping has reached yet."""
    rings, areas = _rings(area.lon_lat), Totals(0.0, {NEVER_REACHED: area.area_m2})
    name = Path(area.name).name
    task = TaskResult(name=name, rings=rings, area_m2=area.area_m2, areas=areas, clearance=0.0, never_seen=1.0, gaps=())
    return SeabedSearch(never_reached=rings, task=task)


def _each_place_once(regions: Sequence[Region], coverage: Sequence[Coverage]) -> Totals:
    """Outlines follow the fixes and a record's area the odometer, so a union is held to the sum of its records."""
    # Records with no outline cannot be told to overlap.
    union, summed = _totals(regions) + totals(record for record in coverage if not record.outline), totals(coverage)
    not_searched_m2 = {
        reason: min(area_m2, summed.not_searched_m2.get(reason, math.inf))
        for reason, area_m2 in union.not_searched_m2.items()
    }
    return Totals(min(union.searched_m2, summed.searched_m2), not_searched_m2)


def _clearance(coverage: Sequence[Coverage], area: TaskArea | None, warn: Callable[[str], None]) -> Clearance | None:
    """Without a task area it serves only the map of Pd, which the report can do without."""
    if area is None and not any(record.searched and record.outline and record.pd is not None for record in coverage):
        return None
    try:
        clearance = clearance_of(coverage, area)
    except InputError as error:
        if area:
            raise
        warn(f"The map shows no Pd: {error}")
        return None
    if clearance.unknown_pd_m2 and clearance.clearance is not None:
        warn(f"{area_text(clearance.unknown_pd_m2)} was searched at an unknown Pd, which counts as 0")
    if clearance.unplaced_m2 and area:
        warn(f"{area_text(clearance.unplaced_m2)} was searched with no position, and adds nothing to the clearance")
    return clearance


def _totals(regions: Sequence[Region]) -> Totals:
    searched_m2 = sum(region.area_m2 for region in regions if region.reason is None)
    not_searched_m2 = {region.reason: region.area_m2 for region in regions if region.reason}
    if BETWEEN_LANES in not_searched_m2:
        not_searched_m2[NEVER_REACHED] = not_searched_m2.pop(BETWEEN_LANES)
    return Totals(searched_m2, not_searched_m2)


def _rings(shape: Any) -> list[Ring]:
    """Outlines run anticlockwise and holes clockwise, on both sides of the antimeridian."""
    if shape.is_empty:
        return []
    first_lon = shapely.get_coordinates(shape)[0, 0]
    unbroken = shapely.transform(
        shape, lambda lon, lat: (first_lon + wrap_deg(lon - first_lon), lat), interleaved=False
    )
    rings = shapely.get_rings(shapely.get_parts(shapely.orient_polygons(unbroken)))
    return [shapely.get_coordinates(ring)[:-1].tolist() for ring in rings]


def _task(clearance: Clearance, regions: Sequence[Region]) -> TaskResult:
    plane, gaps = clearance.area.plane, []
    for gap in clearance.gaps:
        lon, lat = unproject(project(gap.lon_lat, plane).point_on_surface(), plane).coords[0]
        gaps.append(TaskGap(kind=gap.kind, area_m2=gap.area_m2, inside=(lon, lat), rings=_rings(gap.lon_lat)))
    return TaskResult(
        name=Path(clearance.area.name).name,
        rings=_rings(clearance.area.lon_lat),
        areas=_totals(regions),
        area_m2=clearance.area.area_m2,
        clearance=clearance.clearance,
        never_seen=clearance.never_seen,
        gaps=gaps,
    )


def _pd_tiles(clearance: Clearance) -> list[OverlayTile]:
    """Where cells must be merged the lowest chance stands for them all, so that no gap is smoothed away."""
    grid, pd_map = clearance.grid, clearance.cumulative_pd
    step = math.ceil(math.sqrt(pd_map.size / _MAX_PD_CELLS))
    for axis in (0, 1):
        pd_map = np.fmin.reduceat(pd_map, np.arange(0, pd_map.shape[axis], step), axis)

    def lon_lat(columns: Any, rows: Any) -> Any:
        cell_m = step * grid.cell_m
        return clearance.area.plane.to_lon_lat(grid.west_m + columns * cell_m, grid.north_m - rows * cell_m)

    per_cent = np.floor(100 * np.nan_to_num(pd_map) + 1e-3).astype(np.uint8)
    return list(overlay_tiles(per_cent, np.isfinite(pd_map), lon_lat))
