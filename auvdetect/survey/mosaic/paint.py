"""The kernel that draws a sheet on a tile. Each pixel looks up its own echo, so no turn can leave a hole.

Points on the tile are complex: column + i row, with pixel centres at whole numbers.
"""

import math

from auvdetect.jit import loops, step
from auvdetect.model.recipe import CELL_M
from auvdetect.records import Array
from auvdetect.survey.mosaic.quality import QUALITY_STEP_M

# The layers of a tile.
GREY, QUALITY = 0, 1
PORT, STARBOARD = 0, 1


@step
def _bilinear(greys: Array, side: int, row: float, column: float) -> float:
    """Interpolate (2, rows, columns) `greys` over the cells that hold data; 0 if those weigh less than half."""
    top, near = int(row), int(column)
    bottom, far = min(top + 1, greys.shape[1] - 1), min(near + 1, greys.shape[2] - 1)
    down, out = row - top, column - near
    top_near, top_far = greys[side, top, near], greys[side, top, far]
    bottom_near, bottom_far = greys[side, bottom, near], greys[side, bottom, far]

    top_value = (1 - out) * top_near + out * top_far
    bottom_value = (1 - out) * bottom_near + out * bottom_far
    value = (1 - down) * top_value + down * bottom_value
    if top_near and top_far and bottom_near and bottom_far:
        return value

    top_weight = (1 - out) * (top_near > 0) + out * (top_far > 0)
    bottom_weight = (1 - out) * (bottom_near > 0) + out * (bottom_far > 0)
    weight = (1 - down) * top_weight + down * bottom_weight
    return value / weight if weight >= 0.5 else 0.0


@step
def _echo(greys: Array, altitude_m: Array, cell_m: float, side: int, row: float, ground_range_m: float) -> float:
    """The grey of a sheet at a fractional row and a ground range; 0 beyond its range or where it has no data."""
    row = min(max(row, 0.0), greys.shape[1] - 1.0)
    row_altitude_m = altitude_m[int(row + 0.5)]
    slant_m = math.sqrt(ground_range_m * ground_range_m + row_altitude_m * row_altitude_m)
    if slant_m < greys.shape[2] * cell_m:  # False too if the altitude is unknown.
        return _bilinear(greys, side, row, max(slant_m / cell_m - 0.5, 0.0))
    return 0.0


@step
def _drawn_extent_m(quality: Array, span: int, step_m: float) -> tuple[float, float]:
    """Where the drawn part of a span starts and ends, in metres to starboard. The start is larger if none is drawn."""
    steps = quality.shape[2]
    if quality[PORT, span, -1] and quality[STARBOARD, span, -1]:
        return -steps * step_m, steps * step_m
    left_m, right_m = math.inf, -math.inf
    for index in range(steps):
        if quality[PORT, span, index]:
            left_m, right_m = min(left_m, -(index + 1) * step_m), max(right_m, -index * step_m)
        if quality[STARBOARD, span, index]:
            left_m, right_m = min(left_m, index * step_m), max(right_m, (index + 1) * step_m)
    return left_m, right_m


@step
def _scan_line(y: float, a: complex, b: complex, c: complex, d: complex) -> tuple[float, float]:
    """The least and greatest x at which row `y` crosses the hull of four corners. The least is larger if it misses.

    In a turn the two beams cross, so the diagonals may be outer edges too.
    """
    low, high = math.inf, -math.inf
    for start, end in ((a, b), (c, d), (b, c), (d, a), (a, c), (b, d)):
        if (start.imag <= y) != (end.imag <= y):
            x = start.real + (y - start.imag) * (end.real - start.real) / (end.imag - start.imag)
            low, high = min(low, x), max(high, x)
    return low, high


@loops
def paint(
    tile: Array,
    places: Array,
    beams: Array,
    rows: Array,
    greys: Array,
    altitude_m: Array,
    quality: Array,
    cell_m: float,
) -> int:
    """Draw a sheet on a tile wherever the sheet is the better look. Returns the number of pixels set.

    tile: (2, size, size) uint8, the layers GREY and QUALITY.
    places: (P,) complex, the sheet's poses on the tile.
    beams: (P,) complex, the step on the tile that is one metre to starboard at each pose.
    rows: (P,) the row of the sheet at each pose.
    greys, altitude_m, quality, cell_m: as in `Sheet`.
    """
    size = tile.shape[1]
    step_m = QUALITY_STEP_M * cell_m / CELL_M
    pixels_set = 0
    for span in range(len(places) - 1):
        left_m, right_m = _drawn_extent_m(quality, span, step_m)
        if left_m > right_m:
            continue

        # The span's footprint is the quadrilateral a, b, c, d between the beams at its two ends.
        start, end = places[span], places[span + 1]
        start_beam, end_beam = beams[span], beams[span + 1]
        a, b = start + left_m * start_beam, start + right_m * start_beam
        c, d = end + right_m * end_beam, end + left_m * end_beam
        if max(a.real, b.real, c.real, d.real) < 0 or min(a.real, b.real, c.real, d.real) > size:
            continue
        top, bottom = min(a.imag, b.imag, c.imag, d.imag), max(a.imag, b.imag, c.imag, d.imag)
        to_metres = 1.0 / abs(start_beam * end_beam)

        for y in range(max(math.ceil(top), 0), min(math.floor(bottom) + 1, size)):
            low, high = _scan_line(y, a, b, c, d)
            if low > high:
                continue
            for x in range(max(math.ceil(low - 1e-6), 0), min(math.floor(high + 1e-6) + 1, size)):
                # The pixel as each beam sees it: the real part lies along the beam, the imaginary ahead or behind.
                from_start = (complex(x, y) - start) * start_beam.conjugate()
                from_end = (complex(x, y) - end) * end_beam.conjugate()
                if from_start.imag * from_end.imag > 0 or from_start.imag == from_end.imag:
                    continue  # The beam did not sweep over it.

                share = from_start.imag / (from_start.imag - from_end.imag)
                across_m = (from_start.real + share * (from_end.real - from_start.real)) * to_metres
                side = STARBOARD if across_m > 0 else PORT
                pixel_quality = quality[side, span, min(int(abs(across_m) / step_m), quality.shape[2] - 1)]
                if pixel_quality <= tile[QUALITY, y, x]:
                    continue

                row = rows[span] + share * (rows[span + 1] - rows[span])
                grey = _echo(greys, altitude_m, cell_m, side, row, abs(across_m))
                if grey > 0:
                    tile[GREY, y, x] = int(grey + 0.5)
                    tile[QUALITY, y, x] = pixel_quality
                    pixels_set += 1
    return pixels_set
