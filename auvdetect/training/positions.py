"""The passes of a log over a known position. Each is a chance to find the object there."""

from typing import NamedTuple

import numpy as np
import shapely

from auvdetect.formats.surveys import KnownPosition
from auvdetect.geometry import Plane
from auvdetect.records import SIDES, Array
from auvdetect.training.scan import Scan


class Pass(NamedTuple):
    place: tuple[int, int, int]  # side, ping and sample
    near: Array  # by candidate


def _searched_places(known: KnownPosition, found: Scan) -> list[tuple[int, int, int]]:
    """Where the position lies in each stretch that searched it, by the log's navigation."""
    plane, places = Plane(known.lat, known.lon), []
    for record in found.searched:
        if record.outline and abs(record.outline[0][1] - known.lat) < 0.01:
            corners = [plane.place(lat, lon) for lon, lat in record.outline]
            if shapely.contains_xy(shapely.Polygon([(corner.real, corner.imag) for corner in corners]), 0, 0):
                places.append((SIDES.index(record.side), *found.abeam(plane, record.first_ping, record.pings)))
    return places


def passes_over(known: KnownPosition, found: Scan, nav_error_m: float | None) -> list[Pass]:
    """A candidate may lie `nav_error_m` farther off than the position's own radius.

    Only a close candidate shows that there was a pass. One farther off may well belong to something else.
    """
    radius_m = known.radius_m + (nav_error_m or 0.0)
    near = found.near_position(known.lat, known.lon, radius_m)
    close = found.near_position(known.lat, known.lon, known.radius_m) if nav_error_m else near
    passes: list[Pass] = []
    reach = 2 * radius_m / found.ping_m
    for side, ping, at in [*found.places[close].tolist(), *_searched_places(known, found)]:
        if not any(side == other.place[0] and abs(ping - other.place[1]) <= reach for other in passes):
            here = near & (found.places[:, 0] == side) & (np.abs(found.places[:, 1] - ping) <= reach)
            passes.append(Pass((side, ping, at), here))
    return passes
