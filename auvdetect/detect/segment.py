"""One unbroken segment of pings at one range setting, passed through the kernels in turn."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from auvdetect.detect.coverage import hidden
from auvdetect.detect.image import bottom, filters, foreground, gain, grid, peaks, rows
from auvdetect.detect.image.rows import CHUNK, MASK, Array
from auvdetect.detect.scoring import candidates
from auvdetect.detect.scoring.network import Perceptron, Shapes
from auvdetect.model.v1 import CELL_M
from auvdetect.records import Swath

# A range setting that moves less than this is jitter.
RANGE_TOLERANCE = 0.002
# Integer samples in decibels are taken to span 6 dB for each bit.
_DECIBELS_A_COUNT = {"u1": 48.0 / 255, "u2": 96.0 / 65535, "f4": 1.0}
_NO_END = 2**62


class Setting(NamedTuple):
    """What must stay the same for pings to share a grid."""

    range_m: float
    start_m: float
    samples: int
    dtype: str
    amplitude: str
    slant: bool
    present: tuple[bool, bool]

    @classmethod
    def of(cls, swath: Swath) -> "Setting":
        present = swath.port is not None, swath.starboard is not None
        slant = swath.geometry == "slant"
        return cls(swath.range_m, swath.start_m, swath.samples, swath.dtype, swath.amplitude, slant, present)

    def matches(self, other: "Setting") -> bool:
        moved = abs(self.range_m - other.range_m) + abs(self.start_m - other.start_m)
        return self[2:] == other[2:] and moved <= RANGE_TOLERANCE * self.range_m

    def sample_at(self, range_m: float) -> int:
        sample = int((range_m - self.start_m) / (self.range_m - self.start_m) * self.samples)
        return min(max(sample, 0), self.samples - 1)


def _readable(samples: Array, setting: Setting) -> Array:
    """Linear amplitudes, read-only whatever they came as, so that each sample type compiles once."""
    if setting.amplitude == "log":
        decibels = np.clip(samples * np.float32(_DECIBELS_A_COUNT[setting.dtype]), -300, 300)
        samples = np.exp(decibels * np.float32(math.log(10) / 20))
    view = samples.view() if samples.flags.aligned and samples.flags.c_contiguous else samples.copy()
    view.flags.writeable = False
    return view


class Segment:
    """The kernels' memory for one setting. `restart` makes it ready for the next segment."""

    def __init__(self, setting: Setting, shapes: Shapes, perceptron: Perceptron) -> None:
        self.setting = setting
        columns = int(setting.range_m / CELL_M + 1e-6)
        self.rows = rows.allocate(columns)
        self.grid = grid.allocate(columns, setting.samples, setting.start_m, setting.range_m, setting.present)
        self.bottom = bottom.allocate(columns, setting.slant, math.ceil(setting.start_m / CELL_M))
        self.gain = gain.allocate(columns)
        self.filters = filters.allocate(columns)
        self.foreground = foreground.allocate(columns)
        self.hidden = hidden.allocate(columns)
        self.peaks = peaks.allocate(columns)
        full_scale = 256.0 if setting.dtype == "u1" else 65536.0
        self.scorer = candidates.allocate(shapes, perceptron, full_scale, setting.slant)
        self.restart()

    def restart(self) -> None:
        rows.clear(self.rows)
        grid.clear(self.grid)
        bottom.clear(self.bottom)
        gain.clear(self.gain)
        foreground.clear(self.foreground)
        hidden.clear(self.hidden)
        self.peaks.counts.fill(0)
        self.count = 0  # rows so far, padding included
        self.end = _NO_END  # the count of real rows, once the segment has ended

    def take(self, swath: Swath, start: int, steps_m: Array) -> Iterator[None]:
        """Take in one ping for each step, from row `start` of the swath. Yields whenever there are new rows."""
        stop = start + len(steps_m)
        sides = [
            _readable(side[start:stop], self.setting) for side in (swath.port, swath.starboard) if side is not None
        ]
        done = 0
        while done < len(steps_m):
            pings = np.array([steps_m[done:], swath.altitude_m[start + done : stop]])
            first_ping = swath.first_ping + start + done
            port, starboard = sides[0][done:], sides[-1][done:]
            taken, count = grid.resample(self.grid, self.rows, port, starboard, pings, first_ping, self.count)
            done += taken
            if count > self.count:
                self._advance(count)
                yield

    def finish(self, last_ping: int, lag: int) -> Iterator[None]:
        """Add `lag` blank rows, which brings the last real one through every stage."""
        self.end = self.count + int(self.grid.state[grid.FILLED] > 0.3)
        if self.end == self.count:
            grid.clear(self.grid)
        while self.count < self.end + lag:
            count = min(self.count + CHUNK, self.end + lag)
            grid.pad(self.grid, self.rows, last_ping, self.count, count)
            self._advance(count)
            yield

    def _advance(self, stop: int) -> None:
        start, self.count = self.count, stop
        bottom.track(self.bottom, self.grid, self.rows, start, stop, self.end)
        gain.level_out(self.gain, self.rows, start, stop)
        filters.apply(self.filters, self.rows, start, stop)
        foreground.extract(self.foreground, self.rows, start, stop)
        hidden.mark(self.hidden, self.rows, self.grid.floor, start, stop)
        peaks.find(self.peaks, self.rows, start, stop)

    def score(self, singly: bool = False) -> int:
        return candidates.score_due(self.scorer, self.peaks, self.rows, self.grid.floor, self.count, singly)

    def next_report(self, threshold: float) -> int:
        return candidates.next_report(self.peaks, self.count, threshold)

    def last_ping(self, row: int) -> int:
        return int(self.grid.last_ping[row & MASK])

    def centre_ping(self, row: int) -> int:
        return int(self.grid.centre_ping[row & MASK])

    def altitude_m(self, row: int) -> float | None:
        altitude = float(self.rows.altitude[row & MASK])
        return altitude * CELL_M if altitude > 0.0 else None
