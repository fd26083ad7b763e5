"""Whether the beams swept new seabed: not while the vehicle rests, slides sideways or goes back over its track.

The track itself knows where the vehicle stood still. Elsewhere the step between fixes is set against the odometer, for
an odometer can run on while the vehicle gets nowhere. Steps are complex numbers: east + i north, in metres.
"""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from auvdetect.detect.coverage.areas import RETRACED, SIDEWAYS, STATIONARY
from auvdetect.detect.coverage.border import Border
from auvdetect.geometry import Plane
from auvdetect.navigation.track import Track

# Progress is measured over at least this much of the odometer, so that noise in the fixes does not decide it.
MIN_STRETCH_M = 3.0
# The share of the odometer's distance that must lie along the heading. A crab of 60 degrees leaves this much.
MIN_FORWARD_SHARE = 0.5
# If one stretch falls short after progress, it is judged together with this much of the track before it.
LOOK_BACK_M = 7.0
# After a halt the vehicle must gain this much. If it is slow it must also go straight, as wandering fixes do not.
RESUME_M = 4.0
SLOW_MPS = 0.3
SLOW_FORWARD_SHARE = 0.75
# How much of the latest new track is remembered. Coming back to older track is a new pass.
MEMORY_M = 50.0
# A stretch retraces an old one if it is this parallel, and lies this near to its side and to its ends.
PARALLEL_COS = 0.8
BESIDE_M = 3.0
BEYOND_M = 0.5
# Verdicts are kept for the other side to ask for. No block has this many pings.
KEPT_PINGS = 4096


class Span(NamedTuple):
    """A run of pings, with the reason why the vehicle made no progress, or None if it did."""

    first_ping: int
    stop_ping: int
    reason: str | None


class _Stretch(NamedTuple):
    start: Border
    end: Border

    @property
    def length_m(self) -> float:
        """By the odometer."""
        return self.end.travelled_m - self.start.travelled_m


class ProgressMonitor:
    """Judges each ping of a stream once, in order, so that both sides get the same verdict.

    `border(ping, horizon)` gives the border half a ping before `ping`.
    """

    def __init__(self, track: Track, border: Callable[[int, int], Border]) -> None:
        self._track = track
        self._border = border
        self._plane: Plane | None = None
        self._next_ping = -1  # the first that has no verdict
        self._idle_spans: deque[Span] = deque()  # those with no progress
        # The last stretch either made no progress, for a reason, or made a step. The other is None or 0.
        self._last_reason: str | None = None
        self._last_step = 0j
        self._look_back: deque[Border] = deque()  # the starts of the latest unbroken stretches of progress
        self._new_track: deque[_Stretch] = deque()
        self._new_track_m = 0.0

    def spans(self, first_ping: int, stop_ping: int, horizon: int) -> list[Span]:
        """These pings, cut wherever the vehicle begins or ceases to make progress."""
        if stop_ping > self._next_ping:
            self._judge(max(first_ping, self._next_ping), stop_ping, horizon)
        spans = []
        ping = first_ping
        for idle in self._idle_spans:
            if idle.first_ping >= stop_ping or idle.stop_ping <= ping:
                continue
            if idle.first_ping > ping:
                spans.append(Span(ping, idle.first_ping, None))
                ping = idle.first_ping
            spans.append(Span(ping, min(idle.stop_ping, stop_ping), idle.reason))
            ping = spans[-1].stop_ping
        if ping < stop_ping:
            spans.append(Span(ping, stop_ping, None))
        return spans

    def _judge(self, first_ping: int, stop_ping: int, horizon: int) -> None:
        """Add to the idle spans those among these new pings."""
        while self._idle_spans and self._idle_spans[0].stop_ping < first_ping - KEPT_PINGS:
            self._idle_spans.popleft()
        if first_ping != self._next_ping:
            self._look_back.clear()
        self._next_ping = stop_ping

        ping = first_ping
        for still_first, still_stop in self._track.still(first_ping, stop_ping, horizon):
            self._judge_moving(ping, still_first, horizon)
            self._add_idle(still_first, still_stop, STATIONARY)
            self._look_back.clear()
            ping = still_stop
        self._judge_moving(ping, stop_ping, horizon)

    def _judge_moving(self, first_ping: int, stop_ping: int, horizon: int) -> None:
        """Judge pings over which the odometer ran."""
        if first_ping >= stop_ping or self._track.blind(horizon):
            return
        self._follow(self._stretch_from(first_ping, stop_ping, horizon), horizon)
        if self._last_reason:
            self._add_idle(first_ping, stop_ping, self._last_reason)

    def _add_idle(self, first_ping: int, stop_ping: int, reason: str) -> None:
        spans = self._idle_spans
        if spans and spans[-1].stop_ping == first_ping and spans[-1].reason == reason:
            first_ping = spans.pop().first_ping
        spans.append(Span(first_ping, stop_ping, reason))

    def _stretch_from(self, first_ping: int, stop_ping: int, horizon: int) -> _Stretch:
        """The track of these pings, lengthened to `MIN_STRETCH_M` as far as the horizon allows."""
        stretch = _Stretch(self._border(first_ping, horizon), self._border(stop_ping, horizon))
        if not 0.0 < stretch.length_m < MIN_STRETCH_M:
            return stretch
        pings = int((stop_ping - first_ping) * MIN_STRETCH_M / stretch.length_m)
        stop_ping = min(first_ping + pings, horizon + 1)
        return _Stretch(stretch.start, Border(self._track.pose(stop_ping - 0.5, horizon)))

    def _follow(self, stretch: _Stretch, horizon: int) -> None:
        """Make this the last stretch, and set `_last_reason` to its verdict."""
        start, end = stretch
        if not (start.has_fix and end.has_fix):
            # Nothing contradicts the odometer.
            self._last_reason = None
            self._last_step = 0j
            return
        if start.pose.chain != end.pose.chain:
            # The navigation jumped, so the step is unknown and the last verdict stands.
            self._look_back.clear()
            return

        step = self._step(start, end)
        follows_heading = _along_heading_m(start, step) >= MIN_FORWARD_SHARE * stretch.length_m
        carries_on = follows_heading and _dot(step, self._last_step) > 0.0
        if not carries_on:
            self._last_reason = self._reason_for_no_progress(stretch, follows_heading, horizon)
        if self._last_reason:
            self._last_step = 0j
            self._look_back.clear()
            return
        if follows_heading or not self._last_step:
            self._last_step = step
        self._remember(stretch)

    def _reason_for_no_progress(self, stretch: _Stretch, follows_heading: bool, horizon: int) -> str | None:
        """Judge a stretch that does not plainly carry on from the last, by the track as far ahead as it is known."""
        first = self._look_back[0] if self._look_back and not follows_heading else stretch.start
        last = Border(self._track.pose(horizon, horizon))
        if not last.has_fix or last.pose.chain != stretch.start.pose.chain:
            last = stretch.end
        window = _Stretch(first, last)
        step = self._step(first, last)
        forward_m = _along_heading_m(stretch.start, step)

        if follows_heading and self._retraces(stretch):
            return RETRACED
        if self._is_advancing(window, forward_m, follows_heading):
            return None
        has_moved = abs(step) >= max(MIN_FORWARD_SHARE * window.length_m, MIN_STRETCH_M)
        if has_moved and forward_m < MIN_FORWARD_SHARE * abs(step):
            return SIDEWAYS
        return STATIONARY

    def _is_advancing(self, window: _Stretch, forward_m: float, follows_heading: bool) -> bool:
        """Whether gaining `forward_m` over the window is progress. It takes more to start than to keep going."""
        if self._last_step:
            return forward_m >= MIN_FORWARD_SHARE * window.length_m
        was_idle = self._last_reason is not None
        duration_s = (window.end.pose.clock_s or 0.0) - (window.start.pose.clock_s or 0.0)
        is_slow = forward_m < SLOW_MPS * duration_s
        if was_idle and not follows_heading:
            return False
        if (was_idle or is_slow) and forward_m < RESUME_M:
            return False
        share = SLOW_FORWARD_SHARE if is_slow else MIN_FORWARD_SHARE
        return forward_m >= share * window.length_m

    def _retraces(self, stretch: _Stretch) -> bool:
        """Whether the middle or the end of a stretch lies on recent track that runs parallel to it."""
        step = self._step(stretch.start, stretch.end)
        for old in self._new_track:
            old_step = self._step(old.start, old.end)
            if abs(_dot(step, old_step)) <= PARALLEL_COS * abs(step) * abs(old_step):
                continue
            for share in (0.5, 1.0):
                place = self._step(old.start, stretch.start) + share * step
                # The real part is along the old stretch, and the imaginary part across it.
                offset = place * old_step.conjugate() / abs(old_step)
                if abs(offset.imag) <= BESIDE_M and -BEYOND_M <= offset.real <= abs(old_step) + BEYOND_M:
                    return True
        return False

    def _remember(self, stretch: _Stretch) -> None:
        self._look_back.append(stretch.start)
        while stretch.start.travelled_m - self._look_back[0].travelled_m > LOOK_BACK_M:
            self._look_back.popleft()
        self._new_track.append(stretch)
        self._new_track_m += stretch.length_m
        while len(self._new_track) > 1 and self._new_track_m - self._new_track[0].length_m > MEMORY_M:
            self._new_track_m -= self._new_track.popleft().length_m

    def _step(self, start: Border, end: Border) -> complex:
        """From one border to another. Both must have a position."""
        assert start.point and end.point and start.pose.lat is not None and start.pose.lon is not None
        if self._plane is None or not self._plane.is_near(start.point):
            self._plane = Plane(start.pose.lat, start.pose.lon)
        return self._plane.step(start.point, end.point)


def _dot(a: complex, b: complex) -> float:
    return (a * b.conjugate()).real


def _along_heading_m(start: Border, step: complex) -> float:
    """How much of a step lies along the heading, ahead or astern. All of it, if the heading is unknown."""
    return abs(step) if start.ahead is None else abs(_dot(step, start.ahead))
