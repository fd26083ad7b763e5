"""Navigation that arrives apart from the pings: its message, its interpolation, and the pings that wait for it.

The daemon and the readers of recordings both merge it here, so that a dive gives the same positions live and ashore.
"""

import math
from bisect import bisect_left
from collections import deque
from copy import copy
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from auvdetect.geometry import distance_m, turn_deg, wrap_deg
from auvdetect.records import Swath

# Nothing is interpolated across a longer gap between two messages.
STALE_S = 3.0
# How long a ping waits for navigation that is late.
WAIT_S = 2.0
# Beside a gap, a value still holds for this long: about 0.3 m of track.
HOLD_S = 0.15
# Of each quantity: five minutes at 50 Hz.
MAX_KEPT = 15_000
# Fixes further apart than a vehicle can move mark a reset of the navigation, and it was at no point between them.
_JUMP_M, _MAX_SPEED_MPS = 5.0, 15.0
_MAX_RIVALS = 16
# A source's name may end in one of these. A magnetic compass that has been corrected gives way to any other heading.
# One that has not been also never takes over from another, as its north is a different one.
COMPASS, MAGNETIC = " compass", " magnetic"
_LIMITS = {
    "heading_deg": (-720.0, 720.0),
    "altitude_m": (0.01, 1e4),
    "speed_mps": (0.0, 1e3),
    "depth_m": (-10.0, 12_000.0),
}
_QUANTITIES = {"position": ("lat", "lon"), **{name: (name,) for name in _LIMITS}}

Values = tuple[float, ...]
Tag = TypeVar("Tag")


class Navigation(NamedTuple):
    """Whatever was measured at one `time`, on the pings' clock. With no values, it says that navigation will follow.

    `source` names the instrument, where several give the same quantity.
    """

    time: float
    lat: float | None = None
    lon: float | None = None
    heading_deg: float | None = None
    altitude_m: float | None = None
    speed_mps: float | None = None
    depth_m: float | None = None
    source: str = ""

    def quantities(self) -> dict[str, Values]:
        """The values that can be true, with latitude and longitude together as `position`."""
        found: dict[str, Values] = {}
        lat, lon = self.lat, self.lon
        # Before its first fix, a receiver reports (0, 0).
        if lat is not None and lon is not None and abs(lat) <= 90 and abs(lon) <= 360 and (lat or lon):
            found["position"] = lat, lon
        for name, (low, high) in _LIMITS.items():
            if (value := getattr(self, name)) is not None and low <= value <= high:
                found[name] = (value,)
        return found


class _Series:
    """One quantity, from one instrument at a time: two would make the track zigzag between them."""

    def __init__(self, name: str, stale_s: float) -> None:
        self._name, self._stale_s, self._source = name, stale_s, ""
        self.times: list[float] = []
        self._values: list[Values] = []
        # For each other source, its first time since the one in use was last heard.
        self._rivals: dict[str, float] = {}

    def add(self, time: float, values: Values, source: str) -> None:
        times = self.times
        if source != self._source and _doubt_of(source) < _doubt_of(self._source):
            del times[:], self._values[:]
        elif times and source.endswith(MAGNETIC) and not self._source.endswith(MAGNETIC):
            return
        elif times and source != self._source and time <= times[-1] + self._stale_s:
            # The other's own times measure the silence too, as the last of the one in use may lie in the future.
            since = self._rivals.setdefault(source, time) if len(self._rivals) < _MAX_RIVALS else time
            if abs(time - since) <= self._stale_s:
                return
        self._rivals.clear()
        self._source, at = source, bisect_left(times, time)
        if times and time < times[-1] - self._stale_s:
            # The clock was set back, or the last time was wild. What lies ahead belongs to another run of it.
            del times[at:], self._values[at:]
        if at == len(times) or times[at] != time:
            times.insert(at, time)
            self._values.insert(at, values)
        if len(times) > MAX_KEPT + MAX_KEPT // 8:
            del times[:-MAX_KEPT], self._values[:-MAX_KEPT]

    def at(self, time: float) -> Values | None:
        times, after = self.times, bisect_left(self.times, time)
        if 0 < after < len(times) and (gap_s := times[after] - times[after - 1]) <= self._stale_s:
            share = (time - times[after - 1]) / gap_s
            if values := self._between(self._values[after - 1], self._values[after], share, gap_s):
                return values
        beside = [index for index in (after - 1, after) if 0 <= index < len(times)]
        nearest = min(beside, key=lambda index: abs(times[index] - time), default=None)
        if nearest is None or not abs(times[nearest] - time) <= HOLD_S:
            return None
        values = self._values[nearest]
        return self._between(values, values, 0.0, 0.0)

    def _between(self, one: Values, other: Values, share: float, gap_s: float) -> Values | None:
        if self._name == "heading_deg":
            return ((one[0] + share * turn_deg(one[0], other[0])) % 360,)
        first = one[0] + share * (other[0] - one[0])
        if self._name != "position":
            return (first,)
        if distance_m(one[0], one[1], other[0], other[1]) > _JUMP_M + _MAX_SPEED_MPS * gap_s:
            return None
        lon = one[1] + share * turn_deg(one[1], other[1])
        return first, lon if abs(lon) <= 180 else wrap_deg(lon)


def _doubt_of(source: str) -> int:
    return 2 if source.endswith(MAGNETIC) else int(source.endswith(COMPASS))


class Interpolator:
    """The recent navigation, in bounded memory. Messages may come late, twice, or a little out of order."""

    def __init__(self, stale_s: float = STALE_S) -> None:
        self._stale_s = stale_s
        self._series = {name: _Series(name, stale_s) for name in _QUANTITIES}
        self.latest = -math.inf

    def add(self, message: Navigation) -> None:
        if math.isfinite(message.time):
            for name, values in message.quantities().items():
                self._series[name].add(message.time, values, message.source)
                self.latest = message.time

    def is_in(self, swath: Swath) -> bool:
        """Whether all that the swath lacks has come for its last ping, of the quantities that are still being sent."""
        time = swath.time.item(-1)
        if math.isnan(time):
            return True
        running_since, is_any_running = self.latest - self._stale_s, False
        for name, series in self._series.items():
            if series.times and (end := series.times[-1]) >= running_since and _lacks(swath, _QUANTITIES[name][0]):
                if end < time:
                    return False
                is_any_running = True
        return is_any_running or not _lacks(swath, "lat") or self.latest >= time

    def fill(self, swath: Swath) -> Swath:
        """The swath with what each of its pings lacks. A value that a ping brought with it is kept."""
        times, changes = swath.time.tolist(), {}
        for name, fields in _QUANTITIES.items():
            if not (series := self._series[name]).times:
                continue
            columns = [_values_of(swath, field) for field in fields]
            for ping, time in enumerate(times):
                if math.isnan(columns[0][ping]) and (values := series.at(time)):
                    for field, column, found in zip(fields, columns, values, strict=True):
                        column[ping], changes[field] = found, column
        # Not `replace`, which would check all the rest again.
        filled = copy(swath) if changes else swath
        for field, column in changes.items():
            setattr(filled, field, np.array(column, float))
        return filled


def _values_of(swath: Swath, field: str) -> list[float]:
    values = getattr(swath, field)
    return [math.nan] * swath.pings if values is None else values.tolist()


def _lacks(swath: Swath, field: str) -> bool:
    values = getattr(swath, field)
    return values is None or math.isnan(values.item(-1))


class Merger(Generic[Tag]):
    """Holds one sonar's swaths, in order, until their navigation is in or their time is up. It has no clock.

    Each has a tag of the caller's. None in place of a swath keeps only the tag's turn.
    """

    MAX_BYTES = 16 * 2**20
    _ENTRY_BYTES = 2048

    def __init__(self, interpolator: Interpolator) -> None:
        self._interpolator, self._bytes = interpolator, 0
        self.held: deque[tuple[Swath | None, Tag, float]] = deque()

    def add(self, swath: Swath | None, tag: Tag, until: float) -> None:
        self.held.append((swath, tag, until))
        self._bytes += self._size(swath)

    def release(self, now: float) -> list[tuple[Swath | None, Tag]]:
        """Those whose turn has come, with their navigation filled in."""
        released = []
        while self.held:
            swath, tag, until = self.held[0]
            may_wait = now < until and self._bytes <= self.MAX_BYTES
            if may_wait and swath is not None and not self._interpolator.is_in(swath):
                break
            self.held.popleft()
            self._bytes -= self._size(swath)
            released.append((None if swath is None else self._interpolator.fill(swath), tag))
        return released

    def _size(self, swath: Swath | None) -> int:
        return self._ENTRY_BYTES + (0 if swath is None else 2 * swath.pings * swath.samples * int(swath.dtype[1]))
