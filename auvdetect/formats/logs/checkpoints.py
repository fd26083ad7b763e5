"""Where a log can be taken up again."""

from typing import NamedTuple

import numpy as np

from auvdetect.formats.logs.pings import Traces


class Checkpoint(NamedTuple):
    """Ping `ping` begins at byte `offset`, and `next_ping` is the first that has not been given."""

    offset: int
    ping: int
    next_ping: int


class Boundaries:
    """The places where no ping is half read, back to the last one among the pings that have been given."""

    def __init__(self, start: Checkpoint) -> None:
        self._offsets, self._pings = np.array([start.offset]), np.array([start.ping])
        self._reached, self.given = -1, start.next_ping

    def add(self, pings: Traces, first_ping: int) -> None:
        begins, ends = np.minimum(*pings["offset"].T), np.maximum(*pings["last_offset"].T)
        reached = np.maximum.accumulate(np.append(self._reached, ends))
        clean, self._reached = (begins > reached[:-1]).nonzero()[0], reached[-1]
        kept = slice(self._latest(), None)
        self._offsets = np.append(self._offsets[kept], begins[clean])
        self._pings = np.append(self._pings[kept], first_ping + clean)

    @property
    def checkpoint(self) -> Checkpoint:
        latest = self._latest()
        return Checkpoint(int(self._offsets[latest]), int(self._pings[latest]), self.given)

    def _latest(self) -> int:
        return int(np.searchsorted(self._pings, self.given, "right")) - 1
