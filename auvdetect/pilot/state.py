"""The pilot's published state. Each message is whole, so a listener may join at any time."""

import math
from typing import TYPE_CHECKING, Any

import shapely

from auvdetect.geometry import Plane
from auvdetect.pilot.task import Task
from auvdetect.polygons import places_of, polygons_in

if TYPE_CHECKING:
    from auvdetect.pilot.decisions import Pilot

# An outline is drawn no finer than this share of its perimeter, which bounds the size of a message.
OUTLINE_TOLERANCE = 1e-4
_CONTACT_FIELDS = ("id", "lat", "lon", "position_error_m", "score", "made", "looks")
_HEALTH_FIELDS = ("sources", "blind_sides", "lost_pings", "pd", "useful_range_m", "journal_error")


def outlines_of(task: Task) -> dict[str, Any]:
    """The task area and the safe water. Each is a list of polygons, and each of those its rings of (lat, lon)."""
    plane = task.area.plane
    return {"area": _rings_of(task.area.shape, plane), "safe_water": _rings_of(task.water.shape, plane)}


def _rings_of(shape: Any, plane: Plane) -> list[Any]:
    polygons = polygons_in(shape.simplify(OUTLINE_TOLERANCE * shape.length))
    return [
        [[plane.lat_lon(place) for place in places_of(ring).tolist()] for ring in shapely.get_rings(polygon)]
        for polygon in polygons
    ]


def state_of(pilot: "Pilot", now: float | None) -> dict[str, Any]:
    """The fields of the `state` message, as plain values. Places are (lat, lon). `now` is None until a report comes."""
    plane, report, route = pilot.task.area.plane, pilot.report, pilot.route
    health, last = pilot.watch.health, pilot.last_decision
    fault = None if now is None else pilot.watch.navigation_fault(report, now) or pilot.watch.daemon_fault(now)
    return {
        "time": now,
        "phase": _phase_of(pilot),
        "outcome": pilot.outcome,
        "reason": pilot.waiting_for or (last.reason if last else None),
        "fault": fault.outcome if fault else None,
        "clearance": pilot.clearance,
        "goal": pilot.task.settings.goal,
        "time_left_s": max(pilot.deadline - now, 0.0) if now is not None and math.isfinite(pilot.deadline) else None,
        "vehicle": dict(vars(report)) if report else None,
        "home": None if pilot.home is None else plane.lat_lon(pilot.home),
        "route": vars(route.order) | {"intended": route.intended, "reached": route.current} if route else None,
        "planned": [
            {"kind": leg.kind, "start": plane.lat_lon(leg.start), "end": plane.lat_lon(leg.end)}
            for leg in (pilot.chooser.planned if _phase_of(pilot) == "searching" else ())
        ],
        "second_looks": pilot.second_looks,
        "contacts": _contacts_of(pilot),
        "health": {name: health.get(name) for name in _HEALTH_FIELDS} if health else None,
    }


def _phase_of(pilot: "Pilot") -> str:
    if pilot.outcome is not None:
        return "ended"
    if pilot.route is None:
        return "waiting"
    return "returning" if pilot.is_returning else "searching"


def _contacts_of(pilot: "Pilot") -> list[dict[str, Any]]:
    contacts = pilot.chooser.contacts
    return [
        {name: getattr(contact, name) for name in _CONTACT_FIELDS}
        | {"status": contacts.status_of(contact.id), "second_look": contact.id in contacts.looked_at}
        for contact in contacts.contacts.values()
    ]
