"""Labelled patches, cut by the detector itself from simulated pictures."""

import math
from collections.abc import Iterable

import numpy as np

from auvdetect.detect.detector import Detector, search_all
from auvdetect.detect.outlets import Candidate, Outlets
from auvdetect.model import LATEST
from auvdetect.model.recipe import CELL_M, PATCH_COLUMNS, PATCH_NEAR_COLUMNS, PATCH_ROWS
from auvdetect.model.weights import foreground_model
from auvdetect.records import Array
from auvdetect.training.cnn.noise import PIXEL_M
from auvdetect.training.cnn.picture import Picture, picture

# Patches are cut this much larger on every side, so that training can shift them.
JITTER = 2


_ALONG = range(-PATCH_ROWS // 2 - JITTER, PATCH_ROWS // 2 + JITTER + 1)
_ACROSS = range(-PATCH_NEAR_COLUMNS - JITTER, PATCH_COLUMNS - PATCH_NEAR_COLUMNS + JITTER)


def class_at(candidate: Candidate, drawn: Picture) -> int:
    """The gravest class at the peak or just before it. Far out, the beam can move a peak along track."""
    y, x = (int((cell + 0.5) * CELL_M / PIXEL_M) for cell in (candidate.row, candidate.column))
    along, across = 4 + x // 600, x // 600
    return int(drawn.seen[max(y - along, 0) : y + along + 1, max(x - 9 - across, 0) : x + 5 + across].max())


def cut_patches(seeds: Iterable[int]) -> tuple[Array, Array, Array]:
    """For each candidate: its contrast; its column, altitude and clutter; and its class."""
    patches, places, labels = [], [], []

    def cut(candidate: Candidate) -> None:
        if candidate.altitude_cells > 0:
            patches.append(candidate.contrast(_ALONG, _ACROSS))
            places.append((candidate.column, candidate.altitude_cells, candidate.clutter))
            labels.append(class_at(candidate, drawn))

    detector = Detector(foreground_model(LATEST), threshold=math.inf, outlets=Outlets(candidates=cut))
    for seed in seeds:
        drawn = picture(seed)
        search_all(detector, [drawn.swath])
    return np.array(patches, np.int8), np.array(places, np.float32), np.array(labels, np.int64)
