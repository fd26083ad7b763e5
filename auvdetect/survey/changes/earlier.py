"""What a baseline holds from before the survey. Its folder, journal or list may hold the survey itself, or later dives.

Either would have a new mine in it, which would then seem to have been there all along.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from auvdetect.detect.repeats import SAME_S
from auvdetect.geometry import distance_m
from auvdetect.records import Array, Contact, Detection
from auvdetect.survey.survey import Survey

# Two searches of the same pings find an echo this alike, though a file was converted or given better navigation.
SAME_PINGS = 2
SAME_SAMPLES = 1
SAME_SCORE = 0.1
# A listed contact may have been rounded by this much.
LISTED_SCORE = 0.001
LISTED_M = 0.02

# By stream, the first ping that is to be left out. All that follow it are left out too.
Cuts = dict[str, float]


def earlier_parts(survey: Survey, baselines: Sequence[Survey]) -> tuple[list[Survey], list[str]]:
    """The baselines without what the survey itself recorded, or what came after it; and a note of each thing left out.

    A baseline of which nothing remains is left out whole. If nothing is older than the survey, then later dives are
    kept, as either a clock was wrong or the user wants the comparison backward.
    """
    notes, others = [], []
    for baseline in baselines:
        other = _without_survey(baseline, survey)
        if other is not baseline:
            notes.append(f"{baseline.name} holds the survey itself, which was left out of the baseline")
        if other is baseline or _holds_anything(other):
            others.append(other)

    end_time = max(_times(survey), default=math.inf)
    earlier = [_without_later(baseline, end_time) for baseline in others]
    later_names = ", ".join(whole.name for whole, part in zip(others, earlier, strict=True) if part is not whole)
    if not later_names:
        return others, notes
    earlier = [part for part in earlier if _holds_anything(part)]
    if not earlier:
        return others, [*notes, f"{later_names} is dated after the survey, so a mine laid before both is not new"]
    return earlier, [*notes, f"{later_names} holds dives from after the survey, which were left out of the baseline"]


def _holds_anything(survey: Survey) -> bool:
    return bool(survey.contacts or survey.candidates or any(record.searched for record in survey.coverage))


def _times(survey: Survey) -> list[float]:
    return [seen.time for seen in survey.candidates if seen.time is not None]


def _by_stream(detections: Iterable[Detection]) -> dict[str, list[Detection]]:
    streams = defaultdict(list)
    for seen in detections:
        streams[seen.stream].append(seen)
    return streams


def _without_later(baseline: Survey, end_time: float) -> Survey:
    """`baseline` itself, if none of its streams or listed contacts begins after `end_time`."""
    if not baseline.candidates:
        kept = [contact for contact in baseline.contacts if (contact.first_time or -math.inf) <= end_time]
        if len(kept) == len(baseline.contacts):
            return baseline
        # Coverage has no times, so that of the later dives cannot be told from the rest.
        return replace(baseline, contacts=kept, coverage=baseline.coverage if kept else [])
    cuts: Cuts = {}
    for stream, detections in _by_stream(baseline.candidates).items():
        if all(seen.time is not None and seen.time > end_time for seen in detections):
            cuts[stream] = 0
    return _cut(baseline, cuts)


def _without_survey(baseline: Survey, survey: Survey) -> Survey:
    """`baseline` itself, if it holds nothing of `survey`."""
    if not baseline.candidates:
        return _without_listed(baseline, survey)
    cuts: Cuts = {}
    baseline_streams = _by_stream(baseline.candidates)
    for stream, own in _by_stream(survey.candidates).items():
        for other_stream, others in baseline_streams.items():
            offset = _ping_offset(own, others)
            if offset is None and _is_redated_copy(own, others, max(survey.threshold, baseline.threshold)):
                offset = 0
            if offset is not None:
                # A daemon's stream may run on from one mission to the next, so only its later part is the survey.
                starts = [record.first_ping for record in survey.coverage if record.stream == stream]
                first_ping = min(*starts, *(seen.ping for seen in own), math.inf) + offset - SAME_PINGS
                cuts[other_stream] = min(first_ping, cuts.get(other_stream, math.inf))
    return _cut(baseline, cuts)


def _ping_offset(own: Sequence[Detection], others: Sequence[Detection]) -> int | None:
    """If two streams hold the same pings at the same times: what to add to a ping's number in `own`. Else None."""
    own, others = _during(own, others), _during(others, own)
    if not own or not others:
        return None
    twins = _twins(own, others, "time", SAME_S)
    offsets = [others[twin].ping - seen.ping for seen, twin in zip(own, twins.tolist(), strict=True) if twin >= 0]
    # One side may have kept its weak candidates, and the other not.
    if 2 * len(offsets) <= min(len(own), len(others)):
        return None
    return round(float(np.median(offsets)))


def _during(detections: Sequence[Detection], others: Sequence[Detection]) -> list[Detection]:
    """Those that were made between the first and the last of the `others`."""
    times = [seen.time for seen in others if seen.time is not None]
    start, end = min(times, default=math.inf) - SAME_S, max(times, default=-math.inf) + SAME_S
    return [seen for seen in detections if seen.time is not None and start <= seen.time <= end]


def _is_redated_copy(own: Sequence[Detection], others: Sequence[Detection], threshold: float) -> bool:
    """Whether each stream has every strong detection of the other at the same ping, whatever their clocks say."""
    own_strong, others_strong = ([seen for seen in stream if seen.score >= threshold] for stream in (own, others))
    if not own_strong or not others_strong or abs(own_strong[0].ping - others_strong[0].ping) > SAME_PINGS:
        return False
    twins = [*_twins(own_strong, others, "ping", SAME_PINGS), *_twins(others_strong, own, "ping", SAME_PINGS)]
    return bool(min(twins) >= 0)


def _twins(own: Sequence[Detection], others: Sequence[Detection], along: str, tolerance: float) -> Array:
    """(N,) for each of `own`, the index in `others` of the same echo, or -1. `along` is "time" or "ping"."""
    # The scores of two models cannot be compared.
    score_scale = 1 / SAME_SCORE if own[0].model == others[0].model else 0.0

    def points(detections: Sequence[Detection]) -> Array:
        rows = [(getattr(seen, along), seen.sample, seen.side == "port", seen.score) for seen in detections]
        return np.nan_to_num(np.array(rows, float)) * (1 / tolerance, 1 / SAME_SAMPLES, 2, score_scale)

    # In these units, twins differ by at most 1 on every axis.
    apart, nearest = KDTree(points(others)).query(points(own), p=math.inf)
    return np.where(apart <= 1, nearest, -1)


def _cut(baseline: Survey, cuts: Cuts) -> Survey:
    if not cuts:
        return baseline

    def is_kept(stream: str, ping: int) -> bool:
        return ping < cuts.get(stream, math.inf)

    candidates = [seen for seen in baseline.candidates if is_kept(seen.stream, seen.ping)]
    kept_ids = {seen.id for seen in candidates}
    return replace(
        baseline,
        contacts=[contact for contact in baseline.contacts if not kept_ids.isdisjoint(contact.detections)],
        detections=[seen for seen in baseline.detections if seen.id in kept_ids],
        candidates=candidates,
        coverage=[record for record in baseline.coverage if is_kept(record.stream, record.first_ping)],
    )


def _without_listed(baseline: Survey, survey: Survey) -> Survey:
    """`_without_survey` for a list of contacts. One that an earlier dive saw too is kept."""
    own_times = np.sort(_times(survey))
    own_scores = np.array([seen.score for seen in sorted(survey.candidates, key=lambda seen: seen.time or 0.0)])
    own_scores = own_scores[len(own_scores) - len(own_times) :]
    placed = [contact for contact in survey.contacts if contact.lat is not None]
    own_lats = np.array([contact.lat for contact in placed], float)

    def is_own(listed: Contact) -> bool:
        if listed.first_time is not None:
            start = np.searchsorted(own_times, listed.first_time - SAME_S)
            if start == len(own_times) or own_times[start] > listed.first_time + SAME_S:
                return False
            stop = np.searchsorted(own_times, (listed.last_time or listed.first_time) + SAME_S)
            if (abs(own_scores[start:stop] - listed.score) <= LISTED_SCORE).any():
                return True
        if listed.lat is None or listed.lon is None:
            return False
        level = [placed[index] for index in np.flatnonzero(abs(own_lats - listed.lat) < 1e-6)]
        return any(distance_m(listed.lat, listed.lon, own.lat or 0.0, own.lon or 0.0) <= LISTED_M for own in level)

    kept = [contact for contact in baseline.contacts if not is_own(contact)]
    if len(kept) == len(baseline.contacts):
        return baseline
    own_bands = {(record.stream, record.side, record.first_ping, record.near_m) for record in survey.coverage}
    coverage = [one for one in baseline.coverage if (one.stream, one.side, one.first_ping, one.near_m) not in own_bands]
    return replace(baseline, contacts=kept, coverage=coverage if kept else [])
