"""Joining two sides that come as messages of their own, count separately, and lose pings separately."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from auvdetect.formats.logs.vehicles.numbering import Numbering
from auvdetect.formats.logs.vehicles.pings import PORT, STARBOARD, Item, Ping

# A side that is this far behind has stopped, and the other goes on alone.
PATIENCE_PINGS = 24
_RECENT_S = 2.0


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
    """Time tells which pings belong together. A side that lost one gets a row of NaN, which the detector leaves out."""

    def __init__(self) -> None:
        self.numberings = [Numbering(), Numbering()]
        self._slots: dict[int, list[SidePing | None]] = {}
        self._given = -1
        self._alone: int | None = None

    def add(self, ping: SidePing) -> list[Item]:
        own, other = self.numberings[ping.side], self.numberings[1 - ping.side]
        last, was_away = own.number, not abs(ping.time - own.time) < _RECENT_S
        if (number := own.next(ping.time, ping.counter, ping.range_m)) is None:
            return []
        returning = was_away and not own.counted
        if abs(apart_s := ping.time - other.time) < _RECENT_S:
            period_s = other.period_s or own.period_s
            beside = other.number + (apart_s / period_s if period_s else 0)
            if returning or (period_s and beside - number > 0.75):
                number = own.number = max(round(beside), last + 1)
        elif returning and number <= other.number:
            number = own.number = other.number + 1
        if self._alone != ping.side:
            self._alone = None
        if number > self._given:
            self._slots.setdefault(number, [None, None])[ping.side] = ping
        if len(self._slots) > PATIENCE_PINGS:
            self._alone = ping.side
        return self._give(number if self._alone is not None else min(number, other.number))

    def flush(self) -> list[Item]:
        if len(self._slots) > 1 or min(side.number for side in self.numberings) < 0:
            self._alone = max((PORT, STARBOARD), key=lambda side: self.numberings[side].number)
        return self._give(max(self._slots, default=-1))

    def _give(self, until: int) -> list[Item]:
        pings: list[Item] = []
        for number in sorted(number for number in self._slots if number <= until):
            pings.append(_joined(number, self._slots.pop(number), fill=self._alone is None))
            self._given = number
        return pings


def _joined(number: int, pair: list[SidePing | None], fill: bool) -> Ping:
    present = [ping for ping in pair if ping]
    grid = max(present, key=lambda ping: (ping.range_m, len(ping.samples)))
    missing = np.full(len(grid.samples), np.nan, np.float32) if fill else None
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
