"""Contacts in the order in which to look at them, from every pass that had the chance to see each."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

from auvdetect.detect.coverage.chances import missed_passes
from auvdetect.detect.coverage.index import PlaceIndex
from auvdetect.detect.fusion import made_log_odds
from auvdetect.detect.passes import Visit, same_pass
from auvdetect.records import Contact, Coverage, Detection

# A mine shows its shape from some aspects only, so its best look says more than the mean of them all.
BEST_LOOK_WEIGHT = 0.7
# What a miss takes off the score. It is small, as drift makes false misses: a pass that saw the object a few metres
# off gives another contact.
MISS_COST = 0.08
# What each unit of log odds that the object is made, and no rock, adds to the score.
MADE_WEIGHT = 0.4


def ranked(
    contacts: Iterable[Contact], detections: Iterable[Detection], coverage: Iterable[Coverage], threshold: float | None
) -> list[Contact]:
    """The contacts in the same order, with `chances` and `rank`. Those under the threshold rank after all others.

    A `threshold` that is unknown or infinite is taken to be the lowest score.
    """
    by_id = {detection.id: detection for detection in detections}
    searched = PlaceIndex(coverage)
    if threshold is None or not math.isfinite(threshold):
        threshold = min((detection.score for detection in by_id.values()), default=0.0)

    counted = []
    sort_keys = []
    for contact in contacts:
        is_reported = contact.score >= threshold
        own = [by_id[number] for number in contact.detections if number in by_id]
        if is_reported:
            # A report lists weak detections with a contact too. They are not looks, so their passes are misses.
            own = [detection for detection in own if detection.score >= threshold]
        missed = missed_passes(searched, contact, [Visit.of_detection(detection) for detection in own])
        chances = None if missed is None else contact.looks + len(missed)
        counted.append(replace(contact, chances=chances))
        merit = _merit(contact, own, missed or []) if is_reported else contact.score
        # Of two equal contacts, the older one comes first.
        sort_keys.append((is_reported, merit, -contact.id))

    best_first = sorted(range(len(counted)), key=sort_keys.__getitem__, reverse=True)
    for rank, index in enumerate(best_first, 1):
        counted[index] = replace(counted[index], rank=rank)
    return counted


def _merit(contact: Contact, detections: Sequence[Detection], missed: Sequence[Coverage]) -> float:
    """A blend of the best and the mean score of the looks, less a cost for each miss and for looking like a rock."""
    scores = _look_scores(detections)[: contact.looks]
    if not scores:
        scores = [contact.score]
    # A miss counts as far as its pass was likely to find a mine.
    misses = sum(1.0 if record.pd is None else record.pd for record in missed)
    blend = BEST_LOOK_WEIGHT * max(scores) + (1 - BEST_LOOK_WEIGHT) * sum(scores) / len(scores)
    log_odds = 0.0 if contact.made is None else made_log_odds(contact.made)
    return blend - MISS_COST * misses + MADE_WEIGHT * log_odds


def _look_scores(detections: Sequence[Detection]) -> list[float]:
    """The best score of each pass, best first."""
    best_of_pass: dict[Visit, float] = {}
    for detection in sorted(detections, key=lambda detection: -detection.score):
        visit = Visit.of_detection(detection)
        if not any(same_pass(visit, better) for better in best_of_pass):
            best_of_pass[visit] = detection.score
    return list(best_of_pass.values())
