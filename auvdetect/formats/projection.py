"""Projected coordinates to WGS 84."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from auvdetect.errors import InputError

Floats = NDArray[np.float64]


class Projection:
    """The system that `--crs` names. Eastings and northings are in that system's own unit."""

    def __init__(self, name: str) -> None:
        import pyproj

        try:
            crs = pyproj.CRS.from_user_input(name)
            self._transformer = pyproj.Transformer.from_crs(crs, "EPSG:4326", always_xy=True)
        except pyproj.exceptions.ProjError:
            raise InputError(f"--crs {name}: not a known coordinate system; give one such as EPSG:32630") from None
        if not (crs.is_projected or crs.is_geographic):
            raise InputError(f"--crs {name}: {crs.name} is neither a map projection nor latitude and longitude")
        self.is_projected: bool = crs.is_projected

    def to_lon_lat(self, x: Floats, y: Floats) -> tuple[Floats, Floats]:
        """Degrees; not finite where a point lies outside the projection."""
        lon, lat = self._transformer.transform(x.tolist(), y.tolist())
        return np.array(lon, np.float64), np.array(lat, np.float64)


@lru_cache(maxsize=8)
def projection_of(name: str) -> Projection:
    return Projection(name)
