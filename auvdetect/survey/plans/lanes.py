"""The lines that can be flown on one heading, and what each would gain.

Lines lie on *rows*, which run along the heading and count to starboard. The *gain* of a line is what it adds to the
cumulative Pd, summed over the sample's points. So gain divided by the number of points is a rise in clearance.
A line's *rate* is its gain for each metre of track, with the overhead of starting it.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from auvdetect.detect.coverage.profile import MAX_PD
from auvdetect.polygons import places_of
from auvdetect.records import Array
from auvdetect.route import Leg
from auvdetect.survey.clearance.effort import SAME_ASPECT, cumulative_pd, effort_of, pd_of_weights
from auvdetect.survey.clearance.grid import CellGrid
from auvdetect.survey.plans.lateral_range import LateralRangeCurve
from auvdetect.survey.plans.spans import Spans
from auvdetect.survey.plans.water import SafeWater
from auvdetect.task_area import TaskArea

# Each leg starts and ends this far beyond the seabed that it is for, so that no turn spoils that.
RUN_IN_M = 4.0
# A line goes on while each metre gains at least this share of the best line's rate.
WORTHWHILE_SHARE = 0.25
# A line is taken for the best there is once its rate reaches this share of the rate that was guessed.
NEAR_GUESS_SHARE = 0.7
# Rows are this many to the sonar's range. Gains are summed in columns twice as wide, or as keeps to `MAX_CELLS`.
ROWS_PER_RANGE = 24
MAX_CELLS = 40_000
MIN_COLUMNS = 24
# Seabed with a lower cumulative Pd than this is as good as new.
NEW_BELOW_PD = 0.3
# What a pass gains at a point is worked out for these values of its Pd, and interpolated between them.
_PD_LEVELS = np.array([0.0, 0.4, 0.7, 0.9, MAX_PD])
_LEVEL_WEIGHTS = effort_of(_PD_LEVELS, 1)[:, :1].astype(np.float32)


class Line(NamedTuple):
    """A stretch of one row, without its run-ins. `way` is 1 if it is flown on the heading, and -1 if against it."""

    lanes: "Lanes"
    row: int
    start_m: float
    stop_m: float
    way: int

    @property
    def length_m(self) -> float:
        return self.stop_m - self.start_m

    @property
    def cost_m(self) -> float:
        return self.length_m + self.lanes.overhead_m


class Lanes:
    """The rows on one `heading`, a unit vector, over the sample's `places`.

    `room` is the turning room that the vehicle can reach. `quality` is (N,): a factor on -ln(1 - Pd) at each place.
    Methods take the search `effort` at the places, (N, 3) float32, which lines on all headings share.

    Attributes:
        overhead_m: What it costs to start another line: two run-ins, a turn and a short transit.
        reach_rows: How many rows a line sees to each side.
        swath_weights: (2 x reach_rows + 1,). The weight of a line's effort on each row that it sees, from port.
    """

    def __init__(
        self,
        heading: complex,
        area: TaskArea,
        places: Array,
        curve: LateralRangeCurve,
        water: SafeWater,
        room: Any,
        quality: Array,
    ) -> None:
        self.heading, self.ways = heading, (1, -1) if curve.sides_differ else (1,)
        self.overhead_m = 2 * RUN_IN_M + 4 * water.arc_radius_m + curve.far_m / 2
        row_m = curve.far_m / ROWS_PER_RANGE
        swath_pd = curve.sample(row_m)
        self.reach_rows = len(swath_pd) // 2
        self.swath_weights = effort_of(swath_pd, 1)[:, 0].astype(np.float32)
        self._unit_effort = (effort_of(0.5, 1j * heading) / effort_of(0.5, 1)[0]).astype(np.float32)
        # (ways, swath rows x levels): the share of each level of Pd, but 0, in each row of a swath.
        shares = np.column_stack([np.interp(swath_pd, _PD_LEVELS, unit) for unit in np.eye(len(_PD_LEVELS))[1:]])
        self._level_shares = np.array([shares[::way].ravel() for way in self.ways], np.float32)

        # There are rows beside the area too, since a line may run there and look into it, and room beyond its ends.
        outline = places_of(area.shape) / heading  # As ahead + i to port.
        length_m, self._beyond_m = float(np.ptp(outline.real)), RUN_IN_M + 4 * water.circle_m + row_m
        west_m, north_m = outline.real.min() - self._beyond_m, outline.imag.max() + self.reach_rows * row_m
        rows = math.ceil(np.ptp(outline.imag) / row_m) + 2 * self.reach_rows
        self._grid = CellGrid(west_m, north_m, row_m, rows, math.ceil((length_m + 2 * self._beyond_m) / row_m))
        self._columns = math.ceil(min(length_m / (2 * row_m), max(MAX_CELLS / rows, MIN_COLUMNS)))
        self._column_m = length_m / self._columns

        # The points are kept in order of row, so that those of a swath lie together.
        turned = places / heading
        point_rows = self._grid.cells_at(turned)[0]
        self._points = np.argsort(point_rows)
        self._point_rows, self._along_m = point_rows[self._points], turned.real[self._points] - west_m
        self._point_columns = ((self._along_m - self._beyond_m) / self._column_m).astype(int).clip(0, self._columns - 1)
        self._quality = (quality[self._points] ** SAME_ASPECT).astype(np.float32)

        self._spans = Spans(self._grid, heading, water, room)
        # (spans, columns) bool: the columns that a line on each span can search from end to end.
        edges_m = self._beyond_m + np.arange(self._columns + 1) * self._column_m
        is_past_start = edges_m[:-1] >= self._spans.starts_m[:, None] + RUN_IN_M
        self._is_searchable = is_past_start & (edges_m[1:] <= self._spans.stops_m[:, None] - RUN_IN_M)
        self._rate_guess = math.inf

    @property
    def usual_quality(self) -> float:
        """The median factor on a line's weights."""
        return float(np.median(self._quality))

    def leg_of(self, line: Line) -> Leg:
        """The line with its run-ins."""
        to_port_m = self._grid.north_m - (line.row + 0.5) * self._grid.cell_m
        ends_m = line.start_m - RUN_IN_M, line.stop_m + RUN_IN_M
        start, end = (complex(self._grid.west_m + end_m, to_port_m) * self.heading for end_m in ends_m[:: line.way])
        return Leg(start, end)

    def line_like(self, leg: Leg) -> Line | None:
        """The flyable line that is most like a leg on this heading or against it."""
        ends = np.array([leg.start, leg.end]) / self.heading
        row = int(self._grid.cells_at(ends.mean())[0])
        start_m, stop_m = sorted(ends.real - self._grid.west_m)
        way = 1 if ends[1].real > ends[0].real else -1
        return self.moved(Line(self, row, start_m + RUN_IN_M, stop_m - RUN_IN_M, way), row)

    def moved(self, line: Line, row: int) -> Line | None:
        """The line on this row, cut or lengthened as the water requires. None if nothing of it can be flown there."""
        starts_m, stops_m = self._spans.starts_m, self._spans.stops_m
        shared_m = {
            span: min(line.stop_m, stops_m[span]) - max(line.start_m, starts_m[span])
            for span in self._spans.of_row(row)
        }
        if max(shared_m.values(), default=0) <= 0:
            return None
        return self._fitted(max(shared_m, key=shared_m.__getitem__), line.start_m, line.stop_m, line.way)

    def rows_of_new_seabed(self, effort: Array) -> range:
        """The widest belt of rows on which most points are as good as unsearched."""
        is_new = cumulative_pd(effort.take(self._points, axis=0)) < NEW_BELOW_PD
        rows = np.flatnonzero(np.bincount(self._point_rows, is_new) > 0.5 * np.bincount(self._point_rows))
        # Nadir bands and seams between earlier lanes are too narrow to count.
        groups = np.split(rows, np.flatnonzero(np.diff(rows) > self.reach_rows / 4) + 1)
        widest = max(groups, key=len)
        return range(widest[0], widest[-1] + 1) if len(widest) > self.reach_rows else range(0)

    def count_in(self, line: Line, effort: Array, sign: int = 1) -> float:
        """Add a line's effort, or with a `sign` of -1 take it away. Returns the gain, which is then negative."""
        seen, weights = self._swath_of(line)
        points = self._points[seen]
        before = effort.take(points, axis=0)
        after = before + (sign * weights)[:, None] * self._unit_effort
        # Taking a line out again leaves rounding error, which the root in `cumulative_pd` would blow up.
        after[after[:, 0] < 1e-4] = 0
        effort[points] = after
        return float((cumulative_pd(after) - cumulative_pd(before)).sum(dtype=np.float64))

    def gains_along(self, line: Line, effort: Array) -> tuple[Array, Array]:
        """For each point that a line would see, in order along it: its distance, and what the line would gain there."""
        seen, weights = self._swath_of(line)
        before = effort.take(self._points[seen], axis=0)
        gains = cumulative_pd(before + weights[:, None] * self._unit_effort) - cumulative_pd(before)
        order = np.argsort(self._along_m[seen])
        return self._along_m[seen][order], gains[order]

    def best_row_near(self, line: Line, effort: Array) -> int:
        """The row on which a line, that is not counted in, would gain most."""
        first, stop = line.row - self.reach_rows // 2, line.row + self.reach_rows // 2 + 1
        seen = self._seen_from(first, stop, line)
        gains = self._gains(seen, effort, first, stop, np.zeros(len(seen), int), 1)
        return first + int(gains[:, self.ways.index(line.way) if len(self.ways) > 1 else 0, 0].argmax())

    def lines_on(self, rows: list[tuple[int, int]], effort: Array) -> list[Line]:
        """On each of these rows, given with its way, the worthwhile part of every span."""
        gains = self._gains_by_span(effort).max(axis=0)
        is_worthwhile = (gains > WORTHWHILE_SHARE * gains.max(initial=0)) & self._is_searchable
        lines = []
        for row, way in rows:
            for span in self._spans.of_row(row):
                columns = np.flatnonzero(is_worthwhile[span])
                if len(columns) and (line := self._line_over(span, columns[0], columns[-1] + 1, way)):
                    lines.append(line)
        return lines

    def best_lines(self, effort: Array, min_rate: float) -> list[tuple[float, Line]]:
        """The most rewarding lines with their rates, best first: one for each span and way that is near the best.

        Where a line should end depends on the best rate there is. So that is guessed, and the guess is lowered until
        some line comes near it.
        """
        gains = self._gains_by_span(effort)
        guess = min(self._rate_guess, gains.max(initial=0) / self._column_m)
        while guess > min_rate:
            column_cost = WORTHWHILE_SHARE * guess * self._column_m
            net_gains = np.where(self._is_searchable, gains - np.float32(column_cost), np.float32(-1))
            starts, stops, sums = _best_run_of_each_row(net_gains.reshape(-1, self._columns))
            rates = (sums + column_cost * (stops - starts)) / ((stops - starts) * self._column_m + self.overhead_m)
            best = float(rates.max())
            if best >= NEAR_GUESS_SHARE * guess:
                self._rate_guess = 2 * best
                ranked = np.argsort(-rates)[: (rates > NEAR_GUESS_SHARE * best).sum()].tolist()
                return [
                    (float(rates[index]), self._line_of_run(index, int(starts[index]), int(stops[index])))
                    for index in ranked
                ]
            guess = max(best, guess / 4)
        return []

    def forget_rates(self) -> None:
        """Call this when lines have been taken away, since `best_lines` expects rates to fall."""
        self._rate_guess = math.inf

    def flyable(self, line: Line) -> Line | None:
        """A line of `best_lines`, with room to turn at its ends. Within a column of the shore, it goes on to there."""
        span = next(s for s in self._spans.of_row(line.row) if self._spans.stops_m[s] > line.start_m)
        start_m, stop_m, slack_m = line.start_m, line.stop_m, self._column_m + RUN_IN_M
        if start_m - self._spans.starts_m[span] < slack_m:
            start_m -= self._column_m
        if self._spans.stops_m[span] - stop_m < slack_m:
            stop_m += self._column_m
        return self._fitted(span, start_m, stop_m, line.way)

    def _line_of_run(self, index: int, start: int, stop: int) -> Line:
        way, span = divmod(index, len(self._spans.rows))
        start_m, stop_m = (self._beyond_m + column * self._column_m for column in (start, stop))
        return Line(self, int(self._spans.rows[span]), start_m, stop_m, self.ways[way])

    def _line_over(self, span: int, start: int, stop: int, way: int) -> Line | None:
        return self.flyable(self._line_of_run(span, start, stop)._replace(way=way))

    def _fitted(self, span: int, start_m: float, stop_m: float, way: int) -> Line | None:
        start_m, stop_m = self._spans.fit(span, start_m - RUN_IN_M, stop_m + RUN_IN_M)
        line = Line(self, int(self._spans.rows[span]), start_m + RUN_IN_M, stop_m - RUN_IN_M, way)
        return line if line.length_m > 0 else None

    def _seen_from(self, first_row: int, stop_row: int, line: Line) -> Array:
        """The points, by their rank, that the line would see if it lay on any of these rows."""
        first, stop = np.searchsorted(self._point_rows, [first_row - self.reach_rows, stop_row + self.reach_rows])
        along_m = self._along_m[first:stop]
        return np.asarray(first + np.flatnonzero((along_m >= line.start_m) & (along_m < line.stop_m)))

    def _swath_of(self, line: Line) -> tuple[Array, Array]:
        """The points that a line sees, by their rank, and the weight of its effort at each."""
        seen = self._seen_from(line.row, line.row + 1, line)
        weights = self.swath_weights[:: line.way][self._point_rows[seen] - line.row + self.reach_rows]
        return seen, weights * self._quality[seen]

    def _gains_by_span(self, effort: Array) -> Array:
        """(ways, spans, columns): what one more line would gain, across its whole swath, in each column."""
        gains = self._gains(slice(None), effort, 0, self._grid.rows, self._point_columns, self._columns)
        return gains[self._spans.rows].transpose(1, 0, 2)

    def _gains(self, seen: Array | slice, effort: Array, first: int, stop: int, columns: Array, width: int) -> Array:
        """(stop - first, ways, width): the gain of a line on each of these rows, from points in these `columns`."""
        effort = effort.take(self._points[seen], axis=0)
        # Splitting the effort between this axis and the one across it is near enough for choosing.
        weight = np.maximum(effort @ self._unit_effort, 0) / 2
        cross_weight = np.maximum(effort[:, 0] - weight, 0)
        pd = pd_of_weights(weight + _LEVEL_WEIGHTS * self._quality[seen], cross_weight)

        levels, swath_rows = len(pd) - 1, len(self.swath_weights)
        cells = (self._point_rows[seen] - first + self.reach_rows) * width + columns
        level_gains = np.empty((stop - first + swath_rows - 1, levels, width), np.float32)
        for level in range(levels):
            summed = np.bincount(cells, pd[level + 1] - pd[0], len(level_gains) * width)
            level_gains[:, level] = summed.reshape(-1, width)
        swaths = sliding_window_view(level_gains.reshape(-1, width), swath_rows * levels, axis=0)[::levels]
        return np.asarray(self._level_shares @ swaths.transpose(0, 2, 1))


def _best_run_of_each_row(values: Array) -> tuple[Array, Array, Array]:
    """The start, the stop and the sum, each (rows,), of the run of columns with the largest sum.

    That run is where the row's running sum rises most.
    """
    running = np.pad(np.cumsum(values, axis=1), ((0, 0), (1, 0)))
    stops = (running - np.minimum.accumulate(running, axis=1)).argmax(axis=1)
    starts = np.where(np.arange(running.shape[1]) <= stops[:, None], running, np.inf).argmin(axis=1)
    rows = np.arange(len(values))
    return starts, stops, running[rows, stops] - running[rows, starts]
