"""The streaming detector: swaths in, detections and coverage out. It has no socket, file or clock.

A stream is cut into segments, each an unbroken run of pings on one grid. A long gap or a new setting ends one.
"""

import math
from collections import deque
from collections.abc import Iterable, Iterator

import numpy as np

from auvdetect.detect.coverage.blocks import SegmentCoverage
from auvdetect.detect.coverage.builder import CoverageBuilder
from auvdetect.detect.coverage.heading import HeadingFault
from auvdetect.detect.coverage.predictor import PdPredictor
from auvdetect.detect.image.ledger import BLOCK_LAG
from auvdetect.detect.image.rows import RING
from auvdetect.detect.outlets import Candidate, Outlets
from auvdetect.detect.scoring import cnn, mlp
from auvdetect.detect.segment import Segment
from auvdetect.detect.setting import SonarSetting
from auvdetect.detect.sighting import sighting
from auvdetect.errors import InputError
from auvdetect.model import Model, load_model
from auvdetect.navigation.track import Track
from auvdetect.records import SIDES, Array, Coverage, Detection, Swath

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
        self._predictor = PdPredictor(self.model, self._outlets.conditions)
        self.threshold = self.model.threshold if threshold is None else threshold
        self.stream: str | None = None
        self.next_ping: int | None = None
        self._cnn = cnn.pack(self.model.cnn)
        self._mlp = mlp.pack(self.model)
        self._next_origin = 0  # the number that outlets will give to the next segment's first row
        self._finished: deque[Coverage] = deque(maxlen=MAX_WAITING_COVERAGE)
        self._segment: Segment | None = None  # the stream's latest, open or ended
        self._spare_segment: Segment | None = None  # an earlier stream's, whose memory may serve again
        self._open_coverage: SegmentCoverage | None = None  # set only while a segment is open
        self._far_m: float | None = None  # how far the last segment reached, which gives a gap its width
        self._track = Track()
        self._builder = CoverageBuilder("", self._track)

    @property
    def threshold(self) -> float:
        return self._threshold

    @threshold.setter
    def threshold(self, threshold: float) -> None:
        threshold = float(threshold)
        if math.isnan(threshold):
            raise InputError("the threshold must be a number")
        self._threshold = threshold
        self._predictor.set_threshold(threshold)

    def push(self, swath: Swath) -> list[Detection]:
        """Take in a swath and give the detections that it completes.

        A new stream name flushes the old stream. Pings that were seen already are ignored, and a jump in the ping
        numbers is recorded as not searched.
        """
        found = self._switch_to(swath.stream, swath.first_ping)
        assert self.next_ping is not None
        setting = SonarSetting.of(swath)
        while self.next_ping < swath.first_ping + swath.pings:
            found += self._push_next_pings(swath, setting)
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
        self._finished += self._builder.flush()
        return found

    def skip(self, stream: str, first_ping: int, pings: int, reason: str) -> list[Detection]:
        """Record pings as not searched, and move past them."""
        found = self._switch_to(stream, first_ping)
        assert self.next_ping is not None
        if first_ping + pings > self.next_ping:
            found += self._end_segment()
            horizon = self.next_ping - 1
            self._skip_until(first_ping, "lost pings", horizon)
            self._skip_until(first_ping + pings, reason, horizon)
        return found

    def take_coverage(self) -> list[Coverage]:
        """The coverage records finished since the last call. Each comes after every detection that lies in it."""
        records = list(self._finished)
        self._finished.clear()
        return records

    def rate_at(self, threshold: float) -> None:
        """State Pd for this threshold, where weaker detections are gathered too. Setting `threshold` ends that."""
        self._predictor.set_threshold(threshold)

    def blind_sides(self) -> dict[str, str]:
        """Each side that has searched almost nothing over the latest 4 m that were judged, with the reason.

        The judgement trails the newest ping by 5 to 7 m of track.
        """
        if self._segment is None or self.stream is None:
            return {}
        return {side: reason for side, reason in zip(SIDES, self._segment.alarms(), strict=True) if reason}

    @property
    def heading_fault(self) -> HeadingFault | None:
        """What the course made good shows to be wrong with the latest stream's heading, if anything."""
        return self._builder.heading.fault

    def _switch_to(self, stream: str, first_ping: int) -> list[Detection]:
        """Make this the current stream, if it is not. Gives the last detections of the one before."""
        if stream == self.stream:
            return []
        found = self.flush()
        self.stream = stream
        self.next_ping = first_ping
        self._far_m = None
        self._track.restart()
        self._predictor.restart()
        self._builder = CoverageBuilder(stream, self._track, self._predictor.predict)
        self._spare_segment = self._segment or self._spare_segment
        self._segment = None
        return found

    def _push_next_pings(self, swath: Swath, setting: SonarSetting) -> list[Detection]:
        """Take in the first of a swath's pings that are new, and move `next_ping` past them."""
        assert self.next_ping is not None
        first_ping = max(self.next_ping, swath.first_ping)
        follows_gap = first_ping > self.next_ping
        found = []
        if self._segment and not self._segment.setting.matches(setting):
            found += self._change_setting(self._segment, setting, first_ping)

        # The ping after a gap goes alone, so that the track knows the same whatever the size of the swath.
        start = first_ping - swath.first_ping
        stop = start + 1 if follows_gap else min(start + PINGS_AT_ONCE, swath.pings)
        steps_m = self._track.push(swath, start, stop)
        self._lap("navigation")
        if follows_gap:
            found += self._cross_gap(first_ping, steps_m)

        segment, coverage = self._open_segment(setting, first_ping)
        self.next_ping = swath.first_ping + stop
        if swath.port is None:
            coverage.leave_out(["port"], first_ping, self.next_ping, "side missing")
        if swath.starboard is None:
            coverage.leave_out(["starboard"], first_ping, self.next_ping, "side missing")
        return found + self._collect(segment, segment.take(swath, start, steps_m))

    def _cross_gap(self, stop_ping: int, steps_m: Array) -> list[Detection]:
        """Record the pings before `stop_ping` as lost. `steps_m` is the (1,) spacing of the pings there.

        The picture runs on across a short gap, and the step is then lengthened in place. A long one ends the segment.
        """
        assert self.next_ping is not None
        lost = stop_ping - self.next_ping
        if self._open_coverage and lost * steps_m[0] <= MAX_BRIDGE_M:
            self._open_coverage.leave_out(SIDES, self.next_ping, stop_ping, "lost pings")
            steps_m[0] *= lost + 1
            return []
        found = self._end_segment()
        self._skip_until(stop_ping, "lost pings", horizon=stop_ping)
        return found

    def _skip_until(self, stop_ping: int, reason: str, horizon: int) -> None:
        """Record the pings up to `stop_ping` as not searched. No segment may be open."""
        assert self.next_ping is not None
        if stop_ping > self.next_ping:
            pings = stop_ping - self.next_ping
            self._finished += self._builder.add_gap(self.next_ping, pings, reason, self._far_m, horizon)
            self.next_ping = stop_ping

    def _change_setting(self, segment: Segment, setting: SonarSetting, first_ping: int) -> list[Detection]:
        """Go on with the open segment if its grid can take the new setting, and otherwise end it."""
        if self._open_coverage and segment.can_take(setting):
            segment.rescale(setting, first_ping)
            return []
        range_m = segment.range_for(setting) if self._open_coverage else setting.range_m
        found = self._end_segment()
        self._segment = self._new_segment(setting, range_m)
        return found

    def _new_segment(self, setting: SonarSetting, range_m: float) -> Segment:
        segment = self._spare_segment
        self._spare_segment = None
        if segment is None or not segment.is_as_new(setting, range_m):
            segment = Segment(setting, range_m, self._cnn, self._mlp, self._outlets.lap)
        segment.take_over_alarms(self._segment)
        return segment

    def _open_segment(self, setting: SonarSetting, first_ping: int) -> tuple[Segment, SegmentCoverage]:
        """The open segment. If none is, one is opened at `first_ping`."""
        if self._segment is None or (self._open_coverage is None and self._segment.setting != setting):
            self._segment = self._new_segment(setting, setting.range_m)
        if self._open_coverage is None:
            self._segment.restart(self._next_origin)
            self._open_coverage = SegmentCoverage(self._segment, self._builder, self._predictor, first_ping)
        return self._segment, self._open_coverage

    def _end_segment(self) -> list[Detection]:
        if self._segment is None or self._open_coverage is None or self.next_ping is None:
            return []
        found = self._collect(self._segment, self._segment.finish(self.next_ping - 1, BLOCK_LAG))
        self._far_m = self._open_coverage.far_m
        self._open_coverage = None
        self._next_origin += self._segment.count + RING
        return found

    def _collect(self, segment: Segment, new_rows: Iterator[None]) -> list[Detection]:
        """Each time that the segment has made new rows, take from it the detections and the coverage that are due."""
        assert self._open_coverage and self.stream is not None and self.next_ping is not None
        found = []
        for _ in new_rows:
            self._score(segment)
            self._lap("features and network")
            while (slot := segment.next_report(self.threshold)) >= 0:
                found.append(sighting(segment, slot, self._track, self.stream, self.model.hash))
            self._lap("sizes and positions")
            if self._outlets.rows or self._outlets.poses:
                self._outlets.hand_out_rows(segment, self._track)
            self._finished += self._open_coverage.advance(self.next_ping)
            self._lap("coverage")
        self._finished += self._open_coverage.drain()
        self._lap("coverage")
        return found

    def _score(self, segment: Segment) -> None:
        if not self._outlets.candidates:
            segment.score()
            return
        while (slot := segment.score(singly=True)) >= 0:
            self._outlets.candidates(Candidate(segment, slot, self._track))

    def _lap(self, stage: str) -> None:
        """Tell whoever times the detector that a stage has ended."""
        if self._outlets.lap:
            self._outlets.lap(stage)


def search(detector: Detector, swaths: Iterable[Swath]) -> Iterator[Detection | Coverage]:
    """Push every swath and then flush, giving each record as soon as it is finished."""
    for swath in swaths:
        yield from detector.push(swath)
        yield from detector.take_coverage()
    yield from detector.flush()
    yield from detector.take_coverage()


def search_all(detector: Detector, swaths: Iterable[Swath]) -> tuple[list[Detection], list[Coverage]]:
    """All that `search` gives, by kind."""
    detections = []
    coverage = []
    for record in search(detector, swaths):
        if isinstance(record, Detection):
            detections.append(record)
        else:
            coverage.append(record)
    return detections, coverage


def warm_up() -> None:
    """Compile or load every kernel."""
    detector = Detector(load_model(), threshold=-math.inf)
    echoes = np.random.default_rng(0).integers(40, 60, (96, 128))
    echoes[:, :24] = 1  # the water column
    echoes[44:52, 60:64] = 250  # a highlight
    echoes[44:52, 64:80] = 2  # and its shadow
    navigation = {"time": np.arange(96) * 0.08, "lat": np.arange(96) * 1e-6, "lon": 0.1, "heading_deg": 0.0}
    detector.push(Swath(port=echoes, starboard=np.roll(echoes, 9, axis=0), range_m=15.0, **navigation))  # type: ignore[arg-type]
    detector.flush(next_ping=100)
