"""Logged time and navigation as a swath's per-ping values. Smoothing is the detector's work."""

from collections.abc import Callable

import numpy as np

from auvdetect.formats.logs.layout import Layout
from auvdetect.formats.logs.towing import layback_of
from auvdetect.formats.options import ReadOptions
from auvdetect.formats.projection import projection_of
from auvdetect.records import MAX_RANGE_M, Array

_MAX_SPEED_MPS, _MAX_DEPTH_M = 25.0, 12_000.0
_ASSUMED_SPEED_MPS = 2.5
# A clock that is set steps back once. This many steps in a row are the order of the pings.
_BACKWARD_STEPS = 8
_BACKWARD = "time runs backwards, as if the pings were stored newest first; they are read in the file's order"


class Navigator:
    """Takes the pings of one log in order, and warns of whatever makes their positions doubtful."""

    def __init__(self, layout: Layout, options: ReadOptions, warn: Callable[[str], None]) -> None:
        self._layout, self._options, self._warn = layout, options, warn
        self._last_time, self._steps_back = 0.0, 0
        self.has_positions = False

    def values_of(self, pings: Array) -> dict[str, Array]:
        """Each value as logged, or NaN where it cannot be true."""
        self._check_order(pings["time"])
        coordinates, heading_deg = self._layout.coordinates, pings["heading_deg"]
        unset = (pings["x"] == 0) & (pings["y"] == 0)
        # Where other pings have validity flags, a ping with none has no navigation.
        vouched = coordinates.unflagged | ~pings["unflagged"]
        lon, lat = self._degrees(pings, vouched & ~unset)
        # Before its first fix a logger writes zeros for everything, and that heading is not north.
        known = (abs(heading_deg) <= 360) & ~(unset & (heading_deg == 0)) & self._layout.has_heading & vouched
        known &= not self._options.ignore_heading
        values = {
            "time": pings["time"],
            "lat": lat,
            "lon": lon,
            "heading_deg": (np.where(known, heading_deg, np.nan) + self._options.declination_deg) % 360,
        }
        for name, most in (("altitude_m", MAX_RANGE_M), ("speed_mps", _MAX_SPEED_MPS), ("depth_m", _MAX_DEPTH_M)):
            logged = pings[name]
            values[name] = np.where((logged > 0) & (logged < most) & vouched, logged, np.nan)
        return values

    def layback_and_error(self, pings: Array) -> tuple[Array, Array]:
        """The layback to apply, and the 95% bound of what the log leaves open about the position."""
        if self._options.layback_m is None:
            layback_m, extra_error_m = layback_of(pings, self._warn)
        else:
            layback_m, extra_error_m = np.full(len(pings), self._options.layback_m), np.zeros(len(pings))
        if pings["fix_lag_s"].any():
            self._warn(
                "the navigation packets are stamped seconds away from the pings beside them; "
                "they are used in the log's order, and the positions' radius is widened"
            )
            speed_mps = pings["speed_mps"]
            speed_mps = np.where((speed_mps > 0) & (speed_mps < _MAX_SPEED_MPS), speed_mps, _ASSUMED_SPEED_MPS)
            extra_error_m = np.hypot(extra_error_m, pings["fix_lag_s"] * speed_mps)
        return layback_m, extra_error_m

    def offsets(self, pings: Array) -> tuple[Array, Array]:
        """Metres forward and to starboard of the logged position. What the user says of it overrules the log."""
        options = self._options
        if options.offset_forward_m or options.offset_starboard_m or options.layback_m == 0:
            return np.full(len(pings), options.offset_forward_m), np.full(len(pings), options.offset_starboard_m)
        # The user's layback is counted from the logged position, and so includes the distance to the tow point.
        forward_m = pings["offset_forward_m"] if options.layback_m is None else np.zeros(len(pings))
        return forward_m, pings["offset_starboard_m"]

    def _check_order(self, times: Array) -> None:
        last, steps_back = self._last_time, self._steps_back
        for time in times.tolist():
            if time > 0 and time != last:
                last, steps_back = time, steps_back + 1 if time < last else 0
                if steps_back == _BACKWARD_STEPS:
                    self._warn(_BACKWARD)
        self._last_time, self._steps_back = last, steps_back

    def _degrees(self, pings: Array, chosen: Array) -> tuple[Array, Array]:
        coordinates, crs = self._layout.coordinates, self._options.crs
        x, y, projected = pings["x"].copy(), pings["y"].copy(), pings["projected"] | coordinates.projected
        logged = fixed = chosen & np.isfinite(x) & np.isfinite(y)
        self.has_positions = self.has_positions or bool(logged.any())
        if coordinates.unflagged and (unflagged := logged & pings["unflagged"]).any():
            x[unflagged] *= coordinates.scale
            y[unflagged] *= coordinates.scale
            scale = "at MB-System's 360,000 counts a degree, which fits the logged speed"
            if coordinates.scale == 1:
                scale = "as they stand, which is wrong for a file from MB-System's mb7k2jstar"
            self._warn(
                f"no validity flag is set, but positions are filled in; they are read {scale}. Check them on a map"
            )
        if coordinates.exchanged:
            remedy = "leave out" if self._options.swap_lat_lon else "give"
            self._warn(f"latitude and longitude look exchanged; if they are, {remedy} --swap-lat-lon")
        if crs:
            # A map projection does not apply to a log in degrees, so that one --crs serves a mixed folder.
            projection = projection_of(crs)
            converted = fixed & projected if projection.is_projected else fixed
            x[converted], y[converted] = projection.to_lon_lat(x[converted], y[converted])
        elif (fixed & projected).any():
            self._warn("positions are in projected metres and are left out; name their system with --crs EPSG:N")
            fixed = fixed & ~projected
        fixed = fixed & (abs(y) <= 90) & (x >= -180) & (x <= 360)
        if crs and (logged & projected & ~fixed).any():
            self._warn(f"positions lie outside --crs {crs} and are left out")
        return np.where(fixed, np.where(x > 180, x - 360, x), np.nan), np.where(fixed, y, np.nan)
