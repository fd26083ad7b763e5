"""Seabed on which an object would not have been seen: large shadows and dense clutter.

Gain and foreground both adapt to their surroundings, so without this they would pass over a wreck in silence.
"""

from typing import NamedTuple

import numpy as np

from auvdetect.detect.rows import (
    DENSE_CLUTTER,
    FOREGROUND_LAG,
    GROUP,
    GROUP_MASK,
    LARGE_SHADOW,
    MASK,
    SEARCHED,
    TILE,
    Array,
    Rows,
    width_of,
)
from auvdetect.jit import loops, step
from auvdetect.recipe import CONTRAST_STEPS

# Shadow is below this share of the amplitude that the seabed had before it, or has on both sides of it.
SHADOW_SHARE = 0.33
# An echo this close to the noise floor is none.
FAINT = 2.0
# With this mean deviation, even a black shadow behind a saturated highlight is barely a peak.
CLUTTER_LIMIT = 0.42 * CONTRAST_STEPS
# A shadow is large if it is 2 m along track, or 1 m along and this many tiles across.
LONG_SHADOW_TILES = 9
# Seabed between hidden tiles this close counts as hidden: it is as likely a wreck's deck.
GAP_TILES = 4


class Hidden(NamedTuple):
    usual: Array  # by side and tile: the level of the seabed so far
    level: Array
    beyond: Array
    dark: Array


def allocate(columns: int) -> Hidden:
    tiles = width_of(columns) // TILE
    return Hidden(np.zeros((2, tiles)), np.zeros(tiles), np.zeros(tiles), np.zeros(tiles + 1, np.int64))


def clear(hidden: Hidden) -> None:
    hidden.usual.fill(0)


@step
def _mark_group(hidden: Hidden, rows: Rows, side: int, row: int, floor: float) -> None:
    group, first = (row // GROUP) & GROUP_MASK, max(rows.first[side, row & MASK], rows.first[side, (row + 2) & MASK])
    out, usual, level = rows.hidden[side, group], hidden.usual[side], hidden.level
    one, other = rows.level[side, row & MASK], rows.level[side, (row + 2) & MASK]
    out[:] = SEARCHED
    near, far, brightest = (first + TILE - 1) // TILE, (rows.columns + TILE - 1) // TILE, 0.0
    for tile in range(far - 1, near - 1, -1):
        a, b, total = one[tile * TILE :], other[tile * TILE :], np.float32(0)
        for c in range(TILE):
            total += a[c] + b[c]
        level[tile], hidden.beyond[tile] = (total / (2 * TILE)) ** 2, brightest
        brightest = max(brightest, level[tile])
    usual[:near] = 0
    brightest = 0.0
    for tile in range(near, far):
        # A bright echo farther out, such as the sea surface, must not make the seabed before it look dark.
        around = 0.6 * min(brightest, hidden.beyond[tile])
        dark = level[tile] < max(SHADOW_SHARE * max(usual[tile], around), FAINT * floor)
        if dark:
            out[tile] = LARGE_SHADOW
        elif rows.clutter[side, group, 1, tile * TILE + TILE // 2] > CLUTTER_LIMIT:
            out[tile] = DENSE_CLUTTER
        change = min(level[tile], 1.5 * usual[tile]) - usual[tile] if usual[tile] > 0.0 else 0.0
        usual[tile] = usual[tile] + (0.004 if dark else 0.08) * change if usual[tile] > 0.0 else level[tile]
        brightest = max(brightest, level[tile])


@loops
def mark(hidden: Hidden, rows: Rows, floors: Array, start: int, stop: int) -> None:
    """Set `hidden` behind the new rows."""
    for row in range(max(start - FOREGROUND_LAG, 0), stop - FOREGROUND_LAG):
        if row % GROUP == 0:
            for side in range(2):
                _mark_group(hidden, rows, side, row, floors[row & MASK])


@step
def _reasons(hidden: Hidden, marks: Array, start: int, stop: int, out: Array) -> None:
    dark = hidden.dark
    out[:] = SEARCHED
    dark[:] = 0
    for group in range(start // GROUP, (stop + GROUP - 1) // GROUP):
        for tile in range(len(out)):
            dark[tile] += marks[group & GROUP_MASK, tile] == LARGE_SHADOW
            if marks[group & GROUP_MASK, tile] == DENSE_CLUTTER:
                out[tile] = DENSE_CLUTTER
    run = 0
    for tile in range(len(out) + 1):
        if dark[tile] < 2:
            if run >= LONG_SHADOW_TILES:
                out[tile - run : tile] = LARGE_SHADOW
            run = 0
            continue
        run += 1
        if dark[tile] >= min(4, (stop - start) // GROUP):
            out[tile] = LARGE_SHADOW
    last = -1
    for tile in range(len(out)):
        if out[tile] != SEARCHED:
            if last >= 0 and tile - last - 1 <= GAP_TILES:
                out[last + 1 : tile] = out[last]
            last = tile


@loops
def next_run(hidden: Hidden, rows: Rows, side: int, start: int, stop: int, out: Array) -> tuple[int, int, float, int]:
    """The rows from `start` that share a status: where they end, the status, and their greatest altitude in cells.

    The last value counts the tiles of `out` that hold a reason.
    """
    status, end, altitude, count = rows.status[side, start & MASK], start, 0.0, 0
    while end < stop and rows.status[side, end & MASK] == status:
        if rows.altitude[end & MASK] > altitude:
            altitude = rows.altitude[end & MASK]
        end += 1
    _reasons(hidden, rows.hidden[side], start, end, out)
    for tile in range(len(out)):
        count += out[tile] != SEARCHED
    return end, status, altitude, count
