"""Model format 1: its features, the constants in which it differs from `recipe`, and its loader."""

import numpy as np

from auvdetect.model.archive import Arrays, json_object, numbers
from auvdetect.model.recipe import (
    BINS,
    BOTTOM_LAG_ROWS,
    CELL_M,
    CLUTTER_REACH,
    CNN_CLASSES,
    CNN_CODES,
    COARSE_COLUMNS,
    CONTRAST_STEPS,
    DEVIATION_COLUMNS,
    FILTER_ROWS,
    GAIN_NEAR_COLUMNS,
    GAIN_REACH_ROWS,
    OVERLAP_REACH_ROWS,
    PATCH_COLUMNS,
    PATCH_NEAR_COLUMNS,
    PATCH_ROWS,
    PEAK_FLOOR,
    PEAK_REACH_COLUMNS,
    PEAK_REACH_ROWS,
    RANGE_COLUMNS,
    RIVAL_REACH_COLUMNS,
    RIVAL_REACH_ROWS,
    STRIPE_REACH_COLUMNS,
)
from auvdetect.model.weights import CNN, Model, Recipe
from auvdetect.records import Array

# A peak is a candidate unless this many stronger ones lie within reach. That bounds the work on any seabed.
RIVALS = 4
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
# Below these log odds of an object, the patch is not run a second time, flipped along track.
PLAINLY_NOTHING = -2.0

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
