"""Short legs past doubtful contacts, from the aspect that is most unlike those seen so far."""

import cmath
import math
from collections.abc import Sequence
from itertools import combinations, product

import shapely

from auvdetect.geometry import DRIFT_M, direction
from auvdetect.records import Change, Contact, Detection
from auvdetect.route import SECOND_LOOK, Leg
from auvdetect.survey.changes.verdicts import LOOKS_DIFFERENT, NEAR_THRESHOLD, WEAK_CANDIDATE
from auvdetect.survey.plans.lanes import RUN_IN_M
from auvdetect.survey.plans.lateral_range import LateralRangeCurve
from auvdetect.survey.plans.water import SafeWater
from auvdetect.task_area import TaskArea

# The detector needs this much seabed before and after an object to judge it against.
CONTEXT_M = 8.0
# How far from the best heading a leg may be turned to fit the water, in the order of trying.
SWINGS_DEG = (0, 20, -20, 40, -40, 60, -60, 90)
# Two passes show an object from different sides if the sine of the angle between them is over this: 30 degrees.
OTHER_ASPECT_SINE = 0.5
# A contact looks man-made from this value of `made`.
MIN_MADE = 0.5


def is_doubtful(contact: Contact) -> bool:
    """Seen by one pass only, or missed by a pass that searched its place."""
    return contact.looks < max(2, contact.chances or 0)


def _is_likely_a_known_rock(change: Change) -> bool:
    """It looks like a rock, and is unknown only because what the baseline has there is faint or a little different."""
    looks_like_rock = change.made is not None and change.made < MIN_MADE
    return looks_like_rock and change.reason in (LOOKS_DIFFERENT, WEAK_CANDIDATE, NEAR_THRESHOLD)


def wanting_a_look(
    contacts: Sequence[Contact], detections: Sequence[Detection], changes: Sequence[Change] | None = None
) -> list[Contact]:
    """The contacts that are in doubt. With the `changes` since a baseline, those that are new or unknown instead.

    A change that is no longer in doubt, and has been seen from two sides, has had its second look. A likely rock of
    the baseline's stays unknown for the operator, but is worth no leg.
    """
    if changes is None:
        return [contact for contact in contacts if is_doubtful(contact)]
    heading_of = _headings_by_id(detections)

    def has_two_aspects(change: Change) -> bool:
        headings = [heading_of[number] for number in change.detections if number in heading_of]
        return any(abs((one / other).imag) > OTHER_ASPECT_SINE for one, other in combinations(headings, 2))

    unexplained = [one for one in changes if one.change in ("new", "unknown") and one.seen_in != "baseline"]
    unexplained = [change for change in unexplained if not _is_likely_a_known_rock(change)]
    return [change for change in unexplained if is_doubtful(change) or not has_two_aspects(change)]


def second_looks(
    contacts: Sequence[Contact],
    detections: Sequence[Detection],
    area: TaskArea,
    curve: LateralRangeCurve,
    water: SafeWater,
    usual_heading: complex,
) -> list[Leg | None]:
    """For each of these contacts that lies in the area: its leg, or None if no safe one passes it.

    `usual_heading` is a unit vector. It stands in where a detection has no heading, or a contact lists no detections.
    """
    heading_of = _headings_by_id(detections)
    legs = []
    for contact in contacts:
        if contact.lat is None or contact.lon is None:
            continue
        place = complex(*area.plane.to_m(contact.lon, contact.lat))
        error_m = contact.position_error_m or DRIFT_M
        if cmath.isfinite(place) and area.shape.distance(shapely.Point(place.real, place.imag)) <= error_m:
            seen_from = [heading_of.get(number, usual_heading) for number in contact.detections]
            legs.append(second_look(place, error_m, seen_from or [usual_heading], curve, water))
    return legs


def second_look(
    place: complex, error_m: float, seen_from: Sequence[complex], curve: LateralRangeCurve, water: SafeWater
) -> Leg | None:
    """A safe leg past a place with the 95% radius `error_m`, which was seen on the headings `seen_from`.

    It has the place at the sonar's best range, on the heading most unlike those. Near the shore it makes do with
    another range, and then with another heading. None if nothing fits.
    """
    half_length_m = CONTEXT_M + RUN_IN_M + math.hypot(error_m, curve.error_m)
    best_heading, offsets_m = _most_unlike(seen_from), curve.good_offsets_m(error_m)
    for swing_deg, to_port_m, way in product(SWINGS_DEG, offsets_m, (1, -1)):
        heading = way * best_heading * cmath.rect(1, math.radians(swing_deg))
        start, end = (place + heading * complex(ahead_m, to_port_m) for ahead_m in (-half_length_m, half_length_m))
        leg = Leg(start, end, SECOND_LOOK, contact=place)
        if water.can_circle(leg.entry) and water.can_circle(leg.exit) and water.allows([start, end]):
            return leg
    return None


def _headings_by_id(detections: Sequence[Detection]) -> dict[int, complex]:
    return {seen.id: direction(seen.heading_deg) for seen in detections if seen.heading_deg is not None}


def _most_unlike(headings: Sequence[complex]) -> complex:
    """The heading at right angles to the mean axis of these. All are unit vectors."""
    # Squaring makes opposite headings one, as they show an object along the same axis.
    axes = [heading**2 for heading in headings]
    mean_axis = sum(axes)
    if abs(mean_axis) <= 0.5:
        # They cancel, as two passes at right angles do. Then the new heading is diagonal to the first.
        mean_axis = 1j * axes[0]
    return cmath.rect(1, cmath.phase(mean_axis) / 2 + math.pi / 2)
