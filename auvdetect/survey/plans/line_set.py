"""A set of lines on several headings, which grows and settles until it gains what is needed for little track."""

import heapq
import math
from collections.abc import Iterable, Sequence

import numpy as np

from auvdetect.records import Array
from auvdetect.route import Leg
from auvdetect.survey.plans.lanes import Lanes, Line

MAX_LINES = 1500
# The lines that are added in one round all have at least this share of the best rate.
ROUND_SHARE = 0.8
# Another heading than the usual one must be this much more rewarding, since parallel lines are quicker to join.
USUAL_PREFERENCE = 1.1
# Settling takes a time in proportion to the number of lines, and gains little where there are more than this.
MAX_LINES_SETTLED = 120


class LineSet:
    """Lines chosen from `all_lanes`, the first of which has the usual heading.

    Attributes:
        effort: (N, 3) float32. The search effort at the sample's points, that of the lines included.
        shortfall: The gain that is still needed. It is negative once there is some to spare.
    """

    def __init__(self, all_lanes: Sequence[Lanes], effort: Array, needed_gain: float) -> None:
        self._all_lanes = all_lanes
        self.effort, self.shortfall = effort.copy(), needed_gain
        self.lines: list[Line] = []

    def legs(self) -> list[Leg]:
        """The lines with their run-ins, in no particular order."""
        return [line.lanes.leg_of(line) for line in self.lines]

    def add(self, lines: Iterable[Line]) -> None:
        for line in lines:
            self._count_in(line)

    def add_greedily(self, min_rate: float, max_track_m: float) -> None:
        """Add the most rewarding lines, round after round, until nothing is needed or no line is worth its track."""
        for lanes in self._all_lanes:
            lanes.forget_rates()
        # Rates only fall as lines are added. So a heading need be looked at again only when its last rate leads.
        queue = [(-math.inf, number) for number in range(len(self._all_lanes))]
        offers: dict[int, list[tuple[float, Line]]] = {}
        while queue and self.shortfall > 0 and len(self.lines) < MAX_LINES and self._track_m() < max_track_m:
            _, number = heapq.heappop(queue)
            if number not in offers:
                offers[number] = self._all_lanes[number].best_lines(self.effort, min_rate)
            elif self._add_round(offers[number]):
                offers = {number: self._all_lanes[number].best_lines(self.effort, min_rate)}
            else:
                continue
            if offers[number]:
                heapq.heappush(queue, (-offers[number][0][0] * (1 if number else USUAL_PREFERENCE), number))

    def settle(self) -> None:
        """Move each line to the row where it gains most, now that the others are known."""
        if len(self.lines) > MAX_LINES_SETTLED:
            return
        for line in list(self.lines):
            loss = self._count_out(line)
            moved = line.lanes.moved(line, line.lanes.best_row_near(line, self.effort)) or line
            if self._count_in(moved) < loss and moved != line:
                self._count_out(moved)
                self._count_in(line)

    def give_up_spare_gain(self) -> None:
        """Drop the least rewarding lines that are not needed, and shorten the next."""
        if self.shortfall >= 0 or not self.lines:
            return
        losses = {}
        for line in list(self.lines):
            losses[line] = self._count_out(line)
            self._count_in(line)
        for line in sorted(losses, key=lambda line: losses[line] / line.cost_m):
            if losses[line] < -self.shortfall:
                self._count_out(line)
                if self.shortfall > 0:
                    self._count_in(line)
        if self.lines:
            self._shorten(min(self.lines, key=lambda line: losses[line] / line.length_m))

    def drop_unrewarding(self, min_rate: float) -> None:
        """Drop each line that adds less than this rate to the others, the latest first."""
        for line in self.lines[::-1]:
            if self._count_out(line) >= min_rate * line.cost_m:
                self._count_in(line)

    def _add_round(self, offers: Sequence[tuple[float, Line]]) -> bool:
        """Add the best of one heading's offers that share no seabed, and return whether there was any."""
        lanes, best_rate = offers[0][1].lanes, offers[0][0]
        rows, starts_m, stops_m, ways = np.array([line[1:] for _, line in offers]).T
        rates = np.array([rate for rate, _ in offers])
        is_open = rates >= ROUND_SHARE * best_rate
        count = len(self.lines)
        while is_open.any() and self.shortfall > 0 and len(self.lines) < MAX_LINES:
            # Where the direction matters, lines that lead back save an empty return.
            ahead_m = sum(line.way * line.length_m for line in self.lines if line.lanes is lanes)
            index = int(np.argmax(is_open * rates * np.where(ways * ahead_m > 0, ROUND_SHARE, 1)))
            is_beside = abs(rows - rows[index]) < 2 * lanes.reach_rows
            is_open &= ~(is_beside & (starts_m < stops_m[index]) & (stops_m > starts_m[index]))
            if line := lanes.flyable(offers[index][1]):
                self._count_in(line)
        return len(self.lines) > count

    def _shorten(self, line: Line) -> None:
        """Give up what is left to spare, at whichever end of the line saves more track."""
        spare_gain = -self.shortfall
        self._count_out(line)
        along_m, gains = line.lanes.gains_along(line, self.effort)
        options = [line]
        if gains.sum() > spare_gain > 0:
            start_m = along_m[min(int(np.searchsorted(np.cumsum(gains), spare_gain)), len(gains) - 1)]
            stop_m = along_m[-1 - min(int(np.searchsorted(np.cumsum(gains[::-1]), spare_gain)), len(gains) - 1)] + 1e-3
            cuts = line._replace(start_m=start_m - 1e-3), line._replace(stop_m=stop_m)
            options += [fitted for cut in cuts if (fitted := line.lanes.moved(cut, line.row))]
        self._count_in(min(options, key=lambda option: option.length_m))

    def _count_in(self, line: Line) -> float:
        """Add a line, and return what that gained."""
        gain = line.lanes.count_in(line, self.effort)
        self.lines.append(line)
        self.shortfall -= gain
        return gain

    def _count_out(self, line: Line) -> float:
        """Take a line away, and return what that lost."""
        loss = -line.lanes.count_in(line, self.effort, -1)
        self.lines.remove(line)
        self.shortfall += loss
        return loss

    def _track_m(self) -> float:
        return sum(line.length_m for line in self.lines)
