"""The map of clearance as a GeoTIFF. Importing this loads GDAL."""

import warnings
from pathlib import Path

import numpy as np
import rasterio
from rasterio.transform import Affine

from auvdetect.files import PathLike, write_atomic
from auvdetect.geometry import Plane
from auvdetect.records import Array

NO_DATA = -1.0


def write_clearance_map(
    path: PathLike, pd: Array, *, clearance: float, plane: Plane, west_m: float, north_m: float, cell_m: float
) -> None:
    """One band of float32. `pd` is (rows, columns), north up, from the corner (`west_m`, `north_m`); NaN is no data."""
    # The plane is an orthographic map, which some programs draw for a sphere, and so metres out of place. They all
    # agree on transverse Mercator, and about the same centre that is within 2 mm of the plane at 5 km, 0.2 m at 25 km.
    crs = f"+proj=tmerc +lat_0={plane.lat} +lon_0={plane.lon} +datum=WGS84 +units=m"
    place = {"crs": crs, "transform": Affine(cell_m, 0, west_m, 0, -cell_m, north_m)}
    layout = {"height": pd.shape[0], "width": pd.shape[1], "count": 1, "dtype": "float32", "nodata": NO_DATA}
    with rasterio.MemoryFile() as memory:
        with memory.open(driver="GTiff", tiled=True, compress="deflate", **layout, **place) as raster:
            # Three decimals are all that a Pd means, and they compress well.
            raster.write(np.nan_to_num(pd.round(3), copy=False, nan=NO_DATA), 1)
            raster.set_band_description(1, "chance that a reference mine was reported")
            raster.update_tags(TIFFTAG_SOFTWARE="auvdetect", CLEARANCE=f"{clearance:.4f}")
        write_atomic(path, memory.read())


def is_clearance_map(path: PathLike) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"), rasterio.open(Path(path).resolve(), driver="GTiff") as raster:
            return "CLEARANCE" in raster.tags()
    except rasterio.errors.RasterioError:
        return False
