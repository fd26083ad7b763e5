"""Records that a second copy of a recording gave, such as a dive replayed to the daemon under a new stream name."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from auvdetect.geometry import Point, to_earth
from auvdetect.records import Coverage, Detection

# Formats round times and positions differently, which moves a detection by a ping and a few centimetres.
SAME_S = 1.0
SAME_M = 0.5
# Pings with these reasons were never looked at, so a second copy of them is the first search.
_UNSEEN = ("lost pings", "overload", "crash", "detector fault")

# For each stream, the earlier streams that it repeats, and what to add to its ping numbers to get theirs.
_Links = dict[str, dict[str, int]]


class Sighting(NamedTuple):
    """When and where a detection was made."""

    stream: str
    side: str
    ping: int
    sample: int
    score: float
    time: float | None
    point: Point | None

    @classmethod
    def of(cls, seen: Detection) -> "Sighting":
        point = None
        if seen.lat is not None and seen.lon is not None and math.isfinite(seen.lat + seen.lon):
            point = to_earth(seen.lat, seen.lon)
        time = seen.time if seen.time is not None and math.isfinite(seen.time) else None
        return cls(seen.stream, seen.side, seen.ping, seen.sample, seen.score, time, point)

    def repeats(self, other: "Sighting") -> bool:
        """Whether another stream saw the same spot at the same moment, which only the same pass can do.

        Without both a time and a position, all that is known must be equal.
        """
        if self.stream == other.stream or self.side != other.side:
            return False
        if self.time is None or other.time is None or self.point is None or other.point is None:
            return self[1:] == other[1:]
        return abs(self.time - other.time) <= SAME_S and math.dist(self.point, other.point) <= SAME_M


def without_repeats(
    detections: Iterable[Detection], coverage: Sequence[Coverage]
) -> tuple[list[Detection], list[Coverage]]:
    """The records, less those that repeat earlier ones.

    One detection or one outline in common shows that two streams are one recording. A coverage record of the later
    stream is then left out if the earlier one had looked at most of its pings.
    """
    links: _Links = defaultdict(dict)
    fresh = _fresh_detections(detections, links)
    order = {stream: rank for rank, stream in enumerate(dict.fromkeys(record.stream for record in coverage))}
    outlines: dict[object, Coverage] = {}
    looked_at: dict[tuple[str, str], set[tuple[int, int]]] = defaultdict(set)
    kept = []
    for record in coverage:
        first = outlines.setdefault((record.outline, record.reason), record) if record.outline else record
        if first.stream != record.stream:
            links[record.stream].setdefault(first.stream, first.first_ping - record.first_ping)
        elif first is not record and first.first_ping == record.first_ping:
            continue
        if record.reason not in _UNSEEN:
            looked_at[record.stream, record.side].add((record.first_ping, record.first_ping + record.pings))
        kept.append(record)

    # Of two streams that ran side by side either may have been first to a record, so put each link one way round.
    earlier: _Links = defaultdict(dict)
    for stream, others in links.items():
        for other, shift in others.items():
            if order.get(other, -1) < order.get(stream, -1):
                earlier[stream][other] = shift
            else:
                earlier[other][stream] = -shift
    runs = {key: sorted(spans) for key, spans in looked_at.items()}

    def repeated(record: Coverage) -> bool:
        shared = sum(
            _shared(runs.get((other, record.side), []), record.first_ping + shift, record.pings)
            for other, shift in earlier.get(record.stream, {}).items()
        )
        return 2 * shared > record.pings

    return fresh, [record for record in kept if not repeated(record)]


def _fresh_detections(detections: Iterable[Detection], links: _Links) -> list[Detection]:
    buckets: dict[object, list[Sighting]] = defaultdict(list)
    fresh = []
    for detection in detections:
        seen = Sighting.of(detection)
        keys: list[object] = [seen[1:]]
        if seen.time is not None:
            keys = [seen.time // SAME_S + shift for shift in (0, -1, 1)]
        first = next((known for key in keys for known in buckets.get(key, ()) if seen.repeats(known)), None)
        if first is None:
            buckets[keys[0]].append(seen)
            fresh.append(detection)
        else:
            links[seen.stream].setdefault(first.stream, first.ping - seen.ping)
    return fresh


def _shared(runs: list[tuple[int, int]], first_ping: int, pings: int) -> int:
    """How many of these pings lie in the sorted runs."""
    stop = first_ping + pings
    near = runs[max(bisect_left(runs, (first_ping,)) - 1, 0) : bisect_left(runs, (stop,))]
    return sum(max(min(end, stop) - max(start, first_ping), 0) for start, end in near)
