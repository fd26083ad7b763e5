"""The record of where the seabed was searched and where not, built from the detector's short blocks of pings."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from auvdetect.detect.coverage import turns
from auvdetect.detect.coverage.areas import SIDEWAYS
from auvdetect.detect.coverage.border import Border
from auvdetect.detect.coverage.heading import HeadingMonitor
from auvdetect.detect.coverage.progress import ProgressMonitor, Span
from auvdetect.detect.coverage.strip import Band, Strip, layout_of
from auvdetect.geometry import Pose, turn_deg
from auvdetect.navigation.track import Track
from auvdetect.records import SIDES, Coverage

MAX_STRIP_M = 40.0
MAX_STRIP_PINGS = 4096
# An object could hide in a longer stretch of track with no ping.
MAX_SKIP_M = 0.5
# A longer gap is not believed, and gets no area. One that turns by more gets no outline.
MAX_GAP_M = 10_000.0
MAX_GAP_TURN_DEG = 30.0
# How far the fixes may disagree with the odometer, besides a share of the distance.
FIX_TOLERANCE_M = 2.0
CACHED_BORDERS = 16


class _Block(NamedTuple):
    """All that the navigation's verdict on a block depends on. `far_m` is the outer edge of its bands."""

    first_ping: int
    pings: int
    length_m: float
    far_m: float
    horizon: int


class _Piece(NamedTuple):
    """A block, or a part of one, with one verdict of the navigation."""

    first_ping: int
    pings: int
    swept_m: float  # the length that counts towards its area
    reason: str | None  # why the navigation rules out a search, if it does
    start: Border | None = None  # both are None unless they bound an outline
    end: Border | None = None


class CoverageBuilder:
    """Merges the blocks of one stream into coverage records, and adds what only navigation knows: turns, skipped
    track, and where the vehicle made no progress.

    Each call gives the records that it finished. `horizon` is the last ping whose navigation may be used.
    The Pd of searched bands is left unknown.
    """

    def __init__(self, stream: str, track: Track) -> None:
        self.stream = stream
        self._track = track
        self._open_strips: dict[str, Strip] = {}  # by side
        self._earliest_ping = math.inf
        # By ping. Neighbouring blocks and the two sides share a border, so their outlines meet exactly.
        self._borders: dict[int, Border] = {}
        self._progress = ProgressMonitor(track, self._border)
        self.heading = HeadingMonitor()
        # The two sides mostly bring the same block one after the other, so the last verdict is kept.
        self._last_block: tuple[int, int, float, float, int] | None = None
        self._last_pieces: list[_Piece] = []

    def add(
        self, side: str, first_ping: int, pings: int, length_m: float, bands: Sequence[Band], horizon: int
    ) -> list[Coverage]:
        """Add a block that is `length_m` long by the odometer. Its `bands` run from the track outward."""
        if pings <= 0:
            return []
        bands = tuple(bands) or (Band(0.0, 0.0, "lost bottom"),)
        _, far_m, _ = bands[-1]
        block = first_ping, pings, length_m, far_m, horizon
        if block != self._last_block:
            self._last_block = block
            self._last_pieces = self._pieces_of(*block)

        finished: list[Coverage] = []
        for first_ping, pings, swept_m, reason, start, end in self._last_pieces:
            layout = layout_of(bands, reason)
            strip = self._open_strips.get(side)
            if strip is None or not strip.extend(first_ping, pings, swept_m, layout, end):
                finished += self._close(side)
                strip = self._open_strips[side] = Strip(side, first_ping, layout, start)
                strip.extend(first_ping, pings, swept_m, layout, end)
            if strip.length_m >= MAX_STRIP_M or strip.pings >= MAX_STRIP_PINGS:
                finished += self._close(side)
        return finished

    def add_gap(self, first_ping: int, pings: int, reason: str, far_m: float | None, horizon: int) -> list[Coverage]:
        """Add pings that never reached the detector. `far_m` is how far they would have reached, if that is known.

        They get an area if the odometer measured the gap, and an outline if the fixes show a straight run.
        """
        finished = self.flush()
        if pings <= 0:
            return finished
        start = self._border(first_ping, horizon)
        end = Border(self._track.pose(first_ping + pings - 0.5, horizon))
        length_m = end.travelled_m - start.travelled_m
        is_measured = start.pose.travelled_m is not None and 0.0 < length_m <= MAX_GAP_M
        if far_m is None or not is_measured:
            return finished + [Coverage.of_gap(self.stream, side, first_ping, pings, reason, far_m) for side in SIDES]

        layout = layout_of((Band(0.0, far_m, reason),))
        has_outline = _is_straight_run(start, end, length_m)
        for side in SIDES:
            strip = Strip(side, first_ping, layout, start if has_outline else None)
            strip.extend(first_ping, pings, length_m, layout, end if has_outline else None)
            finished += strip.records(self.stream)
        return finished

    def flush(self) -> list[Coverage]:
        """Finish the open strips. More blocks may follow."""
        return self._close("port") + self._close("starboard")

    def _close(self, side: str) -> list[Coverage]:
        strip = self._open_strips.pop(side, None)
        return strip.records(self.stream) if strip else []

    def _border(self, ping: int, horizon: int) -> Border:
        """The border half a ping before `ping`."""
        border = self._borders.get(ping)
        if border is None:
            border = self._borders[ping] = Border(self._track.pose(ping - 0.5, horizon))
            if len(self._borders) > CACHED_BORDERS:
                del self._borders[next(iter(self._borders))]
        return border

    def _pieces_of(self, first_ping: int, pings: int, length_m: float, far_m: float, horizon: int) -> list[_Piece]:
        """A block, cut where the vehicle begins or ceases to make progress."""
        if first_ping < self._earliest_ping:
            self._earliest_ping = first_ping
        if self._track.says_nothing(first_ping, horizon):
            return [_Piece(first_ping, pings, length_m, None)]
        block = _Block(first_ping, pings, length_m, far_m, horizon)
        spans = self._progress.spans(first_ping, first_ping + pings, horizon)
        if len(spans) == 1:
            return [self._judge(block, spans[0].reason)]
        pieces = []
        for span, length_m in zip(spans, self._share_out_length(block, spans), strict=True):
            part = block._replace(first_ping=span.first_ping, pings=span.stop_ping - span.first_ping, length_m=length_m)
            pieces.append(self._judge(part, span.reason))
        return pieces

    def _share_out_length(self, block: _Block, spans: Sequence[Span]) -> list[float]:
        """The block's length, divided between its spans as the odometer ran."""
        cuts = [block.first_ping, *(span.stop_ping for span in spans)]
        readings_m = [self._track.pose(ping - 0.5, block.horizon).travelled_m or 0.0 for ping in cuts]
        scale = block.length_m / max(readings_m[-1] - readings_m[0], 1e-9)
        return [max(after - before, 0.0) * scale for before, after in pairwise(readings_m)]

    def _judge(self, block: _Block, no_progress: str | None) -> _Piece:
        """The navigation's verdict. `no_progress` is why the vehicle made none, if it did not."""
        first_ping, pings, length_m, _, horizon = block
        if self._track.blind(horizon):
            return _Piece(first_ping, pings, 0.0 if no_progress else length_m, no_progress)

        start = self._border(first_ping, horizon)
        end = self._border(first_ping + pings, horizon)
        skipped_m = end.pose.skipped_m - start.pose.skipped_m
        if skipped_m > MAX_SKIP_M:
            reason = "lost pings"
            length_m += skipped_m
            swept_m = length_m
        elif self._is_in_turn(block, start.pose, end.pose):
            reason = "turn"
            swept_m = length_m
            self.heading.break_leg()
        elif self._has_wrong_heading(block, end.pose, no_progress):
            # Which seabed the beams swept is unknown, so there is none to draw.
            return _Piece(first_ping, pings, length_m, "wrong heading")
        elif no_progress:
            # No new seabed passed, so there is none to count or to draw.
            return _Piece(first_ping, pings, 0.0, no_progress)
        else:
            reason = None
            swept_m = length_m * _crab_factor(end.pose)

        if _can_outline(start, end, length_m):
            return _Piece(first_ping, pings, swept_m, reason, start, end)
        return _Piece(first_ping, pings, swept_m, reason)

    def _has_wrong_heading(self, block: _Block, end: Pose, no_progress: str | None) -> bool:
        """A vehicle that seems to move sideways is taken to do so, unless its heading shows a known mistake."""
        if no_progress not in (None, SIDEWAYS):
            self.heading.break_leg()
            return False
        horizon = block.horizon
        is_off = self.heading.is_off_course(end, block.length_m, lambda: self._track.pose(horizon, horizon))
        return is_off and (no_progress is None or self.heading.rules_out_sideways)

    def _is_in_turn(self, block: _Block, start: Pose, end: Pose) -> bool:
        if not turns.distorts_picture(start, end, block.length_m, block.far_m):
            return False
        first_ping, last_ping = turns.window_around(block.first_ping, block.pings, block.length_m, block.far_m)
        before = self._track.pose(max(first_ping, self._earliest_ping), block.horizon)
        after = self._track.pose(min(last_ping, block.horizon), block.horizon)
        return turns.is_turn(start, end, before, after)


def _crab_factor(pose: Pose) -> float:
    """A vehicle that crabs sweeps only this share of the area that it would if it followed its heading."""
    if pose.course_deg is None or pose.heading_deg is None:
        return 1.0
    return abs(math.cos(math.radians(pose.heading_deg - pose.course_deg)))


def _apart_m(start: Border, end: Border) -> float | None:
    """The distance between two borders, if both have the position and the heading that an outline needs."""
    if start.point is None or end.point is None or start.ahead is None or end.ahead is None:
        return None
    return math.dist(start.point, end.point)


def _can_outline(start: Border, end: Border, length_m: float) -> bool:
    """An outline across a jump of the navigation would claim seabed that the vehicle never passed."""
    apart_m = _apart_m(start, end)
    if apart_m is None or start.pose.chain != end.pose.chain:
        return False
    return apart_m <= 1.5 * length_m + FIX_TOLERANCE_M


def _is_straight_run(start: Border, end: Border, length_m: float) -> bool:
    apart_m = _apart_m(start, end)
    if apart_m is None or abs(apart_m - length_m) > 0.1 * length_m + FIX_TOLERANCE_M:
        return False
    return abs(turn_deg(start.pose.heading_deg or 0.0, end.pose.heading_deg or 0.0)) <= MAX_GAP_TURN_DEG
