"""Reading a planned route from GeoJSON."""

import json
import os
from collections.abc import Iterator
from typing import Any

from auvdetect.errors import InputError
from auvdetect.files import read_at_most
from firmware_sim.world.course import WGS84, Route

MAX_BYTES = 4 << 20
MAX_REACH_M = 100_000.0
SAME_POINT_M = 0.05


def route_of(source: Any) -> Route:
    """The lines of a GeoJSON file or object, in order; or of a list of lines, each of (longitude, latitude) pairs.

    A line that starts where the one before ends continues it, so that the vehicle rounds the bend between them.
    """
    name = "route"
    try:
        if isinstance(source, str | os.PathLike):
            name, content = str(source), read_at_most(source, MAX_BYTES + 1)
            if len(content) > MAX_BYTES:
                raise InputError(f"{name}: the file is larger than the limit of {MAX_BYTES >> 20} MiB for a route")
            source = json.loads(content)
        found = _lines(source) if isinstance(source, dict) else source
        lines = [[(float(point[0]), float(point[1])) for point in line] for line in found]
    except InputError:
        raise
    except json.JSONDecodeError as error:
        raise InputError(f"{name}: not a route: line {error.lineno} is not valid JSON: {error.msg}") from None
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError, OverflowError):
        raise InputError(
            f"{name}: not a route; give GeoJSON with LineString features whose points are numbers"
        ) from None
    if not lines:
        raise InputError(f"{name}: holds no LineString to fly")
    route: list[tuple[tuple[float, float], ...]] = []
    for number, line in enumerate(lines, 1):
        points: list[tuple[float, float]] = []
        for lon, lat in line:
            if not (abs(lon) <= 360 and abs(lat) <= 89):
                raise InputError(f"{name}: line {number}: {lon:g}, {lat:g} is not a longitude and latitude in degrees")
            if WGS84.inv(*lines[0][0], lon, lat)[2] > MAX_REACH_M:
                raise InputError(f"{name}: line {number} lies over {MAX_REACH_M / 1000:g} km from the route's start")
            if not points or WGS84.inv(*points[-1], lon, lat)[2] > SAME_POINT_M:
                points.append((lon, lat))
        if len(points) < 2:
            raise InputError(f"{name}: line {number} has no length")
        if route and WGS84.inv(*route[-1][-1], *points[0])[2] <= SAME_POINT_M:
            route[-1] += tuple(points[1:])
        else:
            route.append(tuple(points))
    return tuple(route)


def _lines(item: dict[str, Any]) -> Iterator[Any]:
    if item["type"] == "LineString":
        yield item["coordinates"]
    elif item["type"] == "MultiLineString":
        yield from item["coordinates"]
    for part in (*item.get("features", ()), *item.get("geometries", ()), item.get("geometry")):
        if part is not None:
            yield from _lines(part)
