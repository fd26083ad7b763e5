"""Logged time and navigation as a swath's per-ping values. Smoothing is the detector's work."""

from collections.abc import Callable, Sequence

import numpy as np

from auvdetect.formats.logs.layout import Layout
from auvdetect.formats.logs.pings import Fix
from auvdetect.formats.options import ReadOptions
from auvdetect.formats.projection import Floats, projection_of
from auvdetect.records import MAX_RANGE_M

_MAX_SPEED_MPS = 25.0


def navigation_of(
    fixes: Sequence[Fix], layout: Layout, options: ReadOptions, warn: Callable[[str], None]
) -> dict[str, Floats]:
    """Each value as logged, or NaN where it cannot be true."""
    time, x, y, projected, heading_deg, altitude_m, speed_mps, _ = np.array(list(zip(*fixes, strict=True)))
    unset = (x == 0) & (y == 0)
    x[unset] = np.nan
    lon, lat = _degrees(x, y, (projected != 0) | layout.projected, options.crs, warn)
    # Before its first fix a logger writes zeros for everything, and that heading is not north.
    known = (np.abs(heading_deg) <= 360) & ~(unset & (heading_deg == 0)) & layout.has_heading
    return {
        "time": time,
        "lat": lat,
        "lon": lon,
        "heading_deg": (np.where(known, heading_deg, np.nan) + options.declination_deg) % 360,
        "altitude_m": np.where((altitude_m > 0) & (altitude_m < MAX_RANGE_M), altitude_m, np.nan),
        "speed_mps": np.where((speed_mps > 0) & (speed_mps < _MAX_SPEED_MPS), speed_mps, np.nan),
    }


def _degrees(
    x: Floats, y: Floats, projected: np.ndarray, crs: str | None, warn: Callable[[str], None]
) -> tuple[Floats, Floats]:
    logged = fixed = np.isfinite(x) & np.isfinite(y)
    if crs:
        # A map projection does not apply to a log in degrees, so that one --crs serves a mixed folder.
        projection = projection_of(crs)
        chosen = fixed & projected if projection.is_projected else fixed
        x[chosen], y[chosen] = projection.to_lon_lat(x[chosen], y[chosen])
    elif (fixed & projected).any():
        warn("positions are in projected metres and are left out; name their system with --crs EPSG:N")
        fixed = fixed & ~projected
    fixed = fixed & (np.abs(y) <= 90) & (x >= -180) & (x <= 360)
    if crs and (logged & projected & ~fixed).any():
        warn(f"positions lie outside --crs {crs} and are left out")
    return np.where(fixed, np.where(x > 180, x - 360, x), np.nan), np.where(fixed, y, np.nan)
