"""Model format 1: its features, and the constants that only it uses."""

from auvdetect.model import recipe
from auvdetect.model.weights import Recipe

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
    "grey": tuple(f"grey_{i}" for i in range(recipe.BINS)),
    "contrast": tuple(f"contrast_{i}" for i in range(recipe.BINS)),
    "foreground": ("foreground", "range", "deviation", "shadow"),
    "context": ("clutter", "nadir", "visible", "rivals", "neighbours", "coarse_clutter"),
    "shape": ("object", "mine", *recipe.CNN_CLASSES),
    "code": tuple(f"code_{i}" for i in range(recipe.CNN_CODES)),
}

RECIPE = Recipe(
    version=1,
    # Exactly the values that version 1 files record. The version number stands for the others.
    geometry={
        "cell_m": recipe.CELL_M,
        "bottom_lag_rows": recipe.BOTTOM_LAG_ROWS,
        "gain_reach_rows": recipe.GAIN_REACH_ROWS,
        "gain_near_columns": recipe.GAIN_NEAR_COLUMNS,
        "stripe_reach_columns": recipe.STRIPE_REACH_COLUMNS,
        "contrast_steps": recipe.CONTRAST_STEPS,
        "filter_rows": recipe.FILTER_ROWS,
        "range_columns": recipe.RANGE_COLUMNS,
        "deviation_columns": recipe.DEVIATION_COLUMNS,
        "coarse_columns": recipe.COARSE_COLUMNS,
        "clutter_reach": recipe.CLUTTER_REACH,
        "peak_reach_rows": recipe.PEAK_REACH_ROWS,
        "peak_reach_columns": recipe.PEAK_REACH_COLUMNS,
        "peak_floor": recipe.PEAK_FLOOR,
        "rivals": RIVALS,
        "rival_reach_rows": recipe.RIVAL_REACH_ROWS,
        "rival_reach_columns": recipe.RIVAL_REACH_COLUMNS,
        "overlap_reach_rows": recipe.OVERLAP_REACH_ROWS,
        "patch_rows": recipe.PATCH_ROWS,
        "patch_columns": recipe.PATCH_COLUMNS,
        "patch_near_columns": recipe.PATCH_NEAR_COLUMNS,
        "bins": recipe.BINS,
    },
    groups=GROUPS,
    allows_gate=False,
    max_file_bytes=128 << 10,
)
