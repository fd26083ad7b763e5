"""A plan as GeoJSON lines, a GPX route, or MAVLink waypoints."""

import json
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from auvdetect import __version__
from auvdetect.errors import InputError
from auvdetect.files import PathLike, write_atomic
from auvdetect.formats.gis.geojson import Point, collection
from auvdetect.formats.gis.gpx import NAMESPACE
from auvdetect.survey.plans.planner import Plan

# From MAVLink's common message set.
NAV_WAYPOINT = 16
FRAME_GLOBAL, FRAME_TERRAIN = 0, 10
ARDUPILOT, SUBMARINE = 3, 12
# QGroundControl's mode for a height over terrain that the vehicle itself measures.
TERRAIN_FRAME_MODE = 4


def write_plan(plan: Plan, path: PathLike) -> None:
    """In the format that the name's extension gives."""
    write_atomic(path, writer_for(path)(plan))


def writer_for(path: PathLike) -> Callable[[Plan], str]:
    if (writer := _WRITERS.get(Path(path).suffix.lower())) is None:
        raise InputError(f"{path}: a plan's name must end in .geojson, .gpx, .waypoints or .plan")
    return writer


def _points(plan: Plan, places: Any = None) -> list[Point]:
    """Longitude and latitude of these places on the map, or else of each leg's start and end."""
    places = plan.places if places is None else np.array(places)
    lons, lats = plan.area.local.to_lon_lat(places.real, places.imag)
    return list(zip(lons.round(8).tolist(), lats.round(8).tolist(), strict=True))


def _waypoints_of(plan: Plan) -> list[tuple[int, Point]]:
    """The points with their index, without a leg's start where the leg before ends on it."""
    points = _points(plan)
    return [(index, point) for index, point in enumerate(points) if not index or point != points[index - 1]]


def _geojson(plan: Plan) -> str:
    points, features = _points(plan), []
    for number, leg in enumerate(plan.legs):
        step = leg.end - leg.start
        properties = {
            "order": number + 1,
            "kind": leg.kind,
            "length_m": round(leg.length_m, 1),
            "heading_deg": round(math.degrees(math.atan2(step.real, step.imag)), 1) % 360,
            "altitude_m": round(plan.sweep.altitude_m, 1),
            "speed_mps": round(plan.speed_mps, 2),
        }
        if leg.contact is not None:
            properties["contact_lon"], properties["contact_lat"] = _points(plan, [leg.contact])[0]
        line = {"type": "LineString", "coordinates": points[2 * number : 2 * number + 2]}
        features.append((line, properties))
    return "".join(collection(features))


def _gpx(plan: Plan) -> str:
    root = ElementTree.Element("gpx", xmlns=NAMESPACE, version="1.1", creator=f"auvdetect {__version__}")
    route = ElementTree.SubElement(root, "rte")
    ElementTree.SubElement(route, "name").text = "auvdetect plan"
    about = f"{plan.length_m:.0f} m at {plan.speed_mps:.2g} m/s, {plan.sweep.altitude_m:.1f} m over the seabed"
    ElementTree.SubElement(route, "desc").text = about
    for index, (lon, lat) in _waypoints_of(plan):
        point = ElementTree.SubElement(route, "rtept", lat=f"{lat:.8f}", lon=f"{lon:.8f}")
        ElementTree.SubElement(point, "name").text = f"{index // 2 + 1:03}{'AB'[index % 2]}"
        ElementTree.SubElement(point, "type").text = plan.legs[index // 2].kind
    ElementTree.indent(root)
    return ElementTree.tostring(root, "unicode", xml_declaration=False).join(
        ('<?xml version="1.0" encoding="UTF-8"?>\n', "\n")
    )


def _home(plan: Plan) -> Point:
    """A placeholder: an autopilot sets its home when it is armed."""
    return _points(plan, plan.places[:1] if plan.legs else [complex(*plan.area.shape.centroid.coords[0])])[0]


def _waypoints(plan: Plan) -> str:
    rows = [
        (FRAME_GLOBAL, _home(plan), 0.0),
        *((FRAME_TERRAIN, point, plan.sweep.altitude_m) for _, point in _waypoints_of(plan)),
    ]
    return "QGC WPL 110\n" + "".join(
        f"{index}\t{index == 0:d}\t{frame}\t{NAV_WAYPOINT}\t0\t0\t0\t0\t{lat:.8f}\t{lon:.8f}\t{altitude_m:.1f}\t1\n"
        for index, (frame, (lon, lat), altitude_m) in enumerate(rows)
    )


def _qgroundcontrol(plan: Plan) -> str:
    altitude_m, speed_mps = round(plan.sweep.altitude_m, 1), round(plan.speed_mps, 2)
    items = [
        {"type": "SimpleItem", "command": NAV_WAYPOINT, "frame": FRAME_TERRAIN, "doJumpId": number}
        | {"autoContinue": True, "params": [0, 0, 0, None, lat, lon, altitude_m]}
        | {"Altitude": altitude_m, "AltitudeMode": TERRAIN_FRAME_MODE, "AMSLAltAboveTerrain": None}
        for number, (_, (lon, lat)) in enumerate(_waypoints_of(plan), 1)
    ]
    mission = {"version": 2, "firmwareType": ARDUPILOT, "vehicleType": SUBMARINE, "items": items}
    mission |= {"cruiseSpeed": speed_mps, "hoverSpeed": speed_mps, "plannedHomePosition": [*_home(plan)[::-1], 0]}
    unused = {"geoFence": {"version": 2, "circles": [], "polygons": []}, "rallyPoints": {"version": 2, "points": []}}
    document = {"fileType": "Plan", "version": 1, "groundStation": "auvdetect", "mission": mission, **unused}
    return json.dumps(document, indent=1) + "\n"


_WRITERS = {".geojson": _geojson, ".json": _geojson, ".gpx": _gpx, ".waypoints": _waypoints, ".plan": _qgroundcontrol}
