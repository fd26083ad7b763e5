"""Which passes searched a place, and so how many chances a contact had to be seen."""

import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from auvdetect.detect.fusion import CLOCK_JUMP_PINGS, PASS_PINGS
from auvdetect.records import Contact, Coverage, Detection

# The index has cells of about 55 m from north to south.
CELLS_A_DEGREE = 2000
# An outline over more cells than this is a fault, or lies at a pole.
MAX_CELLS = 4096

Cell = tuple[int, int]


class Searched:
    """The searched coverage records, by place. With a `limit` it forgets the oldest."""

    def __init__(self, records: Iterable[Coverage] = (), limit: int | None = None) -> None:
        self._limit = limit
        self._order: deque[Coverage] = deque()
        self._cells: dict[Cell, list[Coverage]] = {}
        for record in records:
            self.add(record)

    def add(self, record: Coverage) -> None:
        if not (record.searched and record.outline):
            return
        self._order.append(record)
        for cell in _cells_of(record):
            self._cells.setdefault(cell, []).append(record)
        if self._limit is not None and len(self._order) > self._limit:
            for cell in _cells_of(self._order.popleft()):
                del self._cells[cell][0]
                if not self._cells[cell]:
                    del self._cells[cell]

    def near(self, lat: float, lon: float) -> Sequence[Coverage]:
        """Every record that holds the point, among others that are close."""
        return self._cells.get((math.floor(lat * CELLS_A_DEGREE), _column(math.floor(lon * CELLS_A_DEGREE))), ())

    def passes(self, lat: float, lon: float) -> list[Coverage]:
        """One record for each pass that searched the point. Where a swath folds, several of one pass hold it."""
        found: list[Coverage] = []
        for record in self.near(lat, lon):
            if holds(record, lat, lon) and not any(_adjoin(record, other) for other in found):
                found.append(record)
        return found

    def misses(self, contact: Contact, looks: Iterable[tuple[str, int]]) -> list[Coverage] | None:
        """The passes that searched a contact's place and made none of its detections, given as (stream, ping)."""
        if contact.lat is None or contact.lon is None:
            return None
        missed = self.passes(contact.lat, contact.lon)
        for stream, ping in looks:
            missed = [record for record in missed if not on_pass(record, stream, ping)]
        return missed


class ChanceCounter:
    """Fills in `chances` aboard, in bounded memory: it remembers only the latest records of each kind."""

    def __init__(self, records: int = 4096, detections: int = 16_384) -> None:
        self._searched, self._limit = Searched(limit=records), detections
        self._looks: dict[int, tuple[str, int]] = {}

    def add_coverage(self, record: Coverage) -> None:
        if record.searched and record.outline:  # The index keeps no other, and a copy is slow.
            self._searched.add(replace(record, pd_by_range=None))

    def counted(self, contact: Contact, detection: Detection) -> Contact:
        """The contact that `detection` has just started or joined, with its chances up to now."""
        self._looks[detection.id] = detection.stream, detection.ping
        if len(self._looks) > self._limit:
            del self._looks[next(iter(self._looks))]
        looks = [self._looks.get(number) for number in contact.detections]
        # A pass whose detection is forgotten would count as a miss.
        missed = None if None in looks else self._searched.misses(contact, filter(None, looks))
        return contact if missed is None else replace(contact, chances=contact.looks + len(missed))


def on_pass(record: Coverage, stream: str, ping: int) -> bool:
    return record.stream == stream and -PASS_PINGS <= ping - record.first_ping < record.pings + PASS_PINGS


def holds(record: Coverage, lat: float, lon: float) -> bool:
    """Whether the point lies in the record's outline: a ray to the east crosses it an odd number of times."""
    ring = [(_wrapped(x - lon), y - lat) for x, y in record.outline or ()]
    crossings = sum(
        (y0 > 0) != (y1 > 0) and x0 + (x1 - x0) * y0 / (y0 - y1) > 0
        for (x0, y0), (x1, y1) in zip(ring, ring[1:] + ring[:1], strict=True)
    )
    return crossings % 2 == 1


def _adjoin(a: Coverage, b: Coverage) -> bool:
    apart = max(a.first_ping - b.first_ping - b.pings, b.first_ping - a.first_ping - a.pings)
    return a.stream == b.stream and apart <= CLOCK_JUMP_PINGS


def _wrapped(degrees: float) -> float:
    return (degrees + 180.0) % 360.0 - 180.0


def _column(number: int) -> int:
    return number % (360 * CELLS_A_DEGREE)


def _cells_of(record: Coverage) -> Iterator[Cell]:
    assert record.outline
    first = record.outline[0][0]
    lons, lats = [first + _wrapped(lon - first) for lon, _ in record.outline], [lat for _, lat in record.outline]
    if math.isfinite(sum(lons) + sum(lats)):
        rows, columns = (
            range(math.floor(min(values) * CELLS_A_DEGREE), math.floor(max(values) * CELLS_A_DEGREE) + 1)
            for values in (lats, lons)
        )
        if len(rows) * len(columns) <= MAX_CELLS:
            yield from ((row, _column(column)) for row in rows for column in columns)
