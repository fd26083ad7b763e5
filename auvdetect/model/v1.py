"""The grid, the windows and the names of the features: all that training and the vehicle must agree on.

The kernels are compiled for these values. Every model records them, and one that records others is refused.
Windows are in cells. `ROWS` run along track and `COLUMNS` across it; a `REACH` counts to either side of the centre.
"""

CELL_M = 0.12

BOTTOM_LAG_ROWS = 6
GAIN_REACH_ROWS = 32
# This many columns from the first return, the gain follows the bottom line and not the column.
GAIN_NEAR_COLUMNS = 40
STRIPE_REACH_COLUMNS = 50
# Contrast is the natural log of an echo over the seabed around it, stored in this many steps for each unit.
CONTRAST_STEPS = 48

FILTER_ROWS = 5
RANGE_COLUMNS = 7
DEVIATION_COLUMNS = 9
# Ripples and speckle average out over a box this wide, and a shadow does not.
COARSE_COLUMNS = 15
CLUTTER_REACH = 24

PEAK_REACH_ROWS = 4
PEAK_REACH_COLUMNS = 5
PEAK_FLOOR = 4.8
# A peak is a candidate unless this many stronger ones lie within reach. That bounds the work on any seabed.
RIVALS = 4
RIVAL_REACH_ROWS = 18
RIVAL_REACH_COLUMNS = 250
OVERLAP_REACH_ROWS = 9

PATCH_ROWS = 32
PATCH_COLUMNS = 48
PATCH_NEAR_COLUMNS = 16
BINS = 16

GEOMETRY = {name.lower(): value for name, value in dict(globals()).items() if name.isupper()}

SHAPE_CLASSES = ("pebble", "rock", "made")
SHAPE_CODES = 32

GROUPS = {
    "grey": tuple(f"grey_{i}" for i in range(BINS)),
    "contrast": tuple(f"contrast_{i}" for i in range(BINS)),
    "foreground": ("foreground", "range", "deviation", "shadow"),
    "context": ("clutter", "nadir", "visible", "rivals", "neighbours", "coarse_clutter"),
    "shape": ("object", "mine", *SHAPE_CLASSES),
    "code": tuple(f"code_{i}" for i in range(SHAPE_CODES)),
}
FEATURES = tuple(name for group in GROUPS.values() for name in group)
FEATURE_SETS = {
    "full": tuple(name for name in FEATURES if name not in GROUPS["grey"]),
    "paper": GROUPS["grey"],
    "foreground": ("foreground",),
}
