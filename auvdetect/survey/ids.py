"""Contact ids ashore. Every id that fusion did not give is given here, so that it stays with its object."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import fields, replace
from typing import TypeVar

from auvdetect.geometry import DRIFT_M, distance_m
from auvdetect.records import Contact

# Another model or file name gives the same detection a new id, and moves it by up to this much in time and place.
SAME_DETECTION_S = 0.5
SAME_DETECTION_M = 1.0

AnyContact = TypeVar("AnyContact", bound=Contact)


class Register:
    """The contacts whose ids are already out: exported, published by a vehicle, or listed in a baseline.

    A contact is recognised only by a detection that it shares with an entry, since nearness alone could hand an id to
    a neighbour. A contact that is not recognised gets an id that was never used. `id_file` stores a register.
    """

    def __init__(self, entries: Iterable[Contact] = ()) -> None:
        self._entries: dict[int, Contact] = {}
        self._last_id = 0
        self._id_by_detection: dict[int, int] = {}
        self._ids_by_second: dict[float, set[int]] = defaultdict(set)
        for entry in entries:
            self._index(entry)

    @property
    def last_id(self) -> int:
        """The highest id that has been used or reserved."""
        return self._last_id

    def entries(self) -> list[Contact]:
        """All the registered contacts, by id."""
        return [self._entries[contact_id] for contact_id in sorted(self._entries)]

    def reserve(self, last_id: int) -> None:
        """Never give a new contact an id up to `last_id`."""
        self._last_id = max(self._last_id, last_id)

    def ids_of(self, contact: Contact) -> set[int]:
        """The registered ids of this object: none if it is new, and several if contacts have merged into it."""
        # A list that has lost its detections and times still has the id and the place.
        entry = self._entries.get(contact.id)
        if not contact.detections and entry is not None and _distance_m(contact, entry) <= SAME_DETECTION_M:
            return {contact.id}

        by_detection = {self._id_by_detection[key] for key in contact.detections if key in self._id_by_detection}
        if by_detection:
            return by_detection

        near_in_time: set[int] = set()
        for time in _first_and_last_time(contact):
            for second in (time // 1 - 1, time // 1, time // 1 + 1):
                near_in_time.update(self._ids_by_second.get(second, ()))
        return {known for known in near_in_time if _share_a_detection(contact, self._entries[known])}

    def assign(self, contacts: Sequence[AnyContact]) -> list[AnyContact]:
        """Enter a survey's contacts, and return them in the same order under their registered ids.

        Where a contact has split, the stronger part keeps the id. A new contact keeps the id that it came with, if
        that is above all that the register has used.
        """
        last_used = self._last_id
        taken: set[int] = set()
        ids_by_index: dict[int, list[int]] = {}

        strongest_first = sorted(range(len(contacts)), key=lambda index: -contacts[index].score)
        for index in strongest_first:
            ids_by_index[index] = sorted(self.ids_of(contacts[index]) - taken)
            taken.update(ids_by_index[index])

        for index, contact in enumerate(contacts):
            if not ids_by_index[index] and contact.id > last_used and contact.id not in taken:
                ids_by_index[index] = [contact.id, *(ended for ended in contact.replaces if ended > last_used)]
                taken.update(ids_by_index[index])

        self.reserve(max(taken, default=0))
        return [self._enter(contact, ids_by_index[index]) for index, contact in enumerate(contacts)]

    def assign_in_order(self, contacts: Iterable[AnyContact], beside: Iterable[Contact] = ()) -> list[AnyContact]:
        """Enter contacts one by one, each under its registered id if that is still free, or else under a new id.

        The ids that they came with are ignored. They will be listed with `beside`, and so get none of its ids.
        """
        taken = {contact_id for contact in beside for contact_id in (contact.id, *contact.replaces)}
        assigned = []
        for contact in contacts:
            entered = self._enter(contact, sorted(self.ids_of(contact) - taken))
            taken.update((entered.id, *entered.replaces))
            assigned.append(entered)
        return assigned

    def assign_new(self, contacts: Iterable[AnyContact]) -> list[AnyContact]:
        """Enter freshly fused contacts, whose ids count from 1, as new objects: their ids count on from `last_id`."""
        last_used = self._last_id
        return [self._enter(contact, [last_used + contact.id]) for contact in contacts]

    def assign_matched(
        self, contact: AnyContact, matched_ids: Iterable[int], taken: set[int], own_id_is_free: bool
    ) -> AnyContact:
        """Enter a contact that a comparison has matched with the entries `matched_ids`.

        It gets the lowest of them that is not in `taken`. Failing that, it keeps its own id if `own_id_is_free`, or
        else gets a new one. The ids that it uses up are added to `taken`.
        """
        ids = sorted(set(matched_ids) - taken)
        if not ids and own_id_is_free:
            ids = [contact.id]
        entered = self._enter(contact, ids)
        taken.update((entered.id, *entered.replaces))
        return entered

    def _enter(self, contact: AnyContact, ids: Sequence[int]) -> AnyContact:
        """Record a contact under the first of `ids`, which replaces the others. With no `ids` it gets a new one."""
        contact_id, *ended = ids or [self._last_id + 1]
        contact = replace(contact, id=contact_id, replaces=tuple(ended))
        entry = Contact(**{field.name: getattr(contact, field.name) for field in fields(Contact)})
        earlier = self._entries.get(contact_id)
        if earlier is not None:
            detections = tuple(dict.fromkeys(earlier.detections + entry.detections))
            entry = replace(entry, detections=detections, replaces=tuple(sorted({*earlier.replaces, *ended})))
        self._index(entry)
        return contact

    def _index(self, entry: Contact) -> None:
        self._entries[entry.id] = entry
        self.reserve(max([entry.id, *entry.replaces]))
        for detection_id in entry.detections:
            # The later id wins: after a split, it is the one whose contact holds this detection.
            self._id_by_detection[detection_id] = max(entry.id, self._id_by_detection.get(detection_id, 0))
        for time in _first_and_last_time(entry):
            self._ids_by_second[time // 1].add(entry.id)


def _first_and_last_time(contact: Contact) -> set[float]:
    return {time for time in (contact.first_time, contact.last_time) if time is not None}


def _distance_m(a: Contact, b: Contact) -> float:
    """Infinite if either has no position."""
    if a.lat is None or a.lon is None or b.lat is None or b.lon is None:
        return math.inf
    return distance_m(a.lat, a.lon, b.lat, b.lon)


def _share_a_detection(a: Contact, b: Contact) -> bool:
    """Whether both were detected at the same moment and place, whatever ids their detections have."""
    gaps_s = [abs(one - other) for one in _first_and_last_time(a) for other in _first_and_last_time(b)]
    if min(gaps_s, default=math.inf) > SAME_DETECTION_S:
        return False
    if a.looks == b.looks == 1:
        return _distance_m(a, b) <= SAME_DETECTION_M
    # Further looks move a contact within the navigation's error.
    return _distance_m(a, b) <= DRIFT_M
