"""Blocks of pings merged into the bands and outlines of coverage records."""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from auvdetect.detect.coverage.border import Border
from auvdetect.geometry import Plane
from auvdetect.records import Coverage

Band = tuple[float, float, str | None]
# A band's `pd` and `pd_by_range`, and what gives them from its side, first ping, count of pings, `near_m` and `far_m`.
Rating = tuple[float | None, tuple[float, ...] | None]
Rate = Callable[[str, int, int, float, float], Rating]
UNSEARCHED: Rating = 0.0, (0.0,)

# How far the edge of a band may move within a strip. A record claims only what all its blocks searched.
EDGE_SPREAD_M = 0.75
# How far the straight side of an outline may be from the swath's true edge.
OUTLINE_ERROR_M = 0.5


class Layout(NamedTuple):
    """Bands from nadir outward: their edges in metres, and between each two the reason, or None where searched."""

    edges: tuple[float, ...]
    reasons: tuple[str | None, ...]


@lru_cache(maxsize=256)
def layout_of(bands: tuple[Band, ...], searched_as: str | None = None) -> Layout:
    """Give the searched bands the reason `searched_as`, if any, and merge neighbours with the same reason."""
    edges, reasons = [float(bands[0][0])], [bands[0][2] or searched_as]
    for near, _, reason in bands[1:]:
        if (reason or searched_as) != reasons[-1]:
            edges.append(float(near))
            reasons.append(reason or searched_as)
    return Layout((*edges, float(bands[-1][1])), tuple(reasons))


class Strip:
    """Consecutive blocks of one side that have the same bands, and whose outline is near enough a quadrilateral."""

    def __init__(self, side: str, first_ping: int, layout: Layout, start: Border | None) -> None:
        self.side, self.first_ping, self.pings, self.length_m = side, int(first_ping), 0, 0.0
        self.layout, self.reasons = layout, layout.reasons
        self.lowest = self.highest = layout.edges
        self.plane: Plane | None = None
        self.error_m = (start and start.pose.error_m) or 0.0
        # At each border between blocks: where the transducer was on `plane`, and a unit vector along its beam.
        self.beams: list[tuple[complex, complex]] = []
        # Turns a heading into the direction of this side's beam.
        self._abeam = -1j if side == "starboard" else 1j
        self._origin = start and start.point
        if start and start.ahead and start.pose.lat is not None and start.pose.lon is not None:
            self.plane = Plane(start.pose.lat, start.pose.lon)
            self.beams.append((0j, start.ahead * self._abeam))

    def extend(self, first_ping: int, pings: int, length_m: float, layout: Layout, end: Border | None) -> bool:
        """Take in a block if it fits. The first one always does."""
        if first_ping != self.first_ping + self.pings or (end is None) != (self.plane is None):
            return False
        if self.pings and (length_m == 0.0) != (self.length_m == 0.0):
            return False
        lowest, highest = self.lowest, self.highest
        if layout is not self.layout:
            if layout.reasons != self.reasons:
                return False
            for i, edge in enumerate(layout.edges):
                if edge < lowest[i]:
                    lowest = (*lowest[:i], edge, *lowest[i + 1 :])
                elif edge > highest[i]:
                    highest = (*highest[:i], edge, *highest[i + 1 :])
                if highest[i] - lowest[i] > EDGE_SPREAD_M:
                    return False
        if self.plane and self._origin and end and end.point and end.ahead:
            beam = self.plane.step(self._origin, end.point), end.ahead * self._abeam
            if not self._straight(beam, layout.edges[-1]):
                return False
            self.beams.append(beam)
            self.error_m = max(self.error_m, end.pose.error_m or 0.0)
        self.layout, self.lowest, self.highest = layout, lowest, highest
        self.pings += int(pings)
        self.length_m += float(length_m)
        return True

    def _straight(self, beam: tuple[complex, complex], far_m: float) -> bool:
        """Whether the track and the far edge would each stay near a straight line from the first beam to `beam`."""
        origin = far_m * self.beams[0][1]
        track, edge = beam[0], beam[0] + far_m * beam[1] - origin
        track_m, edge_m = abs(track), abs(edge)
        if track_m < 1e-6 or edge_m < 1e-6:
            return len(self.beams) == 1
        # Multiplying by these turns each line onto the real axis.
        track, edge = track.conjugate() / track_m, edge.conjugate() / edge_m
        low, high = -OUTLINE_ERROR_M, OUTLINE_ERROR_M
        for place, out in self.beams[1:]:
            near, far = place * track, (place + far_m * out - origin) * edge
            if not (low <= near.imag <= high and low <= near.real <= track_m + high):
                return False
            if not (low <= far.imag <= high and low <= far.real <= edge_m + high):
                return False
        return True

    def records(self, stream: str, rate: Rate | None = None) -> list[Coverage]:
        # An edge that varied between blocks takes the value that makes the searched band narrowest.
        reasons, bands = self.reasons, []
        near = self.highest[0] if reasons[0] is None else self.lowest[0]
        for reason, low, high in zip(reasons, self.lowest[1:], self.highest[1:], strict=True):
            far = max(low if reason is None else high, near)
            bands.append((near, far, reason))
            near = far
        shared = {"stream": stream, "side": self.side, "first_ping": self.first_ping, "pings": self.pings}
        error_m, records = round(self.error_m, 2) if self.plane else None, []
        for near, far, reason in [band for band in bands if band[1] > band[0]] or bands[:1]:
            pd, pd_by_range = UNSEARCHED
            if reason is None:
                pd, pd_by_range = rate(self.side, self.first_ping, self.pings, near, far) if rate else (None, None)
            # The constructor of a frozen class takes several times as long.
            records.append(record := object.__new__(Coverage))
            vars(record).update(
                shared,
                near_m=near,
                far_m=far,
                outline=self.plane and self._outline(self.plane, near, far, reason is None),
                area_m2=(far - near) * self.length_m,
                searched=reason is None,
                reason=reason,
                pd=pd,
                pd_by_range=pd_by_range,
                position_error_m=error_m,
            )
        return records

    def _outline(self, plane: Plane, near: float, far: float, searched: bool) -> tuple[tuple[float, float], ...] | None:
        (start, first), (end, last) = self.beams[0], self.beams[-1]
        ring = [start + near * first, end + near * last, end + far * last, start + far * first]
        # Nearly always the four corners turn one way, and need only be put in anticlockwise order.
        a, b, c, d = ring
        diagonal, other = c - a, d - b
        area = (diagonal.conjugate() * other).imag
        if abs(area) >= 1e-3 and _splits(diagonal, b - a, d - a) and _splits(other, a - b, c - b):
            return plane.lon_lats(ring if area > 0.0 else ring[::-1])
        # On the inside of a bend the first and last beams may cross. Claim only the triangle before the crossing.
        if searched and _cross(first, last):
            on_first, on_last = (_cross(end - start, out) / _cross(first, last) for out in (last, first))
            if near < on_first < far and near < on_last < far:
                ring[2:] = [start + on_first * first]
        if _crosses_itself(ring):
            ring = _hull(ring)
        area = sum(_cross(a, b) for a, b in zip(ring, ring[1:] + ring[:1], strict=True))
        if abs(area) < 1e-3:
            return None
        return plane.lon_lats(ring if area > 0.0 else ring[::-1])


def _cross(a: complex, b: complex) -> float:
    return a.real * b.imag - a.imag * b.real


def _splits(line: complex, a: complex, b: complex) -> bool:
    """Whether two points lie on opposite sides of a line through the origin."""
    return (line.conjugate() * a).imag * (line.conjugate() * b).imag < 0.0


def _crosses_itself(ring: list[complex]) -> bool:
    """A quadrilateral that crosses itself has two left turns and two right."""
    return len(ring) == 4 and sum(_cross(ring[i - 1] - ring[i - 2], ring[i] - ring[i - 1]) > 0 for i in range(4)) == 2


def _hull(points: list[complex]) -> list[complex]:
    """The convex hull, by Andrew's monotone chain."""
    ordered, hull = sorted(points, key=lambda point: (point.real, point.imag)), []
    for run in (ordered, ordered[::-1]):
        half: list[complex] = []
        for point in run:
            while len(half) > 1 and _cross(half[-1] - half[-2], point - half[-1]) <= 0.0:
                half.pop()
            half.append(point)
        hull += half[:-1]
    return hull
