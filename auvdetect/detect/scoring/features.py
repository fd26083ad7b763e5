"""What the network is told about a candidate. All but the paper's grey histogram is relative to the local clutter."""

import math

import numpy as np

from auvdetect.detect.image.foreground import SCALE, SHADOW_WEIGHT
from auvdetect.detect.image.peaks import COLUMN, FOUND, HISTORY_ROWS, ROW, SIDE, STRENGTH, Peaks, at, first_from
from auvdetect.detect.image.rows import GROUP, GROUP_MASK, MASK, PAD, Array, Rows
from auvdetect.detect.scoring import network
from auvdetect.detect.scoring.network import TARGET, Shapes
from auvdetect.jit import step
from auvdetect.model.v1 import (
    BINS,
    CONTRAST_STEPS,
    FEATURES,
    PATCH_COLUMNS,
    PATCH_NEAR_COLUMNS,
    PATCH_ROWS,
    RIVAL_REACH_ROWS,
    SHAPE_CODES,
)

GREY, CONTRAST, FOREGROUND, CLUTTER, OBJECT, CODE = (
    FEATURES.index(name) for name in ("grey_0", "contrast_0", "foreground", "clutter", "object", "code_0")
)
# The histograms cover a highlight and the start of its shadow.
REGION_ROWS, REGION_NEAR, REGION_FAR = 5, 7, 13
# Altitude as a share of the range, where it is not known.
USUAL_ALTITUDE = 0.12
# Rates of peaks are given for this many cells: 60 m by 60 m.
FRAME_CELLS = 250_000
OFF_SEABED = -128
# Below these log odds of an object, a second look from the other direction is not worth its time.
PLAINLY_NOTHING = -2.0


@step
def clutter_at(rows: Rows, peak: Array) -> float:
    """The mean deviation around a peak, in steps of contrast."""
    return rows.clutter[peak[SIDE], (peak[ROW] // GROUP) & GROUP_MASK, 1, peak[COLUMN]]


@step
def _altitude(rows: Rows, peak: Array) -> float:
    altitude = rows.altitude[peak[ROW] & MASK]
    return altitude if altitude > 0.0 else USUAL_ALTITUDE * rows.columns


@step
def _histograms(rows: Rows, peak: Array, floor: float, full_scale: float, out: Array) -> None:
    side, cells, per_bin = peak[SIDE], 0, 1.0 / clutter_at(rows, peak)
    grey, contrast = out[GREY : GREY + BINS], out[CONTRAST : CONTRAST + BINS]
    for row in range(peak[ROW] - REGION_ROWS, peak[ROW] + REGION_ROWS + 1):
        r = row & MASK
        level, smooth = rows.level[side, r], rows.smooth[side, r, PAD:]
        near, far = max(peak[COLUMN] - REGION_NEAR, rows.first[side, r]), peak[COLUMN] + REGION_FAR + 1
        for c in range(near, min(far, rows.columns)):
            contrast[int(min(max(BINS / 2 + smooth[c] * per_bin, 0.0), BINS - 1.0))] += 1
            grey[int(min(max((level[c] * level[c] - floor) * (BINS / full_scale), 0.0), BINS - 1.0))] += 1
            cells += 1
    for k in range(BINS):
        grey[k] /= cells
        contrast[k] = math.sqrt(contrast[k] / cells)
    out[CLUTTER + 2] = cells / ((2 * REGION_ROWS + 1) * (REGION_NEAR + REGION_FAR + 1))


@step
def _foreground(rows: Rows, peak: Array, out: Array) -> None:
    side, r, c = peak[SIDE], peak[ROW] & MASK, peak[COLUMN]
    clutter = rows.clutter[side, (peak[ROW] // GROUP) & GROUP_MASK]
    whole, by_range = peak[STRENGTH] / SCALE, rows.range[side, r, c] / clutter[0, c]
    by_deviation = 0.5 * rows.deviation[side, r, c] / clutter[1, c]
    out[FOREGROUND] = math.log1p(whole)
    out[FOREGROUND + 1] = math.log1p(by_range)
    out[FOREGROUND + 2] = math.log1p(by_deviation)
    out[FOREGROUND + 3] = math.log1p(max(whole - by_range - by_deviation, 0.0) / SHADOW_WEIGHT)
    out[CLUTTER] = math.log(clutter[1, c] / CONTRAST_STEPS)
    out[CLUTTER + 5] = math.log(clutter[2, c] / clutter[1, c])
    out[CLUTTER + 1] = math.exp((rows.first[side, r] - c) / 10.0)


@step
def _competition(peaks: Peaks, index: int, columns: int, out: Array) -> None:
    """How common such a peak has been over the last 50 m, and how busy the seabed right around it is."""
    peak, rivals, neighbours = at(peaks, index), 0.0, 0.0
    for i in range(first_from(peaks, index, peak[ROW] - HISTORY_ROWS), peaks.counts[FOUND]):
        other = at(peaks, i)
        along, across = abs(other[ROW] - peak[ROW]), abs(other[COLUMN] - peak[COLUMN])
        if other[ROW] > peak[ROW] + RIVAL_REACH_ROWS:
            break
        beside = other[SIDE] == peak[SIDE]
        if beside and along <= 12 and across <= 30:
            continue
        rivals += min(max((other[STRENGTH] - peak[STRENGTH]) / SCALE + 1.0, 0.0), 1.0)
        if beside and along <= 50 and across <= 60:
            neighbours += min(max(other[STRENGTH] / SCALE - 5.0, 0.0), 3.0)
    # The extra rows keep a short history from giving a wild rate.
    cells = 2 * columns * (min(peak[ROW], HISTORY_ROWS) + RIVAL_REACH_ROWS + 60)
    out[CLUTTER + 3] = math.log1p(rivals * FRAME_CELLS / cells)
    out[CLUTTER + 4] = math.log1p(neighbours)


@step
def patch_scale(clutter: float) -> float:
    """Scaling only part of the way to the clutter keeps a hint of how deep a shadow really is."""
    return 0.6 / (clutter + 0.2 * CONTRAST_STEPS)


@step
def _lay_patch(rows: Rows, peak: Array, slant: bool, flip: bool, image: Array) -> None:
    """Two channels: contrast, and the sine of the grazing angle or -1 off the seabed."""
    side, near = peak[SIDE], peak[COLUMN] - PATCH_NEAR_COLUMNS
    scale, altitude = np.float32(patch_scale(clutter_at(rows, peak))), np.float32(_altitude(rows, peak))
    lift = np.float32(0) if slant else altitude * altitude
    grazing = image[: 2 * PATCH_COLUMNS]  # the top border lends its room
    for x in range(PATCH_COLUMNS):
        distance = np.float32(max(near + x, 1))
        grazing[x] = min(altitude / np.sqrt(distance * distance + lift), np.float32(1))
    for y in range(PATCH_ROWS):
        r = (peak[ROW] + (PATCH_ROWS // 2 - y if flip else y - PATCH_ROWS // 2)) & MASK
        line, out = rows.contrast[side, r, PAD + near :], image[2 * ((y + 1) * (PATCH_COLUMNS + 2) + 1) :]
        low, high = np.int32(rows.first[side, r] - near), np.int32(rows.columns - near)
        for x in range(PATCH_COLUMNS):
            sine = grazing[x]
            out[2 * x] = scale * np.float32(line[x])
            out[2 * x + 1] = sine if low <= np.int32(x) < high else np.float32(-1)
    grazing[:] = 0


@step
def _either(a: float, b: float) -> float:
    return max(a, b) + math.log1p(math.exp(-abs(a - b)))


@step
def _shape(rows: Rows, peak: Array, slant: bool, shapes: Shapes, out: Array) -> None:
    """The filters' verdicts as log odds, and their last hidden layer: each the mean over both directions of travel."""
    codes, odds = shapes.images[shapes.layers[-2, TARGET] :], shapes.images[shapes.layers[-1, TARGET] :]
    for flip in range(2):
        if flip == 0 or out[OBJECT] > 0.5 * PLAINLY_NOTHING:
            _lay_patch(rows, peak, slant, flip == 1, shapes.images)
            network.convolve(shapes)
        pebble, rock, made = odds[1] - odds[0], odds[2] - odds[0], odds[3] - odds[0]
        lesser = _either(0.0, pebble)
        for k, value in enumerate((_either(rock, made) - lesser, made - _either(lesser, rock))):
            out[OBJECT + k] += 0.5 * value
        for k, value in enumerate((pebble, rock, made)):
            out[OBJECT + 2 + k] += 0.5 * value
        for k in range(SHAPE_CODES):
            out[CODE + k] += 0.5 * codes[k]


@step
def describe(rows: Rows, peaks: Peaks, index: int, shapes: Shapes, sonar: Array, floor: float, out: Array) -> None:
    """Fill `out` in the order of `recipe.FEATURES`. `sonar` holds the full scale, and 1 for slant range."""
    peak = at(peaks, index)
    out[:] = 0
    _histograms(rows, peak, floor, sonar[0], out)
    _foreground(rows, peak, out)
    _competition(peaks, index, rows.columns, out)
    if len(shapes.layers):
        _shape(rows, peak, sonar[1] > 0.0, shapes, out)
