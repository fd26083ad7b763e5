"""The Pd of each coverage record, predicted from the conditions that the detector has measured anyway.

A few numbers are noted for each block of rows. When a record is finished, those of its blocks are averaged, and the
model's predictor is run once for each step of range. Blocks do not depend on how pings are cut, so neither does this.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from auvdetect.detect.coverage.strip import Rating
from auvdetect.detect.image.ledger import BLOCKS_A_CHUNK, WAITING_BLOCKS
from auvdetect.detect.image.peaks import Peaks, at
from auvdetect.detect.image.rows import GROUP, GROUP_MASK, MASK, Rows, record, wipe
from auvdetect.detect.segment import Segment
from auvdetect.detect.setting import Setting
from auvdetect.jit import Struct, inline, loops, step
from auvdetect.model import Model
from auvdetect.model.pd import BOUND_MARGIN, BOUNDED, CONDITIONS, HIDDEN, OUTPUTS, Predictor, predictor_of
from auvdetect.model.recipe import CELL_M, CONTRAST_STEPS, FOREGROUND_STEPS, USUAL_ALTITUDE
from auvdetect.records import Array

# A record across the whole swath has this many steps of range.
MAX_STEPS = 12
# No pass is claimed to be surer than this: planting cannot show more.
MAX_PD = 0.995
# A record spans about 11 blocks, and is rated by its last 32 at most. Others may have been noted since.
RATED_BLOCKS, KEPT_BLOCKS = 32, 64
assert RATED_BLOCKS + WAITING_BLOCKS + BLOCKS_A_CHUNK < KEPT_BLOCKS
# The range is sampled at this many places.
PLACES = 12
# Of a reference mine, for the length of its shadow.
MINE_HEIGHT_M = 0.45
# A peak of the foreground counts for what it has over the first of these, up to the second.
PEAK_FROM, PEAK_SPAN = 5.0, 3.0

_FULL_SCALES, _UNLIMITED = {"u1": 255.0, "u2": 65535.0}, 1e30
_SETTING = ("range_m", "sample_m", "full_scale", "slant")
# One side of one block. `level`, `water` and `greatest` are amplitudes, and peaks are counted for each metre of track.
_NOTE = np.dtype(
    [(name, "f4", PLACES) for name in ("spread", "deviation", "coarse", "level", "peaks")]
    + [(name, "f4") for name in ("water", "greatest", "all_peaks", "altitude_m", "ping_m", *_SETTING)]
)
_MEAN = KEPT_BLOCKS  # the slot of a record's mean note
Named = Any  # one record, inside a kernel

Conditions = Callable[[str, int, float, Array], None]


class _State(Struct):
    setting: Array  # one record of _SETTING, for the next note
    spans: Array  # by slot: a block's `first` and `next` ping
    notes: Array  # by slot and side: _NOTE
    note_values: Array  # the same memory as floats
    conditions: Array  # by step: CONDITIONS
    condition_values: Array  # the same memory as floats
    bounds: Array  # these three are the predictor's
    hidden: Array
    output: Array
    units: Array
    pd: Array  # the mean, and then each step's


def _allocate(predictor: Predictor | None) -> _State:
    notes, conditions = (
        np.zeros((KEPT_BLOCKS + 1, 2), _NOTE),
        np.zeros(MAX_STEPS, [(name, "f4") for name in CONDITIONS]),
    )
    unknown = np.full((OUTPUTS, HIDDEN + 1), np.nan, np.float32)
    return _State(
        setting=record(*_SETTING),
        spans=np.repeat(record("first", "next", dtype=np.int64), KEPT_BLOCKS),
        notes=notes,
        note_values=notes.view(np.float32).reshape(*notes.shape, -1),
        conditions=conditions,
        condition_values=conditions.view(np.float32).reshape(MAX_STEPS, -1),
        bounds=predictor.bounds.copy() if predictor else np.zeros((2, len(CONDITIONS)), np.float32),
        hidden=predictor.hidden.copy() if predictor else np.zeros((len(CONDITIONS) + 1, HIDDEN), np.float32),
        output=predictor.output.copy() if predictor else unknown,
        units=np.zeros(HIDDEN, np.float32),
        pd=np.zeros(MAX_STEPS + 1),
    )


@inline
def _amplitude(one: Array, other: Array, column: int) -> float:
    """The mean of four columns in two rows of levels."""
    total = 0.0
    for c in range(column, column + 4):
        total += one[c] + other[c]
    return (total / 8) ** 2


@step
def _note_side(note: Named, rows: Rows, side: int, start: int, stop: int, columns: int) -> None:
    middle = (start + stop) // 2
    one, other = rows.level[side, middle & MASK], rows.level[side, ((3 * start + stop) // 4) & MASK]
    clutter, altitude = rows.clutter[side, (middle // GROUP) & GROUP_MASK], rows.altitude[middle & MASK]
    altitude = altitude if altitude > 0 else USUAL_ALTITUDE * columns
    for place in range(PLACES):
        # A place in the water column takes the values of the nearest seabed.
        column = min(max((2 * place + 1) * columns // (2 * PLACES), int(1.3 * altitude * note.slant)), columns - 4)
        note.spread[place], note.deviation[place] = clutter[0, column], clutter[1, column]
        note.coarse[place], note.level[place], note.peaks[place] = clutter[2, column], _amplitude(one, other, column), 0
    water = math.inf
    for tenth in (3, 5, 7):
        water = min(water, _amplitude(one, other, min(int(altitude) * tenth // 10, columns - 4)))
    # Where a sonar clips, its greatest echo is little above the mean, and a highlight has no room.
    greatest = np.float32(0)
    for column in range(0, columns, 3):
        greatest = max(greatest, one[column])
    note.water, note.greatest, note.all_peaks, note.altitude_m = water * note.slant, greatest**2, 0, altitude * CELL_M


@step
def _note_block(
    state: _State, rows: Rows, peaks: Peaks, slot: int, start: int, stop: int, first: int, after: int
) -> None:
    """Of the block from row `start` to `stop`, and from ping `first` to `after`."""
    setting, notes, span = state.setting[0], state.notes[slot], state.spans[slot]
    span.first, span.next = first, after
    columns = max(min(int(np.float32(setting.range_m) / CELL_M), rows.level.shape[2]), 4)
    for side in range(2):
        note = notes[side]
        note.range_m, note.sample_m, note.slant = setting.range_m, setting.sample_m, setting.slant
        note.full_scale, note.ping_m = setting.full_scale, (stop - start) * CELL_M / max(after - first, 1)
        _note_side(note, rows, side, start, stop, columns)
    found, per_m = peaks.counts[0].found, 1 / (max(stop - start, 1) * CELL_M)
    for index in range(found - 1, max(found - len(peaks.table), 0) - 1, -1):
        peak = at(peaks, index)
        if peak.row < start:
            break
        if peak.row < stop:
            weight = min(max(peak.strength / FOREGROUND_STEPS - PEAK_FROM, 0.0), PEAK_SPAN) * per_m
            notes[peak.side].peaks[min(peak.column * PLACES // columns, PLACES - 1)] += weight
            notes[0].all_peaks += weight
            notes[1].all_peaks += weight


@loops
def _note(state: _State, rows: Rows, peaks: Peaks, blocks: Array, noted: int) -> None:
    for i in range(len(blocks)):
        block = blocks[i]
        _note_block(state, rows, peaks, (noted + i) % KEPT_BLOCKS, block.start, block.stop, block.first, block.next)


@inline
def _between(values: Array, place: float) -> float:
    low = min(int(place), PLACES - 2)
    return values[low] + (place - low) * (values[low + 1] - values[low])


@step
def _describe(note: Named, ground_m: float, length_m: float, out: Named) -> None:
    """The `CONDITIONS` at one ground range, each on a scale that a small network can use."""
    slant_m = math.sqrt(ground_m**2 + note.altitude_m**2)
    sampled_m = slant_m if note.slant > 0.5 else ground_m
    place = min(max(sampled_m / note.range_m * PLACES - 0.5, 0.0), PLACES - 1.0)
    margin_m = max(note.range_m - sampled_m, 0.0)
    deviation, level = max(_between(note.deviation, place), 1.0), max(_between(note.level, place), 1e-30)
    beside = (_between(note.peaks, max(place - 1, 0.0)) + _between(note.peaks, min(place + 1, PLACES - 1.0))) / 2
    out.range = math.log(max(slant_m, 6.0))
    out.sample = math.log(max(note.sample_m, 0.03))
    out.clutter = math.log(deviation / CONTRAST_STEPS)
    out.coarse = _between(note.coarse, place) / deviation
    out.spread = _between(note.spread, place) / deviation
    out.grazing = math.sqrt(note.altitude_m / slant_m)
    out.ping = math.sqrt(note.ping_m)
    out.far_margin = 1 / (1 + margin_m / 2)
    out.shadow_room = min(margin_m / (MINE_HEIGHT_M * ground_m / note.altitude_m + 0.5), 2.0)
    out.noise = min(note.water / level, 1.5)
    out.headroom = min(level / note.full_scale, 1.0)
    out.peaks_near = math.sqrt((beside + _between(note.peaks, place)) * PLACES / note.range_m)
    out.peaks_all = math.sqrt(note.all_peaks / note.range_m)
    out.length = 1 / (1 + length_m / 4)
    out.ceiling = min(level / max(note.greatest, 1e-30), 1.0)


@step
def _predict(state: _State, conditions: Array, rank: float) -> float:
    """As `Predictor` describes it. NaN for conditions unlike any that it was fitted to."""
    units, hidden, output = state.units, state.hidden, state.output
    for unit in range(HIDDEN):
        units[unit] = hidden[len(conditions), unit]
    for k in range(len(conditions)):
        value = min(max(conditions[k], state.bounds[0, k]), state.bounds[1, k])
        if k < BOUNDED and not abs(value - conditions[k]) <= BOUND_MARGIN:
            return math.nan
        for unit in range(HIDDEN):
            units[unit] += value * hidden[k, unit]
    for unit in range(HIDDEN):
        units[unit] /= np.float32(1) + abs(units[unit])
    candidate, location, scale = output[0, HIDDEN], output[1, HIDDEN], output[2, HIDDEN]
    for unit in range(HIDDEN):
        candidate += units[unit] * output[0, unit]
        location += units[unit] * output[1, unit]
        scale += units[unit] * output[2, unit]
    pd = 1 / ((1 + math.exp(-candidate)) * (1 + math.exp(math.exp(scale) * rank - location)))
    return MAX_PD if pd > MAX_PD else pd


@loops
def _rate(
    state: _State, noted: int, side: int, first: int, after: int, near_m: float, far_m: float, rank: float
) -> int:
    """Fill `conditions` and `pd` for a band, and give its count of steps; 0 if none of its pings was noted."""
    mean, pings, pd = state.note_values[_MEAN, side], 0, state.pd
    wipe(mean)
    stop, oldest = noted, max(noted - KEPT_BLOCKS, 0)
    while stop > oldest and state.spans[(stop - 1) % KEPT_BLOCKS].first >= after:
        stop -= 1
    for number in range(max(stop - RATED_BLOCKS, oldest), stop):
        slot = number % KEPT_BLOCKS
        shared = min(state.spans[slot].next, after) - max(state.spans[slot].first, first)
        if shared > 0:
            pings, values = pings + shared, state.note_values[slot, side]
            for k in range(len(mean)):
                mean[k] += np.float32(shared) * values[k]
    if not pings:
        return 0
    for k in range(len(mean)):
        mean[k] /= np.float32(pings)
    note, total = state.notes[_MEAN, side], 0.0
    steps = min(max(int((far_m - near_m) / note.range_m * (MAX_STEPS + 2) + 0.5), 1), MAX_STEPS)
    for i in range(steps):
        _describe(note, near_m + (i + 0.5) / steps * (far_m - near_m), pings * note.ping_m, state.conditions[i])
        pd[1 + i] = np.rint(_predict(state, state.condition_values[i], rank) * 1000) / 1000
        total += pd[1 + i]
    pd[0] = np.rint(total / steps * 1000) / 1000
    return steps


class Rater:
    """`outlet` is told each searched record's side, first ping and `near_m`, with its steps x `CONDITIONS`."""

    def __init__(self, model: Model, outlet: Conditions | None = None) -> None:
        self._predictor, self._outlet = predictor_of(model), outlet
        self._state = _allocate(self._predictor)
        self._noted, self._rank = 0, math.nan
        self._setting: object = None

    def set_threshold(self, threshold: float) -> None:
        self._rank = self._predictor.rank(threshold) if self._predictor else math.nan

    def restart(self) -> None:
        """For a new stream, whose pings count afresh."""
        self._noted = 0

    def note(self, segment: Segment, blocks: Array) -> None:
        """Take note of some of `Ledger.blocks`, before their pings are added to a record."""
        if segment.steady:
            self._note(segment, segment.setting, blocks)
            return
        for index, ping in enumerate(blocks["first"].tolist()):
            self._note(segment, segment.settings_of(ping, ping + 1)[0], blocks[index : index + 1])

    def _note(self, segment: Segment, setting: Setting, blocks: Array) -> None:
        if setting != self._setting:
            full_scale = _UNLIMITED if setting.amplitude == "log" else _FULL_SCALES.get(setting.dtype, _UNLIMITED)
            self._setting, self._state.setting[0] = (
                setting,
                (setting.range_m, setting.sample_m, full_scale, setting.slant),
            )
        _note(self._state, segment.rows, segment.peaks, blocks, self._noted)
        self._noted += len(blocks)

    def rate(self, side: str, first_ping: int, pings: int, near_m: float, far_m: float) -> Rating:
        """The `pd` and `pd_by_range` of a searched band."""
        state = self._state
        steps = _rate(
            state,
            self._noted,
            1 if side == "starboard" else 0,
            first_ping,
            first_ping + pings,
            near_m,
            far_m,
            self._rank,
        )
        if self._outlet and steps:
            self._outlet(side, first_ping, near_m, state.condition_values[:steps].copy())
        pd = state.pd.tolist()
        return (pd[0], tuple(pd[1 : steps + 1])) if steps and pd[0] >= 0 else (None, None)
