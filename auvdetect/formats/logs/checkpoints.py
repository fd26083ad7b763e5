"""Where a log can be taken up again."""

from bisect import bisect_right
from itertools import count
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
        self._offsets, self._pings = [start.offset], [start.ping]
        self._reached, self.given = -1, start.next_ping

    def add(self, pings: Traces, first_ping: int) -> None:
        passed = self._latest()
        del self._offsets[:passed], self._pings[:passed]
        begins, ends = pings["offset"], pings["last_offset"]
        begins, ends = np.minimum(begins[:, 0], begins[:, 1]), np.maximum(ends[:, 0], ends[:, 1])
        for ping, begin, end in zip(count(first_ping), begins.tolist(), ends.tolist()):
            if begin > self._reached:
                self._offsets.append(begin)
                self._pings.append(ping)
            if end > self._reached:
                self._reached = end

    @property
    def checkpoint(self) -> Checkpoint:
        latest = self._latest()
        return Checkpoint(self._offsets[latest], self._pings[latest], self.given)

    def _latest(self) -> int:
        return bisect_right(self._pings, self.given) - 1
