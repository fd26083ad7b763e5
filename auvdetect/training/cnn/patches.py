"""Labelled patches, cut by the detector itself from simulated pictures."""

import math
from collections.abc import Iterable

import numpy as np

from auvdetect.detect.detector import Detector, search_all
from auvdetect.detect.outlets import Candidate, Outlets
from auvdetect.model.v1 import CELL_M, PATCH_COLUMNS, PATCH_NEAR_COLUMNS, PATCH_ROWS, foreground_model
from auvdetect.records import Swath
from auvdetect.training.cnn.noise import PIXEL_M, RANGE_M, Array
from auvdetect.training.cnn.picture import picture

# Patches are cut this much larger on every side, so that training can shift them.
JITTER = 2


_ALONG = range(-PATCH_ROWS // 2 - JITTER, PATCH_ROWS // 2 + JITTER + 1)
_ACROSS = range(-PATCH_NEAR_COLUMNS - JITTER, PATCH_COLUMNS - PATCH_NEAR_COLUMNS + JITTER)


def cut_patches(seeds: Iterable[int]) -> tuple[Array, Array, Array]:
    """For each candidate: its contrast; its column, altitude and clutter; and its class."""
    patches, places, labels = [], [], []

    def cut(candidate: Candidate) -> None:
        if candidate.altitude_cells > 0:
            patches.append(candidate.contrast(_ALONG, _ACROSS))
            places.append((candidate.column, candidate.altitude_cells, candidate.clutter))
            y, x = (int((cell + 0.5) * CELL_M / PIXEL_M) for cell in (candidate.row, candidate.column))
            labels.append(seen[max(y - 4, 0) : y + 5, max(x - 9, 0) : x + 5].max())

    detector = Detector(foreground_model(), threshold=math.inf, outlets=Outlets(candidates=cut))
    for seed in seeds:
        grey, seen = picture(seed)
        search_all(detector, [Swath(port=grey, range_m=RANGE_M, ping_spacing_m=RANGE_M / len(grey))])
    return np.array(patches, np.int8), np.array(places, np.float32), np.array(labels, np.int64)
