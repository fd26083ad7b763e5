"""The record of where the seabed was searched and where not, built from the detector's short blocks of pings."""

import math
from collections.abc import Sequence

from auvdetect.detect.coverage.strip import Band, Strip
from auvdetect.geometry import Pose, distance_m, turn_deg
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
        self._open: dict[str, Strip] = {}
        self._first_ping = math.inf
        # Neighbouring blocks and the two sides share a border, so their outlines meet exactly.
        self._borders: dict[int, Pose] = {}

    def add(
        self, side: str, first_ping: int, pings: int, length_m: float, bands: Sequence[Band], horizon: int
    ) -> list[Coverage]:
        """Add a block. `bands` are (near_m, far_m, reason) from nadir outward, with no reason where searched."""
        if pings <= 0:
            return []
        self._first_ping = min(self._first_ping, first_ping)
        bands = bands or [(0.0, 0.0, "lost bottom")]
        start = end = reason = None
        if not self._track.blind(horizon):
            start, end, reason, length_m = self._navigate(first_ping, pings, length_m, bands[-1][1], horizon)
        bands = _joined(bands, reason)
        done, strip = [], self._open.get(side)
        if strip is None or not strip.extend(first_ping, pings, length_m, bands, end):
            done = self._close(side)
            strip = self._open[side] = Strip(side, first_ping, bands, start)
            strip.extend(first_ping, pings, length_m, bands, end)
        if strip.length_m >= MAX_STRIP_M or strip.pings >= MAX_STRIP_PINGS:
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
                strip = Strip(side, first_ping, bands, start if straight else None)
                strip.extend(first_ping, pings, length_m, bands, end if straight else None)
                done += strip.records(self.stream)
        return done

    def flush(self, horizon: int) -> list[Coverage]:
        """Finish the open strips. More blocks may follow."""
        return [record for side in SIDES for record in self._close(side)]

    def _close(self, side: str) -> list[Coverage]:
        strip = self._open.pop(side, None)
        return strip.records(self.stream) if strip else []

    def _border(self, ping: int, horizon: int) -> Pose:
        """The pose half a ping before `ping`."""
        pose = self._borders.get(ping)
        if pose is None:
            pose = self._borders[ping] = self._track.pose(ping - 0.5, horizon)
            if len(self._borders) > 16:
                del self._borders[next(iter(self._borders))]
        return pose

    def _navigate(
        self, first_ping: int, pings: int, length_m: float, far_m: float, horizon: int
    ) -> tuple[Pose | None, Pose | None, str | None, float]:
        """A block's two ends if they bound an outline, any reason why it was not searched, and the length it swept."""
        start, end = self._border(first_ping, horizon), self._border(first_ping + pings, horizon)
        reason, narrowing = None, 1.0
        if (skipped_m := end.skipped_m - start.skipped_m) > MAX_SKIP_M:
            reason, length_m = "lost pings", length_m + skipped_m
        elif self._turning(start, end, first_ping, pings, length_m, far_m, horizon):
            reason = "turn"
        elif end.course_deg is not None and end.heading_deg is not None:
            # A crabbing vehicle sweeps a narrower strip.
            narrowing = abs(math.cos(math.radians(end.heading_deg - end.course_deg)))
        # An outline across a jump of the navigation would claim seabed that the vehicle never passed.
        apart_m = _apart_m(start, end)
        if apart_m is None or start.chain != end.chain or apart_m > 1.5 * length_m + 2.0:
            return None, None, reason, length_m * narrowing
        return start, end, reason, length_m * narrowing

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


def _joined(bands: Sequence[Band], searched_as: str | None) -> list[Band]:
    """Give the searched bands the reason `searched_as`, if any, and merge neighbours with the same reason."""
    joined: list[Band] = []
    for near, far, given in bands:
        reason = given or searched_as
        if joined and joined[-1][2] == reason:
            joined[-1] = (joined[-1][0], float(far), reason)
        else:
            joined.append((float(near), float(far), reason))
    return joined
