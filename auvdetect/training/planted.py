"""Examples from objects planted in the training recordings, which show each kind on the survey's own seabed."""

from collections.abc import Iterable
from itertools import takewhile

import numpy as np

from auvdetect.detect.planting import MINES, Planter, plant
from auvdetect.model import Model
from auvdetect.records import SIDES, Swath
from auvdetect.training.examples import Examples, leading
from auvdetect.training.scan import scan

# Without harmless things among them, the network would learn to know planting, and not mines.
KINDS = (*MINES, "pit", "stain", "pebble")
DULL_SHARE = 0.35
EVERY_M = 8.0
# These bound the time that planting adds to training.
RECORDINGS_A_SURVEY, MAX_PINGS = 12, 4096


def planted_examples(swaths: Iterable[Swath], model: Model, seed: int) -> Examples:
    """The candidates on objects planted in the start of one recording. Its other candidates are left out."""
    planter, pings = Planter(seed=seed, kinds=KINDS, dull_share=DULL_SHARE, every_m=EVERY_M, clear=True), 0

    def is_wanted(swath: Swath) -> bool:
        nonlocal pings
        pings += swath.pings
        return pings - swath.pings < MAX_PINGS

    found = scan(plant(takewhile(is_wanted, swaths), planter, model), model)
    rows, is_mine = [], []
    for row in np.flatnonzero(leading(found.peaks, found.features)):
        side, ping, sample = found.places[row]
        if here := next((item for item in planter.plants if item.holds(SIDES[side], ping, sample)), None):
            rows.append(row)
            is_mine.append(here.shape.is_mine)
    return Examples(found.features[rows], np.array(is_mine, bool), np.ones(len(rows)))
