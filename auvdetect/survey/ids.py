"""The register of exported contacts, through which an id stays with its object from one export to the next."""

import math
import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import fields, replace
from typing import TypeVar

from auvdetect.errors import InputError
from auvdetect.files import PathLike, check_writable
from auvdetect.formats.gis.exports import export
from auvdetect.formats.gis.lists import read_list
from auvdetect.geometry import DRIFT_M, distance_m
from auvdetect.records import Contact

# Another model or file name gives the same sighting a new id, and moves it a little in time and place.
SAME_S = 0.5
SAME_M = 1.0

C = TypeVar("C", bound=Contact)


class Register:
    """Every contact that was exported through it. The file is a contact list in JSON Lines, made if it is not there.

    An object is known again only by a sighting that it shares with its entry, as nearness alone could hand its id to
    a neighbour. Whatever is not known gets an id that was never used.
    """

    def __init__(self, path: PathLike | None = None) -> None:
        self._path, self._entries, self._last_id = path, dict[int, Contact](), 0
        self._by_detection: dict[int, int] = {}
        self._by_second: dict[float, set[int]] = defaultdict(set)
        if path is None:
            return
        if not os.fspath(path).lower().endswith(".jsonl"):
            raise InputError(f"{path}: the register of ids is JSON Lines; give it a name that ends in .jsonl")
        check_writable(path)
        if os.path.exists(path):
            listed = read_list(path, missing=True)
            ids = [contact.id for contact in listed.contacts]
            if listed.detections or listed.coverage or 0 in ids or len(set(ids)) < len(ids):
                raise InputError(f"{path}: not a register of ids: it must hold contacts, each with an id of its own")
            self._last_id = listed.last_id
            for contact in listed.contacts:
                self._enter(contact)

    @property
    def last_id(self) -> int:
        return self._last_id

    def reserve(self, last_id: int) -> None:
        """Ids up to this one have been exported elsewhere."""
        self._last_id = max(self._last_id, last_id)

    def named(self, contacts: Sequence[C]) -> list[C]:
        """The contacts under their registered ids, or new ones. Each is entered.

        One that is not known keeps its own id if that is above all that the register has used.
        """
        used, taken, names = self._last_id, set[int](), dict[int, list[int]]()
        # Where a contact has split, its id goes to the stronger part.
        for index in sorted(range(len(contacts)), key=lambda index: -contacts[index].score):
            if ids := sorted(self.ids_of(contacts[index]) - taken):
                names[index] = ids
                taken.update(ids)
        for index, contact in enumerate(contacts):
            if index not in names and contact.id > used and contact.id not in taken:
                names[index] = [contact.id, *(number for number in contact.replaces if number > used)]
                taken.update(names[index])
        self.reserve(max(taken, default=0))
        return [self.enter(contact, names.get(index, ())) for index, contact in enumerate(contacts)]

    def ids_of(self, contact: Contact) -> set[int]:
        ids = {self._by_detection[number] for number in contact.detections if number in self._by_detection}
        seconds = {time // 1 + shift for time in _times(contact) for shift in (-1, 0, 1)}
        near = {number for second in seconds for number in self._by_second.get(second, ())}
        # A list that has lost its detections and times still has the id and the place.
        if not contact.detections and (entry := self._entries.get(contact.id)) and _apart_m(contact, entry) <= SAME_M:
            return {contact.id}
        return ids or {number for number in near if _same_sighting(contact, self._entries[number])}

    def enter(self, contact: C, ids: Sequence[int] = ()) -> C:
        """Record a contact under the first of `ids`, which replaces the others, or else under a new id."""
        number, *ended = ids or [self._last_id + 1]
        contact = replace(contact, id=number, replaces=tuple(ended))
        entry = Contact(**{item.name: getattr(contact, item.name) for item in fields(Contact)})
        if known := self._entries.get(number):
            detections = tuple(dict.fromkeys(known.detections + entry.detections))
            entry = replace(entry, detections=detections, replaces=tuple(sorted({*known.replaces, *ended})))
        self._enter(entry)
        return contact

    def save(self) -> None:
        """Call this before the export itself, so that no id can be out without being registered."""
        if self._path is not None:
            export((self._entries[number] for number in sorted(self._entries)), Contact, "jsonl", self._path)

    def _enter(self, entry: Contact) -> None:
        self._entries[entry.id] = entry
        self.reserve(max([entry.id, *entry.replaces]))
        for number in entry.detections:
            # The later id wins: after a split, it is the one whose contact holds this detection.
            self._by_detection[number] = max(entry.id, self._by_detection.get(number, 0))
        for time in _times(entry):
            self._by_second[time // 1].add(entry.id)


def _times(contact: Contact) -> Iterable[float]:
    return {time for time in (contact.first_time, contact.last_time) if time is not None}


def _apart_m(a: Contact, b: Contact) -> float:
    if a.lat is None or a.lon is None or b.lat is None or b.lon is None:
        return math.inf
    return distance_m(a.lat, a.lon, b.lat, b.lon)


def _same_sighting(a: Contact, b: Contact) -> bool:
    same_moment = any(abs(one - other) <= SAME_S for one in _times(a) for other in _times(b))
    # More looks move a contact within the navigation's error.
    return same_moment and _apart_m(a, b) <= (SAME_M if a.looks == b.looks == 1 else DRIFT_M)
