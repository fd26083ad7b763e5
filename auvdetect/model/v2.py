"""Model format 2: its features and its loader."""

from dataclasses import replace

from auvdetect.model import v1
from auvdetect.model.archive import Arrays, json_object, numbers
from auvdetect.model.recipe import (
    CNN_CLASSES,
    IN_DOUBT,
    LOOK_COLUMNS,
    LOOK_ROWS,
    NEAR_M,
    RIDGE_COLUMNS,
    RIDGE_FROM_ROWS,
    RIDGE_REACH_COLUMNS,
    RIDGE_SHARE,
    RIDGE_TO_ROWS,
    RIVALS,
)
from auvdetect.model.weights import Gate, Model, Recipe

GROUPS = {
    "grey": v1.GROUPS["grey"],
    "contrast": v1.GROUPS["contrast"],
    "foreground": ("foreground", "range", "deviation", "shadow"),
    "context": ("clutter", "coarse_clutter", "nadir", "visible"),
    "look": ("distance", "along", "across", "noise"),
    "shape": ("object", "mine", *CNN_CLASSES),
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
