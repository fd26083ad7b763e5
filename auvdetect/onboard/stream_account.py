"""What the daemon remembers of one stream: how far it has come, and how much of that is accounted for."""

import math
from dataclasses import dataclass, field, fields
from typing import Any, Self

from auvdetect.detect.passes import is_dated
from auvdetect.detect.speckle import Mark, marks_of
from auvdetect.onboard import wire
from auvdetect.onboard.budget import Pace
from auvdetect.records import SIDES, Coverage, Swath

# This many old swaths and pings in a row, which their times do not show to be repeats, mean a restarted sonar.
RESTART_SWATHS = 3
RESTART_PINGS = 64
# Times may be coarse, and drivers stamp pings in bursts, so only a step that is this far out counts as a jump.
JUMP_BACK_S, JUMP_ON_S = 1.5, 5.0
# Small swaths are marked several in a row, which takes a third of the time of marking each as it comes.
_MARK_EVERY_PINGS = 16


@dataclass(kw_only=True, eq=False)
class StreamAccount:
    """`name` is the sender's; `number` counts the streams that have used it. The journal's notes hold the fields."""

    source: str
    name: str
    number: int
    first_ping: int
    next_ping: int
    # For each side, the first ping that is in no coverage record.
    covered: dict[str, int]
    # "open" while a detector holds pings that are in no coverage record; else "closed", or "crashed".
    state: str = "closed"
    earliest: float = math.inf
    latest: float = -math.inf
    pace: Pace = field(default_factory=Pace, init=False)
    old_run: list[int] = field(default_factory=list, init=False)
    # Those of the pings that have come since the last `take_note`.
    marks: list[Mark] = field(default_factory=list, init=False)
    _unmarked: list[Swath] = field(default_factory=list, init=False)
    # The number and the time of the last ping that had one, unless the stream has paused since.
    stamp: tuple[int, float] | None = field(default=None, init=False)

    @property
    def label(self) -> str:
        """The `stream` of its records, which no other account shares."""
        return self.name if self.number == 1 else f"{self.name}#{self.number}"

    def to_note(self) -> dict[str, Any]:
        return {item.name: getattr(self, item.name) for item in fields(self) if item.init}

    def take_note(self) -> dict[str, Any]:
        """`to_note`, with the new marks. By those the shore knows another copy of these pings."""
        self._mark()
        marks, self.marks = self.marks, []
        return self.to_note() | ({"marks": marks} if marks else {})

    @classmethod
    def from_note(cls, note: dict[str, Any]) -> Self:
        return cls(**{item.name: note[item.name] for item in fields(cls) if item.init})

    def advance(self, swath: Swath) -> None:
        self.next_ping = swath.first_ping + swath.pings
        self.old_run.clear()
        self._unmarked.append(swath)
        if self.next_ping - self._unmarked[0].first_ping >= _MARK_EVERY_PINGS:
            self._mark()
        self._saw(swath)

    def _mark(self) -> None:
        self.marks += [mark for swath in self._unmarked for mark in marks_of(swath)]
        self._unmarked.clear()

    def clock_jumps(self, swath: Swath, interval_s: float) -> int:
        """How often the times of the next swath leap, either way. `interval_s` is the usual time between pings."""
        jumps, last = 0, self.stamp
        for ping, time in enumerate(swath.time.tolist(), swath.first_ping):
            if time > 0:
                if last and not -JUMP_BACK_S <= time - last[1] <= JUMP_ON_S + 3 * interval_s * (ping - last[0]):
                    jumps += 1
                last = ping, time
        self.stamp = last
        return jumps

    def _saw(self, swath: Swath) -> None:
        for time in (swath.time.item(0), swath.time.item(-1)):
            if time < self.earliest:
                self.earliest = time
            if time > self.latest:
                self.latest = time

    def is_over_by(self, time: float, gap_s: float) -> bool | None:
        """Whether a time lies more than `gap_s` outside this stream's. None if the sonar's clock cannot say."""
        if is_dated(time) != is_dated(self.latest) or not self.latest > 0:
            return None  # The clock has been set, or reset.
        if self.latest + gap_s < time < math.inf:
            return True
        # A clock that counts from its boot hides the time for which it was off.
        if not is_dated(time) or self.earliest <= time <= self.latest:
            return None
        return time < self.earliest - gap_s

    def restarted_at(self, swath: Swath) -> int | None:
        """For a swath that starts at an old ping number: where a restarted sonar began; None for a repeat."""
        time = swath.time.item(0)
        if self.earliest <= time <= self.latest:
            return None
        timed = self.earliest <= self.latest
        if timed and (time > self.latest or (time < self.earliest and swath.first_ping >= self.first_ping)):
            return swath.first_ping
        if not self.old_run or self.old_run[-1] != swath.first_ping:
            self.old_run[:] = [swath.first_ping]
        self.old_run.append(swath.first_ping + swath.pings)
        long = len(self.old_run) > RESTART_SWATHS and self.old_run[-1] - self.old_run[0] >= RESTART_PINGS
        return self.old_run[0] if long else None

    def overtaken(self, swath: Swath) -> list[Coverage]:
        """Account for a swath from just before the first one that arrived."""
        if not 0 < self.first_ping - swath.first_ping <= wire.MAX_PINGS:
            return []
        records = [self._unsearched(side, swath.first_ping, self.first_ping, "lost pings") for side in SIDES]
        self.first_ping = swath.first_ping
        self._saw(swath)
        return records

    def give_up(self, until: int, reason: str) -> list[Coverage]:
        """Record as not searched every ping before `until` that is in no record."""
        records = [
            self._unsearched(side, first, until, reason) for side, first in self.covered.items() if first < until
        ]
        self.next_ping = max(self.next_ping, until)
        self.covered = {side: max(first, until) for side, first in self.covered.items()}
        return records

    def _unsearched(self, side: str, first: int, until: int, reason: str) -> Coverage:
        return Coverage.of_gap(self.label, side, first, until - first, reason)
