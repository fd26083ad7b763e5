"""The detector's rings, unrolled into whole pictures."""

import math
from collections import defaultdict

import numpy as np

from auvdetect import Detector
from auvdetect.detect.image.rows import GROUP, GROUP_MASK, MASK, PAD, REPORT_LAG


class Recorder(Detector):
    """Runs one unbroken stretch. `pictures[name]` is by row, then side."""

    def __init__(self, swaths, model=None):
        super().__init__(model, threshold=-math.inf)
        self._rows, self.features, self.scores = defaultdict(list), [], []
        self.detections = [found for swath in swaths for found in self.push(swath)] + self.flush()
        self.pictures = {name: np.array(rows) for name, rows in self._rows.items()}
        peaks = self._stretch.peaks
        self.table = peaks.table[: peaks.counts[0]]

    def _score(self, stretch):
        while (slot := stretch.score(singly=True)) >= 0:
            self.features.append((slot, stretch.scorer.features.copy()))
            self.scores.append(stretch.peaks.scores[slot])
        rows, columns = stretch.rows, stretch.rows.columns
        for row in range(len(self._rows["ping"]), min(stretch.count - REPORT_LAG, stretch.end)):
            r = row & MASK
            values = {name: getattr(rows, name)[:, r, :columns] for name in ("level", "range", "deviation", "coarse")}
            values |= {n: getattr(rows, n)[:, r, PAD : PAD + columns] for n in ("contrast", "smooth", "foreground")}
            values |= {"first": rows.first[:, r], "altitude": rows.altitude[r], "ping": stretch.centre_ping(row)}
            values |= {"clutter": rows.clutter[:, (row // GROUP) & GROUP_MASK, :, :columns]}
            for name, value in values.items():
                self._rows[name].append(np.copy(value))
