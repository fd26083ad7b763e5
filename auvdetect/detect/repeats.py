"""Records that a second copy of a recording gave, such as a dive replayed to the daemon under a new stream name."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

from auvdetect.geometry import Point, to_earth
from auvdetect.records import Coverage, Detection

# Formats round times and positions differently, which moves a detection by a ping and a few centimetres.
SAME_S = 1.0
SAME_M = 0.5
# Pings with these reasons were never looked at, so a second copy of them is the first search.
_NEVER_LOOKED_AT = ("lost pings", "overload", "crash", "detector fault")

# `offsets[a][b]` exists if streams a and b are one recording. Added to a ping's number in a, it gives that in b.
_PingOffsets = dict[str, dict[str, int]]
_Run = tuple[int, int]  # the first ping, and the one after the last


class Observation(NamedTuple):
    """When and where a detection was made. `point` is in earth-centred metres."""

    stream: str
    side: str
    ping: int
    sample: int
    score: float
    time: float | None
    point: Point | None

    @classmethod
    def of(cls, detection: Detection) -> "Observation":
        """A time or a position that is not finite counts as unknown."""
        point = None
        if detection.lat is not None and detection.lon is not None and math.isfinite(detection.lat + detection.lon):
            point = to_earth(detection.lat, detection.lon)
        time = detection.time if detection.time is not None and math.isfinite(detection.time) else None
        return cls(detection.stream, detection.side, detection.ping, detection.sample, detection.score, time, point)

    @property
    def content(self) -> Hashable:
        """All but the stream's name, which is what an exact copy shares."""
        return self.side, self.ping, self.sample, self.score, self.time, self.point

    def repeats(self, other: "Observation") -> bool:
        """Whether another stream saw the same spot at the same moment, which only a copy can do.

        Without both a time and a position, all that is known must be equal.
        """
        if self.stream == other.stream or self.side != other.side:
            return False
        if self.time is None or other.time is None or self.point is None or other.point is None:
            return self.content == other.content
        return abs(self.time - other.time) <= SAME_S and math.dist(self.point, other.point) <= SAME_M


def without_repeats(
    detections: Iterable[Detection], coverage: Sequence[Coverage]
) -> tuple[list[Detection], list[Coverage]]:
    """The records, less those that repeat earlier ones.

    One detection or one outline in common shows that two streams are one recording. A coverage record of the later
    stream is then left out if the earlier one had looked at most of its pings.
    """
    offsets: _PingOffsets = defaultdict(dict)
    new_detections = _first_detections(detections, offsets)
    distinct = _distinct_coverage(coverage, offsets)
    to_earlier = _from_later_to_earlier(offsets, coverage)
    looked_at = _runs_looked_at(distinct)

    new_coverage = []
    for record in distinct:
        repeated_pings = 0
        for earlier_stream, offset in to_earlier[record.stream].items():
            runs = looked_at.get((earlier_stream, record.side), [])
            repeated_pings += _pings_in_runs(runs, record.first_ping + offset, record.pings)
        if 2 * repeated_pings <= record.pings:
            new_coverage.append(record)
    return new_detections, new_coverage


def _first_detections(detections: Iterable[Detection], offsets: _PingOffsets) -> list[Detection]:
    """Those that repeat no earlier one. Each that does adds its pair of streams to `offsets`."""
    buckets: dict[Hashable, list[Observation]] = defaultdict(list)
    firsts = []
    for detection in detections:
        seen = Observation.of(detection)
        keys = _bucket_keys(seen)
        candidates = (earlier for key in keys for earlier in buckets.get(key, ()))
        original = next((earlier for earlier in candidates if seen.repeats(earlier)), None)
        if original is None:
            buckets[keys[0]].append(seen)
            firsts.append(detection)
        else:
            offsets[seen.stream].setdefault(original.stream, original.ping - seen.ping)
    return firsts


def _bucket_keys(seen: Observation) -> list[Hashable]:
    """Its own bucket, and then any others that could hold its original."""
    if seen.time is None:
        return [seen.content]
    interval = seen.time // SAME_S
    return [interval, interval - 1, interval + 1]


def _distinct_coverage(coverage: Iterable[Coverage], offsets: _PingOffsets) -> list[Coverage]:
    """The records, less those that one stream gave twice. An outline that two streams share adds them to `offsets`."""
    by_outline: dict[Hashable, Coverage] = {}
    distinct = []
    for record in coverage:
        if record.outline:
            original = by_outline.setdefault((record.outline, record.reason), record)
            if original.stream != record.stream:
                offsets[record.stream].setdefault(original.stream, original.first_ping - record.first_ping)
            elif original is not record and original.first_ping == record.first_ping:
                continue
        distinct.append(record)
    return distinct


def _from_later_to_earlier(offsets: _PingOffsets, coverage: Iterable[Coverage]) -> _PingOffsets:
    """The same offsets, each listed under the stream whose coverage began later.

    Of two streams that ran side by side, either may have been first to any one record.
    """
    order: dict[str, int] = {}
    for record in coverage:
        order.setdefault(record.stream, len(order))
    to_earlier: _PingOffsets = defaultdict(dict)
    for stream, others in offsets.items():
        for other, offset in others.items():
            if order.get(other, -1) < order.get(stream, -1):
                to_earlier[stream][other] = offset
            else:
                to_earlier[other][stream] = -offset
    return to_earlier


def _runs_looked_at(coverage: Iterable[Coverage]) -> dict[tuple[str, str], list[_Run]]:
    """By stream and side, the sorted runs of pings that reached the detector."""
    runs: dict[tuple[str, str], set[_Run]] = defaultdict(set)
    for record in coverage:
        if record.reason not in _NEVER_LOOKED_AT:
            runs[record.stream, record.side].add((record.first_ping, record.first_ping + record.pings))
    return {channel: sorted(own) for channel, own in runs.items()}


def _pings_in_runs(runs: list[_Run], first_ping: int, pings: int) -> int:
    """How many of these pings lie in the sorted runs."""
    stop_ping = first_ping + pings
    # The run before the first that starts among these pings may reach into them.
    start = max(bisect_left(runs, (first_ping,)) - 1, 0)
    stop = bisect_left(runs, (stop_ping,))
    return sum(
        max(min(run_stop, stop_ping) - max(run_first, first_ping), 0) for run_first, run_stop in runs[start:stop]
    )
