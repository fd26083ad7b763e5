"""Model format 2. It adds the `look` features, the rule for long objects and the gate, and allows more candidates.

It drops `rivals` and `neighbours`, through which the peaks around an object changed its score.
"""

from auvdetect.model import recipe, v1
from auvdetect.model.weights import Recipe

GROUPS = {
    "grey": v1.GROUPS["grey"],
    "contrast": v1.GROUPS["contrast"],
    "foreground": v1.GROUPS["foreground"],
    "context": ("clutter", "coarse_clutter", "nadir", "visible"),
    "look": ("distance", "along", "across", "noise"),
    "shape": v1.GROUPS["shape"],
    "code": v1.GROUPS["code"],
}

RECIPE = Recipe(
    version=2,
    geometry={
        **v1.RECIPE.geometry,
        "rivals": recipe.RIVALS,
        "ridge_from_rows": recipe.RIDGE_FROM_ROWS,
        "ridge_to_rows": recipe.RIDGE_TO_ROWS,
        "ridge_columns": recipe.RIDGE_COLUMNS,
        "ridge_reach_columns": recipe.RIDGE_REACH_COLUMNS,
        "ridge_share": recipe.RIDGE_SHARE,
        "near_m": recipe.NEAR_M,
        "look_rows": recipe.LOOK_ROWS,
        "look_columns": recipe.LOOK_COLUMNS,
        "doubt_from": recipe.IN_DOUBT[0],
        "doubt_to": recipe.IN_DOUBT[1],
    },
    groups=GROUPS,
    allows_gate=True,
    max_file_bytes=256 << 10,
)
