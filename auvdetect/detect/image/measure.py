"""An object's centre, size and shadow, from the regions of highlight and shadow around its peak."""

import math

import numpy as np

from auvdetect.detect.image.peaks import clutter_at
from auvdetect.detect.image.rows import MASK, PAD, REPORT_LAG, Rows, assert_held, wipe
from auvdetect.jit import Struct, loops, step
from auvdetect.model.recipe import CONTRAST_STEPS
from auvdetect.records import Array

# The window that is measured, in cells from the peak: along track either way, toward the sonar, and away from it.
REACH_ROWS = 20
NEAR_COLUMNS = 24
FAR_COLUMNS = 160
# The centre is never taken to be farther than this from the peak.
MAX_SHIFT = 10
# A bright object lifts the mean that its columns are divided by, so they look a little dark before and after it. From
# model format 4, a shadow must therefore have this share of the highlight's contrast.
LEAST_SHADOW_SHARE = 0.35

CHIP_ROWS, CHIP_COLUMNS, CHIP_NEAR_COLUMNS = 41, 64, 24
assert_held(REPORT_LAG + MAX_SHIFT + max(REACH_ROWS, CHIP_ROWS // 2))
_GREYS = np.minimum(100.0 * np.exp(0.8 * np.arange(-128, 128) / CONTRAST_STEPS), 255).astype(np.uint8)


class Workspace(Struct):
    """Working memory for one measurement, around the peak."""

    least_shadow_share: float
    window: Array  # smoothed contrast
    spans: Array  # by row: the start and end of the shadow; 0 and 0 where there is none
    cells: Array  # those of the object
    queue: Array  # row and column of cells whose neighbours are still to be looked at
    chip: Array


def allocate(version: int) -> Workspace:
    """`version` is that of the model's format."""
    height = 2 * REACH_ROWS + 1
    return Workspace(
        least_shadow_share=LEAST_SHADOW_SHARE if version >= 4 else 0.0,
        window=np.zeros((height, NEAR_COLUMNS + FAR_COLUMNS), np.int8),
        spans=np.zeros((height, 2), np.int64),
        cells=np.zeros((height, 2 * NEAR_COLUMNS), np.bool_),
        queue=np.zeros((height * 2 * NEAR_COLUMNS, 2), np.int64),
        chip=np.zeros((CHIP_ROWS, CHIP_COLUMNS), np.uint8),
    )


@step
def _darkest_run(line: Array, limit: float) -> tuple[float, int, int]:
    """The darkness, start and end of the darkest run of a row that starts near the peak.

    Darkness is summed contrast beyond `limit`, so a run may span a surface echo or a crest.
    """
    total = lowest = best = 0.0
    since = NEAR_COLUMNS - 12  # the column after the lowest total so far
    start = end = 0
    for x in range(NEAR_COLUMNS - 12, len(line)):
        total += min(max(-line[x] - limit, -1.5 * limit), limit)
        if total - lowest > best:
            best, start, end = total - lowest, since, x + 1
        if total <= lowest:
            if x >= 2 * NEAR_COLUMNS - 4:
                break
            lowest, since = total, x + 1
    return best, start, end


@step
def _brightest(window: Array) -> tuple[int, int, int]:
    """The contrast, row and column of the brightest cell beside the peak."""
    top, y, x = 0, 0, 0
    for row in range(REACH_ROWS - 3, REACH_ROWS + 4):
        for column in range(NEAR_COLUMNS - 6, NEAR_COLUMNS + 3):
            if window[row, column] > top:
                top, y, x = window[row, column], row, column
    return top, y, x


@step
def _find_shadow(window: Array, least: float, least_share: float, spans: Array) -> None:
    """Fill `spans`: find the darkest run near the peak, then follow it along track both ways while runs overlap."""
    depth = 0
    for y in range(REACH_ROWS - 3, REACH_ROWS + 4):
        for x in range(NEAR_COLUMNS - 1, NEAR_COLUMNS + 16):
            depth = max(depth, -window[y, x])
    if depth < least_share * _brightest(window)[0]:
        return
    limit, best, middle = max(least, 0.5 * depth), 0.0, REACH_ROWS
    for y in range(REACH_ROWS - 3, REACH_ROWS + 4):
        darkness = _darkest_run(window[y], limit)[0]
        if darkness > best:
            best, middle = darkness, y
    for direction in range(-1, 2, 2):
        y, near, far = middle, 0, window.shape[1]
        while 0 <= y < len(window):
            darkness, start, end = _darkest_run(window[y], limit)
            if darkness <= 0.25 * best or start >= far or end <= near:
                break
            spans[y, 0], spans[y, 1] = start, end
            near, far = start, end
            y += direction


@step
def _longest(spans: Array, last: int) -> tuple[float, float]:
    """Where the shadow starts and ends, over its longest rows. NaN if there is none or the swath's edge cuts it."""
    longest, start, end, count = 1, 0.0, 0.0, 0
    for y in range(len(spans)):
        longest = max(longest, spans[y, 1] - spans[y, 0])
    for y in range(len(spans)):
        if spans[y, 1] - spans[y, 0] >= 0.8 * longest:
            if spans[y, 1] >= last:
                return math.nan, math.nan
            start, end, count = start + spans[y, 0], end + spans[y, 1], count + 1
    return (start / count, end / count) if count else (math.nan, math.nan)


@step
def _find_outline(work: Workspace, least: float) -> None:
    """The object's cells: the highlight beside the peak, as far as it throws a shadow, and the shadow's near edge."""
    window, spans, cells, queue = work.window, work.spans, work.cells, work.queue
    top, y, x = _brightest(window)
    low, high = len(window), 0
    for row in range(len(window)):
        if spans[row, 1]:
            low, high = min(low, row - 1, y), max(high, row + 2, y + 1)
    low, high = (max(low, 0), min(high, len(window))) if high else (0, len(window))
    limit, done = max(least, 0.5 * top), 0
    count = 1 if top > limit else 0
    # Flood fill from the brightest cell.
    queue[0, 0], queue[0, 1] = y, x
    cells[y, x] = top > limit
    while done < count:
        y, x = queue[done, 0], queue[done, 1]
        done += 1
        for row in range(max(y - 1, low), min(y + 2, high)):
            for column in range(max(x - 1, 0), min(x + 2, cells.shape[1])):
                if not cells[row, column] and window[row, column] > limit:
                    cells[row, column] = True
                    queue[count, 0], queue[count, 1] = row, column
                    count += 1
    for row in range(len(window)):
        if spans[row, 1]:
            cells[row, spans[row, 0] - 1] = cells[row, spans[row, 0]] = True


@step
def _footprint(cells: Array, stretch: float) -> tuple[float, float, float, float]:
    """Row, column, length and width of the rectangle that has the same moments as the marked cells, all in cells.

    `stretch` is the ground range that a unit of slant range covers.
    """
    n = sy = sx = syy = sxx = sxy = 0.0
    for y in range(len(cells)):
        for x in range(cells.shape[1]):
            if cells[y, x]:
                n += 1
                sy += y
                sx += x
                syy += y * y
                sxx += x * x
                sxy += x * y
    if n == 0:
        return float(REACH_ROWS), float(NEAR_COLUMNS), math.nan, math.nan
    row, column = sy / n, sx / n
    # The variances, with 1/12 for the extent of a cell. The eigenvalues of the covariance are `mean` +- `half`.
    along = syy / n - row * row + 1 / 12
    across = (sxx / n - column * column + 1 / 12) * stretch**2
    half = math.hypot((along - across) / 2, (sxy / n - row * column) * stretch)
    mean = (along + across) / 2
    return row, column, math.sqrt(12 * (mean + half)), math.sqrt(12 * max(mean - half, 1 / 12))


@loops
def measure(
    work: Workspace, rows: Rows, table: Array, slot: int, slant: bool
) -> tuple[int, float, float, float, float, float]:
    """Row and column of the centre; length and width on the ground; the shadow's start and end. All in cells."""
    peak = table[slot]
    side, row, origin = peak.side, peak.row, peak.column - NEAR_COLUMNS
    width = min(NEAR_COLUMNS + FAR_COLUMNS, rows.columns - origin)
    window, spans = work.window, work.spans
    for y in range(len(window)):
        line, out = rows.smooth[side, (row - REACH_ROWS + y) & MASK, PAD + origin :], window[y]
        for x in range(len(out)):
            out[x] = line[x] if x < width else 0
        spans[y, 0] = spans[y, 1] = 0
        wipe(work.cells[y])
    clutter = clutter_at(rows, peak)
    _find_shadow(window, 1.0 * clutter, work.least_shadow_share, spans)
    _find_outline(work, 1.5 * clutter)

    sine = rows.altitude[row & MASK] / (peak.column + 0.5)
    stretch = 1.0 / math.sqrt(max(1.0 - sine * sine, 0.25)) if slant and sine > 0.0 else 1.0
    y, x, length, object_width = _footprint(work.cells, stretch)
    centre = row + min(max(round(y) - REACH_ROWS, -MAX_SHIFT), MAX_SHIFT)
    column = peak.column + min(max(x - NEAR_COLUMNS, -MAX_SHIFT), MAX_SHIFT)
    if column < rows.first[side, centre & MASK]:
        centre, column = row, float(peak.column)
    start, end = _longest(spans, width - 1)
    return centre, column + 0.5, length, object_width, origin + start, origin + end


@loops
def draw_chip(work: Workspace, rows: Rows, side: int, row: int, column: int) -> None:
    """Fill `work.chip` with the grey levels around a cell; black off the seabed."""
    out, near = work.chip, column - CHIP_NEAR_COLUMNS
    for y in range(CHIP_ROWS):
        r = (row - CHIP_ROWS // 2 + y) & MASK
        wipe(out[y])
        for c in range(max(near, rows.first[side, r]), min(near + CHIP_COLUMNS, rows.columns)):
            out[y, c - near] = _GREYS[rows.contrast[side, r, PAD + c] + 128]
