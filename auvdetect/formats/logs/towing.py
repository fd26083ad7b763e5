"""How far a tow-fish trails the logged position, and how sure that is."""

from collections.abc import Callable

import numpy as np

from auvdetect.formats.logs.coordinates import distance_m
from auvdetect.records import Array
from auvdetect.settings import LAYBACK_M

MAX_LAYBACK_M = LAYBACK_M.high
_LEAST_M = 0.01
# Ship and sensor agree within this where the logger took both from one receiver at slightly different times.
_SAME_PLACE_M = 2.5
# A logger that applies a layback puts the sensor that far from the ship, give or take this share.
_TOLERANCE = 0.25
# The share of the cable's length that its sag and the height of the tow point may take off the layback.
_SAG = 0.1
# Where the fish's depth is not logged: the layback that is assumed and its 95% bound, as shares of the cable's length.
_LAYBACK_WITHOUT_DEPTH = 0.9
_ERROR_WITHOUT_DEPTH = 0.3
_REMEDY = "the positions' radius is widened. Give --layback-m, which is 0 if positions are the fish's own"


def layback_of(pings: Array, warn: Callable[[str], None]) -> tuple[Array, Array]:
    """For each ping, the layback that its position still needs and the 95% bound of that layback's error.

    Both formats define a logged layback as not yet applied, unless a flag says that the position is the sonar's own.
    """
    logged_m, cable_m = abs(pings["layback_m"]), pings["cable_m"]
    if not (np.fmax(logged_m, cable_m) > _LEAST_M).any():
        return np.zeros(len(pings)), np.zeros(len(pings))
    logged_m, cable_m = np.where(pings["own_position"], 0.0, [logged_m, cable_m])
    is_logged = (logged_m > _LEAST_M) & (logged_m <= MAX_LAYBACK_M)
    has_cable = (cable_m > _LEAST_M) & (cable_m <= MAX_LAYBACK_M)
    by_cable_m, cable_error_m = _from_cable(cable_m, pings["depth_m"])
    layback_m = np.select([is_logged, has_cable], [logged_m, by_cable_m], 0.0)
    error_m = np.where(has_cable & ~is_logged, cable_error_m, 0.0)

    # The distance between the logged positions of ship and sensor shows whether the logger has applied it already.
    apart_m = np.nan_to_num(distance_m(pings["x"], pings["y"], pings["ship_x"], pings["ship_y"], pings["projected"]))
    moved = (layback_m > 0) & (apart_m > np.maximum(_SAME_PLACE_M, _TOLERANCE * layback_m))
    applied = moved & (apart_m >= (1 - _TOLERANCE) * layback_m - error_m)
    unclear = moved & (abs(apart_m - layback_m) > _TOLERANCE * layback_m + error_m)
    # Loggers that count forward as positive write a layback as negative; so does one that means a fish ahead.
    unsure = is_logged & ~moved & ((pings["layback_m"] < 0) | pings["unflagged"])
    if unclear.any():
        warn(f"ship and sensor are apart, but not by the layback, so it may or may not be applied; {_REMEDY}")
    if unsure.any():
        warn(f"the logged layback is applied astern, though the log does not show that it is still needed; {_REMEDY}")
    if (has_cable & ~is_logged & ~applied).any():
        warn(f"no layback is logged, so it is estimated from the cable out; {_REMEDY}")
    return np.where(applied, 0.0, layback_m), np.select([unclear | unsure, applied], [layback_m, 0.0], error_m)


def _from_cable(cable_m: Array, depth_m: Array) -> tuple[Array, Array]:
    """The layback of a straight cable, and the 95% bound of its error."""
    has_depth = (depth_m > 0) & (depth_m <= cable_m)
    layback_m = np.where(has_depth, np.sqrt(cable_m**2 - depth_m**2), _LAYBACK_WITHOUT_DEPTH * cable_m)
    # A cable that hangs steeply is mostly depth, and a small error in either is then a large one in layback.
    sagged_m = np.sqrt(np.maximum(((1 - _SAG) * cable_m) ** 2 - depth_m**2, 0))
    error_m = np.where(has_depth, np.maximum(layback_m - sagged_m, _SAG * cable_m), _ERROR_WITHOUT_DEPTH * cable_m)
    return layback_m, np.where(depth_m > cable_m, cable_m, error_m)
