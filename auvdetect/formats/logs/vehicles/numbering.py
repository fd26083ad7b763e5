"""Ping numbers that rise for ever and leave a gap for each lost ping, whatever the sonar's counter and clock do."""

import math
from collections import deque
from typing import Any

# A longer silence is a sonar that was switched off, not pings that were lost.
MAX_OUTAGE_S = 600.0
_LATE_S = 2.0
_MIN_PERIOD_S = 0.005
# No side-scan pings faster, so shorter intervals are those within a burst.
_FASTEST_PERIOD_S = 0.012
_MAX_BURST_PINGS = 4096
# Fewer intervals do not show the ping rate well enough to count lost pings by it.
_MIN_INTERVALS = 8


class Numbering:
    """Follows the sonar's counter where there is one. Otherwise the gaps in time tell how many pings are missing."""

    def __init__(self) -> None:
        self.number, self.time = -1, math.nan
        self.counted = False  # Whether the last number came from the counter.
        self._count: int | None = None
        self._setting: float | None = None
        self._intervals: deque[float] = deque(maxlen=32)
        self._gaps_in_a_row = 0

    @property
    def period_s(self) -> float | None:
        return max(sum(self._intervals) / len(self._intervals), _MIN_PERIOD_S) if self._intervals else None

    def next(self, time: float, count: int | None = None, range_m: float = 0.0) -> int | None:
        """The number of this ping; None for a repeat, or one that comes after later ones."""
        elapsed_s = time - self.time
        step = None if count is None or self._count is None else count - self._count
        if step is None:
            if -_LATE_S < elapsed_s < 0:
                return None
        elif -64 < step <= 0 and -_LATE_S < elapsed_s <= 0:
            return None
        if self._setting is not None and abs(range_m - self._setting) > 0.05 * range_m:
            self._intervals.clear()  # The ping rate follows the range.
        running = 0 <= elapsed_s <= MAX_OUTAGE_S
        most_pings = _MAX_BURST_PINGS + (elapsed_s / _MIN_PERIOD_S if running else 0)
        self.counted = step is not None and 0 < step <= most_pings
        if step is None or not self.counted:
            step = self._step_in(elapsed_s) if running else 1
        if running and step == 1 and elapsed_s < 5.0:
            self._intervals.append(elapsed_s)
        self.number, self.time, self._count, self._setting = self.number + step, time, count, range_m
        return self.number

    def _step_in(self, elapsed_s: float) -> int:
        period_s = self.period_s
        if period_s is None or period_s < _FASTEST_PERIOD_S or len(self._intervals) < _MIN_INTERVALS:
            return 1
        # A driver that stamps pings unevenly, or in bursts, leaves long intervals with nothing lost in them.
        usual = sorted(self._intervals)
        uneven_s = period_s - usual[len(usual) // 8]
        if elapsed_s < 1.6 * period_s + uneven_s or (uneven_s > 0.5 * period_s and elapsed_s < 1.5 * usual[-1]):
            self._gaps_in_a_row = 0
            return 1
        self._gaps_in_a_row += 1
        if self._gaps_in_a_row > 4:  # The sonar has slowed down.
            self._intervals.clear()
            self._gaps_in_a_row = 0
            return 1
        return round(elapsed_s / period_s)

    def to_state(self) -> dict[str, Any]:
        time = self.time if math.isfinite(self.time) else None
        return {"number": self.number, "time": time, "count": self._count, "period_s": self.period_s}

    def restore(self, state: dict[str, Any]) -> None:
        """Go on from where an earlier process had come to, so that the pings made since then are a gap."""
        self.number = int(state["number"])
        self.time = math.nan if state["time"] is None else float(state["time"])
        self._count = None if state["count"] is None else int(state["count"])
        if state["period_s"] is not None:
            self._intervals.extend([float(state["period_s"])] * _MIN_INTERVALS)
