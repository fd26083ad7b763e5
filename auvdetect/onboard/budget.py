"""The time a swath covers, the latency allowed for it, and percentiles."""

import math
from collections.abc import Iterable

from auvdetect.records import Swath

BUDGET_PERCENT = 10.0
BUDGET_MIN_MS = 20.0
_USUAL_INTERVAL_S = 1 / 20
_SHORTEST_S, _LONGEST_S = 0.002, 2.0
_ANCHOR_PINGS = 64


def budget_ms(duration_s: float, percent: float = BUDGET_PERCENT, least_ms: float = BUDGET_MIN_MS) -> float:
    """The latency allowed for a swath that covers `duration_s`."""
    return max(duration_s * 10 * percent, least_ms)


class Pace:
    """Follows the ping rate of one stream through missing times and clock jumps."""

    def __init__(self) -> None:
        self._interval_s = _USUAL_INTERVAL_S
        self._anchor = (0, math.nan)

    def duration_s(self, swath: Swath) -> float:
        """The time that the next swath of the stream covers."""
        times = swath.time.tolist()
        if swath.pings > 3:
            interval = (times[-1] - times[0]) / (swath.pings - 1)
            middle = swath.pings // 2
            halves = (times[middle] - times[0]) / middle, (times[-1] - times[middle]) / (swath.pings - 1 - middle)
            if min(halves) > 0 and max(halves) > 3 * min(halves):
                interval = min(halves)  # The clock jumped in the other half.
        else:
            ping, last = swath.first_ping + swath.pings - 1, times[-1]
            pings = ping - self._anchor[0]
            interval = (last - self._anchor[1]) / pings if pings > 0 else math.nan
            if pings >= _ANCHOR_PINGS or not 0 <= interval <= _LONGEST_S:
                self._anchor = (ping, last)
        if _SHORTEST_S <= interval <= _LONGEST_S:
            self._interval_s = interval
        return self._interval_s * swath.pings


def percentiles(latencies_ms: Iterable[float]) -> dict[str, float | None]:
    """`p50_ms`, `p99_ms` and `worst_ms`, by nearest rank; None when there are no values."""
    ordered = sorted(latencies_ms)
    percents = {"p50_ms": 50, "p99_ms": 99, "worst_ms": 100}
    return {
        key: ordered[-(-percent * len(ordered) // 100) - 1] if ordered else None for key, percent in percents.items()
    }
