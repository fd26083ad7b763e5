"""The kernel that draws a sheet on a tile. Each pixel looks up its own echo, so no turn can leave a hole."""

import math

from auvdetect.jit import loops, step
from auvdetect.model.recipe import CELL_M
from auvdetect.records import Array
from auvdetect.survey.mosaic.sheets import QUALITY_STEP_M


@step
def _sample(greys: Array, side: int, row: float, column: float) -> float:
    """Bilinear over the cells that were seen; 0 if those weigh less than half."""
    i, j = int(row), int(column)
    below, beyond = min(i + 1, greys.shape[1] - 1), min(j + 1, greys.shape[2] - 1)
    down, out = row - i, column - j
    a, b, c, d = greys[side, i, j], greys[side, i, beyond], greys[side, below, j], greys[side, below, beyond]
    value = (1 - down) * ((1 - out) * a + out * b) + down * ((1 - out) * c + out * d)
    if a and b and c and d:
        return value
    seen = (1 - down) * ((1 - out) * (a > 0) + out * (b > 0)) + down * ((1 - out) * (c > 0) + out * (d > 0))
    return value / seen if seen >= 0.5 else 0.0


@step
def _widened(low: float, high: float, y: float, a: complex, b: complex) -> tuple[float, float]:
    """A span of x, widened to where the edge from `a` to `b` crosses the scan line."""
    if (a.imag <= y) == (b.imag <= y):
        return low, high
    x = a.real + (y - a.imag) * (b.real - a.real) / (b.imag - a.imag)
    return min(low, x), max(high, x)


@step
def _across(quality: Array, span: int, step_m: float) -> tuple[float, float]:
    """How far to starboard the drawn part of a span starts and ends."""
    low, high = math.inf, -math.inf
    if quality[0, span, -1] and quality[1, span, -1]:
        return -quality.shape[2] * step_m, quality.shape[2] * step_m
    for i in range(quality.shape[2]):
        if quality[0, span, i]:
            low, high = min(low, -(i + 1) * step_m), max(high, -i * step_m)
        if quality[1, span, i]:
            low, high = min(low, i * step_m), max(high, (i + 1) * step_m)
    return low, high


@loops
def paint(
    tile: Array, places: Array, beams: Array, rows: Array, greys: Array, below_m: Array, quality: Array, cell_m: float
) -> int:
    """Draw on `tile` (grey and quality x rows x columns) where the sheet is the better look; gives the pixels set.

    `places` are the knots, as column + row * 1j with pixel centres at whole numbers, and `beams` are a metre to
    starboard there.
    """
    size, range_m, count = tile.shape[1], greys.shape[2] * cell_m, 0
    step_m = QUALITY_STEP_M * cell_m / CELL_M
    for k in range(len(places) - 1):
        near_m, far_m = _across(quality, k, step_m)
        if near_m > far_m:
            continue
        start, end, first, last = places[k], places[k + 1], beams[k], beams[k + 1]
        a, b, c, d = start + near_m * first, start + far_m * first, end + far_m * last, end + near_m * last
        if max(a.real, b.real, c.real, d.real) < 0 or min(a.real, b.real, c.real, d.real) > size:
            continue
        top, bottom = min(a.imag, b.imag, c.imag, d.imag), max(a.imag, b.imag, c.imag, d.imag)
        scale = 1.0 / abs(first * last)
        for y in range(max(math.ceil(top), 0), min(math.floor(bottom) + 1, size)):
            # In a turn the two beams cross, so the diagonals may be the outer edges.
            low, high = _widened(math.inf, -math.inf, y, a, b)
            for one, other in ((c, d), (b, c), (d, a), (a, c), (b, d)):
                low, high = _widened(low, high, y, one, other)
            if low > high:
                continue
            for x in range(max(math.ceil(low - 1e-6), 0), min(math.floor(high + 1e-6) + 1, size)):
                # The real parts lie along each beam, and the imaginary ones ahead of it or behind.
                before = (complex(x, y) - start) * first.conjugate()
                after = (complex(x, y) - end) * last.conjugate()
                if before.imag * after.imag > 0 or before.imag == after.imag:
                    continue
                share = before.imag / (before.imag - after.imag)
                across_m = (before.real + share * (after.real - before.real)) * scale
                side, ground_m = 1 if across_m > 0 else 0, abs(across_m)
                worth = quality[side, k, min(int(ground_m / step_m), quality.shape[2] - 1)]
                if worth <= tile[1, y, x]:
                    continue
                row = min(max(rows[k] + share * (rows[k + 1] - rows[k]), 0.0), greys.shape[1] - 1.0)
                altitude_m = below_m[int(row + 0.5)]
                slant_m = math.sqrt(ground_m * ground_m + altitude_m * altitude_m)
                if not slant_m < range_m:
                    continue
                grey = _sample(greys, side, row, max(slant_m / cell_m - 0.5, 0.0))
                if grey > 0:
                    tile[0, y, x], tile[1, y, x] = int(grey + 0.5), worth
                    count += 1
    return count
