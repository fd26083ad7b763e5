"""Contacts: the detections of one object, across passes and files, made into one record."""

import itertools
import math
from collections.abc import Iterable
from dataclasses import replace
from statistics import median
from typing import NamedTuple

from auvdetect.detect.passes import Visit, same_pass
from auvdetect.detect.repeats import Sighting
from auvdetect.geometry import DRIFT_M, Point, from_earth
from auvdetect.records import Contact, Detection

# Two looks match within this multiple of their combined 95% radii, which keeps 99% of true pairs together.
GATE = 1.25
MAX_GATE_M = 16.0
# The side of a cell of the spatial index.
CELL_M = 2.0 * MAX_GATE_M
# Within a pass the navigation error cancels, so only the object's own size can part its detections.
SAME_OBJECT_M = (1.5, 2.5)
# The share of the navigation's variance, up to that of DRIFT_M, that is independent between passes and so averages
# out. The rest is a bias common to all passes. If it were all bias, the 95% radius would still hold about 90%.
VARYING = 1.0 / 3.0
# A contact is estimated from this many looks, so that the cost of one more has a bound.
MAX_LOOKS = 32
# A look remembers this many of its detections, to know them again in a second copy of the recording.
MAX_SIGHTINGS = 8


class _Look(NamedTuple):
    """The best detection of an object on one pass."""

    stream: str
    ping: int
    time: float | None
    point: Point
    error_m: float
    score: float
    length_m: float | None
    width_m: float | None
    height_m: float | None
    depth_m: float | None
    sightings: tuple[Sighting, ...]

    def repeats(self, other: "_Look") -> bool:
        return any(mine.repeats(theirs) for mine in self.sightings for theirs in other.sightings)

    def same_pass(self, other: "_Look") -> bool:
        if self.stream != other.stream:
            return self.repeats(other)
        return same_pass(
            Visit(self.stream, self.ping, self.ping, self.time), Visit(other.stream, other.ping, other.ping, other.time)
        )

    def touches(self, other: "_Look") -> bool:
        reach_m = ((self.length_m or 0.0) + (other.length_m or 0.0)) / 2.0
        return math.dist(self.point, other.point) <= min(max(reach_m, SAME_OBJECT_M[0]), SAME_OBJECT_M[1])


class _Object:
    __slots__ = ("count", "detections", "error_m", "id", "looks", "point", "replaces", "score", "times")

    def __init__(self, number: int, detection: int, look: _Look) -> None:
        self.id, self.count, self.point, self.error_m, self.score = number, 1, look.point, look.error_m, look.score
        self.looks: tuple[_Look, ...] = (look,)
        self.detections: tuple[int, ...] = (detection,)
        self.replaces: tuple[int, ...] = ()
        # The first and the last, if any is known.
        self.times: tuple[float, ...] = () if look.time is None else (look.time, look.time)

    def mismatch(self, other: "_Object") -> float:
        """Up to 1 if the two may be one object, and lower the likelier that is."""
        apart_m = math.dist(self.point, other.point)
        if apart_m > MAX_GATE_M:
            return math.inf
        touching = [a.touches(b) or a.stream != b.stream for a in self.looks for b in other.looks if a.same_pass(b)]
        if touching:
            # Navigation error cancels within a pass, so one that saw both shows whether they are the same object.
            return apart_m / MAX_GATE_M - 1.0 if all(touching) else math.inf
        gate_m = min(max(GATE * math.hypot(self.error_m, other.error_m), SAME_OBJECT_M[0]), MAX_GATE_M)
        return apart_m / gate_m

    def absorb(self, other: "_Object") -> None:
        looks = list(self.looks)
        self.count += other.count
        for look in other.looks:
            twin = next((i for i, known in enumerate(looks) if known.same_pass(look)), None)
            if twin is None:
                looks.append(look)
            else:
                self.count -= 1
                known = looks[twin]
                if known.stream == look.stream:
                    best = max(known, look, key=lambda item: item.score)
                    looks[twin] = best._replace(sightings=(known.sightings + look.sightings)[:MAX_SIGHTINGS])
        self.looks = tuple(looks[-MAX_LOOKS:])
        self.detections += other.detections
        self.score = max(self.score, other.score)
        if times := self.times + other.times:
            self.times = min(times), max(times)
        self._estimate()

    def _estimate(self) -> None:
        looks, origin = self.looks, self.looks[0].point
        total = sum(look.error_m**-2 for look in looks)
        x, y, z = (sum((look.point[i] - origin[i]) * look.error_m**-2 for look in looks) / total for i in range(3))
        self.point = (origin[0] + x, origin[1] + y, origin[2] + z)
        # Only the error that differs between looks averages out.
        best = min(look.error_m for look in looks)
        common2 = best**2 - VARYING * min(best, DRIFT_M) ** 2
        own2 = sum((look.error_m**2 - common2) * look.error_m**-4 for look in looks) / total**2
        # Looks that scatter more than their radii allow show that the radii are too small, so scale the result up.
        excess = sum((math.dist(look.point, self.point) / look.error_m) ** 2 for look in looks) / max(len(looks) - 1, 1)
        self.error_m = math.sqrt(min(common2 + own2, best**2) * max(excess, 1.0))

    def contact(self) -> Contact:
        lat, lon = from_earth(*self.point)
        return Contact(
            id=self.id,
            lat=lat,
            lon=lon,
            position_error_m=self.error_m,
            score=self.score,
            length_m=_median(look.length_m for look in self.looks),
            width_m=_median(look.width_m for look in self.looks),
            height_m=_median(look.height_m for look in self.looks),
            looks=self.count,
            detections=self.detections,
            replaces=self.replaces,
            first_time=self.times[0] if self.times else None,
            last_time=self.times[1] if self.times else None,
            depth_m=_median(look.depth_m for look in self.looks),
        )


def _median(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return median(known) if known else None


def _cell(point: Point) -> tuple[int, ...]:
    return tuple(math.floor(value / CELL_M) for value in point)


class Fuser:
    """Fuses detections as they come. The same detections in the same order give the same contacts and ids."""

    def __init__(self) -> None:
        self._last_id = 0
        self._all: dict[int, _Object | Contact] = {}
        self._cells: dict[tuple[int, ...], list[_Object]] = {}
        # Spares a search through the detections of a contact that has thousands.
        self._ids: set[int] = set()
        self._unplaced: dict[tuple[object, ...], tuple[str, int]] = {}

    def __len__(self) -> int:
        return len(self._all)

    def add(self, detection: Detection) -> Contact:
        """The contact that the detection starts or joins. A second copy of a recording adds no look."""
        seen = Sighting.of(detection)
        if (point := seen.point) is None:
            return self._add_unplaced(detection, seen)
        error_m = detection.position_error_m
        error_m = min(max(error_m, 0.01), 1e6) if error_m is not None and math.isfinite(error_m) else DRIFT_M
        sizes = detection.length_m, detection.width_m, detection.height_m, detection.depth_m
        look = _Look(detection.stream, detection.ping, detection.time, point, error_m, detection.score, *sizes, (seen,))
        current = _Object(self._last_id + 1, detection.id, look)
        near, again = self._near(point), detection.id in self._ids
        for known in near:
            if again and detection.id in known.detections and any(look.same_pass(other) for other in known.looks):
                return known.contact()
        self._ids.add(detection.id)

        # Joining one contact moves it, which may show that another is the same object too.
        while near:
            mismatch, _, match = min((current.mismatch(known), known.id, known) for known in near)
            if mismatch > 1.0:
                break
            near.remove(match)
            self._remove(match)
            current, ended = (match, current) if match.id < current.id else (current, match)
            current.absorb(ended)
            if ended.id <= self._last_id:
                current.replaces = tuple(sorted((*current.replaces, *ended.replaces, ended.id)))
        self._last_id = max(self._last_id, current.id)
        self._all[current.id] = current
        self._cells.setdefault(_cell(current.point), []).append(current)
        return current.contact()

    def contacts(self) -> list[Contact]:
        """The contacts that have not ended, by id."""
        return [item if isinstance(item, Contact) else item.contact() for _, item in sorted(self._all.items())]

    def _add_unplaced(self, detection: Detection, seen: Sighting) -> Contact:
        stream, number = self._unplaced.setdefault(seen[1:], (seen.stream, self._last_id + 1))
        if isinstance(known := self._all.get(number), Contact):
            if detection.id in known.detections:
                return known
            if stream != seen.stream:
                known = self._all[number] = replace(known, detections=(*known.detections, detection.id))
                return known
        self._last_id += 1
        contact = self._all[self._last_id] = Contact(
            id=self._last_id,
            lat=None,
            lon=None,
            position_error_m=None,
            score=detection.score,
            length_m=detection.length_m,
            width_m=detection.width_m,
            height_m=detection.height_m,
            looks=1,
            detections=(detection.id,),
            first_time=detection.time,
            last_time=detection.time,
            depth_m=detection.depth_m,
        )
        return contact

    def _near(self, point: Point) -> list[_Object]:
        """Every contact within the widest gate, and some beyond: the eight cells around a point."""
        spans = [(low, low + 1) for low in (math.floor(value / CELL_M - 0.5) for value in point)]
        return [known for cell in itertools.product(*spans) for known in self._cells.get(cell, ())]

    def _remove(self, known: _Object) -> None:
        del self._all[known.id]
        cell = _cell(known.point)
        self._cells[cell].remove(known)
        if not self._cells[cell]:
            del self._cells[cell]


def fuse(detections: Iterable[Detection]) -> list[Contact]:
    """The contacts of these detections, taken in the order given."""
    fuser = Fuser()
    for detection in detections:
        fuser.add(detection)
    return fuser.contacts()
