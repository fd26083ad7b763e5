"""A map in metres around one place, for work on areas and rasters."""

from typing import Any

import numpy as np
import pyproj
import shapely
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]


class LocalMap:
    """Transverse Mercator about a point, with x east and y north. Lengths are true to 0.01% within 90 km of it."""

    def __init__(self, lat: float, lon: float) -> None:
        self._proj = pyproj.Proj(proj="tmerc", lat_0=round(lat, 6), lon_0=round(lon, 6), datum="WGS84")
        self.crs: pyproj.CRS = self._proj.crs

    @classmethod
    def around(cls, lons: ArrayLike, lats: ArrayLike) -> "LocalMap":
        """About the middle of these points, which may lie on both sides of the antimeridian."""
        lon = np.angle(np.exp(1j * np.radians(lons)).mean(), deg=True)
        return cls(float(np.min(lats) + np.max(lats)) / 2, float(lon))

    def to_m(self, lon: ArrayLike, lat: ArrayLike) -> tuple[Floats, Floats]:
        """Not finite for a point a quarter of the globe away."""
        return self._apply(lon, lat, inverse=False)

    def to_lon_lat(self, x: ArrayLike, y: ArrayLike) -> tuple[Floats, Floats]:
        return self._apply(x, y, inverse=True)

    def project(self, geometry: Any) -> Any:
        """A shapely geometry, or an array of them, from longitude and latitude into metres."""
        return shapely.transform(geometry, self.to_m, interleaved=False)

    def unproject(self, geometry: Any) -> Any:
        return shapely.transform(geometry, self.to_lon_lat, interleaved=False)

    def _apply(self, a: ArrayLike, b: ArrayLike, inverse: bool) -> tuple[Floats, Floats]:
        a, b = np.asarray(a, np.float64), np.asarray(b, np.float64)
        # pyproj takes an array of one element for a number, so it is given lists of those.
        flat = (a.ravel().tolist(), b.ravel().tolist()) if a.size < 2 else (a, b)
        first, second = self._proj(flat[0], flat[1], inverse=inverse)
        return np.reshape(first, a.shape), np.reshape(second, a.shape)
