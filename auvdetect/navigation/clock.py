"""A monotonic clock and the ping period, from logged times that may be missing, coarse, repeated or reset."""

from auvdetect.jit import step
from auvdetect.navigation.state import Record

MAX_TIME_S = 253_402_300_799.0  # the end of the year 9999
MIN_PERIOD_S, MAX_PERIOD_S = 0.008, 5.0
MAX_STEP_S = 3600.0


@step
def tick(clock: Record, ping: float, time: float, pings_on: float, assumed_period_s: float) -> None:
    """Move the clock on by `pings_on` pings. It follows believable logged times, and never goes back."""
    if clock.period_pings == 0.0:
        clock.period_s = assumed_period_s
    period, before = clock.period_s, clock.now_s
    clock.now_s += min(pings_on * period, MAX_STEP_S)
    if not time > 0.0 or time == clock.stamp:
        return
    if clock.stamp > 0.0:
        pings, elapsed = ping - clock.stamp_ping, time - clock.stamp
        # A stream may be played newest first. Its clock then counts the time that has been unwound.
        elapsed = -elapsed if clock.backward else elapsed
        seen = elapsed / pings
        if 0.0 < seen < MIN_PERIOD_S and pings < 64.0:
            return  # a driver stamped several pings at once, so measure the period from burst to burst
        possible = MIN_PERIOD_S <= abs(seen) <= MAX_PERIOD_S and abs(elapsed) < MAX_STEP_S
        if possible and seen > 0.0 and (clock.period_pings == 0.0 or 0.25 * period <= seen <= 3.0 * period):
            weight = min(pings, 16.0)
            clock.period_s += (seen - period) * weight / (clock.period_pings + weight)
            clock.period_pings = min(clock.period_pings + weight, 16.0)
            clock.now_s = max(clock.stamp_s + elapsed, before + 0.1 * period)
            clock.odd_steps = 0
        else:
            # Either the clock was set or the sonar paused: the next fix will tell.
            clock.leap_s += elapsed - pings * period
            alike = possible and 0.5 < seen / clock.odd_period_s < 2.0
            clock.odd_steps = clock.odd_steps + 1 if alike else 0
            clock.odd_period_s = seen
            if not alike:
                clock.odd_ping = clock.stamp_ping
            if seen < 0.0:
                clock.disorder_ping = ping
            if clock.odd_steps >= 2:
                # Three like steps in a row: the ping rate has changed, or the direction of time.
                if seen < 0.0:
                    clock.backward, clock.turned_ping, clock.disorder_ping = not clock.backward, clock.odd_ping, 0.0
                    seen, elapsed = -seen, -elapsed
                clock.period_s, clock.period_pings, clock.odd_steps = seen, 1.0, 0
                clock.now_s, clock.leap_s = max(clock.stamp_s + elapsed, before + 0.1 * seen), 0.0
    clock.stamp, clock.stamp_ping, clock.stamp_s = time, ping, clock.now_s
