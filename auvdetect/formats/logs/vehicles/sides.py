"""Joining two sides that come as messages of their own, count separately, and lose pings separately."""

import math
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from auvdetect.formats.logs.vehicles.numbering import Numbering
from auvdetect.formats.logs.vehicles.pings import PORT, STARBOARD, Item, Ping

# A side that lacks more pings in a row than this was off. One that lacks fewer lost them.
PATIENCE_PINGS = 24
# How long one side waits for the other, whose link may stall and then deliver everything. Aboard, the wait delays
# contacts, once for each failure of a side.
RECORDED_PATIENCE_S, LIVE_PATIENCE_S = 60.0, 10.0
_MAX_WAITING_PINGS = 3000
_RECENT_S = 2.0
# Clocks that were set by the arrival of a first ping have settled after this long.
_SETTLE_S = 10.0
# The ping rate is known to this share, which counts where the two sides' latest pings lie far apart.
_RATE_ERROR = 0.03


class SidePing(NamedTuple):
    """One side of one ping, as linear amplitudes from near to far. `counter` is that side's own."""

    side: int
    time: float
    counter: int | None
    samples: NDArray[np.float32]
    start_m: float
    range_m: float
    frequency_hz: float


class SidePairer:
    """Time tells which pings belong together. A side that lost one gets a row of NaN, which the detector leaves out.

    Attributes:
        patience_s: How long a side waits for the other before it goes on alone.
        first_error_s: How far a side's times may be off when it begins. Until they settle, its counter is believed.
    """

    def __init__(self) -> None:
        self.numberings = [Numbering(), Numbering()]
        self.patience_s, self.first_error_s = RECORDED_PATIENCE_S, 0.0
        self._slots: dict[int, list[SidePing | None]] = {}
        self._given = -1
        self._alone: int | None = None
        self._settled_at = [-math.inf, -math.inf]

    def add(self, ping: SidePing) -> list[Item]:
        if (number := self._number_of(ping)) is None:
            return []
        if self._alone != ping.side:
            self._alone = None
        if number > self._given:
            self._slots.setdefault(number, [None, None])[ping.side] = ping
        own, other = self.numberings[ping.side], self.numberings[1 - ping.side]
        waiting = len(self._slots)
        is_overdue = waiting > _MAX_WAITING_PINGS or waiting * (own.period_s or math.inf) > self.patience_s
        if is_overdue and waiting > PATIENCE_PINGS and number > other.number:
            self._alone = ping.side
        until = number if self._alone is not None else min(number, other.number)
        return self._give(until) if until > self._given else []

    def flush(self) -> list[Item]:
        if len(self._slots) > 1 or min(side.number for side in self.numberings) < 0:
            self._alone = max((PORT, STARBOARD), key=lambda side: self.numberings[side].number)
        return self._give(max(self._slots, default=-1))

    def _number_of(self, ping: SidePing) -> int | None:
        """By the side's own count, moved on where the times show that it has fallen behind the other's."""
        own, other = self.numberings[ping.side], self.numberings[1 - ping.side]
        last, was_away = own.number, not abs(ping.time - own.time) < _RECENT_S
        if (number := own.next(ping.time, ping.counter, ping.range_m)) is None:
            return None
        if was_away or self._settled_at[ping.side] == -math.inf:
            self._settled_at[ping.side] = ping.time + _SETTLE_S
        returning = was_away and not own.counted
        apart_s, period_s = ping.time - other.time, other.period_s or own.period_s
        if not -self.patience_s - _RECENT_S < apart_s < _RECENT_S:
            if returning:
                own.number = max(number, other.number + 1)
            return own.number

        apart_pings = apart_s / period_s if period_s else 0.0
        beside = other.number + apart_pings
        is_settling = ping.time < max(self._settled_at)
        unsure_pings = self.first_error_s / period_s if period_s and is_settling else 0.0
        if returning:
            began_together = last < 0 and beside < unsure_pings
            own.number = 0 if began_together else max(round(beside), last + 1)
        elif period_s and beside - number > 0.75 + unsure_pings + _RATE_ERROR * abs(apart_pings):
            own.number = round(beside)
        return own.number

    def _give(self, until: int) -> list[Item]:
        # The usual case: the second side of a ping has come, and no other ping waits.
        if len(self._slots) == 1 and all(self._slots.get(until, [None])):
            self._given = until
            return [_joined(until, self._slots.pop(until), fill=False)]
        pings: list[Item] = []
        due = sorted(number for number in self._slots if number <= until)
        for _, alike in groupby(due, lambda number: [ping is None for ping in self._slots[number]]):
            run = list(alike)
            fill = self._alone is None and len(run) <= PATIENCE_PINGS
            pings += [_joined(number, self._slots.pop(number), fill) for number in run]
            self._given = run[-1]
        return pings


def _joined(number: int, pair: list[SidePing | None], fill: bool) -> Ping:
    present = [ping for ping in pair if ping]
    grid = max(present, key=lambda ping: (ping.range_m, len(ping.samples)))
    missing = np.full(len(grid.samples), np.nan, np.float32) if fill and len(present) < 2 else None
    port, starboard = (_on_grid(ping, grid) if ping else missing for ping in pair)
    return Ping(number, present[0].time, port, starboard, grid.start_m, grid.range_m, grid.frequency_hz, "linear")


def _on_grid(ping: SidePing, grid: SidePing) -> NDArray[Any]:
    """The nearest samples at the ranges of `grid`; zero where this side does not reach."""
    count = len(ping.samples)
    if (count, ping.start_m, ping.range_m) == (len(grid.samples), grid.start_m, grid.range_m):
        return ping.samples
    centres_m = np.linspace(grid.start_m, grid.range_m, 2 * len(grid.samples) + 1)[1::2]
    at = np.floor((centres_m - ping.start_m) / (ping.range_m - ping.start_m) * count).astype(np.int64)
    return np.where((at >= 0) & (at < count), ping.samples[at.clip(0, count - 1)], np.float32(0))
