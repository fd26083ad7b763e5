"""What only raw samples show: pings that repeat earlier ones, and the distribution of the speckle."""

import numpy as np

from auvdetect.detect.image.rows import MASK, RING, Rows, record, width_of, zeros
from auvdetect.jit import Struct, inline
from auvdetect.jit.simd import N, between, cast, equals, float_bits, largest, load, total_of
from auvdetect.records import Array

# A buffer that cycles through up to this many pings is known for what it is.
REMEMBERED_PINGS = 300
# A sonar may send a ping twice. A side is stuck when it has sent nothing new over more track than a mine is long.
MAX_STALE_M = 0.5
# A window with more samples than this at its greatest value is clipped, which skews it.
MAX_TIES = 3
# A ping is known by a weighted sum of this many of its samples.
_WEIGHTS = np.random.default_rng(0).uniform(1, 2, 16)
_ROW = np.dtype([("spread", np.float32), ("skew", np.float32)], align=True)


class Samples(Struct):
    decibels: bool  # the samples were sent as decibels, and their skew is taken as such
    seen: Array  # (2, REMEMBERED_PINGS or more) int32: a ring of the checksums of recent pings, with 0 for none
    count: Array  # one record: the `pings` so far
    stale_m: Array  # (2,): the track since the last new ping
    rows: Array  # (2, RING) records. `spread` is deviation over mean; it and `skew` are NaN where not measured


def allocate(decibels: bool) -> Samples:
    return Samples(
        decibels,
        zeros((2, width_of(REMEMBERED_PINGS)), np.int32),
        record("pings", dtype=np.int64),
        np.zeros(2),
        np.zeros((2, RING), _ROW),
    )


def clear(samples: Samples) -> None:
    samples.seen.fill(0)
    samples.stale_m.fill(0)
    samples.rows.fill(0)


@inline
def note_ping(samples: Samples, side: int, ping: Array, step_m: float) -> None:
    """Update `stale_m` with one ping: (samples,) float32 amplitudes, `step_m` along track from the last."""
    total, stride, seen = 0.0, len(ping) // len(_WEIGHTS), samples.seen[side]
    for i in range(len(_WEIGHTS)):
        total += _WEIGHTS[i] * ping[np.uint64(i * stride + stride // 2)]
    bits = np.float64(total).view(np.int64) if 0.0 < abs(total) < 1e38 else 0
    checksum = np.int32(bits ^ bits >> 32)
    # Looking through all the checksums is quicker than a hash table, which would not stay in the processor's cache.
    found = equals(load(seen, 0, N), checksum)
    for i in range(N, REMEMBERED_PINGS, N):
        found = found + equals(load(seen, i, N), checksum)
    repeats = checksum != 0 and largest(found) > 0
    seen[samples.count[0].pings % REMEMBERED_PINGS] = checksum
    samples.stale_m[side] = samples.stale_m[side] + step_m if repeats else 0.0


@inline
def note_row(samples: Samples, rows: Rows, side: int, ping: Array, row: int) -> None:
    """Measure a short window of the ping that completes a row. The window steps across the middle of the range."""
    out = samples.rows[side, row & MASK]
    rows.stuck[side, row & MASK] = samples.stale_m[side] > MAX_STALE_M
    out.spread, out.skew = np.nan, np.nan
    if len(ping) >= 4 * N:
        values = load(ping, len(ping) * (12 + (row & 15)) // 40, N)
        bits = float_bits(values)
        top = largest(bits)
        if total_of(between(values * 0 + 1, bits, top, top + 1)) > MAX_TIES:
            return
        if samples.decibels:
            values = cast(bits >> 12, np.float32)  # a float's bits are nearly its logarithm
        mean = total_of(values) / N
        off = values * np.float32(1 / mean) - 1
        variance = total_of(off * off) / N
        if variance > 1e-11:
            out.spread = np.sqrt(variance)
            out.skew = total_of(off * off * off) / (N * variance * out.spread)
