"""Putting the times of devices with clocks of their own on one clock, from when their messages arrive."""

import math
from collections import deque
from collections.abc import Sequence

from auvdetect.navigation.merging import Navigation

# A wrong first offset of 0.1 s is gone in 2 s, and meanwhile pings seem at most 5% too close together.
LIVE_SLEW = 0.05
_WINDOW_S = 30.0
_SET_BACK_S = 1.0


class DeviceClock:
    """A message can only arrive late, so the least delay of the last half minute gives the offset between clocks."""

    def __init__(self) -> None:
        # (device time, arrival less device time), both rising.
        self._least: deque[tuple[float, float]] = deque()
        self._latest = -math.inf

    @property
    def offset_s(self) -> float:
        return self._least[0][1]

    def observe(self, device_s: float, arrival: float) -> bool:
        """False if the device's clock has started anew."""
        least, running = self._least, device_s > self._latest - _SET_BACK_S
        if not running:
            least.clear()
        self._latest = device_s
        while least and least[-1][1] >= arrival - device_s:
            least.pop()
        least.append((device_s, arrival - device_s))
        while least[0][0] < device_s - _WINDOW_S or len(least) > 4096:
            least.popleft()
        return running

    def place(self, messages: Sequence[Navigation], arrival: float) -> list[Navigation]:
        """Messages that had all come by `arrival`, moved to its clock. One with no time was made as it arrived."""
        timed = [message for message in messages if math.isfinite(message.time)]
        for message in timed:
            self.observe(message.time, arrival)
        placed = [message._replace(time=message.time + self.offset_s) for message in timed]
        latest = {(one.source, *one.quantities()): one for one in messages if not math.isfinite(one.time)}
        return placed + [message._replace(time=arrival) for message in latest.values()]


class PingClock:
    """A sonar's clock, steered slowly towards another, so that the intervals between its pings stay true.

    `slew` is the largest correction in seconds a second.
    """

    def __init__(self, slew: float) -> None:
        self._slew, self._device = slew, DeviceClock()
        self._offset_s: float | None = None
        self._arrival = 0.0

    @property
    def is_set(self) -> bool:
        return self._offset_s is not None

    def time_of(self, device_s: float) -> float:
        """By the offset as it stands, for a ping whose arrival tells nothing. The clock must be set."""
        assert self._offset_s is not None
        return device_s + self._offset_s

    def times_of(self, device_times: Sequence[float], arrival: float, lead_s: float = 0.0) -> list[float]:
        """For pings that had all come by `arrival`. A clock that is met anew is set `lead_s` ahead of that."""
        running = all([self._device.observe(device_s, arrival) for device_s in device_times])
        # A sonar that restarted during a silence is far behind, and so is one whose computer's clock was set forward.
        if self._offset_s is None or not running or self._device.offset_s - self._offset_s > _WINDOW_S:
            self._offset_s = arrival + lead_s - device_times[-1]
        else:
            most_s = self._slew * max(arrival - self._arrival, 0.0)
            self._offset_s += min(max(self._device.offset_s - self._offset_s, -most_s), most_s)
        self._arrival = arrival
        return [device_s + self._offset_s for device_s in device_times]
