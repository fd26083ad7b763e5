"""Contacts on both sides of the threshold."""

from collections.abc import Sequence
from dataclasses import replace

from auvdetect.detect.fusion import Fuser
from auvdetect.records import Contact, Detection


def contacts_around(detections: Sequence[Detection], threshold: float) -> list[Contact]:
    """Those above `threshold` keep the ids, positions and look counts that `detect --contacts` gives them.

    A weaker detection of such a contact is added to its `detections`; the others make contacts with later ids.
    """
    fuser = Fuser()
    for detection in detections:
        if detection.score >= threshold:
            fuser.add(detection)
    strong = {contact.id: contact for contact in fuser.contacts()}
    weak = {detection.id: detection for detection in detections if detection.score < threshold}
    for detection in sorted(weak.values(), key=lambda detection: -detection.score):
        fuser.add(detection)
    contacts = dict(strong)
    for contact in fuser.contacts():
        if known := strong.get(contact.id):
            extra = tuple(number for number in contact.detections if number in weak)
            contact = replace(known, detections=known.detections + extra)
        contacts[contact.id] = contact
    return list(contacts.values())
