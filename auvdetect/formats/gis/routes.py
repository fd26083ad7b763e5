"""A route as GeoJSON lines, a GPX route, or MAVLink waypoints."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from auvdetect.errors import InputError
from auvdetect.files import PathLike, write_atomic
from auvdetect.formats.gis import gpx
from auvdetect.formats.gis.geojson import DIGITS, LonLat, collection
from auvdetect.geometry import bearing_deg
from auvdetect.route import Route, track_length_m

# From MAVLink's common message set.
NAV_WAYPOINT, NAV_LAND, DO_CHANGE_SPEED = 16, 21, 178
FRAME_GLOBAL, FRAME_MISSION, FRAME_RELATIVE, FRAME_TERRAIN = 0, 2, 3, 10
GROUND_SPEED, SAME_THROTTLE = 1, -1
ARDUPILOT, SUBMARINE = 3, 12
# QGroundControl's modes for a height over home, and for one over terrain that the vehicle itself measures.
ALTITUDE_MODES = {FRAME_RELATIVE: 1, FRAME_TERRAIN: 4}
# ArduPilot has room for about this many items on its usual boards.
MAX_MISSION_ITEMS = 650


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
            "range_m": round(route.range_m),
        }
        if leg.contact is not None:
            properties["contact_lon"], properties["contact_lat"] = _lon_lats(route, [leg.contact])[0]
        line = {"type": "LineString", "coordinates": _lon_lats(route, [leg.start, leg.end])}
        features.append((line, properties))
    return "".join(collection(features))


def _gpx(route: Route) -> str:
    length_m = track_length_m(route.legs)
    description = f"{length_m:.0f} m at {route.speed_mps:.2g} m/s, {route.altitude_m:.1f} m over the seabed"
    description += f", sonar range {route.range_m:.0f} m"
    heading = gpx.elements({"name": "auvdetect plan", "desc": description})
    points = [
        gpx.point("rtept", point.lon_lat, {"name": point.name, "type": point.kind}) for point in _waypoints(route)
    ]
    return "".join(gpx.document([f"<rte>{heading}\n", *points, "</rte>\n"]))


class _MissionItem(NamedTuple):
    command: int
    frame: int
    parameters: tuple[float, float, float] = (0, 0, 0)
    lon_lat: LonLat = (0.0, 0.0)
    altitude_m: float = 0.0


def _mission(route: Route) -> list[_MissionItem]:
    """Go to the start on the surface, set the speed, dive there, follow the seabed, and surface at the end."""
    places = [point.lon_lat for point in _waypoints(route)]
    if not places:
        return []
    items = [
        _MissionItem(NAV_WAYPOINT, FRAME_RELATIVE, lon_lat=places[0]),
        _MissionItem(DO_CHANGE_SPEED, FRAME_MISSION, (GROUND_SPEED, round(route.speed_mps, 2), SAME_THROTTLE)),
        # By default ArduSub disarms if it starts to follow a seabed that its altimeter cannot see.
        _MissionItem(NAV_WAYPOINT, FRAME_RELATIVE, lon_lat=places[0], altitude_m=-route.descent_m),
        *(_MissionItem(NAV_WAYPOINT, FRAME_TERRAIN, (0, 0, 0), place, round(route.altitude_m, 1)) for place in places),
        _MissionItem(NAV_LAND, FRAME_RELATIVE, lon_lat=places[-1]),
    ]
    if len(items) > MAX_MISSION_ITEMS:
        raise InputError(
            f"the mission has {len(items):,} items, and the limit for an autopilot is {MAX_MISSION_ITEMS}; "
            "split the area, or write .geojson or .gpx"
        )
    return items


def _mavlink_text(route: Route) -> str:
    """The plain-text mission that MAVProxy and Mission Planner load. Its first item is the home."""
    lines = ["QGC WPL 110"]
    for index, item in enumerate([_MissionItem(NAV_WAYPOINT, FRAME_GLOBAL, lon_lat=_home(route)), *_mission(route)]):
        (lon, lat), is_current, auto_continue = item.lon_lat, int(index == 0), 1
        position = (f"{lat:.8f}", f"{lon:.8f}", f"{item.altitude_m:.1f}")
        columns = (index, is_current, item.frame, item.command, *item.parameters, 0, *position, auto_continue)
        lines.append("\t".join(map(str, columns)))
    return "\n".join(lines) + "\n"


def _qgroundcontrol_item(number: int, item: _MissionItem) -> dict[str, Any]:
    (lon, lat), has_place = item.lon_lat, item.frame != FRAME_MISSION
    described = {
        "type": "SimpleItem",
        "command": item.command,
        "frame": item.frame,
        "doJumpId": number,
        "autoContinue": True,
        "params": [*item.parameters, None if has_place else 0, lat, lon, item.altitude_m],
    }
    if has_place:
        mode = ALTITUDE_MODES[item.frame]
        described |= {"Altitude": item.altitude_m, "AltitudeMode": mode, "AMSLAltAboveTerrain": None}
    return described


def _qgroundcontrol(route: Route) -> str:
    items = [_qgroundcontrol_item(number, item) for number, item in enumerate(_mission(route), 1)]
    speed_mps = round(route.speed_mps, 2)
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
