"""Model format 4. It raises the foreground score on ripples, so that objects among them become candidates."""

from dataclasses import replace

from auvdetect.model import recipe, v3

RECIPE = replace(
    v3.RECIPE,
    version=4,
    geometry={
        **v3.RECIPE.geometry,
        "ripple_ratio_from": recipe.RIPPLE_RATIOS[0],
        "ripple_ratio_to": recipe.RIPPLE_RATIOS[1],
        "most_ripple_gain": recipe.MOST_RIPPLE_GAIN,
    },
)
