"""Parallel lines on one heading that raise an area's clearance to a goal for little track."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import shapely
from scipy.ndimage import correlate1d

from auvdetect.detect.coverage.rating import MAX_PD
from auvdetect.records import Array
from auvdetect.survey.clearance import TaskArea
from auvdetect.survey.clearance.looks import chance, look
from auvdetect.survey.plans.route import RUN_IN_M, Leg
from auvdetect.survey.plans.sweep import Sweep

# What it costs to start another line, in metres of track: two run-ins, a turn and a transit.
OVERHEAD_M = 60.0
# A line goes on while it gains at least this share of what the best line gains for each metre.
WORTH = 0.25
MAX_LINES = 2000
# Past this many passes over the whole area, more of the same sonar will not reach the goal.
MAX_PASSES = 8
MAX_POINTS = 60_000
# What a pass gains at a place is worked out for these values of its Pd, and interpolated between them.
_LEVELS = np.array([0.0, 0.4, 0.7, 0.9, MAX_PD])


class Line(NamedTuple):
    row: int
    start: int
    stop: int


class Lanes:
    """The area sampled on rows that run along `ahead`, a unit vector. Rows count to starboard.

    Fill `looks` with those of earlier dives at `places`, and then call `spread` or `fill`.
    """

    def __init__(self, area: TaskArea, sweep: Sweep, ahead: complex) -> None:
        self._ahead, self._row_m = ahead, sweep.far_m / 24
        self._pd = sweep.across(self._row_m)
        self._reach = len(self._pd) // 2
        turned = shapely.get_coordinates(area.shape).view(complex)[:, 0] / ahead
        width_m, length_m = float(np.ptp(turned.imag)), float(np.ptp(turned.real))
        # A line may run beside the area and look into it.
        rows = math.ceil(width_m / self._row_m) + 2 * self._reach
        columns = math.ceil(min(length_m / (2 * self._row_m), max(MAX_POINTS / rows, 40)))
        self._column_m = length_m / columns
        self._corner = complex(turned.real.min(), turned.imag.max() + self._reach * self._row_m)
        self.places = self._place(np.arange(rows)[:, None], np.arange(columns) + 0.5)
        shapely.prepare(area.shape)
        self.inside = shapely.contains_xy(area.shape, self.places.real, self.places.imag)
        # A hole may be an island or a hazard, so no line and no run-in enters one.
        barred = area.holes.buffer(RUN_IN_M + self._column_m / 2)
        shapely.prepare(barred)
        self._barred = shapely.contains_xy(barred, self.places.real, self.places.imag)
        self.looks = np.zeros((rows, columns, 3), np.float32)
        self.lines: list[Line] = []
        self._line_looks = look(self._pd, ahead * 1j).astype(np.float32)
        self._taps = [np.interp(self._pd, _LEVELS, unit) for unit in np.eye(len(_LEVELS))[1:]]
        self._cell_gains = np.zeros((len(self._taps), rows, columns), np.float32)
        self._gains = np.zeros((rows, columns), np.float32)
        self._points = max(int(self.inside.sum()), 1)

    def clearance(self) -> float:
        return float(chance(self.looks[self.inside]).sum(dtype=np.float64)) / self._points

    def legs(self) -> list[Leg]:
        run_in = RUN_IN_M / self._column_m
        return [
            Leg(complex(self._place(row, start - run_in)), complex(self._place(row, stop + run_in)))
            for row, start, stop in self.lines
        ]

    def restore(self, lines: Sequence[Line] = ()) -> None:
        """Have these lines and no others."""
        for sign, some in ((-1, self.lines), (1, lines)):
            for line in some:
                self._add(line, sign)
        self.lines = list(lines)

    def spread(self, goal: float) -> None:
        """The fewest evenly spaced lines that reach the goal, as a new area is usually flown."""
        self._refresh(0, len(self.looks))
        worth, rows = self._gains > WORTH * self._gains.max(), np.flatnonzero(self.inside.any(axis=1))
        if not len(rows):
            return
        width = rows[-1] + 1 - rows[0]

        def reaches(count: int) -> bool:
            lines = []
            for row in (rows[0] + (np.arange(count) + 0.5) * width / count).astype(int).tolist():
                runs = np.flatnonzero(np.diff(worth[row] & ~self._barred[row], prepend=False, append=False))
                lines += [Line(row, start, stop) for start, stop in runs.reshape(-1, 2).tolist()]
            self.restore(lines)
            return self.clearance() >= goal

        # Clearance does not rise steadily with the count, as it matters whether each line covers its neighbour's nadir.
        most = min(MAX_PASSES * (width / len(self._pd) + 1), MAX_LINES)
        counts = np.unique(np.ceil(np.geomspace(1, most, round(30 * math.log(most))))).astype(int)
        enough = counts[counts * self._pd.sum() >= goal * width].tolist()
        if not (enough and reaches(enough[-1]) and any(reaches(count) for count in enough)):
            self.restore()

    def fill(self, goal: float) -> None:
        """Add the most rewarding line until the goal is met or nothing more is to be had, and then tidy up."""
        self._refresh(0, len(self.looks))
        short = (goal - self.clearance()) * self._points
        budget = MAX_PASSES * (self._points / len(self._pd) + self.looks.shape[1])
        rate, count = float(self._gains.max()), len(self.lines)
        while short > 0 and len(self.lines) < MAX_LINES and sum(line.stop - line.start for line in self.lines) < budget:
            line, rate = self._best(rate)
            if line is None:
                break
            self.lines.append(line)
            short -= self._change(line, 1)
            # Shifting costs as much as choosing the lines did, so it is done at growing intervals.
            if short <= 0 or len(self.lines) > 1.3 * count:
                short, count = self._shift(short), len(self.lines)
        self._trim(-short)

    def _place(self, row: Array | int, column: Array | float) -> Array:
        return np.asarray(self._corner + column * self._column_m - 1j * (row + 0.5) * self._row_m) * self._ahead

    def _swath(self, line: Line) -> tuple[slice, slice]:
        return slice(max(line.row - self._reach, 0), line.row + self._reach + 1), slice(line.start, line.stop)

    def _add(self, line: Line, sign: int) -> None:
        looks, skipped = self.looks[self._swath(line)], max(self._reach - line.row, 0)
        looks += sign * self._line_looks[skipped : skipped + len(looks), None]
        # Taking a line out again leaves rounding error, which the root in `chance` would blow up.
        looks[looks[..., 0] < 1e-4] = 0

    def _change(self, line: Line, sign: int) -> float:
        """Add or take out a line, and give the change in the sum of all chances."""
        swath = self._swath(line)
        before = chance(self.looks[swath])
        self._add(line, sign)
        self._refresh(swath[0].start, swath[0].stop, swath[1])
        return float(((chance(self.looks[swath]) - before) * self.inside[swath]).sum(dtype=np.float64))

    def _refresh(self, start: int, stop: int, columns: slice = slice(None)) -> None:
        """Work out anew what a line would gain in each column, for every row that sees rows `start` to `stop`."""
        looks, inside = self.looks[start:stop, columns], self.inside[start:stop, columns]
        more = look(_LEVELS[1:], self._ahead * 1j).astype(np.float32)[:, None, None]
        self._cell_gains[:, start:stop, columns] = (chance(looks + more) - chance(looks)) * inside
        first, low = max(start - 2 * self._reach, 0), max(start - self._reach, 0)
        around = self._cell_gains[:, first : stop + 2 * self._reach, columns]
        gains = sum(correlate1d(part, taps, 0, mode="constant") for part, taps in zip(around, self._taps, strict=True))
        self._gains[low : stop + self._reach, columns] = np.asarray(gains)[low - first : stop + self._reach - first]

    def _best(self, rate: float) -> tuple[Line | None, float]:
        """The line that gains most for its cost, and its gain in a column. `rate` is that of the line before."""
        rows = np.arange(len(self._gains))
        while rate > 1e-3:
            # Each row's best run of columns is where its running sum rises most.
            net = np.where(self._barred, -1e6, self._gains - np.float64(WORTH * rate))
            sums = np.pad(np.cumsum(net, axis=1), ((0, 0), (1, 0)))
            stops = (sums - np.minimum.accumulate(sums, axis=1)).argmax(axis=1)
            starts = np.where(np.arange(sums.shape[1]) <= stops[:, None], sums, np.inf).argmin(axis=1)
            gains = sums[rows, stops] - sums[rows, starts] + WORTH * rate * (stops - starts)
            rates = gains / (stops - starts + OVERHEAD_M / self._column_m)
            row = int(rates.argmax())
            if rates[row] >= 0.7 * rate:
                return Line(row, int(starts[row]), int(stops[row])), float(rates[row])
            rate = max(float(rates[row]), rate / 4)
        return None, rate

    def _shift(self, short: float) -> float:
        """Move each line sideways to where it gains most beside those chosen after it, or drop it if it is spare."""
        for line in list(self.lines):
            self.lines.remove(line)
            short -= self._change(line, -1)
            if short > 0:
                rows, columns = self._swath(line)
                gains = np.where(self._barred[rows, columns], -np.inf, self._gains[rows, columns]).sum(axis=1)
                self.lines.append(line._replace(row=rows.start + int(gains.argmax())))
                short -= self._change(self.lines[-1], 1)
        return short

    def _trim(self, spare: float) -> None:
        """Spend what the lines gain beyond the goal on shortening the least rewarding one."""
        if spare <= 0 or not self.lines:
            return
        worth = []
        for line in self.lines:
            self._change(line, -1)
            worth.append(self._gains[line.row, line.start : line.stop].copy())
            self._change(line, 1)
        index = int(np.argmin([gains.mean() for gains in worth]))
        line, gains = self.lines[index], worth[index]
        front, back = (int(np.searchsorted(np.cumsum(part), spare)) for part in (gains, gains[::-1]))
        cut = min(max(front, back), len(gains) - 1)
        self._change(line, -1)
        self.lines[index] = (
            line._replace(start=line.start + cut) if front > back else line._replace(stop=line.stop - cut)
        )
        self._change(self.lines[index], 1)
