"""The causal half of `Track`: the speed and the spacing of pings as they come, and the history of pings.

Everything advances one ping at a time from the state, so how pings are cut into calls cannot matter.
"""

import math

from auvdetect.jit import loops, step
from auvdetect.navigation.clock import MAX_TIME_S, tick
from auvdetect.navigation.fixes import MAX_SPEED_MPS, apart_m, is_fix, pause_s, take_fix
from auvdetect.navigation.standstill import mark
from auvdetect.navigation.state import MASK, Floats, Record, Records

MIN_SPACING_M, MAX_SPACING_M = 0.002, 2.0
DEFAULT_SPEED_MPS = 1.5
MAX_DEPTH_M = 12_000.0
# If the position jumps this far as the time steps back, the pings are out of order, and not merely stamped wrongly.
SHUFFLED_M = 0.5


@step
def _speed(track: Record, clock: Record, log: Record, fixes: Records, lat: float, lon: float, logged: float) -> float:
    """Take in a fix and a logged speed. Give the speed over the ground: the two, weighted by their variances."""
    # Loggers write zero for no speed, so it counts only after a real one.
    if 0.0 < logged <= MAX_SPEED_MPS or (logged == 0.0 and log.count > 0.0):
        log.count += 1.0
        change = logged - log.speed_mps
        if log.count > 4.0:
            change = min(max(change, -1.0), 1.0)
        log.speed_mps += change * min(max(1.0 / log.count, 2.0 * (clock.now_s - log.clock_s)), 1.0)
        log.clock_s = clock.now_s
    has_log = log.count > 0.0 and clock.now_s - log.clock_s < 10.0
    overdue_s = pause_s(track)

    if is_fix(lat, lon):
        held = lat == track.kept_lat and lon == track.kept_lon
        # A vehicle slows before it stops. A position that freezes at cruising speed is a navigation fault.
        slow = log.speed_mps < 0.05 if has_log else track.settled_mps < 0.5 * track.cruise_mps
        overdue = held and clock.now_s - fixes[(track.count - 1) & MASK].clock_s > overdue_s
        track.stopped = held and slow and (overdue or track.stopped)
        if track.stopped:
            track.settled_mps = 0.0
        if track.stopped or not (held or (lat == track.last_lat and lon == track.last_lon)):
            take_fix(track, clock, fixes, lat, lon)
        track.last_lat, track.last_lon = lat, lon

    if has_log:
        guess, variance = log.speed_mps, (0.15 * max(log.speed_mps, 1.0)) ** 2
    elif track.cruise_mps > 0.0:
        guess, variance = track.settled_mps, 0.05
    else:
        guess, variance = log.speed_mps if log.count else DEFAULT_SPEED_MPS, 0.25
    if track.count == 0 or clock.now_s - fixes[(track.count - 1) & MASK].clock_s > overdue_s:
        return guess
    return guess + (track.speed_mps - guess) * variance / (variance + track.speed_variance)


@loops
def advance(
    states: Records, rows: Records, fixes: Records, logged: Records, setup: Records, first_ping: int, spacing: Floats
) -> None:
    """Take in the first `len(spacing)` pings of `logged`, append them to the histories, and fill `spacing`."""
    state, settings = states[0], setup[0]
    clock, track, log = state.clock, state.filter, state.speed_log
    for i in range(len(spacing)):
        ping, count, given = float(first_ping + i), state.rows, logged[i]
        pings_on = ping - state.last_ping if count else 1.0
        time = given.time if 0.0 < given.time <= MAX_TIME_S else math.nan
        before, skipped = clock.now_s, track.skipped_m
        if pings_on > 0.0:
            tick(clock, ping, time, pings_on, settings.assumed_period_s)
            clock.step_s = clock.now_s - before
            speed = _speed(track, clock, log, fixes, given.lat, given.lon, given.speed_mps)
        else:
            speed = _speed(track, clock, log, fixes, math.nan, math.nan, math.nan)
        spacing[i] = (
            settings.spacing_m if settings.spacing_m else min(max(speed * clock.period_s, MIN_SPACING_M), MAX_SPACING_M)
        )
        if pings_on <= 0.0:
            continue
        if pings_on == 1.0 or settings.spacing_m:
            state.travelled_m += min(pings_on * spacing[i], 1e6) + track.skipped_m - skipped
        else:
            state.travelled_m += speed * (clock.now_s - before)
        row = rows[count & MASK]
        row.ping, row.time, row.clock_s = ping, time, clock.now_s
        row.travelled_m, row.skipped_m, row.leap_s = state.travelled_m, track.skipped_m, clock.leap_s
        row.heading = math.radians(given.heading_deg) if abs(given.heading_deg) <= 720.0 else math.nan
        row.depth_m = given.depth_m if 0.0 <= given.depth_m <= MAX_DEPTH_M else math.nan
        if not state.blind_until and (track.count > 0 or not math.isnan(row.heading)):
            state.blind_until = ping + 1.0
        row.scatter_m = math.sqrt(track.scatter_m2)
        row.forward_m, row.starboard_m = settings.forward_m, settings.starboard_m
        row.layback_m, row.drift_m = settings.layback_m, settings.drift_m
        row.fix_start, row.fix_stop = track.first, track.count
        if clock.disorder_ping == ping and is_fix(given.lat, given.lon):
            jumped = apart_m(state.hold.lat, state.hold.lon, given.lat, given.lon) > SHUFFLED_M
            state.shuffled_ping = ping if jumped else state.shuffled_ping
        row.lat, row.lon, row.shuffled_ping = given.lat, given.lon, state.shuffled_ping
        row.backward, row.turned_ping, row.disorder_ping = clock.backward, clock.turned_ping, clock.disorder_ping
        state.rows, state.last_ping = count + 1, ping
        mark(state, rows, given, settings, speed)
