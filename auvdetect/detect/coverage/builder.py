"""The record of where the seabed was searched and where not, built from the detector's short blocks of pings."""

import math
from collections.abc import Sequence

from auvdetect.detect.coverage.border import Border
from auvdetect.detect.coverage.progress import Progress
from auvdetect.detect.coverage.strip import UNSEARCHED, Band, Rate, Strip, layout_of
from auvdetect.geometry import Pose, turn_deg
from auvdetect.navigation.track import Track
from auvdetect.records import SIDES, Coverage

MAX_STRIP_M = 40.0
MAX_STRIP_PINGS = 4096

# A block is in a turn if yaw stretches or squeezes its far edge by more than TURN_DISTORTION, and the vehicle turns
# by TURN_DEG or more over a window that reaches at least TURN_REACH_M before and after it.
TURN_DISTORTION = 0.5
TURN_REACH_M = 6.0
TURN_DEG = 12.0
# A swing of the heading that spoils the picture even if the vehicle keeps its course.
SWING_DEG = 35.0

# An object could hide in a longer stretch of track with no ping.
MAX_SKIP_M = 0.5
# A longer gap is not believed, and gets no area.
MAX_GAP_M = 10_000.0


# Pings with one verdict of the navigation: the first and their count, the two ends if they bound an outline, any reason
# why they were not searched, and the length that they swept.
_Leg = tuple[int, int, Border | None, Border | None, str | None, float]


def _apart_m(a: Border, b: Border) -> float | None:
    """The distance between two borders, if both are complete enough to bound an outline."""
    if a.point is None or b.point is None or a.ahead is None or b.ahead is None:
        return None
    return math.dist(a.point, b.point)


class CoverageBuilder:
    """Merges the blocks of one stream into coverage records, and adds what only navigation knows: turns, skips,
    and where the vehicle made no progress.

    Each call gives the records that it finished. `horizon` is the last ping whose navigation may be used.
    `rate` gives the Pd of a searched band, which without it is unknown.
    """

    def __init__(self, stream: str, track: Track, rate: Rate | None = None) -> None:
        self.stream, self._track, self._rate = stream, track, rate
        self._open: dict[str, Strip] = {}
        self._first_ping = math.inf
        # Neighbouring blocks and the two sides share a border, so their outlines meet exactly.
        self._borders: dict[int, Border] = {}
        self._progress = Progress(track, self._border)
        # The two sides mostly ask the same of the navigation, one after the other.
        self._asked: tuple[float, ...] = ()
        self._answer: list[_Leg] = []

    def add(
        self, side: str, first_ping: int, pings: int, length_m: float, bands: Sequence[Band], horizon: int
    ) -> list[Coverage]:
        """Add a block. `bands` are (near_m, far_m, reason) from nadir outward, with no reason where searched."""
        if pings <= 0:
            return []
        bands = tuple(bands) or ((0.0, 0.0, "lost bottom"),)
        if (asked := (first_ping, pings, length_m, bands[-1][1], horizon)) != self._asked:
            self._asked, self._answer = asked, self._legs(*asked)
        done: list[Coverage] = []
        for first, count, start, end, reason, swept_m in self._answer:
            layout, strip = layout_of(bands, reason), self._open.get(side)
            if strip is None or not strip.extend(first, count, swept_m, layout, end):
                done += self._close(side)
                strip = self._open[side] = Strip(side, first, layout, start)
                strip.extend(first, count, swept_m, layout, end)
            if strip.length_m >= MAX_STRIP_M or strip.pings >= MAX_STRIP_PINGS:
                done += self._close(side)
        return done

    def add_gap(self, first_ping: int, pings: int, reason: str, far_m: float | None, horizon: int) -> list[Coverage]:
        """Add pings that never reached the detector. They get an outline if the fixes show a straight run."""
        done = self.flush(horizon)
        if pings <= 0:
            return done
        start, end = self._border(first_ping, horizon), Border(self._track.pose(first_ping + pings - 0.5, horizon))
        length_m = end.travelled_m - start.travelled_m
        measured = start.pose.travelled_m is not None and 0.0 < length_m <= MAX_GAP_M
        apart_m = _apart_m(start, end)
        straight = (
            apart_m is not None
            and abs(apart_m - length_m) <= 0.1 * length_m + 2.0
            and abs(turn_deg(start.pose.heading_deg or 0.0, end.pose.heading_deg or 0.0)) <= 30.0
        )
        for side in SIDES:
            if far_m is None or not measured:
                near_m = None if far_m is None else 0.0
                where = {"stream": self.stream, "side": side, "first_ping": first_ping, "pings": pings}
                unknown = {"near_m": near_m, "far_m": far_m, "outline": None, "area_m2": None}
                verdict = {"searched": False, "reason": reason, "pd": UNSEARCHED[0], "pd_by_range": UNSEARCHED[1]}
                done.append(Coverage.from_dict(where | unknown | verdict))
            else:
                layout = layout_of(((0.0, far_m, reason),))
                strip = Strip(side, first_ping, layout, start if straight else None)
                strip.extend(first_ping, pings, length_m, layout, end if straight else None)
                done += strip.records(self.stream)
        return done

    def flush(self, horizon: int) -> list[Coverage]:
        """Finish the open strips. More blocks may follow."""
        return [record for side in SIDES for record in self._close(side)]

    def _close(self, side: str) -> list[Coverage]:
        strip = self._open.pop(side, None)
        return strip.records(self.stream, self._rate) if strip else []

    def _border(self, ping: int, horizon: int) -> Border:
        """The place half a ping before `ping`."""
        border = self._borders.get(ping)
        if border is None:
            border = self._borders[ping] = Border(self._track.pose(ping - 0.5, horizon))
            if len(self._borders) > 16:
                del self._borders[next(iter(self._borders))]
        return border

    def _legs(self, first_ping: int, pings: int, length_m: float, far_m: float, horizon: int) -> list[_Leg]:
        """A block, cut where the vehicle begins or ceases to make progress."""
        self._first_ping = min(self._first_ping, first_ping)
        spans = self._progress.spans(first_ping, first_ping + pings, horizon)
        if len(spans) == 1:
            return [self._leg(first_ping, pings, length_m, far_m, spans[0][2], horizon)]
        marks = [
            self._track.pose(ping - 0.5, horizon).travelled_m or 0.0 for ping in (first_ping, *(s[1] for s in spans))
        ]
        scale = length_m / max(marks[-1] - marks[0], 1e-9)
        return [
            self._leg(first, stop - first, max(after - before, 0.0) * scale, far_m, idle, horizon)
            for (first, stop, idle), before, after in zip(spans, marks, marks[1:], strict=False)
        ]

    def _leg(self, first_ping: int, pings: int, length_m: float, far_m: float, idle: str | None, horizon: int) -> _Leg:
        """`idle` is why the vehicle made no progress, if it did not."""
        if self._track.blind(horizon):
            return first_ping, pings, None, None, idle, 0.0 if idle else length_m
        start, end = self._border(first_ping, horizon), self._border(first_ping + pings, horizon)
        a, b, reason, narrowing = start.pose, end.pose, idle, 1.0
        if (skipped_m := b.skipped_m - a.skipped_m) > MAX_SKIP_M:
            reason, length_m = "lost pings", length_m + skipped_m
        elif self._turning(a, b, first_ping, pings, length_m, far_m, horizon):
            reason = "turn"
        elif idle:
            # No new seabed passed, so there is none to count or to draw.
            return first_ping, pings, None, None, idle, 0.0
        elif b.course_deg is not None and b.heading_deg is not None:
            # A crabbing vehicle sweeps a narrower strip.
            narrowing = abs(math.cos(math.radians(b.heading_deg - b.course_deg)))
        # An outline across a jump of the navigation would claim seabed that the vehicle never passed.
        apart_m = _apart_m(start, end)
        if apart_m is None or a.chain != b.chain or apart_m > 1.5 * length_m + 2.0:
            return first_ping, pings, None, None, reason, length_m * narrowing
        return first_ping, pings, start, end, reason, length_m * narrowing

    def _turning(
        self, start: Pose, end: Pose, first_ping: int, pings: int, length_m: float, far_m: float, horizon: int
    ) -> bool:
        if start.heading_deg is None or end.heading_deg is None:
            return False
        here = turn_deg(start.heading_deg, end.heading_deg)
        if math.radians(abs(here)) * far_m <= TURN_DISTORTION * length_m:
            return False
        # Yawing about a straight course is as fast as a turn, so look at the net change over a longer window.
        pings_a_metre = min(pings / max(length_m, 1e-3), 200.0)
        behind_m = max(math.radians(TURN_DEG) * far_m / TURN_DISTORTION - TURN_REACH_M, TURN_REACH_M)
        before = self._track.pose(max(first_ping - min(behind_m * pings_a_metre, 4000.0), self._first_ping), horizon)
        after = self._track.pose(min(first_ping + pings + TURN_REACH_M * pings_a_metre, horizon), horizon)
        before, after = start if before.heading_deg is None else before, end if after.heading_deg is None else after
        sign = math.copysign(1.0, here)
        swing = sign * turn_deg(before.heading_deg or 0.0, after.heading_deg or 0.0)
        by_compass = start.heading_deg != start.course_deg
        if by_compass and max(swing, abs(here)) >= SWING_DEG:
            return True
        if before.course_deg is None or after.course_deg is None:
            return swing >= 2.0 * TURN_DEG
        noise = 3.0 * math.hypot(before.course_error_deg or 0.0, after.course_error_deg or 0.0)
        if by_compass and noise > swing >= 2.0 * TURN_DEG:
            return True  # the fixes are too poor to contradict the compass
        return swing >= TURN_DEG and sign * turn_deg(before.course_deg, after.course_deg) >= max(TURN_DEG, noise)
