"""Model format 3. It undoes the display curve, and adds the `bars` features: dark bars, and the ripples among them."""

from auvdetect.model import recipe, v2
from auvdetect.model.weights import Recipe

GROUPS = {
    **v2.GROUPS,
    "bars": ("thin_bar", "wide_bar", "bar_by_direction", "bar_depth", "ripples", "ripples_across"),
}

RECIPE = Recipe(
    version=3,
    geometry={
        **{name: value for name, value in v2.RECIPE.geometry.items() if name != "doubt_to"},
        "roughness": recipe.ROUGHNESS,
        "roughness_columns": recipe.ROUGHNESS_COLUMNS,
        "least_exponent": recipe.LEAST_EXPONENT,
        "most_exponent": recipe.MOST_EXPONENT,
        "dull_columns": recipe.DULL_COLUMNS,
        "dull_weight": recipe.DULL_WEIGHT,
        "bar_angles": recipe.BAR_ANGLES,
        "thin_bar_cells": recipe.THIN_BAR_CELLS,
    },
    groups=GROUPS,
    allows_gate=True,
    max_file_bytes=256 << 10,
)
