"""The features that a model may be trained on, by the names that `auvdetect train --features` takes."""

from auvdetect.model import LATEST

_GREY, _CODE = LATEST.groups["grey"], LATEST.groups["code"]

FEATURE_SETS = {
    "full": tuple(name for name in LATEST.features if name not in _GREY + _CODE),
    "paper": _GREY,  # Shao & Japkowicz's histogram of raw grey levels
    "foreground": ("foreground",),  # the untrained baseline
}
