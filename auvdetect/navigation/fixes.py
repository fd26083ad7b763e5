"""The filter over position fixes: it rejects outliers, notices jumps, and fits the present velocity.

`track` is a `state.FILTER` record, `clock` a `state.CLOCK` record, and `fixes` the ring of `state.FIX`.
"""

import math

from auvdetect.geometry import ECCENTRICITY2, EQUATOR_M
from auvdetect.jit import step
from auvdetect.navigation.clock import MAX_STEP_S
from auvdetect.navigation.state import MASK, RING, WAITING, Record, Records

MAX_SPEED_MPS = 15.0


@step
def is_fix(lat: float, lon: float) -> bool:
    """Loggers write (0, 0) for no position."""
    return abs(lat) <= 90.0 and -180.0 <= lon <= 360.0 and abs(lat) + abs(lon) > 1e-9


@step
def apart_m(lat1: float, lon1: float, lat2: float, lon2: float) -> float:
    """The distance between two nearby positions, to about 1%."""
    east = ((lon2 - lon1 + 180.0) % 360.0 - 180.0) * math.cos(math.radians(lat1))
    return EQUATOR_M * math.radians(math.hypot(east, lat2 - lat1))


@step
def pause_s(track: Record) -> float:
    """After this long without a new fix, one is overdue."""
    return max(2.5, 3.0 * track.interval_s)


@step
def _miss(track: Record, x: float, y: float, z: float, ahead_s: float) -> float:
    """The distance from a fix to the position predicted for `ahead_s` after the last one accepted."""
    place, velocity = track.place, track.velocity
    return math.sqrt(
        (x - place.x - velocity.x * ahead_s) ** 2
        + (y - place.y - velocity.y * ahead_s) ** 2
        + (z - place.z - velocity.z * ahead_s) ** 2
    )


@step
def _lateness(track: Record, clock: Record, x: float, y: float, z: float, age_s: float, gap_s: float) -> float:
    """The age of a fix first seen after a gap, in which it may have arrived: the age that fits the track best."""
    if gap_s < clock.period_s or track.interval_s < 1.5 * clock.period_s or track.speed_mps < 0.1:
        return 0.0
    place, velocity = track.place, track.velocity
    along = (x - place.x) * velocity.x + (y - place.y) * velocity.y + (z - place.z) * velocity.z
    return max(min(age_s - along / track.speed_mps**2, gap_s, track.interval_s), 0.0)


@step
def _keep(track: Record, fixes: Records, slot: int) -> None:
    """Append a waiting fix to the track, and learn the interval and the scatter of fixes from it."""
    count = track.count
    new, last, older, given = fixes[count & MASK], fixes[(count - 1) & MASK], fixes[(count - 2) & MASK], fixes[slot]
    new.x, new.y, new.z, new.clock_s = given.x, given.y, given.z, given.clock_s
    new.chain = track.chain_start
    track.count += 1
    earlier = count - track.chain_start
    if earlier >= 1:
        interval, usual = new.clock_s - last.clock_s, track.interval_s
        track.interval_s = interval if usual == 0.0 else usual + 0.25 * (min(interval, 4.0 * usual) - usual)
        if count == 2 and usual < 0.9 * interval:
            # The first fix had been held since before the stream began, so its time is wrong.
            track.first, track.interval_s = 1, interval
            return
    if earlier >= 2 and new.clock_s - older.clock_s < 6.0 * track.interval_s:
        # Noise moves the middle of three fixes off the line between the other two; a turn hardly does.
        share = (last.clock_s - older.clock_s) / (new.clock_s - older.clock_s)
        off2 = (
            (last.x - older.x - share * (new.x - older.x)) ** 2
            + (last.y - older.y - share * (new.y - older.y)) ** 2
            + (last.z - older.z - share * (new.z - older.z)) ** 2
        )
        off2 /= 2.0 * (1.0 + share**2 + (1.0 - share) ** 2)
        track.scatter_count += 1.0
        track.scatter_m2 += (off2 - track.scatter_m2) / min(track.scatter_count, 32.0)


@step
def _fit_velocity(track: Record, fixes: Records) -> None:
    """Fit a line to the latest fixes: 4 s of them, or up to 20 s if the speed is not yet known to 2 cm/s."""
    newest = track.count - 1
    head = fixes[newest & MASK]
    # Until a few fixes have shown their scatter, suppose 0.3 m.
    noise2 = track.scatter_m2 + 0.09 / (1.0 + track.scatter_count) ** 2
    gap_s = pause_s(track)
    n = st = stt = sx = sy = sz = stx = sty = stz = squares = previous = 0.0
    for index in range(newest, max(max(track.chain_start, track.first), newest - 512) - 1, -1):
        fix = fixes[index & MASK]
        t = fix.clock_s - head.clock_s
        if previous - t > gap_s or (n >= 3.0 and t < -4.0 and (t < -20.0 or noise2 < 4e-4 * (stt - st * st / n))):
            break
        x, y, z = fix.x - head.x, fix.y - head.y, fix.z - head.z
        n, st, stt, previous = n + 1.0, st + t, stt + t * t, t
        sx, sy, sz, stx, sty, stz = sx + x, sy + y, sz + z, stx + t * x, sty + t * y, stz + t * z
        squares += x * x + y * y + z * z
    spread = stt - st * st / n
    if spread <= 1e-12:
        track.place.x, track.place.y, track.place.z = head.x, head.y, head.z
        track.speed_variance = 1e12
        return
    vx, vy, vz = (stx - st * sx / n) / spread, (sty - st * sy / n) / spread, (stz - st * sz / n) / spread
    track.velocity.x, track.velocity.y, track.velocity.z = vx, vy, vz
    track.place.x = head.x + (sx - vx * st) / n
    track.place.y = head.y + (sy - vy * st) / n
    track.place.z = head.z + (sz - vz * st) / n
    speed2 = vx * vx + vy * vy + vz * vz
    left = squares - (sx * sx + sy * sy + sz * sz) / n - speed2 * spread
    track.misfit_m = math.sqrt(max(left / (2.0 * n), noise2))
    track.speed_variance = noise2 / spread
    # Noise alone gives a vehicle at rest some speed.
    track.speed_mps = math.sqrt(max(speed2 - 2.0 * track.speed_variance, 0.0))
    if track.speed_variance < 0.01:
        track.settled_mps = track.speed_mps
        fading = 1.0 if track.stopped else max(1.0 - track.interval_s / 60.0, 0.0)
        track.cruise_mps = max(track.speed_mps, track.cruise_mps * fading)


@step
def take_fix(track: Record, clock: Record, fixes: Records, lat: float, lon: float) -> None:
    """Accept a fix that continues the track. Outliers that agree among themselves for 2 s start a new chain."""
    phi, lam = math.radians(lat), math.radians(lon)
    normal = EQUATOR_M / math.sqrt(1.0 - ECCENTRICITY2 * math.sin(phi) ** 2)
    x = normal * math.cos(phi) * math.cos(lam)
    y = normal * math.cos(phi) * math.sin(lam)
    z = normal * (1.0 - ECCENTRICITY2) * math.sin(phi)
    chain, waiting = track.count - track.chain_start, track.waiting
    miss, late_s, fits = 0.0, 0.0, True
    if chain > 0:
        age = clock.now_s - fixes[(track.count - 1) & MASK].clock_s
        miss, leap = _miss(track, x, y, z, age), clock.leap_s
        if clock.period_s < leap < MAX_STEP_S and track.speed_variance < 0.1:
            # The logged time leapt. If the vehicle moved to match, the sonar paused; otherwise the clock was reset.
            # After a long pause the vehicle may have turned, so a displacement in any direction counts.
            later = _miss(track, x, y, z, age + leap - _lateness(track, clock, x, y, z, age + leap, leap))
            if later < miss + 0.05 or 3.0 + 5.0 * track.misfit_m + 2.0 * age * track.speed_mps < miss < 3.0 * leap:
                clock.now_s += leap
                clock.stamp_s += leap
                track.skipped_m += leap * track.speed_mps
                clock.step_s += leap
                age += leap
        late_s = _lateness(track, clock, x, y, z, age, clock.step_s - clock.period_s)
        miss = _miss(track, x, y, z, age - late_s)
        if chain < 6 or track.speed_variance > 1.0:
            fits = miss <= 10.0 + 5.0 * track.misfit_m + MAX_SPEED_MPS * age
        else:
            manoeuvre = age * min(1.0 + 0.5 * age, 1.0 + 2.0 * track.speed_mps)
            fits = miss <= 0.75 + 5.0 * track.misfit_m + manoeuvre
    clock.leap_s = 0.0
    if waiting:
        previous = fixes[RING + waiting - 1]
        apart = math.sqrt((x - previous.x) ** 2 + (y - previous.y) ** 2 + (z - previous.z) ** 2)
        if waiting >= 2 and apart < 0.5 * miss:
            fits = False
        if fits or apart > 10.0 + MAX_SPEED_MPS * (clock.now_s - previous.clock_s):
            waiting = 0
    entry = fixes[RING + waiting]
    entry.x, entry.y, entry.z = x, y, z
    entry.clock_s = clock.now_s - (0.0 if waiting else late_s)
    waiting += 1
    lasting = waiting >= 3 and clock.now_s - fixes[RING].clock_s >= 2.0
    if not fits and (lasting or waiting > chain or waiting == WAITING):
        if waiting > chain and track.first >= track.chain_start:
            # The stream began with outliers.
            track.first = track.count
            track.scatter_m2 = track.scatter_count = track.interval_s = 0.0
        track.chain_start, fits = track.count, True
    if fits:
        for slot in range(RING, RING + waiting):
            _keep(track, fixes, slot)
        _fit_velocity(track, fixes)
        track.kept_lat, track.kept_lon, waiting = lat, lon, 0
    track.waiting = waiting
