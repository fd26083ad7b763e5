"""Contacts in the order in which to look at them, from every pass that had the chance to see each."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

from auvdetect.detect.coverage.chances import Searched
from auvdetect.detect.fusion import PASS_PINGS
from auvdetect.records import Contact, Coverage, Detection

# A mine shows its shape from some aspects only, so its best look says more than the mean of them all.
BEST_SHARE = 0.7
# Small, as drift makes false misses: a pass that saw the object a few metres off gives another contact.
MISS_COST = 0.08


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
        merits.append((strong, _merit(scores, missed or ()) if strong else contact.score))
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


def _merit(scores: Sequence[float], missed: Sequence[Coverage]) -> float:
    """A miss counts as far as its pass was likely to find a mine."""
    misses = sum(1.0 if record.pd is None else record.pd for record in missed)
    return BEST_SHARE * max(scores) + (1 - BEST_SHARE) * sum(scores) / len(scores) - MISS_COST * misses
