"""Seabed on which an object would not have been seen: large shadows and dense clutter.

Gain and foreground both adapt to their surroundings, so without this they would pass over a wreck in silence.
"""

import math

import numpy as np

from auvdetect.detect.image.rows import (
    CLUTTERED,
    CROWDED,
    DARK,
    DENSE_CLUTTER,
    FOREGROUND_LAG,
    GROUP,
    GROUP_MASK,
    LARGE_SHADOW,
    MASK,
    SEARCHED,
    SLAB,
    SLAB_MASK,
    TILE,
    UNEVEN,
    Rows,
    width_of,
    wipe,
)
from auvdetect.jit import Struct, inline, loops, step
from auvdetect.jit.simd import load, total_of
from auvdetect.model.recipe import CONTRAST_STEPS
from auvdetect.records import Array

# Shadow is below this share of the amplitude that the seabed had before it, or has on both sides of it.
SHADOW_SHARE = 0.33
# An echo this close to the noise floor is none.
FAINT = 2.0
# With this much fine or coarse clutter, even a black shadow behind a saturated highlight is barely a peak.
FINE_LIMIT = 0.5 * CONTRAST_STEPS
COARSE_LIMIT = 0.3 * CONTRAST_STEPS
# Less coarse clutter hides the seabed too if it joins a structure: something that darkens or clutters a tile for this
# many groups of rows nearby. That takes in the whole of a wreck, and leaves a lone object alone.
UNEVEN_LIMIT = 0.15 * CONTRAST_STEPS
STRUCTURE_GROUPS = 6
STRUCTURE_REACH_GROUPS = 9
# A shadow is large if it is 2 m along track, or 1 m along and this many tiles across.
LONG_SHADOW_TILES = 9
# Seabed between hidden tiles this close counts as hidden: it is as likely a wreck's deck.
GAP_TILES = 4


class Hidden(Struct):
    usual: Array  # by side and tile: the amplitude of the seabed so far
    level: Array  # by tile: the amplitude in the group of rows at hand
    beyond: Array  # by tile: the greatest such amplitude farther out
    counts: Array  # by tile: groups that are dark, uneven, and part of a structure


def allocate(columns: int) -> Hidden:
    tiles = width_of(columns) // TILE
    return Hidden(np.zeros((2, tiles)), np.zeros(tiles), np.zeros(tiles), np.zeros((3, tiles + 1), np.int64))


def clear(hidden: Hidden) -> None:
    hidden.usual.fill(0)


@inline
def _mark_group(hidden: Hidden, rows: Rows, side: int, row: int, floor: float) -> None:
    """Set the DARK, CLUTTERED and UNEVEN bits of each tile, for the group of rows that starts at `row`."""
    group, first = (row // GROUP) & GROUP_MASK, max(rows.first[side, row & MASK], rows.first[side, (row + 2) & MASK])
    out, usual, level = rows.hidden[side, group], hidden.usual[side], hidden.level
    one, other = rows.level[side, row & MASK], rows.level[side, (row + 2) & MASK]
    fine, coarse = rows.clutter[side, group, 1, TILE // 2 :], rows.clutter[side, group, 2, TILE // 2 :]
    wipe(out)
    near, far, brightest = (first + TILE - 1) // TILE, (rows.columns + TILE - 1) // TILE, 0.0
    for tile in range(far - 1, near - 1, -1):
        total = total_of(load(one, tile * TILE, TILE) + load(other, tile * TILE, TILE))
        level[tile], hidden.beyond[tile] = (total / (2 * TILE)) ** 2, brightest
        brightest = max(brightest, level[tile])
    wipe(usual[:near])
    # A display curve makes shadows look shallower than they are.
    root = 1.0 / rows.compression[side, row & MASK]
    shadow_share, around_share, brightest = SHADOW_SHARE**root, 0.6**root, 0.0
    # The limits are of true contrast, which `curve` may have stretched. Where it has flattened the contrast of rough
    # seabed, objects stand out better than they did, but not in proportion.
    stretch = rows.exponent[side, row & MASK] * root
    stretch = max(stretch, math.sqrt(stretch))
    for tile in range(near, far):
        # A bright echo farther out, such as the sea surface, must not make the seabed before it look dark.
        around = around_share * min(brightest, hidden.beyond[tile])
        dark = level[tile] < max(shadow_share * max(usual[tile], around), FAINT * floor)
        cluttered = fine[tile * TILE] > stretch * FINE_LIMIT or coarse[tile * TILE] > stretch * COARSE_LIMIT
        out[tile] = DARK * dark + CLUTTERED * cluttered + UNEVEN * (coarse[tile * TILE] > stretch * UNEVEN_LIMIT)
        if usual[tile] > 0.0:
            # The usual amplitude follows a shadow only slowly, so that a long one stays dark.
            rate = 0.004 if dark else 0.08
            usual[tile] += rate * (min(level[tile], 1.5 * usual[tile]) - usual[tile])
        else:
            usual[tile] = level[tile]
        brightest = max(brightest, level[tile])


@loops
def mark(hidden: Hidden, rows: Rows, floors: Array, start: int, stop: int) -> None:
    """Set `hidden` behind the new rows."""
    for row in range(max(start - FOREGROUND_LAG, 0), stop - FOREGROUND_LAG):
        if row % GROUP == 0:
            for side in range(2):
                _mark_group(hidden, rows, side, row, floors[row & MASK])


@step
def _fill(out: Array, start: int, stop: int, reason: int) -> None:
    """A slice assignment takes far longer to compile."""
    for tile in range(start, stop):
        out[tile] = reason


@step
def _reasons(counts: Array, marks: Array, start: int, stop: int, out: Array) -> None:
    """Fill `out`, by tile, with DENSE_CLUTTER or LARGE_SHADOW where the rows from `start` to `stop` are hidden.

    `marks` is one side of `Rows.hidden`.
    """
    dark, uneven, structure = counts[0], counts[1], counts[2]
    for kind in range(len(counts)):
        wipe(counts[kind])
    first, beyond = start // GROUP, (stop + GROUP - 1) // GROUP
    for group in range(max(first - STRUCTURE_REACH_GROUPS, 0), beyond + STRUCTURE_REACH_GROUPS):
        bits = marks[group & GROUP_MASK]
        for tile in range(len(out)):
            structure[tile] += bits[tile] & (DARK | CLUTTERED) > 0
        if first <= group < beyond:
            for tile in range(len(out)):
                dark[tile] += bits[tile] & DARK > 0
                uneven[tile] += bits[tile] & UNEVEN > 0
                if bits[tile] & (CLUTTERED | CROWDED):
                    out[tile] = DENSE_CLUTTER
    # A run of uneven tiles is hidden if any of them belongs to a structure.
    run, joined = 0, False
    for tile in range(len(out) + 1):
        if uneven[tile]:
            run += 1
            joined = joined or structure[tile] >= STRUCTURE_GROUPS
        else:
            if joined:
                _fill(out, tile - run, tile, DENSE_CLUTTER)
            run, joined = 0, False
    # Dark tiles are hidden if they are long either across or along track.
    for tile in range(len(out) + 1):
        if dark[tile] < 2:
            if run >= LONG_SHADOW_TILES:
                _fill(out, tile - run, tile, LARGE_SHADOW)
            run = 0
            continue
        run += 1
        if dark[tile] >= min(4, (stop - start) // GROUP):
            out[tile] = LARGE_SHADOW
    # Short gaps between hidden tiles are hidden too.
    last = -1
    for tile in range(len(out)):
        if out[tile] != SEARCHED:
            if last >= 0 and tile - last - 1 <= GAP_TILES:
                _fill(out, last + 1, tile, np.int64(out[last]))
            last = tile


@step
def next_run(hidden: Hidden, rows: Rows, side: int, start: int, stop: int, out: Array) -> tuple[int, int, float, bool]:
    """The rows of one side, from `start`, that share a status: where they end, the status and the greatest altitude.

    The last value says whether `out` has a reason for each tile; if not, all of them were searched.
    """
    statuses, altitudes, marks, blind = rows.status[side], rows.altitude, rows.hidden[side], rows.blind[side]
    status, end, altitude, bits = statuses[start & MASK], start, 0.0, 0
    while end < stop and statuses[end & MASK] == status:
        if altitudes[end & MASK] > altitude:
            altitude = altitudes[end & MASK]
        end += 1
    for group in range(start // GROUP, (end + GROUP - 1) // GROUP):
        for tile in range(len(out)):
            bits |= marks[group & GROUP_MASK, tile]
    wipe(out)
    if bits:
        _reasons(hidden.counts, marks, start, end, out)
    for slab in range(start // SLAB, (end + SLAB - 1) // SLAB):
        for tile in range(len(out)):
            verdict = blind[slab & SLAB_MASK, tile]
            out[tile] = out[tile] or verdict
            bits |= verdict
    return end, status, altitude, bits != 0
