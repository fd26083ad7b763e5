"""Copies of the pings that the detector is to check itself on: all of a stream's first stretches, then a few."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from auvdetect.detect.image.rows import REPORT_LAG
from auvdetect.detect.outlets import RowBlock
from auvdetect.detect.planting.stretch import Stretch, rows_of
from auvdetect.detect.setting import SonarSetting
from auvdetect.model.recipe import CELL_M
from auvdetect.records import SIDES, Array, Swath

# A stretch is about 30 m of track. One under 6 m, at the end of a segment, has no room for a mine.
STRETCH_ROWS = 256
MIN_ROWS = 50
# These stretches are checked, counting from 0, and later every so many. That bounds the cost on a long dive.
FIRST_CHECKED = (0, 1, 3, 6)
CHECKED_EVERY = 12
# A range that changes by more than this factor makes another sonar of it, which is checked afresh.
NEW_RANGE_FACTOR = 1.4
# A vehicle that stands still completes no stretch. Past this many samples a side, its oldest pings are let go.
MAX_HELD_SAMPLES = 1 << 24
# The pings that have been searched reach no more than this many rows beyond those that have been seen.
UNSEEN_ROWS = REPORT_LAG + 8


class Pings(NamedTuple):
    """Consecutive pings. `sides` holds the (pings, samples) of each side that there is."""

    first_ping: int
    stop_ping: int
    setting: SonarSetting
    sides: dict[str, Array]

    @property
    def samples(self) -> int:
        return (self.stop_ping - self.first_ping) * self.setting.samples


@dataclass(frozen=True)
class Excerpt:
    """Stretch `number` since the sonar's range was set. `rows` are as `rows_of` gives them."""

    number: int
    rows: Array
    pings: Sequence[Pings]

    @property
    def first_ping(self) -> int:
        return int(self.rows[0, 0])

    @property
    def stop_ping(self) -> int:
        return int(self.rows[0, -1]) + 1

    def stretch(self) -> Stretch:
        """The pings as one swath, at their shortest range, and with the track and the bottom that the detector saw."""
        setting = min(part.setting for part in self.pings)
        wanted = np.arange(max(self.first_ping, self.pings[0].first_ping), self.stop_ping)
        held = np.concatenate([np.arange(part.first_ping, part.stop_ping) for part in self.pings])
        # The picture runs on across a few lost pings, so the next one stands in for each.
        indices = np.searchsorted(held, wanted).clip(max=len(held) - 1)
        sides = {
            side: np.concatenate([_samples_at(setting, part, side) for part in self.pings])[indices]
            for side in SIDES
            if any(side in part.sides for part in self.pings)
        }
        rows = self.rows[:, self.rows[0] >= wanted[0]]
        row_pings, altitudes_m = rows[:2]
        swath = Swath(
            port=sides.get("port"),
            starboard=sides.get("starboard"),
            first_ping=int(wanted[0]),
            range_m=setting.range_m,
            start_m=setting.start_m,
            amplitude=setting.amplitude,
            geometry="slant" if setting.slant else "ground",
            ping_spacing_m=float(np.clip(len(row_pings) * CELL_M / len(wanted), 0.001, 5.0)),
            altitude_m=np.interp(wanted, row_pings, altitudes_m),
        )
        return Stretch([swath], rows)


def _samples_at(setting: SonarSetting, part: Pings, side: str) -> Array:
    """One side's (pings, samples) as they would be at a setting of no longer range. A missing side is blank."""
    if side not in part.sides:
        return np.zeros((part.stop_ping - part.first_ping, setting.samples), setting.dtype)
    if part.setting.matches(setting):
        return part.sides[side]
    ranges_m = setting.start_m + (np.arange(setting.samples) + 0.5) * setting.sample_m
    columns = ((ranges_m - part.setting.start_m) / part.setting.sample_m).astype(int)
    return part.sides[side][:, columns.clip(0, part.setting.samples - 1)]


class ExcerptCutter:
    """Cuts one stream. It must `borrow` pings before it can `see` the rows that the detector made of them.

    Attributes:
        excerpts: Those that are complete, oldest first, for the caller to take.
        range_changes: The first ping at each new range, likewise.
    """

    def __init__(self) -> None:
        self.excerpts: deque[Excerpt] = deque()
        self.range_changes: deque[int] = deque()
        self._held: deque[Pings] = deque()
        self._held_samples = 0
        self._borrowed: list[tuple[Swath, int, int]] = []  # later than those held
        self._next_ping = 0
        self._number = 0  # of the current stretch
        self._row_count = 0  # in it so far
        self._rows: list[Array] = []  # those rows, if it is to be checked
        self._is_in_segment = False
        self._range_m: float | None = None

    @property
    def oldest_ping(self) -> int:
        """No excerpt that is still to be taken begins before this ping."""
        if self.excerpts:
            return self.excerpts[0].first_ping
        if self._held:
            return self._held[0].first_ping
        return self._borrowed[0][0].first_ping + self._borrowed[0][1] if self._borrowed else self._next_ping

    def borrow(self, swath: Swath, start: int, stop: int) -> None:
        """Use rows `start` to `stop` of a swath, until `give_back`."""
        self._borrowed.append((swath, start, stop))
        self._next_ping = swath.first_ping + stop

    def give_back(self) -> None:
        """Copy the borrowed pings if a check may need them, as their owner may fill its arrays again."""
        reaches_next = self._row_count + UNSEEN_ROWS > STRETCH_ROWS
        # A new segment may prove to have a new range, and then its first stretch is checked.
        if not self._is_in_segment or _is_checked(self._number) or (reaches_next and _is_checked(self._number + 1)):
            self._copy_borrowed()
        else:
            self._borrowed.clear()
            self._held.clear()
            self._held_samples = 0

    def see(self, block: RowBlock) -> None:
        if block.starts:
            self._follow_range(block)
        self._is_in_segment = not block.ends
        start = 0
        while start < len(block):
            stop = min(start + STRETCH_ROWS - self._row_count, len(block))
            if _is_checked(self._number):
                self._rows.append(rows_of(block)[:, start:stop])
            self._row_count += stop - start
            if self._row_count == STRETCH_ROWS or block.ends:
                self._end_stretch(int(block.pings()[stop - 1]))
            start = stop

    def _follow_range(self, block: RowBlock) -> None:
        if self._range_m is None:
            self._range_m = block.range_m
        elif not 1 / NEW_RANGE_FACTOR < block.range_m / self._range_m < NEW_RANGE_FACTOR:
            self._range_m = block.range_m
            self._number = 0
            self.range_changes.append(int(block.pings()[0]))

    def _copy_borrowed(self) -> None:
        for swath, start, stop in self._borrowed:
            given = {side: getattr(swath, side) for side in SIDES}
            sides = {side: samples[start:stop].copy() for side, samples in given.items() if samples is not None}
            while self._held_samples > MAX_HELD_SAMPLES:
                self._held_samples -= self._held.popleft().samples
            self._held.append(Pings(swath.first_ping + start, swath.first_ping + stop, SonarSetting.of(swath), sides))
            self._held_samples += self._held[-1].samples
        self._borrowed.clear()

    def _end_stretch(self, last_ping: int) -> None:
        if _is_checked(self._number):
            self._cut(np.hstack(self._rows))
        elif self._row_count >= MIN_ROWS:
            self._number += 1
        self._row_count, self._rows = 0, []
        # A coarse ping may lie in the next stretch too.
        while self._held and self._held[0].stop_ping <= last_ping:
            self._held_samples -= self._held.popleft().samples
        self._borrowed = [part for part in self._borrowed if part[0].first_ping + part[2] > last_ping]

    def _cut(self, rows: Array) -> None:
        self._copy_borrowed()
        first_ping, last_ping = rows[0, 0], rows[0, -1]
        pings = [part for part in self._held if part.stop_ping > first_ping and part.first_ping <= last_ping]
        if pings and np.count_nonzero(rows[0] >= pings[0].first_ping) >= MIN_ROWS:
            self.excerpts.append(Excerpt(self._number, rows, pings))
            self._number += 1


def _is_checked(number: int) -> bool:
    return number in FIRST_CHECKED or number % CHECKED_EVERY == 0
