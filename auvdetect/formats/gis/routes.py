"""A route as GeoJSON lines, a GPX route, or MAVLink waypoints."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from auvdetect.errors import InputError
from auvdetect.files import PathLike, write_atomic
from auvdetect.formats.gis import gpx
from auvdetect.formats.gis.geojson import DIGITS, LonLat, collection
from auvdetect.geometry import bearing_deg
from auvdetect.route import Route, track_length_m

# From MAVLink's common message set.
NAV_WAYPOINT = 16
FRAME_GLOBAL, FRAME_TERRAIN = 0, 10
ARDUPILOT, SUBMARINE = 3, 12
# QGroundControl's mode for a height over terrain that the vehicle itself measures.
TERRAIN_FRAME_MODE = 4


def write_route(route: Route, path: PathLike) -> None:
    """In the format that the name's extension gives."""
    write_atomic(path, formatter_for(path)(route))


def formatter_for(path: PathLike) -> Callable[[Route], str]:
    """The function that gives a route's text for a file of this name."""
    formatter = _FORMATTERS.get(Path(path).suffix.lower())
    if formatter is None:
        raise InputError(f"{path}: a plan's name must end in .geojson, .gpx, .waypoints or .plan")
    return formatter


class _Waypoint(NamedTuple):
    name: str
    kind: str
    lon_lat: LonLat


def _lon_lats(route: Route, places: Sequence[complex]) -> list[LonLat]:
    lons, lats = route.plane.to_lon_lat(np.real(places), np.imag(places))
    return list(zip(lons.round(DIGITS).tolist(), lats.round(DIGITS).tolist(), strict=True))


def _waypoints(route: Route) -> list[_Waypoint]:
    """001A and 001B are the ends of the first leg. A leg's start is left out where the leg before ends on it."""
    waypoints: list[_Waypoint] = []
    for number, leg in enumerate(route.legs, 1):
        for letter, lon_lat in zip("AB", _lon_lats(route, [leg.start, leg.end]), strict=True):
            if not waypoints or lon_lat != waypoints[-1].lon_lat:
                waypoints.append(_Waypoint(f"{number:03}{letter}", leg.kind, lon_lat))
    return waypoints


def _home(route: Route) -> LonLat:
    """A placeholder: an autopilot sets its home when it is armed."""
    return _lon_lats(route, [route.home])[0]


def _geojson(route: Route) -> str:
    features = []
    for number, leg in enumerate(route.legs, 1):
        properties = {
            "order": number,
            "kind": leg.kind,
            "length_m": round(leg.length_m, 1),
            "heading_deg": round(bearing_deg(leg.end - leg.start), 1) % 360,
            "altitude_m": round(route.altitude_m, 1),
            "speed_mps": round(route.speed_mps, 2),
        }
        if leg.contact is not None:
            properties["contact_lon"], properties["contact_lat"] = _lon_lats(route, [leg.contact])[0]
        line = {"type": "LineString", "coordinates": _lon_lats(route, [leg.start, leg.end])}
        features.append((line, properties))
    return "".join(collection(features))


def _gpx(route: Route) -> str:
    length_m = track_length_m(route.legs)
    description = f"{length_m:.0f} m at {route.speed_mps:.2g} m/s, {route.altitude_m:.1f} m over the seabed"
    heading = gpx.elements({"name": "auvdetect plan", "desc": description})
    points = [
        gpx.point("rtept", point.lon_lat, {"name": point.name, "type": point.kind}) for point in _waypoints(route)
    ]
    return "".join(gpx.document([f"<rte>{heading}\n", *points, "</rte>\n"]))


def _mavlink_text(route: Route) -> str:
    """The plain-text mission that MAVProxy and Mission Planner load. Its first item is the home."""
    items = [(FRAME_GLOBAL, _home(route), 0.0)]
    items += [(FRAME_TERRAIN, point.lon_lat, route.altitude_m) for point in _waypoints(route)]
    lines = ["QGC WPL 110"]
    for index, (frame, (lon, lat), altitude_m) in enumerate(items):
        is_current, parameters, auto_continue = int(index == 0), (0, 0, 0, 0), 1
        position = (f"{lat:.8f}", f"{lon:.8f}", f"{altitude_m:.1f}")
        lines.append(
            "\t".join(map(str, (index, is_current, frame, NAV_WAYPOINT, *parameters, *position, auto_continue)))
        )
    return "\n".join(lines) + "\n"


def _qgroundcontrol(route: Route) -> str:
    altitude_m, speed_mps = round(route.altitude_m, 1), round(route.speed_mps, 2)
    items = [
        {
            "type": "SimpleItem",
            "command": NAV_WAYPOINT,
            "frame": FRAME_TERRAIN,
            "doJumpId": number,
            "autoContinue": True,
            "params": [0, 0, 0, None, lat, lon, altitude_m],
            "Altitude": altitude_m,
            "AltitudeMode": TERRAIN_FRAME_MODE,
            "AMSLAltAboveTerrain": None,
        }
        for number, (_, _, (lon, lat)) in enumerate(_waypoints(route), 1)
    ]
    home_lon, home_lat = _home(route)
    document = {
        "fileType": "Plan",
        "version": 1,
        "groundStation": "auvdetect",
        "mission": {
            "version": 2,
            "firmwareType": ARDUPILOT,
            "vehicleType": SUBMARINE,
            "items": items,
            "cruiseSpeed": speed_mps,
            "hoverSpeed": speed_mps,
            "plannedHomePosition": [home_lat, home_lon, 0],
        },
        "geoFence": {"version": 2, "circles": [], "polygons": []},
        "rallyPoints": {"version": 2, "points": []},
    }
    return json.dumps(document, indent=1) + "\n"


_FORMATTERS = {
    ".geojson": _geojson,
    ".json": _geojson,
    ".gpx": _gpx,
    ".waypoints": _mavlink_text,
    ".plan": _qgroundcontrol,
}
