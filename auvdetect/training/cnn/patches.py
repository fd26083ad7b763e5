"""Labelled patches, cut by the detector itself from simulated pictures."""

import math
from collections.abc import Iterable

import numpy as np

from auvdetect.detect.detector import search_all
from auvdetect.detect.outlets import Candidate, Outlets
from auvdetect.detect.searcher import Searcher
from auvdetect.model import LATEST
from auvdetect.model.recipe import CELL_M, PATCH_COLUMNS, PATCH_NEAR_COLUMNS, PATCH_ROWS
from auvdetect.model.weights import foreground_model
from auvdetect.records import Array
from auvdetect.training.cnn.noise import PIXEL_M
from auvdetect.training.cnn.picture import Picture

# Patches are cut this much larger on every side, so that training can shift them.
JITTER = 2
# Each picture is searched at its true scale, and at others with up to this error in the logarithm. An image's scale is
# often a guess, and each scale gives other candidates for far less work than another picture.
SCALES, SCALE_ERROR = 3, 0.2

_ALONG = range(-PATCH_ROWS // 2 - JITTER, PATCH_ROWS // 2 + JITTER + 1)
_ACROSS = range(-PATCH_NEAR_COLUMNS - JITTER, PATCH_COLUMNS - PATCH_NEAR_COLUMNS + JITTER)


def class_at(candidate: Candidate, drawn: Picture, scale: tuple[float, float] = (1.0, 1.0)) -> int:
    """The gravest class at the peak or just before it. Far out, the beam can move a peak along track.

    scale: by how much the detector was told that the picture is longer and wider than it is.
    """
    y = int((candidate.row + 0.5) * CELL_M / PIXEL_M / scale[0])
    x = int((candidate.column + 0.5) * CELL_M / PIXEL_M / scale[1])
    along, across = 4 + x // 600, x // 600
    return int(drawn.seen[max(y - along, 0) : y + along + 1, max(x - 13 - across, 0) : x + 6 + across].max(initial=0))


def cut_patches(pictures: Iterable[Picture], seed: int = 0) -> tuple[Array, Array, Array]:
    """For each candidate: its contrast; its column, altitude and clutter; and its class."""
    patches, places, labels = [], [], []

    def cut(candidate: Candidate) -> None:
        if candidate.altitude_cells > 0:
            patches.append(candidate.contrast(_ALONG, _ACROSS))
            places.append((candidate.column, candidate.altitude_cells, candidate.clutter))
            labels.append(class_at(candidate, drawn, (along, across)))

    random = np.random.default_rng(seed)
    detector = Searcher(foreground_model(LATEST), threshold=math.inf, outlets=Outlets(candidates=cut))
    for drawn in pictures:
        swath = drawn.swath
        assert swath.ping_spacing_m
        for along, across in [(1.0, 1.0), *np.exp(random.uniform(-SCALE_ERROR, SCALE_ERROR, (SCALES - 1, 2)))]:
            rescaled = swath.replace(ping_spacing_m=swath.ping_spacing_m * along, range_m=swath.range_m * across)
            search_all(detector, [rescaled])
    return np.array(patches, np.int8), np.array(places, np.float32), np.array(labels, np.int64)
