"""Measurements of one slab of rows, from which `blind` judges whether its echoes come from the seabed."""

import math
from typing import Any

import numpy as np

from auvdetect.detect.image.grid import Grid
from auvdetect.detect.image.rows import (
    CONTRAST_LAG,
    MASK,
    PAD,
    SLAB,
    TILE,
    Rows,
    assert_held,
    record,
    width_of,
    window,
    wipe,
    within,
    zeros,
)
from auvdetect.detect.image.samples import Samples
from auvdetect.jit import Struct, inline, step
from auvdetect.jit.simd import (
    N,
    between,
    cast,
    columns_from,
    float_bits,
    greater,
    largest,
    lesser,
    load,
    store,
    total_of,
)
from auvdetect.records import Array

# Contrast is clipped to this many steps, so that a slab's sum of products fits 16 bits.
CLIP = 45
# Texture is the mean contrast of this many columns, which averages the speckle down, less the same a tile nearer,
# which takes out changes of gain from ping to ping.
TEXTURE_COLUMNS = 4
# Nearer the seabed than this share of the altitude, side lobes already hear it.
NOISE_AT = 0.7
# Levels change slowly, and are taken from one row in this many.
LEVEL_EVERY = 2
_KEPT_MASK = 2 * SLAB - 1
# A cell is at its row's ceiling if its level is within 0.1%: this many steps of a float's bits.
_TIE_BITS = 8000
assert SLAB * CLIP**2 < 2**15
assert_held(CONTRAST_LAG + 2 * SLAB)

_APART, _ADJACENT, _POWER, _VARIANCE, _CROSS, _TIES = range(6)
TILE_FIELDS = (
    "amplitude",  # the mean
    "apart",  # product of the texture with that of the last row that shares no ping
    "adjacent",  # product with that of the row before, less what their shared ping explains
    "power",  # of the texture
    "variance",  # of the contrast, for one cell
    "cross",  # product of the texture with the other side's
    "ties",  # cells at the ceiling, for one row
)
SLAB_FIELDS = (
    "rows",  # that hold seabed
    "overlap",  # the mean of `Rows.overlap`
    "pings",  # that made them
    "near",  # the first tile that is seabed in all of them
    "far",  # the tile after the last whole one
    "ceiling",  # the mean of each row's greatest amplitude
    "water",  # the amplitude of the quietest part of the water column; 0 if there is none
    "first",  # the first column of seabed in the middle row
    "before",  # the amplitude just before the first return
    "noise",  # the amplitude of the water column at NOISE_AT of the altitude, without the grid's floor
    "noise_slope",  # the power of range by which it grows there
    "knee",  # how much faster the log amplitude rises at the first return than before it
    "edge",  # the same, than both before and after it
    "stuck",  # rows made of repeated pings
    "spread",  # the speckle's deviation over its mean
    "skew",  # of the speckle
)
Record = Any  # inside a kernel


class Signal(Struct):
    texture: Array  # (2, 2 * SLAB recent rows, width) int16, in steps of contrast
    sums: Array  # (6, width) int16, down each column of a slab: _APART to _TIES
    levels: Array  # (width,) float32: the sum of levels down each column
    tiles: Array  # by side and tile: TILE_FIELDS
    slabs: Array  # by side: SLAB_FIELDS


def allocate(columns: int) -> Signal:
    width = width_of(columns)
    return Signal(
        texture=zeros((2, _KEPT_MASK + 1, width), np.int16),
        sums=zeros((6, width), np.int16),
        levels=zeros(width, np.float32),
        tiles=np.tile(record(*TILE_FIELDS), (2, width // TILE)),
        slabs=np.repeat(record(*SLAB_FIELDS), 2),
    )


def clear(signal: Signal) -> None:
    signal.texture.fill(0)


@inline
def _clipped(values: Any) -> Any:
    return lesser(greater(values, -CLIP), CLIP)


@inline
def _add(sums: Array, c: int, values: Any) -> None:
    store(sums, c, load(sums, c, N) + values)


@step
def lay_texture(signal: Signal, rows: Rows, side: int, start: int) -> None:
    """For the slab that begins at row `start`. Both sides must have it before either is measured."""
    for row in range(start, start + SLAB):
        line, texture = rows.contrast[side, row & MASK, PAD:], signal.texture[side, row & _KEPT_MASK]
        for c in range(0, len(texture), N):
            total = columns_from(0) * 0 + 2
            for k in range(TEXTURE_COLUMNS):
                total = total + cast(load(line, c + k, N), np.int16) - cast(load(line, c + k - TILE, N), np.int16)
            store(texture, c, _clipped(total >> 2))


@step
def _add_products(sums: Array, contrast: Array, own: Array, adjacent: Array, apart: Array, other: Array) -> None:
    """Add one row to `sums`. `own` is its texture; the others are those of two earlier rows and the other side."""
    for c in range(0, len(own), N):
        cell, texture = _clipped(cast(load(contrast, PAD + c, N), np.int16)), load(own, c, N)
        _add(sums[_APART], c, texture * load(apart, c, N))
        _add(sums[_ADJACENT], c, texture * load(adjacent, c, N))
        _add(sums[_POWER], c, texture * texture)
        _add(sums[_VARIANCE], c, cell * cell)
        _add(sums[_CROSS], c, texture * load(other, c, N))


@step
def _add_level(levels: Array, ties: Array, level: Array, first: int, far: int) -> np.float32:
    """Add one row to `levels`, and count its cells at the ceiling in `ties`. Gives the row's greatest level."""
    tops = float_bits(load(level, 0, N)) * 0
    for c in range(0, len(level), N):
        _add(levels, c, load(level, c, N))
        tops = greater(tops, within(float_bits(load(level, c, N)), c, first, far))
    top = largest(tops)
    for c in range(0, len(level), N):
        _add(ties, c, between(columns_from(0) * 0 + 1, float_bits(load(level, c, N)), top - _TIE_BITS, top + 1))
    return np.int32(top).view(np.float32)


@step
def measure(signal: Signal, samples: Samples, rows: Rows, grid: Grid, side: int, start: int) -> None:
    """Fill `slabs[side]` and `tiles[side]` for the slab that begins at row `start`."""
    last_pings, floors = grid.last_ping, grid.floor
    slab, sums, levels = signal.slabs[side], signal.sums, signal.levels
    wipe(levels)
    for k in range(len(sums)):
        wipe(sums[k])
    count = pings = stuck = measured = 0
    ceiling = overlap = spread = skew = earlier = before = after = later = 0.0
    lowest, highest, far = rows.columns, 0, rows.columns
    for row in range(start, start + SLAB):
        r, texture = row & MASK, signal.texture[side]
        first, level, raw = rows.first[side, r], rows.level[side, r], samples.rows[side, r]
        if first >= rows.columns:
            continue
        # Rows that share a ping share its noise too.
        lag = 2
        while lag < min(SLAB, row) and last_pings[(row - lag) & MASK] == last_pings[(row - 1) & MASK]:
            lag += 1
        own, other = texture[row & _KEPT_MASK], signal.texture[1 - side, row & _KEPT_MASK]
        adjacent, apart = texture[(row - 1) & _KEPT_MASK], texture[(row - lag) & _KEPT_MASK]
        _add_products(sums, rows.contrast[side, r], own, adjacent, apart, other)
        if count % LEVEL_EVERY == 0:
            ceiling += _add_level(levels, sums[_TIES], level, first, rows.far[r]) ** 2
        earlier, before = earlier + window(level, first - 10), before + window(level, first - 6)
        after, later = after + window(level, first), later + window(level, first + 6)
        lowest, highest, far = min(lowest, first), max(highest, first), min(far, rows.far[r])
        count += 1
        stuck += rows.stuck[side, r]
        overlap += rows.overlap[r]
        pings += row == 0 or last_pings[r] != last_pings[(row - 1) & MASK]
        if raw.spread > 0:
            measured, spread, skew = measured + 1, spread + raw.spread, skew + raw.skew
    slab.rows, slab.pings, slab.stuck = count, max(pings, 1), stuck
    if not count:
        return
    levelled = (count + LEVEL_EVERY - 1) // LEVEL_EVERY
    slab.near, slab.far = (highest + TILE - 1) // TILE, far // TILE
    slab.ceiling = ceiling / levelled
    slab.spread, slab.skew, slab.overlap = spread / measured, skew / measured, overlap / count
    slab.first = min(rows.first[side, (start + SLAB // 2) & MASK], highest)
    # Levels are square roots of amplitudes. The first two windows lie 4 columns apart, and the others 6.
    slab.before = (before / (4 * count)) ** 2
    slab.knee = 2 * (math.log(after / before) - max(1.5 * math.log(before / earlier), 0))
    slab.edge = min(slab.knee, 2 * (math.log(after / before) - 1.5 * math.log(later / after)))
    floor = floors[(start + SLAB // 2) & MASK]
    slab.noise = max((window(levels, int(NOISE_AT * lowest) - 2) / (4 * levelled)) ** 2 - floor, 0.05 * floor)
    halfway = max((window(levels, int(NOISE_AT * lowest / 2) - 2) / (4 * levelled)) ** 2 - floor, 0.05 * floor)
    slab.noise_slope = math.log2(slab.noise / halfway)
    water = math.inf
    for c in range(lowest - 6, 0, -2):
        water = min(water, window(levels, c))
    slab.water = (water / (4 * levelled)) ** 2 if water < math.inf else 0.0
    for index in range(len(levels) // TILE):
        tile, c, cells = signal.tiles[side, index], index * TILE, count * TILE
        tile.amplitude = (total_of(load(levels, c, TILE)) / (levelled * TILE)) ** 2
        tile.power = _total(sums[_POWER], c)
        tile.apart = _total(sums[_APART], c)
        tile.cross = _total(sums[_CROSS], c)
        tile.adjacent = _total(sums[_ADJACENT], c) - slab.overlap * tile.power
        tile.variance = _total(sums[_VARIANCE], c) / cells
        tile.ties = _total(sums[_TIES], c) / levelled
    _expand(slab, signal.tiles[side], np.float64(rows.compression[side, (start + SLAB // 2) & MASK]))


@step
def _expand(slab: Record, tiles: Array, power: float) -> None:
    """Turn the levels that were measured through a display curve into amplitudes, with the same ceiling."""
    if power == 1.0:
        return
    top = slab.ceiling
    for index in range(len(tiles)):
        tiles[index].amplitude = top * (tiles[index].amplitude / top) ** power
    slab.water = top * (slab.water / top) ** power
    slab.before = top * (slab.before / top) ** power
    slab.noise = top * (slab.noise / top) ** power
    slab.noise_slope *= power
    slab.knee *= power
    slab.edge *= power


@inline
def _total(sums: Array, c: int) -> float:
    return total_of(cast(load(sums, c, TILE), np.float32))
