"""The record of where the seabed was searched and where not, built from the detector's short blocks of pings."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from auvdetect.detect.track import Track
from auvdetect.geometry import Plane, Pose, abeam, distance_m, turn_deg
from auvdetect.records import SIDES, Coverage

Band = tuple[float, float, str | None]

MAX_STRETCH_M = 40.0
MAX_STRETCH_PINGS = 4096
# How far the edge of a band may move within a stretch. The searched band gives way.
EDGE_SPREAD_M = 0.75
# How far the straight side of an outline may be from the swath's true edge.
OUTLINE_ERROR_M = 0.5

# A turn stretches or squeezes the far edge by this share, and goes on over the track to either side of the block.
TURN_DISTORTION = 0.5
TURN_REACH_M = 6.0
TURN_DEG = 12.0
# A swing of the heading that spoils the picture even if the vehicle keeps its course.
SWING_DEG = 35.0

# Track passed with no ping, in which an object could hide.
MAX_SKIP_M = 0.5
MAX_GAP_M = 10_000.0


class _Stretch:
    """Consecutive blocks of one side that have the same bands, and whose outline is near enough a quadrilateral."""

    def __init__(self, side: str, first_ping: int, bands: Sequence[Band], start: Pose | None) -> None:
        self.side, self.first_ping, self.pings, self.length_m = side, int(first_ping), 0, 0.0
        self.reasons = [band[2] for band in bands]
        self.lowest = self.highest = [bands[0][0], *(band[1] for band in bands)]
        self.plane: Plane | None = None
        # The transducer and the direction of its beam, at each border between blocks.
        self.beams: list[tuple[complex, complex]] = []
        if start is not None and start.lat is not None and start.lon is not None and start.heading_deg is not None:
            self.plane = Plane(start.lat, start.lon)
            self.beams.append((0j, abeam(start.heading_deg, side)))

    def extend(self, first_ping: int, pings: int, length_m: float, bands: Sequence[Band], end: Pose | None) -> bool:
        """Take in a block if it fits. The first one always does."""
        if first_ping != self.first_ping + self.pings or (end is None) != (self.plane is None):
            return False
        if [band[2] for band in bands] != self.reasons:
            return False
        edges = [bands[0][0], *(band[1] for band in bands)]
        lowest, highest = list(map(min, self.lowest, edges)), list(map(max, self.highest, edges))
        if any(high - low > EDGE_SPREAD_M for low, high in zip(lowest, highest, strict=True)):
            return False
        if self.plane and end and end.lat is not None and end.lon is not None and end.heading_deg is not None:
            beam = self.plane.place(end.lat, end.lon), abeam(end.heading_deg, self.side)
            if not (self._straight(beam, 0.0) and self._straight(beam, edges[-1])):
                return False
            self.beams.append(beam)
        self.lowest, self.highest = lowest, highest
        self.pings += int(pings)
        self.length_m += float(length_m)
        return True

    def _straight(self, beam: tuple[complex, complex], range_m: float) -> bool:
        origin = range_m * self.beams[0][1]
        chord = beam[0] + range_m * beam[1] - origin
        length = abs(chord)
        if length < 1e-6:
            return len(self.beams) == 1
        along = chord.conjugate() / length
        for place, out in self.beams[1:]:
            point = (place + range_m * out - origin) * along
            if abs(point.imag) > OUTLINE_ERROR_M or not -OUTLINE_ERROR_M <= point.real <= length + OUTLINE_ERROR_M:
                return False
        return True

    def records(self, stream: str) -> list[Coverage]:
        # Each edge moves into the searched band beside it, so that band is what every block searched.
        outside = [*self.reasons, "beyond"]
        edges = [
            low if i and self.reasons[i - 1] is None else high if outside[i] is None or i else low
            for i, (low, high) in enumerate(zip(self.lowest, self.highest, strict=True))
        ]
        for i in range(1, len(edges)):
            edges[i] = max(edges[i], edges[i - 1])
        bands = list(zip(edges, edges[1:], self.reasons, strict=False))
        return [
            Coverage(
                stream=stream,
                side=self.side,
                first_ping=self.first_ping,
                pings=self.pings,
                near_m=near,
                far_m=far,
                outline=self._outline(near, far, reason is None),
                area_m2=(far - near) * self.length_m,
                searched=reason is None,
                reason=reason,
            )
            for near, far, reason in [band for band in bands if band[1] > band[0]] or bands[:1]
        ]

    def _outline(self, near: float, far: float, searched: bool) -> tuple[tuple[float, float], ...] | None:
        if self.plane is None:
            return None
        (start, first), (end, last) = self.beams[0], self.beams[-1]
        ring = [start + near * first, end + near * last, end + far * last, start + far * first]
        # Inside a bend the two beams may cross, and a ring that crosses itself is no polygon.
        if _cross(first, last):
            on_first, on_last = (_cross(end - start, out) / _cross(first, last) for out in (last, first))
            if near < on_first < far and near < on_last < far:
                crossing = start + on_first * first
                ring = [ring[0], ring[1], crossing] if searched else [ring[0], ring[1], ring[3], ring[2]]
        if not searched or _crosses_itself(ring):
            ring = _hull(ring)
        area = sum(_cross(a, b) for a, b in zip(ring, ring[1:] + ring[:1], strict=True))
        if abs(area) < 1e-3:
            return None
        return tuple(self.plane.lat_lon(corner)[::-1] for corner in (ring if area > 0.0 else ring[::-1]))


def _cross(a: complex, b: complex) -> float:
    return a.real * b.imag - a.imag * b.real


def _crosses_itself(ring: list[complex]) -> bool:
    """A quadrilateral that crosses itself has two left turns and two right."""
    return len(ring) == 4 and sum(_cross(ring[i - 1] - ring[i - 2], ring[i] - ring[i - 1]) > 0 for i in range(4)) == 2


def _hull(points: list[complex]) -> list[complex]:
    ordered, hull = sorted(points, key=lambda point: (point.real, point.imag)), []
    for run in (ordered, ordered[::-1]):
        half: list[complex] = []
        for point in run:
            while len(half) > 1 and _cross(half[-1] - half[-2], point - half[-1]) <= 0.0:
                half.pop()
            half.append(point)
        hull += half[:-1]
    return hull


def _apart_m(a: Pose, b: Pose) -> float | None:
    """The distance between two poses, if both are complete enough to bound an outline."""
    if a.lat is None or a.lon is None or b.lat is None or b.lon is None or None in (a.heading_deg, b.heading_deg):
        return None
    return distance_m(a.lat, a.lon, b.lat, b.lon)


class CoverageBuilder:
    """Merges the blocks of one stream into coverage records, and adds what only navigation knows: turns and skips.

    Each call gives the records that it finished. `horizon` is the last ping whose navigation may be used.
    """

    def __init__(self, stream: str, track: Track) -> None:
        self.stream, self._track = stream, track
        self._open: dict[str, _Stretch] = {}
        # Neighbouring blocks and the two sides share a border, so their outlines meet exactly.
        self._borders: dict[int, Pose] = {}

    def add(
        self, side: str, first_ping: int, pings: int, length_m: float, bands: Sequence[Band], horizon: int
    ) -> list[Coverage]:
        """Add a block. `bands` are (near_m, far_m, reason) from nadir outward, with no reason where searched."""
        if pings <= 0:
            return []
        start, end = self._border(first_ping, horizon), self._border(first_ping + pings, horizon)
        bands = bands or [(0.0, 0.0, "lost bottom")]
        skipped_m = end.skipped_m - start.skipped_m
        if skipped_m > MAX_SKIP_M:
            bands, length_m = _joined(bands, "lost pings"), length_m + skipped_m
        elif self._turning(start, end, first_ping, pings, length_m, bands[-1][1], horizon):
            bands = _joined(bands, "turn")
        else:
            bands = _joined(bands, None)
        # A jump of the navigation must not paint the seabed that it crosses.
        apart_m = _apart_m(start, end)
        placed = apart_m is not None and apart_m <= 1.5 * length_m + 2.0
        if end.course_deg is not None and end.heading_deg is not None and not skipped_m > MAX_SKIP_M:
            # A crabbing vehicle sweeps a narrower strip.
            length_m *= abs(math.cos(math.radians(end.heading_deg - end.course_deg)))

        done, stretch = [], self._open.get(side)
        if stretch is None or not stretch.extend(first_ping, pings, length_m, bands, end if placed else None):
            done = self._close(side)
            stretch = self._open[side] = _Stretch(side, first_ping, bands, start if placed else None)
            stretch.extend(first_ping, pings, length_m, bands, end if placed else None)
        if stretch.length_m >= MAX_STRETCH_M or stretch.pings >= MAX_STRETCH_PINGS:
            done += self._close(side)
        return done

    def add_gap(self, first_ping: int, pings: int, reason: str, far_m: float | None, horizon: int) -> list[Coverage]:
        """Add pings that never reached the detector. They get an outline if the fixes show a straight run."""
        done = self.flush(horizon)
        if pings <= 0:
            return done
        start, end = self._border(first_ping, horizon), self._track.pose(first_ping + pings - 0.5, horizon)
        length_m = (end.travelled_m or 0.0) - (start.travelled_m or 0.0)
        measured = start.travelled_m is not None and 0.0 < length_m <= MAX_GAP_M
        apart_m = _apart_m(start, end)
        straight = (
            apart_m is not None
            and abs(apart_m - length_m) <= 0.1 * length_m + 2.0
            and abs(turn_deg(start.heading_deg or 0.0, end.heading_deg or 0.0)) <= 30.0
        )
        for side in SIDES:
            if far_m is None or not measured:
                near_m = None if far_m is None else 0.0
                where = {"stream": self.stream, "side": side, "first_ping": first_ping, "pings": pings}
                unknown = {"near_m": near_m, "far_m": far_m, "outline": None, "area_m2": None}
                done.append(Coverage.from_dict(where | unknown | {"searched": False, "reason": reason}))
            else:
                bands = [(0.0, float(far_m), reason)]
                stretch = _Stretch(side, first_ping, bands, start if straight else None)
                stretch.extend(first_ping, pings, length_m, bands, end if straight else None)
                done += stretch.records(self.stream)
        return done

    def flush(self, horizon: int) -> list[Coverage]:
        """Finish the open stretches. More blocks may follow."""
        return [record for side in SIDES for record in self._close(side)]

    def _close(self, side: str) -> list[Coverage]:
        stretch = self._open.pop(side, None)
        return stretch.records(self.stream) if stretch else []

    def _border(self, ping: int, horizon: int) -> Pose:
        """The pose half a ping before `ping`."""
        pose = self._borders.get(ping)
        if pose is None:
            pose = self._borders[ping] = self._track.pose(ping - 0.5, horizon)
            if len(self._borders) > 16:
                del self._borders[next(iter(self._borders))]
        return pose

    def _turning(
        self, start: Pose, end: Pose, first_ping: int, pings: int, length_m: float, far_m: float, horizon: int
    ) -> bool:
        if start.heading_deg is None or end.heading_deg is None:
            return False
        here = turn_deg(start.heading_deg, end.heading_deg)
        if math.radians(abs(here)) * far_m <= TURN_DISTORTION * length_m:
            return False
        # A wobble turns as fast as that, but comes back.
        reach = min(TURN_REACH_M * pings / max(length_m, 1e-3), 2000.0)
        before = self._track.pose(first_ping - reach, horizon)
        after = self._track.pose(min(first_ping + pings + reach, horizon), horizon)
        before, after = start if before.heading_deg is None else before, end if after.heading_deg is None else after
        sign = math.copysign(1.0, here)
        swing = sign * turn_deg(before.heading_deg or 0.0, after.heading_deg or 0.0)
        if max(swing, abs(here)) >= SWING_DEG:
            return True
        if before.course_deg is None or after.course_deg is None:
            return swing >= 2.0 * TURN_DEG
        return min(swing, sign * turn_deg(before.course_deg, after.course_deg)) >= TURN_DEG


def _joined(bands: Sequence[Band], searched_as: str | None) -> list[Band]:
    """The bands with `searched_as` for the reason of the searched ones, and like neighbours made one."""
    joined: list[Band] = []
    for near, far, given in bands:
        reason = given or searched_as
        if joined and joined[-1][2] == reason:
            joined[-1] = (joined[-1][0], float(far), reason)
        else:
            joined.append((float(near), float(far), reason))
    return joined


@dataclass
class Totals:
    """Areas summed over coverage records. Seabed that two passes cover counts twice."""

    searched_m2: float = 0.0
    not_searched_m2: dict[str, float] = field(default_factory=dict)

    def add(self, record: Coverage) -> None:
        if record.searched:
            self.searched_m2 += record.area_m2 or 0.0
        else:
            reason = record.reason or "unknown"
            self.not_searched_m2[reason] = self.not_searched_m2.get(reason, 0.0) + (record.area_m2 or 0.0)

    def per_km2(self, alarms: int) -> float | None:
        """Alarms for each km² searched; None if nothing was."""
        return alarms * 1e6 / self.searched_m2 if self.searched_m2 > 0.0 else None


def totals(records: Iterable[Coverage]) -> Totals:
    """The area searched, and the area not searched for each reason."""
    result = Totals()
    for record in records:
        result.add(record)
    return result
