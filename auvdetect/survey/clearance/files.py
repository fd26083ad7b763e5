"""Clearance as a GeoTIFF, and gaps as GeoJSON."""

import os
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
import shapely

from auvdetect.errors import InputError
from auvdetect.files import PathLike, check_writable, write_atomic
from auvdetect.formats.gis.geojson import collection
from auvdetect.survey.clearance.measure import Clearance
from auvdetect.survey.clearance.unions import polygons_in

NO_DATA = -1.0


def writer_for(path: PathLike) -> Callable[[Clearance, PathLike], None]:
    """By the name's extension. A path that cannot or must not be written is refused here, before any work."""
    check_writable(path)
    if (suffix := Path(path).suffix.lower()) in (".geojson", ".json"):
        return write_gaps
    if suffix not in (".tif", ".tiff"):
        raise InputError(f"{path}: the name must end in .tif for a map, or in .geojson for the gaps")
    # A TIFF may be a sonar's waterfall, which nothing makes again.
    if os.path.isfile(path) and os.path.getsize(path) and not _is_map(path):
        raise InputError(f"{path}: it exists and is no map of clearance, so it will not be replaced")
    return write_map


def _is_map(path: PathLike) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"), rasterio.open(Path(path).resolve(), driver="GTiff") as raster:
            return "CLEARANCE" in raster.tags()
    except rasterio.errors.RasterioError:
        return False


def write_map(clearance: Clearance, path: PathLike) -> None:
    """One band of float32 on the area's own transverse Mercator map, with `NO_DATA` outside the area."""
    if clearance.clearance is None:
        raise InputError(f"{path}: the coverage states no Pd, so there is no map of it; write the gaps as .geojson")
    grid = clearance.grid
    with rasterio.MemoryFile() as memory:
        layout = {"width": grid.columns, "height": grid.rows, "count": 1, "dtype": "float32", "nodata": NO_DATA}
        place = {"crs": clearance.area.local.crs, "transform": grid.transform}
        with memory.open(driver="GTiff", tiled=True, compress="deflate", **layout, **place) as raster:
            # Three decimals are all that a Pd means, and they compress well.
            raster.write(np.nan_to_num(clearance.chances.round(3), copy=False, nan=NO_DATA), 1)
            raster.set_band_description(1, "chance that a reference mine was reported")
            raster.update_tags(TIFFTAG_SOFTWARE="auvdetect", CLEARANCE=f"{clearance.clearance:.4f}")
        write_atomic(path, memory.read())


def write_gaps(clearance: Clearance, path: PathLike) -> None:
    features = [
        (shapely.geometry.mapping(shape), {"kind": gap.kind, "area_m2": round(gap.area_m2, 2)})
        for gap in clearance.gaps
        if not (shape := _on_globe(gap.lon_lat)).is_empty
    ]
    write_atomic(path, "".join(collection(features)))


def _on_globe(polygon: Any) -> Any:
    """As RFC 7946 asks: cut at the antimeridian, and anticlockwise. Rounded to a millimetre, and still valid."""
    parts = [polygon]
    if polygon.bounds[2] - polygon.bounds[0] > 180:
        eastward = shapely.make_valid(shapely.transform(polygon, lambda points: points + (points < 0) * (360, 0)))
        west, east = (eastward.intersection(shapely.box(lon, -90, lon + 180, 90)) for lon in (0, 180))
        parts = [west, shapely.transform(east, lambda points: points - (360, 0))]
    rounded = polygons_in(shapely.set_precision(shapely.make_valid(parts), 1e-8))
    return shapely.orient_polygons(rounded[0] if len(rounded) == 1 else shapely.MultiPolygon(list(rounded)))
