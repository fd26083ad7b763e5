"""Pings onto the metric grid: each cell is the mean of the echoes over its area.

Columns stay in slant range. Stretching to ground range would smear the few samples near nadir over metres and shake
them with every error of the bottom line; positions and sizes are corrected one by one instead.
"""

import math
from typing import NamedTuple

import numpy as np

from auvdetect.detect.image.rows import (
    CHUNK,
    LOST_PINGS,
    MASK,
    RING,
    SEARCHED,
    SIDE_MISSING,
    Array,
    Rows,
    record,
    width_of,
    wipe,
    zeros,
)
from auvdetect.jit import loops, step
from auvdetect.jit.simd import N, add_pairs, cast, load, sqrt, store
from auvdetect.model.v1 import CELL_M, MAX_HOLE_M, NOISE_FLOOR

MAX_AMPLITUDE = 1e30

TWICE = 2 * N


class Grid(NamedTuple):
    present: Array  # by side
    max_hole: int
    starts: Array  # each column's first sample
    weights: Array  # by column, then sample from its first
    sums: Array  # by side and sample: the row being filled
    known: Array  # by side: the share of that row that good pings filled
    mended: Array  # one ping of floats with its holes filled
    parts: Array  # four partial sums for each column
    state: Array  # one record: the share of the row that is `filled`, the noise `floor`, the logged altitude `hint`
    floor: Array  # by row
    hint: Array  # by row: the logged altitude in cells
    centre_ping: Array  # by row
    last_ping: Array  # by row: the ping that completed it


def allocate(columns: int, samples: int, start_m: float, range_m: float, present: tuple[bool, bool]) -> Grid:
    sample_m = (range_m - start_m) / samples
    edges = (np.arange(width_of(columns) + 1) * CELL_M - start_m) / sample_m
    # A cell takes in at least a sample's width, which interpolates where samples are coarser than cells.
    half = max(CELL_M / sample_m, 1.0) / 2
    middle = (edges[:-1] + edges[1:]) / 2
    near, far = np.clip(middle - half, 0, samples - 1), np.clip(middle + half, 1, samples)
    starts = near.astype(np.uint32)
    taps = starts[:, None] + np.arange(-(-int((np.ceil(far) - starts).max()) // 4) * 4)
    weights = np.maximum(np.minimum(taps + 1, far[:, None]) - np.maximum(taps, near[:, None]), 0)
    return Grid(
        present=np.array(present),
        max_hole=int(MAX_HOLE_M / sample_m),
        starts=starts,
        weights=(weights / weights.sum(axis=1, keepdims=True)).astype(np.float32),
        sums=zeros((2, width_of(samples + taps.shape[1])), np.float32),
        known=np.zeros(2),
        mended=np.zeros(samples, np.float32),
        parts=zeros(4 * len(starts), np.float32),
        state=record("filled", "floor", "hint"),
        floor=np.zeros(RING, np.float32),
        hint=np.zeros(RING, np.float32),
        centre_ping=np.zeros(RING, np.int64),
        last_ping=np.zeros(RING, np.int64),
    )


def clear(grid: Grid) -> None:
    for array in (grid.sums, grid.known, grid.state):
        array.fill(0)


@step
def _mend(ping: Array, mended: Array, max_hole: int) -> bool:
    """Copy the size of each float sample, filling short holes. False if the ping is of no use."""
    bad = 0
    for i in range(len(ping)):
        mended[i] = abs(ping[i])
        bad += not abs(ping[i]) <= np.float32(MAX_AMPLITUDE)
    if bad == 0 or 2 * bad > len(ping):
        return bad == 0
    hole, last = 0, np.float32(0)
    for i in range(len(ping)):
        if mended[i] <= np.float32(MAX_AMPLITUDE):
            hole, last = 0, mended[i]
        else:
            hole, mended[i] = hole + 1, last
            if hole > max_hole:
                return False
    return True


@step
def _add(sums: Array, ping: Array, share: float) -> None:
    weight, whole = np.float32(share), len(ping) // N * N
    for i in range(0, whole, N):
        store(sums, i, load(sums, i, N) + weight * cast(load(ping, i, N), np.float32))
    for i in range(whole, len(ping)):
        sums[i] += weight * np.float32(ping[i])


@step
def _bin(sums: Array, starts: Array, weights: Array, parts: Array, out: Array) -> None:
    taps = weights.shape[1]
    if taps == 4:
        for c in range(len(out)):
            store(parts, 4 * c, load(sums, starts[c], 4) * load(weights, 4 * c, 4))
    else:
        for c in range(len(out)):
            total = load(sums, starts[c], 4) * load(weights, taps * c, 4)
            for k in range(4, taps, 4):
                total = total + load(sums, starts[c] + k, 4) * load(weights, taps * c + k, 4)
            store(parts, 4 * c, total)
    for c in range(0, len(out), N // 2):
        store(out, c, add_pairs(add_pairs(load(parts, 4 * c, TWICE))))


@step
def _finish_row(grid: Grid, rows: Rows, row: int, ping: int) -> None:
    r, total, count = row & MASK, 0.0, 0
    for side in range(2):
        good = grid.known[side] > 0.3
        rows.status[side, r] = SEARCHED if good else LOST_PINGS if grid.present[side] else SIDE_MISSING
        if good:
            level = rows.level[side, r]
            _bin(grid.sums[side], grid.starts, grid.weights, grid.parts, level)
            part = np.float32(0)
            for c in range(0, rows.columns, 8):
                part += level[c]
            total, count = total + part / grid.known[side], count + (rows.columns + 7) // 8
    floor, target = grid.state[0].floor, NOISE_FLOOR * total / max(count, 1)
    if target > 0.0:
        floor = min(max(target, 0.98 * floor), 1.1 * floor) if floor > 0.0 else target
    for side in range(2):
        level, sums = rows.level[side, r], grid.sums[side]
        if rows.status[side, r] == SEARCHED:
            scale, offset = np.float32(1.0 / grid.known[side]), np.float32(floor)
            for c in range(0, len(level), N):
                store(level, c, sqrt(load(level, c, N) * scale + offset))
        else:
            wipe(level)
        wipe(sums)
        grid.known[side] = 0.0
    grid.state[0].filled, grid.state[0].floor = 0.0, floor
    grid.floor[r], grid.hint[r], grid.last_ping[r] = floor, grid.state[0].hint, ping


@loops
def resample(
    grid: Grid, rows: Rows, port: Array, starboard: Array, pings: Array, first_ping: int, start: int
) -> tuple[int, int]:
    """Take in pings until `CHUNK` rows follow row `start`; gives the count of pings taken and the next row.

    `pings` holds each one's step along track and logged altitude, in metres.
    """
    row = start
    for p in range(pings.shape[1]):
        left = pings[0, p] / CELL_M
        if row + left + 1 > start + CHUNK:
            return p, row
        grid.state[0].hint = pings[1, p] / CELL_M if 0.0 < pings[1, p] < 1e4 else math.nan
        while left > 1e-9:
            share = min(left, 1.0 - grid.state[0].filled)
            for side in range(2):
                ping = starboard[p] if side else port[p]
                if not grid.present[side]:
                    continue
                if ping.itemsize < 4:
                    _add(grid.sums[side], ping, share)
                elif _mend(ping, grid.mended, grid.max_hole):
                    _add(grid.sums[side], grid.mended, share)
                else:
                    continue
                grid.known[side] += share
            if grid.state[0].filled <= 0.5:
                grid.centre_ping[row & MASK] = first_ping + p
            grid.state[0].filled += share
            left -= share
            if grid.state[0].filled > 1.0 - 1e-9:
                _finish_row(grid, rows, row, first_ping + p)
                row += 1
    return pings.shape[1], row


@loops
def pad(grid: Grid, rows: Rows, last_ping: int, start: int, stop: int) -> None:
    """Finish the row being filled, and add blank rows up to `stop`."""
    for row in range(start, stop):
        if grid.state[0].filled == 0.0:
            grid.centre_ping[row & MASK] = last_ping
        _finish_row(grid, rows, row, last_ping)
