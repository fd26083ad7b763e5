"""Contacts on both sides of the threshold."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from auvdetect.detect.fusion import fuse
from auvdetect.geometry import to_earth
from auvdetect.records import Contact, Detection

# Tighter than fusion's gate: a verdict on a contact labels its weak looks too, and a rock must not get a mine's label.
WEAK_LOOK_M = 1.5


def contacts_around(detections: Sequence[Detection], threshold: float) -> list[Contact]:
    """Those above `threshold` keep the ids, positions and look counts that `detect --contacts` gives them.

    A weaker detection of such a contact is added to its `detections`; the others make contacts with later ids.
    """
    strong = fuse(seen for seen in detections if seen.score >= threshold)
    placed = {i: to_earth(c.lat, c.lon) for i, c in enumerate(strong) if c.lat is not None and c.lon is not None}
    indices, tree = list(placed), KDTree(np.reshape(list(placed.values()), (-1, 3)))
    alone = []
    for seen in sorted((seen for seen in detections if seen.score < threshold), key=lambda seen: -seen.score):
        if seen.lat is not None and seen.lon is not None:
            apart_m, nearest = tree.query(to_earth(seen.lat, seen.lon))
            if apart_m <= WEAK_LOOK_M:
                contact = strong[indices[nearest]]
                strong[indices[nearest]] = replace(contact, detections=(*contact.detections, seen.id))
                continue
        alone.append(seen)
    return strong + fuse_after(strong, alone)


def fuse_after(contacts: Sequence[Contact], detections: Sequence[Detection]) -> list[Contact]:
    """The contacts of `detections`, under ids that `contacts` never used."""
    last_id = max((number for contact in contacts for number in (contact.id, *contact.replaces)), default=0)
    return [replace(contact, id=last_id + contact.id, replaces=()) for contact in fuse(detections)]
