"""Recognises a journal's dive in a log that was resampled, and so shares none of its marks of speckle.

Only one vehicle can be at one place at one time. So this needs the two to share their clock and their navigation.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from auvdetect.detect.repeats import Twins
from auvdetect.records import Array, Coverage
from auvdetect.survey.clearance.bands import Bands
from auvdetect.survey.clearance.regions import plane_at
from auvdetect.survey.dates import Stamp

# A place is read from the outlines of the coverage, which cut the corners of the track by up to this much.
SAME_PLACE_M = 5.0
# Pings are taken to be evenly timed between two stamps that are no farther apart than this.
MAX_STAMP_GAP_S = 120.0
MIN_MEETINGS = 2


def twins_by_time_and_place(
    log_stamps: Mapping[str, Sequence[Stamp]],
    journal_stamps: Mapping[str, Sequence[Stamp]],
    coverage: Iterable[Coverage],
) -> Twins:
    """The streams of logs and of journals that were at one place for most of the time that both were searching."""
    searched = defaultdict(list)
    for record in coverage:
        if record.searched and record.outline:
            searched[record.stream].append(record)

    twins: Twins = {}
    for log, stamps in log_stamps.items():
        for stream, other_stamps in journal_stamps.items():
            if stream == log or not (stamps and other_stamps and searched[log] and searched[stream]):
                continue
            pings = _pings_of_the_same_moments(stamps, other_stamps)
            if len(pings) < MIN_MEETINGS:
                continue
            apart_m = _distances_m(searched[log], searched[stream], pings)
            is_meeting = apart_m <= SAME_PLACE_M
            if is_meeting.sum() >= max(MIN_MEETINGS, np.isfinite(apart_m).sum() / 2):
                twins[log, stream] = [(ping, other_ping) for ping, other_ping in pings[is_meeting].tolist()]
    return twins


def _pings_of_the_same_moments(stamps: Sequence[Stamp], other_stamps: Sequence[Stamp]) -> Array:
    """(N, 2) int: for those of `stamps` that fall among the others, the ping's number in each stream."""
    pings, times = np.array(stamps, float).T
    other_pings, other_times = np.array(sorted(other_stamps, key=lambda stamp: stamp[1]), float).T
    bounds = np.concatenate([[-np.inf], other_times, [np.inf]])
    after = np.searchsorted(bounds, times).clip(1, len(bounds) - 1)
    with np.errstate(invalid="ignore"):
        is_among = bounds[after] - bounds[after - 1] <= MAX_STAMP_GAP_S
    return np.column_stack([pings, np.interp(times, other_times, other_pings)])[is_among].round().astype(int)


def _distances_m(records: Sequence[Coverage], other_records: Sequence[Coverage], pings: Array) -> Array:
    """(N,) between the vehicles of two streams at (N, 2) pings. NaN where either searched nothing."""
    plane = plane_at(records[0])
    places = []
    for own, own_pings in zip((records, other_records), pings.T, strict=True):
        own = sorted(own, key=lambda record: record.first_ping)
        bands = Bands.of(own, plane)
        index = (np.searchsorted([record.first_ping for record in own], own_pings, "right") - 1).clip(min=0)
        first_ping, count, near_m = np.array([(one.first_ping, one.pings, one.near_m) for one in own], float)[index].T
        share = (own_pings - first_ping) / count
        nadir = bands.near[index] - near_m * np.exp(1j * np.angle(bands.out[index]))
        places.append(np.where((share >= 0) & (share <= 1), nadir + (share - 0.5) * bands.along[index], np.nan))
    return np.abs(places[0] - places[1])
