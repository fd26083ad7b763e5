"""Gives the coverage records of one stream their Pd.

What the search hands in only joins a list of jobs, which costs it little. The jobs are done later, in order. So a
record's Pd does not depend on how the pings were cut into swaths, nor on when there was time for the work.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import NamedTuple

import numpy as np

from auvdetect.detect.check.estimate import Check, Evidence, Expectation, PdBasis
from auvdetect.detect.check.excerpts import Excerpt, ExcerptCutter
from auvdetect.detect.check.planted import ExcerptPlanter, Planted
from auvdetect.detect.coverage.profile import step_at
from auvdetect.records import SIDES, Array, Coverage, Detection

# The Pd rests on this many of a side's latest checks.
KEPT_CHECKS = 12
# The first records wait for their side's first mines, but no more than this many.
MAX_HELD_RECORDS = 48
# Enough searched bands of one side to span an excerpt and the strip after it.
KEPT_BANDS = 128

# Yields after each step of its work.
Job = Callable[[], Iterator[None]]
# Is told each record in turn, and what its Pd rests on if it was searched.
OnRecord = Callable[[Coverage, PdBasis | None], None]


class Measured(NamedTuple):
    """A record, with its (steps, CONDITIONS) conditions if it was searched."""

    record: Coverage
    conditions: Array | None


class _Side:
    """One side's evidence at one range, and the mines that wait to learn what seabed they lay on."""

    def __init__(self, expectation: Expectation) -> None:
        self.evidence = Evidence(expectation)
        self.bands: deque[Measured] = deque(maxlen=KEPT_BANDS)
        self.waiting: deque[list[Planted]] = deque(maxlen=KEPT_CHECKS)

    def count_mines(self, stop_ping: float) -> None:
        """Take in each check whose mines all lie before this ping, up to which the coverage is known."""
        while self.waiting and max(mine.plant.ping for mine in self.waiting[0]) < stop_ping:
            rows = [row for mine in self.waiting.popleft() for row in self._row_of(mine)]
            if rows:
                checks = *self.evidence.checks, Check(*map(np.array, zip(*rows, strict=True)))
                self.evidence = Evidence(self.evidence.expectation, checks[-KEPT_CHECKS:])

    def drop_bands_before(self, oldest_ping: float) -> None:
        """Forget the bands that end before this ping, where later excerpts start, and before every waiting mine."""
        needed_from = min([oldest_ping, *(mine.plant.ping for mines in self.waiting for mine in mines)])
        while self.bands and self.bands[0].record.first_ping + self.bands[0].record.pings <= needed_from:
            self.bands.popleft()

    def _row_of(self, mine: Planted) -> list[tuple[Array, float, float, float, float, bool]]:
        """Its fields of a `Check`; none unless it lay in searched seabed."""
        plant = mine.plant
        ping, range_m = plant.ping, plant.ground_range_m
        for record, conditions in reversed(self.bands):
            is_beside = record.first_ping <= ping < record.first_ping + record.pings
            if is_beside and conditions is not None and (record.near_m or 0.0) <= range_m < (record.far_m or 0.0):
                there = conditions[step_at(record, range_m, len(conditions))]
                return [(there, range_m, mine.score, mine.score_before, plant.noise_share, plant.is_veiled)]
        return []


class Rater:
    """The search feeds `cutter`, and adds its detections and then the records that they lie in. Each `add_records`
    and `release` gives jobs, which must be done in order. They pass the records on in the order that they came.
    """

    def __init__(self, expectation: Expectation, planter: ExcerptPlanter) -> None:
        self.cutter = ExcerptCutter()
        self._expectation = expectation
        self._planter = planter
        self._detections: list[Detection] = []
        self._range_changes = {side: deque[int]() for side in SIDES}
        self._sides = {side: _Side(expectation) for side in SIDES}
        self._held: deque[tuple[Measured, _Side, OnRecord]] = deque()

    def add_detection(self, detection: Detection) -> None:
        self._detections.append(detection)

    def add_records(self, measured: Sequence[Measured], threshold: float, on_record: OnRecord) -> list[Job]:
        """`threshold` is that of the search."""
        while self.cutter.range_changes:
            ping = self.cutter.range_changes.popleft()
            for changes in self._range_changes.values():
                changes.append(ping)

        jobs = []
        for (side, first_ping), bands in groupby(measured, lambda band: (band.record.side, band.record.first_ping)):
            strip = list(bands)
            stop_ping = first_ping + strip[0].record.pings
            # An excerpt that ends within a finished strip is sure to be complete. A later one may or may not be.
            jobs += self._trials_before(stop_ping, threshold)
            changes, has_new_range = self._range_changes[side], False
            while changes and changes[0] < stop_ping:
                changes.popleft()
                has_new_range = True
            jobs.append(partial(self._take_strip, strip, has_new_range, self.cutter.oldest_ping, on_record))
        return jobs

    def release(self, threshold: float) -> list[Job]:
        """No more pings are coming for now, so no record is to wait for them."""
        return [*self._trials_before(np.inf, threshold), self._release_all]

    def _trials_before(self, stop_ping: float, threshold: float) -> list[Job]:
        jobs: list[Job] = []
        excerpts = self.cutter.excerpts
        while excerpts and excerpts[0].stop_ping < stop_ping:
            jobs.append(partial(self._trial, excerpts.popleft(), self._detections, threshold))
        needed_from = self.cutter.oldest_ping
        self._detections = [seen for seen in self._detections if seen.ping >= needed_from]
        return jobs

    def _trial(self, excerpt: Excerpt, detections: Sequence[Detection], threshold: float) -> Iterator[None]:
        planted = yield from self._planter.trial(excerpt, detections, threshold)
        for name, side in self._sides.items():
            if own := [mine for mine in planted if mine.plant.side == name]:
                side.waiting.append(own)

    def _take_strip(
        self, strip: Sequence[Measured], has_new_range: bool, oldest_ping: float, on_record: OnRecord
    ) -> Iterator[None]:
        first = strip[0].record
        side = self._sides[first.side]
        if has_new_range:
            waiting, side = side.waiting, _Side(self._expectation)
            side.waiting = waiting  # Mines from before the change lie in none of the new bands.
            self._sides[first.side] = side
        side.bands += [band for band in strip if band.conditions is not None]
        side.count_mines(first.first_ping + first.pings)
        side.drop_bands_before(oldest_ping)
        self._held += [(band, side, on_record) for band in strip]
        while self._held and (len(self._held) > MAX_HELD_RECORDS or not self._must_wait(*self._held[0][:2])):
            self._pass_on()
        yield

    def _must_wait(self, band: Measured, side: _Side) -> bool:
        is_current = side is self._sides[band.record.side]
        return band.conditions is not None and is_current and side.evidence.is_too_early

    def _release_all(self) -> Iterator[None]:
        for side in self._sides.values():
            side.count_mines(np.inf)
        while self._held:
            self._pass_on()
        yield

    def _pass_on(self) -> None:
        (record, conditions), side, on_record = self._held.popleft()
        on_record(record, None if conditions is None else PdBasis(conditions, side.evidence))
