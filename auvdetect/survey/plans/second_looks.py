"""Short legs past doubtful contacts, from the aspect that is most unlike those seen so far."""

import cmath
import math
from collections.abc import Sequence

import shapely

from auvdetect.geometry import DRIFT_M, direction
from auvdetect.records import Contact, Detection
from auvdetect.survey.clearance import TaskArea
from auvdetect.survey.plans.route import RUN_IN_M, SECOND_LOOK, Leg
from auvdetect.survey.plans.sweep import Sweep

# The detector needs this much seabed before and after an object to judge it against.
CONTEXT_M = 8.0


def is_doubtful(contact: Contact) -> bool:
    """Seen by one pass only, or missed by a pass that searched its place."""
    return contact.looks < max(2, contact.chances or 0)


def second_looks(
    contacts: Sequence[Contact], detections: Sequence[Detection], area: TaskArea, sweep: Sweep, usual: complex
) -> list[Leg]:
    """One leg for each doubtful contact in the area. `usual` is the heading taken for a sighting that gives none."""
    headings = {seen.id: seen.heading_deg for seen in detections}
    legs, holes = [], area.holes
    for contact in contacts:
        if contact.lat is None or contact.lon is None or not is_doubtful(contact):
            continue
        place, error_m = complex(*area.local.to_m(contact.lon, contact.lat)), contact.position_error_m or DRIFT_M
        if not cmath.isfinite(place) or area.shape.distance(shapely.Point(place.real, place.imag)) > error_m:
            continue
        seen = [headings.get(number) for number in contact.detections]
        # Squaring makes opposite headings one, as they show an object along the same axis.
        axes = [(usual if heading is None else direction(heading)) ** 2 for heading in seen]
        ahead = cmath.rect(1, cmath.phase(sum(axes) if abs(sum(axes)) > 0.5 else 1j * axes[0]) / 2 + math.pi / 2)
        half_m, offset_m = CONTEXT_M + RUN_IN_M + math.hypot(error_m, sweep.error_m), sweep.best_offset_m(error_m)
        choices = [
            Leg(place + way * (1j * offset_m - half_m), place + way * (1j * offset_m + half_m), SECOND_LOOK, place)
            for way in (ahead, -ahead)
        ]
        # Of the two sides from which to pass, take the one that stays out of holes and most within the area.
        legs.append(max(choices, key=lambda leg: (not holes.intersects(_line(leg)), _within(area, leg))))
    return legs


def _line(leg: Leg) -> shapely.LineString:
    return shapely.LineString([(place.real, place.imag) for place in (leg.start, leg.end)])


def _within(area: TaskArea, leg: Leg) -> float:
    return round(area.shape.intersection(_line(leg)).length, 3)
