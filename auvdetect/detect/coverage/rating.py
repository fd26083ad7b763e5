"""The Pd of each coverage record, predicted from the conditions that the detector has measured anyway.

A few numbers are noted for each block of rows. When a record is finished, those of its blocks are averaged, and the
model's predictor is run once for each step of range. Blocks do not depend on how pings are cut, so neither does this.
"""

import math
from collections.abc import Callable

import numpy as np

from auvdetect.detect.coverage.strip import Rating
from auvdetect.detect.image.rows import GROUP, GROUP_MASK, MASK, Array
from auvdetect.detect.segment import Segment
from auvdetect.jit import inline, loops, step
from auvdetect.model import Model
from auvdetect.model.pd import BOUND_MARGIN, BOUNDED, CONDITIONS, HIDDEN, OUTPUTS, predictor_of
from auvdetect.model.v1 import CELL_M, CONTRAST_STEPS, FOREGROUND_STEPS

# A record across the whole swath has this many steps of range.
MAX_STEPS = 12
# No pass is claimed to be surer than this: planting cannot show more.
MAX_PD = 0.995
# A record spans about 11 blocks.
KEPT_BLOCKS = 32
# The range is sampled at this many places.
PLACES = 12
# Of a reference mine, for the length of its shadow.
MINE_HEIGHT_M = 0.45
# Altitude as a share of the range, where it is not known.
USUAL_ALTITUDE = 0.12
# A peak of the foreground counts for what it has over the first of these, up to the second.
PEAK_FROM, PEAK_SPAN = 5.0, 3.0

# A block's note on one side: five values at each place, and then those that hold for the whole side.
_SPREAD, _DEVIATION, _COARSE, _LEVEL, _PEAKS = (PLACES * k for k in range(5))
_WATER, _GREATEST, _ALL_PEAKS, _ALTITUDE, _PING_M = range(5 * PLACES, 5 * PLACES + 5)
_RANGE_M, _SAMPLE_M, _FULL_SCALE, _SLANT, _NOTE = range(_PING_M + 1, _PING_M + 6)
_CONDITIONS = len(CONDITIONS)
_FULL_SCALES = {"u1": 255.0, "u2": 65535.0}
_UNLIMITED = 1e30

Conditions = Callable[[str, int, float, Array], None]


@inline
def _mean_level(level: Array, row: int, other: int, column: int) -> float:
    total = 0.0
    for c in range(column, column + 4):
        total += level[row & MASK, c] + level[other & MASK, c]
    return (total / 8) ** 2


@loops
def _note(
    notes: Array, pings: Array, block: tuple[int, ...], setting: Array,
    clutter: Array, level: Array, altitudes: Array, peaks: Array, counts: Array,
) -> None:  # fmt: skip
    """`block` is its number, first row, next row, first ping and next ping. `setting` ends a note."""
    number, start, stop, first_ping, next_ping = block
    slot, middle, other = number % KEPT_BLOCKS, (start + stop) // 2, (3 * start + stop) // 4
    pings[slot, 0], pings[slot, 1] = first_ping, next_ping
    columns = max(min(int(setting[0] / CELL_M), level.shape[2]), 4)
    altitude = altitudes[middle & MASK] if altitudes[middle & MASK] > 0 else USUAL_ALTITUDE * columns
    for side in range(2):
        note, means = notes[slot, side], clutter[side, (middle // GROUP) & GROUP_MASK]
        for place in range(PLACES):
            column = min((2 * place + 1) * columns // (2 * PLACES), columns - 4)
            # A place in the water column takes the values of the nearest seabed.
            column = min(max(column, int(1.3 * altitude * setting[3])), columns - 4)
            note[_SPREAD + place], note[_DEVIATION + place] = means[0, column], means[1, column]
            note[_COARSE + place], note[_PEAKS + place] = means[2, column], 0
            note[_LEVEL + place] = _mean_level(level[side], middle, other, column)
        water = math.inf
        for tenth in (3, 5, 7):
            water = min(water, _mean_level(level[side], middle, other, min(int(altitude) * tenth // 10, columns - 4)))
        note[_WATER], note[_ALL_PEAKS], note[_ALTITUDE] = water * setting[3], 0, altitude * CELL_M
        # Where a sonar clips, its greatest echo is little above the mean, and a highlight has no room.
        greatest = np.float32(0)
        for column in range(0, columns, 3):
            greatest = max(greatest, level[side, middle & MASK, column])
        note[_GREATEST] = greatest**2
        note[_PING_M] = (stop - start) * CELL_M / max(next_ping - first_ping, 1)
        for k in range(4):
            note[_RANGE_M + k] = setting[k]
    per_m = 1 / (max(stop - start, 1) * CELL_M)
    for index in range(counts[0].found - 1, max(counts[0].found - len(peaks), 0) - 1, -1):
        peak = peaks[index & (len(peaks) - 1)]
        if peak.row < start:
            break
        if peak.row < stop:
            weight = min(max(peak.strength / FOREGROUND_STEPS - PEAK_FROM, 0.0), PEAK_SPAN) * per_m
            notes[slot, peak.side, _PEAKS + min(peak.column * PLACES // columns, PLACES - 1)] += weight
            notes[slot, 0, _ALL_PEAKS] += weight
            notes[slot, 1, _ALL_PEAKS] += weight


@inline
def _at(mean: Array, name: int, place: float) -> float:
    low = min(int(place), PLACES - 2)
    return mean[name + low] + (place - low) * (mean[name + low + 1] - mean[name + low])


@step
def _describe(mean: Array, ground_m: float, length_m: float, out: Array) -> None:
    """The `CONDITIONS` at one ground range."""
    altitude_m, range_m = mean[_ALTITUDE], mean[_RANGE_M]
    slant_m = math.sqrt(ground_m**2 + altitude_m**2)
    sampled_m = slant_m if mean[_SLANT] > 0.5 else ground_m
    place, margin_m = min(max(sampled_m / range_m * PLACES - 0.5, 0.0), PLACES - 1.0), max(range_m - sampled_m, 0.0)
    deviation, level = max(_at(mean, _DEVIATION, place), 1.0), max(_at(mean, _LEVEL, place), 1e-30)
    near = (_at(mean, _PEAKS, max(place - 1, 0.0)) + _at(mean, _PEAKS, min(place + 1, PLACES - 1.0))) / 2
    out[0] = math.log(max(slant_m, 6.0))
    out[1] = math.log(max(mean[_SAMPLE_M], 0.03))
    out[2] = math.log(deviation / CONTRAST_STEPS)
    out[3] = _at(mean, _COARSE, place) / deviation
    out[4] = _at(mean, _SPREAD, place) / deviation
    out[5] = math.sqrt(altitude_m / slant_m)
    out[6] = math.sqrt(mean[_PING_M])
    out[7] = 1 / (1 + margin_m / 2)
    out[8] = min(margin_m / (MINE_HEIGHT_M * ground_m / altitude_m + 0.5), 2.0)
    out[9] = min(mean[_WATER] / level, 1.5)
    out[10] = min(level / mean[_FULL_SCALE], 1.0)
    out[11] = math.sqrt((near + _at(mean, _PEAKS, place)) * PLACES / range_m)
    out[12] = math.sqrt(mean[_ALL_PEAKS] / range_m)
    out[13] = 1 / (1 + length_m / 4)
    out[14] = min(level / max(mean[_GREATEST], 1e-30), 1.0)


@step
def _predict(conditions: Array, weights: Array, rank: float, units: Array) -> float:
    """As `Predictor` describes it, with its arrays as the rows of `weights`. NaN for conditions new to it."""
    for unit in range(HIDDEN):
        units[unit] = weights[2 + _CONDITIONS, unit]
    for k in range(_CONDITIONS):
        value = min(max(conditions[k], weights[0, k]), weights[1, k])
        if k < BOUNDED and not abs(value - conditions[k]) <= BOUND_MARGIN:
            return math.nan
        for unit in range(HIDDEN):
            units[unit] += value * weights[2 + k, unit]
    for unit in range(HIDDEN):
        units[unit] /= np.float32(1) + abs(units[unit])
    output = weights[3 + _CONDITIONS :]
    candidate, location, scale = output[0, HIDDEN], output[1, HIDDEN], output[2, HIDDEN]
    for unit in range(HIDDEN):
        candidate += units[unit] * output[0, unit]
        location += units[unit] * output[1, unit]
        scale += units[unit] * output[2, unit]
    return min(1 / ((1 + math.exp(-candidate)) * (1 + math.exp(math.exp(scale) * rank - location))), MAX_PD)


@loops
def _rate(
    notes: Array, pings: Array, weights: Array, work: Array, out: Array,
    side: int, first_ping: int, next_ping: int, near_m: float, far_m: float, rank: float,
) -> int:  # fmt: skip
    """Put the mean Pd and then that of each step in `out`, and the conditions in `work`. Gives the count of steps.

    That is negative where the Pd is unknown.
    """
    mean, total = work[MAX_STEPS], 0
    for k in range(_NOTE):
        mean[k] = 0
    for slot in range(KEPT_BLOCKS):
        shared = min(pings[slot, 1], next_ping) - max(pings[slot, 0], first_ping)
        if shared > 0:
            total += shared
            for k in range(_NOTE):
                mean[k] += np.float32(shared) * notes[slot, side, k]
    if not total:
        return 0
    for k in range(_NOTE):
        mean[k] /= np.float32(total)
    steps, out[0] = min(max(int((far_m - near_m) / mean[_RANGE_M] * (MAX_STEPS + 2) + 0.5), 1), MAX_STEPS), 0.0
    for i in range(steps):
        _describe(mean, near_m + (i + 0.5) / steps * (far_m - near_m), total * mean[_PING_M], work[i])
        out[1 + i] = np.rint(_predict(work[i], weights, rank, work[MAX_STEPS + 1]) * 1000) / 1000
        out[0] += out[1 + i]
    out[0] = np.rint(out[0] / steps * 1000) / 1000
    return -steps if math.isnan(out[0]) else steps


class Rater:
    """`outlet` is told each searched record's side, first ping and `near_m`, with its steps x `CONDITIONS`."""

    def __init__(self, model: Model, outlet: Conditions | None = None) -> None:
        self._predictor = predictor = predictor_of(model)
        self._outlet = outlet
        self._weights = np.full((3 + _CONDITIONS + OUTPUTS, HIDDEN + 1), np.nan, np.float32)
        if predictor:
            self._weights[:2, :_CONDITIONS], self._weights[-OUTPUTS:] = predictor.bounds, predictor.output
            self._weights[2:-OUTPUTS, :HIDDEN] = predictor.hidden
        self._notes, self._pings = np.zeros((KEPT_BLOCKS, 2, _NOTE), np.float32), np.zeros((KEPT_BLOCKS, 2), np.int64)
        self._work, self._out = np.zeros((MAX_STEPS + 2, _NOTE), np.float32), np.zeros(MAX_STEPS + 1)
        self._blocks, self._rank = 0, math.nan
        self._setting: object = None
        self._setting_values = np.zeros(4, np.float32)

    def set_threshold(self, threshold: float) -> None:
        self._rank = self._predictor.rank(threshold) if self._predictor else math.nan

    def restart(self) -> None:
        """For a new stream, whose pings count afresh."""
        self._pings.fill(0)
        self._blocks = 0

    def note(self, segment: Segment, start: int, stop: int, first_ping: int, next_ping: int) -> None:
        """Take note of a block of rows, before its pings are added to a record."""
        rows, peaks, setting = segment.rows, segment.peaks, segment.settings_of(first_ping, first_ping + 1)[0]
        if setting is not self._setting:
            full_scale = _UNLIMITED if setting.amplitude == "log" else _FULL_SCALES.get(setting.dtype, _UNLIMITED)
            self._setting = setting
            self._setting_values[:] = setting.range_m, setting.sample_m, full_scale, setting.slant
        block = self._blocks, start, stop, first_ping, next_ping
        rings = rows.clutter, rows.level, rows.altitude, peaks.table, peaks.counts
        _note(self._notes, self._pings, block, self._setting_values, *rings)
        self._blocks += 1

    def rate(self, side: str, first_ping: int, pings: int, near_m: float, far_m: float) -> Rating:
        """The `pd` and `pd_by_range` of a searched band."""
        where = int(side == "starboard"), first_ping, first_ping + pings, near_m, far_m
        steps = _rate(self._notes, self._pings, self._weights, self._work, self._out, *where, self._rank)
        if self._outlet and steps:
            self._outlet(side, first_ping, near_m, self._work[: abs(steps), :_CONDITIONS].copy())
        if steps <= 0:
            return None, None
        values = self._out.tolist()
        return values[0], tuple(values[1 : steps + 1])
