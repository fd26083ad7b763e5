"""Contacts: the detections of one object, across passes and files, made into one record.

The detections of one pass make one *look*, and the looks at one object make a *cluster*, which is given out as a
`Contact`. Positions are in earth-centred metres, and every `error_m` is a 95% radius.
"""

import itertools
import math
from collections.abc import Hashable, Iterable
from dataclasses import replace
from statistics import median
from typing import NamedTuple

from auvdetect.detect.passes import Visit, same_pass
from auvdetect.detect.repeats import Observation
from auvdetect.geometry import DRIFT_M, Point, from_earth
from auvdetect.records import Contact, Detection

# Two looks match within this multiple of their combined 95% radii, which keeps 99% of true pairs together.
GATE = 1.25
MAX_GATE_M = 16.0
# The side of a cell of the spatial index, and more cells than span the earth.
CELL_M = 2.0 * MAX_GATE_M
CELLS_ACROSS = 2**20
# Within a pass the navigation error cancels, so an object's detections lie within its length, clipped to these.
MIN_OBJECT_M = 1.5
MAX_OBJECT_M = 2.5
# The share of the navigation's variance, up to that of DRIFT_M, that is independent between passes and so averages
# out. The rest is a bias common to all passes. If it were all bias, the 95% radius would still hold about 90%.
INDEPENDENT_SHARE = 1.0 / 3.0
# A contact is estimated from this many looks, so that the cost of one more has a bound.
MAX_LOOKS = 32
# A look remembers this many of its detections, to know them again in a second copy of the recording.
MAX_OBSERVATIONS = 8
# No look is taken to be surer than this that an object is made, or that it is a rock.
SUREST_MADE = 0.999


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
    made: float | None
    observations: tuple[Observation, ...]

    @classmethod
    def of(cls, detection: Detection, seen: Observation) -> "_Look":
        assert seen.point is not None
        error_m = detection.position_error_m
        if error_m is None or not math.isfinite(error_m):
            error_m = DRIFT_M
        return cls(
            stream=detection.stream,
            ping=detection.ping,
            time=detection.time,
            point=seen.point,
            error_m=min(max(error_m, 0.01), 1e6),  # Its inverse square is a weight.
            score=detection.score,
            length_m=detection.length_m,
            width_m=detection.width_m,
            height_m=detection.height_m,
            depth_m=detection.depth_m,
            made=detection.made,
            observations=(seen,),
        )

    @property
    def visit(self) -> Visit:
        return Visit(self.stream, self.ping, self.ping, self.time)

    def shares_pass(self, other: "_Look") -> bool:
        """Two streams share a pass only if one is a copy of the other."""
        if self.stream == other.stream:
            return same_pass(self.visit, other.visit)
        return any(mine.repeats(theirs) for mine in self.observations for theirs in other.observations)

    def touches(self, other: "_Look") -> bool:
        """Whether two detections of one pass are close enough to be parts of one object."""
        mean_length_m = ((self.length_m or 0.0) + (other.length_m or 0.0)) / 2.0
        return math.dist(self.point, other.point) <= min(max(mean_length_m, MIN_OBJECT_M), MAX_OBJECT_M)

    def joined_with(self, other: "_Look") -> "_Look":
        """One look for two of the same pass. A copy in another stream adds nothing."""
        if self.stream != other.stream:
            return self
        best = other if other.score > self.score else self
        return best._replace(observations=(self.observations + other.observations)[:MAX_OBSERVATIONS])


class _Cluster:
    """The looks at one object. `look_count` includes those too old to be kept in `looks`."""

    __slots__ = ("detections", "error_m", "id", "look_count", "looks", "point", "replaces", "score", "time_span")

    def __init__(self, contact_id: int, detection_id: int, look: _Look) -> None:
        self.id = contact_id
        self.point = look.point
        self.error_m = look.error_m
        self.score = look.score
        self.look_count = 1
        self.looks: tuple[_Look, ...] = (look,)
        self.detections: tuple[int, ...] = (detection_id,)
        self.replaces: tuple[int, ...] = ()
        # The first and the last time, or empty if none is known.
        self.time_span: tuple[float, ...] = () if look.time is None else (look.time, look.time)

    def mismatch(self, other: "_Cluster") -> float:
        """Up to 1 if the two may be one object, and lower the likelier that is."""
        apart_m = math.dist(self.point, other.point)
        if apart_m > MAX_GATE_M:
            return math.inf
        on_one_pass = [(mine, theirs) for mine in self.looks for theirs in other.looks if mine.shares_pass(theirs)]
        if not on_one_pass:
            gate_m = min(max(GATE * math.hypot(self.error_m, other.error_m), MIN_OBJECT_M), MAX_GATE_M)
            return apart_m / gate_m
        # Navigation error cancels within a pass, so one that saw both shows whether they are the same object.
        for mine, theirs in on_one_pass:
            if mine.stream == theirs.stream and not mine.touches(theirs):
                return math.inf
        return apart_m / MAX_GATE_M - 1.0  # Under 0, and so better than any match between passes.

    def absorb(self, other: "_Cluster") -> None:
        looks = list(self.looks)
        self.look_count += other.look_count
        for look in other.looks:
            index = next((i for i, known in enumerate(looks) if known.shares_pass(look)), None)
            if index is None:
                looks.append(look)
            else:
                looks[index] = looks[index].joined_with(look)
                self.look_count -= 1
        self.looks = tuple(looks[-MAX_LOOKS:])
        self.detections += other.detections
        self.score = max(self.score, other.score)
        if times := self.time_span + other.time_span:
            self.time_span = min(times), max(times)
        self.point = _weighted_mean(self.looks)
        self.error_m = _error_of_mean_m(self.looks, self.point)

    def contact(self) -> Contact:
        lat, lon = from_earth(*self.point)
        first_time, last_time = self.time_span or (None, None)
        return Contact(
            id=self.id,
            lat=lat,
            lon=lon,
            position_error_m=self.error_m,
            score=self.score,
            length_m=_median(look.length_m for look in self.looks),
            width_m=_median(look.width_m for look in self.looks),
            height_m=_median(look.height_m for look in self.looks),
            looks=self.look_count,
            detections=self.detections,
            replaces=self.replaces,
            first_time=first_time,
            last_time=last_time,
            depth_m=_median(look.depth_m for look in self.looks),
            made=_fused_made(look.made for look in self.looks),
        )


def _weighted_mean(looks: tuple[_Look, ...]) -> Point:
    """Each look weighs the inverse of its variance. Sums run from the first look, to keep their precision."""
    origin = looks[0].point
    total_weight = sum(look.error_m**-2 for look in looks)
    x, y, z = (
        origin[axis] + sum((look.point[axis] - origin[axis]) * look.error_m**-2 for look in looks) / total_weight
        for axis in range(3)
    )
    return x, y, z


def _error_of_mean_m(looks: tuple[_Look, ...], mean: Point) -> float:
    """Only the error that differs between looks averages out."""
    total_weight = sum(look.error_m**-2 for look in looks)
    best_m = min(look.error_m for look in looks)
    common_m2 = best_m**2 - INDEPENDENT_SHARE * min(best_m, DRIFT_M) ** 2
    independent_m2 = sum((look.error_m**2 - common_m2) * look.error_m**-4 for look in looks) / total_weight**2
    # Looks that scatter more than their radii allow show that the radii are too small, so scale the result up.
    scatter = sum((math.dist(look.point, mean) / look.error_m) ** 2 for look in looks) / max(len(looks) - 1, 1)
    return math.sqrt(min(common_m2 + independent_m2, best_m**2) * max(scatter, 1.0))


def _median(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return median(known) if known else None


def made_log_odds(made: float) -> float:
    """Above 0 for a made object and below 0 for a rock, and always finite."""
    made = min(max(made, 1.0 - SUREST_MADE), SUREST_MADE)
    return math.log(made / (1.0 - made))


def _fused_made(values: Iterable[float | None]) -> float | None:
    """The mean of the looks' log odds. A sum would be too sure, as a rock that deceives one look deceives the next."""
    known = [value for value in values if value is not None]
    if len(known) < 2:
        return known[0] if known else None
    log_odds = sum(map(made_log_odds, known)) / len(known)
    return 1.0 / (1.0 + math.exp(-log_odds))


def _cell_key(x: int, y: int, z: int) -> int:
    """One number for a cell, which takes a quarter of the memory of three."""
    return (x * CELLS_ACROSS + y) * CELLS_ACROSS + z


def _cell_of(point: Point) -> int:
    x, y, z = (math.floor(value / CELL_M) for value in point)
    return _cell_key(x, y, z)


class Fuser:
    """Fuses detections as they come. The same detections in the same order give the same contacts and ids."""

    def __init__(self) -> None:
        self._last_id = 0
        self._clusters: dict[int, _Cluster] = {}  # by id
        self._cells: dict[int, list[_Cluster]] = {}
        # Spares a search through the detections of a contact that has thousands.
        self._detection_ids: set[int] = set()
        # A detection with no position is a contact by itself. These are by id, and then the stream and the contact's
        # id of the first detection with each `Observation.content`.
        self._unplaced: dict[int, Contact] = {}
        self._unplaced_originals: dict[Hashable, tuple[str, int]] = {}

    def __len__(self) -> int:
        return len(self._clusters) + len(self._unplaced)

    def add(self, detection: Detection) -> Contact:
        """The contact that the detection starts or joins. A second copy of a recording adds no look."""
        seen = Observation.of(detection)
        if seen.point is None:
            return self._add_unplaced(detection, seen)
        look = _Look.of(detection, seen)
        nearby = self._near(look.point)
        if detection.id in self._detection_ids:
            for known in nearby:
                if detection.id in known.detections and any(look.shares_pass(other) for other in known.looks):
                    return known.contact()
        self._detection_ids.add(detection.id)

        cluster = self._merge_matches(_Cluster(self._last_id + 1, detection.id, look), nearby)
        self._last_id = max(self._last_id, cluster.id)
        self._clusters[cluster.id] = cluster
        self._cells.setdefault(_cell_of(cluster.point), []).append(cluster)
        return cluster.contact()

    def contacts(self) -> list[Contact]:
        """The contacts that have not ended, by id."""
        placed = [cluster.contact() for cluster in self._clusters.values()]
        return sorted([*placed, *self._unplaced.values()], key=lambda contact: contact.id)

    def _merge_matches(self, cluster: _Cluster, nearby: list[_Cluster]) -> _Cluster:
        """Merge a new cluster with its best match, under the older id, and take that match out of the index.

        Joining moves a cluster, which may show that another is the same object too, so go on until none matches.
        """
        while nearby:
            mismatch, _, match = min((cluster.mismatch(known), known.id, known) for known in nearby)
            if mismatch > 1.0:
                break
            nearby.remove(match)
            self._remove(match)
            older, newer = (match, cluster) if match.id < cluster.id else (cluster, match)
            older.absorb(newer)
            was_given_out = newer.id <= self._last_id
            if was_given_out:
                older.replaces = tuple(sorted((*older.replaces, *newer.replaces, newer.id)))
            cluster = older
        return cluster

    def _add_unplaced(self, detection: Detection, seen: Observation) -> Contact:
        first_stream, first_id = self._unplaced_originals.setdefault(seen.content, (seen.stream, self._last_id + 1))
        original = self._unplaced.get(first_id)
        if original is not None and detection.id in original.detections:
            return original
        if original is not None and first_stream != seen.stream:
            contact = replace(original, detections=(*original.detections, detection.id))
        else:
            self._last_id += 1
            contact = _lone_contact(self._last_id, detection)
        self._unplaced[contact.id] = contact
        return contact

    def _near(self, point: Point) -> list[_Cluster]:
        """Every cluster within the widest gate, and some beyond: those in the eight cells around a point."""
        lowest = [math.floor(value / CELL_M - 0.5) for value in point]
        cells = itertools.product(*((low, low + 1) for low in lowest))
        return [cluster for x, y, z in cells for cluster in self._cells.get(_cell_key(x, y, z), ())]

    def _remove(self, cluster: _Cluster) -> None:
        del self._clusters[cluster.id]
        cell = _cell_of(cluster.point)
        self._cells[cell].remove(cluster)
        if not self._cells[cell]:
            del self._cells[cell]


def _lone_contact(contact_id: int, detection: Detection) -> Contact:
    return Contact(
        id=contact_id,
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
        made=detection.made,
    )


def fuse(detections: Iterable[Detection]) -> list[Contact]:
    """The contacts of these detections, taken in the order given."""
    fuser = Fuser()
    for detection in detections:
        fuser.add(detection)
    return fuser.contacts()
