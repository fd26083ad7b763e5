"""The times of two sonars' pings, in a file that tells only the order in which they arrived."""

import math

from auvdetect.formats.logs.vehicles.clocks import PingClock
from auvdetect.formats.logs.vehicles.sides import SidePing

# Two quartz clocks drift apart by far less, in seconds a second.
_SLEW = 0.001
_SET_BACK_S = 1.0
# A leader that is further behind than this is delivering what a stall held up.
_LEADER_LAG_S = 0.25
_MAX_UNTIMED_PINGS = 1200


class FileClock:
    """The first side's clock leads, from `start`. The other's is steered by it, while the leader is on time.

    Either side may stall and then deliver everything, so `now`, the latest time of any ping, is what never goes back.
    """

    def __init__(self, start: float) -> None:
        self.now = start
        self._leader: int | None = None
        self._leader_offset_s = self._leader_time = self._leader_period_s = 0.0
        self._follows_leader = False
        self._follower = PingClock(_SLEW)
        self._device_times = [-math.inf, -math.inf]
        # The follower's first pings. They may be a backlog, so it is the last of them that sets its clock.
        self._untimed: list[SidePing] = []

    def timed(self, ping: SidePing) -> list[SidePing]:
        """Takes a ping with its device's time, and gives those whose time on this clock is now known."""
        has_restarted = ping.time < self._device_times[ping.side] - _SET_BACK_S
        self._device_times[ping.side] = ping.time
        if self._leader in (None, ping.side):
            return [*self.flush(), self._lead(ping, has_restarted)]
        if has_restarted:
            self._follower = PingClock(_SLEW)
        if not self._follower.is_set:
            self._untimed.append(ping)
            return self.flush() if len(self._untimed) > _MAX_UNTIMED_PINGS else []
        if self._follows_leader and self._leader_time > self.now - _LEADER_LAG_S:
            self._follower.times_of([ping.time], self._leader_time)
        self._follows_leader = False
        return [self._at(ping, self._follower.time_of(ping.time))]

    def flush(self) -> list[SidePing]:
        """The pings that wait for the follower's clock to be set."""
        pings, self._untimed = self._untimed, []
        if not pings:
            return []
        # So many pings with none of the leader's among them are no backlog: the leader has stopped.
        anchor = pings[0] if len(pings) > _MAX_UNTIMED_PINGS else pings[-1]
        self._follower.times_of([anchor.time], self.now)
        return [self._at(ping, self._follower.time_of(ping.time)) for ping in pings]

    def _lead(self, ping: SidePing, has_restarted: bool) -> SidePing:
        if self._leader is None or has_restarted:
            self._leader_offset_s = self.now + self._leader_period_s - ping.time
        elif 0 < (period_s := ping.time + self._leader_offset_s - self._leader_time) < _SET_BACK_S:
            self._leader_period_s = period_s
        self._leader, self._leader_time, self._follows_leader = ping.side, ping.time + self._leader_offset_s, True
        return self._at(ping, self._leader_time)

    def _at(self, ping: SidePing, time: float) -> SidePing:
        self.now = max(self.now, time)
        return ping._replace(time=time)
