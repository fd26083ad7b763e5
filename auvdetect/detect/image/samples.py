"""What only raw samples show: pings that repeat earlier ones, and the distribution of the speckle."""

import numpy as np

from auvdetect.detect.image.rows import MASK, RING, Array, Rows, record
from auvdetect.jit import Struct, inline
from auvdetect.jit.simd import N, between, cast, float_bits, largest, load, total_of

# A buffer that cycles through up to this many pings is known for what it is.
REMEMBERED_PINGS = 300
# A sonar may send a ping twice. A side is stuck when it has sent nothing new over more track than a mine is long.
MAX_STALE_M = 0.5
# A window with more samples than this at its greatest value is clipped, which skews it.
MAX_TIES = 3
_SLOTS = 4096
# A ping is known by a weighted sum of this many of its samples.
_WEIGHTS = np.random.default_rng(0).uniform(1, 2, 16)
_SEEN = np.dtype([("mark", np.float64), ("ping", np.int64)])
_ROW = np.dtype([("spread", np.float32), ("skew", np.float32)], align=True)


class Samples(Struct):
    decibels: bool  # the samples were sent as decibels, and their skew is taken as such
    seen: Array  # by side: a hash table of recent pings
    count: Array  # one record: the `pings` so far
    stale_m: Array  # by side: the track since the last new ping
    rows: Array  # by side and row. `spread` is deviation over mean; it and `skew` are NaN where not measured


def allocate(decibels: bool) -> Samples:
    return Samples(
        decibels, np.zeros((2, _SLOTS), _SEEN), record("pings", dtype=np.int64), np.zeros(2), np.zeros((2, RING), _ROW)
    )


def clear(samples: Samples) -> None:
    # Ageing every entry is cheaper than wiping the tables.
    samples.count["pings"] += REMEMBERED_PINGS + 1
    samples.stale_m.fill(0)


@inline
def note_ping(samples: Samples, side: int, ping: Array, step_m: float) -> None:
    mark, stride, now = 0.0, len(ping) // len(_WEIGHTS), samples.count[0].pings
    for i in range(len(_WEIGHTS)):
        mark += _WEIGHTS[i] * ping[i * stride + stride // 2]
    repeats = False
    if 0.0 < abs(mark) < 1e38:
        entry = samples.seen[side, np.float64(mark).view(np.int64) >> 20 & (_SLOTS - 1)]
        repeats = entry.mark == mark and now - entry.ping <= REMEMBERED_PINGS
        entry.mark, entry.ping = mark, now
    samples.stale_m[side] = samples.stale_m[side] + step_m if repeats else 0.0


@inline
def note_row(samples: Samples, rows: Rows, side: int, ping: Array, row: int) -> None:
    """Measure a short window of the ping that completes a row. The window steps across the middle of the range."""
    out = samples.rows[side, row & MASK]
    rows.stuck[side, row & MASK], out.spread, out.skew = samples.stale_m[side] > MAX_STALE_M, np.nan, np.nan
    if len(ping) >= 4 * N:
        values = load(ping, len(ping) * (12 + (row & 15)) // 40, N)
        bits = float_bits(values)
        top = largest(bits)
        if total_of(between(values * 0 + 1, bits, top, top + 1)) > MAX_TIES:
            return
        if samples.decibels:
            values = cast(bits >> 12, np.float32)
        mean = total_of(values) / N
        off = values * np.float32(1 / mean) - 1
        variance = total_of(off * off) / N
        if variance > 1e-11:
            out.spread = np.sqrt(variance)
            out.skew = total_of(off * off * off) / (N * variance * out.spread)
