"""The ring buffers of grid rows that the stages share.

A row is `recipe.CELL_M` of track, and a column is as much slant range. The stages run in this order: `grid`, `bottom`,
`curve`, `gain`, `filters`, `foreground`, `hidden`, `peaks` and `blind`. Each has a `Struct` for its state, `allocate`
and `clear` to make and reset that, and one kernel, which is told that the rows from `start` to `stop` are new.

Row `r` of a segment lives at `r & MASK`. Each stage trails the newest row by a fixed lag and works through the rows one
by one, so no result depends on how many rows a call brings. Rows before the first and after the last are blank.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from auvdetect.jit import Struct, inline, step
from auvdetect.jit.simd import N, between, columns_from, load, total_of
from auvdetect.model import recipe
from auvdetect.records import Array

RING = 256
MASK = RING - 1
# The most rows in one call.
CHUNK = 112
# Zeros either side of a row, so that no window needs a border rule.
PAD = 64
# Clutter and hidden seabed change slowly, and are kept for groups of rows and tiles of columns.
GROUP = 4
GROUP_MASK = RING // GROUP - 1
TILE = 8
# The signal is judged for slabs of this many rows: about 2 m of track.
SLAB = 16
SLAB_MASK = RING // SLAB - 1

# How many rows each result trails the newest row: the lag of its input, plus how far ahead it looks.
BOTTOM_LAG = recipe.BOTTOM_LAG_ROWS + 1
RATIO_LAG = BOTTOM_LAG + recipe.GAIN_REACH_ROWS
CONTRAST_LAG = RATIO_LAG + 1
SMOOTH_LAG = CONTRAST_LAG + 1
FILTER_LAG = SMOOTH_LAG + recipe.FILTER_ROWS // 2
# The highest band of the shadow filter reaches a row farther than the other filters.
FOREGROUND_LAG = FILTER_LAG + 1 + recipe.CLUTTER_REACH
PEAK_LAG = FOREGROUND_LAG + recipe.PEAK_REACH_ROWS
SCORE_LAG = PEAK_LAG + recipe.RIVAL_REACH_ROWS
REPORT_LAG = SCORE_LAG + recipe.OVERLAP_REACH_ROWS

# Why seabed was not searched. The constants below are indices into this.
REASONS = (
    None, "lost pings", "lost bottom", "side missing", "dense clutter", "large shadow", "noise only", "no texture",
    "stuck buffer", "samples reversed", "copy of other side", "constant samples", "clipped", "beyond reach",
    "decibels as linear", "linear as decibels",
)  # fmt: skip
SEARCHED, LOST_PINGS, LOST_BOTTOM, SIDE_MISSING, DENSE_CLUTTER, LARGE_SHADOW, NOISE_ONLY, NO_TEXTURE = range(8)
STUCK, REVERSED, COPY, CONSTANT, CLIPPED, BEYOND_REACH, DECIBELS, NOT_DECIBELS = range(8, len(REASONS))
# The bits of `Rows.hidden`.
DARK, CLUTTERED, UNEVEN, CROWDED = 1, 2, 4, 8


class Rows(Struct):
    """Side 0 is port. `width` is `width_of(columns)`, and a padded row has `PAD` more columns at each end.

    Contrast, and what is derived from it, is in steps of 1 / `recipe.CONTRAST_STEPS` of a natural log of amplitude.
    """

    columns: int  # of the grid
    level: Array  # (2, RING, width) float32: square root of the amplitude
    status: Array  # (2, RING) uint8: SEARCHED, or why the whole row of this side is not
    first: Array  # (2, RING) int32: the first column of seabed; `columns` for a blank row
    stuck: Array  # (2, RING) bool: whether the row was made of pings that repeat earlier ones
    overlap: Array  # (RING,) float32: the correlation of its noise with the row before, through a shared ping
    far: Array  # (RING,) int32: the column after the last one that the pings reached
    altitude: Array  # (RING,) float32, in cells; NaN where unknown
    exponent: Array  # (2, RING) float32: the power to which the echoes are raised for their contrast
    compression: Array  # (2, RING) float32: the power that would turn them into amplitudes, as far as is evident
    contrast: Array  # (2, RING, padded) int8; 0 off the seabed
    smooth: Array  # (2, RING, padded) int8: contrast after a 3 x 3 blur
    range: Array  # (2, RING, width) uint8: the local maximum less the local minimum of `smooth`
    deviation: Array  # (2, RING, width) uint8, in half steps: its local standard deviation
    coarse: Array  # (2, RING, width) uint8, in half steps: the magnitude of its mean over a wide box
    foreground: Array  # (2, RING, padded) int16, in steps of 1 / `recipe.FOREGROUND_STEPS`
    clutter: Array  # (2, RING / GROUP, 3, width) float32: the means of range, deviation and coarse, in whole steps
    hidden: Array  # (2, RING / GROUP, width / TILE) uint8: DARK, CLUTTERED, UNEVEN and CROWDED bits
    blind: Array  # (2, RING / SLAB, width / TILE) uint8: SEARCHED, or what is wrong with the signal there


def assert_held(rows_back: int) -> None:
    """Each reader of the ring states how far it looks behind the oldest new row, so that none reads a reused slot."""
    assert rows_back + CHUNK <= RING, f"a ring of {RING} rows cannot hold {rows_back} behind a chunk of {CHUNK}"


def record(*names: str, dtype: DTypeLike = np.float64) -> Array:
    """One record of zeros with named fields, in an array of one: numba takes that much faster than a bare record."""
    return np.zeros(1, [(name, dtype) for name in names])


def width_of(columns: int) -> int:
    """Rows are a whole number of vectors wide, so that loops have no scalar tail."""
    return -(-columns // 64) * 64


def zeros(shape: int | tuple[int, ...], dtype: DTypeLike) -> Array:
    """An array that starts on a cache line. Otherwise every vector would straddle two."""
    size = (shape if isinstance(shape, int) else math.prod(shape)) * np.dtype(dtype).itemsize
    memory = np.zeros(size + 64, np.uint8)
    start = -memory.ctypes.data % 64
    return memory[start : start + size].view(dtype).reshape(shape)


def allocate(columns: int) -> Rows:
    width = width_of(columns)
    plain, padded = (2, RING, width), (2, RING, width + 2 * PAD)
    return Rows(
        columns=columns,
        level=zeros(plain, np.float32),
        status=zeros((2, RING), np.uint8),
        first=zeros((2, RING), np.int32),
        stuck=zeros((2, RING), np.bool_),
        overlap=zeros(RING, np.float32),
        far=zeros(RING, np.int32),
        altitude=zeros(RING, np.float32),
        exponent=np.ones((2, RING), np.float32),
        compression=np.ones((2, RING), np.float32),
        contrast=zeros(padded, np.int8),
        smooth=zeros(padded, np.int8),
        range=zeros(plain, np.uint8),
        deviation=zeros(plain, np.uint8),
        coarse=zeros(plain, np.uint8),
        foreground=zeros(padded, np.int16),
        clutter=zeros((2, RING // GROUP, 3, width), np.float32),
        hidden=zeros((2, RING // GROUP, width // TILE), np.uint8),
        blind=zeros((2, RING // SLAB, width // TILE), np.uint8),
    )


def clear(rows: Rows) -> None:
    """Make every row blank. The stages write the rest before they read it."""
    rows.first.fill(rows.columns)
    rows.status.fill(LOST_PINGS)


@step
def wipe(values: Array) -> None:
    """Zero a flat array. numba's own slice assignment is several times slower."""
    for i in range(len(values)):
        values[i] = 0


@inline
def window(level: Array, start: int) -> float:
    """The sum of four columns from `start`, which is moved to lie inside the row."""
    return total_of(load(level, min(max(start, 0), len(level) - 4), 4))


@inline
def within(values: Any, start: int, low: int, high: int) -> Any:
    """A vector of the columns from `start`, with 0 in those before `low` and from `high` on."""
    if low <= start and start + N <= high:
        return values
    return between(values, columns_from(start), low, high)
