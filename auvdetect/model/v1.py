"""Model format 1: its whole recipe and its loader.

This file is frozen. Stored models were fitted to features computed with exactly these values, and golden features in
the tests hold them in place. A different value belongs to a new version, in a module of its own.

Windows are in cells. `ROWS` run along track and `COLUMNS` across it; a `REACH` counts to either side of the centre.
"""

import numpy as np

from auvdetect.model.archive import Array, Arrays, json_object, numbers
from auvdetect.model.weights import CNN, Model, Recipe

# The grid
CELL_M = 0.12
# Added to every cell, as a share of the recent mean echo, so that noise in the dark gives no contrast.
NOISE_FLOOR = 0.025
# Unknown samples are filled from their neighbour, unless an object could hide among them.
MAX_HOLE_M = 0.3
BOTTOM_LAG_ROWS = 6

# Gain
GAIN_REACH_ROWS = 32
# Within this many columns of the first return, the mean is taken along the bottom line and not down the column.
GAIN_NEAR_COLUMNS = 40
# Running sums of floats gather rounding error, so they start afresh this often.
RESUM_ROWS = 256
# An echo's ratio to the mean is rounded to this many steps for each unit, to look up its logarithm.
RATIO_STEPS = 100
# Contrast is the natural log of that ratio, stored in this many steps for each unit.
CONTRAST_STEPS = 48
MAX_CONTRAST = 1.6
# In steps. Five squares of it fit 16 bits.
DARKEST = -112
# Shadows differ in depth from sonar to sonar; this floor under the ratio makes them alike.
SHADOW_FLOOR = 0.15
STRIPE_REACH_COLUMNS = 50
# Stripes are measured on contrast clipped to this many steps, so that an object does not count as one.
STRIPE_CLIP = 17

# Filters and foreground
FILTER_ROWS = 5
RANGE_COLUMNS = 7
DEVIATION_COLUMNS = 9
# Ripples and speckle average out over a box this wide, and a shadow does not.
COARSE_COLUMNS = 15
CLUTTER_REACH = 24
# Added to the mean range, deviation and coarse. On a perfectly smooth seabed, any speck would otherwise stand out.
LEAST_CLUTTER = (0.175 * CONTRAST_STEPS, 0.05 * CONTRAST_STEPS, 0.04 * CONTRAST_STEPS)
SHADOW_WEIGHT = 0.5
# The foreground score is stored as an integer, in this many steps for each unit.
FOREGROUND_STEPS = 256

# Peaks and candidates
PEAK_REACH_ROWS = 4
PEAK_REACH_COLUMNS = 5
PEAK_FLOOR = 4.8
# A peak is a candidate unless this many stronger ones lie within reach. That bounds the work on any seabed.
RIVALS = 4
RIVAL_REACH_ROWS = 18
RIVAL_REACH_COLUMNS = 250
# One object raises peaks this far apart, and farther along its shadow. Only the best of them is reported.
OVERLAP_REACH_ROWS = 9
OVERLAP_COLUMNS = 16
SHADOW_ROWS = 6
SHADOW_COLUMNS = 32

# Features
BINS = 16
# The histograms cover a highlight and the start of its shadow: rows either side, columns nearer and farther.
REGION_ROWS, REGION_NEAR, REGION_FAR = 5, 7, 13
# `nadir` falls by a factor of e over this many columns from the first return.
NADIR_COLUMNS = 10.0
# `rivals` is the rate of peaks about as strong, over this much track, for this many cells (60 m by 60 m).
HISTORY_ROWS = 400
FRAME_CELLS = 250_000
# These rows are added to the history, so that a short one gives no wild rate.
HISTORY_PRIOR_ROWS = 60
# Peaks within this reach belong to the object itself.
OWN_ROWS, OWN_COLUMNS = 12, 30
# `neighbours` sums the foreground score of peaks within this reach, counting what lies in this span.
NEIGHBOUR_ROWS, NEIGHBOUR_COLUMNS = 50, 60
NEIGHBOUR_FROM, NEIGHBOUR_SPAN = 5.0, 3.0

# The CNN
PATCH_ROWS = 32
PATCH_COLUMNS = 48
PATCH_NEAR_COLUMNS = 16
# A patch is multiplied by PATCH_GAIN / (clutter + PATCH_CLUTTER). The constant keeps a hint of a shadow's depth.
PATCH_GAIN, PATCH_CLUTTER = 0.6, 0.2 * CONTRAST_STEPS
# Altitude as a share of the range, where it is not known.
USUAL_ALTITUDE = 0.12
# Below these log odds of an object, the patch is not run a second time, flipped along track.
PLAINLY_NOTHING = -2.0
CNN_CLASSES = ("pebble", "rock", "made")
CNN_CODES = 32

GROUPS = {
    "grey": tuple(f"grey_{i}" for i in range(BINS)),
    "contrast": tuple(f"contrast_{i}" for i in range(BINS)),
    "foreground": ("foreground", "range", "deviation", "shadow"),
    "context": ("clutter", "nadir", "visible", "rivals", "neighbours", "coarse_clutter"),
    "shape": ("object", "mine", *CNN_CLASSES),
    "code": tuple(f"code_{i}" for i in range(CNN_CODES)),
}

RECIPE = Recipe(
    version=1,
    # Exactly the values that version 1 files record. The version number stands for the others.
    geometry={
        "cell_m": CELL_M,
        "bottom_lag_rows": BOTTOM_LAG_ROWS,
        "gain_reach_rows": GAIN_REACH_ROWS,
        "gain_near_columns": GAIN_NEAR_COLUMNS,
        "stripe_reach_columns": STRIPE_REACH_COLUMNS,
        "contrast_steps": CONTRAST_STEPS,
        "filter_rows": FILTER_ROWS,
        "range_columns": RANGE_COLUMNS,
        "deviation_columns": DEVIATION_COLUMNS,
        "coarse_columns": COARSE_COLUMNS,
        "clutter_reach": CLUTTER_REACH,
        "peak_reach_rows": PEAK_REACH_ROWS,
        "peak_reach_columns": PEAK_REACH_COLUMNS,
        "peak_floor": PEAK_FLOOR,
        "rivals": RIVALS,
        "rival_reach_rows": RIVAL_REACH_ROWS,
        "rival_reach_columns": RIVAL_REACH_COLUMNS,
        "overlap_reach_rows": OVERLAP_REACH_ROWS,
        "patch_rows": PATCH_ROWS,
        "patch_columns": PATCH_COLUMNS,
        "patch_near_columns": PATCH_NEAR_COLUMNS,
        "bins": BINS,
    },
    groups=GROUPS,
    max_file_bytes=128 << 10,
)
FEATURES = RECIPE.features
FEATURE_SETS = {
    "full": tuple(name for name in FEATURES if name not in GROUPS["grey"]),
    "paper": GROUPS["grey"],
    "foreground": ("foreground",),
}


def load_cnn(arrays: Arrays) -> CNN:
    """Take the `shape_` arrays. The kernel checks no bounds, so this must prove that the layers fit."""
    strides = numbers(arrays, "shape_strides", None).tolist()
    if arrays["shape_strides"].dtype.kind == "f" or not 2 <= len(strides) <= 16 or strides[-2:] != [0, 0]:
        raise ValueError("the CNN must end in two dense layers")
    rows, columns, channels = PATCH_ROWS, PATCH_COLUMNS, 2
    for i, stride in enumerate(strides):
        kernel = numbers(arrays, f"shape_kernel_{i}", None, None, channels, None)
        channels = kernel.shape[3]
        numbers(arrays, f"shape_affine_{i}", 2, channels)
        if stride in (1, 2):
            fits = kernel.shape[:2] in ((3, 3), (2 + stride, 2 + stride)) and columns % (6 * stride) == 0
            rows, columns = rows // stride, columns // stride
        else:
            fits, rows, columns = stride == 0 and kernel.shape[:2] == (rows, columns), 1, 1
        wanted = {len(strides) - 2: (CNN_CODES,), len(strides) - 1: (1 + len(CNN_CLASSES),)}
        if not fits or channels not in wanted.get(i, range(16, 257, 16)):
            raise ValueError(f"layer {i} of the CNN does not fit")
    return CNN({name: array for name, array in arrays.items() if name.startswith("shape_")})


def load_layer(arrays: Arrays, key: str, inputs: int) -> tuple[Array, Array]:
    layer = numbers(arrays, key, inputs + 1, None).astype(np.float32)
    if not layer.size:
        raise ValueError("a layer has no units")
    return layer[:-1], layer[-1]


def load(arrays: Arrays) -> Model:
    """The model in a version 1 file's arrays. Raises ValueError where they do not fit together."""
    return load_as(RECIPE, arrays)


def load_as(recipe: Recipe, arrays: Arrays) -> Model:
    """The arrays that later versions store in the same way, checked against the given version's recipe."""
    stored = json_object(arrays, "recipe")
    names = stored.get("features")
    if stored.get("geometry") != recipe.geometry:
        raise ValueError("its grid or windows are not those of its format version")
    if not isinstance(names, list) or not names or any(name not in recipe.features for name in names):
        raise ValueError("it names unknown features")
    scale, offset, direct = numbers(arrays, "inputs", 3, len(names))
    hidden: list[tuple[Array, Array]] = []
    while (key := f"hidden_{len(hidden)}") in arrays:
        hidden.append(load_layer(arrays, key, len(hidden[-1][1]) if hidden else len(names)))
    output = numbers(arrays, "output", len(hidden[-1][1]) + 1 if hidden else 1)
    uses_cnn = any(name in GROUPS["shape"] + GROUPS["code"] for name in names)
    return Model(
        recipe=recipe,
        features=tuple(names),
        input_scale=scale,
        input_offset=offset,
        hidden=tuple(hidden),
        output=output[:-1],
        direct=direct,
        intercept=float(output[-1]),
        threshold=float(numbers(arrays, "threshold")),
        cnn=load_cnn(arrays) if uses_cnn else None,
        provenance=json_object(arrays, "provenance"),
        frames=numbers(arrays, "frames", None, 16).astype(np.uint8),
    )


def foreground_model() -> Model:
    """The untrained baseline: its score is the foreground score, as log(1 + score)."""
    one, none = np.ones(1), np.zeros(0)
    return Model(
        recipe=RECIPE,
        features=FEATURE_SETS["foreground"],
        input_scale=one,
        input_offset=0 * one,
        hidden=(),
        output=none,
        direct=one,
        intercept=0.0,
        threshold=0.0,
    )
