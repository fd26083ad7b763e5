"""Marks the pings at which nothing shows that the vehicle moved.

A position that repeats may be a vehicle at rest or navigation that has frozen. The odometer carries on through it, so
that objects are still found if the vehicle did move. These marks keep such pings from being claimed as a search.
Whether a ping was still is often learnt later, so each mark says between which horizons it holds.
"""

import math

from auvdetect.jit import step
from auvdetect.navigation.fixes import apart_m, is_fix, pause_s
from auvdetect.navigation.state import HISTORY, MASK, Record, Records

# A logged speed under this may be the noise of a vehicle at rest.
UNDER_WAY_MPS = 0.2
AT_REST_MPS = 0.05
# A smaller step at the end of a repeated position does not show that the vehicle had kept moving.
MOVED_ON_M = 3.0


@step
def mark(state: Record, rows: Records, given: Record, settings: Record, speed_mps: float) -> None:
    """Judge the newest row, and revise the rows before it that logged the same position."""
    hold, track, now_s, newest = state.hold, state.filter, state.clock.now_s, state.rows - 1
    row, oldest = rows[newest & MASK], max(newest - HISTORY, 0)
    row.still_from = row.still_until = math.inf
    fixed = is_fix(given.lat, given.lon)
    if fixed and (given.lat != hold.lat or given.lon != hold.lon):
        if hold.marked > hold.first_row:
            moved_m = apart_m(hold.lat, hold.lon, given.lat, given.lon)
            reckoned_m = state.travelled_m - hold.travelled_m
            if max(0.5 * reckoned_m, MOVED_ON_M) <= moved_m <= 2.0 * reckoned_m:
                for index in range(max(hold.first_row, oldest), hold.marked):
                    rows[index & MASK].still_until = row.ping
        hold.lat, hold.lon, hold.travelled_m = given.lat, given.lon, state.travelled_m
        hold.first_row, hold.marked, hold.since_s = newest, newest, now_s
    if fixed:
        hold.seen_s = now_s

    # Some loggers write one fixed position. A stated spacing is then the user's word that the vehicle moved.
    vouched = settings.spacing_m > 0.0 and track.count <= 1 and given.speed_mps != 0.0
    if vouched or (given.speed_mps >= UNDER_WAY_MPS and speed_mps >= AT_REST_MPS):
        hold.first_row, hold.marked, hold.since_s = newest + 1, newest + 1, now_s
    elif fixed and (track.stopped or now_s - hold.since_s > pause_s(track)):
        for index in range(max(hold.marked, oldest), newest + 1):
            rows[index & MASK].still_from = min(rows[index & MASK].still_from, row.ping)
        hold.marked, state.still_before = newest + 1, row.ping + 1.0

    # Only the speed can tell without fixes, or for a towed fish, which sinks when its vessel stops.
    unfixed = track.count == 0 or now_s - hold.seen_s > pause_s(track)
    if (unfixed and speed_mps < AT_REST_MPS) or (settings.layback_m > 0.0 and speed_mps < UNDER_WAY_MPS):
        row.still_from, state.still_before = row.ping, row.ping + 1.0
