"""A second opinion on the first return, from the mean of several rows of one side.

The tracker in `bottom` wants a strong, sharp step. This finds a faint or a gradual one, and one that lies behind noise
near the transducer: the place where a level water column turns into echoes that last. It costs far more for each row,
so it is asked only when the tracker is in doubt.
"""

import math
from typing import Any

import numpy as np

from auvdetect.detect.image.rows import LOST_PINGS, MASK, SIDE_MISSING, Rows, wipe
from auvdetect.jit import inline, step
from auvdetect.jit.simd import N, cast, float_bits, load, store
from auvdetect.records import Array

REACH_ROWS = 3
# Windows, in columns, before and after a candidate.
BEFORE, AFTER = 6, 16
# In natural logs of amplitude.
LEAST_RISE = 0.15
# Ringing, wake and electrical noise lie within 3 m of the transducer. Brightness there says nothing of the seabed.
NEAR_FIELD = 25
NONE = -1


@inline
def _mean(sums: Array, start: int, stop: int) -> float:
    """The mean from column `start` to `stop`, given running sums."""
    return (sums[stop] - sums[start]) / (stop - start)


@inline
def _log(values: Any) -> Any:
    """The natural logarithms of a vector of positive floats, as exact as a float32 is. `math.log` takes one at a time.

    A float is m 2^e, with m from 1 to 2; and log(m / √2) = 2 atanh(z), where z = (m - √2) / (m + √2) is under 0.18.
    """
    bits = float_bits(values)
    exponent, mantissa = cast((bits >> 23) - 127, np.float32), cast(bits & (2**23 - 1), np.float32) * 2.0**-23 + 1
    z = (mantissa - math.sqrt(2)) / (mantissa + math.sqrt(2))
    square = z * z
    return (exponent + 0.5) * math.log(2) + z * (2 + square * (2 / 3 + square * (2 / 5 + square * (2 / 7))))


@step
def _log_profile(rows: Rows, side: int, row: int, logs: Array, sums: Array) -> bool:
    """Fill `logs` with the log amplitude around a row, and `sums` with its running sum. False if too few rows."""
    count = 0
    wipe(logs)
    for other in range(max(row - REACH_ROWS, 0), row + REACH_ROWS + 1):
        status, level = rows.status[side, other & MASK], rows.level[side, other & MASK]
        if status != LOST_PINGS and status != SIDE_MISSING:
            count += 1
            for c in range(0, len(level), N):
                store(logs, c, load(logs, c, N) + load(level, c, N))
    for c in range(0, len(logs), N):
        store(logs, c, 2 * _log(load(logs, c, N) + 1e-30))
    total = 0.0
    for c in range(rows.columns):
        total += logs[c]
        sums[c + 1] = total
    return count > REACH_ROWS


@step
def find(rows: Rows, side: int, row: int, nearest: int, hint: float, logs: Array, sums: Array) -> int:
    """The column at which the seabed begins, or NONE. `hint` is the logged altitude in cells, or NaN."""
    start, stop = nearest + 1 + BEFORE, rows.far[row & MASK] - AFTER
    if stop <= start or not _log_profile(rows, side, row, logs, sums):
        return NONE
    water, seabed = math.inf, -math.inf
    for c in range(start, stop):
        water = min(water, _mean(sums, c - BEFORE, c))
        seabed = max(seabed, _mean(sums, c, c + AFTER) - water)
    best, best_cost, best_knee = NONE, math.inf, 0.0
    # `cost` counts the bright columns less the dark ones before a candidate. It is least where the water column ends.
    water, cost, roughness, half = math.inf, 0.0, 0.0, max(0.3 * seabed, 0.5 * LEAST_RISE)
    for c in range(start, stop):
        before = _mean(sums, c - BEFORE, c)
        water = min(water, before)
        bright = min(max((logs[c - 1] - water) / half - 1.0, -1.0), 1.0)
        cost += bright if c > NEAR_FIELD else min(bright, 0.0)
        if bright < 0.0:
            roughness += (abs(logs[c - 1] - logs[c - 4]) - roughness) / min(c - start + 1, 16)
        rise = _mean(sums, c, c + AFTER) - before
        if rise < max(LEAST_RISE, 3.0 * roughness) or before - water > 0.35 * rise:
            continue
        # Noise under a time-varied gain rises too, but no faster than it did before.
        earlier = max(c - 2 * BEFORE, nearest)
        knee = rise - 1.8 * max(before - _mean(sums, earlier, earlier + BEFORE), 0.0)
        if knee < max(LEAST_RISE, 0.4 * rise):
            continue
        # An object or the end of its shadow is an edge too, but leaves the seabed beyond it no brighter than before.
        above = _mean(sums, min(NEAR_FIELD, c - BEFORE), c)
        if _mean(sums, c, min(c + 3 * AFTER, stop + AFTER)) - above < 0.4 * rise:
            continue
        # An edge near the logged altitude beats every other.
        own_cost = cost - (1e4 if 0.85 * hint <= c <= 1.3 * hint else 0.0)
        # Neighbouring candidates describe one edge, whose place is that of the sharpest.
        same_edge = best != NONE and c - best <= AFTER
        is_better = knee > best_knee if same_edge else own_cost < best_cost
        if is_better:
            best, best_knee, best_cost = c, knee, min(own_cost, best_cost)
    return best
