"""The causal half of `Track`: a steady clock, the fixes worth keeping, and the spacing of pings.

Everything advances one ping at a time from `state`, so how pings are cut into calls cannot matter. Both histories
are rings that are only appended to, and each row notes how many fixes were known at its ping.
"""

import math

import numpy as np
from numpy.typing import NDArray

from auvdetect.geometry import ECCENTRICITY2, EQUATOR_M
from auvdetect.jit import kernel

Floats = NDArray[np.float64]

MIN_SPACING_M, MAX_SPACING_M = 0.002, 2.0
DEFAULT_SPEED_MPS = 1.5
MAX_SPEED_MPS = 15.0
MAX_TIME_S = 253_402_300_799.0  # the end of the year 9999
MIN_PERIOD_S, MAX_PERIOD_S = 0.008, 5.0
MAX_STEP_S = 3600.0

RING = 16_384
MASK = RING - 1
# Fixes that disagree with the track wait after the ring until they prove to be a real jump.
WAITING = 128

# Columns of the history of pings. UNDECIDED is a leap of the time that no fix has yet shown to be real or false.
PING, TIME, CLOCK, TRAVELLED, SKIPPED, UNDECIDED, HEADING, NOISE = range(8)
FORWARD, STARBOARD, LAYBACK, DRIFT, FIX_START, FIX_STOP = range(8, 14)
ROW_COLUMNS = 14
# Columns of the history of fixes, after earth-centred x, y and z. A chain is a run of fixes with no jump in it.
FIX_CLOCK, CHAIN = 3, 4
FIX_COLUMNS = 5

# The state, which starts as zeros. Times are seconds on the steady clock, whose present is NOW.
ROWS, LAST_PING, NOW, STEP_S, ODOMETER, UNSEEN = range(6)
SIGHTED = 6  # the ping after the first that had a fix or a heading
PERIOD, PERIOD_PINGS = 7, 8  # the ping period, and how many pings it rests on
STAMP, STAMP_PING, STAMP_CLOCK = range(9, 12)  # the latest logged time
ODD_STEPS, ODD_PERIOD, LEAP = range(12, 15)  # steps of the logged time that do not suit the period
FIXES, FIRST_FIX, CHAIN_START, WAITERS, LAST_LAT, LAST_LON, KEPT_LAT, KEPT_LON = range(15, 23)
INTERVAL, SCATTER2, SCATTER_COUNT = range(23, 26)  # time between fixes, and their variance on one axis
MISFIT, NAV_SPEED, NAV_VARIANCE = range(26, 29)  # of the line through the latest fixes
SETTLED, CRUISE, STOPPED = range(29, 32)  # the last well-known speed, and its peak over about a minute
LOG_SPEED, LOG_COUNT, LOG_CLOCK = range(32, 35)
PLACE, VELOCITY, FIX = 35, 38, 41  # three values each: the line's end, its slope, and the new fix
STATE_SIZE = 44


@kernel
def _tick(state: Floats, ping: float, time: float, step: float, usual_period_s: float) -> None:
    """Move the clock on by `step` pings. It follows the logged time where that is believable, and never goes back."""
    if state[PERIOD_PINGS] == 0.0:
        state[PERIOD] = usual_period_s
    period, before = state[PERIOD], state[NOW]
    state[NOW] += min(step * period, MAX_STEP_S)
    if not time > 0.0 or time == state[STAMP]:
        return
    if state[STAMP] > 0.0:
        pings, elapsed = ping - state[STAMP_PING], time - state[STAMP]
        seen = elapsed / pings
        if 0.0 < seen < MIN_PERIOD_S and pings < 64.0:
            return  # pings stamped in a burst: wait for the next one
        possible = MIN_PERIOD_S <= seen <= MAX_PERIOD_S and elapsed < MAX_STEP_S
        if possible and (state[PERIOD_PINGS] == 0.0 or 0.25 * period <= seen <= 3.0 * period):
            weight = min(pings, 16.0)
            state[PERIOD] += (seen - period) * weight / (state[PERIOD_PINGS] + weight)
            state[PERIOD_PINGS] = min(state[PERIOD_PINGS] + weight, 16.0)
            state[NOW] = max(state[STAMP_CLOCK] + elapsed, before + 0.1 * period)
            state[ODD_STEPS] = 0.0
        else:
            # Either the clock was set or the sonar paused: the next fix will tell.
            state[LEAP] += elapsed - pings * period
            alike = possible and 0.5 * state[ODD_PERIOD] < seen < 2.0 * state[ODD_PERIOD]
            state[ODD_STEPS] = state[ODD_STEPS] + 1.0 if alike else 0.0
            state[ODD_PERIOD] = seen
            if state[ODD_STEPS] >= 2.0:
                state[PERIOD], state[PERIOD_PINGS], state[ODD_STEPS] = seen, 1.0, 0.0
                state[NOW], state[LEAP] = max(state[STAMP_CLOCK] + elapsed, before + 0.1 * seen), 0.0
    state[STAMP], state[STAMP_PING], state[STAMP_CLOCK] = time, ping, state[NOW]


@kernel
def _miss(state: Floats, ahead_s: float) -> float:
    """How far the new fix is from where the track leads, `ahead_s` after the last one kept."""
    total = 0.0
    for axis in range(3):
        total += (state[FIX + axis] - state[PLACE + axis] - state[VELOCITY + axis] * ahead_s) ** 2
    return math.sqrt(total)


@kernel
def _lateness(state: Floats, age_s: float, gap_s: float) -> float:
    """How long the new fix had been held, if it came in a gap: as long as puts it nearest to the track."""
    if gap_s < state[PERIOD] or state[INTERVAL] < 1.5 * state[PERIOD] or state[NAV_SPEED] < 0.1:
        return 0.0
    along = 0.0
    for axis in range(3):
        along += (state[FIX + axis] - state[PLACE + axis]) * state[VELOCITY + axis]
    return max(min(age_s - along / state[NAV_SPEED] ** 2, gap_s, state[INTERVAL]), 0.0)


@kernel
def _keep(state: Floats, fixes: Floats, slot: int) -> None:
    """Append a waiting fix to the track, and learn the interval and the scatter of fixes from it."""
    count = int(state[FIXES])
    new, last, older = count & MASK, (count - 1) & MASK, (count - 2) & MASK
    for column in range(4):
        fixes[new, column] = fixes[slot, column]
    fixes[new, CHAIN] = state[CHAIN_START]
    state[FIXES] += 1.0
    earlier = count - state[CHAIN_START]
    if earlier >= 1:
        interval, usual = fixes[new, FIX_CLOCK] - fixes[last, FIX_CLOCK], state[INTERVAL]
        state[INTERVAL] = interval if usual == 0.0 else usual + 0.25 * (min(interval, 4.0 * usual) - usual)
        if count == 2 and usual < 0.9 * interval:
            # The first fix had been held since before the stream began, so its time is wrong.
            state[FIRST_FIX], state[INTERVAL] = 1.0, interval
            return
    if earlier >= 2 and fixes[new, FIX_CLOCK] - fixes[older, FIX_CLOCK] < 6.0 * state[INTERVAL]:
        # The middle of three fixes leaves their chord by its noise, and hardly at all by a turn.
        share = (fixes[last, FIX_CLOCK] - fixes[older, FIX_CLOCK]) / (fixes[new, FIX_CLOCK] - fixes[older, FIX_CLOCK])
        off2 = 0.0
        for axis in range(3):
            off2 += (fixes[last, axis] - fixes[older, axis] - share * (fixes[new, axis] - fixes[older, axis])) ** 2
        off2 /= 2.0 * (1.0 + share**2 + (1.0 - share) ** 2)
        state[SCATTER_COUNT] += 1.0
        state[SCATTER2] += (off2 - state[SCATTER2]) / min(state[SCATTER_COUNT], 32.0)


@kernel
def _fit_velocity(state: Floats, fixes: Floats) -> None:
    """Fit a line to the latest fixes: 4 s of them, or up to 20 s if the speed is not yet known to 2 cm/s."""
    newest = int(state[FIXES]) - 1
    head = newest & MASK
    # Until a few fixes have shown their scatter, suppose 0.3 m.
    noise2 = state[SCATTER2] + 0.09 / (1.0 + state[SCATTER_COUNT]) ** 2
    pause_s = max(2.5, 3.0 * state[INTERVAL])
    n = st = stt = sx = sy = sz = stx = sty = stz = squares = previous = 0.0
    for index in range(newest, max(int(max(state[CHAIN_START], state[FIRST_FIX])), newest - 512) - 1, -1):
        at = index & MASK
        t = fixes[at, FIX_CLOCK] - fixes[head, FIX_CLOCK]
        if previous - t > pause_s or (n >= 3.0 and t < -4.0 and (t < -20.0 or noise2 < 4e-4 * (stt - st * st / n))):
            break
        x, y, z = fixes[at, 0] - fixes[head, 0], fixes[at, 1] - fixes[head, 1], fixes[at, 2] - fixes[head, 2]
        n, st, stt, previous = n + 1.0, st + t, stt + t * t, t
        sx, sy, sz, stx, sty, stz = sx + x, sy + y, sz + z, stx + t * x, sty + t * y, stz + t * z
        squares += x * x + y * y + z * z
    spread = stt - st * st / n
    if spread <= 1e-12:
        for axis in range(3):
            state[PLACE + axis] = fixes[head, axis]
        state[NAV_VARIANCE] = 1e12
        return
    vx, vy, vz = (stx - st * sx / n) / spread, (sty - st * sy / n) / spread, (stz - st * sz / n) / spread
    state[VELOCITY], state[VELOCITY + 1], state[VELOCITY + 2] = vx, vy, vz
    state[PLACE] = fixes[head, 0] + (sx - vx * st) / n
    state[PLACE + 1] = fixes[head, 1] + (sy - vy * st) / n
    state[PLACE + 2] = fixes[head, 2] + (sz - vz * st) / n
    speed2 = vx * vx + vy * vy + vz * vz
    left = squares - (sx * sx + sy * sy + sz * sz) / n - speed2 * spread
    state[MISFIT] = math.sqrt(max(left / (2.0 * n), noise2))
    state[NAV_VARIANCE] = noise2 / spread
    # Noise alone gives a vehicle at rest some speed.
    state[NAV_SPEED] = math.sqrt(max(speed2 - 2.0 * state[NAV_VARIANCE], 0.0))
    if state[NAV_VARIANCE] < 0.01:
        state[SETTLED] = state[NAV_SPEED]
        fading = 1.0 if state[STOPPED] else max(1.0 - state[INTERVAL] / 60.0, 0.0)
        state[CRUISE] = max(state[NAV_SPEED], state[CRUISE] * fading)


@kernel
def _take_fix(state: Floats, fixes: Floats, lat: float, lon: float) -> None:
    """Keep a new fix if it continues the track. Others are wild, unless they agree among themselves for 2 s."""
    phi, lam = math.radians(lat), math.radians(lon)
    normal = EQUATOR_M / math.sqrt(1.0 - ECCENTRICITY2 * math.sin(phi) ** 2)
    state[FIX] = normal * math.cos(phi) * math.cos(lam)
    state[FIX + 1] = normal * math.cos(phi) * math.sin(lam)
    state[FIX + 2] = normal * (1.0 - ECCENTRICITY2) * math.sin(phi)
    chain, waiters = state[FIXES] - state[CHAIN_START], int(state[WAITERS])
    miss, late_s, fits = 0.0, 0.0, True
    if chain > 0.0:
        age = state[NOW] - fixes[(int(state[FIXES]) - 1) & MASK, FIX_CLOCK]
        miss, leap = _miss(state, age), state[LEAP]
        if state[PERIOD] < leap < MAX_STEP_S and state[NAV_VARIANCE] < 0.1:
            # After a long pause the vehicle may have turned, so any real displacement counts.
            later = _miss(state, age + leap - _lateness(state, age + leap, leap))
            if later < miss + 0.05 or 3.0 + 5.0 * state[MISFIT] + 2.0 * age * state[NAV_SPEED] < miss < 3.0 * leap:
                state[NOW] += leap
                state[STAMP_CLOCK] += leap
                state[UNSEEN] += leap * state[NAV_SPEED]
                state[STEP_S] += leap
                age += leap
        late_s = _lateness(state, age, state[STEP_S] - state[PERIOD])
        miss = _miss(state, age - late_s)
        if chain < 6.0 or state[NAV_VARIANCE] > 1.0:
            fits = miss <= 10.0 + 5.0 * state[MISFIT] + MAX_SPEED_MPS * age
        else:
            manoeuvre = age * min(1.0 + 0.5 * age, 1.0 + 2.0 * state[NAV_SPEED])
            fits = miss <= 0.75 + 5.0 * state[MISFIT] + manoeuvre
    state[LEAP] = 0.0
    if waiters:
        rival = RING + waiters - 1
        apart = math.sqrt(
            (state[FIX] - fixes[rival, 0]) ** 2
            + (state[FIX + 1] - fixes[rival, 1]) ** 2
            + (state[FIX + 2] - fixes[rival, 2]) ** 2
        )
        if waiters >= 2 and apart < 0.5 * miss:
            fits = False
        if fits or apart > 10.0 + MAX_SPEED_MPS * (state[NOW] - fixes[rival, FIX_CLOCK]):
            waiters = 0
    for axis in range(3):
        fixes[RING + waiters, axis] = state[FIX + axis]
    fixes[RING + waiters, FIX_CLOCK] = state[NOW] - (0.0 if waiters else late_s)
    waiters += 1
    lasting = waiters >= 3 and state[NOW] - fixes[RING, FIX_CLOCK] >= 2.0
    if not fits and (lasting or waiters > chain or waiters == WAITING):
        if waiters > chain and state[FIRST_FIX] >= state[CHAIN_START]:
            # The stream began with wild fixes.
            state[FIRST_FIX] = state[FIXES]
            state[SCATTER2] = state[SCATTER_COUNT] = state[INTERVAL] = 0.0
        state[CHAIN_START], fits = state[FIXES], True
    if fits:
        for slot in range(RING, RING + waiters):
            _keep(state, fixes, slot)
        _fit_velocity(state, fixes)
        state[KEPT_LAT], state[KEPT_LON], waiters = lat, lon, 0
    state[WAITERS] = waiters


@kernel
def _speed(state: Floats, fixes: Floats, lat: float, lon: float, logged: float) -> float:
    """Speed over the ground from the fixes, giving way to the logged speed as far as they are few, noisy or old."""
    # Loggers write zero for no speed, so it counts only after a real one.
    if 0.0 < logged <= MAX_SPEED_MPS or (logged == 0.0 and state[LOG_COUNT] > 0.0):
        state[LOG_COUNT] += 1.0
        change = logged - state[LOG_SPEED]
        if state[LOG_COUNT] > 4.0:
            change = min(max(change, -1.0), 1.0)
        state[LOG_SPEED] += change * min(max(1.0 / state[LOG_COUNT], 2.0 * (state[NOW] - state[LOG_CLOCK])), 1.0)
        state[LOG_CLOCK] = state[NOW]
    has_log = state[LOG_COUNT] > 0.0 and state[NOW] - state[LOG_CLOCK] < 10.0
    pause_s = max(2.5, 3.0 * state[INTERVAL])

    if abs(lat) <= 90.0 and -180.0 <= lon <= 360.0 and abs(lat) + abs(lon) > 1e-9:
        held = lat == state[KEPT_LAT] and lon == state[KEPT_LON]
        # A vehicle slows before it stops. A position that freezes at cruising speed is a navigation fault.
        slow = state[LOG_SPEED] < 0.05 if has_log else state[SETTLED] < 0.5 * state[CRUISE]
        overdue = held and state[NOW] - fixes[(int(state[FIXES]) - 1) & MASK, FIX_CLOCK] > pause_s
        state[STOPPED] = 1.0 if held and slow and (overdue or state[STOPPED] > 0.0) else 0.0
        if state[STOPPED]:
            state[SETTLED] = 0.0
        if state[STOPPED] or not (held or (lat == state[LAST_LAT] and lon == state[LAST_LON])):
            _take_fix(state, fixes, lat, lon)
        state[LAST_LAT], state[LAST_LON] = lat, lon

    if has_log:
        guess, doubt2 = state[LOG_SPEED], (0.15 * max(state[LOG_SPEED], 1.0)) ** 2
    elif state[CRUISE] > 0.0:
        guess, doubt2 = state[SETTLED], 0.05
    else:
        guess, doubt2 = state[LOG_SPEED] if state[LOG_COUNT] else DEFAULT_SPEED_MPS, 0.25
    if state[FIXES] == 0.0 or state[NOW] - fixes[(int(state[FIXES]) - 1) & MASK, FIX_CLOCK] > pause_s:
        return guess
    return guess + (state[NAV_SPEED] - guess) * doubt2 / (doubt2 + state[NAV_VARIANCE])


@kernel
def advance(
    state: Floats, rows: Floats, fixes: Floats, given: Floats, settings: Floats, first_ping: int, spacing: Floats
) -> None:
    """Take in pings and fill `spacing`.

    The rows of `given` are time, latitude, longitude, heading and speed. `settings` holds the stated spacing (or 0),
    the period to assume without times, the forward, starboard and layback offsets, and the allowance for drift.
    """
    for i in range(len(spacing)):
        ping, count = float(first_ping + i), int(state[ROWS])
        step = ping - state[LAST_PING] if count else 1.0
        time = given[0, i] if 0.0 < given[0, i] <= MAX_TIME_S else math.nan
        before, unseen = state[NOW], state[UNSEEN]
        if step > 0.0:
            _tick(state, ping, time, step, settings[1])
            state[STEP_S] = state[NOW] - before
            speed = _speed(state, fixes, given[1, i], given[2, i], given[4, i])
        else:
            speed = _speed(state, fixes, math.nan, math.nan, math.nan)
        spacing[i] = settings[0] if settings[0] else min(max(speed * state[PERIOD], MIN_SPACING_M), MAX_SPACING_M)
        if step <= 0.0:
            continue
        if step == 1.0 or settings[0]:
            state[ODOMETER] += min(step * spacing[i], 1e6) + state[UNSEEN] - unseen
        else:
            state[ODOMETER] += speed * (state[NOW] - before)
        at = count & MASK
        rows[at, PING], rows[at, TIME], rows[at, CLOCK] = ping, time, state[NOW]
        rows[at, TRAVELLED], rows[at, SKIPPED], rows[at, UNDECIDED] = state[ODOMETER], state[UNSEEN], state[LEAP]
        rows[at, HEADING] = math.radians(given[3, i]) if abs(given[3, i]) <= 720.0 else math.nan
        if not state[SIGHTED] and (state[FIXES] > 0.0 or not math.isnan(rows[at, HEADING])):
            state[SIGHTED] = ping + 1.0
        rows[at, NOISE] = math.sqrt(state[SCATTER2])
        for column in range(4):
            rows[at, FORWARD + column] = settings[2 + column]
        rows[at, FIX_START], rows[at, FIX_STOP] = state[FIRST_FIX], state[FIXES]
        state[ROWS], state[LAST_PING] = count + 1, ping
