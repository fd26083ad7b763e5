"""One mission's records, as the daemon publishes them. Stated limits bound the memory, however long the dive."""

import math
import sys
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Any

from auvdetect.records import Contact, Coverage, Detection

# Past this many, the weakest contacts are let go. A detection takes about 8 kB with its picture, on the page and here.
MAX_DETECTIONS = 5_000
# Past this many, later records are left out, which can only understate the search. One takes about 2 kB.
MAX_COVERAGE = 60_000
_SHARE_KEPT = 0.9


@dataclass
class MissionRecords:
    """A record that comes twice, as one does that could not be stored at first, is held once.

    Attributes:
        lowest_threshold: The lowest that the daemon has stated. Infinite until it states one.
        contacts_let_go, coverage_left_out: How many were not kept, for the limits.
    """

    journal: str
    number: int
    name: str | None = None
    model: str = ""
    lowest_threshold: float = math.inf
    detections: dict[int, Detection] = field(default_factory=dict)
    contacts: dict[int, Contact] = field(default_factory=dict)
    coverage: dict[Hashable, Coverage] = field(default_factory=dict)
    contacts_let_go: int = 0
    coverage_left_out: int = 0

    def add(self, body: dict[str, Any]) -> bool:
        """Takes any event of this mission, and gives whether it brought anything new."""
        match body["type"]:
            case "detection":
                self.detections[body["id"]] = Detection.from_dict(body)
            case "contact":
                self._add_contact(Contact.from_dict(body))
            case "coverage":
                self._add_coverage(Coverage.from_dict(body | {"stream": sys.intern(body["stream"])}))
            case _:
                return self._take_settings(body)
        return True

    def copy(self) -> "MissionRecords":
        """One that later events leave as it is. Its contacts list only detections that are held."""
        contacts = {}
        for contact in self.contacts.values():
            if held := tuple(number for number in contact.detections if number in self.detections):
                contacts[contact.id] = contact if held == contact.detections else replace(contact, detections=held)
        return replace(self, detections=dict(self.detections), contacts=contacts, coverage=dict(self.coverage))

    def _take_settings(self, health: dict[str, Any]) -> bool:
        before = self.name, self.model, self.lowest_threshold
        self.name, self.model = health.get("mission_name"), health.get("model") or ""
        if (threshold := health.get("threshold")) is not None and math.isfinite(threshold):
            self.lowest_threshold = min(self.lowest_threshold, threshold)
        return before != (self.name, self.model, self.lowest_threshold)

    def _add_contact(self, contact: Contact) -> None:
        self.contacts[contact.id] = contact
        for ended in contact.replaces:
            self.contacts.pop(ended, None)
        if len(self.detections) > MAX_DETECTIONS:
            self._let_weakest_go()

    def _let_weakest_go(self) -> None:
        for contact in sorted(self.contacts.values(), key=lambda contact: contact.score):
            if len(self.detections) <= _SHARE_KEPT * MAX_DETECTIONS:
                return
            del self.contacts[contact.id]
            self.contacts_let_go += 1
            for number in contact.detections:
                self.detections.pop(number, None)

    def _add_coverage(self, record: Coverage) -> None:
        key = record.stream, record.side, record.first_ping, record.near_m, record.reason
        if len(self.coverage) < MAX_COVERAGE or key in self.coverage:
            self.coverage[key] = record
        else:
            self.coverage_left_out += 1
