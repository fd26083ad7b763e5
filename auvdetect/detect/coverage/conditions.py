"""The conditions that a band's Pd is predicted from: clutter, noise, geometry and the sonar's setting.

A few statistics are taken from the picture for each block of rows, and kept in a ring. When a record is finished,
those of its blocks are averaged. Blocks do not depend on how pings are cut, so neither do the conditions.
Predictors are fitted to these very formulas: a change to one needs a new `model.pd.VERSION`.
"""

import math
from typing import Any

import numpy as np

from auvdetect.detect.image.ledger import BLOCKS_A_CHUNK, WAITING_BLOCKS
from auvdetect.detect.image.peaks import Peaks, at
from auvdetect.detect.image.rows import GROUP, GROUP_MASK, MASK, Rows, record, wipe
from auvdetect.jit import Struct, inline, loops, step
from auvdetect.model.recipe import CELL_M, CONTRAST_STEPS, FOREGROUND_STEPS, USUAL_ALTITUDE
from auvdetect.records import Array

# A record spans about 11 blocks, and its last 32 at most are averaged. Later ones may have been measured since.
AVERAGED_BLOCKS = 32
KEPT_BLOCKS = 64
assert AVERAGED_BLOCKS + WAITING_BLOCKS + BLOCKS_A_CHUNK < KEPT_BLOCKS
# The slot after the ring holds the average.
MEAN_SLOT = KEPT_BLOCKS
# Statistics are taken in this many equal bins of the sonar's range.
BINS = 12
# Of a reference mine, for the length of its shadow.
MINE_HEIGHT_M = 0.45
# A peak of the foreground weighs what its strength has over the floor, up to a limit.
PEAK_FLOOR = 5.0
MAX_PEAK_WEIGHT = 3.0

# The statistics of one side of one block. All are float32, so that they can be averaged as a plain row of numbers.
STATISTICS = np.dtype(
    [
        ("spread", "f4", BINS),  # the local means of the range, deviation and coarse filters, in steps of contrast
        ("deviation", "f4", BINS),
        ("coarse", "f4", BINS),
        ("amplitude", "f4", BINS),  # of the seabed
        ("peaks", "f4", BINS),  # their weight for each metre of track
        ("water_amplitude", "f4"),
        ("greatest_amplitude", "f4"),
        ("all_peaks", "f4"),  # as `peaks`, over both sides and all bins
        ("altitude_m", "f4"),
        ("ping_m", "f4"),
        ("range_m", "f4"),
        ("sample_m", "f4"),
        ("full_scale", "f4"),  # the greatest amplitude that a sample can hold
        ("slant", "f4"),  # 1 for samples in slant range, and 0 for ground range
    ]
)

Fields = Any  # one element of a structured array, whose fields a kernel reads as attributes


class History(Struct):
    """The latest blocks of a stream. Block number `n` is in slot `n % KEPT_BLOCKS`."""

    setting: Array  # (1,) `range_m`, `sample_m`, `full_scale` and `slant`, for the blocks that are measured next
    pings: Array  # (KEPT_BLOCKS,) `first` and `stop`
    statistics: Array  # (KEPT_BLOCKS + 1, sides) STATISTICS
    numbers: Array  # (KEPT_BLOCKS + 1, sides, N) float32: the same memory


def new_history() -> History:
    statistics = np.zeros((KEPT_BLOCKS + 1, 2), STATISTICS)
    return History(
        setting=record("range_m", "sample_m", "full_scale", "slant"),
        pings=np.repeat(record("first", "stop", dtype=np.int64), KEPT_BLOCKS),
        statistics=statistics,
        numbers=statistics.view(np.float32).reshape(*statistics.shape, -1),
    )


@loops
def measure_blocks(history: History, rows: Rows, peaks: Peaks, blocks: Array, first_number: int) -> None:
    """Add some of `Ledger.blocks` to the history, as block number `first_number` and those after it."""
    setting = history.setting[0]
    columns = max(min(int(np.float32(setting.range_m) / CELL_M), rows.level.shape[2]), 4)
    for i in range(len(blocks)):
        block = blocks[i]
        slot = (first_number + i) % KEPT_BLOCKS
        pings = history.pings[slot]
        pings.first = block.first
        pings.stop = block.next
        for side in range(2):
            out = history.statistics[slot][side]
            out.range_m = setting.range_m
            out.sample_m = setting.sample_m
            out.slant = setting.slant
            out.full_scale = setting.full_scale
            out.ping_m = (block.stop - block.start) * CELL_M / max(block.next - block.first, 1)
            _measure_side(out, rows, side, block.start, block.stop, columns)
        _weigh_peaks(history.statistics[slot], peaks, block.start, block.stop, columns)


@step
def _measure_side(out: Fields, rows: Rows, side: int, start_row: int, stop_row: int, columns: int) -> None:
    """Fill in clutter, amplitudes and altitude from two rows of a block, and set its peaks to zero."""
    middle_row = (start_row + stop_row) // 2
    middle = rows.level[side, middle_row & MASK]
    quarter = rows.level[side, ((3 * start_row + stop_row) // 4) & MASK]
    clutter = rows.clutter[side, (middle_row // GROUP) & GROUP_MASK]
    tracked = rows.altitude[middle_row & MASK]
    altitude_cells = tracked if tracked > 0 else USUAL_ALTITUDE * columns
    out.altitude_m = altitude_cells * CELL_M
    out.all_peaks = 0

    # A bin in the water column takes the values of the nearest seabed.
    first_seabed_column = int(1.3 * altitude_cells * out.slant)
    for i in range(BINS):
        centre_column = (2 * i + 1) * columns // (2 * BINS)
        column = min(max(centre_column, first_seabed_column), columns - 4)
        out.spread[i] = clutter[0, column]
        out.deviation[i] = clutter[1, column]
        out.coarse[i] = clutter[2, column]
        out.amplitude[i] = _amplitude_at(middle, quarter, column)
        out.peaks[i] = 0

    # The quietest of three depths stands for the noise. Samples in ground range have no water column.
    quietest = math.inf
    for tenths in (3, 5, 7):
        column = min(int(altitude_cells) * tenths // 10, columns - 4)
        quietest = min(quietest, _amplitude_at(middle, quarter, column))
    out.water_amplitude = quietest * out.slant

    # Where a sonar clips, its greatest echo is little above the mean, and a highlight has no room.
    greatest_level = np.float32(0)
    for column in range(0, columns, 3):
        greatest_level = max(greatest_level, middle[column])
    out.greatest_amplitude = greatest_level**2


@inline
def _amplitude_at(one_row: Array, other_row: Array, column: int) -> float:
    """From four columns of two rows of levels. A level is the square root of an amplitude."""
    total = 0.0
    for c in range(column, column + 4):
        total += one_row[c] + other_row[c]
    return (total / 8) ** 2


@step
def _weigh_peaks(sides: Array, peaks: Peaks, start_row: int, stop_row: int, columns: int) -> None:
    """Add the peaks of a block's rows to `sides`: (2,) STATISTICS."""
    per_m = 1 / (max(stop_row - start_row, 1) * CELL_M)
    newest = peaks.counts[0].found - 1
    oldest = max(newest + 1 - len(peaks.table), 0)
    for index in range(newest, oldest - 1, -1):
        peak = at(peaks, index)
        if peak.row < start_row:
            break
        if peak.row < stop_row:
            weight = min(max(peak.strength / FOREGROUND_STEPS - PEAK_FLOOR, 0.0), MAX_PEAK_WEIGHT) * per_m
            sides[peak.side].peaks[min(peak.column * BINS // columns, BINS - 1)] += weight
            sides[0].all_peaks += weight
            sides[1].all_peaks += weight


@step
def average_blocks(history: History, block_count: int, side: int, first_ping: int, stop_ping: int) -> int:
    """Put in `MEAN_SLOT` the mean statistics of these pings, and give how many of the pings it rests on.

    `block_count` blocks have been measured so far.
    """
    oldest = max(block_count - KEPT_BLOCKS, 0)
    stop = block_count
    while stop > oldest and history.pings[(stop - 1) % KEPT_BLOCKS].first >= stop_ping:
        stop -= 1

    mean = history.numbers[MEAN_SLOT, side]
    wipe(mean)
    total_pings = 0
    for number in range(max(stop - AVERAGED_BLOCKS, oldest), stop):
        slot = number % KEPT_BLOCKS
        shared_pings = min(history.pings[slot].stop, stop_ping) - max(history.pings[slot].first, first_ping)
        if shared_pings > 0:
            total_pings += shared_pings
            numbers = history.numbers[slot, side]
            for k in range(len(mean)):
                mean[k] += np.float32(shared_pings) * numbers[k]
    if total_pings > 0:
        for k in range(len(mean)):
            mean[k] /= np.float32(total_pings)
    return total_pings


@step
def conditions_at(mean: Fields, ground_m: float, length_m: float, out: Fields) -> None:
    """Fill `out` with the `CONDITIONS` at one ground range, each on a scale that a small network can use.

    `mean` holds the STATISTICS of a record that is `length_m` long.
    """
    slant_m = math.sqrt(ground_m**2 + mean.altitude_m**2)
    sampled_m = slant_m if mean.slant > 0.5 else ground_m
    position = min(max(sampled_m / mean.range_m * BINS - 0.5, 0.0), BINS - 1.0)  # in bins

    # Geometry and sampling.
    to_end_m = max(mean.range_m - sampled_m, 0.0)
    shadow_m = MINE_HEIGHT_M * ground_m / mean.altitude_m
    out.range = math.log(max(slant_m, 6.0))
    out.sample = math.log(max(mean.sample_m, 0.03))
    out.grazing = math.sqrt(mean.altitude_m / slant_m)
    out.ping = math.sqrt(mean.ping_m)
    out.far_margin = 1 / (1 + to_end_m / 2)
    out.shadow_room = min(to_end_m / (shadow_m + 0.5), 2.0)
    out.length = 1 / (1 + length_m / 4)

    # The seabed's texture, and the peaks that compete with a mine.
    deviation = max(_interpolate(mean.deviation, position), 1.0)
    nearer_peaks = _interpolate(mean.peaks, max(position - 1, 0.0))
    farther_peaks = _interpolate(mean.peaks, min(position + 1, BINS - 1.0))
    peaks_around = (nearer_peaks + farther_peaks) / 2 + _interpolate(mean.peaks, position)
    out.clutter = math.log(deviation / CONTRAST_STEPS)
    out.coarse = _interpolate(mean.coarse, position) / deviation
    out.spread = _interpolate(mean.spread, position) / deviation
    out.peaks_near = math.sqrt(peaks_around * BINS / mean.range_m)
    out.peaks_all = math.sqrt(mean.all_peaks / mean.range_m)

    # The room that the signal leaves for a shadow below it and a highlight above it.
    amplitude = max(_interpolate(mean.amplitude, position), 1e-30)
    out.noise = min(mean.water_amplitude / amplitude, 1.5)
    out.headroom = min(amplitude / mean.full_scale, 1.0)
    out.ceiling = min(amplitude / max(mean.greatest_amplitude, 1e-30), 1.0)


@inline
def _interpolate(by_bin: Array, position: float) -> float:
    low = min(int(position), BINS - 2)
    return by_bin[low] + (position - low) * (by_bin[low + 1] - by_bin[low])
