"""Pings onto the metric grid: each cell is the mean of the echoes over its area.

Columns stay in slant range. Stretching to ground range would smear the few samples near nadir over metres and shake
them with every error of the bottom line; positions and sizes are corrected one by one instead.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from auvdetect.detect.image.rows import (
    CHUNK,
    LOST_PINGS,
    MASK,
    RING,
    SEARCHED,
    SIDE_MISSING,
    Rows,
    record,
    width_of,
    wipe,
    zeros,
)
from auvdetect.detect.image.samples import Samples, note_ping, note_row
from auvdetect.jit import Struct, inline, loops, step
from auvdetect.jit.simd import (
    GATHER_ORDER,
    N,
    add_fours,
    cast,
    columns_from,
    float_bits,
    gather_fours,
    greater,
    largest,
    load,
    prefetch,
    sqrt,
    store,
    view_as,
)
from auvdetect.model.recipe import CELL_M, MAX_HOLE_M, NOISE_FLOOR
from auvdetect.records import Array

MAX_AMPLITUDE = 1e30
_MAX_BITS = int(np.float32(MAX_AMPLITUDE).view(np.int32))

# Columns that are binned at once, four samples of each.
BINNED = N // 4
# Where pings lack a side for this many rows at most, its last row is repeated so that the picture runs on.
MAX_HELD_ROWS = 3
CACHE_LINE = 64


class Grid(Struct):
    """The state of resampling. Each ping adds to the row being filled, weighted by its share of that row's length."""

    present: Array  # (2,) bool: whether the pings being taken in have this side
    far: int  # the columns that they reach
    max_hole: int  # the longest run of unknown samples that is filled
    starts: Array  # (width,) uint32: each column's first sample
    weights: Array  # (groups of 4 samples, width / BINNED, BINNED, 4) float32: each sample's share in its column
    sums: Array  # (2, samples or more) float32: the row being filled, not yet binned into columns
    pings: Array  # (2, samples or more) float32: the ping being taken in, with any holes filled
    samples: int  # in a ping
    # By side: the shares of that row that were `known` and `absent`, the rows `held`, and whether the ping is `usable`.
    sides: Array
    # One record: the share of the row that is `filled`, the noise `floor` and the logged altitude `hint`. The rest is
    # for `Rows.overlap`: sums of squared shares in this row and the last, and the product of the shared ping's shares.
    state: Array
    floor: Array  # (RING,) float32: the noise floor that was added to each row, as an amplitude
    hint: Array  # (RING,) float32: the logged altitude in cells, or NaN
    centre_ping: Array  # (RING,) int64: the ping at the middle of each row
    last_ping: Array  # (RING,) int64: the ping that completed each row


def allocate(columns: int, samples: int, start_m: float, range_m: float) -> Grid:
    return Grid(
        present=np.ones(2, np.bool_),
        **_binning(columns, samples, start_m, range_m),
        sides=np.repeat(record("known", "absent", "held", "usable"), 2),
        state=record("filled", "floor", "hint", "squares", "last_squares", "shared"),
        floor=np.zeros(RING, np.float32),
        hint=np.zeros(RING, np.float32),
        centre_ping=np.zeros(RING, np.int64),
        last_ping=np.zeros(RING, np.int64),
    )


def _binning(columns: int, samples: int, start_m: float, range_m: float) -> dict[str, Any]:
    """The fields of a grid that depend on the pings' range and length."""
    sample_m, far = (range_m - start_m) / samples, min(int(range_m / CELL_M + 1e-6), columns)
    edges = (np.arange(width_of(columns) + 1) * CELL_M - start_m) / sample_m
    # A cell takes in at least a sample's width, which interpolates where samples are coarser than cells.
    half = max(CELL_M / sample_m, 1.0) / 2
    middle = (edges[:-1] + edges[1:]) / 2
    if far < columns:
        # Columns past the pings' end mirror their last fifth, so that gain and clutter meet no edge there.
        fold = max(far // 5, 1)
        middle[far:] = middle[far - 1 - fold + np.abs(np.arange(len(middle) - far) % (2 * fold) - fold)]
    near, beyond = np.clip(middle - half, 0, samples - 1), np.clip(middle + half, 1, samples)
    starts = near.astype(np.uint32)
    most_samples = int((np.ceil(beyond) - starts).max())
    taps = starts[:, None] + np.arange(4 * math.ceil(most_samples / 4))
    # A sample's weight in a column is the length of their overlap.
    weights = np.maximum(np.minimum(taps + 1, beyond[:, None]) - np.maximum(taps, near[:, None]), 0)
    weights /= weights.sum(axis=1, keepdims=True)
    by_group = weights.reshape(-1, BINNED, taps.shape[1] // 4, 4).transpose(2, 0, 1, 3)
    return {
        "far": far,
        "max_hole": int(MAX_HOLE_M / sample_m),
        "starts": starts,
        "weights": np.ascontiguousarray(by_group[:, :, GATHER_ORDER], np.float32),
        "sums": zeros((2, width_of(samples + taps.shape[1])), np.float32),
        "pings": zeros((2, width_of(samples)), np.float32),
        "samples": samples,
    }


def rescaled(grid: Grid, columns: int, samples: int, start_m: float, old_range_m: float, range_m: float) -> Grid:
    """The same grid for pings of another range or length. The row being filled is carried over."""
    new, old_samples = replace(grid, **_binning(columns, samples, start_m, range_m)), grid.samples
    at = (np.arange(samples) + 0.5) * ((range_m - start_m) / (old_range_m - start_m) * old_samples / samples)
    new.sums[:, :samples] = grid.sums[:, np.minimum(at.astype(np.int64), old_samples - 1)]
    return new


def clear(grid: Grid) -> None:
    grid.state.fill(0)
    grid.sides[:] = 0.0, 0.0, MAX_HELD_ROWS, 0.0


@step
def _mend(ping: Array, max_hole: int) -> bool:
    """Take the magnitude of each float sample, and fill short holes in place. False if the ping is of no use."""
    bad = 0
    for i in range(len(ping)):
        ping[i] = abs(ping[i])
        bad += not ping[i] <= np.float32(MAX_AMPLITUDE)
    if bad == 0 or 2 * bad > len(ping):
        return bad == 0
    hole, last = 0, np.float32(0)
    for i in range(len(ping)):
        if ping[i] <= np.float32(MAX_AMPLITUDE):
            hole, last = 0, ping[i]
        else:
            hole, ping[i] = hole + 1, last
            if hole > max_hole:
                return False
    return True


@inline
def _convert(samples: Array, out: Array) -> None:
    """Copy integer samples into `out` as float32."""
    whole = len(out) // N * N
    for i in range(0, whole, N):
        store(out, i, load(samples, i, N))
    for i in range(whole, len(out)):
        out[i] = samples[i]


@inline
def _copy_if_sound(samples: Array, out: Array) -> bool:
    """Whether no float needs mending. Read as unsigned, the bits of any that is negative or NaN are the greater."""
    whole, sound = len(out) // N * N, True
    tops = cast(columns_from(0) * 0, np.uint32)
    for i in range(0, whole, N):
        values = load(samples, i, N)
        store(out, i, values)
        tops = greater(tops, cast(float_bits(values), np.uint32))
    for i in range(whole, len(out)):
        out[i] = samples[i]
        sound = sound & (samples[i] >= 0) & (samples[i] <= np.float32(MAX_AMPLITUDE))
    return sound and largest(cast(tops >> 1, np.int32)) < _MAX_BITS >> 1


@step
def _read(raw: Array, max_hole: int, out: Array) -> bool:
    """A ping's bytes as floats. Taking bytes lets one compiled kernel serve every type of sample."""
    if len(raw) == len(out):
        _convert(raw, out)
    elif len(raw) == 2 * len(out):
        _convert(view_as(raw, np.uint16), out)
    else:
        return _copy_if_sound(view_as(raw, np.float32), out) or _mend(out, max_hole)
    return True


@inline
def _fetch(pings: Array, index: int) -> None:
    """Have a ping's bytes brought from memory while the ping before it is worked on."""
    for at in range(0, pings.shape[1], CACHE_LINE):
        prefetch(pings, index * pings.shape[1] + at)


@step
def _add(sums: Array, ping: Array, share: float, first: bool) -> None:
    """Add a ping to a row's sums. A row's `first` ping replaces them, which is much faster than clearing them."""
    weight = np.float32(share)
    if first:
        for i in range(0, len(ping), N):
            store(sums, i, weight * load(ping, i, N))
    else:
        for i in range(0, len(ping), N):
            store(sums, i, load(sums, i, N) + weight * load(ping, i, N))


@step
def _bin(sums: Array, starts: Array, weights: Array, out: Array) -> None:
    """Average `sums`, by sample, into `out`, by column. `starts` and `weights` are those of the `Grid`."""
    # With four samples a column or fewer, an empty inner loop would still cost the registers that it needs.
    if len(weights) == 1:
        for c in range(0, len(out), BINNED):
            store(out, c, add_fours(gather_fours(sums, starts, c) * load(weights, 4 * c, N)))
        return
    for c in range(0, len(out), BINNED):
        total = gather_fours(sums, starts, c) * load(weights, 4 * c, N)
        for group in range(1, len(weights)):
            total = total + gather_fours(sums[4 * group :], starts, c) * load(weights[group], 4 * c, N)
        store(out, c, add_fours(total))


@step
def _finish_row(grid: Grid, rows: Rows, row: int, ping: int) -> None:
    """Turn the sums into row `row` of `rows.level`, with its status, and begin the next. `ping` completed it."""
    r, total, count, state = row & MASK, 0.0, 0, grid.state[0]
    for side in range(2):
        own = grid.sides[side]
        if own.known > (1e-6 if own.absent else 0.3):
            level = rows.level[side, r]
            _bin(grid.sums[side], grid.starts, grid.weights, level)
            part = np.float32(0)
            for c in range((rows.columns + 7) // 8):
                part += level[8 * c]
            total, count = total + part / own.known, count + (rows.columns + 7) // 8
        else:
            own.known = 0.0
    # The noise floor follows the mean echo, falling by at most 2% a row and rising by at most 10%.
    floor, target = state.floor, NOISE_FLOOR * total / max(count, 1)
    if target > 0.0:
        floor = min(max(target, 0.98 * floor), 1.1 * floor) if floor > 0.0 else target
    for side in range(2):
        level, own, status = rows.level[side, r], grid.sides[side], SEARCHED
        if own.known:
            own.held = 0
            scale, offset = np.float32(1.0 / own.known), np.float32(floor)
            for c in range(0, len(level), N):
                store(level, c, sqrt(load(level, c, N) * scale + offset))
        elif own.absent and own.held < MAX_HELD_ROWS:
            own.held += 1
            for c in range(0, len(level), N):
                store(level, c, load(rows.level[side, (row - 1) & MASK], c, N))
        else:
            status = LOST_PINGS if grid.present[side] else SIDE_MISSING
            own.held = MAX_HELD_ROWS
            wipe(level)
        rows.status[side, r] = status
        own.known = own.absent = 0.0
    rows.overlap[r] = state.shared / math.sqrt(state.squares * state.last_squares) if state.shared else 0.0
    rows.far[r] = grid.far
    grid.floor[r] = floor
    grid.hint[r] = state.hint
    grid.last_ping[r] = ping
    state.floor = floor
    state.last_squares = state.squares
    state.filled = state.squares = state.shared = 0.0


@loops
def has_negative(pings: Array) -> bool:
    """Whether any is negative of about 64 samples in each ping. `pings` is as `resample` takes them, of float32."""
    samples = pings.shape[1] // 4
    for p in range(len(pings)):
        for i in range(0, samples, max(samples // 64, 1)):
            if view_as(pings[p], np.float32)[i] < 0:
                return True
    return False


@loops
def resample(
    grid: Grid,
    samples: Samples,
    rows: Rows,
    port: Array,
    starboard: Array,
    steps_m: Array,
    altitudes_m: Array,
    first_ping: int,
    start: int,
) -> tuple[int, int]:
    """Take in pings until `CHUNK` rows follow row `start`; gives the count of pings taken and the next row.

    port, starboard: (P, bytes of a ping) uint8, holding uint8, uint16 or float32 linear amplitudes, near to far.
    steps_m, altitudes_m: (P,) float64, each ping's step along track and its logged altitude.
    """
    row, state = start, grid.state[0]
    for p in range(len(steps_m)):
        rows_left, previous_share = steps_m[p] / CELL_M, 0.0
        if row + rows_left + 1 > start + CHUNK:
            return p, row
        state.hint = altitudes_m[p] / CELL_M if 0.0 < altitudes_m[p] < 1e4 else math.nan
        samples.count[0].pings += 1
        for side in range(2):
            own, ping = grid.sides[side], grid.pings[side, : grid.samples]
            raw = starboard if side else port
            own.usable = grid.present[side] and _read(raw[p], grid.max_hole, ping)
            _fetch(raw, p + 1)
            if own.usable:
                note_ping(samples, side, ping, steps_m[p])
        while rows_left > 1e-9:
            share = min(rows_left, 1.0 - state.filled)
            if state.filled <= 0.5:
                grid.centre_ping[row & MASK] = first_ping + p
            state.filled += share
            state.squares += share * share
            state.shared += share * previous_share
            previous_share = share
            rows_left -= share
            full = state.filled > 1.0 - 1e-9
            for side in range(2):
                own = grid.sides[side]
                if full:
                    note_row(samples, rows, side, grid.pings[side, : grid.samples if own.usable else 0], row)
                if own.usable:
                    _add(grid.sums[side], grid.pings[side], share, own.known == 0.0)
                    own.known += share
                elif not grid.present[side]:
                    own.absent += share
            if full:
                _finish_row(grid, rows, row, first_ping + p)
                row += 1
    return len(steps_m), row


@loops
def pad(grid: Grid, rows: Rows, last_ping: int, start: int, stop: int) -> None:
    """Finish the row being filled, and add blank rows up to `stop`."""
    for row in range(start, stop):
        if grid.state[0].filled == 0.0:
            grid.centre_ping[row & MASK] = last_ping
        _finish_row(grid, rows, row, last_ping)
