"""What only raw samples show: pings that repeat earlier ones, and the distribution of the speckle."""

import numpy as np

from auvdetect.detect.image.rows import MASK, RING, Rows, record, width_of, zeros
from auvdetect.jit import Struct, inline
from auvdetect.jit.simd import N, between, cast, equals, float_bits, largest, load, total_of, view_as
from auvdetect.records import Array

# A buffer that cycles through up to this many pings is known for what it is.
REMEMBERED_PINGS = 300
# A sonar may send a ping twice. A side is stuck when it has sent nothing new over more track than a mine is long.
MAX_STALE_M = 0.5
# A window with more samples than this at its greatest value is clipped, which skews it.
MAX_TIES = 3
# A ping is known by a checksum of this many of its samples: the top half of the sum of their bits times these factors.
_FACTORS = np.random.default_rng(0).integers(0, 2**63, 16) | 1
# Checksums are counted in this many buckets, so that most new ones need no search.
_BUCKETS = 4096
_ROW = np.dtype([("spread", np.float32), ("skew", np.float32)], align=True)


class Samples(Struct):
    decibels: bool  # the samples were sent as decibels, and their skew is taken as such
    seen: Array  # (2, REMEMBERED_PINGS or more) int32: a ring of the checksums of recent pings, with 0 for none
    buckets: Array  # (2, _BUCKETS) uint16: how many of those, other than 0, are in each bucket
    count: Array  # one record: the `pings` so far
    stale_m: Array  # (2,): the track since the last new ping
    rows: Array  # (2, RING) records. `spread` is deviation over mean; it and `skew` are NaN where not measured


def allocate(decibels: bool) -> Samples:
    return Samples(
        decibels,
        zeros((2, width_of(REMEMBERED_PINGS)), np.int32),
        np.zeros((2, _BUCKETS), np.uint16),
        record("pings", dtype=np.int64),
        np.zeros(2),
        np.zeros((2, RING), _ROW),
    )


def clear(samples: Samples) -> None:
    samples.seen.fill(0)
    samples.buckets.fill(0)
    samples.stale_m.fill(0)
    samples.rows.view(np.float32).fill(0)  # far quicker than filling records


@inline
def _checksum(ping: Array) -> np.int32:
    """0 for a blank ping."""
    total, stride, bits = 0, len(ping) // len(_FACTORS), view_as(ping, np.int32)
    for i in range(len(_FACTORS)):
        total += _FACTORS[i] * bits[np.uint64(i * stride + stride // 2)]
    return np.int32(total >> 32)


@inline
def _bucket(checksum: np.int32) -> np.int32:
    return checksum & (_BUCKETS - 1)


@inline
def _holds(seen: Array, checksum: np.int32) -> bool:
    found = equals(load(seen, 0, N), checksum)
    for i in range(N, REMEMBERED_PINGS, N):
        found = found + equals(load(seen, i, N), checksum)
    return largest(found) > 0


@inline
def note_ping(samples: Samples, side: int, ping: Array, step_m: float) -> None:
    """Update `stale_m` with one ping: (samples,) float32 amplitudes, `step_m` along track from the last."""
    seen, buckets, slot = samples.seen[side], samples.buckets[side], samples.count[0].pings % REMEMBERED_PINGS
    checksum, oldest = _checksum(ping), seen[slot]
    repeats = checksum != 0 and buckets[_bucket(checksum)] > 0 and _holds(seen, checksum)
    buckets[_bucket(oldest)] -= oldest != 0
    buckets[_bucket(checksum)] += checksum != 0
    seen[slot] = checksum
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
