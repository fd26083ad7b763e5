"""Contacts in the order in which to look at them, from every pass that had the chance to see each."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

from auvdetect.detect.coverage.chances import Searched
from auvdetect.detect.fusion import PASS_PINGS
from auvdetect.records import Contact, Coverage, Detection

# A pass that searched the place and reported nothing counts as a score this far under the threshold.
MISS_MARGIN = 0.1


def ranked(
    contacts: Iterable[Contact], detections: Iterable[Detection], coverage: Iterable[Coverage], threshold: float | None
) -> list[Contact]:
    """The contacts in the same order, with `chances` and `rank`. Those under the threshold rank after all others.

    A `threshold` that is unknown or infinite is taken to be the lowest score.
    """
    by_id, searched = {seen.id: seen for seen in detections}, Searched(coverage)
    if threshold is None or not math.isfinite(threshold):
        threshold = min((seen.score for seen in by_id.values()), default=0.0)
    counted, merits = [], []
    for contact in contacts:
        strong = contact.score >= threshold
        # A report lists weak detections with a contact too. They are no looks, so their passes are misses.
        own = [by_id[n] for n in contact.detections if n in by_id and (by_id[n].score >= threshold or not strong)]
        missed = searched.misses(contact, [(seen.stream, seen.ping) for seen in own])
        counted.append(replace(contact, chances=None if missed is None else contact.looks + len(missed)))
        scores = _look_scores(own)[: contact.looks] or [contact.score]
        merits.append(
            (strong, _merit([score - threshold for score in scores], missed or ()) if strong else contact.score)
        )
    order = sorted(range(len(counted)), key=lambda i: (merits[i], -counted[i].id), reverse=True)
    for rank, index in enumerate(order, 1):
        counted[index] = replace(counted[index], rank=rank)
    return counted


def _look_scores(detections: Sequence[Detection]) -> list[float]:
    """The best score of each pass, best first."""
    looks: list[Detection] = []
    for seen in sorted(detections, key=lambda seen: -seen.score):
        if not any(seen.stream == look.stream and abs(seen.ping - look.ping) <= PASS_PINGS for look in looks):
            looks.append(seen)
    return [look.score for look in looks]


def _merit(margins: Sequence[float], missed: Sequence[Coverage]) -> float:
    """The mean margin over the threshold, on all chances and one more at 0, so that one lucky look proves little.

    A miss counts as far as its pass was likely to find a mine.
    """
    misses = sum(1.0 if record.pd is None else record.pd for record in missed)
    return (sum(margins) - MISS_MARGIN * misses) / (len(margins) + misses + 1)
