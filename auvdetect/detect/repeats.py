"""Records that a second copy of a recording gave, such as a dive replayed to the daemon under a new stream name."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple

from auvdetect.detect.speckle import Mark
from auvdetect.geometry import Point, to_earth
from auvdetect.records import Coverage, Detection

# Formats round times and positions differently, which moves a detection by a ping and a few centimetres.
SAME_S = 1.0
SAME_M = 0.5
# Corrected navigation moves it by up to this much, but leaves its sample as it is, and its score nearly so.
RENAVIGATED_M = 100.0
SAME_SCORE = 0.01
# A copy that lies farther off than this is at another site, where it doubles nothing.
OTHER_SITE_M = 1000.0
# In a copy whose rows fall between the original's, an object is detected within this many pings and metres of range.
SAME_OBJECT_PINGS = 15
SAME_OBJECT_RANGE_M = 1.0
# One mark in common could be a pattern of interference.
MIN_SHARED_MARKS = 2
# Pings with these reasons were never looked at, so a second copy of them is the first search.
_NEVER_LOOKED_AT = ("lost pings", "overload", "crash", "detector fault")

# `twins[a, b]` exists if streams a and b are one recording. It has, for some pings, their numbers in a and in b.
Twins = dict[tuple[str, str], list[tuple[int, int]]]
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
        is_same_echo = self.sample == other.sample and abs(self.score - other.score) <= SAME_SCORE
        within_m = RENAVIGATED_M if is_same_echo else SAME_M
        return abs(self.time - other.time) <= SAME_S and math.dist(self.point, other.point) <= within_m


def without_repeats(
    detections: Iterable[Detection],
    coverage: Sequence[Coverage],
    marks: Mapping[str, Iterable[Mark]] | None = None,
    known_twins: Twins | None = None,
) -> tuple[list[Detection], list[Coverage]]:
    """The records, less those that repeat earlier ones. `marks` are the streams' `speckle.marks_of`, where known.

    Marks in common show that two streams are one recording, whatever their positions and clocks. So does one detection
    or one outline in common, and the caller may know of more. A coverage record of the later stream is then left out
    if the earlier one had looked at most of its pings, and a detection if the earlier one made it too.
    """
    twins: Twins = defaultdict(list, _twins_by_marks(marks or {}, coverage))
    for streams, pings in (known_twins or {}).items():
        twins[streams] += pings
    new_detections = _first_detections(detections, twins)
    distinct = _distinct_coverage(coverage, twins)
    originals = _originals(twins, coverage)
    if not originals:
        return new_detections, distinct

    looked_at = _runs_looked_at(distinct)
    new_coverage = []
    for record in distinct:
        repeated_pings = 0
        for original in originals.get(record.stream, ()):
            runs = looked_at.get((original.stream, record.side), [])
            repeated_pings += _pings_in_runs(runs, original.ping_of(record.first_ping), record.pings)
        if 2 * repeated_pings <= record.pings:
            new_coverage.append(record)
    return _without_twins(new_detections, originals), new_coverage


class _Original(NamedTuple):
    """An earlier stream that holds pings of a later one. `pings` is sorted: their numbers in the later, and in this."""

    stream: str
    pings: list[tuple[int, int]]

    def ping_of(self, later_ping: int) -> int:
        """Either may have lost pings, so the count runs from the nearest that they are known to share."""
        index = bisect_left(self.pings, (later_ping,))
        later, own = min(self.pings[max(index - 1, 0) : index + 1], key=lambda pair: abs(pair[0] - later_ping))
        return own + later_ping - later


def _twins_by_marks(marks: Mapping[str, Iterable[Mark]], coverage: Sequence[Coverage]) -> Twins:
    holders: dict[int, dict[str, int]] = defaultdict(dict)
    twins: Twins = defaultdict(list)
    for stream, own in marks.items():
        for ping, value in own:
            if stream not in holders[value]:
                for other, other_ping in holders[value].items():
                    twins[stream, other].append((ping, other_ping))
                holders[value][stream] = ping

    def are_at_one_site(streams: tuple[str, str], pings: tuple[int, int]) -> bool:
        first, second = (_point_near(coverage, stream, ping) for stream, ping in zip(streams, pings, strict=True))
        return first is None or second is None or math.dist(first, second) <= OTHER_SITE_M

    shared = {streams: pings for streams, pings in twins.items() if len(pings) >= MIN_SHARED_MARKS}
    return {streams: pings for streams, pings in shared.items() if are_at_one_site(streams, pings[0])}


def _point_near(coverage: Iterable[Coverage], stream: str, ping: int) -> Point | None:
    """A corner of the stream's outline that began nearest to this ping, if it has any."""
    placed = (record for record in coverage if record.stream == stream and record.outline)
    nearest = min(placed, key=lambda record: abs(record.first_ping - ping), default=None)
    if nearest is None or not nearest.outline:
        return None
    lon, lat = nearest.outline[0]
    return to_earth(lat, lon)


def _first_detections(detections: Iterable[Detection], twins: Twins) -> list[Detection]:
    """Those that repeat no earlier one. Each that does is added to `twins`."""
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
            twins[seen.stream, original.stream].append((seen.ping, original.ping))
    return firsts


def _bucket_keys(seen: Observation) -> list[Hashable]:
    """Its own bucket, and then any others that could hold its original."""
    if seen.time is None:
        return [seen.content]
    interval = seen.time // SAME_S
    return [interval, interval - 1, interval + 1]


def _distinct_coverage(coverage: Iterable[Coverage], twins: Twins) -> list[Coverage]:
    """The records, less those that one stream gave twice. An outline that two streams share is added to `twins`."""
    by_outline: dict[Hashable, Coverage] = {}
    distinct = []
    for record in coverage:
        if record.outline:
            original = by_outline.setdefault((record.outline, record.reason), record)
            if original.stream != record.stream:
                twins[record.stream, original.stream].append((record.first_ping, original.first_ping))
            elif original is not record and original.first_ping == record.first_ping:
                continue
        distinct.append(record)
    return distinct


def _originals(twins: Twins, coverage: Sequence[Coverage]) -> dict[str, list[_Original]]:
    """By stream, the earlier ones that it repeats.

    Of two streams that ran side by side, either may have been first to any one record. So the earlier is the one whose
    coverage began first, unless only the other has positions.
    """
    order: dict[str, int] = {}
    for record in [*(record for record in coverage if record.outline), *coverage]:
        order.setdefault(record.stream, len(order))
    later_first: Twins = defaultdict(list)
    for (stream, other), pings in twins.items():
        if order.get(other, len(order)) <= order.get(stream, len(order)):
            later_first[stream, other] += pings
        else:
            later_first[other, stream] += [(other_ping, ping) for ping, other_ping in pings]
    originals = defaultdict(list)
    for (later, earlier), pings in later_first.items():
        originals[later].append(_Original(earlier, sorted(pings)))
    return originals


def _without_twins(detections: Sequence[Detection], originals: Mapping[str, Sequence[_Original]]) -> list[Detection]:
    """Less those that an original made too, in the same pings and at the same range. What only a copy found stays."""
    by_channel: dict[tuple[str, str], list[Detection]] = defaultdict(list)
    for seen in sorted(detections, key=lambda seen: seen.ping):
        by_channel[seen.stream, seen.side].append(seen)

    def is_among(seen: Detection, original: _Original) -> bool:
        known, ping = by_channel[original.stream, seen.side], original.ping_of(seen.ping)
        start = bisect_left(known, ping - SAME_OBJECT_PINGS, key=lambda other: other.ping)
        stop = bisect_left(known, ping + SAME_OBJECT_PINGS + 1, key=lambda other: other.ping)
        return any(_at_same_range(seen, other) for other in known[start:stop])

    return [seen for seen in detections if not any(is_among(seen, one) for one in originals.get(seen.stream, ()))]


def _at_same_range(a: Detection, b: Detection) -> bool:
    if a.ground_range_m is None or b.ground_range_m is None:
        return abs(a.sample - b.sample) <= 1
    return abs(a.ground_range_m - b.ground_range_m) <= SAME_OBJECT_RANGE_M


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
