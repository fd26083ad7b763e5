"""Was this place searched? Coverage records are looked up by position, or by ping and ground range."""

import math
from bisect import bisect_right
from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from itertools import accumulate

from auvdetect.geometry import wrap_deg
from auvdetect.records import Coverage, Detection

# The cells of a `PlaceIndex` are about 55 m from north to south.
CELLS_PER_DEGREE = 2000
CELLS_ROUND_THE_GLOBE = 360 * CELLS_PER_DEGREE
# An outline over more cells than this is faulty, or lies at a pole. It is not indexed.
MAX_CELLS = 4096

Cell = tuple[int, int]  # row and column
Outline = Sequence[tuple[float, float]]  # corners as longitude and latitude


class PlaceIndex:
    """The searched records that have an outline, by position. With a `limit` on their count, it forgets the oldest."""

    def __init__(self, records: Iterable[Coverage] = (), limit: int | None = None) -> None:
        self._limit = limit
        self._outlines: deque[Outline] = deque()  # oldest first
        self._cells: dict[Cell, list[Coverage]] = {}  # oldest first in each
        for record in records:
            self.add(record)

    def add(self, record: Coverage) -> None:
        if not record.searched or not record.outline:
            return
        self._outlines.append(record.outline)
        for cell in _cells_under(record.outline):
            self._cells.setdefault(cell, []).append(record)
        if self._limit is not None and len(self._outlines) > self._limit:
            self._forget_oldest()

    def containing(self, lat: float, lon: float) -> list[Coverage]:
        """The records that searched this position, in the order in which they were added."""
        cell = _cell_number(lat), _cell_number(lon) % CELLS_ROUND_THE_GLOBE
        return [record for record in self._cells.get(cell, ()) if _is_inside(record.outline or (), lat, lon)]

    def _forget_oldest(self) -> None:
        for cell in _cells_under(self._outlines.popleft()):
            del self._cells[cell][0]
            if not self._cells[cell]:
                del self._cells[cell]


class PingIndex:
    """Records, searched or not, by stream, side, ping and ground range. It needs no navigation."""

    def __init__(self, records: Iterable[Coverage]) -> None:
        self._records: dict[tuple[str, str], list[Coverage]] = defaultdict(list)
        for record in sorted(records, key=lambda record: record.first_ping):
            self._records[record.stream, record.side].append(record)
        # Records may overlap, so their ends are not in order. The latest end up to each record is.
        self._latest_ends = {
            channel: list(accumulate((record.first_ping + record.pings for record in listed), max))
            for channel, listed in self._records.items()
        }

    def containing(self, stream: str, side: str, ping: int, ground_range_m: float) -> list[Coverage]:
        """The records over this spot, in order of first ping. A spot on the edge between two bands is in both."""
        records = self._records.get((stream, side), [])
        start = bisect_right(self._latest_ends.get((stream, side), []), ping)
        stop = bisect_right(records, ping, key=lambda record: record.first_ping)
        found = []
        for record in records[start:stop]:
            if record.near_m is None or record.far_m is None:
                continue
            if ping < record.first_ping + record.pings and record.near_m <= ground_range_m <= record.far_m:
                found.append(record)
        return found


def in_searched(detections: Iterable[Detection], coverage: Iterable[Coverage]) -> list[Detection]:
    """The detections that lie in searched seabed, in the order given. Only these count in a rate of alarms per km²."""
    searched = PingIndex(record for record in coverage if record.searched)
    inside = []
    for detection in detections:
        range_m = detection.ground_range_m
        if range_m is not None and searched.containing(detection.stream, detection.side, detection.ping, range_m):
            inside.append(detection)
    return inside


def _is_inside(outline: Outline, lat: float, lon: float) -> bool:
    """Whether a point lies in an outline: a ray from it to the east crosses the edge an odd number of times."""
    ring = [(wrap_deg(corner_lon - lon), corner_lat - lat) for corner_lon, corner_lat in outline]
    crossings = 0
    for (x0, y0), (x1, y1) in zip(ring, ring[1:] + ring[:1], strict=True):
        straddles_ray = (y0 > 0) != (y1 > 0)
        if straddles_ray and x0 + (x1 - x0) * y0 / (y0 - y1) > 0:
            crossings += 1
    return crossings % 2 == 1


def _cell_number(degrees: float) -> int:
    return math.floor(degrees * CELLS_PER_DEGREE)


def _cells_under(outline: Outline) -> list[Cell]:
    """The cells that an outline's bounding box touches. The box may cross the antimeridian."""
    first_lon = outline[0][0]
    lons = [first_lon + wrap_deg(lon - first_lon) for lon, _ in outline]
    lats = [lat for _, lat in outline]
    if not math.isfinite(sum(lons) + sum(lats)):
        return []
    rows = range(_cell_number(min(lats)), _cell_number(max(lats)) + 1)
    columns = range(_cell_number(min(lons)), _cell_number(max(lons)) + 1)
    if len(rows) * len(columns) > MAX_CELLS:
        return []
    return [(row, column % CELLS_ROUND_THE_GLOBE) for row in rows for column in columns]
