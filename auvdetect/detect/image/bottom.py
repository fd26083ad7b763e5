"""The first return, tracked from the echoes; and rows too dark to be seabed.

Each column is scored as a step up into echoes that stay strong, so thin stripes and things in the water column score
nothing. A fixed-lag Viterbi search joins the steps into a line. Logged altitude only tips the balance. Where
the steps are too faint, or water follows the best of them, `onset` decides.
"""

import math

import numpy as np

from auvdetect.detect.image import onset
from auvdetect.detect.image.grid import Grid
from auvdetect.detect.image.rows import (
    LOST_BOTTOM,
    LOST_PINGS,
    MASK,
    SEARCHED,
    Rows,
    record,
    width_of,
    window,
    wipe,
    within,
    zeros,
)
from auvdetect.jit import Struct, inline, loops, step
from auvdetect.jit.simd import (
    N,
    between,
    cast,
    columns_from,
    equals,
    float_bits,
    greater,
    largest,
    lesser,
    load,
    lowest_bit,
    nonzero_bits,
    running_sum,
    store,
    total_of,
)
from auvdetect.model.recipe import BOTTOM_LAG_ROWS
from auvdetect.records import Array

# Scores count steps of the amplitude's natural log in these units.
UNIT = 370
# An echo counts with the least level of this many columns from it, so that a thin stripe counts for nothing.
LASTING = 7
MARGIN = N
# A path pays to move by one column or to jump anywhere, and gains a little near the logged altitude.
DRIFT_COST = UNIT // 4
JUMP_COST = 6 * UNIT
HINT_BONUS = UNIT // 8
# A path whose mean step is smaller than this is not taken for the seabed.
MIN_STEP = 0.4 * UNIT
# The seabed is not looked for in this many columns from the first sample.
NEAREST = 5
# The rows of the search that are kept.
HISTORY = 8
# `onset` is asked every so many rows while it is needed.
ASK_EVERY = 2
# Water beyond the path is looked for every so many rows.
CHECK_EVERY = 8
# A row is lost below this share of the recent amplitude on both sides, or below its square on one.
DARK = 0.55


class Bottom(Struct):
    slant: bool
    nearest: int  # the first column that holds samples
    logs: Array  # by column, after MARGIN: the newest row's log amplitude, in UNITs
    lasting: Array  # the least of `logs` over LASTING columns
    scores: Array  # (HISTORY, width) int32: the step up at each column, in UNITs
    totals: Array  # (HISTORY, width + 2) int32, from 1: the best path that ends at a column, less the best of all
    best: Array  # (HISTORY,): the column at which the best path ends
    state: Array  # one record: the recent mean `step` along the path, the last `altitude` that was found, the
    # last answer of `onset`, and the `gate` before which steps are known to be in the water
    profile: Array  # scratch space for `onset`
    profile_sums: Array
    usual: Array  # by side: the recent mean level of the seabed
    lit: Array  # (2, HISTORY) bool: whether the row is bright enough to be seabed
    edge: Array  # (HISTORY,): the first column of seabed


def allocate(columns: int, slant: bool, nearest: int) -> Bottom:
    width = width_of(columns)
    return Bottom(
        slant=slant,
        nearest=nearest,
        logs=zeros(width + 3 * MARGIN, np.int32),
        lasting=zeros(width + 2 * MARGIN, np.int32),
        scores=zeros((HISTORY, width), np.int32),
        totals=np.zeros((HISTORY, width + 2), np.int32),
        best=np.zeros(HISTORY, np.int64),
        state=record("step", "altitude", "onset", "gate"),
        profile=zeros(width, np.float32),
        profile_sums=np.zeros(width + 1),
        usual=np.zeros(2),
        lit=np.zeros((2, HISTORY), np.bool_),
        edge=np.zeros(HISTORY, np.int64),
    )


def clear(bottom: Bottom) -> None:
    for array in (bottom.scores, bottom.totals, bottom.best, bottom.usual, bottom.edge):
        array.fill(0)
    bottom.lit.fill(True)
    bottom.state[0] = math.nan, math.nan, math.nan, 0.0


@step
def _score_steps(bottom: Bottom, one: Array, other: Array, columns: int, scores: Array) -> None:
    """Fill `scores` with the step up at each column. `one` and `other` are the two sides' levels in a row."""
    logs, lasting = bottom.logs, bottom.lasting
    inner = logs[MARGIN:]
    for c in range(0, len(one), N):
        # The exponent and a parabola through the mantissa give 256 steps an octave, whatever the gain.
        bits = float_bits(load(one, c, N) * load(other, c, N)) >> 15
        store(inner, c, bits + (((bits & 255) * (256 - (bits & 255)) * 88) >> 16))
    blank = load(logs, 0, N) * 0
    store(logs, 0, blank + inner[0])
    store(inner, len(one), blank + inner[len(one) - 1])
    store(inner, len(one) + N, blank + inner[len(one) - 1])
    for c in range(0, len(lasting), N):
        low = load(logs, c, N)
        for k in range(1, LASTING):
            low = lesser(low, load(logs, c + k, N))
        store(lasting, c, low)
    base, total = lasting[MARGIN], blank
    for c in range(0, len(scores), N):
        at = c + MARGIN
        here, before = load(lasting, at, N), load(lasting, at - 1, N)
        for k in range(2, 9):
            before = before + load(lasting, at - k, N)
        after = here + load(lasting, at + 1, N) + load(lasting, at + 2, N) + load(lasting, at + 3, N)
        rise = (2 * after - before + 8 * (here - load(lasting, at - 2, N))) >> 4
        # The far end of a shadow is a step too, but what lies nearer is not dark.
        total = running_sum(here - base, total)
        water = cast(total - (here - base), np.float32) / cast(greater(columns_from(c), 1), np.float32)
        store(scores, c, lesser(rise, cast(cast(after - 4 * base, np.float32) * 0.5 - 2 * water, np.int32)))
    wipe(scores[: max(bottom.nearest + NEAREST, int(bottom.state[0].gate))])
    wipe(scores[max(columns - 12, 0) :])


@step
def _extend_paths(before: Array, scores: Array, hint: float, totals: Array) -> int:
    """One step of the Viterbi search, from the totals `before` to `totals`. Gives the nearest of the best columns."""
    width = len(scores)
    low, high = (int(min(0.85 * hint, width)), int(min(1.3 * hint, width))) if hint > 0.0 else (0, 0)
    tops = load(scores, 0, N) * 0 - 8 * JUMP_COST
    for c in range(0, width, N):
        moved = greater(load(before, c, N), load(before, c + 2, N)) - DRIFT_COST
        total = greater(greater(load(before, c + 1, N), moved), -JUMP_COST) + load(scores, c, N)
        if low < c + N and c < high:
            total = total + between(tops * 0 + HINT_BONUS, columns_from(c), low, high)
        store(totals, c + 1, total)
        tops = greater(tops, total)
    top, best = largest(tops), -1
    for c in range(0, width, N):
        total = load(totals, c + 1, N) - top
        store(totals, c + 1, total)
        if best < 0:
            at_top = nonzero_bits(equals(total, 0))
            best = c + lowest_bit(at_top) if at_top else -1
    totals[0] = totals[width + 1] = -8 * JUMP_COST
    return best


@inline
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


@inline
def _mark_dark(bottom: Bottom, rows: Rows, floor: float, row: int) -> None:
    """Set `lit` for a row, from its mean level beyond the first return, and update the usual level."""
    r, first = row & MASK, min(bottom.edge[row % HISTORY], rows.columns - 1)
    dim = 0
    for side in range(2):
        level, sums = rows.level[side, r], load(rows.level[side, r], 0, N) * 0
        for c in range(0, len(level), N):
            sums = sums + within(load(level, c, N), c, first, rows.columns)
        mean, usual = total_of(sums) / (rows.columns - first), bottom.usual[side]
        lit = mean > DARK * usual and mean * mean > 1.5 * floor
        dim += not lit or mean * mean < DARK * usual * usual
        bottom.lit[side, row % HISTORY] = lit
        if mean > 0.0 and usual > 0.0:
            rate = 0.1 if mean * mean >= DARK * usual * usual else 0.02
            bottom.usual[side] += rate * (min(mean, 2.0 * usual) - usual)
        elif mean > 0.0:
            bottom.usual[side] += mean
    if dim == 2:
        bottom.lit[0, row % HISTORY] = bottom.lit[1, row % HISTORY] = False


@step
def _onsets(bottom: Bottom, grid: Grid, rows: Rows, row: int) -> tuple[int, int]:
    """The nearer and the farther of the sides' first returns. Where only one side has one, it is both."""
    nearer = farther = onset.NONE
    for side in range(2):
        column = onset.find(rows, side, row, bottom.nearest, grid.hint[row & MASK], bottom.profile, bottom.profile_sums)
        if column != onset.NONE and not rows.stuck[side, row & MASK]:
            nearer = column if nearer == onset.NONE else min(nearer, column)
            farther = max(farther, column)
    return nearer, farther


@step
def _extend(bottom: Bottom, grid: Grid, rows: Rows, row: int) -> None:
    """Add a row to the search, from those of its sides that have fresh echoes."""
    r, scores = row & MASK, bottom.scores[row % HISTORY]
    port, starboard = rows.status[0, r] == SEARCHED, rows.status[1, r] == SEARCHED
    if port and starboard and rows.stuck[0, r] != rows.stuck[1, r]:
        port, starboard = rows.stuck[1, r], rows.stuck[0, r]
    if port or starboard:
        one, other = rows.level[0 if port else 1, r], rows.level[1 if starboard else 0, r]
        _score_steps(bottom, one, other, rows.columns, scores)
    else:
        wipe(scores)
    before, totals = bottom.totals[(row - 1) % HISTORY], bottom.totals[row % HISTORY]
    bottom.best[row % HISTORY] = _extend_paths(before, scores, grid.hint[r], totals)


@step
def _has_rival(scores: Array, rows: Rows, r: int, column: int) -> bool:
    """Whether a good step lies beyond `column`, with something about as dark as the water just before it."""
    tops, beyond = load(scores, 0, N) * 0, column + onset.AFTER // 2
    for c in range(0, len(scores), N):
        tops = greater(tops, between(load(scores, c, N), columns_from(c), beyond, len(scores)))
    rival, top = beyond, largest(tops)
    if top < MIN_STEP:
        return False
    while scores[rival] != top:
        rival += 1
    water = gap = seabed = 0.0
    for side in range(2):
        level = rows.level[side, r]
        water, gap = water + window(level, column - 5), gap + window(level, rival - 5)
        seabed += window(level, rival + 1)
    # As `onset` asks: no more than a third of the way up from the water, in logs.
    return gap**3 < water**2 * seabed


@inline
def _check_for_water_beyond(bottom: Bottom, grid: Grid, rows: Rows, newest: int) -> None:
    """Noise near the transducer, or a shoal, is a step too. If water follows it, gate it out and track again."""
    row, state = newest - BOTTOM_LAG_ROWS, bottom.state[0]
    column, scores = _trace_back(bottom, newest)[0], bottom.scores[row % HISTORY]
    if not state.gate and not _has_rival(scores, rows, row & MASK, column):
        return
    nearer, farther = _onsets(bottom, grid, rows, row)
    gate = max(0.7 * nearer, nearer - 3.0 * onset.AFTER) if farther <= 1.25 * nearer else 0.0
    # The sides disagree for a moment beside an object, which is no reason to open a gate that works.
    if column < gate or (state.gate and (gate > 0 or not state.step >= MIN_STEP)):
        state.gate = gate
    if column < gate:
        wipe(bottom.totals[(row - 1) % HISTORY])
        for again in range(row, newest + 1):
            _extend(bottom, grid, rows, again)


@inline
def _settle(bottom: Bottom, grid: Grid, rows: Rows, newest: int, end: int) -> None:
    """Fix the altitude and the first column of seabed `BOTTOM_LAG_ROWS` behind the newest row."""
    row = newest - BOTTOM_LAG_ROWS
    r, state = row & MASK, bottom.state[0]
    found, altitude, edge = True, grid.hint[r], 0
    if bottom.slant:
        if row % CHECK_EVERY == 0:
            _check_for_water_beyond(bottom, grid, rows, newest)
        column, steps = _trace_back(bottom, newest)
        seen = 0
        for later in range(row, min(newest + 1, end)):
            seen += rows.status[0, later & MASK] == SEARCHED or rows.status[1, later & MASK] == SEARCHED
        mean = steps / max(seen, 1)
        state.step = mean if math.isnan(state.step) else 0.75 * state.step + 0.25 * mean
        found = state.step >= MIN_STEP and bottom.scores[row % HISTORY, column] != 0
        if found:
            state.onset = math.nan
        elif seen:
            if row % ASK_EVERY == 0 or math.isnan(state.onset):
                nearer, farther = _onsets(bottom, grid, rows, row)
                # On a slope the nearer is the altitude. One that leaps away from the last is something in the water.
                leaps = nearer < 0.7 * state.altitude and farther >= 0.85 * state.altitude
                state.onset = farther if leaps else nearer
            column = int(state.onset)
            found = column != onset.NONE
        if found:
            state.altitude = altitude = column
        elif not altitude < rows.columns:
            altitude = state.altitude
        edge = NEAREST if math.isnan(altitude) else int(altitude) + 1
    rows.altitude[r] = altitude
    bottom.edge[row % HISTORY] = max(edge, bottom.nearest)
    _mark_dark(bottom, rows, grid.floor[r], row)
    for side in range(2):
        if not found and rows.status[side, r] == SEARCHED:
            rows.status[side, r] = LOST_BOTTOM


@loops
def track(bottom: Bottom, grid: Grid, rows: Rows, start: int, stop: int, end: int) -> None:
    """Set `altitude`, `first` and `status` behind the new rows. Rows from `end` on are padding."""
    for newest in range(start, stop):
        settled = newest - BOTTOM_LAG_ROWS
        if bottom.slant and settled < end:
            _extend(bottom, grid, rows, newest)
        if 0 <= settled < end:
            _settle(bottom, grid, rows, newest, end)
        else:
            bottom.lit[0, settled % HISTORY] = bottom.lit[1, settled % HISTORY] = True
        # The rows beside a dark one are part dark.
        row = settled - 1
        for side in range(2):
            lit, r = bottom.lit[side], row & MASK
            usable = rows.status[side, r] in (SEARCHED, LOST_BOTTOM)
            if usable and not (lit[(row - 1) % HISTORY] and lit[row % HISTORY] and lit[settled % HISTORY]):
                rows.status[side, r], usable = LOST_PINGS, False
            rows.first[side, r] = min(bottom.edge[row % HISTORY], rows.columns) if usable else rows.columns
