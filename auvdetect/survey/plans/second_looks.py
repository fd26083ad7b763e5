"""Short legs past doubtful contacts, from the aspect that is most unlike those seen so far."""

import cmath
import math
from collections.abc import Sequence
from typing import Any

import shapely

from auvdetect.geometry import DRIFT_M, direction
from auvdetect.records import Contact, Detection
from auvdetect.route import SECOND_LOOK, Leg
from auvdetect.survey.plans.lanes import RUN_IN_M
from auvdetect.survey.plans.lateral_range import LateralRangeCurve
from auvdetect.task_area import TaskArea

# The detector needs this much seabed before and after an object to judge it against.
CONTEXT_M = 8.0


def is_doubtful(contact: Contact) -> bool:
    """Seen by one pass only, or missed by a pass that searched its place."""
    return contact.looks < max(2, contact.chances or 0)


def second_looks(
    contacts: Sequence[Contact],
    detections: Sequence[Detection],
    area: TaskArea,
    curve: LateralRangeCurve,
    usual_heading: complex,
) -> list[Leg]:
    """One leg for each doubtful contact in the area.

    `usual_heading` is a unit vector. It stands in where a detection has no heading, or a contact lists no detections.
    """
    heading_of = {seen.id: direction(seen.heading_deg) for seen in detections if seen.heading_deg is not None}
    legs, holes = [], area.holes
    for contact in contacts:
        if contact.lat is None or contact.lon is None or not is_doubtful(contact):
            continue
        place = complex(*area.plane.to_m(contact.lon, contact.lat))
        error_m = contact.position_error_m or DRIFT_M
        if not cmath.isfinite(place) or area.shape.distance(shapely.Point(place.real, place.imag)) > error_m:
            continue
        seen_from = [heading_of.get(number, usual_heading) for number in contact.detections]
        heading = _most_unlike(seen_from or [usual_heading])
        either_way = [_leg_past(place, error_m, way, curve) for way in (heading, -heading)]
        legs.append(max(either_way, key=lambda leg: _preference(leg, area, holes)))
    return legs


def _most_unlike(headings: Sequence[complex]) -> complex:
    """The heading at right angles to the mean axis of these. All are unit vectors."""
    # Squaring makes opposite headings one, as they show an object along the same axis.
    axes = [heading**2 for heading in headings]
    mean_axis = sum(axes)
    if abs(mean_axis) <= 0.5:
        # They cancel, as two passes at right angles do. Then the new heading is diagonal to the first.
        mean_axis = 1j * axes[0]
    return cmath.rect(1, cmath.phase(mean_axis) / 2 + math.pi / 2)


def _leg_past(place: complex, error_m: float, heading: complex, curve: LateralRangeCurve) -> Leg:
    """The leg on this heading that has the place at the sonar's best range. `error_m` is the place's 95% radius."""
    half_length_m = CONTEXT_M + RUN_IN_M + math.hypot(error_m, curve.error_m)
    to_port_m = curve.best_offset_m(error_m)
    start = place + heading * complex(-half_length_m, to_port_m)
    end = place + heading * complex(half_length_m, to_port_m)
    return Leg(start, end, SECOND_LOOK, contact=place)


def _preference(leg: Leg, area: TaskArea, holes: Any) -> tuple[bool, float]:
    """Higher is better: first to stay out of the holes, and then to lie within the area."""
    line = shapely.LineString([(place.real, place.imag) for place in (leg.start, leg.end)])
    return not holes.intersects(line), round(area.shape.intersection(line).length, 3)
