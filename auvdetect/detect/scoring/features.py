"""What the network is told about a candidate. All but the paper's grey histogram is relative to the local clutter."""

import math
from typing import Any

import numpy as np

from auvdetect.detect.image.peaks import Peak, Peaks, at, clutter_at, first_from
from auvdetect.detect.image.rows import GROUP, GROUP_MASK, MASK, PAD, SCORE_LAG, Rows, assert_held, wipe
from auvdetect.detect.scoring import bars
from auvdetect.detect.scoring.cnn import PackedCNN, convolve
from auvdetect.jit import Struct, inline, step
from auvdetect.jit.simd import N, alternate, between, cast, columns_from, greater, lesser, load, sqrt, store, total_of
from auvdetect.model import RECIPES
from auvdetect.model.recipe import (
    BINS,
    CELL_M,
    CNN_CODES,
    CONTRAST_STEPS,
    FOREGROUND_STEPS,
    IN_DOUBT,
    LEAST_NOISE,
    LOOK_COLUMNS,
    LOOK_ROWS,
    NADIR_COLUMNS,
    NEAR_M,
    PATCH_CLUTTER,
    PATCH_COLUMNS,
    PATCH_GAIN,
    PATCH_NEAR_COLUMNS,
    PATCH_ROWS,
    REGION_FAR,
    REGION_NEAR,
    REGION_ROWS,
    RIVAL_REACH_ROWS,
    SHADOW_WEIGHT,
    USUAL_ALTITUDE,
)
from auvdetect.model.v1 import (
    FRAME_CELLS,
    HISTORY_PRIOR_ROWS,
    HISTORY_ROWS,
    NEIGHBOUR_COLUMNS,
    NEIGHBOUR_FROM,
    NEIGHBOUR_ROWS,
    NEIGHBOUR_SPAN,
    OWN_COLUMNS,
    OWN_ROWS,
    PLAINLY_NOTHING,
)
from auvdetect.records import Array

assert_held(SCORE_LAG + max(PATCH_ROWS // 2, LOOK_ROWS))
assert N <= PATCH_COLUMNS <= 2 * N
_REGION_CELLS = (2 * REGION_ROWS + 1) * (REGION_NEAR + REGION_FAR + 1)


def _fields_of_every_format() -> tuple[tuple[str, ...], np.dtype]:
    """The features of all model formats, so that one kernel serves them all; and a record type of the same layout.

    Numbered features, such as a histogram's bins, are one array in the record, under the name of their group.
    """
    names: list[str] = []
    fields: list[tuple[Any, ...]] = []
    for recipe in RECIPES.values():
        for group, members in recipe.groups.items():
            new = [name for name in members if name not in names]
            names += new
            if new and group in ("grey", "contrast", "code"):
                fields.append((group, "f4", len(new)))
            else:
                fields += [(name, "f4") for name in new]
    return tuple(names), np.dtype(fields)


ALL, _FIELDS = _fields_of_every_format()
Named = Any  # one record of _FIELDS, inside a kernel


class Features(Struct):
    values: Array  # in the order of the features of the model's recipe, once `publish` has run
    places: Array  # where each of those is in `computed`
    computed: Array  # in the order of ALL
    named: Array  # the same memory as one record
    bins: Array  # scratch space for a histogram: the bin of each cell, and the count in each bin
    counts: Array


class Sampling(Struct):
    """How the pings sampled the seabed."""

    full_scale: float  # of a sample
    slant: bool
    sample_m: float
    centre_ping: Array  # the grid's ring, by row


def allocate(version: int) -> Features:
    places = [ALL.index(name) for name in RECIPES[version].features]
    computed = np.zeros(len(ALL), np.float32)
    return Features(
        values=np.zeros(len(places), np.float32),
        places=np.array(places),
        computed=computed,
        named=computed.view(_FIELDS),
        bins=np.zeros(_REGION_CELLS, np.uint32),
        counts=np.zeros(BINS, np.int64),
    )


@step
def _altitude(rows: Rows, peak: Peak) -> float:
    """In cells. Where it is unknown, the usual share of the range."""
    altitude = rows.altitude[peak.row & MASK]
    return altitude if altitude > 0.0 else USUAL_ALTITUDE * rows.columns


@inline
def _region(rows: Rows, peak: Peak, row: int) -> tuple[int, int]:
    """The first column and the one after the last, in this row, of the highlight and the start of its shadow."""
    near = max(peak.column - REGION_NEAR, rows.first[peak.side, row & MASK])
    return near, max(min(peak.column + REGION_FAR + 1, rows.columns), near)


@inline
def _bin_of(value: float) -> np.int32:
    return np.int32(min(max(value, 0.0), BINS - 1.0))


@step
def _count(bins: Array, counts: Array) -> None:
    """Fill `counts` from each cell's bin. Counting each cell as it is binned would be slower."""
    wipe(counts)
    for i in range(len(bins)):
        counts[bins[i]] += 1


@step
def _contrast_histogram(rows: Rows, peak: Peak, features: Features) -> None:
    """The `contrast` group, and `visible`."""
    out, cells, per_bin = features.named[0], 0, 1.0 / clutter_at(rows, peak)
    for row in range(peak.row - REGION_ROWS, peak.row + REGION_ROWS + 1):
        near, far = _region(rows, peak, row)
        smooth, own = rows.smooth[peak.side, row & MASK, PAD + near : PAD + far], features.bins[cells:]
        cells += len(smooth)
        for c in range(len(smooth)):
            own[c] = _bin_of(BINS / 2 + smooth[c] * per_bin)
    _count(features.bins[:cells], features.counts)
    for k in range(BINS):
        out.contrast[k] = math.sqrt(features.counts[k] / cells)
    out.visible = cells / _REGION_CELLS


@step
def grey_histogram(rows: Rows, peak: Peak, floor: float, full_scale: float, features: Features) -> None:
    """Add the `grey` group, which few models read. `floor` is the noise floor that was added to the peak's row."""
    cells = 0
    for row in range(peak.row - REGION_ROWS, peak.row + REGION_ROWS + 1):
        near, far = _region(rows, peak, row)
        for c in range(near, far):
            level = rows.level[peak.side, row & MASK, c]
            features.bins[cells] = _bin_of((level * level - floor) * (BINS / full_scale))
            cells += 1
    _count(features.bins[:cells], features.counts)
    for k in range(BINS):
        features.named[0].grey[k] = features.counts[k] / cells


@step
def _foreground(rows: Rows, peak: Peak, out: Named) -> None:
    """The `foreground` group, which is the peak's score and its three parts; and the clutter and `nadir`."""
    side, r, c = peak.side, peak.row & MASK, peak.column
    clutter = rows.clutter[side, (peak.row // GROUP) & GROUP_MASK]
    whole, by_range = peak.strength / FOREGROUND_STEPS, rows.range[side, r, c] / clutter[0, c]
    by_deviation = 0.5 * rows.deviation[side, r, c] / clutter[1, c]
    out.foreground = math.log1p(whole)
    out.range = math.log1p(by_range)
    out.deviation = math.log1p(by_deviation)
    out.shadow = math.log1p(max(whole - by_range - by_deviation, 0.0) / SHADOW_WEIGHT)
    out.clutter = math.log(clutter[1, c] / CONTRAST_STEPS)
    out.coarse_clutter = math.log(clutter[2, c] / clutter[1, c])
    out.nadir = math.exp((rows.first[side, r] - c) / NADIR_COLUMNS)


@step
def _competition(peaks: Peaks, index: int, columns: int, out: Named) -> None:
    """How common such a peak has been over the last 50 m, and how busy the seabed right around it is."""
    peak, rivals, neighbours = at(peaks, index), 0.0, 0.0
    for i in range(first_from(peaks, index, peak.row - HISTORY_ROWS), peaks.counts[0].found):
        other = at(peaks, i)
        along, across = abs(other.row - peak.row), abs(other.column - peak.column)
        if other.row > peak.row + RIVAL_REACH_ROWS:
            break
        beside = other.side == peak.side
        if beside and along <= OWN_ROWS and across <= OWN_COLUMNS:
            continue
        rivals += min(max((other.strength - peak.strength) / FOREGROUND_STEPS + 1.0, 0.0), 1.0)
        if beside and along <= NEIGHBOUR_ROWS and across <= NEIGHBOUR_COLUMNS:
            neighbours += min(max(other.strength / FOREGROUND_STEPS - NEIGHBOUR_FROM, 0.0), NEIGHBOUR_SPAN)
    cells = 2 * columns * (min(peak.row, HISTORY_ROWS) + RIVAL_REACH_ROWS + HISTORY_PRIOR_ROWS)
    out.rivals = math.log1p(rivals * FRAME_CELLS / cells)
    out.neighbours = math.log1p(neighbours)


@step
def _look(rows: Rows, peak: Peak, sampling: Sampling, out: Named) -> None:
    """How well the sonar sees this place. The grid shows nothing finer than a cell, so finer counts the same."""
    side, start, stop, cells = peak.side, peak.row, peak.row, 0
    near, far = peak.column - LOOK_COLUMNS, min(peak.column + LOOK_COLUMNS, rows.columns)
    speckles = columns_from(0) * 0
    for row in range(peak.row - LOOK_ROWS, peak.row + LOOK_ROWS + 1, 2):
        r = row & MASK
        if rows.first[side, r] < rows.columns:
            start, stop, low = min(start, row), max(stop, row), max(near, rows.first[side, r])
            for c in range(near, far, N):
                contrast = cast(load(rows.contrast[side, r], PAD + c, N), np.int16)
                difference = contrast - cast(load(rows.smooth[side, r], PAD + c, N), np.int16)
                speckles = speckles + between(greater(difference, 0 - difference), columns_from(c), low, far)
            cells += max(far - low, 0)
    speckle = total_of(cast(speckles, np.float32))
    pings = sampling.centre_ping[stop & MASK] - sampling.centre_ping[start & MASK]
    out.distance = math.log(max((peak.column + 0.5) * CELL_M / NEAR_M, 1.0))
    out.along = math.log(max((stop - start) / max(pings, 1), 1.0))
    out.across = math.log(max(sampling.sample_m / CELL_M, 1.0))
    out.noise = math.log((speckle / cells + LEAST_NOISE) / CONTRAST_STEPS)


@step
def _lay_patch(rows: Rows, peak: Peak, slant: bool, flip: bool, image: Array) -> None:
    """Two channels: contrast, and the sine of the grazing angle or -1 off the seabed."""
    side, near = peak.side, peak.column - PATCH_NEAR_COLUMNS
    scale = np.float32(PATCH_GAIN / (clutter_at(rows, peak) + PATCH_CLUTTER))
    altitude = np.float32(_altitude(rows, peak))
    lift = np.float32(0) if slant else altitude * altitude
    # The two vectors across the patch overlap.
    for x in (0, PATCH_COLUMNS - N):
        column = columns_from(near + x)
        distance = cast(greater(column, 1), np.float32)
        grazing = lesser(altitude / sqrt(distance * distance + lift), 1)
        for y in range(PATCH_ROWS):
            r = (peak.row + (PATCH_ROWS // 2 - y if flip else y - PATCH_ROWS // 2)) & MASK
            contrast = scale * cast(load(rows.contrast[side, r], PAD + near + x, N), np.float32)
            on_seabed = between(grazing * 0 + 1, column, rows.first[side, r], rows.columns)
            sine = grazing * on_seabed + (on_seabed - 1)
            store(image, 2 * ((y + 1) * (PATCH_COLUMNS + 2) + 1 + x), alternate(contrast, sine))


@step
def _either(a: float, b: float) -> float:
    """The log odds of the union of two classes."""
    return max(a, b) + math.log1p(math.exp(-abs(a - b)))


@step
def classify(rows: Rows, peak: Peak, version: int, slant: bool, cnn: PackedCNN, features: Features) -> None:
    """Add the CNN's log odds and its last hidden layer. In doubt, each is the mean over both directions of travel."""
    out = features.named[0]
    flip_from = PLAINLY_NOTHING if version == 1 else IN_DOUBT[0]
    flip_to = IN_DOUBT[1] if version == 2 else math.inf
    codes, odds = cnn.images[cnn.layers[-2].target :], cnn.images[cnn.layers[-1].target :]
    for flip in range(2):
        # Each pass adds half of its outputs. Without a second run, those of the first are added twice.
        if flip == 0 or flip_from < 2 * out.object < flip_to:
            _lay_patch(rows, peak, slant, flip == 1, cnn.images)
            convolve(cnn)
        pebble, rock, made = odds[1] - odds[0], odds[2] - odds[0], odds[3] - odds[0]
        no_object = _either(0.0, pebble)
        out.object += 0.5 * (_either(rock, made) - no_object)
        out.mine += 0.5 * (made - _either(no_object, rock))
        out.pebble += 0.5 * pebble
        out.rock += 0.5 * rock
        out.made += 0.5 * made
        for k in range(CNN_CODES):
            out.code[k] += 0.5 * codes[k]


@step
def made_odds(features: Features) -> float:
    """The log odds of a made object against a rock or a pebble, once `classify` has run."""
    out = features.named[0]
    return out.made - _either(np.float64(out.rock), np.float64(out.pebble))


@step
def describe(rows: Rows, peaks: Peaks, index: int, version: int, sampling: Sampling, features: Features) -> None:
    """Compute the features of peak `index`, but for the CNN's and the `grey` group."""
    peak, out = at(peaks, index), features.named[0]
    wipe(features.computed)
    _contrast_histogram(rows, peak, features)
    _foreground(rows, peak, out)
    if version == 1:
        _competition(peaks, index, rows.columns, out)
    else:
        _look(rows, peak, sampling, out)
    if version >= 3:
        bars.describe(rows, peak, out)


@step
def publish(features: Features) -> None:
    """Copy the features that the model's recipe names into `features.values`."""
    for i in range(len(features.places)):
        features.values[i] = features.computed[features.places[i]]
