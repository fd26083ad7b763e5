"""What `assess -o` writes: the map of clearance as a GeoTIFF, or the gaps as GeoJSON."""

import os
from collections.abc import Callable
from pathlib import Path

from auvdetect.errors import InputError
from auvdetect.files import PathLike, check_text_output, check_writable, write_atomic
from auvdetect.formats.gis.geojson import collection, polygon_geometry
from auvdetect.formats.gis.geotiff import is_clearance_map, write_clearance_map
from auvdetect.survey.clearance import Clearance


def writer_for(path: PathLike) -> Callable[[Clearance, PathLike], None]:
    """By the name's extension. A path that cannot or must not be written is refused here, before any work."""
    check_writable(path)
    suffix = Path(path).suffix.lower()
    if suffix in (".geojson", ".json"):
        check_text_output(path)
        return write_gaps
    if suffix not in (".tif", ".tiff"):
        raise InputError(f"{path}: the name must end in .tif for a map, or in .geojson for the gaps")
    # A TIFF may be a sonar's waterfall, which nothing makes again.
    if os.path.isfile(path) and os.path.getsize(path) and not is_clearance_map(path):
        raise InputError(f"{path}: it exists and is no map of clearance, so it will not be replaced")
    return write_map


def write_map(result: Clearance, path: PathLike) -> None:
    if result.clearance is None:
        raise InputError(f"{path}: the coverage states no Pd, so there is no map of it; write the gaps as .geojson")
    write_clearance_map(
        path,
        result.cumulative_pd,
        clearance=result.clearance,
        plane=result.area.plane,
        west_m=result.grid.west_m,
        north_m=result.grid.north_m,
        cell_m=result.grid.cell_m,
    )


def write_gaps(result: Clearance, path: PathLike) -> None:
    features = []
    for gap in result.gaps:
        if geometry := polygon_geometry(gap.lon_lat):
            features.append((geometry, {"kind": gap.kind, "area_m2": round(gap.area_m2, 2)}))
    write_atomic(path, "".join(collection(features)))
