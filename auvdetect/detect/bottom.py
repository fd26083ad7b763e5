"""The first return, tracked from the echoes; and rows too dark to be seabed.

Each column is scored as a step up into echoes that stay strong, so thin stripes and things in the water column score
nothing. A fixed-lag Viterbi search joins the steps into a line. Logged altitude only tips the balance.
"""

import math
from typing import NamedTuple

import numpy as np

from auvdetect.detect.grid import Grid
from auvdetect.detect.lanes import float_bits
from auvdetect.detect.rows import LOST_BOTTOM, LOST_PINGS, MASK, SEARCHED, Array, Rows, width_of
from auvdetect.jit import loops, step
from auvdetect.recipe import BOTTOM_LAG_ROWS

# Scores count steps of the amplitude's natural log in these units.
UNIT = 370
LASTING = 7
MARGIN = 16
DRIFT_COST = UNIT // 4
JUMP_COST = 6 * UNIT
HINT_BONUS = UNIT // 8
MIN_STEP = 0.4 * UNIT
NEAREST = 5
HISTORY = 8
# A row is lost below this share of the recent amplitude on both sides, or below its square on one.
DARK = 0.55

STEP, ALTITUDE, PORT_LEVEL, STARBOARD_LEVEL = range(4)


class Bottom(NamedTuple):
    slant: bool
    nearest: int  # the first column that holds samples
    logs: Array
    lasting: Array
    scores: Array  # by recent row and column
    totals: Array  # by recent row and column, from 1: the best path that ends there, less the best of all
    best: Array  # by recent row
    state: Array  # STEP, ALTITUDE, PORT_LEVEL, STARBOARD_LEVEL
    lit: Array  # by side and recent row
    edge: Array  # by recent row: the first column of seabed


def allocate(columns: int, slant: bool, nearest: int) -> Bottom:
    width = width_of(columns)
    return Bottom(
        slant=slant,
        nearest=nearest,
        logs=np.zeros(width + 3 * MARGIN, np.int32),
        lasting=np.zeros(width + 2 * MARGIN, np.int32),
        scores=np.zeros((HISTORY, width), np.int32),
        totals=np.zeros((HISTORY, width + 2), np.int32),
        best=np.zeros(HISTORY, np.int64),
        state=np.zeros(4),
        lit=np.zeros((2, HISTORY), np.bool_),
        edge=np.zeros(HISTORY, np.int64),
    )


def clear(bottom: Bottom) -> None:
    for array in (bottom.scores, bottom.totals, bottom.best, bottom.state, bottom.edge):
        array.fill(0)
    bottom.lit.fill(True)
    bottom.state[[STEP, ALTITUDE]] = math.nan


@step
def _score_steps(bottom: Bottom, one: Array, other: Array, columns: int, scores: Array) -> None:
    logs, lasting = bottom.logs, bottom.lasting
    inner = logs[MARGIN:]
    for c in range(len(one)):
        # The exponent and a parabola through the mantissa give 256 steps an octave, whatever the gain.
        bits = float_bits(one[c] * other[c]) >> 15
        inner[c] = bits + (((bits & 255) * (256 - (bits & 255)) * 88) >> 16)
    logs[:MARGIN] = inner[0]
    inner[len(one) :] = inner[len(one) - 1]
    for c in range(len(lasting)):
        low = logs[c]
        for k in range(1, LASTING):
            low = min(low, logs[c + k])
        lasting[c] = low
    base, total = lasting[MARGIN], 0
    for c in range(len(scores)):
        inner[c] = total
        total += lasting[c + MARGIN] - base
    for c in range(len(scores)):
        before = after = 0
        for k in range(8):
            before += lasting[c + MARGIN - 8 + k]
        for k in range(4):
            after += lasting[c + MARGIN + k]
        sharp = lasting[c + MARGIN] - lasting[c + MARGIN - 2]
        # The far end of a shadow is a step too, but what lies nearer is not dark.
        water = np.float32(inner[c]) / np.float32(max(np.int32(c), np.int32(1)))
        above_water = np.int32(np.float32(np.int32(after - 4 * base)) * np.float32(0.5) - np.float32(2) * water)
        scores[c] = min(np.int32(2 * after - before + 8 * sharp) >> 4, above_water)
    scores[: bottom.nearest + NEAREST] = 0
    scores[max(columns - 12, 0) :] = 0


@step
def _extend_paths(before: Array, scores: Array, hint: float, totals: Array) -> int:
    low, high = (np.int32(0.85 * hint), np.int32(1.3 * hint)) if hint > 0.0 else (np.int32(0), np.int32(0))
    out, top = totals[1:], np.int32(-JUMP_COST * 8)
    for c in range(len(scores)):
        moved = np.int32(max(before[c], before[c + 2]) - DRIFT_COST)
        bonus = HINT_BONUS if low <= np.int32(c) < high else 0
        out[c] = max(max(before[c + 1], moved), np.int32(-JUMP_COST)) + scores[c] + bonus
        top = max(top, out[c])
    best = np.int32(len(scores))
    for c in range(len(scores)):
        out[c] -= top
        best = min(best, np.int32(c) if out[c] == 0 else np.int32(len(scores)))
    totals[0] = totals[len(scores) + 1] = -JUMP_COST * 8
    return best


@step
def _trace_back(bottom: Bottom, newest: int) -> tuple[int, int]:
    """Where the best path was `BOTTOM_LAG_ROWS` rows ago, and the sum of its steps since."""
    c = bottom.best[newest % HISTORY]
    steps = bottom.scores[newest % HISTORY, c]
    for row in range(newest - 1, newest - BOTTOM_LAG_ROWS - 1, -1):
        totals = bottom.totals[row % HISTORY]
        value, origin = totals[c + 1], c
        for beside in (c - 1, c + 1):
            if 0 <= beside < bottom.scores.shape[1] and totals[beside + 1] - DRIFT_COST > value:
                value, origin = totals[beside + 1] - DRIFT_COST, beside
        c = origin if value >= -JUMP_COST else bottom.best[row % HISTORY]
        steps += bottom.scores[row % HISTORY, c]
    return c, steps


@step
def _mark_dark(bottom: Bottom, rows: Rows, floor: float, row: int) -> None:
    r, first = row & MASK, min(bottom.edge[row % HISTORY], rows.columns - 1)
    dim = 0
    for side in range(2):
        total, count = 0.0, 0
        for c in range(first, rows.columns, 4):
            total += rows.level[side, r, c]
            count += 1
        mean, usual = total / count, bottom.state[PORT_LEVEL + side]
        lit = mean > DARK * usual and mean * mean > 1.5 * floor
        dim += not lit or mean * mean < DARK * usual * usual
        bottom.lit[side, row % HISTORY] = lit
        if mean > 0.0:
            rate = 0.1 if mean * mean >= DARK * usual * usual else 0.02
            bottom.state[PORT_LEVEL + side] += rate * (min(mean, 2.0 * usual) - usual) if usual > 0.0 else mean
    if dim == 2:
        bottom.lit[:, row % HISTORY] = False


@step
def _settle(bottom: Bottom, grid: Grid, rows: Rows, newest: int, end: int) -> None:
    row = newest - BOTTOM_LAG_ROWS
    r, state = row & MASK, bottom.state
    found, altitude, edge = True, grid.hint[r], 0
    if bottom.slant:
        column, steps = _trace_back(bottom, newest)
        seen = 0
        for later in range(row, min(newest + 1, end)):
            seen += rows.status[0, later & MASK] == SEARCHED or rows.status[1, later & MASK] == SEARCHED
        mean = steps / max(seen, 1)
        state[STEP] = mean if math.isnan(state[STEP]) else 0.75 * state[STEP] + 0.25 * mean
        found = state[STEP] >= MIN_STEP and bottom.scores[row % HISTORY, column] != 0
        if found:
            state[ALTITUDE] = altitude = column
        elif not altitude < rows.columns:
            altitude = state[ALTITUDE]
        edge = NEAREST if math.isnan(altitude) else int(altitude) + 1
    rows.altitude[r], bottom.edge[row % HISTORY] = altitude, max(edge, bottom.nearest)
    _mark_dark(bottom, rows, grid.floor[r], row)
    for side in range(2):
        if not found and rows.status[side, r] == SEARCHED:
            rows.status[side, r] = LOST_BOTTOM


@loops
def track(bottom: Bottom, grid: Grid, rows: Rows, start: int, stop: int, end: int) -> None:
    """Set `altitude`, `first` and `status` behind the new rows. Rows from `end` on are padding."""
    for newest in range(start, stop):
        r, scores = newest & MASK, bottom.scores[newest % HISTORY]
        if bottom.slant:
            port, starboard = rows.status[0, r] == SEARCHED, rows.status[1, r] == SEARCHED
            if port or starboard:
                one, other = rows.level[0 if port else 1, r], rows.level[1 if starboard else 0, r]
                _score_steps(bottom, one, other, rows.columns, scores)
            else:
                scores[:] = 0
            before, totals = bottom.totals[(newest - 1) % HISTORY], bottom.totals[newest % HISTORY]
            bottom.best[newest % HISTORY] = _extend_paths(before, scores, grid.hint[r], totals)
        settled = newest - BOTTOM_LAG_ROWS
        if 0 <= settled < end:
            _settle(bottom, grid, rows, newest, end)
        else:
            bottom.lit[:, settled % HISTORY] = True
        # The rows beside a dark one are part dark.
        row = settled - 1
        for side in range(2):
            lit, r = bottom.lit[side], row & MASK
            usable = rows.status[side, r] in (SEARCHED, LOST_BOTTOM)
            if usable and not (lit[(row - 1) % HISTORY] and lit[row % HISTORY] and lit[settled % HISTORY]):
                rows.status[side, r], usable = LOST_PINGS, False
            rows.first[side, r] = min(bottom.edge[row % HISTORY], rows.columns) if usable else rows.columns
