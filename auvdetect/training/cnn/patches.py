"""Labelled patches, cut by the detector itself from simulated pictures."""

import math
from collections.abc import Iterable

import numpy as np

from auvdetect.detect.detector import Detector
from auvdetect.detect.image.peaks import COLUMN, ROW, SIDE
from auvdetect.detect.image.rows import GROUP, GROUP_MASK, MASK, PAD
from auvdetect.detect.scoring.features import OFF_SEABED
from auvdetect.detect.segment import Stretch
from auvdetect.model import foreground_model
from auvdetect.model.v1 import CELL_M, PATCH_COLUMNS, PATCH_NEAR_COLUMNS, PATCH_ROWS
from auvdetect.records import Swath
from auvdetect.training.cnn.noise import PIXEL_M, RANGE_M, Array
from auvdetect.training.cnn.picture import picture

# Patches are cut this much larger on every side, so that teaching can shift them.
JITTER = 2


class _Cutter(Detector):
    def __init__(self) -> None:
        super().__init__(foreground_model(), threshold=math.inf)
        self.patches: list[Array] = []
        self.places: list[tuple[float, ...]] = []

    def _score(self, stretch: Stretch) -> None:
        rows = stretch.rows
        while (slot := stretch.score(singly=True)) >= 0:
            row, side, column = stretch.peaks.table[slot, [ROW, SIDE, COLUMN]]
            along = (row + np.arange(-PATCH_ROWS // 2 - JITTER, PATCH_ROWS // 2 + JITTER + 1)) & MASK
            across = column - PATCH_NEAR_COLUMNS + np.arange(-JITTER, PATCH_COLUMNS + JITTER)
            seabed = (across >= rows.first[side, along, None]) & (across < rows.columns)
            altitude = rows.altitude[row & MASK]
            if altitude > 0:
                self.patches.append(np.where(seabed, rows.contrast[side, along[:, None], PAD + across], OFF_SEABED))
                clutter = rows.clutter[side, (row // GROUP) & GROUP_MASK, 1, column]
                self.places.append((row, column, altitude, clutter))


def cut_patches(seeds: Iterable[int]) -> tuple[Array, Array, Array]:
    """For each candidate: its contrast; its column, altitude and clutter; and its class."""
    cutter, labels = _Cutter(), []
    for seed in seeds:
        grey, seen = picture(seed)
        done = len(cutter.places)
        cutter.push(Swath(port=grey, range_m=RANGE_M, ping_spacing_m=RANGE_M / len(grey)))
        cutter.flush()
        cutter.take_coverage()
        for row, column, *_ in cutter.places[done:]:
            y, x = int((row + 0.5) * CELL_M / PIXEL_M), int((column + 0.5) * CELL_M / PIXEL_M)
            labels.append(seen[max(y - 4, 0) : y + 5, max(x - 9, 0) : x + 5].max())
    return np.array(cutter.patches, np.int8), np.array(cutter.places, np.float32)[:, 1:], np.array(labels, np.int64)
