"""A segment: an unbroken run of pings on one grid, passed through the kernels in turn."""

import bisect
import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from auvdetect.amplitude import linear, negative_decibels_undone
from auvdetect.detect.image import (
    blind,
    bottom,
    curve,
    evidence,
    filters,
    foreground,
    gain,
    grid,
    hidden,
    ledger,
    measure,
    peaks,
    rows,
    samples,
    signal,
)
from auvdetect.detect.image.rows import CHUNK, MASK, REASONS, REPORT_LAG, RING
from auvdetect.detect.scoring import candidates, features
from auvdetect.detect.scoring.cnn import PackedCNN
from auvdetect.detect.scoring.mlp import PackedMLP
from auvdetect.detect.setting import HEADROOM, JITTER, LEAST_SHARE, SonarSetting
from auvdetect.jit import entry_point
from auvdetect.model.recipe import CELL_M
from auvdetect.records import Array, Swath

# A range that lasts for less track than this many rows is one of many, however large the steps between them.
BRIEF_ROWS = 128
_NO_END = 2**62


def _bytes_of(echoes: Array) -> Array:
    return np.ascontiguousarray(echoes).view(np.uint8)


class Segment:
    """The kernels' memory for one grid. `restart` makes it ready for each segment.

    `setting` is that of the latest pings. The grid reaches to `range_m`, which is farther if the range keeps changing.
    """

    def __init__(
        self,
        setting: SonarSetting,
        range_m: float,
        cnn: PackedCNN,
        mlp: PackedMLP,
        lap: Callable[[str], None] | None,
        keeps_coverage: bool,
    ) -> None:
        self.setting, self.range_m, self._lap = setting, range_m, lap
        self._first_setting = setting
        self.keeps_coverage = keeps_coverage
        self._undoes_curve = mlp.version >= 3
        self._follows_range = range_m > setting.range_m  # the grid was made for a range that keeps changing
        columns = int(range_m / CELL_M + 1e-6)
        nearest = math.ceil(setting.start_m / CELL_M)
        self.rows = rows.allocate(columns)
        self.grid = grid.allocate(columns, setting.samples, setting.start_m, setting.range_m)
        self._present = True, True  # as in `grid.present`
        self.samples = samples.allocate(setting.amplitude == "log")
        self.signal = signal.allocate(columns)
        self.evidence = evidence.allocate(
            columns, setting.slant, setting.amplitude, setting.sample_m / CELL_M, nearest, self._undoes_curve
        )
        self._alarms = self.evidence.sides["alarm"]  # a view, which the kernel updates
        self.bottom = bottom.allocate(columns, setting.slant, nearest)
        self.curve = curve.allocate(setting.sample_m / CELL_M)
        self.gain = gain.allocate(columns)
        self.filters = filters.allocate(columns)
        self.foreground = foreground.allocate(columns, mlp.version)
        self.hidden = hidden.allocate(columns)
        self.peaks = peaks.allocate(columns)
        self.ledger = ledger.allocate(columns)
        self.workspace = measure.allocate(mlp.version)
        full_scale = 256.0 if setting.dtype == "u1" else 65536.0
        sampling = features.Sampling(full_scale, setting.slant, setting.sample_m, self.grid.centre_ping)
        self.scorer = candidates.Scorer(cnn, mlp, sampling, features.allocate(mlp.version))
        undoing = [("gain", curve.estimate, self.curve, self.samples, self.rows)] if self._undoes_curve else []
        hiding = [("coverage", hidden.mark, self.hidden, self.rows, self.grid.floor)] if keeps_coverage else []
        stages: tuple[tuple[Any, ...], ...] = (
            *undoing,
            ("gain", gain.level_out, self.gain, self.rows),
            ("filters", filters.apply, self.filters, self.rows),
            ("foreground", foreground.extract, self.foreground, self.rows),
            *hiding,
            ("peaks", peaks.find, self.peaks, self.rows),
        )
        # Each is bound to its state, and is then called with the first new row and the row after the last.
        self._stages = [(name, partial(entry_point(kernel, *state, 0, 0), *state)) for name, kernel, *state in stages]
        # These take the grid, which another of the same type may replace.
        self._track = entry_point(bottom.track, self.bottom, self.grid, self.rows, 0, 0, 0)
        self._check = entry_point(blind.check, self.evidence, self.signal, self.samples, self.rows, self.grid, 0, 0, 0)
        scoring = self.scorer, self.peaks, self.rows, self.grid.floor
        self._score = partial(entry_point(candidates.score_due, *scoring, 0, False), *scoring)
        # These only read the pings, and so serve for read-only ones too.
        raw, steps_m = _bytes_of(self.grid.pings), np.zeros(1)
        self._has_negative = entry_point(grid.has_negative, raw)
        self._resample = entry_point(
            grid.resample, self.grid, self.samples, self.rows, raw, raw, steps_m, steps_m, 0, 0
        )
        self._report = entry_point(candidates.next_report, self.peaks, 0, 0.0)

    def restart(self, origin: int) -> None:
        """`origin` is the number that outlets give to the first row."""
        self.origin, self._finished_row = origin, 0
        rows.clear(self.rows)
        grid.clear(self.grid)
        bottom.clear(self.bottom)
        curve.clear(self.curve)
        gain.clear(self.gain)
        filters.clear(self.filters)
        foreground.clear(self.foreground)
        hidden.clear(self.hidden)
        samples.clear(self.samples)
        signal.clear(self.signal)
        evidence.clear(self.evidence)
        self._settings = [(0, self.setting)]  # each with its first ping
        self.peaks.counts.fill(0)
        self.count = 0  # rows so far, padding included
        self.end = _NO_END  # the count of real rows, once the segment has ended

    def is_as_new(self, setting: SonarSetting, range_m: float) -> bool:
        """Whether this memory is what a new segment for these pings would allocate."""
        return self._first_setting == self.setting == setting and self.range_m == range_m

    def take_over_alarms(self, before: "Segment | None") -> None:
        """A sonar is no less blind at another setting."""
        self.evidence.sides[:] = before.evidence.sides if before else 0

    def can_take(self, setting: SonarSetting) -> bool:
        """Whether pings at another setting can go on this grid."""
        if not LEAST_SHARE <= setting.range_m / self.range_m <= 1 + JITTER:
            return False
        if self._follows_range:
            return self.setting.is_rescaled(setting)
        return self.setting.is_small_step(setting)

    def range_for(self, setting: SonarSetting) -> float:
        """How far the next grid should reach, for pings that this one cannot take."""
        brief = self.count < BRIEF_ROWS and self.setting.is_rescaled(setting)
        farthest_m = max(self.setting.range_m, setting.range_m) * HEADROOM
        if (brief or self.setting.is_small_step(setting)) and setting.range_m >= LEAST_SHARE * farthest_m:
            return farthest_m
        return setting.range_m

    def rescale(self, setting: SonarSetting, first_ping: int) -> None:
        """Go on with pings at another setting, from `first_ping`. `can_take` must allow it."""
        old, self.setting = self.setting, setting
        self.grid = grid.rescaled(
            self.grid, self.rows.columns, setting.samples, setting.start_m, old.range_m, setting.range_m
        )
        if self.count >= RING:
            del self._settings[: self._setting_index(self.last_ping(self.count - RING))]
        self._settings.append((first_ping, setting))

    @property
    def steady(self) -> bool:
        """Whether all recent pings have the latest setting."""
        return len(self._settings) == 1

    def settings_of(self, first_ping: int, next_ping: int) -> list[SonarSetting]:
        """The settings of the recent pings from `first_ping` up to `next_ping`, in order."""
        if self.steady:
            return [self.setting]
        first, last = self._setting_index(first_ping), self._setting_index(max(next_ping - 1, first_ping))
        return [own for _, own in self._settings[first : last + 1]]

    def _setting_index(self, ping: int) -> int:
        return max(bisect.bisect_right(self._settings, ping, key=lambda item: item[0]) - 1, 0)

    def sample_at(self, row: int, range_m: float) -> int:
        """The sample at this range in the ping at the middle of a row."""
        _, setting = self._settings[0 if self.steady else self._setting_index(self.centre_ping(row))]
        return setting.sample_at(range_m)

    def alarms(self) -> list[str | None]:
        """For each side, why it is blind; None if it is not."""
        port, starboard = self._alarms.tolist()
        return [REASONS[int(port)], REASONS[int(starboard)]]

    def take(self, swath: Swath, start: int, steps_m: Array) -> Iterator[None]:
        """Take in pings from index `start` of the swath, and yield whenever there are new rows.

        steps_m: (P,), how far along track each of the P pings lies from the one before.
        """
        stop = start + len(steps_m)
        present = swath.port is not None, swath.starboard is not None
        if present != self._present:
            self.grid.present[:] = self._present = present
        given = [self._amplitudes(side[start:stop]) for side in (swath.port, swath.starboard) if side is not None]
        port, starboard, altitudes_m = given[0], given[-1], np.array(swath.altitude_m[start:stop], np.float64)
        ping = swath.first_ping + start
        while True:
            taken, count = self._resample(
                self.grid, self.samples, self.rows, port, starboard, steps_m, altitudes_m, ping, self.count
            )
            if count > self.count:
                self._advance(count)
                yield
            if taken == len(steps_m):
                return
            port, starboard = port[taken:], starboard[taken:]
            steps_m, altitudes_m = steps_m[taken:], altitudes_m[taken:]
            ping += taken

    def _amplitudes(self, echoes: Array) -> Array:
        """The bytes of some pings as linear amplitudes."""
        if self.setting.amplitude == "log":
            return _bytes_of(linear(echoes, "log"))
        raw = _bytes_of(echoes)
        if self._undoes_curve and self.setting.dtype == "f4" and self._has_negative(raw):
            return _bytes_of(negative_decibels_undone(echoes))
        return raw

    def finish(self, last_ping: int, lag: int) -> Iterator[None]:
        """Add `lag` blank rows, which brings the last real one through every stage."""
        self.end = self.count + int(self.grid.state[0]["filled"] > 0.3)
        if self.end == self.count:
            grid.clear(self.grid)
        while self.count < self.end + lag:
            count = min(self.count + CHUNK, self.end + lag)
            grid.pad(self.grid, self.rows, last_ping, self.count, count)
            self._advance(count)
            yield

    def _advance(self, stop: int) -> None:
        """Run every stage on the new rows, up to row `stop`."""
        start, self.count, lap = self.count, stop, self._lap
        if lap:
            lap("grid")
        self._track(self.bottom, self.grid, self.rows, start, stop, self.end)
        if lap:
            lap("bottom")
        for stage, run in self._stages:
            run(start, stop)
            if lap:
                lap(stage)
        if self.keeps_coverage:
            self._check(self.evidence, self.signal, self.samples, self.rows, self.grid, start, stop, self.end)
        if lap:
            lap("signal checks")

    def score(self, singly: bool = False) -> int:
        """Score the peaks that are due. With `singly`, stop at each candidate and give its slot; -1 when done."""
        return self._score(self.count, singly)

    def next_report(self, threshold: float) -> int:
        """The slot in `peaks` of the next candidate to report; -1 if there is none yet."""
        return self._report(self.peaks, self.count, threshold)

    def finished_rows(self) -> tuple[int, int]:
        """The first row and the one after the last that the last stage has finished since the last call."""
        start = self._finished_row
        self._finished_row = max(min(self.count - REPORT_LAG - 1, self.end), start)
        return start, self._finished_row

    def last_ping(self, row: int) -> int:
        return self.grid.last_ping.item(row & MASK)

    def centre_ping(self, row: int) -> int:
        return self.grid.centre_ping.item(row & MASK)

    def altitude_m(self, row: int) -> float | None:
        altitude = self.rows.altitude.item(row & MASK)
        return altitude * CELL_M if altitude > 0.0 else None
