"""The signal checks: a side, at a range, counts as searched only where its own echoes show seabed.

A side shows seabed by a first return of its own. A gradual one might be noise under a time-varied gain, so it counts
only with one of two things that noise never has: a level that falls with range, or texture that is alike from ping to
ping. Without a water column, only texture can decide. The verdicts change coverage alone, and never a score.
"""

import math

from auvdetect.detect.image import onset
from auvdetect.detect.image.evidence import RECENT, Evidence, is_textured, mean_of, update
from auvdetect.detect.image.grid import Grid
from auvdetect.detect.image.reach import find_reach
from auvdetect.detect.image.rows import (
    BEYOND_REACH,
    CLIPPED,
    CONSTANT,
    CONTRAST_LAG,
    COPY,
    DECIBELS,
    LOST_BOTTOM,
    MASK,
    NO_TEXTURE,
    NOISE_ONLY,
    NOT_DECIBELS,
    REVERSED,
    SEARCHED,
    SLAB,
    SLAB_MASK,
    STUCK,
    TILE,
    Rows,
    wipe,
)
from auvdetect.detect.image.samples import Samples
from auvdetect.detect.image.signal import Record, Signal, lay_texture, measure
from auvdetect.jit import loops, step
from auvdetect.records import Array

# A slab with fewer rows of seabed is too little to judge, and keeps the verdict of the one before.
LEAST_ROWS = 6
# Noise passes the checks now and then. So a slab is also refused while more than this share of the recent ones failed.
MAX_FAILURE_RATE = 0.55

# A first return is sharp if the log amplitude jumps by this much.
SHARP_EDGE = 0.35
# Nearer than this many tiles, the rise of a time-varied gain is as steep as a first return.
SHARP_FROM_TILE = 2
# A level that falls by this factor with range is not noise.
FALL = 1.3
# The two sides see different seabed. Contrast that correlates this well is one signal.
COPY_CORRELATION = 0.6
# A ping sent far to near ends in the water column: a drop by this factor.
REVERSED_DROP = 2.0

# In squared steps of contrast: under 2% of the echo.
LEAST_VARIANCE = 0.6
# A ceiling that this many cells of a row touch is the recorder's. Seabed this close to it leaves a highlight no room.
CEILING_TIES = 3.0
# A bright strip still shows shadows, and is given up later than a side whose gain is too high for much of its range.
CLIPPED_SHARE, CLIPPED_STRIP_SHARE, MUCH_OF_RANGE = 0.86, 0.97, 0.4
# Speckle in decibels varies little and is skewed to the dark side. In amplitudes it is skewed to the bright side.
# A display's curve can do the same, so there the seabed must also be barely brighter than the water.
DECIBEL_SPREAD, DECIBEL_SKEW, DECIBEL_BOTTOM = 0.22, 0.3, 2.2
LINEAR_SKEW = 0.3

# A side is called blind after this many bad slabs, and sound again after as many good ones.
BLIND_SLABS = 2
# A side is blind if this share of its range is.
BLIND_SHARE = 0.8


@step
def _is_reversed(amplitudes: Array, far: int, start: float) -> bool:
    """Whether the ping ends in a water column, much darker than the amplitude at its `start`.

    The last tile is left out, as it would hold the transmit pulse.
    """
    total = 0.0
    for t in range(far - 2, max(far // 3, 3), -1):
        total += amplitudes[t]
        water = max(total / (far - 1 - t), amplitudes[t])
        if REVERSED_DROP * water < min(amplitudes[t - 2], amplitudes[t - 3], start):
            return True
    return False


@step
def _is_copy(signal: Signal, side: int, near: int, far: int) -> bool:
    """Crosstalk makes the weaker side a copy of the stronger. Of two equal sides, neither can be trusted."""
    cross = own = other = amplitude = other_amplitude = 0.0
    for t in range(near, far):
        tile, twin = signal.tiles[side, t], signal.tiles[1 - side, t]
        cross, own, other = cross + tile.cross, own + tile.power, other + twin.power
        amplitude, other_amplitude = amplitude + tile.amplitude, other_amplitude + twin.amplitude
    return cross > COPY_CORRELATION * math.sqrt(own * other) and amplitude < 1.4 * other_amplitude


@step
def _judge_side(evidence: Evidence, signal: Signal, rows: Rows, side: int, start: int) -> int:
    """SEARCHED, or what is wrong with a whole side of the slab that begins at row `start`."""
    slab, tiles = signal.slabs[side], signal.tiles[side]
    near, far, amplitudes = int(slab.near), int(slab.far), evidence.smooth
    if far - near < 2:
        return SEARCHED  # the little seabed there is lies in the nadir or at the far edge
    variance = ties = peak = fall = 0.0
    for t in range(far):
        amplitudes[t] = tiles[t].amplitude
    for t in range(near, far - 1):
        variance, ties = max(variance, tiles[t].variance), ties + tiles[t].ties
        level = mean_of(amplitudes, t, min(t + 4, far))
        peak, fall = max(peak, level), max(fall, peak / level)
    if ties > 0.9 * TILE * (far - 1 - near):
        return CLIPPED if evidence.slant and slab.ceiling > FALL * slab.before else CONSTANT
    if slab.stuck:
        return STUCK
    if signal.slabs[1 - side].rows >= LEAST_ROWS and variance > LEAST_VARIANCE and _is_copy(signal, side, near, far):
        return COPY
    if not evidence.slant:
        return SEARCHED if is_textured(evidence, side, slab, tiles, near, far) else NO_TEXTURE
    # A reversed side has edges too, at its highlights. But the "water" before them is brighter than its end.
    state, start_level = evidence.sides[side], 1.4 * mean_of(amplitudes, 0, 3)
    suspect = state.verdict == REVERSED and state.failure_rate > 0.2
    near_level = start_level if suspect else slab.water
    if tiles[far - 3].variance > LEAST_VARIANCE and _is_reversed(amplitudes, far, near_level):
        return REVERSED
    if min(slab.edge, 1.5 * state.knee) >= SHARP_EDGE and near >= SHARP_FROM_TILE:
        return SEARCHED
    # On a slope, the first return of the lower side comes later than the altitude.
    own_return = onset.find(
        rows, side, start + SLAB // 2, evidence.nearest, slab.first, evidence.profile, evidence.profile_sums
    )
    has_own_return = own_return != onset.NONE and 0.8 * slab.first - TILE <= own_return <= 1.6 * slab.first + TILE
    has_gradual_return = has_own_return or min(slab.knee, state.knee) >= SHARP_EDGE
    if has_gradual_return and (fall >= FALL or is_textured(evidence, side, slab, tiles, near, far)):
        return SEARCHED
    return REVERSED if _is_reversed(amplitudes, far, start_level) else NOISE_ONLY


@step
def _judge_tiles(evidence: Evidence, signal: Signal, side: int, out: Array) -> None:
    """Fill `out`, by tile, with the faults that can affect only part of the range."""
    slab, tiles, state = signal.slabs[side], signal.tiles[side], evidence.sides[side]
    near, far = int(slab.near), int(slab.far)
    if far - near < 2:
        return
    ties = peak = bright = 0.0
    for t in range(near, far):
        ties, peak = ties + tiles[t].ties, max(peak, tiles[t].amplitude)
        bright += tiles[t].amplitude > CLIPPED_SHARE * slab.ceiling
    limit = slab.ceiling * (CLIPPED_SHARE if bright > MUCH_OF_RANGE * (far - near) else CLIPPED_STRIP_SHARE)
    has_ceiling = ties >= CEILING_TIES
    reach = find_reach(evidence, side, slab, tiles)
    faint_seabed = peak < DECIBEL_BOTTOM * slab.water
    skewed_to_dark = state.skew < (DECIBEL_SKEW * state.spread if state.spread < DECIBEL_SPREAD else -LINEAR_SKEW)
    compressed = faint_seabed and state.spread < DECIBEL_SPREAD
    undeclared = evidence.linear and skewed_to_dark and not evidence.undoes_curve
    looks_like_decibels = state.windows > 0 and (compressed or undeclared)
    for t in range(near, far):
        if has_ceiling and tiles[t].amplitude > limit:
            out[t] = CLIPPED
        elif looks_like_decibels and not evidence.decibels:
            out[t] = DECIBELS
        elif evidence.decibels and state.skew > LINEAR_SKEW:
            out[t] = NOT_DECIBELS
        elif tiles[t].variance < LEAST_VARIANCE:
            out[t] = CONSTANT
        elif t >= reach:
            out[t] = BEYOND_REACH
    # The tiles at either end are only partly seabed, and share their neighbours' verdicts.
    for t in range(len(out)):
        out[t] = out[min(max(t, near), far - 1)]


@step
def _refuse(rows: Rows, side: int, start: int, verdict: int) -> None:
    """Mark one side of the slab that begins at row `start` as not searched, for the reason `verdict`."""
    for row in range(max(start, 0), start + SLAB):
        status = rows.status[side, row & MASK]
        # A lost bottom is kept as the reason, unless the verdict says why it was lost.
        if status == SEARCHED or (status == LOST_BOTTOM and verdict != NOISE_ONLY):
            rows.status[side, row & MASK] = verdict


@step
def _raise_alarm(state: Record, rows: Rows, side: int, start: int, slab: Record, marks: Array) -> None:
    """Set a side's `alarm` after `BLIND_SLABS` mostly bad slabs, and clear it after as many good ones."""
    cause, bad_rows, bad_tiles = SEARCHED, 0, 0
    for row in range(start, start + SLAB):
        if rows.status[side, row & MASK] != SEARCHED:
            cause, bad_rows = rows.status[side, row & MASK], bad_rows + 1
    if bad_rows < BLIND_SHARE * SLAB:
        for t in range(int(slab.near), int(slab.far)):
            if marks[t]:
                cause, bad_tiles = marks[t], bad_tiles + 1
        if bad_tiles <= BLIND_SHARE * (slab.far - slab.near):
            cause = SEARCHED
    if cause:
        state.bad_slabs = min(state.bad_slabs + 1, BLIND_SLABS)
    else:
        state.bad_slabs = max(state.bad_slabs - 1, 0)
    if state.bad_slabs == 0 or (state.bad_slabs == BLIND_SLABS and not state.alarm):
        state.alarm = cause


@loops
def check(
    evidence: Evidence, signal: Signal, samples: Samples, rows: Rows, grid: Grid, start: int, stop: int, end: int
) -> None:
    """Set `status` and `blind` for the slabs that the new rows complete. Rows from `end` on are padding."""
    for beyond in range(max(start - CONTRAST_LAG + 1, 1), stop - CONTRAST_LAG + 1):
        first = beyond - SLAB
        if beyond % SLAB or first >= end:
            continue
        for side in range(2):
            lay_texture(signal, rows, side, first)
        for side in range(2):
            measure(signal, samples, rows, grid, side, first)
        for side in range(2):
            slab, state, index = signal.slabs[side], evidence.sides[side], first // SLAB
            marks, verdict = rows.blind[side, index & SLAB_MASK], SEARCHED
            wipe(marks)
            judged = slab.rows >= (LEAST_ROWS if state.slabs else 1)
            if judged:
                update(evidence, side, slab, signal.tiles[side])
                verdict = _judge_side(evidence, signal, rows, side, first)
                _judge_tiles(evidence, signal, side, marks)
            elif index:
                for t in range(len(marks)):
                    marks[t] = rows.blind[side, (index - 1) & SLAB_MASK, t]
            # A fault begins and ends within a slab, so the slabs on either side of a bad one are refused too.
            if verdict:
                state.verdict = verdict
                _refuse(rows, side, first - SLAB, verdict)
            if verdict or state.failed or state.failure_rate > MAX_FAILURE_RATE:
                _refuse(rows, side, first, int(state.verdict))
            if judged:
                state.failed = verdict != SEARCHED
                state.failure_rate += RECENT * (state.failed - state.failure_rate)
            if beyond <= end:
                _raise_alarm(state, rows, side, first, slab, marks)
