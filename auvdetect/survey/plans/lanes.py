"""Parallel lines on one heading that raise an area's clearance to a goal for little track.

The area is sampled at points, in rows that run along the heading and count to starboard. A line lies on one row and
spans some of its columns. The *gain* of a line is what it adds to the cumulative Pd, summed over the points in the
area. So gain divided by the number of points is a rise in clearance.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import shapely
from scipy.ndimage import correlate1d

from auvdetect.detect.coverage.profile import MAX_PD
from auvdetect.polygons import places_of
from auvdetect.records import Array
from auvdetect.route import Leg
from auvdetect.survey.clearance.effort import cumulative_pd, effort_of
from auvdetect.survey.plans.lateral_range import LateralRangeCurve
from auvdetect.task_area import TaskArea

# Each leg starts and ends this far beyond the seabed that it is for, so that no turn spoils that.
RUN_IN_M = 6.0
# What it costs to start another line, in metres of track: two run-ins, a turn and a transit.
LINE_OVERHEAD_M = 60.0
# A line goes on while it gains at least this share of what the best line gains for each metre.
WORTHWHILE_SHARE = 0.25
# A line is taken for the best there is once its gain rate reaches this share of the rate that was guessed.
NEAR_GUESS_SHARE = 0.7
# Shifting lines costs as much as choosing them did, so it waits until their number has grown by this factor.
GROWTH_BETWEEN_SHIFTS = 1.3
MAX_LINES = 2000
# Past this many passes over the whole area, more of the same sonar will not reach the goal.
MAX_PASSES = 8
# Rows are this many to the sonar's range. Columns are twice as far apart, or as far as keeps to `MAX_POINTS`.
ROWS_PER_RANGE = 24
MAX_POINTS = 60_000
MIN_COLUMNS = 40
# What a pass gains at a point is worked out for these values of its Pd, and interpolated between them.
_PD_LEVELS = np.array([0.0, 0.4, 0.7, 0.9, MAX_PD])


class Line(NamedTuple):
    """The columns from `start` up to `stop` of one row."""

    row: int
    start: int
    stop: int


class LanePlanner:
    """Chooses lines on one `heading`, a unit vector.

    Fill `effort` with that of earlier dives, call `space_evenly` or `add_greedily`, and take the `legs`.

    Attributes:
        places: (rows, columns) complex. The points, in metres on the area's plane.
        effort: (rows, columns, 3) float32. The search effort at each point, that of `lines` included.
        lines: The lines chosen so far.
    """

    def __init__(self, area: TaskArea, curve: LateralRangeCurve, heading: complex) -> None:
        self._heading = heading
        self._row_m = curve.far_m / ROWS_PER_RANGE
        # A line's Pd on each row of its swath, which reaches `_reach_rows` to either side.
        self._swath_pd = curve.sample(self._row_m)
        self._reach_rows = len(self._swath_pd) // 2
        self._swath_effort = effort_of(self._swath_pd, heading * 1j).astype(np.float32)

        outline = places_of(area.shape) / heading  # As ahead + i to port.
        width_m, length_m = float(np.ptp(outline.imag)), float(np.ptp(outline.real))
        # There are rows beside the area too, since a line may run there and look into it.
        rows = math.ceil(width_m / self._row_m) + 2 * self._reach_rows
        columns = math.ceil(min(length_m / (2 * self._row_m), max(MAX_POINTS / rows, MIN_COLUMNS)))
        self._column_m = length_m / columns
        self._first_corner = complex(outline.real.min(), outline.imag.max() + self._reach_rows * self._row_m)
        self.places = self._place_at(np.arange(rows)[:, None], np.arange(columns) + 0.5)
        self._is_inside = self._points_in(area.shape)
        self._points_inside = max(int(self._is_inside.sum()), 1)
        # A hole may be an island or a hazard, so no line and no run-in enters one.
        self._is_barred = self._points_in(area.holes.buffer(RUN_IN_M + self._column_m / 2))

        self.effort = np.zeros((rows, columns, 3), np.float32)
        self.lines: list[Line] = []
        # For each level of Pd but 0: its weight on each row of a swath, and what a pass of that Pd gains at each point.
        self._level_weights = [np.interp(self._swath_pd, _PD_LEVELS, unit) for unit in np.eye(len(_PD_LEVELS))[1:]]
        self._level_gains = np.zeros((len(self._level_weights), rows, columns), np.float32)
        # What one more line would gain, across its whole swath, by running through each point.
        self._gains = np.zeros((rows, columns), np.float32)

    def clearance(self) -> float:
        """The mean cumulative Pd of the points in the area."""
        return float(cumulative_pd(self.effort[self._is_inside]).sum(dtype=np.float64)) / self._points_inside

    def legs(self) -> list[Leg]:
        """The lines with their run-ins, in no particular order."""
        run_in = RUN_IN_M / self._column_m
        return [
            Leg(complex(self._place_at(row, start - run_in)), complex(self._place_at(row, stop + run_in)))
            for row, start, stop in self.lines
        ]

    def set_lines(self, lines: Sequence[Line]) -> None:
        """Have these lines and no others."""
        for line in self.lines:
            self._change_effort(line, -1)
        for line in lines:
            self._change_effort(line, +1)
        self.lines = list(lines)

    def space_evenly(self, goal: float) -> None:
        """Take the fewest evenly spaced lines that reach the goal, as a new area is usually flown; none if none do."""
        self._update_all_gains()
        rows_inside = np.flatnonzero(self._is_inside.any(axis=1))
        if not len(rows_inside):
            return
        is_worth_flying = (self._gains > WORTHWHILE_SHARE * self._gains.max()) & ~self._is_barred
        width_rows = rows_inside[-1] + 1 - rows_inside[0]

        def try_lanes(count: int) -> bool:
            rows = (rows_inside[0] + (np.arange(count) + 0.5) * width_rows / count).astype(int).tolist()
            self.set_lines([Line(row, start, stop) for row in rows for start, stop in _runs_of(is_worth_flying[row])])
            return self.clearance() >= goal

        # Clearance does not rise steadily with the count, as it matters whether each line covers its neighbour's
        # nadir. So there is no bisecting: counts are tried in rising order, about 3% apart.
        most = min(MAX_PASSES * (width_rows / len(self._swath_pd) + 1), MAX_LINES)
        counts = np.unique(np.ceil(np.geomspace(1, most, round(30 * math.log(most))))).astype(int)
        # Fewer lanes than these would fall short even if no two swaths overlapped.
        counts = counts[counts * self._swath_pd.sum() >= goal * width_rows].tolist()
        if counts and try_lanes(counts[-1]):
            for count in counts:
                if try_lanes(count):
                    return
        self.set_lines([])

    def add_greedily(self, goal: float) -> None:
        """Add the most rewarding line, again and again, until the goal is met or nothing more is to be had."""
        self._update_all_gains()
        shortfall = (goal - self.clearance()) * self._points_inside
        max_columns_flown = MAX_PASSES * (self._points_inside / len(self._swath_pd) + self.effort.shape[1])
        gain_rate = float(self._gains.max())
        lines_at_last_shift = len(self.lines)
        while shortfall > 0 and len(self.lines) < MAX_LINES and self._columns_flown() < max_columns_flown:
            line, gain_rate = self._most_rewarding_line(gain_rate)
            if line is None:
                break
            self.lines.append(line)
            shortfall -= self._count_in(line)
            if shortfall <= 0 or len(self.lines) > GROWTH_BETWEEN_SHIFTS * lines_at_last_shift:
                shortfall = self._shift_lines_sideways(shortfall)
                lines_at_last_shift = len(self.lines)
        if shortfall < 0 and self.lines:
            self._shorten_least_rewarding_line(spare_gain=-shortfall)

    # The steps of `add_greedily`.

    def _most_rewarding_line(self, gain_rate: float) -> tuple[Line | None, float]:
        """The line that gains most for its cost, and its gain rate: gain for each column, with the overhead.

        Where a line should end depends on the best rate there is. `gain_rate` is a first guess at that, and is
        lowered until some line comes near it.
        """
        while gain_rate > 1e-3:
            column_cost = WORTHWHILE_SHARE * gain_rate
            net_gains = np.where(self._is_barred, -1e6, self._gains - np.float64(column_cost))
            starts, stops, sums = _best_run_of_each_row(net_gains)
            gains = sums + column_cost * (stops - starts)
            rates = gains / (stops - starts + LINE_OVERHEAD_M / self._column_m)
            row = int(rates.argmax())
            if rates[row] >= NEAR_GUESS_SHARE * gain_rate:
                return Line(row, int(starts[row]), int(stops[row])), float(rates[row])
            gain_rate = max(float(rates[row]), gain_rate / 4)
        return None, gain_rate

    def _shift_lines_sideways(self, shortfall: float) -> float:
        """Move each line to the row where it now gains most, or drop it if the goal is met without it.

        Takes and returns the gain that is still needed to meet the goal.
        """
        for line in list(self.lines):
            self.lines.remove(line)
            shortfall += self._count_out(line)
            if shortfall > 0:
                rows, columns = self._swath_of(line)
                gains = np.where(self._is_barred[rows, columns], -np.inf, self._gains[rows, columns]).sum(axis=1)
                shifted = line._replace(row=rows.start + int(gains.argmax()))
                self.lines.append(shifted)
                shortfall -= self._count_in(shifted)
        return shortfall

    def _shorten_least_rewarding_line(self, spare_gain: float) -> None:
        """Give up what the lines gain beyond the goal, at whichever end of that line saves more track."""
        gains_by_line = []
        for line in self.lines:
            self._count_out(line)
            gains_by_line.append(self._gains[line.row, line.start : line.stop].copy())
            self._count_in(line)
        index = int(np.argmin([gains.mean() for gains in gains_by_line]))
        line, gains = self.lines[index], gains_by_line[index]
        spare_at_start = int(np.searchsorted(np.cumsum(gains), spare_gain))
        spare_at_stop = int(np.searchsorted(np.cumsum(gains[::-1]), spare_gain))
        cut_columns = min(max(spare_at_start, spare_at_stop), len(gains) - 1)
        if spare_at_start > spare_at_stop:
            self.lines[index] = line._replace(start=line.start + cut_columns)
        else:
            self.lines[index] = line._replace(stop=line.stop - cut_columns)
        self._count_out(line)
        self._count_in(self.lines[index])

    # Keeping `effort` and the gains in step with the lines.

    def _count_in(self, line: Line) -> float:
        """Add a line's effort, and return what that gained."""
        return self._change_effort_and_gains(line, +1)

    def _count_out(self, line: Line) -> float:
        """Take a line's effort away, and return what that lost."""
        return -self._change_effort_and_gains(line, -1)

    def _change_effort_and_gains(self, line: Line, sign: int) -> float:
        swath = self._swath_of(line)
        before = cumulative_pd(self.effort[swath])
        self._change_effort(line, sign)
        self._update_gains(*swath)
        return float(((cumulative_pd(self.effort[swath]) - before) * self._is_inside[swath]).sum(dtype=np.float64))

    def _change_effort(self, line: Line, sign: int) -> None:
        effort = self.effort[self._swath_of(line)]
        rows_off_edge = max(self._reach_rows - line.row, 0)
        effort += sign * self._swath_effort[rows_off_edge : rows_off_edge + len(effort), None]
        # Taking a line out again leaves rounding error, which the root in `cumulative_pd` would blow up.
        effort[effort[..., 0] < 1e-4] = 0

    def _update_all_gains(self) -> None:
        self._update_gains(slice(0, len(self.effort)), slice(None))

    def _update_gains(self, rows: slice, columns: slice) -> None:
        """After the effort has changed at these points, work out anew the gain of every line that would see them."""
        effort, is_inside = self.effort[rows, columns], self._is_inside[rows, columns]
        one_more_pass = effort_of(_PD_LEVELS[1:], self._heading * 1j).astype(np.float32)[:, None, None]
        self._level_gains[:, rows, columns] = (
            cumulative_pd(effort + one_more_pass) - cumulative_pd(effort)
        ) * is_inside

        # Lines within the sonar's reach of the change are affected, and they see as far again.
        affected, seen = self._widened(rows, reaches=1), self._widened(rows, reaches=2)
        gains = sum(
            correlate1d(level_gains, weights, axis=0, mode="constant")
            for level_gains, weights in zip(self._level_gains[:, seen, columns], self._level_weights, strict=True)
        )
        self._gains[affected, columns] = np.asarray(gains)[affected.start - seen.start : affected.stop - seen.start]

    # Rows and columns.

    def _place_at(self, row: Array | int, column: Array | float) -> Array:
        """Complex, in metres on the area's plane: on the middle of a row, at a fractional column."""
        ahead_and_to_port = self._first_corner + column * self._column_m - 1j * (row + 0.5) * self._row_m
        return np.asarray(ahead_and_to_port) * self._heading

    def _points_in(self, shape: shapely.Geometry) -> Array:
        """(rows, columns) bool."""
        shapely.prepare(shape)
        return np.asarray(shapely.contains_xy(shape, self.places.real, self.places.imag))

    def _swath_of(self, line: Line) -> tuple[slice, slice]:
        """The rows and the columns that a line sees."""
        return self._widened(slice(line.row, line.row + 1), reaches=1), slice(line.start, line.stop)

    def _widened(self, rows: slice, reaches: int) -> slice:
        """These rows, and so many times the sonar's reach to either side."""
        return slice(max(rows.start - reaches * self._reach_rows, 0), rows.stop + reaches * self._reach_rows)

    def _columns_flown(self) -> int:
        return sum(line.stop - line.start for line in self.lines)


def _runs_of(flags: Array) -> list[list[int]]:
    """The start and the stop of each run of true values."""
    changes = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    return list(changes.reshape(-1, 2).tolist())


def _best_run_of_each_row(values: Array) -> tuple[Array, Array, Array]:
    """The start, the stop and the sum, each (rows,), of the run of columns with the largest sum.

    That run is where the row's running sum rises most.
    """
    running = np.pad(np.cumsum(values, axis=1), ((0, 0), (1, 0)))
    stops = (running - np.minimum.accumulate(running, axis=1)).argmax(axis=1)
    starts = np.where(np.arange(running.shape[1]) <= stops[:, None], running, np.inf).argmin(axis=1)
    rows = np.arange(len(values))
    return starts, stops, running[rows, stops] - running[rows, starts]
