"""The streaming detector: swaths in, detections and coverage out. It has no socket, file or clock."""

import math
from collections import deque
from collections.abc import Iterable, Iterator

import numpy as np

from auvdetect.detect.coverage.blocks import Blocks
from auvdetect.detect.coverage.builder import CoverageBuilder
from auvdetect.detect.coverage.rating import Rater
from auvdetect.detect.image.ledger import BLOCK_LAG
from auvdetect.detect.image.rows import RING
from auvdetect.detect.outlets import Candidate, Outlets
from auvdetect.detect.scoring import cnn, mlp
from auvdetect.detect.segment import Segment
from auvdetect.detect.setting import Setting
from auvdetect.detect.sighting import sighting
from auvdetect.errors import InputError
from auvdetect.model import Model, load_model
from auvdetect.navigation.track import Track
from auvdetect.records import SIDES, Coverage, Detection, Swath

# The picture runs on across a gap this short, so that an object on it is not cut in two.
MAX_BRIDGE_M = 0.4
# The track may run only so far ahead of the rows that ask it for positions.
PINGS_AT_ONCE = 1024
# Coverage that nobody takes is dropped, oldest first: about a day's worth.
MAX_WAITING_COVERAGE = 50_000


class Detector:
    """Finds objects in one pass and in bounded memory. The same pings give the same results however they are cut.

    `threshold` defaults to the model's; `-math.inf` gives every candidate that survives overlap suppression.
    """

    def __init__(
        self, model: Model | None = None, *, threshold: float | None = None, outlets: Outlets | None = None
    ) -> None:
        if not isinstance(model, Model | None):
            raise InputError(f"{model}: a detector takes a Model; read the file with load_model first")
        self.model = load_model() if model is None else model
        self._outlets = outlets or Outlets()
        self._rater = Rater(self.model, self._outlets.conditions)
        self.threshold = self.model.threshold if threshold is None else threshold
        self.stream: str | None = None
        self.next_ping: int | None = None
        self._cnn, self._mlp = cnn.pack(self.model.cnn), mlp.pack(self.model)
        self._next_origin = 0
        self._coverage: deque[Coverage] = deque(maxlen=MAX_WAITING_COVERAGE)
        self._segment: Segment | None = None
        self._spare: Segment | None = None  # an earlier stream's, whose memory may serve again
        self._blocks: Blocks | None = None  # set while a segment is open
        self._far_m: float | None = None
        self._track = Track()
        self._builder = CoverageBuilder("", self._track)

    @property
    def threshold(self) -> float:
        return self._threshold

    @threshold.setter
    def threshold(self, threshold: float) -> None:
        if math.isnan(threshold := float(threshold)):
            raise InputError("the threshold must be a number")
        self._threshold = threshold
        self._rater.set_threshold(threshold)

    def push(self, swath: Swath) -> list[Detection]:
        """Take in a swath and give the detections that it completes.

        A new stream name flushes the old stream. Pings that were seen already are ignored, and a jump in the ping
        numbers is recorded as not searched.
        """
        found = self._enter(swath.stream, swath.first_ping)
        assert self.next_ping is not None
        setting, start = Setting.of(swath), max(self.next_ping - swath.first_ping, 0)
        while start < swath.pings:
            ping, missed = swath.first_ping + start, swath.first_ping + start - self.next_ping
            if self._segment and not self._segment.setting.matches(setting):
                found += self._change_setting(self._segment, setting, ping)
            # The ping after a gap goes alone, so that the track knows the same whatever the size of the swath.
            stop = start + 1 if missed else min(start + PINGS_AT_ONCE, swath.pings)
            steps_m = self._track.push(swath, start, stop)
            if self._outlets.lap:
                self._outlets.lap("navigation")
            if missed and self._blocks and missed * steps_m[0] <= MAX_BRIDGE_M:
                self._blocks.leave_out((0, 1), self.next_ping, ping, "lost pings")
                steps_m[0] *= missed + 1
            elif missed:
                found += self._end_segment()
                self._coverage += self._builder.add_gap(self.next_ping, missed, "lost pings", self._far_m, ping)
            segment = self._open_segment(setting, ping)
            self.next_ping = swath.first_ping + stop
            if self._blocks and (swath.port is None or swath.starboard is None):
                self._blocks.leave_out((int(swath.starboard is None),), ping, self.next_ping, "side missing")
            found += self._collect(segment, segment.take(swath, start, steps_m))
            start = stop
        return found

    def flush(self, next_ping: int | None = None) -> list[Detection]:
        """End the stream and give its last detections. `next_ping` reveals pings that were lost at its end."""
        found = self.pause()
        if self.stream is not None and self.next_ping is not None and next_ping is not None:
            self.skip(self.stream, self.next_ping, next_ping - self.next_ping, "lost pings")
        self.stream = self.next_ping = None
        return found

    def pause(self) -> list[Detection]:
        """Give every detection and coverage record that is held back. The stream may go on."""
        found = self._end_segment()
        self._coverage += self._builder.flush((self.next_ping or 0) - 1)
        return found

    def skip(self, stream: str, first_ping: int, pings: int, reason: str) -> list[Detection]:
        """Record pings as not searched, and move past them."""
        found = self._enter(stream, first_ping)
        assert self.next_ping is not None
        if first_ping + pings > self.next_ping:
            found += self._end_segment()
            horizon = self.next_ping - 1
            for stop, why in ((first_ping, "lost pings"), (first_ping + pings, reason)):
                if stop > self.next_ping:
                    count = stop - self.next_ping
                    self._coverage += self._builder.add_gap(self.next_ping, count, why, self._far_m, horizon)
                    self.next_ping = stop
        return found

    def take_coverage(self) -> list[Coverage]:
        """The coverage records finished since the last call. Each comes after every detection that lies in it."""
        records = list(self._coverage)
        self._coverage.clear()
        return records

    def rate_at(self, threshold: float) -> None:
        """State Pd for this threshold, where weaker detections are gathered too. Setting `threshold` ends that."""
        self._rater.set_threshold(threshold)

    def blind_sides(self) -> dict[str, str]:
        """Each side that has searched almost nothing over the latest 4 m that were judged, with the reason.

        The judgement trails the newest ping by 5 to 7 m of track.
        """
        alarms = self._segment.alarms() if self._segment and self.stream is not None else []
        return {side: reason for side, reason in zip(SIDES, alarms, strict=False) if reason}

    def _enter(self, stream: str, first_ping: int) -> list[Detection]:
        if stream == self.stream:
            return []
        found = self.flush()
        self.stream, self.next_ping, self._far_m = stream, first_ping, None
        self._track.restart()
        self._rater.restart()
        self._builder = CoverageBuilder(stream, self._track, self._rater.rate)
        self._spare, self._segment = self._segment or self._spare, None
        return found

    def _change_setting(self, segment: Segment, setting: Setting, ping: int) -> list[Detection]:
        if self._blocks and segment.can_take(setting):
            segment.rescale(setting, ping)
            return []
        range_m = segment.range_for(setting) if self._blocks else setting.range_m
        found = self._end_segment()
        self._segment = self._new_segment(setting, range_m)
        return found

    def _new_segment(self, setting: Setting, range_m: float) -> Segment:
        before, segment, self._spare = self._segment, self._spare, None
        if segment is None or not segment.is_as_new(setting, range_m):
            segment = Segment(setting, range_m, self._cnn, self._mlp, self._outlets.lap)
        segment.take_over_alarms(before)
        return segment

    def _open_segment(self, setting: Setting, ping: int) -> Segment:
        if self._segment is None or (self._blocks is None and self._segment.setting != setting):
            self._segment = self._new_segment(setting, setting.range_m)
        if self._blocks is None:
            self._segment.restart(self._next_origin)
            self._blocks = Blocks(self._segment, self._builder, self._rater, ping)
        return self._segment

    def _end_segment(self) -> list[Detection]:
        if self._segment is None or self._blocks is None or self.next_ping is None:
            return []
        found = self._collect(self._segment, self._segment.finish(self.next_ping - 1, BLOCK_LAG))
        self._far_m, self._blocks = self._blocks.far_m, None
        self._next_origin += self._segment.count + RING
        return found

    def _collect(self, segment: Segment, work: Iterator[None]) -> list[Detection]:
        assert self._blocks and self.stream is not None and self.next_ping is not None
        found, outlets, lap = [], self._outlets, self._outlets.lap
        for _ in work:
            if outlets.candidates:
                while (slot := segment.score(singly=True)) >= 0:
                    outlets.candidates(Candidate(segment, slot, self._track))
            else:
                segment.score()
            if lap:
                lap("features and network")
            while (slot := segment.next_report(self.threshold)) >= 0:
                found.append(sighting(segment, slot, self._track, self.stream, self.model.hash))
            if lap:
                lap("sizes and positions")
            if outlets.rows or outlets.poses:
                outlets.hand_out_rows(segment, self._track)
            self._coverage += self._blocks.advance(self.next_ping)
            if lap:
                lap("coverage")
        self._coverage += self._blocks.record()
        if lap:
            lap("coverage")
        return found


def search(detector: Detector, swaths: Iterable[Swath]) -> Iterator[Detection | Coverage]:
    """Push every swath and then flush, giving each record as soon as it is finished."""
    for swath in swaths:
        yield from detector.push(swath)
        yield from detector.take_coverage()
    yield from detector.flush()
    yield from detector.take_coverage()


def search_all(detector: Detector, swaths: Iterable[Swath]) -> tuple[list[Detection], list[Coverage]]:
    """All that `search` gives, by kind."""
    records = list(search(detector, swaths))
    return [r for r in records if isinstance(r, Detection)], [r for r in records if isinstance(r, Coverage)]


def warm_up() -> None:
    """Compile or load every kernel."""
    detector = Detector(load_model(), threshold=-math.inf)
    echoes = np.random.default_rng(0).integers(40, 60, (96, 128))
    echoes[:, :24], echoes[44:52, 60:64], echoes[44:52, 64:80] = 1, 250, 2
    navigation = {"time": np.arange(96) * 0.08, "lat": np.arange(96) * 1e-6, "lon": 0.1, "heading_deg": 0.0}
    detector.push(Swath(port=echoes, starboard=np.roll(echoes, 9, axis=0), range_m=15.0, **navigation))  # type: ignore[arg-type]
    detector.flush(next_ping=100)
