"""Dark bars at a candidate, set against the bars that the seabed around it has in each direction.

A dull object shows only as a straight shadow. Ripples are straight and dark too, but only along their crests, so the
seabed's response in each direction both measures the ripples and says how much a bar in that direction means.
"""

import math
from typing import Any

import numpy as np

from auvdetect.detect.image.peaks import Peak
from auvdetect.detect.image.rows import MASK, PAD, SCORE_LAG, Rows, assert_held
from auvdetect.jit import inline, step
from auvdetect.jit.simd import N, between, cast, columns_from, greater, largest, load, total_of
from auvdetect.model.recipe import (
    BAR_ANGLES,
    BAR_COLUMNS,
    BAR_POINTS,
    BAR_ROWS,
    BAR_SEABED_ROWS,
    CONTRAST_STEPS,
    LEAST_BAR_SPREAD,
    THIN_BAR_CELLS,
    WIDE_BAR_CELLS,
)
from auvdetect.records import Array

THIN, WIDE = range(2)


def _points() -> Array:
    """(THIN and WIDE, angles, points, 2): the row and column of each point of a bar. Angle 0 lies along track."""
    thin = np.linspace(-0.5, 0.5, BAR_POINTS) * THIN_BAR_CELLS
    length, width = WIDE_BAR_CELLS
    wide = np.add.outer(np.linspace(-0.5, 0.5, BAR_POINTS // 2) * length, [-0.5j * width, 0.5j * width]).ravel()
    turned = np.array([thin, wide])[:, None] * np.exp(1j * np.pi * np.arange(BAR_ANGLES) / BAR_ANGLES)[:, None]
    return np.rint(np.stack([turned.real, turned.imag], axis=-1)).astype(np.int64)


POINTS = _points()
_REACH = max(BAR_SEABED_ROWS) + int(POINTS.max())
assert_held(SCORE_LAG + _REACH)
_ACROSS = np.sin(np.pi * np.arange(BAR_ANGLES) / BAR_ANGLES) ** 2
# The darkest bar is looked for in this many columns at once, of which those in `BAR_COLUMNS` count.
_TRIED = N // 2
_IS_TRIED = (np.arange(_TRIED) <= BAR_COLUMNS[1] - BAR_COLUMNS[0]).astype(np.int16)
assert BAR_COLUMNS[1] - BAR_COLUMNS[0] < _TRIED


@inline
def _point(smooth: Array, points: Array, k: int, row: int, column: int) -> int:
    """Where point `k` of the bar that is centred in this cell lies, among all of one side's cells."""
    return ((row + points[k, 0]) & MASK) * smooth.shape[1] + PAD + column + points[k, 1]


@step
def _darkest(rows: Rows, peak: Peak, points: Array) -> float:
    """The mean darkness of the darkest such bar at the peak, in steps of contrast; 0 if none is dark."""
    smooth, column = rows.smooth[peak.side], peak.column + BAR_COLUMNS[0]
    darkest = none = load(_IS_TRIED, 0, _TRIED) * 0
    for along in BAR_ROWS:
        darkness = none
        for k in range(BAR_POINTS):
            at = _point(smooth, points, k, peak.row + along, column)
            darkness = darkness - cast(load(smooth, at, _TRIED), np.int16)
        darkest = greater(darkest, darkness)
    return largest(darkest * load(_IS_TRIED, 0, _TRIED)) / BAR_POINTS


@step
def _spread(rows: Rows, peak: Peak, points: Array) -> float:
    """The mean size of such bars' contrast on the seabed before and after the peak, in steps."""
    smooth, start, count = rows.smooth[peak.side], peak.column - N // 2, 0
    sizes = none = columns_from(0) * 0
    for along in BAR_SEABED_ROWS:
        low, high = max(start, rows.first[peak.side, (peak.row + along) & MASK]), min(start + N, rows.columns)
        if low < high:
            sums = none
            for k in range(BAR_POINTS):
                sums = sums + cast(load(smooth, _point(smooth, points, k, peak.row + along, start), N), np.int16)
            sizes = sizes + between(greater(sums, 0 - sums), columns_from(start), low, high)
            count += high - low
    return total_of(cast(sizes, np.float32)) / (BAR_POINTS * max(count, 1)) + LEAST_BAR_SPREAD


@step
def describe(rows: Rows, peak: Peak, out: Any) -> None:
    """Set the `bars` group in the record of features."""
    thin = wide = by_direction = crests = mean = across = 0.0
    for angle in range(BAR_ANGLES):
        darkness, spread = _darkest(rows, peak, POINTS[THIN, angle]), _spread(rows, peak, POINTS[THIN, angle])
        thin, by_direction = max(thin, darkness), max(by_direction, darkness / spread)
        wide = max(wide, _darkest(rows, peak, POINTS[WIDE, angle]))
        crests, mean = max(crests, spread), mean + spread / BAR_ANGLES
        across += _ACROSS[angle] * spread / BAR_ANGLES
    out.thin_bar = math.log1p(thin / mean)
    out.wide_bar = math.log1p(wide / mean)
    out.bar_by_direction = math.log1p(by_direction)
    out.bar_depth = max(thin, wide) / CONTRAST_STEPS
    out.ripples = math.log(crests / mean)
    out.ripples_across = 2 * across / mean - 1
