"""Joining the two sides of a ping, which may come in packets of their own and a few pings apart."""

from collections import deque

import numpy as np

from auvdetect.formats.logs.pings import NO_TRACES, PORT, Traces

_PATIENCE_PINGS = 8


class Pairer:
    """Pairs by the traces' keys, or unless `keyed` by their order.

    Pings are given as a table of two columns, port and starboard. A ping of one side has that trace in both.
    """

    def __init__(self, keyed: bool) -> None:
        self._keyed, self._waiting, self._two_sided = keyed, NO_TRACES, False
        self.ended_torn = False

    def add(self, traces: Traces, last: bool = False) -> Traces:
        """The pings that these traces complete. If they are the `last`, a ping cut off between its sides is dropped."""
        traces = self._waiting + traces
        side, key, even = traces["side"], traces["key"], len(traces) // 2 * 2
        ones, others = slice(0, even, 2), slice(1, even, 2)
        if ((side[ones] != side[others]) & ((key[ones] == key[others]) | (not self._keyed))).all():
            # Flipping the lowest bit exchanges the two rows of a pair.
            pairs = np.arange(even).reshape(-1, 2) ^ (side[ones, None] != PORT)
            waiting = [[even, even]] * (len(traces) - even)
        else:
            pairs, waiting = self._one_by_one(side.tolist(), key.tolist())
        if len(pairs):
            self._two_sided = pairs[-1, 0] != pairs[-1, 1]
        if last:
            self.ended_torn = self._two_sided and len(waiting) == 1
            pairs, waiting = np.vstack([pairs, *([] if self.ended_torn else waiting)]), []
        self._waiting = NO_TRACES
        if waiting:
            self._waiting = traces.take(np.array(sorted({row for pair in waiting for row in pair})))
        return traces.take(pairs)

    def _one_by_one(self, sides: list[int], keys: list[int]) -> tuple[np.ndarray, list[list[int]]]:
        waiting: deque[list[int]] = deque()
        pairs = []
        for row, (side, key) in enumerate(zip(sides, keys, strict=True)):
            for pair in reversed(waiting):
                if pair[0] == pair[1] and sides[pair[0]] != side and (keys[pair[0]] == key or not self._keyed):
                    pair[side] = row
                    break
            else:
                waiting.append([row, row])
            while waiting and (waiting[0][0] != waiting[0][1] or len(waiting) > _PATIENCE_PINGS):
                pairs.append(waiting.popleft())
        return np.array(pairs, int).reshape(-1, 2), list(waiting)
