"""The dive's contacts: which are new, which are known from the baseline, and which need a second look."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import shapely

from auvdetect.geometry import DRIFT_M, direction
from auvdetect.onboard.modem import KNOWN, NEW, UNKNOWN
from auvdetect.pilot.task import Task
from auvdetect.records import Change, Contact, Detection
from auvdetect.survey.changes import compare
from auvdetect.survey.plans.second_looks import MIN_MADE, wanting_a_look
from auvdetect.survey.survey import Survey

_STATUS_OF_CHANGE = {"new": NEW, "unchanged": KNOWN}
# Under drift a second look may give a contact of its own beside the first. One this near has had its look.
SAME_OBJECT_M = 4.0

# A contact that a second look is for: its id, latitude and longitude.
Target = tuple[int, float, float]


class Sighted(NamedTuple):
    """A contact at its `place` on the area's plane, with the headings from which it was seen."""

    contact: Contact
    place: complex
    error_m: float
    headings: list[complex]
    status: str


class ContactList:
    """Takes the daemon's `detection` and `contact` events. With no baseline, every contact is unknown."""

    def __init__(self, task: Task) -> None:
        self._task = task
        self.contacts: dict[int, Contact] = {}
        self._detections: dict[int, Detection] = {}
        self._changes: dict[int, Change] = {}
        self._is_compared = True
        # Whether the vehicle has flown a second look since its last lane, and the detections made meanwhile.
        self.is_looking = False
        self._seen_while_looking: set[int] = set()
        # The contacts that have had their look, or cannot have one, with their places.
        self.looked_at: dict[int, complex] = {}
        self._given_up: dict[int, complex] = {}

    def hear(self, event: dict[str, Any]) -> None:
        if event["type"] == "detection":
            self._detections[event["id"]] = Detection.from_dict(event)
            if self.is_looking:
                self._seen_while_looking.add(event["id"])
            return
        contact = self.contacts[event["id"]] = Contact.from_dict(event)
        self._is_compared = False
        for ended in contact.replaces:
            self.contacts.pop(ended, None)
            if ended in self.looked_at:
                self.looked_at[contact.id] = self.looked_at[ended]

    @property
    def detections(self) -> list[Detection]:
        return list(self._detections.values())

    def status_of(self, contact_id: int) -> str:
        """As of the last `compare_with_baseline`."""
        change = self._changes.get(contact_id)
        return _STATUS_OF_CHANGE.get(change.change, UNKNOWN) if change else UNKNOWN

    @property
    def statuses(self) -> dict[int, str]:
        """By id, for the contacts that have been compared with the baseline."""
        return {contact_id: self.status_of(contact_id) for contact_id in self._changes}

    def compare_with_baseline(self) -> None:
        """The surveys are registered afresh each time, so a verdict may change as more shared rocks are seen."""
        placed = [contact for contact in self.contacts.values() if contact.lat is not None]
        if self._is_compared or not self._task.baselines or not placed:
            return
        self._is_compared = True
        detections = self.detections
        # As for a journal, the lowest score stands for the threshold. This dive's coverage would only show what is
        # missing, which does not steer the vehicle.
        threshold = min((seen.score for seen in detections), default=0.0)
        survey = Survey(threshold=threshold, contacts=placed, detections=detections, candidates=detections)
        changes = compare(survey, self._task.baselines).by_contact_id
        self._changes = {contact_id: replace(change, id=contact_id) for contact_id, change in changes.items()}

    def note_look(self, targets: Iterable[Target]) -> None:
        self.looked_at |= self._places_of(targets)

    def _places_of(self, targets: Iterable[Target]) -> dict[int, complex]:
        return {contact_id: self._task.area.plane.place(lat, lon) for contact_id, lat, lon in targets}

    def give_up(self, sighted: Sighted) -> None:
        """No safe leg passes this contact."""
        self._given_up[sighted.contact.id] = sighted.place

    def wanting_a_look(self, under_way: Sequence[Target] = ()) -> list[Sighted]:
        """The contacts in the area that are new or in doubt, and have had no look. The best come first."""
        if not self._task.settings.second_look:
            return []
        self.compare_with_baseline()
        settled = self.looked_at | self._given_up | self._places_of(under_way)
        settled_places = np.array(list(settled.values()), complex)
        wanting = []
        changes = list(self._changes.values()) if self._task.baselines else None
        wanted = {one.id: one for one in wanting_a_look(list(self.contacts.values()), self.detections, changes)}
        # A transit may happen to show a new contact from a second side. It still gets a look at the sonar's best range.
        wanted |= {change.id: change for change in changes or () if change.change == "new"}
        for contact in wanted.values():
            if contact.id in settled or contact.lat is None or contact.lon is None:
                continue
            status = self.status_of(contact.id)
            # A new aspect shows rocks that no lane reported, so among rocks each look would call for more. A contact
            # that only second looks have seen therefore gets none itself, unless it is suspect.
            is_suspect = (contact.made or 0) >= MIN_MADE and (status == NEW or not self._task.baselines)
            if self._seen_while_looking.issuperset(contact.detections) and not is_suspect:
                continue
            place = self._task.area.plane.place(contact.lat, contact.lon)
            error_m = contact.position_error_m or DRIFT_M
            is_in_area = shapely.dwithin(self._task.area.shape, shapely.Point(place.real, place.imag), error_m)
            if is_in_area and not (abs(settled_places - place) < SAME_OBJECT_M).any():
                wanting.append(Sighted(contact, place, error_m, self._headings_of(contact), status))
        return sorted(wanting, key=lambda sighted: (sighted.status != NEW, -sighted.contact.score))

    def _headings_of(self, contact: Contact) -> list[complex]:
        detections = (self._detections.get(number) for number in contact.detections)
        return [direction(seen.heading_deg) for seen in detections if seen and seen.heading_deg is not None]
