"""The display curve, and the powers to which echoes are raised to undo it.

A gamma multiplies the logarithm of every echo, and so of every contrast, by one factor. Decibels do nearly the same.
The roughness of the seabed, which is mostly speckle, is multiplied likewise. Raising the echoes to the power that
restores `recipe.ROUGHNESS` therefore gives the same contrast whatever the curve was. That is `Rows.exponent`.

The checks of the signal need true ratios of amplitude instead, such as the seabed's to the water's. Speckle in
amplitudes is skewed to the bright side. Only where it is not are the echoes taken to be compressed, by
`Rows.compression`.
"""

import math

import numpy as np

from auvdetect.detect.image.rows import MASK, RATIO_LAG, RING, Rows, within, zeros
from auvdetect.detect.image.samples import Samples
from auvdetect.jit import Struct, loops, step
from auvdetect.jit.simd import N, between, float_bits, greater, load, total_of
from auvdetect.model.recipe import (
    CONTRAST_STEPS,
    GAIN_REACH_ROWS,
    LEAST_EXPONENT,
    MAX_CONTRAST,
    MOST_EXPONENT,
    RATIO_STEPS,
    ROUGHNESS,
    ROUGHNESS_COLUMNS,
    ROUGHNESS_EVERY_ROWS,
    SHADOW_FLOOR,
)
from auvdetect.records import Array

assert GAIN_REACH_ROWS % ROUGHNESS_EVERY_ROWS == 0

# There is a table for this many exponents in each doubling.
TABLES_AN_OCTAVE = 4
_FIRST_TABLE = math.floor(TABLES_AN_OCTAVE * math.log2(LEAST_EXPONENT))
_LAST_TABLE = math.ceil(TABLES_AN_OCTAVE * math.log2(MOST_EXPONENT))
# Differences smaller than this are rounding. They lie in blank or clipped stretches, which show no speckle.
_LEAST_BITS = int(np.float32(1e-5).view(np.int32))
_MOST_BITS = int(np.float32(2).view(np.int32))
# The deviation of speckle over its mean, in amplitudes: 0.52 for one look, and about this on most sonars.
USUAL_SPREAD = 0.4
# Echoes count as compressed in part from the first skew down, and in full from the second.
COMPRESSED_SKEWS = (0.15, -0.1)
# Fewer windows of raw samples than this show nothing.
LEAST_WINDOWS = 8


def _log_table(exponent: float) -> Array:
    """(256,) int8: the contrast of a level whose ratio to the mean is 1 + (index / RATIO_STEPS - 1) / exponent.

    So the steps are as fine in contrast at any exponent. Squaring turns levels into amplitudes.
    """
    ratios = np.maximum(1 + ((np.arange(256) + 0.5) / RATIO_STEPS - 1) / exponent, 0) ** (2 * exponent)
    contrast = np.minimum(np.log((ratios + SHADOW_FLOOR) / (1 + SHADOW_FLOOR)), MAX_CONTRAST)
    return np.rint(CONTRAST_STEPS * contrast).astype(np.int8)


LOG_TABLES = np.array([_log_table(2 ** (i / TABLES_AN_OCTAVE)) for i in range(_FIRST_TABLE, _LAST_TABLE + 1)])


class Curve(Struct):
    apart: int  # the columns between two cells that are compared
    sums: Array  # (2, RING, 2) float32: a row's total of differences in log amplitude, and their count


def allocate(sample_cells: float) -> Curve:
    """`sample_cells` is the width of a sample. Cells that share one would look smoother than the seabed is."""
    apart = min(max(ROUGHNESS_COLUMNS, math.ceil(1.5 * sample_cells)), N)
    return Curve(apart, zeros((2, RING, 2), np.float32))


def clear(curve: Curve) -> None:
    curve.sums.fill(0)


@step
def _measure(curve: Curve, side: int, row: int, level: Array, first: int, far: int) -> None:
    """Note the roughness of a row's seabed, which runs from column `first` up to `far`."""
    total = count = load(level, 0, N) * 0
    done, stop = first, far - curve.apart
    while done < stop:
        c = min(done, len(level) - N - curve.apart)
        near, beyond = load(level, c, N), load(level, c + curve.apart, N)
        share = within(greater(near - beyond, beyond - near) / (near + beyond), c, done, stop)
        total = total + between(share, float_bits(share), _LEAST_BITS, _MOST_BITS)
        count = count + between(near * 0 + 1, float_bits(share), _LEAST_BITS, _MOST_BITS)
        done = c + N
    # Levels are square roots, so that share is a quarter of the difference in log amplitude.
    curve.sums[side, row & MASK, 0] = 4 * total_of(total)
    curve.sums[side, row & MASK, 1] = total_of(count)


@step
def _exponent_at(curve: Curve, side: int, row: int) -> float:
    """The power for one row, from the rows within `GAIN_REACH_ROWS` of it."""
    total = count = 0.0
    for other in range(row + GAIN_REACH_ROWS, row - GAIN_REACH_ROWS, -ROUGHNESS_EVERY_ROWS):
        total += curve.sums[side, other & MASK, 0]
        count += curve.sums[side, other & MASK, 1]
    if count == 0.0:
        return 1.0
    return min(max(ROUGHNESS * count / total, LEAST_EXPONENT), MOST_EXPONENT)


@step
def _compression_at(samples: Samples, side: int, row: int) -> float:
    """The power that turns the echoes near a row into amplitudes, by the speckle of their raw samples."""
    spread = skew = count = 0.0
    for other in range(max(row - GAIN_REACH_ROWS, 0), row + GAIN_REACH_ROWS):
        window = samples.rows[side, other & MASK]
        if window.spread > 0:
            spread, skew, count = spread + window.spread, skew + window.skew, count + 1
    if samples.decibels or count < LEAST_WINDOWS:
        return 1.0
    none, full = COMPRESSED_SKEWS
    share = min(max((skew / count - none) / (full - none), 0.0), 1.0)
    return 1 + share * (min(max(USUAL_SPREAD * count / spread, 1.0), MOST_EXPONENT) - 1)


@step
def table_for(exponent: float) -> int:
    """The index in `LOG_TABLES` of the nearest exponent."""
    return int(TABLES_AN_OCTAVE * math.log(exponent) / math.log(2.0) - _FIRST_TABLE + 0.5)


@loops
def estimate(curve: Curve, samples: Samples, rows: Rows, start: int, stop: int) -> None:
    """Set `exponent` and `compression` behind the new rows. Each holds for `ROUGHNESS_EVERY_ROWS` rows."""
    for side in range(2):
        for row in range(start - RATIO_LAG, stop - RATIO_LAG):
            r, before, ahead = row & MASK, (row - 1) & MASK, (row + GAIN_REACH_ROWS) & MASK
            exponent, compression = rows.exponent[side, before], rows.compression[side, before]
            if row % ROUGHNESS_EVERY_ROWS == 0:
                _measure(curve, side, ahead, rows.level[side, ahead], rows.first[side, ahead], rows.far[ahead])
                exponent, compression = _exponent_at(curve, side, row), _compression_at(samples, side, row)
            rows.exponent[side, r], rows.compression[side, r] = exponent, compression
