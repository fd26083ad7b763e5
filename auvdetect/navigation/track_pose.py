"""The smoothing half of `Track`: the pose at a past ping, from what was known at a later one."""

import math

from auvdetect.geometry import ECCENTRICITY2
from auvdetect.jit import kernel
from auvdetect.navigation import track_filter as f
from auvdetect.navigation.track_filter import MASK, Floats

# The newest ping may be this far past a horizon before the rings lose anything that the horizon can see.
LEAD_PINGS = 2048
HISTORY = f.RING - LEAD_PINGS - f.WAITING

# Standard deviations.
ACCELERATION_MPS2 = 0.1
COMPASS_ERROR = math.radians(1.0)
CRAB_ERROR = math.radians(10.0)
LAYBACK_ERROR = 0.05
# A heading this close to the course is put down to the current. Farther off, the compass may be what is wrong.
USUAL_CRAB = math.radians(5.0)

# What `locate` writes. Angles are in radians and errors are standard deviations; DRIFT is a 95% radius.
TIME, TRAVELLED, SKIPPED, HEADING, HEADING_ERROR = range(5)
LAT, LON, ERROR, DRIFT, EAST, NORTH, COURSE, COURSE_ERROR, CHAIN = range(5, 14)
OUTPUTS = 14


@kernel
def _search(ring: Floats, column: int, start: int, stop: int, value: float) -> int:
    """The last entry from `start` to `stop` that is not above `value`, or `start - 1`."""
    while start < stop:
        middle = (start + stop) >> 1
        if ring[middle & MASK, column] <= value:
            start = middle + 1
        else:
            stop = middle
    return start - 1


@kernel
def _fit(fixes: Floats, start: int, stop: int, clock: float, noise: float, out: Floats) -> None:
    """Position and course at `clock`, from a parabola through the nearest fixes of one chain.

    Priors on speed and acceleration keep the fit sound with few fixes, and make its error grow away from them.
    """
    left = _search(fixes, f.FIX_CLOCK, start, stop, clock)
    right = left + 1
    # Noisier fixes are averaged for longer.
    reach_s = min(1.5 + 8.0 * math.sqrt(noise), 8.0)
    base, nearest_s = -1, 0.0
    n = s1 = s2 = s3 = s4 = squares = 0.0
    x0 = x1 = x2 = y0 = y1 = y2 = z0 = z1 = z2 = 0.0
    while n < 400.0:
        behind = clock - fixes[left & MASK, f.FIX_CLOCK] if left >= start else math.inf
        ahead = fixes[right & MASK, f.FIX_CLOCK] - clock if right < stop else math.inf
        if min(behind, ahead) == math.inf or (n >= 4.0 and min(behind, ahead) > reach_s + nearest_s):
            break
        back = behind <= ahead
        at, t = (left & MASK, -behind) if back else (right & MASK, ahead)
        if base < 0:
            base, nearest_s = at, abs(t)
        if fixes[at, f.CHAIN] != fixes[base, f.CHAIN]:
            left, right = (start - 1, right) if back else (left, stop)
            continue
        left, right = (left - 1, right) if back else (left, right + 1)
        x, y, z = fixes[at, 0] - fixes[base, 0], fixes[at, 1] - fixes[base, 1], fixes[at, 2] - fixes[base, 2]
        t -= fixes[base, f.FIX_CLOCK] - clock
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
    t = clock - fixes[base, f.FIX_CLOCK]
    bend = min(max(t, -2.0), 2.0)
    q = bend * (t - 0.5 * bend)
    p0, p1, p2 = i00 + t * i01 + q * i02, i01 + t * i11 + q * i12, i02 + t * i12 + q * i22
    v0, v1, v2 = i01 + bend * i02, i11 + bend * i12, i12 + bend * i22
    x = fixes[base, 0] + p0 * x0 + p1 * x1 + p2 * x2
    y = fixes[base, 1] + p0 * y0 + p1 * y1 + p2 * y2
    z = fixes[base, 2] + p0 * z0 + p1 * z1 + p2 * z2
    vx, vy, vz = v0 * x0 + v1 * x1 + v2 * x2, v0 * y0 + v1 * y1 + v2 * y2, v0 * z0 + v1 * z1 + v2 * z2
    lat, lon = math.atan2(z, (1.0 - ECCENTRICITY2) * math.hypot(x, y)), math.atan2(y, x)
    east = vy * math.cos(lon) - vx * math.sin(lon)
    north = vz * math.cos(lat) - (vx * math.cos(lon) + vy * math.sin(lon)) * math.sin(lat)
    unseen = min(0.5 * ACCELERATION_MPS2 * t * t, 2.0 * nearest_s)
    out[LAT], out[LON], out[CHAIN] = lat, lon, fixes[base, f.CHAIN]
    # What the parabola leaves beyond the fix-to-fix scatter is wander, which averaging does not remove.
    out[ERROR] = math.sqrt(noise2 * abs(p0 + t * p1 + q * p2) + max(misfit2 - noise2, 0.0) + unseen**2)
    doubt = math.sqrt(max(noise2, misfit2) * abs(v1 + bend * v2) + (ACCELERATION_MPS2 * min(nearest_s, 3.0)) ** 2)
    speed = math.hypot(east, north)
    out[COURSE] = math.atan2(east, north) if speed > max(2.0 * doubt, 0.05) else math.nan
    out[COURSE_ERROR] = doubt / speed


@kernel
def _aim(rows: Floats, start: int, stop: int, row: int, clock: float, out: Floats) -> None:
    """The heading at `clock`: the mean of those logged within 0.3 s, else within 2 s, else the course."""
    course = out[COURSE]
    count = mean = squares = centre = 0.0
    for reach_s in (0.3, 2.0):
        first = max(_search(rows, f.CLOCK, start, stop, clock - reach_s) + 1, row - 64)
        last = min(_search(rows, f.CLOCK, start, stop, clock + reach_s), row + 64)
        # Centre on the value that is nearest to the others, so that a wild one can be left out.
        least = math.inf
        for index in range(first, last + 1, max((last - first) // 3, 1) if reach_s < 1.0 else 1):
            value, total = rows[index & MASK, f.HEADING], 0.0
            if math.isnan(value):
                continue
            for other in range(first, last + 1):
                apart = abs(_wrapped(rows[other & MASK, f.HEADING] - value))
                total += apart if apart > 0.0 else 0.0
            if total < least:
                least, centre = total, value
        if least == math.inf:
            continue
        for index in range(first, last + 1):
            off = _wrapped(rows[index & MASK, f.HEADING] - centre)
            if abs(off) < 0.35:
                count, mean, squares = count + 1.0, mean + off, squares + off * off
        break
    crab = abs(_wrapped(centre + mean / count - course)) - 2.0 * out[COURSE_ERROR] if count else math.nan
    # Loggers with no compass write zero.
    if count == 0.0 or (centre == 0.0 and squares == 0.0 and crab > 2.0 * USUAL_CRAB):
        out[HEADING], out[HEADING_ERROR] = course, math.hypot(CRAB_ERROR, out[COURSE_ERROR])
        return
    mean /= count
    suspect = 0.5 * crab * min(crab / USUAL_CRAB - 1.0, 1.0) if crab > USUAL_CRAB else 0.0
    out[HEADING] = centre + mean
    out[HEADING_ERROR] = math.sqrt(COMPASS_ERROR**2 + max(squares / count - mean * mean, 0.0) / count + suspect**2)


@kernel
def _wrapped(angle: float) -> float:
    while abs(angle) > math.pi:
        angle -= math.copysign(2.0 * math.pi, angle)
    return angle


@kernel
def locate(rows: Floats, count: int, fixes: Floats, ping: float, horizon: float, out: Floats) -> None:
    """Fill `out` for `ping`, which may be fractional or in a gap. Unknown is NaN.

    LAT and LON are on the logged track; EAST and NORTH lead from there to the transducer.
    """
    for i in range(OUTPUTS):
        out[i] = math.nan
    stop = _search(rows, f.PING, max(count - f.RING, 0), count, horizon) + 1
    start = max(stop - HISTORY, count - f.RING, 0)
    if start >= stop or (start > 0 and ping < rows[start & MASK, f.PING]):
        return
    row = max(_search(rows, f.PING, start, stop, ping), start)
    at, newest = row & MASK, (stop - 1) & MASK
    # Between two pings interpolate, and past either end carry on at the pace there.
    a, b = (at, (row + 1) & MASK) if row + 1 < stop else (max(row - 8, start) & MASK, at)
    share = (ping - rows[at, f.PING]) / (rows[b, f.PING] - rows[a, f.PING]) if a != b else 0.0
    if rows[a, f.SKIPPED] != rows[b, f.SKIPPED] and rows[b, f.PING] - rows[a, f.PING] <= 8.0:
        share = 0.0  # a skip belongs whole to the ping after it
    clock = rows[at, f.CLOCK] + share * (rows[b, f.CLOCK] - rows[a, f.CLOCK])
    out[TRAVELLED] = rows[at, f.TRAVELLED] + share * (rows[b, f.TRAVELLED] - rows[a, f.TRAVELLED])
    out[SKIPPED], out[DRIFT] = rows[at, f.SKIPPED], rows[at, f.DRIFT]
    if rows[at, f.UNDECIDED] > 0.0:
        # The fix that showed this leap to be real came some pings after it.
        for index in range(row + 1, min(row + 512, stop)):
            if rows[index & MASK, f.UNDECIDED] == 0.0:
                skipped = rows[index & MASK, f.SKIPPED] - out[SKIPPED]
                clock += rows[at, f.UNDECIDED] if skipped > 0.0 else 0.0
                out[TRAVELLED] += skipped
                out[SKIPPED] += skipped
                break
    if ping == rows[at, f.PING]:
        out[TIME] = rows[at, f.TIME]

    fix_stop = int(rows[newest, f.FIX_STOP])
    fix_start = max(int(rows[newest, f.FIX_START]), fix_stop - HISTORY)
    noise = rows[min(row + 64, stop - 1) & MASK, f.NOISE]
    layback, behind = rows[at, f.LAYBACK], 0.0
    if fix_start < fix_stop:
        then = clock
        if layback > 0.0:
            # The fish is where the vessel was. Before the first fix, the track is taken to be straight.
            first = _search(rows, f.CLOCK, start, stop, fixes[fix_start & MASK, f.FIX_CLOCK])
            past = max(_search(rows, f.TRAVELLED, start, stop, out[TRAVELLED] - layback), first, start) & MASK
            then, behind = rows[past, f.CLOCK], layback - (out[TRAVELLED] - rows[past, f.TRAVELLED])
        _fit(fixes, fix_start, fix_stop, then, noise, out)
    _aim(rows, start, stop, row, clock, out)

    forward, starboard, heading = rows[at, f.FORWARD], rows[at, f.STARBOARD], out[HEADING]
    if math.isnan(heading):
        out[EAST] = out[NORTH] = 0.0
        unsure = 0.5 * (math.hypot(forward, starboard) + abs(behind))
    else:
        course = heading if math.isnan(out[COURSE]) else out[COURSE]
        out[EAST] = forward * math.sin(heading) + starboard * math.cos(heading) - behind * math.sin(course)
        out[NORTH] = forward * math.cos(heading) - starboard * math.sin(heading) - behind * math.cos(course)
        unsure = math.hypot(forward, starboard) * out[HEADING_ERROR]
    out[ERROR] = math.sqrt(out[ERROR] ** 2 + unsure**2 + (LAYBACK_ERROR * layback) ** 2)
