"""Whether the beams swept new seabed: not while the vehicle rests, slides sideways or goes back over its track."""

from collections import deque
from collections.abc import Callable

from auvdetect.detect.coverage.areas import RETRACED, SIDEWAYS, STATIONARY
from auvdetect.detect.coverage.border import Border
from auvdetect.geometry import Plane
from auvdetect.navigation.track import Track

# Progress is measured over at least this much of the odometer, so that noise in the fixes does not decide it.
LEAST_M = 3.0
# The share of the odometer's distance that must lie along the heading. A crab of 60 degrees leaves this much.
SHARE = 0.5
# A vehicle that was making progress keeps the benefit of this much of its track, should one stretch fall short.
BEHIND_M = 7.0
# One that was not must gain this much. If it is also slow it must go nearly straight, as wandering fixes do not.
RESUME_M = 4.0
SLOW_MPS, SLOW_SHARE = 0.3, 0.75
# How much of the latest new track is remembered, and how near to it counts as on it. Coming back later is a new pass.
MEMORY_M = 50.0
BESIDE_M, BEYOND_M = 3.0, 0.5
PARALLEL_COS = 0.8

Span = tuple[int, int, str | None]


class Progress:
    """Judges each ping of a stream once, in order, so that both sides get the same verdict.

    `border(ping, horizon)` gives the place half a ping before `ping`.
    """

    def __init__(self, track: Track, border: Callable[[int, int], Border]) -> None:
        self._track, self._border = track, border
        self._judged = -1
        self._idle: deque[Span] = deque()
        # Why the last stretch made no progress, if it did not; and its step, if it did.
        self._reason: str | None = None
        self._step = 0j
        self._plane: Plane | None = None
        self._behind: deque[Border] = deque()
        self._swept: deque[tuple[Border, Border, float]] = deque()
        self._swept_m = 0.0

    def spans(self, first_ping: int, stop: int, horizon: int) -> list[Span]:
        """The pings up to `stop` as runs of (first, stop, reason), with no reason where the vehicle made progress."""
        if stop > self._judged:
            self._judge(max(first_ping, self._judged), stop, horizon)
        spans: list[Span] = []
        for start, end, reason in self._idle:
            if start < stop and end > first_ping:
                if start > first_ping:
                    spans.append((first_ping, start, None))
                spans.append((max(start, first_ping), first_ping := min(end, stop), reason))
        if first_ping < stop:
            spans.append((first_ping, stop, None))
        return spans

    def _judge(self, ping: int, stop: int, horizon: int) -> None:
        # The other side may still ask for this block, which is never as long as this.
        while self._idle and self._idle[0][1] < ping - 4096:
            self._idle.popleft()
        if ping != self._judged:
            self._behind.clear()
        self._judged = stop
        for start, end in (*self._track.still(ping, stop, horizon), (stop, stop)):
            if ping < start and not self._track.blind(horizon) and (reason := self._measure(ping, start, horizon)):
                self._note(ping, start, reason)
            if start < end:
                self._note(start, end, STATIONARY)
                self._behind.clear()
            ping = end

    def _note(self, start: int, stop: int, reason: str) -> None:
        if self._idle and self._idle[-1][1:] == (start, reason):
            start = self._idle.pop()[0]
        self._idle.append((start, stop, reason))

    def _measure(self, first_ping: int, stop: int, horizon: int) -> str | None:
        """Why the fixes show no progress over these pings, if they do."""
        start, end = self._border(first_ping, horizon), self._border(stop, horizon)
        length_m = end.travelled_m - start.travelled_m
        if 0.0 < length_m < LEAST_M:
            stop = min(first_ping + int((stop - first_ping) * LEAST_M / length_m), horizon + 1)
            end = Border(self._track.pose(stop - 0.5, horizon))
            length_m = end.travelled_m - start.travelled_m
        if not (start.fixed and end.fixed):
            self._reason, self._step = None, 0j
            return None
        if start.pose.chain != end.pose.chain:
            # The navigation jumped, so the step is unknown.
            self._behind.clear()
            return self._reason

        step = self._between(start, end)
        steady = _along(start, step) >= SHARE * length_m
        if not (steady and (step * self._step.conjugate()).real > 0.0):
            self._reason = self._doubt(start, end, steady, horizon)
        if self._reason:
            self._step = 0j
            self._behind.clear()
        else:
            self._step = step if steady or not self._step else self._step
            self._remember(start, end, length_m)
        return self._reason

    def _doubt(self, start: Border, end: Border, steady: bool, horizon: int) -> str | None:
        """Judge a stretch that does not plainly carry on from the one before, by the track as far as it is known."""
        first = self._behind[0] if self._behind and not steady else start
        last = Border(self._track.pose(horizon, horizon))
        if not last.fixed or last.pose.chain != start.pose.chain:
            last = end
        step, length_m = self._between(first, last), last.travelled_m - first.travelled_m
        along_m = _along(start, step)
        slow = along_m < SLOW_MPS * ((last.pose.clock_s or 0.0) - (first.pose.clock_s or 0.0))
        if self._step:
            advancing = along_m >= SHARE * length_m
        else:
            advancing = along_m >= (SLOW_SHARE if slow else SHARE) * length_m
            advancing &= along_m >= RESUME_M or not (slow or self._reason)
            advancing &= steady or not self._reason
        if steady and self._retraces(start, end):
            return RETRACED
        if advancing:
            return None
        return SIDEWAYS if abs(step) >= max(SHARE * length_m, LEAST_M) and along_m < SHARE * abs(step) else STATIONARY

    def _retraces(self, start: Border, end: Border) -> bool:
        step = self._between(start, end)
        for first, last, _ in self._swept:
            old = self._between(first, last)
            if abs((step * old.conjugate()).real) <= PARALLEL_COS * abs(step) * abs(old):
                continue
            for share in (0.5, 1.0):
                place = (self._between(first, start) + share * step) * old.conjugate() / abs(old)
                if abs(place.imag) <= BESIDE_M and -BEYOND_M <= place.real <= abs(old) + BEYOND_M:
                    return True
        return False

    def _remember(self, start: Border, end: Border, length_m: float) -> None:
        self._behind.append(start)
        while start.travelled_m - self._behind[0].travelled_m > BEHIND_M:
            self._behind.popleft()
        self._swept.append((start, end, length_m))
        self._swept_m += length_m
        while len(self._swept) > 1 and self._swept_m - self._swept[0][2] > MEMORY_M:
            self._swept_m -= self._swept.popleft()[2]

    def _between(self, start: Border, end: Border) -> complex:
        """The step from one border to another, in metres east and north."""
        assert start.point and end.point and start.pose.lat is not None and start.pose.lon is not None
        if self._plane is None or not self._plane.is_near(start.point):
            self._plane = Plane(start.pose.lat, start.pose.lon)
        return self._plane.step(start.point, end.point)


def _along(start: Border, step: complex) -> float:
    """How much of a step lies along the heading, ahead or astern."""
    return abs(step) if start.ahead is None else abs((step * start.ahead.conjugate()).real)
