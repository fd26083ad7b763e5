"""A segment: an unbroken run of pings at one range setting, passed through the kernels in turn."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from auvdetect.amplitude import linear
from auvdetect.detect.image import bottom, filters, foreground, gain, grid, hidden, peaks, rows
from auvdetect.detect.image.rows import CHUNK, MASK, Array
from auvdetect.detect.scoring import candidates, features
from auvdetect.detect.scoring.cnn import PackedCNN
from auvdetect.detect.scoring.mlp import PackedMLP
from auvdetect.model.v1 import CELL_M
from auvdetect.records import Swath

# A range setting that moves less than this is jitter.
RANGE_TOLERANCE = 0.002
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
    samples = linear(samples, setting.amplitude)
    view = samples.view() if samples.flags.aligned and samples.flags.c_contiguous else samples.copy()
    view.flags.writeable = False
    return view


class Segment:
    """The kernels' memory for one setting. `restart` makes it ready for each segment."""

    def __init__(self, setting: Setting, cnn: PackedCNN, mlp: PackedMLP, lap: Callable[[str], None] | None) -> None:
        self.setting, self._lap = setting, lap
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
        self.scorer = candidates.Scorer(cnn, mlp, features.Sonar(full_scale, setting.slant), features.allocate())
        self._stages = (
            ("gain", partial(gain.level_out, self.gain, self.rows)),
            ("filters", partial(filters.apply, self.filters, self.rows)),
            ("foreground", partial(foreground.extract, self.foreground, self.rows)),
            ("coverage", partial(hidden.mark, self.hidden, self.rows, self.grid.floor)),
            ("peaks", partial(peaks.find, self.peaks, self.rows)),
        )

    def restart(self, origin: int) -> None:
        """`origin` is the number that outlets give to the first row."""
        self.origin, self.handed_out = origin, 0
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
        self.end = self.count + int(self.grid.state[0]["filled"] > 0.3)
        if self.end == self.count:
            grid.clear(self.grid)
        while self.count < self.end + lag:
            count = min(self.count + CHUNK, self.end + lag)
            grid.pad(self.grid, self.rows, last_ping, self.count, count)
            self._advance(count)
            yield

    def _advance(self, stop: int) -> None:
        start, self.count, lap = self.count, stop, self._lap
        if lap:
            lap("grid")
        bottom.track(self.bottom, self.grid, self.rows, start, stop, self.end)
        if lap:
            lap("bottom")
        for stage, run in self._stages:
            run(start, stop)
            if lap:
                lap(stage)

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
