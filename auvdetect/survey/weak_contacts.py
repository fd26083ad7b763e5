"""Candidates under the threshold, brought in beside a survey's contacts without changing those."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from auvdetect.detect.fusion import fuse
from auvdetect.geometry import to_earth
from auvdetect.records import Contact, Detection
from auvdetect.survey.ids import Register

# Tighter than fusion's gate: a verdict on a contact labels its weak looks too, and a rock must not get a mine's label.
WEAK_LOOK_M = 1.5


def with_weak_contacts(contacts: Sequence[Contact], weak: Iterable[Detection]) -> list[Contact]:
    """`contacts` with their ids, positions and look counts as they are, and after them those of the `weak` candidates.

    A weak candidate at the place of a contact is only added to its `detections`. The others are fused under new ids.
    """
    contacts = list(contacts)
    placed_indices, points = [], []
    for index, contact in enumerate(contacts):
        if contact.lat is not None and contact.lon is not None:
            placed_indices.append(index)
            points.append(to_earth(contact.lat, contact.lon))
    tree = KDTree(np.reshape(points, (-1, 3)))

    unattached = []
    for candidate in sorted(weak, key=lambda candidate: -candidate.score):
        if candidate.lat is None or candidate.lon is None:
            unattached.append(candidate)
            continue
        distance_m, nearest = tree.query(to_earth(candidate.lat, candidate.lon))
        if distance_m <= WEAK_LOOK_M:
            index = placed_indices[nearest]
            contacts[index] = replace(contacts[index], detections=(*contacts[index].detections, candidate.id))
        else:
            unattached.append(candidate)
    return contacts + Register(contacts).assign_new(fuse(unattached))
