"""Model format 2: its whole recipe and its loader.

Stored models were fitted to features computed with exactly these values, and golden features in the tests hold them in
place. A different value belongs to a new version. Windows are in cells, named as in version 1.

Taken over from version 1, whose module states their values:

- all that makes the picture and its peaks: the grid, gain, filters, foreground and peak floor;
- overlap suppression;
- the region of the histograms, `nadir`, and the CNN's patch and layers.
"""

from dataclasses import replace

from auvdetect.model import v1
from auvdetect.model.archive import Arrays, json_object, numbers
from auvdetect.model.weights import Gate, Model, Recipe

# Candidates
# A peak is a candidate unless this many stronger ones lie within version 1's reach. That bounds the work on any
# seabed, and leaves room for the densest field of mines.
RIVALS = 16
# The two ends of an object that lies along track are too far apart for overlap suppression. A peak is no candidate
# if a stronger one lies this many rows away and within these columns, and a ridge of the foreground joins them.
RIDGE_FROM_ROWS, RIDGE_TO_ROWS, RIDGE_COLUMNS = 10, 18, 16
# In each row between them, within this reach of the straight line, the ridge has this share of the weaker peak.
RIDGE_REACH_COLUMNS, RIDGE_SHARE = 2, 0.75

# The look
# `distance` is the log of the slant range over this, or 0 if nearer: there the beam is about as narrow as a cell.
NEAR_M = 30.0
# `along` and `noise` are measured over these rows either side. `noise` takes every second one, over these columns.
LOOK_ROWS, LOOK_COLUMNS = 16, 32
# Added to the noise, in steps of contrast, so that a picture with none has a logarithm.
LEAST_NOISE = 0.5

# The CNN. Only between these log odds of an object is the patch run a second time, flipped along track.
IN_DOUBT = (1.0, 3.0)

GROUPS = {
    "grey": v1.GROUPS["grey"],
    "contrast": v1.GROUPS["contrast"],
    "foreground": ("foreground", "range", "deviation", "shadow"),
    "context": ("clutter", "coarse_clutter", "nadir", "visible"),
    "look": ("distance", "along", "across", "noise"),
    "shape": ("object", "mine", *v1.CNN_CLASSES),
    "code": v1.GROUPS["code"],
}

RECIPE = Recipe(
    version=2,
    geometry=v1.RECIPE.geometry
    | {
        "rivals": RIVALS,
        "ridge_from_rows": RIDGE_FROM_ROWS,
        "ridge_to_rows": RIDGE_TO_ROWS,
        "ridge_columns": RIDGE_COLUMNS,
        "ridge_reach_columns": RIDGE_REACH_COLUMNS,
        "ridge_share": RIDGE_SHARE,
        "near_m": NEAR_M,
        "look_rows": LOOK_ROWS,
        "look_columns": LOOK_COLUMNS,
        "doubt_from": IN_DOUBT[0],
        "doubt_to": IN_DOUBT[1],
    },
    groups=GROUPS,
    max_file_bytes=256 << 10,
)
FEATURES = RECIPE.features
OF_CNN = GROUPS["shape"] + GROUPS["code"]
FEATURE_SETS = {
    "full": tuple(name for name in FEATURES if name not in GROUPS["grey"] + GROUPS["code"]),
    "paper": GROUPS["grey"],
    "foreground": ("foreground",),
}


def _load_gate(arrays: Arrays, names: object) -> Gate:
    if not isinstance(names, list) or not names or any(name not in FEATURES or name in OF_CNN for name in names):
        raise ValueError("its gate names features that it cannot have")
    weights, bias = v1.load_layer(arrays, "gate_hidden", len(names))
    output = numbers(arrays, "gate_output", len(bias) + 1)
    return Gate(
        features=tuple(names),
        weights=weights,
        bias=bias,
        output=output[:-1],
        intercept=float(output[-1]),
        level=float(numbers(arrays, "gate_level")),
    )


def load(arrays: Arrays) -> Model:
    """The model in a version 2 file's arrays. Raises ValueError where they do not fit together."""
    model, stored = v1.load_as(RECIPE, arrays), json_object(arrays, "recipe")
    return replace(model, gate=_load_gate(arrays, stored["gate"])) if "gate" in stored else model


def foreground_model() -> Model:
    """The untrained baseline, on this version's candidates."""
    return replace(v1.foreground_model(), recipe=RECIPE)
