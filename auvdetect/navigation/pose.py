"""The smoothing half of `Track`: the pose at a past ping, from what was known at a later one."""

import math

from auvdetect.geometry import ECCENTRICITY2, RADIUS_95
from auvdetect.jit import loops, step
from auvdetect.navigation.fixes import apart_m, is_fix
from auvdetect.navigation.state import HISTORY, MASK, RING, Floats, Record, Records

# A position whose 95% radius has grown past this, for want of fixes, is reported as unknown.
MAX_STRAY_M = 100.0

# Standard deviations.
ACCELERATION_MPS2 = 0.1
COMPASS_ERROR = math.radians(1.0)
CRAB_ERROR = math.radians(10.0)
LAYBACK_ERROR = 0.05
# In a stream played newest first the track behind the vessel is still to come, and may bend.
BACKWARD_LAYBACK_ERROR = 0.35
# A time that steps against the stream casts doubt on the order of this many pings to either side.
DISORDER_PINGS = 128
# A current explains this much between heading and course. More than that may be a fault of the compass.
USUAL_CRAB = math.radians(5.0)


@step
def _search(ring: Floats, start: int, stop: int, value: float) -> int:
    """The last entry from `start` to `stop` that is not above `value`, or `start - 1`."""
    while start < stop:
        middle = (start + stop) >> 1
        if ring[middle & MASK] <= value:
            start = middle + 1
        else:
            stop = middle
    return start - 1


@step
def _fit(fixes: Records, start: int, stop: int, clock: float, noise: float, out: Record) -> None:
    """Position and course at `clock`, from a parabola through the nearest fixes of one chain.

    Priors on speed and acceleration keep the fit sound with few fixes, and make its error grow away from them.
    """
    left = _search(fixes.clock_s, start, stop, clock)
    right = left + 1
    # Noisier fixes are averaged for longer.
    reach_s = min(1.5 + 8.0 * math.sqrt(noise), 8.0)
    base, nearest_s = -1, 0.0
    n = s1 = s2 = s3 = s4 = squares = 0.0
    x0 = x1 = x2 = y0 = y1 = y2 = z0 = z1 = z2 = 0.0
    while n < 400.0:
        behind = clock - fixes[left & MASK].clock_s if left >= start else math.inf
        ahead = fixes[right & MASK].clock_s - clock if right < stop else math.inf
        if min(behind, ahead) == math.inf or (n >= 4.0 and min(behind, ahead) > reach_s + nearest_s):
            break
        back = behind <= ahead
        at, t = (left & MASK, -behind) if back else (right & MASK, ahead)
        if base < 0:
            base, nearest_s = at, abs(t)
        if fixes[at].chain != fixes[base].chain:
            left, right = (start - 1, right) if back else (left, stop)
            continue
        left, right = (left - 1, right) if back else (left, right + 1)
        x, y, z = fixes[at].x - fixes[base].x, fixes[at].y - fixes[base].y, fixes[at].z - fixes[base].z
        t -= fixes[base].clock_s - clock
        q = 0.5 * t * t
        n, s1, s2, s3, s4 = n + 1.0, s1 + t, s2 + t * t, s3 + t * q, s4 + q * q
        x0, y0, z0, x1, y1, z1 = x0 + x, y0 + y, z0 + z, x1 + t * x, y1 + t * y, z1 + t * z
        x2, y2, z2, squares = x2 + q * x, y2 + q * y, z2 + q * z, squares + x * x + y * y + z * z

    # The inverse of the symmetric normal matrix [[n, s1, sq], [s1, s2, s3], [sq, s3, s4]].
    noise2, sq = max(noise, 0.02) ** 2, 0.5 * s2
    s2, s4 = s2 + noise2 / 4.0, s4 + noise2 / ACCELERATION_MPS2**2
    i00, i01, i02 = s2 * s4 - s3 * s3, sq * s3 - s1 * s4, s1 * s3 - sq * s2
    i11, i12, i22 = n * s4 - sq * sq, s1 * sq - n * s3, n * s2 - s1 * s1
    scale = 1.0 / (n * i00 + s1 * i01 + sq * i02)
    i00, i01, i02, i11, i12, i22 = i00 * scale, i01 * scale, i02 * scale, i11 * scale, i12 * scale, i22 * scale
    explained = 0.0
    for m0, m1, m2 in ((x0, x1, x2), (y0, y1, y2), (z0, z1, z2)):
        explained += i00 * m0 * m0 + i11 * m1 * m1 + i22 * m2 * m2 + 2.0 * (i01 * m0 * m1 + i02 * m0 * m2)
        explained += 2.0 * i12 * m1 * m2
    misfit2 = max(squares - explained, 0.0) / (2.0 * max(n - 3.0, 1.0))

    # Away from the fixes, carry on straight: a fitted acceleration does not last.
    t = clock - fixes[base].clock_s
    bend = min(max(t, -2.0), 2.0)
    q = bend * (t - 0.5 * bend)
    p0, p1, p2 = i00 + t * i01 + q * i02, i01 + t * i11 + q * i12, i02 + t * i12 + q * i22
    v0, v1, v2 = i01 + bend * i02, i11 + bend * i12, i12 + bend * i22
    x = fixes[base].x + p0 * x0 + p1 * x1 + p2 * x2
    y = fixes[base].y + p0 * y0 + p1 * y1 + p2 * y2
    z = fixes[base].z + p0 * z0 + p1 * z1 + p2 * z2
    vx, vy, vz = v0 * x0 + v1 * x1 + v2 * x2, v0 * y0 + v1 * y1 + v2 * y2, v0 * z0 + v1 * z1 + v2 * z2
    lat, lon = math.atan2(z, (1.0 - ECCENTRICITY2) * math.hypot(x, y)), math.atan2(y, x)
    east = vy * math.cos(lon) - vx * math.sin(lon)
    north = vz * math.cos(lat) - (vx * math.cos(lon) + vy * math.sin(lon)) * math.sin(lat)
    unseen = min(0.5 * ACCELERATION_MPS2 * t * t, 2.0 * nearest_s)
    out.lat, out.lon, out.chain = lat, lon, fixes[base].chain
    # A residual beyond the fix-to-fix scatter is correlated error, which averaging does not remove.
    out.error_m = math.sqrt(noise2 * abs(p0 + t * p1 + q * p2) + max(misfit2 - noise2, 0.0) + unseen**2)
    doubt = math.sqrt(max(noise2, misfit2) * abs(v1 + bend * v2) + (ACCELERATION_MPS2 * min(nearest_s, 3.0)) ** 2)
    speed = math.hypot(east, north)
    out.course = math.atan2(east, north) if speed > max(2.0 * doubt, 0.05) else math.nan
    out.course_error = doubt / speed
    out.fix_age_s = nearest_s if n >= 2.0 else math.nan


@step
def _heading(rows: Records, start: int, stop: int, row: int, clock: float, out: Record) -> None:
    """The heading at `clock`: the mean of those logged within 0.3 s, else within 2 s, else the course."""
    course = out.course
    count = mean = squares = centre = 0.0
    for reach_s in (0.3, 2.0):
        first = max(_search(rows.clock_s, start, stop, clock - reach_s) + 1, row - 64)
        last = min(_search(rows.clock_s, start, stop, clock + reach_s), row + 64)
        # Centre on the medoid, the value nearest to the others, so that outliers can be left out.
        least = math.inf
        for index in range(first, last + 1, max((last - first) // 3, 1) if reach_s < 1.0 else 1):
            value, total = rows[index & MASK].heading, 0.0
            if math.isnan(value):
                continue
            for other in range(first, last + 1):
                apart = abs(_wrapped(rows[other & MASK].heading - value))
                total += apart if apart > 0.0 else 0.0
            if total < least:
                least, centre = total, value
        if least == math.inf:
            continue
        for index in range(first, last + 1):
            off = _wrapped(rows[index & MASK].heading - centre)
            if abs(off) < 0.35:
                count, mean, squares = count + 1.0, mean + off, squares + off * off
        break
    crab = abs(_wrapped(centre + mean / count - course)) - 2.0 * out.course_error if count else math.nan
    # Loggers with no compass write zero.
    if count == 0.0 or (centre == 0.0 and squares == 0.0 and crab > 2.0 * USUAL_CRAB):
        out.heading, out.heading_error = course, math.hypot(CRAB_ERROR, out.course_error)
        return
    mean /= count
    suspect = 0.5 * crab * min(crab / USUAL_CRAB - 1.0, 1.0) if crab > USUAL_CRAB else 0.0
    out.heading = centre + mean
    out.heading_error = math.sqrt(COMPASS_ERROR**2 + max(squares / count - mean * mean, 0.0) / count + suspect**2)


@step
def _wrapped(angle: float) -> float:
    while abs(angle) > math.pi:
        angle -= math.copysign(2.0 * math.pi, angle)
    return angle


@step
def _bearing(angle: float, error: float) -> tuple[float, float]:
    return (math.degrees(angle) + 1080.0) % 360.0, math.nan if math.isnan(angle) else math.degrees(error)


@step
def _finish(out: Record, drift_m: float) -> None:
    """Change to degrees and a 95% radius, and drop a position that has strayed."""
    if RADIUS_95 * out.error_m <= MAX_STRAY_M + 0.2 * math.hypot(out.east_m, out.north_m):
        out.lat, out.lon = math.degrees(out.lat), math.degrees(out.lon)
        out.error_m = math.hypot(RADIUS_95 * out.error_m, drift_m)
    else:
        out.lat = out.lon = out.error_m = out.course = math.nan
        out.chain = 0
    out.heading, out.heading_error = _bearing(out.heading, out.heading_error)
    out.course, out.course_error = _bearing(out.course, out.course_error)


@loops
def locate(states: Records, rows: Records, fixes: Records, ping: float, horizon: float, estimates: Records) -> None:
    """Fill the one `state.ESTIMATE` for `ping`, which may be fractional or in a gap."""
    out, count = estimates[0], states[0].rows
    out.time = out.travelled_m = out.heading = out.heading_error = out.depth_m = math.nan
    out.lat = out.lon = out.error_m = out.course = out.course_error = math.nan
    out.clock_s = out.fix_age_s = math.nan
    out.skipped_m = out.east_m = out.north_m = 0.0
    out.chain = 0
    stop = _search(rows.ping, max(count - RING, 0), count, horizon) + 1
    start = max(stop - HISTORY, count - RING, 0)
    if start >= stop or (start > 0 and ping < rows[start & MASK].ping):
        return
    row = max(_search(rows.ping, start, stop, ping), start)
    at, newest = row & MASK, (stop - 1) & MASK
    # Between two pings interpolate, and past either end carry on at the pace there.
    a, b = (at, (row + 1) & MASK) if row + 1 < stop else (max(row - 8, start) & MASK, at)
    share = (ping - rows[at].ping) / (rows[b].ping - rows[a].ping) if a != b else 0.0
    if rows[a].skipped_m != rows[b].skipped_m and rows[b].ping - rows[a].ping <= 8.0:
        share = 0.0  # a skip belongs whole to the ping after it
    clock = rows[at].clock_s + share * (rows[b].clock_s - rows[a].clock_s)
    out.travelled_m = rows[at].travelled_m + share * (rows[b].travelled_m - rows[a].travelled_m)
    out.skipped_m = rows[at].skipped_m
    if rows[at].leap_s > 0.0:
        # The logged time had leapt here. A later fix may have shown that the sonar paused.
        for index in range(row + 1, min(row + 512, stop)):
            if rows[index & MASK].leap_s == 0.0:
                skipped = rows[index & MASK].skipped_m - out.skipped_m
                clock += rows[at].leap_s if skipped > 0.0 else 0.0
                out.travelled_m += skipped
                out.skipped_m += skipped
                break
    out.clock_s = clock
    if ping == rows[at].ping:
        out.time = rows[at].time
    # Depth may be logged less often than the sonar pings.
    for index in range(row, max(row - 64, start - 1), -1):
        out.depth_m = rows[index & MASK].depth_m
        if not math.isnan(out.depth_m):
            break

    fix_stop = rows[newest].fix_stop
    fix_start = max(rows[newest].fix_start, fix_stop - HISTORY)
    noise = rows[min(row + 64, stop - 1) & MASK].scatter_m
    layback, behind = rows[at].layback_m, 0.0
    later = rows[min(row + DISORDER_PINGS, stop - 1) & MASK]
    backward = later.backward if later.turned_ping <= rows[at].ping else rows[at].backward
    disordered = later.disorder_ping > max(ping - DISORDER_PINGS, 0.0)
    disputed_m = 0.0
    if fix_start < fix_stop:
        if disordered and is_fix(rows[at].lat, rows[at].lon):
            # The smoothed track takes the pings to be in order. If they are not, this ping's own fix is the right one.
            _fit(fixes, fix_start, fix_stop, clock, noise, out)
            disputed_m = apart_m(rows[at].lat, rows[at].lon, math.degrees(out.lat), math.degrees(out.lon))
        then = clock
        if backward:
            behind = layback
        elif layback > 0.0:
            # The fish is where the vessel was. Before the first fix, the track is taken to be straight.
            first = _search(rows.clock_s, start, stop, fixes[fix_start & MASK].clock_s)
            past = max(_search(rows.travelled_m, start, stop, out.travelled_m - layback), first, start) & MASK
            then, behind = rows[past].clock_s, layback - (out.travelled_m - rows[past].travelled_m)
        _fit(fixes, fix_start, fix_stop, then, noise, out)
        if disordered and (backward or later.shuffled_ping > max(ping - DISORDER_PINGS, 0.0)):
            out.course = math.nan  # fixes that are out of order do not show which way the vehicle went
        elif backward:
            out.course = _wrapped(out.course + math.pi)
        if abs(behind) > 2.0:
            out.fix_age_s = math.nan
    _heading(rows, start, stop, row, clock, out)

    forward, starboard, heading = rows[at].forward_m, rows[at].starboard_m, out.heading
    if math.isnan(heading):
        unsure = 0.5 * (math.hypot(forward, starboard) + abs(behind))
    else:
        course = heading if math.isnan(out.course) else out.course
        out.east_m = forward * math.sin(heading) + starboard * math.cos(heading) - behind * math.sin(course)
        out.north_m = forward * math.cos(heading) - starboard * math.sin(heading) - behind * math.cos(course)
        unsure = math.hypot(forward, starboard) * out.heading_error
    trailing = (BACKWARD_LAYBACK_ERROR if backward else LAYBACK_ERROR) * layback
    out.error_m = math.sqrt(out.error_m**2 + unsure**2 + trailing**2 + (0.5 * disputed_m) ** 2)
    _finish(out, rows[at].drift_m)
