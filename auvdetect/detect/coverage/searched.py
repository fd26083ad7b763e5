"""Which detections lie in searched seabed. Only those count in a rate of alarms for the area searched."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable

from auvdetect.records import Coverage, Detection


def in_searched(detections: Iterable[Detection], coverage: Iterable[Coverage]) -> list[Detection]:
    """The detections that lie in a searched record, in the order given.

    They are matched by stream, side, ping and ground range, so neither needs a position.
    """
    given = list(detections)
    pings: dict[tuple[str, str], list[tuple[int, int]]] = defaultdict(list)
    for index, detection in sorted(enumerate(given), key=lambda item: item[1].ping):
        pings[detection.stream, detection.side].append((detection.ping, index))
    inside = set()
    for record in coverage:
        if record.searched and record.near_m is not None and record.far_m is not None:
            listed = pings.get((record.stream, record.side), [])
            start, stop = (
                bisect_left(listed, (ping,)) for ping in (record.first_ping, record.first_ping + record.pings)
            )
            for _, index in listed[start:stop]:
                range_m = given[index].ground_range_m
                if range_m is not None and record.near_m <= range_m <= record.far_m:
                    inside.add(index)
    return [given[index] for index in sorted(inside)]
