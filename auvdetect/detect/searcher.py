"""The search of a stream: swaths in, detections and coverage out. It has no socket, file or clock.

A stream is cut into segments, each an unbroken run of pings on one grid. A long gap or a new setting ends one.
"""

import math
from collections import deque
from collections.abc import Iterator

from auvdetect.detect.coverage.blocks import SegmentCoverage
from auvdetect.detect.coverage.builder import CoverageBuilder
from auvdetect.detect.coverage.heading import HeadingFault
from auvdetect.detect.coverage.meter import ConditionsMeter
from auvdetect.detect.image.ledger import BLOCK_LAG
from auvdetect.detect.image.rows import RING
from auvdetect.detect.outlets import Candidate, Outlets, RowBlock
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


class Searcher:
    """A `detector.Detector` that states no Pd, and so costs less. It serves wherever nobody reads Pd.

    Without `keeps_coverage` it costs less still: it finds the same objects, but checks no signal and gives no
    coverage records.
    While `states_pd` is set, the methods named `_on_...` are told of the search as it goes, for the detector's check.
    """

    def __init__(
        self,
        model: Model | None = None,
        *,
        threshold: float | None = None,
        outlets: Outlets | None = None,
        keeps_coverage: bool = True,
    ) -> None:
        if not isinstance(model, Model | None):
            raise InputError(f"{model}: a detector takes a Model; read the file with load_model first")
        self.model = load_model() if model is None else model
        self._outlets = outlets or Outlets()
        self._keeps_coverage = keeps_coverage
        self._meter = ConditionsMeter()
        self.threshold = self.model.threshold if threshold is None else threshold
        self.states_pd = False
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
        self._deliver(self._builder.flush())
        self._on_break()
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

    def blind_sides(self) -> dict[str, str]:
        """Each side that has searched almost nothing over the latest 4 m that were judged, with the reason.

        The judgement trails the newest ping by 5 to 7 m of track.
        """
        if self._segment is None or self.stream is None:
            return {}
        alarms = self._segment.alarms()
        return {side: reason for side, reason in zip(SIDES, alarms, strict=True) if reason} if any(alarms) else {}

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
        self._meter.restart()
        self._builder = CoverageBuilder(stream, self._track)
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
        if self.states_pd:
            self._on_pings(swath, start, stop)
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
            self._deliver(self._builder.add_gap(self.next_ping, pings, reason, self._far_m, horizon))
            self._on_break()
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
            segment = Segment(setting, range_m, self._cnn, self._mlp, self._outlets.lap, self._keeps_coverage)
        segment.take_over_alarms(self._segment)
        return segment

    def _open_segment(self, setting: SonarSetting, first_ping: int) -> tuple[Segment, SegmentCoverage]:
        """The open segment. If none is, one is opened at `first_ping`."""
        if self._segment is None or (self._open_coverage is None and self._segment.setting != setting):
            self._segment = self._new_segment(setting, setting.range_m)
        if self._open_coverage is None:
            self._segment.restart(self._next_origin)
            meter = self._meter if self.states_pd or self._outlets.conditions else None
            self._open_coverage = SegmentCoverage(self._segment, self._builder, meter, first_ping)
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
                if self.states_pd:
                    self._on_detection(found[-1])
            self._lap("sizes and positions")
            start, stop = segment.finished_rows()
            if stop > start and (self.states_pd or self._outlets.rows or self._outlets.poses):
                block = RowBlock(segment, start, stop, self._track)
                self._outlets.hand_out(block)
                if self.states_pd:
                    self._on_rows(block)
            self._deliver(self._open_coverage.advance(self.next_ping))
            self._lap("coverage")
        self._deliver(self._open_coverage.drain())
        self._lap("coverage")
        return found

    def _score(self, segment: Segment) -> None:
        if not self._outlets.candidates:
            segment.score()
            return
        while (slot := segment.score(singly=True)) >= 0:
            self._outlets.candidates(Candidate(segment, slot, self._track))

    def _deliver(self, records: list[Coverage]) -> None:
        """Pass on records that have just been finished."""
        if not records or not self._keeps_coverage:
            return
        if self._outlets.conditions:
            for record in records:
                if (conditions := self._meter.conditions_of(record)) is not None:
                    self._outlets.conditions(record, conditions)
        if self.states_pd:
            self._on_coverage(records)
        else:
            self._finished += records

    def _on_coverage(self, records: list[Coverage]) -> None:
        """These are to be given their Pd, and then added to `_finished`."""

    def _on_pings(self, swath: Swath, start: int, stop: int) -> None:
        """Rows `start` to `stop` of the swath are about to be searched."""

    def _on_rows(self, block: RowBlock) -> None:
        """These rows have been through every stage."""

    def _on_detection(self, detection: Detection) -> None:
        """This one is reported."""

    def _on_break(self) -> None:
        """The stream has paused, ended or lost pings, and all its coverage so far has been delivered."""

    def _lap(self, stage: str) -> None:
        """Tell whoever times the detector that a stage has ended."""
        if self._outlets.lap:
            self._outlets.lap(stage)
